#include "driver/intake.h"

#include "base/memory.h"

#define MAX_REMEMBERED 4096
/* Any transfer can start a search for a package, so that is kept short. Long ones are fetched. */
#define MAX_AT_HAND 32

struct place {
	struct lg_key sender;
	int64_t nonce;
};

static void reconsider_later(struct lg_intake *intake, const struct lg_tx *tx)
{
	struct place place = { tx->transfer.sender, tx->transfer.nonce };

	*(struct lg_tx *)lg_lru_put(&intake->too_cheap, &place) = *tx;
}

static void dropped(struct lg_pool_listener *listener, const struct lg_drop *drop)
{
	if (drop->cause == LG_DROP_SQUEEZED && drop->entry->ready)
		reconsider_later(LG_CONTAINER_OF(listener, struct lg_intake, listener),
				 &drop->entry->tx);
}

void lg_intake_init(struct lg_intake *intake, struct lg_chain *chain, struct lg_pool *pool,
		    const struct lg_driver_options *options, uint64_t salt)
{
	*intake = (struct lg_intake){
		.chain = chain,
		.pool = pool,
		.options = options,
		.orphanage = lg_orphanage_new(&options->orphans, salt),
		.rejected = LG_LRU(struct lg_hash, bool, MAX_REMEMBERED),
		.too_cheap = LG_LRU(struct place, struct lg_tx, MAX_REMEMBERED),
		.listener.dropped = dropped,
	};
	lg_pool_listen(pool, &intake->listener);
}

void lg_intake_free(struct lg_intake *intake)
{
	lg_pool_unlisten(intake->pool, &intake->listener);
	lg_orphanage_free(intake->orphanage);
	lg_lru_free(&intake->rejected);
	lg_lru_free(&intake->too_cheap);
}

static bool has_orphans(const struct lg_intake *intake)
{
	return lg_orphanage_usage(intake->orphanage).count > 0;
}

static void forget_orphan(struct lg_intake *intake, const struct lg_tx *tx)
{
	if (!has_orphans(intake))
		return;

	struct lg_hash id = lg_tx_id(tx);
	const struct lg_orphan *orphan = lg_orphanage_find(intake->orphanage, &id);

	if (orphan != NULL)
		lg_orphanage_erase(intake->orphanage, orphan);
}

static void wake_orphans_of(struct lg_intake *intake, const struct lg_key *sender)
{
	if (has_orphans(intake))
		lg_orphanage_wake(intake->orphanage, sender,
				  lg_pool_next_nonce(intake->pool, sender));
}

static void note_entry(struct lg_intake *intake, const struct lg_tx *txs, size_t count)
{
	intake->has_news = true;
	if (txs[0].kind != LG_TX_TRANSFER)
		return;
	for (size_t i = 0; i < count; i++)
		forget_orphan(intake, &txs[i]);
	wake_orphans_of(intake, &txs[0].transfer.sender);
}

void lg_intake_look_ahead(const struct lg_intake *intake, const struct lg_tx *txs, size_t count)
{
	if (count < 2)
		return;

	struct lg_tx *fresh = lg_realloc(NULL, count, sizeof *fresh);
	size_t fresh_count = 0;

	for (size_t i = 0; i < count; i++) {
		const struct lg_transfer *transfer = &txs[i].transfer;
		struct lg_address sender = lg_account_address(&transfer->sender);

		if (txs[i].kind == LG_TX_TRANSFER &&
		    transfer->nonce >= lg_chain_account(intake->chain, &sender).nonce &&
		    !lg_pool_holds(intake->pool, &txs[i]))
			fresh[fresh_count++] = txs[i];
	}
	lg_look_ahead_txs(lg_chain_verifier(intake->chain), fresh, fresh_count);
	free(fresh);
}

struct lg_admission lg_intake_submit(struct lg_intake *intake, const struct lg_tx *tx,
				     uint64_t origin, int64_t clock)
{
	struct lg_admission admission = lg_pool_submit(intake->pool, tx, origin, clock);

	if (admission.rule == LG_VALID)
		note_entry(intake, tx, 1);
	return admission;
}

struct lg_admission lg_intake_submit_package(struct lg_intake *intake, const struct lg_tx *txs,
					     size_t count, uint64_t origin, int64_t clock)
{
	lg_intake_look_ahead(intake, txs, count);

	struct lg_admission admission =
		lg_pool_submit_package(intake->pool, txs, count, origin, clock);

	if (admission.rule == LG_VALID)
		note_entry(intake, txs, count);
	return admission;
}

static const struct lg_tx *at_hand(const struct lg_intake *intake, struct place place)
{
	const struct lg_pool_entry *entry =
		lg_pool_transfer(intake->pool, &place.sender, place.nonce);
	const struct lg_orphan *orphan =
		lg_orphanage_transfer(intake->orphanage, &place.sender, place.nonce);

	return entry != NULL	? &entry->tx
	       : orphan != NULL ? &orphan->tx
				: lg_lru_get(&intake->too_cheap, &place);
}

/* If the sender's next transfer was too cheap, the later ones that we hold may pay for it. */
static void try_package_at_hand(struct lg_intake *intake, const struct lg_key *sender,
				uint64_t origin, int64_t clock)
{
	if (intake->too_cheap.by_age.count == 0)
		return;

	struct place place = { *sender, lg_pool_next_nonce(intake->pool, sender) };
	int64_t floor = lg_pool_relay_floor(intake->pool);
	size_t max = LG_MIN(intake->options->max_package, MAX_AT_HAND);
	struct lg_tx txs[MAX_AT_HAND];
	const struct lg_tx *tx;

	if (lg_lru_get(&intake->too_cheap, &place) == NULL)
		return;
	for (size_t count = 0; count < max && (tx = at_hand(intake, place)) != NULL;) {
		txs[count++] = *tx;
		place.nonce++;
		if (tx->transfer.fee >= floor && lg_mean_fee(txs, count) >= floor) {
			lg_intake_submit_package(intake, txs, count, origin, clock);
			break;
		}
	}
}

static enum lg_fate fate_of_unfunded(const struct lg_intake *intake, const struct lg_tx *tx)
{
	if (!lg_verify_tx(lg_chain_verifier(intake->chain), tx))
		return LG_FATE_FORGED_UNFUNDED;
	return tx->transfer.fee < lg_chain_policy(intake->chain)->minimum_fee ? LG_FATE_REJECTED
									      : LG_FATE_ORPHANED;
}

static enum lg_fate fate_of_blocked(const struct lg_intake *intake,
				    const struct lg_transfer *transfer, enum lg_obstacle obstacle)
{
	if (obstacle == LG_OBSTACLE_BELOW_FLOOR || obstacle == LG_OBSTACLE_FULL)
		return transfer->nonce > lg_pool_next_nonce(intake->pool, &transfer->sender)
			       ? LG_FATE_ORPHANED
			       : LG_FATE_TOO_CHEAP;
	return obstacle == LG_OBSTACLE_TOO_FAR_AHEAD || obstacle == LG_OBSTACLE_OVERSPENT
		       ? LG_FATE_ORPHANED
		       : LG_FATE_USELESS;
}

enum lg_fate lg_intake_fate(const struct lg_intake *intake, const struct lg_tx *tx,
			    struct lg_admission admission)
{
	switch (admission.rule) {
	case LG_VALID:
		return LG_FATE_ENTERED;
	case LG_RULE_TRANSFER_FUNDS:
		return fate_of_unfunded(intake, tx);
	case LG_RULE_NOT_QUEUED:
		return tx->kind == LG_TX_TRANSFER
			       ? fate_of_blocked(intake, &tx->transfer, admission.obstacle)
			       : LG_FATE_USELESS;
	case LG_RULE_TRANSFER_SIGNATURE:
	case LG_RULE_CLAIM_SIGNATURE:
	case LG_RULE_VOTE_SIGNATURE:
		return LG_FATE_FORGED;
	case LG_RULE_TRANSFER_OVERFLOW:
	case LG_RULE_POLICY_FEE:
		return LG_FATE_REJECTED;
	default:
		/* A later block may undo any other rule, as by opening the payee's account. */
		return LG_FATE_USELESS;
	}
}

void lg_intake_follow_up(struct lg_intake *intake, const struct lg_tx *tx, enum lg_fate fate,
			 uint64_t origin, int64_t clock)
{
	if (tx->kind != LG_TX_TRANSFER)
		return;
	if (fate != LG_FATE_ENTERED && fate != LG_FATE_ORPHANED)
		forget_orphan(intake, tx);
	if (fate == LG_FATE_TOO_CHEAP)
		reconsider_later(intake, tx);
	if (lg_fate_is_rejection(fate)) {
		struct lg_hash id = lg_tx_id(tx);

		lg_lru_put(&intake->rejected, &id);
	} else if (fate != LG_FATE_USELESS) {
		try_package_at_hand(intake, &tx->transfer.sender, origin, clock);
	}
}

bool lg_intake_has_rejected(const struct lg_intake *intake, const struct lg_hash *id)
{
	return lg_lru_get(&intake->rejected, id) != NULL;
}

void lg_intake_policy_changed(struct lg_intake *intake)
{
	lg_lru_free(&intake->rejected);
	intake->has_news = true;
}

bool lg_intake_take_news(struct lg_intake *intake)
{
	bool has_news = intake->has_news;

	intake->has_news = false;
	return has_news;
}

static void wake_payee(struct lg_intake *intake, const struct lg_address *payee)
{
	if (payee->type == LG_ADDRESS_ACCOUNT) {
		wake_orphans_of(intake, &payee->body);
		return;
	}

	struct lg_account_report legacy = lg_chain_report(intake->chain, payee);

	if (legacy.claimed)
		wake_orphans_of(intake, &legacy.claimed_by);
}

void lg_intake_committed(struct lg_intake *intake, const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	while (has_orphans(intake) && lg_tx_next(&txs, &tx).len > 0) {
		if (tx.kind == LG_TX_TRANSFER) {
			wake_orphans_of(intake, &tx.transfer.sender);
			wake_payee(intake, &tx.transfer.recipient);
		} else if (tx.kind == LG_TX_MINT) {
			wake_payee(intake, &tx.mint.recipient);
		} else if (tx.kind == LG_TX_CLAIM) {
			wake_orphans_of(intake, &tx.claim.recipient);
		}
	}
	/* The signers of the last commit are paid the fees of the block before. */
	for (size_t i = 0; i < block->last_commit.count; i++)
		wake_orphans_of(intake, &block->last_commit.entries[i].signer);
	wake_orphans_of(intake, &block->header.proposer);
}
