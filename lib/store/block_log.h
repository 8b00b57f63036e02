/*
 * The block log, which is the only truth about the chain, and its file of offsets. One thread
 * appends, through store/ledger.h, and any thread may read what is durable.
 */
#pragma once

#include "base/host.h"
#include "store/directory.h"
#include "wire/block.h"

struct lg_block_log;

/* Told how far a long reading has come; `last_height` is 0 if unknown. False stops it. */
struct lg_replay_watcher {
	bool (*replayed)(void *context, int64_t height, int64_t last_height); /* may be NULL */
	void *context;
};

/* Tells the watcher, which may be NULL. False with LG_ESTOPPED if it gives up. */
LG_MUST_USE bool lg_replay_goes_on(const struct lg_replay_watcher *watcher, int64_t height,
				   int64_t last_height, struct lg_error *error);

/*
 * Judges the records of the last 4 MiB, and any before them that the offsets do not lead to. Cuts
 * a torn tail and says so in `events`. NULL with LG_ECORRUPT, naming file, byte and height, if it
 * meets damage; the log is not changed then. Borrows `directory`, which must be locked.
 */
struct lg_block_log *lg_block_log_open(const struct lg_directory *directory, struct lg_log *events,
				       const struct lg_replay_watcher *watcher,
				       struct lg_error *error);
/* Syncs nothing. No other thread may still be reading. Takes NULL too. */
void lg_block_log_close(struct lg_block_log *log);

struct lg_file_name {
	char text[64];
};

/* The name under which a repair keeps the original log. The first has number 1. */
struct lg_file_name lg_damaged_log_name(unsigned number);
/* Whether opening it cut a torn tail, or a repair has left the original beside it. */
bool lg_block_log_was_cut(const struct lg_block_log *log);

/* For any thread, without a lock. */

int64_t lg_block_log_durable_height(const struct lg_block_log *log);
/* Opening did not judge the blocks up to this height. To load one is to judge it. */
int64_t lg_block_log_unchecked_height(const struct lg_block_log *log);
/*
 * Appends the encoding of the block at `height` to `out`, or on failure nothing. LG_EMISSING
 * outside 1 to the durable height; LG_ECORRUPT if the record fails its check.
 * Damage or a failed read is remembered, and lg_block_log_check fails from then on.
 */
LG_MUST_USE bool lg_block_log_read(const struct lg_block_log *log, int64_t height,
				   struct lg_buf *out, struct lg_error *error);
/* The same, decoded. `block` points into `storage`, whose old content is dropped. */
LG_MUST_USE bool lg_block_log_load(const struct lg_block_log *log, int64_t height,
				   struct lg_buf *storage, struct lg_block *block,
				   struct lg_error *error);

/* Where the record of a block from 1 to the durable height starts. */
LG_MUST_USE bool lg_block_log_offset(const struct lg_block_log *log, int64_t height,
				     uint64_t *offset, struct lg_error *error);

/* For the appending thread. After a failure all writing fails until lg_block_log_recover holds. */

/*
 * Fails if the file was deleted, replaced, cut or overwritten since it was opened, or if any read
 * has met damage. That is final: nothing more is written. Every sync makes the same check.
 */
LG_MUST_USE bool lg_block_log_check(const struct lg_block_log *log, struct lg_error *error);

/* Of the last block appended, durable or not. */
int64_t lg_block_log_height(const struct lg_block_log *log);
/* As lg_block_log_load, but up to lg_block_log_height. */
LG_MUST_USE bool lg_block_log_load_appended(const struct lg_block_log *log, int64_t height,
					    struct lg_buf *storage, struct lg_block *block,
					    struct lg_error *error);

/*
 * Takes the next block, which reaches the disk with the next sync. It first syncs the blocks
 * before, unless a group is open and has room; if that fails, the block is left out.
 */
LG_MUST_USE bool lg_block_log_append(struct lg_block_log *log, struct lg_span block,
				     struct lg_error *error);
/* It costs nothing when all is durable. */
LG_MUST_USE bool lg_block_log_sync(struct lg_block_log *log, struct lg_error *error);

/* Lets up to 4 MiB of blocks share a sync. It touches no file, and may be repeated. */
void lg_block_log_begin_group(struct lg_block_log *log);
/* Syncs, and durably removes the group's record. Without a group it is just a sync. */
LG_MUST_USE bool lg_block_log_end_group(struct lg_block_log *log, struct lg_error *error);

/*
 * A failed sync may have lost any unsynced byte, whatever the file now reads as. This cuts the
 * file back to what was durable, writes the blocks up to `height` again from memory, syncs them and
 * ends any group. It may be tried again, and does nothing if nothing failed.
 */
LG_MUST_USE bool lg_block_log_recover(struct lg_block_log *log, int64_t height,
				      struct lg_error *error);
