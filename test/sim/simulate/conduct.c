/* Checks every message that an honest node signs, as it leaves the node. */
#include "base/memory.h"
#include "base/text.h"
#include "consensus/engine.h"
#include "consensus/sign_guard.h"
#include "sim/simulate/run.h"
#include "wire/signing.h"

#define PROPOSALS 2 /* beside the two types of ballot */
#define MOST_RESENT 10

struct slot {
	int64_t height;
	int32_t view;
	uint16_t type, seat;
};

void conduct_init(struct run *run)
{
	run->signed_slots = LG_MAP(struct slot, struct lg_hash);
}

static bool load_durable_state(const struct seat *seat, struct lg_span *bytes,
			       struct lg_sign_state *state)
{
	char *path = path_in_directory(seat, LG_SIGN_FILE);
	bool exists = lg_sim_disk_durable(seat->node.disk, path, bytes);
	struct lg_error error;

	free(path);
	return exists && lg_sign_state_decode(*bytes, state, &error);
}

static const struct lg_signature *signature_of(const struct lg_message *message)
{
	return message->kind == LG_BALLOT ? &message->ballot.signature
					  : &message->proposal.signature;
}

static bool is_durable(const struct seat *seat, const struct lg_message *message)
{
	struct lg_sign_state state;
	struct lg_span bytes;
	bool found = false;

	if (lg_message_height(message) <= seat->durable_height)
		return true;
	if (!load_durable_state(seat, &bytes, &state))
		return false;
	for (size_t i = 0; i < state.message_count; i++)
		found |= memcmp(signature_of(&state.messages[i]), signature_of(message),
				sizeof(struct lg_signature)) == 0;
	lg_sign_state_free(&state);
	return found;
}

/* The adversary may have voted for anything, and `voter` for what it has not yet sent. */
static bool may_have_quorum(const struct seat *voter, struct slot slot, const struct lg_hash *hash)
{
	const struct run *run = voter->run;
	const struct lg_validators *validators = lg_chain_validators_at(run->referee, slot.height);
	size_t prevotes = 0;

	slot.type = LG_PREVOTE;
	FOR_EACH_SEAT (seat, run) {
		slot.seat = (uint16_t)(seat - run->seats);

		const struct lg_hash *cast = lg_map_get(&run->signed_slots, &slot);

		prevotes += seat->is_byzantine ||
			    (cast != NULL ? lg_hash_equal(cast, hash) : seat == voter);
	}
	return validators == NULL || 3 * prevotes > 2 * validators->count;
}

static void check_lock(struct seat *seat, struct slot slot, const struct lg_hash *hash)
{
	bool was_released = false;
	int32_t view = slot.view;

	slot.type = LG_PRECOMMIT;
	while (--slot.view >= 0) {
		const struct lg_hash *locked = lg_map_get(&seat->run->signed_slots, &slot);

		was_released |= may_have_quorum(seat, slot, hash);
		if (locked == NULL || lg_hash_is_zero(locked))
			continue;
		if (!lg_hash_equal(locked, hash) && !was_released)
			fail(seat->run,
			     "S4: %s was locked on %s in view %d, yet prevoted %s in view %d",
			     seat->node.party.name, LG_HEX_SHORT(*locked), slot.view,
			     LG_HEX_SHORT(*hash), view);
		return;
	}
}

static struct slot slot_of(const struct seat *seat, const struct lg_message *message)
{
	bool is_ballot = message->kind == LG_BALLOT;

	return (struct slot){ lg_message_height(message),
			      is_ballot ? message->ballot.view : message->proposal.view,
			      is_ballot ? (uint16_t)message->ballot.type : PROPOSALS,
			      (uint16_t)(seat - seat->run->seats) };
}

static void check_new(struct seat *seat, const struct lg_message *message,
		      const struct lg_hash *hash)
{
	struct run *run = seat->run;
	struct slot slot = slot_of(seat, message);
	const char *name = seat->node.party.name;

	tell(run, name, "sends a %s for %s, height %" PRId64 " view %d", lg_message_name(message),
	     lg_hash_is_zero(hash) ? "nil" : LG_HEX_SHORT(*hash), slot.height, slot.view);
	if (!is_durable(seat, message))
		fail(run, "S3: %s sent a %s that a power cut would make it forget", name,
		     lg_message_name(message));
	if (slot.type == LG_PREVOTE && !lg_hash_is_zero(hash))
		check_lock(seat, slot, hash);
	if (slot.type == LG_PRECOMMIT && !lg_hash_is_zero(hash) &&
	    !may_have_quorum(seat, slot, hash))
		fail(run, "S4: %s precommitted %s, which had no quorum of prevotes", name,
		     LG_HEX_SHORT(*hash));
	adversary_observe(run, seat, message);
}

static void count_resend(struct seat *seat, const struct lg_end *end)
{
	uint64_t now_ms = seat->run->world->now_ms;

	if (seat->resend_ms != now_ms || seat->resend_end != end)
		seat->resend_count = 0;
	seat->resend_ms = now_ms;
	seat->resend_end = end;
	/* What the tick goes on to sign looks like a copy to all but the first peer. */
	if (++seat->resend_count > MOST_RESENT + 3 && seat->run->counts_resends)
		fail(seat->run, "L4: %s sent %zu messages again at once", seat->node.party.name,
		     seat->resend_count);
}

static void observe_own(struct seat *seat, const struct lg_end *end,
			const struct lg_message *message)
{
	struct slot slot = slot_of(seat, message);
	const struct lg_hash *hash = message->kind == LG_BALLOT ? &message->ballot.block_hash
								: &message->proposal.block.hash;
	const struct lg_hash *known = lg_map_get(&seat->run->signed_slots, &slot);

	if (known == NULL) {
		*(struct lg_hash *)lg_map_put(&seat->run->signed_slots, &slot) = *hash;
		check_new(seat, message, hash);
	} else if (lg_hash_equal(known, hash)) {
		count_resend(seat, end);
	} else {
		fail(seat->run, "S2: %s signed two %ss for height %" PRId64 " view %d",
		     seat->node.party.name, lg_message_name(message), slot.height, slot.view);
	}
}

void conduct_observe(struct seat *sender, const struct lg_end *end,
		     const struct lg_message *message)
{
	const struct lg_key *own = &sender->signer.key;

	if (message->kind == LG_BALLOT && lg_key_equal(&message->ballot.validator, own))
		observe_own(sender, end, message);
	if (message->kind != LG_PROPOSAL || !lg_key_equal(&message->proposal.sender, own))
		return;
	observe_own(sender, end, message);
	for (size_t i = 0; i < message->proposal.proof_count; i++) {
		struct lg_message proof = { LG_BALLOT,
					    .ballot = lg_proof_ballot(&message->proposal, i) };

		if (lg_key_equal(&proof.ballot.validator, own))
			observe_own(sender, NULL, &proof);
	}
}

/* S6, with an engine of its own that has no work and finds every block good. */

static bool has_no_work(struct lg_engine_host *host, int64_t clock)
{
	(void)host, (void)clock;
	return false;
}

static enum lg_rule passes_proposed(struct lg_engine_host *host, const struct lg_block *block,
				    int64_t clock)
{
	(void)host, (void)block, (void)clock;
	return LG_VALID;
}

static enum lg_rule passes_certified(struct lg_engine_host *host, const struct lg_block *block)
{
	return passes_proposed(host, block, 0);
}

void conduct_check_restore(struct seat *seat)
{
	struct lg_engine_host host = { .has_work = has_no_work,
				       .check_proposed = passes_proposed,
				       .check_certified = passes_certified };
	struct lg_outbox outbox = { 0 };
	struct lg_buf saved = { 0 };
	struct lg_sign_state state;
	struct lg_span bytes;

	if (!load_durable_state(seat, &bytes, &state))
		return;

	struct lg_engine_setup setup = { &host,
					 &outbox,
					 lg_chain_verifier(seat->run->referee),
					 lg_chain_validators_at(seat->run->referee, state.height),
					 state.height,
					 &seat->signer };
	struct lg_engine *engine = setup.validators != NULL ? lg_engine_new(&setup, 0) : NULL;

	if (engine != NULL)
		lg_engine_restore(engine, &state, (struct lg_now){ 0 });
	if (engine != NULL && !lg_engine_is_unsaved(engine) && lg_engine_decision(engine) == NULL) {
		lg_engine_save(engine, &saved);
		if (!lg_span_equal(lg_buf_span(&saved), bytes))
			fail(seat->run,
			     "S6: the sign state of %s changes when it is restored and saved",
			     seat->node.party.name);
	}
	lg_engine_free(engine);
	lg_outbox_free(&outbox);
	lg_buf_free(&saved);
	lg_sign_state_free(&state);
}
