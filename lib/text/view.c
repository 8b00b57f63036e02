#include "text/view.h"

#include "base/text.h"

#define BYTES_PER_ROW 16
#define SHORT_HEX_BYTES 8

static void put_row(struct lg_view *view, struct lg_span bytes)
{
	size_t len = LG_MIN(bytes.len, BYTES_PER_ROW);

	lg_put_format(view->json.out, "%8" PRIu64 "  ", view->offset);
	lg_put_hex(view->json.out, (struct lg_span){ bytes.p, len });
	view->offset += len;
}

static void put_rows(struct lg_view *view, struct lg_span bytes, size_t from)
{
	for (size_t at = from; at < bytes.len; at += BYTES_PER_ROW) {
		put_row(view, lg_span_after(bytes, at));
		lg_put_u8(view->json.out, '\n');
	}
}

static void put_margin(struct lg_view *view, struct lg_span bytes)
{
	size_t spaces = 2 * (size_t)view->depth;

	if (view->form == LG_VIEW_BYTES && bytes.len > 0) {
		put_row(view, bytes);
		spaces += 2 * (BYTES_PER_ROW - LG_MIN(bytes.len, BYTES_PER_ROW)) + 2;
	} else if (view->form == LG_VIEW_BYTES) {
		spaces += 10 + 2 * BYTES_PER_ROW + 2;
	}
	memset(lg_buf_extend(view->json.out, spaces), ' ', spaces);
}

/* Writes what comes before a value as text. False if the form leaves the value out. */
static bool begin_value(struct lg_view *view, const char *name, struct lg_span bytes)
{
	if (view->form == LG_VIEW_LINE) {
		if (view->depth == 1)
			lg_put_format(view->json.out, " %s=", name);
		return view->depth == 1;
	}
	put_margin(view, bytes);
	lg_put_text(view->json.out, name != NULL ? name : "-");
	lg_put_text(view->json.out, name != NULL ? ": " : " ");
	return true;
}

static void end_value(struct lg_view *view, struct lg_span bytes)
{
	if (view->form != LG_VIEW_LINE)
		lg_put_u8(view->json.out, '\n');
	if (view->form == LG_VIEW_BYTES)
		put_rows(view, bytes, BYTES_PER_ROW);
}

void lg_view_number(struct lg_view *view, const char *name, int64_t value, struct lg_span bytes)
{
	if (view->form == LG_VIEW_JSON) {
		lg_json_int(&view->json, name, value);
	} else if (begin_value(view, name, bytes)) {
		lg_put_format(view->json.out, "%" PRId64, value);
		end_value(view, bytes);
	}
}

void lg_view_literal(struct lg_view *view, const char *name, const char *literal,
		     struct lg_span bytes)
{
	if (view->form == LG_VIEW_JSON)
		lg_json_raw(&view->json, name, literal);
	else
		lg_view_text(view, name, lg_span_text(literal), bytes);
}

void lg_view_text(struct lg_view *view, const char *name, struct lg_span text, struct lg_span bytes)
{
	if (view->form == LG_VIEW_JSON) {
		lg_json_text(&view->json, name, text);
	} else if (begin_value(view, name, bytes)) {
		lg_put_escaped(view->json.out, text);
		end_value(view, bytes);
	}
}

void lg_view_hex(struct lg_view *view, const char *name, struct lg_span value, struct lg_span bytes)
{
	size_t most = view->form == LG_VIEW_LINE ? SHORT_HEX_BYTES : SIZE_MAX;

	if (view->form == LG_VIEW_JSON) {
		lg_json_hex(&view->json, name, value);
	} else if (begin_value(view, name, bytes)) {
		lg_put_hex(view->json.out, (struct lg_span){ value.p, LG_MIN(value.len, most) });
		lg_put_text(view->json.out, value.len > most ? "..." : "");
		end_value(view, bytes);
	}
}

void lg_view_structure(struct lg_view *view, const char *what, struct lg_span bytes)
{
	if (view->form != LG_VIEW_BYTES)
		return;
	put_margin(view, bytes);
	lg_put_format(view->json.out, "(%s)", what);
	end_value(view, bytes);
}

void lg_view_rest(struct lg_view *view, const char *name, struct lg_span bytes)
{
	if (view->form == LG_VIEW_BYTES && bytes.len > 0) {
		lg_view_structure(view, name, bytes);
	} else if (view->form != LG_VIEW_LINE) {
		lg_view_hex(view, name, bytes, bytes);
		/* Takes back the closing quote, or the end of the line. */
		view->json.out->len -= view->is_partial;
	}
}

void lg_view_more(struct lg_view *view, struct lg_span bytes)
{
	if (view->form == LG_VIEW_BYTES) {
		put_rows(view, bytes, 0);
	} else if (view->form != LG_VIEW_LINE) {
		lg_put_hex(view->json.out, bytes);
		if (!view->is_partial)
			lg_put_u8(view->json.out, view->form == LG_VIEW_JSON ? '"' : '\n');
	}
}

void lg_view_object(struct lg_view *view, const char *name)
{
	if (view->form == LG_VIEW_JSON) {
		lg_json_object(&view->json, name);
	} else if (view->form != LG_VIEW_LINE) {
		put_margin(view, LG_DERIVED);
		lg_put_format(view->json.out, name != NULL ? "%s:\n" : "%s\n", name ? name : "-");
	}
	view->depth++;
}

void lg_view_object_end(struct lg_view *view)
{
	if (view->form == LG_VIEW_JSON)
		lg_json_object_end(&view->json);
	view->depth--;
}

void lg_view_list(struct lg_view *view, const char *name, size_t count)
{
	if (view->form == LG_VIEW_JSON)
		lg_json_array(&view->json, name);
	else
		lg_view_number(view, name, (int64_t)count, LG_DERIVED);
	view->depth++;
}

void lg_view_list_end(struct lg_view *view)
{
	if (view->form == LG_VIEW_JSON)
		lg_json_array_end(&view->json);
	view->depth--;
}

void lg_view_begin(struct lg_view *view, const char *type, struct lg_span header)
{
	if (view->form == LG_VIEW_JSON) {
		lg_json_object(&view->json, NULL);
		lg_json_string(&view->json, "type", type);
	} else {
		put_margin(view, header);
		lg_put_text(view->json.out, type);
		end_value(view, header);
	}
	view->depth = 1;
}

void lg_view_end(struct lg_view *view)
{
	lg_view_object_end(view);
	if (view->form == LG_VIEW_JSON || view->form == LG_VIEW_LINE)
		lg_json_newline(&view->json);
}
