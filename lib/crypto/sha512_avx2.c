/* SHA-512 of four inputs side by side. */
#include "crypto/hash.h"

#ifdef __x86_64__
#define LANES 4
#define LANES_FUNCTION lg_sha512_avx2
#define LANES_TARGET __attribute__((target("avx2")))
#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
#include "crypto/sha512_rounds.h"
#endif
