/* Feeds waiting transactions to each peer, straight from the pool and as fast as it has room. */
#include "base/memory.h"
#include "driver/core.h"

#define REOFFER_MS 5000

static void add_pending(struct lg_contact *peer, uint64_t number)
{
	if (peer->pending == NULL)
		peer->pending = lg_alloc(LG_MAX_PENDING_OFFERS, sizeof *peer->pending);
	if (peer->pending_count < LG_MAX_PENDING_OFFERS)
		peer->pending[(peer->pending_first + peer->pending_count++) %
			      LG_MAX_PENDING_OFFERS] = number;
}

static bool is_meant_for(const struct lg_driver *driver, const struct lg_contact *peer,
			 const struct lg_pool_entry *entry)
{
	if (entry->origin == 0)
		return true;

	/* All of a sender's transfers take one route, so that they arrive without gaps. */
	struct lg_span route = entry->tx.kind == LG_TX_TRANSFER
				       ? LG_SPAN_OF(entry->tx.transfer.sender)
				       : LG_SPAN_OF(entry->id);

	return lg_roster_relays_to(&driver->roster, peer, lg_roster_hash(&driver->roster, route),
				   entry->origin);
}

static bool fits_window(const struct lg_driver *driver, const struct lg_contact *peer,
			const struct lg_pool_entry *entry)
{
	return !peer->view.upstream_name ||
	       lg_pool_nonce_lead(driver->setup.pool, entry) < LG_POOL_WINDOW;
}

static const struct lg_pool_entry *take_next(struct lg_driver *driver, struct lg_contact *peer)
{
	const struct lg_pool *pool = driver->setup.pool;
	const struct lg_pool_entry *entry;

	while (peer->pending_count > 0) {
		uint64_t number = peer->pending[peer->pending_first];

		peer->pending_first = (peer->pending_first + 1) % LG_MAX_PENDING_OFFERS;
		peer->pending_count--;
		entry = lg_pool_after(pool, number - 1);
		if (entry != NULL && entry->number == number && fits_window(driver, peer, entry))
			return entry;
	}
	while ((entry = lg_pool_after(pool, peer->cursor)) != NULL) {
		peer->cursor = entry->number;
		if ((entry->number > peer->joined_at || entry->origin == 0) &&
		    is_meant_for(driver, peer, entry) && fits_window(driver, peer, entry))
			return entry;
	}
	peer->cursor = lg_pool_last_number(pool);
	return NULL;
}

static bool has_offers(const struct lg_driver *driver, const struct lg_contact *peer)
{
	return peer->pending_count > 0 || peer->cursor < lg_pool_last_number(driver->setup.pool);
}

static void send_up_to(struct lg_driver *driver, struct lg_contact *peer, size_t room)
{
	struct lg_blob *frames[LG_TX_ROOM_MAX] = { NULL };
	const struct lg_pool_entry *entry;
	struct lg_buf buf = { 0 };
	size_t count = 0;

	while (count < room && (entry = take_next(driver, peer)) != NULL) {
		buf.len = 0;
		lg_put_tx_frame(&buf, &entry->tx);
		frames[count++] = lg_blob_new(lg_buf_span(&buf));
	}
	lg_gateway_send(driver->gateway, peer->view.stream, frames, count);
	while (count > 0)
		lg_blob_release(frames[--count]);
	lg_buf_free(&buf);
}

void lg_offers_send(struct lg_driver *driver)
{
	for (size_t i = 0; i < driver->roster.count && driver->replica != NULL; i++) {
		struct lg_contact *peer = &driver->roster.peers[i];
		size_t room;

		while (has_offers(driver, peer) &&
		       (room = lg_gateway_tx_room(driver->gateway, peer->view.stream,
						  driver->now.ms, &peer->offer_again_ms)) > 0)
			send_up_to(driver, peer, room);
	}
}

uint64_t lg_offers_deadline(const struct lg_driver *driver)
{
	uint64_t deadline = LG_NEVER;

	for (size_t i = 0; i < driver->roster.count; i++)
		if (has_offers(driver, &driver->roster.peers[i]))
			deadline = LG_MIN(deadline, driver->roster.peers[i].offer_again_ms);
	return deadline;
}

static void offer_oldest(struct lg_driver *driver, struct lg_contact *peers, size_t peer_count)
{
	const struct lg_pool_entry *oldest[LG_POOL_OFFER_COUNT];
	size_t count =
		lg_pool_oldest(driver->setup.pool, driver->now.wall_ms, oldest, LG_COUNT(oldest));

	for (struct lg_contact *peer = peers; peer < peers + peer_count; peer++)
		for (size_t i = 0; i < count; i++)
			if (oldest[i]->number <= peer->cursor ||
			    (oldest[i]->number <= peer->joined_at && oldest[i]->origin != 0))
				add_pending(peer, oldest[i]->number);
}

/* What our own user submitted may be known to no one else, so a new peer gets all of that too. */
void lg_offers_welcome(struct lg_driver *driver, struct lg_contact *peer)
{
	peer->joined_at = LG_MAX(peer->joined_at, peer->cursor);
	peer->cursor = 0;
	peer->pending_count = 0;
	offer_oldest(driver, peer, 1);
}

/* Each committed transfer brings one more of its sender's within upstream's window. */
static void widen_window(struct lg_driver *driver, const struct lg_transfer *committed)
{
	const struct lg_pool_entry *entry = lg_pool_transfer(driver->setup.pool, &committed->sender,
							     committed->nonce + LG_POOL_WINDOW);

	for (size_t i = 0; entry != NULL && i < driver->roster.count; i++) {
		struct lg_contact *peer = &driver->roster.peers[i];

		if (peer->view.upstream_name && entry->number <= peer->cursor &&
		    is_meant_for(driver, peer, entry))
			add_pending(peer, entry->number);
	}
}

void lg_offers_committed(struct lg_driver *driver, const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	while (lg_pool_count(driver->setup.pool) > 0 && lg_tx_next(&txs, &tx).len > 0)
		if (tx.kind == LG_TX_TRANSFER)
			widen_window(driver, &tx.transfer);
}

/* An entry can be stuck while heights go on, if it never reached a validator. */
void lg_offers_tick(struct lg_driver *driver)
{
	struct lg_reoffer *reoffer = &driver->reoffer;
	const struct lg_pool_entry *oldest;
	uint64_t now_ms = driver->now.ms;

	if (lg_pool_oldest(driver->setup.pool, driver->now.wall_ms, &oldest, 1) == 0)
		return;
	if (oldest->number != reoffer->oldest_number) {
		reoffer->oldest_number = oldest->number;
		reoffer->oldest_since_ms = now_ms;
	}
	if (now_ms < reoffer->allowed_ms ||
	    now_ms < LG_MIN(driver->tip_since_ms, reoffer->oldest_since_ms) + REOFFER_MS)
		return;
	reoffer->allowed_ms = now_ms + REOFFER_MS;
	offer_oldest(driver, driver->roster.peers, driver->roster.count);
}
