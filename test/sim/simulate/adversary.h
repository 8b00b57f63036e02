/* One mind behind the hostile keys, which sees every message at once and can hold some back. */
#pragma once

#include "sim/simulate/run.h"

void adversary_init(struct run *run);
/* The nodes must have hung up. */
void adversary_free(struct run *run);

bool adversary_has_keys(const struct run *run);
/* It answers no message any more. */
void adversary_stop(struct run *run);

/* Once for each beat of the storm and the calm. */
void adversary_act(struct run *run);
/* A node's own ballot, proposal or heartbeat, as it is first sent. */
void adversary_overhear(struct node *signer, struct lg_blob *frame, const struct lg_packet *packet);
/* Whether a ledger frame from one node to another is to be lost. */
bool adversary_blocks(const struct node *from, const struct node *to,
		      const struct lg_packet *packet);
/* One ballot of each of its keys, for a later view than the last time. */
void adversary_send_far_ballots(struct run *run);
