/* A scripted peer in a simulated world. It keeps its links alive, and sends what it is given. */
#pragma once

#include "gateway/link.h"
#include "sim/world.h"

/* Set the first members after lg_puppet_init, and before it is connected. */
struct lg_puppet {
	struct lg_party party;
	uint64_t features; /* with LG_FEATURE_NODE_KEY it proves its party's key */
	bool is_deaf;	   /* it never reads */
	bool keeps_limits; /* it sends only with a token, as an honest peer does */
	/* Each whole frame that it reads. May be NULL. */
	void (*heard)(struct lg_puppet *puppet, struct lg_end *end, const struct lg_frame *frame);
};

void lg_puppet_init(struct lg_puppet *puppet, struct lg_world *world, const char *name,
		    enum lg_protocol protocol);

/* Its open end toward the party, which it dials if it has none. NULL if that fails. */
struct lg_end *lg_puppet_reach(struct lg_puppet *puppet, struct lg_party *party);

/* Queues a copy of one frame, which need not be well formed. An end that is not open drops it. */
void lg_puppet_send(struct lg_end *end, struct lg_span frame);
/* Frames that have not left yet. */
size_t lg_puppet_backlog(const struct lg_end *end);
