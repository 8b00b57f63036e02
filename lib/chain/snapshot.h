/* The balances of the legacy chain. A loaded snapshot never changes. */
#pragma once

#include "base/disk.h"
#include "chain/genesis.h"

#define LG_SNAPSHOT_MAX_ADDRESSES 4000000

struct lg_legacy_balance {
	uint8_t address[LG_LEGACY_ADDRESS_SIZE];
	int64_t balance; /* may be negative */
};

struct lg_snapshot {
	struct lg_hash hash; /* of the file's content */
	int64_t total;
	int32_t tip_height;
	int64_t tip_time;
	size_t count;
	struct lg_legacy_balance *balances; /* by address */
};

/*
 * Reads the whole file once, in pieces, and keeps only the balances. NULL on failure, with the
 * disk's error, or LG_ECONFIG if the file is no snapshot. Errors name the path.
 */
struct lg_snapshot *lg_snapshot_load(struct lg_disk *disk, const char *path,
				     struct lg_error *error);
/* Takes NULL too. */
void lg_snapshot_free(struct lg_snapshot *snapshot);

/* Whether it is the one that the genesis names, where NULL stands for none. Else LG_ECONFIG. */
LG_MUST_USE bool lg_snapshot_matches(const struct lg_snapshot *snapshot,
				     const struct lg_genesis *genesis, struct lg_error *error);

/* 0 for an address that is not listed, and for NULL. */
int64_t lg_snapshot_balance(const struct lg_snapshot *snapshot, const struct lg_address *legacy);
