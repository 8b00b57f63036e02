/* A send queue is a list of shared blobs, with marks for what is sent and acknowledged. */
#include "quic/stream.h"

#include "base/memory.h"
#include "wire/control.h"

/* A peer that pings and never reads gets no more answers than this. */
#define MAX_WAITING_ANSWERS 16

struct part {
	struct lg_list_node node;
	struct lg_blob *blob;
};

static struct lg_blob *blob_at(const struct lg_list_node *node)
{
	return LG_CONTAINER_OF(node, struct part, node)->blob;
}

static void drop_first(struct lg_send_queue *queue)
{
	struct part *part = LG_CONTAINER_OF(lg_list_pop(&queue->parts), struct part, node);

	lg_blob_release(part->blob);
	free(part);
}

void lg_send_queue_free(struct lg_send_queue *queue)
{
	while (queue->parts.count > 0)
		drop_first(queue);
}

void lg_send_queue_add(struct lg_send_queue *queue, struct lg_blob *blob)
{
	if (blob->len == 0) {
		lg_blob_release(blob);
		return;
	}
	struct part *part = LG_NEW(struct part);

	part->blob = blob;
	lg_list_append(&queue->parts, &part->node);
	if (queue->sending == NULL)
		queue->sending = &part->node;
	queue->unsent += blob->len;
	queue->held += blob->len;
}

size_t lg_send_queue_peek(const struct lg_send_queue *queue, ngtcp2_vec *vectors, size_t room)
{
	size_t count = 0;

	for (const struct lg_list_node *node = queue->sending; node != NULL && count < room;
	     node = node->next) {
		struct lg_blob *blob = blob_at(node);
		size_t start = count == 0 ? queue->sent : 0;

		vectors[count++] = (ngtcp2_vec){ blob->bytes + start, blob->len - start };
	}
	return count;
}

void lg_send_queue_mark_sent(struct lg_send_queue *queue, size_t len)
{
	queue->unsent -= len;
	queue->sent += len;
	while (queue->sending != NULL && queue->sent >= blob_at(queue->sending)->len) {
		queue->sent -= blob_at(queue->sending)->len;
		queue->sending = queue->sending->next;
	}
}

void lg_send_queue_mark_acknowledged(struct lg_send_queue *queue, size_t len)
{
	queue->held -= len;
	queue->acknowledged += len;
	while (queue->parts.count > 0 && queue->acknowledged >= blob_at(queue->parts.first)->len) {
		queue->acknowledged -= blob_at(queue->parts.first)->len;
		drop_first(queue);
	}
}

static void answer_ping(struct lg_span whole_frame, struct lg_send_queue *answers)
{
	struct lg_ping ping = lg_ping_decode(lg_frame_of(whole_frame).body);
	struct lg_buf frame = { 0 };

	if (ping.answer || answers->parts.count >= MAX_WAITING_ANSWERS)
		return;
	ping.answer = true;
	lg_put_ping_frame(&frame, ping);
	lg_send_queue_add(answers, lg_blob_take(&frame));
}

void lg_side_read(struct lg_cutter *cutter, struct lg_span bytes, struct lg_send_queue *answers)
{
	struct lg_span frame;

	/* A wrong magic ends all reading. A wrong size does not: limits are the main stream's. */
	while (cutter->fault != LG_RULE_FRAME_MAGIC) {
		enum lg_cutter_step step = lg_cutter_next(cutter, &bytes, &frame);

		if (step == LG_CUTTER_MORE)
			return;
		if (step == LG_CUTTER_FRAME)
			answer_ping(frame, answers);
		else if (step == LG_CUTTER_BROKEN || cutter->header.type != LG_FRAME_PING)
			lg_cutter_skip(cutter);
	}
}
