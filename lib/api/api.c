#include "api/api.h"

#include <unistd.h>

#include "api/credentials.h"
#include "api/routes.h"
#include "base/memory.h"
#include "client/http_terms.h"
#include "index/index.h"
#include "os/descriptors.h"
#include "quic/host.h"

#define DEFAULT_REQUESTS_PER_SECOND 2000
#define POOL_THREADS 4

struct port {
	int listener;
	struct lg_endpoint address;
	struct lg_http_server *server;
};

struct lg_api {
	struct lg_api_options options;
	struct lg_api_credentials credentials;
	struct lg_api_context context;
	struct lg_host host;
	struct port main, open;
	char *url;
	int64_t announced_height;
};

const struct lg_http_route *const lg_api_routes[] = {
	lg_api_status_routes,  lg_api_peer_routes,	  lg_api_block_routes,
	lg_api_account_routes, lg_api_transaction_routes, lg_api_submit_routes,
	lg_api_event_routes,   lg_api_spork_routes,	  lg_api_description_routes,
	lg_api_health_routes,  lg_api_metrics_routes,	  NULL,
};

static const struct lg_http_route *const open_routes[] = {
	lg_api_health_routes,
	lg_api_metrics_routes,
	NULL,
};

struct lg_api_options lg_api_defaults(void)
{
	return (struct lg_api_options){ .host = LG_REST_DEFAULT_HOST,
					.port = LG_REST_DEFAULT_PORT,
					.requests_per_second = DEFAULT_REQUESTS_PER_SECOND,
					.heartbeat_ms = lg_driver_defaults().heartbeat_ms };
}

static bool resolve(const char *option, const char *text, uint16_t port, struct lg_host *host,
		    struct lg_endpoint *address, struct lg_error *error)
{
	if (!lg_host_parse(text, LG_REST_DEFAULT_PORT, host, error))
		return lg_fail_in(error, "%s %s", option, text);
	if (host->port != LG_REST_DEFAULT_PORT && host->port != port)
		return lg_fail(error, LG_ECONFIG, "%s %s: the port has an option of its own",
			       option, text);
	if (!lg_host_resolve_now(host, address, error))
		return lg_fail_in(error, "%s", option);
	address->port = port;
	return true;
}

static bool take_options(struct lg_api *api, struct lg_error *error)
{
	const struct lg_api_options *options = &api->options;
	struct lg_host open_host;

	if (options->open_host != NULL && options->open_port == 0)
		return lg_fail(error, LG_ECONFIG, "--openhost needs --openport");
	return lg_api_credentials_take(&api->credentials, options->token, options->certificate,
				       options->key, error) &&
	       resolve("--resthost", options->host, options->port, &api->host, &api->main.address,
		       error) &&
	       (options->open_port == 0 ||
		resolve("--openhost",
			options->open_host != NULL ? options->open_host : LG_REST_DEFAULT_HOST,
			options->open_port, &open_host, &api->open.address, error));
}

static struct lg_api *new_api(const struct lg_api_options *options)
{
	struct lg_api *api = LG_NEW(struct lg_api);

	api->options = *options;
	api->main.listener = api->open.listener = -1;
	return api;
}

bool lg_api_check(const struct lg_api_options *options, struct lg_error *error)
{
	struct lg_api *api = new_api(options);
	bool good = take_options(api, error);

	lg_api_close(api);
	return good;
}

static bool take_port(struct port *port, const char *option, struct lg_error *error)
{
	struct lg_error cause;

	port->listener = lg_http_listen(&port->address, &cause);
	return port->listener >= 0 ||
	       lg_fail(error, LG_ECONFIG, "%s; stop what uses it, or choose another with %s",
		       cause.text, option);
}

struct lg_api *lg_api_open(const struct lg_api_options *options, struct lg_error *error)
{
	struct lg_api *api = new_api(options);

	if (!take_options(api, error) || !take_port(&api->main, "--restport", error) ||
	    (options->open_port != 0 && !take_port(&api->open, "--openport", error))) {
		lg_api_close(api);
		return NULL;
	}
	api->url = lg_rest_url(api->host.name, api->main.address.port);
	return api;
}

static bool serve(struct lg_api *api, struct port *port, struct lg_http_setup setup,
		  struct lg_error *error)
{
	if (port->listener < 0)
		return true;
	setup.listener = port->listener;
	setup.context = &api->context;
	setup.requests_per_second = api->options.requests_per_second;
	port->server = lg_http_server_start(&setup, error);
	return port->server != NULL;
}

bool lg_api_start(struct lg_api *api, const struct lg_api_node *node, const char *data,
		  struct lg_error *error)
{
	struct lg_api_credentials *credentials = &api->credentials;

	if (!lg_api_credentials_publish(credentials, data, api->host.name, api->url, error))
		return false;

	struct lg_http_setup guarded = { .certificate =
						 lg_buf_text(&credentials->certificate.chain),
					 .key = lg_buf_text(&credentials->certificate.key),
					 .token = credentials->token,
					 .read_token = credentials->read_token,
					 .tables = lg_api_routes,
					 .pool_threads = POOL_THREADS,
					 .max_connections =
						 lg_descriptor_share(LG_DESCRIPTORS_FOR_API) };
	struct lg_http_setup open = { .tables = open_routes,
				      .max_connections =
					      lg_descriptor_share(LG_DESCRIPTORS_FOR_OPEN_PORT) };

	api->context.node = *node;
	api->context.heartbeat_ms = api->options.heartbeat_ms;
	if (node->pool != NULL)
		api->context.drops = lg_api_drops_new(node->pool);
	return serve(api, &api->main, guarded, error) && serve(api, &api->open, open, error);
}

void lg_api_announce_blocks(struct lg_api *api)
{
	int64_t height = lg_block_log_durable_height(lg_index_blocks(api->context.node.index));

	if (height != api->announced_height)
		lg_http_server_wake_streams(api->main.server);
	api->announced_height = height;
}

const char *lg_api_url(const struct lg_api *api)
{
	return api->url;
}

static void close_port(struct port *port)
{
	lg_http_server_stop(port->server);
	if (port->listener >= 0)
		close(port->listener);
}

void lg_api_close(struct lg_api *api)
{
	if (api == NULL)
		return;
	close_port(&api->main);
	close_port(&api->open);
	lg_api_drops_free(api->context.drops);
	lg_api_credentials_free(&api->credentials);
	free(api->url);
	free(api);
}
