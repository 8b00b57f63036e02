#include "api/api.h"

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
	struct lg_addresses addresses;
	struct lg_http_listeners listeners; /* none for a port that is not asked for */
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

	struct lg_mutex mutex; /* for the progress */
	struct lg_api_progress progress;
	struct lg_error early_failure;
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
					.requests_per_second = DEFAULT_REQUESTS_PER_SECOND };
}

/* Whether a socket on `a` takes the place of one on `b`. "::" serves IPv4 too. */
static bool covers(const struct lg_endpoint *a, const struct lg_endpoint *b)
{
	return lg_endpoint_equal(a, b) || (a->port == b->port && lg_endpoint_is_wildcard(a) &&
					   (!lg_endpoint_is_ipv4(a) || lg_endpoint_is_ipv4(b)));
}

static bool ports_differ(const struct lg_addresses *main, const struct lg_addresses *open,
			 struct lg_error *error)
{
	for (const struct lg_endpoint *a = main->items; a < main->items + main->count; a++)
		for (const struct lg_endpoint *b = open->items; b < open->items + open->count; b++)
			if (covers(a, b) || covers(b, a))
				return lg_fail(error, LG_ECONFIG,
					       "--restport and --openport are both %u; give each "
					       "a port of its own",
					       a->port);
	return true;
}

static bool take_options(struct lg_api *api, struct lg_error *error)
{
	const struct lg_api_options *options = &api->options;
	const char *open_text =
		options->open_host != NULL ? options->open_host : LG_REST_DEFAULT_HOST;
	struct lg_host open_host;

	if (options->open_host != NULL && options->open_port == 0)
		return lg_fail(error, LG_ECONFIG, "--openhost needs --openport");
	return lg_api_credentials_take(&api->credentials, options->token, options->certificate,
				       options->key, error) &&
	       lg_host_resolve_option("--resthost", options->host, options->port,
				      LG_REST_DEFAULT_PORT, &api->host, &api->main.addresses,
				      error) &&
	       (options->open_port == 0 ||
		lg_host_resolve_option("--openhost", open_text, options->open_port,
				       LG_REST_DEFAULT_PORT, &open_host, &api->open.addresses,
				       error)) &&
	       ports_differ(&api->main.addresses, &api->open.addresses, error);
}

static struct lg_api *new_api(const struct lg_api_options *options)
{
	struct lg_api *api = LG_NEW(struct lg_api);

	api->options = *options;
	lg_mutex_init(&api->mutex);
	return api;
}

bool lg_api_check(const struct lg_api_options *options, struct lg_error *error)
{
	struct lg_api *api = new_api(options);
	bool good = take_options(api, error);

	lg_api_close(api);
	return good;
}

/* `prefix` begins the names of the port's two options. */
static bool take_port(struct port *port, const char *prefix, struct lg_error *error)
{
	struct lg_error cause;

	if (lg_http_listen(&port->addresses, &port->listeners, &cause))
		return true;
	if (cause.code == LG_ELOCKED)
		return lg_fail(error, LG_ECONFIG,
			       "%s; stop what uses it, or choose another with %sport", cause.text,
			       prefix);
	return lg_fail(error, LG_ECONFIG, "%s; check %shost and %sport", cause.text, prefix,
		       prefix);
}

struct lg_api *lg_api_open(const struct lg_api_options *options, struct lg_error *error)
{
	struct lg_api *api = new_api(options);

	if (!take_options(api, error) || !take_port(&api->main, "--rest", error) ||
	    (options->open_port != 0 && !take_port(&api->open, "--open", error))) {
		lg_api_close(api);
		return NULL;
	}
	api->url = lg_rest_url(api->host.name, api->main.addresses.items[0].port);
	return api;
}

static bool serve(struct lg_api *api, struct port *port, struct lg_http_setup setup,
		  struct lg_error *error)
{
	if (port->listeners.count == 0)
		return true;
	setup.listeners = port->listeners;
	setup.context = &api->context;
	setup.requests_per_second = api->options.requests_per_second;
	port->server = lg_http_server_start(&setup, error);
	return port->server != NULL;
}

/* The first step of start_servers records the data directory, even if it then fails. */
static bool has_tried_to_start(const struct lg_api *api)
{
	return api->credentials.data != NULL;
}

static bool start_servers(struct lg_api *api, const char *data,
			  const struct lg_http_route *early_route, struct lg_error *error)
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

	guarded.early_route = open.early_route = early_route;
	return serve(api, &api->main, guarded, error) && serve(api, &api->open, open, error);
}

static void get_early_health(struct lg_request *request)
{
	struct lg_api *api = LG_CONTAINER_OF(request->context, struct lg_api, context);
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_SERVICE_UNAVAILABLE);

	lg_mutex_lock(&api->mutex);
	lg_json_string(json, "status", "starting");
	lg_json_string(json, "reason", api->progress.text);
	lg_json_string(json, "remedy", "wait; if this stands still, see the log");
	if (api->progress.stored_height > 0) {
		lg_json_int(json, "replayedHeight", api->progress.height);
		lg_json_int(json, "storedHeight", api->progress.stored_height);
	}
	lg_mutex_unlock(&api->mutex);
}

void lg_api_show_progress(struct lg_api *api, const char *data,
			  const struct lg_api_progress *progress)
{
	static const struct lg_http_route health = { "GET", "/health",
						     .steps = { get_early_health } };
	struct lg_error error;

	lg_mutex_lock(&api->mutex);
	api->progress = *progress;
	lg_mutex_unlock(&api->mutex);
	if (!has_tried_to_start(api) && !start_servers(api, data, &health, &error))
		api->early_failure = error;
}

bool lg_api_start(struct lg_api *api, const struct lg_api_node *node, const char *data,
		  struct lg_error *error)
{
	lg_api_context_init(&api->context, node);
	if (!has_tried_to_start(api))
		return start_servers(api, data, NULL, error);
	lg_http_server_end_hold(api->main.server);
	lg_http_server_end_hold(api->open.server);
	*error = api->early_failure;
	return error->code == LG_OK;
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
	lg_http_listeners_close(&port->listeners);
}

void lg_api_close(struct lg_api *api)
{
	if (api == NULL)
		return;
	close_port(&api->main);
	close_port(&api->open);
	lg_api_context_free(&api->context);
	lg_api_credentials_free(&api->credentials);
	lg_mutex_free(&api->mutex);
	free(api->url);
	free(api);
}
