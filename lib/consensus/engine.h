/*
 * Agrees on the block of one height. It touches no disk, clock or network: an event adds frames to
 * the outbox, and before any of them leaves the caller must save the sign state if it has unsaved
 * changes, and then commit the decision if there is one.
 */
#pragma once

#include "consensus/outbox.h"
#include "consensus/sign_state.h"
#include "wire/signer_frames.h"

/* Messages for views further ahead than this are not kept. */
#define LG_VIEW_WINDOW 32
#define LG_RESEND_CURRENT_MAX 6
#define LG_RESEND_OLDER_MAX 4

enum lg_verdict {
	LG_VERDICT_NOTHING, /* a copy, another height, equivocation, or an altered proposal */
	LG_VERDICT_KEPT,    /* a ballot or proposal that was not held before, and is now */
	LG_VERDICT_DECIDED, /* it completed the height */
	LG_VERDICT_FORGED,  /* of this height, with a wrong signer or a bad signature */
	LG_VERDICT_REFUSED, /* a decision of this height that may not be committed */
};

/* The four questions that the engine asks of the ledger. Embed it. A `clock` is the wall clock. */
struct lg_engine_host {
	bool (*has_work)(struct lg_engine_host *host, int64_t clock);
	/* Appends a new block for the view, if one is due. */
	bool (*build)(struct lg_engine_host *host, int32_t view, int64_t clock,
		      struct lg_buf *block);
	enum lg_rule (*check_proposed)(struct lg_engine_host *host, const struct lg_block *block,
				       int64_t clock);
	enum lg_rule (*check_certified)(struct lg_engine_host *host, const struct lg_block *block);
};

/* All that it points to is borrowed for the engine's life. */
struct lg_engine_setup {
	struct lg_engine_host *host;
	struct lg_outbox *outbox;
	const struct lg_verifier *verifier;
	const struct lg_validators *validators;
	int64_t height;
	const struct lg_signer *signer;	 /* NULL, or a key that is no validator's, only observes */
	const struct lg_key *remote_key; /* in its place: see lg_engine_request */
};

struct lg_engine;

/* At rest in view 0, until an event gives it cause to wake. */
struct lg_engine *lg_engine_new(const struct lg_engine_setup *setup, uint64_t now_ms);
/* Takes NULL too. */
void lg_engine_free(struct lg_engine *engine);

/* Events. None may follow the one that decides. */

/* As the first event, with a state of this height that has passed lg_sign_state_check. */
void lg_engine_restore(struct lg_engine *engine, const struct lg_sign_state *state,
		       struct lg_now now);
/* When the height starts, and whenever work may have come. */
void lg_engine_work(struct lg_engine *engine, struct lg_now now);
void lg_engine_tick(struct lg_engine *engine, struct lg_now now);
/* Runs the earliest timer, if its time has come. */
void lg_engine_timeout(struct lg_engine *engine, struct lg_now now);
/* `message` was decoded from `frame`, of which the engine may become an owner. */
enum lg_verdict lg_engine_message(struct lg_engine *engine, const struct lg_message *message,
				  struct lg_blob *frame, struct lg_now now);

/*
 * With a remote key the engine signs nothing itself. It goes on as if it had, and shows here the
 * first signature that it lacks, if there is one. That may be asked for only after a save, and may
 * come late or never. The request points into the engine.
 */
LG_MUST_USE bool lg_engine_request(const struct lg_engine *engine, struct lg_sign_request *request);

/* What a signer has signed, up to that view of that height. The signatures have been checked. */
struct lg_signer_answer {
	int64_t height;
	int32_t view;
	struct lg_message messages[LG_REFUSAL_MAX_BALLOTS];
	size_t count;
	const struct lg_message *refused; /* the request, if it is not among those; or NULL */
};

/* An event. The engine takes the messages as its own, and goes to that view if it is behind. */
void lg_engine_answer(struct lg_engine *engine, const struct lg_signer_answer *answer,
		      struct lg_now now);

/* The block with its certificate, or NULL. */
const struct lg_block *lg_engine_decision(const struct lg_engine *engine);
/* Of the earliest timer, or LG_NEVER. */
uint64_t lg_engine_deadline(const struct lg_engine *engine);
/* When it last woke, or LG_NEVER while it is at rest. */
uint64_t lg_engine_woke_ms(const struct lg_engine *engine);

/* Starting a view or a step is not worth a save until something is signed in it. */
bool lg_engine_is_unsaved(const struct lg_engine *engine);
/* Appends the sign state's file, which from then on counts as saved. */
void lg_engine_save(struct lg_engine *engine, struct lg_buf *file);
/* The messages that a save holds. The caller frees the array, which points into the engine. */
struct lg_message *lg_engine_own_messages(const struct lg_engine *engine, size_t *count);

bool lg_engine_signs(const struct lg_engine *engine);
/* From now on it only observes, and re-sends nothing. */
void lg_engine_stop_signing(struct lg_engine *engine);

bool lg_engine_holds(const struct lg_engine *engine, const struct lg_message *message);
/* The kept ballot of a validator, given by its place in the list, or NULL. */
const struct lg_ballot *lg_engine_ballot(const struct lg_engine *engine, enum lg_ballot_type type,
					 int32_t view, size_t validator);
/* Our messages of this view and the last. The frames are borrowed. */
size_t lg_engine_current(const struct lg_engine *engine,
			 struct lg_outgoing out[LG_RESEND_CURRENT_MAX]);

enum lg_cast { LG_CAST_NONE, LG_CAST_NIL, LG_CAST_BLOCK };

/* The view in progress. It points to nothing, so it can be copied to another thread. */
struct lg_position {
	int64_t height;
	int32_t view;
	enum lg_step step;
	bool running;		/* or at rest */
	uint64_t since_ms;	/* when it last woke or came to rest, or else reached the height */
	uint64_t view_since_ms; /* when this view began */
	int32_t locked_view;	/* -1 without a lock */
	struct lg_key proposer; /* of this view */
	bool has_proposal;	/* of this view */
	enum lg_rule refusal;	/* why we found that proposal's block unfit, if we did */
	size_t validator_count; /* the arrays are in the order of the validator list */
	size_t kept_ballots;	/* of all views */
	size_t kept_proposals;	/* of all views */
	uint8_t prevotes[LG_MAX_VALIDATORS];   /* each an enum lg_cast */
	uint8_t precommits[LG_MAX_VALIDATORS]; /* likewise */
};

void lg_engine_position(const struct lg_engine *engine, struct lg_position *position);

/* How long the timer named after `step` runs in a view. */
uint64_t lg_timeout_ms(enum lg_step step, int32_t view);
