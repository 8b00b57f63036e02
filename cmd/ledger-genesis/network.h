/* The files of a new network on real machines. */
#pragma once

#include "chain/genesis.h"
#include "chain/policy.h"
#include "quic/host.h"

struct network {
	struct lg_genesis genesis;
	struct lg_host hosts[LG_MAX_VALIDATORS]; /* of each validator; zeros if not given */
	struct lg_policy policy;
	const char *snapshot; /* its path, or NULL */
};

/* Writes genesis.json, policy.json and nodeN/node.json. A failure leaves none of them behind. */
LG_MUST_USE bool network_write(const struct network *network, const char *dir,
			       struct lg_error *error);
