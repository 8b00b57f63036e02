/* What the files of the store share: store.c keeps it on disk, and the others use it. */
#pragma once

#include "feed/index.h"
#include "feed/log.h"
#include "feed/store.h"

struct lg_feed_store {
	struct lg_disk *disk;
	char *path;
	struct lg_file *lock; /* NULL for a reader */
	size_t pending_keys;
	struct lg_feed_log log;
	struct lg_feed_index index;

	struct lg_feed_checkpoint now;
	struct lg_feed_summary summary;
	bool has_voucher;
	struct lg_same_as voucher;

	struct lg_error failure; /* its code is LG_OK while all is well */
};

static inline bool lg_feed_store_is_sound(const struct lg_feed_store *store)
{
	return store->failure.code == LG_OK;
}

/* The offset of the newest record under the key, or 0. */
uint64_t lg_feed_store_locate(struct lg_feed_store *store, enum lg_feed_index_kind kind,
			      struct lg_span key);
/* Reads the `count` entries of the record at `offset`. False for offset 0. */
bool lg_feed_store_entries_at(struct lg_feed_store *store, uint64_t offset,
			      struct lg_feed_entry *entries, size_t count);
/* Appends a record, and notes it in the index and the summary. */
void lg_feed_store_record(struct lg_feed_store *store, enum lg_feed_record_kind kind,
			  struct lg_span first, struct lg_span second);

struct lg_seqno_key {
	uint8_t bytes[sizeof(uint64_t)];
};

static inline struct lg_seqno_key lg_seqno_key(uint64_t seqno)
{
	struct lg_seqno_key key;

	lg_store_be(key.bytes, sizeof key.bytes, seqno);
	return key;
}
