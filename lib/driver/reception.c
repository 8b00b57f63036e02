/* Decides what becomes of a transaction: the pool, the orphanage, a second chance, or none. */
#include "driver/core.h"

#define REMEMBERED_REJECTIONS 4096
/* Any transaction can set off a search for a package, so it is short. Longer ones are asked for. */
#define MOST_AT_HAND 32
/* The pool's origin of what came from a peer that has left. Even, so it is no peer's tag. */
#define UNKNOWN_PEER 2

struct place {
	struct lg_key sender;
	int64_t nonce;
};

static void reconsider_later(struct lg_reception *reception, const struct lg_tx *tx)
{
	struct place place = { tx->transfer.sender, tx->transfer.nonce };

	*(struct lg_tx *)lg_lru_put(&reception->too_cheap, &place) = *tx;
}

static void dropped(struct lg_pool_listener *listener, const struct lg_drop *drop)
{
	if (drop->cause == LG_DROP_SQUEEZED && drop->entry->ready)
		reconsider_later(LG_CONTAINER_OF(listener, struct lg_reception, listener),
				 &drop->entry->tx);
}

void lg_reception_init(struct lg_driver *driver)
{
	driver->reception = (struct lg_reception){
		.orphanage = lg_orphanage_new(&driver->options->orphans, driver->setup.salt),
		.rejected = LG_LRU(struct lg_hash, bool, REMEMBERED_REJECTIONS),
		.too_cheap = LG_LRU(struct place, struct lg_tx, REMEMBERED_REJECTIONS),
		.listener.dropped = dropped,
	};
	lg_pool_listen(driver->setup.pool, &driver->reception.listener);
}

void lg_reception_free(struct lg_driver *driver)
{
	lg_pool_unlisten(driver->setup.pool, &driver->reception.listener);
	lg_orphanage_free(driver->reception.orphanage);
	lg_lru_free(&driver->reception.rejected);
	lg_lru_free(&driver->reception.too_cheap);
}

static bool has_orphans(const struct lg_driver *driver)
{
	return lg_orphanage_usage(driver->reception.orphanage).count > 0;
}

static void forget_orphan(struct lg_driver *driver, const struct lg_tx *tx)
{
	if (!has_orphans(driver))
		return;

	struct lg_hash id = lg_tx_id(tx);
	const struct lg_orphan *orphan = lg_orphanage_find(driver->reception.orphanage, &id);

	if (orphan != NULL)
		lg_orphanage_erase(driver->reception.orphanage, orphan);
}

static void wake_orphans_of(struct lg_driver *driver, const struct lg_key *sender)
{
	if (has_orphans(driver))
		lg_orphanage_wake(driver->reception.orphanage, sender,
				  lg_pool_next_nonce(driver->setup.pool, sender));
}

static void welcome(struct lg_driver *driver, const struct lg_tx *txs, size_t count)
{
	driver->has_new_work = true;
	if (txs[0].kind != LG_TX_TRANSFER)
		return;
	for (size_t i = 0; i < count; i++)
		forget_orphan(driver, &txs[i]);
	wake_orphans_of(driver, &txs[0].transfer.sender);
}

struct lg_admission lg_reception_submit(struct lg_driver *driver, const struct lg_tx *tx,
					uint64_t origin, int64_t clock)
{
	struct lg_admission admission = lg_pool_submit(driver->setup.pool, tx, origin, clock);

	if (admission.rule == LG_VALID)
		welcome(driver, tx, 1);
	return admission;
}

struct lg_admission lg_reception_submit_package(struct lg_driver *driver, const struct lg_tx *txs,
						size_t count, uint64_t origin, int64_t clock)
{
	struct lg_admission admission =
		lg_pool_submit_package(driver->setup.pool, txs, count, origin, clock);

	if (admission.rule == LG_VALID)
		welcome(driver, txs, count);
	return admission;
}

static const struct lg_tx *at_hand(const struct lg_driver *driver, struct place place)
{
	const struct lg_pool_entry *entry =
		lg_pool_transfer(driver->setup.pool, &place.sender, place.nonce);
	const struct lg_orphan *orphan =
		lg_orphanage_transfer(driver->reception.orphanage, &place.sender, place.nonce);

	return entry != NULL	? &entry->tx
	       : orphan != NULL ? &orphan->tx
				: lg_lru_get(&driver->reception.too_cheap, &place);
}

/* If the sender's next transfer was too cheap, the later ones that we hold may pay for it. */
static void try_package_at_hand(struct lg_driver *driver, const struct lg_key *sender,
				uint64_t origin)
{
	if (driver->reception.too_cheap.by_age.count == 0)
		return;

	struct place place = { *sender, lg_pool_next_nonce(driver->setup.pool, sender) };
	int64_t floor = lg_pool_relay_floor(driver->setup.pool);
	size_t most = LG_MIN(driver->options->max_package, MOST_AT_HAND);
	struct lg_tx txs[MOST_AT_HAND];
	const struct lg_tx *tx;

	if (lg_lru_get(&driver->reception.too_cheap, &place) == NULL)
		return;
	for (size_t count = 0; count < most && (tx = at_hand(driver, place)) != NULL;) {
		txs[count++] = *tx;
		place.nonce++;
		if (tx->transfer.fee >= floor && lg_mean_fee(txs, count) >= floor) {
			lg_reception_submit_package(driver, txs, count, origin,
						    driver->now.wall_ms);
			break;
		}
	}
}

enum fate { ENTERED, ORPHANED, TOO_CHEAP, REJECTED_FOR_GOOD, FORGED, OF_NO_USE };

static enum fate fate_of_unfunded(const struct lg_driver *driver, const struct lg_tx *tx)
{
	if (!lg_verify_tx(lg_chain_verifier(driver->chain), tx))
		return FORGED;
	return tx->transfer.fee < lg_chain_policy(driver->chain)->minimum_fee ? REJECTED_FOR_GOOD
									      : ORPHANED;
}

static enum fate fate_of_blocked(const struct lg_driver *driver, const struct lg_transfer *transfer,
				 enum lg_obstacle obstacle)
{
	if (obstacle == LG_OBSTACLE_BELOW_FLOOR || obstacle == LG_OBSTACLE_FULL)
		return transfer->nonce > lg_pool_next_nonce(driver->setup.pool, &transfer->sender)
			       ? ORPHANED
			       : TOO_CHEAP;
	return obstacle == LG_OBSTACLE_TOO_FAR_AHEAD || obstacle == LG_OBSTACLE_OVERSPENT
		       ? ORPHANED
		       : OF_NO_USE;
}

static enum fate fate_of(const struct lg_driver *driver, const struct lg_tx *tx,
			 struct lg_admission admission)
{
	switch (admission.rule) {
	case LG_VALID:
		return ENTERED;
	case LG_RULE_TRANSFER_FUNDS:
		return fate_of_unfunded(driver, tx);
	case LG_RULE_NOT_QUEUED:
		return tx->kind == LG_TX_TRANSFER
			       ? fate_of_blocked(driver, &tx->transfer, admission.obstacle)
			       : OF_NO_USE;
	case LG_RULE_TRANSFER_SIGNATURE:
	case LG_RULE_CLAIM_SIGNATURE:
	case LG_RULE_VOTE_SIGNATURE:
		return FORGED;
	case LG_RULE_TRANSFER_OVERFLOW:
	case LG_RULE_POLICY_FEE:
	case LG_RULE_POLICY_NEW_ACCOUNT:
		return REJECTED_FOR_GOOD;
	default:
		return OF_NO_USE;
	}
}

static void reject_for_good(struct lg_driver *driver, const struct lg_tx *tx)
{
	struct lg_hash id = lg_tx_id(tx);

	lg_lru_put(&driver->reception.rejected, &id);
	lg_packages_member_rejected(driver, &tx->transfer.sender, &id);
}

/* `tx` must not lie in the orphanage. */
static void carry_out(struct lg_driver *driver, const struct lg_tx *tx, enum fate fate,
		      uint64_t origin)
{
	if (tx->kind != LG_TX_TRANSFER)
		return;
	if (fate != ENTERED && fate != ORPHANED)
		forget_orphan(driver, tx);
	if (fate == FORGED || fate == REJECTED_FOR_GOOD)
		reject_for_good(driver, tx);
	else if (fate == TOO_CHEAP)
		reconsider_later(&driver->reception, tx);
	if (fate <= TOO_CHEAP)
		try_package_at_hand(driver, &tx->transfer.sender, origin);
}

void lg_reception_take(struct lg_driver *driver, const struct lg_item *item, uint64_t sender)
{
	const struct lg_tx *tx = &item->tx;
	struct lg_admission admission =
		lg_reception_submit(driver, tx, sender, driver->now.wall_ms);
	enum fate fate = fate_of(driver, tx, admission);

	/* Upstream does not look at the signature of a transfer that lacks its funds. */
	if (fate == FORGED &&
	    (admission.rule != LG_RULE_TRANSFER_FUNDS || item->ticket.tier == LG_TIER_GRANTS))
		lg_gateway_charge(driver->gateway, &item->ticket.peer, LG_CHARGE_FORGED_TX,
				  "a forged transaction", driver->now.ms);
	if (fate == ORPHANED) {
		const struct lg_orphan *orphan =
			lg_orphanage_add(driver->reception.orphanage, tx, driver->now.ms);
		struct lg_contact *peer = lg_roster_find(&driver->roster, sender);

		if (peer != NULL)
			lg_packages_announced(driver, peer, orphan);
	}
	carry_out(driver, tx, fate, sender);
	lg_orphanage_trim(driver->reception.orphanage, driver->now.ms);
}

void lg_reception_judge_orphan(struct lg_driver *driver, uint64_t peer)
{
	struct lg_orphanage *orphanage = driver->reception.orphanage;
	const struct lg_orphan *orphan = lg_orphanage_usage(orphanage).work > 0
						 ? lg_orphanage_take_work(orphanage, peer)
						 : NULL;

	if (orphan == NULL)
		return;

	struct lg_tx tx = orphan->tx;
	uint64_t origin = peer != 0 ? peer : UNKNOWN_PEER;
	struct lg_admission admission =
		lg_reception_submit(driver, &tx, origin, driver->now.wall_ms);

	carry_out(driver, &tx, fate_of(driver, &tx, admission), origin);
}

static void wake_payee(struct lg_driver *driver, const struct lg_address *payee)
{
	if (payee->type == LG_ADDRESS_ACCOUNT) {
		wake_orphans_of(driver, &payee->body);
		return;
	}

	struct lg_account_report legacy = lg_chain_report(driver->chain, payee);

	if (legacy.claimed)
		wake_orphans_of(driver, &legacy.claimed_by);
}

void lg_reception_committed(struct lg_driver *driver, const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	while (has_orphans(driver) && lg_tx_next(&txs, &tx).len > 0) {
		if (tx.kind == LG_TX_TRANSFER) {
			wake_orphans_of(driver, &tx.transfer.sender);
			wake_payee(driver, &tx.transfer.recipient);
		} else if (tx.kind == LG_TX_MINT) {
			wake_payee(driver, &tx.mint.recipient);
		} else if (tx.kind == LG_TX_CLAIM) {
			wake_orphans_of(driver, &tx.claim.recipient);
		}
	}
	/* These are paid the fees. */
	for (size_t i = 0; i < block->last_commit.count; i++)
		wake_orphans_of(driver, &block->last_commit.entries[i].signer);
	wake_orphans_of(driver, &block->header.proposer);
}
