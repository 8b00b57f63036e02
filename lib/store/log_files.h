/* The block log's two files, opened and brought into agreement. Private to store/. */
#pragma once

#include "base/log.h"
#include "store/directory.h"

/* Where each record starts, as a u64. It is checked at every start, and so never synced. */
#define LG_OFFSETS_FILE "blocks.offsets"
#define LG_OFFSET_SIZE 8

struct lg_log_files {
	const struct lg_directory *directory;
	struct lg_file *blocks, *offsets;
};

/* How far the log's whole records reach. */
struct lg_log_extent {
	int64_t height;
	uint64_t size;
};

/* Does the work of lg_block_log_open. Close the files even after a failure. */
LG_MUST_USE bool lg_log_files_open(struct lg_log_files *files, struct lg_log_extent *extent,
				   struct lg_log *events, struct lg_error *error);
void lg_log_files_close(struct lg_log_files *files);

static inline uint64_t lg_offset_place(int64_t height)
{
	return (uint64_t)(height - 1) * LG_OFFSET_SIZE;
}
