/* What an entry says: a CBOR map with a type, a timestamp, and any other members. */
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

enum lg_payload_verdict {
	LG_PAYLOAD_GOOD,   /* *content is filled */
	LG_PAYLOAD_ABSENT, /* the content was left out */
	LG_PAYLOAD_VOID,   /* the author signed bad content: the entry stands, without it */
	LG_PAYLOAD_FORGED, /* the sender's fault: refuse the frame */
};

/*
 * Checks a payload against its entry's hashes, and takes out of it whatever must not be delivered.
 * The last two verdicts fill the error.
 */
LG_MUST_USE enum lg_payload_verdict lg_feed_payload_check(const struct lg_feed_entry *entry,
							  struct lg_feed_payload *payload,
							  struct lg_feed_content *content,
							  struct lg_error *error);

/* Whether the payload has every attachment that its content lists. */
bool lg_feed_payload_is_complete(const struct lg_feed_payload *payload,
				 const struct lg_feed_content *content);

/* A payload that owns its bytes. Zeroed, it is empty. */
struct lg_owned_payload {
	struct lg_feed_payload payload;
	struct lg_buf content;
	struct lg_buf attachments[LG_FEED_MAX_ATTACHMENTS];
};

void lg_owned_payload_free(struct lg_owned_payload *owned);

/* Type same-as, by which an older key vouches for a feed. It counts only in entry 1. */

#define LG_FEED_SAME_AS "same-as"

struct lg_same_as {
	struct lg_feed_key key;	  /* the older one */
	struct lg_feed_link last; /* of the older feed; none if its key merely vouches */
	bool is_journal;	  /* the feed says that it is the journal of that key's node */
};

/* The content of entry 1 of `author`'s feed, for a draft. `older` is the secret of voucher->key. */
struct lg_cbor_map lg_same_as_content(const struct lg_same_as *voucher,
				      const struct lg_feed_signer *older,
				      const struct lg_feed_key *author,
				      const struct lg_feed_cap *cap, uint64_t timestamp);

/* Whether the content is a same-as whose proof holds. A bad proof leaves the entry valid. */
LG_MUST_USE bool lg_same_as_proved(const struct lg_feed_entry *entry,
				   const struct lg_feed_content *content,
				   const struct lg_feed_cap *cap, struct lg_same_as *voucher);
/* The same for a payload that has not been checked against its entry. */
LG_MUST_USE bool lg_payload_proves_same_as(const struct lg_feed_entry *entry,
					   struct lg_feed_payload payload,
					   const struct lg_feed_cap *cap,
					   struct lg_same_as *voucher);

/*
 * Type private: other content in a box that only its recipients can open, and that opens only in
 * the entry it was made for. It shows how many recipients there are, but not who they are.
 */

#define LG_FEED_PRIVATE "private"
#define LG_FEED_MAX_RECIPIENTS 16

/* An X25519 public key. */
struct lg_recipient {
	uint8_t bytes[32];
};

/* An X25519 key pair. Wipe it with sodium_memzero. */
struct lg_opener {
	struct lg_recipient key;
	uint8_t secret[32];
};

/* Takes "x25519:HEX", or an Ed25519 key. Fails with LG_ECONFIG. */
LG_MUST_USE bool lg_recipient_parse(const char *text, struct lg_recipient *recipient,
				    struct lg_error *error);

/* The signer must be of kind LG_ED25519. */
void lg_opener_from_signer(struct lg_opener *opener, const struct lg_feed_signer *signer);
void lg_opener_from_secret(struct lg_opener *opener, const uint8_t secret[32]);

struct lg_audience {
	struct lg_recipient recipients[LG_FEED_MAX_RECIPIENTS];
	size_t count;
	lg_random_fill *random;
};

/* The entry that a box belongs to. */
struct lg_box_place {
	const struct lg_feed_key *author;
	uint64_t seqno;
};

/*
 * Wraps a payload, whose content must not list its attachments, for an audience of at least one.
 * Fails with LG_EINVALID if the content may not be wrapped. Free *outer either way.
 */
LG_MUST_USE bool lg_private_wrap(const struct lg_feed_payload *inner,
				 const struct lg_audience *audience, struct lg_box_place place,
				 enum lg_digest_alg alg, struct lg_owned_payload *outer,
				 struct lg_error *error);

/*
 * Opens private content, and those of its attachments that are there. Fails with LG_ECONFIG if the
 * opener is not a recipient, and otherwise with LG_EINVALID. Free *inner either way.
 */
LG_MUST_USE bool lg_private_open(const struct lg_feed_payload *outer,
				 const struct lg_opener *opener, struct lg_box_place place,
				 struct lg_owned_payload *inner, struct lg_feed_content *content,
				 struct lg_error *error);
