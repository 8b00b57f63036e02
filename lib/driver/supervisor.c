/* Replaces a replica that has failed, and halts the node when that does not help. */
#include <stdarg.h>
#include <stdio.h>

#include "driver/core.h"
#include "store/halt.h"
#include "store/ledger.h"

static void discard_replica(struct lg_driver *driver)
{
	lg_sign_guard_close(driver->sign_guard);
	lg_replica_free(driver->replica);
	driver->replica = NULL;
	lg_catch_up_abandon(driver);
	lg_early_free(&driver->early);
}

void lg_driver_halt(struct lg_driver *driver, bool outlasts_restart, const char *format, ...)
{
	struct lg_supervisor *supervisor = &driver->supervisor;
	struct lg_error error;
	va_list arguments;

	if (supervisor->halted)
		return;
	va_start(arguments, format);
	vsnprintf(supervisor->halt.text, sizeof supervisor->halt.text, format, arguments);
	va_end(arguments);
	supervisor->halted = true;
	supervisor->halt_outlasts_restart = outlasts_restart;
	discard_replica(driver);
	lg_log(driver->log, LG_ERROR, "halted: %s", supervisor->halt.text);
	if (outlasts_restart && (!lg_halt_save(lg_ledger_directory(driver->setup.ledger),
					       supervisor->halt.text, &error) ||
				 !lg_ledger_end_group(driver->setup.ledger, &error)))
		lg_log(driver->log, LG_ERROR, "the halt may not outlast a restart: %s", error.text);
}

/* Only a block that passed every check and then broke a rule can be a peer's doing. */
static bool may_be_peers_doing(const struct lg_error *error)
{
	return error->code == LG_EINVALID;
}

void lg_supervisor_failed(struct lg_driver *driver, const struct lg_error *error,
			  const struct lg_peer_id *suspect)
{
	struct lg_supervisor *supervisor = &driver->supervisor;
	uint64_t now_ms = driver->now.ms;
	uint64_t window_end_ms = now_ms + driver->options->restart_window_ms;

	supervisor->rebuild_ms = now_ms;
	if (suspect != NULL && may_be_peers_doing(error)) {
		lg_outbound_charge(&driver->outbound, suspect, LG_CHARGE_PENALTY,
				   "an item that made the node fail");
		supervisor->delay_ms = now_ms < supervisor->peer_failure_counts_until_ms
					       ? lg_next_delay_ms(supervisor->delay_ms)
					       : 0;
		supervisor->rebuild_ms += supervisor->delay_ms;
		supervisor->peer_failure_counts_until_ms = window_end_ms + supervisor->delay_ms;
	} else if (now_ms < supervisor->own_failure_counts_until_ms) {
		lg_driver_halt(driver, false, "%sthe node failed twice within %" PRIu64 " ms: %s",
			       error->code == LG_ENOSPACE ? "the disk is full; " : "",
			       driver->options->restart_window_ms, error->text);
		return;
	} else {
		supervisor->own_failure_counts_until_ms = window_end_ms;
	}
	lg_log(driver->log, LG_ERROR, "the node failed and is started afresh: %s", error->text);
	discard_replica(driver);
	supervisor->replacements++;
}

void lg_supervisor_step(struct lg_driver *driver)
{
	struct lg_replica_setup setup = { driver->setup.ledger, driver->setup.pool,
					  driver->sign_guard };
	struct lg_error error;

	while (driver->replica == NULL && !driver->supervisor.halted &&
	       driver->now.ms >= driver->supervisor.rebuild_ms) {
		if (lg_ledger_reopen(setup.ledger, &error) &&
		    (!driver->promotion.done || lg_sign_guard_open(setup.guard, &error)))
			driver->replica = lg_replica_new(&setup);
		else
			lg_driver_halt(driver, false, "%sthe node could not be built: %s",
				       error.code == LG_ENOSPACE ? "the disk is full; " : "",
				       error.text);
		lg_driver_run(driver, lg_replica_start);
	}
}
