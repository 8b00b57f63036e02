#include "sim/disk.h"
#include "support/unit.h"

#define PATH "data/file"

static struct lg_sim_disk *sim;
static struct lg_disk *disk;
static struct lg_file *file;
static struct lg_error error;

static void begin_with_synced_text(uint64_t seed, const char *text)
{
	sim = lg_sim_disk_new(seed);
	disk = lg_sim_disk_table(sim);
	file = disk->open(disk, PATH, LG_OPEN_UPDATE, &error);
	assert_true(disk->write(file, 0, lg_span_text(text), &error));
	assert_true(disk->sync(file, &error));
	assert_true(disk->sync_directory(disk, "data", &error));
}

static void end(void)
{
	disk->close(file);
	lg_sim_disk_free(sim);
}

static struct lg_span durable(const char *path)
{
	struct lg_span bytes;

	assert_true(lg_sim_disk_durable(sim, path, &bytes));
	return bytes;
}

TEST(a_power_cut_loses_data_that_was_not_synced)
{
	begin_with_synced_text(1, "kept");
	assert_true(disk->write(file, 4, lg_span_text("lost"), &error));
	lg_sim_disk_power_cut(sim, LG_CUT_LOSE);
	assert_true(lg_span_equal(durable(PATH), lg_span_text("kept")));
	assert_false(disk->sync(file, &error));
	end();
}

TEST(a_rename_lasts_only_once_its_directory_is_synced)
{
	begin_with_synced_text(1, "text");
	assert_true(disk->rename(disk, PATH, "data/moved", &error));
	assert_true(disk->sync_directory(disk, "other", &error));
	lg_sim_disk_power_cut(sim, LG_CUT_LOSE);
	assert_null(disk->open(disk, "data/moved", LG_OPEN_READ, &error));
	assert_int_equal(error.code, LG_EMISSING);

	assert_true(disk->rename(disk, PATH, "data/moved", &error));
	assert_true(disk->sync_directory(disk, "data", &error));
	lg_sim_disk_power_cut(sim, LG_CUT_LOSE);
	assert_int_equal(durable("data/moved").len, 4);
	assert_null(disk->open(disk, PATH, LG_OPEN_READ, &error));
	end();
}

TEST(some_seeds_tear_a_write_and_none_harms_what_was_synced)
{
	size_t torn = 0;

	for (uint64_t seed = 0; seed < 40; seed++) {
		begin_with_synced_text(seed, "kept");
		assert_true(disk->write(file, 4, lg_span_text("0123456789"), &error));
		lg_sim_disk_power_cut(sim, LG_CUT_TEAR);
		assert_memory_equal(durable(PATH).p, "kept", 4);
		torn += durable(PATH).len > 4 && durable(PATH).len < 14;
		end();
	}
	assert_in_range(torn, 1, 39);
}

TEST(a_second_sync_does_not_save_what_a_failed_one_dropped)
{
	begin_with_synced_text(1, "kept");
	assert_true(disk->write(file, 4, lg_span_text("lost"), &error));
	lg_sim_disk_fail(sim, LG_CALL_SYNC, 0);
	assert_false(disk->sync(file, &error));
	assert_true(disk->sync(file, &error));
	assert_memory_equal(durable(PATH).p, "kept\0\0\0\0", 8);
	end();
}

TEST(a_full_disk_takes_the_part_that_fits)
{
	uint64_t size;

	begin_with_synced_text(1, "kept");
	lg_sim_disk_limit(sim, 3);
	assert_false(disk->write(file, 4, lg_span_text("too long"), &error));
	assert_int_equal(error.code, LG_ENOSPACE);
	assert_true(disk->size(file, &size, &error));
	assert_int_equal(size, 7);
	end();
}

TEST(a_dead_process_changes_nothing_more)
{
	begin_with_synced_text(1, "kept");
	lg_sim_disk_die(sim, LG_CALL_ANY, 1);
	assert_true(disk->truncate(file, 2, &error));
	assert_false(disk->sync(file, &error));
	assert_false(disk->remove(disk, PATH, &error));
	assert_true(lg_sim_disk_is_dead(sim));
	assert_int_equal(durable(PATH).len, 4);
	end();
}

TEST(a_lock_excludes_others_until_its_file_is_closed)
{
	begin_with_synced_text(1, "");
	struct lg_file *first = disk->open(disk, PATH, LG_OPEN_UPDATE, &error);

	assert_true(disk->lock(first, &error));
	assert_false(disk->lock(file, &error));
	assert_int_equal(error.code, LG_ELOCKED);
	disk->close(first);
	assert_true(disk->lock(file, &error));
	end();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_power_cut_loses_data_that_was_not_synced),
		cmocka_unit_test(a_rename_lasts_only_once_its_directory_is_synced),
		cmocka_unit_test(some_seeds_tear_a_write_and_none_harms_what_was_synced),
		cmocka_unit_test(a_second_sync_does_not_save_what_a_failed_one_dropped),
		cmocka_unit_test(a_full_disk_takes_the_part_that_fits),
		cmocka_unit_test(a_dead_process_changes_nothing_more),
		cmocka_unit_test(a_lock_excludes_others_until_its_file_is_closed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
