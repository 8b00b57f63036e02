#include "consensus/outbox.h"

#include "base/memory.h"
#include "consensus/framed.h"

void lg_outbox_free(struct lg_outbox *outbox)
{
	for (size_t i = outbox->taken; i < outbox->count; i++)
		lg_blob_release(outbox->items[i].frame);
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

bool lg_outbox_take(struct lg_outbox *outbox, struct lg_outgoing *out)
{
	if (outbox->taken == outbox->count) {
		outbox->taken = outbox->count = 0;
		return false;
	}
	*out = outbox->items[outbox->taken++];
	return true;
}
