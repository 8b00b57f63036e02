#include "dump/content_json.h"
#include "source.h"

static uint64_t attachment_number;
static uint64_t attachments_given;

static bool give_attachment(const struct lg_feed_item *item, const struct opened *opened,
			    struct lg_error *error)
{
	const struct lg_feed_payload *payload = &opened->owned.payload;

	if (item->verdict == LG_PAYLOAD_GOOD && attachment_number > item->content.attachment_count)
		return true;
	if (!opened->is_readable || payload->attachments[attachment_number - 1].p == NULL)
		return lg_fail(error, LG_EINVALID,
			       "attachment %" PRIu64 " is not held, or is private",
			       attachment_number);
	lg_put_span(&cli_stdout_for_frames()->buffer, payload->attachments[attachment_number - 1]);
	cli_commit();
	attachments_given++;
	return true;
}

static void put_attachments(struct lg_json *json, struct lg_feed_store *store,
			    const struct lg_feed_item *item)
{
	uint64_t size;

	lg_json_array(json, "attachments");
	for (size_t i = 0; i < item->content.attachment_count; i++) {
		const struct lg_feed_blob *blob = &item->content.attachments[i];

		lg_json_object(json, NULL);
		lg_json_string(json, "hash", lg_digest_text(&blob->digest).text);
		lg_json_uint(json, "size", blob->size);
		lg_json_bool(json, "held",
			     store != NULL
				     ? lg_feed_store_blob(store, &blob->digest, &size) ==
					       LG_BLOB_HELD
				     : i < item->message.payload.attachment_count &&
					       item->message.payload.attachments[i].p != NULL);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

static void print_entry(struct lg_feed_store *store, const struct lg_feed_item *item,
			const struct opened *opened)
{
	const struct lg_feed_entry *entry = &item->message.entry;
	uint64_t fork = store != NULL ? lg_feed_store_summary(store)->fork : 0;
	struct lg_json json = { .out = &cli_stdout()->buffer };

	lg_json_object(&json, NULL);
	lg_json_uint(&json, "seqno", entry->self.seqno);
	lg_json_string(&json, "id", lg_digest_text(&entry->self.id).text);
	lg_json_string(&json, "author", lg_feed_key_text(&entry->author).text);
	lg_json_uint(&json, "status", entry->status);
	lg_json_string(&json, "contentHash", lg_digest_text(&entry->content_hash.digest).text);
	if (fork != 0 && entry->self.seqno >= fork)
		lg_json_bool(&json, "disputed", true);
	if (opened->is_private)
		lg_json_bool(&json, "private", true);
	if (item->verdict == LG_PAYLOAD_GOOD) {
		lg_json_cbor(&json, "content", opened->content.bytes);
		put_attachments(&json, store, item);
	}
	lg_json_object_end(&json);
	lg_json_newline(&json);
	cli_commit();
}

static bool visit(void *store, const struct lg_feed_item *item, struct lg_error *error)
{
	uint64_t seqno = item->message.entry.self.seqno;
	struct opened opened;
	bool sound = true;

	if (seqno < feed_range.first || seqno > feed_range.last)
		return true;
	if (item->verdict == LG_PAYLOAD_VOID)
		cli_warn("entry %" PRIu64 ": %s", seqno, item->error.text);
	if (!source_open_item(item, &opened, error))
		cli_warn("entry %" PRIu64 ": %s", seqno, error->text);
	if (attachment_number > 0)
		sound = give_attachment(item, &opened, error);
	else
		print_entry(store, item, &opened);
	lg_owned_payload_free(&opened.owned);
	return sound;
}

static int run(struct cli_words operands)
{
	struct lg_error error;

	if (!source_visit(source_path(operands), feed_range, attachment_number > 0 ? SIZE_MAX : 0,
			  visit, &error))
		return cli_fail(&error);
	if (attachment_number == 0 || attachments_given > 0)
		return CLI_DONE;
	cli_say("none of those entries has an attachment %" PRIu64, attachment_number);
	return CLI_REFUSED;
}

static const struct cli_option options[] = {
	CLI_KEY_OPTION("open the private entries that are for this key file", 0),
	{ "attachment", &cli_u64, &attachment_number, .min = 1, .max = LG_FEED_MAX_ATTACHMENTS,
	  .help = "write the bytes of each entry's Nth attachment instead" },
	{ 0 },
};

const struct cli_command feed_read = {
	.name = "read",
	.summary = "Prints the entries of a file or directory as JSON Lines.",
	.example = "ledger-feed read --feed notes | jq .content",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(feed_author_options, feed_range_options, options),
	.run = run,
};
