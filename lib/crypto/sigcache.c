/* A set-associative cache: a digest picks its set, and replaces the oldest entry there. */
#include "crypto/sigcache.h"

#include <assert.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "crypto/batch.h"

#define WAYS 16
#define CACHE_LINE 64
/* Among many lookups, a set is fetched from memory this many turns before its own. */
#define FETCH_AHEAD 4

/* The first half of a hash of key, message and signature together. */
struct digest {
	uint8_t bytes[32];
};

/* A thread that finds a set busy passes it by, and at worst checks a signature again. */
struct set {
	atomic_bool busy;
	uint8_t oldest;
	struct digest digests[WAYS];
};

struct lg_sigcache {
	_Atomic uint64_t misses;
	size_t set_count;
	struct set *sets;
};

struct lg_sigcache *lg_sigcache_new(size_t entries)
{
	struct lg_sigcache *cache = LG_NEW(struct lg_sigcache);

	cache->set_count = LG_MAX(entries / WAYS, 1);
	cache->sets = lg_alloc(cache->set_count, sizeof *cache->sets);
	return cache;
}

void lg_sigcache_free(struct lg_sigcache *cache)
{
	if (cache == NULL)
		return;
	free(cache->sets);
	free(cache);
}

static struct set *set_of(struct lg_sigcache *cache, const struct lg_hash *hash)
{
	return &cache->sets[lg_load_be(hash->bytes, 8) % cache->set_count];
}

static struct set *enter(struct lg_sigcache *cache, const struct lg_hash *hash)
{
	struct set *set = set_of(cache, hash);

	return atomic_exchange_explicit(&set->busy, true, memory_order_acquire) ? NULL : set;
}

static void leave(struct set *set)
{
	atomic_store_explicit(&set->busy, false, memory_order_release);
}

static bool knows(struct lg_sigcache *cache, const struct lg_hash *hash)
{
	struct set *set = enter(cache, hash);
	bool found = false;

	if (set == NULL)
		return false;
	for (size_t way = 0; way < WAYS && !found; way++)
		found = memcmp(&set->digests[way], hash, sizeof *set->digests) == 0;
	leave(set);
	return found;
}

/* Returns `valid`. */
static bool learn(struct lg_sigcache *cache, const struct lg_hash *hash, bool valid)
{
	struct set *set = valid ? enter(cache, hash) : NULL;

	atomic_fetch_add_explicit(&cache->misses, 1, memory_order_relaxed);
	if (set != NULL) {
		memcpy(&set->digests[set->oldest], hash, sizeof *set->digests);
		set->oldest = (uint8_t)((set->oldest + 1) % WAYS);
		leave(set);
	}
	return valid;
}

bool lg_sigcache_verify(struct lg_sigcache *cache, const struct lg_signed *item)
{
	if (cache == NULL)
		return lg_verify(item);

	struct lg_hash hash = lg_hash_of(LG_SPAN_OF(*item));

	return knows(cache, &hash) || learn(cache, &hash, lg_verify(item));
}

size_t lg_sigcache_verify_many(struct lg_sigcache *cache, const struct lg_signed *items,
			       size_t count)
{
	if (cache == NULL)
		return lg_verify_many(items, count);

	struct lg_hash *hashes = lg_realloc(NULL, count, sizeof *hashes);
	struct lg_signed *unknown = lg_realloc(NULL, count, sizeof *unknown);
	size_t *places = lg_realloc(NULL, count, sizeof *places), unknown_count = 0;
	struct lg_hasher hasher = { 0 };

	for (size_t i = 0; i < count; i++)
		lg_hasher_add(&hasher, LG_SPAN_OF(items[i]), (struct lg_span){ 0 }, &hashes[i]);
	lg_hasher_flush(&hasher);
	for (size_t i = 0; i < count; i++) {
		const uint8_t *later = (uint8_t *)set_of(cache, &hashes[(i + FETCH_AHEAD) % count]);

		for (size_t offset = 0; offset < sizeof(struct set); offset += CACHE_LINE)
			__builtin_prefetch(later + offset);
		if (knows(cache, &hashes[i]))
			continue;
		unknown[unknown_count] = items[i];
		places[unknown_count++] = i;
	}

	size_t good = lg_verify_many(unknown, unknown_count);
	size_t first_bad = good < unknown_count ? places[good] : count;

	for (size_t i = 0; i < unknown_count && i <= good; i++)
		learn(cache, &hashes[places[i]], i < good);
	free(hashes);
	free(unknown);
	free(places);
	return first_bad;
}

bool lg_sigcache_verify_legacy(struct lg_sigcache *cache, struct lg_span key, const char *text,
			       const uint8_t signature[LG_LEGACY_SIGNATURE_SIZE])
{
	if (cache == NULL)
		return lg_legacy_verify(key, text, signature);

	/* A claim's text makes this longer than an lg_signed, so neither can pass for the other. */
	assert(strlen(text) > sizeof(struct lg_signed));

	struct lg_span parts[] = { { signature, LG_LEGACY_SIGNATURE_SIZE },
				   { (const uint8_t *)text, strlen(text) + 1 },
				   key };
	struct lg_hash hash = lg_hash_of_parts(parts, LG_COUNT(parts));

	return knows(cache, &hash) || learn(cache, &hash, lg_legacy_verify(key, text, signature));
}

uint64_t lg_sigcache_misses(const struct lg_sigcache *cache)
{
	return atomic_load_explicit(&cache->misses, memory_order_relaxed);
}
