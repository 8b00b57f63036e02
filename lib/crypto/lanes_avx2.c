/* The vector code, compiled for AVX2. */
#include "crypto/vector_code.h"

#ifdef __x86_64__
#define FOR_AVX2
#include "crypto/lanes_sha512.h"
#include "crypto/lanes_verify.h"

const struct lg_vector_code lg_vector_avx2 = { LANES, hash_lanes, check_lanes, check_sum };
#endif
