/*
 * Well-signed transfers that cannot enter the pool yet, and the peers that announced them. A peer
 * pays tokens to protect an orphan from random eviction. Peers go by numbers, of which 0 is none.
 * A pointer to an orphan lasts until it is erased, or until lg_orphanage_trim.
 */
#pragma once

#include "base/containers.h"
#include "wire/tx.h"

#define LG_ORPHAN_MAX_ANNOUNCERS 8

struct lg_orphanage_limits {
	uint64_t max, max_bytes; /* of those that are not protected */
	uint64_t max_protected_bytes;
	uint64_t expiry_ms;
};

struct lg_orphanage;

struct lg_orphan {
	struct lg_tx tx;
	struct lg_hash id;
	size_t size;
	uint64_t expires_ms;
	size_t announcers, protectors;
};

/* The seed decides which orphans are evicted. */
struct lg_orphanage *lg_orphanage_new(const struct lg_orphanage_limits *limits, uint64_t seed);
/* Takes NULL too. */
void lg_orphanage_free(struct lg_orphanage *orphanage);

/* Adds the transfer unless it is there. Announce and protect it, and then trim. */
const struct lg_orphan *lg_orphanage_add(struct lg_orphanage *orphanage, const struct lg_tx *tx,
					 uint64_t now_ms);
/* Gives back every token that was spent on it. */
void lg_orphanage_erase(struct lg_orphanage *orphanage, const struct lg_orphan *orphan);
/* Erases what has expired, and then unprotected orphans at random, down to the limits. */
void lg_orphanage_trim(struct lg_orphanage *orphanage, uint64_t now_ms);

/* Lookups, which give NULL if there is no such orphan. */

const struct lg_orphan *lg_orphanage_find(const struct lg_orphanage *orphanage,
					  const struct lg_hash *id);
/* The oldest with that sender and nonce. */
const struct lg_orphan *lg_orphanage_transfer(const struct lg_orphanage *orphanage,
					      const struct lg_key *sender, int64_t nonce);
/* Walks them from the oldest, starting and ending with NULL. */
const struct lg_orphan *lg_orphanage_next(const struct lg_orphanage *orphanage,
					  const struct lg_orphan *orphan);

/* Announcers */

/* True if the peer was no announcer of it before, and is now. */
bool lg_orphanage_announce(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			   uint64_t peer);
/* The peer is no longer an announcer of it. If it was the last, the orphan goes too. */
void lg_orphanage_retract(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			  uint64_t peer);
/* Its protections end and its work passes on, but its orphans stay. */
void lg_orphanage_peer_left(struct lg_orphanage *orphanage, uint64_t peer);

/* Whether the peer has enough left of its `tokens`, one a byte, and the orphanage has room. */
bool lg_orphanage_can_protect(const struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			      uint64_t peer, uint64_t tokens);
/*
 * Protects it for an announcer, if its request is queued or in progress and it can be protected.
 * True if the peer now protects it.
 */
bool lg_orphanage_protect(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			  uint64_t peer, uint64_t tokens);

/* Requests for parents: at most one for each orphan and announcer, in the order of their times. */

void lg_orphanage_queue_request(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
				uint64_t peer, uint64_t when_ms);
/* When the peer's first request is due, or LG_NEVER. */
uint64_t lg_orphanage_request_ms(const struct lg_orphanage *orphanage, uint64_t peer);
/* The orphan of the first request, which is now in progress. There must be one. */
const struct lg_orphan *lg_orphanage_begin_request(struct lg_orphanage *orphanage, uint64_t peer);
/* Ends it for good, and gives back the peer's tokens. */
void lg_orphanage_end_request(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			      uint64_t peer);

/* Work sets: orphans to judge again, each with one of its announcers, or else with peer 0. */

/* For the sender's orphans with a nonce up to `nonce`. */
void lg_orphanage_wake(struct lg_orphanage *orphanage, const struct lg_key *sender, int64_t nonce);
/* Takes the next out of the peer's work set, and leaves it in the orphanage. */
const struct lg_orphan *lg_orphanage_take_work(struct lg_orphanage *orphanage, uint64_t peer);

struct lg_orphan_usage {
	size_t count, bytes;
	size_t protected_count, protected_bytes; /* for a peer, the last is its spent tokens */
	size_t work;
};

struct lg_orphan_usage lg_orphanage_usage(const struct lg_orphanage *orphanage);
struct lg_orphan_usage lg_orphanage_usage_of(const struct lg_orphanage *orphanage, uint64_t peer);
