/* Just enough of a WebSocket client for CometBFT's RPC on loopback, on libuv's default loop. */
#pragma once

#include <uv.h>

#include "base/bytes.h"

struct websocket {
	int fd;
	uv_poll_t poll;
	struct lg_buf in, out, message;
	void (*heard)(const char *message);
};

/* Waits for the server to come up. */
void websocket_open(struct websocket *socket, unsigned port, void (*heard)(const char *message));
void websocket_send(struct websocket *socket, const char *message);
void websocket_close(struct websocket *socket);
