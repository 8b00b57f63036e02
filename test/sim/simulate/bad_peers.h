/* Peers that flood, lie or never read. Each troubles one node. */
#pragma once

#include "sim/simulate/run.h"

/* Before the nodes start. */
void bad_peers_init(struct run *run);
/* Once for each beat of the storm. */
void bad_peers_act(struct run *run);
/* Most of them hang up. */
void bad_peers_calm_down(struct run *run);
/* The nodes must have hung up. */
void bad_peers_free(struct run *run);
