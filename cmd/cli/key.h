/* Key files as the user meets them: a passphrase comes from a file, or is asked for. */
#pragma once

#include "conf/key_file.h"

/*
 * Each of these ends the program on a failure, and the caller passes its result to lg_secret_free.
 * With a NULL `passphrase_path` the terminal is asked, if the key is encrypted.
 */

/* The file with its secret. */
struct lg_key_file *cli_unlock_key(const char *path, const struct lg_key_kind *kind,
				   const char *passphrase_path);
/* The same for an Ed25519 key, as a signer. */
struct lg_signer *cli_read_signer(const char *path, const char *passphrase_path);

/*
 * Puts the key under a new passphrase, for which a terminal is asked twice. It ends the program,
 * naming `option`, if there is neither path nor terminal.
 */
LG_MUST_USE bool cli_encrypt_key(struct lg_key_file *file, const char *passphrase_path,
				 const char *option, uint32_t mib, struct lg_error *error);
