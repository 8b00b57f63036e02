#include "base/memory.h"
#include "source.h"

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

static int run(struct cli_words paths)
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
	.run = run,
};
