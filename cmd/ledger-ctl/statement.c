/* statement: every change of an address's balance, as text, JSON Lines or CSV. */
#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/delivery.h"
#include "ledger-ctl/print.h"
#include "os/date.h"

#define ROW "%9s  %-24s  %-10s  %21s  %20s  %s%s%s"
/* A spreadsheet keeps numbers as doubles, and rounds any further digits. */
#define SPREADSHEET_DIGITS 15
#define DIGITS "0123456789"

static bool as_csv;
static int64_t since, until = INT64_MAX;

static struct lg_date time_of(const json_t *change)
{
	return lg_date(LG_MAX(number_of(change, "time"), 0), 3);
}

/* Whether it is an amount that a spreadsheet holds to the last digit. */
static bool is_exact_number(const char *text)
{
	struct lg_error ignored;
	int64_t units;

	if (strchr(text, '.') == NULL || !lg_fee_parse(text + (text[0] == '-'), &units, &ignored))
		return false;
	while (units > 0 && units % 10 == 0)
		units /= 10;
	return snprintf(NULL, 0, "%" PRId64, units) <= SPREADSHEET_DIGITS;
}

/* Whether a spreadsheet takes it for text. Hex such as 0042 or 12e5 would pass for a number. */
static bool is_plain_text(const char *text)
{
	for (const char *at = text; *at != '\0'; at++)
		if (!isalnum((uint8_t)*at) && (at == text || strchr(":.-", *at) == NULL))
			return false;
	return text[0] == '\0' || text[strspn(text, DIGITS "eE.-")] != '\0';
}

/* An apostrophe marks as text whatever a spreadsheet would otherwise round or compute. */
static void put_cell(struct lg_buf *line, const char *text)
{
	lg_put_text(line, ",");
	if (is_exact_number(text) || is_plain_text(text)) {
		lg_put_text(line, text);
		return;
	}
	lg_put_text(line, "\"'");
	for (; *text != '\0'; text++)
		lg_put_format(line, *text == '"' ? "\"%c" : "%c", *text);
	lg_put_text(line, "\"");
}

static void print_csv(const json_t *change)
{
	static const char *const members[] = { "kind",	       "change", "balance",
					       "counterparty", "via",	 "id" };
	struct lg_buf line = { 0 };

	lg_put_format(&line, "%" PRId64, number_of(change, "height"));
	put_cell(&line, time_of(change).text);
	for (size_t i = 0; i < LG_COUNT(members); i++)
		put_cell(&line, text_of(change, members[i]));
	print_built_line(&line);
}

static void print_change(const json_t *change)
{
	if (as_json)
		print_json(change);
	else if (as_csv)
		print_csv(change);
	else
		print_line(ROW, cli_phrase("%" PRId64, number_of(change, "height")).text,
			   time_of(change).text, text_of(change, "kind"), text_of(change, "change"),
			   text_of(change, "balance"), text_of(change, "counterparty"),
			   has_text(change, "via", "") ? "" : " via ", text_of(change, "via"));
}

static void print_opening(const json_t *page)
{
	if (as_csv)
		cli_print("height,time,kind,change,balance,counterparty,via,id\n");
	if (as_csv || as_json)
		return;
	print_line("balance before height %" PRId64 ": %s", number_of(page, "from"),
		   text_of(page, "openingBalance"));
	print_line(ROW, "HEIGHT", "TIME", "KIND", "CHANGE", "BALANCE", "COUNTERPARTY", "", "");
}

/* Lists the first page and those that follow it, and returns the last. */
static json_t *list_pages(const char *route, json_t *page)
{
	/* The first page fixes the end, so that a busy account's statement has one. */
	int64_t last_height = number_of(page, "to");

	for (;;) {
		const json_t *changes = json_object_get(page, "changes");
		const char *next = text_of(page, "next");

		for (size_t i = 0; i < json_array_size(changes); i++)
			print_change(json_array_get(changes, i));
		if (next[0] == '\0')
			return page;

		struct cli_phrase path =
			cli_phrase("%s&to=%" PRId64 "&cursor=%.*s", route, last_height,
				   (int)strspn(next, DIGITS "-"), next);

		json_decref(page);
		page = get_patiently(path.text);
	}
}

static int show_statement(struct cli_words operands)
{
	const char *route =
		cli_keep(lg_format("/ledger/account/%s/statement?limit=%d",
				   address_operand(operands.items[0]).text, LG_REST_PAGE_MAX));
	const struct lg_heights *heights = &cli_shared.heights;

	cli_refuse_together("csv", "json");
	if (since > until)
		cli_usage_error("--since is later than --until");

	json_t *page = get_patiently(cli_keep(
		lg_format("%s&from=%" PRId64 "&to=%" PRId64 "&since=%" PRId64 "&until=%" PRId64,
			  route, heights->first, heights->last, since, until)));

	print_opening(page);
	page = list_pages(route, page);
	if (!as_csv && !as_json)
		print_line("balance at height %" PRId64 ": %s", number_of(page, "to"),
			   text_of(page, "closingBalance"));
	cli_flush();
	if (heights->last < INT64_MAX && !cli_given("until") &&
	    number_of(page, "to") < heights->last)
		cli_warn("the statement ends at height %" PRId64 ", as the node has no later block",
			 number_of(page, "to"));
	else if (heights->last == INT64_MAX)
		warn_if_maybe_behind("the latest changes may be missing");
	json_decref(page);
	return CLI_DONE;
}

static const struct cli_option statement_options[] = {
	CLI_HEIGHTS_OPTION("only the changes in these blocks", 0),
	{ "since", &cli_time, &since, .help = "only those of this time or later" },
	{ "until", &cli_time, &until, .help = "only those before this time" },
	{ "csv", &cli_flag, &as_csv, .help = "print CSV for a spreadsheet" },
	{ 0 },
};

const struct cli_command ctl_statement = {
	.name = "statement",
	.summary = "Lists every change of an address's balance, oldest first.",
	.example =
		"ledger-ctl statement --since 2031-05-01 --until 2031-06-01 --csv $ALICE >may.csv",
	ONE_OPERAND("ADDRESS"),
	.groups = CLI_GROUPS(statement_options),
	.run = show_statement,
};
