/* The routes that take transactions. */
#include "base/memory.h"
#include "base/text.h"
#include "conf/tree.h"
#include "node/api_routes.h"
#include "wire/package.h"

#define MOST_SUBMISSIONS 16
#define PACKAGE_BODY_MAX (LG_PACKAGE_MAX_TXS * (size_t)512)
#define BODY_MAX_VALUES 1000

struct submission {
	struct lg_tx txs[LG_PACKAGE_MAX_TXS];
	size_t count;
	bool is_package;
	bool was_judged;
	struct lg_admission admission;
};

static bool decode_hex(const json_t *member, struct lg_tx *tx, struct lg_error *error)
{
	struct lg_span hex = { (const uint8_t *)json_string_value(member),
			       json_string_length(member) };
	uint8_t bytes[LG_TX_MAX_SIZE];

	if (hex.p == NULL)
		return lg_fail(error, LG_EINVALID, "a transaction is a string of hex digits");
	if (hex.len / 2 > sizeof bytes || !lg_hex_parse(hex, bytes, hex.len / 2))
		return lg_fail(error, LG_EINVALID, "a transaction is at most %zu bytes, in hex",
			       sizeof bytes);
	if (!lg_rule_holds(lg_tx_decode((struct lg_span){ bytes, hex.len / 2 }, tx), error))
		return false;
	return tx->kind != LG_TX_MINT ||
	       lg_fail(error, LG_EINVALID, "a mint cannot be submitted: proposers add them");
}

static bool decode_body(const json_t *body, struct submission *submission, struct lg_error *error)
{
	const json_t *one = json_object_get(body, "transaction");
	const json_t *list = json_object_get(body, "transactions");

	submission->count = submission->is_package ? json_array_size(list) : one != NULL;
	if (!submission->is_package && submission->count == 0)
		return lg_fail(error, LG_EINVALID, "the body must be {\"transaction\":\"HEX\"}");
	if (submission->count == 0 || submission->count > LG_PACKAGE_MAX_TXS)
		return lg_fail(error, LG_EINVALID,
			       "the body must be {\"transactions\":[\"HEX\",...]}, with 1 to %d",
			       LG_PACKAGE_MAX_TXS);
	for (size_t i = 0; i < submission->count; i++)
		if (!decode_hex(submission->is_package ? json_array_get(list, i) : one,
				&submission->txs[i], error))
			return false;
	return true;
}

static bool parse_body(struct lg_span text, struct submission *submission, struct lg_reply *reply)
{
	struct lg_error error;
	json_t *body = lg_tree_parse(text, BODY_MAX_VALUES, &error);
	bool parsed = decode_body(body, submission, &error);

	json_decref(body);
	return parsed || lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "%s", error.text);
}

static void submit(struct lg_driver *driver, struct lg_now now, void *context)
{
	struct submission *submission = context;

	submission->was_judged = lg_driver_is_ready(driver);
	if (submission->was_judged && submission->is_package)
		submission->admission =
			lg_driver_submit_package(driver, submission->txs, submission->count, now);
	else if (submission->was_judged)
		submission->admission = lg_driver_submit(driver, submission->txs, now);
}

static void reply_with_verdict(struct lg_reply *reply, const struct submission *submission)
{
	bool accepted = submission->admission.rule == LG_VALID;
	struct lg_hash id = lg_tx_id(&submission->txs[submission->count - 1]);

	if (!submission->was_judged) {
		lg_api_unavailable(reply, "the ledger is halted or restarting; see /health");
		return;
	}

	struct lg_json *json =
		lg_reply_json(reply, accepted ? MHD_HTTP_ACCEPTED : MHD_HTTP_CONFLICT);

	lg_json_object(json, NULL);
	lg_json_bool(json, "accepted", accepted);
	lg_json_hex(json, "id", LG_SPAN_OF(id));
	if (!accepted) {
		char *reason = lg_format("%s: %s", lg_rule_name(submission->admission.rule),
					 lg_admission_meaning(submission->admission));

		lg_json_string(json, "reason", reason);
		free(reason);
	}
	lg_json_object_end(json);
}

static void take(const struct lg_request *request, struct lg_reply *reply, bool is_package)
{
	struct lg_api_context *api = request->context;
	struct submission submission = { .is_package = is_package };

	if (!parse_body(request->body, &submission, reply))
		return;
	if (api->submissions++ >= MOST_SUBMISSIONS)
		lg_reply_error(reply, MHD_HTTP_TOO_MANY_REQUESTS,
			       "%d other transactions wait for a verdict", MOST_SUBMISSIONS);
	else if (lg_api_query(request, reply, submit, &submission))
		reply_with_verdict(reply, &submission);
	api->submissions--;
}

static void post_transaction(const struct lg_request *request, struct lg_reply *reply)
{
	take(request, reply, false);
}

static void post_package(const struct lg_request *request, struct lg_reply *reply)
{
	take(request, reply, true);
}

const struct lg_http_route lg_api_submit_routes[] = {
	{ "POST", "/ledger/transaction", .handle = post_transaction },
	{ "POST", "/ledger/package", post_package, .max_body = PACKAGE_BODY_MAX },
	{ 0 },
};
