#include "store/log_reader.h"

#include "base/memory.h"
#include "store/group.h"
#include "wire/record.h"

#define READ_AHEAD (512 * LG_KIB)

struct lg_log_reader {
	const struct lg_directory *directory;
	struct lg_file *file;
	uint64_t size;	 /* of the file, when it was last looked at */
	uint64_t offset; /* of the next record */
	int64_t height;	 /* of the last block */
	struct lg_buf window;
	uint64_t window_start;
};

struct lg_log_reader *lg_log_reader_open(const struct lg_directory *directory,
					 struct lg_error *error)
{
	struct lg_file *file = lg_directory_open(directory, LG_BLOCKS_FILE, LG_OPEN_READ, error);

	if (file == NULL)
		return NULL;
	struct lg_log_reader *reader = LG_NEW(struct lg_log_reader);

	reader->directory = directory;
	reader->file = file;
	return reader;
}

void lg_log_reader_close(struct lg_log_reader *reader)
{
	if (reader == NULL)
		return;
	reader->directory->disk->close(reader->file);
	lg_buf_free(&reader->window);
	free(reader);
}

void lg_log_reader_seek(struct lg_log_reader *reader, uint64_t offset, int64_t height)
{
	reader->offset = offset;
	reader->height = height;
}

bool lg_log_damaged(const struct lg_directory *directory, uint64_t offset, int64_t height,
		    const char *cause, struct lg_error *error)
{
	return lg_fail(error, LG_ECORRUPT,
		       "%s/" LG_BLOCKS_FILE ": damaged at byte %" PRIu64 ", height %" PRId64
		       ": %s; ledger-node --repair cuts it there",
		       directory->path, offset, height, cause);
}

/* Up to READ_AHEAD bytes that lie inside the file. NULL if they cannot be read. */
static const uint8_t *view(struct lg_log_reader *reader, uint64_t offset, size_t len,
			   struct lg_error *error)
{
	struct lg_buf *window = &reader->window;

	if (offset < reader->window_start || offset + len > reader->window_start + window->len) {
		size_t ahead = LG_MIN(READ_AHEAD, reader->size - offset);

		window->len = 0;
		reader->window_start = offset;
		if (!reader->directory->disk->read(reader->file, offset,
						   lg_buf_extend(window, ahead), ahead, error)) {
			window->len = 0;
			return NULL;
		}
	}
	return window->p + (offset - reader->window_start);
}

static enum lg_log_step damaged(const struct lg_log_reader *reader, const char *cause,
				struct lg_error *error)
{
	lg_log_damaged(reader->directory, reader->offset, reader->height + 1, cause, error);
	return LG_LOG_FAILED;
}

/* For a record that fails a check and is not the last. */
static enum lg_log_step torn_if_in_group(const struct lg_log_reader *reader, const char *cause,
					 struct lg_error *error)
{
	struct lg_group group;

	if (!lg_group_load(reader->directory, &group, error))
		return LG_LOG_FAILED;
	if (group.start <= reader->offset && reader->size <= group.end)
		return LG_LOG_END;
	return damaged(reader, cause, error);
}

static enum lg_log_step torn_if_only_zeros(struct lg_log_reader *reader, struct lg_error *error)
{
	for (uint64_t offset = reader->offset; offset < reader->size; offset += READ_AHEAD) {
		size_t len = LG_MIN(READ_AHEAD, reader->size - offset);
		const uint8_t *bytes = view(reader, offset, len, error);

		if (bytes == NULL)
			return LG_LOG_FAILED;
		if (!lg_span_is_zero((struct lg_span){ bytes, len }))
			return torn_if_in_group(reader, "the record's length fails its check",
						error);
	}
	return LG_LOG_END;
}

static enum lg_log_step read_block(struct lg_log_reader *reader,
				   const struct lg_record_header *header, struct lg_block *block,
				   struct lg_error *error)
{
	size_t record_size = LG_RECORD_HEADER_SIZE + header->length;

	if (reader->offset + record_size > reader->size)
		return LG_LOG_END;
	const uint8_t *record = view(reader, reader->offset, record_size, error);

	if (record == NULL)
		return LG_LOG_FAILED;
	struct lg_span bytes = { record + LG_RECORD_HEADER_SIZE, header->length };

	if (!lg_record_holds(header, bytes))
		return reader->offset + record_size == reader->size
			       ? LG_LOG_END
			       : torn_if_in_group(reader, "the block fails its check", error);

	enum lg_rule rule = lg_block_decode(bytes, block);
	struct lg_error cause;

	if (rule == LG_VALID && block->header.height != reader->height + 1)
		rule = LG_RULE_BLOCK_HEIGHT;
	if (!lg_rule_holds(rule, &cause))
		return damaged(reader, cause.text, error);
	reader->offset += record_size;
	reader->height++;
	return LG_LOG_BLOCK;
}

static enum lg_log_step read_record(struct lg_log_reader *reader, struct lg_block *block,
				    struct lg_error *error)
{
	struct lg_record_header header;

	if (reader->offset + LG_RECORD_HEADER_SIZE > reader->size)
		return LG_LOG_END;
	const uint8_t *bytes = view(reader, reader->offset, LG_RECORD_HEADER_SIZE, error);

	if (bytes == NULL)
		return LG_LOG_FAILED;
	enum lg_record_verdict verdict = lg_record_header_decode(bytes, &header);

	if (verdict == LG_RECORD_LENGTH_CHECK)
		return torn_if_only_zeros(reader, error);
	if (verdict == LG_RECORD_LENGTH_RANGE)
		return damaged(reader, "the record is longer than any block", error);
	return read_block(reader, &header, block, error);
}

enum lg_log_step lg_log_reader_next(struct lg_log_reader *reader, struct lg_block *block,
				    struct lg_error *error)
{
	if (read_record(reader, block, error) == LG_LOG_BLOCK)
		return LG_LOG_BLOCK;

	/* A node may have written or cut the tail since, so only a fresh look is final. */
	reader->window.len = 0;
	if (!reader->directory->disk->size(reader->file, &reader->size, error))
		return LG_LOG_FAILED;
	return read_record(reader, block, error);
}

uint64_t lg_log_reader_offset(const struct lg_log_reader *reader)
{
	return reader->offset;
}

uint64_t lg_log_reader_torn_bytes(const struct lg_log_reader *reader)
{
	return reader->size > reader->offset ? reader->size - reader->offset : 0;
}
