/* What the engine tells its caller: verdicts on messages, frames to send, and where it stands. */
#pragma once

#include "base/blob.h"
#include "wire/message.h"

enum lg_verdict {
	LG_VERDICT_NOTHING, /* a copy, another height, equivocation, or an altered proposal */
	LG_VERDICT_KEPT,    /* a ballot or proposal that was not held before, and is now */
	LG_VERDICT_DECIDED, /* it completed the height */
	LG_VERDICT_FORGED,  /* of this height, with a wrong signer or a bad signature */
	LG_VERDICT_REFUSED, /* a decision of this height that may not be committed */
};

enum lg_outgoing_kind {
	/* For every peer */
	LG_OUT_SIGNED,	  /* our ballot or proposal, for the first time */
	LG_OUT_RESENT,	  /* the same again */
	LG_OUT_ASSEMBLED, /* a decision that we put together from precommits */
	/* For a few peers, and never the sender of the message that caused it */
	LG_OUT_RELAYED,	 /* the ballot or proposal just kept, any certificate field emptied */
	LG_OUT_RECEIVED, /* the decision just committed */
};

struct lg_outgoing {
	enum lg_outgoing_kind kind;
	enum lg_message_kind message;
	int64_t height;
	struct lg_blob *frame; /* a whole consensus frame */
};

/* Two authentic messages of one signer for one slot or proposal view. */
struct lg_equivocation {
	struct lg_key signer;
	int64_t height;
	int32_t view;
	const struct lg_message *first, *second;
};

enum lg_step { LG_STEP_PROPOSE, LG_STEP_PREVOTE, LG_STEP_PRECOMMIT };

/* "propose", "prevote" or "precommit". */
const char *lg_step_name(enum lg_step step);

enum lg_cast { LG_CAST_NONE, LG_CAST_NIL, LG_CAST_BLOCK };

/* The view in progress. It points to nothing, so it can be copied to another thread. */
struct lg_round {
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
