/* Consensus messages in their frames, and the list of those that wait to be sent. */
#include "consensus/outbox.h"

#include <assert.h>

#include "base/memory.h"
#include "wire/packet.h"

struct lg_blob *lg_message_frame(const struct lg_message *message)
{
	struct lg_buf frame = { 0 };

	lg_put_message_frame(&frame, message);
	return lg_blob_take(&frame);
}

struct lg_framed lg_framed_copy(const struct lg_message *message)
{
	struct lg_blob *blob = lg_message_frame(message);
	struct lg_frame frame = lg_frame_of(lg_blob_span(blob));
	struct lg_packet packet;
	enum lg_rule rule = lg_packet_decode(&frame, &packet);

	assert(rule == LG_VALID);
	(void)rule;
	return (struct lg_framed){ packet.message, blob };
}

struct lg_framed lg_framed_share(const struct lg_message *message, struct lg_blob *frame)
{
	return (struct lg_framed){ *message, lg_blob_share(frame) };
}

void lg_outbox_clear(struct lg_outbox *outbox)
{
	for (size_t i = 0; i < outbox->count; i++)
		lg_blob_release(outbox->items[i].frame);
	outbox->count = 0;
	outbox->has_offence = false;
}

void lg_outbox_free(struct lg_outbox *outbox)
{
	lg_outbox_clear(outbox);
	free(outbox->items);
	*outbox = (struct lg_outbox){ 0 };
}

void lg_outbox_add(struct lg_outbox *outbox, enum lg_outgoing_kind kind,
		   const struct lg_message *message, struct lg_blob *frame)
{
	LG_GROW(outbox->items, outbox->capacity, outbox->count + 1);
	outbox->items[outbox->count++] = (struct lg_outgoing){
		.kind = kind,
		.message = message->kind,
		.height = lg_message_height(message),
		.frame = frame != NULL ? lg_blob_share(frame) : lg_message_frame(message),
	};
}

void lg_outbox_withdraw(struct lg_outbox *outbox, size_t place)
{
	struct lg_outgoing *item = &outbox->items[place];

	lg_blob_release(item->frame);
	outbox->count--;
	memmove(item, item + 1, (outbox->count - place) * sizeof *item);
}
