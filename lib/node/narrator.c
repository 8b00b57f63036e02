#include "node/narrator.h"

#include <stdio.h>

#include "base/text.h"

#define LINES_AT_ONCE 10
#define LINE_INTERVAL_MS UINT64_C(60000)
#define FIRST_PROGRESS_MS 5000
#define MAX_NAMED 10

/* What to end the line with, or NULL if it must wait. The change is then met again later. */
static const char *take_turn(struct lg_topic *topic, uint64_t now_ms)
{
	bool was_held_back = topic->was_held_back;

	topic->was_held_back = topic->refilled_ms > now_ms + (LINES_AT_ONCE - 1) * LINE_INTERVAL_MS;
	if (topic->was_held_back)
		return NULL;
	topic->refilled_ms = LG_MAX(topic->refilled_ms, now_ms) + LINE_INTERVAL_MS;
	return was_held_back ? "; it changes often, so not each change is logged" : "";
}

static bool has_heard_quorum_since(const struct lg_node_report *report,
				   const struct lg_health *health, uint64_t since_ms)
{
	size_t heard = 0;

	for (size_t i = 0; i < report->driver.validator_count; i++)
		heard += health->presence[i] == LG_PRESENT &&
			 (report->heard_ms[i] >= since_ms ||
			  lg_key_equal(&report->validators[i], &report->driver.key));
	return heard >= health->quorum;
}

static void tell_health(struct lg_narrator *narrator, const struct lg_node_report *report,
			const struct lg_health *health, uint64_t now_ms)
{
	enum lg_health_state state = health->state;
	bool is_current = state == LG_HEALTH_CURRENT;
	bool was_lost = narrator->quorum_lost_ms != LG_NEVER;
	uint64_t since_ms = was_lost ? narrator->quorum_lost_ms : 0;
	bool has_quorum = is_current && has_heard_quorum_since(report, health, since_ms);
	/* A quorum may well go on without an observer that is alone. */
	bool is_lost =
		narrator->had_quorum && (state == LG_HEALTH_NO_QUORUM ||
					 (state == LG_HEALTH_ALONE && report->driver.is_validator));
	char news[64] = "";

	narrator->had_quorum |= has_quorum;
	/* After a loss, only hearing the validators again is good news. */
	if (state == narrator->state || (was_lost && is_current && !has_quorum))
		return;

	const char *ending = take_turn(&narrator->health_topic, now_ms);

	if (ending == NULL)
		return;
	if (is_lost && !was_lost) {
		snprintf(news, sizeof news, "the quorum is lost; ");
		narrator->quorum_lost_ms = now_ms;
	} else if (was_lost && has_quorum) {
		snprintf(news, sizeof news, "the quorum is back after %" PRIu64 " s; ",
			 (now_ms - narrator->quorum_lost_ms) / 1000);
		narrator->quorum_lost_ms = LG_NEVER;
	}
	narrator->state = state;
	lg_log(narrator->log, is_current || state == LG_HEALTH_BEHIND ? LG_INFO : LG_WARN,
	       "%shealth is now %s%s%s%s", news, lg_health_state_name(state),
	       health->reason_is_logged ? "" : ": ", health->reason_is_logged ? "" : health->reason,
	       ending);
}

/* The cause of each role has been logged where it arose. */
static void tell_role(struct lg_narrator *narrator, enum lg_role role, uint64_t now_ms)
{
	const char *ending =
		role != narrator->role ? take_turn(&narrator->role_topic, now_ms) : NULL;

	if (ending == NULL)
		return;
	lg_log(narrator->log, LG_INFO, "the role is now %s%s", lg_role_name(role), ending);
	narrator->role = role;
}

/* Names the keys that `others` lacks. */
static void put_extra(struct lg_buf *line, const char *verb, const struct lg_validators *keys,
		      const struct lg_validators *others)
{
	size_t extra = 0;

	for (size_t i = 0; i < keys->count; i++)
		if (!lg_validators_has(others, &keys->keys[i]) && extra++ < MAX_NAMED)
			lg_put_format(line, "; %s %s", verb, LG_HEX(keys->keys[i]));
	if (extra > MAX_NAMED)
		lg_put_format(line, "; %s %zu more", verb, extra - MAX_NAMED);
}

/* Outside a sync the list changes at most once a round, so this needs no other bound. */
static void tell_validators(struct lg_narrator *narrator, const struct lg_node_report *report)
{
	size_t count = report->driver.validator_count, size = count * sizeof(struct lg_key);

	if (count == narrator->validator_count &&
	    memcmp(report->validators, narrator->validators, size) == 0)
		return;
	if (narrator->validator_count > 0) {
		struct lg_validators *old =
			lg_validators_new(narrator->validators, narrator->validator_count);
		struct lg_validators *new = lg_validators_new(report->validators, count);
		struct lg_buf changes = { 0 };

		put_extra(&changes, "added", new, old);
		put_extra(&changes, "removed", old, new);
		lg_log(narrator->log, LG_INFO,
		       "at height %" PRId64 " the validators number %zu, and a quorum %zu%s",
		       report->driver.height, count, lg_validators_quorum(new),
		       lg_buf_text(&changes));
		lg_buf_free(&changes);
		lg_validators_free(old);
		lg_validators_free(new);
	}
	narrator->validator_count = count;
	memcpy(narrator->validators, report->validators, size);
}

/* The lines come ever further apart, up to a minute. */
static void tell_sync(struct lg_narrator *narrator, const struct lg_driver_report *driver,
		      uint64_t now_ms)
{
	uint64_t elapsed_ms = now_ms - narrator->sync_ms;
	int64_t gained = driver->height - narrator->sync_height;
	int64_t left = driver->best_height - driver->height;

	if (elapsed_ms < narrator->sync_interval_ms)
		return;
	if (narrator->sync_interval_ms > 0 && gained > 0 && left > 0) {
		double rate = (double)gained * 1000 / (double)elapsed_ms;

		lg_log(narrator->log, LG_INFO,
		       "syncing: at height %" PRId64 " of %" PRId64
		       ", %.1f blocks a second, about %.0f s left",
		       driver->height, driver->best_height, rate, (double)left / rate);
	}
	narrator->sync_ms = now_ms;
	narrator->sync_height = driver->height;
	narrator->sync_interval_ms =
		LG_MAX(lg_next_delay_ms(narrator->sync_interval_ms), FIRST_PROGRESS_MS);
}

void lg_narrate(struct lg_narrator *narrator, const struct lg_node_report *report,
		const struct lg_health *health, uint64_t now_ms)
{
	if (!report->has_ledger)
		return;
	if (!narrator->has_begun) {
		narrator->has_begun = true;
		narrator->state = LG_HEALTH_STATES;
		narrator->quorum_lost_ms = LG_NEVER;
		tell_validators(narrator, report);
		return;
	}
	tell_role(narrator, report->driver.role, now_ms);
	tell_health(narrator, report, health, now_ms);
	if (health->state == LG_HEALTH_BEHIND) {
		tell_sync(narrator, &report->driver, now_ms);
		return;
	}
	narrator->sync_interval_ms = 0;
	/* A sync may pass through many lists, of which only the last matters. */
	tell_validators(narrator, report);
}
