/* The block log, its reader and its records, on a disk of which any one call can fail. */
#include "store/block_log.h"

#include <sodium.h>

#include "sim/disk.h"
#include "store/block_reader.h"
#include "support/unit.h"
#include "support/vector_chain.h"
#include "wire/record.h"

#define OFFSETS_FILE "blocks.offsets"

static struct lg_sim_disk *sim;
static struct lg_directory directory;
static struct lg_error error;
static struct lg_buf storage;

/* The simulated disk fails only changes. This table around it also fails reads, and counts files.
 */
static struct spy {
	struct lg_disk plain;
	int open_files;
	int64_t reads_until_fault; /* negative if none is to come */
	bool has_failed, has_failed_on_offsets, offsets_are_unreadable;
	struct lg_file *offsets;
	size_t reads, bytes_read;
} spy;

static bool read_passes(bool of_offsets, struct lg_error *failure)
{
	if (spy.reads_until_fault-- != 0)
		return true;
	spy.has_failed = true;
	spy.has_failed_on_offsets = of_offsets;
	return lg_fail(failure, LG_EIO, "Input/output error");
}

static struct lg_file *spy_open(struct lg_disk *disk, const char *path, enum lg_open_mode mode,
				struct lg_error *failure)
{
	struct lg_file *file =
		read_passes(false, failure) ? spy.plain.open(disk, path, mode, failure) : NULL;

	spy.open_files += file != NULL;
	if (strstr(path, OFFSETS_FILE) != NULL)
		spy.offsets = file;
	return file;
}

static void spy_close(struct lg_file *file)
{
	if (file == spy.offsets)
		spy.offsets = NULL;
	spy.open_files--;
	spy.plain.close(file);
}

static bool spy_size(struct lg_file *file, uint64_t *size, struct lg_error *failure)
{
	return spy.plain.size(file, size, failure) && read_passes(false, failure);
}

/* The bytes arrive even if it fails, so that only a caller who heeds the result notices. */
static bool spy_read(struct lg_file *file, uint64_t offset, void *out, size_t len,
		     struct lg_error *failure)
{
	spy.reads++;
	spy.bytes_read += len;
	if (spy.offsets_are_unreadable && file == spy.offsets && len > sizeof offset)
		spy.reads_until_fault = 0;
	return spy.plain.read(file, offset, out, len, failure) &&
	       read_passes(file == spy.offsets, failure);
}

static int drop_disk(void **fixture)
{
	(void)fixture;
	lg_sim_disk_free(sim);
	sim = NULL;
	lg_buf_free(&storage);
	return 0;
}

static void new_disk(void)
{
	static char path[] = "chain";

	drop_disk(NULL);
	sim = lg_sim_disk_new(1);
	directory = (struct lg_directory){ lg_sim_disk_table(sim), .path = path };
	spy = (struct spy){ *directory.disk, .reads_until_fault = -1 };
	directory.disk->open = spy_open;
	directory.disk->close = spy_close;
	directory.disk->size = spy_size;
	directory.disk->read = spy_read;
}

/* Even numbers fail a read and odd ones a change, each later than the one before. */
static void fail_call(int64_t number)
{
	if (number % 2 == 0)
		spy.reads_until_fault = number / 2;
	else
		lg_sim_disk_fail(sim, LG_CALL_ANY, (uint64_t)number / 2);
}

/* Whether the call of fail_call came, given the count of changes at that time. */
static bool mend_disk(int64_t number, uint64_t changes_before)
{
	spy.reads_until_fault = -1;
	lg_sim_disk_mend(sim);
	return number % 2 == 0 ? spy.has_failed
			       : lg_sim_disk_count(sim, LG_CALL_ANY) - changes_before >
					 (uint64_t)number / 2;
}

static uint64_t count(unsigned calls)
{
	return lg_sim_disk_count(sim, calls);
}

/* All have one size. The log checks only a block's form and height. Valid until the next call. */
static struct lg_span block_of(int64_t height)
{
	static uint8_t bytes[4096];
	struct lg_span model = vector_chain("chain-basic")->blocks[1].bytes;

	assert_true(model.len <= sizeof bytes);
	memcpy(bytes, model.p, model.len);
	lg_store_be(bytes, sizeof height, (uint64_t)height);
	return (struct lg_span){ bytes, model.len };
}

static uint64_t end_of(int64_t height)
{
	return (uint64_t)height *
	       (LG_RECORD_HEADER_SIZE + vector_chain("chain-basic")->blocks[1].bytes.len);
}

/* Writes without a sync. */
static void write_at(const char *name, uint64_t offset, struct lg_span bytes)
{
	struct lg_file *file = lg_directory_open(&directory, name, LG_OPEN_UPDATE, &error);

	assert_true(directory.disk->write(file, offset, bytes, &error));
	directory.disk->close(file);
}

static void write_record(uint64_t offset, struct lg_span block)
{
	struct lg_buf record = { 0 };

	lg_put_record(&record, block);
	write_at(LG_BLOCKS_FILE, offset, lg_buf_span(&record));
	lg_buf_free(&record);
}

static void write_blocks(int64_t from, int64_t to)
{
	for (int64_t height = from; height <= to; height++)
		write_record(end_of(height - 1), block_of(height));
}

static void spoil(const char *name, uint64_t offset)
{
	write_at(name, offset, lg_span_text("XXXX"));
}

/* Or -1 if it is missing. */
static int64_t size_of(const char *name)
{
	storage.len = 0;
	return lg_directory_load(&directory, name, 16 * LG_MIB, &storage, &error)
		       ? (int64_t)storage.len
		       : -1;
}

static struct lg_block_log *open_log(void)
{
	struct lg_block_log *log = lg_block_log_open(&directory, NULL, NULL, &error);

	if (log == NULL)
		fail_msg("%s", error.text);
	return log;
}

static struct lg_block_log *new_log(int64_t height)
{
	new_disk();
	write_blocks(1, height);
	return open_log();
}

static bool append(struct lg_block_log *log)
{
	return lg_block_log_append(log, block_of(lg_block_log_height(log) + 1), &error);
}

static bool can_load(const struct lg_block_log *log, int64_t height)
{
	struct lg_block block;

	if (!lg_block_log_load_appended(log, height, &storage, &block, &error))
		return false;
	assert_true(lg_span_equal(block.bytes, block_of(height)));
	return true;
}

static void holds_and_close(struct lg_block_log *log, int64_t tip)
{
	assert_int_equal(lg_block_log_durable_height(log), tip);
	for (int64_t height = 1; height <= tip; height++)
		assert_true(can_load(log, height));
	lg_block_log_close(log);
	assert_int_equal(spy.open_files, 0);
}

static void is_refused_for(const char *cause)
{
	assert_null(lg_block_log_open(&directory, NULL, NULL, &error));
	assert_int_equal(error.code, LG_ECORRUPT);
	assert_non_null(strstr(error.text, cause));
}

/* Records */

static void is_judged(struct lg_span bytes, enum lg_record_verdict verdict, const char *fault)
{
	struct lg_record record = { .fault = "" };

	assert_int_equal(lg_record_judge(bytes, &record), verdict);
	if (fault != NULL)
		assert_string_equal(record.fault, fault);
}

TEST(no_record_and_no_unfinished_write_is_longer_than_the_largest_block_allows)
{
	static const uint8_t zeros[LG_RECORD_MAX_SIZE + 1];
	struct lg_buf bytes = { 0 };

	is_judged((struct lg_span){ zeros, 355334 }, LG_RECORD_UNFINISHED, NULL);
	is_judged((struct lg_span){ zeros, 355335 }, LG_RECORD_BROKEN,
		  "its length fails its check");
	lg_put_record(&bytes, (struct lg_span){ zeros, 355322 });
	is_judged(lg_buf_span(&bytes), LG_RECORD_GOOD, NULL);
	is_judged((struct lg_span){ bytes.p, 11 }, LG_RECORD_UNFINISHED, "it is cut short");
	bytes.p[100] = 1;
	is_judged(lg_buf_span(&bytes), LG_RECORD_UNFINISHED, "its block fails its checksum");
	bytes.len = 0;
	lg_put_record(&bytes, (struct lg_span){ zeros, 355323 });
	is_judged(lg_buf_span(&bytes), LG_RECORD_TOO_LONG, "it is longer than any block");
	lg_buf_free(&bytes);
}

/* Opening */

TEST(a_start_fails_with_any_call_except_a_reading_of_the_offsets)
{
	for (int64_t number = 0, missed = 0; missed < 2; number++) {
		new_disk();
		write_blocks(1, 4);
		spoil(LG_BLOCKS_FILE, end_of(2));
		spoil(OFFSETS_FILE, 12);
		assert_true(lg_group_save(&directory, (struct lg_group){ 0, end_of(4) }, &error));
		uint64_t before = count(LG_CALL_ANY);

		fail_call(number);
		struct lg_block_log *log = lg_block_log_open(&directory, NULL, NULL, &error);
		bool came = mend_disk(number, before);

		assert_int_equal(log == NULL, came && !spy.has_failed_on_offsets);
		assert_true(log != NULL || error.code == LG_EIO);
		holds_and_close(log != NULL ? log : open_log(), 2);
		missed = came ? 0 : missed + 1;
	}
}

TEST(a_start_makes_durable_what_the_last_writer_left_and_closes_its_group)
{
	new_disk();
	assert_true(lg_group_save(&directory, (struct lg_group){ 0, end_of(2) }, &error));
	write_blocks(1, 2);
	lg_block_log_close(open_log());
	lg_sim_disk_power_cut(sim, LG_CUT_LOSE);
	assert_int_equal(size_of(LG_GROUP_FILE), -1);
	holds_and_close(open_log(), 2);
}

static bool starts_as_cut(void)
{
	struct lg_block_log *log = open_log();
	bool was_cut = lg_block_log_was_cut(log);

	holds_and_close(log, 2);
	return was_cut;
}

TEST(a_log_counts_as_cut_after_a_torn_tail_or_a_repair_and_not_otherwise)
{
	new_disk();
	write_blocks(1, 2);
	assert_false(starts_as_cut());
	write_at(LG_BLOCKS_FILE, end_of(2), lg_span_text("X"));
	assert_true(starts_as_cut());
	assert_false(starts_as_cut());
	spoil(LG_BLOCKS_FILE ".damaged-1", 0);
	assert_true(starts_as_cut());
}

static uint64_t writes_of_a_start(int64_t tip)
{
	uint64_t before = count(LG_CALL_WRITE);

	holds_and_close(open_log(), tip);
	return count(LG_CALL_WRITE) - before;
}

TEST(offsets_are_written_again_only_if_they_are_wrong_wherever_that_is)
{
	/* They are compared 4096 at a time. */
	const int64_t tip = 4100, wrong[] = { 1, 4096, 4097, tip };

	lg_block_log_close(new_log(tip));
	assert_int_equal(writes_of_a_start(tip), 1); /* the file is cut to its length */
	for (size_t i = 0; i < LG_COUNT(wrong); i++) {
		spoil(OFFSETS_FILE, (uint64_t)wrong[i] * 8 - 4);
		assert_int_equal(writes_of_a_start(tip), 1 + (wrong[i] > 4096 ? tip - 4096 : tip));
	}
	spy.offsets_are_unreadable = true;
	assert_int_equal(writes_of_a_start(tip), 1 + tip);
}

TEST(a_hole_is_torn_only_inside_a_group_whose_record_is_sound)
{
	const struct {
		struct lg_group group;
		int64_t spoilt_byte;
		bool excuses;
	} cases[] = {
		{ { end_of(1), end_of(3) }, -1, true },
		{ { end_of(1) + 1, end_of(3) }, -1, false },
		{ { end_of(1), end_of(3) - 1 }, -1, false },
		{ { end_of(1), end_of(3) }, 16, false }, /* its checksum */
		{ { end_of(1), end_of(3) }, 20, false }, /* beyond its end */
	};

	for (size_t i = 0; i < LG_COUNT(cases); i++) {
		new_disk();
		write_blocks(1, 3);
		spoil(LG_BLOCKS_FILE, end_of(1) + 100);
		assert_true(lg_group_save(&directory, cases[i].group, &error));
		if (cases[i].spoilt_byte >= 0)
			spoil(LG_GROUP_FILE, (uint64_t)cases[i].spoilt_byte);
		if (cases[i].excuses)
			holds_and_close(open_log(), 1);
		else
			is_refused_for("height 2: its block fails its checksum");
	}
}

TEST(a_sound_record_must_hold_a_block_and_that_of_the_next_height)
{
	new_disk();
	write_record(0, lg_span_text("no block"));
	is_refused_for("height 1: truncated");
	write_record(0, block_of(2));
	is_refused_for("height 1: block-height");
}

/* A long log */

/* The blocks whose records reach into the last 4 MiB. */
static int64_t tail_blocks(void)
{
	return (int64_t)((4 * LG_MIB + end_of(1) - 1) / end_of(1));
}

/* Returns its tip. */
static int64_t make_long_log(int64_t unchecked)
{
	lg_block_log_close(new_log(unchecked + tail_blocks()));
	return unchecked + tail_blocks();
}

static int64_t unchecked_at_start(void)
{
	struct lg_block_log *log = open_log();
	int64_t height = lg_block_log_unchecked_height(log);

	lg_block_log_close(log);
	return height;
}

static void cut_file(const char *name, uint64_t size)
{
	struct lg_file *file = lg_directory_open(&directory, name, LG_OPEN_UPDATE, &error);

	assert_true(directory.disk->truncate(file, size, &error));
	directory.disk->close(file);
}

static void list_as(int64_t height, uint64_t offset)
{
	uint8_t bytes[8];

	lg_store_be(bytes, sizeof bytes, offset);
	write_at(OFFSETS_FILE, (uint64_t)(height - 1) * sizeof bytes, LG_SPAN_OF(bytes));
}

TEST(a_start_judges_the_last_4_mib_and_whatever_the_offsets_do_not_lead_to)
{
	make_long_log(1000);
	spy.bytes_read = 0;
	assert_int_equal(unchecked_at_start(), 1000);
	assert_true(spy.bytes_read < 4 * LG_MIB + end_of(100));

	/* Zeros at the end, which the start cuts, move the bound by single bytes. */
	cut_file(LG_BLOCKS_FILE, end_of(1001) + 4 * LG_MIB - 1);
	assert_int_equal(unchecked_at_start(), 1000);
	cut_file(LG_BLOCKS_FILE, end_of(1001) + 4 * LG_MIB);
	assert_int_equal(unchecked_at_start(), 1001);

	cut_file(OFFSETS_FILE, 700 * 8 + 3);
	assert_int_equal(unchecked_at_start(), 700);
	assert_int_equal(unchecked_at_start(), 1000);

	spoil(LG_BLOCKS_FILE, end_of(1000) + 100);
	is_refused_for("height 1001: its block fails its checksum");
	cut_file(LG_BLOCKS_FILE, end_of(3));
	assert_int_equal(unchecked_at_start(), 0);
	holds_and_close(open_log(), 3);
}

TEST(a_wrong_offset_of_an_unchecked_block_is_mended_and_is_no_damage)
{
	make_long_log(1000);
	struct lg_block_log *log = open_log();
	uint64_t offset, before;

	for (int64_t height = 990; height < 1000; height++)
		list_as(height, height % 2 == 0 ? end_of(height) : UINT32_MAX);
	list_as(1, end_of(1));
	before = count(LG_CALL_WRITE);
	assert_true(lg_block_log_offset(log, 995, &offset, &error) && offset == end_of(994));
	assert_true(can_load(log, 990) && can_load(log, 1));
	assert_int_equal(count(LG_CALL_WRITE) - before, 7);
	list_as(1000, 0);
	assert_true(can_load(log, 1000) && lg_block_log_check(log, &error));

	/* The start has found this one right. */
	list_as(1001, 0);
	assert_false(lg_block_log_offset(log, 1001, &offset, &error));
	assert_false(lg_block_log_check(log, &error));
	lg_block_log_close(log);
}

TEST(a_call_that_fails_while_an_offset_is_mended_stops_the_log)
{
	make_long_log(1);
	/* Two reads meet the fault, two find the record, and three read it anew. */
	for (int64_t number = 0, failures = 0; number < 16; number++) {
		struct lg_block_log *log = open_log();

		list_as(1, 1);
		fail_call(number);
		bool loaded = can_load(log, 1);

		mend_disk(number, 0);
		assert_int_equal(lg_block_log_check(log, &error), loaded);
		assert_true(loaded || error.code == LG_EIO);
		failures += !loaded;
		assert_true(number < 15 || failures == 6);
		lg_block_log_close(log);
		list_as(1, 0);
	}
}

TEST(damage_to_an_unchecked_block_is_met_when_it_is_read_and_the_block_is_never_given)
{
	make_long_log(1000);
	spoil(LG_BLOCKS_FILE, end_of(6) + 100);
	struct lg_block_log *log = open_log();
	struct lg_buf out = { 0 };

	assert_true(lg_block_log_check(log, &error));
	assert_false(lg_block_log_read(log, 7, &out, &error));
	assert_int_equal(out.len, 0);
	assert_false(lg_block_log_check(log, &error));
	assert_non_null(strstr(error.text, "height 7: the block has changed"));

	/* To ask for it again costs no new search. */
	spy.reads = 0;
	assert_false(can_load(log, 7));
	assert_int_equal(spy.reads, 3);
	assert_true(can_load(log, 8));
	lg_block_log_close(log);
	lg_buf_free(&out);
}

static bool count_down(void *calls_left, int64_t height, int64_t last_height)
{
	assert_true(height % 4096 == 0 && last_height == 0);
	return --*(int *)calls_left > 0;
}

TEST(a_log_that_is_read_whole_shows_progress_and_can_be_interrupted)
{
	int calls_left;
	struct lg_replay_watcher watcher = { count_down, &calls_left };

	/* Two calls while the records are judged, and one while their offsets are written. */
	new_disk();
	write_blocks(1, 8192);
	for (int calls = 1; calls <= 3; calls++) {
		calls_left = calls;
		assert_null(lg_block_log_open(&directory, NULL, &watcher, &error));
		assert_true(error.code == LG_ESTOPPED && calls_left == 0);
	}
	cut_file(OFFSETS_FILE, 0);
	lg_sim_disk_fail(sim, LG_CALL_WRITE, 0);
	assert_null(lg_block_log_open(&directory, NULL, NULL, &error));
	lg_sim_disk_mend(sim);
	calls_left = 4;
	holds_and_close(lg_block_log_open(&directory, NULL, &watcher, &error), 8192);
}

/* Reading */

static int64_t next_height(struct lg_block_reader *reader)
{
	struct lg_block block;
	enum lg_block_reader_step step = lg_block_reader_next(reader, &block, &error);

	assert_int_not_equal(step, LG_READER_FAILED);
	return step == LG_READER_BLOCK ? block.header.height : 0;
}

TEST(a_reader_reads_ahead_can_be_moved_and_follows_a_log_that_grows_or_is_cut)
{
	new_disk();
	write_blocks(1, 4);
	struct lg_block_reader *reader = lg_block_reader_open(&directory, &error);

	assert_int_equal(next_height(reader), 1);
	assert_int_equal(next_height(reader), 2);
	assert_int_equal(spy.reads, 1);
	lg_block_reader_seek(reader, end_of(3), 3);
	assert_int_equal(next_height(reader), 4);
	assert_int_equal(next_height(reader), 0);
	write_blocks(5, 5);
	assert_int_equal(next_height(reader), 5);

	directory.disk->close(lg_directory_open(&directory, LG_BLOCKS_FILE, LG_OPEN_EMPTY, &error));
	assert_int_equal(next_height(reader), 0);
	assert_int_equal(lg_block_reader_torn_bytes(reader), 0);
	lg_block_reader_close(reader);
	lg_block_reader_close(NULL);
}

TEST(a_read_that_fails_is_reported_and_stops_the_log)
{
	for (int64_t call = 0; call < 3; call++) {
		struct lg_block_log *log = new_log(2);

		spy.reads_until_fault = call;
		assert_false(can_load(log, 1));
		error.code = LG_OK;
		assert_false(lg_block_log_check(log, &error));
		assert_int_equal(error.code, LG_EIO);
		lg_block_log_close(log);
	}
}

TEST(a_read_gives_only_the_block_that_was_asked_for_and_the_first_damage_is_the_one_named)
{
	struct lg_block_log *log = new_log(4);
	struct lg_buf out = { 0 };
	uint8_t stump[100] = { [7] = 3 };

	write_record(end_of(1), block_of(7));
	assert_false(lg_block_log_read(log, 2, &out, &error));
	write_record(end_of(2), LG_SPAN_OF(stump));
	assert_false(lg_block_log_read(log, 3, &out, &error));
	assert_false(lg_block_log_check(log, &error));
	assert_non_null(strstr(error.text, "height 2"));

	/* Its height and size are right, but it ends inside its certificate. */
	write_record(0, (struct lg_span){ block_of(1).p, LG_HEADER_SIZE + 1 });
	assert_false(can_load(log, 1));
	assert_non_null(strstr(error.text, "damaged at byte 0, height 1: truncated"));
	lg_block_log_close(log);
	lg_buf_free(&out);
}

/* Appending */

TEST(blocks_of_a_group_can_be_loaded_before_they_are_durable)
{
	struct lg_block_log *log = new_log(1);

	lg_block_log_begin_group(log);
	assert_true(append(log) && append(log));
	assert_int_equal(lg_block_log_durable_height(log), 1);
	assert_true(can_load(log, 1) && can_load(log, 2) && can_load(log, 3));
	assert_false(can_load(log, 4));
	assert_int_equal(error.code, LG_EMISSING);
	lg_block_log_close(log);
}

TEST(at_most_one_block_waits_for_a_sync_or_in_a_group_4_mib)
{
	static const uint8_t filler[256 * LG_KIB - LG_RECORD_HEADER_SIZE];
	struct lg_block_log *log = new_log(0);

	assert_true(append(log) && append(log));
	assert_int_equal(lg_block_log_durable_height(log), 1);
	assert_true(lg_block_log_sync(log, &error));
	lg_block_log_begin_group(log);
	for (int i = 0; i < 16; i++)
		assert_true(lg_block_log_append(log, LG_SPAN_OF(filler), &error));
	assert_int_equal(lg_block_log_durable_height(log), 2);
	assert_true(append(log));
	assert_int_equal(lg_block_log_durable_height(log), 18);
	lg_block_log_close(log);
}

TEST(the_record_of_a_group_lasts_until_the_group_ends_and_no_longer)
{
	struct lg_block_log *log = new_log(0);

	lg_block_log_begin_group(log);
	assert_true(append(log) && lg_block_log_sync(log, &error));
	assert_true(lg_block_log_recover(log, 1, &error)); /* nothing failed, so it does nothing */
	assert_int_equal(size_of(LG_GROUP_FILE), 20);
	assert_true(lg_block_log_end_group(log, &error));
	assert_int_equal(size_of(LG_GROUP_FILE), -1);

	uint64_t before = count(LG_CALL_NAME | LG_CALL_SYNC_DIRECTORY);

	assert_true(append(log) && lg_block_log_end_group(log, &error));
	assert_int_equal(count(LG_CALL_NAME | LG_CALL_SYNC_DIRECTORY), before);
	holds_and_close(log, 2);
}

TEST(any_failed_call_of_a_write_is_reported_leaves_nothing_unsynced_and_is_remembered)
{
	for (int64_t number = 0, missed = 0; missed < 2; number++) {
		struct lg_block_log *log = new_log(1);
		uint64_t before = count(LG_CALL_ANY);

		lg_block_log_begin_group(log);
		assert_true(append(log) && append(log));
		fail_call(number);
		bool written = lg_block_log_end_group(log, &error);
		bool came = mend_disk(number, before);
		struct lg_error first = error;

		assert_int_equal(written, !came);
		if (came && number % 2 == 1)
			assert_int_equal(size_of(LG_BLOCKS_FILE),
					 end_of(lg_block_log_durable_height(log)));
		error = (struct lg_error){ 0 };
		assert_int_equal(append(log), !came);
		assert_string_equal(error.text, came ? first.text : "");
		lg_block_log_close(log);
		missed = came ? 0 : missed + 1;
	}
}

TEST(recovery_fails_with_any_change_that_fails_and_may_be_tried_again)
{
	bool came = true;

	for (int64_t number = 1; came; number += 2) {
		struct lg_block_log *log = new_log(1);

		lg_sim_disk_fail(sim, LG_CALL_SYNC, 0);
		assert_false(append(log) && lg_block_log_sync(log, &error));
		uint64_t before = count(LG_CALL_ANY);

		fail_call(number);
		bool recovered = lg_block_log_recover(log, 2, &error);

		came = mend_disk(number, before);
		assert_int_equal(recovered, !came);
		assert_true(lg_block_log_recover(log, 2, &error));
		holds_and_close(log, 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			no_record_and_no_unfinished_write_is_longer_than_the_largest_block_allows),
		cmocka_unit_test(a_start_fails_with_any_call_except_a_reading_of_the_offsets),
		cmocka_unit_test(
			a_start_makes_durable_what_the_last_writer_left_and_closes_its_group),
		cmocka_unit_test(
			a_log_counts_as_cut_after_a_torn_tail_or_a_repair_and_not_otherwise),
		cmocka_unit_test(offsets_are_written_again_only_if_they_are_wrong_wherever_that_is),
		cmocka_unit_test(a_hole_is_torn_only_inside_a_group_whose_record_is_sound),
		cmocka_unit_test(a_sound_record_must_hold_a_block_and_that_of_the_next_height),
		cmocka_unit_test(
			a_start_judges_the_last_4_mib_and_whatever_the_offsets_do_not_lead_to),
		cmocka_unit_test(a_wrong_offset_of_an_unchecked_block_is_mended_and_is_no_damage),
		cmocka_unit_test(a_call_that_fails_while_an_offset_is_mended_stops_the_log),
		cmocka_unit_test(
			damage_to_an_unchecked_block_is_met_when_it_is_read_and_the_block_is_never_given),
		cmocka_unit_test(a_log_that_is_read_whole_shows_progress_and_can_be_interrupted),
		cmocka_unit_test(
			a_reader_reads_ahead_can_be_moved_and_follows_a_log_that_grows_or_is_cut),
		cmocka_unit_test(a_read_that_fails_is_reported_and_stops_the_log),
		cmocka_unit_test(
			a_read_gives_only_the_block_that_was_asked_for_and_the_first_damage_is_the_one_named),
		cmocka_unit_test(blocks_of_a_group_can_be_loaded_before_they_are_durable),
		cmocka_unit_test(at_most_one_block_waits_for_a_sync_or_in_a_group_4_mib),
		cmocka_unit_test(the_record_of_a_group_lasts_until_the_group_ends_and_no_longer),
		cmocka_unit_test(
			any_failed_call_of_a_write_is_reported_leaves_nothing_unsynced_and_is_remembered),
		cmocka_unit_test(recovery_fails_with_any_change_that_fails_and_may_be_tried_again),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, drop_disk);
}
