/* The routes that take transactions, and that say what became of them. */
#include <jansson.h>

#include "base/memory.h"
#include "base/text.h"
#include "index/index.h"
#include "node/api_routes.h"
#include "text/object_json.h"
#include "text/typed.h"

#define MOST_SUBMISSIONS 16

static void begin_transaction(struct lg_json *json, const struct lg_tx *tx, const char *status)
{
	lg_json_object(json, NULL);
	lg_json_tx_members(json, tx);
	lg_json_string(json, "status", status);
}

void lg_api_put_committed(struct lg_json *json, const struct lg_committed *committed)
{
	begin_transaction(json, &committed->tx, "committed");
	lg_json_int(json, "height", committed->place.height);
	lg_json_int(json, "position", committed->place.position);
	lg_json_int(json, "time", committed->time);
	lg_json_object_end(json);
}

void lg_api_put_waiting(struct lg_json *json, const struct lg_pool_entry *entry)
{
	begin_transaction(json, &entry->tx, "waiting");
	lg_json_bool(json, "ready", entry->ready);
	lg_json_object_end(json);
}

static void put_dropped(struct lg_json *json, const struct lg_dropped *dropped)
{
	begin_transaction(json, &dropped->tx, "dropped");
	lg_json_string(json, "reason", dropped->reason);
	if (!lg_hash_is_zero(&dropped->successor))
		lg_json_hex(json, "replacedBy", LG_SPAN_OF(dropped->successor));
	lg_json_object_end(json);
}

struct search {
	const struct lg_api_drops *drops;
	struct lg_hash id;
	int64_t tip;
	bool is_waiting, was_dropped;
	struct lg_pool_entry waiting;
	struct lg_dropped dropped;
};

static void search_pool(struct lg_driver *driver, struct lg_now now, void *context)
{
	struct search *search = context;
	const struct lg_pool_entry *waiting = lg_pool_find(lg_driver_pool(driver), &search->id);
	const struct lg_dropped *dropped = lg_api_drops_find(search->drops, &search->id);

	(void)now;
	search->tip = lg_chain_tip(lg_driver_chain(driver))->height;
	search->is_waiting = waiting != NULL;
	search->was_dropped = dropped != NULL;
	if (waiting != NULL)
		search->waiting = *waiting;
	if (dropped != NULL)
		search->dropped = *dropped;
}

/* The chain has the last word, since another node may have kept what ours dropped. */
static void search_chain(struct lg_reply *reply, struct lg_index *index,
			 const struct search *search)
{
	struct lg_committed committed;
	struct lg_error error;
	enum lg_lookup_result lookup =
		lg_index_find(index, &search->id, search->tip, &committed, &error);

	if (lookup == LG_LOOKUP_FOUND)
		lg_api_put_committed(lg_reply_json(reply, MHD_HTTP_OK), &committed);
	else if (lookup == LG_LOOKUP_UNAVAILABLE)
		lg_api_unavailable(reply, error.text);
	else if (search->was_dropped)
		put_dropped(lg_reply_json(reply, MHD_HTTP_OK), &search->dropped);
	else
		lg_reply_error(reply, MHD_HTTP_NOT_FOUND,
			       "no such transaction in this node's pool, or up to height %" PRId64,
			       search->tip);
}

static void get_transaction(const struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_context *api = request->context;
	struct search search = { .drops = &api->drops };
	struct lg_error error;

	if (!lg_typed_hex(request->argument, &search.id, sizeof search.id, &error)) {
		lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "transaction id: %s", error.text);
		return;
	}
	if (!lg_api_query(request, reply, search_pool, &search))
		return;
	if (search.is_waiting)
		lg_api_put_waiting(lg_reply_json(reply, MHD_HTTP_OK), &search.waiting);
	else
		search_chain(reply, api->index, &search);
}

struct pool_page {
	int64_t cursor;
	size_t limit;
	struct lg_pool_entry *entries;
	size_t count;
	bool has_more;
	size_t total, ready, capacity;
	int64_t relay_floor;
};

static void read_pool(struct lg_driver *driver, struct lg_now now, void *context)
{
	const struct lg_pool *pool = lg_driver_pool(driver);
	struct pool_page *page = context;
	const struct lg_pool_entry *entry = lg_pool_after(pool, (uint64_t)page->cursor);

	(void)now;
	for (; entry != NULL && page->count < page->limit;
	     entry = lg_pool_after(pool, entry->number))
		page->entries[page->count++] = *entry;
	page->has_more = entry != NULL;
	page->total = lg_pool_count(pool);
	page->ready = lg_pool_ready_count(pool);
	page->capacity = lg_pool_options(pool)->capacity;
	page->relay_floor = lg_pool_relay_floor(pool);
}

static void put_pool(struct lg_json *json, const struct pool_page *page)
{
	lg_json_object(json, NULL);
	lg_json_uint(json, "count", page->total);
	lg_json_uint(json, "ready", page->ready);
	lg_json_uint(json, "capacity", page->capacity);
	lg_json_coins(json, "relayFloor", page->relay_floor);
	lg_json_array(json, "transactions");
	for (size_t i = 0; i < page->count; i++)
		lg_api_put_waiting(json, &page->entries[i]);
	lg_json_array_end(json);
	if (page->has_more)
		lg_json_uint(json, "next", page->entries[page->count - 1].number);
	lg_json_object_end(json);
}

static void get_pool(const struct lg_request *request, struct lg_reply *reply)
{
	struct pool_page page = { 0 };

	if (!lg_api_limit(request, reply, &page.limit) ||
	    !lg_api_number(request, reply, "cursor", 0, INT64_MAX, &page.cursor))
		return;
	page.entries = lg_alloc(page.limit, sizeof *page.entries);
	if (lg_api_query(request, reply, read_pool, &page))
		put_pool(lg_reply_json(reply, MHD_HTTP_OK), &page);
	free(page.entries);
}

static bool decode_hex(const json_t *member, struct lg_tx *tx, struct lg_error *error)
{
	struct lg_span hex = { (const uint8_t *)json_string_value(member),
			       json_string_length(member) };
	uint8_t bytes[LG_TX_MAX_SIZE];

	if (hex.p == NULL)
		return lg_fail(error, LG_EINVALID, "the body must be {\"transaction\":\"HEX\"}");
	if (hex.len / 2 > sizeof bytes || !lg_hex_parse(hex, bytes, hex.len / 2))
		return lg_fail(error, LG_EINVALID, "a transaction is at most %zu bytes, in hex",
			       sizeof bytes);
	if (!lg_rule_holds(lg_tx_decode((struct lg_span){ bytes, hex.len / 2 }, tx), error))
		return false;
	return tx->kind != LG_TX_MINT ||
	       lg_fail(error, LG_EINVALID, "a mint cannot be submitted: proposers add them");
}

static bool parse_submission(struct lg_span body, struct lg_tx *tx, struct lg_reply *reply)
{
	json_t *object = json_loadb((const char *)body.p, body.len, JSON_REJECT_DUPLICATES, NULL);
	struct lg_error error;
	bool parsed = decode_hex(json_object_get(object, "transaction"), tx, &error);

	json_decref(object);
	return parsed || lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "%s", error.text);
}

struct submission {
	struct lg_tx tx;
	bool was_judged;
	struct lg_admission admission;
};

static void submit(struct lg_driver *driver, struct lg_now now, void *context)
{
	struct submission *submission = context;

	submission->was_judged = lg_driver_is_ready(driver);
	if (submission->was_judged)
		submission->admission = lg_driver_submit(driver, &submission->tx, now);
}

static void reply_with_verdict(struct lg_reply *reply, const struct submission *submission)
{
	bool accepted = submission->admission.rule == LG_VALID;
	struct lg_hash id = lg_tx_id(&submission->tx);

	if (!submission->was_judged) {
		lg_api_unavailable(reply, "the ledger is halted or restarting; see /health");
		return;
	}

	struct lg_json *json =
		lg_reply_json(reply, accepted ? MHD_HTTP_ACCEPTED : MHD_HTTP_CONFLICT);

	lg_json_object(json, NULL);
	lg_json_bool(json, "accepted", accepted);
	lg_json_hex(json, "id", LG_SPAN_OF(id));
	if (!accepted) {
		char *reason = lg_format("%s: %s", lg_rule_name(submission->admission.rule),
					 lg_admission_meaning(submission->admission));

		lg_json_string(json, "reason", reason);
		free(reason);
	}
	lg_json_object_end(json);
}

static void post_transaction(const struct lg_request *request, struct lg_reply *reply)
{
	struct lg_api_context *api = request->context;
	struct submission submission = { 0 };

	if (!parse_submission(request->body, &submission.tx, reply))
		return;
	if (api->submissions++ >= MOST_SUBMISSIONS)
		lg_reply_error(reply, MHD_HTTP_TOO_MANY_REQUESTS,
			       "%d other transactions wait for a verdict", MOST_SUBMISSIONS);
	else if (lg_api_query(request, reply, submit, &submission))
		reply_with_verdict(reply, &submission);
	api->submissions--;
}

const struct lg_route lg_api_transaction_routes[] = {
	{ "POST", "/ledger/transaction", .handle = post_transaction },
	{ "GET", "/ledger/transaction/*", .handle = get_transaction },
	{ "GET", "/ledger/pool", .handle = get_pool },
	{ 0 },
};
