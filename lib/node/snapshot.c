#include "node/snapshot.h"

void lg_node_snapshot_take(struct lg_node_snapshot *snapshot, const struct lg_driver *driver,
			   struct lg_now now)
{
	snapshot->published_ms = now.ms;
	snapshot->has_ledger = driver != NULL;
	if (driver == NULL)
		return;

	const struct lg_chain *chain = lg_driver_chain(driver);
	const struct lg_tip *tip = lg_chain_tip(chain);

	lg_driver_report(driver, now.ms, &snapshot->driver);
	snapshot->supply = tip->supply;
	snapshot->voting_round =
		lg_genesis_round(lg_chain_genesis(chain), lg_chain_now(chain, now.wall_ms));
	snapshot->minimum_fee = lg_chain_policy(chain)->minimum_fee;
	snapshot->has_round = lg_driver_round(driver, &snapshot->round);
	for (size_t i = 0; i < tip->validators->count; i++) {
		snapshot->validators[i] = tip->validators->keys[i];
		snapshot->heard_ms[i] = lg_driver_heard_ms(driver, &snapshot->validators[i]);
	}
}
