/*
 * Keeps a replica running. It replaces one that has failed, and halts the node when that does not
 * help or when the fork check says so. Any call that takes a finding or a failure may end the
 * replica, so look at `replica` again afterwards.
 */
#pragma once

#include "consensus/replica.h"
#include "driver/fork_check.h"
#include "gateway/handover.h"

/* Start one with the members down to `fork_check`. It borrows what they point to. */
struct lg_supervisor {
	struct lg_replica_setup setup;
	const struct lg_driver_options *options;
	struct lg_log *log;
	struct lg_outbound *outbound; /* for the charge on a suspect */
	struct lg_fork_check fork_check;

	struct lg_replica *replica; /* NULL when halted, or until a failed one is replaced */
	uint64_t rebuild_ms, delay_ms;
	uint64_t own_failure_counts_until_ms, peer_failure_counts_until_ms;
	uint64_t replacements;
	struct lg_peer_id suspect;
	uint64_t suspect_until_ms;

	bool halted, halt_outlasts_restart;
	struct lg_error halt;
};

/*
 * Halts if a halt is on record, or if the ledger contradicts the trusted block. False if the record
 * cannot be read.
 */
LG_MUST_USE bool lg_supervisor_start(struct lg_supervisor *supervisor, struct lg_error *error);

/*
 * Makes a replica, if there is none and the time has come. On true the caller must start it. Once
 * the node `was_promoted` the sign guard is opened for it.
 */
bool lg_supervisor_rebuild(struct lg_supervisor *supervisor, bool was_promoted, uint64_t now_ms);

/* Ends the replica. `suspect` is the peer whose item it was running, or NULL. */
void lg_supervisor_failed(struct lg_supervisor *supervisor, const struct lg_error *error,
			  const struct lg_peer_id *suspect, uint64_t now_ms);
/* Whether the peer's item has just made a replica fail. Its queued items must not be run. */
bool lg_supervisor_suspects(const struct lg_supervisor *supervisor, const struct lg_peer_id *peer,
			    uint64_t now_ms);
void lg_supervisor_halt(struct lg_supervisor *supervisor, bool outlasts_restart, const char *format,
			...) LG_PRINTF(3);

/* Each asks the fork check, and ends the replica on LG_FOUND_UNREADABLE or LG_FOUND_FORK. */
enum lg_fork_finding lg_supervisor_check_hash(struct lg_supervisor *supervisor, int64_t height,
					      const struct lg_hash *hash, uint64_t now_ms);
enum lg_fork_finding lg_supervisor_check_block(struct lg_supervisor *supervisor,
					       const struct lg_block *block,
					       const struct lg_peer_id *sender, uint64_t now_ms);
/* Halts if the block that has just been committed contradicts the trusted one. */
void lg_supervisor_committed(struct lg_supervisor *supervisor, const struct lg_block *block);
