/* Replaying a chain from a file, and syncing it from a peer. */
#include "forge.h"
#include "process.h"

static struct forged chain;
static struct node server;

static double replay_seconds(void)
{
	struct usage usage = run_to("replayed", ARGS("ledger-replay", "--json", "--genesis",
						     chain.genesis, chain.frames));

	check_replayed(&chain, "replayed");
	return usage.seconds;
}

static double sync_seconds(void)
{
	remove_tree("fresh");
	struct node node = start_node(1, "fresh", chain.genesis, ARGS("--peer", server.address));

	await_tip(&node, chain.height, &chain.tip_hash);
	double seconds = seconds_now() - node.process.began;

	stop_node(&node);
	return seconds;
}

static void replay(enum lg_cpu_path path)
{
	static const double targets[LG_CPU_PATHS] = { 0.8, 2.4, 3.8, 5 };
	double transfers = (double)(chain.height - 1) * LG_BLOCK_MAX_TXS;
	struct samples ratios = { 0 }, rates = { 0 };

	for (uint64_t run = 0; run < settings.runs; run++) {
		double v = measure_v(), rate = transfers / replay_seconds();

		add_sample(&rates, rate);
		add_sample(&ratios, rate / v);
	}
	report(on_path("replay, 20,000 accounts"), "V", ratios, AT_LEAST, targets[path]);
	report("", "transfers a second", rates, NO_TARGET, 0);
}

void bench_replay(void)
{
	chain = forge(&full_blocks);
	for_each_path(replay);
}

static void sync_full_blocks(enum lg_cpu_path path)
{
	struct samples ratios = { 0 };

	(void)path;
	for (uint64_t run = 0; run < settings.runs; run++) {
		double replayed = replay_seconds();

		add_sample(&ratios, replayed / sync_seconds());
	}
	report(on_path("sync and index, full blocks"), "of replay", ratios, AT_LEAST, 0.6);
}

static void sync_tiny_blocks(enum lg_cpu_path path)
{
	static const double targets[LG_CPU_PATHS] = { 0.3, 1.5, 2, 2.5 };
	/* A transfer and a quorum of three for each block. */
	double signatures = (double)(chain.height - 1) * 4;
	struct samples ratios = { 0 };

	for (uint64_t run = 0; run < settings.runs; run++) {
		double v = measure_v();

		add_sample(&ratios, signatures / sync_seconds() / v);
	}
	report(on_path("sync and index, one-transfer blocks"), "V", ratios, AT_LEAST,
	       targets[path]);
}

static void serve(const struct recipe *recipe, void (*measure)(enum lg_cpu_path path))
{
	chain = forge(recipe);
	server = start_node(0, chain.data, chain.genesis, NULL);
	await_tip(&server, chain.height, &chain.tip_hash);
	for_each_path(measure);
	stop_node(&server);
}

void bench_sync(void)
{
	serve(&full_blocks, sync_full_blocks);
	serve(&tiny_blocks, sync_tiny_blocks);
}
