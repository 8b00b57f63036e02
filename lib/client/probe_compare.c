#include "client/probe.h"

static bool is_on_chain(const struct lg_probe *probe, const struct lg_hash *chain_id)
{
	return probe->has_status && lg_hash_equal(&probe->status.chain_id, chain_id);
}

/* Of equals, that of the peer named first. NULL if none sent a status. */
static const struct lg_hash *commonest_chain(const struct lg_probe *probes, size_t count)
{
	const struct lg_hash *commonest = NULL;
	size_t most = 0;

	for (size_t i = 0; i < count; i++) {
		size_t peers = 0;

		for (size_t j = 0; j < count && probes[i].has_status; j++)
			peers += is_on_chain(&probes[j], &probes[i].status.chain_id);
		if (peers > most) {
			most = peers;
			commonest = &probes[i].status.chain_id;
		}
	}
	return commonest;
}

static const struct lg_hash *hash_at(const struct lg_probe *probe, int64_t height)
{
	for (size_t i = 0; i < probe->sample_count && probe->standing >= LG_STANDING_FORK; i++)
		if (probe->samples[i].height == height)
			return &probe->samples[i].hash;
	return NULL;
}

static size_t holders(const struct lg_probe *probes, size_t count, int64_t height,
		      const struct lg_hash *hash)
{
	size_t peers = 0;

	for (size_t i = 0; i < count; i++) {
		const struct lg_hash *held = hash_at(&probes[i], height);

		peers += held != NULL && lg_hash_equal(held, hash);
	}
	return peers;
}

static bool is_contested(const struct lg_probe *probes, size_t count,
			 const struct lg_probe_sample *sample)
{
	size_t support = holders(probes, count, sample->height, &sample->hash);

	for (size_t i = 0; i < count; i++) {
		const struct lg_hash *held = hash_at(&probes[i], sample->height);

		if (held != NULL && !lg_hash_equal(held, &sample->hash) &&
		    holders(probes, count, sample->height, held) >= support)
			return true;
	}
	return false;
}

/* Samples run downwards, so the last one that is contested is the lowest. */
static void find_fork(const struct lg_probe *probes, size_t count, struct lg_probe *probe)
{
	for (size_t i = 0; i < probe->sample_count && probe->standing >= LG_STANDING_FORK; i++) {
		if (is_contested(probes, count, &probe->samples[i])) {
			probe->standing = LG_STANDING_FORK;
			probe->fork_height = probe->samples[i].height;
		}
	}
}

static enum lg_standing standing_alone(const struct lg_probe *probe, const struct lg_hash *chain_id)
{
	if (probe->survey.error.code != LG_OK)
		return LG_STANDING_UNREACHABLE;
	if (!probe->has_status)
		return LG_STANDING_NO_STATUS;
	return is_on_chain(probe, chain_id) ? LG_STANDING_AT_TIP : LG_STANDING_OTHER_CHAIN;
}

void lg_probe_compare(struct lg_probe *probes, size_t count, const struct lg_hash *chain_id)
{
	int64_t highest = 0;

	if (chain_id == NULL)
		chain_id = commonest_chain(probes, count);
	for (size_t i = 0; i < count; i++)
		probes[i].standing = standing_alone(&probes[i], chain_id);
	for (size_t i = 0; i < count; i++) {
		find_fork(probes, count, &probes[i]);
		if (probes[i].standing == LG_STANDING_AT_TIP)
			highest = LG_MAX(highest, probes[i].status.height);
	}
	for (size_t i = 0; i < count; i++) {
		if (probes[i].standing == LG_STANDING_AT_TIP && probes[i].status.height < highest) {
			probes[i].standing = LG_STANDING_BEHIND;
			probes[i].behind = highest - probes[i].status.height;
		}
	}
}
