/* Tells the first sighting of a relayed message from its copies, for --unique and --stats. */
#include <sodium.h>

#include "decode.h"

#define REMEMBERED 65536

struct digest {
	uint8_t bytes[crypto_generichash_BYTES_MIN];
};

bool is_relayed(const struct decoded *seen)
{
	return seen->packet.type == LG_FRAME_TRANSACTION ||
	       seen->packet.type == LG_FRAME_CONSENSUS || seen->packet.type == LG_FRAME_HEARTBEAT;
}

struct sighting note_sighting(enum sighting_use use, const struct decoded *seen)
{
	static struct lg_lru tables[SIGHTING_USES];
	struct lg_lru *firsts = &tables[use];
	crypto_generichash_state state;
	struct digest digest;

	if (firsts->limit == 0)
		*firsts = LG_LRU(struct digest, int64_t, REMEMBERED);
	crypto_generichash_init(&state, NULL, 0, sizeof digest.bytes);
	crypto_generichash_update(&state, seen->item.bytes.p, seen->item.bytes.len);
	if (use == FOR_PEER && seen->mark != NULL)
		crypto_generichash_update(&state, seen->mark->peer.p, seen->mark->peer.len);
	crypto_generichash_final(&state, digest.bytes, sizeof digest.bytes);

	bool is_copy = lg_lru_get(firsts, &digest) != NULL;
	int64_t *first_us = lg_lru_put(firsts, &digest);

	if (!is_copy && seen->mark != NULL)
		*first_us = seen->mark->time_us;
	return (struct sighting){ is_copy, *first_us };
}
