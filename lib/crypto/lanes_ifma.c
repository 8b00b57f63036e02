/* The vector code, compiled for AVX-512 with IFMA. */
#include "crypto/vector_code.h"

#ifdef __x86_64__
#define FOR_IFMA
#include "crypto/lanes_sha512.h"
#include "crypto/lanes_verify.h"

const struct lg_vector_code lg_vector_ifma = { LANES, hash_lanes, check_lanes, check_sum };
#endif
