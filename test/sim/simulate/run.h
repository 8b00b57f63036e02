/* One run of the simulator: who takes part, and what its files call in each other. */
#pragma once

#include "base/map.h"
#include "sim/node.h"
#include "sim/puppet.h"
#include "wire/packet.h"

#define MOST_SEATS 104
#define PAYERS 3
#define MOST_PAYMENTS 400
#define PESTS 3

struct run;

/* A key, and the honest node that has it, unless the adversary does. */
struct seat {
	struct lg_sim_node node;
	struct run *run;
	struct lg_signer signer;
	struct lg_policy policy;
	bool is_byzantine;
	bool stays_down;      /* once the storm is over */
	bool may_lose_state;  /* its sign state, once */
	bool disk_was_faulty; /* since it was last started */
	bool may_have_hole;   /* in the last record of its log */
	bool dies_in_sync;
	uint64_t restart_ms;
	int64_t checked_height, durable_height;
	uint64_t resend_ms;
	const struct lg_end *resend_end;
	size_t resend_count;
};

/* What the adversary does with its validators' keys, as bits. */
enum ploy {
	PLOY_TWO_BLOCKS = 1,	 /* as proposer, a different block for each half of the nodes */
	PLOY_ECHO = 2,		 /* tells each node that it agrees with it */
	PLOY_DOUBLE_BALLOTS = 4, /* several ballots for one slot, to one node */
	PLOY_INVENTED_PROOF = 8,
	PLOY_INVALID_BLOCK = 16,
	PLOY_FORGED_DECISION = 32,
	PLOY_ALTERED_RELAY = 64,
	PLOY_FAR_VIEWS = 128,
	PLOYS = 256,
};

enum pest_kind {
	PEST_NONE,
	PEST_FLOODER,
	PEST_DEAF,
	PEST_BOASTER, /* claims a height that it never serves */
	PEST_ORPHAN_FLOODER,
	PEST_PACKAGE_LIAR,
	PEST_KINDS,
};

struct pest {
	struct lg_puppet puppet;
	struct run *run;
	enum pest_kind kind;
	struct seat *victim;
};

struct payer {
	struct lg_signer signer;
	struct lg_tx *payments; /* by nonce */
	size_t count;
};

struct run {
	uint64_t seed;
	struct lg_rng rng;
	struct lg_world *world;
	struct lg_world_watcher watcher;
	struct lg_sigcache *cache;
	struct lg_genesis genesis;
	struct lg_hash chain_id;
	struct lg_mint_grant grants[PAYERS + 1];

	/* The founders, and then perhaps one that is voted in and out again. */
	struct seat *seats;
	size_t founders, seat_count;
	struct payer payers[PAYERS];
	struct lg_signer thief; /* the adversary's account */

	bool is_stormy;
	uint32_t faults;	  /* which kinds this run has, as bits */
	uint64_t payment_percent; /* of the storm's beats */
	uint64_t loss_percent;
	bool loses_all_transactions;
	uint64_t heal_ms;
	int64_t partitioned_at; /* the referee's height then, or -1 */

	struct lg_puppet adversary;
	uint32_t ploys;
	int64_t proposed_height;
	int32_t proposed_view, honest_view, far_view;
	struct pest pests[PESTS];

	struct lg_chain *referee;
	struct lg_hash *hashes; /* by height */
	size_t hash_capacity;
	struct lg_map signed_slots;
	uint64_t last_consensus_ms;
	bool counts_resends;

	uint64_t digest; /* of every frame and its time */
	bool is_traced;
	struct lg_buf trace;
	char failure[512]; /* the first */
};

static inline uint64_t roll(struct run *run, uint64_t bound)
{
	return lg_rng_below(&run->rng, bound);
}

static inline bool chance(struct run *run, uint64_t percent)
{
	return roll(run, 100) < percent;
}

static inline bool is_up(const struct seat *seat)
{
	return seat->node.driver != NULL;
}

static inline const struct lg_tip *referee_tip(const struct run *run)
{
	return lg_chain_tip(run->referee);
}

static inline int64_t wall_clock(const struct run *run)
{
	return run->world->epoch_ms + (int64_t)run->world->now_ms;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses */
#define FOR_EACH_SEAT(each, run)                                                                   \
	for (struct seat *each = (run)->seats; each < (run)->seats + (run)->seat_count; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* cast.c */

/* With 0 founders the seed decides how many. */
struct run *run_new(uint64_t seed, size_t founders, bool is_traced);
void run_free(struct run *run);
struct seat *seat_of_key(const struct run *run, const struct lg_key *key);
/* NULL for a puppet. */
struct seat *seat_of_party(const struct run *run, const struct lg_party *party);
/* The caller frees it. */
char *path_in_directory(const struct seat *seat, const char *name);
/* Any that is not the adversary's. */
struct seat *random_seat(struct run *run);
void tell(struct run *run, const char *who, const char *format, ...) LG_PRINTF(3);
void fail(struct run *run, const char *format, ...) LG_PRINTF(2);

/* story.c */

/* A storm, a calm and a silence. */
void play(struct run *run);
/* Without faults, for a large set. */
void play_fair(struct run *run);

/* faults.c */

void choose_faults(struct run *run);
void inject_faults(struct run *run);
void start_node(struct seat *seat);
/* Restarts what has died or halted, as an operator would. */
void tend_nodes(struct run *run);
void end_storm(struct run *run);
bool is_lost(struct run *run, uint16_t frame_type);

/* clients.c */

void make_payments(struct run *run);
void cast_votes(struct run *run);
/* True once all are committed. Sends again those that no node holds. */
bool payments_are_settled(struct run *run);
struct lg_tx signed_transfer(const struct run *run, const struct lg_signer *from, int64_t nonce,
			     int64_t amount);

/* referee.c: what nodes commit and keep */

void referee_stepped(struct lg_sim_node *node);
void referee_patrol(struct run *run);

/* conduct.c: what nodes sign */

void conduct_init(struct run *run);
void conduct_observe(struct seat *sender, const struct lg_end *end,
		     const struct lg_message *message);
void conduct_check_restore(struct seat *seat);

/* adversary.c */

void adversary_act(struct run *run);
/* It sees every honest message the moment that it is first sent. */
void adversary_observe(struct run *run, struct seat *signer, const struct lg_message *message);
void adversary_send_far_ballots(struct run *run);

/* pests.c */

void pests_init(struct run *run);
void pests_act(struct run *run);
