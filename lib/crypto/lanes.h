/*
 * Vectors of 64-bit words, each lane of which works on an input of its own. Define FOR_AVX2,
 * FOR_AVX512 or FOR_IFMA first. Nothing here may run before lg_cpu_path has named that path.
 */
#pragma once

#include <immintrin.h>

#include "base/bytes.h"

#if defined(FOR_AVX2)
#define TARGET "avx2"
#define LANES 4
#define LIMBS 10
#elif defined(FOR_AVX512)
#define TARGET "avx512f"
#define LANES 8
#define LIMBS 10
#elif defined(FOR_IFMA)
#define TARGET "avx512f,avx512ifma"
#define LANES 8
#define LIMBS 5
#endif

/* A step is always inlined. A routine never is, which keeps the code small and quick to build. */
#define STEP static inline __attribute__((always_inline, target(TARGET)))
#define ROUTINE static __attribute__((noinline, unused, target(TARGET)))
#define UNROLLED _Pragma("GCC unroll 24")

/* A mask is words in which each lane is all ones, for true, or all zeros. */
typedef uint64_t words __attribute__((vector_size(LANES * sizeof(uint64_t))));

/* The ZIP indexes interleave two vectors. MULTIPLY_32 multiplies the low halves of the words. */
#if LANES == 4
#define LANE_NUMBERS ((words){ 0, 1, 2, 3 })
#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
#define MULTIPLY_32(a, b) ((words)_mm256_mul_epu32((__m256i)(a), (__m256i)(b)))
#else
#define LANE_NUMBERS ((words){ 0, 1, 2, 3, 4, 5, 6, 7 })
#define ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#define MULTIPLY_32(a, b) ((words)_mm512_mul_epu32((__m512i)(a), (__m512i)(b)))
#endif

STEP words in_all_lanes(uint64_t word)
{
	return (words){ 0 } + word;
}

STEP words choose(words mask, words if_set, words if_clear)
{
	return (if_set & mask) | (if_clear & ~mask);
}

/* Turns LANES words of each lane into each word of all lanes, or back. */
STEP void transpose(words rows[LANES])
{
	words zipped[LANES];

	UNROLLED
	for (size_t width = 1; width < LANES; width *= 2) {
		UNROLLED
		for (size_t i = 0; i < LANES / 2; i++) {
			zipped[2 * i] =
				__builtin_shufflevector(rows[i], rows[i + LANES / 2], ZIP_LOW);
			zipped[2 * i + 1] =
				__builtin_shufflevector(rows[i], rows[i + LANES / 2], ZIP_HIGH);
		}
		UNROLLED
		for (size_t i = 0; i < LANES; i++)
			rows[i] = zipped[i];
	}
}
