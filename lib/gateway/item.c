#include "gateway/item.h"

#include "base/memory.h"

static enum lg_rule decode(struct lg_item *item, const struct lg_frame *frame)
{
	struct lg_packet packet;
	enum lg_rule rule = lg_packet_decode(frame, &packet);

	if (rule != LG_VALID)
		return rule;
	if (frame->type == LG_FRAME_TRANSACTION)
		item->tx = packet.tx;
	else if (frame->type == LG_FRAME_CONSENSUS)
		item->message = packet.message;
	else if (frame->type == LG_FRAME_HEARTBEAT)
		item->heartbeat = packet.heartbeat;
	else if (frame->type == LG_FRAME_STATUS)
		item->status = packet.status;
	return LG_VALID;
}

struct lg_item *lg_item_new(struct lg_span frame, struct lg_error *error)
{
	struct lg_item *item = LG_NEW(struct lg_item);

	item->frame = lg_blob_new(frame);

	struct lg_frame own = lg_frame_of(lg_blob_span(item->frame));
	struct lg_frame_spec spec = lg_frame_spec(own.type);

	item->type = own.type;
	item->ticket.kind = lg_kind_of(own.type);
	if (!lg_rule_holds(spec.family == LG_FAMILY_PACKAGE
				   ? lg_package_frame_decode(&own, &item->package)
				   : decode(item, &own),
			   error)) {
		lg_error_locate(error, "%s frame", spec.name);
		lg_item_free(item);
		return NULL;
	}
	return item;
}

struct lg_item *lg_item_announcement(void)
{
	struct lg_item *item = LG_NEW(struct lg_item);

	item->type = LG_ITEM_ANNOUNCEMENT;
	item->ticket.kind = LG_KIND_STATUS;
	return item;
}

void lg_item_free(struct lg_item *item)
{
	if (item != NULL)
		lg_blob_release(item->frame);
	free(item);
}

size_t lg_item_size(const struct lg_item *item)
{
	return item->frame != NULL ? item->frame->len : 1;
}
