/* Lays out a node's JSON for people. */
#include "ledger-ctl/print.h"

#include <ctype.h>
#include <stdarg.h>
#include <time.h>

#include "base/text.h"
#include "dump/objects.h"

#define LABEL_WIDTH 18

bool as_json;

static void print_escaped(struct lg_span text)
{
	lg_put_escaped(&cli_stdout()->buffer, text);
	lg_put_text(&cli_stdout()->buffer, "\n");
	cli_commit();
}

void print_built_line(struct lg_buf *line)
{
	print_escaped(lg_buf_span(line));
	lg_buf_free(line);
}

void print_line(const char *format, ...)
{
	char line[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof line, format, arguments);
	va_end(arguments);
	print_escaped(lg_span_text(line));
}

void print_json(const json_t *value)
{
	char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);

	cli_print("%s\n", text != NULL ? text : "null");
	free(text);
}

static void put_needs(struct lg_buf *line, const json_t *needs)
{
	int64_t first = number_of(needs, "firstNonce"), nonces = number_of(needs, "nonces");

	if (nonces > 0)
		lg_put_format(line, "%" PRId64 " transfer%s from nonce %" PRId64, nonces,
			      cli_plural((uint64_t)nonces), first);
	if (coins_of(needs, "funds") > 0)
		lg_put_format(line, "%s%s more in funds", nonces > 0 ? " and " : "",
			      text_of(needs, "funds"));
	if (json_object_size(needs) == 0)
		lg_put_text(line, "its sender's other transfers, or more funds");
}

static void put_status_details(struct lg_buf *line, const json_t *tx)
{
	if (json_object_get(tx, "replacedBy") != NULL)
		lg_put_format(line, "; replaced by %s", text_of(tx, "replacedBy"));
	if (json_object_get(tx, "height") != NULL)
		lg_put_format(line, ", at height %" PRId64, number_of(tx, "height"));
	if (json_is_false(json_object_get(tx, "ready")))
		lg_put_text(line, "; a lower nonce is missing");
	if (json_object_get(tx, "waitsFor") != NULL) {
		lg_put_text(line, "; it waits for ");
		put_needs(line, json_object_get(tx, "waitsFor"));
	}
	if (json_object_get(tx, "reason") != NULL)
		lg_put_format(line, "; %s", text_of(tx, "reason"));
}

static void put_transaction(struct lg_buf *line, const json_t *tx)
{
	if (json_object_get(tx, "status") != NULL)
		lg_put_format(line, "%-9s ", text_of(tx, "status"));
	lg_put_json_tx_words(line, tx, LG_WORDING_LIST);
	put_status_details(line, tx);
	lg_put_format(line, "; id %s", text_of(tx, "id"));
}

void print_transaction(const json_t *tx)
{
	struct lg_buf line = { 0 };

	if (as_json) {
		print_json(tx);
		return;
	}
	put_transaction(&line, tx);
	print_built_line(&line);
}

/* "tipHash" becomes "tip hash". */
static void put_label(struct lg_buf *line, const char *name)
{
	for (; *name != '\0'; name++) {
		if (isupper((unsigned char)*name))
			lg_put_text(line, " ");
		lg_put_u8(line, (uint8_t)tolower((unsigned char)*name));
	}
	do
		lg_put_text(line, " ");
	while (line->len < LABEL_WIDTH);
}

static void put_time(struct lg_buf *line, int64_t unix_ms)
{
	time_t seconds = unix_ms / 1000;
	char text[48] = "";
	struct tm utc;

	if (gmtime_r(&seconds, &utc) != NULL)
		strftime(text, sizeof text, "%F %T UTC", &utc);
	lg_put_text(line, text);
}

static void print_member(const char *name, const json_t *value)
{
	struct lg_buf line = { 0 };

	put_label(&line, name);
	if (json_is_string(value))
		lg_put_text(&line, json_string_value(value));
	else if (json_is_boolean(value))
		lg_put_text(&line, json_is_true(value) ? "yes" : "no");
	else if (json_object_get(value, "kind") != NULL)
		put_transaction(&line, value);
	else if (strcmp(name, "waitsFor") == 0)
		put_needs(&line, value);
	else if (strcmp(name, "time") == 0)
		put_time(&line, json_integer_value(value));
	else
		lg_put_format(&line, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	print_built_line(&line);
}

void print_object(json_t *object)
{
	const char *name;
	json_t *value;

	if (as_json) {
		print_json(object);
		return;
	}
	json_object_foreach (object, name, value) {
		for (size_t i = 0; i < json_array_size(value); i++)
			print_member(i == 0 ? name : "", json_array_get(value, i));
		if (!json_is_array(value) && !(json_is_string(value) && has_text(object, name, "")))
			print_member(name, value);
	}
}
