#include "gateway/handover.h"

#include "base/memory.h"
#include "base/text.h"

struct lg_handover {
	struct lg_gateway_host *host;
	/* The host's lock guards these two. */
	struct lg_inbound inbound;
	struct lg_outbound outbound;
	atomic_bool has_outbound;
};

/* Items */

static enum lg_rule decode(struct lg_item *item, const struct lg_frame *frame)
{
	struct lg_packet packet;

	if (lg_frame_spec(frame->type).family == LG_FAMILY_PACKAGE)
		return lg_package_frame_decode(frame, &item->package);
	if (frame->type == LG_FRAME_BLOCK_BATCH)
		return LG_VALID;

	enum lg_rule rule = lg_packet_decode(frame, &packet);

	if (rule != LG_VALID)
		return rule;
	if (frame->type == LG_FRAME_TRANSACTION) {
		item->tx = packet.tx;
	} else if (frame->type == LG_FRAME_CONSENSUS) {
		item->message = packet.message;
	} else if (frame->type == LG_FRAME_HEARTBEAT) {
		item->heartbeat = packet.heartbeat;
	} else if (frame->type == LG_FRAME_STATUS) {
		item->status = packet.status;
	} else {
		item->request.id = packet.request_id;
		item->request.wanted = packet.request;
	}
	return LG_VALID;
}

struct lg_item *lg_item_new(struct lg_span frame, struct lg_error *error)
{
	struct lg_item *item = LG_NEW(struct lg_item);

	item->frame = lg_blob_new(frame);

	struct lg_frame own = lg_frame_of(lg_blob_span(item->frame));

	item->type = own.type;
	item->ticket.kind = lg_kind_of(own.type);
	if (!lg_rule_holds(decode(item, &own), error)) {
		lg_error_locate(error, "%s frame", lg_frame_spec(own.type).name);
		lg_item_free(item);
		return NULL;
	}
	return item;
}

/* In the words of ledger-decode, so that the frame can be found in a capture. */
static void put_item(struct lg_buf *text, const struct lg_item *item)
{
	const struct lg_message *message = &item->message;

	if (item->type == LG_FRAME_TRANSACTION) {
		struct lg_hash id = lg_tx_id(&item->tx);

		lg_put_format(text, "%s %s", lg_tx_kind_name(item->tx.kind), LG_HEX_SHORT(id));
	} else if (item->type == LG_FRAME_CONSENSUS) {
		lg_put_format(text, "%s height %" PRId64, lg_message_name(message),
			      lg_message_height(message));
		if (message->kind != LG_DECISION)
			lg_put_format(text, " view %" PRId32 " by %s", lg_message_view(message),
				      LG_HEX_SHORT(*lg_message_signer(message)));
	} else if (item->type == LG_FRAME_HEARTBEAT) {
		lg_put_format(text, "heartbeat by %s", LG_HEX_SHORT(item->heartbeat.validator));
	} else {
		lg_put_text(text, lg_frame_spec(item->type).name);
	}
}

void lg_item_log_ignored(struct lg_log *log, const struct lg_item *item, const char *why)
{
	struct lg_buf text = { 0 };

	if (log == NULL || log->max_level < LG_DEBUG || item->frame == NULL)
		return;
	put_item(&text, item);
	lg_log(log, LG_DEBUG, "ignored %s from %s: %s", lg_buf_text(&text),
	       lg_peer_id_text(&item->ticket.peer).text, why);
	lg_buf_free(&text);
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

static void move_items(struct lg_list *to, struct lg_list *from, size_t max)
{
	for (size_t moved = 0; moved < max && from->count > 0; moved++)
		lg_list_append(to, lg_list_pop(from));
}

static void free_items(struct lg_list *items)
{
	while (items->count > 0)
		lg_item_free(LG_LIST_ITEM(lg_list_pop(items), struct lg_item, node));
}

/* The two kinds of batch */

uint64_t lg_peer_unread_ms(const struct lg_peer_view *view, uint64_t now_ms)
{
	return view->unread_ms + now_ms - LG_MIN(now_ms, view->paused_since_ms);
}

void lg_inbound_free(struct lg_inbound *inbound)
{
	free_items(&inbound->batches);
	free_items(&inbound->items);
	free(inbound->peers);
	*inbound = (struct lg_inbound){ 0 };
}

/* A newer list of peers replaces an older one, so a stalled driver holds back only one. */
static void move_inbound(struct lg_inbound *to, struct lg_inbound *from, size_t max_items)
{
	move_items(&to->batches, &from->batches, SIZE_MAX);
	move_items(&to->items, &from->items, max_items);
	to->backlog_until_ms = from->backlog_until_ms;
	if (from->peers != NULL) {
		free(to->peers);
		to->peers = from->peers;
		to->peer_count = from->peer_count;
		from->peers = NULL;
	}
}

void lg_outbound_add(struct lg_outbound *outbound, struct lg_order order)
{
	LG_GROW(outbound->orders, outbound->capacity, outbound->count + 1);
	outbound->orders[outbound->count++] = order;
}

void lg_outbound_send(struct lg_outbound *outbound, uint64_t stream, struct lg_blob *frame)
{
	lg_outbound_add(outbound,
			(struct lg_order){ LG_ORDER_SEND, stream, .frame = lg_blob_share(frame) });
}

void lg_outbound_send_buf(struct lg_outbound *outbound, uint64_t stream, struct lg_buf *buf)
{
	lg_outbound_add(outbound,
			(struct lg_order){ LG_ORDER_SEND, stream, .frame = lg_blob_take(buf) });
}

void lg_outbound_charge(struct lg_outbound *outbound, const struct lg_peer_id *peer,
			uint32_t charge, const char *cause)
{
	lg_outbound_add(outbound,
			(struct lg_order){ LG_ORDER_CHARGE, .peer = *peer, .charge = charge,
					   .reason = lg_strdup(cause) });
}

void lg_outbound_free(struct lg_outbound *outbound)
{
	for (size_t i = 0; i < outbound->count; i++) {
		lg_blob_release(outbound->orders[i].frame);
		free(outbound->orders[i].reason);
	}
	free(outbound->orders);
	free_items(&outbound->handled);
	*outbound = (struct lg_outbound){ 0 };
}

static void move_outbound(struct lg_outbound *to, struct lg_outbound *from)
{
	for (size_t i = 0; i < from->count; i++)
		lg_outbound_add(to, from->orders[i]);
	move_items(&to->handled, &from->handled, SIZE_MAX);
	if (from->has_door) {
		to->has_door = true;
		to->door = from->door;
	}
	from->count = 0;
	from->has_door = false;
}

/* The hand-over */

struct lg_handover *lg_handover_new(struct lg_gateway_host *host)
{
	struct lg_handover *handover = LG_NEW(struct lg_handover);

	handover->host = host;
	return handover;
}

void lg_handover_free(struct lg_handover *handover)
{
	lg_inbound_free(&handover->inbound);
	lg_outbound_free(&handover->outbound);
	free(handover);
}

bool lg_handover_take(struct lg_handover *handover, struct lg_inbound *inbound)
{
	lg_lock_acquire(handover->host->lock);
	move_inbound(inbound, &handover->inbound, LG_ITEMS_PER_STEP);

	bool has_more = handover->inbound.items.count > 0;

	lg_lock_release(handover->host->lock);
	return has_more;
}

void lg_handover_give(struct lg_handover *handover, struct lg_outbound *outbound)
{
	if (outbound->count == 0 && outbound->handled.count == 0 && !outbound->has_door)
		return;
	lg_lock_acquire(handover->host->lock);
	move_outbound(&handover->outbound, outbound);
	handover->has_outbound = true;
	lg_lock_release(handover->host->lock);
	handover->host->wake_network(handover->host);
}

void lg_handover_swap(struct lg_handover *handover, struct lg_inbound *inbound,
		      struct lg_outbound *outbound)
{
	bool brings_work =
		inbound->batches.count > 0 || inbound->items.count > 0 || inbound->peers != NULL;

	lg_lock_acquire(handover->host->lock);
	move_inbound(&handover->inbound, inbound, SIZE_MAX);
	*outbound = handover->outbound;
	handover->outbound = (struct lg_outbound){ 0 };
	handover->has_outbound = false;
	lg_lock_release(handover->host->lock);
	if (brings_work)
		handover->host->wake_ledger(handover->host);
}

bool lg_handover_has_outbound(const struct lg_handover *handover)
{
	return handover->has_outbound;
}
