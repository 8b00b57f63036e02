#include "base/text.h"
#include "timeline.h"

#define CELL_WIDTH 18

static void pad_from(struct lg_buf *out, size_t start)
{
	do
		lg_put_u8(out, ' ');
	while (out->len - start < CELL_WIDTH);
}

static void end_line(struct lg_buf *out)
{
	while (out->p[out->len - 1] == ' ')
		out->len--;
	lg_put_u8(out, '\n');
}

static void put_cell(struct lg_buf *out, const struct act acts[STEPS], int64_t began_us)
{
	static const enum step order[] = { PROPOSED, PREVOTED, PRECOMMITTED };
	size_t start = out->len;
	int64_t last_us = 0;

	for (size_t i = 0; i < LG_COUNT(order); i++) {
		const struct act *act = &acts[order[i]];

		lg_put(out, !act->happened ? "." : act->block == 0 ? "n" : &"PVC"[i], 1);
		lg_put(out, act->is_doubled ? "!" : act->is_late ? "*" : " ", 1);
		last_us = LG_MAX(last_us, act->time_us);
	}
	if (last_us > 0 && began_us > 0)
		lg_put_format(out, " %+" PRId64 " ms", (last_us - began_us) / 1000);
	pad_from(out, start);
}

static bool any(const struct row *row, bool (*holds)(const struct act *act))
{
	for (size_t view = 0; view < TIMELINE_VIEWS; view++)
		for (size_t step = 0; step < STEPS; step++)
			if (holds(&row->acts[view][step]))
				return true;
	return false;
}

static bool happened(const struct act *act)
{
	return act->happened;
}

static bool is_late(const struct act *act)
{
	return act->is_late;
}

static bool is_doubled(const struct act *act)
{
	return act->is_doubled;
}

static void put_remarks(struct lg_buf *out, const struct height *height)
{
	for (const struct row *row = height->rows; row < height->rows + height->row_count; row++) {
		const char *remark = any(row, is_doubled)  ? "signed two"
				     : any(row, is_late)   ? "came late"
				     : !any(row, happened) ? "never came"
							   : NULL;

		if (remark != NULL)
			lg_put_format(out, "  %s: %s\n", remark, LG_HEX(row->validator));
	}
}

static void put_heading(struct lg_buf *out, const struct height *height)
{
	lg_put_format(out, "height %" PRId64 ": ", height->number);
	if (height->is_decided)
		lg_put_format(out, "block %08" PRIx64 " decided in view %" PRId32,
			      height->decided_block >> 32, height->decided_view);
	else
		lg_put_format(out, "no decision seen, up to view %" PRId32, height->last_view);
	if (height->has_all_validators)
		lg_put_format(out, "; the quorum is %zu\n", height->quorum);
	else
		lg_put_text(out, "; validators as far as the input shows\n");
}

void timeline_draw(struct lg_buf *out, const struct height *height)
{
	size_t columns[TIMELINE_VIEWS] = { 0 };

	for (size_t i = 0; i < height->view_count; i++) {
		size_t lower = 0;

		for (size_t j = 0; j < height->view_count; j++)
			lower += height->views[j] < height->views[i];
		columns[lower] = i;
	}
	put_heading(out, height);
	lg_put_text(out, "  validator  ");
	for (size_t i = 0; i < height->view_count; i++) {
		size_t start = out->len;

		lg_put_format(out, "view %" PRId32, height->views[columns[i]]);
		pad_from(out, start);
	}
	end_line(out);
	for (const struct row *row = height->rows; row < height->rows + height->row_count; row++) {
		lg_put_format(out, "  %s   ", LG_HEX_SHORT(row->validator));
		for (size_t i = 0; i < height->view_count; i++)
			put_cell(out, row->acts[columns[i]], height->began_us);
		end_line(out);
	}
	put_remarks(out, height);
}
