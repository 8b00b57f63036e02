/*
 * For lib/api alone: what the routes share, and the table of routes that each file serves.
 *
 * A route's handler checks the request on the server's thread. A step named read_ then copies what
 * is needed on the thread that owns it, and one named answer_ reads the disk or writes a long reply
 * in the server's pool. Short replies are written by whichever step has the facts.
 */
#pragma once

#include "api/api.h"
#include "api/attendance.h"
#include "api/http.h"

/* Every request's context. */
struct lg_api_context {
	struct lg_api_node node;
	/* These are NULL without a ledger. */
	struct lg_api_drops *drops;
	struct lg_attendance *attendance;
};

/* Both only while the ledger thread does not run. The second takes a zeroed one too. */
void lg_api_context_init(struct lg_api_context *context, const struct lg_api_node *node);
void lg_api_context_free(struct lg_api_context *context);

static inline const struct lg_api_node *lg_node_of(const struct lg_request *request)
{
	return &((const struct lg_api_context *)request->context)->node;
}

extern const struct lg_http_route lg_api_status_routes[];
extern const struct lg_http_route lg_api_peer_routes[];
extern const struct lg_http_route lg_api_block_routes[];
extern const struct lg_http_route lg_api_account_routes[];
extern const struct lg_http_route lg_api_transaction_routes[];
extern const struct lg_http_route lg_api_submit_routes[];
extern const struct lg_http_route lg_api_event_routes[];
extern const struct lg_http_route lg_api_description_routes[];
extern const struct lg_http_route lg_api_spork_routes[];
/* These two may be served without the token. */
extern const struct lg_http_route lg_api_health_routes[];
extern const struct lg_http_route lg_api_metrics_routes[];
/* All of those tables, and then NULL. share/openapi.json describes each route and member. */
extern const struct lg_http_route *const lg_api_routes[];

/* Continues on the ledger thread, between two steps of the driver, or answers 503 without one. */
void lg_api_ask_ledger(struct lg_request *request, struct lg_reply *reply, lg_http_step *step);

/* The same in the server's pool, for a step that needs only the index and the stored blocks. */
void lg_api_ask_index(struct lg_request *request, struct lg_reply *reply, lg_http_step *step);

/* Reads up to `max` numbers with hyphens between them. Returns how many, or 0 for other text. */
size_t lg_api_numbers(const char *text, int64_t *numbers, size_t max);

/* Each of these is false once it has put a refusal into `reply`. */

/* Leaves *value alone if the parameter is absent. */
LG_MUST_USE bool lg_api_number(struct lg_request *request, struct lg_reply *reply, const char *name,
			       int64_t min, int64_t max, int64_t *value);
/* The parameter "limit": how many entries a page may have. */
LG_MUST_USE bool lg_api_limit(struct lg_request *request, struct lg_reply *reply, size_t *limit);
bool lg_api_unavailable(struct lg_reply *reply, const char *why);

/* From transactions.c */

/* For the ledger thread: why the pool refused the transaction. The caller frees it. */
char *lg_api_refusal(const struct lg_api_node *node, const struct lg_tx *tx,
		     struct lg_admission verdict);

/* A pool entry, and what it waits for. A nonce that does not apply is -1. */
struct lg_api_waiting {
	struct lg_pool_entry entry;
	int64_t missing_nonce;
	int64_t cheap_nonce; /* its own or an earlier one, whose fee is below that of the peers */
	int64_t peers_fee;
};

/* For the ledger thread. */
struct lg_api_waiting lg_api_waiting_of(const struct lg_api_node *node,
					const struct lg_pool_entry *entry);

/* Each writes an object: a transaction, and how it stands. */
struct lg_committed;
void lg_api_put_committed(struct lg_json *json, const struct lg_committed *committed);
/* The same into an object that the caller has opened. */
void lg_api_put_committed_members(struct lg_json *json, const struct lg_committed *committed);
void lg_api_put_waiting(struct lg_json *json, const struct lg_api_waiting *waiting);

/* Remembers what last left the pool uncommitted. Only while the ledger thread does not run. */
struct lg_api_drops *lg_api_drops_new(struct lg_pool *pool);
/* Likewise. Takes NULL too. */
void lg_api_drops_free(struct lg_api_drops *drops);
