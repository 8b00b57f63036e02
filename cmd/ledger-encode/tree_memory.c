#include "tree_memory.h"

#include <jansson.h>

#include "base/map.h"
#include "base/memory.h"

#define PIECE_SIZE (64 * LG_KIB)
/* A larger part is a piece by itself, so the buffers that a long string outgrows are freed. */
#define LARGEST_SHARED (2 * LG_KIB)
#define ALIGNMENT sizeof(uint64_t)

static struct lg_map pieces = { .key_size = sizeof(void *), sizeof(void *) };
static uint8_t *shared;
static size_t room;

static void *new_piece(size_t size)
{
	void *piece = lg_realloc(NULL, size, 1);

	*(void **)lg_map_put(&pieces, (const void *)&piece) = piece;
	return piece;
}

/* The shared piece fills from its end, and no part gets its first byte, which names the piece. */
static void *take(size_t size)
{
	if (size > LARGEST_SHARED)
		return new_piece(size);
	size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (size >= room) {
		shared = new_piece(PIECE_SIZE);
		room = PIECE_SIZE;
	}
	room -= size;
	return shared + room;
}

static void give_back(void *part)
{
	if (lg_map_remove(&pieces, (const void *)&part))
		free(part);
}

void tree_memory_start(void)
{
	json_set_alloc_funcs(take, give_back);
}

void tree_memory_clear(void)
{
	size_t cursor = 0;

	for (void **piece; (piece = (void **)lg_map_next(&pieces, &cursor)) != NULL;)
		free(*piece);
	lg_map_free(&pieces);
	room = 0;
}
