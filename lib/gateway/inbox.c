#include "gateway/inbox.h"

#define JUNK_SHARE 10

void lg_inbox_init(struct lg_inbox *inbox, const struct lg_driver_options *options)
{
	*inbox = (struct lg_inbox){
		.by_peer = LG_MAP(struct lg_peer_id, struct lg_usage),
		.total_limit = { options->max_queued_inbound, options->max_queued_bytes },
		.junk_limit = { options->max_queued_inbound / JUNK_SHARE,
				options->max_queued_bytes / JUNK_SHARE },
		.peer_limit = { options->max_queued_per_peer, options->max_queued_bytes_per_peer },
	};
}

void lg_inbox_free(struct lg_inbox *inbox)
{
	lg_inbox_end_run(inbox, &inbox->control);
	lg_inbox_end_run(inbox, &inbox->inbound);
	lg_map_free(&inbox->by_peer);
}

static bool has_room(const struct lg_usage *used, struct lg_usage limit, size_t size)
{
	struct lg_usage now = used != NULL ? *used : (struct lg_usage){ 0 };

	return now.items < limit.items && now.bytes + size <= limit.bytes;
}

bool lg_inbox_could_take(const struct lg_inbox *inbox, const struct lg_item *item)
{
	size_t size = lg_item_size(item);

	return has_room(NULL, inbox->total_limit, size) &&
	       has_room(NULL, inbox->peer_limit, size) &&
	       (!item->ticket.junk || has_room(NULL, inbox->junk_limit, size));
}

static void occupy(struct lg_usage *usage, size_t size)
{
	usage->items++;
	usage->bytes += size;
}

static void vacate(struct lg_usage *usage, size_t size)
{
	usage->items--;
	usage->bytes -= size;
}

bool lg_inbox_push(struct lg_inbox *inbox, struct lg_item *item)
{
	size_t size = lg_item_size(item);

	if (!has_room(&inbox->total, inbox->total_limit, size) ||
	    !has_room(lg_map_get(&inbox->by_peer, &item->ticket.peer), inbox->peer_limit, size) ||
	    (item->ticket.junk && !has_room(&inbox->junk, inbox->junk_limit, size)))
		return false;

	occupy(&inbox->total, size);
	occupy(lg_map_put(&inbox->by_peer, &item->ticket.peer), size);
	if (item->ticket.junk)
		occupy(&inbox->junk, size);
	lg_list_append(&inbox->inbound, &item->node);
	return true;
}

void lg_inbox_push_control(struct lg_inbox *inbox, struct lg_item *item)
{
	lg_list_append(&inbox->control, &item->node);
}

void lg_inbox_take_run(struct lg_inbox *inbox, struct lg_list *run)
{
	while (inbox->control.count > 0)
		lg_list_append(run, lg_list_pop(&inbox->control));
	for (size_t taken = 0; taken < LG_ITEMS_PER_RUN && inbox->inbound.count > 0; taken++)
		lg_list_append(run, lg_list_pop(&inbox->inbound));
}

static void give_back_place(struct lg_inbox *inbox, const struct lg_item *item)
{
	struct lg_usage *of_peer = lg_map_get(&inbox->by_peer, &item->ticket.peer);
	size_t size = lg_item_size(item);

	vacate(&inbox->total, size);
	vacate(of_peer, size);
	if (item->ticket.junk)
		vacate(&inbox->junk, size);
	if (of_peer->items == 0)
		lg_map_remove(&inbox->by_peer, &item->ticket.peer);
}

void lg_inbox_end_run(struct lg_inbox *inbox, struct lg_list *run)
{
	while (run->count > 0) {
		struct lg_item *item = LG_LIST_ITEM(lg_list_pop(run), struct lg_item, node);

		if (item->type != LG_FRAME_BLOCK_BATCH)
			give_back_place(inbox, item);
		lg_item_free(item);
	}
}
