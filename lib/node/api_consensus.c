/* The routes on the present round, and on validators that signed twice. */
#include "node/api_health.h"
#include "store/evidence.h"

static void put_validator(struct lg_json *json, const struct lg_api_checkup *checkup, size_t index)
{
	static const char *const casts[] = {
		[LG_CAST_NONE] = "none",
		[LG_CAST_NIL] = "nil",
		[LG_CAST_BLOCK] = "block",
	};
	const struct lg_node_snapshot *snapshot = &checkup->snapshot;

	lg_json_object(json, NULL);
	lg_json_hex(json, "key", LG_SPAN_OF(snapshot->validators[index]));
	lg_json_string(json, "prevote", casts[snapshot->round.prevotes[index]]);
	lg_json_string(json, "precommit", casts[snapshot->round.precommits[index]]);
	lg_json_bool(json, "present", checkup->health.present[index]);
	if (snapshot->heard_ms[index] != LG_NEVER)
		lg_json_uint(json, "silentMillis", checkup->now_ms - snapshot->heard_ms[index]);
	lg_json_object_end(json);
}

static void put_round(struct lg_json *json, const struct lg_api_checkup *checkup)
{
	const struct lg_driver_report *driver = &checkup->snapshot.driver;
	const struct lg_round *round = &checkup->snapshot.round;

	lg_json_object(json, NULL);
	lg_json_int(json, "height", round->height);
	lg_json_int(json, "view", round->view);
	lg_json_string(json, "step", lg_step_name(round->step));
	lg_json_bool(json, "running", round->running);
	lg_json_uint(json, "ageMillis", checkup->now_ms - round->since_ms);
	lg_json_uint(json, "uptimeMillis", checkup->now_ms - driver->started_ms);
	lg_json_hex(json, "proposer", LG_SPAN_OF(round->proposer));
	lg_json_bool(json, "hasProposal", round->has_proposal);
	if (round->refusal != LG_VALID)
		lg_json_string(json, "refusal", lg_rule_name(round->refusal));
	if (round->locked_view >= 0)
		lg_json_int(json, "lockedView", round->locked_view);
	lg_json_uint(json, "quorum", checkup->health.quorum);
	lg_json_array(json, "validators");
	for (size_t i = 0; i < driver->validator_count; i++)
		put_validator(json, checkup, i);
	lg_json_array_end(json);
	lg_json_object_end(json);
}

static void get_round(const struct lg_request *request, struct lg_reply *reply)
{
	struct lg_api_checkup checkup;

	lg_api_checkup(request, &checkup);
	if (checkup.snapshot.has_round)
		put_round(lg_reply_json(reply, MHD_HTTP_OK), &checkup);
	else
		lg_api_unavailable(reply, "no ledger is running; see /health");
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

/* Written on the serial thread, since the offences point into the driver's memory. */
static void put_evidence(struct lg_driver *driver, struct lg_now now, void *context)
{
	const struct lg_evidence_file *evidence = lg_driver_evidence(driver);
	struct lg_json *json = lg_reply_json(context, MHD_HTTP_OK);

	(void)now;
	lg_json_object(json, NULL);
	lg_json_array(json, "offences");
	for (size_t i = 0; i < lg_evidence_count(evidence); i++) {
		struct lg_offence offence = lg_evidence_get(evidence, i);

		put_offence(json, &offence);
	}
	lg_json_array_end(json);
	lg_json_object_end(json);
}

static void get_evidence(const struct lg_request *request, struct lg_reply *reply)
{
	lg_api_query(request, reply, put_evidence, reply);
}

const struct lg_http_route lg_api_consensus_routes[] = {
	{ "GET", "/ledger/round", get_round, .at_once = true },
	{ "GET", "/ledger/evidence", .handle = get_evidence },
	{ 0 },
};
