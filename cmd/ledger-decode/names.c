/*
 * --names: reads a list of names for keys and addresses, and puts them into finished output.
 * Working on the text, it serves every printer and every field alike.
 */
#include <csv.h>
#include <ctype.h>

#include "conf/file.h"
#include "decode.h"
#include "quic/host.h"

#define MAX_FILE_BYTES (4 * LG_MIB)
#define MAX_NAME_BYTES 64
#define KEY_DIGITS (2 * sizeof(struct lg_key))
/* A word of so many letters and digits was meant as a key or address, and is no heading. */
#define LONG_WORD 20

/* A key, the start of one, or an address, as the output spells it. Zero-padded. */
struct word {
	char text[sizeof(struct lg_host_text)];
};

struct entry {
	const char *name; /* as it was typed; NULL if two keys begin with this word */
	bool is_short;
};

static const char *path;
static struct lg_map entries = { .key_size = sizeof(struct word), sizeof(struct entry) };

const struct cli_option name_options[] = {
	{ "names", &cli_file, &path,
	  .help = "show names in place of keys and addresses; each line has one and its name" },
	{ 0 },
};

static struct word word_of(struct lg_span text)
{
	struct word word = { "" };

	memcpy(word.text, text.p, LG_MIN(text.len, sizeof word.text - 1));
	return word;
}

/* Reading the file */

/* A peer counts only as an IP address or with a port, since any other word could be a host. */
static bool parse_subject(const char *text, struct word *word)
{
	struct lg_address address;
	struct lg_endpoint literal;
	struct lg_host host;
	struct lg_error error;

	if (lg_typed_address(text, &address, &error)) {
		*word = word_of(lg_span_text(lg_address_text(&address).text));
		return true;
	}
	if (!lg_host_parse(text, 0, &host, &error))
		return false;
	if (host.port != 0)
		*word = word_of(lg_span_text(lg_host_text(&host).text));
	else if (lg_host_literal(&host, &literal))
		*word = word_of(lg_span_text(lg_endpoint_ip_text(&literal).text));
	else
		return false;
	return true;
}

/* Lines of text show a key by its first 8 or 16 digits. */
static void add_short_forms(const struct word *key, const char *name)
{
	for (size_t digits = 8; digits <= 16; digits += 8) {
		struct word start = word_of((struct lg_span){ (const uint8_t *)key->text, digits });
		struct entry *entry = lg_map_put(&entries, &start);

		*entry = (struct entry){ entry->is_short ? NULL : name, .is_short = true };
	}
}

static bool add_name(const struct word *word, const char *name, struct lg_error *error)
{
	struct entry *entry = lg_map_put(&entries, word);

	if (entry->name != NULL)
		return strcmp(entry->name, name) == 0 ||
		       lg_fail(error, LG_ECONFIG, "%s is already called \"%s\"", word->text,
			       entry->name);
	if (name[0] == '\0' || strlen(name) > MAX_NAME_BYTES)
		return lg_fail(error, LG_ECONFIG, "%s needs a name of 1 to %d bytes", word->text,
			       MAX_NAME_BYTES);
	name = entry->name = cli_keep(lg_strdup(name));
	if (strlen(word->text) == KEY_DIGITS)
		add_short_forms(word, name);
	return true;
}

/* The first two cells of a line that are not empty. */
struct cells {
	char *texts[2];
	size_t count;
};

static void add_cell(void *bytes, size_t len, void *context)
{
	struct cells *cells = context;
	struct lg_span text = lg_trim((struct lg_span){ bytes, len });

	if (text.len > 0 && cells->count < LG_COUNT(cells->texts))
		cells->texts[cells->count++] = lg_format("%.*s", (int)text.len, text.p);
}

/* The line is one row of CSV, unless a key or address and a space come before any separator. */
static struct cells split(char *line)
{
	size_t at = strcspn(line, " "), separator = strcspn(line, ",;\t=|");
	char *first = lg_format("%.*s", (int)at, line);
	struct cells cells = { 0 };
	struct csv_parser parser;
	struct word word;
	bool is_spaced = at + strspn(line + at, " ") < separator && parse_subject(first, &word);

	free(first);
	if (!is_spaced && line[separator] != '\0') {
		csv_init(&parser, 0);
		csv_set_delim(&parser, (unsigned char)line[separator]);
		csv_parse(&parser, line, strlen(line), add_cell, NULL, &cells);
		csv_fini(&parser, add_cell, NULL, &cells);
		csv_free(&parser);
		return cells;
	}
	if (!is_spaced && line[at] != '\0')
		at = (size_t)(strrchr(line, ' ') - line);
	add_cell(line, at, &cells);
	add_cell(line + at, strlen(line + at), &cells);
	return cells;
}

static bool has_long_word(const char *line)
{
	size_t run = 0;

	for (; *line != '\0' && run < LONG_WORD; line++)
		run = isalnum((uint8_t)*line) ? run + 1 : 0;
	return run == LONG_WORD;
}

static bool take_line(char *line, struct lg_error *error)
{
	struct cells cells = split(line);
	struct word word;
	size_t at = 0;
	bool is_taken;

	while (at < cells.count && !parse_subject(cells.texts[at], &word))
		at++;
	if (at < cells.count)
		is_taken = add_name(&word, cells.count == 2 ? cells.texts[1 - at] : "", error);
	else
		is_taken = cells.count == 0 || (entries.count == 0 && !has_long_word(line)) ||
			   lg_fail(error, LG_ECONFIG,
				   "must be a name, and a key of 64 hex digits, a legacy address "
				   "or a peer's HOST:PORT");
	free(cells.texts[0]);
	free(cells.texts[1]);
	return is_taken;
}

static bool take_lines(const char *text, struct lg_error *error)
{
	bool is_taken = true;

	for (size_t number = 1; *text != '\0' && is_taken; number++) {
		size_t len = strcspn(text, "\r\n");
		struct lg_span tidy = lg_trim((struct lg_span){ (const uint8_t *)text, len });
		char *line = lg_format("%.*s", (int)tidy.len, tidy.p);
		char *comment = strstr(line, " #");

		if (comment != NULL)
			*comment = '\0';
		is_taken = line[0] == '#' || take_line(line, error) ||
			   lg_fail_in(error, "%s: line %zu", path, number);
		free(line);
		text += len + (text[len] != '\0') + (strncmp(text + len, "\r\n", 2) == 0);
	}
	return is_taken && (entries.count > 0 ||
			    lg_fail(error, LG_ECONFIG, "%s: no line has a key or address", path));
}

void names_load(void)
{
	struct lg_buf text = { 0 };
	struct lg_error error;
	bool is_loaded = path == NULL || (lg_text_file_read(path, MAX_FILE_BYTES, &text, &error) &&
					  take_lines(lg_buf_text(&text), &error));

	lg_buf_free(&text);
	if (!is_loaded)
		cli_exit(&error);
}

/* Using the names */

const char *names_resolve(const char *text)
{
	const struct entry *entry;
	const char *found = NULL;

	for (size_t cursor = 0; (entry = lg_map_next(&entries, &cursor)) != NULL;) {
		if (entry->is_short || strcmp(entry->name, text) != 0)
			continue;
		if (found != NULL)
			cli_usage_error("%s gives the name \"%s\" twice, so it cannot be a filter",
					path, text);
		found = ((const struct word *)lg_map_key_of(&entries, entry))->text;
	}
	return found != NULL ? found : text;
}

static const char *look_up(struct lg_span text, bool may_be_short)
{
	struct word word = word_of(text);
	const struct entry *entry = lg_map_get(&entries, &word);

	return entry != NULL && (may_be_short || !entry->is_short) ? entry->name : NULL;
}

const char *label_of(const struct lg_key *key)
{
	static struct lg_buf label;
	const char *name = look_up(lg_span_text(LG_HEX(*key)), false);

	label.len = 0;
	lg_put_escaped(&label, lg_span_text(name != NULL ? name : LG_HEX_SHORT(*key)));
	return lg_buf_text(&label);
}

/* Dots after a word show that it was cut short, and go with it. A named host keeps its port. */
static void put_word(struct lg_buf *out, struct lg_span word)
{
	struct lg_span bare = word;

	while (bare.len > 0 && bare.p[bare.len - 1] == '.')
		bare.len--;
	const char *name = look_up(bare, print_form != LG_DISPLAY_JSON);
	const uint8_t *colon = memrchr(word.p, ':', word.len);
	size_t used = word.len;

	if (name == NULL && colon != NULL && colon > word.p + 1) {
		size_t bracket = word.p[0] == '[';

		used = (size_t)(colon - word.p);
		name = look_up((struct lg_span){ word.p + bracket, used - 2 * bracket }, false);
	}
	if (name != NULL)
		lg_put_foreign(out, print_form, lg_span_text(name));
	lg_put_span(out, lg_span_after(word, name != NULL ? used : 0));
}

static bool is_in_word(uint8_t byte)
{
	return isalnum(byte) || (byte != '\0' && strchr(".:-[]", byte) != NULL);
}

static void put_names(struct lg_buf *out, size_t start)
{
	bool is_json = print_form == LG_DISPLAY_JSON;
	size_t len = out->len - start;
	uint8_t *text = lg_memdup(out->p + start, len);

	out->len = start;
	for (size_t at = 0, end; at < len; at = end) {
		for (end = at; end < len && is_in_word(text[end]);)
			end++;
		/* In JSON only a string may become a name. */
		if (end > at && (!is_json || (at > 0 && text[at - 1] == '"'))) {
			put_word(out, (struct lg_span){ text + at, end - at });
		} else {
			end = LG_MAX(end, at + 1);
			lg_put(out, text + at, end - at);
		}
	}
	free(text);
}

void commit_with_names(size_t start)
{
	if (entries.count > 0 && start < cli_stdout()->buffer.len)
		put_names(&cli_stdout()->buffer, start);
	cli_commit();
}
