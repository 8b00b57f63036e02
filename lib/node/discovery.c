/* What peers tell us of themselves and of others, and what we tell them. */
#include "node/network.h"
#include "quic/host.h"
#include "wire/peers.h"

void lg_discover_hello(struct lg_gateway_host *host, void *owner, uint16_t port)
{
	struct lg_network *network = LG_CONTAINER_OF(host, struct lg_network, host);
	struct lg_connection *connection = owner;
	struct lg_endpoint address = lg_quic_peer(connection->quic);

	address.port = port;

	struct lg_host sender = lg_host_of(&address);

	if (lg_network_is_self(network, &sender))
		return;
	connection->peer = lg_peer_learn(&network->table, &sender, LG_PEER_FROM_HELLO);
	if (connection->peer == NULL)
		return;
	connection->peer->connections++;
	/* It is back, so there is no reason to wait out the back-off. */
	if (connection->peer->known.configured)
		network->dial_ms = connection->peer->dial_ms = 0;
}

/* A private address means nothing outside its network, nor a loopback one outside its machine. */
static bool is_meaningful(const struct lg_endpoint *address, const struct lg_endpoint *other_side)
{
	if (address->port == 0 || lg_endpoint_is_wildcard(address))
		return false;
	if (lg_endpoint_is_loopback(address))
		return lg_endpoint_is_loopback(other_side);
	return lg_endpoint_is_public(address) || !lg_endpoint_is_public(other_side);
}

void lg_discover_peers(struct lg_gateway_host *host, void *owner, const struct lg_endpoint *peers,
		       size_t count)
{
	struct lg_network *network = LG_CONTAINER_OF(host, struct lg_network, host);
	const struct lg_connection *connection = owner;
	struct lg_endpoint sender = lg_quic_peer(connection->quic);
	bool is_vouched = network->discovers && connection->dialled && connection->peer != NULL &&
			  connection->peer->known.configured;

	for (size_t i = 0; i < count; i++) {
		struct lg_host listed = lg_host_of(&peers[i]);

		if (!is_meaningful(&peers[i], &sender) ||
		    (is_vouched && lg_network_is_self(network, &listed)))
			continue;
		if (lg_peer_learn(&network->table, &listed,
				  is_vouched ? LG_PEER_FROM_LIST : LG_PEER_FROM_STRANGER) == NULL)
			break;
	}
	if (is_vouched)
		network->dial_ms = 0;
}

/* Only peers that have answered our own dial, so that no stranger steers whom others dial. */
static void send_peers(struct lg_connection *to)
{
	struct lg_network *network = to->network;
	struct lg_endpoint peers[LG_PEERS_MAX], receiver = lg_quic_peer(to->quic);
	struct lg_buf buf = { 0 };
	size_t count = 0;

	LG_LIST_FOR_EACH (struct lg_connection, link, &network->connections, in_network)
		if (link->dialled && link->stream != NULL && link->peer != NULL &&
		    link->peer != to->peer && count < LG_COUNT(peers) &&
		    is_meaningful(&link->peer->known.address, &receiver))
			peers[count++] = link->peer->known.address;
	if (count == 0)
		return;
	lg_put_peers_frame(&buf, to->takes_peer_list ? LG_FRAME_PEER_LIST : LG_FRAME_PUBLISH_PEERS,
			   peers, count);

	struct lg_blob *frame = lg_blob_take(&buf);

	lg_gateway_send_on(network->gateway, to->stream, frame);
	lg_blob_release(frame);
}

void lg_discover_wants_peers(struct lg_gateway_host *host, void *owner)
{
	struct lg_connection *connection = owner;

	(void)host;
	connection->takes_peer_list = true;
	send_peers(connection);
}

void lg_publish_peers(struct lg_network *network)
{
	LG_LIST_FOR_EACH (struct lg_connection, connection, &network->connections, in_network)
		if (connection->stream != NULL)
			send_peers(connection);
}
