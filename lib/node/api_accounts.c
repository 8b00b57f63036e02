/* The routes about one address. */
#include "base/memory.h"
#include "conf/typed.h"
#include "dump/object_json.h"
#include "index/index.h"
#include "node/api_routes.h"

static bool parse_address(const struct lg_request *request, struct lg_reply *reply,
			  struct lg_address *address)
{
	struct lg_error error;

	return lg_typed_address(request->argument, address, &error) ||
	       lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "address: %s", error.text);
}

struct account {
	struct lg_address address;
	struct lg_account_report report;
	int64_t tip;
};

static void read_account(struct lg_driver *driver, struct lg_now now, void *context)
{
	const struct lg_chain *chain = lg_driver_chain(driver);
	struct account *account = context;

	(void)now;
	account->report = lg_chain_report(chain, &account->address);
	account->tip = lg_chain_tip(chain)->height;
}

static void put_account(struct lg_json *json, const struct account *account)
{
	const struct lg_account_report *report = &account->report;
	bool is_legacy = account->address.type == LG_ADDRESS_LEGACY;

	lg_json_object(json, NULL);
	lg_json_address(json, "address", &account->address);
	lg_json_string(json, "kind", is_legacy ? "legacy" : "account");
	lg_json_coins(json, "balance", report->account.balance);
	if (!is_legacy)
		lg_json_int(json, "nonce", report->account.nonce);
	lg_json_coins(json, "mintedBySporks", report->minted);
	if (is_legacy)
		lg_json_coins(json, "claimable", report->claimable);
	if (is_legacy && report->claimed)
		lg_json_hex(json, "claimedBy", LG_SPAN_OF(report->claimed_by));
	lg_json_object_end(json);
}

static void get_account(const struct lg_request *request, struct lg_reply *reply)
{
	struct account account;

	if (parse_address(request, reply, &account.address) &&
	    lg_api_query(request, reply, read_account, &account))
		put_account(lg_reply_json(reply, MHD_HTTP_OK), &account);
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

static void get_history(const struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_context *api = request->context;
	struct lg_history history = { 0 };
	struct account account;
	struct lg_error error;
	int64_t cursor = 0;

	if (!parse_address(request, reply, &account.address) ||
	    !lg_api_limit(request, reply, &history.most) ||
	    !lg_api_number(request, reply, "cursor", LG_BLOCK_MAX_TXS, INT64_MAX, &cursor) ||
	    !lg_api_query(request, reply, read_account, &account))
		return;
	history.address = account.address;
	history.before = place_of(cursor);
	history.entries = lg_alloc(history.most, sizeof *history.entries);
	if (lg_index_history(api->index, &history, account.tip, &error))
		put_history(lg_reply_json(reply, MHD_HTTP_OK), &history);
	else
		lg_api_unavailable(reply, error.text);
	free(history.entries);
}

/* What holds each of a sender's nonces from `from` on, as of one moment. */
struct nonces {
	struct account account;
	int64_t from;
	size_t limit;
	int64_t next_free;
	size_t used_count;
	struct lg_pool_entry *waiting;
	size_t waiting_count;
};

static void read_nonces(struct lg_driver *driver, struct lg_now now, void *context)
{
	struct nonces *nonces = context;
	const struct lg_key *sender = &nonces->account.address.body;
	const struct lg_pool *pool = lg_driver_pool(driver);
	const struct lg_pool_entry *entry = lg_pool_transfer_from(pool, sender, nonces->from);

	read_account(driver, now, &nonces->account);

	int64_t used = nonces->account.report.account.nonce - nonces->from;

	nonces->used_count = LG_MIN((size_t)LG_MAX(used, 0), nonces->limit);
	nonces->next_free = lg_pool_next_nonce(pool, sender);
	while (entry != NULL && nonces->used_count + nonces->waiting_count < nonces->limit) {
		nonces->waiting[nonces->waiting_count++] = *entry;
		entry = lg_pool_transfer_from(pool, sender, entry->tx.transfer.nonce + 1);
	}
}

static void reply_with_nonces(struct lg_reply *reply, struct lg_index *index,
			      const struct nonces *nonces)
{
	const struct account *account = &nonces->account;
	struct lg_json *json = lg_reply_json(reply, MHD_HTTP_OK);
	struct lg_error error = { .text = "the index lacks a transfer that the chain has" };
	struct lg_committed used;

	lg_json_object(json, NULL);
	lg_json_address(json, "address", &account->address);
	lg_json_int(json, "nonce", account->report.account.nonce);
	lg_json_int(json, "nextNonce", nonces->next_free);
	lg_json_array(json, "transactions");
	for (size_t i = 0; i < nonces->used_count; i++) {
		if (lg_index_find_transfer(index, &account->address.body, nonces->from + (int64_t)i,
					   account->tip, &used, &error) != LG_LOOKUP_FOUND) {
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

static void get_transfers(const struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_context *api = request->context;
	struct nonces nonces = { 0 };

	if (!parse_address(request, reply, &nonces.account.address) ||
	    !lg_api_limit(request, reply, &nonces.limit) ||
	    !lg_api_number(request, reply, "from", 0, INT64_MAX, &nonces.from))
		return;
	if (nonces.account.address.type != LG_ADDRESS_ACCOUNT) {
		lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "a legacy address makes no transfers");
		return;
	}
	nonces.waiting = lg_alloc(nonces.limit, sizeof *nonces.waiting);
	if (lg_api_query(request, reply, read_nonces, &nonces))
		reply_with_nonces(reply, api->index, &nonces);
	free(nonces.waiting);
}

const struct lg_http_route lg_api_account_routes[] = {
	{ "GET", "/ledger/account/*", .handle = get_account },
	{ "GET", "/ledger/account/*/history", .handle = get_history },
	{ "GET", "/ledger/account/*/transfers", .handle = get_transfers },
	{ 0 },
};
