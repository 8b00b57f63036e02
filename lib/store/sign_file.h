/* Where a validator keeps what it has signed. The bytes are the consensus engine's affair. */
#pragma once

#include "store/directory.h"

#define LG_SIGN_FILE "sign.state"

struct lg_sign_file;

/* Takes the signing lock: NULL with LG_ELOCKED if it is held. Borrows `directory`. */
struct lg_sign_file *lg_sign_file_open(const struct lg_directory *directory,
				       struct lg_error *error);
/* Takes NULL too. */
void lg_sign_file_close(struct lg_sign_file *file);

/* For messages. */
const char *lg_sign_file_path(const struct lg_sign_file *file);

/*
 * Appends the bytes to `out`, and makes sure that they are durable, since whoever saved them may
 * have died half way. LG_EMISSING if nothing was ever saved; LG_ECORRUPT above `most` bytes.
 */
LG_MUST_USE bool lg_sign_file_load(struct lg_sign_file *file, uint64_t most, struct lg_buf *out,
				   struct lg_error *error);
/* Durable when it returns true. After a failure the file holds the old bytes or the new. */
LG_MUST_USE bool lg_sign_file_save(struct lg_sign_file *file, struct lg_span bytes,
				   struct lg_error *error);
