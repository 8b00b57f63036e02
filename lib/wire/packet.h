/*
 * The frames that carry the ledger's objects: the six of the ledger protocol and the five of
 * package relay. What is decoded points into its frame.
 */
#pragma once

#include "wire/frame.h"
#include "wire/message.h"
#include "wire/tx.h"

struct lg_packet {
	uint16_t type;
	uint64_t request_id;   /* of a block request or a batch */
	struct lg_span object; /* the encoding of what the union holds */
	union {
		struct lg_tx tx;
		struct lg_message message;
		struct lg_heartbeat heartbeat;
		struct lg_status status;
		struct lg_block_request request;
		struct lg_batch batch;
	};
};

/* The frame must be of LG_FAMILY_LEDGER. */
LG_MUST_USE enum lg_rule lg_packet_decode(const struct lg_frame *frame, struct lg_packet *packet);

/* Points to the blocks of a batch or a decision, and returns their number: 0 for other frames. */
size_t lg_packet_blocks(const struct lg_packet *packet, const struct lg_block **blocks);

/* What can be told of a consensus frame without decoding it. Zeros if it is too short to tell. */
struct lg_message_outline {
	enum lg_message_kind kind;
	int64_t height;
};

struct lg_message_outline lg_message_frame_outline(const struct lg_frame *frame);

/* The request id of a batch or request frame, so that an unexpected one need not be decoded. */
uint64_t lg_batch_frame_id(const struct lg_frame *frame);

/* Each appends one whole frame. */
void lg_put_tx_frame(struct lg_buf *buf, const struct lg_tx *tx);
void lg_put_message_frame(struct lg_buf *buf, const struct lg_message *message);
void lg_put_heartbeat_frame(struct lg_buf *buf, const struct lg_heartbeat *heartbeat);
void lg_put_status_frame(struct lg_buf *buf, const struct lg_status *status);
void lg_put_block_request_frame(struct lg_buf *buf, uint64_t request_id,
				const struct lg_block_request *request);

/* A batch frame is begun empty, and is a whole frame again after each block that is added. */
size_t lg_batch_frame_begin(struct lg_buf *buf, uint64_t request_id);
void lg_batch_frame_add(struct lg_buf *buf, size_t begun, struct lg_span block);

/* The five frames of package relay. Each begins with the id of the orphan that it is about. */

/* As many transfers as fit a frame of 64 KiB, rounded down. */
#define LG_PACKAGE_MAX_TXS 400

/* It points into its frame. */
struct lg_package_frame {
	uint16_t type;
	struct lg_hash orphan;
	int64_t from_nonce; /* getancpkginfo: the asker has every earlier nonce */
	uint16_t asked;	    /* notfound: the type of the request that it answers */
	uint16_t count;
	const struct lg_hash *ids; /* ancpkginfo and getpkgtxns */
	struct lg_span txs;	   /* pkgtxns; walk a copy with lg_tx_next */
};

/* The frame must be of LG_FAMILY_PACKAGE. Only the form is checked, and no limit on the count. */
LG_MUST_USE enum lg_rule lg_package_frame_decode(const struct lg_frame *frame,
						 struct lg_package_frame *out);
/* Appends one whole frame. */
void lg_put_package_frame(struct lg_buf *buf, const struct lg_package_frame *package);
