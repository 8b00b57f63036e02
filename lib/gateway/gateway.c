/* The gateway's life and its streams', and the way out to the network. */
#include "base/memory.h"
#include "gateway/streams.h"

#define REMEMBERED_MIRRORS 1024
/* With any stream open the network thread runs every second, so a longer gap is a stall. */
#define STALL_MS 2000
#define LONGEST_EXCUSE_MS 10000

struct lg_gateway *lg_gateway_new(const struct lg_gateway_setup *setup)
{
	const struct lg_driver_options *options = &setup->options;
	struct lg_gateway *gateway = LG_NEW(struct lg_gateway);
	struct lg_rates plain = options->default_limits ? lg_rates_default()
							: lg_rates_for_network(setup->founders);
	struct lg_rates with_grants =
		lg_rates_for_grants(setup->founders, options->tx_rate, options->height_rate);

	gateway->setup = *setup;
	gateway->host = setup->host;
	gateway->by_number = LG_MAP(uint64_t, struct lg_stream *);
	gateway->by_id = LG_MAP(struct lg_peer_id, struct lg_neighbour *);
	gateway->past_mirrors = LG_LRU(struct lg_peer_id, struct lg_pacing, REMEMBERED_MIRRORS);
	gateway->wake_ms = LG_NEVER;
	lg_inbox_init(&gateway->inbox, options);
	lg_limiter_init(&gateway->limiter, &plain, &with_grants);
	return gateway;
}

void lg_gateway_free(struct lg_gateway *gateway)
{
	if (gateway == NULL)
		return;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_gateway)
		lg_gateway_closed(gateway, stream, gateway->network_ran_ms);
	lg_gateway_free_served(gateway);
	lg_inbox_free(&gateway->inbox);
	lg_limiter_free(&gateway->limiter);
	lg_lru_free(&gateway->past_mirrors);
	lg_map_free(&gateway->by_number);
	lg_map_free(&gateway->by_id);
	free(gateway);
}

/* What piled up while we did not read arrives in one burst, and that is not the peers' doing. */
static void excuse_stall(struct lg_gateway *gateway, uint64_t stall_ms, uint64_t now_ms)
{
	gateway->blameless_until_ms = now_ms + LG_MIN(stall_ms, LONGEST_EXCUSE_MS);
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_gateway)
		lg_link_excuse(stream->link, now_ms);
}

void lg_gateway_enter(struct lg_gateway *gateway, uint64_t now_ms)
{
	lg_lock_acquire(gateway->host->lock);
	if (gateway->streams.count > 0 && now_ms > gateway->network_ran_ms + STALL_MS)
		excuse_stall(gateway, now_ms - gateway->network_ran_ms, now_ms);
	gateway->network_ran_ms = LG_MAX(gateway->network_ran_ms, now_ms);
}

void lg_gateway_leave(struct lg_gateway *gateway)
{
	lg_lock_release(gateway->host->lock);
}

struct lg_stream *lg_gateway_stream(const struct lg_gateway *gateway, uint64_t number)
{
	struct lg_stream **found = lg_map_get(&gateway->by_number, &number);

	return found != NULL ? *found : NULL;
}

enum lg_tier lg_stream_tier(const struct lg_stream *stream)
{
	return lg_link_has(stream->link, LG_FEATURE_GRANTS) ? LG_TIER_GRANTS : LG_TIER_PLAIN;
}

void lg_stream_greet(struct lg_gateway *gateway, struct lg_stream *stream)
{
	struct lg_buf buf = { 0 };

	if (stream->was_greeted || !gateway->door.ready ||
	    !lg_protocol_has_ledger(stream->setup.protocol))
		return;
	lg_put_status_frame(&buf, &gateway->door.status);

	struct lg_blob *status = lg_blob_take(&buf);

	stream->was_greeted = lg_link_send(stream->link, status);
	lg_blob_release(status);
	lg_stream_add_chore(gateway, stream);
}

void lg_stream_announce(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	bool is_new = !stream->was_announced;

	if (!stream->is_ledger_peer)
		lg_neighbour_enrol(gateway, stream, is_new, now_ms);
	stream->was_announced = true;
	if (is_new)
		lg_stream_offer(gateway, stream, lg_item_announcement(), now_ms);
}

static struct lg_link *new_link(const struct lg_gateway *gateway,
				const struct lg_stream_setup *stream, uint64_t now_ms)
{
	const struct lg_gateway_setup *setup = &gateway->setup;
	struct lg_link_options options = {
		.protocol = stream->protocol,
		.hello_port = stream->dialled ? setup->listening_port : 0,
		.features = LG_FEATURE_GRANTS | LG_FEATURE_PEER_LIST | LG_FEATURE_PACKAGES |
			    (setup->feeds != NULL ? LG_FEATURE_FEEDS : 0),
		.founders = setup->founders,
		.owner_grants = true,
	};

	return lg_link_new(&options, now_ms);
}

struct lg_stream *lg_gateway_open(struct lg_gateway *gateway, const struct lg_stream_setup *setup,
				  uint64_t now_ms)
{
	struct lg_stream *stream = LG_NEW(struct lg_stream);

	stream->setup = *setup;
	stream->link = new_link(gateway, setup, now_ms);
	stream->opened_ms = now_ms;
	stream->challenged_ms = stream->wake_ms = stream->nudge_ms = LG_NEVER;

	lg_gateway_enter(gateway, now_ms);
	stream->number = ++gateway->last_number;
	*(struct lg_stream **)lg_map_put(&gateway->by_number, &stream->number) = stream;
	lg_list_append(&gateway->streams, &stream->in_gateway);
	lg_neighbour_add(gateway, stream);
	lg_stream_greet(gateway, stream);
	/* Under ledgerkit/1 that waits for the peer's features. */
	if (setup->dialled && setup->protocol == LG_PROTOCOL_LEDGER)
		lg_stream_announce(gateway, stream, now_ms);
	lg_stream_add_chore(gateway, stream);
	lg_stream_tend(gateway, stream, now_ms);
	lg_gateway_leave(gateway);
	return stream;
}

static struct lg_feed_service *feeds_of(const struct lg_gateway *gateway,
					const struct lg_stream *stream)
{
	return stream->shown_to_host && lg_link_has(stream->link, LG_FEATURE_FEEDS)
		       ? gateway->setup.feeds
		       : NULL;
}

void lg_gateway_closed(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	struct lg_feed_service *feeds = feeds_of(gateway, stream);

	lg_gateway_enter(gateway, now_ms);
	lg_stream_refund(gateway, stream);
	lg_neighbour_remove(gateway, stream, now_ms);
	lg_map_remove(&gateway->by_number, &stream->number);
	lg_list_remove(&gateway->streams, &stream->in_gateway);
	if (stream->has_chore)
		lg_list_remove(&gateway->chores, &stream->in_chores);
	if (stream->held != NULL)
		lg_list_remove(&gateway->paused, &stream->in_paused);
	gateway->buffered -= stream->buffered;
	gateway->counts.dropped_outbound += lg_link_dropped(stream->link);
	gateway->generation++;
	if (stream->was_announced)
		gateway->host->wake_serial(gateway->host);
	lg_gateway_leave(gateway);

	if (feeds != NULL)
		feeds->closed(feeds, stream->number);
	lg_item_free(stream->held);
	lg_link_free(stream->link);
	free(stream->close_reason);
	free(stream);
}

struct lg_blob *lg_gateway_pull(struct lg_gateway *gateway, struct lg_stream *stream,
				uint64_t now_ms)
{
	struct lg_feed_service *feeds = feeds_of(gateway, stream);
	struct lg_gateway_host *host = gateway->host;

	lg_gateway_enter(gateway, now_ms);
	struct lg_blob *frame = lg_link_pull(stream->link, now_ms);

	if (frame == NULL)
		frame = lg_stream_serve(gateway, stream, now_ms);
	if (frame == NULL && feeds != NULL) {
		lg_gateway_leave(gateway);
		frame = feeds->pull(feeds, stream->number, now_ms);
		lg_gateway_enter(gateway, now_ms);
	}
	if (frame != NULL)
		gateway->counts.sent_bytes += frame->len;
	else
		lg_stream_tend(gateway, stream, now_ms);
	lg_gateway_leave(gateway);

	if (frame != NULL && host->tap != NULL)
		host->tap(host, &stream->setup.remote, LG_SENT, lg_blob_span(frame));
	return frame;
}

bool lg_gateway_send_on(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_blob *frame)
{
	return lg_gateway_send(gateway, stream->number, &frame, 1);
}

uint64_t lg_gateway_penalty_ms(struct lg_gateway *gateway, const struct lg_endpoint *remote,
			       uint64_t now_ms)
{
	struct lg_peer_id id = lg_peer_id_of(remote);

	lg_lock_acquire(gateway->host->lock);
	uint64_t ends_ms = lg_limiter_penalty_ms(&gateway->limiter, &id, now_ms);

	lg_lock_release(gateway->host->lock);
	return ends_ms;
}
