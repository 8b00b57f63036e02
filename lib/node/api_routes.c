#include "node/api_routes.h"

#include "client/http_terms.h"
#include "conf/typed.h"

#define QUERY_TIMEOUT_MS 10000
#define DEFAULT_LIMIT 100

struct ledger_query {
	lg_query *query;
	void *context;
	bool has_ledger;
};

static void run_if_ledger(struct lg_driver *driver, struct lg_now now, void *context)
{
	struct ledger_query *asked = context;

	asked->has_ledger = driver != NULL;
	if (asked->has_ledger)
		asked->query(driver, now, asked->context);
}

bool lg_api_was_run(struct lg_reply *reply, enum lg_query_result result)
{
	switch (result) {
	case LG_QUERY_CROWDED:
		return lg_reply_error(reply, MHD_HTTP_TOO_MANY_REQUESTS,
				      "%d other requests wait for the ledger", LG_NODE_MAX_QUERIES);
	case LG_QUERY_TIMED_OUT:
		return lg_reply_error(reply, MHD_HTTP_GATEWAY_TIMEOUT,
				      "the ledger gave no answer in %d s", QUERY_TIMEOUT_MS / 1000);
	case LG_QUERY_STOPPING:
		return lg_api_unavailable(reply, "the node is stopping");
	default:
		return true;
	}
}

bool lg_api_query(const struct lg_request *request, struct lg_reply *reply, lg_query *query,
		  void *context)
{
	const struct lg_api_context *api = request->context;
	struct ledger_query asked = { query, context, false };

	return lg_api_was_run(reply,
			      lg_node_query(api->node, run_if_ledger, &asked, QUERY_TIMEOUT_MS)) &&
	       (asked.has_ledger || lg_api_unavailable(reply, LG_API_NO_LEDGER));
}

bool lg_api_number(const struct lg_request *request, struct lg_reply *reply, const char *name,
		   int64_t least, int64_t most, int64_t *value)
{
	const char *text = lg_request_parameter(request, name);
	struct lg_error error;
	uint64_t number;

	if (text == NULL)
		return true;
	if (!lg_typed_number(text, (uint64_t)least, (uint64_t)most, &number, &error))
		return lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "%s: %s", name, error.text);
	*value = (int64_t)number;
	return true;
}

bool lg_api_limit(const struct lg_request *request, struct lg_reply *reply, size_t *limit)
{
	int64_t asked = DEFAULT_LIMIT;
	bool good = lg_api_number(request, reply, "limit", 1, LG_REST_PAGE_MAX, &asked);

	*limit = (size_t)asked;
	return good;
}

bool lg_api_unavailable(struct lg_reply *reply, const char *why)
{
	return lg_reply_error(reply, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", why);
}
