/*
 * Remembers signatures that verified, so that each is checked once on its way from pool to block.
 * It saves work and decides nothing. Any thread may use it at any time, and none ever waits.
 */
#pragma once

#include "base/host.h"
#include "crypto/ed25519.h"
#include "crypto/legacy.h"

/* About 4 MiB once it is full. */
#define LG_SIGCACHE_DEFAULT_ENTRIES 131072

struct lg_sigcache;

/* Holds about `entries` signatures, at 33 bytes each, and then forgets old ones. */
struct lg_sigcache *lg_sigcache_new(size_t entries);
void lg_sigcache_free(struct lg_sigcache *cache);

/* The verdicts of lg_verify and lg_legacy_verify. With NULL for `cache`, nothing is remembered. */
LG_MUST_USE bool lg_sigcache_verify(struct lg_sigcache *cache, const struct lg_signed *item);
/* As lg_verify_many. Those behind the first bad one are neither remembered nor counted. */
size_t lg_sigcache_verify_many(struct lg_sigcache *cache, const struct lg_signed *items,
			       size_t count);
/* `text` is that of a claim. */
LG_MUST_USE bool lg_sigcache_verify_legacy(struct lg_sigcache *cache, struct lg_span key,
					   const char *text,
					   const uint8_t signature[LG_LEGACY_SIGNATURE_SIZE]);

/* How many signatures it has had to check, because it did not know them. */
uint64_t lg_sigcache_misses(const struct lg_sigcache *cache);
