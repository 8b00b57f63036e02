/* The routes about one address: its balance, statement and history, and what holds its nonces. */
#include <stdio.h>

#include "api/routes.h"
#include "conf/typed.h"
#include "dump/objects.h"
#include "index/books.h"

static bool parse_address(struct lg_request *request, struct lg_reply *reply,
			  struct lg_address *address)
{
	struct lg_error error;

	return lg_typed_address(request->argument, address, &error) ||
	       lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "address: %s", error.text);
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

static void put_account(struct lg_reply *reply, const struct balance *asked,
			const struct lg_account_report *report)
{
	struct lg_json *json = lg_reply_json(reply, MHD_HTTP_OK);
	bool is_legacy = asked->address.type == LG_ADDRESS_LEGACY;
	char height[24];

	lg_json_object(json, NULL);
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
	lg_json_object_end(json);
	snprintf(height, sizeof height, "%" PRId64, asked->height);
	lg_reply_header(reply, "Ledger-Height", height);
}

static void answer_past_account(struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_node *node = lg_node_of(request);
	const struct balance *asked = request->state;
	struct lg_account_report report;
	struct lg_error error;

	if (lg_books_report(node->index, node->snapshot, &asked->address, asked->height, &report,
			    &error))
		put_account(reply, asked, &report);
	else
		lg_api_unavailable(reply, error.text);
}

static void read_account(struct lg_request *request, struct lg_reply *reply)
{
	struct balance *asked = request->state;
	struct lg_account_report report = lg_chain_report(chain_of(request), &asked->address);
	int64_t tip = lg_chain_tip(chain_of(request))->height;

	if (asked->height < 0)
		asked->height = tip;
	if (asked->height > tip)
		lg_reply_error(reply, MHD_HTTP_NOT_FOUND,
			       "there is no block %" PRId64 "; the tip is at height %" PRId64,
			       asked->height, tip);
	else if (asked->height < tip)
		lg_request_continue_in_pool(request, answer_past_account);
	else
		put_account(reply, asked, &report);
}

static void get_account(struct lg_request *request, struct lg_reply *reply)
{
	struct balance *asked = LG_REQUEST_STATE(request, struct balance);
	const char *height = lg_request_parameter(request, "height");

	asked->height = -1;
	asked->shows_height = height != NULL;
	if (parse_address(request, reply, &asked->address) &&
	    (height == NULL || strcmp(height, "tip") == 0 ||
	     lg_api_number(request, reply, "height", 0, INT64_MAX, &asked->height)))
		lg_api_ask_ledger(request, reply, read_account);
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

	lg_json_object(json, NULL);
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
	lg_json_object_end(json);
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

static void answer_statement(struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_node *node = lg_node_of(request);
	struct statement_page *page = request->state;
	struct lg_statement *statement = &page->statement;
	struct lg_error error;
	bool opened = open_statement(node, page, &error);
	struct lg_statement_cursor start = statement->cursor;

	statement->changes = LG_REQUEST_ARRAY(request, struct lg_change, statement->max);
	if (opened && lg_books_statement(node->index, node->snapshot, statement, &error))
		put_statement(lg_reply_json(reply, MHD_HTTP_OK), page, start);
	else
		lg_api_unavailable(reply, error.text);
}

static bool parse_statement_cursor(const char *text, struct lg_statement_cursor *cursor,
				   struct lg_reply *reply)
{
	int64_t numbers[3];

	if (lg_api_numbers(text, numbers, LG_COUNT(numbers)) != LG_COUNT(numbers) ||
	    numbers[0] == 0)
		return lg_reply_error(reply, MHD_HTTP_BAD_REQUEST,
				      "cursor: must be the \"next\" of the page before");
	*cursor = (struct lg_statement_cursor){ numbers[0], numbers[1], numbers[2] };
	return true;
}

static void get_statement(struct lg_request *request, struct lg_reply *reply)
{
	struct statement_page *page = LG_REQUEST_STATE(request, struct statement_page);
	struct lg_statement *statement = &page->statement;
	const char *cursor = lg_request_parameter(request, "cursor");

	page->is_first = cursor == NULL;
	page->until = statement->last_height = INT64_MAX;
	if (parse_address(request, reply, &statement->address) &&
	    lg_api_limit(request, reply, &statement->max) &&
	    lg_api_number(request, reply, "from", 0, INT64_MAX, &statement->cursor.height) &&
	    lg_api_number(request, reply, "to", 0, INT64_MAX, &statement->last_height) &&
	    lg_api_number(request, reply, "since", 0, INT64_MAX, &page->since) &&
	    lg_api_number(request, reply, "until", 0, INT64_MAX, &page->until) &&
	    (cursor == NULL || parse_statement_cursor(cursor, &statement->cursor, reply)))
		lg_api_ask_index(request, reply, answer_statement);
}

/* A page of history is named by the number of the place before which it starts. */
static struct lg_place place_of(int64_t cursor)
{
	return (struct lg_place){ cursor / LG_BLOCK_MAX_TXS,
				  (uint16_t)(cursor % LG_BLOCK_MAX_TXS) };
}

static void put_history(struct lg_json *json, const struct lg_history *history)
{
	lg_json_object(json, NULL);
	lg_json_address(json, "address", &history->address);
	lg_json_array(json, "transactions");
	for (size_t i = 0; i < history->count; i++)
		lg_api_put_committed(json, &history->entries[i]);
	lg_json_array_end(json);
	if (history->has_more)
		lg_json_int(json, "next",
			    lg_place_number(history->entries[history->count - 1].place));
	lg_json_object_end(json);
}

struct history_page {
	struct lg_history history;
	int64_t tip;
};

static void answer_history(struct lg_request *request, struct lg_reply *reply)
{
	struct history_page *page = request->state;
	struct lg_history *history = &page->history;
	struct lg_error error;

	history->entries = LG_REQUEST_ARRAY(request, struct lg_committed, history->max);
	if (lg_index_history(lg_node_of(request)->index, history, page->tip, &error))
		put_history(lg_reply_json(reply, MHD_HTTP_OK), history);
	else
		lg_api_unavailable(reply, error.text);
}

static void read_history_tip(struct lg_request *request, struct lg_reply *reply)
{
	struct history_page *page = request->state;

	(void)reply;
	page->tip = lg_chain_tip(chain_of(request))->height;
	lg_request_continue_in_pool(request, answer_history);
}

static void get_history(struct lg_request *request, struct lg_reply *reply)
{
	struct lg_history *history = &LG_REQUEST_STATE(request, struct history_page)->history;
	int64_t cursor = 0;

	if (!parse_address(request, reply, &history->address) ||
	    !lg_api_limit(request, reply, &history->max) ||
	    !lg_api_number(request, reply, "cursor", LG_BLOCK_MAX_TXS, INT64_MAX, &cursor))
		return;
	history->before = place_of(cursor);
	lg_api_ask_ledger(request, reply, read_history_tip);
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

static void answer_nonces(struct lg_request *request, struct lg_reply *reply)
{
	const struct nonces *nonces = request->state;
	struct lg_json *json = lg_reply_json(reply, MHD_HTTP_OK);
	struct lg_error error = { .text = "the index lacks a transfer that the chain has" };
	struct lg_committed *used = LG_REQUEST_ARRAY(request, struct lg_committed, nonces->limit);

	if (lg_index_find_transfers(lg_node_of(request)->index, &nonces->address.body, nonces->from,
				    nonces->used_count, nonces->tip, used,
				    &error) != LG_LOOKUP_FOUND) {
		lg_api_unavailable(reply, error.text);
		return;
	}
	lg_json_object(json, NULL);
	lg_json_address(json, "address", &nonces->address);
	lg_json_int(json, "nonce", nonces->nonce);
	lg_json_int(json, "nextNonce", nonces->next_free);
	lg_json_array(json, "transactions");
	for (size_t i = 0; i < nonces->used_count; i++)
		lg_api_put_committed(json, &used[i]);
	for (size_t i = 0; i < nonces->waiting_count; i++)
		lg_api_put_waiting(json, &nonces->waiting[i]);
	lg_json_array_end(json);
	lg_json_object_end(json);
}

static void read_nonces(struct lg_request *request, struct lg_reply *reply)
{
	struct nonces *nonces = request->state;
	const struct lg_key *sender = &nonces->address.body;
	const struct lg_pool *pool = lg_node_of(request)->pool;
	const struct lg_pool_entry *entry = lg_pool_transfer_from(pool, sender, nonces->from);

	(void)reply;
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
	lg_request_continue_in_pool(request, answer_nonces);
}

static void get_transfers(struct lg_request *request, struct lg_reply *reply)
{
	struct nonces *nonces = LG_REQUEST_STATE(request, struct nonces);

	if (!parse_address(request, reply, &nonces->address) ||
	    !lg_api_limit(request, reply, &nonces->limit) ||
	    !lg_api_number(request, reply, "from", 0, INT64_MAX, &nonces->from))
		return;
	if (nonces->address.type == LG_ADDRESS_ACCOUNT)
		lg_api_ask_ledger(request, reply, read_nonces);
	else
		lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "a legacy address makes no transfers");
}

const struct lg_http_route lg_api_account_routes[] = {
	{ "GET", "/ledger/account/*", .handle = get_account },
	{ "GET", "/ledger/account/*/history", .handle = get_history },
	{ "GET", "/ledger/account/*/statement", .handle = get_statement },
	{ "GET", "/ledger/account/*/transfers", .handle = get_transfers },
	{ 0 },
};
