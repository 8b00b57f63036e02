#include "gateway/lanes.h"

#include "base/memory.h"
#include "wire/packet.h"

#define CONTROL_LANE_FRAMES 128

struct waiting {
	struct lg_list_node node;
	struct lg_blob *frame;
	enum lg_lane lane;
	enum lg_kind kind;
	struct lg_message_outline message; /* zeros unless it is a consensus frame */
};

static struct waiting describe(struct lg_blob *blob)
{
	struct lg_frame frame = lg_frame_of(lg_blob_span(blob));
	struct waiting entry = { .frame = blob,
				 .lane = LG_LANE_BULK,
				 .kind = lg_kind_of(frame.type) };

	if (frame.type == LG_FRAME_CONSENSUS)
		entry.message = lg_message_frame_outline(&frame);
	if (entry.message.kind == LG_BALLOT || frame.type == LG_FRAME_HEARTBEAT ||
	    frame.type == LG_FRAME_STATUS)
		entry.lane = LG_LANE_VOTES;
	else if (frame.type == LG_FRAME_HELLO || frame.type == LG_FRAME_PING ||
		 frame.type == LG_FRAME_FEATURES || frame.type == LG_FRAME_WISH ||
		 frame.type == LG_FRAME_BLOCK_REQUEST)
		entry.lane = LG_LANE_CONTROL;
	return entry;
}

/* The caller now owns the frame. */
static struct lg_blob *take_out(struct lg_lanes *lanes, struct waiting *entry)
{
	struct lg_blob *frame = entry->frame;

	lg_list_remove(&lanes->frames[entry->lane], &entry->node);
	lanes->bytes[entry->lane] -= frame->len;
	lanes->waiting[entry->kind]--;
	lanes->decisions -= entry->message.kind == LG_DECISION;
	free(entry);
	return frame;
}

void lg_lanes_free(struct lg_lanes *lanes)
{
	for (enum lg_lane lane = 0; lane < LG_LANES; lane++)
		LG_LIST_FOR_EACH (struct waiting, entry, &lanes->frames[lane], node)
			lg_blob_release(take_out(lanes, entry));
}

static bool is_needless(const struct lg_lanes *lanes, const struct waiting *entry)
{
	if (entry->message.kind == LG_DECISION && entry->message.height <= lanes->peer_height)
		return true;
	if (entry->kind != LG_KIND_CONSENSUS)
		return false;
	LG_LIST_FOR_EACH (struct waiting, other, &lanes->frames[entry->lane], node)
		if (other->message.height == entry->message.height &&
		    lg_span_equal(lg_blob_span(other->frame), lg_blob_span(entry->frame)))
			return true;
	return false;
}

static bool make_room(struct lg_lanes *lanes, const struct waiting *entry)
{
	struct lg_list *frames = &lanes->frames[entry->lane];

	if (entry->lane == LG_LANE_CONTROL)
		return frames->count < CONTROL_LANE_FRAMES;
	if (entry->kind == LG_KIND_TRANSACTION && lanes->waiting[entry->kind] < LG_BULK_LANE_TXS)
		return true;
	/* A block needs those before it, so a full bulk lane refuses the newest frame. */
	if (entry->lane == LG_LANE_BULK)
		return frames->count == 0 ||
		       lanes->bytes[LG_LANE_BULK] + entry->frame->len <= LG_BULK_LANE_BYTES;
	/* A newer vote is worth more than an older one. */
	if (frames->count == LG_VOTE_LANE_FRAMES) {
		lg_blob_release(take_out(lanes, LG_LIST_ITEM(frames->first, struct waiting, node)));
		lanes->dropped++;
	}
	return true;
}

static bool outdates(const struct waiting *newer, const struct waiting *older)
{
	size_t through_validator = LG_FRAME_HEADER_SIZE + sizeof(struct lg_key);

	return newer->kind == older->kind &&
	       (newer->kind == LG_KIND_STATUS ||
		memcmp(newer->frame->bytes, older->frame->bytes, through_validator) == 0);
}

/* A status, or a validator's heartbeat, that has not left is brought up to date in its place. */
static bool replace_outdated(struct lg_lanes *lanes, const struct waiting *newer)
{
	if (newer->kind != LG_KIND_STATUS && newer->kind != LG_KIND_HEARTBEAT)
		return false;
	LG_LIST_FOR_EACH (struct waiting, entry, &lanes->frames[LG_LANE_VOTES], node) {
		if (outdates(newer, entry)) {
			struct lg_blob *outdated = entry->frame;

			entry->frame = lg_blob_share(newer->frame);
			lg_blob_release(outdated);
			return true;
		}
	}
	return false;
}

bool lg_lanes_push(struct lg_lanes *lanes, struct lg_blob *frame)
{
	struct waiting described = describe(frame);

	if (is_needless(lanes, &described) || replace_outdated(lanes, &described))
		return true;
	if (!make_room(lanes, &described)) {
		lanes->dropped++;
		return false;
	}
	struct waiting *entry = lg_memdup(&described, sizeof described);

	lg_blob_share(frame);
	lg_list_append(&lanes->frames[entry->lane], &entry->node);
	lanes->bytes[entry->lane] += frame->len;
	lanes->waiting[entry->kind]++;
	lanes->decisions += entry->message.kind == LG_DECISION;
	return true;
}

static struct waiting *first_allowed(const struct lg_list *frames, uint32_t allowed)
{
	LG_LIST_FOR_EACH (struct waiting, entry, frames, node)
		if (allowed & 1u << entry->kind)
			return entry;
	return NULL;
}

static struct waiting *decision_below(const struct lg_lanes *lanes, int64_t height)
{
	if (lanes->decisions == 0)
		return NULL;
	LG_LIST_FOR_EACH (struct waiting, entry, &lanes->frames[LG_LANE_BULK], node)
		if (entry->message.kind == LG_DECISION && entry->message.height < height)
			return entry;
	return NULL;
}

struct lg_blob *lg_lanes_pop(struct lg_lanes *lanes, enum lg_lane last, uint32_t allowed,
			     enum lg_kind *kind)
{
	struct waiting *next = NULL;

	for (enum lg_lane lane = 0; lane <= last && next == NULL; lane++)
		next = first_allowed(&lanes->frames[lane], allowed);
	if (next == NULL)
		return NULL;
	if (lanes->keep_height_order && next->message.kind == LG_BALLOT) {
		struct waiting *decision = decision_below(lanes, next->message.height);

		next = decision != NULL ? decision : next;
	}
	*kind = next->kind;
	return take_out(lanes, next);
}

void lg_lanes_peer_holds(struct lg_lanes *lanes, int64_t height)
{
	if (height <= lanes->peer_height)
		return;
	lanes->peer_height = height;
	if (lanes->decisions == 0)
		return;
	LG_LIST_FOR_EACH (struct waiting, entry, &lanes->frames[LG_LANE_BULK], node)
		if (entry->message.kind == LG_DECISION && entry->message.height <= height)
			lg_blob_release(take_out(lanes, entry));
}

void lg_lanes_withdraw_request(struct lg_lanes *lanes, uint64_t request_id)
{
	LG_LIST_FOR_EACH (struct waiting, entry, &lanes->frames[LG_LANE_CONTROL], node) {
		struct lg_frame frame = lg_frame_of(lg_blob_span(entry->frame));

		if (frame.type == LG_FRAME_BLOCK_REQUEST && lg_batch_frame_id(&frame) == request_id)
			lg_blob_release(take_out(lanes, entry));
	}
}
