#include "node/clock_watch.h"

#include <stdlib.h>

#include "base/text.h"

#define LEAST_STEP_MS 5000
#define COMPLAINT_INTERVAL_MS 60000

static void note_step(struct lg_clock_watch *watch, struct lg_now now, struct lg_log *log)
{
	int64_t step_ms = now.wall_ms - watch->last.wall_ms - (int64_t)(now.ms - watch->last.ms);

	if (watch->last.ms != 0 && llabs(step_ms) >= LEAST_STEP_MS)
		lg_log(log, LG_WARN, "the wall clock stepped %s by %lld s",
		       step_ms > 0 ? "forward" : "back", (llabs(step_ms) + 500) / 1000);
	watch->last = now;
}

void lg_clock_watch(struct lg_clock_watch *watch, const struct lg_node_snapshot *snapshot,
		    struct lg_now now, struct lg_log *log)
{
	bool tip_is_ahead = snapshot->driver.tip_time > now.wall_ms + LG_BLOCK_MAX_AHEAD_MS;

	note_step(watch, now, log);
	if (tip_is_ahead && !watch->tip_was_ahead)
		lg_log(log, LG_WARN,
		       "the tip is dated %" PRId64 " s ahead of the wall clock, so this node can "
		       "vote for no block until its clock is set or has caught up",
		       (snapshot->driver.tip_time - now.wall_ms) / 1000);
	watch->tip_was_ahead = tip_is_ahead;
	if (!tip_is_ahead && snapshot->has_round &&
	    snapshot->round.refusal == LG_RULE_BLOCK_FUTURE &&
	    now.ms >= watch->complains_after_ms) {
		lg_log(log, LG_WARN,
		       "validator %s dates its proposal in the future: its clock or ours is wrong",
		       LG_HEX_SHORT(snapshot->round.proposer));
		watch->complains_after_ms = now.ms + COMPLAINT_INTERVAL_MS;
	}
}
