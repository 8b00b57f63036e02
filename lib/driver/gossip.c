/* Takes in a peer's item: passes on what is new, and charges what is provably forged. */
#include "driver/core.h"
#include "gateway/door.h"

#define DISTRUST_MS 10000

static uint64_t sender_of(const struct lg_driver *driver, const struct lg_item *item)
{
	return lg_roster_tag(&driver->roster, &item->ticket.peer);
}

static void charge(struct lg_driver *driver, const struct lg_item *item, uint32_t amount,
		   const char *cause)
{
	lg_outbound_charge(&driver->outbound, &item->ticket.peer, amount, cause);
}

static void reward(struct lg_driver *driver, const struct lg_item *item,
		   const struct lg_key *validator)
{
	lg_driver_heard(driver, validator);
	lg_outbound_add(&driver->outbound,
			(struct lg_order){ LG_ORDER_REWARD, .peer = item->ticket.peer });
}

static void take_announcement(struct lg_driver *driver, const struct lg_item *item)
{
	struct lg_contact *peer = lg_roster_find(&driver->roster, sender_of(driver, item));

	lg_announce_current(driver, item->stream);
	if (peer != NULL)
		lg_offers_new_peer(&driver->offers, peer, driver->now);
}

static void take_heartbeat(struct lg_driver *driver, const struct lg_item *item)
{
	lg_replica_see_heartbeat(driver->replica, &item->heartbeat, driver->now);
	if (!lg_pool_take_heartbeat(driver->setup.pool, &item->heartbeat))
		return;
	reward(driver, item, &item->heartbeat.validator);
	lg_roster_relay(&driver->roster, item->frame, sender_of(driver, item));
}

static void take_status(struct lg_driver *driver, const struct lg_item *item)
{
	const struct lg_status *status = &item->status;
	struct lg_contact *peer = lg_roster_find(&driver->roster, sender_of(driver, item));

	if (!lg_hash_equal(&status->chain_id, lg_chain_id(driver->chain))) {
		charge(driver, item, LG_CHARGE_OTHER_CHAIN, "a status of another chain");
		return;
	}
	if (lg_guard_compare(driver, status->height, &status->tip_hash) > LG_GUARD_HELD ||
	    !lg_sync_advertise(driver->sync, &item->ticket.peer, status->height, driver->now.ms))
		return;
	if (peer != NULL)
		lg_announce_help(driver, peer, status->height);
	lg_catch_up_consider(driver, 2);
	lg_promotion_check(driver);
}

/* A message tells of its sender's height sooner than the next status would. */
static void learn_height(struct lg_driver *driver, const struct lg_item *item)
{
	struct lg_contact *peer = lg_roster_find(&driver->roster, sender_of(driver, item));
	int64_t shown = lg_door_height_shown(&driver->door, item);
	int64_t tip = driver->tip->height;

	if (peer == NULL)
		return;
	if (shown >= tip + 3 || (shown > tip && lg_sync_is_active(driver->sync))) {
		int64_t advertised =
			lg_sync_standing(driver->sync, &peer->view.id, driver->now.ms).height;

		if (peer->view.has_grants && advertised >= 0 && advertised < shown &&
		    lg_sync_advertise(driver->sync, &peer->view.id, shown, driver->now.ms))
			lg_catch_up_consider(driver, 2);
	} else if (shown < tip ? item->message.kind == LG_BALLOT : peer->view.speaks_upstream) {
		/* Upstream has thrown away whatever we sent before it reached our height. */
		lg_announce_help(driver, peer, shown);
	}
}

static bool passes_guard(struct lg_driver *driver, const struct lg_item *item)
{
	enum lg_guarded guarded = item->message.kind == LG_DECISION
					  ? lg_guard_block(driver, &item->message.decision)
					  : LG_GUARD_NEW;

	if (guarded == LG_GUARD_CONFLICT)
		charge(driver, item, LG_CHARGE_FORGED_MESSAGE, "a false decision of a past height");
	return guarded == LG_GUARD_NEW;
}

static enum lg_verdict run_message(struct lg_driver *driver, const struct lg_item *item)
{
	const struct lg_message *message = &item->message;
	struct lg_effects effects;
	struct lg_error error;

	if (!passes_guard(driver, item))
		return LG_VERDICT_NOTHING;
	if (!lg_replica_message(driver->replica, message, item->frame, driver->now, &effects,
				&error)) {
		lg_supervisor_failed(driver, &error, &item->ticket.peer);
		return LG_VERDICT_NOTHING;
	}
	if (effects.verdict == LG_VERDICT_KEPT)
		reward(driver, item, lg_message_signer(message));
	lg_driver_settle(driver, &effects, sender_of(driver, item));
	return effects.verdict;
}

/* A ballot or proposal of another height is never charged, so its sender gets only one forgery. */
static void run_free_message(struct lg_driver *driver, const struct lg_item *item)
{
	struct lg_contact *peer = lg_roster_find(&driver->roster, sender_of(driver, item));

	if (peer == NULL || driver->now.ms < peer->distrusted_until_ms)
		return;

	enum lg_verdict verdict = run_message(driver, item);

	if (verdict == LG_VERDICT_FORGED || verdict == LG_VERDICT_REFUSED)
		peer->distrusted_until_ms = driver->now.ms + DISTRUST_MS;
}

static bool is_worth_holding(const struct lg_driver *driver, const struct lg_item *item)
{
	return item->message.kind == LG_DECISION || !lg_door_is_junk(&driver->door, item, true);
}

static void take_message(struct lg_driver *driver, const struct lg_item *item)
{
	learn_height(driver, item);
	if (driver->replica == NULL)
		return;
	if (lg_message_height(&item->message) == driver->tip->height + 2) {
		struct lg_contact *peer = lg_roster_find(&driver->roster, sender_of(driver, item));

		if (peer != NULL && is_worth_holding(driver, item))
			lg_early_hold(&driver->early, peer, item);
		return;
	}
	if (item->message.kind != LG_DECISION &&
	    lg_message_height(&item->message) != driver->tip->height + 1) {
		run_free_message(driver, item);
		return;
	}

	enum lg_verdict verdict = run_message(driver, item);

	if (verdict == LG_VERDICT_FORGED)
		charge(driver, item, LG_CHARGE_FORGED_MESSAGE, "a forged ballot or proposal");
	else if (verdict == LG_VERDICT_REFUSED)
		charge(driver, item, LG_CHARGE_FORGED_MESSAGE, "a decision that does not hold");
}

static bool is_copy(const struct lg_driver *driver, const struct lg_item *item)
{
	return item->type == LG_FRAME_TRANSACTION
		       ? lg_pool_holds(driver->setup.pool, &item->tx)
		       : item->type == LG_FRAME_CONSENSUS &&
				 lg_engine_holds(lg_replica_engine(driver->replica),
						 &item->message);
}

void lg_gossip_take(struct lg_driver *driver, struct lg_item *item)
{
	lg_package_relay_judge_orphan(&driver->relay, sender_of(driver, item));
	item->was_copy = is_copy(driver, item);
	if (item->was_copy)
		return;
	switch (item->type) {
	case LG_ITEM_NEW_PEER:
		take_announcement(driver, item);
		break;
	case LG_FRAME_TRANSACTION:
		lg_package_relay_take_tx(&driver->relay, item);
		break;
	case LG_FRAME_HEARTBEAT:
		take_heartbeat(driver, item);
		break;
	case LG_FRAME_STATUS:
		take_status(driver, item);
		break;
	case LG_FRAME_CONSENSUS:
		take_message(driver, item);
		break;
	default:
		lg_package_relay_take_frame(&driver->relay, item);
	}
}

void lg_gossip_take_early(struct lg_driver *driver)
{
	struct lg_item *item;

	while ((item = lg_early_take(&driver->early, driver->tip->height + 1)) != NULL) {
		run_free_message(driver, item);
		lg_item_free(item);
	}
}
