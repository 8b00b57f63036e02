/*
 * Decides which peer is asked for which blocks, and gives the answers back in order of height. The
 * node and ledger-fetch both use it. It has no socket, clock or ledger: the caller reports what it
 * learns, checks the blocks, and calls lg_sync_step until that returns LG_SYNC_WAIT.
 *
 * `tip` is always the last height that the caller has accepted.
 */
#pragma once

#include "gateway/peer_id.h"
#include "wire/packet.h"

#define LG_SYNC_MAX_WINDOW 64

/* A zero turns off the rule that the member governs, except in the first two. */
struct lg_sync_options {
	size_t window;	     /* requests at a time, from 1 to LG_SYNC_MAX_WINDOW */
	int64_t last_height; /* nothing above it is asked for */
	size_t window_bytes; /* about how much is asked for at a time */
	size_t max_bytes;    /* answers that come early and pass this are asked for again */

	uint64_t status_ms;  /* between a peer's statuses; also the first doubt for silence */
	uint64_t timeout_ms; /* for an answer */
	uint64_t tick_ms;    /* the longest time between steps, unless the process was stopped */
	uint64_t slow_ms;    /* after this a quicker peer may take over the next blocks */

	bool never_ends;	  /* it runs from the start, without lg_sync_begin */
	bool stops_at_advertised; /* a request ends at the peer's advertised height */
};

/* A peer that can be asked now. */
struct lg_sync_peer {
	struct lg_peer_id id;
	struct lg_key key;  /* each has its own height, but doubts and records are the id's */
	uint64_t stream;    /* a request fails when its stream is no longer among the peers */
	uint64_t tie_break; /* of two peers that are otherwise equal, the higher is asked */
	bool dialled;	    /* such a peer is preferred */
	bool pipelined;	    /* if not, it is asked only for the next blocks, and with pauses */
	size_t room;	    /* how many more requests it takes */
	int64_t max_blocks; /* in one request */
	uint64_t poll_ms;   /* from when it may be asked past its advertised height, or LG_NEVER */
	uint64_t unread_ms; /* how long in all we have not read its stream; it extends a timeout */
};

struct lg_sync_request {
	uint64_t id;
	struct lg_sync_peer peer;
	int64_t from, count; /* a short answer lowers the count */
	bool is_poll;	     /* the peer has not advertised `from` */

	/* Once it is answered: */
	struct lg_blob *frames;
	struct lg_batch *batch; /* the frames decoded, if the caller did that */
	int64_t applied;	/* how many blocks lg_sync_applied has counted */
};

struct lg_sync *lg_sync_new(const struct lg_sync_options *options);
void lg_sync_free(struct lg_sync *sync);

/* What the caller learns */

/* Copies the list. Call it when it changes, and before each round of steps while sync is active. */
void lg_sync_set_peers(struct lg_sync *sync, const struct lg_sync_peer *peers, size_t count);
/* Records a peer's height, which lapses after two status intervals. False if it is doubted. */
bool lg_sync_advertise(struct lg_sync *sync, struct lg_peer_name peer, int64_t height,
		       uint64_t now_ms);
/* Makes sync active if a peer advertises a height at least `lead` above the tip. */
void lg_sync_begin(struct lg_sync *sync, int64_t tip, int64_t lead, uint64_t now_ms);
/* Ends it, withdraws every request and blames no one. */
void lg_sync_abandon(struct lg_sync *sync);

/* The request that awaits this answer, or NULL. It lasts until sync is next changed. */
const struct lg_sync_request *lg_sync_find(const struct lg_sync *sync, uint64_t stream,
					   uint64_t id);
/*
 * Answers a request that was just found, with `count` blocks. It shares `frames` and copies
 * `batch`, which may be NULL. With no blocks the request is only forgotten.
 */
void lg_sync_answer(struct lg_sync *sync, uint64_t id, struct lg_blob *frames,
		    const struct lg_batch *batch, int64_t count, int64_t tip, uint64_t now_ms);
/* The request could not be sent, or its answer not be read. It counts as a closed stream. */
void lg_sync_fail(struct lg_sync *sync, uint64_t id);
/* The peer has lied. It is doubted for ten minutes, and its answers are thrown away. */
void lg_sync_blame(struct lg_sync *sync, struct lg_peer_id peer, uint64_t now_ms);

/* The blocks that have come */

/*
 * The answer that holds the next block, or NULL. The pointer lasts until the next step, and the
 * frames until lg_sync_release or lg_sync_abandon.
 */
const struct lg_sync_request *lg_sync_next(struct lg_sync *sync, int64_t tip);
/* The answer that goes on where this one ends, if it has come, or NULL. It lasts as long. */
const struct lg_sync_request *lg_sync_following(const struct lg_sync *sync,
						const struct lg_sync_request *answer);
/* Counts one good block of the next answer. `was_new` is false if the caller held it before. */
void lg_sync_applied(struct lg_sync *sync, bool was_new);
/* Frees that answer. If it brought no new block, the peer's advertised height is dropped. */
void lg_sync_release(struct lg_sync *sync, uint64_t now_ms);

/* What is to be done */

enum lg_sync_action {
	LG_SYNC_WAIT,	/* nothing, until lg_sync_deadline or more news */
	LG_SYNC_ASK,	/* send the request */
	LG_SYNC_CANCEL, /* expect no answer to the request */
	LG_SYNC_SILENT, /* report that the request's peer is doubted for `ms` */
	LG_SYNC_SLOW,	/* report that the request has waited for `ms`, and goes to another peer */
	LG_SYNC_ENDED,	/* no peer has the next block, and sync is no longer active */
};

struct lg_sync_todo {
	enum lg_sync_action action;
	struct lg_sync_request request;
	uint64_t ms;
};

struct lg_sync_todo lg_sync_step(struct lg_sync *sync, int64_t tip, uint64_t now_ms);
/* When the next step is due, or LG_NEVER. It leaves out polls and `slow_ms`. */
uint64_t lg_sync_deadline(const struct lg_sync *sync, int64_t tip, uint64_t now_ms);

/* Reports */

struct lg_sync_state {
	bool active;
	bool has_next;	     /* lg_sync_next would give an answer */
	int64_t began_at;    /* the tip when it last became active */
	int64_t best_height; /* the highest that a present peer advertises, or 0 */
	uint64_t synced_blocks;
};

struct lg_sync_standing {
	int64_t height;		 /* advertised, or -1 */
	uint64_t doubted_for_ms; /* or 0 */
	uint32_t failures;	 /* requests in a row that it did not answer */
};

struct lg_sync_state lg_sync_state(const struct lg_sync *sync, int64_t tip, uint64_t now_ms);
bool lg_sync_is_active(const struct lg_sync *sync);
/* Whether voting should wait: a peer is ahead, and none has failed us since the last new block. */
bool lg_sync_holds_promotion(const struct lg_sync *sync, int64_t tip, uint64_t now_ms);
struct lg_sync_standing lg_sync_standing(const struct lg_sync *sync, struct lg_peer_name peer,
					 uint64_t now_ms);
