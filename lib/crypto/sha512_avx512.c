#include "crypto/sha512_lanes.h"

#ifdef __x86_64__
#define LANES 8
#define LANES_FUNCTION lg_sha512_avx512
#define LANES_TARGET __attribute__((target("avx512f")))
#include "crypto/sha512_rounds.h"
#endif
