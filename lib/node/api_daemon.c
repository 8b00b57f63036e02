/* The routes about the node as a whole. */
#include "dump/object_json.h"
#include "node/api_routes.h"
#include "node/snapshot.h"

static void get_version(const struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_context *api = request->context;
	struct lg_json *json = lg_reply_json(reply, MHD_HTTP_ACCEPTED);

	lg_json_object(json, NULL);
	lg_json_string(json, "version", LG_VERSION);
	lg_json_array(json, "protocols");
	for (size_t i = lg_node_first_protocol(api->node); i < LG_PROTOCOLS; i++)
		lg_json_string(json, NULL, lg_protocol_names[i]);
	lg_json_array_end(json);
	lg_json_object_end(json);
}

/* Upstream reports its download of the legacy snapshot here. We start only once we have it. */
static void get_status(const struct lg_request *request, struct lg_reply *reply)
{
	struct lg_json *json = lg_reply_json(reply, MHD_HTTP_OK);

	(void)request;
	lg_json_object(json, NULL);
	lg_json_string(json, "status", "complete");
	lg_json_int(json, "progress", 100);
	lg_json_string(json, "message", "there is nothing to download");
	lg_json_object_end(json);
}

static void post_stop(const struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_context *api = request->context;

	lg_log(lg_node_log(api->node), LG_INFO, "asked to stop over the HTTP API");
	lg_node_stop(api->node);
	reply->status = MHD_HTTP_ACCEPTED;
}

static void put_chain(struct lg_json *json, const struct lg_node_snapshot *snapshot)
{
	const struct lg_driver_report *driver = &snapshot->driver;

	lg_json_hex(json, "chainId", LG_SPAN_OF(driver->chain_id));
	lg_json_int(json, "height", driver->height);
	lg_json_hex(json, "tipHash", LG_SPAN_OF(driver->tip_hash));
	lg_json_coins(json, "supply", snapshot->supply);
	lg_json_int(json, "round", snapshot->voting_round);
	lg_json_array(json, "validators");
	for (size_t i = 0; i < driver->validator_count; i++)
		lg_json_hex(json, NULL, LG_SPAN_OF(snapshot->validators[i]));
	lg_json_array_end(json);
	lg_json_coins(json, "minimumFee", snapshot->minimum_fee);
}

static void get_info(const struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_context *api = request->context;
	struct lg_json *json = lg_reply_json(reply, MHD_HTTP_OK);
	struct lg_node_snapshot snapshot;

	lg_node_snapshot(api->node, &snapshot);
	lg_json_object(json, NULL);
	lg_json_bool(json, "running", snapshot.has_ledger && !snapshot.driver.halted);
	lg_json_bool(json, "halted", snapshot.driver.halted);
	lg_json_string(json, "haltReason", snapshot.driver.halt_reason);
	lg_json_bool(json, "signing", snapshot.driver.role == LG_ROLE_VOTING);
	if (snapshot.has_ledger) {
		put_chain(json, &snapshot);
	} else {
		lg_json_int(json, "height", 0);
		lg_json_string(json, "tipHash", "");
	}
	lg_json_uint(json, "droppedInbound",
		     lg_gateway_counts(lg_node_gateway(api->node)).dropped_inbound);
	/* The policy file stands in for sporks, so none is ever unset or lagging. */
	lg_json_raw(json, "unsetSporks", "[]");
	lg_json_raw(json, "laggingSporks", "[]");
	lg_json_object_end(json);
}

const struct lg_http_route lg_api_daemon_routes[] = {
	{ "GET", "/version", get_version, .at_once = true },
	{ "GET", "/status", get_status, .at_once = true },
	{ "POST", "/stop", post_stop, .at_once = true },
	{ "GET", "/ledger", get_info, .at_once = true },
	{ 0 },
};
