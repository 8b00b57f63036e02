/* Finds the blocks in one input, and goes on past damage where that needs no waiting. */
#include <stdarg.h>

#include "merge.h"
#include "os/clock.h"

/* After this many frames without a block, a pipe gives way to the other lines. */
#define FRAMES_PER_TURN 256
/* The first message of a kind is said at once, and its repeats at most this often. */
#define QUIET_MS 60000

void say_folded(struct lg_fold *fold, const char *format, ...)
{
	char text[400];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	if (lg_fold_add(fold, text, lg_clock_ms()))
		say_held(fold);
}

void say_held(struct lg_fold *fold)
{
	uint64_t held = lg_fold_take(fold, lg_clock_ms() + QUIET_MS);

	if (held == 1)
		cli_say("%s", fold->last);
	else if (held > 1)
		cli_say("%s, after %" PRIu64 " more of that kind", fold->last, held - 1);
}

void line_refuse(struct line *line, const struct lg_error *error)
{
	say_folded(&line->refusals, "%s: refused: %s", line->name, error->text);
}

static bool is_ledger_frame(const struct lg_frame *frame)
{
	struct lg_packet packet;

	return lg_frame_spec(frame->type).family == LG_FAMILY_LEDGER &&
	       lg_packet_decode(frame, &packet) == LG_VALID;
}

static void take_frame(struct line *line, const struct lg_input_item *item)
{
	struct lg_packet *packet = &line->packet;
	struct lg_error error;

	if (item->frame.type != LG_FRAME_BLOCK_BATCH && item->frame.type != LG_FRAME_CONSENSUS)
		return;
	if (!lg_rule_holds(lg_packet_decode(&item->frame, packet), &error)) {
		lg_error_locate(&error, "byte %" PRIu64, item->offset);
		line_refuse(line, &error);
		if (lg_input_is_file(line->input))
			lg_input_resync(line->input, is_ledger_frame);
	} else {
		line->block_count = lg_packet_blocks(packet, &line->blocks);
	}
}

/* Only a file goes on after damage, since searching a pipe for the next frame could block. */
static void take_failure(struct line *line, const struct lg_error *error)
{
	say_folded(&line->refusals, "%s", error->text);
	if (lg_input_is_file(line->input) && error->code != LG_EIO) {
		lg_input_resync(line->input, is_ledger_frame);
	} else {
		lg_input_free(line->input);
		line->input = NULL;
	}
}

static const struct lg_block *read_block(struct line *line)
{
	struct lg_input_item item;
	struct lg_error error;

	line->is_busy = false;
	for (size_t frames = 0; line->block_count == 0 && line->input != NULL; frames++) {
		line->is_busy = frames == FRAMES_PER_TURN && !lg_input_is_file(line->input);
		switch (line->is_busy ? LG_INPUT_AGAIN : lg_input_try(line->input, &item, &error)) {
		case LG_INPUT_ITEM:
			take_frame(line, &item);
			break;
		case LG_INPUT_AGAIN:
			return NULL;
		case LG_INPUT_FAILED:
			take_failure(line, &error);
			break;
		case LG_INPUT_END:
			lg_input_free(line->input);
			line->input = NULL;
		}
	}
	return line->block_count > 0 ? line->blocks : NULL;
}

static void set_aside(struct line *line)
{
	lg_put_span(&line->far_bytes, line->blocks->bytes);
	if (lg_block_decode(lg_buf_span(&line->far_bytes), &line->far) != LG_VALID)
		line->far_bytes.len = 0;
	line->blocks++;
	line->block_count--;
}

static void refuse_far_block(struct line *line)
{
	struct lg_error error;

	lg_error_set(&error, LG_EINVALID,
		     "height %" PRId64 ": it is far ahead, and no child of it follows",
		     line->far.header.height);
	line_refuse(line, &error);
	line->far_bytes.len = 0;
}

static const struct lg_block *find_head(struct line *line, int64_t horizon)
{
	for (;;) {
		const struct lg_block *block = read_block(line);

		if (line->far_bytes.len > 0) {
			if (line->far.header.height <= horizon ||
			    (block != NULL &&
			     lg_hash_equal(&block->header.parent, &line->far.hash)))
				return &line->far;
			if (block == NULL && line->input != NULL)
				return NULL;
			refuse_far_block(line);
		}
		if (block == NULL || block->header.height <= horizon)
			return block;
		set_aside(line);
	}
}

bool line_look(struct line *line, int64_t horizon)
{
	line->head = find_head(line, horizon);
	return line->head != NULL;
}

void line_pop(struct line *line)
{
	line->head = NULL;
	if (line->far_bytes.len > 0) {
		line->far_bytes.len = 0;
	} else {
		line->blocks++;
		line->block_count--;
	}
}
