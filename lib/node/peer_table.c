#include "node/peer_table.h"

#include "base/memory.h"

#define FIRST_RETRY_MS 100
#define LONGEST_RETRY_MS 20000
/* A link that ends sooner counts as a failed dial, so a peer that hangs up is not hammered. */
#define STEADY_LINK_MS 5000
#define FAILURES_TO_FORGET 3

void lg_peer_table_free(struct lg_peer_table *table)
{
	LG_LIST_FOR_EACH (struct lg_peer, peer, &table->peers, in_table)
		lg_peer_forget(table, peer);
	lg_map_free(&table->by_host);
}

struct lg_peer *lg_peer_named(const struct lg_peer_table *table, const struct lg_host *host)
{
	return lg_map_pointer(&table->by_host, host);
}

struct lg_peer *lg_peer_find(const struct lg_peer_table *table, const struct lg_host *host)
{
	struct lg_peer *named = lg_peer_named(table, host);
	struct lg_endpoint address;

	if (named == NULL && lg_host_literal(host, &address))
		LG_LIST_FOR_EACH (struct lg_peer, peer, &table->peers, in_table)
			if (lg_endpoint_equal(&peer->known.address, &address))
				return peer;
	return named;
}

void lg_peer_forget(struct lg_peer_table *table, struct lg_peer *peer)
{
	lg_map_remove(&table->by_host, &peer->known.host);
	lg_list_remove(&table->peers, &peer->in_table);
	free(peer);
}

static bool make_room(struct lg_peer_table *table, enum lg_peer_source below)
{
	struct lg_peer *weakest = NULL;

	if (table->peers.count < LG_PEER_TABLE_MAX)
		return true;
	LG_LIST_FOR_EACH (struct lg_peer, peer, &table->peers, in_table)
		if (peer->connections == 0 && peer->source < (weakest ? weakest->source : below))
			weakest = peer;
	if (weakest != NULL)
		lg_peer_forget(table, weakest);
	return weakest != NULL;
}

struct lg_peer *lg_peer_learn(struct lg_peer_table *table, const struct lg_host *host,
			      enum lg_peer_source source)
{
	struct lg_peer *peer = source == LG_PEER_FROM_OPERATOR ? lg_peer_named(table, host)
							       : lg_peer_find(table, host);

	if (peer == NULL) {
		if (!make_room(table, source))
			return NULL;
		peer = LG_NEW(struct lg_peer);
		peer->known.host = *host;
		if (!lg_host_literal(host, &peer->known.address))
			peer->known.address = (struct lg_endpoint){ 0 };
		lg_map_set_pointer(&table->by_host, host, peer);
		lg_list_append(&table->peers, &peer->in_table);
	}
	peer->source = LG_MAX(peer->source, source);
	peer->known.configured = peer->source == LG_PEER_FROM_OPERATOR;
	return peer;
}

/* Of public addresses only one in an IPv4 /16 or an IPv6 /32 is dialled unasked. */
static bool share_a_network(const struct lg_endpoint *a, const struct lg_endpoint *b)
{
	size_t prefix = lg_endpoint_is_ipv4(a) ? sizeof a->ip - 2 : 4;

	return lg_endpoint_is_public(a) && memcmp(a->ip, b->ip, prefix) == 0;
}

static bool is_worth_a_link(const struct lg_peer *peer, const struct lg_peer *const *discovered,
			    size_t count)
{
	if (peer->source != LG_PEER_FROM_LIST)
		return peer->source == LG_PEER_FROM_OPERATOR;
	if (peer->connections > 0 || count == LG_PEER_MAX_DISCOVERED)
		return false;
	for (size_t i = 0; i < count; i++)
		if (share_a_network(&peer->known.address, &discovered[i]->known.address))
			return false;
	return true;
}

struct lg_peer *lg_peer_next_due(const struct lg_peer_table *table, uint64_t now_ms,
				 uint64_t *wake_ms)
{
	const struct lg_peer *discovered[LG_PEER_MAX_DISCOVERED];
	size_t count = 0;

	LG_LIST_FOR_EACH (struct lg_peer, peer, &table->peers, in_table)
		if (peer->is_dialled && !peer->known.configured && count < LG_COUNT(discovered))
			discovered[count++] = peer;
	*wake_ms = LG_NEVER;
	LG_LIST_FOR_EACH (struct lg_peer, peer, &table->peers, in_table) {
		if (peer->is_dialled || !is_worth_a_link(peer, discovered, count))
			continue;
		if (peer->dial_ms <= now_ms)
			return peer;
		*wake_ms = LG_MIN(*wake_ms, peer->dial_ms);
	}
	return NULL;
}

void lg_peer_dial_ended(struct lg_peer *peer, uint64_t lasted_ms, uint64_t now_ms)
{
	uint32_t failures = lasted_ms >= STEADY_LINK_MS ? 0 : peer->known.failed_dials + 1;
	uint64_t delay_ms = (uint64_t)FIRST_RETRY_MS << LG_MIN(failures, 16);

	peer->is_dialled = false;
	peer->known.failed_dials = failures;
	peer->dial_ms = now_ms + LG_MIN(delay_ms, LONGEST_RETRY_MS);
}

void lg_peer_release(struct lg_peer_table *table, struct lg_peer *peer)
{
	bool is_gone = peer->source == LG_PEER_FROM_HELLO ||
		       peer->known.failed_dials >= FAILURES_TO_FORGET;

	if (--peer->connections == 0 && !peer->known.configured && is_gone)
		lg_peer_forget(table, peer);
}
