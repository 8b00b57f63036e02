/* The spork vectors: signatures, bodies, and the scenarios of a node that starts empty. */
#include <sodium.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "dump/spork_json.h"
#include "spork/policy.h"
#include "support/unit.h"
#include "support/vectors.h"
#include "wire/frame.h"

#define FOR_EACH(item, array)                                                                      \
	for (size_t item##_index = 0; ((item) = json_array_get((array), item##_index)) != NULL;    \
	     item##_index++)

static json_t *packed_json(const char *name)
{
	char *command = lg_format("gzip -dc test/data/spork/%s.json.gz", name);
	FILE *pipe = popen(command, "r");
	json_t *json = json_loadf(pipe, 0, NULL);

	assert_int_equal(pclose(pipe), 0);
	assert_non_null(json);
	free(command);
	return json;
}

static struct lg_p521_key key_in(const json_t *object, const char *name)
{
	struct lg_p521_key key;

	assert_true(lg_p521_key_parse(lg_span_text(vector_text(object, name)), &key));
	return key;
}

static struct lg_sporks *new_node(void)
{
	json_t *file = vector_json("spork/signatures.json"), *item;
	struct lg_board_keys founders = { 0 };

	FOR_EACH (item, vector_array(file, "board")) {
		struct lg_p521_key key = key_in(item, NULL);

		assert_true(lg_board_keys_add(&founders, &key));
	}

	struct lg_sporks *sporks = lg_sporks_new(&founders);

	assert_vector_bytes(file, "root", LG_SPAN_OF(lg_sporks_board(sporks)->link));
	json_decref(file);
	return sporks;
}

static bool flag(const json_t *object, const char *name)
{
	return json_is_true(json_object_get(object, name));
}

TEST(keys_and_signatures_are_judged_as_upstream_does)
{
	json_t *file = vector_json("spork/signatures.json"), *item;
	uint8_t secret[LG_P521_SECRET_SIZE];
	struct lg_p521_signer signer = { .secret = secret, .random = randombytes_buf };

	FOR_EACH (item, vector_array(file, "publicKeys"))
		assert_int_equal(
			lg_p521_key_parse(lg_span_text(vector_text(item, "key")), &signer.key),
			flag(item, "valid"));
	FOR_EACH (item, vector_array(file, "keys")) {
		struct lg_hash digest = lg_hash_of(lg_span_text("any"));
		struct lg_buf signature = { 0 };

		vector_fill(item, "private", secret, sizeof secret);
		assert_true(lg_p521_key_of(secret, &signer.key));
		assert_string_equal(signer.key.text, vector_text(item, "public"));
		lg_p521_sign(&signature, &signer, &digest);
		assert_true(lg_p521_verify(&signer.key, &digest, lg_buf_span(&signature)));
		assert_true(lg_p521_is_low(lg_buf_span(&signature)));
		lg_buf_free(&signature);
	}
	FOR_EACH (item, vector_array(file, "signatures")) {
		struct lg_buf message = vector_bytes(item, "message");
		struct lg_buf signature = vector_bytes(item, "signature");
		struct lg_hash digest = lg_hash_of(lg_buf_span(&message));
		struct lg_p521_key key = key_in(item, "key");

		if (lg_p521_verify(&key, &digest, lg_buf_span(&signature)) !=
			    flag(item, "verifies") ||
		    lg_p521_is_low(lg_buf_span(&signature)) != flag(item, "lowForm"))
			fail_msg("%s", vector_text(item, "name"));
		lg_buf_free(&message);
		lg_buf_free(&signature);
	}
	json_decref(file);
}

static struct lg_spork *spork_in(const json_t *object, const char *name, const char **verdict)
{
	struct lg_buf body = vector_bytes(object, name);
	struct lg_error error;
	struct lg_spork *spork = lg_spork_parse(lg_buf_span(&body), &error);
	bool is_known = lg_spork_type_of(lg_buf_span(&body)) < LG_SPORK_TYPES;

	*verdict = spork != NULL ? "ok" : is_known ? "malformed" : "unknown-type";
	lg_buf_free(&body);
	return spork;
}

static const char *text_or_empty(const json_t *object, const char *name)
{
	return json_is_string(json_object_get(object, name)) ? vector_text(object, name) : "";
}

static void check_body(struct lg_sporks *sporks, struct lg_spork *spork, const json_t *item)
{
	struct lg_signed_spork version = lg_sporks_signers(sporks, spork);
	struct lg_error error;
	struct lg_spork *again =
		lg_spork_parse(lg_frame_of(lg_blob_span(spork->frame)).body, &error);

	assert_vector_bytes(item, "canonical", spork->body);
	if (spork->flags & LG_SPORK_SIGNS_BYTES)
		assert_vector_bytes(item, "digest", LG_SPAN_OF(spork->digest));
	assert_string_equal(version.signer.text, text_or_empty(item, "signer"));
	assert_string_equal(version.cosigner.text, text_or_empty(item, "cosigner"));
	assert_non_null(again);
	assert_true(lg_span_equal(again->body, spork->body));
	lg_spork_release(again);
}

TEST(bodies_have_their_canonical_form_digest_and_signers)
{
	json_t *file = packed_json("bodies"), *item;
	struct lg_sporks *sporks = new_node();
	const char *verdict;

	FOR_EACH (item, vector_array(file, "cases")) {
		struct lg_spork *spork = spork_in(item, "body", &verdict);

		if (strcmp(verdict, vector_text(item, "verdict")) != 0)
			fail_msg("%s: %s", vector_text(item, "name"), verdict);
		if (spork != NULL)
			check_body(sporks, spork, item);
		lg_spork_release(spork);
	}
	lg_sporks_free(sporks);
	json_decref(file);
}

TEST(data_of_every_type_comes_back_from_its_json)
{
	json_t *file = packed_json("bodies"), *item;
	const char *verdict;
	unsigned types = 0;

	FOR_EACH (item, vector_array(file, "cases")) {
		const char *name = vector_text(item, "name");

		if (strstr(name, "first version") == NULL && strstr(name, "two changes") == NULL)
			continue;

		struct lg_spork *spork = spork_in(item, "body", &verdict);
		json_t *shown = lg_spork_data_json(spork->type, spork->data);
		struct lg_buf empty = { 0 }, data = { 0 };
		struct lg_error error;

		lg_put_spork_empty(&empty, spork->type);
		assert_true(spork->log_count > 0 ||
			    lg_span_equal(lg_buf_span(&empty), spork->previous_data));
		assert_true(lg_spork_data_merge(&data, spork->type, lg_buf_span(&empty), shown,
						&error));
		assert_true(lg_span_equal(lg_buf_span(&data), spork->data));
		types |= 1u << spork->type;
		lg_buf_free(&empty);
		lg_buf_free(&data);
		json_decref(shown);
		lg_spork_release(spork);
	}
	assert_int_equal(types, (1u << LG_SPORK_TYPES) - 1);
	json_decref(file);
}

/* The node's state in the form of a step's "expect", without what the vector is unsure of. */
static json_t *state_of(const struct lg_sporks *sporks, const char *outcome, const json_t *expected,
			bool knows_lag, const json_t *keys)
{
	json_t *stored = json_object(), *proposals = json_object(), *lagging = json_array();
	json_t *active = json_array(), *key;
	const struct lg_board_keys *board = &lg_sporks_board(sporks)->active;

	for (unsigned number = 1000; number <= 3000; number++) {
		enum lg_spork_type type = lg_spork_type_numbered(number);
		char name[8];

		if (type == LG_SPORK_TYPES)
			continue;
		snprintf(name, sizeof name, "%u", number);
		if (lg_sporks_stored(sporks, type) != NULL)
			json_object_set_new(
				stored, name,
				json_pack("{ss sb}", "digest",
					  LG_HEX(lg_sporks_stored(sporks, type)->spork->digest),
					  "counting", lg_sporks_counts(sporks, type)));
		if (lg_sporks_proposal(sporks, type) != NULL)
			json_object_set_new(
				proposals, name,
				json_string(
					LG_HEX(lg_sporks_proposal(sporks, type)->spork->digest)));
		if (lg_sporks_lags(sporks, type) && knows_lag)
			json_array_append_new(lagging, json_integer(number));
	}
	if (!knows_lag)
		json_array_extend(lagging, json_object_get(expected, "lagging"));
	for (size_t i = 0; i < board->count; i++)
		FOR_EACH (key, keys)
			if (strcmp(json_string_value(key), board->keys[i].text) == 0)
				json_array_append_new(active, json_integer((json_int_t)key_index));
	return json_pack("{ss so so so so}", "outcome", outcome, "stored", stored, "proposals",
			 proposals, "lagging", lagging, "active", active);
}

static int64_t units_or_zero(const json_t *object, const char *name)
{
	return json_is_null(json_object_get(object, name)) ? 0 : vector_int(object, name);
}

static void check_policy(const struct lg_sporks *sporks, const json_t *expected, int64_t legacy_tip)
{
	struct lg_policy policy = lg_sporks_policy(sporks);
	json_t *barred = json_object_get(expected, "barred"), *item;
	json_t *grants = json_object_get(expected, "grants");
	size_t matched = 0, in_force = 0;

	assert_int_equal(policy.refuses_transfers,
			 json_is_null(json_object_get(expected, "minimumFee")));
	assert_int_equal(policy.refuses_claims, json_is_null(barred));
	assert_int_equal(policy.minimum_fee, units_or_zero(expected, "minimumFee"));
	assert_int_equal(policy.minimum_new_account, units_or_zero(expected, "minimumNewAccount"));
	assert_int_equal(policy.maximum_supply, units_or_zero(expected, "maximumSupply"));
	assert_int_equal(policy.barred_count, json_array_size(barred));
	FOR_EACH (item, barred)
		assert_vector_bytes(item, NULL,
				    (struct lg_span){ policy.barred[item_index].body.bytes,
						      LG_LEGACY_ADDRESS_SIZE });
	for (size_t i = 0; i < policy.grant_count; i++) {
		const struct lg_mint_grant *grant = &policy.grants[i];

		in_force +=
			grant->recipient.type == LG_ADDRESS_ACCOUNT || grant->number > legacy_tip;
		FOR_EACH (item, grants)
			matched += vector_int(item, "number") == grant->number &&
				   vector_int(item, "amount") == grant->amount &&
				   strcmp(vector_text(item, "recipient"),
					  lg_address_text(&grant->recipient).text) == 0;
	}
	/* Mints need the supply too, and the vectors list their grants even without it. */
	if (lg_sporks_is_usable(sporks, LG_SPORK_SUPPLY))
		assert_int_equal(matched, json_array_size(grants));
	assert_int_equal(in_force, matched);
	lg_policy_free(&policy);
}

static void run_scenario(const json_t *file, const json_t *scenario)
{
	struct lg_sporks *sporks = new_node();
	bool knows_lag = !flag(scenario, "lagUnsure");
	json_t *step;

	FOR_EACH (step, vector_array(scenario, "steps")) {
		const char *verdict;
		struct lg_error reason;
		struct lg_spork *spork = spork_in(json_array_get(vector_array(file, "bodies"),
								 (size_t)vector_int(step, "body")),
						  NULL, &verdict);
		enum lg_spork_outcome outcome =
			lg_sporks_receive(sporks, spork, vector_int(step, "now"), &reason);
		json_t *expected = json_object_get(step, "expect");
		json_t *state = state_of(sporks, lg_spork_outcome_name(outcome), expected,
					 knows_lag, vector_array(file, "keys"));

		if (!json_equal(state, expected))
			fail_msg("%s: %s:\n%s\n%s", vector_text(scenario, "name"),
				 vector_text(step, "note"), json_dumps(state, 0),
				 json_dumps(expected, 0));
		json_decref(state);
		lg_spork_release(spork);
	}
	if (knows_lag)
		check_policy(sporks, json_object_get(scenario, "policy"),
			     vector_int(json_object_get(file, "snapshotTip"), "height"));
	lg_sporks_free(sporks);
}

TEST(scenarios_lead_to_their_state_and_policy)
{
	json_t *file = packed_json("scenarios"), *scenario;

	FOR_EACH (scenario, vector_array(file, "scenarios"))
		run_scenario(file, scenario);
	json_decref(file);
}

TEST(captured_sporks_of_the_old_layout_are_malformed)
{
	json_t *file = vector_json("spork/captured.json"), *item;
	size_t count = 0;

	FOR_EACH (item, vector_array(file, "frames")) {
		struct lg_buf bytes = vector_bytes(item, "frame");
		struct lg_frame frame = lg_frame_of(lg_buf_span(&bytes));
		struct lg_error error;

		if (frame.type == LG_FRAME_PUBLISH_SPORK) {
			assert_null(lg_spork_parse(frame.body, &error));
			assert_non_null(strstr(error.text, "spork: it ends early"));
			count++;
		}
		lg_buf_free(&bytes);
	}
	assert_int_equal(count, 2);
	json_decref(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_and_signatures_are_judged_as_upstream_does),
		cmocka_unit_test(bodies_have_their_canonical_form_digest_and_signers),
		cmocka_unit_test(data_of_every_type_comes_back_from_its_json),
		cmocka_unit_test(scenarios_lead_to_their_state_and_policy),
		cmocka_unit_test(captured_sporks_of_the_old_layout_are_malformed),
	};

	return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
