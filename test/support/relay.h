/* A bad link on loopback: a UDP relay that loses, delays, reorders, repeats and caps packets. */
#pragma once

#include "base/error.h"
#include "quic/udp.h"

/* Each applies in both directions. Zeroed, they make a good link. */
struct relay_faults {
	uint32_t loss_percent;
	uint32_t duplicate_percent;
	uint32_t delay_ms;
	uint32_t jitter_ms; /* up to this much more, by chance, which reorders */
	uint32_t largest;   /* longer datagrams are dropped */
	uint32_t replies;   /* if not 0, a client gets no more datagrams than this */
	uint64_t seed;
};

/* `faults` is borrowed and may change at any time. Port 0 in *local is replaced. NULL and errno. */
struct relay *relay_start(uv_loop_t *loop, struct lg_endpoint *local,
			  const struct lg_endpoint *target, const struct relay_faults *faults);
void relay_stop(struct relay *relay);
