#include "api/health.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "chain/validators.h"
#include "os/clock.h"

/* The ledger thread publishes at least once a tick, unless the disk holds it. */
#define STUCK_MS 15000
/* Long enough for a view whose proposer is missing, and for the next. */
#define STALL_MS 8000
/* Under load a peer is often a few blocks ahead, for a moment. */
#define LAG_BLOCKS 16
#define LAG_MS 2000
/* A node that is outvoted commits the block that it refused sooner than this. */
#define REFUSAL_MS 1000
#define MISSED_HEARTBEATS 3
#define HEARTBEAT_SLACK_MS 2000

const char *lg_health_state_name(enum lg_health_state state)
{
	static const char *const names[LG_HEALTH_STATES] = {
		"current", "behind", "alone", "no-quorum", "halted",
	};

	return names[state];
}

static uint64_t age(uint64_t then_ms, uint64_t now_ms)
{
	return now_ms - LG_MIN(then_ms, now_ms);
}

/* Always true, for "return diagnose(...)". */
LG_PRINTF(4)
static bool diagnose(struct lg_health *health, enum lg_health_state state, const char *remedy,
		     const char *format, ...)
{
	va_list arguments;

	health->state = state;
	health->remedy = remedy;
	va_start(arguments, format);
	vsnprintf(health->reason, sizeof health->reason, format, arguments);
	va_end(arguments);
	return true;
}

/* A node that does not vote runs a height for whatever is in its pool; ballots show a real one. */
static bool is_stalled(const struct lg_node_report *report, uint64_t now_ms)
{
	const struct lg_position *position = &report->position;

	return report->has_position && position->running &&
	       age(position->since_ms, now_ms) > STALL_MS &&
	       (position->kept_ballots > 0 || report->driver.role == LG_ROLE_VOTING);
}

uint64_t lg_health_max_silence_ms(const struct lg_driver_report *driver)
{
	return MISSED_HEARTBEATS * driver->heartbeat_ms + HEARTBEAT_SLACK_MS;
}

/* Until its signer has named the key, a node on a chain of one validator is taken to be it. */
static bool is_own(const struct lg_driver_report *driver, const struct lg_key *validator)
{
	if (lg_key_equal(&driver->key, &(struct lg_key){ 0 }))
		return driver->role == LG_ROLE_SIGNER_DOWN && driver->validator_count == 1;
	return lg_key_equal(&driver->key, validator);
}

static void count_present(struct lg_health *health, const struct lg_node_report *report,
			  uint64_t now_ms)
{
	const struct lg_driver_report *driver = &report->driver;
	struct lg_validators validators = { .count = driver->validator_count };
	uint64_t window_ms = lg_health_max_silence_ms(driver);
	uint64_t due_ms = driver->heartbeat_ms + HEARTBEAT_SLACK_MS;

	/* Every validator that runs has voted since a stalled height began, and repeats it. */
	if (is_stalled(report, now_ms)) {
		window_ms = LG_MIN(window_ms, age(report->position.since_ms, now_ms));
		due_ms = HEARTBEAT_SLACK_MS;
	}
	health->quorum = lg_validators_quorum(&validators);
	for (size_t i = 0; i < validators.count; i++) {
		uint64_t heard_ms = report->heard_ms[i];
		bool was_heard = heard_ms != LG_NEVER && age(heard_ms, now_ms) <= window_ms;
		enum lg_presence *presence = &health->presence[i];

		if (is_own(driver, &report->validators[i])) {
			bool has_twin = driver->role == LG_ROLE_KEY_USED_ELSEWHERE && was_heard;

			*presence =
				driver->role == LG_ROLE_VOTING || has_twin ? LG_PRESENT : LG_OWN;
		} else if (was_heard) {
			*presence = LG_PRESENT;
		} else {
			*presence = age(driver->listening_ms, now_ms) < due_ms ? LG_AWAITED
									       : LG_MISSING;
		}
		health->counts[*presence]++;
	}
}

/* Without a quorum, only the heights that its peers tell show that a node is current. */
static bool has_heard_quorum(const struct lg_health *health)
{
	return health->counts[LG_PRESENT] >= health->quorum;
}

static bool is_halted(struct lg_health *health, const struct lg_node_report *report,
		      uint64_t now_ms)
{
	const struct lg_driver_report *driver = &report->driver;
	uint64_t silent_ms = age(report->published_ms, now_ms);

	if (!report->has_ledger)
		return diagnose(health, LG_HEALTH_HALTED,
				"start it with --genesis, without --no-ledger",
				"this node runs no ledger");
	health->reason_is_logged = driver->halted;
	if (driver->halted && driver->halt_outlasts_restart)
		return diagnose(health, LG_HEALTH_HALTED,
				"a restart will not end this: see HALTS in ledgerkit-operations(7)",
				"%s", driver->halt_reason);
	if (driver->halted)
		return diagnose(health, LG_HEALTH_HALTED, "remove the cause, and restart the node",
				"%s", driver->halt_reason);
	return silent_ms > STUCK_MS &&
	       diagnose(health, LG_HEALTH_HALTED, "see whether the disk still answers",
			"the ledger has done nothing for %" PRIu64 " s", silent_ms / 1000);
}

static bool is_alone(struct lg_health *health, const struct lg_node_report *report)
{
	const struct lg_driver_report *driver = &report->driver;

	if (driver->validator_count == 1 && is_own(driver, &report->validators[0]))
		return false;
	if (driver->peers == 0)
		return diagnose(health, LG_HEALTH_ALONE,
				"check that the other nodes run and that UDP reaches them "
				"(ledger-probe), or name one with ledger-ctl peer-add",
				"no peer of this chain is connected");
	return !driver->knows_a_height && !has_heard_quorum(health) &&
	       diagnose(health, LG_HEALTH_ALONE, "wait; if this lasts, see ledger-ctl peers",
			"no peer has told its height yet");
}

static bool is_behind(struct lg_health *health, const struct lg_driver_report *driver,
		      uint64_t now_ms)
{
	int64_t lag = driver->best_height - driver->height;
	bool keeps_up = has_heard_quorum(health) && age(driver->tip_since_ms, now_ms) <= LAG_MS;

	return lag > (keeps_up ? LAG_BLOCKS : 0) &&
	       diagnose(health, LG_HEALTH_BEHIND,
			"wait; if the height stands still, see ledger-ctl peers and the log",
			"at height %" PRId64 ", while a peer claims %" PRId64, driver->height,
			driver->best_height);
}

/*
 * A node that refuses all that waits has no work of its own, and rests between the views. Only a
 * rest that outlasts the next view shows that the others have given up too.
 */
static bool is_held_by_policy(struct lg_health *health, const struct lg_node_report *report,
			      uint64_t now_ms)
{
	const struct lg_position *position = &report->position;
	const struct lg_refusal *refusal = &report->driver.policy_refusal;

	if (refusal->rule == LG_VALID || !report->has_position ||
	    age(report->driver.refused_since_ms, now_ms) < REFUSAL_MS)
		return false;

	uint64_t view_ms = STALL_MS + 2 * lg_timeout_ms(LG_STEP_PROPOSE, position->view);

	health->reason_is_logged = position->running || age(position->since_ms, now_ms) < view_ms;
	return health->reason_is_logged &&
	       diagnose(
		       health, LG_HEALTH_NO_QUORUM,
		       "give the validators one policy; ledger-ctl why and ledger-probe show who differs",
		       "policy refuses the block of validator %s for height %" PRId64
		       ", for transaction %s: %s: %s",
		       LG_HEX_SHORT(refusal->proposer), refusal->height, LG_HEX(refusal->tx_id),
		       lg_rule_name(refusal->rule), lg_rule_meaning(refusal->rule));
}

static bool lacks_quorum(struct lg_health *health, const struct lg_node_report *report,
			 uint64_t now_ms)
{
	const struct lg_position *position = &report->position;
	const size_t *counts = health->counts;
	bool stalled = is_stalled(report, now_ms);

	if (counts[LG_PRESENT] + counts[LG_AWAITED] < health->quorum)
		return diagnose(
			health, LG_HEALTH_NO_QUORUM,
			counts[LG_MISSING] > 0 ? "start each missing validator, or if it "
						 "runs, ask it ledger-ctl why"
					       : NULL,
			"%zu of %zu validators have been heard lately, and %zu are needed%s",
			counts[LG_PRESENT], report->driver.validator_count, health->quorum,
			counts[LG_OWN] > 0 ? "; this node's own vote is lacking" : "");
	if (stalled && position->refusal != LG_VALID)
		return diagnose(health, LG_HEALTH_NO_QUORUM,
				"compare the validators' policy files and clocks",
				"this node refuses the block proposed for height %" PRId64
				": %s: %s",
				position->height, lg_rule_name(position->refusal),
				lg_rule_meaning(position->refusal));
	return stalled &&
	       diagnose(
		       health, LG_HEALTH_NO_QUORUM,
		       "see with ledger-ctl round who has not voted, and run ledger-ctl why there; "
		       "if all have, compare their policies and clocks",
		       "no quorum has voted for a block of height %" PRId64 " in %" PRIu64 " s",
		       position->height, age(position->since_ms, now_ms) / 1000);
}

static void explain_role(struct lg_health *health, const struct lg_driver_report *driver)
{
	static const struct {
		const char *notice, *remedy;
	} roles[LG_ROLE_STOPPED + 1] = {
		[LG_ROLE_IN_GRACE] = { .notice = "it does not vote during its grace period" },
		[LG_ROLE_CATCHING_UP] = { .notice = "it does not vote while it catches up" },
		[LG_ROLE_PROMOTION_FAILED] = { "it cannot start to vote: ",
					       "see SIGN STATE in ledgerkit-operations(7)" },
		[LG_ROLE_NO_VALIDATOR] = { .notice =
						   "it does not vote, as its key is not a validator's" },
		[LG_ROLE_SITTING_OUT] = { "it sits out this height: its key is in doubt, as it has "
					  "signed what the sign state does not hold",
					  "if the network waits for it, make sure that the key runs "
					  "nowhere else, and restart this node once with --sign-now" },
		[LG_ROLE_KEY_USED_ELSEWHERE] = { "it has stopped signing: its key is in use elsewhere",
						 "only one of the two may run: stop this node, or stop the other "
						 "and then restart this one" },
		[LG_ROLE_SIGNER_DOWN] = { "it cannot vote, as its signer is down: ",
					  "run the command of --signer by hand, as the node's user; the node keeps trying it" },
		[LG_ROLE_SIGNER_REFUSES] = { "its signer refuses ",
					     "let it fetch this height from a node that has it; see ledgerkit-operations(7)" },
		[LG_ROLE_STOPPED] = { .notice =
					      "it does not vote until its failed engine is replaced" },
	};
	enum lg_role role = driver->role;
	bool is_behind = health->state == LG_HEALTH_BEHIND;
	const char *detail = "";

	if (health->state == LG_HEALTH_HALTED)
		return;
	/* The end of the wait will not make it vote, unless the blocks to come elect it. */
	if ((role == LG_ROLE_IN_GRACE || role == LG_ROLE_CATCHING_UP) && !driver->is_validator)
		role = LG_ROLE_NO_VALIDATOR;
	if (role == LG_ROLE_NO_VALIDATOR && is_behind)
		detail = " at the height that it has reached";

	if (driver->role == LG_ROLE_PROMOTION_FAILED)
		detail = driver->promotion_failure;
	else if (driver->role == LG_ROLE_SIGNER_DOWN || driver->role == LG_ROLE_SIGNER_REFUSES)
		detail = driver->signer.reason;
	if (roles[role].notice != NULL)
		snprintf(health->notice, sizeof health->notice, "%s%s", roles[role].notice, detail);

	/* To vouch for a key is safe only where the node is known to have every block. */
	bool may_lack_blocks = is_behind || health->state == LG_HEALTH_ALONE;
	bool signer_is_starting = role == LG_ROLE_SIGNER_DOWN && driver->signer.failures == 0;

	if (!signer_is_starting && !(role == LG_ROLE_SITTING_OUT && may_lack_blocks))
		health->notice_remedy = roles[role].remedy;
}

void lg_health_judge(struct lg_health *health, const struct lg_node_report *report, uint64_t now_ms)
{
	const struct lg_driver_report *driver = &report->driver;
	/* A ledger that waits for its disk hears nobody, and that is not the others' fault. */
	uint64_t then_ms = report->published_ms;

	*health = (struct lg_health){ 0 };
	count_present(health, report, then_ms);
	if (!is_halted(health, report, now_ms) && !is_alone(health, report) &&
	    !is_behind(health, driver, then_ms) && !is_held_by_policy(health, report, then_ms) &&
	    !lacks_quorum(health, report, then_ms))
		diagnose(health, LG_HEALTH_CURRENT, NULL,
			 "at height %" PRId64 ", with %zu of %zu validators present%s",
			 driver->height, health->counts[LG_PRESENT], driver->validator_count,
			 health->counts[LG_AWAITED] > 0 ? " so far, and more heartbeats not yet due"
							: "");
	explain_role(health, driver);
}

void lg_node_status_read(struct lg_node_status *status, struct lg_published_report *published)
{
	lg_mutex_lock(&published->mutex);
	status->report = published->report;
	lg_mutex_unlock(&published->mutex);
	status->now_ms = lg_clock_ms();
	lg_health_judge(&status->health, &status->report, status->now_ms);
}

uint64_t lg_health_stalled_ms(struct lg_published_report *published)
{
	const struct lg_node_report *report = &published->report;
	uint64_t now_ms = lg_clock_ms(), stalled_ms = 0;

	lg_mutex_lock(&published->mutex);
	if (is_stalled(report, now_ms))
		stalled_ms = age(report->position.since_ms, now_ms);
	lg_mutex_unlock(&published->mutex);
	return stalled_ms;
}
