/* Whatever state index.db is in, lookups give what the blocks hold. */
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/rng.h"
#include "index/checkpoint.h"
#include "index/database.h"
#include "index/index.h"
#include "os/disk.h"
#include "store/ledger.h"
#include "support/scratch.h"
#include "support/unit.h"
#include "support/vector_chain.h"

static const struct vector_chain *vector;
static struct lg_ledger_options options;
static struct lg_ledger *ledger;
static struct lg_index *lookups;
static struct lg_error error;

static int64_t tip(void)
{
	return lg_chain_tip(lg_ledger_chain(ledger))->height;
}

static void commit_up_to(int64_t height)
{
	enum lg_rule rule;

	lg_ledger_begin_group(ledger);
	while (tip() < height)
		assert_true(lg_ledger_commit(ledger, &vector->blocks[tip() + 1], &rule, &error));
}

static void store_up_to(int64_t height)
{
	commit_up_to(height);
	assert_true(lg_ledger_end_group(ledger, &error));
}

static void start(void)
{
	ledger = lg_ledger_open(&options, &error);
	assert_non_null(ledger);
	lookups = lg_index_new(lg_ledger_directory(ledger), lg_ledger_blocks(ledger), NULL);
}

static void stop(void)
{
	lg_index_free(lookups);
	lg_ledger_close(ledger);
}

/* Returns whether it had to start over. */
static bool catch_up(void)
{
	struct lg_index_step step;

	if (!lg_index_advance(lookups, &step, &error))
		fail_msg("%s", error.text);
	assert_int_equal(lg_index_height(lookups), tip());
	return step.began_afresh;
}

static int set_up(void **fixture)
{
	(void)fixture;
	vector = vector_chain("chain-full");
	options = (struct lg_ledger_options){ lg_os_disk(), scratch_make(), vector->options,
					      .find_checkpoint = lg_checkpoint_find };
	start();
	return 0;
}

static int tear_down(void **fixture)
{
	(void)fixture;
	stop();
	scratch_remove();
	return 0;
}

static bool names(const struct lg_tx *tx, const struct lg_address *address)
{
	struct lg_address named[2];
	size_t count = lg_tx_addresses(tx, named);

	return lg_address_compare(&named[0], address) == 0 ||
	       lg_address_compare(&named[count - 1], address) == 0;
}

static void assert_history(const struct lg_address *address, const struct lg_committed *all,
			   size_t count)
{
	struct lg_committed page[3];
	struct lg_history history = { *address, .max = LG_COUNT(page), .entries = page };

	do {
		assert_true(lg_index_history(lookups, &history, tip(), &error));
		assert_true(history.count > 0);
		for (size_t i = 0; i < history.count; i++) {
			while (count > 0 && !names(&all[count - 1].tx, address))
				count--;
			assert_true(count-- > 0);
			assert_memory_equal(&page[i].id, &all[count].id, sizeof page->id);
			history.before = page[i].place;
		}
	} while (history.has_more);
	while (count > 0)
		assert_false(names(&all[--count].tx, address));
}

static void assert_found(enum lg_lookup_result result, const struct lg_committed *found,
			 const struct lg_committed *expected)
{
	assert_int_equal(result,
			 expected->place.height <= tip() ? LG_LOOKUP_FOUND : LG_LOOKUP_ABSENT);
	if (result != LG_LOOKUP_FOUND)
		return;
	assert_int_equal(found->place.height, expected->place.height);
	assert_int_equal(found->place.position, expected->place.position);
	assert_memory_equal(&found->id, &expected->id, sizeof found->id);
}

static void assert_answers(void)
{
	static struct lg_committed all[256];
	struct lg_committed found;
	struct lg_address named[2];
	size_t count = 0, stored = 0;
	struct lg_tx tx;

	for (int64_t height = 1; height <= vector->height; height++) {
		struct lg_span txs = vector->blocks[height].txs;

		for (uint16_t i = 0; lg_tx_next(&txs, &tx).len > 0; i++)
			all[count++] = (struct lg_committed){ { height, i }, 0, lg_tx_id(&tx), tx };
		stored = height <= tip() ? count : stored;
	}
	for (size_t i = 0; i < count; i++) {
		const struct lg_transfer *transfer = &all[i].tx.transfer;

		assert_found(lg_index_find(lookups, &all[i].id, tip(), &found, &error), &found,
			     &all[i]);
		if (all[i].tx.kind == LG_TX_TRANSFER)
			assert_found(lg_index_find_transfers(lookups, &transfer->sender,
							     transfer->nonce, 1, tip(), &found,
							     &error),
				     &found, &all[i]);
		if (i < stored && i % 7 == 0)
			assert_history(&named[i % lg_tx_addresses(&all[i].tx, named)], all, stored);
	}
}

TEST(lookups_cover_the_blocks_whether_they_are_indexed_or_not)
{
	store_up_to(20);
	assert_answers();
	assert_false(catch_up());
	assert_answers();
	store_up_to(vector->height);
	assert_answers();
	assert_false(catch_up());
	stop();
	start();
	assert_false(catch_up());
	assert_answers();
}

TEST(a_transaction_that_is_not_yet_durable_is_never_called_absent)
{
	struct lg_span txs = vector->blocks[1].txs;
	struct lg_hash id = lg_hash_of(lg_tx_next(&txs, NULL));
	struct lg_index_step step;
	struct lg_committed found;

	commit_up_to(1);
	assert_true(lg_index_advance(lookups, &step, &error));
	assert_int_equal(lg_index_height(lookups), 0);
	assert_int_equal(lg_index_find(lookups, &id, 1, &found, &error), LG_LOOKUP_UNAVAILABLE);
}

static void restart_with(const char *name, struct lg_span content)
{
	char *path = lg_directory_path(lg_ledger_directory(ledger), name);

	stop();
	FILE *file = fopen(path, "wb");

	assert_non_null(file);
	assert_int_equal(fwrite(content.p, 1, content.len, file), content.len);
	fclose(file);
	free(path);
	start();
}

static struct lg_buf stored(const char *name)
{
	struct lg_buf content = { 0 };

	stop();
	start();
	assert_true(lg_directory_load(lg_ledger_directory(ledger), name, LG_MIB, &content, &error));
	return content;
}

TEST(an_index_that_is_cut_noisy_or_changed_in_one_byte_gives_the_same_answers)
{
	struct lg_rng rng = { 1 };
	size_t rebuilt = 0;

	store_up_to(vector->height);
	catch_up();
	struct lg_buf good = stored(LG_INDEX_FILE), bad = { 0 };

	for (size_t page = 4096; page <= good.len; page += 4096) {
		for (int kind = 0; kind < 4; kind++) {
			bad.len = 0;
			lg_put_span(&bad, lg_buf_span(&good));
			if (kind == 0)
				bad.len = page - 100;
			else if (kind == 1)
				lg_rng_fill(&rng, bad.p + page - 4096, 4096);
			else /* rows fill a page from its end */
				bad.p[page - 1 - lg_rng_below(&rng, kind == 2 ? 16 : 800)] ^= 4;
			restart_with(LG_INDEX_FILE, lg_buf_span(&bad));
			rebuilt += catch_up();
			assert_answers();
		}
	}
	assert_true(rebuilt >= 2 * good.len / 4096);
	lg_buf_free(&good);
	lg_buf_free(&bad);
}

static void save_checkpoint(size_t bytes_cut)
{
	struct lg_buf state = { 0 };

	lg_chain_checkpoint(lg_ledger_chain(ledger), &state);
	state.len -= bytes_cut;
	assert_true(lg_checkpoint_save(lg_ledger_directory(ledger), tip(), lg_buf_span(&state),
				       &error));
	lg_buf_free(&state);
}

TEST(a_restart_goes_on_from_a_checkpoint_unless_it_is_damaged)
{
	store_up_to(30);
	save_checkpoint(0);
	store_up_to(40);
	stop();
	start();
	assert_int_equal(lg_ledger_restored_height(ledger), 30);
	assert_int_equal(tip(), 40);
	save_checkpoint(1);
	stop();
	start();
	assert_int_equal(lg_ledger_restored_height(ledger), 0);
	assert_int_equal(tip(), 40);
}

TEST(an_index_and_a_checkpoint_ahead_of_a_restored_log_are_passed_over)
{
	store_up_to(10);
	struct lg_buf backup = stored(LG_BLOCKS_FILE);

	store_up_to(40);
	catch_up();
	save_checkpoint(0);
	restart_with(LG_BLOCKS_FILE, lg_buf_span(&backup));
	assert_int_equal(tip(), 10);
	assert_true(catch_up());
	assert_answers();
	lg_buf_free(&backup);
}

/* The log does not judge blocks, so one transaction can fill them. Returns the block's size. */
static size_t append_full_block(struct lg_block_log *log)
{
	struct lg_block block = vector->blocks[1];
	struct lg_span tx = lg_tx_next(&block.txs, NULL);
	struct lg_buf txs = { 0 }, bytes = { 0 };

	for (block.tx_count = 0; block.tx_count < LG_BLOCK_MAX_TXS; block.tx_count++)
		lg_put_span(&txs, tx);
	block.txs = lg_buf_span(&txs);
	block.header.height = lg_block_log_height(log) + 1;
	lg_put_block(&bytes, &block);
	assert_true(lg_block_log_append(log, lg_buf_span(&bytes), &error));

	size_t size = bytes.len;

	lg_buf_free(&txs);
	lg_buf_free(&bytes);
	return size;
}

TEST(a_lookup_reads_32_mib_of_unindexed_blocks_and_past_that_waits_for_the_index)
{
	struct lg_directory directory =
		lg_directory_of(lg_os_disk(), options.data, &(struct lg_hash){ 0 });
	struct lg_committed entry;
	struct lg_history history = { .address.type = LG_ADDRESS_ACCOUNT,
				      .max = 1,
				      .entries = &entry };
	struct lg_index_step step;

	assert_true(lg_directory_lock(&directory, &error));

	struct lg_block_log *log = lg_block_log_open(&directory, NULL, NULL, &error);
	struct lg_index *behind = lg_index_new(&directory, log, NULL);

	lg_block_log_begin_group(log);

	int64_t within = (int64_t)(32 * LG_MIB / append_full_block(log));

	/* The block that crosses the limit is still read. */
	while (lg_block_log_height(log) < within + 2)
		append_full_block(log);
	assert_true(lg_block_log_end_group(log, &error));
	assert_true(lg_index_history(behind, &history, within, &error));
	assert_false(lg_index_history(behind, &history, within + 2, &error));
	assert_non_null(strstr(error.text, "catching up"));
	assert_true(lg_index_advance(behind, &step, &error));
	assert_true(lg_index_history(behind, &history, within + 2, &error));
	lg_index_free(behind);
	lg_block_log_close(log);
	lg_directory_free(&directory);
}

#define WITH_LEDGER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_LEDGER(lookups_cover_the_blocks_whether_they_are_indexed_or_not),
		WITH_LEDGER(a_transaction_that_is_not_yet_durable_is_never_called_absent),
		WITH_LEDGER(
			an_index_that_is_cut_noisy_or_changed_in_one_byte_gives_the_same_answers),
		WITH_LEDGER(a_restart_goes_on_from_a_checkpoint_unless_it_is_damaged),
		WITH_LEDGER(an_index_and_a_checkpoint_ahead_of_a_restored_log_are_passed_over),
		WITH_LEDGER(
			a_lookup_reads_32_mib_of_unindexed_blocks_and_past_that_waits_for_the_index),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
