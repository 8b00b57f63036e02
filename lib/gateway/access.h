/* Whom the operator admits, and whom the node keeps to itself, by node key. */
#pragma once

#include "chain/validators.h"
#include "wire/node_key.h"

struct lg_key_list {
	struct lg_key *keys;
	size_t count;
};

/* It borrows the keys. Zeroed, it admits and publishes everyone. */
struct lg_access {
	struct lg_key_list allowed; /* if it has any, no others are admitted */
	struct lg_key_list private;
};

/* Whether a link must prove a key before it is of any use. `pin` may be none. */
bool lg_access_needs_key(const struct lg_access *access, const struct lg_key *pin);

/*
 * Judges the key that a link has proved, which may be none. A pin overrides the list of allowed
 * keys. `validators` may be NULL, and only serves to name a mistake. The peer is told the error.
 */
LG_MUST_USE bool lg_access_admits(const struct lg_access *access, const struct lg_key *pin,
				  const struct lg_key *proved,
				  const struct lg_validators *validators, struct lg_error *error);

bool lg_access_is_private(const struct lg_access *access, const struct lg_key *key);
