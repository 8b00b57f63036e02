/* Certificates, blocks and batches. What is decoded points into the bytes it came from. */
#pragma once

#include "wire/tx.h"

#define LG_MAX_VALIDATORS 1000
#define LG_BLOCK_MAX_TXS 1000
#define LG_BLOCK_MAX_SIZE 355322
#define LG_HEADER_SIZE 308
#define LG_BATCH_MAX_BLOCKS 16

/* A precommit as a certificate holds it. This is also its encoding. */
struct lg_endorsement {
	struct lg_key signer;
	struct lg_signature signature;
};

/* Zeroed, it is the empty certificate. */
struct lg_certificate {
	int32_t view;
	uint16_t count;
	const struct lg_endorsement *entries;
};

LG_MUST_USE enum lg_rule lg_certificate_decode(struct lg_span bytes, struct lg_certificate *out);
void lg_put_certificate(struct lg_buf *buf, const struct lg_certificate *certificate);
struct lg_hash lg_certificate_hash(const struct lg_certificate *certificate);

struct lg_header {
	int64_t height;
	int32_t view;
	struct lg_hash parent;
	int64_t time;
	struct lg_hash state_root;
	struct lg_hash tx_root;
	struct lg_hash last_commit_hash;
	struct lg_key proposer;
};

LG_MUST_USE enum lg_rule lg_header_decode(struct lg_span bytes, struct lg_header *header);
void lg_put_header(struct lg_buf *buf, const struct lg_header *header);
/* That of its block too. */
struct lg_hash lg_header_hash(const struct lg_header *header);

struct lg_block {
	struct lg_header header;
	struct lg_certificate certificate;
	struct lg_certificate last_commit;
	uint16_t tx_count;
	struct lg_span txs; /* walk a copy with lg_tx_next */

	/* Set by decoding, and ignored by encoding. */
	struct lg_hash hash; /* of the header alone */
	struct lg_span bytes;
};

/* Checks the form of every transaction, but not their root. */
LG_MUST_USE enum lg_rule lg_block_decode(struct lg_span bytes, struct lg_block *block);
/* From the fields, so a copy with another certificate encodes with that one. */
void lg_put_block(struct lg_buf *buf, const struct lg_block *block);

struct lg_batch {
	uint16_t count;
	struct lg_block blocks[LG_BATCH_MAX_BLOCKS];
};

LG_MUST_USE enum lg_rule lg_batch_decode(struct lg_span bytes, struct lg_batch *batch);
