#include "quic/outbox.h"

#include "base/memory.h"

struct part {
	struct lg_list_node node;
	struct lg_blob *blob;
};

static struct lg_blob *blob_at(const struct lg_list_node *node)
{
	return LG_CONTAINER_OF(node, struct part, node)->blob;
}

static void drop_first(struct lg_quic_outbox *outbox)
{
	struct part *part = LG_CONTAINER_OF(lg_list_pop(&outbox->parts), struct part, node);

	lg_blob_release(part->blob);
	free(part);
}

void lg_quic_outbox_free(struct lg_quic_outbox *outbox)
{
	while (outbox->parts.count > 0)
		drop_first(outbox);
}

void lg_quic_outbox_add(struct lg_quic_outbox *outbox, struct lg_blob *blob)
{
	if (blob->len == 0) {
		lg_blob_release(blob);
		return;
	}
	struct part *part = LG_NEW(struct part);

	part->blob = blob;
	lg_list_append(&outbox->parts, &part->node);
	if (outbox->sending == NULL)
		outbox->sending = &part->node;
	outbox->unsent += blob->len;
	outbox->held += blob->len;
}

size_t lg_quic_outbox_peek(const struct lg_quic_outbox *outbox, ngtcp2_vec *vectors, size_t room)
{
	size_t count = 0;

	for (const struct lg_list_node *node = outbox->sending; node != NULL && count < room;
	     node = node->next) {
		struct lg_blob *blob = blob_at(node);
		size_t start = count == 0 ? outbox->sent : 0;

		vectors[count++] = (ngtcp2_vec){ blob->bytes + start, blob->len - start };
	}
	return count;
}

void lg_quic_outbox_mark_sent(struct lg_quic_outbox *outbox, size_t len)
{
	outbox->unsent -= len;
	outbox->sent += len;
	while (outbox->sending != NULL && outbox->sent >= blob_at(outbox->sending)->len) {
		outbox->sent -= blob_at(outbox->sending)->len;
		outbox->sending = outbox->sending->next;
	}
}

void lg_quic_outbox_mark_acknowledged(struct lg_quic_outbox *outbox, size_t len)
{
	outbox->held -= len;
	outbox->acknowledged += len;
	while (outbox->parts.count > 0 &&
	       outbox->acknowledged >= blob_at(outbox->parts.first)->len) {
		outbox->acknowledged -= blob_at(outbox->parts.first)->len;
		drop_first(outbox);
	}
}
