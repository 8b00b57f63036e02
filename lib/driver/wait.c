#include "driver/wait.h"

#define MOST_STRETCH 3

struct lg_wait lg_wait_begin(struct lg_gateway *gateway, uint64_t stream, uint64_t now_ms)
{
	return (struct lg_wait){ stream, now_ms, lg_gateway_unread_ms(gateway, stream, now_ms) };
}

uint64_t lg_wait_deadline(const struct lg_wait *wait, struct lg_gateway *gateway, uint64_t now_ms)
{
	uint64_t timeout_ms = lg_gateway_options(gateway)->request_timeout_ms;
	uint64_t unread_ms = lg_gateway_unread_ms(gateway, wait->stream, now_ms);

	unread_ms -= LG_MIN(unread_ms, wait->unread_ms);
	return wait->since_ms + LG_MIN(timeout_ms + unread_ms, MOST_STRETCH * timeout_ms);
}
