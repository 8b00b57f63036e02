/* Keeps links to the peers of the table, and lets the operator change it. */
#include <stdio.h>

#include "base/memory.h"
#include "node/network.h"
#include "quic/host.h"

static bool is_of_this_machine(const struct lg_endpoint *address)
{
	uv_interface_address_t *interfaces = NULL;
	bool found = lg_endpoint_is_loopback(address) || lg_endpoint_is_wildcard(address);
	int count = 0;

	if (found || uv_interface_addresses(&interfaces, &count) != 0)
		return found;
	for (int i = 0; i < count && !found; i++) {
		struct lg_endpoint ours = lg_sockaddr_endpoint((void *)&interfaces[i].address);

		found = memcmp(ours.ip, address->ip, sizeof ours.ip) == 0;
	}
	uv_free_interface_addresses(interfaces, count);
	return found;
}

bool lg_network_is_self(const struct lg_network *network, const struct lg_host *host)
{
	const struct lg_endpoint *local = &network->local;
	struct lg_endpoint address;

	if (host->port != local->port || !lg_host_literal(host, &address))
		return false;
	if (!lg_endpoint_is_wildcard(local))
		return lg_endpoint_equal(&address, local);
	return (lg_endpoint_is_ipv4(&address) || !lg_endpoint_is_ipv4(local)) &&
	       is_of_this_machine(&address);
}

void lg_dial_due_peers(struct lg_network *network, uint64_t now_ms)
{
	struct lg_peer *peer;

	network->dial_ms = LG_NEVER;
	while (network->spare_dials > 0 &&
	       (peer = lg_peer_next_due(&network->table, now_ms, &network->dial_ms)) != NULL) {
		peer->dial_ms =
			lg_gateway_penalty_ms(network->gateway, &peer->known.address, now_ms);
		if (peer->dial_ms <= now_ms)
			lg_network_dial(network, peer);
	}
}

/* Strangers come and go as they like, so they cannot be allowed to fill the log. */
static enum lg_level level_for(const struct lg_connection *connection, enum lg_level if_configured)
{
	return connection->dialled && connection->peer->known.configured ? if_configured : LG_DEBUG;
}

bool lg_dial_opened(struct lg_connection *connection)
{
	struct lg_network *network = connection->network;
	struct lg_endpoint remote = lg_quic_peer(connection->quic);
	struct lg_host reached = lg_host_of(&remote);
	struct lg_peer *peer = connection->peer;

	if (lg_network_is_self(network, &reached)) {
		struct lg_host name = peer->known.host;

		lg_network_remove_peer(network, &name);
		return false;
	}
	peer->known.address = remote;
	peer->known.last_failure[0] = '\0';
	lg_log(network->host.log, level_for(connection, LG_INFO), "linked to %s under %s",
	       lg_host_text(&peer->known.host).text, lg_quic_protocol(connection->quic));
	return true;
}

/* A peer that stays away for one reason is reported once. */
static void note_end_of_dial(const struct lg_connection *connection, const char *why)
{
	struct lg_known_peer *known = &connection->peer->known;
	bool is_news = strncmp(known->last_failure, why, sizeof known->last_failure - 1) != 0;

	lg_log(connection->network->host.log, is_news ? level_for(connection, LG_WARN) : LG_DEBUG,
	       "%s %s: %s", connection->is_open ? "lost the link to" : "cannot reach",
	       lg_host_text(&known->host).text, why);
	snprintf(known->last_failure, sizeof known->last_failure, "%s", why);
}

void lg_dial_closed(struct lg_connection *connection, const char *why, uint64_t now_ms)
{
	struct lg_network *network = connection->network;
	struct lg_peer *peer = connection->peer;

	if (connection->dialled && peer != NULL) {
		note_end_of_dial(connection, why);
		lg_peer_dial_ended(peer, connection->is_open ? now_ms - connection->opened_ms : 0,
				   now_ms);
	} else if (connection->is_open) {
		struct lg_endpoint remote = lg_quic_peer(connection->quic);

		lg_log(network->host.log, LG_DEBUG, "the link with %s ended: %s",
		       lg_endpoint_text(&remote).text, why);
	}
	if (peer != NULL)
		lg_peer_release(&network->table, peer);
	if (peer != NULL || connection->dialled)
		network->dial_ms = now_ms;
	network->spare_dials += connection->dialled;
}

/* The table forgets no peer that is connected, so strangers could hold all its places. */
static bool hang_up_on_weakest(struct lg_network *network)
{
	const struct lg_peer *weakest = NULL;

	LG_LIST_FOR_EACH (struct lg_peer, peer, &network->table.peers, in_table)
		if (peer->source < (weakest ? weakest->source : LG_PEER_FROM_OPERATOR))
			weakest = peer;
	if (weakest == NULL)
		return false;

	struct lg_host name = weakest->known.host;

	return lg_network_remove_peer(network, &name);
}

enum lg_peer_added lg_network_add_peer(struct lg_network *network, const struct lg_host *host)
{
	const struct lg_peer *before = lg_peer_find(&network->table, host);
	bool was_known = before != NULL;

	if (lg_network_is_self(network, host))
		return LG_PEER_IS_SELF;
	if (was_known && before->known.configured)
		return LG_PEER_WAS_CONFIGURED;

	struct lg_peer *peer = lg_peer_learn(&network->table, host, LG_PEER_FROM_OPERATOR);

	if (peer == NULL && hang_up_on_weakest(network))
		peer = lg_peer_learn(&network->table, host, LG_PEER_FROM_OPERATOR);
	if (peer == NULL)
		return LG_PEER_TABLE_FULL;
	network->dial_ms = peer->dial_ms = 0;
	return was_known ? LG_PEER_WAS_HEARD_OF : LG_PEER_ADDED;
}

bool lg_network_remove_peer(struct lg_network *network, const struct lg_host *host)
{
	struct lg_peer *peer = lg_peer_find(&network->table, host);

	if (peer == NULL)
		return false;
	LG_LIST_FOR_EACH (struct lg_connection, connection, &network->connections, in_network) {
		if (connection->peer != peer)
			continue;
		connection->peer = NULL;
		lg_quic_close(connection->quic, "the peer was removed");
	}
	lg_peer_forget(&network->table, peer);
	return true;
}

static struct lg_known_peer describe(const struct lg_network *network, const struct lg_peer *peer)
{
	struct lg_known_peer known = peer->known;

	if (peer->connections == 0)
		return known;
	LG_LIST_FOR_EACH (struct lg_connection, connection, &network->connections, in_network) {
		if (connection->peer != peer || !connection->is_open)
			continue;
		known.connected = true;
		known.round_trip_us = lg_quic_rtt_us(connection->quic);
		if (connection->dialled)
			known.failed_dials = 0;
	}
	return known;
}

struct lg_known_peer *lg_network_peers(const struct lg_network *network, size_t *count)
{
	struct lg_known_peer *peers = lg_alloc(network->table.peers.count, sizeof *peers);

	*count = 0;
	LG_LIST_FOR_EACH (struct lg_peer, peer, &network->table.peers, in_table)
		peers[(*count)++] = describe(network, peer);
	return peers;
}
