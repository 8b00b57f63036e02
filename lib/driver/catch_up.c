#include "driver/catch_up.h"

#include <stdio.h>

#include "base/memory.h"

/* Small blocks need many requests to keep a step busy. Of full ones, about six batches fit. */
#define WINDOW 32
#define WINDOW_BYTES (16 * LG_MIB)
#define MAX_HELD_BYTES (40 * LG_MIB)
/* Votes get their turn after about this many signatures. */
#define SIGNATURES_PER_STEP 2048

struct lg_catch_up lg_catch_up_of(struct lg_supervisor *supervisor, struct lg_roster *roster)
{
	const struct lg_driver_options *options = supervisor->options;
	const struct lg_chain *chain = lg_ledger_chain(supervisor->setup.ledger);
	struct lg_sync_options sync = { .window = WINDOW,
					.last_height = INT64_MAX,
					.window_bytes = WINDOW_BYTES,
					.max_bytes = MAX_HELD_BYTES,
					.status_ms = options->status_ms,
					.timeout_ms = options->request_timeout_ms,
					.tick_ms = options->tick_ms };

	return (struct lg_catch_up){ lg_sync_new(&sync), supervisor, roster,
				     lg_chain_verifier(chain), .tip = lg_chain_tip(chain) };
}

void lg_catch_up_free(struct lg_catch_up *catch_up)
{
	lg_sync_free(catch_up->sync);
}

void lg_catch_up_list_peers(struct lg_catch_up *catch_up, uint64_t now_ms)
{
	struct lg_sync_peer *peers = lg_alloc(catch_up->roster->count, sizeof *peers);

	for (size_t i = 0; i < catch_up->roster->count; i++) {
		const struct lg_peer_view *view = &catch_up->roster->peers[i].view;

		peers[i] = (struct lg_sync_peer){
			.id = view->name.id,
			.key = view->name.key,
			.stream = view->stream,
			.tie_break = catch_up->roster->peers[i].tag,
			.dialled = view->dialled,
			.pipelined = view->has_grants,
			.room = SIZE_MAX,
			.max_blocks = LG_BATCH_MAX_BLOCKS,
			.poll_ms = LG_NEVER,
			.unread_ms = lg_peer_unread_ms(view, now_ms),
		};
	}
	lg_sync_set_peers(catch_up->sync, peers, catch_up->roster->count);
	free(peers);
}

static void blame(struct lg_catch_up *catch_up, struct lg_peer_id peer, uint32_t charge,
		  const char *cause, uint64_t now_ms)
{
	lg_outbound_charge(catch_up->roster->outbound, &peer, charge, cause);
	lg_sync_blame(catch_up->sync, peer, now_ms);
}

void lg_catch_up_take_batch(struct lg_catch_up *catch_up, const struct lg_item *item,
			    uint64_t now_ms)
{
	struct lg_frame frame = lg_frame_of(lg_blob_span(item->frame));
	const struct lg_sync_request *request =
		lg_sync_find(catch_up->sync, item->stream, lg_batch_frame_id(&frame));
	struct lg_packet packet;

	if (request == NULL)
		return;
	if (lg_packet_decode(&frame, &packet) != LG_VALID) {
		lg_outbound_add(
			catch_up->roster->outbound,
			(struct lg_order){ LG_ORDER_HANG_UP, item->stream,
					   .reason = lg_strdup("it sent a malformed batch") });
		lg_sync_fail(catch_up->sync, request->id);
	} else if (packet.batch.count == 0) {
		blame(catch_up, request->peer.id, LG_CHARGE_EMPTY_BATCH, "an empty batch", now_ms);
	} else if (packet.batch.blocks[0].header.height != request->from) {
		blame(catch_up, request->peer.id, LG_CHARGE_WRONG_BLOCK,
		      "a batch that starts at another height than asked", now_ms);
	} else {
		lg_sync_answer(catch_up->sync, request->id, item->frame, &packet.batch,
			       packet.batch.count, catch_up->tip->height, now_ms);
	}
}

static void reject_block(struct lg_catch_up *catch_up, const struct lg_sync_request *answer,
			 const char *fault, uint64_t now_ms)
{
	struct lg_peer_id peer = answer->peer.id;
	char cause[160];

	snprintf(cause, sizeof cause, "a wrong block of height %" PRId64 " (%s)",
		 answer->from + answer->applied, fault);
	catch_up->blocks_ahead = 0;
	lg_sync_release(catch_up->sync, now_ms);
	blame(catch_up, peer, LG_CHARGE_WRONG_BLOCK, cause, now_ms);
}

/* Takes the answer's next block. True if that has raised the tip. */
static bool take_block(struct lg_catch_up *catch_up, const struct lg_sync_request *answer,
		       const struct lg_block *block, struct lg_now now)
{
	struct lg_supervisor *supervisor = catch_up->supervisor;
	enum lg_fork_finding finding =
		lg_supervisor_check_block(supervisor, block, &answer->peer.id, now.ms);
	enum lg_rule rule = LG_VALID;
	struct lg_error error;

	if (supervisor->replica == NULL)
		return false;
	if (finding == LG_FOUND_CONFLICT ||
	    block->header.height != answer->from + answer->applied) {
		reject_block(catch_up, answer, "not the one that belongs there", now.ms);
		return false;
	}
	if (finding == LG_FOUND_NEW &&
	    !lg_replica_catch_up(supervisor->replica, block, now, &rule, &error)) {
		lg_supervisor_failed(supervisor, &error, &answer->peer.id, now.ms);
		return false;
	}
	if (rule != LG_VALID) {
		reject_block(catch_up, answer, lg_rule_name(rule), now.ms);
		return false;
	}
	if (finding == LG_FOUND_NEW)
		lg_roster_note_block(catch_up->roster,
				     (struct lg_peer_name){ answer->peer.id, answer->peer.key },
				     block->header.height);
	lg_sync_applied(catch_up->sync, finding == LG_FOUND_NEW);
	return finding == LG_FOUND_NEW;
}

/* Checks the signatures of the next blocks that have come, as far as this step's budget goes. */
static void look_ahead(struct lg_catch_up *catch_up, const struct lg_sync_request *answer)
{
	struct lg_block *blocks = NULL;
	size_t count = 0, capacity = 0;

	for (; answer != NULL; answer = lg_sync_following(catch_up->sync, answer)) {
		for (int64_t i = answer->applied;
		     i < answer->count && catch_up->signatures < SIGNATURES_PER_STEP; i++) {
			const struct lg_block *block = &answer->batch->blocks[i];

			LG_GROW(blocks, capacity, count + 1);
			blocks[count++] = *block;
			catch_up->signatures += 1U + block->tx_count + block->certificate.count +
						block->last_commit.count;
		}
	}
	catch_up->blocks_ahead = count;
	lg_look_ahead(catch_up->verifier, blocks, count);
	free(blocks);
}

const struct lg_block *lg_catch_up_commit_next(struct lg_catch_up *catch_up, struct lg_now now)
{
	const struct lg_sync_request *answer;

	while (catch_up->supervisor->replica != NULL &&
	       (answer = lg_sync_next(catch_up->sync, catch_up->tip->height)) != NULL) {
		if (answer->applied == answer->count) {
			lg_sync_release(catch_up->sync, now.ms);
			continue;
		}
		if (catch_up->blocks_ahead == 0 && catch_up->signatures >= SIGNATURES_PER_STEP)
			break;
		if (catch_up->blocks_ahead == 0)
			look_ahead(catch_up, answer);
		catch_up->blocks_ahead--;

		const struct lg_block *block = &answer->batch->blocks[answer->applied];

		if (take_block(catch_up, answer, block, now))
			return block;
	}
	catch_up->signatures = 0;
	catch_up->blocks_ahead = 0;
	return NULL;
}

static void send_request(struct lg_catch_up *catch_up, const struct lg_sync_request *request)
{
	struct lg_buf buf = { 0 };

	lg_put_block_request_frame(
		&buf, request->id,
		&(struct lg_block_request){ request->from, (int32_t)request->count });
	lg_outbound_send_buf(catch_up->roster->outbound, request->peer.stream, &buf);
}

void lg_catch_up_ask(struct lg_catch_up *catch_up, uint64_t now_ms)
{
	for (;;) {
		struct lg_sync_todo todo =
			lg_sync_step(catch_up->sync, catch_up->tip->height, now_ms);
		const struct lg_sync_request *request = &todo.request;

		if (todo.action == LG_SYNC_WAIT)
			return;
		if (todo.action == LG_SYNC_ASK)
			send_request(catch_up, request);
		else if (todo.action == LG_SYNC_CANCEL)
			lg_outbound_add(catch_up->roster->outbound,
					(struct lg_order){ LG_ORDER_CANCEL, request->peer.stream,
							   .request_id = request->id });
		else if (todo.action == LG_SYNC_SILENT)
			lg_log(catch_up->supervisor->log, LG_WARN,
			       "peer %s did not answer a request for blocks, and is doubted for "
			       "%" PRIu64 " s",
			       lg_peer_id_text(&request->peer.id).text, todo.ms / 1000);
	}
}

void lg_catch_up_abandon(struct lg_catch_up *catch_up, uint64_t now_ms)
{
	lg_sync_abandon(catch_up->sync);
	lg_catch_up_ask(catch_up, now_ms);
}
