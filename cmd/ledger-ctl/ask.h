/* Calls to the node, and the members of its answers. */
#pragma once

#include <jansson.h>

#include "cli/cli.h"
#include "client/http.h"
#include "crypto/hash.h"

enum {
	HTTP_NO_CONTENT = 204,
	HTTP_NOT_MODIFIED = 304,
	HTTP_NOT_FOUND = 404,
	HTTP_CONFLICT = 409,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_UNAVAILABLE = 503,
};

struct lg_http *node_http(void);

/*
 * --timeout. If it is given, no call lasts longer. From restart_timeout until stop_timeout it is
 * also one clock for all calls together, each of which still gets a second.
 */
extern uint64_t timeout_seconds;
void restart_timeout(void);
void stop_timeout(void);
bool has_timed_out(void);
/* For the `limit_ms` of a request. */
uint64_t call_limit_ms(void);

/* The caller releases `json`, which is NULL if the answer has no JSON body. */
struct answer {
	long status;
	json_t *json;
};

/*
 * Fails as lg_http_call and lg_http_succeeded do, except that `also_fine`, if not 0, is one more
 * status that counts as success. `body` may be NULL. The status is 429 only while it is worth
 * waiting.
 */
LG_MUST_USE bool try_call(const char *method, const char *path, const char *body, long also_fine,
			  struct answer *answer, struct lg_error *error);

/* These end the program on failure. Their answers last until it ends. */
struct answer call(const char *method, const char *path, const char *body, long also_fine);
json_t *get(const char *path_format, ...) LG_PRINTF(1);
/* The same for one page of many: it waits while the node is busy, and the caller releases it. */
json_t *get_patiently(const char *path);

/* "", 0 and false for a member that is missing. The text is the node's, so escape it. */
const char *text_of(const json_t *object, const char *name);
int64_t number_of(const json_t *object, const char *name);
int64_t coins_of(const json_t *object, const char *name);
bool bool_of(const json_t *object, const char *name);
bool has_text(const json_t *object, const char *name, const char *text);

/* Each ends the program with a usage error if the operand is not of its kind. */
struct lg_hash id_operand(const char *text);
struct lg_address_text address_operand(const char *text);

/* Sleeps between two polls of the node. False if a signal has come. */
bool pause_briefly(void);
