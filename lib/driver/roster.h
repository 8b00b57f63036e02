/* The peers that get gossip, as the serial thread knows them, and which of them get what. */
#pragma once

#include "gateway/exchange.h"

#define LG_MAX_PENDING_OFFERS 1024

struct lg_attempt;

struct lg_contact {
	struct lg_peer_view view;
	uint64_t tag; /* a salted hash of its id; never 0, which stands for this node */

	/* Pool entries go by their numbers. */
	uint64_t cursor;    /* every entry up to this one has been sent or passed over */
	uint64_t joined_at; /* of the entries up to this one it gets only our own user's */
	uint64_t *pending;  /* entries to send apart from the cursor, first in and first out */
	size_t pending_first, pending_count;
	uint64_t offer_again_ms;

	struct lg_attempt *attempt; /* at fetching an orphan's parents; one allocation, or NULL */

	int64_t resent_at; /* the last height for which it was sent our messages again */
	uint64_t decision_allowed_ms;
	uint64_t distrusted_until_ms; /* for a forgery that could not be charged */
};

/* Start one with its salt and fan-out. */
struct lg_roster {
	uint64_t salt, fanout;
	uint64_t generation;
	struct lg_contact *peers; /* a ring, by ascending tag */
	size_t count;
};

void lg_roster_free(struct lg_roster *roster);

/*
 * True if anything changed; pointers to peers are then stale. A newcomer starts at `cursor`, and
 * the orphanage is told of those who left.
 */
bool lg_roster_refresh(struct lg_roster *roster, struct lg_gateway *gateway, uint64_t cursor,
		       struct lg_orphanage *orphanage);

uint64_t lg_roster_hash(const struct lg_roster *roster, struct lg_span bytes);
uint64_t lg_roster_tag(const struct lg_roster *roster, const struct lg_peer_id *id);
/* NULL if no such peer gets gossip. */
struct lg_contact *lg_roster_find(const struct lg_roster *roster, uint64_t tag);

/* Whether the peer is among the few that get an item with that hash, which came from `sender`. */
bool lg_roster_relays_to(const struct lg_roster *roster, const struct lg_contact *peer,
			 uint64_t hash, uint64_t sender);

/* Both share the frame. */
void lg_roster_send_all(const struct lg_roster *roster, struct lg_gateway *gateway,
			struct lg_blob *frame);
void lg_roster_relay(const struct lg_roster *roster, struct lg_gateway *gateway,
		     struct lg_blob *frame, uint64_t sender);
