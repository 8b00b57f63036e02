/* SHA-512 of several padded inputs side by side, one in each lane of a vector. For hasher.c. */
#pragma once

#include "crypto/hasher.h"

#define LG_SHA512_ROUNDS 80

extern const uint64_t lg_sha512_initial[8];
extern const uint64_t lg_sha512_constants[LG_SHA512_ROUNDS];

/* Hashes the inputs of `queue` from `first` on, one for each lane, each of `blocks` blocks. */
typedef void lg_sha512_lanes(const struct lg_hash_queue *queue, size_t first, size_t blocks);

#ifdef __x86_64__
lg_sha512_lanes lg_sha512_avx2, lg_sha512_avx512;
#endif
