#include "driver/report.h"

#include "driver/core.h"
#include "store/evidence.h"

const char *lg_role_name(enum lg_role role)
{
	static const char *const names[] = {
		[LG_ROLE_OBSERVER] = "observer",
		[LG_ROLE_IN_GRACE] = "in-grace",
		[LG_ROLE_CATCHING_UP] = "catching-up",
		[LG_ROLE_PROMOTION_FAILED] = "promotion-failed",
		[LG_ROLE_NO_VALIDATOR] = "no-validator",
		[LG_ROLE_SITTING_OUT] = "sitting-out",
		[LG_ROLE_KEY_USED_ELSEWHERE] = "key-used-elsewhere",
		[LG_ROLE_VOTING] = "voting",
		[LG_ROLE_STOPPED] = "stopped",
	};

	return names[role];
}

static bool is_validator(const struct lg_driver *driver)
{
	return driver->setup.signer != NULL &&
	       lg_validators_has(driver->tip->validators, &driver->setup.signer->key);
}

static enum lg_role role_of(const struct lg_driver *driver, uint64_t now_ms)
{
	const struct lg_promotion *promotion = &driver->promotion;

	if (driver->replica == NULL)
		return LG_ROLE_STOPPED;
	if (driver->setup.signer == NULL)
		return LG_ROLE_OBSERVER;

	enum lg_key_status key = lg_sign_guard_status(driver->sign_guard);

	if (key == LG_KEY_USED_ELSEWHERE)
		return LG_ROLE_KEY_USED_ELSEWHERE;
	if (promotion->failure.code != LG_OK)
		return LG_ROLE_PROMOTION_FAILED;
	if (!promotion->done)
		return now_ms < promotion->not_before_ms ? LG_ROLE_IN_GRACE : LG_ROLE_CATCHING_UP;
	if (!is_validator(driver))
		return LG_ROLE_NO_VALIDATOR;
	return key == LG_KEY_IN_DOUBT ? LG_ROLE_SITTING_OUT : LG_ROLE_VOTING;
}

void lg_driver_report(const struct lg_driver *driver, uint64_t now_ms,
		      struct lg_driver_report *report)
{
	struct lg_sync_state sync =
		lg_sync_state(driver->sync, driver->tip->height, driver->now.ms);

	*report = (struct lg_driver_report){
		.chain_id = *lg_chain_id(driver->chain),
		.height = driver->tip->height,
		.tip_hash = driver->tip->hash,
		.tip_time = driver->tip->time,
		.started_ms = driver->started_ms,
		.tip_since_ms = driver->tip_since_ms,
		.validator_count = driver->tip->validators->count,
		.halted = driver->supervisor.halted,
		.halt_outlasts_restart = driver->supervisor.halt_outlasts_restart,
		.role = role_of(driver, now_ms),
		.is_validator = is_validator(driver),
		.peers = driver->roster.count,
		.best_claim = sync.best_height,
		.syncing = sync.active,
		.pool_count = lg_pool_count(driver->setup.pool),
		.relay_floor = lg_pool_relay_floor(driver->setup.pool),
		.orphans = lg_orphanage_usage(driver->relay.orphanage),
		.evidence_count = lg_evidence_count(driver->evidence),
		.early_messages = driver->early.items.count,
		.replacements = driver->supervisor.replacements,
		.synced_blocks = sync.synced_blocks,
	};
	memcpy(report->halt_reason, driver->supervisor.halt.text, sizeof report->halt_reason);
	memcpy(report->promotion_failure, driver->promotion.failure.text,
	       sizeof report->promotion_failure);
}

bool lg_driver_round(const struct lg_driver *driver, struct lg_round *round)
{
	if (driver->replica != NULL)
		lg_engine_round(lg_replica_engine(driver->replica), round);
	return driver->replica != NULL;
}

uint64_t lg_driver_heard_ms(const struct lg_driver *driver, const struct lg_key *validator)
{
	const uint64_t *heard_ms = lg_lru_get(&driver->heard, validator);

	return heard_ms != NULL ? *heard_ms : LG_NEVER;
}

struct lg_sync_standing lg_driver_standing(const struct lg_driver *driver,
					   const struct lg_peer_id *peer, uint64_t now_ms)
{
	return lg_sync_standing(driver->sync, peer, now_ms);
}

struct lg_orphan_usage lg_driver_orphans_of(const struct lg_driver *driver,
					    const struct lg_peer_id *peer)
{
	return lg_orphanage_usage_of(driver->relay.orphanage, lg_roster_tag(&driver->roster, peer));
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
