/* The routes of the peer table, and of the links that are open. */
#include "api/routes.h"
#include "driver/driver.h"
#include "dump/objects.h"
#include "dump/spork_json.h"
#include "os/clock.h"

#define NS_PER_US 1000

/* Where it was last reached, or else its name. */
static struct lg_host host_reached(const struct lg_known_peer *peer)
{
	return peer->address.port != 0 ? lg_host_of(&peer->address) : peer->host;
}

static void put_key(struct lg_json *json, const char *name, const struct lg_key *key)
{
	if (lg_is_node_key(key))
		lg_json_hex(json, name, LG_SPAN_OF(*key));
}

static void put_known_peer(struct lg_json *json, const struct lg_known_peer *peer)
{
	struct lg_host reached = host_reached(peer);

	lg_json_object(json, NULL);
	lg_json_string(json, "address", lg_host_text(&reached).text);
	lg_json_uint(json, "nsPing", peer->round_trip_us * NS_PER_US);
	lg_json_string(json, "name", lg_host_text(&peer->host).text);
	put_key(json, "pin", &peer->pin);
	lg_json_bool(json, "configured", peer->configured);
	lg_json_bool(json, "connected", peer->connected);
	lg_json_uint(json, "failedDials", peer->failed_dials);
	if (peer->last_failure[0] != '\0')
		lg_json_string(json, "lastFailure", peer->last_failure);
	lg_json_object_end(json);
}

struct peers {
	struct lg_pinned_host named; /* the one that the request names */
	struct lg_known_peer *known;
	size_t known_count;
	/* Each has an entry for every link. */
	struct lg_stream_report *streams;
	struct lg_sync_standing *standings;
	struct lg_orphan_usage *orphans;
	size_t link_count;
};

static void to_network(struct lg_request *request)
{
	lg_request_move(request, lg_node_of(request)->network_thread, "the network");
}

static void read_table(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);
	struct peers *peers = lg_request_state(request, sizeof *peers);

	peers->known =
		lg_request_keep(request, node->list_peers(node->network, &peers->known_count));
}

static void put_table(struct lg_json *json, const char *name, const struct peers *peers)
{
	lg_json_array(json, name);
	for (size_t i = 0; i < peers->known_count; i++)
		put_known_peer(json, &peers->known[i]);
	lg_json_array_end(json);
}

static void answer_nodes(struct lg_request *request)
{
	const struct peers *peers = request->state;

	if (peers->known_count == 0)
		lg_reply(request, MHD_HTTP_NO_CONTENT, NULL);
	else
		put_table(lg_reply_json(request, MHD_HTTP_OK), NULL, peers);
}

/* One entry of the table */

static void parse_host(struct lg_request *request, struct lg_span text)
{
	struct peers *peers = lg_request_state(request, sizeof *peers);
	char *copy = lg_format("%.*s", (int)text.len, text.len > 0 ? (const char *)text.p : "");
	struct lg_error error = { .text = "it holds a zero byte" };

	if (strlen(copy) != text.len || !lg_pinned_host_parse(copy, &peers->named, &error))
		lg_api_refuse(request, "address", error.text);
	free(copy);
}

static void parse_path(struct lg_request *request)
{
	parse_host(request, lg_span_text(request->argument));
}

static void parse_body(struct lg_request *request)
{
	parse_host(request, request->body);
}

static bool is_named(const struct lg_known_peer *peer, const struct lg_host *host)
{
	struct lg_host reached = host_reached(peer);

	return memcmp(&peer->host, host, sizeof *host) == 0 ||
	       memcmp(&reached, host, sizeof *host) == 0;
}

static void reply_unknown(struct lg_request *request, const struct lg_host *host)
{
	lg_reply_error(request, MHD_HTTP_NOT_FOUND, "%s is not among the known peers",
		       lg_host_text(host).text);
}

static void answer_node(struct lg_request *request)
{
	const struct peers *peers = request->state;

	reply_unknown(request, &peers->named.host);
	for (size_t i = 0; i < peers->known_count; i++)
		if (is_named(&peers->known[i], &peers->named.host))
			put_known_peer(lg_reply_json(request, MHD_HTTP_OK), &peers->known[i]);
}

static void remove_node(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);
	const struct peers *peers = request->state;

	if (node->remove_peer(node->network, &peers->named.host))
		lg_reply(request, MHD_HTTP_OK, NULL);
	else
		reply_unknown(request, &peers->named.host);
}

static void point_to_node(struct lg_request *request, unsigned status, const struct lg_host *host)
{
	char *location = lg_format("/node/%s", lg_host_text(host).text);

	lg_reply(request, status, NULL);
	lg_reply_header(request, MHD_HTTP_HEADER_LOCATION, location);
	free(location);
}

static void add_node(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);
	const struct peers *peers = request->state;
	const struct lg_host *host = &peers->named.host;

	switch (node->add_peer(node->network, &peers->named)) {
	case LG_PEER_ADDED:
		point_to_node(request, MHD_HTTP_CREATED, host);
		break;
	case LG_PEER_WAS_HEARD_OF:
		point_to_node(request, MHD_HTTP_OK, host);
		break;
	case LG_PEER_WAS_CONFIGURED:
		lg_reply_error(request, MHD_HTTP_CONFLICT, "%s has been added already",
			       lg_host_text(host).text);
		break;
	case LG_PEER_IS_SELF:
		lg_reply(request, MHD_HTTP_NOT_MODIFIED, NULL);
		break;
	case LG_PEER_TABLE_FULL:
		lg_reply_error(request, MHD_HTTP_INSUFFICIENT_STORAGE,
			       "the table is full of configured peers; remove one first");
		break;
	}
}

/* The links */

static void put_link(struct lg_json *json, const struct lg_stream_report *stream,
		     const struct lg_sync_standing *standing, const struct lg_orphan_usage *orphans)
{
	lg_json_object(json, NULL);
	lg_json_string(json, "address", lg_endpoint_text(&stream->remote).text);
	lg_json_string(json, "id", lg_peer_id_text(&stream->name.id).text);
	put_key(json, "nodeKey", &stream->name.key);
	lg_json_bool(json, "private", stream->is_private);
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

static void answer_peers(struct lg_request *request)
{
	const struct peers *peers = request->state;
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);

	lg_json_array(json, "links");
	for (size_t i = 0; i < peers->link_count; i++)
		put_link(json, &peers->streams[i], &peers->standings[i], &peers->orphans[i]);
	lg_json_array_end(json);
	put_table(json, "known", peers);
	put_key(json, "nodeKey", &lg_gateway_setup(lg_node_of(request)->gateway)->node_key->key);
}

static void read_links(struct lg_request *request)
{
	struct peers *peers = lg_request_state(request, sizeof *peers);

	peers->streams =
		lg_request_keep(request, lg_gateway_streams(lg_node_of(request)->gateway,
							    lg_clock_ms(), &peers->link_count));
	peers->standings = LG_REQUEST_ARRAY(request, struct lg_sync_standing, peers->link_count);
	peers->orphans = LG_REQUEST_ARRAY(request, struct lg_orphan_usage, peers->link_count);
	for (size_t i = 0; i < peers->link_count; i++)
		peers->standings[i].height = -1;
}

static void to_any_ledger(struct lg_request *request)
{
	if (lg_node_of(request)->driver != NULL)
		lg_to_ledger(request);
}

/* What sync and the orphanage know of each link. */
static void read_standings(struct lg_request *request)
{
	struct lg_driver *driver = lg_node_of(request)->driver;
	struct peers *peers = request->state;

	for (size_t i = 0; i < peers->link_count && driver != NULL; i++) {
		struct lg_peer_name name = peers->streams[i].name;

		peers->standings[i] = lg_driver_standing(driver, name, lg_clock_ms());
		peers->orphans[i] = lg_driver_orphans_of(driver, name);
	}
}

/* What peers have told of their policies */

static bool repeats_a_peer(const struct lg_stream_report *streams, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (lg_endpoint_equal(&streams[i].remote, &streams[index].remote) &&
		    lg_hash_equal(&streams[i].policy.digest, &streams[index].policy.digest))
			return true;
	return false;
}

static void read_policies(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);
	struct lg_node_status status;
	const struct lg_driver_report *driver = &status.report.driver;
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);
	size_t count;
	const struct lg_stream_report *streams =
		lg_request_keep(request, lg_gateway_streams(node->gateway, lg_clock_ms(), &count));

	lg_node_status_read(&status, node->published);
	lg_json_hex(json, "digest", LG_SPAN_OF(driver->policy_digest));
	lg_json_coins(json, "minimumFee", status.report.minimum_fee);
	lg_json_spork_names(json, "unusableSporks",
			    driver->sporks.unset | driver->sporks.lagging |
				    driver->sporks.not_counting);
	lg_json_array(json, "peers");
	for (size_t i = 0; i < count; i++) {
		const struct lg_policy_advice *advice = &streams[i].policy;

		if (lg_hash_is_zero(&advice->digest) || repeats_a_peer(streams, i))
			continue;
		lg_json_object(json, NULL);
		lg_json_string(json, "address", lg_endpoint_text(&streams[i].remote).text);
		lg_json_hex(json, "digest", LG_SPAN_OF(advice->digest));
		lg_json_coins(json, "minimumFee", advice->minimum_fee);
		lg_json_bool(json, "differs",
			     !lg_hash_equal(&advice->digest, &driver->policy_digest));
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

const struct lg_http_route lg_api_peer_routes[] = {
	{ "GET", "/ledger/policy", .steps = { to_network, read_policies } },
	{ "GET", "/node", .steps = { to_network, read_table, lg_to_pool, answer_nodes } },
	{ "POST", "/node", .steps = { parse_body, to_network, add_node } },
	{ "GET", "/node/*",
	  .steps = { parse_path, to_network, read_table, lg_to_pool, answer_node } },
	{ "DELETE", "/node/*", .steps = { parse_path, to_network, remove_node } },
	{ "GET", "/ledger/peers",
	  .steps = { to_network, read_links, read_table, to_any_ledger, read_standings, lg_to_pool,
		     answer_peers } },
	{ 0 },
};
