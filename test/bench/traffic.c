/* What a validator receives for a height, in a network of ledger-testnet where all are linked. */
#include <signal.h>

#include "base/memory.h"
#include "process.h"

#define PAYMENTS 20
/* A node chooses its sources at a tick, and its peers must then have heard of that. */
#define SETTLING_MS 3000
/* From a node's port for peers to that of its API. */
#define API_OFFSET 100

struct reading {
	double bytes, heights; /* summed over the nodes */
};

static struct reading read_all(struct lg_http **nodes, unsigned count)
{
	struct reading sum = { 0 };

	pause_ms((unsigned)(1000 / settings.shrink));
	for (unsigned i = 0; i < count; i++) {
		sum.bytes += read_metric(nodes[i], "received_bytes_total");
		sum.heights += read_metric(nodes[i], "height");
	}
	return sum;
}

static void pay(uint64_t nonce, unsigned node)
{
	run_to("payee", ARGS("ledger-keygen", "--show", "mesh/bob.key"));
	run_to("payment",
	       ARGS("ledger-tx", "transfer", "--genesis", "mesh/genesis.json", "--key",
		    "mesh/alice.key", "--to", text("%.64s", map_file("payee").p), "--amount", "1",
		    "--fee", "0.001", "--nonce", text("%" PRIu64, nonce)));
	run_to(NULL, ARGS("ledger-ctl", "--config", text("mesh/node%u/node.json", node + 1),
			  "submit", "--wait", "payment"));
}

static double kilobytes_per_height(unsigned count)
{
	struct lg_http **nodes = lg_alloc(count, sizeof(struct lg_http *));

	remove_tree("mesh");
	struct process network =
		start(ARGS("ledger-testnet", "--validators", text("%u", count), "--dir", "mesh",
			   "--base-port", text("%u", settings.port)),
		      -1, create_file("testnet"));

	while (count_in_file("testnet", "ready") == 0)
		wait_a_little(network);
	for (unsigned i = 0; i < count; i++) {
		nodes[i] = api_of(API_OFFSET + i, text("mesh/node%u", i + 1));
		while (read_metric(nodes[i], "peers") < count - 1)
			wait_a_little(network);
	}
	pause_ms((unsigned)(SETTLING_MS / settings.shrink));

	struct reading before = read_all(nodes, count);

	for (unsigned i = 0; i < LG_MAX(PAYMENTS / settings.shrink, 1); i++)
		pay(i, i % count);

	struct reading after = read_all(nodes, count);

	for (unsigned i = 0; i < count; i++)
		lg_http_free(nodes[i]);
	free(nodes);
	kill(network.pid, SIGTERM);
	finish(network);
	return (after.bytes - before.bytes) / (after.heights - before.heights) / 1000;
}

void bench_traffic(void)
{
	report_one("received for a height, each of 4 validators", "KB", kilobytes_per_height(4),
		   NO_TARGET, 0);
	if (settings.shrink == 1)
		report_one("received for a height, each of 40 validators", "KB",
			   kilobytes_per_height(40), AT_MOST, 110);
}
