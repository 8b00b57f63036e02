/* For the files of the API: what its handlers share, and the routes that each file serves. */
#pragma once

#include <stdatomic.h>

#include "driver/driver.h"
#include "node/api.h"
#include "node/api_drops.h"
#include "node/http_route.h"

#define LG_API_NO_LEDGER "this node runs no ledger"

/* Every handler's context. */
struct lg_api_context {
	struct lg_node *node;
	struct lg_index *index;
	uint64_t heartbeat_ms;
	struct lg_api_drops drops;
	atomic_uint submissions; /* that wait for a verdict */
};

extern const struct lg_http_route lg_api_daemon_routes[];
extern const struct lg_http_route lg_api_peer_routes[];
extern const struct lg_http_route lg_api_block_routes[];
extern const struct lg_http_route lg_api_account_routes[];
extern const struct lg_http_route lg_api_transaction_routes[];
extern const struct lg_http_route lg_api_submit_routes[];
extern const struct lg_http_route lg_api_consensus_routes[];
/* These two may be served without the token. */
extern const struct lg_http_route lg_api_health_routes[];
extern const struct lg_http_route lg_api_metrics_routes[];

/* Each of these is false once it has put a refusal into `reply`. */

bool lg_api_was_run(struct lg_reply *reply, enum lg_query_result result);
/* Runs `query` on the serial thread, and only if there is a ledger. */
bool lg_api_query(const struct lg_request *request, struct lg_reply *reply, lg_query *query,
		  void *context);
/* Leaves *value alone if the parameter is absent. */
LG_MUST_USE bool lg_api_number(const struct lg_request *request, struct lg_reply *reply,
			       const char *name, int64_t least, int64_t most, int64_t *value);
/* The parameter "limit": how many entries a page may have. */
LG_MUST_USE bool lg_api_limit(const struct lg_request *request, struct lg_reply *reply,
			      size_t *limit);
bool lg_api_unavailable(struct lg_reply *reply, const char *why);

/* Each writes an object: a transaction, and how it stands. */
struct lg_committed;
void lg_api_put_committed(struct lg_json *json, const struct lg_committed *committed);
void lg_api_put_waiting(struct lg_json *json, const struct lg_pool_entry *entry);
