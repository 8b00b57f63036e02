#include "support/vector_chain.h"

#include <stdio.h>

#include "base/memory.h"
#include "conf/genesis_file.h"
#include "os/disk.h"
#include "support/unit.h"
#include "wire/packet.h"

struct lg_address vector_address(const json_t *object, const char *name)
{
	struct lg_address address = { 0 };
	size_t len = strlen(vector_text(object, name)) / 2;

	assert_in_range(len, 1, sizeof address);
	vector_fill(object, name, &address, len);
	return address;
}

static void load_policy(struct lg_policy *policy, const json_t *fields)
{
	const json_t *barred = json_object_get(fields, "barred");
	const json_t *grants = json_object_get(fields, "grants");
	json_t *entry;
	size_t i;

	policy->minimum_fee = vector_int(fields, "minimumFee");
	policy->minimum_new_account = vector_int(fields, "minimumNewAccount");
	policy->maximum_supply = vector_int(fields, "maximumSupply");
	policy->barred_count = json_array_size(barred);
	policy->barred = lg_alloc(policy->barred_count + 1, sizeof *policy->barred);
	json_array_foreach (barred, i, entry)
		policy->barred[i] = vector_address(entry, NULL);
	policy->grant_count = json_array_size(grants);
	policy->grants = lg_alloc(policy->grant_count + 1, sizeof *policy->grants);
	json_array_foreach (grants, i, entry)
		policy->grants[i] = (struct lg_mint_grant){ vector_address(entry, "recipient"),
							    (uint32_t)vector_int(entry, "number"),
							    vector_int(entry, "amount") };
}

static void add_signer(struct vector_chain *vector, const json_t *description, const char *name)
{
	struct lg_span parts[] = { lg_span_text(vector_text(description, "seedPrefix")),
				   lg_span_text(name) };
	struct lg_hash seed = lg_hash_of_parts(parts, LG_COUNT(parts));

	lg_signer_from_seed(&vector->signers[vector->signer_count++], seed.bytes);
}

static void load_signers(struct vector_chain *vector, const json_t *description)
{
	char name[32];
	json_t *key;
	size_t i;

	json_array_foreach (vector_array(description, "keys"), i, key)
		add_signer(vector, description, vector_text(key, "name"));
	/* The crowded chain lists none of its founders. */
	for (size_t listed = i, n = 0;
	     listed < vector->genesis.validator_count && n < vector->genesis.validator_count; n++) {
		snprintf(name, sizeof name, "validator-%zu", n);
		add_signer(vector, description, name);
	}
}

static void load_blocks(struct vector_chain *vector)
{
	struct lg_span rest = lg_buf_span(&vector->frames);
	struct lg_packet packet;
	struct lg_frame frame;

	while (rest.len > 0) {
		assert_int_equal(lg_frame_take(&rest, &frame), LG_VALID);
		assert_int_equal(lg_packet_decode(&frame, &packet), LG_VALID);
		for (size_t i = 0; i < packet.batch.count; i++) {
			assert_true(vector->height < VECTOR_CHAIN_MAX_BLOCKS);
			vector->blocks[++vector->height] = packet.batch.blocks[i];
		}
	}
}

static const char *path_of(const char *root, const char *name, const char *file)
{
	static char path[128];

	snprintf(path, sizeof path, "%sledger/%s/%s", root, name, file);
	return path;
}

static void load(struct vector_chain *vector, const char *name)
{
	json_t *description = vector_json(path_of("", name, "chain.json"));
	struct lg_error error;

	assert_true(lg_genesis_file_read(path_of("test/data/", name, "genesis.json"),
					 &vector->genesis, &error));
	if (!lg_hash_is_zero(&vector->genesis.snapshot_hash))
		vector->snapshot = lg_snapshot_load(
			lg_os_disk(), path_of("test/data/", name, "snapshot.bin"), &error);
	load_policy(&vector->policy, json_object_get(description, "policy"));
	vector->expected = vector_json(path_of("", name, "expected.json"));
	vector->frames = vector_file(path_of("", name, "blocks.frames"));
	load_blocks(vector);
	load_signers(vector, description);
	vector->options =
		(struct lg_chain_options){ &vector->genesis, &vector->policy, vector->snapshot,
					   .cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES) };
	json_decref(description);
}

const struct vector_chain *vector_chain(const char *name)
{
	static const char *const names[] = { "chain-basic", "chain-full", "chain-corners",
					     "chain-crowded" };
	static struct vector_chain loaded[LG_COUNT(names)];
	size_t i = 0;

	while (i < LG_COUNT(names) - 1 && strcmp(names[i], name) != 0)
		i++;
	assert_string_equal(names[i], name);
	if (loaded[i].height == 0)
		load(&loaded[i], name);
	return &loaded[i];
}

struct lg_chain *vector_chain_after(const struct vector_chain *vector, int64_t height)
{
	struct lg_error error;
	struct lg_chain *chain = lg_chain_new(&vector->options, &error);

	assert_non_null(chain);
	for (int64_t next = 1; next <= height; next++)
		assert_string_equal(lg_rule_name(lg_chain_commit(chain, &vector->blocks[next])),
				    "valid");
	return chain;
}
