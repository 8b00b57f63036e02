/* The routes that take transactions. */
#include "api/routes.h"
#include "base/text.h"
#include "client/http_terms.h"
#include "conf/tree.h"
#include "os/clock.h"
#include "wire/packet.h"

#define BODY_PER_TX ((size_t)512)
#define BODY_MAX_VALUES (2 * LG_REST_PAGE_MAX)

/* A package enters whole or not at all. Those of a list are judged one by one. */
enum form { SINGLE, PACKAGE, LIST };

struct submission {
	enum form form;
	struct lg_tx *txs;
	size_t count;
	bool spares_waiting; /* it is a new payment, and must not replace another */
	const char *refusal; /* of the last one that was judged, or NULL */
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
	bool is_single = submission->form == SINGLE;
	size_t max = submission->form == PACKAGE ? LG_PACKAGE_MAX_TXS : LG_REST_PAGE_MAX;

	submission->spares_waiting = json_is_false(json_object_get(body, "replace"));
	submission->count = is_single ? one != NULL : json_array_size(list);
	if (is_single && submission->count == 0)
		return lg_fail(error, LG_EINVALID, "the body must be {\"transaction\":\"HEX\"}");
	if (submission->count == 0 || submission->count > max)
		return lg_fail(error, LG_EINVALID,
			       "the body must be {\"transactions\":[\"HEX\",...]}, with 1 to %zu",
			       max);
	submission->txs = LG_REQUEST_ARRAY(request, struct lg_tx, submission->count);
	for (size_t i = 0; i < submission->count; i++)
		if (!decode_hex(is_single ? one : json_array_get(list, i), &submission->txs[i],
				error))
			return submission->form == LIST &&
			       lg_fail_in(error, "transactions[%zu]", i);
	return true;
}

static void parse_body(struct lg_request *request, enum form form)
{
	struct submission *submission = lg_request_state(request, sizeof *submission);
	struct lg_error error;
	json_t *body = lg_tree_parse(request->body, BODY_MAX_VALUES, &error);

	submission->form = form;
	if (!decode_body(body, request, &error))
		lg_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", error.text);
	json_decref(body);
}

static void put_verdict(struct lg_json *json, const struct submission *submission, size_t index)
{
	const char *refusal = index + 1 == submission->count ? submission->refusal : NULL;
	struct lg_hash id = lg_tx_id(&submission->txs[index]);

	lg_json_bool(json, "accepted", refusal == NULL);
	lg_json_hex(json, "id", LG_SPAN_OF(id));
	if (refusal != NULL)
		lg_json_string(json, "reason", refusal);
}

static void answer_list(struct lg_request *request)
{
	const struct submission *list = request->state;
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);

	lg_json_array(json, "verdicts");
	for (size_t i = 0; i < list->count; i++) {
		lg_json_object(json, NULL);
		put_verdict(json, list, i);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

static struct lg_admission judge_one(struct lg_driver *driver, const struct lg_tx *tx,
				     bool spares_waiting)
{
	if (spares_waiting && tx->kind == LG_TX_TRANSFER &&
	    lg_pool_transfer(lg_driver_pool(driver), &tx->transfer.sender, tx->transfer.nonce))
		return (struct lg_admission){ LG_RULE_NOT_QUEUED, LG_OBSTACLE_SLOT_TAKEN };
	return lg_driver_submit(driver, tx, lg_clock_now());
}

/*
 * The verdict on the last. A list is cut off after a refusal, since a sender's later transfers
 * could then only wait behind a gap.
 */
static struct lg_admission judge(struct lg_driver *driver, struct submission *submission)
{
	const struct lg_tx *txs = submission->txs;
	struct lg_admission verdict = { LG_VALID };
	size_t judged = 0;

	if (submission->form == PACKAGE)
		return lg_driver_submit_package(driver, txs, submission->count, lg_clock_now());
	if (submission->count > 1)
		lg_look_ahead_txs(lg_chain_verifier(lg_driver_chain(driver)), txs,
				  submission->count);
	while (judged < submission->count && verdict.rule == LG_VALID)
		verdict = judge_one(driver, &txs[judged++], submission->spares_waiting);
	submission->count = judged;
	return verdict;
}

static void submit(struct lg_request *request)
{
	const struct lg_api_node *node = lg_node_of(request);
	struct submission *submission = request->state;

	if (!lg_driver_is_ready(node->driver)) {
		lg_api_unavailable(request, "the ledger is halted or restarting; see /health");
		return;
	}

	struct lg_admission verdict = judge(node->driver, submission);
	unsigned status = verdict.rule == LG_VALID ? MHD_HTTP_ACCEPTED : MHD_HTTP_CONFLICT;
	size_t last = submission->count - 1;

	if (verdict.rule != LG_VALID)
		submission->refusal = lg_request_keep(
			request, lg_api_refusal(node, &submission->txs[last], verdict));
	if (submission->form != LIST)
		put_verdict(lg_reply_object(request, status), submission, last);
}

static void parse_single(struct lg_request *request)
{
	parse_body(request, SINGLE);
}

static void parse_package(struct lg_request *request)
{
	parse_body(request, PACKAGE);
}

static void parse_list(struct lg_request *request)
{
	parse_body(request, LIST);
}

static const struct lg_http_quota submissions = { 16, "other transactions wait for a verdict" };

const struct lg_http_route lg_api_submit_routes[] = {
	{ "POST", "/ledger/transaction", .steps = { parse_single, lg_to_ledger, submit },
	  .quota = &submissions },
	{ "POST", "/ledger/package", .steps = { parse_package, lg_to_ledger, submit },
	  (LG_PACKAGE_MAX_TXS * BODY_PER_TX), &submissions },
	{ "POST", "/ledger/transactions",
	  .steps = { parse_list, lg_to_ledger, submit, lg_to_pool, answer_list },
	  (LG_REST_PAGE_MAX * BODY_PER_TX), &submissions },
	{ 0 },
};
