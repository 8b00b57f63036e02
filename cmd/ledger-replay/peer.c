/*
 * ledger-replay --peer: sends frames to a live node in their order, at the pace of a capture's
 * marks, and ends once the node has confirmed them all.
 */
#include <fcntl.h>

#include "base/memory.h"
#include "chain/verifier.h"
#include "cli/brakes.h"
#include "cli/peer.h"
#include "os/thread.h"
#include "replay.h"
#include "wire/packet.h"
#include "wire/signing.h"

static const char *peer_name;
static bool fast;
static double speed = 1; /* 0 to ignore the marks */
static uint64_t max_gap_ms = 10000;

const struct cli_option replay_peer_options[] = {
	{ "peer", &cli_text, &peer_name, .placeholder = "HOST:PORT",
	  .help = "send the frames to this node, and end once it has them all" },
	{ "speed", &cli_real, &speed, .placeholder = "X",
	  .help = "send a capture X times as fast as it was recorded" },
	{ "fast", &cli_flag, &fast, .help = "send a capture as fast as the peer allows" },
	{ "max-gap-millis", &cli_u64, &max_gap_ms,
	  .help = "shorten any longer pause in a capture to this" },
	{ 0 },
};

/* The filter: leaves out every frame for which the peer might charge us */

enum omission {
	OMIT_LINK,
	OMIT_NOT_LEDGER,
	OMIT_REQUEST,
	OMIT_OTHER_CHAIN,
	OMIT_UNKNOWN_CHAIN,
	OMIT_UNSERVABLE,
	OMISSIONS,
};

static struct {
	bool has_status;
	struct lg_status status;
	bool has_good_tx; /* in the present input; those after it are not checked */
	uint64_t omitted[OMISSIONS];
} filter;

static const struct {
	const char *member, *reason;
} omissions[OMISSIONS] = {
	[OMIT_LINK] = { "link",
			"hellos, pings, grants and peer lists belong to the link that was recorded" },
	[OMIT_NOT_LEDGER] = { "notLedger", "only the ledger's own frames are sent" },
	[OMIT_REQUEST] = { "request", "nobody would read the answer to a block request" },
	[OMIT_OTHER_CHAIN] = { "otherChain", "of another chain than the peer's, or badly signed" },
	[OMIT_UNKNOWN_CHAIN] = { "unknownChain",
				 "the peer sent no status, so they may be of another chain" },
	[OMIT_UNSERVABLE] = { "unservable",
			      "a status above the peer's height would have it ask us for blocks" },
};

/* Counts a frame that is left out. Always false. */
static bool omit(enum omission omission)
{
	filter.omitted[omission]++;
	return false;
}

/* A frame that passes is a ledger frame. */
static bool passes_type(uint16_t type)
{
	switch (lg_frame_spec(type).family) {
	case LG_FAMILY_LEDGER:
		return type != LG_FRAME_BLOCK_REQUEST || omit(OMIT_REQUEST);
	case LG_FAMILY_COMMON:
	case LG_FAMILY_CONTROL:
	case LG_FAMILY_MARK:
		return omit(OMIT_LINK);
	default:
		return omit(OMIT_NOT_LEDGER);
	}
}

/* A signature covers the chain id, so one good signature tells the chain. */
static bool is_signed_for(const struct lg_packet *packet, const struct lg_hash *chain_id)
{
	const struct lg_message *message = &packet->message;
	const struct lg_block *block = &message->decision;
	struct lg_signed item;

	if (packet->type == LG_FRAME_HEARTBEAT) {
		item = lg_heartbeat_signed(&packet->heartbeat, chain_id);
	} else if (message->kind == LG_BALLOT) {
		item = lg_ballot_signed(&message->ballot, chain_id);
	} else if (message->kind == LG_PROPOSAL) {
		item = lg_proposal_signed(&message->proposal, chain_id);
	} else if (block->certificate.count > 0) {
		struct lg_ballot precommit = lg_certificate_ballot(
			&block->certificate, 0, block->header.height, &block->hash);

		item = lg_ballot_signed(&precommit, chain_id);
	} else {
		return false;
	}
	return lg_verify(&item);
}

static bool is_of_chain(const struct lg_packet *packet)
{
	const struct lg_verifier verifier = { .chain_id = filter.status.chain_id };

	if (packet->type == LG_FRAME_STATUS)
		return lg_hash_equal(&packet->status.chain_id, &verifier.chain_id);
	if (packet->type != LG_FRAME_TRANSACTION)
		return is_signed_for(packet, &verifier.chain_id);
	if (packet->tx.kind == LG_TX_MINT)
		return true;
	/* One good transaction vouches for its file: checking all would be slow. */
	filter.has_good_tx = filter.has_good_tx || lg_verify_tx(&verifier, &packet->tx);
	return filter.has_good_tx;
}

static bool passes_packet(const struct lg_packet *packet)
{
	if (!filter.has_status)
		return packet->type == LG_FRAME_TRANSACTION || omit(OMIT_UNKNOWN_CHAIN);
	if (!is_of_chain(packet))
		return omit(OMIT_OTHER_CHAIN);
	return packet->type != LG_FRAME_STATUS || packet->status.height <= filter.status.height ||
	       omit(OMIT_UNSERVABLE);
}

/* The schedule: the frames to send, one at a time, each with the time at which it is due */

static struct {
	struct cli_words paths;
	size_t opened; /* of the paths */
	struct lg_input *input;
	bool can_stop; /* for a payment that looks wrong */
	/* A node takes no batch unasked, so the blocks of one are sent as decisions. */
	struct lg_packet batch;
	size_t blocks_done;
	struct lg_buf frame; /* the next to send, or empty */

	bool has_mark;
	int64_t mark_us;
	double elapsed_us; /* from the first mark to the last, with gaps capped */
	uint64_t origin_ms, capped_gaps;
} schedule;

static uv_loop_t loop;

static uint64_t loop_ms(void)
{
	return uv_now(&loop);
}

/* Every time is reckoned from the first mark, so a frame that leaves late delays no other. */
static void take_mark(const struct lg_frame *frame)
{
	int64_t time_us = lg_mark_decode(frame->body).time_us;
	double gap_us = (double)time_us - (double)schedule.mark_us;
	double max_gap_us = (double)max_gap_ms * 1000;

	if (schedule.has_mark) {
		schedule.capped_gaps += speed > 0 && gap_us > max_gap_us;
		schedule.elapsed_us += LG_MAX(0, LG_MIN(gap_us, max_gap_us));
	} else {
		schedule.origin_ms = loop_ms();
	}
	schedule.has_mark = true;
	schedule.mark_us = time_us;
}

static uint64_t due_time(void)
{
	if (speed == 0)
		return 0;
	return schedule.origin_ms +
	       (uint64_t)LG_MIN(schedule.elapsed_us / 1000 / speed, (double)UINT32_MAX);
}

static void put_next_block(void)
{
	struct lg_packet decision = { .type = LG_FRAME_CONSENSUS };

	decision.message.kind = LG_DECISION;
	decision.message.decision = schedule.batch.batch.blocks[schedule.blocks_done++];
	if (passes_packet(&decision))
		lg_put_message_frame(&schedule.frame, &decision.message);
}

/* The user has agreed to what files hold. --strict looks again, since a file may have grown. */
static bool is_unchecked(void)
{
	return !schedule.can_stop || cli_is_strict() || !lg_input_is_file(schedule.input);
}

static bool take_item(const struct lg_input_item *item, struct lg_error *error)
{
	struct lg_packet packet;

	if (item->frame.type == LG_FRAME_MARK) {
		take_mark(&item->frame);
		return true;
	}
	if (!item->first || !passes_type(item->frame.type))
		return true;
	if (!lg_rule_holds(lg_packet_decode(&item->frame, &packet), error)) {
		lg_input_locate(schedule.input, error);
		return false;
	}
	if (packet.type == LG_FRAME_BLOCK_BATCH) {
		schedule.batch = packet;
		schedule.blocks_done = 0;
	} else if (passes_packet(&packet)) {
		lg_put_span(&schedule.frame, item->bytes);
		if (packet.type == LG_FRAME_TRANSACTION && is_unchecked())
			replay_check_payment(&packet.tx);
	}
	return true;
}

static enum lg_input_result read_item(struct lg_input_item *item, struct lg_error *error)
{
	enum lg_input_result result =
		schedule.input != NULL ? lg_input_try(schedule.input, item, error) : LG_INPUT_END;

	while (result == LG_INPUT_END && schedule.opened < schedule.paths.count) {
		lg_input_free(schedule.input);
		schedule.input = lg_input_open(schedule.paths.items[schedule.opened++], error);
		if (schedule.input == NULL)
			return LG_INPUT_FAILED;
		filter.has_good_tx = false;
		result = lg_input_try(schedule.input, item, error);
	}
	return result;
}

/* Never waits: after LG_INPUT_AGAIN poll `input`. With LG_INPUT_ITEM `frame` is filled. */
static enum lg_input_result next_frame(struct lg_error *error)
{
	enum lg_input_result result = LG_INPUT_ITEM;
	struct lg_input_item item;

	while (schedule.frame.len == 0 && result == LG_INPUT_ITEM) {
		if (schedule.blocks_done < schedule.batch.batch.count)
			put_next_block();
		else if ((result = read_item(&item, error)) == LG_INPUT_ITEM &&
			 !take_item(&item, error))
			result = LG_INPUT_FAILED;
	}
	return result;
}

/* Sending */

static struct {
	struct lg_client *client;
	uint32_t timeout_ms;
	enum { AWAITING_STATUS, SENDING, ASKING, CONFIRMING } phase;
	uint64_t deadline_ms; /* for the status, or for the peer to take what waits */
	uv_poll_t *input_poll;
	uv_work_t question;
	struct lg_error refusal; /* the question's until it is answered */

	uint64_t sent;
	struct lg_error input_failure, peer_failure;
} run;

static void free_handle(uv_handle_t *handle)
{
	free(handle);
}

static void stop_polling(void)
{
	if (run.input_poll != NULL)
		uv_close((uv_handle_t *)run.input_poll, free_handle);
	run.input_poll = NULL;
}

static void on_input(uv_poll_t *poll, int status, int events)
{
	(void)poll, (void)status, (void)events;
	stop_polling();
	lg_client_wake(run.client);
}

/* libuv makes the descriptor non-blocking, which others who share it do not expect. */
static void await_input(void)
{
	int fd = lg_input_fd(schedule.input);
	int flags = fcntl(fd, F_GETFL);

	run.input_poll = LG_NEW(uv_poll_t);
	if (uv_poll_init(&loop, run.input_poll, fd) != 0) {
		free(run.input_poll);
		run.input_poll = NULL;
		lg_client_alarm(run.client, loop_ms());
		return;
	}
	fcntl(fd, F_SETFL, flags);
	uv_poll_start(run.input_poll, UV_READABLE, on_input);
}

static void finish(void)
{
	stop_polling();
	lg_client_free(run.client);
	run.client = NULL;
}

static void expect_progress(void)
{
	run.deadline_ms = loop_ms() + (uint64_t)CLI_STALL_FACTOR * run.timeout_ms;
	lg_client_alarm(run.client, run.deadline_ms);
}

static void confirm(void)
{
	run.phase = CONFIRMING;
	lg_link_confirm(lg_client_link(run.client));
	lg_client_wake(run.client);
	expect_progress();
}

/* It runs off the loop, which must keep the link alive while the user thinks. */
static void ask(uv_work_t *question)
{
	struct lg_error error;
	(void)question;

	if (!replay_pass_doubts(run.sent > 0, &error))
		run.refusal = error;
}

static void on_answer(uv_work_t *question, int status)
{
	(void)question, (void)status;
	run.input_failure = run.refusal;
	if (run.client == NULL)
		return;
	run.phase = SENDING;
	if (run.refusal.code != LG_OK)
		confirm();
	else
		lg_client_wake(run.client);
}

/* What came before a bad frame is delivered all the same. */
static void send_next(void)
{
	enum lg_input_result result = next_frame(&run.input_failure);

	if (result == LG_INPUT_AGAIN) {
		await_input();
	} else if (result != LG_INPUT_ITEM) {
		confirm();
	} else if (schedule.can_stop && cli_has_doubts()) {
		run.phase = ASKING;
		uv_queue_work(&loop, &run.question, ask, on_answer);
	} else if (due_time() > loop_ms()) {
		lg_client_alarm(run.client, due_time());
	} else {
		lg_client_send(run.client, &schedule.frame);
		cli_progress("frames", ++run.sent, 0);
		expect_progress();
	}
}

/* One frame is queued at a time, so that the link's lanes cannot change the order. */
static void on_turn(void *context)
{
	struct lg_link *link = lg_client_link(run.client);
	(void)context;

	if (run.phase == ASKING)
		return;
	if (run.phase == AWAITING_STATUS) {
		if (!filter.has_status && loop_ms() < run.deadline_ms)
			return;
		if (!filter.has_status)
			cli_warn("%s: it sent no status; its ledger may not be running", peer_name);
		run.phase = SENDING;
		expect_progress();
	}
	if (run.phase == SENDING && lg_link_waiting(link, LG_KINDS) == 0) {
		expect_progress();
		if (run.input_poll == NULL)
			send_next();
	} else if (lg_link_is_confirmed(link)) {
		finish();
	} else if (loop_ms() >= run.deadline_ms) {
		lg_error_set(&run.peer_failure, LG_EUNREACHABLE, "it has taken nothing for %g s",
			     CLI_STALL_FACTOR * run.timeout_ms / 1000.0);
		finish();
	}
}

static void on_ready(void *context)
{
	(void)context;
	run.deadline_ms = loop_ms() + run.timeout_ms / 2;
	lg_client_alarm(run.client, run.deadline_ms);
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct lg_status status;
	(void)context;

	if (in->frame.type == LG_FRAME_STATUS &&
	    lg_status_decode(in->frame.body, &status) == LG_VALID) {
		filter.status = status;
		filter.has_status = true;
	}
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	(void)context, (void)cause;
	run.peer_failure = *error;
	finish();
}

static void print_json(void)
{
	const struct lg_error *failure =
		run.peer_failure.code != LG_OK ? &run.peer_failure : &run.input_failure;
	struct lg_json json = cli_json_begin();

	lg_json_string(&json, "peer", peer_name);
	lg_json_uint(&json, "sent", run.sent);
	lg_json_bool(&json, "received", run.peer_failure.code == LG_OK);
	lg_json_object(&json, "leftOut");
	for (enum omission omission = 0; omission < OMISSIONS; omission++)
		lg_json_uint(&json, omissions[omission].member, filter.omitted[omission]);
	lg_json_object_end(&json);
	lg_json_uint(&json, "shortenedPauses", schedule.capped_gaps);
	if (failure->code != LG_OK)
		lg_json_string(&json, "error", failure->text);
	cli_json_end(&json);
}

static int report(void)
{
	for (enum omission omission = 0; omission < OMISSIONS; omission++)
		if (filter.omitted[omission] > 0)
			cli_say("left out %" PRIu64 " frame%s: %s", filter.omitted[omission],
				cli_plural(filter.omitted[omission]), omissions[omission].reason);
	if (schedule.capped_gaps > 0)
		cli_say("shortened %" PRIu64 " pause%s to %" PRIu64 " ms", schedule.capped_gaps,
			cli_plural(schedule.capped_gaps), max_gap_ms);
	if (run.peer_failure.code != LG_OK) {
		cli_say("%s: %s%s", peer_name, run.peer_failure.text,
			run.sent > 0 ? "; not all that was sent may have arrived" : "");
		return CLI_REFUSED;
	}
	cli_say("%s has received %" PRIu64 " frame%s", peer_name, run.sent, cli_plural(run.sent));
	if (run.input_failure.code != LG_OK)
		return cli_fail(&run.input_failure);
	return run.sent == 0 && filter.omitted[OMIT_OTHER_CHAIN] > 0 ? CLI_REFUSED : CLI_DONE;
}

int replay_to_peer(struct cli_words paths)
{
	static const struct lg_client_events events = {
		.ready = on_ready, .frame = on_frame, .turn = on_turn, .closed = on_closed
	};
	struct lg_client_options options = cli_client_options(peer_name);

	cli_refuse_together("speed", "fast");
	if (fast)
		speed = 0;
	schedule.paths = cli_input_paths(paths);
	schedule.can_stop = cli_can_stop();
	if (!replay_check_files(schedule.paths, &run.input_failure)) {
		if (as_json)
			print_json();
		return cli_fail(&run.input_failure);
	}
	schedule.input = cli_open_input(schedule.paths.items[schedule.opened++]);
	options.events = &events;
	run.timeout_ms = options.timeout_ms;
	lg_loop_init(&loop);
	run.client = lg_client_dial(&loop, &options);
	uv_run(&loop, UV_RUN_DEFAULT);
	lg_input_free(schedule.input);
	if (as_json)
		print_json();
	return report();
}
