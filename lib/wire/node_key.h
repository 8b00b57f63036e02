/*
 * The proof of a node key, which tells one peer from another and has no say in the ledger. It signs
 * a secret of one TLS connection and the signer's role in it, so it is of no use on any other
 * connection, nor when it is sent back.
 */
#pragma once

#include "crypto/ed25519.h"
#include "wire/frame.h"

/* What both ends of a connection export from TLS under this label, with no context. */
#define LG_BINDING_LABEL "EXPORTER-ledgerkit-node-key"

struct lg_binding {
	uint8_t bytes[32];
};

/* A key of zeros stands for none. It has a small order, so nobody can prove it. */
static inline bool lg_is_node_key(const struct lg_key *key)
{
	return !lg_key_equal(key, &(struct lg_key){ 0 });
}

void lg_put_node_key_frame(struct lg_buf *buf, const struct lg_signer *node_key,
			   const struct lg_binding *binding, bool by_dialler);

/* Takes a body whose size the header check has passed. Sets *key only if the proof holds. */
LG_MUST_USE bool lg_node_key_verify(struct lg_span body, const struct lg_binding *binding,
				    bool by_dialler, struct lg_key *key);

/* Whether `proved`, which may be none, is the key in `pin`. Fails with LG_EUNREACHABLE. */
LG_MUST_USE bool lg_pin_holds(const struct lg_key *pin, const struct lg_key *proved,
			      struct lg_error *error);
