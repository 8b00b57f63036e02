#include "driver/supervisor.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver/promotion.h"
#include "store/directory.h"
#include "store/ledger.h"

static void discard_replica(struct lg_supervisor *supervisor)
{
	lg_sign_guard_close(supervisor->setup.guard);
	lg_replica_free(supervisor->replica);
	supervisor->replica = NULL;
}

void lg_supervisor_halt(struct lg_supervisor *supervisor, bool outlasts_restart, const char *format,
			...)
{
	struct lg_error error;
	va_list arguments;

	if (supervisor->halted)
		return;
	va_start(arguments, format);
	vsnprintf(supervisor->halt.text, sizeof supervisor->halt.text, format, arguments);
	va_end(arguments);
	supervisor->halted = true;
	supervisor->halt_outlasts_restart = outlasts_restart;
	discard_replica(supervisor);
	lg_log(supervisor->log, LG_ERROR, "halted: %s", supervisor->halt.text);
	if (outlasts_restart && (!lg_halt_save(lg_ledger_directory(supervisor->setup.ledger),
					       supervisor->halt.text, &error) ||
				 !lg_ledger_end_group(supervisor->setup.ledger, &error)))
		lg_log(supervisor->log, LG_ERROR, "the halt may not outlast a restart: %s",
		       error.text);
}

/* Only a block that passed every check and then broke a rule can be a peer's doing. */
static bool may_be_peers_doing(const struct lg_error *error)
{
	return error->code == LG_EINVALID;
}

void lg_supervisor_failed(struct lg_supervisor *supervisor, const struct lg_error *error,
			  const struct lg_peer_id *suspect, uint64_t now_ms)
{
	uint64_t window_end_ms = now_ms + supervisor->options->restart_window_ms;

	supervisor->rebuild_ms = now_ms;
	if (suspect != NULL && may_be_peers_doing(error)) {
		lg_outbound_charge(supervisor->outbound, suspect, LG_CHARGE_PENALTY,
				   "an item that made the node fail");
		supervisor->suspect = *suspect;
		supervisor->suspect_until_ms = now_ms + LG_PENALTY_MS;
		supervisor->delay_ms = now_ms < supervisor->peer_failure_counts_until_ms
					       ? lg_next_delay_ms(supervisor->delay_ms)
					       : 0;
		supervisor->rebuild_ms += supervisor->delay_ms;
		supervisor->peer_failure_counts_until_ms = window_end_ms + supervisor->delay_ms;
	} else if (now_ms < supervisor->own_failure_counts_until_ms) {
		lg_supervisor_halt(supervisor, false,
				   "%sthe node failed twice within %" PRIu64 " ms: %s",
				   error->code == LG_ENOSPACE ? "the disk is full; " : "",
				   supervisor->options->restart_window_ms, error->text);
		return;
	} else {
		supervisor->own_failure_counts_until_ms = window_end_ms;
	}
	lg_log(supervisor->log, LG_ERROR, "the node failed and is started afresh: %s", error->text);
	discard_replica(supervisor);
	supervisor->replacements++;
}

bool lg_supervisor_suspects(const struct lg_supervisor *supervisor, const struct lg_peer_id *peer,
			    uint64_t now_ms)
{
	return now_ms < supervisor->suspect_until_ms &&
	       lg_peer_id_equal(peer, &supervisor->suspect);
}

bool lg_supervisor_rebuild(struct lg_supervisor *supervisor, bool was_promoted, uint64_t now_ms)
{
	const struct lg_replica_setup *setup = &supervisor->setup;
	struct lg_error error;

	if (supervisor->replica != NULL || supervisor->halted || now_ms < supervisor->rebuild_ms)
		return false;
	if (lg_ledger_reopen(setup->ledger, &error) &&
	    (!was_promoted || lg_sign_guard_open(setup->guard, &error)))
		supervisor->replica = lg_replica_new(setup);
	else
		lg_supervisor_halt(supervisor, false, "%sthe node could not be built: %s",
				   error.code == LG_ENOSPACE ? "the disk is full; " : "",
				   error.text);
	return supervisor->replica != NULL;
}

bool lg_supervisor_start(struct lg_supervisor *supervisor, struct lg_error *error)
{
	struct lg_error why;
	char *reason;

	if (!lg_halt_load(lg_ledger_directory(supervisor->setup.ledger), &reason, error))
		return false;
	if (reason != NULL) {
		lg_supervisor_halt(supervisor, false, "%s", reason);
		supervisor->halt_outlasts_restart = true;
	}
	free(reason);

	enum lg_fork_finding finding = lg_fork_check_start(&supervisor->fork_check, &why);

	if (finding == LG_FOUND_UNREADABLE)
		lg_supervisor_halt(supervisor, false, "cannot check the trusted block: %s",
				   why.text);
	else if (finding == LG_FOUND_FORK)
		lg_supervisor_halt(supervisor, true, "%s", why.text);
	return true;
}

static enum lg_fork_finding enforce(struct lg_supervisor *supervisor, enum lg_fork_finding finding,
				    const struct lg_error *why, uint64_t now_ms)
{
	if (finding == LG_FOUND_UNREADABLE)
		lg_supervisor_failed(supervisor, why, NULL, now_ms);
	else if (finding == LG_FOUND_FORK)
		lg_supervisor_halt(supervisor, true, "%s", why->text);
	return finding;
}

enum lg_fork_finding lg_supervisor_check_hash(struct lg_supervisor *supervisor, int64_t height,
					      const struct lg_hash *hash, uint64_t now_ms)
{
	struct lg_error why;

	return enforce(
		supervisor,
		lg_fork_check_hash(&supervisor->fork_check, height, hash, NULL, now_ms, &why), &why,
		now_ms);
}

enum lg_fork_finding lg_supervisor_check_block(struct lg_supervisor *supervisor,
					       const struct lg_block *block,
					       const struct lg_peer_id *sender, uint64_t now_ms)
{
	struct lg_error why;

	return enforce(supervisor,
		       lg_fork_check_block(&supervisor->fork_check, block, sender, now_ms, &why),
		       &why, now_ms);
}

void lg_supervisor_committed(struct lg_supervisor *supervisor, const struct lg_block *block)
{
	struct lg_error why;

	if (lg_fork_check_committed(&supervisor->fork_check, block, &why) == LG_FOUND_FORK)
		lg_supervisor_halt(supervisor, true, "%s", why.text);
}
