/* The latest heartbeat of each validator, for the present tip. */
#include "mempool/state.h"
#include "wire/signing.h"

const struct lg_heartbeat *lg_pool_heartbeat_of(const struct lg_pool *pool,
						const struct lg_key *validator)
{
	return lg_map_get(&pool->heartbeats, validator);
}

bool lg_pool_take_heartbeat(struct lg_pool *pool, const struct lg_heartbeat *heartbeat)
{
	const struct lg_tip *tip = lg_chain_tip(pool->chain);
	const struct lg_heartbeat *kept = lg_pool_heartbeat_of(pool, &heartbeat->validator);

	if (!lg_validators_has(tip->validators, &heartbeat->validator) ||
	    heartbeat->height != tip->height || !lg_hash_equal(&heartbeat->tip_hash, &tip->hash) ||
	    (kept != NULL && heartbeat->time <= kept->time))
		return false;

	struct lg_signed claim = lg_heartbeat_signed(heartbeat, lg_chain_id(pool->chain));
	if (!lg_sigcache_verify(lg_chain_verifier(pool->chain)->cache, &claim))
		return false;
	*(struct lg_heartbeat *)lg_map_put(&pool->heartbeats, &heartbeat->validator) = *heartbeat;
	return true;
}
