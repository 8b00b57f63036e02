/*
 * ledger-replay by default: takes a chain's blocks in order, each perhaps more than once, verifies
 * them on all cores, and perhaps stores them in a data directory. A refusal names the file, byte,
 * height and rule, and the blocks before it stand.
 */
#include <poll.h>
#include <signal.h>

#include "chain/txroot.h"
#include "index/checkpoint.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/signals.h"
#include "os/workers.h"
#include "replay.h"
#include "store/backlog.h"
#include "store/ledger.h"
#include "wire/packet.h"

/* How long blocks from a live input may stay unsynced while it is silent. */
#define SYNC_DELAY_MS 250
/* Without a log to look into, a repeat is compared with one of this many blocks. */
#define RECENT_HASHES 4096

static const char *into;
static int64_t validators_height;

const struct cli_option replay_offline_options[] = {
	{ "into", &cli_dir, &into, .help = "store the blocks in this data directory, for a node" },
	CLI_HEIGHTS_OPTION("stop after height B; A must be left out", 0),
	{ "validators-at", &cli_i64, &validators_height, .placeholder = "HEIGHT", .min = 1,
	  .help = "print only the validators who certify this height" },
	{ 0 },
};

static struct {
	struct lg_ledger *ledger; /* without a log, unless there is --into */
	struct lg_chain *chain;	  /* the ledger's */
	uint64_t blocks, transactions, repeats;

	struct lg_backlog backlog;
	const char *input_name; /* of the blocks in the backlog */
	struct lg_buf storage;
	struct lg_hash recent[RECENT_HASHES];
} importer;

static int64_t last_wanted;
static int signal_fd = -1;

static int64_t tip_height(void)
{
	return lg_chain_tip(importer.chain)->height;
}

/* Taking blocks */

static bool fits_trusted(const struct lg_block *block, struct lg_error *error)
{
	return cli_shared.trusted.height == 0 ||
	       !lg_contradicts(&cli_shared.trusted, block->header.height, &block->hash) ||
	       lg_fail(error, LG_EINVALID, "block %s is not the trusted one", LG_HEX(block->hash));
}

/* Gives zeros for a block that is too far back to be remembered. */
static bool find_hash(int64_t height, struct lg_hash *hash, struct lg_error *error)
{
	struct lg_block block = { 0 };

	if (into != NULL) {
		if (!lg_ledger_load(importer.ledger, height, &importer.storage, &block, error))
			return false;
	} else if (tip_height() - height < RECENT_HASHES) {
		block.hash = importer.recent[height % RECENT_HASHES];
	}
	*hash = block.hash;
	return true;
}

static bool take_repeat(const struct lg_block *block, struct lg_error *error)
{
	bool certified = lg_chain_is_certified(importer.chain, block);
	struct lg_hash taken;

	if (!find_hash(block->header.height, &taken, error))
		return false;
	if (lg_hash_is_zero(&taken) ? !certified : !lg_hash_equal(&taken, &block->hash))
		return lg_fail(error, LG_EINVALID,
			       "%s: the chain has another block at this height%s",
			       lg_rule_name(LG_RULE_BLOCK_HEIGHT),
			       certified ? ", and a quorum signed both: this is a fork" : "");
	if (!lg_block_tx_root_holds(block))
		return lg_rule_holds(LG_RULE_BLOCK_TX_ROOT, error);
	if (!certified)
		return lg_rule_holds(LG_RULE_CERT_SIGNATURE, error);
	importer.repeats++;
	return true;
}

static bool take_next(const struct lg_block *block, struct lg_error *error)
{
	enum lg_rule rule;

	if (!fits_trusted(block, error) || !lg_ledger_commit(importer.ledger, block, &rule, error))
		return false;
	if (!lg_rule_holds(rule, error)) {
		if (rule == LG_RULE_BLOCK_HEIGHT)
			lg_error_set(error, LG_EINVALID, "%s; block %" PRId64 " must come first",
				     error->text, tip_height() + 1);
		if (rule == LG_RULE_BLOCK_PARENT && block->header.height == 1)
			lg_error_set(error, LG_EINVALID, "%s; is the genesis that of this chain?",
				     error->text);
		return false;
	}
	importer.recent[block->header.height % RECENT_HASHES] = block->hash;
	importer.blocks++;
	importer.transactions += block->tx_count;
	return true;
}

static bool is_repeat(const struct lg_block *block)
{
	return block->header.height >= 1 && block->header.height <= tip_height();
}

static bool take(void *context, const struct lg_block *block, uint64_t offset,
		 struct lg_error *error)
{
	(void)context;

	if ((is_repeat(block) ? take_repeat : take_next)(block, error))
		return true;
	if (error->code == LG_EINVALID)
		lg_error_locate(error, "%s: byte %" PRIu64 ": height %" PRId64, importer.input_name,
				offset, block->header.height);
	return false;
}

/* Fails if the blocks that the ledger already holds contradict the trusted one. */
static bool stored_fit_trusted(struct lg_error *error)
{
	int64_t height = cli_shared.trusted.height;
	struct lg_block block;

	if (height == 0 || height > tip_height())
		return true;
	return (lg_ledger_load(importer.ledger, height, &importer.storage, &block, error) &&
		fits_trusted(&block, error)) ||
	       lg_fail_in(error, "%s: height %" PRId64, lg_ledger_directory(importer.ledger)->path,
			  height);
}

/* Commits what is queued. Call it before moving on to another input. */
static bool drain(struct lg_error *error)
{
	return lg_backlog_drain(&importer.backlog, error);
}

/* Queues a block of the input's last item. An error may be about a block that was queued before. */
static bool add_block(const struct lg_input *input, const struct lg_block *block,
		      struct lg_error *error)
{
	importer.input_name = lg_input_name(input);
	/* A repeat stays out of the backlog, which would check its transactions' signatures. */
	if (is_repeat(block))
		return drain(error) && take(NULL, block, lg_input_offset(input), error);
	return lg_backlog_add(&importer.backlog, block, lg_input_offset(input), error);
}

/* The summary */

static void put_validators(struct lg_json *json, const struct lg_validators *validators)
{
	lg_json_array(json, "validators");
	for (size_t i = 0; i < validators->count; i++)
		lg_json_hex(json, NULL, LG_SPAN_OF(validators->keys[i]));
	lg_json_array_end(json);
}

static struct lg_json begin_object(int64_t height)
{
	struct lg_json json = cli_json_begin();

	lg_json_hex(&json, "chainId", LG_SPAN_OF(*lg_chain_id(importer.chain)));
	lg_json_int(&json, "height", height);
	return json;
}

/* `complete` is false if the replay was stopped by bad input or a signal. */
static void print_json(bool complete)
{
	const struct lg_tip *tip = lg_chain_tip(importer.chain);
	struct lg_json json = begin_object(tip->height);

	lg_json_hex(&json, "tipHash", LG_SPAN_OF(tip->hash));
	lg_json_hex(&json, "stateRoot", LG_SPAN_OF(tip->state_root));
	lg_json_int(&json, "time", tip->time);
	lg_json_int(&json, "round", tip->round);
	lg_json_string(&json, "supply", lg_amount_text(tip->supply).text);
	lg_json_string(&json, "unclaimed", lg_amount_text(tip->unclaimed).text);
	lg_json_string(&json, "unpaidFees", lg_amount_text(tip->fees).text);
	lg_json_uint(&json, "accounts", tip->account_count);
	put_validators(&json, tip->validators);
	lg_json_uint(&json, "blocks", importer.blocks);
	lg_json_uint(&json, "transactions", importer.transactions);
	lg_json_uint(&json, "repeats", importer.repeats);
	lg_json_bool(&json, "complete", complete);
	cli_json_end(&json);
}

static void print_text(void)
{
	const struct lg_tip *tip = lg_chain_tip(importer.chain);

	if (importer.blocks == 0)
		cli_print("no block    the input had no %sblock to check",
			  tip->height > 0 ? "new " : "");
	else
		cli_print("verified    %" PRIu64 " block%s with %" PRIu64 " transaction%s",
			  importer.blocks, cli_plural(importer.blocks), importer.transactions,
			  cli_plural(importer.transactions));
	if (importer.repeats > 0)
		cli_print(", and passed over %" PRIu64 " repeat%s", importer.repeats,
			  cli_plural(importer.repeats));
	cli_print("\nheight      %" PRId64 "\n", tip->height);
	cli_print("tip         %s\n", LG_HEX(tip->hash));
	cli_print("state root  %s\n", LG_HEX(tip->state_root));
	cli_print("supply      %s\n", lg_amount_text(tip->supply).text);
	cli_print("accounts    %zu\n", tip->account_count);
	cli_print("validators  %zu\n", tip->validators->count);
}

static void print_validators(int64_t height)
{
	const struct lg_validators *validators = lg_chain_validators_at(importer.chain, height);

	if (as_json) {
		struct lg_json json = begin_object(height);

		put_validators(&json, validators);
		cli_json_end(&json);
		return;
	}
	for (size_t i = 0; i < validators->count; i++)
		cli_print("%s\n", LG_HEX(validators->keys[i]));
}

/* Reading the input */

static bool take_frame(const struct lg_input *input, const struct lg_frame *frame,
		       struct lg_error *error)
{
	const struct lg_block *blocks;
	struct lg_packet packet;

	if (lg_frame_spec(frame->type).family != LG_FAMILY_LEDGER)
		return true;
	if (!lg_rule_holds(lg_packet_decode(frame, &packet), error)) {
		lg_input_locate(input, error);
		return false;
	}
	size_t count = lg_packet_blocks(&packet, &blocks);

	for (size_t i = 0; i < count && tip_height() < last_wanted; i++) {
		if (!add_block(input, &blocks[i], error))
			return false;
		if (blocks[i].header.height >= last_wanted && !drain(error))
			return false;
	}
	return true;
}

static bool await_input(const struct lg_input *input, struct lg_error *error)
{
	static uint64_t sync_at_ms;
	struct pollfd fds[] = { { lg_input_fd(input), POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
	int timeout_ms = -1;

	if (!drain(error))
		return false;
	if (into != NULL && lg_ledger_durable_height(importer.ledger) < tip_height()) {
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
	/* Blocks before a bad frame are still committed, and an error in them is reported first. */
	return drain(error) && going;
}

static bool replay_inputs(struct lg_input *first, struct cli_words paths, struct lg_error *error)
{
	bool going = stored_fit_trusted(error) && replay_input(first, error);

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

static bool open_ledger(const struct lg_chain_options *chain_options, struct lg_error *error)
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

	importer.ledger = into != NULL ? lg_ledger_open(&options, error)
				       : lg_ledger_new_unlogged(chain_options, error);
	if (importer.ledger == NULL)
		return false;
	importer.chain = lg_ledger_chain(importer.ledger);
	importer.backlog = (struct lg_backlog){ lg_chain_verifier(importer.chain), .commit = take };
	if (into != NULL) {
		cli_progress_end();
		lg_ledger_begin_group(importer.ledger);
		signal_fd = lg_signals_catch();
	}
	return true;
}

static void print_result(bool complete)
{
	if (validators_height > 0) {
		if (complete)
			print_validators(validators_height);
	} else if (as_json) {
		print_json(complete);
	} else {
		print_text();
	}
	if (complete && tip_height() == 0 && last_wanted > 0 && into == NULL)
		cli_warn("the input holds no block, so this is only the state of the genesis");
	if (complete && tip_height() < cli_shared.trusted.height)
		cli_warn("the replay did not reach the trusted block, of height %" PRId64,
			 cli_shared.trusted.height);
	cli_flush();
}

/* A checkpoint spares a node that starts on the directory from verifying every block again. */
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

	if (into != NULL) {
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

	int status = open_ledger(&options, &error) ? replay(first, paths) : cli_fail(&error);

	lg_ledger_close(importer.ledger);
	lg_workers_free(options.workers);
	lg_sigcache_free(options.cache);
	lg_input_free(first);
	if (lg_signals_caught() != 0 && signal(lg_signals_caught(), SIG_DFL) != SIG_ERR)
		raise(lg_signals_caught());
	return status;
}
