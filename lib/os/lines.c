#include "os/lines.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool begins_with(const struct lg_input *input, const char *text)
{
	struct lg_span unread = lg_input_unread(input);

	return unread.len >= strlen(text) && memcmp(unread.p, text, strlen(text)) == 0;
}

bool lg_lines_begin(struct lg_lines *lines, struct lg_error *error)
{
	struct lg_input *input = lines->input;
	struct lg_span rest;

	while (lines->is_in_line)
		if (!lg_lines_part(lines, SIZE_MAX, &rest, error))
			return false;
	lines->number++;
	lines->length = 0;
	if (!lg_input_fill(input, 1, error))
		return false;
	if (lines->is_after_cr && begins_with(input, "\n"))
		lg_input_skip(input, 1);
	if (!lg_input_fill(input, 1, error) || lg_input_unread(input).len == 0)
		return false;
	if (lg_input_unread(input).p[0] >= 0x80 &&
	    !lg_input_fill(input, strlen(BYTE_ORDER_MARK), error))
		return false;
	if (begins_with(input, "\xff\xfe") || begins_with(input, "\xfe\xff"))
		return lg_fail(error, LG_EINVALID, "the text is UTF-16; save it as UTF-8");
	if (begins_with(input, BYTE_ORDER_MARK))
		lg_input_skip(input, strlen(BYTE_ORDER_MARK));
	lines->is_in_line = true;
	return true;
}

bool lg_lines_part(struct lg_lines *lines, size_t max, struct lg_span *part, struct lg_error *error)
{
	*part = lg_span_text("");
	if (!lines->is_in_line)
		return true;
	if (!lg_input_fill(lines->input, 1, error))
		return false;
	*part = lg_input_unread(lines->input);
	part->len = LG_MIN(part->len, max);

	const uint8_t *lf = memchr(part->p, '\n', part->len);
	const uint8_t *cr = memchr(part->p, '\r', lf != NULL ? (size_t)(lf - part->p) : part->len);
	const uint8_t *end = cr != NULL ? cr : lf;

	lines->is_after_cr = cr != NULL;
	lines->is_in_line = end == NULL && part->len > 0;
	if (end != NULL)
		part->len = (size_t)(end - part->p);
	lg_input_skip(lines->input, part->len + (end != NULL));
	lines->length += part->len;
	return lines->length <= lines->max_length ||
	       lg_fail(error, LG_EINVALID, "it is longer than %zu bytes", lines->max_length);
}

void lg_lines_locate(const struct lg_lines *lines, struct lg_error *error)
{
	lg_error_locate(error, "%s: line %" PRIu64, lg_input_name(lines->input), lines->number);
}
