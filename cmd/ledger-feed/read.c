/* read and successor, which print what feeds say. */
#include "base/memory.h"
#include "commands.h"
#include "dump/content_json.h"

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
	lg_json_array(json, "attachments");
	for (size_t i = 0; i < item->content.attachment_count; i++) {
		const struct lg_feed_blob *blob = &item->content.attachments[i];
		bool is_held = store != NULL ? lg_feed_store_blob(store, &blob->digest, NULL) ==
						       LG_BLOB_HELD
					     : item->message.payload.attachments[i].p != NULL;

		lg_json_object(json, NULL);
		lg_json_string(json, "hash", lg_digest_text(&blob->digest).text);
		lg_json_uint(json, "size", blob->size);
		lg_json_bool(json, "held", is_held);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

static void print_entry(struct lg_feed_store *store, const struct lg_feed_item *item,
			const struct opened *opened)
{
	const struct lg_feed_entry *entry = &item->message.entry;
	uint64_t fork = store != NULL ? lg_feed_store_summary(store)->fork : 0;
	struct lg_json json = cli_json_begin();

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
	cli_json_end(&json);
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

static int read_feed(struct cli_words operands)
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

static const struct cli_option read_options[] = {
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
	.groups = CLI_GROUPS(feed_author_options, feed_range_options, read_options),
	.run = read_feed,
};

/* Successor */

struct candidate {
	const char *path;
	struct lg_feed_key author;
	struct lg_same_as voucher; /* zeroed if it goes on from no feed */
};

static struct candidate *current;

static bool note_voucher(void *store, const struct lg_feed_item *item, struct lg_error *error)
{
	const struct lg_feed_entry *entry = &item->message.entry;
	struct lg_same_as voucher;

	(void)store, (void)error;
	if (item->verdict == LG_PAYLOAD_GOOD &&
	    lg_same_as_proved(entry, &item->content, feed_cap(), &voucher) &&
	    lg_feed_key_equal(&voucher.key, feed_author())) {
		current->author = entry->author;
		current->voucher = voucher;
	}
	return true;
}

/* Whether a feed by another author goes on from the same entry. Reports each such pair once. */
static bool has_rival(const struct candidate *one, const struct candidate *all, size_t count)
{
	bool found = false;

	for (const struct candidate *other = all; other < all + count; other++) {
		if (one->voucher.last.seqno == 0 ||
		    !lg_feed_link_equal(&one->voucher.last, &other->voucher.last) ||
		    lg_feed_key_equal(&one->author, &other->author))
			continue;
		found = true;
		if (one < other)
			cli_say("%s and %s both go on from entry %" PRIu64 ", so follow neither",
				one->path, other->path, one->voucher.last.seqno);
	}
	return found;
}

static int successor(struct cli_words paths)
{
	struct lg_feed_verifier_options options = { *feed_needed_cap(), .deliver = note_voucher };
	struct lg_verifier_result result;
	struct lg_error error;
	size_t successors = 0, rivals = 0;

	feed_needed_author();
	struct candidate *all = lg_alloc(paths.count, sizeof *all);

	for (size_t i = 0; i < paths.count; i++) {
		current = &all[i];
		current->path = paths.items[i];
		if (!source_verify(current->path, options, &result, &error))
			cli_exit(&error);
	}
	for (size_t i = 0; i < paths.count; i++) {
		if (has_rival(&all[i], all, paths.count)) {
			rivals++;
		} else if (all[i].voucher.last.seqno != 0) {
			successors++;
			cli_print("%s %" PRIu64 " %s\n", lg_feed_key_text(&all[i].author).text,
				  all[i].voucher.last.seqno,
				  lg_digest_text(&all[i].voucher.last.id).text);
		}
	}
	free(all);
	if (successors + rivals == 0)
		cli_say("none of them goes on from that feed");
	return successors > 0 && rivals == 0 ? CLI_DONE : CLI_REFUSED;
}

const struct cli_command feed_successor = {
	.name = "successor",
	.summary = "Tells which of some feeds goes on from an older one, and from which entry.",
	.example = "ledger-feed successor --genesis genesis.json --author $OLD a.feed b.feed",
	.operands = "FILE...",
	.min_operands = 1,
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(feed_author_options),
	.run = successor,
};
