/*
 * The rules of the pool: which valid transactions are queued, alone or as a package, which are
 * dropped as the chain moves on, and which are proposed. The entries themselves are in entries.c.
 */
#include "mempool/pool.h"

#include "base/memory.h"
#include "mempool/entries.h"
#include "wire/packet.h"
#include "wire/signing.h"

#define MAX_WAITING_VOTES 64

struct lg_pool {
	struct lg_chain *chain;
	struct lg_pool_options options;
	struct lg_entries entries;
	struct lg_list listeners;
	struct lg_map heartbeats; /* by validator */

	/* The entries were last judged under these. */
	uint64_t policy_version;
	int64_t round;
	int64_t clock;
};

struct lg_pool *lg_pool_new(struct lg_chain *chain, struct lg_pool_options options)
{
	struct lg_pool *pool = LG_NEW(struct lg_pool);

	pool->chain = chain;
	pool->options = options;
	pool->entries = lg_entries_new(chain);
	pool->heartbeats = LG_MAP(struct lg_key, struct lg_heartbeat);
	return pool;
}

void lg_pool_free(struct lg_pool *pool)
{
	if (pool == NULL)
		return;
	lg_entries_free(&pool->entries);
	lg_map_free(&pool->heartbeats);
	free(pool);
}

void lg_pool_listen(struct lg_pool *pool, struct lg_pool_listener *listener)
{
	lg_list_append(&pool->listeners, &listener->node);
}

void lg_pool_unlisten(struct lg_pool *pool, struct lg_pool_listener *listener)
{
	lg_list_remove(&pool->listeners, &listener->node);
}

/* Lookups */

static const struct lg_pool_entry *entry_of(const struct lg_waiting *waiting)
{
	return waiting == NULL ? NULL : &waiting->entry;
}

static struct lg_account account_of(const struct lg_pool *pool, const struct lg_key *sender)
{
	struct lg_address address = lg_account_address(sender);

	return lg_chain_account(pool->chain, &address);
}

static const struct lg_pool_entry *first_from(const struct lg_sorted *sorted, int64_t key)
{
	for (size_t i = lg_sorted_below(sorted, key); i < sorted->count; i++)
		if (sorted->slots[i].item != NULL)
			return entry_of(sorted->slots[i].item);
	return NULL;
}

size_t lg_pool_count(const struct lg_pool *pool)
{
	return pool->entries.all.count;
}

size_t lg_pool_ready_count(const struct lg_pool *pool)
{
	return pool->entries.ready_count;
}

const struct lg_pool_options *lg_pool_options(const struct lg_pool *pool)
{
	return &pool->options;
}

const struct lg_pool_entry *lg_pool_find(const struct lg_pool *pool, const struct lg_hash *id)
{
	return entry_of(lg_map_pointer(&pool->entries.by_id, id));
}

bool lg_pool_holds(const struct lg_pool *pool, const struct lg_tx *tx)
{
	const struct lg_waiting *occupant = lg_entries_occupant(&pool->entries, tx);
	uint8_t ours[LG_TX_MAX_SIZE], theirs[LG_TX_MAX_SIZE];

	return occupant != NULL &&
	       lg_span_equal((struct lg_span){ ours, lg_tx_encode(&occupant->entry.tx, ours) },
			     (struct lg_span){ theirs, lg_tx_encode(tx, theirs) });
}

const struct lg_pool_entry *lg_pool_transfer(const struct lg_pool *pool,
					     const struct lg_key *sender, int64_t nonce)
{
	return entry_of(lg_entries_transfer(&pool->entries, sender, nonce));
}

const struct lg_pool_entry *lg_pool_transfer_from(const struct lg_pool *pool,
						  const struct lg_key *sender, int64_t nonce)
{
	const struct lg_queue *queue = lg_entries_queue_of(&pool->entries, sender);

	return queue != NULL ? first_from(&queue->transfers, nonce) : NULL;
}

int64_t lg_pool_next_nonce(const struct lg_pool *pool, const struct lg_key *sender)
{
	const struct lg_queue *queue = lg_entries_queue_of(&pool->entries, sender);

	if (queue != NULL)
		return queue->nonce + (int64_t)lg_queue_gapless(queue);
	return account_of(pool, sender).nonce;
}

int64_t lg_pool_nonce_lead(const struct lg_pool *pool, const struct lg_pool_entry *entry)
{
	if (entry->tx.kind != LG_TX_TRANSFER)
		return 0;
	return entry->tx.transfer.nonce -
	       lg_entries_queue_of(&pool->entries, &entry->tx.transfer.sender)->nonce;
}

const struct lg_pool_entry *lg_pool_after(const struct lg_pool *pool, uint64_t number)
{
	return number < pool->entries.last_number
		       ? first_from(&pool->entries.by_number, (int64_t)number + 1)
		       : NULL;
}

uint64_t lg_pool_last_number(const struct lg_pool *pool)
{
	return pool->entries.last_number;
}

/* Keeping every entry valid as the state, the policy and the time move on */

static void announce(struct lg_pool *pool, const struct lg_waiting *waiting, struct lg_drop drop)
{
	drop.entry = &waiting->entry;
	LG_LIST_FOR_EACH (struct lg_pool_listener, listener, &pool->listeners, node)
		listener->dropped(listener, &drop);
}

static void drop_entry(struct lg_pool *pool, struct lg_waiting *waiting, struct lg_drop drop)
{
	announce(pool, waiting, drop);
	lg_entries_remove(&pool->entries, waiting);
}

static void judge_again(struct lg_pool *pool, struct lg_waiting *waiting, int64_t clock)
{
	enum lg_rule rule = lg_chain_judge_again(pool->chain, &waiting->entry.tx, clock);

	if (rule != LG_VALID)
		drop_entry(pool, waiting,
			   (struct lg_drop){ .cause = LG_DROP_REFUSED, .rule = rule });
}

static void judge_others_again(struct lg_pool *pool, int64_t clock)
{
	LG_LIST_FOR_EACH (struct lg_waiting, waiting, &pool->entries.others, in_others)
		judge_again(pool, waiting, clock);
}

/* Drops what a new policy, a new round or a step back of the clock has made invalid. */
static void refresh(struct lg_pool *pool, int64_t clock)
{
	uint64_t policy_version = lg_chain_policy_version(pool->chain);
	int64_t round =
		lg_genesis_round(lg_chain_genesis(pool->chain), lg_chain_now(pool->chain, clock));

	if (policy_version != pool->policy_version) {
		LG_LIST_FOR_EACH (struct lg_waiting, waiting, &pool->entries.all, in_list)
			judge_again(pool, waiting, clock);
	} else if (round != pool->round || clock < pool->clock) {
		judge_others_again(pool, clock);
	}
	pool->policy_version = policy_version;
	pool->round = round;
	pool->clock = clock;
}

static void empty_slot(struct lg_pool *pool, const struct lg_tx *committed)
{
	struct lg_waiting *occupant = lg_entries_occupant(&pool->entries, committed);

	if (occupant == NULL)
		return;
	if (lg_pool_holds(pool, committed))
		lg_entries_remove(&pool->entries, occupant);
	else
		drop_entry(pool, occupant,
			   (struct lg_drop){ .cause = LG_DROP_CONFLICTED,
					     .successor = lg_tx_id(committed) });
}

/* A waiting transfer can lose its nonce or its funds only to a transfer of the same sender. */
static void follow_transfer(struct lg_pool *pool, const struct lg_tx *committed, int64_t clock)
{
	const struct lg_key *sender = &committed->transfer.sender;
	struct lg_queue *queue = lg_entries_queue_of(&pool->entries, sender);

	if (queue == NULL)
		return;
	queue->nonce = committed->transfer.nonce + 1;
	empty_slot(pool, committed);
	queue = lg_entries_queue_of(&pool->entries, sender);
	if (queue == NULL)
		return;
	lg_entries_mark_ready(&pool->entries, queue);

	struct lg_account account = account_of(pool, sender);
	bool is_senders_last = account.nonce == queue->nonce;

	if (is_senders_last && queue->spending > account.balance)
		for (size_t i = queue->transfers.count; i > 0; i--)
			judge_again(pool, queue->transfers.slots[i - 1].item, clock);
}

void lg_pool_committed(struct lg_pool *pool, const struct lg_block *block, int64_t clock)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;
	bool only_transfers = true;

	lg_map_free(&pool->heartbeats);
	while (lg_pool_count(pool) > 0 && lg_tx_next(&txs, &tx).len > 0) {
		if (tx.kind == LG_TX_TRANSFER) {
			follow_transfer(pool, &tx, clock);
		} else {
			empty_slot(pool, &tx);
			only_transfers = false;
		}
	}
	if (!only_transfers)
		judge_others_again(pool, clock);
	refresh(pool, clock);
}

/* Admission */

static struct lg_admission blocked_by(enum lg_obstacle obstacle)
{
	return (struct lg_admission){ LG_RULE_NOT_QUEUED, obstacle };
}

static bool is_full(const struct lg_pool *pool)
{
	return lg_pool_count(pool) >= pool->options.capacity;
}

int64_t lg_pool_relay_floor(const struct lg_pool *pool)
{
	const struct lg_waiting *weakest = lg_entries_weakest(&pool->entries);

	if (!is_full(pool) || (weakest != NULL && !weakest->entry.ready))
		return pool->options.relay_floor;
	if (weakest == NULL)
		return INT64_MAX;
	return LG_MAX(pool->options.relay_floor, weakest->worth + 1);
}

static bool is_too_far_ahead(const struct lg_pool *pool, const struct lg_transfer *transfer,
			     const struct lg_account *account)
{
	return (uint64_t)(transfer->nonce - account->nonce) >= pool->options.depth ||
	       transfer->nonce - lg_pool_next_nonce(pool, &transfer->sender) >= LG_POOL_WINDOW;
}

/* Any obstacle but a full pool. `rival` holds its slot, or is NULL. */
static enum lg_obstacle transfer_obstacle(const struct lg_pool *pool,
					  const struct lg_transfer *transfer,
					  const struct lg_waiting *rival)
{
	const struct lg_queue *queue = lg_entries_queue_of(&pool->entries, &transfer->sender);
	struct lg_account account = account_of(pool, &transfer->sender);
	int64_t promised = queue == NULL ? 0 : queue->spending;

	if (rival != NULL) {
		if (transfer->fee <= rival->entry.tx.transfer.fee)
			return LG_OBSTACLE_SLOT_TAKEN;
		promised -= lg_transfer_cost(&rival->entry.tx.transfer);
	} else if (is_too_far_ahead(pool, transfer, &account)) {
		return LG_OBSTACLE_TOO_FAR_AHEAD;
	}
	if (lg_transfer_cost(transfer) > account.balance - promised)
		return LG_OBSTACLE_OVERSPENT;
	if (transfer->fee < pool->options.relay_floor)
		return LG_OBSTACLE_BELOW_FLOOR;
	return LG_OBSTACLE_NONE;
}

static enum lg_obstacle other_obstacle(const struct lg_pool *pool, const struct lg_tx *tx,
				       const struct lg_waiting *rival)
{
	const struct lg_waiting *weakest = lg_entries_weakest(&pool->entries);
	const size_t *votes =
		tx->kind == LG_TX_VOTE ? lg_map_get(&pool->entries.votes, &tx->vote.voter) : NULL;

	if (rival != NULL)
		return LG_OBSTACLE_SLOT_TAKEN;
	if (votes != NULL && *votes >= MAX_WAITING_VOTES)
		return LG_OBSTACLE_TOO_MANY_VOTES;
	if (is_full(pool) && (weakest == NULL || weakest->entry.ready))
		return LG_OBSTACLE_FULL;
	return LG_OBSTACLE_NONE;
}

/* The newcomer goes in first, since it may close a gap and so change which is the weakest. */
static enum lg_obstacle take_free_slot(struct lg_pool *pool, const struct lg_tx *tx,
				       uint64_t origin)
{
	bool was_full = is_full(pool);
	struct lg_waiting *newcomer = lg_entries_insert(&pool->entries, tx, origin);

	if (was_full) {
		struct lg_waiting *weakest = lg_entries_weakest(&pool->entries);

		if (weakest == newcomer) {
			lg_entries_remove(&pool->entries, newcomer);
			return LG_OBSTACLE_FULL;
		}
		drop_entry(pool, weakest, (struct lg_drop){ .cause = LG_DROP_SQUEEZED });
	}
	lg_entries_admit(&pool->entries, newcomer);
	return LG_OBSTACLE_NONE;
}

static enum lg_obstacle admit(struct lg_pool *pool, const struct lg_tx *tx, uint64_t origin)
{
	struct lg_waiting *rival = lg_entries_occupant(&pool->entries, tx);
	enum lg_obstacle obstacle = tx->kind == LG_TX_TRANSFER
					    ? transfer_obstacle(pool, &tx->transfer, rival)
					    : other_obstacle(pool, tx, rival);

	if (obstacle != LG_OBSTACLE_NONE)
		return obstacle;
	if (rival == NULL)
		return take_free_slot(pool, tx, origin);
	announce(pool, rival,
		 (struct lg_drop){ .cause = LG_DROP_REPLACED, .successor = lg_tx_id(tx) });
	lg_entries_replace(&pool->entries, rival, tx, origin);
	return LG_OBSTACLE_NONE;
}

struct lg_admission lg_pool_submit(struct lg_pool *pool, const struct lg_tx *tx, uint64_t origin,
				   int64_t clock)
{
	refresh(pool, clock);
	if (lg_pool_holds(pool, tx))
		return blocked_by(LG_OBSTACLE_COPY);

	enum lg_rule rule = lg_chain_judge(pool->chain, tx, clock);
	if (rule != LG_VALID)
		return (struct lg_admission){ rule, LG_OBSTACLE_NONE };

	enum lg_obstacle obstacle = admit(pool, tx, origin);
	return (struct lg_admission){ obstacle == LG_OBSTACLE_NONE ? LG_VALID : LG_RULE_NOT_QUEUED,
				      obstacle };
}

/* Packages, which enter on the strength of their mean fee */

static bool is_package(const struct lg_tx *txs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (txs[i].kind != LG_TX_TRANSFER ||
		    !lg_key_equal(&txs[i].transfer.sender, &txs[0].transfer.sender) ||
		    txs[i].transfer.nonce - txs[0].transfer.nonce != (int64_t)i)
			return false;
	return count > 0 && count <= LG_PACKAGE_MAX_TXS;
}

int64_t lg_mean_fee(const struct lg_tx *txs, size_t count)
{
	int64_t whole = 0, remainders = 0;

	for (size_t i = 0; i < count; i++) {
		whole += txs[i].transfer.fee / (int64_t)count;
		remainders += txs[i].transfer.fee % (int64_t)count;
	}
	return count == 0 ? 0 : whole + remainders / (int64_t)count;
}

/* Some members may be waiting already, behind a gap. The others are counted in *newcomers. */
static struct lg_admission judge_members(const struct lg_pool *pool, const struct lg_tx *txs,
					 size_t count, int64_t clock, size_t *newcomers)
{
	const struct lg_queue *queue = lg_entries_queue_of(&pool->entries, &txs[0].transfer.sender);
	struct lg_account account = account_of(pool, &txs[0].transfer.sender);
	int64_t unpromised = account.balance - (queue == NULL ? 0 : queue->spending);

	if ((uint64_t)(txs[count - 1].transfer.nonce - account.nonce) >= pool->options.depth)
		return blocked_by(LG_OBSTACLE_TOO_FAR_AHEAD);
	for (size_t i = 0; i < count; i++) {
		if (lg_pool_holds(pool, &txs[i]))
			continue;
		if (lg_entries_occupant(&pool->entries, &txs[i]) != NULL)
			return blocked_by(LG_OBSTACLE_SLOT_TAKEN);

		enum lg_rule rule = lg_chain_judge(pool->chain, &txs[i], clock);

		if (rule != LG_VALID)
			return (struct lg_admission){ rule, LG_OBSTACLE_NONE };
		if (lg_transfer_cost(&txs[i].transfer) > unpromised)
			return blocked_by(LG_OBSTACLE_OVERSPENT);
		unpromised -= lg_transfer_cost(&txs[i].transfer);
		++*newcomers;
	}
	return (struct lg_admission){ LG_VALID, LG_OBSTACLE_NONE };
}

/* Drops that many of other senders' weaker transfers, or none if there are too few. */
static bool make_room(struct lg_pool *pool, const struct lg_key *sender, int64_t worth,
		      size_t needed)
{
	struct lg_waiting *weaker[LG_PACKAGE_MAX_TXS];

	if (lg_entries_weaker(&pool->entries, worth, sender, weaker, needed) < needed)
		return false;
	for (size_t i = 0; i < needed; i++)
		drop_entry(pool, weaker[i], (struct lg_drop){ .cause = LG_DROP_SQUEEZED });
	return true;
}

static void insert_members(struct lg_pool *pool, const struct lg_tx *txs, size_t count,
			   uint64_t origin, int64_t mean_fee)
{
	for (size_t i = 0; i < count; i++) {
		struct lg_waiting *member = lg_entries_occupant(&pool->entries, &txs[i]);

		if (member == NULL) {
			member = lg_entries_insert(&pool->entries, &txs[i], origin);
			lg_entries_admit(&pool->entries, member);
		}
		lg_entries_raise_worth(&pool->entries, member, mean_fee);
	}
}

struct lg_admission lg_pool_submit_package(struct lg_pool *pool, const struct lg_tx *txs,
					   size_t count, uint64_t origin, int64_t clock)
{
	size_t newcomers = 0;

	if (!is_package(txs, count))
		return blocked_by(LG_OBSTACLE_NO_PACKAGE);
	refresh(pool, clock);

	const struct lg_key *sender = &txs[0].transfer.sender;
	int64_t arrived = lg_pool_next_nonce(pool, sender) - txs[0].transfer.nonce;

	if (arrived < 0)
		return blocked_by(LG_OBSTACLE_TOO_FAR_AHEAD);
	if (arrived >= (int64_t)count)
		return lg_pool_submit(pool, &txs[count - 1], origin, clock);
	txs += arrived;
	count -= (size_t)arrived;

	int64_t mean_fee = lg_mean_fee(txs, count);

	if (mean_fee < pool->options.relay_floor)
		return blocked_by(LG_OBSTACLE_BELOW_FLOOR);

	struct lg_admission admission = judge_members(pool, txs, count, clock, &newcomers);
	size_t places = pool->options.capacity - lg_pool_count(pool);

	if (admission.rule != LG_VALID)
		return admission;
	if (newcomers > places && !make_room(pool, sender, mean_fee, newcomers - places))
		return blocked_by(LG_OBSTACLE_FULL);
	insert_members(pool, txs, count, origin, mean_fee);
	return admission;
}

/* Proposing */

size_t lg_pool_oldest(struct lg_pool *pool, int64_t clock, const struct lg_pool_entry **entries,
		      size_t max)
{
	refresh(pool, clock);
	return lg_entries_oldest(&pool->entries, entries, max);
}

/* Every entry passes when judged alone, so the first that is offered would enter a block. */
bool lg_pool_has_work(struct lg_pool *pool, int64_t clock)
{
	refresh(pool, clock);
	return lg_pool_ready_count(pool) > 0 || lg_chain_has_work(pool->chain, clock);
}

bool lg_pool_propose(struct lg_pool *pool, int32_t view, int64_t clock,
		     const struct lg_certificate *last_commit, struct lg_buf *block)
{
	const struct lg_pool_entry *oldest[LG_BLOCK_MAX_TXS];
	size_t count = lg_pool_oldest(pool, clock, oldest, LG_COUNT(oldest));
	struct lg_tx *candidates = lg_alloc(count, sizeof *candidates);

	for (size_t i = 0; i < count; i++)
		candidates[i] = oldest[i]->tx;

	struct lg_block_plan plan = { .view = view,
				      .clock = clock,
				      .last_commit = last_commit,
				      .candidates = candidates,
				      .candidate_count = count };
	bool built = lg_chain_build(pool->chain, &plan, block);
	free(candidates);
	return built;
}

/* Heartbeats */

const struct lg_heartbeat *lg_pool_heartbeat_of(const struct lg_pool *pool,
						const struct lg_key *validator)
{
	return lg_map_get(&pool->heartbeats, validator);
}

bool lg_pool_take_heartbeat(struct lg_pool *pool, const struct lg_heartbeat *heartbeat)
{
	const struct lg_tip *tip = lg_chain_tip(pool->chain);
	const struct lg_heartbeat *kept = lg_pool_heartbeat_of(pool, &heartbeat->validator);

	if (!lg_validators_has(tip->validators, &heartbeat->validator) ||
	    heartbeat->height != tip->height || !lg_hash_equal(&heartbeat->tip_hash, &tip->hash) ||
	    (kept != NULL && heartbeat->time <= kept->time))
		return false;

	struct lg_signed item = lg_heartbeat_signed(heartbeat, lg_chain_id(pool->chain));
	if (!lg_sigcache_verify(lg_chain_verifier(pool->chain)->cache, &item))
		return false;
	*(struct lg_heartbeat *)lg_map_put(&pool->heartbeats, &heartbeat->validator) = *heartbeat;
	return true;
}

/* Words for people */

const char *lg_admission_meaning(struct lg_admission admission)
{
	static const char *const meanings[] = {
		[LG_OBSTACLE_COPY] = "it is already waiting",
		[LG_OBSTACLE_SLOT_TAKEN] =
			"another waits in its place; only a higher fee replaces a transfer",
		[LG_OBSTACLE_TOO_FAR_AHEAD] = "its nonce is too far ahead of the sender's",
		[LG_OBSTACLE_OVERSPENT] =
			"the balance does not cover it and the sender's other waiting transfers",
		[LG_OBSTACLE_BELOW_FLOOR] = "its fee is below this node's relay floor",
		[LG_OBSTACLE_FULL] = "the pool is full, and it outbids nothing there",
		[LG_OBSTACLE_TOO_MANY_VOTES] = "too many votes of this voter are waiting",
		[LG_OBSTACLE_NO_PACKAGE] =
			"a package is a short run of one sender's consecutive transfers",
	};

	return admission.obstacle == LG_OBSTACLE_NONE ? lg_rule_meaning(admission.rule)
						      : meanings[admission.obstacle];
}

const char *lg_drop_meaning(const struct lg_drop *drop)
{
	static const char *const meanings[] = {
		[LG_DROP_REPLACED] = "a transfer with a higher fee replaced it",
		[LG_DROP_CONFLICTED] = "a block holds another transaction in its place",
		[LG_DROP_SQUEEZED] = "it was the weakest in a full pool",
	};

	return drop->cause == LG_DROP_REFUSED ? lg_rule_meaning(drop->rule) : meanings[drop->cause];
}
