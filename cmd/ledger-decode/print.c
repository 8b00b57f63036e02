/* The printers that show each frame, block or transaction as it comes, or copy the frame. */
#include "decode.h"
#include "os/date.h"

enum lg_display_form print_form;

static struct lg_display display;
static size_t unit_start; /* in the output's buffer; SIZE_MAX once a part of the unit has left */

static struct lg_buf *output(void)
{
	return &cli_stdout()->buffer;
}

/* A frame that comes in pieces may be huge, so each is written without waiting for the last. */
static void end_part(bool is_last)
{
	unit_start = SIZE_MAX;
	cli_commit_part(is_last);
}

static void put_mark_prefix(const struct lg_mark *mark)
{
	lg_put_text(output(), lg_date(mark->time_us, 6).text);
	lg_put_text(output(), mark->direction == LG_SENT ? "   to " : " from ");
	lg_put_escaped(output(), mark->peer);
	lg_put_u8(output(), ' ');
	if (mark->dropped > 0)
		lg_put_format(output(), "(after %" PRIu32 " dropped) ", mark->dropped);
}

static void show_faults(unsigned faults)
{
	static const char *const names[] = { "bad-signature", "equivocation", "other-chain" };

	if (print_form != LG_DISPLAY_LINE)
		lg_display_list(&display, "faults", (size_t)__builtin_popcount(faults));
	for (size_t i = 0; i < LG_COUNT(names); i++) {
		if (faults >> i & 1 && print_form == LG_DISPLAY_LINE)
			lg_put_format(output(), " %s[%s]%s", cli_style(stdout, CLI_RED), names[i],
				      cli_style(stdout, CLI_PLAIN));
		else if (faults >> i & 1)
			lg_display_text(&display, NULL, lg_span_text(names[i]), LG_DERIVED);
	}
	if (print_form != LG_DISPLAY_LINE)
		lg_display_list_end(&display);
}

static void show_mark(const struct decoded *seen)
{
	struct lg_frame frame = lg_frame_of(seen->mark_frame);

	lg_frame_show(&display, &frame, &(struct lg_packet){ 0 });
}

static void end(unsigned faults)
{
	if (faults != 0)
		show_faults(faults);
	lg_display_end(&display);
	commit_with_names(unit_start);
}

static bool is_marked(const struct decoded *seen)
{
	return seen->mark != NULL && seen->item.frame.type != LG_FRAME_MARK;
}

/* A filter holds a mark back, until it knows that the frame matches. */
static bool mark_was_held(const struct decoded *seen)
{
	return is_marked(seen) && filter_is_set();
}

static void print_mark(const struct decoded *seen)
{
	unit_start = output()->len;
	display = (struct lg_display){ print_form, .json.out = output(),
				       .offset = seen->item.offset - seen->mark_frame.len };
	lg_display_begin(&display, "mark",
			 (struct lg_span){ seen->mark_frame.p, LG_FRAME_HEADER_SIZE });
	show_mark(seen);
	end(0);
}

/*
 * Every form shows the mark. In JSON each object repeats it, so that jq needs no memory of the line
 * before. `header` is empty for a block or transaction, whose frame's mark has not been printed.
 */
static void begin(const struct decoded *seen, const char *name, struct lg_span header)
{
	bool shows_fields = print_form == LG_DISPLAY_FIELDS || print_form == LG_DISPLAY_BYTES;

	if (shows_fields && (header.len > 0 ? mark_was_held(seen) : is_marked(seen)))
		print_mark(seen);
	unit_start = output()->len;
	display = (struct lg_display){ print_form, .json.out = output() };
	display.offset = header.len > 0 ? seen->item.offset : 0;
	if (is_marked(seen) && print_form == LG_DISPLAY_LINE)
		put_mark_prefix(seen->mark);
	lg_display_begin(&display, name, header);
	if (is_marked(seen) && print_form == LG_DISPLAY_JSON) {
		lg_display_object(&display, "mark");
		show_mark(seen);
		lg_display_object_end(&display);
	}
}

void print_damage(uint64_t offset, struct lg_span bytes)
{
	display = (struct lg_display){ print_form, .json.out = output(), .offset = offset };
	if (bytes.len > 0)
		lg_display_structure(&display, "malformed", bytes);
	cli_commit();
}

static void end_piece(unsigned faults)
{
	if (!display.is_partial)
		end(faults);
	else if (print_form != LG_DISPLAY_LINE)
		end_part(false);
}

static void print_frame(const struct decoded *seen)
{
	const struct lg_input_item *item = &seen->item;

	if (item->frame.type == LG_FRAME_MARK && print_form == LG_DISPLAY_LINE && !filter_is_set())
		return;
	if (mark_was_held(seen) && print_form == LG_DISPLAY_JSON && filter_takes_marks())
		print_mark(seen);
	begin(seen, seen->name, (struct lg_span){ item->bytes.p, LG_FRAME_HEADER_SIZE });
	display.is_partial = !item->last;
	lg_frame_show(&display, &item->frame, &seen->packet);
	if (print_form == LG_DISPLAY_LINE &&
	    lg_frame_spec(item->frame.type).family == LG_FAMILY_OPAQUE)
		lg_display_number(&display, "bytes", item->size, LG_DERIVED);
	end_piece(audit_frame(seen));
}

static void print_piece(const struct lg_input_item *item)
{
	display.is_partial = !item->last;
	lg_display_more(&display, item->frame.body);
	end_piece(0);
}

const struct printer print_frames = { print_frame, .piece = print_piece };

static void show_origin(const struct decoded *seen)
{
	if (print_form != LG_DISPLAY_LINE || seen->packet.type != LG_FRAME_BLOCK_BATCH)
		lg_display_text(&display, "in", lg_span_text(seen->name), LG_DERIVED);
}

static void print_blocks_of(const struct decoded *seen)
{
	const struct lg_block *blocks;
	size_t count = blocks_in(seen, &blocks);

	for (const struct lg_block *block = blocks; block < blocks + count; block++) {
		if (!filter_takes_block(seen, block) || !filter_count())
			continue;
		begin(seen, "block", LG_DERIVED);
		lg_block_show(&display, block);
		show_origin(seen);
		end(audit_block(block));
	}
}

const struct printer print_blocks = { print_blocks_of, .prints_parts = true };

static void print_txs(const struct decoded *seen, const struct lg_block *block, struct lg_span txs)
{
	struct lg_span bytes;
	struct lg_tx tx;

	while ((bytes = lg_tx_next(&txs, &tx)).len > 0) {
		if (!filter_takes_tx(seen, block, &tx) || !filter_count())
			continue;
		begin(seen, "transaction", LG_DERIVED);
		lg_tx_show(&display, bytes);
		if (block != NULL) {
			lg_display_number(&display, "height", block->header.height, LG_DERIVED);
			show_origin(seen);
		}
		end(audit_tx(&tx));
	}
}

static void print_txs_of(const struct decoded *seen)
{
	const struct lg_block *blocks;
	size_t count = blocks_in(seen, &blocks);

	if (seen->packet.type == LG_FRAME_TRANSACTION)
		print_txs(seen, NULL, seen->packet.object);
	for (size_t i = 0; i < count; i++)
		print_txs(seen, &blocks[i], blocks[i].txs);
}

const struct printer print_transactions = { print_txs_of, .prints_parts = true };

static void copy_piece(const struct lg_input_item *item)
{
	lg_put_span(output(), item->bytes);
	end_part(item->last);
}

static void copy_frame(const struct decoded *seen)
{
	audit_frame(seen);
	if (mark_was_held(seen) && !filter_strips_marks())
		lg_put_span(output(), seen->mark_frame);
	copy_piece(&seen->item);
}

const struct printer copy_frames = { copy_frame, .piece = copy_piece };
