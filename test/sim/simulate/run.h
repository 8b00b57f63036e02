/*
 * One run of the simulator: its nodes, the chain that they should agree on, and its outcome.
 *
 * Calls between the files go one way. story.c plays a run. It calls those that disturb it (faults,
 * adversary, bad_peers, clients), which may call the operator, who starts nodes. The checks
 * (signatures, referee) only watch, and everything may call run.c.
 */
#pragma once

#include "base/containers.h"
#include "sim/node.h"
#include "sim/puppet.h"
#include "store/ledger.h"
#include "wire/packet.h"

#define MAX_VALIDATORS 104
#define MAX_STORMY_SET 20 /* a larger one is run without faults */
#define PAYERS 3
#define LEGACY_WALLETS 2
/* The payers', the thief's, and one that a reloaded policy adds. */
#define MAX_MINTS (PAYERS + 2)

/* What a run may meet. Each is counted where it is seen to have happened, not where it is tried. */
#define SITUATIONS(X)                                                                              \
	X(SEEN_LONG_CHAIN, "a chain of 200 heights or more")                                       \
	X(SEEN_REAL_SIGNATURES, "real signatures and hashes")                                      \
	X(SEEN_VALIDATOR_ADDED, "a validator voted in")                                            \
	X(SEEN_CLAIM, "a legacy claim committed")                                                  \
	X(SEEN_FEE_REPLACEMENT, "a transfer replaced by a higher fee")                             \
	X(SEEN_FORGED_TX, "a peer penalised for forged transactions")                              \
	X(SEEN_FORGED_TX_PROPOSED, "a forged transaction refused in a proposal")                   \
	X(SEEN_WRONG_BLOCK, "a peer charged for a wrong block in a batch")                         \
	X(SEEN_ATTACK_AFTER_DECISION, "a rival proposal after one node has decided")               \
	X(SEEN_OLD_PROOF, "a block proposed again with an old proof")                              \
	X(SEEN_TWINS_EQUIVOCATE, "twins that sign different messages")                             \
	X(SEEN_CHECKPOINT_START, "a start from a checkpoint")                                      \
	X(SEEN_DAMAGED_GROUP, "blocks lost from a damaged sync group")                             \
	X(SEEN_FAILED_PROMOTION, "a failed promotion")                                             \
	X(SEEN_SAVED_HALT, "a halt that outlasts a restart")                                       \
	X(SEEN_POLICY_RELOAD, "a mint allowed by a reloaded policy")                               \
	X(SEEN_LATE_SPORK, "a spork that comes after a later version")                             \
	X(SEEN_SKIPPED_SPORK, "a spork stored without the version before it")                      \
	X(SEEN_BOARD_CHANGE, "a change of the board's keys")                                       \
	X(SEEN_LOST_STATE, "a start with a lost sign state")                                       \
	X(SEEN_STALE_STATE, "a start with a stale sign state")                                     \
	X(SEEN_COPIED_STATE, "a second node with a copied sign state")                             \
	X(SEEN_CUT_LOG, "a start with a cut log")                                                  \
	X(SEEN_SOLE_VALIDATOR_DAMAGED, "any of those four on a network of one")                    \
	X(SEEN_SITTING_OUT, "a node in doubt that sits out")                                       \
	X(SEEN_KEY_USED_ELSEWHERE, "a node that finds its key in use elsewhere")                   \
	X(SEEN_SIGN_NOW, "a stall that the operator ends with --sign-now")                         \
	X(SEEN_SIGNER, "keys that are with signers")                                               \
	X(SEEN_SIGNER_DEATH, "a signer that dies while it saves")                                  \
	X(SEEN_SIGNER_REFUSAL, "a signer that refuses")                                            \
	X(SEEN_EXCUSED_SIGNATURE, "excused: a node could not know that its key had signed")        \
	X(SEEN_EXCUSED_ENDING, "excused: a fork or stall that such signatures allow")

#define SITUATION_NAME(name, text) name,
enum situation { SITUATIONS(SITUATION_NAME) SITUATION_COUNT };

struct run_options {
	size_t founders; /* with 0 the seed decides */
	bool is_traced;
	/* For the controls, which show that the fork check can fire. */
	bool checks_only_forks;
	bool has_hostile_third;
};

struct slot {
	int64_t height;
	int32_t view;
	uint16_t type, validator;
};

struct signature {
	struct slot slot;
	struct lg_hash hash;
	uint32_t known_by; /* memories, as bits */
};

/* A key that is a validator's, or that may be voted in. */
struct validator {
	struct lg_signer signer;
	struct lg_sim_disk *signer_disk; /* NULL unless the key is with a signer */
	bool is_hostile;		 /* the adversary has it, or twins do */
	bool has_copy;			 /* an operator has started a second node with it */
	/*
	 * It has started with its clock behind one of its own heartbeats, or behind the chain when
	 * it had forgotten signatures. What it signed before then looks new.
	 */
	bool had_clock_set_back;
	int64_t latest_heartbeat_time;
	unsigned memories;
	struct signature *signatures; /* all that nodes made with it */
	size_t signature_count, signature_capacity;
};

/*
 * What a node can know of its key's signatures. A node keeps its memory through any crash. It gets
 * a new one when its sign state is lost or replaced.
 */
struct memory {
	uint32_t bit;		/* set in each signature that it knows */
	int64_t signed_height;	/* of the latest of those */
	int64_t settled_height; /* up to which an unknown signature no longer matters */
	bool is_vouched_for;	/* by --sign-now */
	/* It has been shown an unknown signature, and must see this height or a later one decided.
	 */
	int64_t doubt_from_log, doubt_from_peer;
};

/* A copy of a node's files. One that was missing is empty. */
struct backup {
	bool is_taken;
	struct lg_buf log, sign_state, sign_history;
	uint32_t memory_bit;
};

enum node_kind {
	NODE_HONEST,
	NODE_TWIN, /* one of two that run honest code under one hostile key */
	NODE_COPY, /* started by mistake with an honest node's key */
};

struct node {
	struct lg_sim_node sim;
	struct run *run;
	enum node_kind kind;
	struct validator *validator;
	struct lg_signer signer; /* its address tells which node signs */
	struct lg_policy policy;
	int64_t usual_minimum_fee;

	/* For the operator */
	uint64_t restart_ms;
	bool is_retired;	 /* it is not started again */
	bool retires_with_storm; /* so that just a quorum may be left */
	bool disk_was_faulty;	 /* since it was last started */
	bool dies_in_sync;
	bool may_need_repair;
	bool had_open_group;
	bool has_wrong_trusted_block, has_saved_halt;
	struct lg_buf checkpoint;
	int64_t checkpoint_height;

	/* What has been done to its files */
	struct backup backup;
	struct lg_buf
		replaced_state;	     /* what was put in place of the sign state; empty if nothing */
	uint32_t replaced_state_bit; /* of the memory that wrote that */
	bool state_is_replaced, state_is_damaged;
	bool had_damaged_state; /* when it started */
	bool state_was_ever_damaged;
	bool log_is_cut, log_was_ever_cut;

	/* For the referee */
	int64_t checked_height, durable_height;
	int64_t saved_spork_times[LG_SPORK_TYPES];

	/* For the checks of signatures */
	struct memory memory;
	int64_t reviewed_height;
	int64_t signed_height;	    /* since it started */
	int64_t heard_heights[512]; /* of ballots and proposals, by their remainder */
	bool trusts_log; /* it is a sole validator whose files look like those of release 0.1.0 */
	struct signature unread_foreign; /* among the items of this step; of height 0 if none */
	bool has_unread_foreign_heartbeat, has_seen_other_signer;
	int64_t last_heartbeat_time; /* its own, since it started */
	uint64_t started_ms;
	uint64_t resend_ms;
	const struct lg_end *resend_end;
	size_t resend_count;
};

/* A block that some node has committed. */
struct decided {
	struct lg_blob *bytes;
	struct lg_block block;
};

struct run {
	uint64_t seed;
	struct run_options options;
	struct lg_rng rng;
	struct lg_world *world;
	struct lg_world_watcher watcher;
	struct lg_sigcache *cache;

	struct lg_genesis genesis;
	struct lg_hash chain_id;
	struct lg_chain_options chain_options;
	struct lg_directory directory; /* on no disk; its path is the same for every node */
	struct lg_policy policy;
	struct lg_mint_grant mints[MAX_MINTS];
	struct lg_snapshot snapshot;
	struct lg_legacy_balance legacy_balances[LEGACY_WALLETS];
	uint8_t legacy_secrets[LEGACY_WALLETS][LG_LEGACY_SECRET_SIZE];
	struct lg_signer payers[PAYERS], thief;

	/* The founders, and then perhaps one that is voted in and out again. */
	struct validator *validators;
	size_t founders, validator_count;
	struct node *nodes;
	size_t node_count;
	uint64_t upstream_percent; /* of the nodes */
	bool relays_little;	   /* so that nodes differ more in what they have seen */

	bool is_long; /* hundreds of heights, on a fast network */
	bool is_stormy;
	bool has_twins, has_clock_faults, has_damaged_files, loses_all_transactions;
	int64_t partitioned_at; /* the referee's height then, or -1 */
	uint64_t last_consensus_ms, last_progress_ms;
	bool counts_resends;

	struct lg_chain *referee;
	struct decided *decided; /* by height */
	size_t decided_capacity;
	struct lg_map sent_slots;
	struct lg_map excused; /* the keys that could not know, by height */

	struct adversary *adversary;
	struct bad_peer *bad_peers;
	struct board *board; /* NULL unless policy comes from sporks */
	struct clients *clients;
	struct faults *faults;

	uint64_t digest; /* of every frame and its time */
	uint64_t seen;	 /* situations, as bits */
	struct lg_buf trace;
	bool is_over;
	char failure[512]; /* the first */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses */
#define FOR_EACH_NODE(each, run)                                                                   \
	for (struct node *each = (run)->nodes; each < (run)->nodes + (run)->node_count; each++)
#define FOR_EACH_VALIDATOR(each, run)                                                              \
	for (struct validator *each = (run)->validators;                                           \
	     each < (run)->validators + (run)->validator_count; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Adds a line to the run's story, if it is traced. */
#define TELL(run, who, ...) ((run)->options.is_traced ? tell((run), (who), __VA_ARGS__) : (void)0)

static inline uint64_t roll(struct run *run, uint64_t bound)
{
	return lg_rng_below(&run->rng, bound);
}

static inline bool chance(struct run *run, uint64_t percent)
{
	return roll(run, 100) < percent;
}

static inline void count_as_seen(struct run *run, enum situation situation)
{
	run->seen |= (uint64_t)1 << situation;
}

static inline const char *name_of(const struct node *node)
{
	return node->sim.party.name;
}

static inline bool is_up(const struct node *node)
{
	return node->sim.driver != NULL;
}

/* The node must be up. */
static inline const struct lg_tip *tip_of(const struct node *node)
{
	return lg_chain_tip(lg_ledger_chain(node->sim.ledger));
}

static inline const struct lg_tip *referee_tip(const struct run *run)
{
	return lg_chain_tip(run->referee);
}

static inline int64_t wall_clock(const struct run *run)
{
	return run->world->epoch_ms + (int64_t)run->world->now_ms;
}

/* run.c */

/* Makes keys, a genesis and nodes from the seed. The nodes are down, and watched by nothing. */
struct run *run_new(uint64_t seed, struct run_options options);
void run_free(struct run *run);
/* One more node, which dials nobody yet. There is room for one copy. */
struct node *add_node(struct run *run, struct validator *validator, enum node_kind kind);

/* Each gives NULL if there is none. */
struct validator *validator_of(const struct run *run, const struct lg_key *key);
struct node *node_of_party(const struct run *run, const struct lg_party *party);
struct node *random_honest_node(struct run *run);
struct lg_driver_report report_of(const struct node *node);

/* These act on a node's disk as another process would. They are false if the disk failed. */
bool read_file(const struct node *node, const char *name, struct lg_buf *out);
/* No bytes remove the file. */
bool replace_file(const struct node *node, const char *name, struct lg_span bytes);
/* What a power cut would leave. False if it would leave no file. */
bool durable_file(const struct node *node, const char *name, struct lg_span *bytes);

struct lg_tx signed_transfer(const struct run *run, const struct lg_signer *from, int64_t nonce,
			     int64_t amount, int64_t fee);
/* Takes a payer's coins for the thief, under a signature that is not the payer's. */
struct lg_tx forged_transfer(struct run *run, const struct lg_chain *chain);

void tell(struct run *run, const char *who, const char *format, ...) LG_PRINTF(3);
/* Ends the run. Under checks_only_forks, only a text that starts with FORK does. */
void fail(struct run *run, const char *format, ...) LG_PRINTF(2);
#define FORK "S1: fork: "
