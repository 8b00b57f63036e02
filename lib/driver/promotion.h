/*
 * A node with a key starts as an observer. Promotion lets it vote once the grace period is over and
 * it has had its chance to catch up, and tells the operator whether it votes and why not.
 */
#pragma once

#include "consensus/sign_guard.h"

/* A delay that starts at a second and doubles to a minute. */
static inline uint64_t lg_next_delay_ms(uint64_t delay_ms)
{
	return delay_ms == 0 ? 1000 : LG_MIN(2 * delay_ms, 60000);
}

/*
 * Start one with `tip` and `log`, and set `sign_guard`, `key` and `not_before_ms` once the key is
 * known. It borrows what they point to.
 */
struct lg_promotion {
	struct lg_sign_guard *sign_guard; /* NULL without a key, as is the next */
	const struct lg_key *key;
	const struct lg_tip *tip;
	struct lg_log *log;
	uint64_t not_before_ms; /* at first the end of the grace period */

	bool done;
	uint64_t delay_ms;
	struct lg_error failure; /* of the last attempt */
	bool said_voting;
	int64_t said_sitting_out; /* at which height */
};

/*
 * Opens the sign guard, if promotion is due and not held back by a sync. If that fails, it is
 * tried again later. On true the caller must start the replica's height afresh.
 */
bool lg_promotion_try(struct lg_promotion *promotion, bool is_held, uint64_t now_ms);
/* The end of the grace or of a delay, if that is still to come; or LG_NEVER. */
uint64_t lg_promotion_deadline(const struct lg_promotion *promotion, uint64_t now_ms);

/* Logs it when the node begins to vote, ceases to, or sits a height out. */
void lg_promotion_log_changes(struct lg_promotion *promotion, bool signs, bool is_syncing);

/* Whether the node votes, and if not, why. */
enum lg_role {
	LG_ROLE_OBSERVER,	    /* it has no key */
	LG_ROLE_IN_GRACE,	    /* it waits out the grace period */
	LG_ROLE_CATCHING_UP,	    /* it waits for a sync to end */
	LG_ROLE_PROMOTION_FAILED,   /* see promotion_failure */
	LG_ROLE_NO_VALIDATOR,	    /* promoted, but its key is not in the list */
	LG_ROLE_SITTING_OUT,	    /* of this height, unless it is restarted with --sign-now */
	LG_ROLE_KEY_USED_ELSEWHERE, /* it has stopped signing */
	LG_ROLE_SIGNER_DOWN,	    /* the driver sets this one and the next */
	LG_ROLE_SIGNER_REFUSES,	    /* to vote for a block of this height */
	LG_ROLE_VOTING,
	LG_ROLE_STOPPED, /* halted, or between two replicas */
};

/* Lower case with hyphens, such as "sitting-out". */
const char *lg_role_name(enum lg_role role);

/* Of a node that has a replica. */
enum lg_role lg_promotion_role(const struct lg_promotion *promotion, uint64_t now_ms);
bool lg_promotion_is_validator(const struct lg_promotion *promotion);
