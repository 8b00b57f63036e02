/* The routes about one address: its balance, statement and history, and what holds its nonces. */
#include <stdio.h>

#include "api/routes.h"
#include "conf/typed.h"
#include "dump/objects.h"
#include "index/books.h"

static void parse_address(struct lg_request *request, struct lg_address *address)
{
	struct lg_error error;

	if (!lg_typed_address(request->argument, address, &error))
		lg_api_refuse(request, "address", error.text);
}

static const struct lg_chain *chain_of(const struct lg_request *request)
{
	return lg_driver_chain(lg_node_of(request)->driver);
}

struct balance {
	struct lg_address address;
	bool shows_height; /* upstream's answer has no such member, so it is only given if asked */
	int64_t height;	   /* negative for the tip */
};

static void put_account(struct lg_request *request, const struct balance *asked,
			const struct lg_account_report *report)
{
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);
	bool is_legacy = asked->address.type == LG_ADDRESS_LEGACY;
	char height[24];

	lg_json_address(json, "address", &asked->address);
	lg_json_string(json, "kind", is_legacy ? "legacy" : "account");
	lg_json_coins(json, "balance", report->account.balance);
	if (!is_legacy)
		lg_json_int(json, "nonce", report->account.nonce);
	lg_json_coins(json, "mintedBySporks", report->minted);
	if (is_legacy)
		lg_json_coins(json, "claimable", report->claimable);
	if (is_legacy && report->claimed)
		lg_json_hex(json, "claimedBy", LG_SPAN_OF(report->claimed_by));
	if (asked->shows_height)
		lg_json_int(json, "height", asked->height);
	snprintf(height, sizeof height, "%" PRId64, asked->height);
	lg_reply_header(request, "Ledger-Height", height);
}

static void answer_past_account(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);
	const struct balance *asked = request->state;
	struct lg_account_report report;
	struct lg_error error;

	if (lg_books_report(node->index, node->snapshot, &asked->address, asked->height, &report,
			    &error))
		put_account(request, asked, &report);
	else
		lg_api_unavailable(request, error.text);
}

static void read_account(struct lg_request *request)
{
	struct balance *asked = request->state;
	struct lg_account_report report = lg_chain_report(chain_of(request), &asked->address);
	int64_t tip = lg_chain_tip(chain_of(request))->height;

	if (asked->height < 0)
		asked->height = tip;
	if (asked->height > tip)
		lg_reply_error(request, MHD_HTTP_NOT_FOUND,
			       "there is no block %" PRId64 "; the tip is at height %" PRId64,
			       asked->height, tip);
	else if (asked->height == tip)
		put_account(request, asked, &report);
}

static void parse_account(struct lg_request *request)
{
	struct balance *asked = lg_request_state(request, sizeof *asked);
	const char *height = lg_request_parameter(request, "height");
	bool is_tip = height == NULL || strcmp(height, "tip") == 0;

	parse_address(request, &asked->address);
	asked->shows_height = height != NULL;
	asked->height = is_tip ? -1 : lg_api_number(request, "height", 0, -1);
}

/* A statement. Its cursor carries the balance, so that no page adds up the history again. */

struct statement_page {
	struct lg_statement statement;
	bool is_first;
	int64_t since, until;
};

static void put_change(struct lg_json *json, const struct lg_change *change)
{
	lg_json_object(json, NULL);
	lg_json_int(json, "height", change->height);
	lg_json_int(json, "time", change->time);
	lg_json_string(json, "kind", lg_change_kind_name(change->kind));
	lg_json_coins(json, "change", change->amount);
	lg_json_coins(json, "balance", change->balance);
	if (change->counterparty.type != 0)
		lg_json_address(json, "counterparty", &change->counterparty);
	if (change->via.type != 0)
		lg_json_address(json, "via", &change->via);
	if (change->kind != LG_CHANGE_FEE_INCOME)
		lg_json_hex(json, "id", LG_SPAN_OF(change->id));
	lg_json_object_end(json);
}

static void put_statement(struct lg_json *json, const struct statement_page *page,
			  struct lg_statement_cursor start)
{
	const struct lg_statement *statement = &page->statement;
	const struct lg_statement_cursor *end = &statement->cursor;
	char next[64];

	lg_json_address(json, "address", &statement->address);
	if (page->is_first) {
		lg_json_int(json, "from", start.height);
		lg_json_coins(json, "openingBalance", start.balance);
	}
	lg_json_int(json, "to", statement->last_height);
	lg_json_array(json, "changes");
	for (size_t i = 0; i < statement->count; i++)
		put_change(json, &statement->changes[i]);
	lg_json_array_end(json);
	snprintf(next, sizeof next, "%" PRId64 "-%" PRId64 "-%" PRId64, end->height, end->skipped,
		 end->balance);
	if (end->height <= statement->last_height)
		lg_json_string(json, "next", next);
	else
		lg_json_coins(json, "closingBalance", end->balance);
}

/* Narrows the heights to the dates and the stored blocks, and finds the opening balance. */
static bool open_statement(const struct lg_api_node *node, struct statement_page *page,
			   struct lg_error *error)
{
	struct lg_statement *statement = &page->statement;
	struct lg_statement_cursor *cursor = &statement->cursor;
	int64_t tip = lg_block_log_durable_height(lg_index_blocks(node->index));
	int64_t first = 1, after = tip + 1;
	struct lg_account_report opening;

	if ((page->since > 0 &&
	     !lg_books_height_at(node->index, page->since, tip, &first, error)) ||
	    (page->until < INT64_MAX &&
	     !lg_books_height_at(node->index, page->until, tip, &after, error)))
		return false;
	if (!page->is_first && cursor->height > tip)
		return lg_fail(error, LG_EMISSING, "the cursor is beyond this node's blocks");
	statement->last_height = LG_MIN(statement->last_height, after - 1);
	if (!page->is_first)
		return true;
	cursor->height = LG_MIN(LG_MAX(cursor->height, first), statement->last_height + 1);
	if (!lg_books_report(node->index, node->snapshot, &statement->address, cursor->height - 1,
			     &opening, error))
		return false;
	cursor->balance = opening.account.balance;
	return true;
}

static void answer_statement(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);
	struct statement_page *page = request->state;
	struct lg_statement *statement = &page->statement;
	struct lg_error error;
	bool opened = open_statement(node, page, &error);
	struct lg_statement_cursor start = statement->cursor;

	statement->changes = LG_REQUEST_ARRAY(request, struct lg_change, statement->max);
	if (opened && lg_books_statement(node->index, node->snapshot, statement, &error))
		put_statement(lg_reply_object(request, MHD_HTTP_OK), page, start);
	else
		lg_api_unavailable(request, error.text);
}

static void parse_statement(struct lg_request *request)
{
	struct statement_page *page = lg_request_state(request, sizeof *page);
	struct lg_statement *statement = &page->statement;
	const char *cursor = lg_request_parameter(request, "cursor");
	int64_t numbers[3];

	parse_address(request, &statement->address);
	statement->max = lg_api_limit(request);
	statement->cursor.height = lg_api_number(request, "from", 0, 0);
	statement->last_height = lg_api_number(request, "to", 0, INT64_MAX);
	page->since = lg_api_number(request, "since", 0, 0);
	page->until = lg_api_number(request, "until", 0, INT64_MAX);
	page->is_first = cursor == NULL;
	if (page->is_first)
		return;
	if (lg_api_numbers(cursor, numbers, LG_COUNT(numbers)) == LG_COUNT(numbers) &&
	    numbers[0] > 0)
		statement->cursor =
			(struct lg_statement_cursor){ numbers[0], numbers[1], numbers[2] };
	else
		lg_api_refuse(request, "cursor", "must be the \"next\" of the page before");
}

/* A page of history, whose cursor is the number of the place before which it starts. */

struct history_page {
	struct lg_history history;
	int64_t tip;
};

static void parse_history(struct lg_request *request)
{
	struct history_page *page = lg_request_state(request, sizeof *page);

	parse_address(request, &page->history.address);
	page->history.max = lg_api_limit(request);

	int64_t cursor = lg_api_number(request, "cursor", LG_BLOCK_MAX_TXS, 0);

	page->history.before = (struct lg_place){ cursor / LG_BLOCK_MAX_TXS,
						  (uint16_t)(cursor % LG_BLOCK_MAX_TXS) };
}

static void read_history_tip(struct lg_request *request)
{
	struct history_page *page = request->state;

	page->tip = lg_chain_tip(chain_of(request))->height;
}

static void answer_history(struct lg_request *request)
{
	struct history_page *page = request->state;
	struct lg_history *history = &page->history;
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);
	struct lg_error error;

	history->entries = LG_REQUEST_ARRAY(request, struct lg_committed, history->max);
	if (!lg_index_history(lg_node_of(request)->index, history, page->tip, &error)) {
		lg_api_unavailable(request, error.text);
		return;
	}
	lg_json_address(json, "address", &history->address);
	lg_api_put_transactions(json, history->entries, history->count, NULL, 0);
	if (history->has_more)
		lg_json_int(json, "next",
			    lg_place_number(history->entries[history->count - 1].place));
}

/* What holds each of a sender's nonces from `from` on, as of one moment. */
struct nonces {
	struct lg_address address;
	int64_t from;
	size_t limit;

	int64_t tip, nonce, next_free;
	size_t used_count;
	struct lg_api_waiting *waiting;
	size_t waiting_count;
};

static void answer_nonces(struct lg_request *request)
{
	const struct nonces *nonces = request->state;
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);
	struct lg_error error = { .text = "the index lacks a transfer that the chain has" };
	struct lg_committed *used = LG_REQUEST_ARRAY(request, struct lg_committed, nonces->limit);

	if (lg_index_find_transfers(lg_node_of(request)->index, &nonces->address.body, nonces->from,
				    nonces->used_count, nonces->tip, used,
				    &error) != LG_LOOKUP_FOUND) {
		lg_api_unavailable(request, error.text);
		return;
	}
	lg_json_address(json, "address", &nonces->address);
	lg_json_int(json, "nonce", nonces->nonce);
	lg_json_int(json, "nextNonce", nonces->next_free);
	lg_api_put_transactions(json, used, nonces->used_count, nonces->waiting,
				nonces->waiting_count);
}

static void read_nonces(struct lg_request *request)
{
	struct nonces *nonces = request->state;
	const struct lg_key *sender = &nonces->address.body;
	const struct lg_pool *pool = lg_node_of(request)->pool;
	const struct lg_pool_entry *entry = lg_pool_transfer_from(pool, sender, nonces->from);

	nonces->tip = lg_chain_tip(chain_of(request))->height;
	nonces->nonce = lg_chain_report(chain_of(request), &nonces->address).account.nonce;
	nonces->used_count = LG_MIN((size_t)LG_MAX(nonces->nonce - nonces->from, 0), nonces->limit);
	nonces->next_free = lg_pool_next_nonce(pool, sender);
	nonces->waiting = LG_REQUEST_ARRAY(request, struct lg_api_waiting, nonces->limit);
	while (entry != NULL && nonces->used_count + nonces->waiting_count < nonces->limit) {
		nonces->waiting[nonces->waiting_count++] =
			lg_api_waiting_of(lg_node_of(request), entry);
		entry = lg_pool_transfer_from(pool, sender, entry->tx.transfer.nonce + 1);
	}
}

static void parse_nonces(struct lg_request *request)
{
	struct nonces *nonces = lg_request_state(request, sizeof *nonces);

	parse_address(request, &nonces->address);
	nonces->limit = lg_api_limit(request);
	nonces->from = lg_api_number(request, "from", 0, 0);
	if (nonces->address.type != LG_ADDRESS_ACCOUNT)
		lg_reply_error(request, MHD_HTTP_BAD_REQUEST,
			       "a legacy address makes no transfers");
}

const struct lg_http_route lg_api_account_routes[] = {
	{ "GET", "/ledger/account/*",
	  .steps = { parse_account, lg_to_ledger, read_account, lg_to_pool, answer_past_account } },
	{ "GET", "/ledger/account/*/history",
	  .steps = { parse_history, lg_to_ledger, read_history_tip, lg_to_pool, answer_history } },
	{ "GET", "/ledger/account/*/statement",
	  .steps = { parse_statement, lg_to_index, answer_statement } },
	{ "GET", "/ledger/account/*/transfers",
	  .steps = { parse_nonces, lg_to_ledger, read_nonces, lg_to_pool, answer_nonces } },
	{ 0 },
};
