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
/* For the key in `key_path`. The terminal is asked twice, and `option` is named if there is none.
 */
struct lg_secret_text *cli_new_passphrase(const char *key_path, const char *passphrase_path,
					  const char *option);
