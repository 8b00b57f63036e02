#include "store/block_log.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/memory.h"
#include "store/block_reader.h"
#include "wire/record.h"

/* Where each record starts, as a u64. It is mended wherever it proves wrong, so never synced. */
#define OFFSETS_FILE "blocks.offsets"
#define OFFSET_SIZE 8
#define OFFSETS_AT_ONCE 4096

#define GROUP_MAX_BYTES (4 * LG_MIB)
/* A start judges so much of the log's end, which is all that a power cut can have left torn. */
#define CHECKED_AT_START GROUP_MAX_BYTES
/* So many of the log's last bytes are kept in memory, to notice a file that was overwritten. */
#define TAIL_SIZE 64

/* The first sign that the file no longer holds what was committed. Any thread may record it. */
struct damage {
	atomic_bool noticed, described;
	struct lg_error error;
};

struct lg_block_log {
	const struct lg_directory *directory;
	struct lg_file *file, *offsets_file;
	_Atomic int64_t durable_height;
	int64_t unchecked_height;
	struct damage *damage; /* apart from the log, because readers hold that as const */

	/* The rest belongs to the appending thread. */
	uint64_t durable_size;
	uint8_t durable_tail[TAIL_SIZE];
	struct lg_buf records, offsets; /* what the next sync adds to each file */
	bool cut_torn_tail;		/* when it was opened */
	bool grouping;
	bool group_on_disk; /* or it may be, after a failure */
	bool failed;
	struct lg_error failure;
};

static uint64_t offset_place(int64_t height)
{
	return (uint64_t)(height - 1) * OFFSET_SIZE;
}

/* Finding a record */

/* How far whole records reach. */
struct extent {
	int64_t height;
	uint64_t size;
};

/* Appends the block to `out`, or on failure nothing. */
static bool read_record(const struct lg_block_log *log, uint64_t offset, int64_t height,
			struct lg_buf *out, struct lg_error *error)
{
	struct lg_disk *disk = log->directory->disk;
	uint8_t header[LG_RECORD_HEADER_SIZE];
	struct lg_record record;

	if (!disk->read(log->file, offset, header, sizeof header, error))
		return false;
	if (lg_record_judge(LG_SPAN_OF(header), &record) != LG_RECORD_UNFINISHED ||
	    record.size < sizeof header + LG_HEADER_SIZE)
		return lg_block_log_damaged(log->directory, offset, height,
					    "the record's length has changed", error);

	struct lg_span bytes = { lg_buf_extend(out, record.size), record.size };
	uint8_t *start = out->p + out->len - bytes.len;

	out->len -= bytes.len;
	if (!disk->read(log->file, offset, start, bytes.len, error))
		return false;
	if (lg_record_judge(bytes, &record) != LG_RECORD_GOOD || record.size != bytes.len ||
	    lg_load_be(record.block.p, sizeof height) != (uint64_t)height)
		return lg_block_log_damaged(log->directory, offset, height, "the block has changed",
					    error);
	memmove(start, record.block.p, record.block.len);
	out->len += record.block.len;
	return true;
}

/* The same, from where the file of offsets says that it starts. */
static bool read_listed(const struct lg_block_log *log, int64_t height, uint64_t *offset,
			struct lg_buf *out, struct lg_error *error)
{
	uint8_t bytes[OFFSET_SIZE];

	if (!log->directory->disk->read(log->offsets_file, offset_place(height), bytes,
					sizeof bytes, error))
		return false;
	*offset = lg_load_be(bytes, sizeof bytes);
	return read_record(log, *offset, height, out, error);
}

/*
 * A place from which to read on: the end of a late record that is where the offsets say, within
 * `limit`, or else the log's start. Wrong offsets can only make it an earlier one.
 */
static struct extent find_foothold(const struct lg_block_log *log, struct extent limit)
{
	struct extent found = { 0 };
	struct lg_buf block = { 0 };
	struct lg_error ignored;
	uint64_t offset;

	for (int64_t height = limit.height; found.height < limit.height;
	     height = limit.height - (limit.height - found.height) / 2) {
		block.len = 0;
		if (read_listed(log, height, &offset, &block, &ignored) &&
		    offset + LG_RECORD_HEADER_SIZE + block.len <= limit.size)
			found = (struct extent){ height,
						 offset + LG_RECORD_HEADER_SIZE + block.len };
		else
			limit.height = height - 1;
	}
	lg_buf_free(&block);
	return found;
}

/* Writes the offsets of the records beyond `listed` up to `height`, and moves it there. */
static bool list_offsets(const struct lg_block_log *log, struct extent *listed, int64_t height,
			 struct lg_error *error)
{
	struct lg_buf block = { 0 };
	uint8_t offset[OFFSET_SIZE];
	bool sound = true;

	while (sound && listed->height < height) {
		block.len = 0;
		lg_store_be(offset, sizeof offset, listed->size);
		sound = read_record(log, listed->size, ++listed->height, &block, error) &&
			log->directory->disk->write(log->offsets_file, offset_place(listed->height),
						    LG_SPAN_OF(offset), error);
		listed->size += LG_RECORD_HEADER_SIZE + block.len;
	}
	lg_buf_free(&block);
	return sound;
}

/* Opening */

bool lg_replay_goes_on(const struct lg_replay_watcher *watcher, int64_t height, int64_t last_height,
		       struct lg_error *error)
{
	return watcher == NULL || watcher->replayed == NULL ||
	       watcher->replayed(watcher->context, height, last_height) ||
	       lg_fail(error, LG_ESTOPPED, "stopped at height %" PRId64 " of the block log",
		       height);
}

/* What a reading of the log has shown, before anything is changed. */
struct survey {
	struct extent whole;
	struct extent listed; /* as far as the file of offsets is right */
	uint64_t torn_bytes;
};

static bool are_listed(const struct lg_block_log *log, int64_t first, struct lg_span offsets)
{
	uint8_t found[OFFSETS_AT_ONCE * OFFSET_SIZE];
	struct lg_error ignored;

	return log->directory->disk->read(log->offsets_file, offset_place(first), found,
					  offsets.len, &ignored) &&
	       memcmp(found, offsets.p, offsets.len) == 0;
}

/* Reads on for up to OFFSETS_AT_ONCE blocks, and lists where they start. */
static enum lg_block_reader_step read_offsets(struct lg_block_reader *reader, struct extent *extent,
					      struct lg_buf *offsets, struct lg_error *error)
{
	struct lg_block block;

	offsets->len = 0;
	for (size_t i = 0; i < OFFSETS_AT_ONCE; i++) {
		enum lg_block_reader_step step = lg_block_reader_next(reader, &block, error);

		if (step != LG_READER_BLOCK)
			return step;
		lg_put_u64(offsets, extent->size);
		extent->height++;
		extent->size = lg_block_reader_offset(reader);
	}
	return LG_READER_BLOCK;
}

/* Judges the records beyond those that the survey already holds. */
static bool survey_log(const struct lg_block_log *log, const struct lg_replay_watcher *watcher,
		       struct survey *survey, struct lg_error *error)
{
	struct lg_block_reader *reader = lg_block_reader_open(log->directory, error);
	struct lg_buf offsets = { 0 };
	enum lg_block_reader_step step = LG_READER_BLOCK;

	if (reader == NULL)
		return false;
	lg_block_reader_seek(reader, survey->whole.size, survey->whole.height);
	while (step == LG_READER_BLOCK) {
		int64_t before = survey->whole.height;

		step = read_offsets(reader, &survey->whole, &offsets, error);
		if (survey->listed.height == before && offsets.len > 0 &&
		    are_listed(log, before + 1, lg_buf_span(&offsets)))
			survey->listed = survey->whole;
		if (step == LG_READER_BLOCK &&
		    !lg_replay_goes_on(watcher, survey->whole.height, 0, error))
			step = LG_READER_FAILED;
	}
	survey->torn_bytes = lg_block_reader_torn_bytes(reader);
	lg_buf_free(&offsets);
	lg_block_reader_close(reader);
	return step == LG_READER_END;
}

/* Takes all but the end of a long log on trust. */
static bool begin_survey(const struct lg_block_log *log, struct survey *survey,
			 struct lg_error *error)
{
	struct lg_disk *disk = log->directory->disk;
	uint64_t size, offsets_size;

	if (!disk->size(log->file, &size, error) ||
	    !disk->size(log->offsets_file, &offsets_size, error))
		return false;
	if (size > CHECKED_AT_START)
		survey->whole = survey->listed =
			find_foothold(log, (struct extent){ (int64_t)(offsets_size / OFFSET_SIZE),
							    size - CHECKED_AT_START });
	return true;
}

static bool complete_offsets(const struct lg_block_log *log,
			     const struct lg_replay_watcher *watcher, struct extent listed,
			     struct lg_error *error)
{
	int64_t tip = log->durable_height;

	while (tip - listed.height > OFFSETS_AT_ONCE)
		if (!list_offsets(log, &listed, listed.height + OFFSETS_AT_ONCE, error) ||
		    !lg_replay_goes_on(watcher, listed.height, 0, error))
			return false;
	return list_offsets(log, &listed, tip, error) &&
	       log->directory->disk->truncate(log->offsets_file, offset_place(tip + 1), error);
}

static bool read_tail(const struct lg_block_log *log, uint8_t tail[TAIL_SIZE],
		      struct lg_error *error)
{
	return log->durable_size == 0 ||
	       log->directory->disk->read(log->file, log->durable_size - TAIL_SIZE, tail, TAIL_SIZE,
					  error);
}

static bool open_files(struct lg_block_log *log, struct lg_log *events,
		       const struct lg_replay_watcher *watcher, struct lg_error *error)
{
	const struct lg_directory *directory = log->directory;
	struct lg_disk *disk = directory->disk;
	struct survey survey = { 0 };

	log->file = lg_directory_open(directory, LG_BLOCKS_FILE, LG_OPEN_UPDATE, error);
	if (log->file == NULL)
		return false;
	log->offsets_file = lg_directory_open(directory, OFFSETS_FILE, LG_OPEN_UPDATE, error);
	if (log->offsets_file == NULL || !begin_survey(log, &survey, error))
		return false;
	log->unchecked_height = survey.whole.height;
	if (!survey_log(log, watcher, &survey, error))
		return false;
	log->durable_height = survey.whole.height;
	log->durable_size = survey.whole.size;
	if (survey.torn_bytes > 0) {
		if (!disk->truncate(log->file, survey.whole.size, error))
			return false;
		log->cut_torn_tail = true;
		lg_log(events, LG_WARN,
		       "%s/" LG_BLOCKS_FILE ": cut %" PRIu64
		       " bytes of an unfinished write after height %" PRId64,
		       directory->path, survey.torn_bytes, survey.whole.height);
	}
	/* The last writer may have died before its sync. The removal also saves the log's name. */
	return disk->sync(log->file, error) &&
	       lg_directory_remove(directory, LG_GROUP_FILE, error) &&
	       complete_offsets(log, watcher, survey.listed, error) &&
	       read_tail(log, log->durable_tail, error);
}

struct lg_block_log *lg_block_log_open(const struct lg_directory *directory, struct lg_log *events,
				       const struct lg_replay_watcher *watcher,
				       struct lg_error *error)
{
	struct lg_block_log *log = LG_NEW(struct lg_block_log);

	log->directory = directory;
	log->damage = LG_NEW(struct damage);
	if (open_files(log, events, watcher, error))
		return log;
	lg_block_log_close(log);
	return NULL;
}

void lg_block_log_close(struct lg_block_log *log)
{
	if (log == NULL)
		return;
	if (log->file != NULL)
		log->directory->disk->close(log->file);
	if (log->offsets_file != NULL)
		log->directory->disk->close(log->offsets_file);
	lg_buf_free(&log->records);
	lg_buf_free(&log->offsets);
	free(log->damage);
	free(log);
}

/* Noticing damage */

/* Always false. */
static bool record_damage(const struct lg_block_log *log, const struct lg_error *error)
{
	if (!atomic_exchange(&log->damage->noticed, true)) {
		log->damage->error = *error;
		log->damage->described = true;
	}
	return false;
}

/* Whether the open file still has its name and ends as we left it, after `unsynced` more bytes. */
static bool is_in_place(const struct lg_block_log *log, uint64_t unsynced, struct lg_error *error)
{
	struct lg_disk *disk = log->directory->disk;
	uint64_t size, expected = log->durable_size + unsynced;
	uint8_t tail[TAIL_SIZE] = { 0 };

	if (!disk->check_name(log->file, error) || !disk->size(log->file, &size, error))
		return false;
	/* A write that failed may have left a part of itself. */
	if (size < expected || (size > expected && !log->failed))
		return lg_fail(error, LG_ECORRUPT,
			       "%s/" LG_BLOCKS_FILE ": was %s while in use: it has %" PRIu64
			       " bytes, and should have %" PRIu64,
			       log->directory->path, size < expected ? "cut" : "extended", size,
			       expected);
	return read_tail(log, tail, error) &&
	       (memcmp(tail, log->durable_tail, TAIL_SIZE) == 0 ||
		lg_fail(error, LG_ECORRUPT, "%s/" LG_BLOCKS_FILE ": was overwritten while in use",
			log->directory->path));
}

static bool is_intact(const struct lg_block_log *log, uint64_t unsynced, struct lg_error *error)
{
	if (log->damage->described) {
		*error = log->damage->error;
		return false;
	}
	return is_in_place(log, unsynced, error) || record_damage(log, error);
}

bool lg_block_log_check(const struct lg_block_log *log, struct lg_error *error)
{
	return is_intact(log, 0, error);
}

/* Reading */

struct lg_file_name lg_damaged_log_name(unsigned number)
{
	struct lg_file_name name;

	snprintf(name.text, sizeof name.text, LG_BLOCKS_FILE ".damaged-%u", number);
	return name;
}

bool lg_block_log_was_cut(const struct lg_block_log *log)
{
	struct lg_error ignored;

	return log->cut_torn_tail ||
	       lg_directory_has(log->directory, lg_damaged_log_name(1).text, &ignored);
}

int64_t lg_block_log_unchecked_height(const struct lg_block_log *log)
{
	return log->unchecked_height;
}

int64_t lg_block_log_durable_height(const struct lg_block_log *log)
{
	return log->durable_height;
}

int64_t lg_block_log_height(const struct lg_block_log *log)
{
	return log->durable_height + (int64_t)(log->offsets.len / OFFSET_SIZE);
}

static bool read_block(const struct lg_block_log *log, int64_t height, uint64_t *offset,
		       struct lg_buf *out, struct lg_error *error)
{
	if (height < 1 || height > log->durable_height)
		return lg_fail(error, LG_EMISSING, "there is no block at height %" PRId64, height);
	if (read_listed(log, height, offset, out, error))
		return true;
	if (height > log->unchecked_height || log->damage->noticed)
		return record_damage(log, error);

	/* The fault may lie in an offset. Threads that mend it at once all write the same bytes. */
	struct extent listed = find_foothold(log, (struct extent){ height - 1, UINT64_MAX });

	return (list_offsets(log, &listed, height, error) &&
		read_listed(log, height, offset, out, error)) ||
	       record_damage(log, error);
}

bool lg_block_log_offset(const struct lg_block_log *log, int64_t height, uint64_t *offset,
			 struct lg_error *error)
{
	struct lg_buf block = { 0 };
	bool found = read_block(log, height, offset, &block, error);

	lg_buf_free(&block);
	return found;
}

bool lg_block_log_read(const struct lg_block_log *log, int64_t height, struct lg_buf *out,
		       struct lg_error *error)
{
	uint64_t offset;

	return read_block(log, height, &offset, out, error);
}

bool lg_block_log_load(const struct lg_block_log *log, int64_t height, struct lg_buf *storage,
		       struct lg_block *block, struct lg_error *error)
{
	struct lg_error cause;
	uint64_t offset = 0;

	storage->len = 0;
	if (!read_block(log, height, &offset, storage, error))
		return false;
	if (lg_rule_holds(lg_block_decode(lg_buf_span(storage), block), &cause))
		return true;
	lg_block_log_damaged(log->directory, offset, height, cause.text, error);
	return record_damage(log, error);
}

/* Where the record of a block that is not yet durable starts in `records`. */
static size_t waiting_start(const struct lg_block_log *log, int64_t height)
{
	const uint8_t *offset = log->offsets.p + offset_place(height - log->durable_height);

	return lg_load_be(offset, OFFSET_SIZE) - log->durable_size;
}

bool lg_block_log_load_appended(const struct lg_block_log *log, int64_t height,
				struct lg_buf *storage, struct lg_block *block,
				struct lg_error *error)
{
	if (height <= log->durable_height || height > lg_block_log_height(log))
		return lg_block_log_load(log, height, storage, block, error);

	const uint8_t *record = log->records.p + waiting_start(log, height);

	storage->len = 0;
	lg_put(storage, record + LG_RECORD_HEADER_SIZE, lg_load_be(record, sizeof(uint32_t)));
	return lg_rule_holds(lg_block_decode(lg_buf_span(storage), block), error);
}

/* Appending */

static bool is_sound(const struct lg_block_log *log, struct lg_error *error)
{
	if (log->failed)
		*error = log->failure;
	return !log->failed;
}

/* A file that someone else has changed is left as it is. */
static bool cut_to_durable(const struct lg_block_log *log, struct lg_error *error)
{
	struct lg_disk *disk = log->directory->disk;

	return is_intact(log, 0, error) && disk->truncate(log->file, log->durable_size, error) &&
	       disk->sync(log->file, error);
}

static bool remember_failure(struct lg_block_log *log, const struct lg_error *error)
{
	struct lg_error ignored;

	log->failed = true;
	log->failure = *error;
	/* Otherwise the next process could read bytes from the cache that never reach the disk. */
	cut_to_durable(log, &ignored);
	return false;
}

/*
 * The file is checked before the write, so that we add nothing to one that is no longer ours, and
 * again after the sync, so that no block counts as committed in a file that has lost its name.
 */
static bool write_waiting(struct lg_block_log *log, struct lg_error *error)
{
	struct lg_disk *disk = log->directory->disk;
	struct lg_group group = { log->durable_size, log->durable_size + log->records.len };

	if (!is_intact(log, 0, error))
		return false;
	if (log->grouping) {
		log->group_on_disk = true;
		if (!lg_group_save(log->directory, group, error))
			return false;
	}
	return disk->write(log->offsets_file, offset_place(log->durable_height + 1),
			   lg_buf_span(&log->offsets), error) &&
	       disk->write(log->file, group.start, lg_buf_span(&log->records), error) &&
	       disk->sync(log->file, error) && is_intact(log, log->records.len, error);
}

bool lg_block_log_sync(struct lg_block_log *log, struct lg_error *error)
{
	if (!is_sound(log, error))
		return false;
	if (log->records.len == 0)
		return true;
	if (!write_waiting(log, error))
		return remember_failure(log, error);
	memcpy(log->durable_tail, log->records.p + log->records.len - TAIL_SIZE, TAIL_SIZE);
	log->durable_size += log->records.len;
	log->durable_height = lg_block_log_height(log);
	log->records.len = log->offsets.len = 0;
	return true;
}

bool lg_block_log_append(struct lg_block_log *log, struct lg_span block, struct lg_error *error)
{
	size_t grown = log->records.len + LG_RECORD_HEADER_SIZE + block.len;
	bool may_wait = log->grouping && grown <= GROUP_MAX_BYTES;

	if (!(may_wait ? is_sound(log, error) : lg_block_log_sync(log, error)))
		return false;
	lg_put_u64(&log->offsets, log->durable_size + log->records.len);
	lg_put_record(&log->records, block);
	return true;
}

void lg_block_log_begin_group(struct lg_block_log *log)
{
	log->grouping = true;
}

bool lg_block_log_end_group(struct lg_block_log *log, struct lg_error *error)
{
	if (!lg_block_log_sync(log, error))
		return false;
	if (log->group_on_disk && !lg_directory_remove(log->directory, LG_GROUP_FILE, error))
		return remember_failure(log, error);
	if (log->grouping)
		lg_buf_free(&log->records);
	log->grouping = log->group_on_disk = false;
	return true;
}

bool lg_block_log_recover(struct lg_block_log *log, int64_t height, struct lg_error *error)
{
	if (!log->failed)
		return true;
	assert(height >= log->durable_height);
	if (height < lg_block_log_height(log)) {
		log->records.len = waiting_start(log, height + 1);
		log->offsets.len = (size_t)(height - log->durable_height) * OFFSET_SIZE;
	}
	if (!cut_to_durable(log, error))
		return false;
	log->failed = false;
	return lg_block_log_end_group(log, error);
}
