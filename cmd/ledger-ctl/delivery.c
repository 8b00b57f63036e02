/*
 * Delivery is a loop: ask the node what holds each nonce, send what is missing, and pause. Before
 * a nonce is chosen, the node's health tells whether it can be trusted to know the latest one.
 */
#include "ledger-ctl/delivery.h"

#include <poll.h>

#include "base/containers.h"
#include "base/text.h"
#include "chain/chain.h"
#include "dump/objects.h"
#include "ledger-ctl/print.h"
#include "os/clock.h"
#include "os/signals.h"

/* How far a block's time may lie behind our clock: each may be off by what the ledger allows. */
#define CLOCK_SLACK_MS (2 * (int64_t)LG_BLOCK_MAX_AHEAD_MS)
#define EXPLAIN_AFTER_MS 5000
/* See watch_last. */
#define MIN_WATCHED 100
#define WATCH_MS 10
#define WATCH_LOOKS 20

struct delivery_options delivery = { .sends = true };

const struct cli_option block_options[] = {
	{ "wait", &cli_flag, &delivery.waits, .help = "wait until it is in a block" },
	{ 0 },
};

const struct cli_option timeout_options[] = {
	{ "timeout", &cli_u64, &timeout_seconds, .placeholder = "SECONDS", .min = 1,
	  .max = UINT32_MAX, .help = "give up after this long without progress (60)" },
	{ 0 },
};

/* Each sender's nonce that was finally refused. Later ones cannot commit, so are not sent. */
static struct lg_map stuck_senders = { .key_size = sizeof(struct lg_key),
				       .value_size = sizeof(int64_t) };
static bool node_has_answered;
/* A node of release 0.1.0 takes one transaction at a time. */
static bool node_takes_lists = true;

const char *status_name(enum status status)
{
	static const char *const names[STATUSES] = { "unknown", "to-send",   "refused",
						     "waiting", "committed", "replaced" };

	return names[status];
}

struct submission submission_of(const struct lg_tx *tx)
{
	return (struct submission){ .tx = *tx, .id = lg_tx_id(tx) };
}

bool is_made_or_waiting(const struct submission *submission)
{
	return submission->status == STATUS_WAITING || submission->status == STATUS_COMMITTED ||
	       (submission->status == STATUS_REPLACED && submission->replacement_pays_the_same);
}

bool was_made_before(const struct submission *submission, int64_t wall_ms)
{
	return submission->height > 0 && is_made_or_waiting(submission) &&
	       submission->time < wall_ms - CLOCK_SLACK_MS;
}

static bool is_final(const struct submission *submission)
{
	return submission->height > 0 || submission->status == STATUS_REFUSED;
}

static bool is_transfer(const struct submission *submission)
{
	return submission->tx.kind == LG_TX_TRANSFER;
}

/* Why the node may lack blocks that the network has, or NULL. It lives as long as `health`. */
static const char *why_maybe_behind(const json_t *health)
{
	int64_t absent = number_of(health, "validators") - number_of(health, "present");
	bool is_current = has_text(health, "status", "current");

	if (is_current && number_of(health, "awaited") == 0)
		return NULL;
	/* Those that are not heard are no danger, unless they could go on unseen. */
	if ((is_current || has_text(health, "status", "no-quorum")) &&
	    absent < number_of(health, "quorum"))
		return NULL;
	return text_of(health, "reason");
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

static bool poll_health(struct lg_error *error)
{
	int64_t target = INT64_MAX, last_height = -1;
	bool has_said = false;

	for (struct answer answer;
	     try_call("GET", "/health", NULL, HTTP_UNAVAILABLE, &answer, error); pause_briefly()) {
		const char *cause = why_maybe_behind(answer.json);
		bool is_halted = has_text(answer.json, "status", "halted");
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
			restart_timeout();
		}
		if (is_halted || has_timed_out())
			return false;
		if (cause != NULL && !has_said)
			cli_say("waiting, as %s", error->text);
		has_said |= cause != NULL;
	}
	return false;
}

bool wait_until_caught_up(struct lg_error *error)
{
	bool has_caught_up = poll_health(error);

	stop_timeout();
	return has_caught_up;
}

/* `holder` is what the node has under the submission's id or nonce, or NULL. */
static void update_status(struct submission *submission, const json_t *holder)
{
	const struct lg_transfer *ours = &submission->tx.transfer;
	bool is_committed = has_text(holder, "status", "committed");
	bool is_held = is_committed || has_text(holder, "status", "waiting");

	submission->height = is_committed ? number_of(holder, "height") : 0;
	submission->time = number_of(holder, "time");
	if (is_held && has_text(holder, "id", LG_HEX(submission->id))) {
		submission->status = is_committed ? STATUS_COMMITTED : STATUS_WAITING;
		snprintf(submission->reason, sizeof submission->reason, "%s",
			 text_of(holder, "reason"));
	} else if (is_held && is_transfer(submission) &&
		   (is_committed || coins_of(holder, "fee") >= ours->fee) &&
		   lg_hex_parse(lg_span_text(text_of(holder, "id")), &submission->replacement,
				sizeof submission->replacement)) {
		submission->status = STATUS_REPLACED;
		submission->replacement_pays_the_same =
			coins_of(holder, "amount") == ours->amount &&
			has_text(holder, "recipient", lg_address_text(&ours->recipient).text);
	} else {
		if (submission->status == STATUS_WAITING)
			submission->reason[0] = '\0';
		submission->status = STATUS_TO_SEND;
	}
}

static size_t run_of_nonces(const struct submission *first, size_t max)
{
	const struct lg_transfer *start = &first->tx.transfer;
	size_t count = 1;

	while (count < LG_MIN(max, LG_REST_PAGE_MAX) && is_transfer(&first[count]) &&
	       !is_final(&first[count]) &&
	       lg_key_equal(&first[count].tx.transfer.sender, &start->sender) &&
	       first[count].tx.transfer.nonce - start->nonce == (int64_t)count)
		count++;
	return count;
}

static bool look_up_run(struct submission *run, size_t count, struct lg_error *error)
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
		update_status(&run[i], holder);
	}
	json_decref(answer.json);
	node_has_answered = true;
	return true;
}

static bool look_up(struct submission *submissions, size_t count, struct lg_error *error)
{
	for (size_t i = 0, run = 1; i < count; i += run) {
		run = is_transfer(&submissions[i]) && !is_final(&submissions[i])
			      ? run_of_nonces(&submissions[i], count - i)
			      : 1;
		if (!is_final(&submissions[i]) && !look_up_run(&submissions[i], run, error))
			return false;
	}
	return true;
}

/* `list` is NULL for the first `count` of `submissions`, and otherwise holds their places. */
static struct lg_buf body_of(const struct submission *submissions, const size_t *list, size_t count,
			     bool as_array)
{
	struct lg_buf body = { 0 };
	struct lg_json json = { .out = &body };
	uint8_t bytes[LG_TX_MAX_SIZE];

	lg_json_object(&json, NULL);
	if (as_array)
		lg_json_array(&json, "transactions");
	for (size_t i = 0; i < count; i++) {
		size_t len = lg_tx_encode(&submissions[list != NULL ? list[i] : i].tx, bytes);

		lg_json_hex(&json, as_array ? NULL : "transaction", (struct lg_span){ bytes, len });
	}
	if (as_array)
		lg_json_array_end(&json);
	if (delivery.spares_waiting)
		lg_json_bool(&json, "replace", false);
	lg_json_object_end(&json);
	return body;
}

static bool is_verdict_on(const json_t *verdict, const struct submission *submission,
			  struct lg_error *error)
{
	return has_text(verdict, "id", LG_HEX(submission->id)) ||
	       lg_fail(error, LG_EINVALID, "the node answered for another transaction than %s",
		       LG_HEX(submission->id));
}

bool post_submissions(const struct submission *submissions, size_t count, bool as_package,
		      struct answer *answer, struct lg_error *error)
{
	struct lg_buf body = body_of(submissions, NULL, count, as_package);
	bool answered = try_call("POST", as_package ? "/ledger/package" : "/ledger/transaction",
				 lg_buf_text(&body), HTTP_CONFLICT, answer, error);

	lg_buf_free(&body);
	if (!answered || is_verdict_on(answer->json, &submissions[count - 1], error))
		return answered;
	json_decref(answer->json);
	return false;
}

/* Whether the transfers before this one are waiting, and so will make room for it. */
static bool has_earlier_waiting(const struct lg_transfer *transfer, bool *has,
				struct lg_error *error)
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

/* A refusal is final if it comes again after a look-up, with no earlier transfer waiting. */
static bool take_refusal(struct submission *submission, const char *reason, struct lg_error *error)
{
	const char *not_queued = lg_rule_name(LG_RULE_NOT_QUEUED);
	bool may_pass = false;

	snprintf(submission->reason, sizeof submission->reason, "%s", reason);
	if (is_transfer(submission) && strncmp(reason, not_queued, strlen(not_queued)) == 0 &&
	    !has_earlier_waiting(&submission->tx.transfer, &may_pass, error))
		return false;
	submission->refusals = may_pass ? 0 : submission->refusals + 1;
	if (submission->refusals > 1)
		submission->status = STATUS_REFUSED;
	return true;
}

static bool send_one(struct submission *submission, struct lg_error *error)
{
	struct answer answer;
	bool answered = true;

	/* If no answer comes, it may have been taken all the same. */
	submission->status = STATUS_UNKNOWN;
	if (!post_submissions(submission, 1, false, &answer, error))
		return false;
	submission->status = answer.status == HTTP_CONFLICT ? STATUS_TO_SEND : STATUS_WAITING;
	if (answer.status == HTTP_CONFLICT)
		answered = take_refusal(submission, text_of(answer.json, "reason"), error);
	json_decref(answer.json);
	return answered;
}

/* The node stops at the first that it refuses. Sets *judged to how many got a verdict. */
static bool take_verdicts(struct submission *submissions, const size_t *list, size_t count,
			  const json_t *verdicts, size_t *judged, struct lg_error *error)
{
	const json_t *verdict;

	do {
		struct submission *submission = &submissions[list[*judged]];

		verdict = json_array_get(verdicts, *judged);
		if (!is_verdict_on(verdict, submission, error))
			return false;
		submission->status = STATUS_WAITING;
	} while (++*judged < count && bool_of(verdict, "accepted"));
	if (bool_of(verdict, "accepted"))
		return true;
	for (size_t i = *judged - 1; i < count; i++)
		submissions[list[i]].status = STATUS_TO_SEND;
	return take_refusal(&submissions[list[*judged - 1]], text_of(verdict, "reason"), error);
}

/* Sends those at the places in `list`. At least the first is judged, and *judged says how many. */
static bool send_list(struct submission *submissions, const size_t *list, size_t count,
		      size_t *judged, struct lg_error *error)
{
	*judged = 0;
	if (count > 1) {
		struct lg_buf body = body_of(submissions, list, count, true);
		struct answer answer;
		bool answered = try_call("POST", "/ledger/transactions", lg_buf_text(&body),
					 HTTP_NOT_FOUND, &answer, error);

		lg_buf_free(&body);
		node_takes_lists = answer.status != HTTP_NOT_FOUND;
		/* If no answer comes, they may have been taken all the same. */
		for (size_t i = 0; node_takes_lists && i < count; i++)
			submissions[list[i]].status = STATUS_UNKNOWN;
		if (answered && node_takes_lists)
			answered = take_verdicts(submissions, list, count,
						 json_object_get(answer.json, "verdicts"), judged,
						 error);
		json_decref(answer.json);
		if (node_takes_lists)
			return answered;
	}
	*judged = 1;
	return send_one(&submissions[list[0]], error);
}

static void hold_back(struct lg_map *senders, const struct lg_transfer *transfer)
{
	*(int64_t *)lg_map_put(senders, &transfer->sender) = transfer->nonce;
}

static bool is_held_back(const struct lg_map *senders, const struct submission *submission)
{
	const int64_t *after = is_transfer(submission)
				       ? lg_map_get(senders, &submission->tx.transfer.sender)
				       : NULL;

	return after != NULL && submission->tx.transfer.nonce > *after;
}

static bool send_due(struct submission *submissions, size_t count, struct lg_error *error)
{
	struct lg_map paused_senders = LG_MAP(struct lg_key, int64_t);
	size_t list[LG_REST_PAGE_MAX], max = LG_COUNT(list), next = 0, judged;
	bool answered = true;

	while (lg_signals_caught() == 0) {
		size_t listed = 0;

		for (; next < count && listed < (node_takes_lists ? max : 1); next++)
			if (submissions[next].status == STATUS_TO_SEND &&
			    !is_held_back(&stuck_senders, &submissions[next]) &&
			    !is_held_back(&paused_senders, &submissions[next]))
				list[listed++] = next;
		if (listed == 0)
			break;
		answered = send_list(submissions, list, listed, &judged, error);
		if (!answered)
			break;

		const struct submission *last = &submissions[list[judged - 1]];

		if (is_transfer(last) && last->status != STATUS_WAITING)
			hold_back(last->status == STATUS_REFUSED ? &stuck_senders : &paused_senders,
				  &last->tx.transfer);
		next = list[judged - 1] + 1;
		/* Where refusals are many, short lists save sending the same ones again. */
		max = LG_MIN(2 * judged, LG_COUNT(list));
	}
	lg_map_free(&paused_senders);
	return answered;
}

static bool needs_more(const struct submission *submission)
{
	if (is_final(submission) || is_held_back(&stuck_senders, submission))
		return submission->status == STATUS_UNKNOWN;
	if (submission->status == STATUS_TO_SEND)
		return delivery.sends;
	return submission->status == STATUS_UNKNOWN || delivery.waits;
}

/* The steps still to be taken: for each submission, into the pool and into a block. */
static size_t work_left(const struct submission *submissions, size_t count)
{
	size_t left = 0;

	for (size_t i = 0; i < count; i++)
		if (needs_more(&submissions[i]))
			left += submissions[i].status < STATUS_WAITING ? 2 : 1;
	return left;
}

/* What the first of those that wait is waiting for, as far as the node can tell. */
static void explain_wait(const struct submission *submissions, size_t count, struct lg_error *why)
{
	const char *reason = "";
	struct answer health = { 0 };

	for (size_t i = 0; i < count && reason[0] == '\0'; i++)
		if (submissions[i].status == STATUS_WAITING)
			reason = submissions[i].reason;

	bool is_unwell = try_call("GET", "/health", NULL, HTTP_UNAVAILABLE, &health, why) &&
			 !has_text(health.json, "status", "current");

	lg_error_set(why, LG_EUNREACHABLE, "%s%s%s%ssee ledger-ctl why, and ledger-ctl pool",
		     reason, reason[0] != '\0' ? "; " : "",
		     is_unwell ? text_of(health.json, "reason") : "", is_unwell ? "; " : "");
	json_decref(health.json);
}

/*
 * Waits briefly for the last of a long list to reach a block. A look-up of the whole list would
 * cost more than a block takes. A failure is left for the next round to meet again.
 */
static bool watch_last(const struct submission *submissions, size_t count)
{
	struct submission last = submissions[count - 1];
	struct lg_error ignored;

	for (int looks = 0; looks < WATCH_LOOKS && last.status == STATUS_WAITING; looks++) {
		poll(NULL, 0, looks > 0 ? WATCH_MS : 0);
		if (lg_signals_caught() != 0 || !look_up_run(&last, 1, &ignored))
			return false;
	}
	return last.height > 0;
}

/* False if it was interrupted. */
static bool pause_between_rounds(const struct submission *submissions, size_t count)
{
	return (delivery.waits && count >= MIN_WATCHED &&
		submissions[count - 1].status == STATUS_WAITING &&
		watch_last(submissions, count)) ||
	       pause_briefly();
}

static bool deliver_in_rounds(struct submission *submissions, size_t count, struct lg_error *error)
{
	size_t min_left = SIZE_MAX;
	uint64_t progress_ms = 0;
	bool has_explained = false;

	do {
		bool answered = look_up(submissions, count, error) &&
				(!delivery.sends || send_due(submissions, count, error));
		size_t left = work_left(submissions, count);

		/* A node that was there a moment ago may be restarting, or merely busy. */
		if (!answered && (error->code != LG_EUNREACHABLE || !node_has_answered))
			return false;
		if (answered && left == 0)
			return true;
		if (left < min_left) {
			min_left = left;
			restart_timeout();
			progress_ms = lg_clock_ms();
		}
		if (answered && !has_explained && lg_clock_ms() - progress_ms > EXPLAIN_AFTER_MS) {
			explain_wait(submissions, count, error);
			cli_say("still waiting: %s", error->text);
			has_explained = true;
		}
		if (!has_timed_out())
			continue;
		if (answered)
			explain_wait(submissions, count, error);
		return lg_fail_in(error, "no progress in %" PRIu64 " s", timeout_seconds);
	} while (pause_between_rounds(submissions, count));
	return lg_fail(error, LG_EUNREACHABLE, "interrupted");
}

bool deliver(struct submission *submissions, size_t count, struct lg_error *error)
{
	restart_timeout();

	bool delivered = deliver_in_rounds(submissions, count, error);

	stop_timeout();
	return delivered;
}

bool send_ahead(struct submission *submissions, size_t count, struct lg_error *error)
{
	delivery.waits = false;

	bool sent = deliver(submissions, count, error);

	delivery.waits = true;
	return sent;
}

/* Nonces are used in order, so the last of a run stands for all. */
bool is_soon_decided(const struct submission *submissions, size_t count)
{
	return is_transfer(submissions) && run_of_nonces(submissions, count) == count &&
	       watch_last(submissions, count);
}

static const char *reason_of(const struct submission *submission)
{
	if (submission->status == STATUS_REPLACED && submission->replacement_pays_the_same)
		return "that one pays the same, so do not pay again";
	if (submission->status == STATUS_REPLACED)
		return submission->height > 0
			       ? "that one is another payment, so this one was not made"
			       : "that one is another payment, and waits; this one may still win";
	if (submission->status == STATUS_TO_SEND && is_held_back(&stuck_senders, submission))
		return "a lower nonce was refused";
	return submission->status <= STATUS_REFUSED ? submission->reason : "";
}

void print_submission(const struct submission *submission)
{
	struct lg_buf text = { 0 };
	struct lg_json json = { .out = &text };

	lg_json_object(&json, NULL);
	lg_json_tx_members(&json, &submission->tx);
	lg_json_string(&json, "status", status_name(submission->status));
	if (submission->height > 0)
		lg_json_int(&json, "height", submission->height);
	if (submission->status == STATUS_REPLACED) {
		lg_json_hex(&json, "replacedBy", LG_SPAN_OF(submission->replacement));
		lg_json_bool(&json, "samePayment", submission->replacement_pays_the_same);
	}
	if (reason_of(submission)[0] != '\0')
		lg_json_string(&json, "reason", reason_of(submission));
	lg_json_object_end(&json);

	json_t *object = json_loads(lg_buf_text(&text), 0, NULL);

	print_transaction(object);
	json_decref(object);
	lg_buf_free(&text);
}
