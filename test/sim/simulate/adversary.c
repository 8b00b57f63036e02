/* One mind behind fewer than a third of the validators, which sees every message at once. */
#include <stdlib.h>

#include "base/text.h"
#include "sim/simulate/run.h"
#include "wire/signing.h"

static void send_to(struct run *run, struct seat *seat, const struct lg_message *message)
{
	struct lg_buf buf = { 0 };

	lg_put_message_frame(&buf, message);
	lg_puppet_send(lg_puppet_reach(&run->adversary, &seat->node.party), lg_buf_span(&buf));
	lg_buf_free(&buf);
}

static void send_to_all(struct run *run, const struct lg_message *message)
{
	FOR_EACH_SEAT (seat, run)
		send_to(run, seat, message);
}

static struct lg_message signed_ballot(const struct seat *seat, struct lg_ballot ballot)
{
	lg_ballot_sign(&ballot, &seat->run->chain_id, &seat->signer);
	return (struct lg_message){ LG_BALLOT, .ballot = ballot };
}

/* A valid block for the next height, which differs with `variant`. It points into `storage`. */
static bool make_block(struct run *run, int32_t view, int64_t variant, struct lg_buf *storage,
		       struct lg_block *block)
{
	struct lg_address address = lg_account_address(&run->thief.key);
	struct lg_tx tx = signed_transfer(
		run, &run->thief, lg_chain_account(run->referee, &address).nonce, 2 * variant);
	struct lg_block_plan plan = { view, wall_clock(run) + variant, NULL, &tx, 1 };

	storage->len = 0;
	return lg_chain_build(run->referee, &plan, storage) &&
	       lg_block_decode(lg_buf_span(storage), block) == LG_VALID;
}

static void spoil(struct lg_block *block, struct lg_buf *storage)
{
	struct lg_buf spoilt = { 0 };

	block->header.state_root.bytes[0] ^= 1;
	lg_put_block(&spoilt, block);
	lg_buf_free(storage);
	*storage = spoilt;
	if (lg_block_decode(lg_buf_span(storage), block) != LG_VALID)
		abort();
}

/* Only its own ballots in it are authentic. */
static void invent_proof(struct run *run, struct lg_proposal *proposal, struct lg_buf *proof)
{
	const struct lg_validators *validators = referee_tip(run)->validators;
	struct lg_ballot ballot = { LG_PREVOTE, proposal->height, proposal->valid_view,
				    .block_hash = proposal->block.hash };

	proof->len = 0;
	for (size_t i = 0; i < validators->count; i++) {
		const struct seat *seat = seat_of_key(run, &validators->keys[i]);

		ballot.validator = seat->signer.key;
		if (seat->is_byzantine)
			lg_ballot_sign(&ballot, &run->chain_id, &seat->signer);
		lg_put_ballot(proof, &ballot);
	}
	proposal->proof_count = (uint16_t)validators->count;
	proposal->proof = lg_buf_span(proof);
}

static bool uses(struct run *run, enum ploy ploy, uint64_t percent)
{
	return (run->ploys & ploy) != 0 && chance(run, percent);
}

static void propose(struct run *run, const struct seat *proposer, int32_t view)
{
	bool has_proof = view > 0 && uses(run, PLOY_INVENTED_PROOF, 50);
	int64_t variants = uses(run, PLOY_TWO_BLOCKS, 80) ? 2 : 1;
	size_t offset = roll(run, 4);
	struct lg_buf storage = { 0 }, proof = { 0 };

	for (int64_t variant = 1; variant <= variants; variant++) {
		struct lg_message message = {
			LG_PROPOSAL, .proposal = { referee_tip(run)->height + 1, view,
						   .valid_view = has_proof ? view - 1 : -1 }
		};
		struct lg_proposal *proposal = &message.proposal;

		if (!make_block(run, has_proof ? view - 1 : view, variant, &storage,
				&proposal->block))
			break;
		if (uses(run, PLOY_INVALID_BLOCK, 30))
			spoil(&proposal->block, &storage);
		if (has_proof)
			invent_proof(run, proposal, &proof);
		lg_proposal_sign(proposal, &run->chain_id, &proposer->signer);
		tell(run, "adversary", "proposes %s, height %" PRId64 " view %d%s",
		     LG_HEX_SHORT(proposal->block.hash), proposal->height, view,
		     has_proof ? ", with an invented proof" : "");
		FOR_EACH_SEAT (seat, run)
			if (((size_t)(seat - run->seats) + offset) / 2 % (size_t)variants + 1 ==
			    (size_t)variant)
				send_to(run, seat, &message);
	}
	lg_buf_free(&storage);
	lg_buf_free(&proof);
}

static void propose_if_its_turn(struct run *run)
{
	int64_t height = referee_tip(run)->height + 1;

	if (run->proposed_height != height)
		run->proposed_view = -1;
	run->proposed_height = height;
	while (run->proposed_view < run->honest_view) {
		int32_t view = ++run->proposed_view;
		const struct seat *proposer = seat_of_key(
			run, lg_validators_proposer(referee_tip(run)->validators, height, view));

		if (proposer->is_byzantine)
			propose(run, proposer, view);
	}
}

static void forge_decision(struct run *run)
{
	const struct lg_validators *validators = referee_tip(run)->validators;
	struct lg_endorsement entries[MOST_SEATS];
	struct lg_message message = { .kind = LG_DECISION };
	struct lg_buf storage = { 0 };

	for (size_t i = 0; i < validators->count; i++) {
		entries[i].signer = validators->keys[validators->by_key[i]];
		lg_rng_fill(&run->rng, &entries[i].signature, sizeof entries[i].signature);
	}
	if (make_block(run, 0, 3, &storage, &message.decision)) {
		tell(run, "adversary", "sends a decision with a forged certificate");
		message.decision.certificate =
			(struct lg_certificate){ 0, (uint16_t)validators->count, entries };
		send_to(run, random_seat(run), &message);
	}
	lg_buf_free(&storage);
}

void adversary_send_far_ballots(struct run *run)
{
	run->far_view = chance(run, 2) ? INT32_MAX - (int32_t)roll(run, 2)
				       : run->far_view % 1000 + 1 + (int32_t)roll(run, 3);
	FOR_EACH_SEAT (seat, run) {
		if (!seat->is_byzantine)
			continue;

		struct lg_message message =
			signed_ballot(seat, (struct lg_ballot){ (enum lg_ballot_type)roll(run, 2),
								referee_tip(run)->height + 1,
								.view = run->far_view });

		send_to_all(run, &message);
	}
}

void adversary_act(struct run *run)
{
	/* Its own blocks would otherwise keep a chain busy for ever. */
	if (run->ploys != 0 && (run->is_stormy || run->honest_view > 0))
		propose_if_its_turn(run);
	if (run->is_stormy && uses(run, PLOY_FORGED_DECISION, 1))
		forge_decision(run);
	if (uses(run, PLOY_FAR_VIEWS, 5))
		adversary_send_far_ballots(run);
}

static void echo(struct run *run, struct seat *listener, struct lg_ballot ballot)
{
	bool doubles = uses(run, PLOY_DOUBLE_BALLOTS, 60);
	struct lg_ballot other = ballot;

	if (!doubles && !uses(run, PLOY_ECHO, 70))
		return;
	other.block_hash.bytes[0] ^= 1;
	FOR_EACH_SEAT (seat, run) {
		if (!seat->is_byzantine)
			continue;

		struct lg_message same = signed_ballot(seat, ballot);

		send_to(run, listener, &same);
		if (doubles) {
			struct lg_message different = signed_ballot(seat, other);

			send_to(run, listener, &different);
			send_to(run, listener, &same);
		}
	}
}

/* The copy races the real one. No signature covers the transactions or the certificate. */
static void relay_altered(struct run *run, struct lg_message message)
{
	struct lg_proposal *proposal = &message.proposal;
	struct lg_endorsement entry = { 0 };

	if (proposal->proof_count > 0) {
		proposal->proof_count = 0;
		proposal->proof.len = 0;
	} else if (proposal->block.tx_count > 0 && chance(run, 60)) {
		proposal->block.tx_count--;
		lg_tx_next(&proposal->block.txs, NULL);
	} else {
		proposal->block.certificate = (struct lg_certificate){ 7, 1, &entry };
	}
	send_to_all(run, &message);
}

void adversary_observe(struct run *run, struct seat *signer, const struct lg_message *message)
{
	if (message->kind == LG_PROPOSAL) {
		if (uses(run, PLOY_ALTERED_RELAY, 60))
			relay_altered(run, *message);
		return;
	}
	if (message->ballot.height == referee_tip(run)->height + 1) {
		int32_t view = message->ballot.view + (message->ballot.type == LG_PRECOMMIT);

		run->honest_view = LG_MAX(run->honest_view, view);
	}
	echo(run, signer, message->ballot);
}
