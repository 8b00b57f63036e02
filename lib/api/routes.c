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

void lg_to_ledger(struct lg_request *request)
{
	if (lg_node_of(request)->driver != NULL)
		lg_request_move(request, lg_node_of(request)->ledger_thread, "the ledger");
	else
		lg_api_unavailable(request, "this node runs no ledger");
}

void lg_to_index(struct lg_request *request)
{
	if (lg_node_of(request)->index != NULL)
		lg_to_pool(request);
	else
		lg_api_unavailable(request, "this node runs no ledger");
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

static int64_t number_of(struct lg_request *request, const char *name, int64_t min, int64_t max,
			 int64_t if_absent)
{
	const char *text = lg_request_parameter(request, name);
	struct lg_error error;
	uint64_t number;

	if (text == NULL)
		return if_absent;
	if (lg_typed_number(text, (uint64_t)min, (uint64_t)max, &number, &error))
		return (int64_t)number;
	lg_api_refuse(request, name, error.text);
	return if_absent;
}

int64_t lg_api_number(struct lg_request *request, const char *name, int64_t min, int64_t if_absent)
{
	return number_of(request, name, min, INT64_MAX, if_absent);
}

size_t lg_api_limit(struct lg_request *request)
{
	return (size_t)number_of(request, "limit", 1, LG_REST_PAGE_MAX, DEFAULT_LIMIT);
}

bool lg_api_refuse(struct lg_request *request, const char *what, const char *why)
{
	return lg_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s: %s", what, why);
}

bool lg_api_unavailable(struct lg_request *request, const char *why)
{
	return lg_reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", why);
}
