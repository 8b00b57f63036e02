/* The hashes of feeds. Each names its algorithm, so that a feed can change it at any entry. */
#pragma once

#include "feed/cbor.h"

enum lg_digest_alg { LG_BLAKE2B = 1, LG_SHA256 = 2 };

struct lg_digest {
	uint8_t alg;
	uint8_t bytes[32];
};

struct lg_digest lg_digest_of(enum lg_digest_alg alg, struct lg_span bytes);
bool lg_digest_matches(const struct lg_digest *digest, struct lg_span bytes);

static inline bool lg_digest_equal(const struct lg_digest *a, const struct lg_digest *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

/* The two items alg and digest, which are part of several arrays. */
struct lg_digest lg_digest_read(struct lg_cbor *reader);
void lg_put_digest(struct lg_buf *buf, const struct lg_digest *digest);

/* "blake2b:HEX" or "sha256:HEX". */
struct lg_digest_text {
	char text[80];
};
struct lg_digest_text lg_digest_text(const struct lg_digest *digest);
LG_MUST_USE bool lg_digest_parse(const char *text, struct lg_digest *digest);

/* Content or an attachment, by the hash and size of its plain bytes. */
struct lg_feed_blob {
	struct lg_digest digest;
	uint64_t size;
};

struct lg_feed_blob lg_feed_blob_of(enum lg_digest_alg alg, struct lg_span bytes);
struct lg_feed_blob lg_feed_blob_read(struct lg_cbor *reader, uint64_t least, uint64_t most);
void lg_put_feed_blob(struct lg_buf *buf, const struct lg_feed_blob *blob);
