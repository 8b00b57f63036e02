/* The ledger on a disk that fails, fills up and loses power. */
#include <sodium.h>
#include <stdio.h>

#include "base/memory.h"
#include "consensus/sign_guard.h"
#include "sim/disk.h"
#include "store/evidence.h"
#include "store/ledger.h"
#include "support/unit.h"
#include "support/vector_chain.h"
#include "wire/packet.h"

#define BLOCKS 12

static const struct vector_chain *vector;
static struct lg_sim_disk *disk;
static struct lg_directory directory;
static struct lg_ledger_options options;
static struct lg_error error;

static int drop_disk(void **fixture)
{
	(void)fixture;
	if (disk != NULL) {
		lg_directory_free(&directory);
		lg_sim_disk_free(disk);
	}
	disk = NULL;
	return 0;
}

static void new_disk(uint64_t seed)
{
	drop_disk(NULL);
	vector = vector_chain("chain-basic");
	disk = lg_sim_disk_new(seed);
	options = (struct lg_ledger_options){ lg_sim_disk_table(disk), "data",
					      .chain = vector->options };
	directory = lg_directory_of(options.disk, "data", &vector->blocks[1].header.parent);
}

static void put_file(const char *name, struct lg_span bytes)
{
	assert_true(options.disk->make_directory(options.disk, directory.path, &error));
	assert_true(lg_directory_save(&directory, name, bytes, &error));
}

static struct lg_buf get_file(const char *name)
{
	struct lg_buf bytes = { 0 };

	assert_true(lg_directory_load(&directory, name, LG_MIB, &bytes, &error));
	return bytes;
}

static struct lg_ledger *open_ledger(void)
{
	struct lg_ledger *ledger = lg_ledger_open(&options, &error);

	if (ledger == NULL)
		fail_msg("%s", error.text);
	return ledger;
}

static int64_t height_of(const struct lg_ledger *ledger)
{
	return lg_chain_tip(lg_ledger_chain(ledger))->height;
}

static bool commit_up_to(struct lg_ledger *ledger, int64_t height)
{
	enum lg_rule rule;

	while (height_of(ledger) < height) {
		if (!lg_ledger_commit(ledger, &vector->blocks[height_of(ledger) + 1], &rule,
				      &error))
			return false;
		assert_int_equal(rule, LG_VALID);
	}
	return true;
}

/* Single commits, then a group with two syncs, then single commits again. */
static bool work(struct lg_ledger *ledger)
{
	if (!commit_up_to(ledger, 2))
		return false;
	lg_ledger_begin_group(ledger);
	return commit_up_to(ledger, 6) && lg_ledger_sync(ledger, &error) &&
	       commit_up_to(ledger, 10) && lg_ledger_end_group(ledger, &error) &&
	       commit_up_to(ledger, BLOCKS);
}

/* Finishes the work, and checks that a power cut would leave the very bytes of the vector. */
static void finish_and_close(struct lg_ledger *ledger)
{
	struct lg_buf expected = vector_file("ledger/chain-basic/blocks.log"), storage = { 0 };
	struct lg_block block;

	assert_true(work(ledger));
	for (int64_t height = 1; height <= BLOCKS; height++) {
		assert_true(lg_ledger_load(ledger, height, &storage, &block, &error));
		assert_true(lg_span_equal(block.bytes, vector->blocks[height].bytes));
	}
	lg_ledger_close(ledger);
	lg_sim_disk_power_cut(disk, LG_CUT_LOSE);
	ledger = open_ledger();
	assert_int_equal(height_of(ledger), BLOCKS);
	lg_ledger_close(ledger);
	lg_buf_free(&storage);
	storage = get_file(LG_BLOCKS_FILE);
	assert_memory_equal(storage.p, expected.p, storage.len);
	lg_buf_free(&storage);
	lg_buf_free(&expected);
}

TEST(each_log_of_the_vectors_is_kept_cut_or_refused)
{
	json_t *objects = vector_json("ledger/objects.json"), *item;
	size_t i;

	json_array_foreach (vector_array(objects, "blockLogs"), i, item) {
		struct lg_buf before = vector_bytes(item, "file");

		new_disk(i);
		put_file(LG_BLOCKS_FILE, lg_buf_span(&before));
		struct lg_block_log *log = lg_block_log_open(&directory, NULL, NULL, &error);
		struct lg_buf after = get_file(LG_BLOCKS_FILE);

		if (json_is_null(json_object_get(item, "blocks"))) {
			assert_null(log);
			assert_int_equal(error.code, LG_ECORRUPT);
		} else {
			assert_non_null(log);
			assert_int_equal(lg_block_log_height(log), vector_int(item, "blocks"));
			before.len = (size_t)vector_int(item, "keptBytes");
		}
		assert_true(lg_span_equal(lg_buf_span(&before), lg_buf_span(&after)));
		lg_block_log_close(log);
		lg_buf_free(&before);
		lg_buf_free(&after);
	}
	json_decref(objects);
}

/* Outside a group, the format calls a last record that has lost only its start damage. */
static void repair_hole(void)
{
	struct lg_check_report report;

	assert_true(lg_store_repair(&options, &report, &error) || error.code == LG_EMISSING);
}

TEST(a_power_cut_in_any_call_loses_no_durable_block)
{
	for (uint64_t seed = 0; seed < 12; seed++) {
		bool died = true;

		for (uint64_t call = 0; died; call++) {
			new_disk(seed << 16 | call);
			lg_sim_disk_die(disk, LG_CALL_ANY, call);
			struct lg_ledger *ledger = lg_ledger_open(&options, &error);

			died = ledger == NULL || !work(ledger);
			int64_t durable = ledger == NULL ? 0 : lg_ledger_durable_height(ledger);

			lg_sim_disk_power_cut(disk,
					      (enum lg_power_cut)LG_MIN(seed % 4, LG_CUT_SCATTER));
			lg_ledger_close(ledger);
			if (seed % 4 >= LG_CUT_SCATTER && (durable < 2 || durable >= 10))
				repair_hole();
			ledger = open_ledger();
			assert_true(height_of(ledger) >= durable);
			finish_and_close(ledger);
		}
	}
}

TEST(after_any_failed_call_the_ledger_stops_and_can_be_reopened)
{
	bool failed = true;

	for (uint64_t call = 0; failed; call++) {
		new_disk(call);
		struct lg_ledger *ledger = open_ledger();

		lg_sim_disk_fail(disk, LG_CALL_ANY, call);
		failed = !work(ledger);
		lg_sim_disk_mend(disk);
		if (failed)
			assert_false(work(ledger));
		assert_true(lg_ledger_reopen(ledger, &error));
		finish_and_close(ledger);
	}
}

TEST(a_full_disk_is_named_and_a_restart_with_space_recovers)
{
	for (uint64_t room = 0; room < 9000; room += 331) {
		new_disk(room);
		struct lg_ledger *ledger = open_ledger();

		lg_sim_disk_limit(disk, room);
		assert_false(work(ledger));
		assert_int_equal(error.code, LG_ENOSPACE);
		lg_ledger_close(ledger);
		lg_sim_disk_mend(disk);
		finish_and_close(open_ledger());
	}
}

TEST(a_group_shares_its_syncs_and_a_single_commit_has_one)
{
	new_disk(1);
	struct lg_ledger *ledger = open_ledger();
	uint64_t before = lg_sim_disk_count(disk, LG_CALL_SYNC);

	assert_true(commit_up_to(ledger, 10));
	assert_int_equal(lg_sim_disk_count(disk, LG_CALL_SYNC) - before, 10);
	lg_ledger_begin_group(ledger);
	assert_true(commit_up_to(ledger, 60));
	assert_int_equal(lg_ledger_durable_height(ledger), 10);
	assert_true(lg_ledger_end_group(ledger, &error));
	assert_int_equal(lg_ledger_durable_height(ledger), 60);
	assert_int_equal(lg_sim_disk_count(disk, LG_CALL_SYNC) - before, 12);
	lg_ledger_close(ledger);
}

TEST(a_wrong_file_of_offsets_is_rebuilt_and_a_second_opener_is_locked_out)
{
	new_disk(1);
	finish_and_close(open_ledger());
	put_file("blocks.offsets", lg_span_text("noise that is no list of offsets"));
	struct lg_ledger *ledger = open_ledger();

	assert_null(lg_ledger_open(&options, &error));
	assert_int_equal(error.code, LG_ELOCKED);
	finish_and_close(ledger);
}

TEST(damage_inside_the_log_is_named_and_repair_keeps_the_original)
{
	struct lg_check_report report;

	new_disk(1);
	finish_and_close(open_ledger());
	assert_true(lg_store_check(&options, &report, &error));
	assert_true(!report.damaged && report.height == BLOCKS);

	struct lg_buf log = get_file(LG_BLOCKS_FILE);

	log.p[vector->blocks[1].bytes.len + 100] ^= 1;
	put_file(LG_BLOCKS_FILE, lg_buf_span(&log));
	assert_null(lg_ledger_open(&options, &error));
	assert_non_null(strstr(error.text, "height 2:"));
	assert_true(lg_store_check(&options, &report, &error));
	assert_true(report.damaged && report.height == 1);

	assert_true(lg_store_repair(&options, &report, &error));
	lg_sim_disk_power_cut(disk, LG_CUT_LOSE);
	struct lg_buf kept = get_file(report.kept);

	assert_true(lg_span_equal(lg_buf_span(&kept), lg_buf_span(&log)));
	finish_and_close(open_ledger());
	lg_buf_free(&kept);
	lg_buf_free(&log);
}

enum tampering { DELETED, REPLACED, CUT, EXTENDED, OVERWRITTEN, TAMPERINGS };

static void tamper_with_log(enum tampering how)
{
	struct lg_buf bytes = get_file(LG_BLOCKS_FILE);
	struct lg_file *file =
		lg_directory_open(&directory, LG_BLOCKS_FILE, LG_OPEN_UPDATE, &error);

	if (how == DELETED)
		assert_true(lg_directory_remove(&directory, LG_BLOCKS_FILE, &error));
	else if (how == REPLACED)
		put_file(LG_BLOCKS_FILE, lg_buf_span(&bytes));
	else if (how == OVERWRITTEN)
		assert_true(options.disk->write(file, bytes.len - 4, lg_span_text("XXXX"), &error));
	else
		assert_true(options.disk->truncate(file, how == CUT ? bytes.len - 1 : bytes.len + 1,
						   &error));
	options.disk->close(file);
	lg_buf_free(&bytes);
}

TEST(a_log_that_another_has_changed_takes_no_block_and_is_left_as_it_is)
{
	static const char *const causes[] = { "deleted", "replaced", "cut", "extended",
					      "overwritten" };

	for (enum tampering how = 0; how < TAMPERINGS; how++) {
		new_disk(how);
		struct lg_ledger *ledger = open_ledger();

		assert_true(commit_up_to(ledger, 3) && lg_ledger_check(ledger, &error));
		tamper_with_log(how);
		uint64_t writes = lg_sim_disk_count(disk, LG_CALL_WRITE);

		assert_false(commit_up_to(ledger, 4));
		assert_non_null(strstr(error.text, causes[how]));
		assert_false(lg_ledger_reopen(ledger, &error));
		assert_false(lg_ledger_check(ledger, &error));
		assert_non_null(strstr(error.text, causes[how]));
		assert_int_equal(lg_ledger_durable_height(ledger), 3);
		assert_int_equal(lg_sim_disk_count(disk, LG_CALL_WRITE), writes);
		lg_ledger_close(ledger);
	}
}

static bool (*plain_sync)(struct lg_file *file, struct lg_error *error);

static bool sync_and_lose_log(struct lg_file *file, struct lg_error *failure)
{
	options.disk->sync = plain_sync;
	tamper_with_log(DELETED);
	return plain_sync(file, failure);
}

TEST(a_block_is_not_committed_if_the_log_is_lost_during_its_sync)
{
	new_disk(1);
	struct lg_ledger *ledger = open_ledger();

	plain_sync = options.disk->sync;
	options.disk->sync = sync_and_lose_log;
	assert_false(commit_up_to(ledger, 1));
	assert_int_equal(height_of(ledger), 0);
	lg_ledger_close(ledger);
}

TEST(damage_that_a_read_meets_stops_the_ledger_and_a_missing_height_does_not)
{
	/* In the length, in the check of the block, in the block, and in the file of offsets. */
	static const struct {
		const char *file;
		uint64_t offset;
	} places[] = { { LG_BLOCKS_FILE, 2 },
		       { LG_BLOCKS_FILE, 8 },
		       { LG_BLOCKS_FILE, 100 },
		       { "blocks.offsets", 4 } };
	struct lg_buf bytes = { 0 };

	for (size_t i = 0; i < LG_COUNT(places); i++) {
		new_disk(i);
		struct lg_ledger *ledger = open_ledger();
		const struct lg_block_log *log = lg_ledger_blocks(ledger);
		struct lg_file *file =
			lg_directory_open(&directory, places[i].file, LG_OPEN_UPDATE, &error);

		assert_true(commit_up_to(ledger, 3));
		assert_true(
			options.disk->write(file, places[i].offset, lg_span_text("XXXX"), &error));
		assert_false(lg_block_log_read(log, 0, &bytes, &error));
		assert_false(lg_block_log_read(log, 4, &bytes, &error));
		assert_int_equal(error.code, LG_EMISSING);
		assert_true(lg_ledger_check(ledger, &error));

		assert_false(lg_block_log_read(log, 1, &bytes, &error));
		assert_int_equal(bytes.len, 0);
		assert_false(lg_ledger_check(ledger, &error));
		assert_false(commit_up_to(ledger, 4));
		options.disk->close(file);
		lg_ledger_close(ledger);
	}
	lg_buf_free(&bytes);
}

TEST(the_sign_state_is_wholly_old_or_wholly_new_after_a_power_cut)
{
	const struct lg_span old = lg_span_text("old"), new = lg_span_text("newer");
	bool saved = false;

	for (uint64_t trial = 0; !saved; trial++) {
		struct lg_buf found = { 0 };

		new_disk(trial);
		put_file(LG_SIGN_FILE, old);
		lg_sim_disk_die(disk, LG_CALL_ANY, trial / 3);
		saved = lg_directory_save(&directory, LG_SIGN_FILE, new, &error);
		lg_sim_disk_power_cut(disk, (enum lg_power_cut)(trial % 3));
		assert_true(lg_directory_load(&directory, LG_SIGN_FILE, LG_KIB, &found, &error));
		assert_true(lg_span_equal(lg_buf_span(&found), new) ||
			    (!saved && lg_span_equal(lg_buf_span(&found), old)));
		lg_buf_free(&found);
	}
}

TEST(evidence_is_durable_kept_once_and_bounded_per_validator)
{
	struct lg_offence offence = { .first = { .kind = LG_BALLOT, .ballot.height = 1 } };

	new_disk(1);
	assert_true(lg_directory_lock(&directory, &error));
	struct lg_evidence_file *evidence = lg_evidence_open(&directory, NULL, &error);

	for (int32_t i = 0; i < 4 * LG_EVIDENCE_MAX_PER_VALIDATOR; i++) {
		offence.first.ballot.view = i / 2;
		offence.second = offence.first;
		offence.second.ballot.block_hash.bytes[0] = 1;
		assert_true(lg_evidence_add(evidence, &offence, &error));
	}
	lg_sim_disk_power_cut(disk, LG_CUT_LOSE);
	lg_evidence_close(evidence);
	evidence = lg_evidence_open(&directory, NULL, &error);
	assert_int_equal(lg_evidence_count(evidence), LG_EVIDENCE_MAX_PER_VALIDATOR);
	assert_int_equal(lg_evidence_get(evidence, 3).second.ballot.view, 3);
	lg_evidence_close(evidence);
}

/* Adds the message as an offence of each of `signers` keys, and counts what a restart finds. */
static size_t offences_kept(struct lg_message *message, struct lg_key *signer, size_t signers)
{
	struct lg_evidence_file *evidence = lg_evidence_open(&directory, NULL, &error);

	for (size_t i = 0; i < signers; i++) {
		lg_store_be(signer->bytes, sizeof(uint16_t), i);
		assert_true(lg_evidence_add(evidence, &(struct lg_offence){ *message, *message },
					    &error));
	}
	lg_evidence_close(evidence);
	evidence = lg_evidence_open(&directory, NULL, &error);
	assert_non_null(evidence);
	size_t count = lg_evidence_count(evidence);

	lg_evidence_close(evidence);
	return count;
}

TEST(evidence_holds_1024_offences_and_4_mib)
{
	struct lg_message ballot = { .kind = LG_BALLOT, .ballot.height = 1 };
	struct lg_message proposal = { .kind = LG_PROPOSAL,
				       .proposal = { .height = 1, .valid_view = -1 } };
	static const struct lg_endorsement entries[LG_MAX_VALIDATORS];
	struct lg_buf frame = { 0 };

	new_disk(1);
	assert_true(lg_directory_lock(&directory, &error));
	assert_int_equal(offences_kept(&ballot, &ballot.ballot.validator, 1025), 1024);

	new_disk(1);
	assert_true(lg_directory_lock(&directory, &error));
	proposal.proposal.block = vector->blocks[1];
	proposal.proposal.block.certificate =
		(struct lg_certificate){ 0, LG_MAX_VALIDATORS, entries };
	lg_put_message_frame(&frame, &proposal);
	size_t fitting = 4 * LG_MIB / (2 * frame.len);

	assert_int_equal(offences_kept(&proposal, &proposal.proposal.sender, fitting + 1), fitting);
	/* One that was too large does not shut out a smaller one. */
	assert_int_equal(offences_kept(&ballot, &ballot.ballot.validator, 1), fitting + 1);

	/* Past half of the room proposals are kept only as a validator's first offence. */
	new_disk(1);
	assert_true(lg_directory_lock(&directory, &error));
	assert_int_equal(offences_kept(&proposal, &proposal.proposal.sender, fitting / 2 - 1),
			 fitting / 2 - 1);
	proposal.proposal.view = 1;
	assert_int_equal(offences_kept(&proposal, &proposal.proposal.sender, fitting / 2),
			 fitting / 2 + 1);
	lg_buf_free(&frame);
}

static char warning[1024];

static void keep_warning(struct lg_log *log, enum lg_level level, const char *text)
{
	(void)log, (void)level;
	snprintf(warning, sizeof warning, "%s", text);
}

/* The message that the files below hold for a number: a ballot of that view, or that block. */
static struct lg_message numbered(bool is_rival, int32_t number)
{
	if (is_rival)
		return (struct lg_message){ LG_DECISION, .decision = vector->blocks[number] };
	return (struct lg_message){ LG_BALLOT, .ballot = { .height = 1, .view = number } };
}

static bool add_numbered(struct lg_evidence_file *evidence, bool is_rival, int32_t number)
{
	struct lg_message message = numbered(is_rival, number);

	if (is_rival)
		return lg_evidence_add_rival(evidence, &message.decision, &error);
	return lg_evidence_add(evidence, &(struct lg_offence){ message, message }, &error);
}

/* Opens the files, and asserts which numbers they hold, as digits. */
static struct lg_evidence_file *open_holding(const char *expected)
{
	static struct lg_log log = { keep_warning, LG_WARN };
	struct lg_buf found = { 0 };
	size_t count;

	warning[0] = '\0';
	struct lg_evidence_file *evidence = lg_evidence_open(&directory, &log, &error);
	const struct lg_block *rivals = lg_evidence_rivals(evidence, &count);

	for (size_t i = 0; i < count; i++)
		lg_put_format(&found, "%" PRId64, rivals[i].header.height);
	for (size_t i = 0; i < lg_evidence_count(evidence); i++)
		lg_put_format(&found, "%d", lg_evidence_get(evidence, i).second.ballot.view);
	assert_string_equal(lg_buf_text(&found), expected);
	lg_buf_free(&found);
	return evidence;
}

static void assert_file_holds(const char *name, const struct lg_buf *expected)
{
	struct lg_buf found = get_file(name);

	assert_true(lg_span_equal(lg_buf_span(&found), lg_buf_span(expected)));
	lg_buf_free(&found);
}

enum harm { BAD_BODY, BAD_HEADER, CUT_SHORT, HARMS };

/* Stores records 1 to 3, and harms the second. Returns where that starts. */
static size_t put_harmed(const char *name, bool is_rival, enum harm harm, struct lg_buf *bytes)
{
	size_t second = 0;

	for (int32_t number = 1; number <= 3; number++) {
		struct lg_message message = numbered(is_rival, number);

		lg_put_message_frame(bytes, &message);
		if (!is_rival)
			lg_put_message_frame(bytes, &message);
		if (number == 1)
			second = bytes->len;
	}
	if (harm == CUT_SHORT)
		bytes->len = second + 20;
	else
		bytes->p[second + (harm == BAD_BODY ? LG_FRAME_HEADER_SIZE : 0)] ^= 0x40;
	put_file(name, lg_buf_span(bytes));
	return second;
}

TEST(damaged_evidence_is_named_and_never_overwritten_before_it_is_copied)
{
	for (int trial = 0; trial < 2 * HARMS; trial++) {
		bool is_rival = trial / HARMS;
		enum harm harm = (enum harm)(trial % HARMS);
		const char *name = is_rival ? LG_RIVALS_FILE : LG_EVIDENCE_FILE;
		struct lg_buf bytes = { 0 };

		new_disk(1);
		char *place = lg_format("%s: damaged at byte %zu;", name,
					put_harmed(name, is_rival, harm, &bytes));
		char *copy = lg_left_out_name(name, lg_buf_span(&bytes));
		struct lg_evidence_file *evidence = open_holding(harm == BAD_BODY ? "13" : "1");

		assert_non_null(strstr(warning, place));
		assert_non_null(strstr(warning, copy));
		lg_sim_disk_fail(disk, LG_CALL_WRITE, 0);
		assert_false(add_numbered(evidence, is_rival, 4));
		assert_file_holds(name, &bytes);
		assert_true(add_numbered(evidence, is_rival, 5));
		assert_file_holds(copy, &bytes);
		lg_evidence_close(evidence);

		/* A rival is remembered even if its own write failed. */
		const char *const kept[][2] = { { "15", "135" }, { "145", "1345" } };

		lg_evidence_close(open_holding(kept[is_rival][harm == BAD_BODY]));
		assert_string_equal(warning, "");
		lg_buf_free(&bytes);
		free(place);
		free(copy);
	}
}

TEST(rivals_past_the_limit_are_left_out_with_a_warning)
{
	struct lg_buf bytes = { 0 };

	new_disk(1);
	for (int32_t number = 1; number <= LG_EVIDENCE_MAX_RIVALS + 1; number++) {
		struct lg_message message = numbered(true, number);

		lg_put_message_frame(&bytes, &message);
	}
	put_file(LG_RIVALS_FILE, lg_buf_span(&bytes));
	lg_evidence_close(open_holding("12345678"));
	assert_non_null(strstr(warning, "left out"));
	lg_buf_free(&bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_log_of_the_vectors_is_kept_cut_or_refused),
		cmocka_unit_test(a_power_cut_in_any_call_loses_no_durable_block),
		cmocka_unit_test(after_any_failed_call_the_ledger_stops_and_can_be_reopened),
		cmocka_unit_test(a_full_disk_is_named_and_a_restart_with_space_recovers),
		cmocka_unit_test(a_group_shares_its_syncs_and_a_single_commit_has_one),
		cmocka_unit_test(
			a_wrong_file_of_offsets_is_rebuilt_and_a_second_opener_is_locked_out),
		cmocka_unit_test(damage_inside_the_log_is_named_and_repair_keeps_the_original),
		cmocka_unit_test(
			a_log_that_another_has_changed_takes_no_block_and_is_left_as_it_is),
		cmocka_unit_test(a_block_is_not_committed_if_the_log_is_lost_during_its_sync),
		cmocka_unit_test(
			damage_that_a_read_meets_stops_the_ledger_and_a_missing_height_does_not),
		cmocka_unit_test(the_sign_state_is_wholly_old_or_wholly_new_after_a_power_cut),
		cmocka_unit_test(evidence_is_durable_kept_once_and_bounded_per_validator),
		cmocka_unit_test(evidence_holds_1024_offences_and_4_mib),
		cmocka_unit_test(
			damaged_evidence_is_named_and_never_overwritten_before_it_is_copied),
		cmocka_unit_test(rivals_past_the_limit_are_left_out_with_a_warning),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, drop_disk);
}
