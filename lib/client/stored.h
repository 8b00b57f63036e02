/* Blocks from a data directory, read beside any node that runs on it. Every call may block. */
#pragma once

#include "base/error.h"
#include "wire/message.h"

struct lg_stored;

/*
 * With NULL for `chain_id` the directory must hold just one chain. NULL on failure, with
 * LG_EMISSING or LG_ECONFIG.
 */
struct lg_stored *lg_stored_open(const char *data, const struct lg_hash *chain_id,
				 struct lg_error *error);
/* Takes NULL too. */
void lg_stored_close(struct lg_stored *stored);

/* The chain, and the last block that was read: the log may go on beyond it. */
struct lg_status lg_stored_status(const struct lg_stored *stored);

/*
 * Appends block-batch frames from `from` on, up to `to`, the end of the log or about 2 MiB. Damage
 * is an error only once every block before it has been given.
 */
LG_MUST_USE bool lg_stored_blocks(struct lg_stored *stored, int64_t from, int64_t to,
				  struct lg_buf *frames, struct lg_error *error);
