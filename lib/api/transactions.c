/* The routes that say what became of a transaction, and list those that wait. */
#include <stdio.h>

#include "api/routes.h"
#include "conf/typed.h"
#include "driver/driver.h"
#include "dump/objects.h"
#include "index/index.h"
#include "os/clock.h"

#define MAX_REMEMBERED_DROPS 10000

/* The transaction may have come back to the pool, or been committed, since. */
struct dropped {
	struct lg_tx tx;
	char reason[200];
	struct lg_hash successor; /* what took its slot, or zeros */
};

/* For the ledger thread. */
struct lg_api_drops {
	struct lg_pool_listener listener;
	struct lg_pool *pool;
	struct lg_lru by_id;
};

static void remember_drop(struct lg_pool_listener *listener, const struct lg_drop *drop)
{
	struct lg_api_drops *drops = LG_CONTAINER_OF(listener, struct lg_api_drops, listener);
	struct dropped *dropped = lg_lru_put(&drops->by_id, &drop->entry->id);

	*dropped = (struct dropped){ .tx = drop->entry->tx };
	if (drop->cause == LG_DROP_REFUSED)
		snprintf(dropped->reason, sizeof dropped->reason, "%s: %s",
			 lg_rule_name(drop->rule), lg_rule_meaning(drop->rule));
	else
		snprintf(dropped->reason, sizeof dropped->reason, "%s", lg_drop_meaning(drop));
	if (drop->cause == LG_DROP_REPLACED || drop->cause == LG_DROP_CONFLICTED)
		dropped->successor = drop->successor;
}

struct lg_api_drops *lg_api_drops_new(struct lg_pool *pool)
{
	struct lg_api_drops *drops = LG_NEW(struct lg_api_drops);

	drops->listener.dropped = remember_drop;
	drops->pool = pool;
	drops->by_id = LG_LRU(struct lg_hash, struct dropped, MAX_REMEMBERED_DROPS);
	lg_pool_listen(pool, &drops->listener);
	return drops;
}

void lg_api_drops_free(struct lg_api_drops *drops)
{
	if (drops == NULL)
		return;
	lg_pool_unlisten(drops->pool, &drops->listener);
	lg_lru_free(&drops->by_id);
	free(drops);
}

/* A transaction in each of its states */

static void put_transaction(struct lg_json *json, const struct lg_tx *tx, const char *status)
{
	lg_json_tx_members(json, tx);
	lg_json_string(json, "status", status);
}

void lg_api_put_committed(struct lg_json *json, const struct lg_committed *committed)
{
	put_transaction(json, &committed->tx, "committed");
	lg_json_int(json, "height", committed->place.height);
	lg_json_int(json, "position", committed->place.position);
	lg_json_int(json, "time", committed->time);
}

char *lg_api_refusal(const struct lg_api_node *node, const struct lg_tx *tx,
		     struct lg_admission verdict)
{
	const char *rule = lg_rule_name(verdict.rule), *meaning = lg_admission_meaning(verdict);
	bool is_for_nonce = verdict.rule == LG_RULE_TRANSFER_NONCE ||
			    verdict.obstacle == LG_OBSTACLE_TOO_FAR_AHEAD ||
			    verdict.obstacle == LG_OBSTACLE_SLOT_TAKEN;
	const struct lg_policy *policy = lg_chain_policy(lg_driver_chain(node->driver));

	if (tx->kind == LG_TX_TRANSFER && is_for_nonce)
		return lg_format("%s: %s; the next free nonce is %" PRId64, rule, meaning,
				 lg_pool_next_nonce(node->pool, &tx->transfer.sender));
	if (tx->kind == LG_TX_TRANSFER && verdict.rule == LG_RULE_POLICY_FEE &&
	    tx->transfer.fee < policy->minimum_fee)
		return lg_format("%s: %s of %s", rule, meaning,
				 lg_amount_text(policy->minimum_fee).text);
	return lg_format("%s: %s", rule, meaning);
}

static int64_t peers_minimum_fee(const struct lg_api_node *node)
{
	return lg_gateway_counts(node->gateway)->peers_minimum_fee;
}

struct lg_api_waiting lg_api_waiting_of(const struct lg_api_node *node,
					const struct lg_pool_entry *entry)
{
	struct lg_api_waiting waiting = { *entry, -1, -1, peers_minimum_fee(node) };
	const struct lg_transfer *own = &entry->tx.transfer;

	if (entry->tx.kind != LG_TX_TRANSFER)
		return waiting;

	const struct lg_transfer *first =
		&lg_pool_transfer_from(node->pool, &own->sender, 0)->tx.transfer;

	if (!entry->ready)
		waiting.missing_nonce = lg_pool_next_nonce(node->pool, &own->sender);
	if (own->fee < waiting.peers_fee)
		waiting.cheap_nonce = own->nonce;
	else if (first->fee < waiting.peers_fee)
		waiting.cheap_nonce = first->nonce;
	return waiting;
}

void lg_api_put_waiting(struct lg_json *json, const struct lg_api_waiting *waiting)
{
	const char *cause = "block";
	char reason[200] = "it waits for a block";

	if (waiting->missing_nonce >= 0) {
		cause = "nonce";
		snprintf(reason, sizeof reason,
			 "it waits for a transfer with nonce %" PRId64 "; send or cancel that one",
			 waiting->missing_nonce);
	} else if (waiting->cheap_nonce >= 0) {
		cause = "fee";
		snprintf(reason, sizeof reason,
			 "it waits as the fee of nonce %" PRId64
			 " is below the %s that this node's "
			 "peers ask for; bump or cancel that transfer",
			 waiting->cheap_nonce, lg_amount_text(waiting->peers_fee).text);
	}
	put_transaction(json, &waiting->entry.tx, "waiting");
	lg_json_bool(json, "ready", waiting->entry.ready);
	lg_json_string(json, "cause", cause);
	lg_json_string(json, "reason", reason);
}

void lg_api_put_transactions(struct lg_json *json, const struct lg_committed *committed,
			     size_t committed_count, const struct lg_api_waiting *waiting,
			     size_t waiting_count)
{
	lg_json_array(json, "transactions");
	for (size_t i = 0; i < committed_count + waiting_count; i++) {
		lg_json_object(json, NULL);
		if (i < committed_count)
			lg_api_put_committed(json, &committed[i]);
		else
			lg_api_put_waiting(json, &waiting[i - committed_count]);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

static void put_dropped(struct lg_json *json, const struct dropped *dropped)
{
	put_transaction(json, &dropped->tx, "dropped");
	lg_json_string(json, "reason", dropped->reason);
	if (!lg_hash_is_zero(&dropped->successor))
		lg_json_hex(json, "replacedBy", LG_SPAN_OF(dropped->successor));
}

struct orphan_report {
	struct lg_orphan orphan;
	struct lg_orphan_need need;
	uint64_t left_ms;
};

static struct orphan_report report_orphan(const struct lg_driver *driver,
					  const struct lg_orphan *orphan)
{
	return (struct orphan_report){ *orphan, lg_driver_orphan_need(driver, orphan),
				       orphan->expires_ms -
					       LG_MIN(orphan->expires_ms, lg_clock_ms()) };
}

static void put_orphan(struct lg_json *json, const struct orphan_report *report)
{
	put_transaction(json, &report->orphan.tx, "orphan");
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
}

/* One transaction */

struct search {
	struct lg_hash id;
	int64_t tip;
	bool is_orphan, was_dropped;
	struct orphan_report orphan;
	struct dropped dropped;
};

/* The chain has the last word, since another node may have kept what ours dropped. */
static void answer_search(struct lg_request *request)
{
	const struct search *search = request->state;
	struct lg_committed committed;
	struct lg_error error;
	enum lg_lookup_result lookup = lg_index_find(lg_node_of(request)->index, &search->id,
						     search->tip, &committed, &error);

	if (lookup == LG_LOOKUP_FOUND)
		lg_api_put_committed(lg_reply_object(request, MHD_HTTP_OK), &committed);
	else if (lookup == LG_LOOKUP_UNAVAILABLE)
		lg_api_unavailable(request, error.text);
	else if (search->is_orphan)
		put_orphan(lg_reply_object(request, MHD_HTTP_OK), &search->orphan);
	else if (search->was_dropped)
		put_dropped(lg_reply_object(request, MHD_HTTP_OK), &search->dropped);
	else
		lg_reply_error(request, MHD_HTTP_NOT_FOUND,
			       "no such transaction in this node's pool, or up to height %" PRId64,
			       search->tip);
}

static void read_search(struct lg_request *request)
{
	const struct lg_api_context *api = request->context;
	const struct lg_driver *driver = api->node.driver;
	struct search *search = request->state;
	const struct lg_pool_entry *waiting = lg_pool_find(api->node.pool, &search->id);
	const struct dropped *dropped = lg_lru_get(&api->drops->by_id, &search->id);
	const struct lg_orphan *orphan =
		lg_orphanage_find(lg_driver_orphanage(driver), &search->id);

	if (waiting != NULL) {
		struct lg_api_waiting explained = lg_api_waiting_of(&api->node, waiting);

		lg_api_put_waiting(lg_reply_object(request, MHD_HTTP_OK), &explained);
		return;
	}
	search->tip = lg_chain_tip(lg_driver_chain(driver))->height;
	search->is_orphan = orphan != NULL;
	if (orphan != NULL)
		search->orphan = report_orphan(driver, orphan);
	search->was_dropped = dropped != NULL;
	if (dropped != NULL)
		search->dropped = *dropped;
}

static void parse_search(struct lg_request *request)
{
	struct search *search = lg_request_state(request, sizeof *search);
	struct lg_error error;

	if (!lg_typed_hex(request->argument, &search->id, sizeof search->id, &error))
		lg_api_refuse(request, "transaction id", error.text);
}

/* A page of the pool, or of the orphans */

struct page {
	int64_t cursor; /* the number of an entry of the pool, or how many orphans to pass */
	size_t limit, count;

	struct lg_api_waiting *entries;
	bool has_more;
	size_t total, ready, capacity;
	int64_t relay_floor, peers_fee;

	struct orphan_report *orphans;
	struct lg_orphan_usage usage;
};

static void parse_page(struct lg_request *request)
{
	struct page *page = lg_request_state(request, sizeof *page);

	page->limit = lg_api_limit(request);
	page->cursor = lg_api_number(request, "cursor", 0, 0);
}

static void answer_pool(struct lg_request *request)
{
	const struct page *page = request->state;
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);

	lg_json_uint(json, "count", page->total);
	lg_json_uint(json, "ready", page->ready);
	lg_json_uint(json, "capacity", page->capacity);
	lg_json_coins(json, "relayFloor", page->relay_floor);
	if (page->peers_fee >= 0)
		lg_json_coins(json, "peersMinimumFee", page->peers_fee);
	lg_api_put_transactions(json, NULL, 0, page->entries, page->count);
	if (page->has_more)
		lg_json_uint(json, "next", page->entries[page->count - 1].entry.number);
}

static void read_pool(struct lg_request *request)
{
	const struct lg_pool *pool = lg_node_of(request)->pool;
	struct page *page = request->state;
	const struct lg_pool_entry *entry = lg_pool_after(pool, (uint64_t)page->cursor);

	page->entries = LG_REQUEST_ARRAY(request, struct lg_api_waiting, page->limit);
	for (; entry != NULL && page->count < page->limit;
	     entry = lg_pool_after(pool, entry->number))
		page->entries[page->count++] = lg_api_waiting_of(lg_node_of(request), entry);
	page->has_more = entry != NULL;
	page->total = lg_pool_count(pool);
	page->ready = lg_pool_ready_count(pool);
	page->capacity = lg_pool_options(pool)->capacity;
	page->relay_floor = lg_pool_relay_floor(pool);
	page->peers_fee = peers_minimum_fee(lg_node_of(request));
}

static void answer_orphans(struct lg_request *request)
{
	const struct page *page = request->state;
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);
	uint64_t next = (uint64_t)page->cursor + page->count;

	lg_json_uint(json, "count", page->usage.count);
	lg_json_uint(json, "bytes", page->usage.bytes);
	lg_json_uint(json, "protected", page->usage.protected_count);
	lg_json_uint(json, "protectedBytes", page->usage.protected_bytes);
	lg_json_array(json, "transactions");
	for (size_t i = 0; i < page->count; i++) {
		lg_json_object(json, NULL);
		put_orphan(json, &page->orphans[i]);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
	if (next < page->usage.count)
		lg_json_uint(json, "next", next);
}

static void read_orphans(struct lg_request *request)
{
	const struct lg_driver *driver = lg_node_of(request)->driver;
	const struct lg_orphanage *orphanage = lg_driver_orphanage(driver);
	const struct lg_orphan *orphan = NULL;
	struct page *page = request->state;
	int64_t passed = 0;

	page->orphans = LG_REQUEST_ARRAY(request, struct orphan_report, page->limit);
	page->usage = lg_orphanage_usage(orphanage);
	while (page->count < page->limit && (orphan = lg_orphanage_next(orphanage, orphan)) != NULL)
		if (passed++ >= page->cursor)
			page->orphans[page->count++] = report_orphan(driver, orphan);
}

const struct lg_http_route lg_api_transaction_routes[] = {
	{ "GET", "/ledger/transaction/*",
	  .steps = { parse_search, lg_to_ledger, read_search, lg_to_pool, answer_search } },
	{ "GET", "/ledger/pool",
	  .steps = { parse_page, lg_to_ledger, read_pool, lg_to_pool, answer_pool } },
	{ "GET", "/ledger/orphans",
	  .steps = { parse_page, lg_to_ledger, read_orphans, lg_to_pool, answer_orphans } },
	{ 0 },
};
