/* What the routes on health, metrics and the round all start from. */
#pragma once

#include "node/api_routes.h"
#include "node/health.h"

struct lg_api_checkup {
	struct lg_node_snapshot snapshot;
	struct lg_health health;
	uint64_t now_ms;
};

/* It never waits for the serial thread. */
void lg_api_checkup(const struct lg_request *request, struct lg_api_checkup *checkup);
