/* What the network thread hands to the serial thread. */
#pragma once

#include "base/blob.h"
#include "gateway/limiter.h"
#include "wire/package.h"
#include "wire/packet.h"

/* In place of a frame type: a stream has become a ledger peer's. */
#define LG_ITEM_ANNOUNCEMENT 0

struct lg_item {
	struct lg_list_node node;
	uint16_t type;
	struct lg_blob *frame; /* owned; NULL for an announcement */
	uint64_t stream;
	struct lg_ticket ticket;
	uint64_t arrived_ms;
	bool blameless; /* an overrun is not charged */
	/* Decoded from the frame. A batch is left to its handler. */
	union {
		struct lg_tx tx;
		struct lg_message message;
		struct lg_heartbeat heartbeat;
		struct lg_status status;
		struct lg_package_frame package;
	};
};

/* Copies the frame. NULL, with the rule that it breaks, if it is a malformed frame. */
struct lg_item *lg_item_new(struct lg_span frame, struct lg_error *error);
struct lg_item *lg_item_announcement(void);
/* Takes NULL too. */
void lg_item_free(struct lg_item *item);

/* What it takes of the queue's budget. */
size_t lg_item_size(const struct lg_item *item);
