/* The commands of ledger-feed, and the options that they share. Bad usage exits. */
#pragma once

#include "cli/cli.h"
#include "feed/store.h"
#include "feed/writer.h"

extern const struct cli_command feed_seal, feed_verify, feed_unseal, feed_append, feed_end,
	feed_read, feed_export, feed_import, feed_prove, feed_prune, feed_pull, feed_successor;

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

/* The feed key of that kind which a key file stands for. The caller wipes it. */
void feed_signer_of(const struct lg_signer *file, enum lg_feed_key_kind kind,
		    struct lg_feed_signer *signer);

/* A writer makes the feed if the cap is known. */
struct lg_feed_store *feed_open(const char *path, bool writable);
/* That of --feed, for writing. */
struct lg_feed_store *feed_open_own(void);

uint64_t feed_timestamp(void);
