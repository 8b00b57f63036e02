/* The routes of the peer table, and of the links that are open. */
#include "base/memory.h"
#include "driver/report.h"
#include "node/api_routes.h"
#include "node/network.h"
#include "os/clock.h"

#define NS_PER_US 1000

/* Where it was last reached, or else its name. */
static struct lg_host host_reached(const struct lg_known_peer *peer)
{
	return peer->address.port != 0 ? lg_host_of(&peer->address) : peer->host;
}

static void put_known_peer(struct lg_json *json, const struct lg_known_peer *peer)
{
	struct lg_host reached = host_reached(peer);

	lg_json_object(json, NULL);
	lg_json_string(json, "address", lg_host_text(&reached).text);
	lg_json_uint(json, "nsPing", peer->round_trip_us * NS_PER_US);
	lg_json_string(json, "name", lg_host_text(&peer->host).text);
	lg_json_bool(json, "configured", peer->configured);
	lg_json_bool(json, "connected", peer->connected);
	lg_json_uint(json, "failedDials", peer->failed_dials);
	if (peer->last_failure[0] != '\0')
		lg_json_string(json, "lastFailure", peer->last_failure);
	lg_json_object_end(json);
}

/* What a request asks of the table, and the answer. */
struct table_errand {
	struct lg_host host;
	enum lg_peer_added added;
	struct lg_known_peer *peers; /* the handler frees them */
	size_t count;
};

static bool ask_table(const struct lg_request *request, struct lg_reply *reply,
		      lg_network_errand *run, struct table_errand *errand)
{
	const struct lg_api_context *api = request->context;

	return lg_api_was_run(reply, lg_node_on_network(api->node, run, errand));
}

static void list_peers(struct lg_network *network, void *context)
{
	struct table_errand *errand = context;

	errand->peers = lg_network_peers(network, &errand->count);
}

static void put_known_peers(struct lg_json *json, const char *name, const struct table_errand *list)
{
	lg_json_array(json, name);
	for (size_t i = 0; i < list->count; i++)
		put_known_peer(json, &list->peers[i]);
	lg_json_array_end(json);
}

static void get_nodes(const struct lg_request *request, struct lg_reply *reply)
{
	struct table_errand list = { 0 };

	if (!ask_table(request, reply, list_peers, &list))
		return;
	if (list.count == 0)
		reply->status = MHD_HTTP_NO_CONTENT;
	else
		put_known_peers(lg_reply_json(reply, MHD_HTTP_OK), NULL, &list);
	free(list.peers);
}

static bool parse_host(struct lg_span text, struct lg_host *host, struct lg_reply *reply)
{
	char *copy = lg_format("%.*s", (int)text.len, text.len > 0 ? (const char *)text.p : "");
	struct lg_error error = { .text = "it holds a zero byte" };
	bool parsed =
		strlen(copy) == text.len && lg_host_parse(copy, LG_DEFAULT_PORT, host, &error);

	free(copy);
	return parsed || lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "address: %s", error.text);
}

static bool is_named(const struct lg_known_peer *peer, const struct lg_host *host)
{
	struct lg_host reached = host_reached(peer);

	return memcmp(&peer->host, host, sizeof *host) == 0 ||
	       memcmp(&reached, host, sizeof *host) == 0;
}

static void reply_unknown(struct lg_reply *reply, const struct lg_host *host)
{
	lg_reply_error(reply, MHD_HTTP_NOT_FOUND, "%s is not among the known peers",
		       lg_host_text(host).text);
}

static void get_node(const struct lg_request *request, struct lg_reply *reply)
{
	struct table_errand list = { 0 };

	if (!parse_host(lg_span_text(request->argument), &list.host, reply) ||
	    !ask_table(request, reply, list_peers, &list))
		return;
	reply_unknown(reply, &list.host);
	for (size_t i = 0; i < list.count; i++)
		if (is_named(&list.peers[i], &list.host))
			put_known_peer(lg_reply_json(reply, MHD_HTTP_OK), &list.peers[i]);
	free(list.peers);
}

static void remove_peer(struct lg_network *network, void *context)
{
	struct table_errand *errand = context;

	errand->count = lg_network_remove_peer(network, &errand->host);
}

static void delete_node(const struct lg_request *request, struct lg_reply *reply)
{
	struct table_errand removal = { 0 };

	if (!parse_host(lg_span_text(request->argument), &removal.host, reply) ||
	    !ask_table(request, reply, remove_peer, &removal))
		return;
	if (removal.count > 0)
		reply->status = MHD_HTTP_OK;
	else
		reply_unknown(reply, &removal.host);
}

static void add_peer(struct lg_network *network, void *context)
{
	struct table_errand *errand = context;

	errand->added = lg_network_add_peer(network, &errand->host);
}

static void point_to_node(struct lg_reply *reply, unsigned status, const struct lg_host *host)
{
	char *location = lg_format("/node/%s", lg_host_text(host).text);

	reply->status = status;
	lg_reply_header(reply, MHD_HTTP_HEADER_LOCATION, location);
	free(location);
}

static void post_node(const struct lg_request *request, struct lg_reply *reply)
{
	struct table_errand addition = { 0 };

	if (!parse_host(request->body, &addition.host, reply) ||
	    !ask_table(request, reply, add_peer, &addition))
		return;
	switch (addition.added) {
	case LG_PEER_ADDED:
		point_to_node(reply, MHD_HTTP_CREATED, &addition.host);
		break;
	case LG_PEER_WAS_HEARD_OF:
		point_to_node(reply, MHD_HTTP_OK, &addition.host);
		break;
	case LG_PEER_WAS_CONFIGURED:
		lg_reply_error(reply, MHD_HTTP_CONFLICT, "%s has been added already",
			       lg_host_text(&addition.host).text);
		break;
	case LG_PEER_IS_SELF:
		reply->status = MHD_HTTP_NOT_MODIFIED;
		break;
	case LG_PEER_TABLE_FULL:
		lg_reply_error(reply, MHD_HTTP_INSUFFICIENT_STORAGE,
			       "the table is full of configured peers; remove one first");
		break;
	}
}

struct links {
	struct lg_stream_report *streams;
	struct lg_sync_standing *standings;
	struct lg_orphan_usage *orphans;
	size_t count;
};

static void read_standings(struct lg_driver *driver, struct lg_now now, void *context)
{
	struct links *links = context;

	for (size_t i = 0; i < links->count; i++) {
		links->standings[i] = lg_driver_standing(driver, &links->streams[i].id, now.ms);
		links->orphans[i] = lg_driver_orphans_of(driver, &links->streams[i].id);
	}
}

static void put_link(struct lg_json *json, const struct lg_stream_report *stream,
		     const struct lg_sync_standing *standing, const struct lg_orphan_usage *orphans)
{
	lg_json_object(json, NULL);
	lg_json_string(json, "address", lg_endpoint_text(&stream->remote).text);
	lg_json_string(json, "id", lg_peer_id_text(&stream->id).text);
	if (stream->protocol < LG_PROTOCOLS)
		lg_json_string(json, "protocol", lg_protocol_names[stream->protocol]);
	lg_json_string(json, "direction", stream->dialled ? "out" : "in");
	lg_json_bool(json, "configured", stream->configured);
	lg_json_uint(json, "ageMillis", lg_clock_ms() - stream->opened_ms);
	if (stream->round_trip_ms != LG_NEVER)
		lg_json_uint(json, "rttMillis", stream->round_trip_ms);
	if (standing->height >= 0)
		lg_json_int(json, "height", standing->height);
	lg_json_uint(json, "score", stream->score / 100);
	lg_json_uint(json, "doubtedMillis", standing->doubted_for_ms);
	lg_json_uint(json, "syncFailures", standing->failures);
	lg_json_uint(json, "droppedInbound", stream->dropped_inbound);
	lg_json_uint(json, "refusedInbound", stream->refused_inbound);
	lg_json_uint(json, "droppedOutbound", stream->dropped_outbound);
	lg_json_uint(json, "orphans", orphans->count);
	lg_json_uint(json, "spentTokens", orphans->protected_bytes);
	lg_json_object_end(json);
}

static void put_peers(struct lg_json *json, const struct links *links,
		      const struct table_errand *table)
{
	lg_json_object(json, NULL);
	lg_json_array(json, "links");
	for (size_t i = 0; i < links->count; i++)
		put_link(json, &links->streams[i], &links->standings[i], &links->orphans[i]);
	lg_json_array_end(json);
	put_known_peers(json, "known", table);
	lg_json_object_end(json);
}

static void get_peers(const struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_context *api = request->context;
	bool has_ledger = api->index != NULL;
	struct table_errand table = { 0 };
	struct links links;

	links.streams = lg_gateway_streams(lg_node_gateway(api->node), lg_clock_ms(), &links.count);
	links.standings = lg_alloc(links.count, sizeof *links.standings);
	links.orphans = lg_alloc(links.count, sizeof *links.orphans);
	for (size_t i = 0; i < links.count; i++)
		links.standings[i].height = -1;
	if ((!has_ledger || lg_api_query(request, reply, read_standings, &links)) &&
	    ask_table(request, reply, list_peers, &table))
		put_peers(lg_reply_json(reply, MHD_HTTP_OK), &links, &table);
	free(table.peers);
	free(links.streams);
	free(links.standings);
	free(links.orphans);
}

const struct lg_http_route lg_api_peer_routes[] = {
	{ "GET", "/node", .handle = get_nodes },
	{ "POST", "/node", .handle = post_node },
	{ "GET", "/node/*", .handle = get_node },
	{ "DELETE", "/node/*", .handle = delete_node },
	{ "GET", "/ledger/peers", .handle = get_peers },
	{ 0 },
};
