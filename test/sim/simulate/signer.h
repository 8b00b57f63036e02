/* A stand-in for the process of ledger-signer, around the real record on a disk of its own. */
#pragma once

#include "sim/simulate/run.h"

/* In one seed of four, moves most honest keys to signers. Before the nodes start. */
void signers_init(struct run *run);
/* Gives the node its pipes, if its key is with a signer. Two nodes take turns by the lock. */
void signer_attach(struct node *node);
/* Stops their nodes too. */
void signers_free(struct run *run);
