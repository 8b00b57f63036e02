#include "peer_script.h"

#include "wire/mark.h"

/* Every time is reckoned from the first mark, so a frame that leaves late delays no other. */
static void take_mark(struct peer_script *script, const struct lg_frame *frame, uint64_t now_ms)
{
	int64_t time_us = lg_mark_decode(frame->body).time_us;
	double gap_us = (double)time_us - (double)script->mark_us;
	double longest_us = (double)script->longest_gap_ms * 1000;

	if (script->has_mark) {
		script->capped_gaps += script->speed > 0 && gap_us > longest_us;
		script->elapsed_us += LG_MAX(0, LG_MIN(gap_us, longest_us));
	} else {
		script->origin_ms = now_ms;
	}
	script->has_mark = true;
	script->mark_us = time_us;
}

static uint64_t due_time(const struct peer_script *script)
{
	if (script->speed == 0)
		return 0;
	return script->origin_ms +
	       (uint64_t)LG_MIN(script->elapsed_us / 1000 / script->speed, (double)UINT32_MAX);
}

static void put_next_block(struct peer_script *script, struct lg_buf *frame)
{
	struct lg_packet decision = { .type = LG_FRAME_CONSENSUS };

	decision.message.kind = LG_DECISION;
	decision.message.decision = script->batch.batch.blocks[script->blocks_done++];
	if (filter_passes_packet(&script->filter, &decision))
		lg_put_message_frame(frame, &decision.message);
}

static bool take_item(struct peer_script *script, const struct lg_input_item *item, uint64_t now_ms,
		      struct lg_buf *frame, struct lg_error *error)
{
	struct lg_packet packet;

	if (item->frame.type == LG_FRAME_MARK) {
		take_mark(script, &item->frame, now_ms);
		return true;
	}
	if (!item->first || !filter_passes_type(&script->filter, item->frame.type))
		return true;
	if (!lg_rule_holds(lg_packet_decode(&item->frame, &packet), error)) {
		lg_input_locate(script->input, error);
		return false;
	}
	if (packet.type == LG_FRAME_BLOCK_BATCH) {
		script->batch = packet;
		script->blocks_done = 0;
	} else if (filter_passes_packet(&script->filter, &packet)) {
		lg_put_span(frame, item->bytes);
	}
	return true;
}

static enum lg_input_result read_item(struct peer_script *script, struct lg_input_item *item,
				      struct lg_error *error)
{
	enum lg_input_result result =
		script->input != NULL ? lg_input_try(script->input, item, error) : LG_INPUT_END;

	while (result == LG_INPUT_END && script->opened < script->paths.count) {
		lg_input_free(script->input);
		script->input = lg_input_open(script->paths.items[script->opened++], error);
		if (script->input == NULL)
			return LG_INPUT_FAILED;
		script->filter.has_good_tx = false;
		result = lg_input_try(script->input, item, error);
	}
	return result;
}

enum lg_input_result script_next(struct peer_script *script, uint64_t now_ms, struct lg_buf *frame,
				 uint64_t *due_ms, struct lg_error *error)
{
	while (frame->len == 0) {
		struct lg_input_item item;

		if (script->blocks_done < script->batch.batch.count) {
			put_next_block(script, frame);
			continue;
		}
		enum lg_input_result result = read_item(script, &item, error);
		if (result != LG_INPUT_ITEM)
			return result;
		if (!take_item(script, &item, now_ms, frame, error))
			return LG_INPUT_FAILED;
	}
	*due_ms = due_time(script);
	return LG_INPUT_ITEM;
}
