/* Checks what nodes commit, keep and hold against each other: S1, S5 and S7. */
#pragma once

#include "sim/simulate/run.h"

/* Checks the blocks that the node has gained, and adds those that are new to the referee's chain.
 */
void referee_check_blocks(struct node *node);
/* Checks each node's bounds and health. Once a second is enough. */
void referee_check_nodes(struct run *run);
