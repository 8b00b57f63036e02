/* The timeout on a request to a peer. It stretches while we ourselves do not read the stream. */
#pragma once

#include "gateway/exchange.h"

struct lg_wait {
	uint64_t stream;
	uint64_t since_ms;
	uint64_t unread_ms; /* the stream's total at that time */
};

struct lg_wait lg_wait_begin(struct lg_gateway *gateway, uint64_t stream, uint64_t now_ms);
/* At most three times the request timeout after it began. */
uint64_t lg_wait_deadline(const struct lg_wait *wait, struct lg_gateway *gateway, uint64_t now_ms);
