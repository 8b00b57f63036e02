#include "quic/side.h"

#include "wire/control.h"

/* A peer that pings and never reads gets no more than these. */
#define MAX_WAITING_ANSWERS 16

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

static void answer_ping(struct lg_side_reader *reader, struct lg_quic_outbox *answers)
{
	struct lg_ping ping = lg_ping_decode(lg_frame_of(LG_SPAN_OF(reader->start)).body);
	struct lg_buf frame = { 0 };

	reader->have = 0;
	if (ping.answer || answers->parts.count >= MAX_WAITING_ANSWERS)
		return;
	lg_put_ping_frame(&frame, (struct lg_ping){ ping.token, .answer = true });
	lg_quic_outbox_add(answers, lg_blob_take(&frame));
}

void lg_side_read(struct lg_side_reader *reader, struct lg_span bytes,
		  struct lg_quic_outbox *answers)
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
