/* import and pull, which bring another's feed into a directory. */
#include "base/text.h"
#include "cli/peer.h"
#include "client/feed_pull.h"
#include "commands.h"
#include "os/signals.h"

static struct lg_feed_wish wish = { .max_blob = LG_FEED_MAX_BLOB };
static bool restores, json;

static struct lg_feed_store *open_replica(void)
{
	const struct lg_feed_key *author = feed_needed_author();
	struct lg_feed_store *store = feed_open_own();
	const struct lg_feed_key *held = &lg_feed_store_summary(store)->author;
	const struct lg_same_as *voucher = lg_feed_store_voucher(store);

	if (held->kind != 0 && !lg_feed_key_equal(held, author) &&
	    (voucher == NULL || !lg_feed_key_equal(&voucher->key, author)))
		cli_usage_error("%s: wrong author: it keeps the feed of %s", feed_directory,
				lg_feed_key_text(held).text);
	wish.author = *author;
	wish.source = restores ? LG_FROM_RESTORING : LG_FROM_PEER;
	return store;
}

static void print_haul(const struct lg_feed_summary *feed, const struct lg_feed_haul *haul)
{
	struct lg_json out = { .out = &cli_stdout()->buffer };

	if (!json) {
		cli_print("took %" PRIu64 " entries and fetched %" PRIu64
			  " blobs; the head is entry %" PRIu64 "\n",
			  haul->entries, haul->blobs, feed->head.self.seqno);
		return;
	}
	lg_json_object(&out, NULL);
	if (feed->author.kind != 0)
		lg_json_string(&out, "author", lg_feed_key_text(&feed->author).text);
	lg_json_uint(&out, "head", feed->head.self.seqno);
	lg_json_uint(&out, "entries", haul->entries);
	lg_json_uint(&out, "blobs", haul->blobs);
	lg_json_uint(&out, "missingBlobs", haul->missing_blobs);
	lg_json_uint(&out, "oversizedBlobs", haul->oversized_blobs);
	if (feed->fork != 0)
		lg_json_uint(&out, "fork", feed->fork);
	lg_json_object_end(&out);
	lg_json_newline(&out);
	cli_commit();
}

/* What was taken before a failure stands. */
static int conclude(struct lg_feed_store *store, const struct lg_feed_haul *haul, bool sound,
		    struct lg_error *error)
{
	const struct lg_feed_summary *feed = lg_feed_store_summary(store);

	if (lg_feed_store_sync(store, error))
		print_haul(feed, haul);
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

static struct lg_feed_haul imported;

static bool may_begin_with(const struct lg_feed_cap *cap, const struct lg_feed_message *message)
{
	struct lg_feed_payload payload = message->payload;
	struct lg_feed_content content;
	struct lg_same_as claim;
	struct lg_error ignored;

	if (message->type == LG_FRAME_FEED_FORK)
		return lg_feed_key_equal(&message->fork[0].author, &wish.author);
	return lg_feed_key_equal(&message->entry.author, &wish.author) ||
	       (lg_feed_payload_check(&message->entry, &payload, &content, &ignored) ==
			LG_PAYLOAD_GOOD &&
		lg_same_as_proved(&message->entry, &content, cap, &claim) &&
		lg_feed_key_equal(&claim.key, &wish.author));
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
	enum lg_feed_taken taken =
		lg_feed_store_take(store, &message.entry, &message.payload, wish.source, error);

	imported.entries += taken == LG_ENTRY_NEW;
	cli_progress("entries", imported.entries, 0);
	return (taken != LG_ENTRY_REFUSED && taken != LG_ENTRY_UNLINKED) ||
	       lg_fail_in(error, "entry %" PRIu64, message.entry.self.seqno);
}

static int import(struct cli_words operands)
{
	struct lg_feed_store *store = open_replica();
	struct lg_error error;
	bool sound = cli_read_frames(operands, import_frame, store, &error);

	return conclude(store, &imported, sound, &error);
}

/* Pull */

static bool parse_digest(const struct cli_option *option, const char *text, struct lg_error *error)
{
	wish.kind = strcmp(option->name, "id") == 0 ? LG_WISH_ENTRY : LG_WISH_BLOB;
	return lg_digest_parse(text, &wish.digest) ||
	       lg_fail(error, LG_ECONFIG, "must be blake2b: or sha256:, and 64 hex digits");
}

static void show_progress(const struct lg_feed_haul *haul)
{
	cli_progress("entries", haul->entries, 0);
}

static bool got_its_wish(const struct lg_feed_haul *haul, struct lg_error *error)
{
	if (haul->missing_blobs > 0)
		cli_warn("the peer does not hold %" PRIu64 " contents or attachments",
			 haul->missing_blobs);
	if (haul->oversized_blobs > 0)
		cli_warn("left out %" PRIu64 " attachments above --max-blob",
			 haul->oversized_blobs);
	if (wish.kind == LG_WISH_BLOB)
		return haul->missing_blobs + haul->oversized_blobs == 0 ||
		       lg_fail(error, LG_EINVALID, "the blob was not fetched");
	return !haul->is_incomplete ||
	       lg_fail(error, LG_EINVALID, "it does not hold %s",
		       haul->peer_has_feed ? "all the entries that were asked for" : "that feed");
}

static int pull(struct cli_words operands)
{
	static const char *const choices[] = { "id", "blob", "seqnos", "live" };
	struct lg_feed_pull job = { cli_client_options(operands.items[0]), .wish = &wish,
				    .progress = show_progress };
	struct lg_error error;

	for (size_t i = 1; i < LG_COUNT(choices); i++)
		for (size_t j = 0; j < LG_MIN(i, 2); j++)
			cli_refuse_together(choices[j], choices[i]);
	cli_refuse_together("no-content", "attachments");
	wish.from = feed_range.first;
	wish.to = feed_range.last < LG_FEED_MAX_SEQNO ? feed_range.last : 0;
	if (wish.live && wish.to != 0)
		cli_usage_error("--live runs past any end; write --seqnos A:");
	job.store = open_replica();
	job.stop_fd = lg_signals_catch();
	bool sound = (lg_feed_pull_run(&job, &error) && got_its_wish(&job.haul, &error)) ||
		     lg_fail_in(&error, "%s", operands.items[0]);

	if (sound && lg_signals_caught() != 0 && !wish.live)
		sound = lg_fail(&error, LG_EINVALID, "interrupted; run it again to go on");
	return conclude(job.store, &job.haul, sound, &error);
}

static const struct cli_type digest_type = { "HASH", .parse = parse_digest };

static const struct cli_option replica_options[] = {
	{ "restore", &cli_flag, &restores, .help = "take again what was pruned here" },
	{ "json", &cli_flag, &json, .help = "print JSON" },
	{ 0 },
};

static const struct cli_option pull_options[] = {
	{ "id", &digest_type, .help = "only the entry of this id, with its pool" },
	{ "blob", &digest_type, .help = "only the content or attachment of this hash" },
	{ "live", &cli_flag, &wish.live, .help = "stay for new entries, until the feed ends" },
	{ "no-content", &cli_flag, &wish.without_content, .help = "take only the entries" },
	{ "attachments", &cli_flag, &wish.with_attachments, .help = "take attachments too" },
	{ "max-blob", &cli_u64, &wish.max_blob, .placeholder = "BYTES", .max = LG_FEED_MAX_BLOB,
	  .help = "leave out larger attachments" },
	{ 0 },
};

const struct cli_command feed_import = {
	.name = "import",
	.summary = "Adds the entries of files to a directory, and keeps the proof if they fork.",
	.example =
		"ledger-feed import --genesis genesis.json --author $KEY --feed notes notes.feed",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(feed_author_options, replica_options),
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
	.groups = CLI_GROUPS(feed_author_options, feed_range_options, pull_options, replica_options,
			     cli_timeout_options),
	.run = pull,
};
