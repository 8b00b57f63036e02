/* The rules for URLs and tokens that the server and its clients share. */
#include "client/http_terms.h"

#include <string.h>

#include "base/memory.h"

char *lg_rest_url(const char *host, uint16_t port)
{
	if (strcmp(host, "0.0.0.0") == 0)
		host = "127.0.0.1";
	else if (strcmp(host, "::") == 0 || strcmp(host, "[::]") == 0)
		host = "::1";
	if (host[0] != '[' && strchr(host, ':') != NULL)
		return lg_format("https://[%s]:%" PRIu16, host, port);
	return lg_format("https://%s:%" PRIu16, host, port);
}

const char *lg_rest_given_token(const char *option)
{
	const char *variable = getenv(LG_REST_TOKEN_VARIABLE);

	if (option != NULL)
		return option;
	return variable != NULL && variable[0] != '\0' ? variable : NULL;
}

bool lg_rest_token_check(const char *token, struct lg_error *error)
{
	size_t len = strlen(token);

	if (len == 0 || len > LG_REST_TOKEN_MAX)
		return lg_fail(error, LG_ECONFIG, "a token has 1 to %d characters",
			       LG_REST_TOKEN_MAX);
	for (; *token != '\0'; token++)
		if (*token < ' ' || *token > '~')
			return lg_fail(error, LG_ECONFIG, "a token is one line of printable ASCII");
	return true;
}
