#include "driver/early.h"

#include "base/memory.h"

struct share {
	size_t items, bytes;
};

static struct lg_item *oldest(const struct lg_early *early)
{
	return LG_LIST_ITEM(early->items.first, struct lg_item, node);
}

void lg_early_free(struct lg_early *early)
{
	LG_LIST_FOR_EACH (struct lg_item, item, &early->items, node)
		lg_item_free(item);
	lg_map_free(&early->by_peer);
	*early = (struct lg_early){ 0 };
}

void lg_early_hold(struct lg_early *early, const struct lg_item *item)
{
	size_t size = lg_item_size(item);

	if (oldest(early) == NULL ||
	    lg_message_height(&oldest(early)->message) != lg_message_height(&item->message)) {
		lg_early_free(early);
		early->by_peer = LG_MAP(struct lg_peer_id, struct share);
	}
	if (early->items.count >= LG_EARLY_MAX_ITEMS || early->bytes + size > LG_EARLY_MAX_BYTES)
		return;

	struct share *share = lg_map_put(&early->by_peer, &item->ticket.peer);

	if (share->items >= LG_EARLY_MAX_ITEMS_PER_PEER ||
	    share->bytes + size > LG_EARLY_MAX_BYTES_PER_PEER)
		return;

	struct lg_item *copy = lg_memdup(item, sizeof *item);

	lg_blob_share(copy->frame);
	lg_list_append(&early->items, &copy->node);
	share->items++;
	share->bytes += size;
	early->bytes += size;
}

struct lg_item *lg_early_take(struct lg_early *early, int64_t height)
{
	struct lg_item *item = oldest(early);

	if (item == NULL || lg_message_height(&item->message) > height)
		return NULL;
	if (lg_message_height(&item->message) < height) {
		lg_early_free(early);
		return NULL;
	}
	lg_list_remove(&early->items, &item->node);
	early->bytes -= lg_item_size(item);
	return item;
}
