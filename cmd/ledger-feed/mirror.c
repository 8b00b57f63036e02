/* import and pull, which bring another author's feed into a directory. */
#include "base/text.h"
#include "cli/peer.h"
#include "commands.h"
#include "feed/puller.h"
#include "feed/server.h"
#include "os/signals.h"
#include "os/thread.h"
#include "wire/control.h"

static struct lg_feed_selection selection = { .max_blob = LG_FEED_MAX_BLOB };
static bool restores, json;

static struct lg_feed_store *open_mirror(void)
{
	const struct lg_feed_key *author = feed_needed_author();
	struct lg_feed_store *store = feed_open_own();
	const struct lg_feed_key *held = &lg_feed_store_summary(store)->author;

	if (held->kind != 0 && !lg_feed_store_is_by(store, author))
		cli_usage_error("%s: wrong author: it keeps the feed of %s", feed_directory,
				lg_feed_key_text(held).text);
	selection.author = *author;
	selection.source = restores ? LG_FROM_RESTORING : LG_FROM_PEER;
	return store;
}

static void print_result(const struct lg_feed_summary *feed, const struct lg_pull_result *result)
{
	if (!json) {
		cli_print("took %" PRIu64 " entries and fetched %" PRIu64
			  " blobs; the head is entry %" PRIu64 "\n",
			  result->entries, result->blobs, feed->head.self.seqno);
		return;
	}
	struct lg_json out = cli_json_begin();

	if (feed->author.kind != 0)
		lg_json_string(&out, "author", lg_feed_key_text(&feed->author).text);
	lg_json_uint(&out, "head", feed->head.self.seqno);
	lg_json_uint(&out, "entries", result->entries);
	lg_json_uint(&out, "blobs", result->blobs);
	lg_json_uint(&out, "missingBlobs", result->missing_blobs);
	lg_json_uint(&out, "oversizedBlobs", result->oversized_blobs);
	if (feed->fork != 0)
		lg_json_uint(&out, "fork", feed->fork);
	cli_json_end(&out);
}

/* Syncs, reports and closes. Entries that were taken before a failure are kept. */
static int conclude(struct lg_feed_store *store, const struct lg_pull_result *result, bool sound,
		    struct lg_error *error)
{
	const struct lg_feed_summary *feed = lg_feed_store_summary(store);

	if (lg_feed_store_sync(store, error))
		print_result(feed, result);
	else
		sound = false;
	if (sound && feed->fork != 0)
		sound = lg_fail(error, LG_EINVALID,
				"the feed forks at entry %" PRIu64
				": its key signed two histories; %s keeps the proof",
				feed->fork, feed_directory);
	lg_feed_store_close(store);
	return sound ? CLI_DONE : cli_fail(error);
}

/* Import */

static struct lg_pull_result imported;

static bool may_begin_with(const struct lg_feed_cap *cap, const struct lg_feed_message *message)
{
	struct lg_same_as voucher;

	if (message->type == LG_FRAME_FEED_FORK)
		return lg_feed_key_equal(&message->fork[0].author, &selection.author);
	return lg_feed_key_equal(&message->entry.author, &selection.author) ||
	       (lg_payload_proves_same_as(&message->entry, message->payload, cap, &voucher) &&
		lg_feed_key_equal(&voucher.key, &selection.author));
}

static bool import_frame(void *store, const struct lg_input_item *item, struct lg_error *error)
{
	const struct lg_feed_summary *feed = lg_feed_store_summary(store);
	struct lg_feed_message message;

	if (item->frame.type != LG_FRAME_FEED_ENTRY && item->frame.type != LG_FRAME_FEED_FORK)
		return lg_fail(error, LG_EINVALID, "a %s frame has no place in a feed",
			       lg_frame_spec(item->frame.type).name);
	if (!lg_feed_message_decode(&item->frame, &message, error))
		return false;
	if (feed->author.kind == 0 && !may_begin_with(&feed->cap, &message))
		return lg_fail(error, LG_EINVALID,
			       "wrong author or cap: it is not by that key, nor vouched for by it");
	if (message.type == LG_FRAME_FEED_FORK)
		return lg_feed_store_take_proof(store, message.fork, error);
	enum lg_entry_verdict entry_verdict = lg_feed_store_take(
		store, &message.entry, &message.payload, selection.source, error);

	imported.entries += entry_verdict == LG_ENTRY_NEW;
	cli_progress("entries", imported.entries, 0);
	return (entry_verdict != LG_ENTRY_REFUSED && entry_verdict != LG_ENTRY_UNLINKED) ||
	       lg_fail_in(error, "entry %" PRIu64, message.entry.self.seqno);
}

static int import(struct cli_words operands)
{
	struct lg_feed_store *store = open_mirror();
	struct lg_error error;
	bool sound = cli_read_frames(operands, import_frame, store, &error);

	return conclude(store, &imported, sound, &error);
}

/* Pull */

#define SYNC_MS 250

/* One pull over QUIC. */
static struct {
	struct lg_feed_store *store;
	uv_loop_t loop;
	uv_poll_t stop;		  /* a signal ends the pull as if it were done */
	struct lg_client *client; /* NULL once it is over */
	struct lg_feed_puller *puller;
	struct lg_feed_server *server;
	uint64_t patience_ms, progress_ms, synced_ms;
	bool awaits_confirmation;
	struct lg_error failure;
} run;

static void hang_up(void)
{
	lg_client_free(run.client);
	run.client = NULL;
	uv_close((uv_handle_t *)&run.stop, NULL);
}

static void on_stop(uv_poll_t *poll, int status, int events)
{
	(void)poll, (void)status, (void)events;
	hang_up();
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	(void)context, (void)cause;
	run.failure = *error;
	hang_up();
}

static void on_ready(void *context)
{
	(void)context;
	run.progress_ms = uv_now(&run.loop);
	if (lg_link_has(lg_client_link(run.client), LG_FEATURE_FEEDS))
		return;
	lg_error_set(&run.failure, LG_EUNREACHABLE,
		     "it serves no feeds; a node does under --journal or --mirror");
	hang_up();
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct lg_feed_message message;
	struct lg_error error;

	if (lg_frame_spec(in->frame.type).family != LG_FAMILY_FEED)
		return;
	if (!lg_feed_message_decode(&in->frame, &message, &error) ||
	    !lg_feed_server_receive(run.server, &message, &error) ||
	    !lg_feed_puller_receive(run.puller, &message, &error))
		on_closed(context, LG_QUIC_BROKEN, &error);
}

/* Sets the next alarm, and syncs the store now and then. Fails if the pull has stalled. */
static bool keep_up(enum lg_pull_state state)
{
	uint64_t now_ms = uv_now(&run.loop);

	if (lg_feed_puller_take_progress(run.puller) || state != LG_PULL_WAITING)
		run.progress_ms = now_ms;
	if (now_ms - run.progress_ms > run.patience_ms)
		return lg_fail(&run.failure, LG_EUNREACHABLE, "it has not answered for %g s",
			       (double)run.patience_ms / 1000);
	lg_client_alarm(run.client, state == LG_PULL_WORKING ? now_ms : now_ms + SYNC_MS);
	if (now_ms - run.synced_ms < SYNC_MS)
		return true;
	run.synced_ms = now_ms;
	return lg_feed_store_sync(run.store, &run.failure);
}

static void on_turn(void *context)
{
	struct lg_link *link = lg_client_link(run.client);
	struct lg_buf frame = { 0 };
	(void)context;

	while (lg_feed_server_next(run.server, &frame))
		lg_client_send(run.client, &frame);
	enum lg_pull_state state = lg_feed_puller_step(run.puller, &frame);

	if (frame.len > 0) {
		/* Our proof of a fork must have arrived before we hang up. */
		bool is_proof = lg_frame_of(lg_buf_span(&frame)).type == LG_FRAME_FEED_FORK;

		lg_client_send(run.client, &frame);
		run.awaits_confirmation |= is_proof;
		if (is_proof)
			lg_link_confirm(link);
	}
	if (state == LG_PULL_FINISHED && run.awaits_confirmation && !lg_link_is_confirmed(link))
		state = LG_PULL_WAITING;
	cli_progress("entries", lg_feed_puller_result(run.puller)->entries, 0);
	if (state == LG_PULL_FINISHED || !keep_up(state))
		hang_up();
}

static bool run_pull(struct lg_client_options peer, struct lg_pull_result *result)
{
	static const struct lg_client_events events = {
		.ready = on_ready, .frame = on_frame, .turn = on_turn, .closed = on_closed
	};
	/* A mirror asks every peer for its feed, and must hear that we offer none. */
	static const struct lg_feed_set no_feeds;
	uint64_t last_request = 0;

	lg_loop_init(&run.loop);
	if (uv_poll_init(&run.loop, &run.stop, lg_signals_catch()) != 0)
		return lg_fail(&run.failure, LG_EIO, "cannot watch for signals");
	uv_poll_start(&run.stop, UV_READABLE, on_stop);
	run.puller = lg_feed_puller_new(run.store, &selection, &last_request);
	run.server = lg_feed_server_new(&no_feeds);
	run.patience_ms = (uint64_t)CLI_STALL_FACTOR * peer.timeout_ms;
	peer.events = &events;
	peer.features = LG_FEATURE_FEEDS;
	peer.wants_no_transactions = true;
	run.client = lg_client_dial(&run.loop, &peer);
	uv_run(&run.loop, UV_RUN_DEFAULT);

	*result = *lg_feed_puller_result(run.puller);
	lg_feed_puller_free(run.puller, NULL);
	lg_feed_server_free(run.server);
	return run.failure.code == LG_OK;
}

static bool parse_digest(const struct cli_option *option, const char *text, struct lg_error *error)
{
	selection.kind = strcmp(option->name, "id") == 0 ? LG_SELECT_ENTRY : LG_SELECT_BLOB;
	return lg_digest_parse(text, &selection.digest) ||
	       lg_fail(error, LG_ECONFIG, "must be blake2b: or sha256:, and 64 hex digits");
}

static bool check_result(const struct lg_pull_result *result, struct lg_error *error)
{
	if (result->missing_blobs > 0)
		cli_warn("the peer does not hold %" PRIu64 " contents or attachments",
			 result->missing_blobs);
	if (result->oversized_blobs > 0)
		cli_warn("left out %" PRIu64 " attachments above --max-blob",
			 result->oversized_blobs);
	if (selection.kind == LG_SELECT_BLOB)
		return result->missing_blobs + result->oversized_blobs == 0 ||
		       lg_fail(error, LG_EINVALID, "the blob was not fetched");
	return !result->is_incomplete ||
	       lg_fail(error, LG_EINVALID, "it does not hold %s",
		       result->peer_has_feed ? "all the entries that were asked for" : "that feed");
}

static int pull(struct cli_words operands)
{
	static const char *const choices[] = { "id", "blob", "seqnos", "live" };
	struct lg_client_options peer = cli_client_options(operands.items[0]);
	struct lg_pull_result result = { 0 };
	struct lg_error *error = &run.failure;

	for (size_t i = 1; i < LG_COUNT(choices); i++)
		for (size_t j = 0; j < LG_MIN(i, 2); j++)
			cli_refuse_together(choices[j], choices[i]);
	cli_refuse_together("no-content", "attachments");
	selection.from = feed_range.first;
	selection.to = feed_range.last < LG_FEED_MAX_SEQNO ? feed_range.last : 0;
	if (selection.live && selection.to != 0)
		cli_usage_error("--live runs past any end; write --seqnos A:");
	run.store = open_mirror();
	bool sound = (run_pull(peer, &result) && check_result(&result, error)) ||
		     lg_fail_in(error, "%s", operands.items[0]);

	if (sound && lg_signals_caught() != 0 && !selection.live)
		sound = lg_fail(error, LG_EINVALID, "interrupted; run it again to go on");
	return conclude(run.store, &result, sound, error);
}

static const struct cli_type digest_type = { "HASH", .parse = parse_digest };

static const struct cli_option mirror_options[] = {
	{ "restore", &cli_flag, &restores, .help = "take again what was pruned here" },
	{ "json", &cli_flag, &json, .help = "print JSON" },
	{ 0 },
};

static const struct cli_option pull_options[] = {
	{ "id", &digest_type, .help = "only the entry of this id, with its pool" },
	{ "blob", &digest_type, .help = "only the content or attachment of this hash" },
	{ "live", &cli_flag, &selection.live, .help = "stay for new entries, until the feed ends" },
	{ "no-content", &cli_flag, &selection.without_content, .help = "take only the entries" },
	{ "attachments", &cli_flag, &selection.with_attachments, .help = "take attachments too" },
	{ "max-blob", &cli_u64, &selection.max_blob, .placeholder = "BYTES",
	  .max = LG_FEED_MAX_BLOB, .help = "leave out larger attachments" },
	{ 0 },
};

const struct cli_command feed_import = {
	.name = "import",
	.summary = "Adds the entries of files to a directory, and keeps the proof if they fork.",
	.example =
		"ledger-feed import --genesis genesis.json --author $KEY --feed notes notes.feed",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(feed_author_options, mirror_options),
	.run = import,
};

const struct cli_command feed_pull = {
	.name = "pull",
	.summary = "Replicates a feed from a node into a directory, going on from what is there.",
	.example =
		"ledger-feed pull --genesis genesis.json --author $NODE --feed journal 127.0.0.1:53001",
	.operands = "PEER",
	.min_operands = 1,
	.max_operands = 1,
	.groups = CLI_GROUPS(feed_author_options, feed_range_options, pull_options, mirror_options,
			     cli_timeout_options),
	.run = pull,
};
