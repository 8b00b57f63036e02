/* What follows from an event of the replica: frames to send, and all that a commit sets going. */
#include "base/text.h"
#include "driver/core.h"
#include "store/evidence.h"

/* A slow peer may delay each of our heights by this much, and no more. */
#define LONGEST_HOLD_MS 1000

void lg_driver_heard(struct lg_driver *driver, const struct lg_key *validator)
{
	*(uint64_t *)lg_lru_put(&driver->heard, validator) = driver->now.ms;
}

void lg_driver_committed(struct lg_driver *driver, const struct lg_block *block)
{
	lg_guard_committed(driver, block);
	lg_offers_committed(&driver->offers, block);
	lg_intake_committed(driver->intake, block);
	lg_blob_release(driver->announcer.tip_decision);
	driver->announcer.tip_decision = NULL;
	driver->announcer.status_is_due = true;
	driver->tip_since_ms = driver->now.ms;
	lg_log(driver->log, LG_DEBUG, "committed block %s of height %" PRId64 ", %u transactions",
	       LG_HEX_SHORT(block->hash), block->header.height, block->tx_count);
}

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

/* Keeps the next height within the rate that grants are sized for, and that peers can take. */
static void pace_next_height(struct lg_driver *driver)
{
	uint64_t now_ms = driver->now.ms;
	uint64_t until_ms = LG_MIN(driver->backlog_until_ms, now_ms + LONGEST_HOLD_MS);

	if (driver->options->extensions) {
		uint64_t per_second = driver->options->height_rate;
		struct lg_rate rate = { per_second / 10 + 1, per_second };

		lg_bucket_take(&driver->heights, rate, 1, now_ms);

		uint64_t ready_ms = lg_bucket_ready_ms(&driver->heights, rate, 1, now_ms);

		until_ms = LG_MAX(until_ms, ready_ms);
	}
	lg_replica_hold(driver->replica, until_ms);
}

void lg_driver_settle(struct lg_driver *driver, const struct lg_effects *effects, uint64_t sender)
{
	bool is_awaited = false;

	if (effects->offence != NULL)
		keep_offence(driver, effects->offence);
	if (effects->committed != NULL)
		lg_driver_committed(driver, effects->committed);
	if (driver->guard.passed_wrong_block) {
		lg_guard_halt_for_trusted(driver);
		return;
	}
	for (size_t i = 0; i < effects->send_count; i++) {
		struct lg_outgoing out = effects->sends[i];

		if (out.kind == LG_OUT_RELAYED || out.kind == LG_OUT_RECEIVED)
			lg_roster_relay(&driver->roster, out.frame, sender);
		else
			lg_roster_send_all(&driver->roster, out.frame);
		is_awaited |= out.kind != LG_OUT_RELAYED;
		if (out.kind == LG_OUT_SIGNED)
			lg_driver_heard(driver, &driver->setup.signer->key);
	}
	if (driver->settled_height != driver->tip->height) {
		driver->settled_height = driver->tip->height;
		lg_announce_update_door(driver);
		pace_next_height(driver);
	}
	/* Peers wait for our votes, so these do not wait for the rest of the step. */
	if (is_awaited)
		lg_handover_give(driver->handover, &driver->outbound);
}

void lg_driver_run(struct lg_driver *driver, lg_replica_event *event)
{
	struct lg_effects effects;
	struct lg_error error;

	if (driver->replica == NULL)
		return;
	if (event(driver->replica, driver->now, &effects, &error))
		lg_driver_settle(driver, &effects, 0);
	else
		lg_supervisor_failed(driver, &error, NULL);
}
