/* What the serial thread publishes after its steps, for threads that must not wait for it. */
#pragma once

#include "driver/driver.h"

/* It points to nothing. Its times are those of lg_clock_ms. */
struct lg_node_snapshot {
	uint64_t published_ms; /* an old one shows that the serial thread is stuck */
	bool has_ledger;       /* without one, the rest is zero */
	struct lg_driver_report driver;
	int64_t supply;
	int64_t voting_round;
	int64_t minimum_fee;

	bool has_round;
	struct lg_round round;
	/* Both have driver.validator_count entries, in the order of the validator list. */
	struct lg_key validators[LG_MAX_VALIDATORS];
	uint64_t heard_ms[LG_MAX_VALIDATORS]; /* as lg_driver_heard_ms */
};

/* On the serial thread. `driver` is NULL for a node without a ledger. */
void lg_node_snapshot_take(struct lg_node_snapshot *snapshot, const struct lg_driver *driver,
			   struct lg_now now);
