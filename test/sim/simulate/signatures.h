/* Checks all that honest nodes sign: S2, S3, S4, S6 and S8. */
#pragma once

#include "sim/simulate/run.h"

/* Only one run may be watched at a time. */
void signatures_watch(struct run *run);

/* A message leaves a node. True if it is an honest node's own, and was never sent before. */
bool signatures_sent(struct node *sender, const struct lg_end *end,
		     const struct lg_message *message);
void signatures_stepped(struct node *node);

/* Before a node starts, and before its disk's faults are forgotten. */
void signatures_starting(struct node *node);
void signatures_started(struct node *node);
/* The node's sign state is now `bytes`, which the memory `writer_bit` saved, or it is missing. */
void signatures_forget(struct node *node, struct lg_span bytes, uint32_t writer_bit);

/* Whether a node signed at that height, or at any for 0, who could not know that its key had. */
bool is_excused(const struct run *run, const struct validator *validator, int64_t height);
/* Whether it is excused at the height in progress, where its key had reached a later view. */
bool has_forgotten_later_view(const struct node *node);
