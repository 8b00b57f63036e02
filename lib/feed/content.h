/* What an entry says: a map with a type, a timestamp, and any other members. */
#pragma once

#include "feed/entry.h"

#define LG_FEED_MAX_TYPE 64

/* It points into its bytes, whose other members lg_cbor_member finds. */
struct lg_feed_content {
	struct lg_span bytes;
	struct lg_span type;
	uint64_t timestamp;
	size_t attachment_count;
	struct lg_feed_blob attachments[LG_FEED_MAX_ATTACHMENTS];
};

/* `error` may be NULL. */
LG_MUST_USE bool lg_feed_content_decode(struct lg_span bytes, struct lg_feed_content *content,
					struct lg_error *error);

static inline bool lg_feed_content_is(const struct lg_feed_content *content, const char *type)
{
	return lg_span_equal(content->type, lg_span_text(type));
}

/* A map with the two members that all content has. Add to it, and end with lg_put_cbor_map. */
struct lg_cbor_map lg_feed_content_begin(const char *type, uint64_t timestamp);
/* Lists the payload's attachments, if it has any. */
void lg_feed_content_attach(struct lg_cbor_map *map, enum lg_digest_alg alg,
			    const struct lg_feed_payload *payload);

enum lg_feed_payload_verdict {
	LG_PAYLOAD_GOOD,   /* *content is filled */
	LG_PAYLOAD_ABSENT, /* the content was left out */
	LG_PAYLOAD_VOID,   /* the author signed bad content: the entry stands, without it */
	LG_PAYLOAD_FORGED, /* the sender's fault: refuse the frame */
};

/*
 * Checks a payload against its entry's hashes, and takes out of it whatever must not be delivered.
 * The last two verdicts fill the error.
 */
LG_MUST_USE enum lg_feed_payload_verdict lg_feed_payload_check(const struct lg_feed_entry *entry,
							       struct lg_feed_payload *payload,
							       struct lg_feed_content *content,
							       struct lg_error *error);

/* Whether the payload has every attachment that its content lists. */
bool lg_feed_payload_is_complete(const struct lg_feed_payload *payload,
				 const struct lg_feed_content *content);
