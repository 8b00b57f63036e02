/* Which protocol names a peer offers, found by handshakes alone: no stream is ever opened. */
#pragma once

#include "quic/quic.h"

struct lg_survey_result {
	const char *protocols[LG_QUIC_MAX_PROTOCOLS]; /* in the peer's order; never freed */
	size_t count;
	uint64_t rtt_us;       /* the shortest seen, if any name was found */
	struct lg_error error; /* LG_OK, or why the list may be incomplete */
};

typedef void lg_survey_done(void *context, const struct lg_survey_result *result);

/* Calls `done` once, from the loop, and then frees itself. Each handshake has `timeout_ms`. */
void lg_survey_start(uv_loop_t *loop, const struct lg_host *host, uint32_t timeout_ms,
		     lg_survey_done *done, void *context);
