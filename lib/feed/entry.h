/*
 * An entry of a feed. It signs the hash of its content and two links: the backlink to the entry
 * before it, and the lipmaalink, which skips further back, so that a short path leads from any
 * entry to entry 1. Content and attachments, the payload, may travel with it or be left out.
 */
#pragma once

#include "feed/crypto.h"

#define LG_FEED_VERSION 1
#define LG_FEED_MAX_CONTENT 65536
#define LG_FEED_MAX_ATTACHMENTS 64
#define LG_FEED_MAX_BLOB (16 * LG_MIB)
/* Of the attachments in one frame, together. Larger ones are fetched by hash. */
#define LG_FEED_MAX_INLINE (512 * LG_KIB)

/* Other values are kept and relayed, and every odd one ends the feed. */
enum lg_feed_status { LG_FEED_ORDINARY, LG_FEED_END };

/* The largest number of the spine (1, 4, 13, 40, ...) below 2^53. */
#define LG_FEED_MAX_SEQNO UINT64_C(8338590849833284)

/* The spine has 34 numbers, and a path takes at most six steps for each. */
#define LG_FEED_MAX_PATH 256

struct lg_seqnos {
	size_t count;
	uint64_t at[LG_FEED_MAX_PATH];
};

/* The entry that `seqno` skips to, or 0 for entry 1. All seqnos are 1 to LG_FEED_MAX_SEQNO. */
uint64_t lg_lipmaa(uint64_t seqno);

/* The shortest chain of links from `newer` down to `older`, with both ends. */
void lg_lipmaa_path(uint64_t newer, uint64_t older, struct lg_seqnos *path);

/*
 * The pool of an entry, in rising order: its path to entry 1, and the path to it from the next
 * number of the spine. The pools of two entries hold the path between them.
 */
void lg_lipmaa_pool(uint64_t seqno, struct lg_seqnos *pool);
/* The lowest member of that pool that is at least `min`, or 0. */
uint64_t lg_lipmaa_pool_from(uint64_t seqno, uint64_t min);

/* Zeroed, it is no link. */
struct lg_feed_link {
	struct lg_digest id;
	uint64_t seqno;
};

bool lg_feed_link_equal(const struct lg_feed_link *a, const struct lg_feed_link *b);
struct lg_feed_link lg_feed_link_read(struct lg_cbor *reader);
void lg_put_feed_link(struct lg_buf *buf, const struct lg_feed_link *link);

struct lg_feed_entry {
	struct lg_feed_link backlink;
	struct lg_feed_link lipmaalink; /* none where it would repeat the backlink */
	struct lg_feed_blob content_hash;
	uint8_t status;
	struct lg_feed_key author;
	struct lg_feed_signature signature;

	/* Set by reading and signing, and ignored by encoding. */
	struct lg_feed_link self;
};

/* Borrowed. A span whose pointer is NULL was left out, as are all beyond the count. */
struct lg_feed_payload {
	struct lg_span content;
	size_t attachment_count; /* 0, or as many as the content lists */
	struct lg_span attachments[LG_FEED_MAX_ATTACHMENTS];
};

/*
 * Checks the encoding, the ranges and what binds the unsigned fields, but no hash or signature.
 * With NULL for `payload`, the entry must have none.
 */
void lg_feed_entry_read(struct lg_cbor *reader, struct lg_feed_entry *entry,
			struct lg_feed_payload *payload);
/* `payload` may be NULL. */
void lg_put_feed_entry(struct lg_buf *buf, const struct lg_feed_entry *entry,
		       const struct lg_feed_payload *payload);

/* Fills in the author, the signature and `self`. */
void lg_feed_entry_sign(struct lg_feed_entry *entry, const struct lg_feed_cap *cap,
			const struct lg_feed_signer *signer);
/* Fails with LG_EINVALID. */
LG_MUST_USE bool lg_feed_entry_verify(const struct lg_feed_entry *entry,
				      const struct lg_feed_cap *cap, struct lg_error *error);

static inline bool lg_feed_entry_ends(const struct lg_feed_entry *entry)
{
	return entry->status % 2 == 1;
}

/* The link that leads to lg_lipmaa of the entry's seqno, whichever of the two that is. */
static inline const struct lg_feed_link *lg_feed_entry_skip_link(const struct lg_feed_entry *entry)
{
	return entry->lipmaalink.seqno != 0 ? &entry->lipmaalink : &entry->backlink;
}

/* The lowest seqno at which two entries of one author prove a fork, or 0 if they prove none. */
uint64_t lg_feed_fork_between(const struct lg_feed_entry *a, const struct lg_feed_entry *b);

/* The lower of two such results. */
static inline uint64_t lg_feed_lower_fork(uint64_t a, uint64_t b)
{
	return a == 0 || (b != 0 && b < a) ? b : a;
}

/*
 * A trail is the path from a feed's newest entry to entry 1. Links never cross, so a later entry
 * can skip only to these, and a writer or a reader in order need remember no others. Zeroed, it is
 * the trail of an empty feed.
 */
struct lg_feed_trail {
	size_t count;
	struct lg_feed_link steps[LG_FEED_MAX_PATH]; /* from entry 1 up */
	bool ended;
};

/* Both give no link if there is no such entry. */
struct lg_feed_link lg_feed_trail_head(const struct lg_feed_trail *trail);
struct lg_feed_link lg_feed_trail_find(const struct lg_feed_trail *trail, uint64_t seqno);

/* The entry must be newer than the head, and skip to an entry of the trail unless it is entry 1. */
void lg_feed_trail_extend(struct lg_feed_trail *trail, const struct lg_feed_entry *entry);
