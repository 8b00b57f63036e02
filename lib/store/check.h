/* Verifying and repairing a data directory that no node is using. */
#pragma once

#include "store/ledger.h"

struct lg_check_report {
	int64_t height; /* of the last good block */
	struct lg_hash tip_hash;
	uint64_t good_bytes;
	uint64_t torn_bytes; /* after them, which a node would cut by itself */
	bool damaged;
	struct lg_error damage; /* names file, byte and height */
	char kept[64];		/* after a repair, the name of the original log */
};

/*
 * Takes the lock and runs every block through the rules, ignoring any checkpoint. It changes
 * nothing. Damage is no failure, but goes into the report. Fails as lg_ledger_open does, and with
 * LG_EMISSING if there is no log.
 */
LG_MUST_USE bool lg_store_check(const struct lg_ledger_options *options,
				struct lg_check_report *report, struct lg_error *error);

/* The same, and then cuts a damaged log after its last good block, keeping the original. */
LG_MUST_USE bool lg_store_repair(const struct lg_ledger_options *options,
				 struct lg_check_report *report, struct lg_error *error);
