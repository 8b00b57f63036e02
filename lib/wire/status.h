/* What nodes say of their tips, and how they ask for blocks. */
#pragma once

#include "crypto/ed25519.h"
#include "wire/rule.h"

struct lg_heartbeat {
	struct lg_key validator;
	int64_t height;
	struct lg_hash tip_hash;
	int64_t time;
	struct lg_signature signature;
};

struct lg_status {
	struct lg_hash chain_id;
	int64_t height;
	struct lg_hash tip_hash; /* the chain id at height 0 */
};

struct lg_block_request {
	int64_t from;
	int32_t max;
};

LG_MUST_USE enum lg_rule lg_heartbeat_decode(struct lg_span bytes, struct lg_heartbeat *out);
LG_MUST_USE enum lg_rule lg_status_decode(struct lg_span bytes, struct lg_status *out);
LG_MUST_USE enum lg_rule lg_block_request_decode(struct lg_span bytes,
						 struct lg_block_request *out);

void lg_put_heartbeat(struct lg_buf *buf, const struct lg_heartbeat *heartbeat);
void lg_put_status(struct lg_buf *buf, const struct lg_status *status);
void lg_put_block_request(struct lg_buf *buf, const struct lg_block_request *request);
