/* The processes of a local network. Each logs to node.log, and is named in node.pid. */
#pragma once

#include "ledger-testnet/layout.h"

/* They do not outlive this process. */
LG_MUST_USE bool nodes_start(const struct layout *layout, struct lg_error *error);
/* Until all have blocks and vote. Fails if one ends first, with its last words, or on a signal. */
LG_MUST_USE bool nodes_wait_until_ready(const struct layout *layout, struct lg_error *error);
/* Reports those that end, until a signal comes. False if none is left. */
bool nodes_watch(const struct layout *layout);
void nodes_stop(const struct layout *layout);
