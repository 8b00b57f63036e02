#include "api/routes.h"

#include <ctype.h>
#include <errno.h>

#include "client/http_terms.h"
#include "conf/typed.h"

#define DEFAULT_LIMIT 100

void lg_api_context_init(struct lg_api_context *context, const struct lg_api_node *node)
{
	context->node = *node;
	if (node->driver == NULL)
		return;
	context->drops = lg_api_drops_new(node->pool);
	context->attendance = lg_attendance_new(node->driver);
}

void lg_api_context_free(struct lg_api_context *context)
{
	lg_api_drops_free(context->drops);
	lg_attendance_free(context->attendance);
}

void lg_api_ask_ledger(struct lg_request *request, struct lg_reply *reply, lg_http_step *step)
{
	const struct lg_api_node *node = lg_node_of(request);

	if (node->driver != NULL)
		lg_request_continue(request, node->ledger_thread, "the ledger", step);
	else
		lg_api_unavailable(reply, "this node runs no ledger");
}

void lg_api_ask_index(struct lg_request *request, struct lg_reply *reply, lg_http_step *step)
{
	if (lg_node_of(request)->index != NULL)
		lg_request_continue_in_pool(request, step);
	else
		lg_api_unavailable(reply, "this node runs no ledger");
}

size_t lg_api_numbers(const char *text, int64_t *numbers, size_t max)
{
	for (size_t count = 0; count < max && isdigit((uint8_t)*text);) {
		char *end;

		errno = 0;
		numbers[count++] = strtoll(text, &end, 10);
		if (errno != 0 || *end != '-')
			return errno == 0 && *end == '\0' ? count : 0;
		text = end + 1;
	}
	return 0;
}

bool lg_api_number(struct lg_request *request, struct lg_reply *reply, const char *name,
		   int64_t min, int64_t max, int64_t *value)
{
	const char *text = lg_request_parameter(request, name);
	struct lg_error error;
	uint64_t number;

	if (text == NULL)
		return true;
	if (!lg_typed_number(text, (uint64_t)min, (uint64_t)max, &number, &error))
		return lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "%s: %s", name, error.text);
	*value = (int64_t)number;
	return true;
}

bool lg_api_limit(struct lg_request *request, struct lg_reply *reply, size_t *limit)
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
