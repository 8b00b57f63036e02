/* A million accounts: one long replay, timed phase by phase, and restarts. */
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "forge.h"
#include "index/checkpoint.h"
#include "os/disk.h"
#include "process.h"
#include "wire/frame.h"

#define SAMPLES 5
/* As far as a checkpoint can fall behind: see ledgerkit-data(5), and add one batch of the index. */
#define MOST_BLOCKS_AFTER_CHECKPOINT 450

static const struct recipe million = {
	"million",
	{ { 1000, LG_BLOCK_MAX_TXS, true },
	  { 1000, LG_BLOCK_MAX_TXS, false },
	  { 100, LG_BLOCK_MAX_TXS, true } },
	MOST_BLOCKS_AFTER_CHECKPOINT,
};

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

/* Returns the time of the first two phases, which are the 2,000 blocks of a full replay. */
static double replay(const struct forged *chain)
{
	static const double targets[LG_CPU_PATHS] = { 0.7, 1.7, 2.5, 3 };
	struct samples growing = { 0 }, among = { 0 }, adding = { 0 };
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		give_up("no pipe");
	fcntl(ends[1], F_SETPIPE_SZ, LG_MIB);
	struct process process = start(ARGS("ledger-replay", "--json", "--genesis", chain->genesis),
				       ends[0], create_file("replayed"));
	struct lg_span frames = map_file(chain->frames);
	double seconds = feed_blocks(ends[1], &frames, 1);

	seconds += time_phase(ends[1], &frames, &million.phases[0], &growing);
	seconds += time_phase(ends[1], &frames, &million.phases[1], &among);
	time_phase(ends[1], &frames, &million.phases[2], &adding);
	close(ends[1]);
	struct usage usage = finish(process);

	check_replayed(chain, "replayed");
	report(on_path("replay, among 1,000,000 accounts"), "V", among, AT_LEAST,
	       targets[lg_cpu_path()]);
	report("replay, each transfer adding to 1,000,000 accounts", "V", adding, AT_LEAST,
	       lg_cpu_path() >= LG_CPU_AVX512 ? 0.2 : 0.1);
	report_one("full replay of 2,000 blocks", "s", seconds, NO_TARGET, 0);
	report_one("memory: replay, 1,000,000 accounts", "MB", usage.peak_mb, AT_MOST, 400);
	return seconds;
}

static void set_checkpoint_back(const struct forged *chain)
{
	struct lg_directory directory =
		lg_directory_of(lg_os_disk(), chain->data, &chain->chain_id);
	int64_t height = chain->height - (int64_t)(MOST_BLOCKS_AFTER_CHECKPOINT / settings.shrink);
	struct lg_error error;

	must(lg_checkpoint_save(&directory, height, map_file(chain->old_checkpoint), &error),
	     &error);
	lg_directory_free(&directory);
}

static struct node restart(const struct forged *chain, struct samples *seconds)
{
	struct node node = start_node(0, chain->data, chain->genesis, NULL);

	add_sample(seconds, seconds_now() - node.process.began);
	await_tip(&node, chain->height, &chain->tip_hash);
	return node;
}

void bench_million(void)
{
	struct forged chain = forge(&million);
	struct samples first = { 0 }, clean = { 0 }, killed = { 0 }, memory = { 0 };
	struct node node = restart(&chain, &first);

	for (uint64_t run = 0; run < settings.runs; run++) {
		add_sample(&memory, stop_node(&node).peak_mb);
		node = restart(&chain, &clean);
		lg_http_free(node.http);
		kill_process(node.process);
		set_checkpoint_back(&chain);
		node = restart(&chain, &killed);
	}
	double last_mb = stop_node(&node).peak_mb, replay_seconds = replay(&chain);

	report_one("memory: node, 1,000,000 accounts", "MB",
		   LG_MAX(last_mb, quantile(memory.values, memory.count, 1)), AT_MOST, 400);
	report("restart after a clean stop", "of replay", divided(clean, replay_seconds), AT_MOST,
	       0.1);
	report("restart after SIGKILL, oldest possible checkpoint", "of replay",
	       divided(killed, replay_seconds), AT_MOST, 1.0 / 3);
}
