#include "client/shared_address.h"

#include <stdio.h>

#include "wire/peers.h"

static bool same_ip(const struct lg_endpoint *a, const struct lg_endpoint *b)
{
	return memcmp(a->ip, b->ip, sizeof a->ip) == 0;
}

/* Binding the port would tell as much, but could keep a node from starting. */
static bool lists_default_port(const char *socket_table)
{
	FILE *table = fopen(socket_table, "re");
	char line[256];
	char port[sizeof "FFFF"];
	char wanted[sizeof port];
	bool found = false;

	if (table == NULL)
		return false;
	snprintf(wanted, sizeof wanted, "%04X", LG_DEFAULT_PORT);
	while (!found && fgets(line, sizeof line, table) != NULL)
		found = sscanf(line, "%*s %*[^:]:%4s", port) == 1 && strcmp(port, wanted) == 0;
	fclose(table);
	return found;
}

static bool lists_address(struct lg_span peer_list, const struct lg_endpoint *address)
{
	struct lg_endpoint peers[LG_PEERS_MAX];
	size_t count;

	if (lg_peers_decode(peer_list, peers, &count) != LG_VALID)
		return false;
	for (size_t i = 0; i < count; i++)
		if (same_ip(&peers[i], address))
			return true;
	return false;
}

bool lg_shares_address(const struct lg_client *client, const struct lg_frame *frame)
{
	struct lg_endpoint ours = lg_client_local(client);
	struct lg_endpoint theirs = lg_client_peer(client);

	if (lg_endpoint_is_loopback(&ours))
		return false;
	if (frame->type == LG_FRAME_PEER_LIST || frame->type == LG_FRAME_PUBLISH_PEERS)
		return lists_address(frame->body, &ours);
	return frame->type == LG_FRAME_STATUS &&
	       (same_ip(&ours, &theirs) || lists_default_port("/proc/net/udp") ||
		lists_default_port("/proc/net/udp6"));
}
