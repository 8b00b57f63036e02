/*
 * One peer's main stream, for nodes and tools alike: bytes in and frames out, frames in and bytes
 * out. It keeps the protocol gate, answers and sends pings, agrees on features, exchanges proofs of
 * node keys, and holds frames in its send lanes until the peer has a token for them. One thread at
 * a time may use a link.
 */
#pragma once

#include "base/bytes.h"
#include "gateway/rates.h"
#include "wire/cutter.h"
#include "wire/node_key.h"

/* The protocol names that a connection can settle on, in order of preference. */
enum lg_protocol {
	LG_PROTOCOL_LEDGERKIT,
	LG_PROTOCOL_LEDGER, /* upstream's */
	LG_PROTOCOL_RECENT, /* no ledger, but the newer sporks */
	LG_PROTOCOL_HEDGEHOG,
	LG_PROTOCOL_GRIDSPORK,
	LG_PROTOCOLS,
};

extern const char *const lg_protocol_names[LG_PROTOCOLS];

/* What a node offers: the names from `first` on, less LG_PROTOCOL_RECENT unless it reads sporks. */
struct lg_offered {
	const char *names[LG_PROTOCOLS];
	size_t count;
};
struct lg_offered lg_protocols_offered(enum lg_protocol first, bool reads_sporks);

/* LG_PROTOCOLS for any other name, under which a link carries no ledger. */
enum lg_protocol lg_protocol_named(const char *name);

static inline bool lg_protocol_has_ledger(enum lg_protocol protocol)
{
	return protocol == LG_PROTOCOL_LEDGERKIT || protocol == LG_PROTOCOL_LEDGER;
}

/* How many batches a link can await at once. */
#define LG_LINK_MAX_AWAITED 32

struct lg_link_options {
	enum lg_protocol protocol;
	/* A dialler that listens says so in a hello. With 0, as for tools, it opens with a ping. */
	uint16_t hello_port;
	/* The bits that we set under ledgerkit/1. */
	uint64_t features;
	/* The size of the genesis set, on which upstream's buckets depend; 0 if it is not known. */
	uint32_t founders;
	/* For a node, which calls lg_link_grant. A tool's link grants freely as it reads. */
	bool owner_grants;
	/* A tool that would only drop them grants no transactions, which spares the node. */
	bool wants_no_transactions;
	/* Sporks are returned, and not skipped. */
	bool reads_sporks;

	/* Borrowed. It decides LG_FEATURE_NODE_KEY: with NULL neither side proves a key. */
	const struct lg_signer *node_key;
	struct lg_binding binding;
	bool dialled;

	/* May be NULL. Told of each frame that lg_link_read skips. */
	void (*skipped)(void *context, uint16_t type, const char *why);
	void *context;
};

struct lg_link;

struct lg_link *lg_link_new(const struct lg_link_options *options, uint64_t now_ms);
/* Drops what waits. Takes NULL too. */
void lg_link_free(struct lg_link *link);

/*
 * Whether the features and the peer's node key are known: at once under other names, else after the
 * peer's first frames. Until then, queue nothing but a status.
 */
bool lg_link_is_settled(const struct lg_link *link);
/* The node key that the peer has proved, or zeros. */
const struct lg_key *lg_link_peer_key(const struct lg_link *link);
/* Whether both sides set the bit. */
bool lg_link_has(const struct lg_link *link, enum lg_feature feature);

/* Receiving */

enum lg_link_read {
	LG_LINK_MORE,	/* all input is used, and no frame is whole */
	LG_LINK_FRAME,	/* call again, even if no input is left */
	LG_LINK_BROKEN, /* close the stream; the error says why */
};

struct lg_link_frame {
	struct lg_frame frame;
	struct lg_span bytes; /* with the header */
	bool was_granted;     /* it came on a token that we had granted */
};

/*
 * Takes bytes off the front of *in until a frame is whole. The frame points into *in or into the
 * link, and lasts until the next read. Pings, features and grants have been acted on when they are
 * returned. Opaque and unknown frames, and batches that are not awaited, are skipped unbuffered.
 * Ledger frames are not decoded here, and none is returned before the link is settled.
 */
LG_MUST_USE enum lg_link_read lg_link_read(struct lg_link *link, struct lg_span *in,
					   uint64_t now_ms, struct lg_link_frame *out,
					   struct lg_error *error);

/* It holds the frame that is not yet whole. Between two reads, the caller may have that skipped. */
struct lg_cutter *lg_link_cutter(struct lg_link *link);

/* Tokens that we granted and the peer has not used. */
uint64_t lg_link_granted(const struct lg_link *link, enum lg_kind kind);
void lg_link_grant(struct lg_link *link, enum lg_kind kind, uint32_t tokens);

/* Sending */

/*
 * Queues a whole frame, sharing the blob. Ballots, heartbeats and statuses go in the vote lane,
 * which drops its oldest when full; block requests and link control go ahead of both lanes; the
 * rest is bulk. False if the lane is full or this link may not carry the frame. A message that is
 * already waiting is not queued twice. Sending a block request makes the link await its batch.
 */
bool lg_link_send(struct lg_link *link, struct lg_blob *frame);

/* Stops awaiting a batch, and withdraws its request if that has not left. */
void lg_link_cancel(struct lg_link *link, uint64_t request_id);

/*
 * The next frame to write, which the caller releases, or NULL if none may leave now. Pull only when
 * the stream has room, so that a vote can still overtake. Try again after each read, send and tick.
 */
struct lg_blob *lg_link_pull(struct lg_link *link, uint64_t now_ms);
/* The same, but what is bulk stays. */
struct lg_blob *lg_link_pull_urgent(struct lg_link *link, uint64_t now_ms);

/* How many more frames of the kind could leave at once: tokens at hand, less those waiting. */
uint64_t lg_link_room(struct lg_link *link, enum lg_kind kind, uint64_t now_ms);
/* When there will be room: LG_NEVER if that takes a grant or a pull. */
uint64_t lg_link_room_ms(struct lg_link *link, enum lg_kind kind, uint64_t now_ms);
/* How long pacing needs to let out what waits. 0 with grants, or if nobody reads. */
uint64_t lg_link_backlog_ms(struct lg_link *link, enum lg_kind kind, uint64_t now_ms);
/* Frames of the kind that wait; with LG_KINDS, all that wait. */
size_t lg_link_waiting(const struct lg_link *link, enum lg_kind kind);
/* Whether the bulk lane holds something other than transactions. */
bool lg_link_has_bulk(const struct lg_link *link);
/* Frames lost to a full lane. */
uint64_t lg_link_dropped(const struct lg_link *link);

/* The peer is known to hold this height, so decisions up to it need not be sent. */
void lg_link_peer_holds(struct lg_link *link, int64_t height);

/* Paces by `pacing`, which must outlive the link, in place of the link's own. */
void lg_link_use_pacing(struct lg_link *link, struct lg_pacing *pacing);

/* Time */

/*
 * Sends a ping that follows every frame queued so far. lg_link_is_confirmed turns true with its
 * answer, which shows that the peer has read them all.
 */
void lg_link_confirm(struct lg_link *link);
bool lg_link_is_confirmed(const struct lg_link *link);

/* Sends a ping now, ahead of the lanes. */
void lg_link_ping(struct lg_link *link, uint64_t now_ms);
/* The last ping's round trip, or LG_NEVER. */
uint64_t lg_link_round_trip_ms(const struct lg_link *link);
/* When bytes last arrived. */
uint64_t lg_link_heard_ms(const struct lg_link *link);
/* Tells the link that we did not read for a while, so that it does not blame the peer. */
void lg_link_excuse(struct lg_link *link, uint64_t now_ms);

/*
 * Pings every 20 s. Fails with LG_EUNREACHABLE when the peer has been silent for 60 s, has not read
 * a ping for 120 s, or has left a frame unfinished for 60 s plus 1 s for each 32 KiB.
 */
LG_MUST_USE bool lg_link_tick(struct lg_link *link, uint64_t now_ms, struct lg_error *error);
/* When to tick and pull again. Ask after pulling; it is always later than `now_ms`. */
uint64_t lg_link_wake_ms(struct lg_link *link, uint64_t now_ms);
