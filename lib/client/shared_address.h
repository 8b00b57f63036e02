/*
 * A peer knows us only by our address. A tool on a node's address therefore spends that node's
 * allowance, and may be sent the gossip that was meant for it.
 */
#pragma once

#include "client/client.h"

/*
 * Whether a node appears to run at the address from which the client dialled: the peer itself, one
 * on the default port, or one that the peer lists. Call it with each frame. Never on loopback,
 * where the port counts too.
 */
bool lg_shares_address(const struct lg_client *client, const struct lg_frame *frame);
