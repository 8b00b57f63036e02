/* The commands on a node's peers. */
#include "base/memory.h"
#include "cli/cli.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/print.h"
#include "quic/host.h"

#define ROW "%-24s %-3s %-21s %9s %6s %5s %8s %7s"

struct cell {
	char text[32];
};

static struct cell cell_of(const json_t *link, const char *name, const char *unit)
{
	struct cell cell = { "-" };

	if (json_object_get(link, name) != NULL)
		snprintf(cell.text, sizeof cell.text, "%" PRId64 "%s", number_of(link, name), unit);
	return cell;
}

static void print_link(const json_t *link)
{
	uint64_t dropped = (uint64_t)number_of(link, "droppedInbound") +
			   (uint64_t)number_of(link, "refusedInbound") +
			   (uint64_t)number_of(link, "droppedOutbound");
	struct cell drops;

	snprintf(drops.text, sizeof drops.text, "%" PRIu64, dropped);
	print_line(ROW, text_of(link, "address"), text_of(link, "direction"),
		   text_of(link, "protocol"), cell_of(link, "height", "").text,
		   cell_of(link, "rttMillis", " ms").text, cell_of(link, "score", "").text,
		   cell_of(link, "doubtedMillis", " ms").text, drops.text);
}

static int show_peers(struct cli_words operands)
{
	const json_t *peers = get("/ledger/peers");
	const json_t *links = json_object_get(peers, "links"),
		     *known = json_object_get(peers, "known");

	(void)operands;
	if (as_json) {
		print_json(peers);
		return CLI_DONE;
	}
	print_line(ROW, "PEER", "DIR", "PROTOCOL", "HEIGHT", "RTT", "SCORE", "DOUBTED", "DROPPED");
	for (size_t i = 0; i < json_array_size(links); i++)
		print_link(json_array_get(links, i));
	for (size_t i = 0; i < json_array_size(known); i++) {
		const json_t *peer = json_array_get(known, i);

		if (truth_of(peer, "configured") && !truth_of(peer, "connected"))
			print_line("%-24s not linked: %s", text_of(peer, "name"),
				   says(peer, "lastFailure", "") ? "dialling"
								 : text_of(peer, "lastFailure"));
	}
	return CLI_DONE;
}

const struct cli_command ctl_peers = {
	.name = "peers",
	.summary = "Shows the node's links, and the named peers that it cannot reach.",
	.example = "ledger-ctl peers",
	.run = show_peers,
};

static struct lg_host_text peer_operand(const char *text)
{
	struct lg_error error;
	struct lg_host host;

	if (!lg_host_parse(text, LG_DEFAULT_PORT, &host, &error))
		cli_usage_error("peer %s: %s", text, error.text);
	return lg_host_text(&host);
}

static int add_peer(struct cli_words operands)
{
	struct lg_host_text peer = peer_operand(operands.items[0]);

	if (call("POST", "/node", peer.text, HTTP_NOT_MODIFIED).status == HTTP_NOT_MODIFIED) {
		cli_say("%s is the node itself", peer.text);
		return CLI_REFUSED;
	}
	cli_say("added %s until the node stops; to keep it, name it in the config", peer.text);
	return CLI_DONE;
}

const struct cli_command ctl_peer_add = {
	.name = "peer-add",
	.summary = "Has the node keep a link to a peer.",
	.example = "ledger-ctl peer-add node5.example:52883",
	ONE_OPERAND("HOST:PORT"),
	.run = add_peer,
};

static int remove_peer(struct cli_words operands)
{
	struct lg_host_text peer = peer_operand(operands.items[0]);

	call("DELETE", cli_keep(lg_format("/node/%s", peer.text)), NULL, 0);
	cli_say("removed %s", peer.text);
	return CLI_DONE;
}

const struct cli_command ctl_peer_remove = {
	.name = "peer-remove",
	.summary = "Has the node forget a peer, and hang up on it.",
	.example = "ledger-ctl peer-remove node5.example:52883",
	ONE_OPERAND("HOST:PORT"),
	.run = remove_peer,
};
