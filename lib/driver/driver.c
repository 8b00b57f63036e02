#include "driver/driver.h"

#include "base/memory.h"
#include "base/text.h"
#include "driver/catch_up.h"
#include "driver/gossip.h"
#include "driver/offers.h"
#include "driver/package_relay.h"
#include "driver/relay.h"
#include "store/evidence.h"
#include "wire/signing.h"

/* A slow peer may delay each of our heights by this much, and no more. */
#define MAX_HOLD_MS 1000
#define MAX_LOGGED_TXS 1024

struct lg_driver {
	struct lg_driver_setup setup;
	const struct lg_driver_options *options;
	struct lg_log *log;
	struct lg_chain *chain;
	const struct lg_tip *tip;
	struct lg_evidence_file *evidence;
	struct lg_sign_guard *sign_guard; /* NULL while no key is known */
	struct lg_remote_signer *remote;  /* NULL without a signer */

	struct lg_handover *handover;
	struct lg_outbound outbound; /* gathered since it was last handed over */
	uint64_t backlog_until_ms;

	struct lg_now now; /* of the step in hand */
	uint64_t started_ms, tick_ms;
	struct lg_bucket heights;

	/* These are only reported, and decide nothing. */
	struct lg_driver_watcher *watcher; /* may be NULL */
	uint64_t height_began_ms, sync_began_ms, listening_ms;
	bool knows_a_height;
	struct lg_refusal policy_refusal; /* the last one */
	uint64_t refused_since_ms;	  /* when the first of its height came */
	struct lg_lru logged_txs; /* the rule that policy was last said to refuse each for */

	/* Each part calls only those above it. */
	struct lg_roster roster;
	struct lg_relay relay;
	struct lg_offers offers;
	struct lg_intake intake;
	struct lg_package_relay packages;
	struct lg_announcer announcer;
	struct lg_promotion promotion;
	struct lg_supervisor supervisor;
	struct lg_catch_up catch_up;
	struct lg_gossip gossip;
};

bool lg_driver_is_ready(const struct lg_driver *driver)
{
	return driver->supervisor.replica != NULL;
}

bool lg_driver_is_syncing(const struct lg_driver *driver)
{
	return lg_sync_is_active(driver->catch_up.sync);
}

/* The driver must be ready. */
static const struct lg_engine *engine_of(const struct lg_driver *driver)
{
	return lg_replica_engine(driver->supervisor.replica);
}

/* Each step ends with this. It comes sooner too, where peers would otherwise wait for our disk. */
static void hand_over(struct lg_driver *driver)
{
	lg_announcer_update_door(&driver->announcer, lg_driver_is_ready(driver));
	lg_handover_give(driver->handover, &driver->outbound);
}

/* What follows from an event of the replica */

static void keep_offence(struct lg_driver *driver, const struct lg_offence *offence)
{
	const struct lg_message *first = &offence->first;
	struct lg_error error;

	lg_log(driver->log, LG_WARN,
	       "validator %s signed two different %ss at height %" PRId64 ", view %" PRId32,
	       LG_HEX(*lg_message_signer(first)), lg_message_name(first), lg_message_height(first),
	       lg_message_view(first));
	if (!lg_evidence_add(driver->evidence, offence, &error))
		lg_log(driver->log, LG_ERROR, "that evidence could not be stored: %s", error.text);
}

/* Follows anything that may have judged a proposal. */
static void note_policy_refusal(struct lg_driver *driver)
{
	const struct lg_refusal *refusal = lg_chain_refusal(driver->chain);

	if (refusal == NULL || refusal->count == driver->policy_refusal.count)
		return;
	if (refusal->height != driver->policy_refusal.height)
		driver->refused_since_ms = driver->now.ms;
	driver->policy_refusal = *refusal;

	enum lg_rule *logged = lg_lru_put(&driver->logged_txs, &refusal->tx_id);

	if (*logged != refusal->rule)
		lg_log(driver->log, LG_WARN,
		       "policy refuses the block of validator %s for height %" PRId64
		       ", for transaction %s: %s: %s",
		       LG_HEX_SHORT(refusal->proposer), refusal->height, LG_HEX(refusal->tx_id),
		       lg_rule_name(refusal->rule), lg_rule_meaning(refusal->rule));
	*logged = refusal->rule;
}

/* It may halt the node, and the block is gone afterwards if it was the replica's. */
static void note_commit(struct lg_driver *driver, const struct lg_block *block, bool is_synced)
{
	if (is_synced ||
	    driver->tip->validators != lg_chain_validators_at(driver->chain, block->header.height))
		driver->listening_ms = driver->now.ms;
	if (driver->watcher != NULL)
		driver->watcher->committed(driver->watcher, block,
					   is_synced ? LG_NEVER : driver->height_began_ms,
					   driver->now.ms);
	driver->height_began_ms = driver->now.ms;
	lg_offers_committed(&driver->offers, block);
	lg_intake_committed(&driver->intake, block);
	lg_announcer_committed(&driver->announcer, driver->now.ms);
	lg_log(driver->log, LG_DEBUG, "committed block %s of height %" PRId64 ", %u transactions",
	       LG_HEX_SHORT(block->hash), block->header.height, block->tx_count);
	lg_supervisor_committed(&driver->supervisor, block);
}

/* Keeps the next height within the rate that grants are sized for, and that peers can take. */
static void pace_next_height(struct lg_driver *driver)
{
	uint64_t now_ms = driver->now.ms;
	uint64_t until_ms = LG_MIN(driver->backlog_until_ms, now_ms + MAX_HOLD_MS);

	if (driver->options->extensions) {
		uint64_t per_second = driver->options->height_rate;
		struct lg_rate rate = { per_second / 10 + 1, per_second };

		lg_bucket_take(&driver->heights, rate, 1, now_ms);

		uint64_t ready_ms = lg_bucket_ready_ms(&driver->heights, rate, 1, now_ms);

		until_ms = LG_MAX(until_ms, ready_ms);
	}
	lg_replica_hold(driver->supervisor.replica, until_ms);
}

static void ask_signer(struct lg_driver *driver)
{
	if (driver->remote != NULL && lg_driver_is_ready(driver))
		lg_remote_signer_ask(driver->remote, engine_of(driver), driver->now.ms);
}

/* `sender` is the tag of the peer whose message the replica has run, or 0. */
static void act_on(struct lg_driver *driver, const struct lg_effects *effects, uint64_t sender)
{
	bool is_urgent = effects->committed != NULL;

	note_policy_refusal(driver);
	if (effects->offence != NULL)
		keep_offence(driver, effects->offence);
	if (effects->committed != NULL) {
		note_commit(driver, effects->committed, false);
		if (!lg_driver_is_ready(driver))
			return;
		pace_next_height(driver);
	}
	for (size_t i = 0; i < effects->send_count; i++) {
		struct lg_outgoing out = effects->sends[i];

		lg_relay_send(&driver->relay, &out, sender, driver->now.ms);
		if (out.kind == LG_OUT_SIGNED) {
			lg_gossip_note_heard(&driver->gossip, driver->promotion.key,
					     driver->now.ms);
			is_urgent = true;
		}
	}
	if (is_urgent)
		hand_over(driver);
	ask_signer(driver);
}

/* Runs an event of the node's own, if there is a replica. */
static void run_event(struct lg_driver *driver, lg_replica_event *event)
{
	struct lg_effects effects;
	struct lg_error error;

	if (!lg_driver_is_ready(driver))
		return;
	if (event(driver->supervisor.replica, driver->now, &effects, &error))
		act_on(driver, &effects, 0);
	else
		lg_supervisor_failed(&driver->supervisor, &error, NULL, driver->now.ms);
}

/* If the replica has ended, drops the work that was for it, and starts another when that is due. */
static void revive(struct lg_driver *driver)
{
	while (!lg_driver_is_ready(driver)) {
		lg_catch_up_abandon(&driver->catch_up, driver->now.ms);
		lg_gossip_drop_early(&driver->gossip);
		if (!lg_supervisor_rebuild(&driver->supervisor, driver->promotion.done,
					   driver->now.ms))
			return;
		run_event(driver, lg_replica_start);
	}
}

static void try_promotion(struct lg_driver *driver)
{
	bool is_held =
		lg_sync_holds_promotion(driver->catch_up.sync, driver->tip->height, driver->now.ms);

	if (lg_driver_is_ready(driver) &&
	    lg_promotion_try(&driver->promotion, is_held, driver->now.ms))
		run_event(driver, lg_replica_start);
}

/* The validator's key, here or with a signer */

/* The grace begins only now, since only now can the sign guard watch for the key. */
static void guard_key(struct lg_driver *driver, const struct lg_key *key)
{
	struct lg_sign_guard_setup setup = { driver->setup.ledger, driver->setup.signer,
					     driver->log, driver->options->sign_now, key };

	driver->sign_guard = lg_sign_guard_new(&setup, driver->now);
	driver->supervisor.setup.guard = driver->promotion.sign_guard = driver->sign_guard;
	driver->promotion.key = key;
	driver->promotion.not_before_ms = driver->now.ms + driver->options->grace_ms;
}

static void send_heartbeat(struct lg_driver *driver, const struct lg_heartbeat *heartbeat)
{
	if (lg_announcer_send_heartbeat(&driver->announcer, driver->setup.pool, heartbeat))
		lg_gossip_note_heard(&driver->gossip, driver->promotion.key, driver->now.ms);
}

static void make_heartbeat(struct lg_driver *driver)
{
	struct lg_heartbeat heartbeat;

	if (!lg_engine_signs(engine_of(driver)) ||
	    !lg_announcer_take_heartbeat(&driver->announcer, driver->now, &heartbeat))
		return;
	lg_sign_guard_note_heartbeat(driver->sign_guard, &heartbeat);
	if (driver->remote != NULL) {
		lg_remote_signer_queue_heartbeat(driver->remote, &heartbeat);
	} else {
		lg_heartbeat_sign(&heartbeat, lg_chain_id(driver->chain), driver->setup.signer);
		send_heartbeat(driver, &heartbeat);
	}
}

/* An answer that finds no replica is dropped, and the next replica asks again. */
static void hear_signer(struct lg_driver *driver)
{
	struct lg_signer_news news = lg_remote_signer_step(driver->remote, driver->now.ms);
	const struct lg_key *key = lg_remote_signer_key(driver->remote);
	struct lg_replica *replica = driver->supervisor.replica;
	struct lg_effects effects;
	struct lg_error error;

	if (replica == NULL)
		return;
	if (key != NULL && driver->sign_guard == NULL) {
		guard_key(driver, key);
		lg_replica_set_guard(replica, driver->sign_guard);
	}
	if (news.heartbeat != NULL && lg_engine_signs(engine_of(driver)))
		send_heartbeat(driver, news.heartbeat);
	if (news.answer == NULL)
		return;
	if (lg_replica_answer(replica, news.answer, driver->now, &effects, &error))
		act_on(driver, &effects, 0);
	else
		lg_supervisor_failed(&driver->supervisor, &error, NULL, driver->now.ms);
}

/* The parts of a step */

static struct lg_sync_state sync_state(const struct lg_driver *driver)
{
	return lg_sync_state(driver->catch_up.sync, driver->tip->height, driver->now.ms);
}

static void note_end_of_sync(struct lg_driver *driver, int64_t began_at)
{
	int64_t gained = driver->tip->height - began_at;

	if (gained > 0)
		lg_log(driver->log, gained >= LG_BATCH_MAX_BLOCKS ? LG_INFO : LG_DEBUG,
		       "synced from height %" PRId64 " to %" PRId64, began_at, driver->tip->height);
	if (gained > 0 && driver->watcher != NULL)
		driver->watcher->synced(driver->watcher, driver->sync_began_ms);
	driver->sync_began_ms = driver->now.ms;
}

/* Commits some of the blocks that sync has fetched, and asks for more. */
static void catch_up(struct lg_driver *driver)
{
	int64_t tip_before = driver->tip->height;
	const struct lg_block *block;
	struct lg_error error;

	if (!lg_sync_is_active(driver->catch_up.sync)) {
		driver->sync_began_ms = driver->now.ms;
		return;
	}
	while ((block = lg_catch_up_commit_next(&driver->catch_up, driver->now)) != NULL)
		note_commit(driver, block, true);
	if (!lg_driver_is_ready(driver))
		return;
	if (driver->tip->height > tip_before)
		pace_next_height(driver);
	lg_catch_up_ask(&driver->catch_up, driver->now.ms);
	hand_over(driver);

	struct lg_sync_state state = sync_state(driver);

	/* Ending the log's group takes four syncs, so far from the end that is left to the tick. */
	bool is_far = state.active && state.best_height > driver->tip->height + LG_BATCH_MAX_BLOCKS;

	if (!state.has_next && !is_far && !lg_replica_resume(driver->supervisor.replica, &error))
		lg_supervisor_failed(&driver->supervisor, &error, NULL, driver->now.ms);
	if (!state.active)
		note_end_of_sync(driver, state.began_at);
	try_promotion(driver);
	if (!state.active)
		lg_sync_begin(driver->catch_up.sync, driver->tip->height, LG_SYNC_LEAD,
			      driver->now.ms);
}

static void take_early_messages(struct lg_driver *driver)
{
	struct lg_effects effects;
	struct lg_item *item;

	while (lg_driver_is_ready(driver) &&
	       (item = lg_gossip_next_early(&driver->gossip)) != NULL) {
		if (lg_gossip_take_untimely(&driver->gossip, item, driver->now, &effects))
			act_on(driver, &effects,
			       lg_roster_tag(&driver->roster, lg_item_sender(item)));
		lg_item_free(item);
	}
}

static void take_new_peer(struct lg_driver *driver, const struct lg_item *item)
{
	struct lg_contact *peer = lg_roster_sender(&driver->roster, item);

	lg_announcer_resend(&driver->announcer, engine_of(driver), item->stream);
	if (peer == NULL)
		return;
	peer->wished_on = 0;
	lg_offers_new_peer(&driver->offers, peer, driver->now);
}

/* The driver must be ready. */
static void take_item(struct lg_driver *driver, struct lg_item *item)
{
	uint64_t sender = lg_roster_tag(&driver->roster, lg_item_sender(item));
	struct lg_effects effects;

	lg_package_relay_judge_orphan(&driver->packages, sender);
	switch (item->type) {
	case LG_FRAME_CONSENSUS:
		item->was_copy = lg_engine_holds(engine_of(driver), &item->message);
		if (item->was_copy)
			lg_gossip_take_copy(&driver->gossip, item, driver->now.ms);
		else if (lg_gossip_take_message(&driver->gossip, item, driver->now, &effects))
			act_on(driver, &effects, sender);
		break;
	case LG_FRAME_TRANSACTION:
		item->was_copy = lg_pool_holds(driver->setup.pool, &item->tx);
		if (!item->was_copy)
			lg_package_relay_take_tx(&driver->packages, item);
		break;
	case LG_FRAME_HEARTBEAT:
		lg_gossip_take_heartbeat(&driver->gossip, item, driver->now);
		break;
	case LG_FRAME_STATUS:
		if (lg_gossip_take_status(&driver->gossip, item, driver->now)) {
			driver->knows_a_height = true;
			try_promotion(driver);
		}
		break;
	case LG_ITEM_NEW_PEER:
		take_new_peer(driver, item);
		break;
	default:
		lg_package_relay_take_frame(&driver->packages, item);
	}
	if (item->was_copy)
		lg_item_log_ignored(driver->log, item, "it is a copy of one that is held");
}

static bool is_new_ballot(const struct lg_driver *driver, const struct lg_item *item)
{
	const struct lg_message *message = &item->message;

	return item->type == LG_FRAME_CONSENSUS && message->kind == LG_BALLOT &&
	       message->ballot.height == driver->tip->height + 1 && !item->ticket.junk &&
	       !lg_engine_holds(engine_of(driver), message);
}

static void look_ahead_ballots(struct lg_driver *driver, const struct lg_list *items)
{
	const struct lg_verifier *verifier = lg_chain_verifier(driver->chain);
	struct lg_signed ballots[LG_ITEMS_PER_STEP];
	size_t count = 0;

	LG_LIST_FOR_EACH (struct lg_item, item, items, node) {
		const struct lg_ballot *ballot = &item->message.ballot;
		bool is_wanted = count < LG_COUNT(ballots) && is_new_ballot(driver, item);

		for (size_t i = 0; i < count && is_wanted; i++)
			is_wanted = !lg_span_equal(LG_SPAN_OF(ballots[i].signature),
						   LG_SPAN_OF(ballot->signature));
		if (is_wanted)
			ballots[count++] = lg_ballot_signed(ballot, &verifier->chain_id);
	}
	if (count > 1 && verifier->cache != NULL)
		lg_sigcache_verify_many(verifier->cache, ballots, count);
}

/* Checks the new transfers together, and the new ballots. Each then finds itself in the cache. */
static void look_ahead(struct lg_driver *driver, const struct lg_list *items)
{
	struct lg_tx txs[LG_ITEMS_PER_STEP];
	size_t count = 0;

	LG_LIST_FOR_EACH (struct lg_item, item, items, node)
		if (item->type == LG_FRAME_TRANSACTION && count < LG_COUNT(txs))
			txs[count++] = item->tx;
	lg_intake_look_ahead(&driver->intake, txs, count);
	look_ahead_ballots(driver, items);
}

static void take_inbound(struct lg_driver *driver, struct lg_inbound *inbound)
{
	uint64_t now_ms = driver->now.ms;

	driver->backlog_until_ms = inbound->backlog_until_ms;
	if (inbound->peers != NULL)
		lg_roster_update(&driver->roster, inbound->peers, inbound->peer_count,
				 lg_pool_last_number(driver->setup.pool), driver->intake.orphanage);
	if (inbound->peers != NULL || lg_sync_is_active(driver->catch_up.sync))
		lg_catch_up_list_peers(&driver->catch_up, now_ms);
	revive(driver);
	LG_LIST_FOR_EACH (struct lg_item, item, &inbound->batches, node)
		lg_catch_up_take_batch(&driver->catch_up, item, now_ms);
	catch_up(driver);
	take_early_messages(driver);
	if (lg_driver_is_ready(driver))
		look_ahead(driver, &inbound->items);
	while (inbound->items.count > 0) {
		struct lg_item *item =
			LG_LIST_ITEM(lg_list_pop(&inbound->items), struct lg_item, node);

		revive(driver);
		if (lg_driver_is_ready(driver) &&
		    !lg_supervisor_suspects(&driver->supervisor, &item->ticket.peer, now_ms))
			take_item(driver, item);
		else
			lg_item_log_ignored(driver->log, item,
					    "the ledger has failed, or this peer made it fail");
		lg_list_append(&driver->outbound.handled, &item->node);
		take_early_messages(driver);
	}
}

static void tick(struct lg_driver *driver)
{
	uint64_t interval_ms = driver->options->tick_ms;
	struct lg_now now = driver->now;
	struct lg_error error;

	/* An idle node must also notice a lost log, and damage that another thread has read. */
	if (!lg_ledger_check(driver->setup.ledger, &error))
		lg_supervisor_halt(&driver->supervisor, false, "%s", error.text);
	/* Ticks keep their beat, but those that were missed are not made up. */
	driver->tick_ms += (now.ms - driver->tick_ms) / interval_ms * interval_ms + interval_ms;
	if (!lg_driver_is_ready(driver))
		return;
	lg_sync_begin(driver->catch_up.sync, driver->tip->height, 1, now.ms);
	try_promotion(driver);
	run_event(driver, lg_replica_tick);
	if (!lg_driver_is_ready(driver))
		return;
	make_heartbeat(driver);
	lg_relay_tick(&driver->relay, driver->tip->height, now.ms);
	lg_relay_choose_sources(&driver->relay);
	lg_announcer_tick(&driver->announcer, now.ms);
	lg_offers_tick(&driver->offers, driver->announcer.tip_since_ms, now);
}

static void do_what_is_due(struct lg_driver *driver, bool grace_has_just_ended)
{
	uint64_t now_ms = driver->now.ms;

	if (lg_driver_is_ready(driver))
		lg_package_relay_step(&driver->packages);
	lg_orphanage_trim(driver->intake.orphanage, now_ms);
	if (lg_intake_take_news(&driver->intake) && lg_driver_is_ready(driver)) {
		lg_offers_send(&driver->offers);
		hand_over(driver);
		run_event(driver, lg_replica_work);
	}
	if (lg_driver_is_ready(driver) && now_ms >= lg_replica_deadline(driver->supervisor.replica))
		run_event(driver, lg_replica_timers);
	if (now_ms >= driver->tick_ms)
		tick(driver);
	else if (grace_has_just_ended)
		try_promotion(driver);
	take_early_messages(driver);
	revive(driver);
}

/* The driver must be ready. */
static void announce(struct lg_driver *driver)
{
	lg_announcer_update_door(&driver->announcer, true);
	lg_announcer_send_status(&driver->announcer, driver->now.ms);
	lg_offers_send(&driver->offers);
	lg_promotion_log_changes(&driver->promotion, lg_engine_signs(engine_of(driver)),
				 lg_sync_is_active(driver->catch_up.sync));
}

static uint64_t next_step_ms(const struct lg_driver *driver)
{
	if (!lg_driver_is_ready(driver))
		return driver->supervisor.halted ? LG_NEVER : driver->supervisor.rebuild_ms;

	const uint64_t deadlines[] = {
		lg_replica_deadline(driver->supervisor.replica),
		lg_sync_deadline(driver->catch_up.sync, driver->tip->height, driver->now.ms),
		lg_promotion_deadline(&driver->promotion, driver->now.ms),
		driver->remote != NULL ? lg_remote_signer_deadline(driver->remote) : LG_NEVER,
		lg_announcer_deadline(&driver->announcer),
		lg_package_relay_deadline(&driver->packages),
	};
	uint64_t soonest = driver->tick_ms;

	for (size_t i = 0; i < LG_COUNT(deadlines); i++)
		soonest = LG_MIN(soonest, deadlines[i]);
	return LG_MAX(soonest, driver->now.ms);
}

static void begin_step(struct lg_driver *driver, struct lg_now now)
{
	uint64_t woke_ms =
		lg_driver_is_ready(driver) ? lg_engine_woke_ms(engine_of(driver)) : LG_NEVER;

	driver->now = now;
	if (driver->roster.count == 0 || !lg_driver_is_ready(driver))
		driver->listening_ms = now.ms;
	driver->knows_a_height &= driver->roster.count > 0;
	driver->height_began_ms = LG_MIN(woke_ms, now.ms);
}

uint64_t lg_driver_step(struct lg_driver *driver, struct lg_now now)
{
	bool grace_has_just_ended =
		now.ms >= lg_promotion_deadline(&driver->promotion, driver->now.ms);
	struct lg_inbound inbound = { 0 };
	bool has_more = lg_handover_take(driver->handover, &inbound);

	begin_step(driver, now);
	if (driver->remote != NULL)
		hear_signer(driver);
	take_inbound(driver, &inbound);
	lg_inbound_free(&inbound);
	do_what_is_due(driver, grace_has_just_ended);
	ask_signer(driver);
	if (lg_driver_is_ready(driver))
		announce(driver);
	hand_over(driver);
	return has_more ? now.ms : next_step_ms(driver);
}

/* Life */

static void make_parts(struct lg_driver *driver)
{
	const struct lg_driver_setup *setup = &driver->setup;
	const struct lg_driver_options *options = driver->options;
	struct lg_roster *roster = &driver->roster;

	*roster = (struct lg_roster){ .outbound = &driver->outbound,
				      .salt = setup->salt,
				      .fanout = options->relay_fanout };
	driver->relay = (struct lg_relay){ roster, .tick_ms = options->tick_ms };
	driver->offers = (struct lg_offers){ .pool = setup->pool, .roster = roster };
	lg_intake_init(&driver->intake, driver->chain, setup->pool, options, setup->salt);
	driver->packages = (struct lg_package_relay){
		.options = options,
		.pool = setup->pool,
		.intake = &driver->intake,
		.orphanage = driver->intake.orphanage,
		.roster = roster,
		.now = &driver->now,
		.log = driver->log,
	};
	driver->announcer = lg_announcer_of(setup->ledger, roster, options, driver->now.ms);
	driver->promotion = (struct lg_promotion){ .tip = driver->tip, .log = driver->log };
	driver->supervisor = (struct lg_supervisor){
		.setup = { setup->ledger, .pool = setup->pool },
		.options = options,
		.log = driver->log,
		.outbound = &driver->outbound,
		.fork_check = lg_fork_check_of(setup->ledger, &options->trusted, driver->evidence,
					       driver->log),
	};
	driver->catch_up = lg_catch_up_of(&driver->supervisor, roster);
	driver->gossip = lg_gossip_of(&driver->supervisor, roster, &driver->announcer,
				      driver->catch_up.sync);
}

struct lg_driver *lg_driver_new(const struct lg_driver_setup *setup, struct lg_now now,
				struct lg_error *error)
{
	const struct lg_gateway_setup *shared = lg_gateway_setup(setup->gateway);
	struct lg_driver *driver = LG_NEW(struct lg_driver);

	*driver = (struct lg_driver){
		.setup = *setup,
		.options = &shared->options,
		.log = shared->host->log,
		.chain = lg_ledger_chain(setup->ledger),
		.tip = lg_chain_tip(lg_ledger_chain(setup->ledger)),
		.evidence = lg_evidence_open(lg_ledger_directory(setup->ledger), shared->host->log,
					     error),
		.handover = lg_gateway_handover(setup->gateway),
		.now = now,
		.started_ms = now.ms,
		.listening_ms = now.ms,
		.logged_txs = LG_LRU(struct lg_hash, enum lg_rule, MAX_LOGGED_TXS),
		.tick_ms = now.ms + shared->options.tick_ms,
	};
	make_parts(driver);
	if (setup->signer != NULL)
		guard_key(driver, &setup->signer->key);
	else if (setup->signer_pipes != NULL)
		driver->remote = lg_remote_signer_new(
			setup->signer_pipes, lg_chain_verifier(driver->chain), driver->log);
	if (driver->evidence == NULL || !lg_supervisor_start(&driver->supervisor, error)) {
		lg_driver_free(driver);
		return NULL;
	}
	revive(driver);
	hand_over(driver);
	return driver;
}

void lg_driver_free(struct lg_driver *driver)
{
	struct lg_error error;

	if (driver == NULL)
		return;
	driver->outbound.door = (struct lg_door){ 0 };
	driver->outbound.has_door = true;
	lg_handover_give(driver->handover, &driver->outbound);
	lg_outbound_free(&driver->outbound);
	lg_replica_free(driver->supervisor.replica);
	lg_sign_guard_free(driver->sign_guard);
	lg_remote_signer_free(driver->remote);
	if (!lg_ledger_end_group(driver->setup.ledger, &error) && !driver->supervisor.halted)
		lg_log(driver->log, LG_ERROR, "the last blocks may have to be fetched again: %s",
		       error.text);
	lg_evidence_close(driver->evidence);
	lg_gossip_free(&driver->gossip);
	lg_catch_up_free(&driver->catch_up);
	lg_fork_check_free(&driver->supervisor.fork_check);
	lg_announcer_free(&driver->announcer);
	lg_intake_free(&driver->intake);
	lg_relay_free(&driver->relay);
	lg_roster_free(&driver->roster);
	lg_lru_free(&driver->logged_txs);
	free(driver);
}

/* Between steps */

struct lg_admission lg_driver_submit(struct lg_driver *driver, const struct lg_tx *tx,
				     struct lg_now now)
{
	return lg_intake_submit(&driver->intake, tx, 0, now.wall_ms);
}

struct lg_admission lg_driver_submit_package(struct lg_driver *driver, const struct lg_tx *txs,
					     size_t count, struct lg_now now)
{
	if (count > driver->options->max_package)
		return (struct lg_admission){ LG_RULE_NOT_QUEUED, LG_OBSTACLE_NO_PACKAGE };
	return lg_intake_submit_package(&driver->intake, txs, count, 0, now.wall_ms);
}

void lg_driver_set_policy(struct lg_driver *driver, const struct lg_policy *policy)
{
	lg_driver_adopt_rules(driver, lg_chain_prepare_rules(driver->chain, policy));
}

void lg_driver_adopt_rules(struct lg_driver *driver, struct lg_local_rules rules)
{
	lg_chain_adopt_rules(driver->chain, rules);
	lg_intake_policy_changed(&driver->intake);
}

void lg_driver_watch(struct lg_driver *driver, struct lg_driver_watcher *watcher)
{
	driver->watcher = watcher;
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
	return driver->intake.orphanage;
}

static void report_signer(const struct lg_driver *driver, struct lg_driver_report *report)
{
	lg_remote_signer_report(driver->remote, driver->tip->height + 1, &report->signer);
	if (report->role == LG_ROLE_STOPPED || report->role == LG_ROLE_KEY_USED_ELSEWHERE)
		return;
	if (report->signer.is_down)
		report->role = LG_ROLE_SIGNER_DOWN;
	else if (report->role == LG_ROLE_VOTING && report->signer.holds_back)
		report->role = LG_ROLE_SIGNER_REFUSES;
}

void lg_driver_report(const struct lg_driver *driver, uint64_t now_ms,
		      struct lg_driver_report *report)
{
	struct lg_sync_state sync = sync_state(driver);

	*report = (struct lg_driver_report){
		.chain_id = *lg_chain_id(driver->chain),
		.height = driver->tip->height,
		.tip_hash = driver->tip->hash,
		.tip_time = driver->tip->time,
		.started_ms = driver->started_ms,
		.tip_since_ms = driver->announcer.tip_since_ms,
		.validator_count = driver->tip->validators->count,
		.heartbeat_ms = driver->options->heartbeat_ms,
		.listening_ms = driver->listening_ms,
		.halted = driver->supervisor.halted,
		.halt_outlasts_restart = driver->supervisor.halt_outlasts_restart,
		.role = lg_driver_is_ready(driver) ? lg_promotion_role(&driver->promotion, now_ms)
						   : LG_ROLE_STOPPED,
		.is_validator = lg_promotion_is_validator(&driver->promotion),
		.peers = driver->roster.count,
		.knows_a_height = driver->knows_a_height,
		.best_height = sync.best_height,
		.syncing = sync.active,
		.pool_count = lg_pool_count(driver->setup.pool),
		.relay_floor = lg_pool_relay_floor(driver->setup.pool),
		.orphans = lg_orphanage_usage(driver->intake.orphanage),
		.evidence_count = lg_evidence_count(driver->evidence),
		.early_messages = driver->gossip.early.count,
		.replacements = driver->supervisor.replacements,
		.synced_blocks = sync.synced_blocks,
		.policy_digest = *lg_chain_policy_digest(driver->chain),
		.sporks = lg_chain_policy(driver->chain)->sporks,
		.refused_since_ms = driver->refused_since_ms,
	};
	if (driver->promotion.key != NULL)
		report->key = *driver->promotion.key;
	if (lg_chain_refusal(driver->chain) != NULL)
		report->policy_refusal = *lg_chain_refusal(driver->chain);
	lg_evidence_rivals(driver->evidence, &report->rival_count);
	memcpy(report->halt_reason, driver->supervisor.halt.text, sizeof report->halt_reason);
	memcpy(report->promotion_failure, driver->promotion.failure.text,
	       sizeof report->promotion_failure);
	if (driver->remote != NULL)
		report_signer(driver, report);
}

bool lg_driver_position(const struct lg_driver *driver, struct lg_position *position)
{
	if (lg_driver_is_ready(driver))
		lg_engine_position(engine_of(driver), position);
	return lg_driver_is_ready(driver);
}

uint64_t lg_driver_heard_ms(const struct lg_driver *driver, const struct lg_key *validator)
{
	return lg_gossip_heard_ms(&driver->gossip, validator);
}

uint64_t lg_driver_listening_ms(const struct lg_driver *driver)
{
	return driver->listening_ms;
}

struct lg_sync_standing lg_driver_standing(const struct lg_driver *driver, struct lg_peer_name peer,
					   uint64_t now_ms)
{
	return lg_sync_standing(driver->catch_up.sync, peer, now_ms);
}

struct lg_orphan_usage lg_driver_orphans_of(const struct lg_driver *driver,
					    struct lg_peer_name peer)
{
	return lg_orphanage_usage_of(driver->intake.orphanage,
				     lg_roster_tag(&driver->roster, peer));
}

struct lg_orphan_need lg_driver_orphan_need(const struct lg_driver *driver,
					    const struct lg_orphan *orphan)
{
	const struct lg_transfer *transfer = &orphan->tx.transfer;
	struct lg_address sender = lg_account_address(&transfer->sender);
	int64_t next = lg_pool_next_nonce(driver->setup.pool, &transfer->sender);
	int64_t balance = lg_chain_account(driver->chain, &sender).balance;

	return (struct lg_orphan_need){ next, LG_MAX(transfer->nonce - next, 0),
					LG_MAX(transfer->amount + transfer->fee - balance, 0) };
}
