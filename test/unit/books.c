/* On random chains, every statement and past balance is held against what the chain itself had. */
#include "index/books.h"

#include <sodium.h>

#include "base/memory.h"
#include "base/rng.h"
#include "index/checkpoint.h"
#include "index/database.h"
#include "os/disk.h"
#include "store/ledger.h"
#include "support/certify.h"
#include "support/scratch.h"
#include "support/unit.h"
#include "wire/signing.h"

#define VALIDATORS 4
#define ACCOUNTS 7 /* the validators are the first */
#define WALLETS 5
#define ADDRESSES (ACCOUNTS + WALLETS)
#define HEIGHTS 24
#define MAX_TXS 8
#define START_MS 1000000

static struct world {
	struct lg_rng rng;
	struct lg_signer signers[ACCOUNTS];
	struct lg_address addresses[ADDRESSES];
	struct lg_genesis genesis;
	struct lg_legacy_balance balances[WALLETS];
	struct lg_snapshot snapshot;
	struct lg_mint_grant grants[ADDRESSES + WALLETS];
	struct lg_policy policy;
	struct lg_ledger_options options;
	struct lg_ledger *ledger;
	struct lg_chain *chain;
	struct lg_index *index;
	int64_t times[HEIGHTS + 1];
	struct lg_account_report truth[HEIGHTS + 1][ADDRESSES];
} world;

static struct lg_error error;
static size_t kinds_seen[LG_CHANGE_FEE_INCOME + 1], redirects_seen;

static int64_t below(int64_t limit)
{
	return (int64_t)lg_rng_below(&world.rng, (uint64_t)limit);
}

static int64_t tip(void)
{
	return lg_chain_tip(world.chain)->height;
}

static struct lg_tx claim_of(int64_t wallet, const struct lg_key *recipient)
{
	struct lg_hash chain_id = lg_genesis_chain_id(&world.genesis);
	struct lg_claim_text text = lg_claim_text(&chain_id, recipient);
	struct lg_tx tx = { LG_TX_CLAIM, .claim.recipient = *recipient };
	uint8_t secret[LG_LEGACY_SECRET_SIZE] = { 1, (uint8_t)wallet };

	assert_true(lg_legacy_sign(secret, true, text.text, tx.claim.signature) &&
		    lg_legacy_recover(text.text, tx.claim.signature, tx.claim.legacy_key));
	return tx;
}

static int compare_balances(const void *a, const void *b)
{
	return memcmp(a, b, LG_LEGACY_ADDRESS_SIZE);
}

static void note_truth(void)
{
	world.times[tip()] = lg_chain_tip(world.chain)->time;
	for (size_t i = 0; i < ADDRESSES; i++)
		world.truth[tip()][i] = lg_chain_report(world.chain, &world.addresses[i]);
}

static void start(void)
{
	world.ledger = lg_ledger_open(&world.options, &error);
	if (world.ledger == NULL)
		fail_msg("%s", error.text);
	world.chain = lg_ledger_chain(world.ledger);
	world.index = lg_index_new(lg_ledger_directory(world.ledger),
				   lg_ledger_blocks(world.ledger), NULL);
}

static void stop(void)
{
	lg_index_free(world.index);
	lg_ledger_close(world.ledger);
}

static void make_world(uint64_t seed)
{
	world = (struct world){
		{ seed }, .genesis = { START_MS, LG_ROUND_MIN_MS, .validator_count = VALIDATORS }
	};
	world.snapshot = (struct lg_snapshot){
		{ { 1 } }, .tip_time = START_MS, .count = WALLETS, .balances = world.balances
	};
	for (size_t i = 0; i < ACCOUNTS; i++) {
		lg_signer_from_seed(&world.signers[i], (uint8_t[32]){ (uint8_t)i });
		world.addresses[i] = lg_account_address(&world.signers[i].key);
		world.genesis.validators[i] = world.signers[i].key;
		world.grants[i] = (struct lg_mint_grant){ world.addresses[i], 0, 1000000 };
	}
	for (int64_t i = 0; i < WALLETS; i++) {
		struct lg_tx tx = claim_of(i, &world.signers[0].key);
		struct lg_address *legacy = &world.addresses[ACCOUNTS + i];

		*legacy = lg_claim_address(&tx.claim);
		memcpy(world.balances[i].address, &legacy->body, LG_LEGACY_ADDRESS_SIZE);
		world.balances[i].balance = i * 1000;
		world.snapshot.total += world.balances[i].balance;
		/* A legacy height is a minute, so these fall due along the chain. */
		world.grants[ACCOUNTS + i] = (struct lg_mint_grant){ *legacy, 1, 77 };
		world.grants[ADDRESSES + i] = (struct lg_mint_grant){ *legacy, 9, 99 };
	}
	qsort(world.balances, WALLETS, sizeof *world.balances, compare_balances);
	world.genesis.snapshot_hash = world.snapshot.hash;
	world.genesis.snapshot_total = world.snapshot.total;
	world.policy = (struct lg_policy){ .maximum_supply = INT64_MAX,
					   .grants = world.grants,
					   .grant_count = LG_COUNT(world.grants) };
	world.options = (struct lg_ledger_options){ lg_os_disk(), scratch_make(),
						    .chain = { &world.genesis, &world.policy,
							       .snapshot = &world.snapshot },
						    .find_checkpoint = lg_checkpoint_find };
	start();
	note_truth();
}

static struct lg_tx random_tx(int64_t *nonces)
{
	int64_t from = below(ACCOUNTS);
	struct lg_tx tx = { LG_TX_TRANSFER,
			    .transfer = { .recipient = world.addresses[below(ADDRESSES)],
					  .amount = 1 + below(5000),
					  .fee = below(3) * below(20),
					  .nonce = nonces[from] } };

	if (below(12) == 0)
		return claim_of(below(WALLETS), &world.signers[from].key);
	nonces[from]++;
	lg_transfer_sign(&tx.transfer, lg_chain_id(world.chain), &world.signers[from]);
	return tx;
}

static void grow_to(int64_t height)
{
	struct lg_endorsement entries[VALIDATORS];
	struct lg_tx txs[MAX_TXS];
	struct lg_buf built = { 0 };
	int64_t nonces[ACCOUNTS];
	struct lg_block block;
	enum lg_rule rule;

	lg_ledger_begin_group(world.ledger);
	while (tip() < height) {
		struct lg_block_plan plan = { .clock = world.times[tip()] + below(2) * 80000,
					      .candidates = txs,
					      .candidate_count = (size_t)below(MAX_TXS + 1) };
		size_t absent = (size_t)below(2);

		for (size_t i = 0; i < ACCOUNTS; i++)
			nonces[i] = world.truth[tip()][i].account.nonce;
		for (size_t i = 0; i < plan.candidate_count; i++)
			txs[i] = random_tx(nonces);
		built.len = 0;
		if (!lg_chain_build(world.chain, &plan, &built))
			continue;
		assert_int_equal(lg_block_decode(lg_buf_span(&built), &block), LG_VALID);
		certify(&block, world.chain, world.signers + absent, VALIDATORS - 1, entries);
		assert_true(lg_ledger_commit(world.ledger, &block, &rule, &error));
		assert_int_equal(rule, LG_VALID);
		note_truth();
	}
	assert_true(lg_ledger_end_group(world.ledger, &error));
	lg_buf_free(&built);
}

static bool index_all(void)
{
	struct lg_index_step step;

	assert_true(lg_index_advance(world.index, &step, &error));
	assert_int_equal(lg_index_height(world.index), tip());
	return step.began_afresh;
}

static void assert_past(size_t who, int64_t height)
{
	const struct lg_account_report *truth = &world.truth[height][who];
	struct lg_account_report report;

	assert_true(lg_books_report(world.index, &world.snapshot, &world.addresses[who], height,
				    &report, &error));
	assert_int_equal(report.account.balance, truth->account.balance);
	assert_int_equal(report.account.nonce, truth->account.nonce);
	assert_int_equal(report.minted, truth->minted);
	assert_int_equal(report.claimed, truth->claimed);
	assert_memory_equal(&report.claimed_by, &truth->claimed_by, sizeof report.claimed_by);
	if (who >= ACCOUNTS)
		assert_int_equal(report.claimable, truth->claimable);
}

/* The running balance must be the chain's after every block, whether it has a change or not. */
static void assert_statement(size_t who, int64_t first, int64_t last, size_t page_size)
{
	int64_t height = first - 1, balance = world.truth[height][who].account.balance;
	struct lg_change page[16];
	struct lg_statement statement = {
		world.addresses[who], { first, 0, balance }, last, page_size, .changes = page
	};

	while (statement.cursor.height <= last) {
		assert_true(lg_books_statement(world.index, &world.snapshot, &statement, &error));
		for (const struct lg_change *change = page; change < page + statement.count;
		     change++) {
			assert_in_range(change->height, LG_MAX(height, first), last);
			for (; height < change->height; height++)
				assert_int_equal(balance, world.truth[height][who].account.balance);
			balance += change->amount;
			assert_int_equal(change->balance, balance);
			assert_int_equal(change->time, world.times[height]);
			kinds_seen[change->kind]++;
			redirects_seen += change->via.type != 0;
		}
	}
	for (; height <= last; height++)
		assert_int_equal(balance, world.truth[height][who].account.balance);
	assert_int_equal(statement.cursor.balance, balance);
}

static void assert_books(void)
{
	for (size_t who = 0; who < ADDRESSES; who++) {
		int64_t first = 1 + below(tip());

		for (int64_t height = tip(); height >= 0; height -= 1 + below(4))
			assert_past(who, height);
		assert_statement(who, 1, tip(), 16);
		assert_statement(who, first, first + below(tip() - first + 1), 1 + who % 3);
	}
}

static void end_world(void)
{
	stop();
	scratch_remove();
}

TEST(every_statement_ends_at_the_balance_whether_its_blocks_are_indexed_or_not)
{
	for (uint64_t seed = 1; seed <= 8; seed++) {
		make_world(seed);
		grow_to(1 + below(HEIGHTS / 2));
		assert_books();
		index_all();
		grow_to(HEIGHTS);
		assert_books();
		index_all();
		assert_books();
		end_world();
	}
	for (size_t kind = 0; kind < LG_COUNT(kinds_seen); kind++)
		assert_true(kinds_seen[kind] > 0);
	assert_true(redirects_seen > 0);
}

TEST(a_time_gives_the_first_block_of_that_time_or_later)
{
	int64_t found;

	make_world(9);
	grow_to(HEIGHTS);
	for (int64_t time = 0; time < world.times[HEIGHTS] + 80000; time += 40000) {
		int64_t expected = 1;

		while (expected <= HEIGHTS && world.times[expected] < time)
			expected++;
		assert_true(lg_books_height_at(world.index, time, HEIGHTS, &found, &error));
		assert_int_equal(found, expected);
	}
	end_world();
}

TEST(an_index_of_the_first_release_keeps_its_checkpoint_and_answers_while_it_is_rebuilt)
{
	struct lg_buf state = { 0 };

	make_world(10);
	grow_to(HEIGHTS);
	index_all();
	lg_chain_checkpoint(world.chain, &state);

	const struct lg_directory *directory = lg_ledger_directory(world.ledger);
	sqlite3 *database = lg_database_open(directory, LG_DATABASE_WRITE, &error);

	assert_true(lg_checkpoint_save(directory, HEIGHTS, lg_buf_span(&state), &error));
	assert_true(lg_database_run(database,
				    "DROP TABLE earned; DROP TABLE minted; DROP TABLE claims;"
				    "ALTER TABLE named DROP change; ALTER TABLE named DROP nonce;"
				    "ALTER TABLE sent DROP change; PRAGMA user_version = 1",
				    &error));
	sqlite3_close(database);
	stop();
	start();
	assert_int_equal(lg_ledger_restored_height(world.ledger), HEIGHTS);
	assert_books();
	assert_true(index_all());
	assert_books();
	lg_buf_free(&state);
	end_world();
}

TEST(a_run_of_nonces_is_found_across_blocks_whether_they_are_indexed_or_not)
{
	struct lg_committed found[HEIGHTS * MAX_TXS];

	make_world(11);
	grow_to(HEIGHTS / 2);
	index_all();
	grow_to(HEIGHTS);

	size_t used = (size_t)world.truth[HEIGHTS][0].account.nonce;

	assert_true(used > 5);
	for (size_t first = 0; first < used; first++) {
		for (size_t count = 1; first + count <= used + 1; count++) {
			assert_int_equal(lg_index_find_transfers(world.index, &world.signers[0].key,
								 (int64_t)first, count, HEIGHTS,
								 found, &error),
					 first + count <= used ? LG_LOOKUP_FOUND
							       : LG_LOOKUP_ABSENT);
			for (size_t i = 0; i < count && first + i < used; i++)
				assert_int_equal(found[i].tx.transfer.nonce, first + i);
		}
	}
	end_world();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			every_statement_ends_at_the_balance_whether_its_blocks_are_indexed_or_not),
		cmocka_unit_test(a_time_gives_the_first_block_of_that_time_or_later),
		cmocka_unit_test(
			an_index_of_the_first_release_keeps_its_checkpoint_and_answers_while_it_is_rebuilt),
		cmocka_unit_test(
			a_run_of_nonces_is_found_across_blocks_whether_they_are_indexed_or_not),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
