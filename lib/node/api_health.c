#include "node/api_health.h"

#include "os/clock.h"

void lg_api_checkup(const struct lg_request *request, struct lg_api_checkup *checkup)
{
	const struct lg_api_context *api = request->context;

	lg_node_snapshot(api->node, &checkup->snapshot);
	checkup->now_ms = lg_clock_ms();
	lg_health_judge(&checkup->health, &checkup->snapshot, api->heartbeat_ms, checkup->now_ms);
}

static void put_if_any(struct lg_json *json, const char *name, const char *text)
{
	if (text != NULL && text[0] != '\0')
		lg_json_string(json, name, text);
}

static void put_figures(struct lg_json *json, const struct lg_api_checkup *checkup)
{
	const struct lg_driver_report *driver = &checkup->snapshot.driver;

	lg_json_string(json, "role", lg_role_name(driver->role));
	put_if_any(json, "roleReason", checkup->health.notice);
	put_if_any(json, "roleRemedy", checkup->health.notice_remedy);
	lg_json_int(json, "height", driver->height);
	lg_json_int(json, "bestHeight", LG_MAX(driver->best_claim, driver->height));
	lg_json_uint(json, "tipAgeMillis", checkup->now_ms - driver->tip_since_ms);
	lg_json_uint(json, "peers", driver->peers);
	lg_json_uint(json, "validators", driver->validator_count);
	lg_json_uint(json, "present", checkup->health.present_count);
	lg_json_uint(json, "quorum", checkup->health.quorum);
}

static void get_health(const struct lg_request *request, struct lg_reply *reply)
{
	struct lg_api_checkup checkup;

	lg_api_checkup(request, &checkup);

	bool is_current = checkup.health.state == LG_HEALTH_CURRENT;
	struct lg_json *json =
		lg_reply_json(reply, is_current ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE);

	lg_json_object(json, NULL);
	lg_json_string(json, "status", lg_health_state_name(checkup.health.state));
	lg_json_string(json, "reason", checkup.health.reason);
	put_if_any(json, "remedy", checkup.health.remedy);
	if (checkup.snapshot.has_ledger)
		put_figures(json, &checkup);
	lg_json_object_end(json);
}

const struct lg_http_route lg_api_health_routes[] = {
	{ "GET", "/health", get_health, .at_once = true },
	{ 0 },
};
