#include "wire/node_key.h"

#include "base/text.h"

static struct lg_hash statement(const struct lg_key *key, const struct lg_binding *binding,
				bool by_dialler)
{
	uint8_t role = by_dialler;
	struct lg_span parts[] = { lg_span_text("ledgerkit node key v1"), LG_SPAN_OF(role),
				   LG_SPAN_OF(*binding), LG_SPAN_OF(*key) };

	return lg_hash_of_parts(parts, LG_COUNT(parts));
}

void lg_put_node_key_frame(struct lg_buf *buf, const struct lg_signer *node_key,
			   const struct lg_binding *binding, bool by_dialler)
{
	struct lg_hash message = statement(&node_key->key, binding, by_dialler);
	struct lg_signature signature = lg_sign(node_key, &message);
	size_t frame = lg_frame_begin(buf, LG_FRAME_NODE_KEY);

	lg_put_span(buf, LG_SPAN_OF(node_key->key));
	lg_put_span(buf, LG_SPAN_OF(signature));
	lg_length_end(buf, frame);
}

bool lg_node_key_verify(struct lg_span body, const struct lg_binding *binding, bool by_dialler,
			struct lg_key *key)
{
	struct lg_signed proof;

	memcpy(&proof.key, body.p, sizeof proof.key);
	memcpy(&proof.signature, body.p + sizeof proof.key, sizeof proof.signature);
	proof.message = statement(&proof.key, binding, by_dialler);
	if (!lg_verify(&proof))
		return false;
	*key = proof.key;
	return true;
}

bool lg_pin_holds(const struct lg_key *pin, const struct lg_key *proved, struct lg_error *error)
{
	if (lg_key_equal(pin, proved))
		return true;
	if (!lg_is_node_key(proved))
		return lg_fail(error, LG_EUNREACHABLE, "it is pinned, but proves no node key");
	return lg_fail(error, LG_EUNREACHABLE, "its node key is %s, and not the pinned one",
		       LG_HEX(*proved));
}
