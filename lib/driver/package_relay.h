/*
 * Package relay: takes in peers' transactions, asks the announcer of an orphan for the transfers
 * before it, and answers such questions from the pool. A peer is asked about one orphan at a time,
 * and about each orphan once, so nothing can loop. Frames and charges join the outbound batch.
 */
#pragma once

#include "driver/intake.h"
#include "driver/roster.h"

/* All is borrowed. What it asks of a peer is kept in that peer's contact. */
struct lg_package_relay {
	const struct lg_driver_options *options;
	const struct lg_pool *pool;
	struct lg_intake *intake;
	struct lg_orphanage *orphanage;
	struct lg_roster *roster;
	const struct lg_now *now; /* of the step in hand */
	struct lg_log *log;
};

void lg_package_relay_take_tx(const struct lg_package_relay *relay, const struct lg_item *item);
/* For a frame of LG_FAMILY_PACKAGE. */
void lg_package_relay_take_frame(const struct lg_package_relay *relay, const struct lg_item *item);

/* Judges again one orphan that has been woken, of the peer with that tag, or with 0 of none. */
void lg_package_relay_judge_orphan(const struct lg_package_relay *relay, uint64_t tag);
/* Judges one orphan for each peer, gives up on late answers, and asks the next questions. */
void lg_package_relay_step(const struct lg_package_relay *relay);
uint64_t lg_package_relay_deadline(const struct lg_package_relay *relay);
