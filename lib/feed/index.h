/*
 * feed.index: a hash table on disk from keys to offsets in the log, so that a store's memory does
 * not grow with its feed. What was put since the last flush is in memory, and is found again by
 * reading the log from `covered`. A file that is missing or torn is simply an empty index.
 */
#pragma once

#include "base/containers.h"
#include "base/disk.h"
#include "feed/crypto.h"

/* What the store knew when the log was `covered` bytes long. */
struct lg_feed_checkpoint {
	uint64_t covered;
	uint64_t head;	      /* the highest seqno held */
	uint64_t whole;	      /* entries 1 to this are held, and perhaps more */
	uint64_t fork_offset; /* of the proof, or 0 */
};

struct lg_feed_index {
	struct lg_disk *disk;
	struct lg_file *file; /* NULL while there is none */
	const char *path;     /* borrowed */
	uint8_t salt[16];     /* so that an author cannot choose keys that collide */
	uint64_t capacity, count;
	struct lg_feed_checkpoint checkpoint;
	struct lg_map pending;
};

enum lg_feed_index_kind { LG_BY_SEQNO, LG_BY_ID, LG_BY_BLOB };

/* A file that covers more than `log_size` is ignored. Close the index even if this fails. */
LG_MUST_USE bool lg_feed_index_open(struct lg_feed_index *index, struct lg_disk *disk,
				    const char *path, bool writable, uint64_t log_size,
				    lg_random_fill *random, struct lg_error *error);
void lg_feed_index_close(struct lg_feed_index *index);

/* *offset is 0 if the key was never put. */
LG_MUST_USE bool lg_feed_index_get(const struct lg_feed_index *index, enum lg_feed_index_kind kind,
				   struct lg_span key, uint64_t *offset, struct lg_error *error);
/* In place of any earlier offset. */
void lg_feed_index_put(struct lg_feed_index *index, enum lg_feed_index_kind kind,
		       struct lg_span key, uint64_t offset);

/* The log must be durable as far as the checkpoint covers it. */
LG_MUST_USE bool lg_feed_index_flush(struct lg_feed_index *index,
				     const struct lg_feed_checkpoint *checkpoint,
				     struct lg_error *error);
