/* The person who starts and restarts nodes, and who follows the manual when one needs help. */
#pragma once

#include "sim/simulate/run.h"

/* Fails the run if the node cannot start, or has lost what it had made durable. */
void start_node(struct node *node);
/* As SIGKILL does, perhaps with a power cut. It is started again a little later. */
void kill_node(struct node *node);
/* Once a second: restarts what has died or halted, and ends a stall that needs an operator. */
void operate(struct run *run);

/* Flips a bit of the sign state, or flips it back. False if there is none, or the disk failed. */
bool flip_sign_state(struct node *node);
