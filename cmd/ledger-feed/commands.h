/* The commands of ledger-feed, and what they share. Bad usage exits. */
#pragma once

#include "cli/cli.h"
#include "feed/store.h"
#include "feed/verifier.h"

extern const struct cli_command feed_seal, feed_verify, feed_unseal, feed_append, feed_end,
	feed_read, feed_export, feed_import, feed_prove, feed_prune, feed_pull, feed_successor;

/* Shared options, in options.c */

/* --genesis, --cap and --feed. */
extern const struct cli_option feed_common_options[];
extern const char *feed_directory;
/* NULL if neither option gives it. */
const struct lg_feed_cap *feed_cap(void);
const struct lg_feed_cap *feed_needed_cap(void);

/* --author. */
extern const struct cli_option feed_author_options[];
/* NULL if it is not given. */
const struct lg_feed_key *feed_author(void);
const struct lg_feed_key *feed_needed_author(void);

/* --seqnos, which is from 1 to LG_FEED_MAX_SEQNO unless it is given. */
extern const struct cli_option feed_range_options[];
struct feed_range {
	uint64_t first, last;
};
extern struct feed_range feed_range;

/* --key, --recipient, --hash and --ed448. */
extern const struct cli_option feed_writing_options[];
struct feed_writing {
	struct lg_audience audience;
	enum lg_digest_alg alg;
	bool ed448;
};
extern struct feed_writing feed_writing;

/* Derives a feed key of that kind from a key file's seed. The caller wipes it. */
void feed_signer_of(const struct lg_signer *file, enum lg_feed_key_kind kind,
		    struct lg_feed_signer *signer);

/* Opens a feed's directory. For writing, a missing one is made if the cap is known. */
struct lg_feed_store *feed_open(const char *path, bool writable);
/* Opens the directory of --feed for writing. */
struct lg_feed_store *feed_open_own(void);

uint64_t feed_timestamp(void);

/* A source is a feed to read, in source.c: a file of entry frames, or a directory. */

/* The path of the one operand or of --feed, or else "-". */
const char *source_path(struct cli_words operands);
bool source_is_directory(const char *path);

/* Verifies the whole source on every core. A directory supplies its own cap. */
LG_MUST_USE bool source_verify(const char *path, struct lg_feed_verifier_options options,
			       struct lg_verifier_result *result, struct lg_error *error);

/* `context` is the store of a directory, and NULL for a file. */
typedef bool source_visitor(void *context, const struct lg_feed_item *item, struct lg_error *error);

/*
 * Visits the entries in order; of a directory, only those in `range`, with up to
 * `attachment_bytes` each. A file is verified if the cap is known. A directory's entries were
 * verified when they were stored.
 */
LG_MUST_USE bool source_visit(const char *path, struct feed_range range, size_t attachment_bytes,
			      source_visitor *visit, struct lg_error *error);
/* The same for a directory that is open. */
LG_MUST_USE bool source_visit_store(struct lg_feed_store *store, struct feed_range range,
				    size_t attachment_bytes, source_visitor *visit,
				    struct lg_error *error);

/* An entry as its reader sees it: opened, if it is private and --key is a recipient's. */
struct opened {
	bool is_private, is_readable;
	struct lg_feed_content content;
	struct lg_owned_payload owned;
};

/* Fails only for a box that is addressed to --key but does not open. Free `owned` either way. */
LG_MUST_USE bool source_open_item(const struct lg_feed_item *item, struct opened *opened,
				  struct lg_error *error);
