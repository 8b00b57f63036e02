/* Makes the next entry of one's own feed. The caller stores or sends it. */
#pragma once

#include "feed/content.h"

/* Set the first three members, and leave the trail zeroed for a new feed. */
struct lg_feed_writer {
	struct lg_feed_cap cap;
	const struct lg_feed_signer *signer; /* borrowed */
	enum lg_digest_alg alg;
	struct lg_feed_trail trail;
};

struct lg_feed_draft {
	struct lg_cbor_map content;	    /* it does not list the attachments */
	struct lg_feed_payload attached;    /* its `content` is not used */
	const struct lg_audience *audience; /* NULL or empty for a public entry */
	enum lg_feed_status status;
};

/*
 * Finishes the draft's content, which it frees, wraps it if it is private, and signs it. Fails with
 * LG_EINVALID if the content breaks a rule or the feed has ended. *owned may borrow the draft's
 * attachments, and must be freed either way.
 */
LG_MUST_USE bool lg_feed_writer_compose(struct lg_feed_writer *writer, struct lg_feed_draft *draft,
					struct lg_feed_entry *entry, struct lg_owned_payload *owned,
					struct lg_error *error);
