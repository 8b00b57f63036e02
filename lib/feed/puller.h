/*
 * The asking side of replication: brings a selection of a feed from one peer into a store, leaving
 * out what is there already. It first asks for the newest entry that both hold, which shows a fork;
 * then for entries; and then, by hash, for the content and attachments that are still missing.
 */
#pragma once

#include "feed/message.h"
#include "feed/store.h"

enum lg_selection_kind { LG_SELECT_RANGE, LG_SELECT_ENTRY, LG_SELECT_BLOB };

struct lg_feed_selection {
	/* For an empty store: the feed's key, or that of the node whose journal it is. */
	struct lg_feed_key author;
	enum lg_selection_kind kind;
	uint64_t from, to; /* of a range, where `to` is 0 for the head; it comes with its pools */
	struct lg_digest digest; /* of an entry or a blob */

	bool live; /* for a range to the head: go on until the feed ends or forks */
	bool without_content, with_attachments;
	uint64_t max_blob;   /* larger attachments are left out; at most LG_FEED_MAX_BLOB */
	uint64_t blobs_from; /* entries below it are not searched for missing blobs */
	enum lg_feed_source source;
};

struct lg_pull_result {
	uint64_t entries, blobs; /* that are new; blobs that came with their entry do not count */
	uint64_t missing_blobs;	 /* that the peer did not give */
	uint64_t oversized_blobs;
	bool peer_has_feed;
	bool is_incomplete; /* the peer lacks, or refused, an entry of the selection */
};

struct lg_feed_puller;

/* The store is borrowed, and so is the count that numbers the stream's requests. */
struct lg_feed_puller *lg_feed_puller_new(struct lg_feed_store *store,
					  const struct lg_feed_selection *selection,
					  uint64_t *last_request);
/* Appends a cancel for each open request, unless `out` is NULL. Takes NULL for `puller` too. */
void lg_feed_puller_free(struct lg_feed_puller *puller, struct lg_buf *out);

enum lg_pull_state {
	LG_PULL_WORKING,   /* step again */
	LG_PULL_WAITING,   /* for a reply that is due */
	LG_PULL_FOLLOWING, /* for new entries, which may take any time */
	LG_PULL_FINISHED,
};

/* Appends at most one frame to send. */
enum lg_pull_state lg_feed_puller_step(struct lg_feed_puller *puller, struct lg_buf *out);

/*
 * Ignores what answers none of its requests. It fails, with LG_EINVALID, if the peer sent what no
 * honest one would; a fork is not the peer's fault, and shows in the store's summary.
 */
LG_MUST_USE bool lg_feed_puller_receive(struct lg_feed_puller *puller,
					const struct lg_feed_message *message,
					struct lg_error *error);

/*
 * Whether the pull has come nearer to its end since the last call: by an entry, a blob, another
 * 64 KiB of one, or a step of its search. Nothing that a peer can repeat at will counts, so a
 * timeout that runs from here holds.
 */
bool lg_feed_puller_take_progress(struct lg_feed_puller *puller);

const struct lg_pull_result *lg_feed_puller_result(const struct lg_feed_puller *puller);
