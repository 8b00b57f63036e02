/*
 * The stream of server-sent events. A subscription is only a place in the block log, from which
 * each step reads on. So nothing is queued for a slow client, and an event's id, which is its
 * place, means the same on every node of the chain.
 */
#include "api/routes.h"
#include "conf/typed.h"
#include "dump/objects.h"
#include "index/books.h"
#include "os/clock.h"

#define MAX_ACCOUNTS 100
#define MAX_EVENT_SIZE LG_KIB
/* After this much of the log, a step gives way to other requests. */
#define STEP_MAX_BYTES LG_MIB
/* Nearer the tip it is cheaper to read every block than to ask the index which ones matter. */
#define NEAR_TIP_BLOCKS 16

struct subscription {
	struct lg_address accounts[MAX_ACCOUNTS];
	size_t account_count; /* 0 for everything */
	struct lg_map list;   /* a watch list of those */

	/* Of the next event; a block's own follows its transactions. Height 0 is after the tip. */
	struct lg_place next;
	int64_t last_height;
	uint64_t wrote_ms;
};

static bool is_wanted(const struct subscription *subscription, const struct lg_tx *tx)
{
	struct lg_address named[2];

	for (size_t i = lg_tx_addresses(tx, named); i > 0; i--)
		for (size_t j = 0; j < subscription->account_count; j++)
			if (lg_address_compare(&named[i - 1], &subscription->accounts[j]) == 0)
				return true;
	return subscription->account_count == 0;
}

static bool has_room(const struct lg_buf *out)
{
	return out->len + MAX_EVENT_SIZE <= LG_HTTP_PIECE_MAX;
}

static void put_transaction(struct lg_buf *out, const struct lg_committed *committed,
			    const struct lg_address *credited)
{
	struct lg_json json = { .out = out };

	lg_put_format(out,
		      "id: %" PRId64 "-%u\nevent: transaction\ndata: ", committed->place.height,
		      committed->place.position);
	lg_json_object(&json, NULL);
	lg_api_put_committed(&json, committed);
	if (credited != NULL)
		lg_json_address(&json, "creditedTo", credited);
	lg_json_object_end(&json);
	lg_put_text(out, "\n\n");
}

/* It has no certificate, since nodes keep different ones for one block. */
static void put_block(struct lg_buf *out, const struct lg_block *block)
{
	struct lg_json json = { .out = out };

	lg_put_format(out, "id: %" PRId64 "\nevent: block\ndata: ", block->header.height);
	lg_json_object(&json, NULL);
	lg_json_string(&json, "kind", "block");
	lg_json_int(&json, "height", block->header.height);
	lg_json_int(&json, "time", block->header.time);
	lg_json_hex(&json, "hash", LG_SPAN_OF(block->hash));
	lg_json_int(&json, "transactionCount", block->tx_count);
	lg_json_object_end(&json);
	lg_put_text(out, "\n\n");
}

/* Writes the block's events from the subscription's place on, as far as the piece has room. */
static void put_events(struct lg_buf *out, struct subscription *subscription,
		       const struct lg_block *block)
{
	struct lg_committed at = { { block->header.height, 0 }, .time = block->header.time };
	bool concerns_us = subscription->account_count == 0;
	struct lg_span txs = block->txs;

	for (; lg_tx_next(&txs, &at.tx).len > 0; at.place.position++) {
		const struct lg_address *credited =
			lg_watch_list_redirect(&subscription->list, &at.tx, at.place);

		if (credited == NULL && !is_wanted(subscription, &at.tx))
			continue;
		concerns_us = true;
		lg_watch_list_note(&subscription->list, &at.tx, at.place);
		if (at.place.position < subscription->next.position)
			continue;
		put_transaction(out, &at, credited);
		subscription->next.position = (uint16_t)(at.place.position + 1);
		if (!has_room(out))
			return;
	}
	if (concerns_us)
		put_block(out, block);
	subscription->next = (struct lg_place){ block->header.height + 1, 0 };
}

static bool read_on(struct lg_buf *out, struct subscription *subscription, struct lg_index *index,
		    int64_t last, struct lg_error *error)
{
	struct lg_place *next = &subscription->next;
	struct lg_buf storage = { 0 };
	struct lg_block block;
	bool sound = true;

	for (size_t bytes = 0;
	     sound && next->height <= last && has_room(out) && bytes < STEP_MAX_BYTES;
	     bytes += storage.len) {
		if (subscription->account_count > 0 && next->position == 0 &&
		    last - next->height > NEAR_TIP_BLOCKS)
			sound = lg_watch_list_skip(&subscription->list, index, &next->height,
						   error);
		if (!sound || next->height > last)
			break;
		sound = lg_block_log_load(lg_index_blocks(index), next->height, &storage, &block,
					  error);
		if (sound)
			put_events(out, subscription, &block);
	}
	lg_buf_free(&storage);
	return sound;
}

static void answer_events(struct lg_request *request)
{
	struct lg_buf *out = &request->reply.body;
	struct subscription *subscription = request->state;
	struct lg_index *index = lg_node_of(request)->index;
	int64_t tip = lg_block_log_durable_height(lg_index_blocks(index));
	struct lg_error error;

	if (!read_on(out, subscription, index, LG_MIN(tip, subscription->last_height), &error)) {
		lg_api_unavailable(request, error.text);
		return;
	}
	if (subscription->next.height > subscription->last_height && has_room(out)) {
		lg_put_text(out, "event: end\ndata: {}\n\n");
		return;
	}
	/* A comment, by which each side learns whether the other is still there. */
	if (out->len == 0 && lg_clock_ms() - subscription->wrote_ms >= LG_HTTP_STREAM_REST_MS)
		lg_put_format(out, ": at height %" PRId64 "\n\n", tip);
	if (out->len > 0)
		subscription->wrote_ms = lg_clock_ms();
	lg_request_stream(request, answer_events,
			  subscription->next.height <= tip || !has_room(out));
}

static void answer_subscription(struct lg_request *request)
{
	struct lg_buf *out = &request->reply.body;
	struct subscription *subscription = request->state;
	struct lg_index *index = lg_node_of(request)->index;
	int64_t tip = lg_block_log_durable_height(lg_index_blocks(index));
	struct lg_error error;

	if (subscription->next.height == 0) {
		/* An id without an event, so that a client which comes back at once misses none. */
		lg_put_format(out, "id: %" PRId64 "\n\n", tip);
		subscription->next.height = tip + 1;
	}
	/* The claims before the first block must be known, and this node may not have them yet. */
	if (subscription->account_count > 0 && subscription->next.height > tip + 1) {
		lg_put_format(out, ": at height %" PRId64 "\n\n", tip);
		lg_request_stream(request, answer_subscription, false);
	} else if (subscription->account_count > 0 &&
		   !lg_watch_list_complete(&subscription->list, index,
					   subscription->next.height - 1, &error)) {
		lg_api_unavailable(request, error.text);
		return;
	} else {
		lg_request_stream(request, answer_events, true);
	}
	request->reply.status = MHD_HTTP_OK;
	request->reply.content_type = "text/event-stream";
	lg_reply_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
}

static bool parse_accounts(struct lg_request *request)
{
	struct subscription *subscription = request->state;
	size_t *count = &subscription->account_count;
	struct lg_error error;
	const char *text;

	for (; (text = lg_request_nth_parameter(request, "account", *count)) != NULL; ++*count) {
		if (*count == MAX_ACCOUNTS)
			return lg_reply_error(request, MHD_HTTP_BAD_REQUEST,
					      "account: a stream takes at most %d", MAX_ACCOUNTS);
		if (!lg_typed_address(text, &subscription->accounts[*count], &error))
			return lg_api_refuse(request, "account", error.text);
		lg_map_put(&subscription->list, &subscription->accounts[*count]);
	}
	return true;
}

/* A browser comes back with the same URL, so the header overrides the parameters. */
static bool parse_last_id(struct lg_request *request, struct lg_place *next)
{
	const char *id = lg_request_header(request, "Last-Event-ID");
	int64_t numbers[2] = { 0 };

	if (id == NULL && (id = lg_request_parameter(request, "after")) == NULL)
		return true;

	size_t count = lg_api_numbers(id, numbers, LG_COUNT(numbers));

	if (count == 0 || numbers[0] == INT64_MAX || numbers[1] >= LG_BLOCK_MAX_TXS ||
	    (count == 2 && numbers[0] == 0))
		return lg_reply_error(request, MHD_HTTP_BAD_REQUEST,
				      "the last event's id must be HEIGHT or HEIGHT-POSITION");
	*next = count == 1 ? (struct lg_place){ numbers[0] + 1, 0 }
			   : (struct lg_place){ numbers[0], (uint16_t)(numbers[1] + 1) };
	return true;
}

static void release_subscription(void *subscription)
{
	lg_map_free(&((struct subscription *)subscription)->list);
}

static void parse_subscription(struct lg_request *request)
{
	struct subscription *subscription = lg_request_state(request, sizeof *subscription);

	subscription->list = LG_WATCH_LIST;
	request->release = release_subscription;
	parse_accounts(request);

	int64_t from = lg_api_number(request, "from", 0, -1);

	subscription->next.height = from < 0 ? 0 : LG_MAX(from, 1);
	subscription->last_height = lg_api_number(request, "to", 0, INT64_MAX);
	parse_last_id(request, &subscription->next);
}

static const struct lg_http_quota subscribers = { 128, "other clients are subscribed" };

const struct lg_http_route lg_api_event_routes[] = {
	{ "GET", "/ledger/events",
	  .steps = { parse_subscription, lg_to_index, answer_subscription },
	  .quota = &subscribers },
	{ 0 },
};
