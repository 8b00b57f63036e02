#include "driver/relay.h"

#include "base/memory.h"

struct lg_held_back {
	struct lg_blob *frame;
	uint64_t sender;
};

/* Sending */

static void drop_held(struct lg_relay *relay)
{
	while (relay->held_count > 0)
		lg_blob_release(relay->held[--relay->held_count].frame);
}

void lg_relay_free(struct lg_relay *relay)
{
	drop_held(relay);
	free(relay->held);
}

static bool can_wait(const struct lg_contact *peer)
{
	return peer->view.wish == LG_WISH_NOTHING && !peer->view.is_private;
}

void lg_relay_send(struct lg_relay *relay, const struct lg_outgoing *out, uint64_t sender,
		   uint64_t now_ms)
{
	const struct lg_roster *roster = relay->roster;
	bool holds_back = false;

	if (out->height != relay->height) {
		drop_held(relay);
		relay->height = out->height;
		relay->since_ms = now_ms;
		relay->is_slow = false;
	}
	if (out->kind == LG_OUT_SIGNED || out->kind == LG_OUT_RESENT) {
		lg_roster_send_all(roster, out->frame);
		return;
	}

	uint64_t hash = lg_roster_hash_frame(roster, out->frame);

	for (size_t i = 0; i < roster->count; i++) {
		const struct lg_contact *peer = &roster->peers[i];
		bool is_due = out->kind == LG_OUT_ASSEMBLED ||
			      (peer->view.wish == LG_WISH_EVERYTHING && peer->tag != sender) ||
			      lg_roster_relays_to(roster, peer, hash, sender);

		if (is_due && can_wait(peer) && !relay->is_slow)
			holds_back = true;
		else if (is_due)
			lg_outbound_send(roster->outbound, peer->view.stream, out->frame);
	}
	/* A peer that misses a decision shows that by its status, and is then sent it. */
	if (holds_back && out->message != LG_DECISION) {
		LG_GROW(relay->held, relay->held_capacity, relay->held_count + 1);
		relay->held[relay->held_count++] =
			(struct lg_held_back){ lg_blob_share(out->frame), sender };
	}
}

/* To every peer that takes wishes, since it may have changed its wish meanwhile. */
static void send_held(const struct lg_roster *roster, const struct lg_held_back *held)
{
	uint64_t hash = lg_roster_hash_frame(roster, held->frame);

	for (size_t i = 0; i < roster->count; i++)
		if (roster->peers[i].view.takes_wishes &&
		    lg_roster_relays_to(roster, &roster->peers[i], hash, held->sender))
			lg_outbound_send(roster->outbound, roster->peers[i].view.stream,
					 held->frame);
}

void lg_relay_tick(struct lg_relay *relay, int64_t tip, uint64_t now_ms)
{
	if (relay->height > tip) {
		if (now_ms < relay->since_ms + relay->tick_ms / 2)
			return;
		relay->is_slow = true;
		for (size_t i = 0; i < relay->held_count; i++)
			send_held(relay->roster, &relay->held[i]);
	}
	drop_held(relay);
}

/* Choosing sources */

/* A peer that had to bring us a block replaces a source that failed to. Anyone can dial us. */
static bool is_better_source(const struct lg_contact *a, const struct lg_contact *b)
{
	if (a->brought_height != b->brought_height)
		return a->brought_height > b->brought_height;
	return a->view.dialled != b->view.dialled ? a->view.dialled : a->tag < b->tag;
}

/* Best first. Returns how many peers take wishes. */
static size_t find_sources(const struct lg_roster *roster,
			   const struct lg_contact *sources[LG_RELAY_SOURCES + 1])
{
	size_t count = 0;

	for (size_t i = 0; i < roster->count; i++) {
		const struct lg_contact *peer = &roster->peers[i];
		size_t place = LG_MIN(count, LG_RELAY_SOURCES);

		if (!peer->view.takes_wishes)
			continue;
		for (; place > 0 && is_better_source(peer, sources[place - 1]); place--)
			sources[place] = sources[place - 1];
		sources[place] = peer;
		count++;
	}
	return count;
}

void lg_relay_choose_sources(struct lg_relay *relay)
{
	const struct lg_roster *roster = relay->roster;
	const struct lg_contact *sources[LG_RELAY_SOURCES + 1];
	bool has_choice = find_sources(roster, sources) > LG_RELAY_SOURCES;

	for (size_t i = 0; i < roster->count; i++) {
		struct lg_contact *peer = &roster->peers[i];
		enum lg_wish wish = LG_WISH_SOME;
		struct lg_buf frame = { 0 };

		if (has_choice)
			wish = is_better_source(sources[LG_RELAY_SOURCES - 1], peer)
				       ? LG_WISH_NOTHING
				       : LG_WISH_EVERYTHING;
		if (!peer->view.takes_wishes ||
		    (wish == peer->our_wish &&
		     (wish == LG_WISH_SOME || peer->wished_on == peer->view.stream)))
			continue;
		peer->our_wish = wish;
		peer->wished_on = peer->view.stream;
		lg_put_wish_frame(&frame, wish);
		lg_outbound_send_buf(roster->outbound, peer->view.stream, &frame);
	}
}
