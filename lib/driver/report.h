/* What a driver can say of itself. Ask on the serial thread; the answers point to nothing. */
#pragma once

#include "consensus/engine.h"
#include "driver/driver.h"
#include "driver/sync.h"

/* Whether the node votes, and if not, why. */
enum lg_role {
	LG_ROLE_OBSERVER,	    /* it has no key */
	LG_ROLE_IN_GRACE,	    /* it waits out the grace period */
	LG_ROLE_CATCHING_UP,	    /* it waits for a sync to end */
	LG_ROLE_PROMOTION_FAILED,   /* see promotion_failure */
	LG_ROLE_NO_VALIDATOR,	    /* promoted, but its key is not in the list */
	LG_ROLE_SITTING_OUT,	    /* of this height, unless it is restarted with --sign-now */
	LG_ROLE_KEY_USED_ELSEWHERE, /* it has stopped signing */
	LG_ROLE_VOTING,
	LG_ROLE_STOPPED, /* halted, or between two replicas */
};

/* Lower case with hyphens, such as "sitting-out". */
const char *lg_role_name(enum lg_role role);

struct lg_driver_report {
	struct lg_hash chain_id;
	int64_t height;
	struct lg_hash tip_hash;
	int64_t tip_time;
	uint64_t started_ms;
	uint64_t tip_since_ms; /* when the tip last moved, or the driver started */
	size_t validator_count;

	bool halted;
	bool halt_outlasts_restart;
	char halt_reason[768];
	enum lg_role role;
	bool is_validator; /* its key is in the list, whatever its role */
	char promotion_failure[768];

	size_t peers;
	int64_t best_claim; /* the highest that stands, or 0 */
	bool syncing;
	size_t pool_count;
	int64_t relay_floor;
	struct lg_orphan_usage orphans;
	size_t evidence_count;
	size_t early_messages; /* held for the height after this one */
	uint64_t replacements; /* of a replica that failed */
	uint64_t synced_blocks;
};

void lg_driver_report(const struct lg_driver *driver, uint64_t now_ms,
		      struct lg_driver_report *report);

/* False if the driver is not ready. */
LG_MUST_USE bool lg_driver_round(const struct lg_driver *driver, struct lg_round *round);

/*
 * When an authentic ballot, proposal or heartbeat of the validator was last new to us, or LG_NEVER.
 * A commit does not reset it, and our own count too.
 */
uint64_t lg_driver_heard_ms(const struct lg_driver *driver, const struct lg_key *validator);

struct lg_sync_standing lg_driver_standing(const struct lg_driver *driver,
					   const struct lg_peer_id *peer, uint64_t now_ms);

/* What the peer has announced, and the tokens that it has spent. */
struct lg_orphan_usage lg_driver_orphans_of(const struct lg_driver *driver,
					    const struct lg_peer_id *peer);

/* What an orphan waits for. */
struct lg_orphan_need {
	int64_t first_nonce, nonces; /* the sender's transfers that must come first; may be none */
	int64_t funds;		     /* that the balance lacks for it alone; may be 0 */
};

/* With neither, it waits for the sender's other transfers to be committed, or for more funds. */
struct lg_orphan_need lg_driver_orphan_need(const struct lg_driver *driver,
					    const struct lg_orphan *orphan);
