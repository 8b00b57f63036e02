/* Does for a node what the sync scheduler decides: sends its requests, and commits the answers. */
#include <stdio.h>

#include "base/memory.h"
#include "driver/core.h"

#define WINDOW 8
/* Votes get their turn after about this many signatures. */
#define SIGNATURES_PER_STEP 2048

struct lg_sync *lg_catch_up_scheduler(const struct lg_driver_options *options)
{
	return lg_sync_new(&(struct lg_sync_options){ .window = WINDOW,
						      .last_height = INT64_MAX,
						      .status_ms = options->status_ms,
						      .timeout_ms = options->request_timeout_ms,
						      .tick_ms = options->tick_ms });
}

void lg_catch_up_list_peers(struct lg_driver *driver)
{
	struct lg_sync_peer *peers = lg_alloc(driver->roster.count, sizeof *peers);

	for (size_t i = 0; i < driver->roster.count; i++) {
		const struct lg_peer_view *view = &driver->roster.peers[i].view;

		peers[i] = (struct lg_sync_peer){
			.id = view->id,
			.stream = view->stream,
			.tie_break = driver->roster.peers[i].tag,
			.dialled = view->dialled,
			.pipelined = view->has_grants,
			.room = SIZE_MAX,
			.max_blocks = LG_BATCH_MAX_BLOCKS,
			.poll_ms = LG_NEVER,
			.unread_ms = lg_peer_unread_ms(view, driver->now.ms),
		};
	}
	lg_sync_set_peers(driver->sync, peers, driver->roster.count);
	free(peers);
}

static void blame(struct lg_driver *driver, struct lg_peer_id peer, uint32_t charge,
		  const char *cause)
{
	lg_outbound_charge(&driver->outbound, &peer, charge, cause);
	lg_sync_blame(driver->sync, peer, driver->now.ms);
}

void lg_catch_up_take_batch(struct lg_driver *driver, const struct lg_item *item)
{
	struct lg_frame frame = lg_frame_of(lg_blob_span(item->frame));
	const struct lg_sync_request *request =
		lg_sync_find(driver->sync, item->stream, lg_batch_frame_id(&frame));
	struct lg_packet packet;

	if (request == NULL)
		return;
	if (lg_packet_decode(&frame, &packet) != LG_VALID) {
		lg_outbound_add(
			&driver->outbound,
			(struct lg_order){ LG_ORDER_HANG_UP, item->stream,
					   .reason = lg_strdup("it sent a malformed batch") });
		lg_sync_fail(driver->sync, request->id);
	} else if (packet.batch.count == 0) {
		blame(driver, request->peer.id, LG_CHARGE_EMPTY_BATCH, "an empty batch");
	} else if (packet.batch.blocks[0].header.height != request->from) {
		blame(driver, request->peer.id, LG_CHARGE_WRONG_BLOCK,
		      "a batch that starts at another height than asked");
	} else {
		lg_sync_answer(driver->sync, request->id, item->frame, &packet.batch,
			       packet.batch.count, driver->tip->height, driver->now.ms);
	}
}

/* False if the answer is gone, because the block was wrong or the replica has failed. */
static bool commit_block(struct lg_driver *driver, const struct lg_sync_request *answer)
{
	const struct lg_block *block = &answer->batch->blocks[answer->applied];
	int64_t height = answer->from + answer->applied;
	struct lg_peer_id peer = answer->peer.id;
	enum lg_guarded guarded = lg_guard_block(driver, block);
	enum lg_rule rule = LG_VALID;
	struct lg_error error;
	char cause[160];

	if (guarded == LG_GUARD_STOPPED)
		return false;

	bool belongs = guarded != LG_GUARD_CONFLICT && block->header.height == height;

	if (belongs && guarded == LG_GUARD_NEW &&
	    !lg_replica_catch_up(driver->replica, block, driver->now, &rule, &error)) {
		lg_supervisor_failed(driver, &error, &peer);
		return false;
	}
	if (belongs && rule == LG_VALID) {
		if (guarded == LG_GUARD_NEW)
			lg_driver_committed(driver, block);
		lg_sync_applied(driver->sync, guarded == LG_GUARD_NEW);
		return true;
	}
	snprintf(cause, sizeof cause, "a wrong block of height %" PRId64 " (%s)", height,
		 belongs ? lg_rule_name(rule) : "not the one that belongs there");
	lg_sync_release(driver->sync, driver->now.ms);
	blame(driver, peer, LG_CHARGE_WRONG_BLOCK, cause);
	return false;
}

/* Commits blocks of the answer until they pass the budget, and returns the signatures they held. */
static size_t commit_some(struct lg_driver *driver, const struct lg_sync_request *answer,
			  size_t budget)
{
	const struct lg_block *blocks = answer->batch->blocks;
	int64_t end = answer->applied;
	size_t signatures = 0;

	for (; end < answer->count && signatures < budget; end++)
		signatures += 1U + blocks[end].tx_count + blocks[end].certificate.count +
			      blocks[end].last_commit.count;
	lg_look_ahead(lg_chain_verifier(driver->chain), &blocks[answer->applied],
		      (size_t)(end - answer->applied));
	while (answer->applied < end)
		if (!commit_block(driver, answer))
			return signatures;
	if (answer->applied == answer->count)
		lg_sync_release(driver->sync, driver->now.ms);
	return signatures;
}

static void send_request(struct lg_driver *driver, const struct lg_sync_request *request)
{
	struct lg_buf buf = { 0 };

	lg_put_block_request_frame(
		&buf, request->id,
		&(struct lg_block_request){ request->from, (int32_t)request->count });
	lg_outbound_send_buf(&driver->outbound, request->peer.stream, &buf);
}

static void follow_scheduler(struct lg_driver *driver)
{
	for (;;) {
		struct lg_sync_todo todo =
			lg_sync_step(driver->sync, driver->tip->height, driver->now.ms);
		const struct lg_sync_request *request = &todo.request;

		if (todo.action == LG_SYNC_WAIT)
			return;
		if (todo.action == LG_SYNC_ASK)
			send_request(driver, request);
		else if (todo.action == LG_SYNC_CANCEL)
			lg_outbound_add(&driver->outbound,
					(struct lg_order){ LG_ORDER_CANCEL, request->peer.stream,
							   .request_id = request->id });
		else if (todo.action == LG_SYNC_SILENT)
			lg_log(driver->log, LG_WARN,
			       "peer %s did not answer a request for blocks, and is doubted for "
			       "%" PRIu64 " s",
			       lg_peer_id_text(&request->peer.id).text, todo.ms / 1000);
	}
}

void lg_catch_up_abandon(struct lg_driver *driver)
{
	lg_sync_abandon(driver->sync);
	follow_scheduler(driver);
}

void lg_catch_up_consider(struct lg_driver *driver, int64_t lead)
{
	if (driver->replica != NULL)
		lg_sync_begin(driver->sync, driver->tip->height, lead, driver->now.ms);
}

void lg_catch_up_step(struct lg_driver *driver)
{
	const struct lg_sync_request *answer;
	struct lg_error error;

	if (!lg_sync_is_active(driver->sync))
		return;
	for (size_t spent = 0; spent < SIGNATURES_PER_STEP &&
			       (answer = lg_sync_next(driver->sync, driver->tip->height)) != NULL;)
		spent += commit_some(driver, answer, SIGNATURES_PER_STEP - spent);
	if (driver->replica == NULL)
		return;
	lg_driver_settle(driver, &(struct lg_effects){ 0 }, 0);
	follow_scheduler(driver);

	struct lg_sync_state state =
		lg_sync_state(driver->sync, driver->tip->height, driver->now.ms);
	int64_t gained = driver->tip->height - state.began_at;

	/* Peers work on the next requests while we wait for the disk. */
	lg_handover_give(driver->handover, &driver->outbound);
	if (!state.has_next && driver->replica != NULL &&
	    !lg_replica_resume(driver->replica, &error))
		lg_supervisor_failed(driver, &error, NULL);
	if (!state.active && gained > 0)
		lg_log(driver->log, gained >= LG_BATCH_MAX_BLOCKS ? LG_INFO : LG_DEBUG,
		       "synced from height %" PRId64 " to %" PRId64, state.began_at,
		       state.began_at + gained);
	lg_promotion_check(driver);
	if (!state.active)
		lg_catch_up_consider(driver, 2);
}
