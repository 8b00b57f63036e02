/*
 * feed.log holds all the data of a store: a header, then checksummed records that are only
 * appended. The header says how much is durable, so that damage can be told from a torn write.
 */
#pragma once

#include "base/disk.h"
#include "feed/entry.h"

#define LG_FEED_LOG_START 72

enum lg_feed_record_kind {
	LG_RECORD_ENTRY = 1, /* an entry without its payload */
	LG_RECORD_BLOB,	     /* a digest, then its bytes */
	LG_RECORD_REMOVAL,   /* a digest */
	LG_RECORD_FORK,	     /* two entries */
};

struct lg_feed_log {
	struct lg_disk *disk;
	struct lg_file *file;
	const char *path; /* borrowed */
	bool is_writable;
	struct lg_feed_cap cap;
	uint64_t end;	  /* on opening, the file's size */
	uint64_t durable; /* this many bytes are known to be on the disk */
	unsigned next_mark;
	struct lg_buf scratch;
};

struct lg_feed_record {
	enum lg_feed_record_kind kind;
	uint64_t body_offset, next_offset;
	struct lg_span body; /* until the log's next call */
};

/* Close the log whether these succeed or not. A new one is durable after its first sync. */
LG_MUST_USE bool lg_feed_log_open(struct lg_feed_log *log, struct lg_disk *disk, const char *path,
				  bool writable, struct lg_error *error);
LG_MUST_USE bool lg_feed_log_create(struct lg_feed_log *log, struct lg_disk *disk, const char *path,
				    const struct lg_feed_cap *cap, struct lg_error *error);
void lg_feed_log_close(struct lg_feed_log *log);

/* LG_ECORRUPT unless a whole record starts at `offset`. */
LG_MUST_USE bool lg_feed_log_read(struct lg_feed_log *log, uint64_t offset,
				  struct lg_feed_record *record, struct lg_error *error);
/* The same without the checksum, for a large blob: only body.len is set. */
LG_MUST_USE bool lg_feed_log_peek(struct lg_feed_log *log, uint64_t offset,
				  struct lg_feed_record *record, struct lg_error *error);

/* After opening: moves `end` back to the last whole record. A writer cuts off what follows. */
LG_MUST_USE bool lg_feed_log_recover(struct lg_feed_log *log, struct lg_error *error);
/* After a failed write or sync: makes every record that was appended durable, or fails. */
LG_MUST_USE bool lg_feed_log_salvage(struct lg_feed_log *log, struct lg_error *error);

/* The body is the two parts joined; they must not point into this log. */
LG_MUST_USE bool lg_feed_log_append(struct lg_feed_log *log, enum lg_feed_record_kind kind,
				    struct lg_span first, struct lg_span second,
				    struct lg_error *error);
/* Also fails if the file was deleted, replaced or cut since it was opened. */
LG_MUST_USE bool lg_feed_log_sync(struct lg_feed_log *log, struct lg_error *error);

/* SipHash-2-4 under a key of zeros, as the store's files use it. */
uint64_t lg_feed_checksum(struct lg_span bytes);
