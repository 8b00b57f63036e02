#include "base/memory.h"
#include "driver/core.h"
#include "store/evidence.h"
#include "store/halt.h"
#include "store/ledger.h"

static void publish_door(struct lg_driver *driver)
{
	lg_announce_update_door(driver);
	lg_gateway_publish(driver->gateway, &driver->door);
}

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
	const struct lg_driver_options *options = lg_gateway_options(setup->gateway);
	struct lg_chain *chain = lg_ledger_chain(setup->ledger);
	struct lg_driver *driver = LG_NEW(struct lg_driver);

	*driver = (struct lg_driver){
		.setup = *setup,
		.options = options,
		.gateway = setup->gateway,
		.log = lg_gateway_log(setup->gateway),
		.chain = chain,
		.tip = lg_chain_tip(chain),
		.now = now,
		.started_ms = now.ms,
		.tick_ms = now.ms + options->tick_ms,
		.tip_since_ms = now.ms,
		.settled_height = lg_chain_tip(chain)->height,
		.heard = LG_LRU(struct lg_key, uint64_t, (size_t)2 * LG_MAX_VALIDATORS),
		.roster = { .salt = setup->salt, .fanout = options->relay_fanout },
		.promotion.not_before_ms = now.ms + options->grace_ms,
		.announcer.periodic_status_ms = now.ms + options->status_ms,
	};
	lg_reception_init(driver);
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
	lg_gateway_attach(driver->gateway, lg_ledger_blocks(setup->ledger));
	publish_door(driver);
	return driver;
}

void lg_driver_free(struct lg_driver *driver)
{
	struct lg_error error;

	if (driver == NULL)
		return;
	lg_catch_up_abandon(driver);
	lg_gateway_attach(driver->gateway, NULL);
	lg_replica_free(driver->replica);
	lg_sign_guard_free(driver->sign_guard);
	if (!lg_ledger_end_group(driver->setup.ledger, &error) && !driver->supervisor.halted)
		lg_log(driver->log, LG_ERROR, "the last blocks may have to be fetched again: %s",
		       error.text);
	lg_blob_release(driver->announcer.tip_decision);
	lg_evidence_close(driver->evidence);
	lg_reception_free(driver);
	lg_early_free(&driver->early);
	lg_sync_free(driver->sync);
	lg_roster_free(&driver->roster);
	lg_lru_free(&driver->heard);
	free(driver);
}

static void take_items(struct lg_driver *driver, const struct lg_list *run)
{
	LG_LIST_FOR_EACH (struct lg_item, item, run, node)
		if (item->type == LG_FRAME_BLOCK_BATCH)
			lg_catch_up_take_batch(driver, item);
	lg_catch_up_step(driver);
	lg_gossip_take_early(driver);
	LG_LIST_FOR_EACH (struct lg_item, item, run, node) {
		lg_supervisor_step(driver);
		if (item->type != LG_FRAME_BLOCK_BATCH && driver->replica != NULL)
			lg_gossip_take(driver, item);
		lg_gossip_take_early(driver);
	}
}

static void tend_orphans(struct lg_driver *driver)
{
	for (size_t i = 0; i < driver->roster.count; i++)
		lg_reception_judge_orphan(driver, driver->roster.peers[i].tag);
	lg_reception_judge_orphan(driver, 0);
	lg_packages_step(driver);
}

static void tick(struct lg_driver *driver)
{
	uint64_t interval_ms = driver->options->tick_ms;

	/* Ticks keep their beat, but those that were missed are not made up. */
	driver->tick_ms +=
		(driver->now.ms - driver->tick_ms) / interval_ms * interval_ms + interval_ms;
	lg_catch_up_consider(driver, 1);
	lg_promotion_check(driver);
	lg_driver_run(driver, lg_replica_tick);
	if (driver->replica != NULL) {
		lg_announce_tick(driver);
		lg_offers_tick(driver);
	}
}

static void do_what_is_due(struct lg_driver *driver, bool grace_has_just_ended)
{
	if (driver->replica != NULL)
		tend_orphans(driver);
	lg_orphanage_trim(driver->reception.orphanage, driver->now.ms);
	if (driver->has_new_work) {
		driver->has_new_work = false;
		lg_offers_send(driver);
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
		lg_offers_deadline(driver),
		lg_packages_deadline(driver),
	};
	uint64_t soonest = driver->tick_ms;

	for (size_t i = 0; i < LG_COUNT(deadlines); i++)
		soonest = LG_MIN(soonest, deadlines[i]);
	return LG_MAX(soonest, driver->now.ms);
}

uint64_t lg_driver_step(struct lg_driver *driver, struct lg_now now)
{
	bool grace_has_just_ended = now.ms >= lg_promotion_deadline(driver);
	struct lg_list run = { 0 };

	driver->now = now;
	lg_gateway_begin_run(driver->gateway, &run);

	bool peers_changed = lg_roster_refresh(&driver->roster, driver->gateway,
					       lg_pool_last_number(driver->setup.pool),
					       driver->reception.orphanage);

	if (peers_changed || lg_sync_is_active(driver->sync))
		lg_catch_up_list_peers(driver);
	lg_supervisor_step(driver);
	take_items(driver, &run);
	do_what_is_due(driver, grace_has_just_ended);
	publish_door(driver);
	lg_announce_status_if_due(driver);
	lg_offers_send(driver);
	lg_promotion_report(driver);
	return lg_gateway_end_run(driver->gateway, &run, now.ms) ? now.ms : next_step_ms(driver);
}

bool lg_driver_is_ready(const struct lg_driver *driver)
{
	return driver->replica != NULL;
}

struct lg_admission lg_driver_submit(struct lg_driver *driver, const struct lg_tx *tx,
				     struct lg_now now)
{
	return lg_reception_submit(driver, tx, 0, now.wall_ms);
}

struct lg_admission lg_driver_submit_package(struct lg_driver *driver, const struct lg_tx *txs,
					     size_t count, struct lg_now now)
{
	if (count > driver->options->max_package)
		return (struct lg_admission){ LG_RULE_NOT_QUEUED, LG_OBSTACLE_NO_PACKAGE };
	return lg_reception_submit_package(driver, txs, count, 0, now.wall_ms);
}

void lg_driver_set_policy(struct lg_driver *driver, const struct lg_policy *policy)
{
	lg_chain_set_policy(driver->chain, policy);
	lg_lru_free(&driver->reception.rejected);
	driver->has_new_work = true;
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
	return driver->reception.orphanage;
}
