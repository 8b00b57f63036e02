/* For lib/index alone: what the upkeep and the lookups share. */
#pragma once

#include <stdatomic.h>

#include "index/rows.h"
#include "os/thread.h"

struct lg_index {
	const struct lg_directory *directory;
	const struct lg_block_log *blocks;
	struct lg_log *log;

	/* The upkeep's own. */
	sqlite3 *writer; /* NULL until the file has been checked */
	uint64_t checksum;

	_Atomic bool interrupted;
	_Atomic bool damaged; /* as a lookup found */

	struct lg_mutex mutex; /* held for each lookup, and to change what follows */
	sqlite3 *reader;
	struct lg_index_secret secret;
	_Atomic int64_t height; /* 0 while there is no reader */
};
