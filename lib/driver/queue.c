#include "driver/queue.h"

#define JUNK_SHARE 10

void lg_queue_init(struct lg_queue *queue, const struct lg_driver_options *options)
{
	*queue = (struct lg_queue){
		.by_peer = LG_MAP(struct lg_peer_id, struct lg_usage),
		.total_limit = { options->max_queued_inbound, options->max_queued_bytes },
		.junk_limit = { options->max_queued_inbound / JUNK_SHARE,
				options->max_queued_bytes / JUNK_SHARE },
		.peer_limit = { options->max_queued_per_peer, options->max_queued_bytes_per_peer },
	};
}

void lg_queue_free(struct lg_queue *queue)
{
	lg_queue_end_run(queue, &queue->control);
	lg_queue_end_run(queue, &queue->inbound);
	lg_map_free(&queue->by_peer);
}

static bool has_room(const struct lg_usage *used, struct lg_usage limit, size_t size)
{
	struct lg_usage now = used != NULL ? *used : (struct lg_usage){ 0 };

	return now.items < limit.items && now.bytes + size <= limit.bytes;
}

bool lg_queue_could_take(const struct lg_queue *queue, const struct lg_item *item)
{
	size_t size = lg_item_size(item);

	return has_room(NULL, queue->total_limit, size) &&
	       has_room(NULL, queue->peer_limit, size) &&
	       (!item->ticket.junk || has_room(NULL, queue->junk_limit, size));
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

bool lg_queue_push(struct lg_queue *queue, struct lg_item *item)
{
	size_t size = lg_item_size(item);

	if (!has_room(&queue->total, queue->total_limit, size) ||
	    !has_room(lg_map_get(&queue->by_peer, &item->ticket.peer), queue->peer_limit, size) ||
	    (item->ticket.junk && !has_room(&queue->junk, queue->junk_limit, size)))
		return false;

	occupy(&queue->total, size);
	occupy(lg_map_put(&queue->by_peer, &item->ticket.peer), size);
	if (item->ticket.junk)
		occupy(&queue->junk, size);
	lg_list_append(&queue->inbound, &item->node);
	return true;
}

void lg_queue_push_control(struct lg_queue *queue, struct lg_item *item)
{
	lg_list_append(&queue->control, &item->node);
}

void lg_queue_take_run(struct lg_queue *queue, struct lg_list *run)
{
	while (queue->control.count > 0)
		lg_list_append(run, lg_list_pop(&queue->control));
	for (size_t taken = 0; taken < LG_ITEMS_PER_RUN && queue->inbound.count > 0; taken++)
		lg_list_append(run, lg_list_pop(&queue->inbound));
}

static void give_back_place(struct lg_queue *queue, const struct lg_item *item)
{
	struct lg_usage *of_peer = lg_map_get(&queue->by_peer, &item->ticket.peer);
	size_t size = lg_item_size(item);

	vacate(&queue->total, size);
	vacate(of_peer, size);
	if (item->ticket.junk)
		vacate(&queue->junk, size);
	if (of_peer->items == 0)
		lg_map_remove(&queue->by_peer, &item->ticket.peer);
}

void lg_queue_end_run(struct lg_queue *queue, struct lg_list *run)
{
	while (run->count > 0) {
		struct lg_item *item = LG_LIST_ITEM(lg_list_pop(run), struct lg_item, node);

		if (item->type != LG_FRAME_BLOCK_BATCH)
			give_back_place(queue, item);
		lg_item_free(item);
	}
}
