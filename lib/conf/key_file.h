/*
 * Key files, plain or under a passphrase. Errors name the path and never the content; a bad file
 * or a wrong passphrase is LG_ECONFIG.
 */
#pragma once

#include "conf/secret.h"
#include "crypto/ed25519.h"

#define LG_KEY_SECRET_MAX 96
#define LG_KEY_PUBLIC_MAX 160

/* What Argon2id may be asked to take, so that no file can demand more. */
#define LG_KEY_MIN_MIB 8
#define LG_KEY_DEFAULT_MIB 256
#define LG_KEY_MAX_MIB 1024

/* A kind of key. Its plain file holds the secret in hex, and its encrypted file names the kind. */
struct lg_key_kind {
	const char *name; /* one short word */
	size_t secret_size, public_size;
	size_t max_plain_size; /* of the file, with any white space */
	/* False if the bytes are no secret of this kind. */
	bool (*public_of)(const uint8_t *secret, uint8_t *public_key);
};

/* Of accounts, validators and feeds. The secret is the seed. */
extern const struct lg_key_kind lg_ed25519_key;

/* It lies in guarded memory: release it with lg_secret_free. */
struct lg_key_file {
	const struct lg_key_kind *kind;
	const char *path; /* borrowed */
	bool is_encrypted;
	uint8_t public_key[LG_KEY_PUBLIC_MAX];
	uint8_t secret[LG_KEY_SECRET_MAX]; /* of an encrypted file, zeros until it is unlocked */

	/* The rest is private. */
	struct lg_key_box {
		uint32_t passes, mib;
		uint8_t salt[16], nonce[24], sealed[LG_KEY_SECRET_MAX + 16];
	} box;
};

/* A random key that is not yet stored. */
struct lg_key_file *lg_key_file_new(const char *path, const struct lg_key_kind *kind);
/* From any source of lg_secret_read. It needs no passphrase. NULL on failure. */
struct lg_key_file *lg_key_file_load(const char *path, const struct lg_key_kind *kind,
				     struct lg_error *error);
/* For an encrypted file. It takes the memory that the file asks for, and about a second. */
LG_MUST_USE bool lg_key_file_unlock(struct lg_key_file *file, struct lg_span passphrase,
				    struct lg_error *error);
/* The secret must be known. The next store then writes it encrypted. */
LG_MUST_USE bool lg_key_file_encrypt(struct lg_key_file *file, struct lg_span passphrase,
				     uint32_t mib, struct lg_error *error);
/* Durably and owner-only: either as a new file, or atomically in place of the one that is there. */
LG_MUST_USE bool lg_key_file_store(const struct lg_key_file *file, bool replaces,
				   struct lg_error *error);

/* For the plain Ed25519 keys that a program keeps for itself. */

/* The caller wipes `signer`. */
LG_MUST_USE bool lg_key_file_read(const char *path, struct lg_signer *signer,
				  struct lg_error *error);
/* Stores a new random key, never over another file. Gives its public key. */
LG_MUST_USE bool lg_key_file_create(const char *path, struct lg_key *key, struct lg_error *error);
