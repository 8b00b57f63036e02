/* Any file is refused, or loads as a snapshot in which every listed address is found. */
#include "chain/snapshot.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lg_sim_disk *disk = disk_with("data/snapshot", (struct lg_span){ data, size });
	struct lg_error error;
	struct lg_snapshot *snapshot =
		lg_snapshot_load(lg_sim_disk_table(disk), "data/snapshot", &error);

	must(snapshot != NULL || error.code == LG_ECONFIG);
	for (size_t i = 0; snapshot != NULL && i < snapshot->count; i++) {
		struct lg_address address = lg_legacy_address(snapshot->balances[i].address);

		must(lg_snapshot_balance(snapshot, &address) == snapshot->balances[i].balance);
	}
	lg_snapshot_free(snapshot);
	lg_sim_disk_free(disk);
	return 0;
}
