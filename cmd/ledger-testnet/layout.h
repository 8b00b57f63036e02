/* The files of a local network. */
#pragma once

#include "base/error.h"

#define HTTP_PORT_OFFSET 100
#define MOST_NODES HTTP_PORT_OFFSET

struct layout {
	const char *dir;
	uint64_t validators;
	uint16_t base_port;
	int64_t time, round_ms; /* of the genesis */
	uint64_t tx_rate;	/* 0 leaves the nodes' default */
	bool no_extensions;
};

/* DIR/nodeNUMBER/NAME, counting from 1. It lasts until the program ends. */
const char *node_path(const struct layout *layout, size_t number, const char *name);
const char *network_path(const struct layout *layout, const char *name);

/* Writes keys, policy, configs and, last, the genesis. Never over another file. */
LG_MUST_USE bool layout_create(const struct layout *layout, struct lg_error *error);
/* Sets `validators` and `base_port` from a network that was made earlier. */
LG_MUST_USE bool layout_read(struct layout *layout, struct lg_error *error);
