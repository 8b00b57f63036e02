/* The routes about the node as a whole: what it is, its health, its consensus, and /stop. */
#include "api/routes.h"
#include "dump/objects.h"
#include "dump/spork_json.h"
#include "os/clock.h"
#include "store/evidence.h"

static void get_version(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_ACCEPTED);

	lg_json_string(json, "version", LG_VERSION);
	lg_json_array(json, "protocols");
	for (size_t i = 0; i < node->protocols.count; i++)
		lg_json_string(json, NULL, node->protocols.names[i]);
	lg_json_array_end(json);
}

/* Upstream reports its download of the legacy snapshot here. We start only once we have it. */
static void get_status(struct lg_request *request)
{
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);

	lg_json_string(json, "status", "complete");
	lg_json_int(json, "progress", 100);
	lg_json_string(json, "message", "there is nothing to download");
}

static void post_stop(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);

	lg_log(node->log, LG_INFO, "asked to stop over the HTTP API");
	node->stop(node->network);
	lg_reply(request, MHD_HTTP_ACCEPTED, NULL);
}

static void put_chain(struct lg_json *json, const struct lg_node_report *report)
{
	const struct lg_driver_report *driver = &report->driver;

	lg_json_hex(json, "chainId", LG_SPAN_OF(driver->chain_id));
	lg_json_int(json, "height", driver->height);
	lg_json_hex(json, "tipHash", LG_SPAN_OF(driver->tip_hash));
	lg_json_coins(json, "supply", report->supply);
	lg_json_int(json, "round", report->voting_round);
	lg_json_array(json, "validators");
	for (size_t i = 0; i < driver->validator_count; i++)
		lg_json_hex(json, NULL, LG_SPAN_OF(report->validators[i]));
	lg_json_array_end(json);
	lg_json_coins(json, "minimumFee", report->minimum_fee);
}

static void get_info(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);
	struct lg_node_status status;
	const struct lg_driver_report *driver = &status.report.driver;

	lg_node_status_read(&status, node->published);
	lg_json_bool(json, "running", status.report.has_ledger && !driver->halted);
	lg_json_bool(json, "halted", driver->halted);
	lg_json_string(json, "haltReason", driver->halt_reason);
	lg_json_bool(json, "signing", driver->role == LG_ROLE_VOTING);
	if (status.report.has_ledger) {
		put_chain(json, &status.report);
	} else {
		lg_json_int(json, "height", 0);
		lg_json_string(json, "tipHash", "");
	}
	lg_json_uint(json, "droppedInbound", lg_gateway_counts(node->gateway)->dropped_inbound);
	lg_json_spork_names(json, "unsetSporks", driver->sporks.unset);
	lg_json_spork_names(json, "laggingSporks", driver->sporks.lagging);
}

/* Consensus: the height in progress, what each validator has done, and who signed twice */

static void put_presence(struct lg_json *json, const struct lg_node_status *status, size_t index)
{
	static const char *const absences[LG_PRESENCES] = {
		[LG_MISSING] = "missing",
		[LG_AWAITED] = "awaited",
		[LG_OWN] = "own",
	};
	enum lg_presence presence = status->health.presence[index];
	uint64_t heard_ms = status->report.heard_ms[index];

	lg_json_bool(json, "present", presence == LG_PRESENT);
	if (presence != LG_PRESENT)
		lg_json_string(json, "absence", absences[presence]);
	if (heard_ms != LG_NEVER)
		lg_json_uint(json, "silentMillis", status->now_ms - heard_ms);
}

static void put_validator(struct lg_json *json, const struct lg_node_status *status, size_t index)
{
	static const char *const casts[] = {
		[LG_CAST_NONE] = "none",
		[LG_CAST_NIL] = "nil",
		[LG_CAST_BLOCK] = "block",
	};
	const struct lg_node_report *report = &status->report;

	lg_json_object(json, NULL);
	lg_json_hex(json, "key", LG_SPAN_OF(report->validators[index]));
	lg_json_string(json, "prevote", casts[report->position.prevotes[index]]);
	lg_json_string(json, "precommit", casts[report->position.precommits[index]]);
	put_presence(json, status, index);
	lg_json_object_end(json);
}

static void put_round(struct lg_json *json, const struct lg_node_status *status)
{
	const struct lg_driver_report *driver = &status->report.driver;
	const struct lg_position *position = &status->report.position;

	lg_json_int(json, "height", position->height);
	lg_json_int(json, "view", position->view);
	lg_json_string(json, "step", lg_step_name(position->step));
	lg_json_bool(json, "running", position->running);
	lg_json_uint(json, "ageMillis", status->now_ms - position->since_ms);
	lg_json_uint(json, "uptimeMillis", status->now_ms - driver->started_ms);
	lg_json_hex(json, "proposer", LG_SPAN_OF(position->proposer));
	lg_json_bool(json, "hasProposal", position->has_proposal);
	if (position->refusal != LG_VALID)
		lg_json_string(json, "refusal", lg_rule_name(position->refusal));
	if (position->locked_view >= 0)
		lg_json_int(json, "lockedView", position->locked_view);
	lg_json_uint(json, "quorum", status->health.quorum);
	lg_json_array(json, "validators");
	for (size_t i = 0; i < driver->validator_count; i++)
		put_validator(json, status, i);
	lg_json_array_end(json);
}

static void get_round(struct lg_request *request)
{
	struct lg_node_status status;

	lg_node_status_read(&status, lg_node_of(request)->published);
	if (status.report.has_position)
		put_round(lg_reply_object(request, MHD_HTTP_OK), &status);
	else
		lg_api_unavailable(request, "no ledger is running; see /health");
}

static void put_record(struct lg_json *json, const struct lg_validator_record *record,
		       const struct lg_node_status *status)
{
	static const char *const names[LG_OUTCOMES] = {
		[LG_PROPOSAL_MADE] = "proposalsMade", [LG_PROPOSAL_MISSED] = "proposalsMissed",
		[LG_VOTE_MADE] = "votesMade",	      [LG_VOTE_MISSED] = "votesMissed",
		[LG_VOTE_LEFT_OUT] = "votesLeftOut",
	};

	lg_json_object(json, NULL);
	lg_json_hex(json, "key", LG_SPAN_OF(record->key));
	for (enum lg_outcome outcome = 0; outcome < LG_OUTCOMES; outcome++)
		lg_json_uint(json, names[outcome], record->recent[outcome]);
	/* The report may be a step older, and so have another list. */
	for (size_t i = 0; i < status->report.driver.validator_count; i++)
		if (lg_key_equal(&status->report.validators[i], &record->key))
			put_presence(json, status, i);
	lg_json_object_end(json);
}

static void put_election(struct lg_json *json, const struct lg_attendance_report *report)
{
	lg_json_int(json, "round", report->round);
	lg_json_int(json, "roundLeftMillis", report->round_left_ms);
	lg_json_array(json, "motions");
	for (size_t i = 0; i < report->motion_count; i++) {
		lg_json_object(json, NULL);
		lg_json_hex(json, "candidate", LG_SPAN_OF(report->motions[i].candidate));
		lg_json_string(json, "action", report->motions[i].action);
		lg_json_uint(json, "votes", report->motions[i].votes);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

static void answer_validators(struct lg_request *request)
{
	const struct lg_api_context *api = request->context;
	struct lg_attendance_report report =
		lg_attendance_report(api->attendance, lg_clock_now().wall_ms);
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);
	struct lg_node_status status;

	lg_node_status_read(&status, lg_node_of(request)->published);
	lg_json_int(json, "height", report.height);
	lg_json_int(json, "recentHeights", report.recent_heights);
	lg_json_uint(json, "quorum", report.quorum);
	lg_json_array(json, "validators");
	for (size_t i = 0; i < report.validator_count; i++)
		put_record(json, &report.validators[i], &status);
	lg_json_array_end(json);
	put_election(json, &report);
	lg_attendance_report_free(&report);
}

static const struct lg_hash *block_named_by(const struct lg_message *message)
{
	return message->kind == LG_BALLOT ? &message->ballot.block_hash
					  : &message->proposal.block.hash;
}

static void put_offence(struct lg_json *json, const struct lg_offence *offence)
{
	const struct lg_message *first = &offence->first, *second = &offence->second;
	bool is_ballot = first->kind == LG_BALLOT;
	const struct lg_key *signer =
		is_ballot ? &first->ballot.validator : &first->proposal.sender;

	lg_json_object(json, NULL);
	lg_json_hex(json, "validator", LG_SPAN_OF(*signer));
	lg_json_string(json, "type", lg_message_name(first));
	lg_json_int(json, "height", lg_message_height(first));
	lg_json_int(json, "view", is_ballot ? first->ballot.view : first->proposal.view);
	lg_json_array(json, "blockHashes");
	lg_json_hex(json, NULL, LG_SPAN_OF(*block_named_by(first)));
	lg_json_hex(json, NULL, LG_SPAN_OF(*block_named_by(second)));
	lg_json_array_end(json);
	lg_json_object_end(json);
}

static void put_rivals(struct lg_json *json, const struct lg_evidence_file *evidence)
{
	size_t count;
	const struct lg_block *rivals = lg_evidence_rivals(evidence, &count);

	lg_json_array(json, "rivals");
	for (const struct lg_block *rival = rivals; rival < rivals + count; rival++) {
		lg_json_object(json, NULL);
		lg_json_int(json, "height", rival->header.height);
		lg_json_hex(json, "hash", LG_SPAN_OF(rival->hash));
		lg_json_array(json, "signers");
		for (size_t i = 0; i < rival->certificate.count; i++)
			lg_json_hex(json, NULL, LG_SPAN_OF(rival->certificate.entries[i].signer));
		lg_json_array_end(json);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

/* The reply is written on the ledger thread, since the offences point into the driver's memory. */
static void read_evidence(struct lg_request *request)
{
	const struct lg_evidence_file *evidence = lg_driver_evidence(lg_node_of(request)->driver);
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);

	lg_json_array(json, "offences");
	for (size_t i = 0; i < lg_evidence_count(evidence); i++) {
		struct lg_offence offence = lg_evidence_get(evidence, i);

		put_offence(json, &offence);
	}
	lg_json_array_end(json);
	put_rivals(json, evidence);
}

const struct lg_http_route lg_api_status_routes[] = {
	{ "GET", "/version", .steps = { get_version } },
	{ "GET", "/status", .steps = { get_status } },
	{ "POST", "/stop", .steps = { post_stop } },
	{ "GET", "/ledger", .steps = { get_info } },
	{ "GET", "/ledger/round", .steps = { get_round } },
	{ "GET", "/ledger/validators", .steps = { lg_to_index, answer_validators } },
	{ "GET", "/ledger/evidence", .steps = { lg_to_ledger, read_evidence } },
	{ 0 },
};

/* Health */

static void put_if_any(struct lg_json *json, const char *name, const char *text)
{
	if (text != NULL && text[0] != '\0')
		lg_json_string(json, name, text);
}

static void put_figures(struct lg_json *json, const struct lg_node_status *status)
{
	const struct lg_driver_report *driver = &status->report.driver;

	lg_json_string(json, "role", lg_role_name(driver->role));
	put_if_any(json, "roleReason", status->health.notice);
	put_if_any(json, "roleRemedy", status->health.notice_remedy);
	lg_json_int(json, "height", driver->height);
	lg_json_int(json, "bestHeight", LG_MAX(driver->best_height, driver->height));
	lg_json_uint(json, "tipAgeMillis", status->now_ms - driver->tip_since_ms);
	lg_json_uint(json, "peers", driver->peers);
	lg_json_uint(json, "validators", driver->validator_count);
	lg_json_uint(json, "present", status->health.counts[LG_PRESENT]);
	lg_json_uint(json, "awaited", status->health.counts[LG_AWAITED]);
	lg_json_uint(json, "quorum", status->health.quorum);
	lg_json_uint(json, "waiting", driver->pool_count);
}

static void get_health(struct lg_request *request)
{
	struct lg_node_status status;

	lg_node_status_read(&status, lg_node_of(request)->published);

	bool is_current = status.health.state == LG_HEALTH_CURRENT;
	struct lg_json *json =
		lg_reply_object(request, is_current ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE);

	lg_json_string(json, "status", lg_health_state_name(status.health.state));
	lg_json_string(json, "reason", status.health.reason);
	put_if_any(json, "remedy", status.health.remedy);
	if (status.report.has_ledger)
		put_figures(json, &status);
}

const struct lg_http_route lg_api_health_routes[] = {
	{ "GET", "/health", .steps = { get_health } },
	{ 0 },
};
