/*
 * The ledger thread's one record of each peer, and the choice of which peers get what. The list of
 * peers comes from the gateway, and whatever is sent joins the step's outbound batch.
 */
#pragma once

#include "gateway/handover.h"
#include "mempool/orphanage.h"

struct lg_contact {
	struct lg_peer_view view;
	uint64_t tag; /* a salted hash of its name; never 0, which stands for this node */
	size_t place; /* of its id on the ring; the contacts of an id lie side by side */

	/* For offers.c. Pool entries go by their numbers. */
	uint64_t tx_allowance; /* what is left of the view's */
	uint64_t cursor;       /* every entry up to this one has been sent or passed over */
	uint64_t joined_at;    /* of the entries up to this one it gets only our own user's */
	uint64_t *pending;     /* owned: a ring of entries to send apart from the cursor */
	size_t pending_first, pending_count;
	uint64_t held_after, held_until; /* the cursor held back entries between these */

	/* For package_relay.c. It is one allocation, owned, or NULL. */
	struct lg_attempt *attempt;

	/* For relay.c */
	int64_t brought_height; /* of the last block that it brought, by sync or as a decision */
	enum lg_wish our_wish;
	uint64_t wished_on; /* the stream; 0 if the peer must be told again */

	/* For announcer.c */
	int64_t resent_at; /* the last height for which it was sent our messages again */
	uint64_t decision_allowed_ms;

	/* For gossip.c. Only those of the first contact of an id are used. */
	uint64_t distrusted_until_ms; /* after a forgery that could not be charged */
	int64_t early_height;	      /* we hold this much of its early messages */
	size_t early_items, early_bytes;
};

/* Start one with its first three members. */
struct lg_roster {
	struct lg_outbound *outbound;
	uint64_t salt, fanout;
	struct lg_contact *peers; /* a ring, by ascending tag */
	size_t count, places;
};

void lg_roster_free(struct lg_roster *roster);

/*
 * Follows a new list of peers, after which pointers to contacts are stale. A newcomer starts at
 * `cursor`, and the orphanage is told of those who have left.
 */
void lg_roster_update(struct lg_roster *roster, const struct lg_peer_view *views, size_t count,
		      uint64_t cursor, struct lg_orphanage *orphanage);

uint64_t lg_roster_hash(const struct lg_roster *roster, struct lg_span bytes);
uint64_t lg_roster_hash_frame(const struct lg_roster *roster, const struct lg_blob *frame);
uint64_t lg_roster_tag(const struct lg_roster *roster, struct lg_peer_name name);
/* Both give NULL if no such peer gets gossip. */
struct lg_contact *lg_roster_find(const struct lg_roster *roster, uint64_t tag);
struct lg_contact *lg_roster_sender(const struct lg_roster *roster, const struct lg_item *item);
/* These walk the contacts that share the peer's id and limits. The second ends with NULL. */
struct lg_contact *lg_roster_first_of_id(const struct lg_roster *roster,
					 const struct lg_contact *peer);
struct lg_contact *lg_roster_next_of_id(const struct lg_roster *roster, struct lg_contact *peer);

/* Records that the peer, if it gets gossip, has brought a block that we have now committed. */
void lg_roster_note_block(struct lg_roster *roster, struct lg_peer_name name, int64_t height);

/* Whether the peer is among the few that get an item with that hash, which came from `sender`. */
bool lg_roster_relays_to(const struct lg_roster *roster, const struct lg_contact *peer,
			 uint64_t hash, uint64_t sender);

/* Both share the frame. The second sends it to a few peers, and never to `sender`. */
void lg_roster_send_all(const struct lg_roster *roster, struct lg_blob *frame);
void lg_roster_relay(const struct lg_roster *roster, struct lg_blob *frame, uint64_t sender);
