/*
 * For lib/api alone: what the routes share, and the table of routes that each file serves.
 *
 * A route's steps check the request on the server's thread (parse_), copy what is needed on the
 * thread that owns it (read_), and read the disk or write a long reply in the server's pool
 * (answer_). Short replies are written by whichever step has the facts.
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

/* The step that moves to the ledger thread, between two steps of the driver, or answers 503. */
lg_http_step lg_to_ledger;
/* The same into the server's pool, for steps that need only the index and the stored blocks. */
lg_http_step lg_to_index;

/* Reads up to `max` numbers with hyphens between them. Returns how many, or 0 for other text. */
size_t lg_api_numbers(const char *text, int64_t *numbers, size_t max);

/* These two give a parameter, and refuse the request if it is bad. */

/* From `min` up, or `if_absent`. */
int64_t lg_api_number(struct lg_request *request, const char *name, int64_t min, int64_t if_absent);
/* "limit": how many entries a page may have. */
size_t lg_api_limit(struct lg_request *request);

/* A 400 that names what was bad, and a 503. Always false. */
bool lg_api_refuse(struct lg_request *request, const char *what, const char *why);
bool lg_api_unavailable(struct lg_request *request, const char *why);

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

/* Each writes a transaction and how it stands, as members of the caller's open object. */
struct lg_committed;
void lg_api_put_committed(struct lg_json *json, const struct lg_committed *committed);
void lg_api_put_waiting(struct lg_json *json, const struct lg_api_waiting *waiting);
/* The array "transactions": the committed ones, and then those that wait. */
void lg_api_put_transactions(struct lg_json *json, const struct lg_committed *committed,
			     size_t committed_count, const struct lg_api_waiting *waiting,
			     size_t waiting_count);

/* Remembers what last left the pool uncommitted. Only while the ledger thread does not run. */
struct lg_api_drops *lg_api_drops_new(struct lg_pool *pool);
/* Likewise. Takes NULL too. */
void lg_api_drops_free(struct lg_api_drops *drops);
