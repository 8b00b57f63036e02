/* The routes about one address: its balance, its history, and what holds each of its nonces. */
#include "api/routes.h"
#include "conf/typed.h"
#include "dump/objects.h"
#include "index/index.h"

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

static void read_account(struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_address *address = request->state;
	struct lg_account_report report = lg_chain_report(chain_of(request), address);
	struct lg_json *json = lg_reply_json(reply, MHD_HTTP_OK);
	bool is_legacy = address->type == LG_ADDRESS_LEGACY;

	lg_json_object(json, NULL);
	lg_json_address(json, "address", address);
	lg_json_string(json, "kind", is_legacy ? "legacy" : "account");
	lg_json_coins(json, "balance", report.account.balance);
	if (!is_legacy)
		lg_json_int(json, "nonce", report.account.nonce);
	lg_json_coins(json, "mintedBySporks", report.minted);
	if (is_legacy)
		lg_json_coins(json, "claimable", report.claimable);
	if (is_legacy && report.claimed)
		lg_json_hex(json, "claimedBy", LG_SPAN_OF(report.claimed_by));
	lg_json_object_end(json);
}

static void get_account(struct lg_request *request, struct lg_reply *reply)
{
	if (parse_address(request, reply, LG_REQUEST_STATE(request, struct lg_address)))
		lg_api_ask_ledger(request, reply, read_account);
}

/* A page of history is named by the place before which it starts, as one number. */
static int64_t cursor_of(struct lg_place place)
{
	return place.height * LG_BLOCK_MAX_TXS + place.position;
}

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
		lg_json_int(json, "next", cursor_of(history->entries[history->count - 1].place));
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

	history->entries = lg_alloc(history->max, sizeof *history->entries);
	if (lg_index_history(lg_node_of(request)->index, history, page->tip, &error))
		put_history(lg_reply_json(reply, MHD_HTTP_OK), history);
	else
		lg_api_unavailable(reply, error.text);
	free(history->entries);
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
	struct lg_pool_entry *waiting;
	size_t waiting_count;
};

static void answer_nonces(struct lg_request *request, struct lg_reply *reply)
{
	const struct nonces *nonces = request->state;
	struct lg_json *json = lg_reply_json(reply, MHD_HTTP_OK);
	struct lg_error error = { .text = "the index lacks a transfer that the chain has" };
	struct lg_committed used;

	lg_json_object(json, NULL);
	lg_json_address(json, "address", &nonces->address);
	lg_json_int(json, "nonce", nonces->nonce);
	lg_json_int(json, "nextNonce", nonces->next_free);
	lg_json_array(json, "transactions");
	for (size_t i = 0; i < nonces->used_count; i++) {
		if (lg_index_find_transfer(lg_node_of(request)->index, &nonces->address.body,
					   nonces->from + (int64_t)i, nonces->tip, &used,
					   &error) != LG_LOOKUP_FOUND) {
			lg_api_unavailable(reply, error.text);
			return;
		}
		lg_api_put_committed(json, &used);
	}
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
	nonces->waiting = LG_REQUEST_ARRAY(request, struct lg_pool_entry, nonces->limit);
	while (entry != NULL && nonces->used_count + nonces->waiting_count < nonces->limit) {
		nonces->waiting[nonces->waiting_count++] = *entry;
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
	{ "GET", "/ledger/account/*/transfers", .handle = get_transfers },
	{ 0 },
};
