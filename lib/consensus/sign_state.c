/* The bytes of sign.state, and the checks that a state must pass before it is taken up. */
#include "consensus/sign_state.h"

#include "base/memory.h"
#include "wire/signing.h"

#define MAGIC "UGSS"
#define VERSION 2
#define HEADER_SIZE 13
#define BALLOT_MESSAGE_SIZE (1 + LG_BALLOT_SIZE)

/* The size limit leaves room for this many views, and is made of these parts. */
#define LIMIT_VIEWS 4097
#define IDLE_FILE_SIZE 113
#define PROPOSAL_OVERHEAD 119

const char *lg_step_name(enum lg_step step)
{
	static const char *const names[] = { "propose", "prevote", "precommit" };

	return names[step];
}

void lg_sign_state_free(struct lg_sign_state *state)
{
	free(state->messages);
	state->messages = NULL;
	state->message_count = 0;
}

uint64_t lg_sign_state_max_size(size_t validator_count)
{
	uint64_t turns = (LIMIT_VIEWS + validator_count - 1) / validator_count;
	uint64_t proposal =
		PROPOSAL_OVERHEAD + LG_BLOCK_MAX_SIZE + LG_BALLOT_SIZE * validator_count;

	return IDLE_FILE_SIZE + 2 * (LG_BLOCK_MAX_SIZE + 4) + turns * proposal +
	       2 * LIMIT_VIEWS * BALLOT_MESSAGE_SIZE;
}

static void put_marked(struct lg_buf *buf, const struct lg_marked_block *marked)
{
	lg_put_u8(buf, marked->view >= 0);
	if (marked->view >= 0) {
		size_t begun = lg_length_begin(buf);

		lg_put_block(buf, &marked->block);
		lg_length_end(buf, begun);
	}
	lg_put_i32(buf, marked->view);
}

static void put_messages(struct lg_buf *buf, const struct lg_sign_state *state,
			 enum lg_message_kind kind)
{
	uint32_t count = 0;

	for (size_t i = 0; i < state->message_count; i++)
		count += state->messages[i].kind == kind;
	lg_put_u32(buf, count);
	for (size_t i = 0; i < state->message_count; i++)
		if (state->messages[i].kind == kind)
			lg_put_message(buf, &state->messages[i]);
}

void lg_put_sign_state(struct lg_buf *buf, const struct lg_sign_state *state)
{
	size_t start = buf->len;

	lg_put_text(buf, MAGIC);
	lg_put_u8(buf, VERSION);
	lg_put_u32(buf, (uint32_t)state->validator_count);

	size_t payload = lg_length_begin(buf);

	lg_put_i64(buf, state->height);
	lg_put_u8(buf, state->running);
	lg_put_i32(buf, state->view);
	lg_put_u8(buf, (uint8_t)state->step);
	lg_put_i32(buf, state->next_view);
	put_marked(buf, &state->locked);
	put_marked(buf, &state->valid);
	put_messages(buf, state, LG_PROPOSAL);
	put_messages(buf, state, LG_BALLOT);
	lg_length_end(buf, payload);

	struct lg_hash checksum = lg_hash_of(lg_span_after(lg_buf_span(buf), start));

	lg_put_span(buf, LG_SPAN_OF(checksum));
}

static bool is_damaged(struct lg_error *error, const char *how)
{
	return lg_fail(error, LG_ECORRUPT, "the sign state is damaged: %s", how);
}

/* Leaves `reader` with just the payload. */
static bool unwrap(struct lg_reader *reader, struct lg_sign_state *state, struct lg_error *error)
{
	struct lg_span file = reader->rest;

	if (!lg_span_equal(lg_read_span(reader, strlen(MAGIC)), lg_span_text(MAGIC)))
		return is_damaged(error, "it does not start with " MAGIC);

	uint8_t version = lg_read_u8(reader);

	if (version != VERSION)
		return lg_fail(error, LG_ECORRUPT, "the sign state is of version %u, not %u",
			       version, VERSION);
	state->validator_count = lg_read_u32(reader);

	struct lg_span payload = lg_read_span(reader, lg_read_u32(reader));

	if (reader->ran_out || reader->rest.len != sizeof(struct lg_hash))
		return is_damaged(error, "its size is not the one that it states");

	struct lg_hash checksum = lg_hash_of((struct lg_span){ file.p, HEADER_SIZE + payload.len });

	if (!lg_span_equal(reader->rest, LG_SPAN_OF(checksum)))
		return is_damaged(error, "its checksum is wrong");
	if (state->validator_count < 1 || state->validator_count > LG_MAX_VALIDATORS ||
	    file.len > lg_sign_state_max_size(state->validator_count))
		return is_damaged(error, "its size or number of validators is out of range");
	reader->rest = payload;
	return true;
}

static bool read_position(struct lg_reader *reader, struct lg_sign_state *state)
{
	state->height = lg_read_i64(reader);

	uint8_t running = lg_read_u8(reader);

	state->running = running == 1;
	state->view = lg_read_i32(reader);
	state->step = lg_read_u8(reader);
	state->next_view = lg_read_i32(reader);
	return state->height >= 0 && running <= 1 && state->view >= 0 &&
	       state->step <= LG_STEP_PRECOMMIT && state->next_view >= 0;
}

static bool read_marked(struct lg_reader *reader, const struct lg_sign_state *state,
			struct lg_marked_block *marked)
{
	uint8_t present = lg_read_u8(reader);

	if (present == 1 &&
	    lg_block_decode(lg_read_span(reader, lg_read_u32(reader)), &marked->block) != LG_VALID)
		return false;
	marked->view = lg_read_i32(reader);
	if (present != 1)
		return present == 0 && marked->view == -1;
	return marked->block.header.height == state->height && marked->view >= 0 &&
	       marked->view <= state->view;
}

static bool share_a_slot(const struct lg_message *a, const struct lg_message *b)
{
	return a->kind == b->kind && lg_message_view(a) == lg_message_view(b) &&
	       (a->kind == LG_PROPOSAL || a->ballot.type == b->ballot.type);
}

static bool belongs(const struct lg_sign_state *state, const struct lg_message *message)
{
	if (lg_message_height(message) != state->height || lg_message_view(message) > state->view)
		return false;
	if (message->kind == LG_PROPOSAL && message->proposal.proof_count > state->validator_count)
		return false;
	for (size_t i = 0; i < state->message_count; i++)
		if (share_a_slot(&state->messages[i], message))
			return false;
	return true;
}

/* That no two share a slot also keeps their count within what the view allows. */
static bool read_messages(struct lg_reader *reader, struct lg_sign_state *state,
			  enum lg_message_kind kind)
{
	uint32_t count = lg_read_u32(reader);

	if (count > reader->rest.len / BALLOT_MESSAGE_SIZE)
		return false;
	state->messages =
		lg_realloc(state->messages, state->message_count + count, sizeof *state->messages);
	for (uint32_t i = 0; i < count; i++) {
		struct lg_message *message = &state->messages[state->message_count];

		if (lg_message_read(reader, message) != LG_VALID || message->kind != kind ||
		    !belongs(state, message))
			return false;
		state->message_count++;
	}
	return true;
}

static bool read_payload(struct lg_reader *reader, struct lg_sign_state *state,
			 struct lg_error *error)
{
	if (!read_position(reader, state))
		return is_damaged(error, "its height, view or step is out of range");
	if (!read_marked(reader, state, &state->locked) ||
	    !read_marked(reader, state, &state->valid))
		return is_damaged(error, "its locked or valid block is malformed");
	if (!read_messages(reader, state, LG_PROPOSAL) || !read_messages(reader, state, LG_BALLOT))
		return is_damaged(error, "a message is malformed, repeated or out of place");
	if (reader->ran_out || reader->rest.len > 0)
		return is_damaged(error, "its fields do not fill it exactly");
	return true;
}

bool lg_sign_state_decode(struct lg_span bytes, struct lg_sign_state *state, struct lg_error *error)
{
	struct lg_reader reader = { .rest = bytes };

	*state = (struct lg_sign_state){ 0 };
	if (unwrap(&reader, state, error) && read_payload(&reader, state, error))
		return true;
	lg_sign_state_free(state);
	return false;
}

static bool lock_covers(const struct lg_marked_block *locked, const struct lg_ballot *ballot)
{
	if (ballot->type == LG_PREVOTE || lg_hash_is_zero(&ballot->block_hash))
		return true;
	return locked->view > ballot->view ||
	       (locked->view == ballot->view &&
		lg_hash_equal(&locked->block.hash, &ballot->block_hash));
}

bool lg_sign_state_explains(const struct lg_sign_state *state, const struct lg_message *message)
{
	int32_t view = lg_message_view(message);

	if (view > state->view || (view >= state->next_view && state->view < INT32_MAX))
		return false;
	return message->kind == LG_PROPOSAL || lock_covers(&state->locked, &message->ballot);
}

bool lg_message_is_signed_by(const struct lg_message *message, const struct lg_key *key,
			     const struct lg_verifier *verifier)
{
	if (!lg_key_equal(lg_message_signer(message), key))
		return false;

	struct lg_signed item =
		message->kind == LG_BALLOT
			? lg_ballot_signed(&message->ballot, &verifier->chain_id)
			: lg_proposal_signed(&message->proposal, &verifier->chain_id);

	return lg_sigcache_verify(verifier->cache, &item);
}

static bool may_sign(const struct lg_message *message, const struct lg_key *key,
		     const struct lg_validators *validators)
{
	if (message->kind == LG_BALLOT)
		return lg_validators_has(validators, key);
	return lg_key_equal(key, lg_validators_proposer(validators, message->proposal.height,
							message->proposal.view));
}

bool lg_sign_state_check(const struct lg_sign_state *state, const struct lg_key *key,
			 const struct lg_validators *validators, const struct lg_verifier *verifier,
			 struct lg_error *error)
{
	if (state->next_view < state->view)
		return is_damaged(error, "its next view lies behind its view");
	for (size_t i = 0; i < state->message_count; i++) {
		const struct lg_message *message = &state->messages[i];

		if (!lg_message_is_signed_by(message, key, verifier))
			return lg_fail(
				error, LG_ECORRUPT,
				"the sign state was made with another key, or for another chain");
		if (!may_sign(message, key, validators))
			return is_damaged(error, "it holds a message that this key may not sign");
		if (!lg_sign_state_explains(state, message))
			return is_damaged(error,
					  "it holds a message that its view or lock rules out");
	}
	return true;
}
