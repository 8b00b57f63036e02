#include "base/memory.h"
#include "driver/core.h"
#include "store/evidence.h"
#include "store/halt.h"
#include "store/ledger.h"

static bool load_records(struct lg_driver *driver, struct lg_error *error)
{
	const struct lg_directory *directory = lg_ledger_directory(driver->setup.ledger);
	char *reason;

	driver->evidence = lg_evidence_open(directory, error);
	if (driver->evidence == NULL || !lg_halt_load(directory, &reason, error))
		return false;
	if (reason != NULL) {
		lg_driver_halt(driver, false, "%s", reason);
		driver->supervisor.halt_outlasts_restart = true;
	}
	free(reason);
	return true;
}

struct lg_driver *lg_driver_new(const struct lg_driver_setup *setup, struct lg_now now,
				struct lg_error *error)
{
	const struct lg_driver_options *options = &lg_gateway_setup(setup->gateway)->options;
	struct lg_chain *chain = lg_ledger_chain(setup->ledger);
	struct lg_driver *driver = LG_NEW(struct lg_driver);

	*driver = (struct lg_driver){
		.setup = *setup,
		.options = options,
		.handover = lg_gateway_handover(setup->gateway),
		.log = lg_gateway_setup(setup->gateway)->host->log,
		.chain = chain,
		.tip = lg_chain_tip(chain),
		.now = now,
		.started_ms = now.ms,
		.tick_ms = now.ms + options->tick_ms,
		.tip_since_ms = now.ms,
		.settled_height = lg_chain_tip(chain)->height,
		.heard = LG_LRU(struct lg_key, uint64_t, (size_t)2 * LG_MAX_VALIDATORS),
		.roster = { &driver->outbound, setup->salt, .fanout = options->relay_fanout },
		.offers = { .pool = setup->pool, .roster = &driver->roster },
		.intake = lg_intake_new(chain, setup->pool, options, setup->salt),
		.promotion.not_before_ms = now.ms + options->grace_ms,
		.announcer.periodic_status_ms = now.ms + options->status_ms,
	};
	driver->relay =
		(struct lg_package_relay){ options,	    setup->pool,
					   driver->intake,  lg_intake_orphanage(driver->intake),
					   &driver->roster, &driver->now };
	driver->sync = lg_catch_up_scheduler(options);
	if (!load_records(driver, error)) {
		lg_driver_free(driver);
		return NULL;
	}
	if (setup->signer != NULL)
		driver->sign_guard = lg_sign_guard_new(
			&(struct lg_sign_guard_setup){ setup->ledger, setup->signer, driver->log,
						       options->sign_now },
			now);
	lg_guard_start(driver);
	lg_supervisor_step(driver);
	lg_announce_update_door(driver);
	lg_handover_give(driver->handover, &driver->outbound);
	return driver;
}

void lg_driver_free(struct lg_driver *driver)
{
	struct lg_error error;

	if (driver == NULL)
		return;
	lg_catch_up_abandon(driver);
	driver->outbound.door = (struct lg_door){ 0 };
	driver->outbound.has_door = true;
	lg_handover_give(driver->handover, &driver->outbound);
	lg_outbound_free(&driver->outbound);
	lg_replica_free(driver->replica);
	lg_sign_guard_free(driver->sign_guard);
	if (!lg_ledger_end_group(driver->setup.ledger, &error) && !driver->supervisor.halted)
		lg_log(driver->log, LG_ERROR, "the last blocks may have to be fetched again: %s",
		       error.text);
	lg_blob_release(driver->announcer.tip_decision);
	lg_evidence_close(driver->evidence);
	lg_intake_free(driver->intake);
	lg_early_free(&driver->early);
	lg_sync_free(driver->sync);
	lg_roster_free(&driver->roster);
	lg_lru_free(&driver->heard);
	free(driver);
}

static void take_items(struct lg_driver *driver, struct lg_inbound *inbound)
{
	LG_LIST_FOR_EACH (struct lg_item, item, &inbound->batches, node)
		lg_catch_up_take_batch(driver, item);
	lg_catch_up_step(driver);
	lg_gossip_take_early(driver);
	LG_LIST_FOR_EACH (struct lg_item, item, &inbound->items, node) {
		lg_supervisor_step(driver);
		if (driver->replica != NULL)
			lg_gossip_take(driver, item);
		lg_list_append(&driver->outbound.handled, lg_list_pop(&inbound->items));
		lg_gossip_take_early(driver);
	}
}

static void tick(struct lg_driver *driver)
{
	uint64_t interval_ms = driver->options->tick_ms;
	struct lg_error error;

	/* An idle node must also notice a lost log, and damage that another thread has read. */
	if (!lg_ledger_check(driver->setup.ledger, &error))
		lg_driver_halt(driver, false, "%s", error.text);
	/* Ticks keep their beat, but those that were missed are not made up. */
	driver->tick_ms +=
		(driver->now.ms - driver->tick_ms) / interval_ms * interval_ms + interval_ms;
	lg_catch_up_consider(driver, 1);
	lg_promotion_check(driver);
	lg_driver_run(driver, lg_replica_tick);
	if (driver->replica != NULL) {
		lg_announce_tick(driver);
		lg_offers_tick(&driver->offers, driver->tip_since_ms, driver->now);
	}
}

static void do_what_is_due(struct lg_driver *driver, bool grace_has_just_ended)
{
	if (driver->replica != NULL)
		lg_package_relay_step(&driver->relay);
	lg_orphanage_trim(driver->relay.orphanage, driver->now.ms);
	if (lg_intake_take_news(driver->intake) && driver->replica != NULL) {
		/* Proposing takes the disk's time, which the transactions need not wait for. */
		lg_offers_send(&driver->offers);
		lg_handover_give(driver->handover, &driver->outbound);
		lg_driver_run(driver, lg_replica_work);
	}
	if (driver->replica != NULL && driver->now.ms >= lg_replica_deadline(driver->replica))
		lg_driver_run(driver, lg_replica_timers);
	if (driver->now.ms >= driver->tick_ms)
		tick(driver);
	else if (grace_has_just_ended)
		lg_promotion_check(driver);
	lg_gossip_take_early(driver);
	lg_supervisor_step(driver);
}

static uint64_t next_step_ms(const struct lg_driver *driver)
{
	if (driver->supervisor.halted)
		return LG_NEVER;
	if (driver->replica == NULL)
		return driver->supervisor.rebuild_ms;

	const uint64_t deadlines[] = {
		lg_replica_deadline(driver->replica),
		lg_sync_deadline(driver->sync, driver->tip->height, driver->now.ms),
		lg_promotion_deadline(driver),
		lg_announce_deadline(driver),
		lg_package_relay_deadline(&driver->relay),
	};
	uint64_t soonest = driver->tick_ms;

	for (size_t i = 0; i < LG_COUNT(deadlines); i++)
		soonest = LG_MIN(soonest, deadlines[i]);
	return LG_MAX(soonest, driver->now.ms);
}

uint64_t lg_driver_step(struct lg_driver *driver, struct lg_now now)
{
	bool grace_has_just_ended = now.ms >= lg_promotion_deadline(driver);
	struct lg_inbound inbound = { 0 };
	bool has_more = lg_handover_take(driver->handover, &inbound);

	driver->now = now;
	driver->backlog_until_ms = inbound.backlog_until_ms;
	if (inbound.peers != NULL)
		lg_roster_update(&driver->roster, inbound.peers, inbound.peer_count,
				 lg_pool_last_number(driver->setup.pool), driver->relay.orphanage);
	if (inbound.peers != NULL || lg_sync_is_active(driver->sync))
		lg_catch_up_list_peers(driver);
	lg_supervisor_step(driver);
	take_items(driver, &inbound);
	do_what_is_due(driver, grace_has_just_ended);
	lg_announce_update_door(driver);
	lg_announce_status_if_due(driver);
	if (driver->replica != NULL)
		lg_offers_send(&driver->offers);
	lg_promotion_report(driver);
	lg_handover_give(driver->handover, &driver->outbound);
	lg_inbound_free(&inbound);
	return has_more ? now.ms : next_step_ms(driver);
}

bool lg_driver_is_ready(const struct lg_driver *driver)
{
	return driver->replica != NULL;
}

struct lg_admission lg_driver_submit(struct lg_driver *driver, const struct lg_tx *tx,
				     struct lg_now now)
{
	return lg_intake_submit(driver->intake, tx, 0, now.wall_ms);
}

struct lg_admission lg_driver_submit_package(struct lg_driver *driver, const struct lg_tx *txs,
					     size_t count, struct lg_now now)
{
	if (count > driver->options->max_package)
		return (struct lg_admission){ LG_RULE_NOT_QUEUED, LG_OBSTACLE_NO_PACKAGE };
	return lg_intake_submit_package(driver->intake, txs, count, 0, now.wall_ms);
}

void lg_driver_set_policy(struct lg_driver *driver, const struct lg_policy *policy)
{
	lg_chain_set_policy(driver->chain, policy);
	lg_intake_policy_changed(driver->intake);
}

struct lg_ledger *lg_driver_ledger(const struct lg_driver *driver)
{
	return driver->setup.ledger;
}

const struct lg_chain *lg_driver_chain(const struct lg_driver *driver)
{
	return driver->chain;
}

struct lg_pool *lg_driver_pool(const struct lg_driver *driver)
{
	return driver->setup.pool;
}

const struct lg_evidence_file *lg_driver_evidence(const struct lg_driver *driver)
{
	return driver->evidence;
}

const struct lg_orphanage *lg_driver_orphanage(const struct lg_driver *driver)
{
	return driver->relay.orphanage;
}
