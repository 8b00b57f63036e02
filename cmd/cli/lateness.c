#include "cli/lateness.h"

#include "base/memory.h"

/* Enough for every step of a dozen views of the largest network. Later messages are not timed. */
#define MAX_TIMED (36 * (size_t)LG_MAX_VALIDATORS)

enum step { PREVOTE = LG_PREVOTE, PRECOMMIT = LG_PRECOMMIT, PROPOSAL, ANY_STEP };

/* A validator of zeros stands for any. It has no padding. */
struct turn {
	struct lg_key validator;
	int32_t view, step;
};

struct cli_late {
	struct turn turn;
	int64_t ms;
};

static const char *const step_names[] = { "prevote", "precommit", "proposal" };

/* When the turn was first seen, which is now if it is new. */
static int64_t first_seen_ms(struct cli_lateness *lateness, struct turn turn, int64_t time_ms)
{
	const int64_t *first_ms = lg_map_get(&lateness->firsts, &turn);

	if (first_ms != NULL)
		return *first_ms;
	*(int64_t *)lg_map_put(&lateness->firsts, &turn) = time_ms;
	return time_ms;
}

static void add_late(struct cli_lateness *lateness, struct cli_late late)
{
	size_t at = 0;

	while (at < lateness->count &&
	       !lg_key_equal(&lateness->late[at].turn.validator, &late.turn.validator))
		at++;
	if (at < lateness->count && lateness->late[at].ms >= late.ms)
		return;
	lateness->count += at == lateness->count;
	LG_GROW(lateness->late, lateness->capacity, lateness->count);
	for (; at > 0 && lateness->late[at - 1].ms < late.ms; at--)
		lateness->late[at] = lateness->late[at - 1];
	lateness->late[at] = late;
}

void cli_lateness_note(struct cli_lateness *lateness, const struct lg_message *message,
		       int64_t time_ms)
{
	int32_t view = lg_message_view(message);
	int32_t step = message->kind == LG_PROPOSAL ? PROPOSAL : (int32_t)message->ballot.type;
	struct turn turn = { *lg_message_signer(message), view, step };

	if (lateness->firsts.key_size == 0)
		lateness->firsts = LG_MAP(struct turn, int64_t);
	if (lateness->firsts.count >= MAX_TIMED || lg_map_get(&lateness->firsts, &turn) != NULL)
		return;
	first_seen_ms(lateness, turn, time_ms);

	int64_t view_ms = first_seen_ms(lateness, (struct turn){ .view = view, ANY_STEP }, time_ms);
	int64_t step_ms = first_seen_ms(lateness, (struct turn){ .view = view, step }, time_ms);
	int64_t ms = time_ms - (step == PROPOSAL ? view_ms : step_ms);

	if (ms >= CLI_LATE_MS)
		add_late(lateness, (struct cli_late){ turn, ms });
}

void cli_lateness_free(struct cli_lateness *lateness)
{
	lg_map_free(&lateness->firsts);
	free(lateness->late);
	*lateness = (struct cli_lateness){ 0 };
}

void cli_put_lateness(struct lg_buf *out, struct cli_lateness *lateness)
{
	for (size_t i = 0; i < lateness->count; i++) {
		const struct cli_late *late = &lateness->late[i];

		lg_put_format(out, "  %s of view %" PRId32 " late by %" PRId64 " ms: %s\n",
			      step_names[late->turn.step], late->turn.view, late->ms,
			      LG_HEX(late->turn.validator));
	}
	lateness->count = 0;
}

void cli_json_lateness(struct lg_json *json, struct cli_lateness *lateness)
{
	lg_json_array(json, "late");
	for (size_t i = 0; i < lateness->count; i++) {
		const struct cli_late *late = &lateness->late[i];

		lg_json_object(json, NULL);
		lg_json_hex(json, "validator", LG_SPAN_OF(late->turn.validator));
		lg_json_string(json, "step", step_names[late->turn.step]);
		lg_json_int(json, "view", late->turn.view);
		lg_json_int(json, "millis", late->ms);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
	lateness->count = 0;
}
