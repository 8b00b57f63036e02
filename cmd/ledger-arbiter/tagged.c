/* --tagged: the arbiter by itself, over lines of text. */
#include "arbiter.h"

#define LONGEST_LINE 1024

static bool as_json;
static uint64_t line_count;
static struct lg_buf reports; /* of the present offer */

static void on_report(void *context, enum lg_arbiter_report report, uint64_t first, uint64_t second)
{
	const char *name = lg_arbiter_report_name(report);
	(void)context;

	if (as_json)
		lg_put_format(&reports, "%s[\"%s\",%" PRIu64 ",%" PRIu64 "]",
			      reports.len > 0 ? "," : "", name, first, second);
	else
		lg_put_format(&reports, " %s(%" PRIu64 ",%" PRIu64 ")", name, first, second);
}

static bool offer(struct lg_arbiter *arbiter, char *text, struct lg_error *error)
{
	char *second = text + strcspn(text, " \t");
	uint64_t line, number;

	if (*second == '\0')
		return lg_fail(error, LG_EINVALID, "it must be \"LINE NUMBER\" or \"reset\"");
	*second++ = '\0';
	if (!lg_typed_number(text, 0, line_count - 1, &line, error))
		return lg_fail_in(error, "LINE");
	if (!lg_typed_number(second, 0, UINT64_MAX, &number, error))
		return lg_fail_in(error, "NUMBER");
	reports.len = 0;
	bool accepted = lg_arbiter_offer(arbiter, line, number) == LG_ARBITER_ACCEPTED;

	if (as_json)
		cli_print("{\"line\":%" PRIu64 ",\"number\":%" PRIu64
			  ",\"accepted\":%s,\"reports\":[%s]}\n",
			  line, number, accepted ? "true" : "false", lg_buf_text(&reports));
	else
		cli_print("%" PRIu64 " %" PRIu64 " %s%s\n", line, number,
			  accepted ? "accepted" : "rejected", lg_buf_text(&reports));
	return true;
}

static bool obey_line(struct lg_arbiter *arbiter, struct lg_lines *lines, struct lg_error *error)
{
	uint8_t whole[LONGEST_LINE + 1];
	char text[LONGEST_LINE + 1];
	struct lg_span part;
	size_t len = 0;

	do {
		if (!lg_lines_part(lines, SIZE_MAX, &part, error))
			return false;
		memcpy(whole + len, part.p, part.len);
		len += part.len;
	} while (part.len > 0);
	part = lg_trim((struct lg_span){ whole, len });
	memcpy(text, part.p, part.len);
	text[part.len] = '\0';
	if (strlen(text) < part.len)
		return lg_fail(error, LG_EINVALID, "it is not text; --tagged reads no frames");
	if (strcasecmp(text, "reset") != 0)
		return part.len == 0 || offer(arbiter, text, error);
	lg_arbiter_reset(arbiter);
	return true;
}

int arbitrate_tagged(struct cli_words paths, const struct lg_arbiter_options *options, bool json)
{
	struct lg_error error = { 0 };
	struct lg_arbiter *arbiter = lg_arbiter_new(options, on_report, NULL, &error);

	as_json = json;
	line_count = options->lines;
	paths = cli_input_paths(paths);
	for (size_t i = 0; i < paths.count && error.code == LG_OK; i++) {
		struct lg_lines *lines = cli_open_lines(paths.items[i], LONGEST_LINE);

		while (lg_lines_begin(lines, &error) && obey_line(arbiter, lines, &error))
			continue;
		if (error.code != LG_OK)
			lg_lines_locate(lines, &error);
		lg_lines_free(lines);
	}
	lg_arbiter_free(arbiter);
	cli_flush();
	return error.code == LG_OK ? CLI_DONE : cli_fail(&error);
}
