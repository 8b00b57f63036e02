/* The routes that take transactions. */
#include "api/routes.h"
#include "base/text.h"
#include "conf/tree.h"
#include "os/clock.h"
#include "wire/packet.h"

#define PACKAGE_BODY_MAX (LG_PACKAGE_MAX_TXS * (size_t)512)
#define BODY_MAX_VALUES 1000

struct submission {
	struct lg_tx *txs;
	size_t count;
	bool is_package;
	bool spares_waiting; /* it is a new payment, and must not replace another */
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

static bool decode_body(const json_t *body, struct lg_request *request, struct lg_error *error)
{
	struct submission *submission = request->state;
	const json_t *one = json_object_get(body, "transaction");
	const json_t *list = json_object_get(body, "transactions");

	submission->spares_waiting = json_is_false(json_object_get(body, "replace"));
	submission->count = submission->is_package ? json_array_size(list) : one != NULL;
	if (!submission->is_package && submission->count == 0)
		return lg_fail(error, LG_EINVALID, "the body must be {\"transaction\":\"HEX\"}");
	if (submission->count == 0 || submission->count > LG_PACKAGE_MAX_TXS)
		return lg_fail(error, LG_EINVALID,
			       "the body must be {\"transactions\":[\"HEX\",...]}, with 1 to %d",
			       LG_PACKAGE_MAX_TXS);
	submission->txs = LG_REQUEST_ARRAY(request, struct lg_tx, submission->count);
	for (size_t i = 0; i < submission->count; i++)
		if (!decode_hex(submission->is_package ? json_array_get(list, i) : one,
				&submission->txs[i], error))
			return false;
	return true;
}

static bool parse_body(struct lg_request *request, struct lg_reply *reply)
{
	struct lg_span text = request->body;
	struct lg_error error;
	json_t *body = lg_tree_parse(text, BODY_MAX_VALUES, &error);
	bool parsed = decode_body(body, request, &error);

	json_decref(body);
	return parsed || lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "%s", error.text);
}

static void reply_with_verdict(const struct lg_request *request, struct lg_reply *reply,
			       struct lg_admission verdict)
{
	const struct submission *submission = request->state;
	const struct lg_tx *last = &submission->txs[submission->count - 1];
	bool accepted = verdict.rule == LG_VALID;
	struct lg_hash id = lg_tx_id(last);
	struct lg_json *json =
		lg_reply_json(reply, accepted ? MHD_HTTP_ACCEPTED : MHD_HTTP_CONFLICT);

	lg_json_object(json, NULL);
	lg_json_bool(json, "accepted", accepted);
	lg_json_hex(json, "id", LG_SPAN_OF(id));
	if (!accepted) {
		char *reason = lg_api_refusal(lg_node_of(request), last, verdict);

		lg_json_string(json, "reason", reason);
		free(reason);
	}
	lg_json_object_end(json);
}

static void submit(struct lg_request *request, struct lg_reply *reply)
{
	struct lg_driver *driver = lg_node_of(request)->driver;
	const struct submission *submission = request->state;
	const struct lg_tx *txs = submission->txs;
	size_t count = submission->count;

	if (!lg_driver_is_ready(driver))
		lg_api_unavailable(reply, "the ledger is halted or restarting; see /health");
	else if (submission->is_package)
		reply_with_verdict(request, reply,
				   lg_driver_submit_package(driver, txs, count, lg_clock_now()));
	else if (submission->spares_waiting && txs->kind == LG_TX_TRANSFER &&
		 lg_pool_transfer(lg_driver_pool(driver), &txs->transfer.sender,
				  txs->transfer.nonce))
		reply_with_verdict(
			request, reply,
			(struct lg_admission){ LG_RULE_NOT_QUEUED, LG_OBSTACLE_SLOT_TAKEN });
	else
		reply_with_verdict(request, reply, lg_driver_submit(driver, txs, lg_clock_now()));
}

static void take(struct lg_request *request, struct lg_reply *reply, bool is_package)
{
	LG_REQUEST_STATE(request, struct submission)->is_package = is_package;
	if (parse_body(request, reply))
		lg_api_ask_ledger(request, reply, submit);
}

static void post_transaction(struct lg_request *request, struct lg_reply *reply)
{
	take(request, reply, false);
}

static void post_package(struct lg_request *request, struct lg_reply *reply)
{
	take(request, reply, true);
}

static const struct lg_http_quota submissions = { 16, "other transactions wait for a verdict" };

const struct lg_http_route lg_api_submit_routes[] = {
	{ "POST", "/ledger/transaction", post_transaction, .quota = &submissions },
	{ "POST", "/ledger/package", post_package, PACKAGE_BODY_MAX, &submissions },
	{ 0 },
};
