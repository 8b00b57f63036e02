#include "store/check.h"

#include <stdio.h>

#include "store/replay.h"

#define COPY_SIZE LG_MIB

/* What is done to a directory that is locked and has been checked. */
typedef bool follow_up(const struct lg_directory *directory, struct lg_check_report *report,
		       struct lg_error *error);

static bool has_file(const struct lg_directory *directory, const char *name, struct lg_error *error)
{
	struct lg_file *file = lg_directory_open(directory, name, LG_OPEN_READ, error);

	if (file != NULL)
		directory->disk->close(file);
	return file != NULL;
}

static bool check_log(struct lg_replay *replay, struct lg_check_report *report,
		      struct lg_error *error)
{
	bool whole = lg_replay_log(replay, error);

	*report = (struct lg_check_report){
		.height = lg_chain_tip(replay->chain)->height,
		.tip_hash = lg_chain_tip(replay->chain)->hash,
		.good_bytes = replay->good_bytes,
		.torn_bytes = replay->torn_bytes,
		.damaged = !whole && error->code == LG_ECORRUPT,
	};
	if (report->damaged)
		report->damage = *error;
	return whole || report->damaged;
}

static bool check_then(follow_up *then, const struct lg_ledger_options *options,
		       struct lg_check_report *report, struct lg_error *error)
{
	struct lg_chain *chain = lg_chain_new(&options->chain, error);

	if (chain == NULL)
		return false;
	struct lg_directory directory =
		lg_directory_of(options->disk, options->data, lg_chain_id(chain));
	struct lg_replay replay = { &directory, chain, .watcher = options->watcher };
	bool done = has_file(&directory, LG_BLOCKS_FILE, error) &&
		    lg_directory_lock(&directory, error) && check_log(&replay, report, error) &&
		    (then == NULL || then(&directory, report, error));

	lg_directory_free(&directory);
	lg_chain_free(chain);
	return done;
}

bool lg_store_check(const struct lg_ledger_options *options, struct lg_check_report *report,
		    struct lg_error *error)
{
	return check_then(NULL, options, report, error);
}

static bool copy_content(struct lg_disk *disk, struct lg_file *from, struct lg_file *to,
			 struct lg_error *error)
{
	struct lg_buf piece = { 0 };
	uint64_t size = 0;
	bool copied = disk->size(from, &size, error);

	for (uint64_t done = 0; copied && done < size; done += piece.len) {
		size_t len = LG_MIN(COPY_SIZE, size - done);

		piece.len = 0;
		copied = disk->read(from, done, lg_buf_extend(&piece, len), len, error) &&
			 disk->write(to, done, lg_buf_span(&piece), error);
	}
	lg_buf_free(&piece);
	return copied && disk->sync(to, error);
}

static bool keep_copy(const struct lg_directory *directory, struct lg_file *log, const char *name,
		      struct lg_error *error)
{
	struct lg_disk *disk = directory->disk;
	struct lg_file *copy = lg_directory_open(directory, name, LG_OPEN_EMPTY, error);
	struct lg_error ignored;

	if (copy == NULL)
		return false;
	bool kept = copy_content(disk, log, copy, error) &&
		    disk->sync_directory(disk, directory->path, error);

	disk->close(copy);
	if (!kept && !lg_directory_remove(directory, name, &ignored))
		lg_error_locate(error, "%s is only a part of the log", name);
	return kept;
}

static bool cut_damage(const struct lg_directory *directory, struct lg_check_report *report,
		       struct lg_error *error)
{
	struct lg_disk *disk = directory->disk;
	unsigned number = 1;

	if (!report->damaged)
		return true;
	do
		snprintf(report->kept, sizeof report->kept, LG_BLOCKS_FILE ".damaged-%u", number++);
	while (has_file(directory, report->kept, error));
	if (error->code != LG_EMISSING)
		return false;

	struct lg_file *log = lg_directory_open(directory, LG_BLOCKS_FILE, LG_OPEN_UPDATE, error);

	if (log == NULL)
		return false;
	bool cut = keep_copy(directory, log, report->kept, error) &&
		   disk->truncate(log, report->good_bytes, error) && disk->sync(log, error);

	disk->close(log);
	return cut;
}

bool lg_store_repair(const struct lg_ledger_options *options, struct lg_check_report *report,
		     struct lg_error *error)
{
	return check_then(cut_damage, options, report, error);
}
