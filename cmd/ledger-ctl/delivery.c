#include "ledger-ctl/delivery.h"

#include "base/map.h"
#include "base/text.h"
#include "chain/chain.h"
#include "dump/object_json.h"
#include "ledger-ctl/print.h"
#include "os/clock.h"
#include "os/signals.h"

/* How far a block's time may lie behind our clock: each may be off by what the ledger allows. */
#define CLOCK_SLACK_MS (2 * (int64_t)LG_BLOCK_MAX_AHEAD_MS)

struct delivery_terms delivery = { .sends = true, .patience_seconds = 60 };

const struct cli_option block_options[] = {
	{ "wait", &cli_flag, &delivery.waits, .help = "wait until it is in a block" },
	{ 0 },
};

const struct cli_option timeout_options[] = {
	{ "timeout", &cli_u64, &delivery.patience_seconds, .placeholder = "SECONDS", .min = 1,
	  .max = UINT32_MAX, .help = "give up after this long without progress (60)" },
	{ 0 },
};

/* Senders with a transfer that was refused for good: their later ones would only be stuck. */
static struct lg_map stuck_senders = { .key_size = sizeof(struct lg_key),
				       .value_size = sizeof(int64_t) };
static bool node_has_answered;

const char *fate_name(enum fate fate)
{
	static const char *const names[FATES] = { "unknown", "to-send",	  "refused",
						  "waiting", "committed", "replaced" };

	return names[fate];
}

struct parcel parcel_of(const struct lg_tx *tx)
{
	return (struct parcel){ .tx = *tx, .id = lg_tx_id(tx) };
}

bool parcel_is_well(const struct parcel *parcel)
{
	return parcel->fate == FATE_WAITING || parcel->fate == FATE_COMMITTED ||
	       (parcel->fate == FATE_REPLACED && parcel->replacement_pays_the_same);
}

bool was_made_before(const struct parcel *parcel, int64_t wall_ms)
{
	return parcel->height > 0 && parcel_is_well(parcel) &&
	       parcel->time < wall_ms - CLOCK_SLACK_MS;
}

static bool is_final(const struct parcel *parcel)
{
	return parcel->height > 0 || parcel->fate == FATE_REFUSED;
}

static bool is_transfer(const struct parcel *parcel)
{
	return parcel->tx.kind == LG_TX_TRANSFER;
}

/* Why the node may lack blocks that the network has, or NULL. It lives as long as `health`. */
static const char *why_maybe_behind(const json_t *health)
{
	int64_t absent = number_of(health, "validators") - number_of(health, "present");
	/* A network that has stalled is no danger, unless those not heard could go on unseen. */
	bool has_stalled =
		says(health, "status", "no-quorum") && absent < number_of(health, "quorum");

	return says(health, "status", "current") || has_stalled ? NULL : text_of(health, "reason");
}

void warn_if_maybe_behind(const char *consequence)
{
	struct lg_error cannot_tell;
	struct answer health;

	if (!try_call("GET", "/health", NULL, HTTP_UNAVAILABLE, &health, &cannot_tell))
		return;

	const char *cause = why_maybe_behind(health.json);

	if (cause != NULL)
		cli_warn("the node may be behind: %s; %s", cause, consequence);
	json_decref(health.json);
}

bool wait_until_caught_up(struct lg_error *error)
{
	int64_t target = INT64_MAX, last_height = -1;
	uint64_t progress_ms = 0;
	bool has_said = false;

	for (struct answer answer;
	     try_call("GET", "/health", NULL, HTTP_UNAVAILABLE, &answer, error); pause_briefly()) {
		const char *cause = why_maybe_behind(answer.json);
		bool is_halted = says(answer.json, "status", "halted");
		int64_t height = number_of(answer.json, "height");

		/* A busy node is always a block or two behind, so the target must not move on. */
		target = cause != NULL ? INT64_MAX
				       : LG_MIN(target, number_of(answer.json, "bestHeight"));
		lg_error_set(error, LG_EUNREACHABLE, "the node may be behind: %s",
			     cause != NULL ? cause : "a peer has a later block");
		json_decref(answer.json);
		if (height >= target)
			return true;
		if (height > last_height) {
			last_height = height;
			progress_ms = lg_clock_ms();
		}
		if (is_halted || lg_clock_ms() - progress_ms > delivery.patience_seconds * 1000)
			return false;
		if (cause != NULL && !has_said)
			cli_say("waiting, as %s", error->text);
		has_said |= cause != NULL;
	}
	return false;
}

/* `holder` is what the node has under the parcel's id or nonce, or NULL. */
static void judge(struct parcel *parcel, const json_t *holder)
{
	const struct lg_transfer *ours = &parcel->tx.transfer;
	bool is_committed = says(holder, "status", "committed");
	bool is_held = is_committed || says(holder, "status", "waiting");

	parcel->height = is_committed ? number_of(holder, "height") : 0;
	parcel->time = number_of(holder, "time");
	if (is_held && says(holder, "id", LG_HEX(parcel->id))) {
		parcel->fate = is_committed ? FATE_COMMITTED : FATE_WAITING;
	} else if (is_held && is_transfer(parcel) &&
		   (is_committed || coins_of(holder, "fee") >= ours->fee) &&
		   lg_hex_parse(lg_span_text(text_of(holder, "id")), &parcel->replacement,
				sizeof parcel->replacement)) {
		parcel->fate = FATE_REPLACED;
		parcel->replacement_pays_the_same =
			coins_of(holder, "amount") == ours->amount &&
			says(holder, "recipient", lg_address_text(&ours->recipient).text);
	} else {
		parcel->fate = FATE_TO_SEND;
	}
}

static size_t run_of_nonces(const struct parcel *first, size_t most)
{
	const struct lg_transfer *start = &first->tx.transfer;
	size_t count = 1;

	while (count < LG_MIN(most, LG_REST_PAGE_MAX) && is_transfer(&first[count]) &&
	       !is_final(&first[count]) &&
	       lg_key_equal(&first[count].tx.transfer.sender, &start->sender) &&
	       first[count].tx.transfer.nonce - start->nonce == (int64_t)count)
		count++;
	return count;
}

static bool survey_run(struct parcel *run, size_t count, struct lg_error *error)
{
	const struct lg_transfer *start = &run->tx.transfer;
	struct answer answer;
	char path[256];

	if (is_transfer(run))
		snprintf(path, sizeof path,
			 "/ledger/account/%s/transfers?from=%" PRId64 "&limit=%zu",
			 LG_HEX(start->sender), start->nonce, count);
	else
		snprintf(path, sizeof path, "/ledger/transaction/%s", LG_HEX(run->id));
	if (!try_call("GET", path, NULL, is_transfer(run) ? 0 : HTTP_NOT_FOUND, &answer, error))
		return false;

	const json_t *holders = json_object_get(answer.json, "transactions");

	for (size_t i = 0, next = 0; i < count; i++) {
		const json_t *holder = json_array_get(holders, next);

		if (!is_transfer(run))
			holder = answer.json;
		else if (holder != NULL && number_of(holder, "nonce") == run[i].tx.transfer.nonce)
			next++;
		else
			holder = NULL;
		judge(&run[i], holder);
	}
	json_decref(answer.json);
	node_has_answered = true;
	return true;
}

static bool survey(struct parcel *parcels, size_t count, struct lg_error *error)
{
	for (size_t i = 0, run = 1; i < count; i += run) {
		run = is_transfer(&parcels[i]) && !is_final(&parcels[i])
			      ? run_of_nonces(&parcels[i], count - i)
			      : 1;
		if (!is_final(&parcels[i]) && !survey_run(&parcels[i], run, error))
			return false;
	}
	return true;
}

bool post_parcels(const struct parcel *parcels, size_t count, bool as_package,
		  struct answer *answer, struct lg_error *error)
{
	struct lg_buf body = { 0 };
	struct lg_json json = { .out = &body };
	uint8_t bytes[LG_TX_MAX_SIZE];

	lg_json_object(&json, NULL);
	if (as_package)
		lg_json_array(&json, "transactions");
	for (size_t i = 0; i < count; i++)
		lg_json_hex(&json, as_package ? NULL : "transaction",
			    (struct lg_span){ bytes, lg_tx_encode(&parcels[i].tx, bytes) });
	if (as_package)
		lg_json_array_end(&json);
	lg_json_object_end(&json);

	bool answered = try_call("POST", as_package ? "/ledger/package" : "/ledger/transaction",
				 lg_buf_text(&body), HTTP_CONFLICT, answer, error);

	lg_buf_free(&body);
	if (!answered || says(answer->json, "id", LG_HEX(parcels[count - 1].id)))
		return answered;
	json_decref(answer->json);
	return lg_fail(error, LG_EINVALID, "the node answered for another transaction than %s",
		       LG_HEX(parcels[count - 1].id));
}

/* Whether the transfers before this one are waiting, and so will make room for it. */
static bool has_forerunners(const struct lg_transfer *transfer, bool *has, struct lg_error *error)
{
	struct answer answer;
	char path[256];

	snprintf(path, sizeof path, "/ledger/account/%s/transfers?from=%" PRId64 "&limit=1",
		 LG_HEX(transfer->sender), transfer->nonce);
	if (!try_call("GET", path, NULL, 0, &answer, error))
		return false;
	*has = number_of(answer.json, "nonce") <
	       LG_MIN(number_of(answer.json, "nextNonce"), transfer->nonce);
	json_decref(answer.json);
	return true;
}

/* A refusal is believed only if it comes again after a fresh survey, with nothing in motion. */
static bool take_refusal(struct parcel *parcel, const char *reason, struct lg_error *error)
{
	const char *not_queued = lg_rule_name(LG_RULE_NOT_QUEUED);
	bool may_pass = false;

	snprintf(parcel->reason, sizeof parcel->reason, "%s", reason);
	if (is_transfer(parcel) && strncmp(reason, not_queued, strlen(not_queued)) == 0 &&
	    !has_forerunners(&parcel->tx.transfer, &may_pass, error))
		return false;
	parcel->refusals = may_pass ? 0 : parcel->refusals + 1;
	if (parcel->refusals > 1)
		parcel->fate = FATE_REFUSED;
	return true;
}

static bool send_one(struct parcel *parcel, struct lg_error *error)
{
	struct answer answer;
	bool answered = true;

	/* If no answer comes, it may have been taken all the same. */
	parcel->fate = FATE_UNKNOWN;
	if (!post_parcels(parcel, 1, false, &answer, error))
		return false;
	parcel->fate = answer.status == HTTP_CONFLICT ? FATE_TO_SEND : FATE_WAITING;
	if (answer.status == HTTP_CONFLICT)
		answered = take_refusal(parcel, text_of(answer.json, "reason"), error);
	json_decref(answer.json);
	return answered;
}

static void hold_back(struct lg_map *senders, const struct lg_transfer *transfer)
{
	*(int64_t *)lg_map_put(senders, &transfer->sender) = transfer->nonce;
}

static bool is_held_back(const struct lg_map *senders, const struct parcel *parcel)
{
	const int64_t *after =
		is_transfer(parcel) ? lg_map_get(senders, &parcel->tx.transfer.sender) : NULL;

	return after != NULL && parcel->tx.transfer.nonce > *after;
}

static bool send_due(struct parcel *parcels, size_t count, struct lg_error *error)
{
	struct lg_map paused_senders = LG_MAP(struct lg_key, int64_t);
	bool answered = true;

	for (struct parcel *parcel = parcels;
	     parcel < parcels + count && answered && lg_signals_caught() == 0; parcel++) {
		if (parcel->fate != FATE_TO_SEND || is_held_back(&stuck_senders, parcel) ||
		    is_held_back(&paused_senders, parcel))
			continue;
		answered = send_one(parcel, error);
		if (is_transfer(parcel) && parcel->fate != FATE_WAITING)
			hold_back(parcel->fate == FATE_REFUSED ? &stuck_senders : &paused_senders,
				  &parcel->tx.transfer);
	}
	lg_map_free(&paused_senders);
	return answered;
}

static bool needs_more(const struct parcel *parcel)
{
	if (is_final(parcel) || is_held_back(&stuck_senders, parcel))
		return parcel->fate == FATE_UNKNOWN;
	if (parcel->fate == FATE_TO_SEND)
		return delivery.sends;
	return parcel->fate == FATE_UNKNOWN || delivery.waits;
}

/* The steps still to be taken: for each parcel, into the pool and into a block. */
static size_t work_left(const struct parcel *parcels, size_t count)
{
	size_t left = 0;

	for (size_t i = 0; i < count; i++)
		if (needs_more(&parcels[i]))
			left += parcels[i].fate < FATE_WAITING ? 2 : 1;
	return left;
}

bool deliver(struct parcel *parcels, size_t count, struct lg_error *error)
{
	size_t least_left = SIZE_MAX;
	uint64_t progress_ms = 0;

	do {
		bool answered = survey(parcels, count, error) &&
				(!delivery.sends || send_due(parcels, count, error));
		size_t left = work_left(parcels, count);

		/* A node that was there a moment ago may be restarting, or merely busy. */
		if (!answered && (error->code != LG_EUNREACHABLE || !node_has_answered))
			return false;
		if (answered && left == 0)
			return true;
		if (left < least_left) {
			least_left = left;
			progress_ms = lg_clock_ms();
		}
		if (lg_clock_ms() - progress_ms <= delivery.patience_seconds * 1000)
			continue;
		if (answered)
			lg_error_set(error, LG_EUNREACHABLE,
				     "see ledger-ctl why, and ledger-ctl pool");
		return lg_fail_in(error, "no progress in %" PRIu64 " s", delivery.patience_seconds);
	} while (pause_briefly());
	return lg_fail(error, LG_EUNREACHABLE, "interrupted");
}

static const char *reason_of(const struct parcel *parcel)
{
	if (parcel->fate == FATE_REPLACED && parcel->replacement_pays_the_same)
		return "that one pays the same, so do not pay again";
	if (parcel->fate == FATE_REPLACED)
		return parcel->height > 0
			       ? "that one is another payment, so this one was not made"
			       : "that one is another payment, and waits; this one may still win";
	if (parcel->fate == FATE_TO_SEND && is_held_back(&stuck_senders, parcel))
		return "a lower nonce was refused";
	return parcel->fate <= FATE_REFUSED ? parcel->reason : "";
}

void print_parcel(const struct parcel *parcel)
{
	struct lg_buf text = { 0 };
	struct lg_json json = { .out = &text };

	lg_json_object(&json, NULL);
	lg_json_tx_members(&json, &parcel->tx);
	lg_json_string(&json, "status", fate_name(parcel->fate));
	if (parcel->height > 0)
		lg_json_int(&json, "height", parcel->height);
	if (parcel->fate == FATE_REPLACED) {
		lg_json_hex(&json, "replacedBy", LG_SPAN_OF(parcel->replacement));
		lg_json_bool(&json, "samePayment", parcel->replacement_pays_the_same);
	}
	if (reason_of(parcel)[0] != '\0')
		lg_json_string(&json, "reason", reason_of(parcel));
	lg_json_object_end(&json);

	json_t *object = json_loads(lg_buf_text(&text), 0, NULL);

	print_transaction(object);
	json_decref(object);
	lg_buf_free(&text);
}
