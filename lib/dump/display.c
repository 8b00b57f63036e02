/* Writes each field that a layout hands it, in the form that the display was given. */
#include "dump/display.h"

#define BYTES_PER_ROW 16
#define SHORT_HEX_BYTES 8

static void put_row(struct lg_display *display, struct lg_span bytes)
{
	size_t len = LG_MIN(bytes.len, BYTES_PER_ROW);

	lg_put_format(display->json.out, "%8" PRIu64 "  ", display->offset);
	lg_put_hex(display->json.out, (struct lg_span){ bytes.p, len });
	display->offset += len;
}

static void put_rows(struct lg_display *display, struct lg_span bytes, size_t from)
{
	for (size_t at = from; at < bytes.len; at += BYTES_PER_ROW) {
		put_row(display, lg_span_after(bytes, at));
		lg_put_u8(display->json.out, '\n');
	}
}

static void put_margin(struct lg_display *display, struct lg_span bytes)
{
	size_t spaces = 2 * (size_t)display->depth;

	if (display->form == LG_DISPLAY_BYTES && bytes.len > 0) {
		put_row(display, bytes);
		spaces += 2 * (BYTES_PER_ROW - LG_MIN(bytes.len, BYTES_PER_ROW)) + 2;
	} else if (display->form == LG_DISPLAY_BYTES) {
		spaces += 10 + 2 * BYTES_PER_ROW + 2;
	}
	memset(lg_buf_extend(display->json.out, spaces), ' ', spaces);
}

/* Writes what comes before a value as text. False if the form leaves the value out. */
static bool begin_value(struct lg_display *display, const char *name, struct lg_span bytes)
{
	if (display->form == LG_DISPLAY_MEMBERS) {
		lg_put(display->json.out, name, strlen(name) + 1);
		return true;
	}
	if (display->form == LG_DISPLAY_LINE) {
		if (display->depth == 1)
			lg_put_format(display->json.out, " %s=", name);
		return display->depth == 1;
	}
	put_margin(display, bytes);
	lg_put_text(display->json.out, name != NULL ? name : "-");
	lg_put_text(display->json.out, name != NULL ? ": " : " ");
	return true;
}

static void end_value(struct lg_display *display, struct lg_span bytes)
{
	if (display->form != LG_DISPLAY_LINE)
		lg_put_u8(display->json.out, display->form == LG_DISPLAY_MEMBERS ? '\0' : '\n');
	if (display->form == LG_DISPLAY_BYTES)
		put_rows(display, bytes, BYTES_PER_ROW);
}

void lg_display_number(struct lg_display *display, const char *name, int64_t value,
		       struct lg_span bytes)
{
	if (display->form == LG_DISPLAY_JSON) {
		lg_json_int(&display->json, name, value);
	} else if (begin_value(display, name, bytes)) {
		if (display->form == LG_DISPLAY_MEMBERS)
			lg_put_u8(display->json.out, LG_NUMBER_MARK);
		lg_put_format(display->json.out, "%" PRId64, value);
		end_value(display, bytes);
	}
}

void lg_display_literal(struct lg_display *display, const char *name, const char *literal,
			struct lg_span bytes)
{
	if (display->form == LG_DISPLAY_JSON)
		lg_json_raw(&display->json, name, literal);
	else
		lg_display_text(display, name, lg_span_text(literal), bytes);
}

void lg_display_text(struct lg_display *display, const char *name, struct lg_span text,
		     struct lg_span bytes)
{
	if (display->form == LG_DISPLAY_JSON) {
		lg_json_text(&display->json, name, text);
	} else if (begin_value(display, name, bytes)) {
		lg_put_escaped(display->json.out, text);
		end_value(display, bytes);
	}
}

void lg_display_hex(struct lg_display *display, const char *name, struct lg_span value,
		    struct lg_span bytes)
{
	size_t max = display->form == LG_DISPLAY_LINE ? SHORT_HEX_BYTES : SIZE_MAX;

	if (display->form == LG_DISPLAY_JSON) {
		lg_json_hex(&display->json, name, value);
	} else if (begin_value(display, name, bytes)) {
		lg_put_hex(display->json.out, (struct lg_span){ value.p, LG_MIN(value.len, max) });
		lg_put_text(display->json.out, value.len > max ? "..." : "");
		end_value(display, bytes);
	}
}

void lg_display_structure(struct lg_display *display, const char *what, struct lg_span bytes)
{
	if (display->form != LG_DISPLAY_BYTES)
		return;
	put_margin(display, bytes);
	lg_put_format(display->json.out, "(%s)", what);
	end_value(display, bytes);
}

void lg_display_rest(struct lg_display *display, const char *name, struct lg_span bytes)
{
	if (display->form == LG_DISPLAY_BYTES && bytes.len > 0) {
		lg_display_structure(display, name, bytes);
	} else if (display->form != LG_DISPLAY_LINE) {
		lg_display_hex(display, name, bytes, bytes);
		/* Takes back the closing quote, or the end of the line. */
		display->json.out->len -= display->is_partial;
	}
}

void lg_display_more(struct lg_display *display, struct lg_span bytes)
{
	if (display->form == LG_DISPLAY_BYTES) {
		put_rows(display, bytes, 0);
	} else if (display->form != LG_DISPLAY_LINE) {
		lg_put_hex(display->json.out, bytes);
		if (!display->is_partial)
			lg_put_u8(display->json.out, display->form == LG_DISPLAY_JSON ? '"' : '\n');
	}
}

void lg_display_object(struct lg_display *display, const char *name)
{
	if (display->form == LG_DISPLAY_JSON) {
		lg_json_object(&display->json, name);
	} else if (display->form != LG_DISPLAY_LINE) {
		put_margin(display, LG_DERIVED);
		lg_put_format(display->json.out, name != NULL ? "%s:\n" : "%s\n",
			      name ? name : "-");
	}
	display->depth++;
}

void lg_display_object_end(struct lg_display *display)
{
	if (display->form == LG_DISPLAY_JSON)
		lg_json_object_end(&display->json);
	display->depth--;
}

void lg_display_list(struct lg_display *display, const char *name, size_t count)
{
	if (display->form == LG_DISPLAY_JSON)
		lg_json_array(&display->json, name);
	else
		lg_display_number(display, name, (int64_t)count, LG_DERIVED);
	display->depth++;
}

void lg_display_list_end(struct lg_display *display)
{
	if (display->form == LG_DISPLAY_JSON)
		lg_json_array_end(&display->json);
	display->depth--;
}

void lg_display_begin(struct lg_display *display, const char *type, struct lg_span header)
{
	if (display->form == LG_DISPLAY_JSON) {
		lg_json_object(&display->json, NULL);
		lg_json_string(&display->json, "type", type);
	} else {
		put_margin(display, header);
		lg_put_text(display->json.out, type);
		end_value(display, header);
	}
	display->depth = 1;
}

void lg_display_end(struct lg_display *display)
{
	lg_display_object_end(display);
	if (display->form == LG_DISPLAY_JSON || display->form == LG_DISPLAY_LINE)
		lg_json_newline(&display->json);
}

void lg_put_foreign(struct lg_buf *out, enum lg_display_form form, struct lg_span text)
{
	size_t start = out->len;

	if (form != LG_DISPLAY_JSON) {
		lg_put_escaped(out, text);
		return;
	}
	lg_json_text(&(struct lg_json){ .out = out }, NULL, text);
	out->len -= 2;
	memmove(out->p + start, out->p + start + 1, out->len - start);
}
