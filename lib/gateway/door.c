#include "gateway/door.h"

#define JUNK_DIVISOR 10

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
		/* A node relays only votes of the height that it is deciding. */
		return LG_MAX(lg_message_height(&item->message), 0) -
		       (item->message.kind == LG_DECISION ? 0 : 1);
	default:
		return 0;
	}
}

struct lg_budget lg_budget_of(const struct lg_driver_options *options)
{
	return (struct lg_budget){
		.max_total = { options->max_queued_inbound, options->max_queued_bytes },
		.max_junk = { options->max_queued_inbound / JUNK_DIVISOR,
			      options->max_queued_bytes / JUNK_DIVISOR },
		.max_per_peer = { options->max_queued_per_peer,
				  options->max_queued_bytes_per_peer },
	};
}

static enum lg_fit fit_in(const struct lg_usage *used, struct lg_usage max, size_t size)
{
	if (max.items == 0 || size > max.bytes)
		return LG_FITS_NEVER;
	return used->items < max.items && used->bytes + size <= max.bytes ? LG_FITS_NOW
									  : LG_FITS_LATER;
}

enum lg_fit lg_budget_fit(const struct lg_budget *budget, const struct lg_usage *of_peer,
			  const struct lg_item *item)
{
	size_t size = lg_item_size(item);
	enum lg_fit in_total = fit_in(&budget->total, budget->max_total, size);
	enum lg_fit for_peer = fit_in(of_peer, budget->max_per_peer, size);
	enum lg_fit as_junk =
		item->ticket.junk ? fit_in(&budget->junk, budget->max_junk, size) : LG_FITS_NOW;
	enum lg_fit worse = LG_MAX(in_total, for_peer);

	return LG_MAX(worse, as_junk);
}

static void occupy(struct lg_usage *usage, const struct lg_item *item)
{
	usage->items++;
	usage->bytes += lg_item_size(item);
}

static void vacate(struct lg_usage *usage, const struct lg_item *item)
{
	usage->items--;
	usage->bytes -= lg_item_size(item);
}

void lg_budget_occupy(struct lg_budget *budget, struct lg_usage *of_peer,
		      const struct lg_item *item)
{
	occupy(&budget->total, item);
	occupy(of_peer, item);
	if (item->ticket.junk)
		occupy(&budget->junk, item);
}

void lg_budget_vacate(struct lg_budget *budget, struct lg_usage *of_peer,
		      const struct lg_item *item)
{
	vacate(&budget->total, item);
	vacate(of_peer, item);
	if (item->ticket.junk)
		vacate(&budget->junk, item);
}
