/* Replaying a chain from a file, and syncing it from a peer. */
#include "forge.h"
#include "process.h"

static double replay_seconds(const struct forged *chain)
{
	struct usage usage = run_to("replayed", ARGS("ledger-replay", "--json", "--genesis",
						     chain->genesis, chain->frames));

	check_replayed(chain, "replayed");
	return usage.seconds;
}

static double sync_seconds(const struct forged *chain, const struct node *server)
{
	remove_tree("fresh");
	struct node node = start_node(1, "fresh", chain->genesis, ARGS("--peer", server->address));

	await_tip(&node, chain->height, &chain->tip_hash);
	double seconds = seconds_now() - node.process.began;

	stop_node(&node);
	return seconds;
}

static struct node serve(const struct forged *chain)
{
	struct node server = start_node(0, chain->data, chain->genesis, NULL);

	await_tip(&server, chain->height, &chain->tip_hash);
	return server;
}

void bench_replay(void)
{
	struct forged chain = forge(&full_blocks);
	double transfers = (double)(chain.height - 1) * LG_BLOCK_MAX_TXS;
	struct samples ratios = { 0 }, rates = { 0 };

	for (uint64_t run = 0; run < settings.runs; run++) {
		double v = measure_v(), rate = transfers / replay_seconds(&chain);

		add_sample(&rates, rate);
		add_sample(&ratios, rate / v);
	}
	report("replay, 1,000 accounts", "V", ratios, AT_LEAST, 0.8);
	report("", "transfers a second", rates, NO_TARGET, 0);
}

void bench_sync(void)
{
	struct forged full = forge(&full_blocks), tiny = forge(&tiny_blocks);
	struct samples of_full = { 0 }, of_tiny = { 0 };
	struct node server = serve(&full);

	for (uint64_t run = 0; run < settings.runs; run++) {
		double replayed = replay_seconds(&full);

		add_sample(&of_full, replayed / sync_seconds(&full, &server));
	}
	stop_node(&server);
	report("sync and index, full blocks", "of replay", of_full, AT_LEAST, 0.6);

	/* A transfer and a quorum of three for each block. */
	double signatures = (double)(tiny.height - 1) * 4;

	server = serve(&tiny);
	for (uint64_t run = 0; run < settings.runs; run++) {
		double v = measure_v();

		add_sample(&of_tiny, signatures / sync_seconds(&tiny, &server) / v);
	}
	stop_node(&server);
	report("sync and index, 20,000 blocks of one transfer", "V", of_tiny, AT_LEAST, 0.3);
}
