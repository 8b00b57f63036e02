#include "driver/early.h"

#include "base/memory.h"

static struct lg_item *oldest(const struct lg_early *early)
{
	return LG_LIST_ITEM(early->items.first, struct lg_item, node);
}

void lg_early_free(struct lg_early *early)
{
	LG_LIST_FOR_EACH (struct lg_item, item, &early->items, node)
		lg_item_free(item);
	*early = (struct lg_early){ 0 };
}

void lg_early_hold(struct lg_early *early, struct lg_contact *sender, const struct lg_item *item)
{
	int64_t height = lg_message_height(&item->message);
	size_t size = lg_item_size(item);

	if (oldest(early) != NULL && lg_message_height(&oldest(early)->message) != height)
		lg_early_free(early);
	if (sender->early_height != height || oldest(early) == NULL) {
		sender->early_height = height;
		sender->early_items = sender->early_bytes = 0;
	}
	if (early->items.count >= LG_EARLY_MAX_ITEMS || early->bytes + size > LG_EARLY_MAX_BYTES ||
	    sender->early_items >= LG_EARLY_MAX_ITEMS_PER_PEER ||
	    sender->early_bytes + size > LG_EARLY_MAX_BYTES_PER_PEER)
		return;

	struct lg_item *copy = lg_memdup(item, sizeof *item);

	lg_blob_share(copy->frame);
	lg_list_append(&early->items, &copy->node);
	sender->early_items++;
	sender->early_bytes += size;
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
