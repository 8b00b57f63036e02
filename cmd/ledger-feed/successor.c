#include "base/memory.h"
#include "source.h"

struct candidate {
	const char *path;
	struct lg_feed_key author;
	struct lg_same_as claim; /* zeroed if it goes on from no feed */
};

static struct candidate *current;

static bool note_claim(void *store, const struct lg_feed_item *item, struct lg_error *error)
{
	const struct lg_feed_entry *entry = &item->message.entry;
	struct lg_same_as claim;

	(void)store, (void)error;
	if (item->verdict == LG_PAYLOAD_GOOD &&
	    lg_same_as_proved(entry, &item->content, feed_cap(), &claim) &&
	    lg_feed_key_equal(&claim.key, feed_author())) {
		current->author = entry->author;
		current->claim = claim;
	}
	return true;
}

/* Says so, for each rival. */
static bool has_rival(const struct candidate *one, const struct candidate *all, size_t count)
{
	bool found = false;

	for (const struct candidate *other = all; other < all + count; other++) {
		if (!lg_same_as_rivals(&one->claim, &other->claim) ||
		    lg_feed_key_equal(&one->author, &other->author))
			continue;
		found = true;
		if (one < other)
			cli_say("%s and %s both go on from entry %" PRIu64 ", so follow neither",
				one->path, other->path, one->claim.last.seqno);
	}
	return found;
}

static int run(struct cli_words paths)
{
	struct lg_feed_verifier_options options = { *feed_needed_cap(), .deliver = note_claim };
	struct lg_feed_findings findings;
	struct lg_error error;
	size_t successors = 0, rivals = 0;

	feed_needed_author();
	struct candidate *all = lg_alloc(paths.count, sizeof *all);

	for (size_t i = 0; i < paths.count; i++) {
		current = &all[i];
		current->path = paths.items[i];
		if (!source_verify(current->path, options, &findings, &error))
			cli_exit(&error);
	}
	for (size_t i = 0; i < paths.count; i++) {
		if (has_rival(&all[i], all, paths.count)) {
			rivals++;
		} else if (all[i].claim.last.seqno != 0) {
			successors++;
			cli_print("%s %" PRIu64 " %s\n", lg_feed_key_text(&all[i].author).text,
				  all[i].claim.last.seqno,
				  lg_digest_text(&all[i].claim.last.id).text);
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
