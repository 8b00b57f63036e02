#include "base/memory.h"
#include "quic/host.h"
#include "quic/sockaddr.h"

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

bool lg_host_resolve_now(const struct lg_host *host, struct lg_endpoint *endpoint,
			 struct lg_error *error)
{
	struct addrinfo *list;
	int status = getaddrinfo(host->name, NULL, &hints, &list);

	if (status != 0)
		return lg_fail(error, LG_ECONFIG, "cannot resolve %s: %s", host->name,
			       gai_strerror(status));
	*endpoint = addresses_of(list, host->port).items[0];
	freeaddrinfo(list);
	return true;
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
