#include "gateway/access.h"

#include "base/text.h"

static bool has(const struct lg_key_list *list, const struct lg_key *key)
{
	for (size_t i = 0; i < list->count; i++)
		if (lg_key_equal(&list->keys[i], key))
			return true;
	return false;
}

bool lg_access_needs_key(const struct lg_access *access, const struct lg_key *pin)
{
	return access->allowed.count > 0 || lg_is_node_key(pin);
}

bool lg_access_admits(const struct lg_access *access, const struct lg_key *pin,
		      const struct lg_key *proved, const struct lg_validators *validators,
		      struct lg_error *error)
{
	if (!lg_is_node_key(pin))
		return access->allowed.count == 0 || has(&access->allowed, proved) ||
		       lg_fail(error, LG_EUNREACHABLE, "node key %s is not among those allowed",
			       lg_is_node_key(proved) ? LG_HEX(*proved) : "(none)");
	if (lg_pin_holds(pin, proved, error))
		return true;
	if (validators != NULL && lg_validators_has(validators, pin) && lg_is_node_key(proved))
		lg_error_set(error, LG_EUNREACHABLE,
			     "the pin is a validator's key, but its node key is %s",
			     LG_HEX(*proved));
	return false;
}

bool lg_access_is_private(const struct lg_access *access, const struct lg_key *key)
{
	return has(&access->private, key);
}
