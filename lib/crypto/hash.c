/* One hash at a time. It is apart from the hasher, so that ledger-signer need not link GnuTLS. */
#include "crypto/hash.h"

#include <nettle/sha2.h>

struct lg_hash lg_hash_of(struct lg_span bytes)
{
	return lg_hash_of_parts(&bytes, 1);
}

struct lg_hash lg_hash_take(struct lg_buf *buf)
{
	struct lg_hash hash = lg_hash_of(lg_buf_span(buf));

	lg_buf_free(buf);
	return hash;
}

struct lg_hash lg_hash_of_parts(const struct lg_span *parts, size_t count)
{
	struct sha512_ctx context;
	struct lg_hash hash;

	sha512_init(&context);
	for (size_t i = 0; i < count; i++)
		sha512_update(&context, parts[i].len, parts[i].p);
	sha512_digest(&context, sizeof hash.bytes, hash.bytes);
	return hash;
}
