/* For lib/consensus alone: what an engine holds, and the procedures that its files share. */
#pragma once

#include "consensus/engine.h"
#include "consensus/views.h"

#define LG_STEPS 3
#define LG_NO_VIEW (-1)

struct lg_engine {
	struct lg_engine_setup setup;
	size_t quorum;
	int own_index; /* our place among the validators, or -1 */
	bool key_in_use_elsewhere;
	struct lg_now now; /* of the event in hand */

	/* With our own messages, these make up the sign state. */
	bool running;
	int32_t view;
	enum lg_step step;
	int32_t next_view; /* the one to start on waking */
	struct lg_marked_block locked, valid;
	bool unsaved;

	struct lg_views views;
	struct lg_framed restored[2]; /* a locked and a valid block that no kept proposal holds */
	/* By validator, the highest view of any message, and of a ballot; or LG_NO_VIEW. */
	int32_t *reached, *voted;

	/* Of the current view. A timer is armed once, and named after a step. */
	bool saw_prevote_quorum;
	bool armed[LG_STEPS];
	uint64_t deadlines[LG_STEPS];

	uint64_t next_lone_wake_ms;
	uint64_t resend_before_ms; /* at rest */
	size_t resend_cursor;
	uint64_t since_ms, view_since_ms;

	struct lg_framed decision;
};

/* engine.c */

struct lg_view *lg_engine_this_view(struct lg_engine *engine);
const struct lg_key *lg_engine_proposer(const struct lg_engine *engine, int32_t view);
bool lg_engine_verifies(const struct lg_engine *engine, struct lg_signed item);
void lg_engine_arm(struct lg_engine *engine, enum lg_step timer);
void lg_engine_start_view(struct lg_engine *engine, int32_t view);
/* For a node at rest: wakes it, and says so, if the others give it cause. */
bool lg_engine_follow_peers(struct lg_engine *engine);
/* Wakes or proposes if the ledger has work, and says whether it did either. */
bool lg_engine_take_up_work(struct lg_engine *engine);

/* intake.c */

/* Each fills an empty slot. The engine takes over the proposal's frame. */
void lg_engine_keep_ballot(struct lg_engine *engine, size_t validator,
			   const struct lg_ballot *ballot);
void lg_engine_keep_proposal(struct lg_engine *engine, size_t validator, struct lg_framed proposal);

/* rules.c */

/* Fires rules until none applies. */
void lg_engine_settle(struct lg_engine *engine);

/* speak.c */

bool lg_engine_may_propose(struct lg_engine *engine);
void lg_engine_propose(struct lg_engine *engine);
/* For the block, or with NULL for nil. */
void lg_engine_vote(struct lg_engine *engine, enum lg_ballot_type type,
		    const struct lg_block *block);

/* recall.c */

void lg_engine_open_resend_window(struct lg_engine *engine);
void lg_engine_resend(struct lg_engine *engine);
/* Whether a save would hold this message of ours. One adopted from the network may not fit. */
bool lg_engine_would_save(const struct lg_engine *engine, const struct lg_message *message);
