/* What every file uses: the standard types, a few macros, and the present time as a value. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#define LG_MUST_USE __attribute__((warn_unused_result))
#define LG_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define LG_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LG_CONTAINER_OF(pointer, type, member)                                                     \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* These evaluate an argument twice. */
#define LG_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LG_MAX(a, b) ((a) > (b) ? (a) : (b))

#define LG_KIB ((size_t)1024)
#define LG_MIB (1024 * LG_KIB)

/* A deadline that is never reached. */
#define LG_NEVER UINT64_MAX

/* Both clocks at once. Intervals use the first; blocks, heartbeats and sporks use the second. */
struct lg_now {
	uint64_t ms;	 /* monotonic, from any origin */
	int64_t wall_ms; /* since the Unix epoch; may step either way */
};
