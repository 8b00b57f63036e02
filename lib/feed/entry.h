/* An entry of a feed, and the content and attachments that may travel with it. */
#pragma once

#include "feed/digest.h"
#include "feed/key.h"
#include "feed/lipmaa.h"

#define LG_FEED_VERSION 1
#define LG_FEED_MAX_CONTENT 65536
#define LG_FEED_MAX_ATTACHMENTS 64
#define LG_FEED_MAX_BLOB (16 * LG_MIB)
/* Of the attachments in one frame, together. Larger ones are fetched by hash. */
#define LG_FEED_MAX_INLINE (512 * LG_KIB)

/* Other values are kept and relayed, and every odd one ends the feed. */
enum lg_feed_status { LG_FEED_ORDINARY, LG_FEED_END };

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
