/* A send queue is a list of shared blobs, with one mark for what is sent and one for what is
 * acknowledged. */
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

static void judge_header(struct lg_side_reader *reader)
{
	struct lg_frame_header header;
	enum lg_rule rule = lg_frame_header_decode(reader->start, &header);

	if (rule == LG_VALID && header.type == LG_FRAME_PING)
		return;
	/* The table of sizes is the main stream's, so only the magic can be wrong here. */
	reader->to_skip = rule == LG_RULE_FRAME_MAGIC ? UINT64_MAX : header.size;
	reader->have = 0;
}

static void answer_ping(struct lg_side_reader *reader, struct lg_send_queue *answers)
{
	struct lg_ping ping = lg_ping_decode(lg_frame_of(LG_SPAN_OF(reader->start)).body);
	struct lg_buf frame = { 0 };

	reader->have = 0;
	if (ping.answer || answers->parts.count >= MAX_WAITING_ANSWERS)
		return;
	lg_put_ping_frame(&frame, (struct lg_ping){ ping.token, .answer = true });
	lg_send_queue_add(answers, lg_blob_take(&frame));
}

void lg_side_read(struct lg_side_reader *reader, struct lg_span bytes,
		  struct lg_send_queue *answers)
{
	while (bytes.len > 0) {
		size_t used = 1;

		if (reader->to_skip > 0) {
			used = (size_t)LG_MIN(reader->to_skip, bytes.len);
			reader->to_skip -= used;
		} else {
			reader->start[reader->have++] = bytes.p[0];
			if (reader->have == LG_FRAME_HEADER_SIZE)
				judge_header(reader);
			else if (reader->have == sizeof reader->start)
				answer_ping(reader, answers);
		}
		bytes = lg_span_after(bytes, used);
	}
}
