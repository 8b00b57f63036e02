/*
 * In some runs the nodes take their policy from a board. Its history reaches them late, out of
 * order and more than once, and ends in the policy that the other runs have from the start.
 */
#pragma once

#include "sim/simulate/run.h"

/* Before the nodes start. It leaves `run->board` NULL in most runs, and then the rest do nothing.
 */
void sporks_init(struct run *run);
void sporks_free(struct run *run);

/* Each beat: may hand a node a spork. In the calm, also a last version that no node has. */
void sporks_act(struct run *run);
/* Each second: S9. */
void sporks_check(struct run *run);
/* For L5. */
bool sporks_are_followed(struct run *run);
