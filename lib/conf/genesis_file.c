/* The genesis as JSON, which ledgerkit-genesis(5) describes. */
#include "conf/genesis_file.h"

#include "base/text.h"
#include "conf/file.h"
#include "conf/tree.h"

#define GENESIS_MAX LG_MIB

/* Other implementations read this file too, so its numbers get no leniency. */
static bool read_integer(const json_t *file, const char *name, int64_t min, int64_t *number,
			 struct lg_error *error)
{
	const json_t *value = json_object_get(file, name);

	if (value != NULL && !json_is_integer(value))
		return lg_fail(
			error, LG_ECONFIG,
			"member \"%s\": must be an integer, without quotes, point or exponent",
			name);
	return lg_member_int(file, name, min, INT64_MAX, number, error);
}

static bool read_validators(const json_t *file, struct lg_genesis *genesis, struct lg_error *error)
{
	const json_t *keys = lg_member_array(file, "validators", LG_MAX_VALIDATORS, error);

	genesis->validator_count = json_array_size(keys);
	for (size_t i = 0; i < genesis->validator_count; i++)
		if (!lg_member_hex(json_array_get(keys, i), NULL, &genesis->validators[i],
				   sizeof(struct lg_key), error))
			return lg_fail_in(error, "member \"validators\": entry %zu", i + 1);
	return keys != NULL;
}

static bool read_members(json_t *file, struct lg_genesis *genesis, struct lg_error *error)
{
	static const char *const names[] = { "time",	     "roundMillis",   "validators",
					     "snapshotHash", "snapshotTotal", NULL };

	if (json_object_get(file, "roundLength") != NULL)
		return lg_fail(
			error, LG_ECONFIG,
			"\"roundLength\" marks a genesis of an older, incompatible revision; get the network's present one");
	return lg_members_known(file, names, error) &&
	       read_integer(file, "time", 0, &genesis->time, error) &&
	       read_integer(file, "roundMillis", LG_ROUND_MIN_MS, &genesis->round_ms, error) &&
	       read_validators(file, genesis, error) &&
	       lg_member_hex(file, "snapshotHash", &genesis->snapshot_hash,
			     sizeof genesis->snapshot_hash, error) &&
	       read_integer(file, "snapshotTotal", 0, &genesis->snapshot_total, error) &&
	       lg_genesis_check(genesis, error);
}

bool lg_genesis_file_read(const char *path, struct lg_genesis *genesis, struct lg_error *error)
{
	json_t *file = lg_json_file_read(path, GENESIS_MAX, LG_TREE_SMALL, error);

	if (file == NULL)
		return false;
	bool valid = read_members(file, genesis, error);

	json_decref(file);
	return valid || lg_fail(error, LG_ECONFIG, "%s: %s", path, error->text);
}

bool lg_genesis_file_create(const char *path, const struct lg_genesis *genesis,
			    struct lg_error *error)
{
	json_t *file = json_object(), *keys = json_array();

	for (size_t i = 0; i < genesis->validator_count; i++)
		json_array_append_new(keys, json_string(LG_HEX(genesis->validators[i])));
	json_object_set_new(file, "time", json_integer(genesis->time));
	json_object_set_new(file, "roundMillis", json_integer(genesis->round_ms));
	json_object_set_new(file, "validators", keys);
	json_object_set_new(file, "snapshotHash", json_string(LG_HEX(genesis->snapshot_hash)));
	json_object_set_new(file, "snapshotTotal", json_integer(genesis->snapshot_total));
	return lg_json_file_create(path, file, error);
}
