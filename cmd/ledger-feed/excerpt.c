/* export, prove and prune, which each keep a part of a feed that is still valid. */
#include "commands.h"

static bool without_content, without_attachments;
static uint64_t last_written, too_large, removed;
static struct lg_seqnos path;

static bool is_in_range(const struct lg_feed_item *item)
{
	uint64_t seqno = item->message.entry.self.seqno;

	return seqno >= feed_range.first && seqno <= feed_range.last;
}

/* A same-as in entry 1 is always kept, since it tells whose feed this is. */
static bool is_voucher(const struct lg_feed_item *item)
{
	return item->message.entry.self.seqno == 1 && item->verdict == LG_PAYLOAD_GOOD &&
	       lg_feed_content_is(&item->content, LG_FEED_SAME_AS);
}

static void write_entry(const struct lg_feed_item *item, bool has_content, bool has_attachments)
{
	struct lg_feed_payload payload = item->message.payload;

	if (!has_attachments)
		payload.attachment_count = 0;
	lg_put_entry_frame(&cli_stdout_for_frames()->buffer, 0, &item->message.entry,
			   has_content || is_voucher(item) ? &payload : NULL);
	cli_commit();
	last_written = item->message.entry.self.seqno;
}

/* Export and prove */

static bool is_on_path(uint64_t seqno)
{
	for (size_t i = 0; i < path.count; i++)
		if (path.at[i] == seqno)
			return true;
	return false;
}

static void count_left_out(struct lg_feed_store *store, const struct lg_feed_item *item)
{
	const struct lg_feed_payload *payload = &item->message.payload;

	for (size_t i = 0; i < payload->attachment_count; i++)
		too_large += payload->attachments[i].p == NULL &&
			     lg_feed_store_blob(store, &item->content.attachments[i].digest,
						NULL) == LG_BLOB_HELD;
}

static bool write_if_needed(void *store, const struct lg_feed_item *item, struct lg_error *error)
{
	(void)error;
	if (store != NULL)
		count_left_out(store, item);
	if (is_in_range(item) || is_on_path(item->message.entry.self.seqno))
		write_entry(item, is_in_range(item), is_in_range(item));
	return true;
}

/* A directory is asked only for the entries of the path and of the range. */
static bool write_stored(struct lg_feed_store *store, struct lg_error *error)
{
	for (size_t i = path.count - 1; i > 0; i--)
		if (!source_visit_store(store, (struct feed_range){ path.at[i], path.at[i] }, 0,
					write_if_needed, error))
			return false;
	return source_visit_store(store, feed_range, LG_FEED_MAX_INLINE, write_if_needed, error);
}

static bool write_proof_of_fork(const struct lg_feed_summary *feed)
{
	if (feed->fork == 0)
		return false;
	lg_put_fork_frame(&cli_stdout_for_frames()->buffer, feed->proof);
	cli_commit();
	cli_warn("the feed forks at entry %" PRIu64 ", and the proof is included", feed->fork);
	return true;
}

static int write_range(struct cli_words operands)
{
	const char *source = source_path(operands);
	struct lg_feed_store *store = source_is_directory(source) ? feed_open(source, false) : NULL;
	struct lg_error error;

	lg_lipmaa_path(feed_range.first, 1, &path);
	bool sound = store != NULL ? write_stored(store, &error) || lg_fail_in(&error, "%s", source)
				   : source_visit(source, feed_range, 0, write_if_needed, &error);

	if (sound && too_large > 0)
		cli_warn("left out %" PRIu64 " attachments, since a frame carries %zu KiB of them; "
			 "read --attachment and pull give any size",
			 too_large, LG_FEED_MAX_INLINE / LG_KIB);
	bool is_forked =
		sound && store != NULL && write_proof_of_fork(lg_feed_store_summary(store));

	lg_feed_store_close(store);
	if (!sound)
		return cli_fail(&error);
	if (is_forked || last_written >= feed_range.first)
		return CLI_DONE;
	cli_say("%s: it does not hold entry %" PRIu64, source, feed_range.first);
	return CLI_REFUSED;
}

static int prove(struct cli_words operands)
{
	struct lg_error error;

	if (!lg_typed_number(operands.items[0], 1, LG_FEED_MAX_SEQNO, &feed_range.first, &error))
		cli_usage_error("SEQNO %s", error.text);
	feed_range.last = feed_range.first;
	return write_range((struct cli_words){ operands.items + 1, operands.count - 1, 0 });
}

/* Prune */

static bool write_pruned(void *store, const struct lg_feed_item *item, struct lg_error *error)
{
	(void)store, (void)error;
	write_entry(item, !is_in_range(item) || !without_content, !is_in_range(item));
	return true;
}

static bool remove_blobs(void *store, const struct lg_feed_item *item, struct lg_error *error)
{
	(void)error;
	for (size_t i = 0; item->verdict == LG_PAYLOAD_GOOD && i < item->content.attachment_count;
	     i++)
		removed += lg_feed_store_remove(store, &item->content.attachments[i].digest);
	if (without_content && !is_voucher(item))
		removed += lg_feed_store_remove(store, &item->message.entry.content_hash.digest);
	return true;
}

static bool prune_directory(const char *directory, struct lg_error *error)
{
	struct lg_feed_store *store = feed_open(directory, true);
	bool compacted = source_visit_store(store, feed_range, 0, remove_blobs, error) &&
			 lg_feed_store_compact(store, error);

	if (compacted)
		cli_say("removed %" PRIu64 " contents and attachments from %s", removed, directory);
	lg_feed_store_close(store);
	return compacted;
}

static int prune(struct cli_words operands)
{
	const char *source = source_path(operands);
	struct lg_error error;

	if (!without_content && !without_attachments)
		cli_usage_error("say what to remove: --content or --attachments");
	if (source_is_directory(source) ? prune_directory(source, &error)
					: source_visit(source, feed_range, 0, write_pruned, &error))
		return CLI_DONE;
	return cli_fail(&error);
}

static const struct cli_option prune_options[] = {
	{ "content", &cli_flag, &without_content, .help = "remove content, with its attachments" },
	{ "attachments", &cli_flag, &without_attachments, .help = "remove only attachments" },
	{ 0 },
};

const struct cli_command feed_export = {
	.name = "export",
	.summary = "Writes a feed, or a range with the path that verifies it, as frames.",
	.example = "ledger-feed export --feed notes >notes.feed",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(feed_author_options, feed_range_options),
	.run = write_range,
};

const struct cli_command feed_prove = {
	.name = "prove",
	.summary = "Writes one entry with the short path that verifies it alone.",
	.example = "ledger-feed prove 1000 --feed notes |\n"
		   "    ledger-feed verify --open --genesis genesis.json --author $KEY",
	.operands = "SEQNO [FILE]",
	.min_operands = 1,
	.max_operands = 2,
	.groups = CLI_GROUPS(feed_author_options),
	.run = prove,
};

const struct cli_command feed_prune = {
	.name = "prune",
	.summary =
		"Removes content or attachments: in a directory, or from a file to standard output.",
	.example = "ledger-feed prune --feed notes --content --seqnos 2:10",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(prune_options, feed_range_options),
	.run = prune,
};
