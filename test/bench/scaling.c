/* How cost grows: with a silent line, and with ten times the blocks, transactions or peers. */
#include "arbiter/arbiter.h"
#include "base/memory.h"
#include "client/client.h"
#include "forge.h"
#include "mempool/pool.h"
#include "process.h"
#include "wire/packet.h"

#define OFFERED_NUMBERS 10000000
#define FEW_PEERS 20
#define BATCHES_PER_PEER 20

static void ignore_report(void *context, enum lg_arbiter_report report, uint64_t first,
			  uint64_t second)
{
	(void)context, (void)report, (void)first, (void)second;
}

/* Of three lines, `speaking` offer every number. */
static double seconds_per_offer(uint64_t speaking)
{
	struct lg_arbiter_options options = {
		.lines = 3, .first = 1, .depth = 65536, .max_gap = 1024
	};
	uint64_t numbers = OFFERED_NUMBERS / settings.shrink, accepted = 0;
	struct lg_error error;
	struct lg_arbiter *arbiter = lg_arbiter_new(&options, ignore_report, NULL, &error);

	must(arbiter != NULL, &error);
	double began = seconds_now();

	for (uint64_t number = 1; number <= numbers; number++)
		for (uint64_t line = 0; line < speaking; line++)
			accepted += lg_arbiter_offer(arbiter, line, number) == LG_ARBITER_ACCEPTED;
	double seconds = seconds_now() - began;

	if (accepted != numbers)
		give_up("the arbiter accepted %" PRIu64 " of %" PRIu64, accepted, numbers);
	lg_arbiter_free(arbiter);
	return seconds / (double)(numbers * speaking);
}

static struct usage replay_up_to(const struct forged *chain, int64_t height)
{
	return run_to("replayed", ARGS("ledger-replay", "--json", "--genesis", chain->genesis,
				       "--heights", text(":%" PRId64, height), chain->frames));
}

/* Until it says that it is ready. start_node looks too seldom to time that. */
static double start_seconds(const struct forged *chain)
{
	struct process node =
		start(ARGS("ledger-node", "--data", chain->data, "--genesis", chain->genesis, "-H",
			   "127.0.0.1", "-p", "0", "-R", "127.0.0.1", "-r", "0"),
		      -1, -1);

	for (unsigned looks = 1; count_in_file(node.log, "ready: ") == 0; looks++)
		if (looks % 1000 == 0)
			wait_a_little(node);
		else
			pause_ms(1);
	double seconds = seconds_now() - node.began;

	kill_process(node);
	return seconds;
}

static void scale_start(void)
{
	static const struct recipe recipes[] = { { "short", .phases = { { 2000, 25, false } } },
						 { "long", .phases = { { 20000, 25, false } } } };
	struct forged chains[] = { forge(&recipes[0]), forge(&recipes[1]) };
	struct samples ratios = { 0 };

	for (size_t i = 0; i < LG_COUNT(chains); i++) {
		struct node node = start_node(0, chains[i].data, chains[i].genesis, NULL);

		await_tip(&node, chains[i].height, &chains[i].tip_hash);
		stop_node(&node);
	}
	for (uint64_t run = 0; run < settings.runs; run++)
		add_sample(&ratios, start_seconds(&chains[1]) / start_seconds(&chains[0]));
	report("start with ten times the blocks", "times the time", ratios, AT_MOST, 1.5);
}

static void commit_next(struct lg_chain *chain, struct lg_pool *pool, int64_t clock)
{
	struct lg_buf built = { 0 };
	struct lg_error error;

	if (!lg_pool_propose(pool, 0, clock, NULL, &built))
		give_up("the pool proposes nothing");
	struct lg_block block = forge_certify(chain, lg_buf_span(&built));

	must(lg_rule_holds(lg_chain_commit(chain, &block), &error), &error);
	lg_pool_committed(pool, &block, clock);
	lg_buf_free(&built);
}

/* Admits them all, and then commits them. Their signatures are cached, so as to hide nothing. */
static double pool_seconds(const struct lg_tx *txs, size_t count, struct lg_sigcache *cache)
{
	struct lg_chain_options options = { forge_genesis(), forge_policy(), .cache = cache };
	struct lg_error error;
	struct lg_chain *chain = lg_chain_new(&options, &error);
	struct lg_pool *pool = lg_pool_new(chain, LG_POOL_DEFAULTS);
	int64_t clock = options.genesis->time;

	commit_next(chain, pool, clock);
	double began = seconds_now();

	for (size_t i = 0; i < count; i++)
		must(lg_rule_holds(lg_pool_submit(pool, &txs[i], 0, clock).rule, &error), &error);
	while (lg_pool_count(pool) > 0)
		commit_next(chain, pool, clock);
	double seconds = seconds_now() - began;

	if (lg_chain_tip(chain)->height != 1 + (int64_t)count / LG_BLOCK_MAX_TXS)
		give_up("the pool lost transfers");
	lg_pool_free(pool);
	lg_chain_free(chain);
	return seconds;
}

static void scale_pool(void)
{
	struct lg_sigcache *cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES);
	struct lg_hash chain_id = lg_genesis_chain_id(forge_genesis());
	struct lg_tx *txs = lg_alloc(LG_POOL_DEFAULT_CAPACITY, sizeof *txs);
	struct samples ratios = { 0 };

	for (uint64_t i = 0; i < LG_POOL_DEFAULT_CAPACITY; i++)
		txs[i] = forge_payment(&chain_id, i);
	pool_seconds(txs, LG_POOL_DEFAULT_CAPACITY, cache);
	for (uint64_t run = 0; run < settings.runs; run++) {
		double few = pool_seconds(txs, LG_POOL_DEFAULT_CAPACITY / 10, cache);

		add_sample(&ratios, pool_seconds(txs, LG_POOL_DEFAULT_CAPACITY, cache) / few);
	}
	report("ten times the waiting transactions", "times the time", ratios, AT_MOST, 12);
	lg_sigcache_free(cache);
	free(txs);
}

/* Each connects and reads some batches, and all stay until the last is done. */
static struct visitor {
	struct lg_client *client;
	uint64_t batches;
} visitors[10 * FEW_PEERS];
static size_t visitor_count, visitors_dialled, visitors_done;
static struct lg_client_options visit;

/* One after another, since a node limits the handshakes of one address. */
static void dial_next(void)
{
	if (visitors_dialled == visitor_count)
		return;
	struct visitor *visitor = visit.context = &visitors[visitors_dialled++];

	*visitor = (struct visitor){ .client = lg_client_dial(uv_default_loop(), &visit) };
}

static void ask(void *context)
{
	struct visitor *visitor = context;

	lg_client_request(visitor->client, ++visitor->batches, 2, LG_BATCH_MAX_BLOCKS);
}

static void on_ready(void *context)
{
	ask(context);
	dial_next();
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct visitor *visitor = context;
	struct lg_packet packet;

	if (in->frame.type != LG_FRAME_BLOCK_BATCH)
		return;
	if (lg_packet_decode(&in->frame, &packet) != LG_VALID ||
	    packet.batch.count != LG_BATCH_MAX_BLOCKS)
		give_up("a peer was served a wrong batch");
	if (visitor->batches < BATCHES_PER_PEER)
		ask(visitor);
	else if (++visitors_done == visitor_count)
		for (size_t i = 0; i < visitor_count; i++)
			lg_client_free(visitors[i].client);
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	(void)context, (void)cause;
	give_up("a peer's link closed: %s", error->text);
}

static double visit_seconds(const struct forged *chain, size_t peers)
{
	static const struct lg_client_events events = { on_ready, on_frame, .closed = on_closed };
	struct node node = start_node(0, chain->data, chain->genesis, NULL);
	struct lg_error error;

	visit.events = &events;
	must(lg_host_parse(node.address, 0, &visit.host, &error), &error);
	await_tip(&node, chain->height, &chain->tip_hash);
	uv_update_time(uv_default_loop());
	double began = seconds_now();

	visitors_dialled = visitors_done = 0;
	visitor_count = peers;
	dial_next();
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	double seconds = seconds_now() - began;

	stop_node(&node);
	return seconds;
}

void bench_scaling(void)
{
	struct forged chain = forge(&tiny_blocks);
	struct samples silent = { 0 }, time = { 0 }, memory = { 0 }, peers = { 0 };

	for (uint64_t run = 0; run < settings.runs; run++) {
		struct usage few = replay_up_to(&chain, chain.height / 10),
			     many = replay_up_to(&chain, chain.height);

		check_replayed(&chain, "replayed");
		add_sample(&time, many.seconds / few.seconds);
		add_sample(&memory, many.peak_mb - few.peak_mb);
	}
	report("ten times the blocks", "times the time", time, AT_MOST, 12);
	report("", "MB more memory", memory, AT_MOST, 1);
	for (uint64_t run = 0; run < settings.runs; run++) {
		add_sample(&silent, seconds_per_offer(2) / seconds_per_offer(3));
		add_sample(&peers, visit_seconds(&chain, LG_COUNT(visitors)) /
					   visit_seconds(&chain, FEW_PEERS));
	}
	scale_start();
	scale_pool();
	report("ten times the peers", "times the time", peers, AT_MOST, 12);
	report("arbiter with one line silent", "times lockstep", silent, AT_MOST, 2);
}
