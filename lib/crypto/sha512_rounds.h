/*
 * The body of an lg_sha512_lanes, in the compiler's generic vectors, so that one text serves every
 * width. Define LANES, LANES_FUNCTION, LANES_TARGET, and in ZIP_LOW and ZIP_HIGH the indexes that
 * interleave two vectors; then include it. Letters are FIPS 180-4's.
 */

#define BLOCK_WORDS 16
#define STATE_WORDS 8
#define STEP static inline __attribute__((always_inline)) LANES_TARGET

typedef uint64_t words __attribute__((vector_size(LANES * sizeof(uint64_t))));

STEP words rotate(words x, int bits)
{
	return x >> bits | x << (64 - bits);
}

/* The schedule is a ring, in which word `t` takes the place of the one 16 before it. */
STEP void extend_schedule(words w[BLOCK_WORDS], size_t t)
{
	words early = w[(t + 1) % BLOCK_WORDS], late = w[(t + 14) % BLOCK_WORDS];

	w[t] += (rotate(early, 1) ^ rotate(early, 8) ^ early >> 7) + w[(t + 9) % BLOCK_WORDS] +
		(rotate(late, 19) ^ rotate(late, 61) ^ late >> 6);
}

/* The variables stay where they are, and their names move on by one place in each round. */
STEP void run_round(words v[STATE_WORDS], size_t t, words input)
{
#define VARIABLE(place) v[((place) + BLOCK_WORDS - t) % STATE_WORDS]
	words a = VARIABLE(0), b = VARIABLE(1), c = VARIABLE(2);
	words e = VARIABLE(4), f = VARIABLE(5), g = VARIABLE(6);
	words t1 = VARIABLE(7) + input + (g ^ (e & (f ^ g))) +
		   (rotate(e, 14) ^ rotate(e, 18) ^ rotate(e, 41));
	words t2 = (b ^ ((a ^ b) & (b ^ c))) + (rotate(a, 28) ^ rotate(a, 34) ^ rotate(a, 39));

	VARIABLE(3) += t1;
	VARIABLE(7) = t1 + t2;
#undef VARIABLE
}

STEP void compress(words state[STATE_WORDS], words w[BLOCK_WORDS])
{
	words v[STATE_WORDS];

	memcpy(v, state, sizeof v);
	for (size_t round = 0; round < LG_SHA512_ROUNDS; round += BLOCK_WORDS) {
#pragma GCC unroll 16
		for (size_t t = 0; t < BLOCK_WORDS; t++) {
			run_round(v, t, w[t] + lg_sha512_constants[round + t]);
			if (round + BLOCK_WORDS < LG_SHA512_ROUNDS)
				extend_schedule(w, t);
		}
	}
	for (size_t i = 0; i < STATE_WORDS; i++)
		state[i] += v[i];
}

STEP words swap_bytes(words x)
{
	const uint64_t even_bytes = 0x00ff00ff00ff00ff, even_pairs = 0x0000ffff0000ffff;

	x = (x & even_bytes) << 8 | (x >> 8 & even_bytes);
	return rotate((x & even_pairs) << 16 | (x >> 16 & even_pairs), 32);
}

/* Turns LANES words of each lane into each word of all lanes, or back, and swaps their bytes. */
STEP void transpose(words rows[LANES])
{
	words zipped[LANES];

#pragma GCC unroll 3
	for (size_t width = 1; width < LANES; width *= 2) {
#pragma GCC unroll 4
		for (size_t i = 0; i < LANES / 2; i++) {
			zipped[2 * i] =
				__builtin_shufflevector(rows[i], rows[i + LANES / 2], ZIP_LOW);
			zipped[2 * i + 1] =
				__builtin_shufflevector(rows[i], rows[i + LANES / 2], ZIP_HIGH);
		}
#pragma GCC unroll 8
		for (size_t i = 0; i < LANES; i++)
			rows[i] = 2 * width < LANES ? zipped[i] : swap_bytes(zipped[i]);
	}
}

LANES_TARGET void LANES_FUNCTION(const struct lg_hash_queue *queue, size_t first, size_t blocks)
{
	const struct lg_hash_input *inputs = &queue->inputs[first];
	words state[STATE_WORDS], w[BLOCK_WORDS];

	for (size_t i = 0; i < STATE_WORDS; i++)
		state[i] = (words){ 0 } + lg_sha512_initial[i];
	for (size_t block = 0; block < blocks; block++) {
		for (size_t t = 0; t < BLOCK_WORDS; t += LANES) {
#pragma GCC unroll 8
			for (size_t lane = 0; lane < LANES; lane++)
				memcpy(&w[t + lane], &inputs[lane].words[block * BLOCK_WORDS + t],
				       sizeof *w);
			transpose(&w[t]);
		}
		compress(state, w);
	}
	for (size_t i = 0; i < STATE_WORDS; i += LANES) {
		transpose(&state[i]);
		for (size_t lane = 0; lane < LANES && first + lane < queue->count; lane++)
			memcpy(&inputs[lane].out->bytes[i * sizeof(uint64_t)], &state[i + lane],
			       sizeof *state);
	}
}
