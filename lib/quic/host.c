#include "quic/host.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz" DIGITS ".-_"
#define LONGEST_PORT 5

static struct lg_span trimmed(const char *text)
{
	struct lg_span span = lg_span_text(text);

	while (span.len > 0 && isspace(span.p[0]))
		span = lg_span_after(span, 1);
	while (span.len > 0 && isspace(span.p[span.len - 1]))
		span.len--;
	return span;
}

static bool parse_port(struct lg_span text, uint16_t *port, struct lg_error *error)
{
	char digits[LONGEST_PORT + 1] = { 0 };

	memcpy(digits, text.p, LG_MIN(text.len, LONGEST_PORT));
	unsigned long number = strtoul(digits, NULL, 10);
	if (strspn(digits, DIGITS) != text.len || number < 1 || number > UINT16_MAX)
		return lg_fail(error, LG_ECONFIG, "the port must be a number from 1 to 65535");
	*port = (uint16_t)number;
	return true;
}

static bool parse_name(struct lg_span text, struct lg_host *host, struct lg_error *error)
{
	struct lg_endpoint literal = { .port = host->port };

	if (text.len == 0)
		return lg_fail(error, LG_ECONFIG, "the host is missing; write HOST:PORT");
	if (memchr(text.p, '%', text.len) != NULL)
		return lg_fail(error, LG_ECONFIG, "an address with a %%scope is not supported");
	if (lg_endpoint_parse_ip(text, &literal)) {
		*host = lg_host_of(&literal);
		return true;
	}
	if (text.len > LG_HOST_NAME_MAX)
		return lg_fail(error, LG_ECONFIG, "a host name has at most %d characters",
			       LG_HOST_NAME_MAX);
	for (size_t i = 0; i < text.len; i++)
		host->name[i] = (char)tolower(text.p[i]);
	if (strchr(host->name, ':') != NULL)
		return lg_fail(error, LG_ECONFIG,
			       "not an IPv6 address; with a port, write it as [::1]:PORT");
	if (strspn(host->name, NAME_CHARACTERS) != text.len)
		return lg_fail(error, LG_ECONFIG, "not a host name or address; write HOST:PORT");
	/* The resolver would read "53001" or "10.1" as addresses that nobody meant. */
	if (strspn(host->name, DIGITS ".") == text.len)
		return lg_fail(error, LG_ECONFIG,
			       "not an IPv4 address; write HOST:PORT, such as 127.0.0.1:%d",
			       LG_DEFAULT_PORT);
	return true;
}

static bool parse_bracketed(struct lg_span text, struct lg_host *host, struct lg_error *error)
{
	const uint8_t *close = memchr(text.p, ']', text.len);

	if (close == NULL)
		return lg_fail(error, LG_ECONFIG, "the closing ] is missing");
	struct lg_span address = { text.p + 1, (size_t)(close - text.p) - 1 };
	struct lg_span rest = lg_span_after(text, address.len + 2);
	if (rest.len > 0 && rest.p[0] != ':')
		return lg_fail(error, LG_ECONFIG, "only :PORT may follow the ]");
	if (rest.len > 0 && !parse_port(lg_span_after(rest, 1), &host->port, error))
		return false;
	return parse_name(address, host, error);
}

bool lg_host_parse(const char *text, uint16_t default_port, struct lg_host *host,
		   struct lg_error *error)
{
	struct lg_span span = trimmed(text);
	const char *colon = strchr(text, ':');

	memset(host, 0, sizeof *host);
	host->port = default_port;
	if (strstr(text, "://") != NULL)
		return lg_fail(error, LG_ECONFIG, "this is a URL; write HOST:PORT");
	if (span.len > 0 && span.p[0] == '[')
		return parse_bracketed(span, host, error);
	if (colon == NULL || colon != strrchr(text, ':'))
		return parse_name(span, host, error);

	struct lg_span name = { span.p, (size_t)((const uint8_t *)colon - span.p) };
	return parse_port(lg_span_after(span, name.len + 1), &host->port, error) &&
	       parse_name(name, host, error);
}

struct lg_host lg_host_of(const struct lg_endpoint *endpoint)
{
	struct lg_host host = { .port = endpoint->port };

	snprintf(host.name, sizeof host.name, "%s", lg_endpoint_ip_text(endpoint).text);
	return host;
}

bool lg_host_literal(const struct lg_host *host, struct lg_endpoint *endpoint)
{
	endpoint->port = host->port;
	return lg_endpoint_parse_ip(lg_span_text(host->name), endpoint);
}

struct lg_host_text lg_host_text(const struct lg_host *host)
{
	struct lg_host_text out;

	snprintf(out.text, sizeof out.text, strchr(host->name, ':') != NULL ? "[%s]:%u" : "%s:%u",
		 host->name, host->port);
	return out;
}
