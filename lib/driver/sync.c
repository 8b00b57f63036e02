/* When sync begins and ends, and how the blocks that it fetched are committed. */
#include <stdio.h>

#include "driver/core.h"

/* Between two batches from a peer without grants. */
#define PAUSE_MS 250
/* Votes get their turn after about this many signatures. */
#define SIGNATURES_PER_STEP 2048

int64_t lg_sync_best_claim(const struct lg_driver *driver)
{
	int64_t best = 0;

	for (size_t i = 0; i < driver->roster.count; i++) {
		int64_t claim = lg_claims_height(&driver->claims, &driver->roster.peers[i].view.id,
						 driver->now.ms);

		best = LG_MAX(best, claim);
	}
	return best;
}

void lg_sync_consider(struct lg_driver *driver, int64_t lead)
{
	struct lg_sync *sync = &driver->sync;

	if (driver->replica == NULL)
		return;
	if (!sync->active) {
		if (lg_sync_best_claim(driver) < driver->tip->height + lead)
			return;
		sync->active = true;
		sync->holds_promotion = true;
		sync->has_retried = false;
		sync->began_at = driver->tip->height;
		sync->stepped_ms = driver->now.ms;
	}
	lg_sync_ask(driver);
}

void lg_sync_abandon(struct lg_driver *driver)
{
	while (driver->sync.count > 0)
		lg_sync_remove(driver, driver->sync.count - 1);
	driver->sync.active = false;
	driver->sync.holds_promotion = false;
}

static void finish(struct lg_driver *driver)
{
	int64_t gained = driver->tip->height - driver->sync.began_at;

	if (gained > 0)
		lg_log(driver->log, gained >= LG_BATCH_MAX_BLOCKS ? LG_INFO : LG_DEBUG,
		       "synced from height %" PRId64 " to %" PRId64, driver->sync.began_at,
		       driver->tip->height);
	lg_sync_abandon(driver);
	lg_promotion_check(driver);
	lg_sync_consider(driver, 2);
}

static void blame_for_block(struct lg_driver *driver, const struct lg_sync_request *request,
			    const char *fault)
{
	char cause[160];

	snprintf(cause, sizeof cause, "a wrong block of height %" PRId64 " (%s)",
		 request->from + request->applied, fault);
	lg_sync_blame(driver, request->peer, LG_CHARGE_WRONG_BLOCK, cause);
}

/* False if the request is gone, for its own fault or with the replica. */
static bool apply_block(struct lg_driver *driver, struct lg_sync_request *request)
{
	const struct lg_block *block = &request->batch->blocks[request->applied];
	enum lg_guarded guarded = lg_guard_block(driver, block);
	enum lg_rule rule = LG_VALID;
	struct lg_peer_id peer = request->peer;
	struct lg_error error;

	if (guarded == LG_GUARD_STOPPED)
		return false;
	if (guarded == LG_GUARD_CONFLICT ||
	    block->header.height != request->from + request->applied) {
		blame_for_block(driver, request, "not the one that belongs there");
		return false;
	}
	if (guarded == LG_GUARD_NEW) {
		if (!lg_replica_catch_up(driver->replica, block, driver->now, &rule, &error)) {
			lg_supervisor_failed(driver, &error, &peer);
			return false;
		}
		if (rule != LG_VALID) {
			blame_for_block(driver, request, lg_rule_name(rule));
			return false;
		}
		request->raised_tip = true;
		driver->sync.holds_promotion = true;
		driver->sync.synced_blocks++;
	}
	request->applied++;
	return true;
}

/* Applies blocks of the window's first request, and returns the signatures that they held. */
static size_t apply_some(struct lg_driver *driver, size_t budget)
{
	struct lg_sync_request *request = &driver->sync.window[0];
	const struct lg_block *blocks = request->batch->blocks;
	int64_t end = request->applied;
	size_t signatures = 0;

	for (; end < request->count && signatures < budget; end++)
		signatures += 1U + blocks[end].tx_count + blocks[end].certificate.count +
			      blocks[end].last_commit.count;
	lg_look_ahead(lg_chain_verifier(driver->chain), &blocks[request->applied],
		      (size_t)(end - request->applied));
	while (request->applied < end)
		if (!apply_block(driver, request))
			return signatures;
	if (request->applied == request->count) {
		if (!request->raised_tip)
			lg_claims_drop(&driver->claims, &request->peer);
		if (!request->has_grants)
			driver->sync.pause_until_ms = driver->now.ms + PAUSE_MS;
		lg_sync_remove(driver, 0);
	}
	return signatures;
}

static bool next_block_is_asked_for(const struct lg_driver *driver)
{
	return driver->sync.count > 0 && driver->sync.window[0].from <= driver->tip->height + 1;
}

static bool next_block_has_come(const struct lg_driver *driver)
{
	return next_block_is_asked_for(driver) && driver->sync.window[0].batch != NULL;
}

static bool is_pausing(const struct lg_driver *driver)
{
	return driver->now.ms < driver->sync.pause_until_ms &&
	       (driver->sync.has_retried || lg_sync_best_claim(driver) > driver->tip->height);
}

void lg_sync_step(struct lg_driver *driver)
{
	struct lg_sync *sync = &driver->sync;
	bool was_holding = sync->holds_promotion;

	if (!sync->active)
		return;
	lg_sync_expire(driver);
	sync->stepped_ms = driver->now.ms;
	if (was_holding && !sync->holds_promotion)
		lg_promotion_check(driver);
	for (size_t spent = 0; spent < SIGNATURES_PER_STEP && next_block_has_come(driver);)
		spent += apply_some(driver, SIGNATURES_PER_STEP - spent);
	if (driver->replica == NULL)
		return;
	lg_driver_settle(driver, 0);
	if (sync->active)
		lg_sync_ask(driver);
	if (!next_block_has_come(driver))
		lg_driver_run(driver, lg_replica_resume);
	if (sync->active && !next_block_is_asked_for(driver) && !is_pausing(driver))
		finish(driver);
}

uint64_t lg_sync_deadline(const struct lg_driver *driver)
{
	const struct lg_sync *sync = &driver->sync;
	uint64_t deadline = LG_NEVER;

	if (!sync->active)
		return LG_NEVER;
	if (next_block_has_come(driver))
		return driver->now.ms;
	if (!next_block_is_asked_for(driver))
		return is_pausing(driver) ? sync->pause_until_ms : driver->now.ms;
	for (size_t i = 0; i < sync->count; i++) {
		uint64_t expiry_ms = sync->window[i].batch == NULL
					     ? lg_wait_deadline(&sync->window[i].wait,
								driver->gateway, driver->now.ms)
					     : LG_NEVER;

		deadline = LG_MIN(deadline, expiry_ms);
	}
	return deadline;
}
