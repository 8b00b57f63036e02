/*
 * For lib/crypto alone: what the vector code offers. It is one text, which lanes_avx2.c,
 * lanes_avx512.c and lanes_ifma.c each compile for their instructions:
 *
 *   lanes.h          the vector type, and all that tells the paths apart
 *   lanes_sha512.h   SHA-512
 *   lanes_field.h    numbers modulo 2^255 - 19
 *   lanes_point.h    points of the curve
 *   lanes_verify.h   the two checks of signatures
 *
 * It sees only public data, so none of it takes care to run in constant time.
 */
#pragma once

#include "crypto/hash.h"

/*
 * A scalar plus 0x8888...88. Cut into windows of 4 or 8 bits, each window less 0x8 or 0x88 is a
 * signed digit of the scalar, and no carry passes between windows.
 */
#define LG_DIGIT_BIAS UINT64_C(0x8888888888888888)

struct lg_digits {
	uint64_t words[4]; /* the lowest first */
};

/* One signature, in the letters of RFC 8032. B is the base point. */
struct lg_equation {
	uint64_t a[4], r[4]; /* as they were encoded */
	struct lg_digits times_a, times_r, times_b;
};

/* Both checks also demand that A and R are canonical, and that [8]A is not the neutral point. */
struct lg_vector_code {
	size_t lanes;

	/* Hashes the inputs from `first` on, one in each lane, each of `blocks` blocks. */
	void (*hash)(const struct lg_hash_queue *queue, size_t first, size_t blocks);
	/* For 1 to `lanes` equations: whether [8]([times_a]A + R - [times_b]B) is neutral. */
	void (*check_lanes)(const struct lg_equation *equations, size_t count, bool *holds);
	/*
	 * Whether [8](the sum of every [times_a]A + [times_r]R, less one [times_b]B) is neutral.
	 * Only the digits in the lower 128 bits of times_r count.
	 */
	bool (*check_sum)(const struct lg_equation *equations, size_t count,
			  const struct lg_digits *times_b);
};

extern const struct lg_vector_code lg_vector_avx2, lg_vector_avx512, lg_vector_ifma;

/* That of lg_cpu_path, or NULL on the portable path. */
const struct lg_vector_code *lg_vector_code(void);
