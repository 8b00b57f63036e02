/* What a validator must remember of a height across restarts, in upstream's layout. */
#pragma once

#include "chain/verifier.h"
#include "wire/message.h"

#define LG_NO_VIEW (-1)

enum lg_step { LG_STEP_PROPOSE, LG_STEP_PREVOTE, LG_STEP_PRECOMMIT };

/* "propose", "prevote" or "precommit". */
const char *lg_step_name(enum lg_step step);

/* A block that is locked or valid, and the view in which it became so. */
struct lg_marked_block {
	int32_t view; /* LG_NO_VIEW without a block */
	struct lg_block block;
};

/* It owns the array of messages. Their blocks, and the other two, point into borrowed bytes. */
struct lg_sign_state {
	size_t validator_count;
	int64_t height;
	bool running;
	int32_t view;
	enum lg_step step;
	int32_t next_view;
	struct lg_marked_block locked, valid;
	struct lg_message *messages; /* our proposals, then our ballots */
	size_t message_count;
};

void lg_sign_state_free(struct lg_sign_state *state);

/* The size above which no file is read, for a set of that many validators. */
uint64_t lg_sign_state_max_size(size_t validator_count);

/* Appends the whole file. */
void lg_put_sign_state(struct lg_buf *buf, const struct lg_sign_state *state);
/* Fails with LG_ECORRUPT, leaving nothing to free. It checks no signature. */
LG_MUST_USE bool lg_sign_state_decode(struct lg_span bytes, struct lg_sign_state *state,
				      struct lg_error *error);

/* Whether the node with this key can have come to this state. Fails with LG_ECORRUPT. */
LG_MUST_USE bool lg_sign_state_check(const struct lg_sign_state *state, const struct lg_key *key,
				     const struct lg_validators *validators,
				     const struct lg_verifier *verifier, struct lg_error *error);

/* Whether the state's view and lock account for its having signed this ballot or proposal. */
bool lg_sign_state_explains(const struct lg_sign_state *state, const struct lg_message *message);

/* Whether a ballot or proposal bears this key and its true signature. */
bool lg_message_is_signed_by(const struct lg_message *message, const struct lg_key *key,
			     const struct lg_verifier *verifier);
