#include "feed/digest.h"

#include <nettle/sha2.h>
#include <sodium.h>
#include <stdio.h>

#include "base/text.h"

static const char *const prefixes[] = { [LG_BLAKE2B] = "blake2b:", [LG_SHA256] = "sha256:" };

struct lg_digest lg_digest_of(enum lg_digest_alg alg, struct lg_span bytes)
{
	struct lg_digest digest = { .alg = (uint8_t)alg };
	struct sha256_ctx sha256;

	if (alg == LG_BLAKE2B) {
		crypto_generichash(digest.bytes, sizeof digest.bytes, bytes.p, bytes.len, NULL, 0);
		return digest;
	}
	sha256_init(&sha256);
	sha256_update(&sha256, bytes.len, bytes.p);
	sha256_digest(&sha256, sizeof digest.bytes, digest.bytes);
	return digest;
}

bool lg_digest_matches(const struct lg_digest *digest, struct lg_span bytes)
{
	struct lg_digest actual = lg_digest_of(digest->alg, bytes);

	return lg_digest_equal(digest, &actual);
}

struct lg_digest lg_digest_read(struct lg_cbor *reader)
{
	uint64_t alg = lg_cbor_uint(reader, 0, UINT64_MAX, "a hash algorithm");
	struct lg_digest digest = { .alg = (uint8_t)alg };

	if (alg != LG_BLAKE2B && alg != LG_SHA256)
		lg_cbor_refuse(reader, "hash algorithm %" PRIu64 " is unsupported", alg);
	lg_cbor_into(reader, digest.bytes, sizeof digest.bytes, "a digest");
	return digest;
}

void lg_put_digest(struct lg_buf *buf, const struct lg_digest *digest)
{
	lg_put_cbor_uint(buf, digest->alg);
	lg_put_cbor_bytes(buf, LG_SPAN_OF(digest->bytes));
}

struct lg_digest_text lg_digest_text(const struct lg_digest *digest)
{
	struct lg_digest_text out;

	snprintf(out.text, sizeof out.text, "%s%s", prefixes[digest->alg], LG_HEX(digest->bytes));
	return out;
}

bool lg_digest_parse(const char *text, struct lg_digest *digest)
{
	for (digest->alg = LG_BLAKE2B; digest->alg <= LG_SHA256; digest->alg++) {
		size_t len = strlen(prefixes[digest->alg]);

		if (strncasecmp(text, prefixes[digest->alg], len) == 0)
			return lg_hex_parse(lg_span_text(text + len), digest->bytes,
					    sizeof digest->bytes);
	}
	return false;
}

struct lg_feed_blob lg_feed_blob_of(enum lg_digest_alg alg, struct lg_span bytes)
{
	return (struct lg_feed_blob){ lg_digest_of(alg, bytes), bytes.len };
}

struct lg_feed_blob lg_feed_blob_read(struct lg_cbor *reader, uint64_t least, uint64_t most)
{
	struct lg_feed_blob blob;

	lg_cbor_array(reader, 3, 3, "a blob's name");
	blob.digest = lg_digest_read(reader);
	blob.size = lg_cbor_uint(reader, least, most, "a blob's size");
	return blob;
}

void lg_put_feed_blob(struct lg_buf *buf, const struct lg_feed_blob *blob)
{
	lg_put_cbor_array(buf, 3);
	lg_put_digest(buf, &blob->digest);
	lg_put_cbor_uint(buf, blob->size);
}
