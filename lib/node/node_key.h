/* The file of the node key, by which peers tell this node from others. It controls no money. */
#pragma once

#include "base/error.h"
#include "crypto/ed25519.h"

/* Not "node.key", which is a likely name for a validator's key that is already there. */
#define LG_NODE_KEY_FILE "node-id.key"

/*
 * Reads the key in the data directory, whose lock the caller holds, and makes it first if there is
 * none. Release it with lg_secret_free. NULL on failure.
 */
struct lg_signer *lg_node_key_open(const char *data, struct lg_error *error);
