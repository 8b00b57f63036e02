/*
 * watch: prints a node's stream of events. It remembers the id of the last one, in memory and
 * perhaps in a file, and after any interruption asks for what follows that.
 */
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "conf/file.h"
#include "conf/tree.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/print.h"
#include "os/signals.h"

#define MAX_LINE (64 * LG_KIB)
#define ID_CHARACTERS "0123456789-"

static struct cli_words accounts;
static const char *place_path;

struct event_id {
	char text[48];
};

struct watch {
	char chain[2 * sizeof(struct lg_hash) + 1]; /* empty until a node or the file tells it */
	struct event_id last, saved;
	bool is_cut_off; /* and the user has been told */

	/* The event that is arriving. */
	struct lg_buf line;
	struct event_id id;
	json_t *data;
	bool has_ended;
};

static bool parse_id(const char *text, struct event_id *id)
{
	size_t len = strlen(text);

	snprintf(id->text, sizeof id->text, "%s", text);
	return len > 0 && len < sizeof id->text && strspn(text, ID_CHARACTERS) == len;
}

static void load_place(struct watch *watch)
{
	struct lg_error error;

	if (place_path == NULL || access(place_path, F_OK) != 0)
		return;

	json_t *place = lg_json_file_read(place_path, LG_KIB, LG_TREE_SMALL, &error);

	if (place == NULL)
		cli_exit(&error);
	snprintf(watch->chain, sizeof watch->chain, "%s", text_of(place, "chainId"));
	if (watch->chain[0] == '\0' || !parse_id(text_of(place, "lastEvent"), &watch->last))
		cli_die(LG_ECONFIG, "%s: must have the members chainId and lastEvent", place_path);
	watch->saved = watch->last;
	json_decref(place);
}

/* The output goes first: a crash between the two repeats events, and never loses one. */
static void save_place(struct watch *watch)
{
	struct lg_error error;

	cli_flush();
	if (place_path == NULL || strcmp(watch->saved.text, watch->last.text) == 0)
		return;

	char *text = lg_format("{\"chainId\":\"%s\",\"lastEvent\":\"%s\"}\n", watch->chain,
			       watch->last.text);
	bool saved = watch->saved.text[0] == '\0'
			     ? lg_file_create(place_path, 0600, lg_span_text(text), &error)
			     : lg_file_replace_privately(place_path, lg_span_text(text), &error);

	free(text);
	if (!saved)
		cli_exit(&error);
	watch->saved = watch->last;
}

static void print_event(const json_t *data)
{
	if (!has_text(data, "kind", "block"))
		print_transaction(data);
	else if (accounts.count == 0 && as_json)
		print_json(data);
	else if (accounts.count == 0)
		print_line("block     %" PRId64 ", with %" PRId64 " transactions; hash %s",
			   number_of(data, "height"), number_of(data, "transactionCount"),
			   text_of(data, "hash"));
}

static void forget_event(struct watch *watch)
{
	json_decref(watch->data);
	watch->data = NULL;
	watch->id.text[0] = '\0';
	watch->line.len = 0;
}

/* The text after `name`, or NULL if the line is another field. */
static const char *field_of(const char *line, const char *name)
{
	return strncmp(line, name, strlen(name)) == 0 ? line + strlen(name) : NULL;
}

static void take_line(struct watch *watch, const char *line)
{
	const char *id = field_of(line, "id: "), *data = field_of(line, "data: ");
	struct lg_error error;

	watch->has_ended |= strcmp(line, "event: end") == 0;
	if (id != NULL && !parse_id(id, &watch->id))
		cli_die(LG_EINVALID, "the node's events: an id is not a place in the chain");
	if (data != NULL) {
		json_decref(watch->data);
		watch->data = lg_tree_parse(lg_span_text(data), LG_TREE_SMALL, &error);
		if (watch->data == NULL)
			cli_die(LG_EINVALID, "the node's events: %s", error.text);
	}
	if (line[0] != '\0')
		return;
	if (watch->id.text[0] != '\0' && watch->data != NULL) {
		print_event(watch->data);
		watch->last = watch->id;
	}
	forget_event(watch);
}

static bool take_bytes(void *context, struct lg_span bytes)
{
	struct watch *watch = context;

	if (bytes.len > 0 && watch->is_cut_off) {
		cli_say("the node answers again");
		watch->is_cut_off = false;
	}
	for (size_t i = 0; i < bytes.len; i++) {
		if (watch->line.len == MAX_LINE)
			cli_die(LG_EINVALID, "the node's events: a line is over 64 KiB");
		if (bytes.p[i] == '\n') {
			take_line(watch, lg_buf_text(&watch->line));
			watch->line.len = 0;
		} else {
			lg_put_u8(&watch->line, bytes.p[i]);
		}
	}
	save_place(watch);
	return lg_signals_caught() == 0;
}

/* An id is a height and a position, which would name other events on another chain. */
static bool check_chain(struct watch *watch, struct lg_error *error)
{
	int64_t first = cli_shared.heights.first;
	struct lg_status tip;

	if (!lg_http_tip(node_http(), &tip, error))
		return false;
	if (watch->chain[0] != '\0' && strcmp(watch->chain, LG_HEX(tip.chain_id)) != 0)
		return lg_fail(error, LG_EINVALID,
			       "the node is on chain %s, but the events so far were of chain %s",
			       LG_HEX(tip.chain_id), watch->chain);
	snprintf(watch->chain, sizeof watch->chain, "%s", LG_HEX(tip.chain_id));
	if (watch->last.text[0] == '\0')
		snprintf(watch->last.text, sizeof watch->last.text, "%" PRId64,
			 cli_given("from") || cli_given("heights") ? LG_MAX(first, 1) - 1
								   : tip.height);
	save_place(watch);
	return true;
}

/* Returns when the stream has ended, for whatever cause. */
static void follow(struct watch *watch, const char *filter, struct lg_error *error)
{
	if (!check_chain(watch, error))
		return;

	char *path = lg_format("/ledger/events?after=%s%s", watch->last.text, filter);
	struct lg_http_request request = { "GET", path, .take = take_bytes, .context = watch };
	struct lg_http_answer answer = { 0 };

	if (lg_http_call(node_http(), &request, &answer, error) &&
	    lg_http_succeeded(node_http(), &answer, error))
		lg_error_set(error, LG_EUNREACHABLE, "the node has ended the stream");
	forget_event(watch);
	lg_buf_free(&answer.body);
	free(path);
}

static int watch_events(struct cli_words operands)
{
	static struct watch watch;
	static struct lg_buf filter;
	struct lg_error error;

	(void)operands;
	cli_refuse_together("from", "heights");
	lg_put_format(&filter, "&to=%" PRId64, cli_shared.heights.last);
	for (size_t i = 0; i < accounts.count; i++)
		lg_put_format(&filter, "&account=%s", address_operand(accounts.items[i]).text);
	load_place(&watch);
	lg_signals_catch();
	do {
		follow(&watch, lg_buf_text(&filter), &error);
		if (watch.has_ended || lg_signals_caught() != 0)
			break;
		if (error.code != LG_EUNREACHABLE)
			return cli_fail(&error);
		if (!watch.is_cut_off)
			cli_say("%s; trying again", error.text);
		watch.is_cut_off = true;
	} while (pause_briefly());
	return CLI_DONE;
}

static const struct cli_option watch_options[] = {
	{ "account", &cli_texts, &accounts, .placeholder = "ADDRESS",
	  .help = "only the transactions that name or pay it" },
	{ "from", &cli_i64, &cli_shared.heights.first, .placeholder = "HEIGHT",
	  .help = "begin with this block (default: the next)" },
	CLI_HEIGHTS_OPTION("only these blocks, and then end", 0),
	{ "place", &cli_file, &place_path, .help = "keep the place here, and go on from it" },
	{ 0 },
};

const struct cli_command ctl_watch = {
	.name = "watch",
	.summary = "Prints blocks and transactions as they are committed, each once and in order.",
	.example = "ledger-ctl watch --json --account $ALICE --from 1 --place alice.place",
	.groups = CLI_GROUPS(watch_options),
	.run = watch_events,
};
