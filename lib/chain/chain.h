/*
 * The state at the tip, and the rules that move it. It checks, builds and commits blocks, and does
 * no I/O. One thread at a time. A `clock` is this node's wall clock, in Unix milliseconds.
 */
#pragma once

#include "chain/genesis.h"
#include "chain/policy.h"
#include "chain/snapshot.h"
#include "chain/verifier.h"

/* How far ahead of the clock a proposed block may be dated. */
#define LG_BLOCK_MAX_AHEAD_MS 30000

struct lg_chain;

/* All but the genesis may be NULL. The snapshot, cache and workers must outlive the chain. */
struct lg_chain_options {
	const struct lg_genesis *genesis; /* copied; it has passed lg_genesis_check */
	const struct lg_policy *policy;	  /* copied */
	const struct lg_snapshot *snapshot;
	struct lg_sigcache *cache;
	struct lg_workers *workers;
};

/* At height 0. NULL, with LG_ECONFIG, unless the snapshot is the one that the genesis names. */
struct lg_chain *lg_chain_new(const struct lg_chain_options *options, struct lg_error *error);
/* Takes NULL too. */
void lg_chain_free(struct lg_chain *chain);

/* These three stay in place and unchanged for the life of the chain; any thread may read them. */
const struct lg_genesis *lg_chain_genesis(const struct lg_chain *chain);
const struct lg_hash *lg_chain_id(const struct lg_chain *chain);
const struct lg_verifier *lg_chain_verifier(const struct lg_chain *chain);

/* Copies `policy`; NULL stands for a zeroed one. A pool notices by itself. */
void lg_chain_set_policy(struct lg_chain *chain, const struct lg_policy *policy);
/* The same in two steps. The first is the slow one, and any thread may take it at any time. */
struct lg_local_rules lg_chain_prepare_rules(const struct lg_chain *chain,
					     const struct lg_policy *policy);
/* Takes what the rules own. */
void lg_chain_adopt_rules(struct lg_chain *chain, struct lg_local_rules rules);
/* Valid until the policy is replaced. */
const struct lg_policy *lg_chain_policy(const struct lg_chain *chain);
/* Rises each time that the policy is replaced. */
uint64_t lg_chain_policy_version(const struct lg_chain *chain);
/* Valid until the policy is replaced. */
const struct lg_hash *lg_chain_policy_digest(const struct lg_chain *chain);

/* A proposed block with a valid transaction that the policy refused. The rest was not checked. */
struct lg_refusal {
	uint64_t count; /* of all refusals up to this one */
	int64_t height;
	struct lg_key proposer;
	enum lg_rule rule;
	struct lg_hash tx_id;
};

/* The last one, or NULL if the tip has moved or the policy has been replaced since. */
const struct lg_refusal *lg_chain_refusal(const struct lg_chain *chain);

/* Questions */

struct lg_tip {
	int64_t height;
	struct lg_hash hash; /* the chain id at height 0 */
	int64_t time;
	struct lg_certificate certificate;
	struct lg_hash state_root;
	int64_t round;
	int64_t supply;
	int64_t unclaimed;
	int64_t fees; /* collected, and not yet paid out */
	size_t account_count;
	size_t vote_count;
	/* Of the next block. A list stays in place for the life of the chain. */
	const struct lg_validators *validators;
};

/* The pointer lasts for the life of the chain, and each commit changes what it points to. */
const struct lg_tip *lg_chain_tip(const struct lg_chain *chain);

struct lg_cast_vote {
	struct lg_key candidate;
	uint8_t action;
	struct lg_key voter;
};

/* One of the tip's `vote_count`, in order of candidate and action. Valid until the next commit. */
const struct lg_cast_vote *lg_chain_vote(const struct lg_chain *chain, size_t index);

/* The later of the clock and the tip's time: the time of a block that is built now. */
int64_t lg_chain_now(const struct lg_chain *chain, int64_t clock);

struct lg_account {
	int64_t balance;
	int64_t nonce; /* of its next transfer */
};

/* Zeros for an address that has no account. */
struct lg_account lg_chain_account(const struct lg_chain *chain, const struct lg_address *address);

struct lg_account_report {
	struct lg_account account;
	int64_t minted; /* the sum of the mints that named the address */
	/* For a legacy address: */
	int64_t claimable; /* its balance here and, until it is claimed, that in the snapshot */
	bool claimed;
	struct lg_key claimed_by;
};

struct lg_account_report lg_chain_report(const struct lg_chain *chain,
					 const struct lg_address *address);

/* The list that certifies `height`, from 1 to the tip's + 1. NULL for any other height. */
const struct lg_validators *lg_chain_validators_at(const struct lg_chain *chain, int64_t height);
/* The height from which the key is in none of those lists; INT64_MAX if it is in the last. */
int64_t lg_chain_unseated_from(const struct lg_chain *chain, const struct lg_key *key);

/*
 * Whether a quorum of the validators of the block's height, from 1 to the tip's + 1, signed its
 * certificate, in any order. The block need not be of this chain's history.
 */
LG_MUST_USE bool lg_chain_is_certified(const struct lg_chain *chain, const struct lg_block *block);
/*
 * For a block that contradicts this chain: whether it is certified, and by over a third of the
 * present validators. Any less, and the keys of a past set could stop today's network.
 */
LG_MUST_USE bool lg_chain_shows_fork(const struct lg_chain *chain, const struct lg_block *rival);

/* Whether the key proposed any committed block, or is in its certificate or its last commit. */
bool lg_chain_has_signed(const struct lg_chain *chain, const struct lg_key *key);

/*
 * Blocks, as lg_block_decode gives them; the certificate may have been replaced since.
 *
 * A block is executed once. What the last few that passed lead to is kept, and serves a later
 * call only for the same transactions, byte for byte. A check changes nothing that can be seen,
 * except for lg_chain_refusal.
 */

/* Fit to vote for: every rule but those on its own certificate, and also clock and policy. */
LG_MUST_USE enum lg_rule lg_chain_check_proposed(struct lg_chain *chain,
						 const struct lg_block *block, int64_t clock);
/* Fit to commit: every rule, with no clock and no policy. */
LG_MUST_USE enum lg_rule lg_chain_check_certified(struct lg_chain *chain,
						  const struct lg_block *block);
/*
 * Makes the block the tip if lg_chain_check_certified passes it. Right after that check this
 * repeats none of its work and cannot fail, so a log can be written between the two.
 */
LG_MUST_USE enum lg_rule lg_chain_commit(struct lg_chain *chain, const struct lg_block *block);

/* What a pool asks. A node proposes through lg_pool_has_work and lg_pool_propose. */

/* Judges a transaction alone, as one that may wait: a transfer's nonce may be ahead. */
LG_MUST_USE enum lg_rule lg_chain_judge(const struct lg_chain *chain, const struct lg_tx *tx,
					int64_t clock);
/* The same for one that passed before, whose signature and keys need no second look. */
LG_MUST_USE enum lg_rule lg_chain_judge_again(const struct lg_chain *chain, const struct lg_tx *tx,
					      int64_t clock);

/* Whether a block is due with no waiting transaction: for fees, a round's end or a grant. */
bool lg_chain_has_work(const struct lg_chain *chain, int64_t clock);

struct lg_block_plan {
	int32_t view;
	int64_t clock;
	/* A certificate of the tip. The tip's own stands in for NULL, and for one that is bad. */
	const struct lg_certificate *last_commit;
	/*
	 * Tried in order, after the mints that are due. Their signatures are taken as good,
	 * also when this chain later checks the block.
	 */
	const struct lg_tx *candidates;
	size_t candidate_count;
};

/* Appends the block of the view's proposer, with the empty certificate. False if none is due. */
LG_MUST_USE bool lg_chain_build(struct lg_chain *chain, const struct lg_block_plan *plan,
				struct lg_buf *block);

/* Checkpoints, which spare a restart the replay of the log */

/* Appends the whole state, at about 50 bytes per account. The height must be above 0. */
void lg_chain_checkpoint(const struct lg_chain *chain, struct lg_buf *out);
/* How many bytes that would write now. */
size_t lg_chain_checkpoint_size(const struct lg_chain *chain);
/*
 * The chain as it was when `checkpoint` was taken, with `tip` the log's block of that height. The
 * state is hashed and compared with the block's root. NULL on failure: LG_ECORRUPT if the bytes are
 * damaged, of another release or not of that block, or the error of lg_chain_new.
 */
struct lg_chain *lg_chain_restore(const struct lg_chain_options *options, struct lg_span checkpoint,
				  const struct lg_block *tip, struct lg_error *error);
