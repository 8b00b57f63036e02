#include "driver/roster.h"

#include <sodium.h>

#include "base/memory.h"

/* Enough of a frame to reach a signature or a block's header. */
#define HASHED_PREFIX 256

void lg_roster_free(struct lg_roster *roster)
{
	for (size_t i = 0; i < roster->count; i++) {
		free(roster->peers[i].pending);
		free(roster->peers[i].attempt);
	}
	free(roster->peers);
}

uint64_t lg_roster_hash(const struct lg_roster *roster, struct lg_span bytes)
{
	uint8_t key[crypto_shorthash_KEYBYTES] = { 0 };
	uint8_t hash[crypto_shorthash_BYTES];

	lg_store_be(key, sizeof roster->salt, roster->salt);
	crypto_shorthash(hash, bytes.p, bytes.len, key);
	return lg_load_be(hash, sizeof hash);
}

uint64_t lg_roster_hash_frame(const struct lg_roster *roster, const struct lg_blob *frame)
{
	return lg_roster_hash(roster,
			      (struct lg_span){ frame->bytes, LG_MIN(frame->len, HASHED_PREFIX) });
}

/* The key changes only the low half, so that sorting keeps the contacts of an id together. */
uint64_t lg_roster_tag(const struct lg_roster *roster, struct lg_peer_name name)
{
	uint64_t tag = lg_roster_hash(roster, LG_SPAN_OF(name.id));

	if (lg_is_node_key(&name.key))
		tag ^= lg_roster_hash(roster, LG_SPAN_OF(name.key)) & UINT32_MAX;
	return tag | 1;
}

static int by_tag(const void *a, const void *b)
{
	uint64_t first = ((const struct lg_contact *)a)->tag;
	uint64_t second = ((const struct lg_contact *)b)->tag;

	return (first > second) - (first < second);
}

struct lg_contact *lg_roster_find(const struct lg_roster *roster, uint64_t tag)
{
	struct lg_contact wanted = { .tag = tag };

	return roster->count == 0
		       ? NULL
		       : bsearch(&wanted, roster->peers, roster->count, sizeof wanted, by_tag);
}

struct lg_contact *lg_roster_sender(const struct lg_roster *roster, const struct lg_item *item)
{
	return lg_roster_find(roster, lg_roster_tag(roster, lg_item_sender(item)));
}

struct lg_contact *lg_roster_first_of_id(const struct lg_roster *roster,
					 const struct lg_contact *peer)
{
	size_t index = (size_t)(peer - roster->peers);

	while (index > 0 && roster->peers[index - 1].place == peer->place)
		index--;
	return &roster->peers[index];
}

struct lg_contact *lg_roster_next_of_id(const struct lg_roster *roster, struct lg_contact *peer)
{
	struct lg_contact *next = peer + 1;

	return next < roster->peers + roster->count && next->place == peer->place ? next : NULL;
}

void lg_roster_update(struct lg_roster *roster, const struct lg_peer_view *views, size_t count,
		      uint64_t cursor, struct lg_orphanage *orphanage)
{
	struct lg_contact *peers = lg_alloc(count, sizeof *peers);

	for (size_t i = 0; i < count; i++) {
		uint64_t tag = lg_roster_tag(roster, views[i].name);
		struct lg_contact *known = lg_roster_find(roster, tag);

		peers[i] = known != NULL ? *known
					 : (struct lg_contact){ .tag = tag, .cursor = cursor };
		if (views[i].allowance_number != peers[i].view.allowance_number)
			peers[i].tx_allowance = views[i].tx_allowance;
		peers[i].view = views[i];
		/* What the old record owned now belongs to the new one. */
		if (known != NULL)
			*known = (struct lg_contact){ .tag = tag };
	}
	qsort(peers, count, sizeof *peers, by_tag);
	roster->places = 0;
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || !lg_peer_id_equal(&peers[i].view.name.id, &peers[i - 1].view.name.id))
			roster->places++;
		peers[i].place = roster->places - 1;
	}

	struct lg_roster old = *roster;

	roster->peers = peers;
	roster->count = count;
	for (size_t i = 0; i < old.count; i++)
		if (lg_roster_find(roster, old.peers[i].tag) == NULL)
			lg_orphanage_peer_left(orphanage, old.peers[i].tag);
	lg_roster_free(&old);
}

void lg_roster_note_block(struct lg_roster *roster, struct lg_peer_name name, int64_t height)
{
	struct lg_contact *peer = lg_roster_find(roster, lg_roster_tag(roster, name));

	if (peer != NULL)
		peer->brought_height = height;
}

static size_t steps_from(const struct lg_roster *roster, size_t start,
			 const struct lg_contact *peer)
{
	return (peer->place + roster->places - start) % roster->places;
}

/* The hash picks a place on the ring. The ids from there on are chosen, with all their keys. */
bool lg_roster_relays_to(const struct lg_roster *roster, const struct lg_contact *peer,
			 uint64_t hash, uint64_t sender)
{
	size_t start = hash % roster->places;
	size_t steps = steps_from(roster, start, peer);

	if (peer->tag == sender || peer->view.is_private)
		return peer->tag != sender;
	if (steps != roster->fanout)
		return steps < roster->fanout;

	const struct lg_contact *skipped = lg_roster_find(roster, sender);

	return skipped != NULL && steps_from(roster, start, skipped) < steps;
}

void lg_roster_send_all(const struct lg_roster *roster, struct lg_blob *frame)
{
	for (size_t i = 0; i < roster->count; i++)
		lg_outbound_send(roster->outbound, roster->peers[i].view.stream, frame);
}

void lg_roster_relay(const struct lg_roster *roster, struct lg_blob *frame, uint64_t sender)
{
	uint64_t hash = lg_roster_hash_frame(roster, frame);

	for (size_t i = 0; i < roster->count; i++)
		if (lg_roster_relays_to(roster, &roster->peers[i], hash, sender))
			lg_outbound_send(roster->outbound, roster->peers[i].view.stream, frame);
}
