/* Reads, appends and recovers the records of feed.log. ledgerkit-feed(5) gives the layout. */
#include "feed/log.h"

#include <sodium.h>

#define MAGIC "LGFEED01"
#define CHECKSUM_SIZE 8
/*
 * A mark in the header says how much of the log is durable. There are two, written in turn, so that
 * one is whole whenever the power fails.
 */
#define MARKS 2
#define MARK_SIZE 16
#define FIRST_MARK (LG_FEED_LOG_START - MARKS * MARK_SIZE)
#define RECORD_HEAD_SIZE 5
#define LONGEST_BODY (sizeof(struct lg_digest) + LG_FEED_MAX_BLOB)

uint64_t lg_feed_checksum(struct lg_span bytes)
{
	static const uint8_t key[crypto_shorthash_KEYBYTES];
	uint8_t sum[crypto_shorthash_BYTES];

	crypto_shorthash(sum, bytes.p, bytes.len, key);
	return lg_load_be(sum, sizeof sum);
}

static void put_mark(struct lg_buf *buf, uint64_t durable)
{
	lg_put_u64(buf, durable);
	lg_put_u64(buf,
		   lg_feed_checksum(lg_span_after(lg_buf_span(buf), buf->len - sizeof durable)));
}

static bool read_header(struct lg_feed_log *log, struct lg_error *error)
{
	uint8_t header[LG_FEED_LOG_START] = { 0 };
	struct lg_reader reader = { .rest = LG_SPAN_OF(header) };

	if (!log->disk->read(log->file, 0, header, LG_MIN(sizeof header, log->end), error))
		return false;
	if (!lg_span_equal(lg_read_span(&reader, strlen(MAGIC)), lg_span_text(MAGIC)))
		return lg_fail(error, LG_ECONFIG, "%s: not a feed's log that this release reads",
			       log->path);
	lg_read_into(&reader, &log->cap, sizeof log->cap);
	for (unsigned mark = 0; mark < MARKS; mark++) {
		struct lg_span length = lg_read_span(&reader, sizeof log->durable);
		uint64_t durable = lg_load_be(length.p, length.len);

		if (lg_read_u64(&reader) == lg_feed_checksum(length) && durable > log->durable) {
			log->durable = durable;
			log->next_mark = (mark + 1) % MARKS;
		}
	}
	/* A writer may have gone on since we took the size. */
	if (!log->disk->size(log->file, &log->end, error))
		return false;
	if (log->durable == 0 || log->durable > log->end)
		return lg_fail(error, LG_ECORRUPT, "%s: its tail is lost, or its header is damaged",
			       log->path);
	return true;
}

bool lg_feed_log_open(struct lg_feed_log *log, struct lg_disk *disk, const char *path,
		      bool writable, struct lg_error *error)
{
	*log = (struct lg_feed_log){ .disk = disk, .path = path, .is_writable = writable };
	log->file = disk->open(disk, path, LG_OPEN_READ, error);
	if (log->file != NULL && writable) {
		disk->close(log->file);
		log->file = disk->open(disk, path, LG_OPEN_UPDATE, error);
	}
	return log->file != NULL && disk->size(log->file, &log->end, error) &&
	       read_header(log, error);
}

bool lg_feed_log_create(struct lg_feed_log *log, struct lg_disk *disk, const char *path,
			const struct lg_feed_cap *cap, struct lg_error *error)
{
	*log = (struct lg_feed_log){ .disk = disk, .path = path, .is_writable = true, .cap = *cap };
	lg_put_text(&log->scratch, MAGIC);
	lg_put(&log->scratch, cap, sizeof *cap);
	for (unsigned mark = 0; mark < MARKS; mark++)
		put_mark(&log->scratch, LG_FEED_LOG_START);
	log->end = log->scratch.len;
	log->file = disk->open(disk, path, LG_OPEN_EMPTY, error);
	return log->file != NULL && disk->write(log->file, 0, lg_buf_span(&log->scratch), error);
}

void lg_feed_log_close(struct lg_feed_log *log)
{
	if (log->file != NULL)
		log->disk->close(log->file);
	lg_buf_free(&log->scratch);
	*log = (struct lg_feed_log){ 0 };
}

static bool damaged(const struct lg_feed_log *log, uint64_t offset, struct lg_error *error)
{
	return lg_fail(error, LG_ECORRUPT, "%s: the record at byte %" PRIu64 " is damaged",
		       log->path, offset);
}

bool lg_feed_log_peek(struct lg_feed_log *log, uint64_t offset, struct lg_feed_record *record,
		      struct lg_error *error)
{
	uint8_t head[RECORD_HEAD_SIZE];

	if (offset > log->end || log->end - offset < sizeof head)
		return damaged(log, offset, error);
	if (!log->disk->read(log->file, offset, head, sizeof head, error))
		return false;
	*record = (struct lg_feed_record){
		.kind = head[0],
		.body_offset = offset + sizeof head,
		.body.len = lg_load_be(head + 1, sizeof(uint32_t)),
	};
	record->next_offset = record->body_offset + record->body.len + CHECKSUM_SIZE;
	/* Every kind holds at least a digest. */
	if (record->body.len < sizeof(struct lg_digest) || record->body.len > LONGEST_BODY ||
	    record->next_offset > log->end)
		return damaged(log, offset, error);
	return true;
}

bool lg_feed_log_read(struct lg_feed_log *log, uint64_t offset, struct lg_feed_record *record,
		      struct lg_error *error)
{
	if (!lg_feed_log_peek(log, offset, record, error))
		return false;

	size_t checked = RECORD_HEAD_SIZE + record->body.len;

	log->scratch.len = 0;

	uint8_t *bytes = lg_buf_extend(&log->scratch, checked + CHECKSUM_SIZE);

	if (!log->disk->read(log->file, offset, bytes, log->scratch.len, error))
		return false;
	record->body.p = bytes + RECORD_HEAD_SIZE;
	return lg_load_be(bytes + checked, CHECKSUM_SIZE) ==
		       lg_feed_checksum((struct lg_span){ bytes, checked }) ||
	       damaged(log, offset, error);
}

/* Fails if the file was deleted, replaced or cut since it was opened. */
static bool is_in_place(struct lg_feed_log *log, struct lg_error *error)
{
	uint64_t size;

	return log->disk->check_name(log->file, error) &&
	       log->disk->size(log->file, &size, error) &&
	       (size >= log->end ||
		lg_fail(error, LG_ECORRUPT, "%s: was cut while in use", log->path));
}

bool lg_feed_log_append(struct lg_feed_log *log, enum lg_feed_record_kind kind,
			struct lg_span first, struct lg_span second, struct lg_error *error)
{
	struct lg_buf *record = &log->scratch;

	/* If someone has cut the file, a write at our end would fill the gap with zeros. */
	if (log->end == log->durable && !is_in_place(log, error))
		return false;
	record->len = 0;
	lg_put_u8(record, (uint8_t)kind);
	lg_put_u32(record, (uint32_t)(first.len + second.len));
	lg_put_span(record, first);
	lg_put_span(record, second);
	lg_put_u64(record, lg_feed_checksum(lg_buf_span(record)));
	if (!log->disk->write(log->file, log->end, lg_buf_span(record), error))
		return false;
	log->end += record->len;
	return true;
}

bool lg_feed_log_sync(struct lg_feed_log *log, struct lg_error *error)
{
	uint64_t mark_offset = FIRST_MARK + log->next_mark * MARK_SIZE;

	if (!log->disk->sync(log->file, error) || !is_in_place(log, error))
		return false;
	/* The mark may lag: whole records beyond it are kept too. */
	log->durable = log->end;
	log->next_mark = (log->next_mark + 1) % MARKS;
	log->scratch.len = 0;
	put_mark(&log->scratch, log->durable);
	return log->disk->write(log->file, mark_offset, lg_buf_span(&log->scratch), error);
}

/*
 * Finds where the whole records end. After a failed sync the kernel may show bytes that it will
 * never save, so a writer writes those beyond the mark again.
 */
static bool find_end(struct lg_feed_log *log, struct lg_error *error)
{
	struct lg_feed_record record;
	uint64_t offset = log->durable;

	for (; offset < log->end; offset = record.next_offset) {
		if (!lg_feed_log_read(log, offset, &record, error)) {
			if (error->code != LG_ECORRUPT)
				return false;
			break;
		}
		if (log->is_writable &&
		    !log->disk->write(log->file, offset, lg_buf_span(&log->scratch), error))
			return false;
	}
	log->end = offset;
	return true;
}

bool lg_feed_log_recover(struct lg_feed_log *log, struct lg_error *error)
{
	if (log->end == log->durable)
		return true;
	if (!find_end(log, error))
		return false;
	/* A reader syncs too, or it might pass on an entry that its author loses in a power cut. */
	if (!log->is_writable)
		return log->disk->sync(log->file, error);
	return log->disk->truncate(log->file, log->end, error) && lg_feed_log_sync(log, error);
}

bool lg_feed_log_salvage(struct lg_feed_log *log, struct lg_error *error)
{
	uint64_t end = log->end;

	return is_in_place(log, error) && lg_feed_log_recover(log, error) &&
	       (log->end == end ||
		lg_fail(error, LG_EIO, "%s: the disk has lost records that it took", log->path));
}
