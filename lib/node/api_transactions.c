/* The routes that say what became of a transaction, and list those that wait. */
#include "base/memory.h"
#include "conf/typed.h"
#include "driver/report.h"
#include "dump/object_json.h"
#include "index/index.h"
#include "node/api_routes.h"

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

struct orphan_report {
	struct lg_orphan orphan;
	struct lg_orphan_need need;
	uint64_t left_ms;
};

static struct orphan_report report_orphan(const struct lg_driver *driver,
					  const struct lg_orphan *orphan, struct lg_now now)
{
	return (struct orphan_report){ *orphan, lg_driver_orphan_need(driver, orphan),
				       orphan->expires_ms - LG_MIN(orphan->expires_ms, now.ms) };
}

static void put_orphan(struct lg_json *json, const struct orphan_report *report)
{
	begin_transaction(json, &report->orphan.tx, "orphan");
	lg_json_object(json, "waitsFor");
	if (report->need.nonces > 0) {
		lg_json_int(json, "firstNonce", report->need.first_nonce);
		lg_json_int(json, "nonces", report->need.nonces);
	}
	if (report->need.funds > 0)
		lg_json_coins(json, "funds", report->need.funds);
	lg_json_object_end(json);
	lg_json_uint(json, "announcers", report->orphan.announcers);
	lg_json_bool(json, "protected", report->orphan.protectors > 0);
	lg_json_uint(json, "expiresInMillis", report->left_ms);
	lg_json_object_end(json);
}

struct search {
	const struct lg_api_drops *drops;
	struct lg_hash id;
	int64_t tip;
	bool is_waiting, is_orphan, was_dropped;
	struct orphan_report orphan;
	struct lg_pool_entry waiting;
	struct lg_dropped dropped;
};

static void search_pool(struct lg_driver *driver, struct lg_now now, void *context)
{
	struct search *search = context;
	const struct lg_pool_entry *waiting = lg_pool_find(lg_driver_pool(driver), &search->id);
	const struct lg_dropped *dropped = lg_api_drops_find(search->drops, &search->id);
	const struct lg_orphan *orphan =
		lg_orphanage_find(lg_driver_orphanage(driver), &search->id);

	search->tip = lg_chain_tip(lg_driver_chain(driver))->height;
	search->is_waiting = waiting != NULL;
	search->was_dropped = dropped != NULL;
	if (waiting != NULL)
		search->waiting = *waiting;
	search->is_orphan = orphan != NULL;
	if (orphan != NULL)
		search->orphan = report_orphan(driver, orphan, now);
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
	else if (search->is_orphan)
		put_orphan(lg_reply_json(reply, MHD_HTTP_OK), &search->orphan);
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

struct orphan_page {
	int64_t skipped;
	size_t limit;
	struct orphan_report *orphans;
	size_t count;
	struct lg_orphan_usage usage;
};

static void read_orphans(struct lg_driver *driver, struct lg_now now, void *context)
{
	const struct lg_orphanage *orphanage = lg_driver_orphanage(driver);
	const struct lg_orphan *orphan = NULL;
	struct orphan_page *page = context;
	int64_t passed = 0;

	page->usage = lg_orphanage_usage(orphanage);
	while (page->count < page->limit && (orphan = lg_orphanage_next(orphanage, orphan)) != NULL)
		if (passed++ >= page->skipped)
			page->orphans[page->count++] = report_orphan(driver, orphan, now);
}

static void put_orphans(struct lg_json *json, const struct orphan_page *page)
{
	uint64_t next = (uint64_t)page->skipped + page->count;

	lg_json_object(json, NULL);
	lg_json_uint(json, "count", page->usage.count);
	lg_json_uint(json, "bytes", page->usage.bytes);
	lg_json_uint(json, "protected", page->usage.protected_count);
	lg_json_uint(json, "protectedBytes", page->usage.protected_bytes);
	lg_json_array(json, "transactions");
	for (size_t i = 0; i < page->count; i++)
		put_orphan(json, &page->orphans[i]);
	lg_json_array_end(json);
	if (next < page->usage.count)
		lg_json_uint(json, "next", next);
	lg_json_object_end(json);
}

static void get_orphans(const struct lg_request *request, struct lg_reply *reply)
{
	struct orphan_page page = { 0 };

	if (!lg_api_limit(request, reply, &page.limit) ||
	    !lg_api_number(request, reply, "cursor", 0, INT64_MAX, &page.skipped))
		return;
	page.orphans = lg_alloc(page.limit, sizeof *page.orphans);
	if (lg_api_query(request, reply, read_orphans, &page))
		put_orphans(lg_reply_json(reply, MHD_HTTP_OK), &page);
	free(page.orphans);
}

const struct lg_http_route lg_api_transaction_routes[] = {
	{ "GET", "/ledger/transaction/*", .handle = get_transaction },
	{ "GET", "/ledger/pool", .handle = get_pool },
	{ "GET", "/ledger/orphans", .handle = get_orphans },
	{ 0 },
};
