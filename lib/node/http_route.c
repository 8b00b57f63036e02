#include "node/http_route.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"

const char *lg_request_parameter(const struct lg_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

struct lg_json *lg_reply_json(struct lg_reply *reply, unsigned status)
{
	reply->status = status;
	reply->content_type = "application/json";
	reply->body.len = 0;
	reply->json = (struct lg_json){ .out = &reply->body };
	return &reply->json;
}

bool lg_reply_error(struct lg_reply *reply, unsigned status, const char *format, ...)
{
	struct lg_json *json = lg_reply_json(reply, status);
	struct lg_error error;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error.text, sizeof error.text, format, arguments);
	va_end(arguments);

	lg_json_object(json, NULL);
	lg_json_string(json, "error", error.text);
	lg_json_object_end(json);
	if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE)
		lg_reply_header(reply, MHD_HTTP_HEADER_RETRY_AFTER, "1");
	return false;
}

void lg_reply_header(struct lg_reply *reply, const char *name, const char *value)
{
	free(reply->header_value);
	reply->header = name;
	reply->header_value = lg_strdup(value);
}

void lg_reply_free(struct lg_reply *reply)
{
	lg_buf_free(&reply->body);
	free(reply->header_value);
	*reply = (struct lg_reply){ 0 };
}

static bool path_matches(const char *pattern, const char *path, struct lg_span *argument)
{
	*argument = lg_span_text("");
	for (; *pattern != '\0'; pattern++) {
		if (*pattern == '*') {
			*argument = (struct lg_span){ (const uint8_t *)path, strcspn(path, "/") };
			path += argument->len;
		} else if (*pattern != *path++) {
			return false;
		}
	}
	return *path == '\0';
}

static void refuse(struct lg_reply *reply, struct lg_buf *allowed)
{
	if (allowed->len == 0) {
		lg_reply_error(reply, MHD_HTTP_NOT_FOUND, "no such route; see ledgerkit-api(5)");
		return;
	}
	lg_reply_error(reply, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes only %s",
		       lg_buf_text(allowed));
	lg_reply_header(reply, MHD_HTTP_HEADER_ALLOW, lg_buf_text(allowed));
}

const struct lg_http_route *lg_http_route_find(const struct lg_http_route *const *tables,
					       const char *method, const char *path,
					       char **argument, struct lg_reply *reply)
{
	struct lg_buf allowed = { 0 };
	struct lg_span segment;

	if (strcmp(method, MHD_HTTP_METHOD_HEAD) == 0)
		method = MHD_HTTP_METHOD_GET;
	for (; *tables != NULL; tables++) {
		for (const struct lg_http_route *route = *tables; route->path != NULL; route++) {
			if (!path_matches(route->path, path, &segment))
				continue;
			if (strcmp(route->method, method) == 0) {
				*argument = lg_format("%.*s", (int)segment.len, segment.p);
				lg_buf_free(&allowed);
				return route;
			}
			lg_put_format(&allowed, "%s%s", allowed.len > 0 ? ", " : "", route->method);
		}
	}
	refuse(reply, &allowed);
	lg_buf_free(&allowed);
	return NULL;
}
