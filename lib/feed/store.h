/*
 * One feed in a directory, whole or sparse, with its content and any fork proof. It holds only
 * verified entries, and never deletes one. One thread at a time may use a store.
 *
 * After a disk error or damage a store finds nothing and takes nothing, and remembers why, so that
 * callers check once, with lg_feed_store_check or lg_feed_store_sync.
 */
#pragma once

#include "base/disk.h"
#include "feed/writer.h"

struct lg_feed_store_setup {
	struct lg_disk *disk;
	lg_random_fill *random;
	const char *path;
	/* Locks it, and mends a torn tail. Readers need no lock, and see it as it was opened. */
	bool writable;
	/* The store must be of this cap, and a writer makes a missing one. NULL takes any. */
	const struct lg_feed_cap *cap;
	/* How many keys of the index may wait in memory; 0 for the default. */
	size_t pending_keys;
};

struct lg_feed_store;

/*
 * NULL on failure: LG_EMISSING, LG_ELOCKED, LG_ECONFIG for another cap, or LG_ECORRUPT if anything
 * that was once durable is lost, in which case its author must never write to the feed again.
 */
struct lg_feed_store *lg_feed_store_open(const struct lg_feed_store_setup *setup,
					 struct lg_error *error);
/* What was not synced may be lost. Takes NULL too. */
void lg_feed_store_close(struct lg_feed_store *store);

LG_MUST_USE bool lg_feed_store_check(const struct lg_feed_store *store, struct lg_error *error);
/* An author must do this before any entry leaves, or a crash could make it fork its own feed. */
LG_MUST_USE bool lg_feed_store_sync(struct lg_feed_store *store, struct lg_error *error);
/* After a failure, tries to make durable every entry up to the summary's head. Then close it. */
LG_MUST_USE bool lg_feed_store_salvage(struct lg_feed_store *store, struct lg_error *error);

/* Reading */

struct lg_feed_summary {
	struct lg_feed_cap cap;
	struct lg_feed_key author; /* of kind 0 while the store is empty */
	struct lg_feed_entry head; /* zeroed if no entry is held */
	uint64_t fork;		   /* entries from here on are disputed; 0 if none are */
	struct lg_feed_entry proof[2];
	uint64_t revision; /* differs after every change */
};

const struct lg_feed_summary *lg_feed_store_summary(const struct lg_feed_store *store);

bool lg_feed_store_get(struct lg_feed_store *store, uint64_t seqno, struct lg_feed_entry *entry);
bool lg_feed_store_find(struct lg_feed_store *store, const struct lg_digest *id,
			struct lg_feed_entry *entry);
/* The first entry held from `from` on. */
bool lg_feed_store_next(struct lg_feed_store *store, uint64_t from, struct lg_feed_entry *entry);
uint64_t lg_feed_store_first_missing(struct lg_feed_store *store, uint64_t from);
/* What a writer needs to go on from the head. */
void lg_feed_store_trail(struct lg_feed_store *store, struct lg_feed_trail *trail);
/* The same-as that entry 1 proves. NULL if it proves none, or its content is not held. */
const struct lg_same_as *lg_feed_store_voucher(struct lg_feed_store *store);
/* Whether the key is the author of the feed, or vouches for it. */
bool lg_feed_store_is_by(struct lg_feed_store *store, const struct lg_feed_key *key);

/*
 * The entry's content, if it is held and keeps the rules, and as many of its attachments as
 * `attachment_bytes` allows; with 0, none. Free `owned` either way.
 */
bool lg_feed_store_payload(struct lg_feed_store *store, const struct lg_feed_entry *entry,
			   size_t attachment_bytes, struct lg_owned_payload *owned,
			   struct lg_feed_content *content);

enum lg_blob_state { LG_BLOB_ABSENT, LG_BLOB_HELD, LG_BLOB_REMOVED };

/* *size is set for one that is held. `size` may be NULL. */
enum lg_blob_state lg_feed_store_blob(struct lg_feed_store *store, const struct lg_digest *digest,
				      uint64_t *size);
/* Appends up to `max` bytes of a blob from `offset`, unchecked: the receiver checks the hash. */
bool lg_feed_store_slice(struct lg_feed_store *store, const struct lg_digest *digest,
			 uint64_t offset, size_t max, struct lg_buf *out);

/* Changing */

enum lg_feed_source {
	LG_FROM_PEER,	   /* what was removed stays out */
	LG_FROM_RESTORING, /* the user asked to have it again */
	LG_FROM_AUTHOR,	   /* just signed here, so its signature is not checked */
};

enum lg_entry_verdict {
	LG_ENTRY_NEW,
	LG_ENTRY_KNOWN,	   /* its payload was still taken */
	LG_ENTRY_DISPUTED, /* at or beyond a fork, perhaps one that it has just proved */
	LG_ENTRY_UNLINKED, /* authentic, but the entry that it skips to is not held */
	LG_ENTRY_REFUSED,  /* not authentic, by another author, or with a forged payload */
};

/* The first entry decides the author. The last three verdicts fill the error. */
enum lg_entry_verdict lg_feed_store_take(struct lg_feed_store *store,
					 const struct lg_feed_entry *entry,
					 const struct lg_feed_payload *payload,
					 enum lg_feed_source source, struct lg_error *error);
/* Composes the next entry of one's own feed and takes it. A disk's failure is only remembered. */
LG_MUST_USE bool lg_feed_store_write(struct lg_feed_store *store, struct lg_feed_writer *writer,
				     struct lg_feed_draft *draft, struct lg_error *error);
/* Keeps the proof of the lowest fork. Fails with LG_EINVALID if this is no proof. */
LG_MUST_USE bool lg_feed_store_take_proof(struct lg_feed_store *store,
					  const struct lg_feed_entry proof[2],
					  struct lg_error *error);
/* Whether lg_feed_store_take_blob would keep it. */
bool lg_feed_store_wants(struct lg_feed_store *store, const struct lg_digest *digest,
			 enum lg_feed_source source);
/* The bytes must match the digest, and be at most LG_FEED_MAX_BLOB. */
void lg_feed_store_take_blob(struct lg_feed_store *store, const struct lg_digest *digest,
			     struct lg_span bytes, enum lg_feed_source source);

/* Remembers the removal even if the blob was never held. True if it was. */
bool lg_feed_store_remove(struct lg_feed_store *store, const struct lg_digest *digest);
/* Writes the log anew without the bytes of what was removed. Afterwards, only close the store. */
LG_MUST_USE bool lg_feed_store_compact(struct lg_feed_store *store, struct lg_error *error);
