#include "driver/offers.h"

#include "base/memory.h"

#define MAX_PENDING 1024
#define REOFFER_MS 5000
/* An entry is held back for at least this many full blocks, and at most twice as many. */
#define HELD_BLOCKS 4
/* If the tip stands for this long, the proposers may lack what is held back. */
#define MAX_QUIET_MS 500

static void add_pending(struct lg_contact *peer, uint64_t number)
{
	if (peer->pending == NULL)
		peer->pending = lg_alloc(MAX_PENDING, sizeof *peer->pending);
	if (peer->pending_count < MAX_PENDING)
		peer->pending[(peer->pending_first + peer->pending_count++) % MAX_PENDING] = number;
}

static bool is_meant_for(const struct lg_offers *offers, const struct lg_contact *peer,
			 const struct lg_pool_entry *entry)
{
	if (entry->origin == 0)
		return true;

	/* All of a sender's transfers take one route, so that they arrive without gaps. */
	struct lg_span route = entry->tx.kind == LG_TX_TRANSFER
				       ? LG_SPAN_OF(entry->tx.transfer.sender)
				       : LG_SPAN_OF(entry->id);

	return lg_roster_relays_to(offers->roster, peer, lg_roster_hash(offers->roster, route),
				   entry->origin);
}

/* Upstream drops a transfer whose nonce is too far ahead, so such a one is sent later. */
static bool fits_window(const struct lg_offers *offers, const struct lg_contact *peer,
			const struct lg_pool_entry *entry)
{
	return !peer->view.speaks_upstream ||
	       lg_pool_nonce_lead(offers->pool, entry) < LG_POOL_WINDOW;
}

/* A node that tells us what to relay. A private one has no other way to the network. */
static bool is_well_linked(const struct lg_contact *peer)
{
	return peer->view.takes_wishes && !peer->view.is_private;
}

static bool can_wait(const struct lg_offers *offers, const struct lg_contact *peer,
		     const struct lg_pool_entry *entry)
{
	const struct lg_contact *origin = lg_roster_find(offers->roster, entry->origin);

	return entry->origin != 0 && is_well_linked(peer) &&
	       (origin == NULL || is_well_linked(origin));
}

static const struct lg_pool_entry *take_released(struct lg_offers *offers, struct lg_contact *peer)
{
	uint64_t end =
		LG_MIN(peer->held_until, offers->full_blocks > 0 ? offers->released : UINT64_MAX);

	while (peer->held_after < end) {
		const struct lg_pool_entry *entry = lg_pool_after(offers->pool, peer->held_after);

		if (entry == NULL || entry->number > end)
			break;
		peer->held_after = entry->number;
		if (can_wait(offers, peer, entry) && is_meant_for(offers, peer, entry))
			return entry;
	}
	peer->held_after = LG_MAX(peer->held_after, end);
	return NULL;
}

static void hold_back(struct lg_contact *peer, uint64_t number)
{
	if (peer->held_after == peer->held_until)
		peer->held_after = number - 1;
	peer->held_until = number;
}

static const struct lg_pool_entry *take_next(struct lg_offers *offers, struct lg_contact *peer)
{
	const struct lg_pool *pool = offers->pool;
	const struct lg_pool_entry *entry;

	while (peer->pending_count > 0) {
		uint64_t number = peer->pending[peer->pending_first];

		peer->pending_first = (peer->pending_first + 1) % MAX_PENDING;
		peer->pending_count--;
		entry = lg_pool_after(pool, number - 1);
		if (entry != NULL && entry->number == number && fits_window(offers, peer, entry))
			return entry;
	}
	if ((entry = take_released(offers, peer)) != NULL)
		return entry;
	while ((entry = lg_pool_after(pool, peer->cursor)) != NULL) {
		peer->cursor = entry->number;
		if (entry->number <= peer->joined_at && entry->origin != 0)
			continue;
		if (offers->full_blocks > 0 && can_wait(offers, peer, entry))
			hold_back(peer, entry->number);
		else if (is_meant_for(offers, peer, entry) && fits_window(offers, peer, entry))
			return entry;
	}
	peer->cursor = lg_pool_last_number(pool);
	return NULL;
}

void lg_offers_send(struct lg_offers *offers)
{
	struct lg_roster *roster = offers->roster;
	const struct lg_pool_entry *entry;

	for (size_t i = 0; i < roster->count; i++) {
		struct lg_contact *peer = &roster->peers[i];

		for (; peer->tx_allowance > 0 && (entry = take_next(offers, peer)) != NULL;
		     peer->tx_allowance--) {
			struct lg_buf buf = { 0 };

			lg_put_tx_frame(&buf, &entry->tx);
			lg_outbound_send_buf(roster->outbound, peer->view.stream, &buf);
		}
	}
}

/* Of the oldest entries, adds those that the peer's cursor will not bring it. */
static void offer_again(struct lg_contact *peer, const struct lg_pool_entry *const *oldest,
			size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (oldest[i]->number <= peer->cursor ||
		    (oldest[i]->number <= peer->joined_at && oldest[i]->origin != 0))
			add_pending(peer, oldest[i]->number);
}

/* What our own user submitted may be known to no one else, so the cursor starts again. */
void lg_offers_new_peer(struct lg_offers *offers, struct lg_contact *peer, struct lg_now now)
{
	const struct lg_pool_entry *oldest[LG_POOL_OFFER_COUNT];
	size_t count = lg_pool_oldest(offers->pool, now.wall_ms, oldest, LG_COUNT(oldest));

	peer->joined_at = LG_MAX(peer->joined_at, peer->cursor);
	peer->cursor = 0;
	peer->pending_count = 0;
	offer_again(peer, oldest, count);
}

/* Each committed transfer brings one more of its sender's within upstream's window. */
static void widen_window(struct lg_offers *offers, const struct lg_transfer *committed)
{
	const struct lg_pool_entry *entry = lg_pool_transfer(offers->pool, &committed->sender,
							     committed->nonce + LG_POOL_WINDOW);

	for (size_t i = 0; entry != NULL && i < offers->roster->count; i++) {
		struct lg_contact *peer = &offers->roster->peers[i];

		if (peer->view.speaks_upstream && entry->number <= peer->cursor &&
		    is_meant_for(offers, peer, entry))
			add_pending(peer, entry->number);
	}
}

void lg_offers_committed(struct lg_offers *offers, const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	offers->full_blocks = block->tx_count == LG_BLOCK_MAX_TXS ? offers->full_blocks + 1 : 0;
	if (offers->full_blocks % HELD_BLOCKS == 0) {
		offers->released = offers->next_released;
		offers->next_released = lg_pool_last_number(offers->pool);
	}
	while (lg_pool_count(offers->pool) > 0 && lg_tx_next(&txs, &tx).len > 0)
		if (tx.kind == LG_TX_TRANSFER)
			widen_window(offers, &tx.transfer);
}

/* An entry can be stuck while heights go on, if it never reached a validator. */
void lg_offers_tick(struct lg_offers *offers, uint64_t tip_since_ms, struct lg_now now)
{
	const struct lg_pool_entry *oldest[LG_POOL_OFFER_COUNT];

	if (now.ms >= tip_since_ms + MAX_QUIET_MS)
		offers->full_blocks = 0;
	if (lg_pool_oldest(offers->pool, now.wall_ms, oldest, 1) == 0)
		return;
	if (oldest[0]->number != offers->oldest_number) {
		offers->oldest_number = oldest[0]->number;
		offers->oldest_since_ms = now.ms;
	}
	if (now.ms < offers->reoffer_allowed_ms ||
	    now.ms < LG_MIN(tip_since_ms, offers->oldest_since_ms) + REOFFER_MS)
		return;
	offers->reoffer_allowed_ms = now.ms + REOFFER_MS;

	size_t count = lg_pool_oldest(offers->pool, now.wall_ms, oldest, LG_COUNT(oldest));

	for (size_t i = 0; i < offers->roster->count; i++)
		offer_again(&offers->roster->peers[i], oldest, count);
}
