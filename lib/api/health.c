#include "api/health.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "chain/validators.h"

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

/* An observer runs a height for whatever waits in its pool, so only ballots show a real one. */
static bool is_stalled(const struct lg_node_report *report, uint64_t now_ms)
{
	const struct lg_position *position = &report->position;

	return report->has_position && position->running &&
	       age(position->since_ms, now_ms) > STALL_MS &&
	       (position->kept_ballots > 0 || report->driver.is_validator);
}

uint64_t lg_health_stalled_ms(const struct lg_node_report *report, uint64_t now_ms)
{
	return is_stalled(report, now_ms) ? age(report->position.since_ms, now_ms) : 0;
}

static void count_present(struct lg_health *health, const struct lg_node_report *report,
			  uint64_t heartbeat_ms, uint64_t now_ms)
{
	struct lg_validators validators = { .count = report->driver.validator_count };
	uint64_t window_ms = MISSED_HEARTBEATS * heartbeat_ms + HEARTBEAT_SLACK_MS;
	bool stalled = is_stalled(report, now_ms);

	/* Every validator that runs has sent something since a stalled height began. */
	if (stalled)
		window_ms = LG_MIN(window_ms, age(report->position.since_ms, now_ms));
	health->quorum = lg_validators_quorum(&validators);
	for (size_t i = 0; i < validators.count; i++) {
		uint64_t heard_ms = report->heard_ms[i];

		health->present[i] = heard_ms != LG_NEVER && age(heard_ms, now_ms) <= window_ms;
		health->present_count += health->present[i];
	}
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

static bool is_alone(struct lg_health *health, const struct lg_driver_report *driver)
{
	bool needs_no_one = driver->validator_count == 1 && driver->is_validator;

	return driver->peers == 0 && !needs_no_one &&
	       diagnose(health, LG_HEALTH_ALONE,
			"check that the other nodes run and that UDP reaches them (ledger-probe), "
			"or name one with ledger-ctl peer-add",
			"no peer of this chain is connected");
}

static bool is_behind(struct lg_health *health, const struct lg_driver_report *driver,
		      uint64_t now_ms)
{
	int64_t lag = driver->best_height - driver->height;

	return (lag > LAG_BLOCKS || (lag > 0 && age(driver->tip_since_ms, now_ms) > LAG_MS)) &&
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
	const struct lg_refusal *refusal = &report->driver.refusal;

	if (refusal->rule == LG_VALID || !report->has_position ||
	    age(report->driver.refused_since_ms, now_ms) < REFUSAL_MS)
		return false;

	uint64_t view_ms = STALL_MS + 2 * lg_timeout_ms(LG_STEP_PROPOSE, position->view);

	return (position->running || age(position->since_ms, now_ms) < view_ms) &&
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
	bool stalled = is_stalled(report, now_ms);

	if (health->present_count < health->quorum)
		return diagnose(health, LG_HEALTH_NO_QUORUM,
				"start the missing validators, or run ledger-ctl why on each",
				"%zu of %zu validators have been heard lately, and %zu are needed",
				health->present_count, report->driver.validator_count,
				health->quorum);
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
		       "compare the validators' policy files and clocks, and run ledger-ctl why on each",
		       "no quorum has voted for a block of height %" PRId64 " in %" PRIu64 " s",
		       position->height, age(position->since_ms, now_ms) / 1000);
}

static void explain_role(struct lg_health *health, const struct lg_driver_report *driver)
{
	static const struct {
		const char *notice, *remedy;
	} roles[LG_ROLE_STOPPED + 1] = {
		[LG_ROLE_IN_GRACE] = { .notice =
					       "it does not vote until its grace period is over" },
		[LG_ROLE_CATCHING_UP] = { .notice = "it does not vote until it has caught up" },
		[LG_ROLE_PROMOTION_FAILED] = { "it cannot start to vote: ",
					       "see SIGN STATE in ledgerkit-operations(7)" },
		[LG_ROLE_NO_VALIDATOR] = { .notice =
						   "it does not vote, as its key is not a validator's" },
		[LG_ROLE_SITTING_OUT] = { "it sits out this height: its key is in doubt, as it has "
					  "signed what the sign state does not hold",
					  "if the network waits for it, make sure that the key runs "
					  "nowhere else, and restart this node once with --sign-now" },
		[LG_ROLE_KEY_USED_ELSEWHERE] = { "it has stopped signing: its key is in use elsewhere",
						 "stop the other node, and then restart this one" },
		[LG_ROLE_SIGNER_DOWN] = { "it cannot vote, as its signer is down: ",
					  "run the command of --signer by hand, as the node's user; the node keeps trying it" },
		[LG_ROLE_SIGNER_REFUSES] = { "its signer refuses ",
					     "let it fetch this height from a node that has it; see ledgerkit-operations(7)" },
	};
	const char *detail = "";

	if (driver->role == LG_ROLE_PROMOTION_FAILED)
		detail = driver->promotion_failure;
	else if (driver->role == LG_ROLE_SIGNER_DOWN || driver->role == LG_ROLE_SIGNER_REFUSES)
		detail = driver->signer.reason;
	if (roles[driver->role].notice != NULL)
		snprintf(health->notice, sizeof health->notice, "%s%s", roles[driver->role].notice,
			 detail);
	health->notice_remedy = roles[driver->role].remedy;
}

void lg_health_judge(struct lg_health *health, const struct lg_node_report *report,
		     uint64_t heartbeat_ms, uint64_t now_ms)
{
	const struct lg_driver_report *driver = &report->driver;

	*health = (struct lg_health){ 0 };
	count_present(health, report, heartbeat_ms, now_ms);
	explain_role(health, driver);
	if (!is_halted(health, report, now_ms) && !is_alone(health, driver) &&
	    !is_behind(health, driver, now_ms) && !is_held_by_policy(health, report, now_ms) &&
	    !lacks_quorum(health, report, now_ms))
		diagnose(health, LG_HEALTH_CURRENT, NULL,
			 "at height %" PRId64 ", with %zu of %zu validators present",
			 driver->height, health->present_count, driver->validator_count);
}
