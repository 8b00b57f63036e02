#include "store/block_log.h"

#include <assert.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "store/group.h"
#include "store/log_files.h"
#include "store/log_reader.h"
#include "wire/record.h"

#define GROUP_MOST_BYTES (4 * LG_MIB)

struct lg_block_log {
	struct lg_log_files files;
	_Atomic int64_t durable_height;
	uint64_t durable_size;

	/* What the next sync adds to each file. */
	struct lg_buf records, offsets;

	bool grouping;
	bool group_on_disk; /* or it may be, after a failure */
	bool failed;
	struct lg_error failure;
};

struct lg_block_log *lg_block_log_open(const struct lg_directory *directory, struct lg_log *events,
				       struct lg_error *error)
{
	struct lg_block_log *log = LG_NEW(struct lg_block_log);
	struct lg_log_extent extent;

	log->files.directory = directory;
	if (!lg_log_files_open(&log->files, &extent, events, error)) {
		lg_block_log_close(log);
		return NULL;
	}
	log->durable_height = extent.height;
	log->durable_size = extent.size;
	return log;
}

void lg_block_log_close(struct lg_block_log *log)
{
	if (log == NULL)
		return;
	lg_log_files_close(&log->files);
	lg_buf_free(&log->records);
	lg_buf_free(&log->offsets);
	free(log);
}

int64_t lg_block_log_durable_height(const struct lg_block_log *log)
{
	return log->durable_height;
}

int64_t lg_block_log_height(const struct lg_block_log *log)
{
	return log->durable_height + (int64_t)(log->offsets.len / LG_OFFSET_SIZE);
}

static bool read_record(const struct lg_log_files *files, uint64_t offset, int64_t height,
			struct lg_buf *out, struct lg_error *error)
{
	struct lg_disk *disk = files->directory->disk;
	uint8_t header_bytes[LG_RECORD_HEADER_SIZE];
	struct lg_record_header header;

	if (!disk->read(files->blocks, offset, header_bytes, sizeof header_bytes, error))
		return false;
	if (lg_record_header_decode(header_bytes, &header) != LG_RECORD_GOOD ||
	    header.length < LG_HEADER_SIZE)
		return lg_log_damaged(files->directory, offset, height,
				      "the record's length has changed", error);

	uint8_t *block = lg_buf_extend(out, header.length);

	if (!disk->read(files->blocks, offset + sizeof header_bytes, block, header.length, error))
		return false;
	if (!lg_record_holds(&header, (struct lg_span){ block, header.length }) ||
	    lg_load_be(block, sizeof height) != (uint64_t)height)
		return lg_log_damaged(files->directory, offset, height, "the block has changed",
				      error);
	return true;
}

bool lg_block_log_offset(const struct lg_block_log *log, int64_t height, uint64_t *offset,
			 struct lg_error *error)
{
	struct lg_disk *disk = log->files.directory->disk;
	uint8_t bytes[LG_OFFSET_SIZE];

	if (height < 1 || height > log->durable_height)
		return lg_fail(error, LG_EMISSING, "there is no block at height %" PRId64, height);
	if (!disk->read(log->files.offsets, lg_offset_place(height), bytes, sizeof bytes, error))
		return false;
	*offset = lg_load_be(bytes, sizeof bytes);
	return true;
}

bool lg_block_log_read(const struct lg_block_log *log, int64_t height, struct lg_buf *out,
		       struct lg_error *error)
{
	size_t len_before = out->len;
	uint64_t offset;

	if (lg_block_log_offset(log, height, &offset, error) &&
	    read_record(&log->files, offset, height, out, error))
		return true;
	out->len = len_before;
	return false;
}

bool lg_block_log_load(const struct lg_block_log *log, int64_t height, struct lg_buf *storage,
		       struct lg_block *block, struct lg_error *error)
{
	storage->len = 0;
	return lg_block_log_read(log, height, storage, error) &&
	       lg_rule_holds(lg_block_decode(lg_buf_span(storage), block), error);
}

/* Where the record of a block that is not yet durable starts in `records`. */
static size_t waiting_start(const struct lg_block_log *log, int64_t height)
{
	const uint8_t *offset = log->offsets.p + lg_offset_place(height - log->durable_height);

	return lg_load_be(offset, LG_OFFSET_SIZE) - log->durable_size;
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

static bool is_sound(const struct lg_block_log *log, struct lg_error *error)
{
	if (log->failed)
		*error = log->failure;
	return !log->failed;
}

static bool cut_to_durable(const struct lg_block_log *log, struct lg_error *error)
{
	struct lg_disk *disk = log->files.directory->disk;

	return disk->truncate(log->files.blocks, log->durable_size, error) &&
	       disk->sync(log->files.blocks, error);
}

static bool remember_failure(struct lg_block_log *log, const struct lg_error *error)
{
	struct lg_error ignored;

	log->failed = true;
	log->failure = *error;
	/* Or the next process would find bytes in the cache that never reach the disk. */
	cut_to_durable(log, &ignored);
	return false;
}

static bool write_waiting(struct lg_block_log *log, struct lg_error *error)
{
	const struct lg_log_files *files = &log->files;
	struct lg_disk *disk = files->directory->disk;
	struct lg_group group = { log->durable_size, log->durable_size + log->records.len };

	if (log->grouping) {
		log->group_on_disk = true;
		if (!lg_group_save(files->directory, group, error))
			return false;
	}
	return disk->write(files->offsets, lg_offset_place(log->durable_height + 1),
			   lg_buf_span(&log->offsets), error) &&
	       disk->write(files->blocks, group.start, lg_buf_span(&log->records), error) &&
	       disk->sync(files->blocks, error);
}

bool lg_block_log_sync(struct lg_block_log *log, struct lg_error *error)
{
	if (!is_sound(log, error))
		return false;
	if (log->records.len == 0)
		return true;
	if (!write_waiting(log, error))
		return remember_failure(log, error);
	log->durable_size += log->records.len;
	log->durable_height = lg_block_log_height(log);
	log->records.len = log->offsets.len = 0;
	return true;
}

bool lg_block_log_append(struct lg_block_log *log, struct lg_span block, struct lg_error *error)
{
	size_t grown = log->records.len + LG_RECORD_HEADER_SIZE + block.len;
	bool may_wait = log->grouping && grown <= GROUP_MOST_BYTES;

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
	if (log->group_on_disk && !lg_directory_remove(log->files.directory, LG_GROUP_FILE, error))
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
		log->offsets.len = (size_t)(height - log->durable_height) * LG_OFFSET_SIZE;
	}
	if (!cut_to_durable(log, error))
		return false;
	log->failed = false;
	return lg_block_log_end_group(log, error);
}
