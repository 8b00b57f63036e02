/*
 * The block rules that the vectors leave open, on a small chain that the test builds. A twin of the
 * chain builds each block, so that the chain under test meets it for the first time.
 */
#include <sodium.h>

#include "base/text.h"
#include "chain/txroot.h"
#include "crypto/cpu.h"
#include "support/certify.h"
#include "support/unit.h"
#include "wire/signing.h"

#define FOUNDERS 4
#define ROUND_MS 60000
#define FUNDS 10000
#define LEGACY_FUNDS 500
#define LEGACY_TIP 100

/* The founders come first. */
enum { NEWCOMER = FOUNDERS, ALICE, BOB, SIGNERS };

static struct lg_signer signers[SIGNERS];
static struct lg_genesis genesis;
static struct lg_legacy_balance legacy_balance;
static struct lg_snapshot snapshot;
static struct lg_mint_grant grants[4];
static struct lg_policy policy;
static struct lg_chain_options options;
static struct lg_chain *chain, *twin;
static struct lg_error error;
static int64_t now;

static struct made {
	struct lg_block block;
	struct lg_buf bytes;
	struct lg_endorsement entries[SIGNERS];
} made[24];
static size_t made_count;

/* The portable path gives each signature a job here, so jobs count checks. The last runs first. */
static size_t jobs_run;

static void run_backwards(struct lg_workers *workers, size_t count, lg_job *job, void *context)
{
	(void)workers;
	jobs_run += count;
	while (count-- > 0)
		job(context, count);
}

#define assert_checks(count, call)                                                                 \
	(jobs_run = 0, assert_int_equal(call, LG_VALID), assert_int_equal(jobs_run, count))

/* Transactions */

static struct lg_address account(size_t owner)
{
	return lg_account_address(&signers[owner].key);
}

/* From Alice to Bob. */
static struct lg_tx transfer(int64_t nonce, int64_t amount, int64_t fee)
{
	struct lg_tx tx = { LG_TX_TRANSFER,
			    .transfer = { .recipient = account(BOB), amount, fee, nonce } };

	lg_transfer_sign(&tx.transfer, lg_chain_id(chain), &signers[ALICE]);
	return tx;
}

static struct lg_tx forged(struct lg_tx tx)
{
	tx.transfer.signature.bytes[9] ^= 1;
	return tx;
}

static struct lg_tx vote(size_t voter, enum lg_vote_action action, int64_t round)
{
	struct lg_tx tx = { LG_TX_VOTE,
			    .vote = { .candidate = signers[NEWCOMER].key, action, round } };

	lg_vote_sign(&tx.vote, lg_chain_id(chain), &signers[voter]);
	return tx;
}

static struct lg_tx mint_of(struct lg_mint_grant grant)
{
	struct lg_tx tx = { .kind = LG_TX_MINT };

	tx.mint.recipient = grant.recipient;
	tx.mint.amount = grant.amount;
	tx.mint.reference = lg_mint_reference(&grant.recipient, grant.number);
	return tx;
}

/* For Bob, of the one address of the snapshot. */
static struct lg_tx claim(const struct lg_hash *chain_id)
{
	struct lg_tx tx = { LG_TX_CLAIM, .claim.recipient = signers[BOB].key };
	struct lg_claim_text text = lg_claim_text(chain_id, &signers[BOB].key);

	assert_true(lg_legacy_sign((uint8_t[32]){ 1 }, true, text.text, tx.claim.signature));
	assert_true(lg_legacy_recover(text.text, tx.claim.signature, tx.claim.legacy_key));
	return tx;
}

static struct lg_address legacy(void)
{
	struct lg_tx tx = claim(&snapshot.hash);

	return lg_claim_address(&tx.claim);
}

/* Blocks. Each is certified by just a quorum, and lasts until the test ends. */

static struct made *new_made(void)
{
	assert_true(made_count < LG_COUNT(made));
	return &made[made_count++];
}

static struct lg_block *decoded(struct made *new)
{
	assert_int_equal(lg_block_decode(lg_buf_span(&new->bytes), &new->block), LG_VALID);
	certify(&new->block, twin, signers, SIGNERS, new->entries);
	return &new->block;
}

static struct lg_block *built_by(struct lg_chain *builder, struct lg_block_plan plan)
{
	struct made *new = new_made();

	plan.clock = now;
	assert_true(lg_chain_build(builder, &plan, &new->bytes));
	return decoded(new);
}

#define TXS(...)                                                                                   \
	.candidates = (struct lg_tx[]){ __VA_ARGS__ },                                             \
	.candidate_count = sizeof((struct lg_tx[]){ __VA_ARGS__ }) / sizeof(struct lg_tx)
#define BLOCK(...) built_by(twin, (struct lg_block_plan){ TXS(__VA_ARGS__) })

/* With the hash that its fields now give. */
static struct lg_block *rehashed(struct lg_block block)
{
	struct made *new = new_made();

	block.header.tx_root = lg_block_tx_root(&block);
	block.header.last_commit_hash = lg_certificate_hash(&block.last_commit);
	lg_put_block(&new->bytes, &block);
	return decoded(new);
}

/* With other transactions under the same header. */
static struct lg_block refilled(const struct lg_block *block, struct lg_block_plan plan)
{
	struct lg_buf *txs = &new_made()->bytes;
	struct lg_block copy = *block;

	for (size_t i = 0; i < plan.candidate_count; i++)
		lg_put_tx(txs, &plan.candidates[i]);
	copy.tx_count = (uint16_t)plan.candidate_count;
	copy.txs = lg_buf_span(txs);
	return copy;
}

#define REFILLED(block, ...) refilled(block, (struct lg_block_plan){ TXS(__VA_ARGS__) })

static int by_signer(const void *a, const void *b)
{
	return lg_key_compare(a, b);
}

/* The precommits of these signers, given as digits, in the order of their keys. */
static struct lg_certificate certificate_by(const char *digits, const struct lg_block *block)
{
	struct lg_endorsement *entries = new_made()->entries;
	struct lg_ballot ballot = { LG_PRECOMMIT, block->header.height, block->header.view,
				    .block_hash = block->hash };
	uint16_t count = 0;

	for (; digits[count] != '\0'; count++) {
		lg_ballot_sign(&ballot, lg_chain_id(chain), &signers[digits[count] - '0']);
		entries[count] = (struct lg_endorsement){ ballot.validator, ballot.signature };
	}
	qsort(entries, count, sizeof *entries, by_signer);
	return (struct lg_certificate){ ballot.view, count, entries };
}

static const struct lg_block *commit(const struct lg_block *block)
{
	assert_int_equal(lg_chain_commit(chain, block), LG_VALID);
	assert_int_equal(lg_chain_commit(twin, block), LG_VALID);
	return block;
}

static void use_policy(void)
{
	assert_true(lg_policy_check(&policy, &error));
	lg_chain_set_policy(chain, &policy);
}

static enum lg_rule judge(struct lg_tx tx)
{
	return lg_chain_judge(chain, &tx, now);
}

/* Block 1 mints Alice's funds. */
static int set_up(void **fixture)
{
	static struct lg_workers workers = { run_backwards };

	(void)fixture;
	lg_cpu_limit(LG_CPU_PORTABLE);
	snapshot =
		(struct lg_snapshot){ { { 1 } }, LEGACY_FUNDS, LEGACY_TIP, 0, 1, &legacy_balance };
	genesis = (struct lg_genesis){ 0, ROUND_MS, FOUNDERS, .snapshot_hash = snapshot.hash,
				       LEGACY_FUNDS };
	for (size_t i = 0; i < SIGNERS; i++) {
		lg_signer_from_seed(&signers[i], (uint8_t[32]){ (uint8_t)i });
		genesis.validators[i] = signers[i].key;
	}
	memcpy(legacy_balance.address, legacy().body.bytes, sizeof legacy_balance.address);
	legacy_balance.balance = LEGACY_FUNDS;
	grants[0] = (struct lg_mint_grant){ account(ALICE), 0, FUNDS };
	policy = (struct lg_policy){ .maximum_supply = INT64_MAX, .grants = grants, 1 };
	options = (struct lg_chain_options){ &genesis, &policy, &snapshot, NULL, NULL };
	twin = lg_chain_new(&options, &error);
	options.workers = &workers;
	chain = lg_chain_new(&options, &error);
	now = 1000;
	commit(built_by(twin, (struct lg_block_plan){ 0 }));
	return 0;
}

static int tear_down(void **fixture)
{
	(void)fixture;
	lg_chain_free(chain);
	lg_chain_free(twin);
	while (made_count > 0)
		lg_buf_free(&made[--made_count].bytes);
	return 0;
}

#define CHAIN_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* Who may certify */

/* The founders vote on the newcomer. Returns the block that closes the round, uncommitted. */
static struct lg_block *elect(enum lg_vote_action action)
{
	int64_t round = lg_chain_tip(chain)->round;

	commit(BLOCK(vote(0, action, round), vote(1, action, round), vote(2, action, round),
		     vote(3, action, round)));
	now += ROUND_MS;
	return built_by(twin, (struct lg_block_plan){ 0 });
}

static enum lg_rule certified_by(const char *digits, struct lg_block block)
{
	block.certificate = certificate_by(digits, &block);
	return lg_chain_check_certified(chain, &block);
}

TEST(the_old_validators_certify_the_block_that_closes_a_round_and_no_later_one)
{
	const struct lg_block *closing = elect(LG_VOTE_ADD);

	assert_int_equal(certified_by("014", *closing), LG_RULE_CERT_SIGNER);
	commit(closing);

	const struct lg_block *next = BLOCK(transfer(0, 1, 0));

	assert_int_equal(certified_by("012", *next), LG_RULE_CERT_QUORUM);
	assert_int_equal(certified_by("0124", *next), LG_VALID);
}

TEST(a_validator_that_was_voted_out_may_be_in_the_last_commit_but_not_in_the_certificate)
{
	const struct lg_key *newcomer = &signers[NEWCOMER].key;

	assert_int_equal(lg_chain_unseated_from(chain, newcomer), 1);
	commit(elect(LG_VOTE_ADD));
	assert_int_equal(lg_chain_unseated_from(chain, newcomer), INT64_MAX);

	struct lg_block *closing = elect(LG_VOTE_REMOVE);

	closing->certificate = certificate_by("0124", closing);
	commit(closing);
	assert_int_equal(lg_chain_unseated_from(chain, newcomer), lg_chain_tip(chain)->height + 1);

	const struct lg_block *next = BLOCK(transfer(0, 1, 0));

	assert_int_equal(certified_by("0124", *next), LG_RULE_CERT_SIGNER);
	assert_int_equal(certified_by("012", *next), LG_VALID);
}

TEST(a_round_in_which_no_vote_passes_keeps_the_list)
{
	const struct lg_validators *founders = lg_chain_tip(chain)->validators;

	commit(BLOCK(vote(0, LG_VOTE_ADD, 0), vote(1, LG_VOTE_ADD, 0)));
	now += ROUND_MS;
	commit(built_by(twin, (struct lg_block_plan){ 0 }));
	assert_ptr_equal(lg_chain_tip(chain)->validators, founders);
}

TEST(the_validators_are_known_from_height_1_to_the_next)
{
	assert_null(lg_chain_validators_at(chain, 0));
	assert_non_null(lg_chain_validators_at(chain, 1));
	assert_non_null(lg_chain_validators_at(chain, 2));
	assert_null(lg_chain_validators_at(chain, 3));
}

static bool is_certified_by(const char *digits, struct lg_block block)
{
	block.certificate = certificate_by(digits, &block);
	return lg_chain_is_certified(chain, &block);
}

TEST(a_rival_is_certified_only_by_a_quorum_of_distinct_validators_of_its_height)
{
	struct lg_block rival = made[0].block;

	rival.hash.bytes[0] ^= 1;
	assert_false(lg_chain_is_certified(chain, &rival));
	assert_true(is_certified_by("012", rival));
	assert_false(is_certified_by("01", rival));
	assert_false(is_certified_by("014", rival));
	assert_false(is_certified_by("001", rival));
	assert_false(is_certified_by("011", rival));
	rival.header.height = 3;
	assert_false(is_certified_by("012", rival));
}

static bool shows_fork(const char *digits, struct lg_block rival)
{
	rival.certificate = certificate_by(digits, &rival);
	return lg_chain_shows_fork(chain, &rival);
}

TEST(a_certified_rival_shows_a_fork_only_if_over_a_third_of_the_present_validators_signed_it)
{
	struct lg_block rival = made[0].block;
	struct lg_tx votes[5 * FOUNDERS];

	rival.hash.bytes[0] ^= 1;
	assert_true(shows_fork("012", rival));
	assert_false(shows_fork("01", rival));
	for (size_t i = 0; i < LG_COUNT(votes); i++) {
		struct lg_signer candidate;

		lg_signer_from_seed(&candidate, (uint8_t[32]){ 0xff, (uint8_t)(i / FOUNDERS) });
		votes[i] = vote(0, LG_VOTE_ADD, 0);
		votes[i].vote.candidate = candidate.key;
		lg_vote_sign(&votes[i].vote, lg_chain_id(chain), &signers[i % FOUNDERS]);
	}
	commit(built_by(twin, (struct lg_block_plan){ .candidates = votes, LG_COUNT(votes) }));
	now += ROUND_MS;
	commit(built_by(twin, (struct lg_block_plan){ 0 }));
	assert_int_equal(lg_chain_tip(chain)->validators->count, 9);
	assert_false(shows_fork("012", rival));
	assert_true(shows_fork("0123", rival));
}

TEST(a_last_commit_is_checked_unless_it_is_the_very_certificate_of_the_tip)
{
	struct lg_block block = *BLOCK(transfer(0, 1, 0));

	assert_checks(0, lg_chain_check_proposed(chain, &block, now));
	block.last_commit.view++;
	assert_int_equal(lg_chain_check_proposed(chain, rehashed(block), now),
			 LG_RULE_LAST_SIGNATURE);
}

/* Which of the founders the chain knows to have signed, as digits. */
static const char *known_signers(void)
{
	static char digits[FOUNDERS + 1];
	size_t count = 0;

	for (size_t i = 0; i < FOUNDERS; i++)
		if (lg_chain_has_signed(chain, &signers[i].key))
			digits[count++] = (char)('0' + i);
	digits[count] = '\0';
	return digits;
}

TEST(every_signer_of_a_certificate_or_a_last_commit_is_remembered)
{
	for (size_t late = 1; late < FOUNDERS; late++) {
		for (int in_last_commit = 0; in_last_commit < 2; in_last_commit++) {
			char early[] = "0123";

			memmove(early + late, early + late + 1, FOUNDERS - late);
			tear_down(NULL);
			twin = lg_chain_new(&options, &error);
			chain = lg_chain_new(&options, &error);

			struct lg_block *first = built_by(twin, (struct lg_block_plan){ 0 });
			struct lg_certificate all = certificate_by("0123", first);

			first->certificate = certificate_by(early, first);
			commit(first);
			assert_string_equal(known_signers(), early);

			/* Validator 0 proposes in view 3. */
			struct lg_block *second = built_by(
				twin, (struct lg_block_plan){
					      3, .last_commit = in_last_commit ? &all : NULL,
					      TXS(transfer(0, 1, 0)) });

			second->certificate =
				certificate_by(in_last_commit ? early : "0123", second);
			commit(second);
			assert_string_equal(known_signers(), "0123");
		}
	}
}

/* A block is executed once, and what is kept of it never stands in for a check */

TEST(a_block_is_executed_once_from_the_vote_to_the_commit)
{
	const struct lg_block *block = BLOCK(transfer(0, 1, 0), transfer(1, 1, 0));

	assert_checks(2, lg_chain_check_proposed(chain, block, now));
	assert_checks(0, lg_chain_check_proposed(chain, block, now));
	assert_checks(3, lg_chain_check_certified(chain, block));
	assert_checks(0, lg_chain_commit(chain, block));
}

TEST(a_block_that_we_built_is_not_executed_again)
{
	const struct lg_block *block = built_by(
		chain, (struct lg_block_plan){ TXS(transfer(0, 1, 0), transfer(1, 1, 0)) });

	assert_checks(0, lg_chain_check_proposed(chain, block, now));
}

TEST(the_last_four_blocks_are_kept_and_any_of_them_can_be_committed)
{
	const struct lg_block *blocks[5];

	for (size_t i = 0; i < LG_COUNT(blocks); i++) {
		blocks[i] = BLOCK(transfer(0, 1, 0), transfer(1, (int64_t)i + 1, 0));
		assert_checks(2, lg_chain_check_proposed(chain, blocks[i], now));
	}
	for (size_t i = 1; i < LG_COUNT(blocks); i++)
		assert_checks(0, lg_chain_check_proposed(chain, blocks[i], now));
	commit(blocks[2]);
	for (size_t i = 0; i < LG_COUNT(blocks); i++)
		assert_int_equal(lg_chain_check_certified(chain, blocks[i]), LG_RULE_BLOCK_HEIGHT);

	/* A vote touches no account, and a restore computes the root from nothing. */
	const struct lg_block *next = commit(BLOCK(vote(0, LG_VOTE_ADD, 0)));
	struct lg_buf *checkpoint = &new_made()->bytes;

	lg_chain_checkpoint(chain, checkpoint);
	lg_chain_free(chain);
	chain = lg_chain_restore(&options, lg_buf_span(checkpoint), next, &error);
	assert_non_null(chain);
}

TEST(a_block_that_passed_vouches_for_no_other_header_and_no_other_transactions)
{
	const struct lg_block *block = BLOCK(transfer(0, 1, 0));
	struct lg_block other = REFILLED(block, transfer(0, 2, 0));

	assert_int_equal(lg_chain_check_certified(chain, block), LG_VALID);
	assert_int_equal(lg_chain_check_certified(chain, &other), LG_RULE_BLOCK_TX_ROOT);
	other = *block;
	other.header.state_root.bytes[0] ^= 1;
	assert_int_equal(lg_chain_check_certified(chain, rehashed(other)),
			 LG_RULE_BLOCK_STATE_ROOT);
}

TEST(a_block_that_passed_is_judged_anew_under_a_new_policy_and_pushes_out_no_other)
{
	const struct lg_block *first = BLOCK(transfer(0, 1, 0), transfer(1, 1, 0));
	const struct lg_block *second = BLOCK(transfer(0, 1, 1));

	assert_int_equal(lg_chain_check_proposed(chain, first, now), LG_VALID);
	policy.minimum_fee = 1;
	for (int reloads = 0; reloads < 5; reloads++) {
		use_policy();
		assert_int_equal(lg_chain_check_proposed(chain, second, now), LG_VALID);
	}
	assert_int_equal(lg_chain_check_proposed(chain, first, now), LG_RULE_POLICY_FEE);
	assert_checks(3, lg_chain_check_certified(chain, first));
}

/* Transactions in a block */

static enum lg_rule verdict_on(struct lg_block block)
{
	return lg_chain_check_certified(chain, rehashed(block));
}

TEST(the_first_refusal_names_the_verdict_in_whatever_order_the_signatures_are_checked)
{
	const struct lg_block *block = BLOCK(transfer(0, 1, 0));
	struct lg_tx good = transfer(0, 1, 0), too_much = transfer(1, FUNDS, 0);

	assert_int_equal(verdict_on(REFILLED(block, forged(good), too_much, forged(good))),
			 LG_RULE_TRANSFER_SIGNATURE);
	assert_int_equal(verdict_on(REFILLED(block, good, too_much, forged(good))),
			 LG_RULE_TRANSFER_FUNDS);
	assert_int_equal(verdict_on(REFILLED(block, good, forged(too_much))),
			 LG_RULE_TRANSFER_FUNDS);
}

TEST(an_amount_and_a_fee_may_add_up_to_the_largest_number)
{
	assert_int_equal(judge(transfer(0, INT64_MAX - 1, 1)), LG_RULE_TRANSFER_FUNDS);
	assert_int_equal(judge(transfer(0, INT64_MAX - 1, 2)), LG_RULE_TRANSFER_OVERFLOW);
}

TEST(the_last_claim_takes_all_that_is_unclaimed)
{
	struct lg_address address = legacy();
	struct lg_account_report report = lg_chain_report(chain, &address);

	assert_false(report.claimed);
	assert_int_equal(report.claimable, LEGACY_FUNDS);
	commit(BLOCK(claim(lg_chain_id(chain))));
	assert_int_equal(lg_chain_tip(chain)->unclaimed, 0);
	assert_int_equal(lg_chain_report(chain, &address).claimable, 0);
}

TEST(an_account_is_reported_with_what_was_minted_for_it_and_nothing_to_claim)
{
	struct lg_address alice = account(ALICE);
	struct lg_account_report report = lg_chain_report(chain, &alice);

	assert_int_equal(report.minted, FUNDS);
	assert_false(report.claimed);
	assert_int_equal(report.claimable, 0);
}

TEST(what_can_be_claimed_is_reported_as_at_most_the_largest_number)
{
	struct lg_tx gift = transfer(0, 1, 0);

	gift.transfer.recipient = legacy();
	lg_transfer_sign(&gift.transfer, lg_chain_id(chain), &signers[ALICE]);
	commit(BLOCK(gift));
	legacy_balance.balance = INT64_MAX;
	assert_int_equal(lg_chain_report(chain, &gift.transfer.recipient).claimable, INT64_MAX);
}

TEST(a_voter_has_one_vote_on_a_candidate_also_for_its_removal)
{
	commit(elect(LG_VOTE_ADD));
	commit(BLOCK(vote(0, LG_VOTE_REMOVE, 1)));
	assert_int_equal(judge(vote(0, LG_VOTE_REMOVE, 1)), LG_RULE_VOTE_REPEAT);
}

TEST(the_pool_refuses_a_vote_first_of_all_for_its_round)
{
	assert_int_equal(judge(vote(ALICE, LG_VOTE_ADD, 1)), LG_RULE_VOTE_ROUND);
}

TEST(a_transaction_that_passed_is_judged_again_without_its_signature_or_key)
{
	struct lg_tx tx = vote(0, LG_VOTE_ADD, 0);

	tx.vote.candidate = (struct lg_key){ { 1 } };
	assert_int_equal(judge(tx), LG_RULE_VOTE_KEY);
	assert_int_equal(lg_chain_judge_again(chain, &tx, now), LG_VALID);
}

/* Building */

TEST(a_block_leaves_out_the_candidates_that_do_not_apply)
{
	assert_int_equal(
		commit(BLOCK(transfer(1, 1, 0), transfer(0, 1, 0), transfer(0, 2, 0)))->tx_count,
		1);
}

TEST(a_block_takes_1000_transactions_and_no_more)
{
	static struct lg_tx txs[LG_BLOCK_MAX_TXS + 1];
	struct lg_tx tx = transfer(0, 1, 0);

	for (size_t i = 0; i < LG_COUNT(txs); i++, tx.transfer.nonce++)
		txs[i] = tx;
	assert_int_equal(built_by(twin, (struct lg_block_plan){ .candidates = txs, LG_COUNT(txs) })
				 ->tx_count,
			 LG_BLOCK_MAX_TXS);
}

TEST(with_nothing_to_do_no_block_is_written)
{
	struct lg_buf bytes = { 0 };

	assert_false(lg_chain_has_work(chain, now));
	assert_false(lg_chain_build(chain, &(struct lg_block_plan){ .clock = now }, &bytes));
	assert_int_equal(bytes.len, 0);
}

TEST(a_fuller_last_commit_is_used_only_if_it_is_good)
{
	struct lg_certificate all = certificate_by("0123", &made[0].block);
	struct lg_block_plan plan = { .last_commit = &all, TXS(transfer(0, 1, 0)) };

	assert_int_equal(built_by(twin, plan)->last_commit.count, 4);
	all.view++;
	assert_int_equal(built_by(twin, plan)->last_commit.count, 3);
}

/* Policy */

static void add_grant(struct lg_address recipient, uint32_t number, int64_t amount)
{
	grants[policy.grant_count++] = (struct lg_mint_grant){ recipient, number, amount };
	use_policy();
}

TEST(a_mint_must_equal_its_grant_in_recipient_and_amount)
{
	add_grant(account(BOB), 1, 50);

	struct lg_tx less = mint_of(grants[1]), elsewhere = less;

	assert_int_equal(judge(less), LG_VALID);
	less.mint.amount--;
	elsewhere.mint.recipient = account(0);
	assert_int_equal(judge(less), LG_RULE_POLICY_MINT);
	assert_int_equal(judge(elsewhere), LG_RULE_POLICY_MINT);
}

TEST(a_mint_may_reach_the_maximum_supply_and_is_no_work_beyond_it)
{
	policy.maximum_supply = LEGACY_FUNDS + FUNDS + 50;
	add_grant(account(BOB), 1, 50);
	assert_int_equal(judge(mint_of(grants[1])), LG_VALID);
	assert_true(lg_chain_has_work(chain, now));
	policy.maximum_supply--;
	use_policy();
	assert_int_equal(judge(mint_of(grants[1])), LG_RULE_POLICY_MINT);
	assert_false(lg_chain_has_work(chain, now));
}

TEST(a_grant_that_is_given_a_new_number_is_not_minted_a_second_time)
{
	grants[0].number = 1;
	use_policy();
	assert_int_equal(judge(mint_of(grants[0])), LG_RULE_POLICY_MINT);
}

TEST(a_grant_to_a_legacy_address_counts_only_above_the_tip_of_a_snapshot)
{
	add_grant(legacy(), LEGACY_TIP, 1);
	add_grant(legacy(), LEGACY_TIP + 1, 1);
	now = 60000;
	assert_int_equal(judge(mint_of(grants[1])), LG_RULE_POLICY_MINT);
	assert_int_equal(judge(mint_of(grants[2])), LG_VALID);

	genesis.snapshot_hash = (struct lg_hash){ 0 };
	genesis.snapshot_total = 0;
	options.snapshot = NULL;
	lg_chain_free(chain);
	chain = lg_chain_new(&options, &error);
	assert_int_equal(judge(mint_of(grants[2])), LG_RULE_POLICY_MINT);
}

TEST(the_minimum_amount_opens_an_account)
{
	policy.minimum_new_account = 5;
	use_policy();
	assert_int_equal(judge(transfer(0, 4, 0)), LG_RULE_POLICY_NEW_ACCOUNT);
	assert_int_equal(judge(transfer(0, 5, 0)), LG_VALID);
}

TEST(an_address_is_barred_wherever_it_stands_in_the_list)
{
	struct lg_address barred[] = { legacy(),
				       { .type = LG_ADDRESS_LEGACY },
				       { .type = LG_ADDRESS_LEGACY } };

	policy.barred = barred;
	policy.barred_count = LG_COUNT(barred);
	use_policy();
	assert_int_equal(judge(claim(lg_chain_id(chain))), LG_RULE_POLICY_CLAIM);
}

static void assert_unsound(struct lg_policy unsound, const char *cause)
{
	assert_false(lg_policy_check(&unsound, &error));
	if (strstr(error.text, cause) == NULL)
		fail_msg("\"%s\" does not say \"%s\"", error.text, cause);
}

TEST(while_its_spork_is_unusable_no_transfer_or_claim_is_allowed)
{
	struct lg_tx payment = transfer(0, 1, 0), claimed = claim(lg_chain_id(chain));

	assert_int_equal(lg_chain_judge(chain, &payment, now), LG_VALID);
	assert_int_equal(lg_chain_judge(chain, &claimed, now), LG_VALID);
	for (int of_claims = 0; of_claims <= 1; of_claims++) {
		policy.refuses_claims = of_claims;
		policy.refuses_transfers = !of_claims;
		lg_chain_set_policy(chain, &policy);
		assert_int_equal(lg_chain_judge(chain, &payment, now),
				 of_claims ? LG_VALID : LG_RULE_POLICY_FEE);
		assert_int_equal(lg_chain_judge(chain, &claimed, now),
				 of_claims ? LG_RULE_POLICY_CLAIM : LG_VALID);
	}
}

TEST(a_refusal_by_policy_stands_until_the_tip_moves_or_the_policy_is_replaced)
{
	struct lg_block *cheap = built_by(twin, (struct lg_block_plan){ TXS(transfer(0, 1, 0)) });

	assert_int_equal(lg_chain_check_proposed(chain, cheap, now), LG_VALID);
	assert_null(lg_chain_refusal(chain));
	policy.minimum_fee = 1;
	for (uint64_t count = 1; count <= 2; count++) {
		lg_chain_set_policy(chain, &policy);
		assert_null(lg_chain_refusal(chain));
		assert_int_equal(lg_chain_check_proposed(chain, cheap, now), LG_RULE_POLICY_FEE);
		assert_non_null(lg_chain_refusal(chain));
		assert_int_equal(lg_chain_refusal(chain)->count, count);
		assert_int_equal(lg_chain_refusal(chain)->rule, LG_RULE_POLICY_FEE);
	}
	assert_int_equal(lg_chain_commit(chain, cheap), LG_VALID);
	assert_null(lg_chain_refusal(chain));
}

static struct lg_hash digest_of(struct lg_policy given)
{
	lg_chain_set_policy(chain, &given);
	return *lg_chain_policy_digest(chain);
}

#define assert_same_digest(a, b)                                                                   \
	assert_memory_equal((struct lg_hash[]){ digest_of(a) },                                    \
			    (struct lg_hash[]){ digest_of(b) }, sizeof(struct lg_hash))

/* Nodes of different releases compare it, so its value for a policy may never change. */
TEST(policies_that_judge_alike_have_one_digest_and_it_is_fixed)
{
	struct lg_address one = { .type = LG_ADDRESS_LEGACY, .body.bytes = { 1 } }, two = one;
	struct lg_address payee = lg_account_address(&(struct lg_key){ { 7 } });

	two.body.bytes[0] = 2;

	struct lg_policy full = {
		.minimum_fee = 3,
		.minimum_new_account = 4,
		.maximum_supply = 500,
		.barred = (struct lg_address[]){ one, two },
		.barred_count = 2,
		.grants = (struct lg_mint_grant[]){ { payee, 1, 5 }, { payee, 2, 6 } },
		.grant_count = 2,
		.refuses_claims = true,
	};
	struct lg_policy reordered = full;
	struct lg_hash digest = digest_of(full);

	assert_string_equal(LG_HEX_SHORT(digest), "f2cf42cc");
	reordered.barred = (struct lg_address[]){ two, one, two };
	reordered.barred_count = 3;
	assert_same_digest(full, reordered);
	/* Without a mint, the maximum supply decides nothing. */
	assert_same_digest((struct lg_policy){ .maximum_supply = 1 }, (struct lg_policy){ 0 });
}

TEST(a_policy_is_held_to_its_ranges_and_names_what_is_wrong)
{
	struct lg_address alice = account(ALICE);

	assert_true(lg_policy_check(&(struct lg_policy){ .minimum_fee = LG_COIN, 100 * LG_COIN },
				    &error));
	assert_unsound((struct lg_policy){ .minimum_fee = LG_COIN + 1 }, "minimumFee");
	assert_unsound((struct lg_policy){ .minimum_new_account = 100 * LG_COIN + 1 },
		       "minimumNewAccount");
	assert_unsound((struct lg_policy){ .maximum_supply = -1 }, "maximumSupply");
	assert_unsound((struct lg_policy){ .barred = &alice, 1 }, "is an account");
	policy.grant_count = 2;
	grants[1] = grants[0];
	assert_unsound(policy, "listed twice");
	grants[1] = (struct lg_mint_grant){ alice, 1, 0 };
	assert_unsound(policy, "above 0");
}

/* Starting */

TEST(a_chain_starts_only_with_the_snapshot_that_its_genesis_names)
{
	struct lg_buf *checkpoint = &new_made()->bytes;

	lg_chain_checkpoint(chain, checkpoint);
	options.snapshot = NULL;
	assert_null(lg_chain_new(&options, &error));
	assert_null(lg_chain_restore(&options, lg_buf_span(checkpoint), &made[0].block, &error));
	assert_int_equal(error.code, LG_ECONFIG);
}

TEST(a_checkpoint_of_another_block_is_refused_as_such)
{
	struct lg_buf *checkpoint = &new_made()->bytes;

	lg_chain_checkpoint(chain, checkpoint);
	assert_null(lg_chain_restore(&options, lg_buf_span(checkpoint), BLOCK(transfer(0, 1, 0)),
				     &error));
	assert_non_null(strstr(error.text, "another chain or block"));
}

/* Looking ahead */

static void count_call(void *calls)
{
	++*(int *)calls;
}

TEST(looking_ahead_checks_each_signature_of_the_blocks_once)
{
	struct lg_block blocks[3] = { *commit(BLOCK(transfer(0, 1, 0), transfer(1, 1, 0))) };

	blocks[1] = *commit(BLOCK(transfer(2, 1, 0)));

	struct lg_certificate all = certificate_by("0123", &blocks[1]);

	blocks[2] = *built_by(
		twin, (struct lg_block_plan){ .last_commit = &all, TXS(transfer(3, 1, 0)) });

	struct lg_verifier verifier = *lg_chain_verifier(chain);
	int calls = 0;

	/* Without a cache there is nothing to gain, but the task must run. */
	jobs_run = 0;
	lg_look_ahead_during(&verifier, blocks, 3, count_call, &calls);
	assert_int_equal(jobs_run, 0);
	assert_int_equal(calls, 1);

	verifier.cache = lg_sigcache_new(1024);
	lg_look_ahead_during(&verifier, blocks, 3, count_call, &calls);
	assert_int_equal(calls, 2);
	/* The task, three certificates, a last commit, what the fuller one adds, four transfers. */
	assert_int_equal(jobs_run, 1 + 3 * 3 + 3 + 1 + 4);
	assert_int_equal(lg_sigcache_misses(verifier.cache), 3 * 3 + 3 + 1 + 4);
	/* The first block's last commit is always listed, whatever lies before it. */
	jobs_run = 0;
	lg_look_ahead(&verifier, &blocks[1], 1);
	assert_int_equal(jobs_run, 3 + 3 + 1);
	assert_true(lg_verify_certificate(&verifier, &all, 3, &blocks[1].hash));
	assert_int_equal(lg_sigcache_misses(verifier.cache), 3 * 3 + 3 + 1 + 4);
	lg_sigcache_free(verifier.cache);
}

TEST(nothing_behind_a_bad_signature_is_checked)
{
	struct lg_block block = *BLOCK(transfer(0, 1, 0));
	struct lg_verifier verifier = { *lg_chain_id(chain), lg_sigcache_new(1024), NULL };

	block.certificate.view++;
	lg_look_ahead(&verifier, &block, 1);
	assert_int_equal(lg_sigcache_misses(verifier.cache), 1);
	lg_sigcache_free(verifier.cache);
}

/* Returns the first that is not well signed. */
static size_t verify_txs(const struct lg_verifier *verifier, const struct lg_tx *txs, size_t count)
{
	struct lg_buf bytes = { 0 };

	for (size_t i = 0; i < count; i++)
		lg_put_tx(&bytes, &txs[i]);

	size_t good = lg_verify_txs(verifier, &(struct lg_block){ .tx_count = (uint16_t)count,
								  .txs = lg_buf_span(&bytes) });

	lg_buf_free(&bytes);
	return good;
}

TEST(batches_name_the_first_forgery_among_transactions_of_every_kind_known_or_not)
{
	struct lg_tx txs[70];

	for (size_t i = 0; i < LG_COUNT(txs); i++)
		txs[i] = transfer((int64_t)i, 1, 0);
	txs[1] = mint_of(grants[0]);
	txs[3] = claim(lg_chain_id(chain));
	txs[40] = vote(0, LG_VOTE_ADD, 0);
	for (enum lg_cpu_path path = LG_CPU_PORTABLE; path < LG_CPU_PATHS; path++) {
		struct lg_verifier verifier = *lg_chain_verifier(chain);

		lg_cpu_limit(path);
		lg_look_ahead_txs(&verifier, txs, 10);
		verifier.cache = lg_sigcache_new(4096);
		lg_look_ahead_txs(&verifier, txs, 10);
		assert_int_equal(lg_sigcache_misses(verifier.cache), 9);
		txs[69] = forged(txs[69]);
		assert_int_equal(verify_txs(&verifier, txs, 70), 69);
		txs[40].vote.round++;
		assert_int_equal(verify_txs(&verifier, txs, 70), 40);
		txs[36] = forged(txs[36]);
		assert_int_equal(verify_txs(&verifier, txs, 70), 36);
		txs[40].vote.round--;
		txs[36] = forged(txs[36]);
		txs[69] = forged(txs[69]);
		assert_int_equal(verify_txs(&verifier, txs, 70), 70);
		/* Each once, and the three forgeries each time that they were reached. */
		assert_in_range(lg_sigcache_misses(verifier.cache), 69 + 3, 69 + 6);
		lg_sigcache_free(verifier.cache);
	}
}

TEST(a_list_is_cut_into_few_and_large_batches)
{
	static struct lg_tx mints[2049];
	static const size_t counts[] = { 127, 128, 2048, 2049 }, jobs[] = { 0, 2, 2, 3 };
	struct lg_verifier verifier = *lg_chain_verifier(chain);

	lg_cpu_limit(LG_CPU_IFMA);
	if (lg_cpu_path() == LG_CPU_PORTABLE)
		skip();
	for (size_t i = 0; i < LG_COUNT(mints); i++)
		mints[i] = mint_of(grants[0]);
	for (size_t i = 0; i < LG_COUNT(counts); i++) {
		jobs_run = 0;
		assert_int_equal(verify_txs(&verifier, mints, counts[i]), counts[i]);
		assert_int_equal(jobs_run, jobs[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CHAIN_TEST(
			the_old_validators_certify_the_block_that_closes_a_round_and_no_later_one),
		CHAIN_TEST(
			a_validator_that_was_voted_out_may_be_in_the_last_commit_but_not_in_the_certificate),
		CHAIN_TEST(a_round_in_which_no_vote_passes_keeps_the_list),
		CHAIN_TEST(the_validators_are_known_from_height_1_to_the_next),
		CHAIN_TEST(
			a_rival_is_certified_only_by_a_quorum_of_distinct_validators_of_its_height),
		CHAIN_TEST(
			a_certified_rival_shows_a_fork_only_if_over_a_third_of_the_present_validators_signed_it),
		CHAIN_TEST(a_last_commit_is_checked_unless_it_is_the_very_certificate_of_the_tip),
		CHAIN_TEST(every_signer_of_a_certificate_or_a_last_commit_is_remembered),
		CHAIN_TEST(a_block_is_executed_once_from_the_vote_to_the_commit),
		CHAIN_TEST(a_block_that_we_built_is_not_executed_again),
		CHAIN_TEST(the_last_four_blocks_are_kept_and_any_of_them_can_be_committed),
		CHAIN_TEST(
			a_block_that_passed_vouches_for_no_other_header_and_no_other_transactions),
		CHAIN_TEST(
			a_block_that_passed_is_judged_anew_under_a_new_policy_and_pushes_out_no_other),
		CHAIN_TEST(
			the_first_refusal_names_the_verdict_in_whatever_order_the_signatures_are_checked),
		CHAIN_TEST(an_amount_and_a_fee_may_add_up_to_the_largest_number),
		CHAIN_TEST(the_last_claim_takes_all_that_is_unclaimed),
		CHAIN_TEST(an_account_is_reported_with_what_was_minted_for_it_and_nothing_to_claim),
		CHAIN_TEST(what_can_be_claimed_is_reported_as_at_most_the_largest_number),
		CHAIN_TEST(a_voter_has_one_vote_on_a_candidate_also_for_its_removal),
		CHAIN_TEST(the_pool_refuses_a_vote_first_of_all_for_its_round),
		CHAIN_TEST(a_transaction_that_passed_is_judged_again_without_its_signature_or_key),
		CHAIN_TEST(a_block_leaves_out_the_candidates_that_do_not_apply),
		CHAIN_TEST(a_block_takes_1000_transactions_and_no_more),
		CHAIN_TEST(with_nothing_to_do_no_block_is_written),
		CHAIN_TEST(a_fuller_last_commit_is_used_only_if_it_is_good),
		CHAIN_TEST(a_mint_must_equal_its_grant_in_recipient_and_amount),
		CHAIN_TEST(a_mint_may_reach_the_maximum_supply_and_is_no_work_beyond_it),
		CHAIN_TEST(a_grant_that_is_given_a_new_number_is_not_minted_a_second_time),
		CHAIN_TEST(a_grant_to_a_legacy_address_counts_only_above_the_tip_of_a_snapshot),
		CHAIN_TEST(the_minimum_amount_opens_an_account),
		CHAIN_TEST(an_address_is_barred_wherever_it_stands_in_the_list),
		CHAIN_TEST(while_its_spork_is_unusable_no_transfer_or_claim_is_allowed),
		CHAIN_TEST(
			a_refusal_by_policy_stands_until_the_tip_moves_or_the_policy_is_replaced),
		CHAIN_TEST(policies_that_judge_alike_have_one_digest_and_it_is_fixed),
		CHAIN_TEST(a_policy_is_held_to_its_ranges_and_names_what_is_wrong),
		CHAIN_TEST(a_chain_starts_only_with_the_snapshot_that_its_genesis_names),
		CHAIN_TEST(a_checkpoint_of_another_block_is_refused_as_such),
		CHAIN_TEST(looking_ahead_checks_each_signature_of_the_blocks_once),
		CHAIN_TEST(nothing_behind_a_bad_signature_is_checked),
		CHAIN_TEST(
			batches_name_the_first_forgery_among_transactions_of_every_kind_known_or_not),
		CHAIN_TEST(a_list_is_cut_into_few_and_large_batches),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
