/* Turns an observer that has a key into a voter, once it has had its chance to catch up. */
#include "driver/core.h"

static bool awaits_promotion(const struct lg_driver *driver)
{
	return driver->setup.signer != NULL && !driver->promotion.done && driver->replica != NULL;
}

static void postpone(struct lg_driver *driver)
{
	struct lg_promotion *promotion = &driver->promotion;

	promotion->delay_ms = lg_next_delay_ms(promotion->delay_ms);
	promotion->not_before_ms = driver->now.ms + promotion->delay_ms;
	lg_log(driver->log, LG_ERROR,
	       "cannot begin to vote, and will try again in %" PRIu64 " s: %s",
	       promotion->delay_ms / 1000, promotion->failure.text);
}

void lg_promotion_check(struct lg_driver *driver)
{
	struct lg_promotion *promotion = &driver->promotion;

	if (!awaits_promotion(driver) || driver->now.ms < promotion->not_before_ms ||
	    lg_sync_holds_promotion(driver->sync, driver->tip->height, driver->now.ms))
		return;
	if (!lg_sign_guard_open(driver->sign_guard, &promotion->failure)) {
		postpone(driver);
		return;
	}
	promotion->done = true;
	promotion->failure = (struct lg_error){ 0 };
	lg_driver_run(driver, lg_replica_start);
}

void lg_promotion_report(struct lg_driver *driver)
{
	struct lg_promotion *promotion = &driver->promotion;
	int64_t height = driver->tip->height + 1;

	if (driver->replica == NULL || !promotion->done)
		return;

	bool is_validator = lg_validators_has(driver->tip->validators, &driver->setup.signer->key);
	bool signs = lg_engine_signs(lg_replica_engine(driver->replica));

	if (signs && !promotion->said_voting)
		lg_log(driver->log, LG_INFO, "voting from height %" PRId64, height);
	else if (!is_validator && promotion->said_voting)
		lg_log(driver->log, LG_INFO, "no longer a validator, from height %" PRId64, height);
	promotion->said_voting = signs;
	if (is_validator && lg_sign_guard_status(driver->sign_guard) == LG_KEY_IN_DOUBT &&
	    !lg_sync_is_active(driver->sync) && promotion->said_sitting_out != height) {
		promotion->said_sitting_out = height;
		lg_log(driver->log, LG_WARN,
		       "sitting out height %" PRId64
		       ": the key is in doubt, as it has signed what the sign state does not hold; "
		       "if the network cannot go on without us, and no other node has the key, "
		       "restart with --sign-now",
		       height);
	}
}

uint64_t lg_promotion_deadline(const struct lg_driver *driver)
{
	uint64_t when_ms = driver->promotion.not_before_ms;

	return awaits_promotion(driver) && when_ms > driver->now.ms ? when_ms : LG_NEVER;
}
