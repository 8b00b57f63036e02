#include <sodium.h>

#include "chain/txroot.h"
#include "conf/receipt_file.h"
#include "crypto/cpu.h"
#include "mempool/pool.h"
#include "os/workers.h"
#include "support/certify.h"
#include "support/unit.h"
#include "support/vector_chain.h"

static const char *const chain_names[] = { "chain-basic", "chain-full", "chain-corners",
					   "chain-crowded" };

static void assert_verdict(const json_t *item, const char *member, enum lg_rule rule)
{
	if (strcmp(lg_rule_name(rule), vector_verdict(item, member)) != 0)
		fail_msg("%s: %s is %s, not %s", json_string_value(json_object_get(item, "name")),
			 member, lg_rule_name(rule), vector_verdict(item, member));
}

static void assert_tip(const struct lg_chain *chain, const json_t *expected)
{
	const struct lg_tip *tip = lg_chain_tip(chain);
	json_t *key;
	size_t i;

	assert_int_equal(tip->height, vector_int(expected, "height"));
	assert_vector_bytes(expected, "hash", LG_SPAN_OF(tip->hash));
	assert_vector_bytes(expected, "stateRoot", LG_SPAN_OF(tip->state_root));
	assert_int_equal(tip->time, vector_int(expected, "time"));
	assert_int_equal(tip->round, vector_int(expected, "round"));
	assert_int_equal(tip->supply, vector_int(expected, "supply"));
	assert_int_equal(tip->unclaimed, vector_int(expected, "unclaimed"));
	assert_int_equal(tip->fees, vector_int(expected, "pool"));
	assert_int_equal(tip->account_count, vector_int(expected, "accounts"));
	assert_int_equal(tip->vote_count, vector_int(expected, "votes"));
	for (i = 0; i < tip->vote_count; i++)
		assert_true(lg_validators_has(tip->validators, &lg_chain_vote(chain, i)->voter));
	assert_int_equal(tip->validators->count, vector_int(expected, "validatorCount"));
	json_array_foreach (json_object_get(expected, "validators"), i, key)
		assert_vector_bytes(key, NULL, LG_SPAN_OF(tip->validators->keys[i]));
}

static void assert_final(const struct lg_chain *chain, const json_t *final)
{
	json_t *item;
	size_t i;

	json_array_foreach (json_object_get(final, "accounts"), i, item) {
		struct lg_address address = vector_address(item, "address");

		assert_int_equal(lg_chain_account(chain, &address).balance,
				 vector_int(item, "balance"));
		assert_int_equal(lg_chain_account(chain, &address).nonce,
				 vector_int(item, "nonce"));
	}
	json_array_foreach (json_object_get(final, "redirects"), i, item) {
		struct lg_address from = vector_address(item, "from"),
				  to = vector_address(item, "to");
		struct lg_account_report report = lg_chain_report(chain, &from);

		assert_true(report.claimed);
		assert_memory_equal(&report.claimed_by, &to.body, sizeof to.body);
	}
}

/* Commits the vector's blocks beyond the chain's tip, each first judged as a proposal. */
static void follow_to_the_end(struct lg_chain *chain, const struct vector_chain *vector)
{
	const struct lg_tip *tip = lg_chain_tip(chain);

	while (tip->height < vector->height) {
		const json_t *expected = json_array_get(vector_array(vector->expected, "heights"),
							(size_t)tip->height);
		const struct lg_block *block = &vector->blocks[tip->height + 1];

		assert_verdict(expected, "asProposal",
			       lg_chain_check_proposed(chain, block, block->header.time));
		assert_int_equal(lg_chain_commit(chain, block), LG_VALID);
		assert_tip(chain, expected);
	}
	assert_final(chain, json_object_get(vector->expected, "final"));
}

TEST(every_chain_reaches_its_expected_state_at_every_height_on_every_hashing_path)
{
	struct lg_workers *workers = lg_workers_new(3);
	struct lg_error error;

	for (enum lg_cpu_path path = LG_CPU_PORTABLE; path < LG_CPU_PATHS; path++) {
		lg_cpu_limit(path);
		for (size_t i = 0; i < LG_COUNT(chain_names); i++) {
			const struct vector_chain *vector = vector_chain(chain_names[i]);
			struct lg_chain_options options = vector->options;

			options.workers = workers;
			struct lg_chain *chain = lg_chain_new(&options, &error);

			assert_vector_bytes(vector->expected, "genesisStateRoot",
					    LG_SPAN_OF(lg_chain_tip(chain)->state_root));
			follow_to_the_end(chain, vector);
			lg_chain_free(chain);
		}
	}
	lg_workers_free(workers);
}

TEST(an_invalid_block_is_refused_by_its_rule_and_changes_nothing)
{
	json_t *vectors = vector_json("ledger/invalid-blocks.json"), *item;
	struct lg_block block;
	size_t i;

	json_array_foreach (vector_array(vectors, "cases"), i, item) {
		const struct vector_chain *vector = vector_chain(vector_text(item, "chain"));
		struct lg_chain *chain = vector_chain_after(vector, vector_int(item, "after"));
		struct lg_buf bytes = vector_bytes(item, "block");

		assert_int_equal(lg_block_decode(lg_buf_span(&bytes), &block), LG_VALID);
		/* Twice, since the second answers may come from a kept outcome. */
		for (int again = 0; again < 2; again++) {
			assert_verdict(item, "certified", lg_chain_check_certified(chain, &block));
			assert_verdict(
				item, "proposal",
				lg_chain_check_proposed(chain, &block, vector_int(item, "clock")));
		}
		if (!json_is_null(json_object_get(item, "certified")))
			assert_verdict(item, "certified", lg_chain_commit(chain, &block));
		follow_to_the_end(chain, vector);
		lg_buf_free(&bytes);
		lg_chain_free(chain);
	}
	json_decref(vectors);
}

TEST(a_proposed_block_may_be_30_s_ahead_and_no_more)
{
	const struct vector_chain *vector = vector_chain("chain-basic");
	struct lg_chain *chain = vector_chain_after(vector, 5);
	const struct lg_block *block = &vector->blocks[6];
	int64_t clock = block->header.time - 30000;

	/* Twice, since the second answers come with a kept outcome. */
	for (int again = 0; again < 2; again++) {
		assert_int_equal(lg_chain_check_proposed(chain, block, clock - 1),
				 LG_RULE_BLOCK_FUTURE);
		assert_int_equal(lg_chain_check_proposed(chain, block, clock), LG_VALID);
	}
	lg_chain_free(chain);
}

/* The verdict on a certified block that holds only `tx`. Its root, the last rule, is left wrong. */
static enum lg_rule judge_in_block(struct lg_chain *chain, const struct vector_chain *vector,
				   struct lg_span tx, int64_t time)
{
	static struct lg_endorsement entries[LG_MAX_VALIDATORS];
	const struct lg_tip *tip = lg_chain_tip(chain);
	struct lg_block block = {
		.header = { .height = tip->height + 1,
			    .parent = tip->hash,
			    .time = time,
			    .last_commit_hash = lg_certificate_hash(&tip->certificate),
			    .proposer =
				    *lg_validators_proposer(tip->validators, tip->height + 1, 0) },
		.last_commit = tip->certificate,
		.tx_count = 1,
		.txs = tx,
	};
	struct lg_buf bytes = { 0 };

	block.header.tx_root = lg_block_tx_root(&block);
	lg_put_block(&bytes, &block);
	assert_int_equal(lg_block_decode(lg_buf_span(&bytes), &block), LG_VALID);
	certify(&block, chain, vector->signers, vector->signer_count, entries);
	enum lg_rule rule = lg_chain_check_certified(chain, &block);

	lg_buf_free(&bytes);
	return rule == LG_RULE_BLOCK_STATE_ROOT ? LG_VALID : rule;
}

TEST(a_refused_transaction_gets_its_verdict_in_a_block_and_at_the_pool)
{
	json_t *vectors = vector_json("ledger/refused-transactions.json"), *item;
	struct lg_tx tx;
	size_t i;

	json_array_foreach (vector_array(vectors, "cases"), i, item) {
		const struct vector_chain *vector = vector_chain(vector_text(item, "chain"));
		struct lg_chain *chain = vector_chain_after(vector, vector_int(item, "after"));
		struct lg_pool *pool =
			lg_pool_new(chain, (struct lg_pool_options){ LG_POOL_DEFAULT_CAPACITY,
								     LG_POOL_WINDOW, 0 });
		struct lg_buf bytes = vector_bytes(item, "transaction");
		int64_t clock = vector_int(item, "clock");

		assert_int_equal(lg_tx_decode(lg_buf_span(&bytes), &tx), LG_VALID);
		assert_verdict(item, "inBlock",
			       judge_in_block(chain, vector, lg_buf_span(&bytes), clock));
		assert_verdict(item, "admission", lg_pool_submit(pool, &tx, 0, clock).rule);
		lg_buf_free(&bytes);
		lg_pool_free(pool);
		lg_chain_free(chain);
	}
	json_decref(vectors);
}

TEST(a_checkpoint_of_any_height_leads_on_to_the_same_end)
{
	struct lg_buf state = { 0 };
	struct lg_error error;

	for (size_t i = 0; i < LG_COUNT(chain_names); i++) {
		const struct vector_chain *vector = vector_chain(chain_names[i]);
		struct lg_chain *chain = vector_chain_after(vector, 0);

		for (int64_t height = 1; height <= vector->height; height++) {
			assert_int_equal(lg_chain_commit(chain, &vector->blocks[height]), LG_VALID);
			state.len = 0;
			lg_chain_checkpoint(chain, &state);
			assert_int_equal(lg_chain_checkpoint_size(chain), state.len);
			struct lg_chain *restored =
				lg_chain_restore(&vector->options, lg_buf_span(&state),
						 &vector->blocks[height], &error);

			assert_non_null(restored);
			assert_true(
				lg_chain_has_signed(restored, &vector->blocks[1].header.proposer));
			follow_to_the_end(restored, vector);
			lg_chain_free(restored);
		}
		lg_chain_free(chain);
	}
	lg_buf_free(&state);
}

TEST(a_checkpoint_with_any_byte_changed_or_cut_off_is_refused)
{
	const struct vector_chain *vector = vector_chain("chain-full");
	const struct lg_block *tip = &vector->blocks[20];
	struct lg_chain *chain = vector_chain_after(vector, 20);
	struct lg_buf state = { 0 };
	struct lg_error error;

	lg_chain_checkpoint(chain, &state);
	assert_null(lg_chain_restore(&vector->options, lg_buf_span(&state), tip + 1, &error));
	for (size_t i = 0; i < state.len; i++) {
		assert_null(lg_chain_restore(&vector->options, (struct lg_span){ state.p, i }, tip,
					     &error));
		state.p[i] ^= 0x10;
		assert_null(lg_chain_restore(&vector->options, lg_buf_span(&state), tip, &error));
		assert_int_equal(error.code, LG_ECORRUPT);
		state.p[i] ^= 0x10;
	}
	lg_buf_free(&state);
	lg_chain_free(chain);
}

TEST(every_transaction_has_a_receipt_that_holds_for_its_validators)
{
	static struct lg_receipt receipt;
	const struct vector_chain *vector = vector_chain("chain-full");
	struct lg_chain *chain = vector_chain_after(vector, vector->height);
	struct lg_error error;
	struct lg_tx tx;

	for (int64_t height = 1; height <= vector->height; height++) {
		const struct lg_validators *validators = lg_chain_validators_at(chain, height);
		const struct lg_block *block = &vector->blocks[height];

		for (struct lg_span txs = block->txs; lg_tx_next(&txs, &tx).len > 0;) {
			struct lg_hash id = lg_tx_id(&tx);

			assert_true(lg_receipt_make(&receipt, lg_chain_id(chain), block, &id));
			assert_true(lg_receipt_check(&receipt, validators, &error));
			receipt.header.time++;
			assert_false(lg_receipt_check(&receipt, validators, &error));
		}
		assert_false(lg_receipt_make(&receipt, lg_chain_id(chain), block, &block->hash));
	}
	lg_chain_free(chain);
}

TEST(a_receipt_is_written_as_released)
{
	static struct lg_receipt receipt;
	const struct vector_chain *vector = vector_chain("chain-full");
	struct lg_buf stored = vector_file("stored/receipt.json"), written = { 0 };
	struct lg_span txs = vector->blocks[20].txs;
	struct lg_hash id = lg_hash_of(lg_tx_next(&txs, NULL));

	assert_true(lg_receipt_make(&receipt, &vector->blocks[1].header.parent, &vector->blocks[20],
				    &id));
	lg_put_receipt(&written, &receipt);
	assert_string_equal(lg_buf_text(&written), lg_buf_text(&stored));
	lg_buf_free(&stored);
	lg_buf_free(&written);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			every_chain_reaches_its_expected_state_at_every_height_on_every_hashing_path),
		cmocka_unit_test(an_invalid_block_is_refused_by_its_rule_and_changes_nothing),
		cmocka_unit_test(a_proposed_block_may_be_30_s_ahead_and_no_more),
		cmocka_unit_test(a_refused_transaction_gets_its_verdict_in_a_block_and_at_the_pool),
		cmocka_unit_test(a_checkpoint_of_any_height_leads_on_to_the_same_end),
		cmocka_unit_test(a_checkpoint_with_any_byte_changed_or_cut_off_is_refused),
		cmocka_unit_test(every_transaction_has_a_receipt_that_holds_for_its_validators),
		cmocka_unit_test(a_receipt_is_written_as_released),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
