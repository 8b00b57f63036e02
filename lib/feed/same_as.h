/* Content of type same-as, by which an older key vouches for a feed. It counts only in entry 1. */
#pragma once

#include "feed/content.h"

#define LG_FEED_SAME_AS "same-as"

struct lg_same_as {
	struct lg_feed_key key;	  /* the older one */
	struct lg_feed_link last; /* of the older feed; none if its key merely vouches */
	bool is_journal;	  /* the feed says that it is the journal of that key's node */
};

/* The content of entry 1 of `author`'s feed. `older` is the secret of claim->key. */
void lg_put_same_as(struct lg_buf *buf, const struct lg_same_as *claim,
		    const struct lg_feed_signer *older, const struct lg_feed_key *author,
		    const struct lg_feed_cap *cap, uint64_t timestamp);

/* Whether the entry makes such a claim and proves it. A bad proof voids only the claim. */
LG_MUST_USE bool lg_same_as_proved(const struct lg_feed_entry *entry,
				   const struct lg_feed_content *content,
				   const struct lg_feed_cap *cap, struct lg_same_as *claim);

/* Whether both go on from one place. If two feeds make them, neither is to be followed. */
bool lg_same_as_rivals(const struct lg_same_as *a, const struct lg_same_as *b);
