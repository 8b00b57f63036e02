#include "gateway/door.h"

static bool is_plausible(const struct lg_door *door, const struct lg_message *message)
{
	int64_t height = lg_message_height(message);

	if (message->kind == LG_DECISION)
		return height == door->tip + 1;
	return height > door->tip && height <= door->tip + 2 &&
	       lg_validators_has(door->validators, message->kind == LG_BALLOT
							   ? &message->ballot.validator
							   : &message->proposal.sender);
}

bool lg_door_is_junk(const struct lg_door *door, const struct lg_item *item, bool from_peer)
{
	switch (item->type) {
	case LG_FRAME_HEARTBEAT:
		return !lg_validators_has(door->validators, &item->heartbeat.validator);
	case LG_FRAME_STATUS:
		return !from_peer;
	case LG_FRAME_CONSENSUS:
		return !is_plausible(door, &item->message);
	default:
		return false;
	}
}

int64_t lg_door_height_shown(const struct lg_door *door, const struct lg_item *item)
{
	switch (item->type) {
	case LG_FRAME_HEARTBEAT:
		return item->heartbeat.height;
	case LG_FRAME_STATUS:
		return lg_hash_equal(&item->status.chain_id, &door->status.chain_id)
			       ? item->status.height
			       : 0;
	case LG_FRAME_CONSENSUS:
		/* A node passes on only what it kept, and keeps only what is of its own height. */
		return LG_MAX(lg_message_height(&item->message), 0) -
		       (item->message.kind == LG_DECISION ? 0 : 1);
	default:
		return 0;
	}
}
