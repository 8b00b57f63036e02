/*
 * Checks all that honest nodes sign, as they sign it and as it leaves them.
 *
 * A node whose sign state was lost or replaced has forgotten signatures. Once it has been shown one
 * of them, in its log or by a peer, it is in doubt, and to sign is a failure (S8). But nothing may
 * have shown it one, or it may have sat out an old height that it took for the one in progress, or
 * its operator may have vouched for it. If it then signs at a height where it has forgotten a
 * signature, its key is *excused* at that height alone, and counts there as a hostile one. A key
 * that is with a signer is never excused.
 */
#include "sim/simulate/signatures.h"

#include "base/memory.h"
#include "base/text.h"
#include "consensus/sign_guard.h"
#include "sim/simulate/cheap_crypto.h"
#include "wire/signing.h"

#define PROPOSALS 2 /* beside the two types of ballot */
#define MAX_RESENT 10

static struct run *watched_run;

static uint16_t index_of(const struct run *run, const struct validator *validator)
{
	return (uint16_t)(validator - run->validators);
}

static bool bears_own_key(const struct node *node, const struct lg_message *message)
{
	return message->kind != LG_DECISION &&
	       lg_key_equal(message->kind == LG_BALLOT ? &message->ballot.validator
						       : &message->proposal.sender,
			    &node->signer.key);
}

static struct signature signature_of(const struct node *node, const struct lg_message *message)
{
	const struct lg_ballot *ballot = &message->ballot;
	const struct lg_proposal *proposal = &message->proposal;
	uint16_t validator = index_of(node->run, node->validator);

	if (message->kind == LG_BALLOT)
		return (struct signature){ { ballot->height, ballot->view, (uint16_t)ballot->type,
					     validator },
					   .hash = ballot->block_hash };
	return (struct signature){ { proposal->height, proposal->view, PROPOSALS, validator },
				   .hash = proposal->block.hash };
}

/* What a node can know */

/* NULL if no node has made it. */
static struct signature *find(const struct validator *validator, const struct signature *wanted)
{
	for (size_t i = validator->signature_count; i-- > 0;) {
		struct signature *signature = &validator->signatures[i];

		if (memcmp(&signature->slot, &wanted->slot, sizeof wanted->slot) == 0 &&
		    lg_hash_equal(&signature->hash, &wanted->hash))
			return signature;
	}
	return NULL;
}

static bool may_have_forgotten(const struct node *node)
{
	return node->kind != NODE_TWIN && node->validator->memories > 1;
}

static bool is_unknown(const struct node *node, const struct signature *wanted)
{
	const struct signature *made = find(node->validator, wanted);

	return made != NULL && (made->known_by & node->memory.bit) == 0;
}

/* An unknown signature is no cause for doubt once the node has got past its height. */
static bool gives_doubt(const struct node *node, const struct signature *signature)
{
	return signature->slot.height > node->memory.settled_height &&
	       signature->slot.height >= node->memory.signed_height && is_unknown(node, signature);
}

/* True if it holds a signature that the node knows as its own. */
static bool review_certificate(struct node *node, const struct lg_certificate *certificate,
			       int64_t height, const struct lg_hash *hash)
{
	for (size_t i = 0; i < certificate->count; i++) {
		struct lg_message message = { LG_BALLOT, .ballot = lg_certificate_ballot(
								 certificate, i, height, hash) };
		struct signature precommit = signature_of(node, &message);

		if (!bears_own_key(node, &message))
			continue;
		/* Whoever made it may have seen the block decided, and gone on to the next. */
		if (gives_doubt(node, &precommit))
			node->memory.doubt_from_log =
				LG_MAX(node->memory.doubt_from_log, height + 1);
		return !is_unknown(node, &precommit);
	}
	return false;
}

static void settle(struct memory *memory, int64_t height)
{
	memory->settled_height = LG_MAX(memory->settled_height, height);
	memory->doubt_from_log = memory->doubt_from_peer = 0;
	memory->is_vouched_for = false;
}

static int64_t *heard_height(struct node *node, int64_t height)
{
	return &node->heard_heights[(uint64_t)height % LG_COUNT(node->heard_heights)];
}

static void review_block(struct node *node, const struct lg_block *block)
{
	struct memory *memory = &node->memory;
	int64_t height = block->header.height;
	struct signature proposal = { { height, block->header.view, PROPOSALS,
					index_of(node->run, node->validator) },
				      .hash = block->hash };

	if (gives_doubt(node, &proposal))
		memory->doubt_from_log = LG_MAX(memory->doubt_from_log, height);

	bool has_signed_certificate =
		review_certificate(node, &block->certificate, height, &block->hash);

	review_certificate(node, &block->last_commit, height - 1, &block->header.parent);

	int64_t doubt = LG_MAX(memory->doubt_from_log, memory->doubt_from_peer);
	bool has_sat_out = doubt > 0 && height >= doubt && *heard_height(node, height) == height;

	/* --sign-now lasts until the node has helped to decide a height. */
	if (memory->is_vouched_for ? height == node->signed_height && has_signed_certificate
				   : has_sat_out)
		settle(memory, height);
}

static void review_log(struct node *node)
{
	struct lg_buf storage = { 0 };
	struct lg_error error;
	struct lg_block block;

	while (may_have_forgotten(node) && node->reviewed_height < tip_of(node)->height &&
	       lg_ledger_load(node->sim.ledger, node->reviewed_height + 1, &storage, &block,
			      &error)) {
		review_block(node, &block);
		node->reviewed_height++;
	}
	lg_buf_free(&storage);
}

/* An honest peer's items are authentic, and are read whatever else it has sent. */
static bool is_from_honest_peer(const struct node *node, const struct lg_item *item)
{
	FOR_EACH_NODE(sender, node->run)
	{
		struct lg_peer_id id = lg_peer_id_of(&sender->sim.party.address);

		if (lg_peer_id_equal(&id, &item->ticket.peer))
			return sender->kind != NODE_TWIN;
	}
	return false;
}

static void note_item(struct node *node, const struct lg_item *item)
{
	/* A node with a signer watches for its key only once the signer has named it. */
	bool will_be_read = is_from_honest_peer(node, item) && node->validator->signer_disk == NULL;
	/* By today's clock: an election sets all clocks forward, and ages what was signed before.
	 */
	int64_t start_time = node->run->world->epoch_ms + (int64_t)node->started_ms;

	if (item->type == LG_FRAME_HEARTBEAT)
		node->has_unread_foreign_heartbeat |=
			will_be_read && !node->run->has_clock_faults &&
			lg_key_equal(&item->heartbeat.validator, &node->signer.key) &&
			lg_validators_has(tip_of(node)->validators, &node->signer.key) &&
			item->heartbeat.time > LG_MAX(node->last_heartbeat_time, start_time);
	if (item->type != LG_FRAME_CONSENSUS || item->message.kind == LG_DECISION)
		return;

	struct signature signature = signature_of(node, &item->message);
	int64_t height = signature.slot.height;

	if (height > tip_of(node)->height &&
	    height <= tip_of(node)->height + (int64_t)LG_COUNT(node->heard_heights))
		*heard_height(node, height) = height;
	if (will_be_read && height == tip_of(node)->height + 1 &&
	    bears_own_key(node, &item->message) && gives_doubt(node, &signature))
		node->unread_foreign = signature;
}

__typeof__(lg_handover_take) WRAPPER(lg_handover_take), ORIGINAL(lg_handover_take);

/* A node is shown what its ledger thread takes, and not what the gateway drops or holds back. */
bool wrapped_lg_handover_take(struct lg_handover *handover, struct lg_inbound *inbound)
{
	bool has_more = original_lg_handover_take(handover, inbound);

	FOR_EACH_NODE(node, watched_run)
	{
		if (is_up(node) && may_have_forgotten(node) &&
		    lg_gateway_handover(node->sim.gateway) == handover)
			LG_LIST_FOR_EACH (struct lg_item, item, &inbound->items, node)
				note_item(node, item);
	}
	return has_more;
}

void signatures_stepped(struct node *node)
{
	int64_t height = node->unread_foreign.slot.height;

	review_log(node);
	if (lg_driver_is_ready(node->sim.driver) && !node->disk_was_faulty) {
		/* It may have signed the very same before it read the other's. */
		if (height == tip_of(node)->height + 1 && gives_doubt(node, &node->unread_foreign))
			node->memory.doubt_from_peer = height;
		node->has_seen_other_signer |= node->has_unread_foreign_heartbeat;
	}
	node->unread_foreign.slot.height = 0;
	node->has_unread_foreign_heartbeat = false;
}

void signatures_forget(struct node *node, struct lg_span bytes, uint32_t writer_bit)
{
	struct validator *validator = node->validator;
	struct lg_sign_state state = { 0 };
	struct lg_error error;

	if (bytes.len > 0 && !lg_sign_state_decode(bytes, &state, &error))
		fail(node->run, "%s saved a sign state that is of no use: %s", name_of(node),
		     error.text);
	node->memory = (struct memory){ .bit = 1U << validator->memories++,
					.settled_height = state.height - 1 };
	for (size_t i = 0; i < validator->signature_count; i++)
		if (validator->signatures[i].slot.height < state.height &&
		    (validator->signatures[i].known_by & writer_bit) != 0)
			validator->signatures[i].known_by |= node->memory.bit;
	for (size_t i = 0; i < state.message_count; i++) {
		struct signature saved = signature_of(node, &state.messages[i]);
		struct signature *made = find(validator, &saved);

		if (made != NULL)
			made->known_by |= node->memory.bit;
	}
	lg_sign_state_free(&state);
}

/* As a node signs */

/* With height 0: at any height. */
static bool has_signed_unaware(const struct run *run, const struct validator *validator,
			       int64_t height)
{
	return lg_map_get(&run->excused,
			  &(struct slot){ height, .validator = index_of(run, validator) }) != NULL;
}

bool is_excused(const struct run *run, const struct validator *validator, int64_t height)
{
	return (validator->signer_disk == NULL || height == 0) &&
	       has_signed_unaware(run, validator, height);
}

bool has_forgotten_later_view(const struct node *node)
{
	const struct validator *validator = node->validator;
	struct lg_position position;

	if (!is_up(node) || !lg_driver_position(node->sim.driver, &position) ||
	    !is_excused(node->run, validator, position.height))
		return false;
	for (size_t i = 0; i < validator->signature_count; i++) {
		const struct signature *made = &validator->signatures[i];

		if (made->slot.height == position.height && made->slot.view > position.view &&
		    (made->known_by & node->memory.bit) == 0)
			return true;
	}
	return false;
}

static void excuse(struct node *node, int64_t height)
{
	struct run *run = node->run;
	uint16_t validator = index_of(run, node->validator);

	if (has_signed_unaware(run, node->validator, height))
		return;
	TELL(run, name_of(node),
	     "is excused at height %" PRId64 ", where its key has signed before: %s", height,
	     node->memory.is_vouched_for ? "its operator vouched for it"
					 : "nothing has shown it that");
	count_as_seen(run, SEEN_EXCUSED_SIGNATURE);
	lg_map_put(&run->excused, &(struct slot){ height, .validator = validator });
	lg_map_put(&run->excused, &(struct slot){ 0, .validator = validator });
}

static void check_may_sign(struct node *node, int64_t height)
{
	const struct validator *validator = node->validator;
	const struct memory *memory = &node->memory;

	review_log(node);
	if (node->has_seen_other_signer)
		fail(node->run,
		     "S8: %s signs, though it has seen another node's heartbeat under its key",
		     name_of(node));
	if (!memory->is_vouched_for && (memory->doubt_from_log > 0 || memory->doubt_from_peer > 0))
		fail(node->run,
		     "S8: %s signs at height %" PRId64
		     ", though %s a signature that its sign state lacks",
		     name_of(node), height,
		     memory->doubt_from_log > 0 ? "its log holds" : "a peer sent it");
	for (size_t i = 0; i < validator->signature_count; i++)
		if (validator->signatures[i].slot.height == height &&
		    (validator->signatures[i].known_by & memory->bit) == 0)
			excuse(node, height);
}

static void check_policy(struct node *node, const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	while (lg_tx_next(&txs, &tx).len > 0)
		if (tx.kind == LG_TX_TRANSFER && tx.transfer.fee < node->policy.minimum_fee)
			fail(node->run, "%s proposes a transfer that its policy refuses",
			     name_of(node));
}

/* NULL for the adversary. */
static struct node *node_of_signer(const struct lg_signer *signer)
{
	FOR_EACH_NODE(node, watched_run)
	if (signer == &node->signer)
		return node;
	return NULL;
}

static void note_signature(struct node *node, const struct lg_message *message)
{
	if (node == NULL || node->kind == NODE_TWIN)
		return;

	struct validator *validator = node->validator;
	struct signature signature = signature_of(node, message);
	struct signature *made = may_have_forgotten(node) ? find(validator, &signature) : NULL;

	if (node->state_is_damaged)
		fail(node->run, "S8: %s signs, though its sign state is damaged", name_of(node));
	if (may_have_forgotten(node))
		check_may_sign(node, signature.slot.height);
	if (message->kind == LG_PROPOSAL && message->proposal.valid_view < 0)
		check_policy(node, &message->proposal.block);
	if (made == NULL) {
		LG_GROW(validator->signatures, validator->signature_capacity,
			validator->signature_count + 1);
		made = &validator->signatures[validator->signature_count++];
		*made = signature;
	}
	made->known_by |= node->memory.bit;
	node->signed_height = signature.slot.height;
	node->memory.signed_height = LG_MAX(node->memory.signed_height, signature.slot.height);
}

__typeof__(lg_ballot_sign) WRAPPER(lg_ballot_sign), ORIGINAL(lg_ballot_sign);
__typeof__(lg_proposal_sign) WRAPPER(lg_proposal_sign), ORIGINAL(lg_proposal_sign);
__typeof__(lg_heartbeat_sign) WRAPPER(lg_heartbeat_sign), ORIGINAL(lg_heartbeat_sign);

void wrapped_lg_ballot_sign(struct lg_ballot *ballot, const struct lg_hash *chain_id,
			    const struct lg_signer *signer)
{
	original_lg_ballot_sign(ballot, chain_id, signer);
	note_signature(node_of_signer(signer),
		       &(struct lg_message){ LG_BALLOT, .ballot = *ballot });
}

void wrapped_lg_proposal_sign(struct lg_proposal *proposal, const struct lg_hash *chain_id,
			      const struct lg_signer *signer)
{
	original_lg_proposal_sign(proposal, chain_id, signer);
	note_signature(node_of_signer(signer),
		       &(struct lg_message){ LG_PROPOSAL, .proposal = *proposal });
}

void wrapped_lg_heartbeat_sign(struct lg_heartbeat *heartbeat, const struct lg_hash *chain_id,
			       const struct lg_signer *signer)
{
	original_lg_heartbeat_sign(heartbeat, chain_id, signer);

	struct node *node = node_of_signer(signer);

	if (heartbeat->time == 0) /* a signer proves its key */
		return;
	node->last_heartbeat_time = heartbeat->time;
	node->validator->latest_heartbeat_time =
		LG_MAX(node->validator->latest_heartbeat_time, heartbeat->time);
}

/* As a message leaves */

static bool load_durable_state(const struct node *node, struct lg_span *bytes,
			       struct lg_sign_state *state)
{
	struct lg_error error;

	return durable_file(node, LG_SIGN_FILE, bytes) &&
	       lg_sign_state_decode(*bytes, state, &error);
}

/* The log is no record, as it may lose its end. */
static bool is_durable(const struct node *node, const struct signature *signature)
{
	struct lg_sign_state state;
	struct lg_span bytes;

	if (!load_durable_state(node, &bytes, &state))
		return false;

	bool is_held = state.height > signature->slot.height;

	for (size_t i = 0; i < state.message_count && !is_held; i++) {
		struct signature saved = signature_of(node, &state.messages[i]);

		is_held = memcmp(&saved.slot, &signature->slot, sizeof saved.slot) == 0 &&
			  lg_hash_equal(&saved.hash, &signature->hash);
	}
	lg_sign_state_free(&state);
	return is_held;
}

/* A hostile key may have voted for anything, and `voter` for what it has not yet sent. */
static bool may_have_quorum(const struct node *voter, struct slot slot, const struct lg_hash *hash)
{
	const struct run *run = voter->run;
	const struct lg_validators *validators = lg_chain_validators_at(run->referee, slot.height);
	size_t prevotes = 0;

	slot.type = LG_PREVOTE;
	FOR_EACH_VALIDATOR(validator, run)
	{
		slot.validator = index_of(run, validator);

		const struct lg_hash *cast = lg_map_get(&run->sent_slots, &slot);

		prevotes +=
			validator->is_hostile || is_excused(run, validator, slot.height) ||
			(cast != NULL ? lg_hash_equal(cast, hash) : validator == voter->validator);
	}
	return validators == NULL || 3 * prevotes > 2 * validators->count;
}

static void check_lock(struct node *node, struct slot slot, const struct lg_hash *hash)
{
	bool was_released = false;
	int32_t view = slot.view;

	slot.type = LG_PRECOMMIT;
	while (--slot.view >= 0) {
		const struct lg_hash *locked = lg_map_get(&node->run->sent_slots, &slot);

		was_released |= may_have_quorum(node, slot, hash);
		if (locked == NULL || lg_hash_is_zero(locked))
			continue;
		if (!lg_hash_equal(locked, hash) && !was_released)
			fail(node->run,
			     "S4: %s was locked on %s in view %d, yet prevoted %s in view %d",
			     name_of(node), LG_HEX_SHORT(*locked), slot.view, LG_HEX_SHORT(*hash),
			     view);
		return;
	}
}

static void check_new(struct node *node, const struct signature *signature, const char *what)
{
	struct run *run = node->run;
	struct slot slot = signature->slot;
	const struct lg_hash *hash = &signature->hash;

	if (find(node->validator, signature) == NULL)
		fail(run, "%s sent a %s that it was not seen to sign", name_of(node), what);
	if (!node->state_is_replaced && !is_durable(node, signature))
		fail(run, "S3: %s sent a %s that a power cut would make it forget", name_of(node),
		     what);
	if (lg_hash_is_zero(hash))
		return;
	if (slot.type == LG_PREVOTE && !is_excused(run, node->validator, slot.height))
		check_lock(node, slot, hash);
	if (slot.type == LG_PRECOMMIT && !may_have_quorum(node, slot, hash))
		fail(run, "S4: %s precommitted %s, which had no quorum of prevotes", name_of(node),
		     LG_HEX_SHORT(*hash));
}

static void count_resend(struct node *node, const struct lg_end *end)
{
	uint64_t now_ms = node->run->world->now_ms;

	if (node->resend_ms != now_ms || node->resend_end != end)
		node->resend_count = 0;
	node->resend_ms = now_ms;
	node->resend_end = end;
	/* What the tick goes on to sign looks like a copy to all but the first peer. */
	if (++node->resend_count > MAX_RESENT + 3 && node->run->counts_resends)
		fail(node->run, "L4: %s sent %zu messages again at once", name_of(node),
		     node->resend_count);
}

static bool check_own(struct node *node, const struct lg_end *end, const struct lg_message *message)
{
	struct run *run = node->run;
	struct signature signature = signature_of(node, message);
	struct slot slot = signature.slot;
	const struct lg_hash *known = lg_map_get(&run->sent_slots, &slot);

	if (known == NULL) {
		TELL(run, name_of(node), "sends a %s for %s, height %" PRId64 " view %d",
		     lg_message_name(message),
		     lg_hash_is_zero(&signature.hash) ? "nil" : LG_HEX_SHORT(signature.hash),
		     slot.height, slot.view);
		*(struct lg_hash *)lg_map_put(&run->sent_slots, &slot) = signature.hash;
		if (node->kind != NODE_TWIN)
			check_new(node, &signature, lg_message_name(message));
	} else if (lg_hash_equal(known, &signature.hash)) {
		count_resend(node, end);
	} else if (node->kind == NODE_TWIN) {
		count_as_seen(run, SEEN_TWINS_EQUIVOCATE);
	} else if (!is_excused(run, node->validator, slot.height)) {
		fail(run, "S2: %s signed two %ss for height %" PRId64 " view %d", name_of(node),
		     lg_message_name(message), slot.height, slot.view);
	}
	return known == NULL;
}

bool signatures_sent(struct node *sender, const struct lg_end *end,
		     const struct lg_message *message)
{
	if (!bears_own_key(sender, message))
		return false;

	bool is_new = check_own(sender, end, message);

	for (size_t i = 0; message->kind == LG_PROPOSAL && i < message->proposal.proof_count; i++) {
		struct lg_message proof = { LG_BALLOT,
					    .ballot = lg_proof_ballot(&message->proposal, i) };

		if (bears_own_key(sender, &proof))
			check_own(sender, NULL, &proof);
	}
	return is_new;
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

static void check_restore(struct node *node)
{
	struct lg_engine_host host = { .has_work = has_no_work,
				       .check_proposed = passes_proposed,
				       .check_certified = passes_certified };
	struct lg_outbox outbox = { 0 };
	struct lg_buf saved = { 0 };
	struct lg_sign_state state;
	struct lg_span bytes;

	if (!load_durable_state(node, &bytes, &state))
		return;

	struct lg_engine_setup setup = { &host,
					 &outbox,
					 lg_chain_verifier(node->run->referee),
					 lg_chain_validators_at(node->run->referee, state.height),
					 state.height,
					 .signer = &node->signer };
	struct lg_engine *engine = setup.validators != NULL ? lg_engine_new(&setup, 0) : NULL;

	if (engine != NULL)
		lg_engine_restore(engine, &state, (struct lg_now){ 0 });
	if (engine != NULL && !lg_engine_is_unsaved(engine) && lg_engine_decision(engine) == NULL) {
		lg_engine_save(engine, &saved);
		if (!lg_span_equal(lg_buf_span(&saved), bytes))
			fail(node->run,
			     "S6: the sign state of %s changes when it is restored and saved",
			     name_of(node));
	}
	lg_engine_free(engine);
	lg_outbox_free(&outbox);
	lg_buf_free(&saved);
	lg_sign_state_free(&state);
}

/*
 * A sign state without a history looks like one of release 0.1.0. That saved nothing of the event
 * that decided a height, and so nothing at all of a sole validator. What such a state lacks of its
 * own height, or a sole validator's of any height in the log, is therefore no cause for doubt.
 */
static void allow_for_old_release(struct node *node)
{
	struct lg_sign_state state;
	struct lg_span bytes;

	if (durable_file(node, LG_SIGN_HISTORY_FILE, &bytes) ||
	    !load_durable_state(node, &bytes, &state))
		return;
	settle(&node->memory, state.height);
	node->trusts_log = node->run->founders == 1;
	lg_sign_state_free(&state);
}

void signatures_starting(struct node *node)
{
	check_restore(node);
	node->trusts_log = false;
	allow_for_old_release(node);
	/* The log is read anew. What a peer sent outlasts the restart, unless it could not be
	 * saved. */
	node->reviewed_height = node->memory.doubt_from_log = 0;
	if (node->disk_was_faulty)
		node->memory.doubt_from_peer = 0;
	if (node->memory.is_vouched_for)
		settle(&node->memory, node->checked_height);
	node->memory.is_vouched_for = node->sim.setup.options.sign_now;
	node->signed_height = 0;
	node->has_seen_other_signer = false;
	node->last_heartbeat_time = 0;
	node->started_ms = node->run->world->now_ms;
}

__typeof__(lg_sign_guard_new) WRAPPER(lg_sign_guard_new), ORIGINAL(lg_sign_guard_new);

/* The guard begins with the node, or later, when a signer names its key. */
struct lg_sign_guard *wrapped_lg_sign_guard_new(const struct lg_sign_guard_setup *setup,
						struct lg_now now)
{
	FOR_EACH_NODE(node, watched_run)
	{
		struct validator *validator = node->validator;

		if (node->sim.ledger == setup->ledger)
			validator->had_clock_set_back |=
				now.wall_ms < validator->latest_heartbeat_time ||
				(may_have_forgotten(node) &&
				 now.wall_ms < referee_tip(node->run)->time);
	}
	return original_lg_sign_guard_new(setup, now);
}

void signatures_started(struct node *node)
{
	if (node->trusts_log)
		node->memory.settled_height =
			LG_MAX(node->memory.settled_height, tip_of(node)->height);
}

void signatures_watch(struct run *run)
{
	run->sent_slots = LG_MAP(struct slot, struct lg_hash);
	run->excused = LG_MAP(struct slot, bool);
	watched_run = run;
}
