/* What waits to be written to one stream. Every lane is bounded, whether or not the peer reads. */
#pragma once

#include "base/bytes.h"
#include "base/containers.h"
#include "wire/control.h"

#define LG_VOTE_LANE_FRAMES 512
/* Two of the largest consensus frames. */
#define LG_BULK_LANE_BYTES ((size_t)2 * (LG_FRAME_HEADER_SIZE + 528445))

/* The bulk lane takes this many transactions even when full: the driver was promised room. */
#define LG_BULK_LANE_TXS 256

/* In the order in which they are served. */
enum lg_lane { LG_LANE_CONTROL, LG_LANE_VOTES, LG_LANE_BULK, LG_LANES };

/* Zeroed, they are empty. */
struct lg_lanes {
	struct lg_list frames[LG_LANES];
	size_t bytes[LG_LANES];
	size_t waiting[LG_KINDS + 1];
	size_t decisions;
	uint64_t dropped;
	/* The peer discards what is for a later height, so no ballot may overtake a decision. */
	bool keep_height_order;
	int64_t peer_height;
};

void lg_lanes_free(struct lg_lanes *lanes);

/* Shares the frame. False, and counted, if it was refused for lack of room. */
bool lg_lanes_push(struct lg_lanes *lanes, struct lg_blob *frame);

/*
 * Removes the first frame, in the lanes up to `last`, whose kind has its bit set in `allowed`, or
 * gives NULL. Frames of one kind keep their order within a lane.
 */
struct lg_blob *lg_lanes_pop(struct lg_lanes *lanes, enum lg_lane last, uint32_t allowed,
			     enum lg_kind *kind);

/* Drops the decisions that a peer at this height has no use for, now and later. */
void lg_lanes_peer_holds(struct lg_lanes *lanes, int64_t height);
void lg_lanes_withdraw_request(struct lg_lanes *lanes, uint64_t request_id);
