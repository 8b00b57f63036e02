/* Why a pool turned a transaction away or let it go, for people. */
#include "mempool/pool.h"

const char *lg_admission_meaning(struct lg_admission admission)
{
	static const char *const meanings[] = {
		[LG_OBSTACLE_COPY] = "it is already waiting",
		[LG_OBSTACLE_SLOT_TAKEN] =
			"another waits in its place; only a higher fee replaces a transfer",
		[LG_OBSTACLE_TOO_FAR_AHEAD] = "its nonce is too far ahead of the sender's",
		[LG_OBSTACLE_OVERSPENT] =
			"the balance does not cover it and the sender's other waiting transfers",
		[LG_OBSTACLE_BELOW_FLOOR] = "its fee is below this node's relay floor",
		[LG_OBSTACLE_FULL] = "the pool is full, and it outbids nothing there",
		[LG_OBSTACLE_TOO_MANY_VOTES] = "too many votes of this voter are waiting",
		[LG_OBSTACLE_NO_PACKAGE] =
			"a package is a short run of one sender's consecutive transfers",
	};

	return admission.obstacle == LG_OBSTACLE_NONE ? lg_rule_meaning(admission.rule)
						      : meanings[admission.obstacle];
}

const char *lg_drop_meaning(const struct lg_drop *drop)
{
	static const char *const meanings[] = {
		[LG_DROP_REPLACED] = "a transfer with a higher fee replaced it",
		[LG_DROP_CONFLICTED] = "a block holds another transaction in its place",
		[LG_DROP_SQUEEZED] = "it was the weakest in a full pool",
	};

	return drop->cause == LG_DROP_REFUSED ? lg_rule_meaning(drop->rule) : meanings[drop->cause];
}
