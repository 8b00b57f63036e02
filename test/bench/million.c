/* A million accounts: one long replay, timed phase by phase, restarts, and pauses. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "conf/policy_file.h"
#include "forge.h"
#include "index/checkpoint.h"
#include "index/database.h"
#include "os/disk.h"
#include "process.h"
#include "wire/frame.h"

#define SAMPLES 5
#define POLICY_MINTS 100000
#define MOST_PAUSE_MS 10
/* As far as a checkpoint can fall behind: see ledgerkit-data(5), and add one batch of the index. */
#define MOST_BLOCKS_AFTER_CHECKPOINT 450

static const struct recipe million = {
	"million",
	{ { 1000, LG_BLOCK_MAX_TXS, true },
	  { 1000, LG_BLOCK_MAX_TXS, false },
	  { 100, LG_BLOCK_MAX_TXS, true } },
	MOST_BLOCKS_AFTER_CHECKPOINT,
};

static struct forged chain;
/* On the best path: the time of the first two phases, which are the 2,000 blocks of a full replay.
 */
static double replay_seconds;

static void write_and_drain(int pipe, struct lg_span bytes)
{
	int unread = 0;

	if (write(pipe, bytes.p, bytes.len) != (ssize_t)bytes.len)
		give_up("ledger-replay stopped reading");
	while (ioctl(pipe, FIONREAD, &unread) == 0 && unread > 0 &&
	       poll(&(struct pollfd){ pipe, 0, 0 }, 1, 1) == 0)
		continue;
}

/* The replay reads on only when it has handled what it has, so an empty frame shows that. */
static double feed_blocks(int pipe, struct lg_span *frames, uint64_t blocks)
{
	static const uint8_t empty_frame[LG_FRAME_HEADER_SIZE] = { 0xba, 0xbe, 0, 1 };
	struct lg_span bytes = *frames;
	struct lg_frame frame;

	for (uint64_t i = 0; i < blocks; i++)
		if (lg_frame_take(frames, &frame) != LG_VALID)
			give_up("the chain is cut short");
	bytes.len -= frames->len;
	double began = seconds_now();

	write_and_drain(pipe, bytes);
	write_and_drain(pipe, LG_SPAN_OF(empty_frame));
	write_and_drain(pipe, LG_SPAN_OF(empty_frame));
	return seconds_now() - began;
}

static double time_phase(int pipe, struct lg_span *frames, const struct phase *phase,
			 struct samples *ratios)
{
	double total = 0;

	for (uint64_t left = phase->blocks / settings.shrink, parts = SAMPLES; left > 0; parts--) {
		uint64_t blocks = (left + parts - 1) / parts;
		double v = measure_v(), seconds = feed_blocks(pipe, frames, blocks);

		add_sample(ratios, (double)blocks * phase->transfers / seconds / v);
		total += seconds;
		left -= blocks;
	}
	return total;
}

static void replay(enum lg_cpu_path path)
{
	static const double targets[LG_CPU_PATHS] = { 0.7, 1.7, 2.5, 3 };
	struct samples growing = { 0 }, among = { 0 }, adding = { 0 };
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		give_up("no pipe");
	fcntl(ends[1], F_SETPIPE_SZ, LG_MIB);
	struct process process = start(ARGS("ledger-replay", "--json", "--genesis", chain.genesis),
				       ends[0], create_file("replayed"));
	struct lg_span frames = map_file(chain.frames);
	double seconds = feed_blocks(ends[1], &frames, 1);

	seconds += time_phase(ends[1], &frames, &million.phases[0], &growing);
	seconds += time_phase(ends[1], &frames, &million.phases[1], &among);
	time_phase(ends[1], &frames, &million.phases[2], &adding);
	close(ends[1]);
	struct usage usage = finish(process);

	check_replayed(&chain, "replayed");
	report(on_path("replay, among 1,000,000 accounts"), "V", among, AT_LEAST, targets[path]);
	report("  each transfer adding to them", "V", adding, AT_LEAST,
	       path >= LG_CPU_AVX512 ? 0.2 : 0.1);
	report_one("  all of the first 2,000 blocks", "s", seconds, NO_TARGET, 0);
	if (replay_seconds > 0)
		return;
	replay_seconds = seconds;
	report_one("memory: replay, 1,100,000 accounts", "MB", usage.peak_mb, AT_MOST, 272);
}

static struct lg_directory directory;

static void set_checkpoint_back(void)
{
	int64_t height = chain.height - (int64_t)(MOST_BLOCKS_AFTER_CHECKPOINT / settings.shrink);
	struct lg_error error;

	must(lg_checkpoint_save(&directory, height, map_file(chain.old_checkpoint), &error),
	     &error);
}

/* Pauses */

/* Asks the ledger thread every millisecond. Returns the longest time between two answers, in ms. */
static double longest_pause(const struct node *node, bool (*is_over)(void *context), void *context)
{
	double answered = seconds_now(), longest = 0;
	struct lg_status tip;
	struct lg_error error;

	for (bool goes_on = true; goes_on;) {
		double before = answered;

		goes_on = !is_over(context);
		pause_ms(1);
		must(lg_http_tip(node->http, &tip, &error), &error);
		answered = seconds_now();
		longest = LG_MAX(longest, answered - before);
		if (answered - node->process.began > PATIENCE_SECONDS)
			give_up("the node made no checkpoint, or read no policy");
	}
	return 1000 * longest;
}

static bool has_checkpoint_of_tip(void *query)
{
	bool has =
		sqlite3_step(query) == SQLITE_ROW && sqlite3_column_int64(query, 0) == chain.height;

	sqlite3_reset(query);
	return has;
}

/* A node that has replayed blocks at its start takes a checkpoint once it has checked its index. */
static double checkpoint_pause(const struct node *node)
{
	struct lg_error error;
	sqlite3 *index = lg_database_open(&directory, LG_DATABASE_READ, &error);

	must(index != NULL, &error);

	sqlite3_stmt *query = lg_database_prepare(index, "SELECT height FROM checkpoint LIMIT 1",
						  NULL, 0, &error);

	must(query != NULL, &error);
	if (settings.shrink == 1 && has_checkpoint_of_tip(query))
		give_up("the checkpoint was taken before it could be timed");

	double pause = longest_pause(node, has_checkpoint_of_tip, query);

	must(lg_database_finish(query, &error), &error);
	sqlite3_close(index);
	return pause;
}

struct reloads {
	const char *log;
	size_t count;
};

static bool has_reloaded(void *context)
{
	const struct reloads *reloads = context;

	return count_in_file(reloads->log, "read the policy again") >= reloads->count;
}

static struct samples policy_pauses(void)
{
	struct lg_policy policy = *forge_policy();
	struct lg_mint_grant grant = policy.grants[0];
	struct samples pauses = { 0 };
	struct lg_error error;

	policy.grant_count = POLICY_MINTS / settings.shrink;
	policy.grants = lg_alloc(policy.grant_count, sizeof grant);
	for (size_t i = 0; i < policy.grant_count; i++) {
		grant.number = UINT32_MAX - (uint32_t)i; /* none is due */
		policy.grants[i] = grant;
	}
	unlink("mints.json");
	must(lg_policy_file_create("mints.json", &policy, &error), &error);
	lg_policy_free(&policy);

	struct node node = start_node(0, chain.data, chain.genesis, ARGS("--policy", "mints.json"));
	struct reloads reloads = { node.process.log, 0 };

	await_tip(&node, chain.height, &chain.tip_hash);
	while (reloads.count++ < settings.runs) {
		kill(node.process.pid, SIGHUP);
		add_sample(&pauses, longest_pause(&node, has_reloaded, &reloads));
	}
	stop_node(&node);
	return pauses;
}

/* Restarts */

static struct node restart(struct samples *seconds)
{
	struct node node = start_node(0, chain.data, chain.genesis, NULL);

	add_sample(seconds, seconds_now() - node.process.began);
	return node;
}

void bench_million(void)
{
	struct samples clean = { 0 }, killed = { 0 }, pauses = { 0 };
	double peak_mb = 0;

	chain = forge(&million);
	directory = lg_directory_of(lg_os_disk(), chain.data, &chain.chain_id);

	struct node node = start_node(0, chain.data, chain.genesis, NULL);

	await_tip(&node, chain.height, &chain.tip_hash);
	stop_node(&node);
	for (uint64_t run = 0; run < settings.runs; run++) {
		node = restart(&clean);
		await_tip(&node, chain.height, &chain.tip_hash);
		lg_http_free(node.http);
		kill_process(node.process);
		set_checkpoint_back();
		node = restart(&killed);
		add_sample(&pauses, checkpoint_pause(&node));
		await_tip(&node, chain.height, &chain.tip_hash);

		struct usage usage = stop_node(&node);

		peak_mb = LG_MAX(peak_mb, usage.peak_mb);
	}
	report_one("memory: node, 1,100,000 accounts", "MB", peak_mb, AT_MOST, 272);
	report("longest pause, checkpoint of those accounts", "ms", pauses, AT_MOST, MOST_PAUSE_MS);
	report("longest pause, policy of 100,000 mints", "ms", policy_pauses(), AT_MOST,
	       MOST_PAUSE_MS);
	for_each_path(replay);
	report("restart after a clean stop", "of replay", divided(clean, replay_seconds), AT_MOST,
	       0.1);
	report("restart after SIGKILL, oldest possible checkpoint", "of replay",
	       divided(killed, replay_seconds), AT_MOST, 1.0 / 3);
}
