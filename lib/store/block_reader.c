#include "store/block_reader.h"

#include "base/memory.h"
#include "wire/record.h"

/* More than any record, so that a full window always gives a final verdict. */
#define WINDOW_SIZE LG_MIB

#define GROUP_BOUNDS_SIZE 16
#define GROUP_FILE_SIZE (GROUP_BOUNDS_SIZE + 4)

struct lg_block_reader {
	const struct lg_directory *directory;
	struct lg_file *file;
	uint64_t size;	 /* of the file, when the window was filled */
	uint64_t offset; /* of the next record */
	int64_t height;	 /* of the last block */
	struct lg_buf window;
	struct lg_span ahead; /* the part of the window from `offset` on */
};

struct lg_block_reader *lg_block_reader_open(const struct lg_directory *directory,
					     struct lg_error *error)
{
	struct lg_file *file = lg_directory_open(directory, LG_BLOCKS_FILE, LG_OPEN_READ, error);

	if (file == NULL)
		return NULL;
	struct lg_block_reader *reader = LG_NEW(struct lg_block_reader);

	reader->directory = directory;
	reader->file = file;
	return reader;
}

void lg_block_reader_close(struct lg_block_reader *reader)
{
	if (reader == NULL)
		return;
	reader->directory->disk->close(reader->file);
	lg_buf_free(&reader->window);
	free(reader);
}

void lg_block_reader_seek(struct lg_block_reader *reader, uint64_t offset, int64_t height)
{
	reader->offset = offset;
	reader->height = height;
	reader->ahead.len = 0;
}

bool lg_block_log_damaged(const struct lg_directory *directory, uint64_t offset, int64_t height,
			  const char *cause, struct lg_error *error)
{
	return lg_fail(error, LG_ECORRUPT,
		       "%s/" LG_BLOCKS_FILE ": damaged at byte %" PRIu64 ", height %" PRId64
		       ": %s; ledger-node --repair cuts it there",
		       directory->path, offset, height, cause);
}

bool lg_group_save(const struct lg_directory *directory, struct lg_group group,
		   struct lg_error *error)
{
	struct lg_buf bytes = { 0 };

	lg_put_u64(&bytes, group.start);
	lg_put_u64(&bytes, group.end);
	lg_put_u32(&bytes, lg_crc32c(lg_buf_span(&bytes)));
	bool saved = lg_directory_save(directory, LG_GROUP_FILE, lg_buf_span(&bytes), error);

	lg_buf_free(&bytes);
	return saved;
}

bool lg_group_covers(const struct lg_directory *directory, struct lg_group bytes, bool *covers,
		     struct lg_error *error)
{
	struct lg_buf file = { 0 };
	bool loaded = lg_directory_load(directory, LG_GROUP_FILE, GROUP_FILE_SIZE, &file, error);
	struct lg_reader reader = { .rest = lg_buf_span(&file) };
	uint64_t start = lg_read_u64(&reader);
	uint64_t end = lg_read_u64(&reader);
	uint32_t check = lg_read_u32(&reader);

	*covers = loaded && !reader.ran_out &&
		  check == lg_crc32c((struct lg_span){ file.p, GROUP_BOUNDS_SIZE }) &&
		  start <= bytes.start && bytes.end <= end;
	lg_buf_free(&file);
	return loaded || error->code == LG_EMISSING || error->code == LG_ECORRUPT;
}

static bool fill_window(struct lg_block_reader *reader, struct lg_error *error)
{
	struct lg_disk *disk = reader->directory->disk;

	reader->window.len = reader->ahead.len = 0;
	if (!disk->size(reader->file, &reader->size, error))
		return false;
	size_t len = LG_MIN(WINDOW_SIZE, lg_block_reader_torn_bytes(reader));

	if (len > 0 && !disk->read(reader->file, reader->offset,
				   lg_buf_extend(&reader->window, len), len, error))
		return false;
	reader->ahead = lg_buf_span(&reader->window);
	return true;
}

static enum lg_block_reader_step damaged(const struct lg_block_reader *reader, const char *cause,
					 struct lg_error *error)
{
	lg_block_log_damaged(reader->directory, reader->offset, reader->height + 1, cause, error);
	return LG_READER_FAILED;
}

static enum lg_block_reader_step take_block(struct lg_block_reader *reader,
					    const struct lg_record *record, struct lg_block *block,
					    struct lg_error *error)
{
	enum lg_rule rule = lg_block_decode(record->block, block);
	struct lg_error cause;

	if (rule == LG_VALID && block->header.height != reader->height + 1)
		rule = LG_RULE_BLOCK_HEIGHT;
	if (!lg_rule_holds(rule, &cause))
		return damaged(reader, cause.text, error);
	reader->ahead = lg_span_after(reader->ahead, record->size);
	reader->offset += record->size;
	reader->height++;
	return LG_READER_BLOCK;
}

enum lg_block_reader_step lg_block_reader_next(struct lg_block_reader *reader,
					       struct lg_block *block, struct lg_error *error)
{
	struct lg_record record;
	enum lg_record_verdict verdict = lg_record_judge(reader->ahead, &record);

	/* The window may end inside the record, or a node may have changed the tail since. */
	if (verdict != LG_RECORD_GOOD) {
		if (!fill_window(reader, error))
			return LG_READER_FAILED;
		verdict = lg_record_judge(reader->ahead, &record);
	}
	if (verdict == LG_RECORD_GOOD)
		return take_block(reader, &record, block, error);

	struct lg_group tail = { reader->offset, reader->size };
	bool is_torn = verdict == LG_RECORD_UNFINISHED;

	if (verdict == LG_RECORD_BROKEN &&
	    !lg_group_covers(reader->directory, tail, &is_torn, error))
		return LG_READER_FAILED;
	return is_torn ? LG_READER_END : damaged(reader, record.fault, error);
}

uint64_t lg_block_reader_offset(const struct lg_block_reader *reader)
{
	return reader->offset;
}

uint64_t lg_block_reader_torn_bytes(const struct lg_block_reader *reader)
{
	return reader->size > reader->offset ? reader->size - reader->offset : 0;
}
