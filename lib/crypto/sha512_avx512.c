/* SHA-512 of eight inputs side by side. */
#include "crypto/hash.h"

#ifdef __x86_64__
#define LANES 8
#define LANES_FUNCTION lg_sha512_avx512
#define LANES_TARGET __attribute__((target("avx512f")))
#define ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#include "crypto/sha512_rounds.h"
#endif
