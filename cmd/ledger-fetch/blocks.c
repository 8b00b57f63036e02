/* Checks the blocks that the sources deliver, and writes each as a frame of its own. */
#include "base/text.h"
#include "client/fetch.h"
#include "fetch.h"
#include "os/workers.h"
#include "wire/packet.h"

/* The main thread owns these. The network thread uses them only between two jobs. */
static struct lg_workers *workers;
static struct lg_follower follower;
static struct lg_output *output;
static int64_t file_first;	    /* the first height of a file that is resumed, or 0 */
static struct lg_trusted file_last; /* and its last block */
static int64_t restored_height;	    /* of its checkpoint, or 0 */
static int64_t first_to_write;
static uint64_t written;
static struct lg_fetch_delivery delivery;
static struct lg_error refusal, failure;

/* The network thread owns these. */
static struct lg_fetch_options fetch_options;
static struct lg_fetch *fetch;

static bool decode_batch(const struct lg_frame *frame, struct lg_packet *packet,
			 struct lg_error *error)
{
	if (frame->type != LG_FRAME_BLOCK_BATCH)
		return lg_fail(error, LG_EINVALID, "a %s frame stands where blocks should",
			       lg_frame_spec(frame->type).name);
	return lg_rule_holds(lg_packet_decode(frame, packet), error);
}

static bool suits_trusted(const struct lg_block *block, struct lg_error *error)
{
	return !lg_contradicts(&cli_shared.trusted, block->header.height, &block->hash) ||
	       lg_fail(error, LG_EINVALID,
		       "height %" PRId64 ": the block is not the one that --trusted names",
		       block->header.height);
}

/*
 * Blocks up to the checkpoint are passed over, since its digest shows that they once passed. A file
 * that starts above the ledger's height cannot feed it, so only its links are checked.
 */
static bool check_resumed(const struct lg_input_item *item, struct lg_error *error)
{
	static struct lg_follower links;
	struct lg_packet packet;
	struct lg_batch *batch = &packet.batch;

	if (!decode_batch(&item->frame, &packet, error))
		return false;
	if (batch->count == 0)
		return true;
	for (size_t i = 0; i < batch->count; i++) {
		if (!suits_trusted(&batch->blocks[i], error))
			return false;
		checkpoint_add(&batch->blocks[i]);
	}
	if (file_first == 0) {
		file_first = batch->blocks[0].header.height;
		links = lg_follower_after(LG_MAX(file_first, 1) - 1);
	}
	const struct lg_block *last = &batch->blocks[batch->count - 1];
	bool feeds_ledger = follower.chain != NULL && file_first <= restored_height + 1;
	size_t verified = 0;

	while (verified < batch->count && file_last.height < restored_height)
		file_last.height = batch->blocks[verified++].header.height;
	file_last = (struct lg_trusted){ last->header.height, last->hash };
	batch->count -= (uint16_t)verified;
	memmove(batch->blocks, batch->blocks + verified, batch->count * sizeof *batch->blocks);
	return batch->count == 0 || lg_follower_take_batch(feeds_ledger ? &follower : &links, batch,
							   workers, error) == batch->count;
}

static bool is_expected(const struct lg_block *block, struct lg_error *error)
{
	int64_t height = block->header.height;

	if (height > delivery.to)
		return lg_fail(error, LG_EINVALID, "height %" PRId64 ": it was not asked for",
			       height);
	if (!suits_trusted(block, error))
		return false;
	return !lg_contradicts(&file_last, block->header.height, &block->hash) ||
	       lg_fail(error, LG_EINVALID,
		       "height %" PRId64 ": the block is not the one that the output ends with",
		       height);
}

static bool write_block(const struct lg_block *block)
{
	if (block->header.height < first_to_write)
		return true;
	lg_batch_frame_add(&output->buffer, lg_batch_frame_begin(&output->buffer, 0), block->bytes);
	checkpoint_add(block);
	written++;
	return lg_output_commit(output, &failure);
}

static bool pass_on(struct lg_batch *batch)
{
	uint16_t expected = 0;

	while (expected < batch->count && is_expected(&batch->blocks[expected], &refusal))
		expected++;
	batch->count = expected;
	size_t taken = lg_follower_take_batch(&follower, batch, workers, &refusal);
	for (size_t i = 0; i < taken; i++)
		if (!write_block(&batch->blocks[i]))
			return false;
	return refusal.code == LG_OK;
}

static void check_and_write(void)
{
	struct lg_span rest = delivery.frames;
	struct lg_frame frame = { 0 };
	struct lg_packet packet = { 0 };

	refusal.code = LG_OK;
	if (follower.height == 0)
		follower.hash = delivery.chain_id;
	/* With a choice of sources, a changed block must be caught before it is built upon. */
	if (order.source_count > 1)
		follower.signed_for = delivery.chain_id;
	while (rest.len > 0) {
		if (!lg_rule_holds(lg_frame_take(&rest, &frame), &refusal) ||
		    !decode_batch(&frame, &packet, &refusal))
			lg_error_locate(&refusal, "height %" PRId64, follower.height + 1);
		if (refusal.code != LG_OK || !pass_on(&packet.batch))
			break;
	}
	if (refusal.code == LG_OK && follower.height < delivery.from)
		lg_error_set(&refusal, LG_EINVALID, "height %" PRId64 ": its answer holds no block",
			     delivery.from);
	if (!lg_output_flush(output, &failure))
		return;
	checkpoint_save(follower.chain, false);
	cli_progress("blocks", (uint64_t)(follower.height - fetch_options.from + 1),
		     (uint64_t)LG_MAX(delivery.goal - fetch_options.from + 1, 0));
}

static void on_written(void)
{
	if (failure.code == LG_OK) {
		lg_fetch_settle(fetch, follower.height, refusal.code == LG_OK ? NULL : &refusal);
		return;
	}
	lg_fetch_stop(fetch);
	network_end();
}

static void on_delivery(const struct lg_fetch_delivery *next)
{
	delivery = *next;
	network_hand_over(check_and_write, on_written);
}

static void on_trouble(const struct lg_error *error)
{
	cli_warn("%s; %s", error->text,
		 order.source_count > 1 ? "the other sources take over" : "waiting for it");
}

static void on_ended(const struct lg_error *error)
{
	if (error != NULL)
		failure = *error;
	network_end();
}

/* A ledger must still be fed every block before the tip. */
static int64_t on_found_tip(int64_t height)
{
	first_to_write = LG_MAX(height, 1);
	if (follower.chain == NULL)
		follower = lg_follower_after(first_to_write - 1);
	fetch_options.from = follower.height + 1;
	return fetch_options.from;
}

static void start(uv_loop_t *loop)
{
	fetch = lg_fetch_start(loop, &fetch_options);
}

static void hang_up(void)
{
	lg_fetch_hang_up(fetch);
}

static void choose_first_height(const char *path)
{
	first_to_write = LG_MAX(cli_shared.heights.first, 1);
	if (file_first > 0) {
		if (cli_shared.heights.first > 0 &&
		    (first_to_write < file_first || first_to_write > file_last.height + 1))
			cli_usage_error("%s holds heights %" PRId64 " to %" PRId64
					", so it cannot go on from %" PRId64,
					path, file_first, file_last.height, first_to_write);
		first_to_write = file_last.height + 1;
		cli_say("%s: resuming after height %" PRId64, path, file_last.height);
	}
	if (restored_height > 0)
		cli_say("%s: blocks up to height %" PRId64
			" were verified before, and are unchanged",
			path, restored_height);
	if (follower.chain == NULL) {
		follower = lg_follower_after(first_to_write - 1);
		follower.hash = file_last.hash;
	}
}

static void say_how_far_checked(void)
{
	int64_t trusted = cli_shared.trusted.height;
	bool was_in_file = trusted >= file_first && trusted <= file_last.height;
	bool was_fetched = trusted >= fetch_options.from && trusted <= follower.height;

	if (trusted > 0 && !was_in_file && !was_fetched)
		cli_warn("--trusted was not checked: block %" PRId64 " is not among those fetched",
			 trusted);
	if (written == 0)
		cli_say("no block from height %" PRId64 " on", first_to_write);
	else
		cli_say("%" PRIu64 " block%s, heights %" PRId64 " to %" PRId64 ", tip %s: %s",
			written, cli_plural(written), first_to_write, follower.height,
			LG_HEX_SHORT(follower.hash),
			follower.chain != NULL
				? "verified"
				: "checked heights, parents and transaction roots; --genesis checks all");
}

static void fetch_all(void)
{
	static const struct lg_fetch_events events = { on_delivery, on_trouble, on_ended,
						       on_found_tip };

	output = resume_output(check_resumed);
	choose_first_height(order.path);
	fetch_options = (struct lg_fetch_options){ .sources = order.sources,
						   .source_count = order.source_count,
						   .events = &events,
						   .from = follower.height + 1,
						   .to = cli_shared.heights.last,
						   .follow = order.follow,
						   .retry = order.retry,
						   .from_tip = order.from_tip && file_first == 0,
						   .chain_id = cli_chain_id() };
	network_run(&(struct network_mode){ start, hang_up, order.follow ? output : NULL });
	if (failure.code == LG_OK) {
		checkpoint_save(follower.chain, true);
		say_how_far_checked();
	}
}

int fetch_blocks(void)
{
	struct lg_chain_options ledger = { .genesis = cli_genesis() };

	ledger.workers = workers = lg_workers_new(0);
	if (ledger.genesis != NULL) {
		ledger.snapshot = cli_snapshot();
		ledger.cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES);
		follower.chain = checkpoint_open(&ledger);
		if (follower.chain == NULL)
			follower.chain = lg_chain_new(&ledger, &failure);
		if (follower.chain == NULL)
			cli_exit(&failure);
		follower = lg_follower_verifying(follower.chain);
		restored_height = follower.height;
	}
	fetch_all();
	if (ledger.genesis != NULL) {
		lg_chain_free(follower.chain);
		lg_sigcache_free(ledger.cache);
	}
	lg_workers_free(workers);
	return finish_output(output, &failure);
}
