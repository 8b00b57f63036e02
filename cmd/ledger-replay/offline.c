#include "offline.h"

#include <poll.h>
#include <signal.h>

#include "base/memory.h"
#include "cli/cli.h"
#include "index/checkpoint.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/signals.h"
#include "os/workers.h"
#include "summary.h"
#include "wire/packet.h"

/* How long blocks from a live input may stay unsynced while it is silent. */
#define SYNC_DELAY_MS 250

static const char *into;
static int64_t validators_height;

const struct cli_option replay_offline_options[] = {
	{ "into", &cli_dir, &into, .help = "store the blocks in this data directory, for a node" },
	CLI_HEIGHTS_OPTION("stop after height B; A must be left out", 0),
	{ "validators-at", &cli_i64, &validators_height, .placeholder = "HEIGHT", .min = 1,
	  .help = "print only the validators who certify this height" },
	{ 0 },
};

static struct importer importer;
static int64_t last_wanted;
static int signal_fd = -1;

static int64_t tip_height(void)
{
	return lg_chain_tip(importer.chain)->height;
}

static bool take_frame(const struct lg_input *input, const struct lg_frame *frame,
		       struct lg_error *error)
{
	const struct lg_block *blocks = NULL;
	struct lg_packet packet;
	size_t count = 0;

	if (lg_frame_spec(frame->type).family != LG_FAMILY_LEDGER)
		return true;
	if (!lg_rule_holds(lg_packet_decode(frame, &packet), error)) {
		lg_input_locate(input, error);
		return false;
	}
	if (packet.type == LG_FRAME_BLOCK_BATCH) {
		blocks = packet.batch.blocks;
		count = packet.batch.count;
	} else if (packet.type == LG_FRAME_CONSENSUS && packet.message.kind == LG_DECISION) {
		blocks = &packet.message.decision;
		count = 1;
	}
	for (size_t i = 0; i < count && tip_height() < last_wanted; i++) {
		if (!importer_add(&importer, input, &blocks[i], error))
			return false;
		if (blocks[i].header.height >= last_wanted && !importer_drain(&importer, error))
			return false;
	}
	return true;
}

static bool await_input(const struct lg_input *input, struct lg_error *error)
{
	static uint64_t sync_at_ms;
	struct pollfd fds[] = { { lg_input_fd(input), POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
	int timeout_ms = -1;

	if (!importer_drain(&importer, error))
		return false;
	if (importer.ledger != NULL && lg_ledger_durable_height(importer.ledger) < tip_height()) {
		if (lg_clock_ms() < sync_at_ms)
			timeout_ms = SYNC_DELAY_MS;
		else if (lg_ledger_sync(importer.ledger, error))
			sync_at_ms = lg_clock_ms() + SYNC_DELAY_MS;
		else
			return false;
	}
	poll(fds, LG_COUNT(fds), timeout_ms);
	return true;
}

static bool wants_more(void)
{
	return tip_height() < last_wanted && lg_signals_caught() == 0;
}

static bool replay_input(struct lg_input *input, struct lg_error *error)
{
	enum lg_input_result result = LG_INPUT_AGAIN;
	struct lg_input_item item;
	bool going = true;

	while (going && result != LG_INPUT_END && wants_more()) {
		result = lg_input_try(input, &item, error);
		if (result == LG_INPUT_ITEM)
			going = take_frame(input, &item.frame, error);
		else if (result == LG_INPUT_AGAIN)
			going = await_input(input, error);
		else
			going = result == LG_INPUT_END;
		if (lg_input_size(input) > 0)
			cli_progress("bytes", lg_input_offset(input), lg_input_size(input));
		else
			cli_progress("blocks", importer.blocks, 0);
	}
	/* What came before a bad frame stands, and a fault in that comes first. */
	return importer_drain(&importer, error) && going;
}

static bool replay_inputs(struct lg_input *first, struct cli_words paths, struct lg_error *error)
{
	bool going = importer_begin(&importer, error) && replay_input(first, error);

	for (size_t i = 1; i < paths.count && going && wants_more(); i++) {
		struct lg_input *input = lg_input_open(paths.items[i], error);

		going = input != NULL && replay_input(input, error);
		lg_input_free(input);
	}
	if (going && wants_more() && last_wanted != INT64_MAX)
		return lg_fail(error, LG_EINVALID,
			       "the input ends at height %" PRId64 ", before height %" PRId64,
			       tip_height(), last_wanted);
	return going;
}

static void say_event(struct lg_log *log, enum lg_level level, const char *text)
{
	(void)log, (void)level;
	cli_warn("%s", text);
}

static bool show_opening(void *context, int64_t height, int64_t last_height)
{
	(void)context;
	cli_progress("stored blocks", (uint64_t)height, (uint64_t)last_height);
	return true;
}

static bool open_chain(const struct lg_chain_options *chain_options, struct lg_error *error)
{
	static struct lg_log log = { say_event, LG_WARN };
	const struct lg_ledger_options options = {
		.disk = lg_os_disk(),
		.data = into,
		.chain = *chain_options,
		.log = &log,
		.find_checkpoint = lg_checkpoint_find,
		.watcher.replayed = show_opening,
	};

	if (into == NULL) {
		importer.chain = lg_chain_new(chain_options, error);
		return importer.chain != NULL;
	}
	importer.ledger = lg_ledger_open(&options, error);
	if (importer.ledger == NULL)
		return false;
	cli_progress_end();
	importer.chain = lg_ledger_chain(importer.ledger);
	lg_ledger_begin_group(importer.ledger);
	signal_fd = lg_signals_catch();
	return true;
}

static void print_result(bool complete)
{
	if (validators_height > 0) {
		if (complete)
			summary_print_validators(importer.chain, validators_height, replay_json);
	} else if (replay_json) {
		summary_print_json(&importer, complete);
	} else {
		summary_print_text(&importer);
	}
	if (complete && tip_height() < importer.trusted.height)
		cli_warn("the replay did not reach the trusted block, of height %" PRId64,
			 importer.trusted.height);
	cli_flush();
}

/* So that a node on the directory need not verify it all again. */
static void save_checkpoint(void)
{
	struct lg_buf state = { 0 };
	struct lg_error error;

	if (tip_height() == lg_ledger_restored_height(importer.ledger))
		return;
	lg_chain_checkpoint(importer.chain, &state);
	if (!lg_checkpoint_save(lg_ledger_directory(importer.ledger), tip_height(),
				lg_buf_span(&state), &error))
		cli_warn("the blocks are stored, but no checkpoint: %s", error.text);
	lg_buf_free(&state);
}

static int replay(struct lg_input *first, struct cli_words paths)
{
	struct lg_error error, disk_error;
	bool replayed = replay_inputs(first, paths, &error);

	if (importer.ledger != NULL) {
		if (!lg_ledger_end_group(importer.ledger, &disk_error))
			return cli_fail(&disk_error);
		save_checkpoint();
	}
	print_result(replayed && lg_signals_caught() == 0);
	return replayed ? CLI_DONE : cli_fail(&error);
}

static void check_options(void)
{
	if (cli_genesis() == NULL)
		cli_usage_error("--genesis is needed to verify blocks");
	if (cli_shared.heights.first > 1)
		cli_usage_error("--heights: a replay starts at the genesis; write :B to stop at B");
	cli_refuse_together("validators-at", "heights");
	last_wanted = validators_height > 0 ? validators_height - 1 : cli_shared.heights.last;
}

int replay_offline(struct cli_words paths)
{
	check_options();
	paths = cli_input_paths(paths);

	struct lg_chain_options options = { .genesis = cli_genesis(), .snapshot = cli_snapshot() };
	struct lg_input *first = cli_open_input(paths.items[0]);
	struct lg_error error;

	options.cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES);
	options.workers = lg_workers_new(0);
	importer.trusted = cli_shared.trusted;

	int status = open_chain(&options, &error) ? replay(first, paths) : cli_fail(&error);

	if (importer.ledger != NULL)
		lg_ledger_close(importer.ledger);
	else
		lg_chain_free(importer.chain);
	importer_free(&importer);
	lg_workers_free(options.workers);
	lg_sigcache_free(options.cache);
	lg_input_free(first);
	if (lg_signals_caught() != 0 && signal(lg_signals_caught(), SIG_DFL) != SIG_ERR)
		raise(lg_signals_caught());
	return status;
}
