/*
 * Checks a feed file, which is entry frames in rising order, in bounded memory. Frames are gathered
 * into batches whose hashes and signatures are checked on all cores, and then linked in order.
 */
#pragma once

#include "base/host.h"
#include "feed/content.h"
#include "feed/message.h"

enum lg_feed_signatures {
	LG_CHECK_EVERY_SIGNATURE,
	/* Only at the end of each unbroken run, so nothing is authentic until the file ends. */
	LG_CHECK_LAST_SIGNATURE,
	LG_CHECK_NO_SIGNATURE,
};

struct lg_feed_item {
	struct lg_feed_message message;
	enum lg_payload_verdict verdict; /* never LG_PAYLOAD_FORGED */
	struct lg_feed_content content;	 /* if it is LG_PAYLOAD_GOOD */
	struct lg_error error;		 /* if it is LG_PAYLOAD_VOID */
};

struct lg_feed_verifier_options {
	struct lg_feed_cap cap;
	enum lg_feed_signatures signatures;
	/* The feed's key, or the one that vouches for it. NULL takes any. Borrowed. */
	const struct lg_feed_key *author;
	struct lg_workers *workers;
	/* May be NULL. Gets each entry that passed, in order. Failing ends the check. */
	bool (*deliver)(void *context, const struct lg_feed_item *item, struct lg_error *error);
	void *context;
};

/* What has passed so far. */
struct lg_verifier_result {
	struct lg_feed_key author;
	struct lg_feed_link head;
	uint64_t entries;
	uint64_t omissions; /* entries that lack their content or an attachment */
	bool ended;
	uint64_t bad_entry; /* the seqno that a failure names, or 0 */
	uint64_t fork;	    /* the seqno at which the feed forks, or 0 */
};

/* Whole, verified and ended, though perhaps with omissions. */
static inline bool lg_feed_is_sealed(const struct lg_verifier_result *result)
{
	return result->ended && result->entries == result->head.seqno;
}

struct lg_feed_verifier;

struct lg_feed_verifier *lg_feed_verifier_new(const struct lg_feed_verifier_options *options);
void lg_feed_verifier_free(struct lg_feed_verifier *verifier);

/*
 * These three fail with LG_EINVALID, naming the first bad entry or a fork, or with the error of
 * `deliver`. After a failure only the result may be asked for.
 */

/* Copies the frame. `offset` is its place in the file, for messages. */
LG_MUST_USE bool lg_feed_verifier_add(struct lg_feed_verifier *verifier,
				      const struct lg_frame *frame, uint64_t offset,
				      struct lg_error *error);
/* Checks what was added, without waiting for a batch to fill. */
LG_MUST_USE bool lg_feed_verifier_flush(struct lg_feed_verifier *verifier, struct lg_error *error);
/* The file has ended. */
LG_MUST_USE bool lg_feed_verifier_finish(struct lg_feed_verifier *verifier, struct lg_error *error);

const struct lg_verifier_result *lg_feed_verifier_result(const struct lg_feed_verifier *verifier);
