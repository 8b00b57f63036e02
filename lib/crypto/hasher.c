/*
 * A hasher pads each input and queues it with others of as many blocks. A full queue goes through
 * the vector code of lanes_sha512.h, if the processor can run it.
 */
#include <assert.h>
#include <gnutls/crypto.h>
#include <stdlib.h>

#include "crypto/hash.h"
#include "crypto/vector_code.h"

#define BLOCK_SIZE 128
/* A byte that marks the end, and 16 for the length. */
#define MIN_PADDING 17

static void hash_alone(const struct lg_hash_input *input)
{
	if (gnutls_hash_fast(GNUTLS_DIG_SHA512, input->words, input->len, input->out) != 0)
		abort();
}

static void drain(struct lg_hash_queue *queue, size_t blocks)
{
	const struct lg_vector_code *code = lg_vector_code();

	for (size_t first = 0; first < queue->count; first += code != NULL ? code->lanes : 1) {
		if (code == NULL || first + 1 == queue->count)
			hash_alone(&queue->inputs[first]);
		else
			code->hash(queue, first, blocks);
	}
	queue->count = 0;
}

void lg_hasher_add(struct lg_hasher *hasher, struct lg_span head, struct lg_span tail,
		   struct lg_hash *out)
{
	size_t len = head.len + tail.len;
	size_t blocks = (len + MIN_PADDING + BLOCK_SIZE - 1) / BLOCK_SIZE;

	assert(len <= LG_HASHER_MAX_INPUT);

	struct lg_hash_queue *queue = &hasher->by_blocks[blocks - 1];
	struct lg_hash_input *input = &queue->inputs[queue->count++];
	uint8_t *padded = (uint8_t *)input->words, *last_block = padded + (blocks - 1) * BLOCK_SIZE;

	/* Halves of a size that the compiler clears without a call or a loop. */
	memset(last_block, 0, BLOCK_SIZE / 2);
	memset(last_block + BLOCK_SIZE / 2, 0, BLOCK_SIZE / 2);
	if (len < BLOCK_SIZE && blocks > 1)
		memset(last_block - MIN_PADDING, 0, MIN_PADDING);
	if (head.len == 1)
		*padded = *head.p;
	else if (head.len > 0)
		memcpy(padded, head.p, head.len);
	if (tail.len > 0)
		memcpy(padded + head.len, tail.p, tail.len);
	padded[len] = 0x80;
	lg_store_be(last_block + BLOCK_SIZE - 2, 2, 8 * len);
	input->len = len;
	input->out = out;
	if (queue->count == LG_HASHER_LANES)
		drain(queue, blocks);
}

void lg_hasher_flush(struct lg_hasher *hasher)
{
	for (size_t blocks = 1; blocks <= LG_HASHER_BLOCKS; blocks++)
		drain(&hasher->by_blocks[blocks - 1], blocks);
}
