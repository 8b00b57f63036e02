/* Key files. Errors name the path and never the content; a bad file is LG_ECONFIG. */
#pragma once

#include "base/error.h"
#include "crypto/ed25519.h"

/* Refuses a file that is not regular, or that others may use. The caller wipes `signer`. */
LG_MUST_USE bool lg_key_file_read(const char *path, struct lg_signer *signer,
				  struct lg_error *error);

/* Stores a new random key, owner-only and never over another file. Gives its public key. */
LG_MUST_USE bool lg_key_file_create(const char *path, struct lg_key *key, struct lg_error *error);
