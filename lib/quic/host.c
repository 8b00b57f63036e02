/* Parses hosts, resolves their names, and converts endpoints to and from socket addresses. */
#include "quic/host.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "os/thread.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz" DIGITS ".-_"
#define MAX_PORT_DIGITS 5
#define IPV4_OFFSET 12
/* libuv starts four for its first look-up, and aborts if it cannot. The rest is a margin. */
#define LOOKUP_THREADS 6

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
	char digits[MAX_PORT_DIGITS + 1] = { 0 };

	memcpy(digits, text.p, LG_MIN(text.len, MAX_PORT_DIGITS));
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

bool lg_node_key_parse(const char *text, struct lg_key *key, struct lg_error *error)
{
	return (lg_hex_parse(trimmed(text), key->bytes, sizeof *key) && lg_is_node_key(key)) ||
	       lg_fail(error, LG_ECONFIG, "a node key is 64 hex digits, as ledger-probe shows it");
}

bool lg_pinned_host_parse(const char *text, struct lg_pinned_host *peer, struct lg_error *error)
{
	const char *at = strstr(text, "://") == NULL ? strchr(text, '@') : NULL;

	peer->pin = (struct lg_key){ 0 };
	if (at == NULL)
		return lg_host_parse(text, LG_DEFAULT_PORT, &peer->host, error);

	char *key = lg_format("%.*s", (int)(at - text), text);
	bool parsed = lg_node_key_parse(key, &peer->pin, error) &&
		      lg_host_parse(at + 1, LG_DEFAULT_PORT, &peer->host, error);

	free(key);
	return parsed;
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

struct lg_name_lookup {
	uv_getaddrinfo_t request;
	uint16_t port;
	lg_lookup_done *done; /* NULL once cancelled */
	void *context;
};

static const struct addrinfo hints = { .ai_family = AF_UNSPEC, .ai_socktype = SOCK_DGRAM };

static struct lg_addresses addresses_of(const struct addrinfo *list, uint16_t port)
{
	struct lg_addresses found = { 0 };

	for (; list != NULL && found.count < LG_HOST_MAX_ADDRESSES; list = list->ai_next) {
		found.items[found.count] = lg_sockaddr_endpoint(list->ai_addr);
		found.items[found.count++].port = port;
	}
	return found;
}

static bool can_bind(struct lg_endpoint address)
{
	address.port = 0;

	struct lg_sockaddr local = lg_sockaddr_of(&address, lg_endpoint_family(&address));
	int fd = socket(local.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool is_bound = fd >= 0 && bind(fd, &local.any, local.len) == 0;

	if (fd >= 0)
		close(fd);
	return is_bound;
}

/* /etc/hosts gives localhost one address or both, in either order, so it is not asked. */
struct lg_addresses lg_host_addresses(const struct lg_host *host)
{
	struct lg_addresses known = { .items = {
					      { { [10] = 0xff, 0xff, 127, 0, 0, 1 }, host->port },
					      { { [15] = 1 }, host->port } } };

	if (strcmp(host->name, "localhost") == 0)
		known.count = can_bind(known.items[1]) ? 2 : 1;
	else
		known.count = lg_host_literal(host, &known.items[0]);
	return known;
}

bool lg_host_resolve_now(const struct lg_host *host, struct lg_addresses *local,
			 struct lg_error *error)
{
	struct addrinfo *list;

	*local = lg_host_addresses(host);
	if (local->count > 0)
		return true;

	int status = getaddrinfo(host->name, NULL, &hints, &list);

	if (status != 0)
		return lg_fail(error, LG_ECONFIG, "cannot resolve %s: %s", host->name,
			       gai_strerror(status));
	*local = addresses_of(list, host->port);
	local->count = 1;
	freeaddrinfo(list);
	return true;
}

bool lg_host_resolve_option(const char *option, const char *text, uint16_t port,
			    uint16_t default_port, struct lg_host *host, struct lg_addresses *local,
			    struct lg_error *error)
{
	if (!lg_host_parse(text, default_port, host, error))
		return lg_fail_in(error, "%s %s", option, text);
	if (host->port != default_port && host->port != port)
		return lg_fail(error, LG_ECONFIG, "%s %s: the port has an option of its own",
			       option, text);
	host->port = port;
	return lg_host_resolve_now(host, local, error) || lg_fail_in(error, "%s", option);
}

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *list)
{
	struct lg_name_lookup *lookup = LG_CONTAINER_OF(request, struct lg_name_lookup, request);
	struct lg_addresses found = addresses_of(list, lookup->port);

	if (lookup->done != NULL)
		lookup->done(lookup->context, &found, status == 0 ? "" : uv_strerror(status));
	uv_freeaddrinfo(list);
	free(lookup);
}

struct lg_name_lookup *lg_lookup_start(uv_loop_t *loop, const struct lg_host *host,
				       lg_lookup_done *done, void *context)
{
	static atomic_bool has_threads;

	if (!has_threads && !lg_threads_available(LOOKUP_THREADS))
		return NULL;
	has_threads = true;

	struct lg_name_lookup *lookup = LG_NEW(struct lg_name_lookup);

	*lookup = (struct lg_name_lookup){ .port = host->port, .done = done, .context = context };
	if (uv_getaddrinfo(loop, &lookup->request, on_resolved, host->name, NULL, &hints) == 0)
		return lookup;
	free(lookup);
	return NULL;
}

void lg_lookup_cancel(struct lg_name_lookup *lookup)
{
	lookup->done = NULL;
	uv_cancel((uv_req_t *)&lookup->request);
}

int lg_endpoint_family(const struct lg_endpoint *endpoint)
{
	return lg_endpoint_is_ipv4(endpoint) ? AF_INET : AF_INET6;
}

bool lg_endpoint_is_wildcard(const struct lg_endpoint *endpoint)
{
	size_t start = lg_endpoint_is_ipv4(endpoint) ? IPV4_OFFSET : 0;

	return lg_span_is_zero(lg_span_after(LG_SPAN_OF(endpoint->ip), start));
}

struct lg_sockaddr lg_sockaddr_of(const struct lg_endpoint *endpoint, int family)
{
	struct lg_sockaddr out;

	memset(&out, 0, sizeof out);
	out.any.sa_family = (sa_family_t)family;
	if (family == AF_INET) {
		out.v4.sin_port = htons(endpoint->port);
		memcpy(&out.v4.sin_addr, endpoint->ip + IPV4_OFFSET, sizeof out.v4.sin_addr);
		out.len = sizeof out.v4;
	} else {
		out.v6.sin6_port = htons(endpoint->port);
		memcpy(&out.v6.sin6_addr, endpoint->ip, sizeof out.v6.sin6_addr);
		out.len = sizeof out.v6;
	}
	return out;
}

struct lg_endpoint lg_sockaddr_endpoint(const struct sockaddr *address)
{
	struct lg_endpoint out = { .ip = { [10] = 0xff, 0xff } };

	if (address->sa_family == AF_INET) {
		const struct sockaddr_in *v4 = (const void *)address;

		memcpy(out.ip + IPV4_OFFSET, &v4->sin_addr, sizeof v4->sin_addr);
		out.port = ntohs(v4->sin_port);
	} else {
		const struct sockaddr_in6 *v6 = (const void *)address;

		memcpy(out.ip, &v6->sin6_addr, sizeof out.ip);
		out.port = ntohs(v6->sin6_port);
	}
	return out;
}

bool lg_endpoint_is_meaningful(const struct lg_endpoint *address,
			       const struct lg_endpoint *other_side)
{
	if (address->port == 0 || lg_endpoint_is_wildcard(address))
		return false;
	if (lg_endpoint_is_loopback(address))
		return lg_endpoint_is_loopback(other_side);
	return lg_endpoint_is_public(address) || !lg_endpoint_is_public(other_side);
}
