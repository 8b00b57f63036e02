/*
 * Content of type private: other content in a box that only its recipients can open, and that
 * opens only in the entry it was made for. It shows how many recipients there are, but not who.
 */
#pragma once

#include "feed/content.h"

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

/* A payload that owns its bytes. Zeroed, it is empty. */
struct lg_feed_parcel {
	struct lg_feed_payload payload;
	struct lg_buf content;
	struct lg_buf attachments[LG_FEED_MAX_ATTACHMENTS];
};

void lg_feed_parcel_free(struct lg_feed_parcel *parcel);

/*
 * Wraps a payload, whose content must not list its attachments, for an audience of at least one.
 * Fails with LG_EINVALID if the content may not be wrapped. Free *outer either way.
 */
LG_MUST_USE bool lg_private_wrap(const struct lg_feed_payload *inner,
				 const struct lg_audience *audience, struct lg_box_place place,
				 enum lg_digest_alg alg, struct lg_feed_parcel *outer,
				 struct lg_error *error);

/*
 * Opens private content, and those of its attachments that are there. Fails with LG_ECONFIG if the
 * opener is not a recipient, and otherwise with LG_EINVALID. Free *inner either way.
 */
LG_MUST_USE bool lg_private_open(const struct lg_feed_payload *outer,
				 const struct lg_opener *opener, struct lg_box_place place,
				 struct lg_feed_parcel *inner, struct lg_feed_content *content,
				 struct lg_error *error);
