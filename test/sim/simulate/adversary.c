/*
 * The adversary works on each node at that node's own height and view. So it goes on with a height
 * that one node has decided, which is where a fork would come from.
 */
#include "sim/simulate/adversary.h"

#include "base/memory.h"
#include "base/text.h"
#include "wire/signing.h"

#define OVERHEARD 128
#define AMBUSH_MS 25000

/* As bits. Each run has some of them. */
enum attack {
	TWO_BLOCKS = 1,	    /* as proposer, a different block for each half of the nodes */
	ECHO = 2,	    /* tells each node that it agrees with it */
	DOUBLE_BALLOTS = 4, /* several ballots for one slot, to one node */
	INVENTED_PROOF = 8,
	INVALID_BLOCK = 16,
	FORGED_DECISION = 32,
	ALTERED_RELAY = 64,
	FAR_VIEWS = 128,
	AMBUSH = 256,
	REPLAY = 512, /* of old messages, also to the nodes that signed them */
	ATTACKS = 1024,
};

struct turn {
	int64_t height, view;
};

/* What it proposes in one turn. It is made when the first node gets there. */
struct offer {
	struct lg_blob *frames[2]; /* for the two halves; both NULL if no block was due */
	struct lg_hash hashes[2];
	size_t offset; /* shifts the halves */
	bool is_forged;
};

/*
 * It lets one node decide a height and hides that from the others. It keeps those from deciding,
 * until it is the proposer and can offer them another block. Only their locks then prevent a fork.
 */
struct ambush {
	const struct node *target;
	int64_t height;
	uint64_t until_ms;
	/* It also hides the first view's quorum of prevotes, to show it later as an old proof. */
	bool hides_first_quorum;
};

struct adversary {
	struct lg_puppet puppet;
	uint32_t attacks;
	bool has_keys;
	struct lg_chain *chain; /* at whatever height it last built on */
	struct lg_map offers;
	struct {
		struct turn reached, offered;
	} nodes[2 * MAX_VALIDATORS + 1];
	struct lg_blob *overheard[OVERHEARD];
	size_t overheard_count;
	struct ambush ambush;
	int32_t far_view;
};

void adversary_init(struct run *run)
{
	struct adversary *adversary = run->adversary = LG_NEW(struct adversary);

	lg_puppet_init(&adversary->puppet, run->world, "adversary",
		       chance(run, 50) ? LG_PROTOCOL_LEDGERKIT : LG_PROTOCOL_LEDGER);
	adversary->offers = LG_MAP(struct turn, struct offer);
	FOR_EACH_VALIDATOR(validator, run)
	adversary->has_keys |= validator->is_hostile && !run->has_twins;
	for (uint32_t attack = 1; attack < ATTACKS && run->founders <= MAX_STORMY_SET; attack <<= 1)
		adversary->attacks |= chance(run, attack == AMBUSH ? 65 : 40) ? attack : 0;
	/* With over a third of the keys it goes straight for a fork. */
	if (run->options.has_hostile_third)
		adversary->attacks = TWO_BLOCKS | ECHO | (adversary->attacks & AMBUSH);
	if (!adversary->has_keys || run->is_long)
		adversary->attacks &= ~(uint32_t)AMBUSH;
	if (run->is_long && adversary->has_keys)
		adversary->attacks |= ECHO;
}

void adversary_free(struct run *run)
{
	struct adversary *adversary = run->adversary;
	struct offer *offer;

	lg_party_hang_up_all(&adversary->puppet.party, false);
	for (size_t cursor = 0; (offer = lg_map_next(&adversary->offers, &cursor)) != NULL;)
		for (size_t half = 0; half < 2; half++)
			lg_blob_release(offer->frames[half]);
	for (size_t i = 0; i < OVERHEARD; i++)
		lg_blob_release(adversary->overheard[i]);
	lg_map_free(&adversary->offers);
	lg_chain_free(adversary->chain);
	free(adversary);
}

bool adversary_has_keys(const struct run *run)
{
	return run->adversary->has_keys;
}

void adversary_stop(struct run *run)
{
	run->adversary->attacks = 0;
}

static bool uses(struct run *run, enum attack attack, uint64_t percent)
{
	return (run->adversary->attacks & attack) != 0 && chance(run, percent);
}

static bool is_ambushed(const struct run *run, int64_t height)
{
	const struct ambush *ambush = &run->adversary->ambush;

	return run->is_stormy && height == ambush->height && run->world->now_ms < ambush->until_ms;
}

/* Sending */

static struct lg_blob *frame_of(const struct lg_message *message)
{
	struct lg_buf buf = { 0 };

	lg_put_message_frame(&buf, message);
	return lg_blob_take(&buf);
}

static void send_frame(struct node *node, const struct lg_blob *frame)
{
	lg_puppet_send(lg_puppet_reach(&node->run->adversary->puppet, &node->sim.party),
		       lg_blob_span(frame));
}

static void send_message(struct node *node, const struct lg_message *message)
{
	struct lg_blob *frame = frame_of(message);

	send_frame(node, frame);
	lg_blob_release(frame);
}

/* Under each of its keys. */
static void send_ballots(struct node *node, struct lg_ballot ballot)
{
	struct run *run = node->run;

	FOR_EACH_VALIDATOR(validator, run)
	{
		if (!validator->is_hostile || !run->adversary->has_keys)
			continue;
		lg_ballot_sign(&ballot, &run->chain_id, &validator->signer);
		send_message(node, &(struct lg_message){ LG_BALLOT, .ballot = ballot });
	}
}

/* Blocks and proposals */

/* The chain as it was before `height`, which is at most one above the referee's tip. */
static struct lg_chain *chain_before(struct run *run, int64_t height)
{
	struct adversary *adversary = run->adversary;
	struct lg_error error;

	if (adversary->chain == NULL || lg_chain_tip(adversary->chain)->height >= height) {
		lg_chain_free(adversary->chain);
		adversary->chain = lg_chain_new(&run->chain_options, &error);
	}
	for (int64_t next = lg_chain_tip(adversary->chain)->height + 1; next < height; next++)
		if (lg_chain_commit(adversary->chain, &run->decided[next].block) != LG_VALID)
			abort();
	return adversary->chain;
}

enum flaw { NO_FLAW, WRONG_STATE_ROOT, FORGED_TRANSFER };

/* A block that differs with `variant`, and points into `storage`. False if none is due. */
static bool make_block(struct run *run, struct turn turn, int64_t variant, enum flaw flaw,
		       struct lg_buf *storage, struct lg_block *block)
{
	struct lg_chain *chain = chain_before(run, turn.height);
	int64_t nonce = lg_chain_account(chain, &run->mints[PAYERS].recipient).nonce;
	struct lg_tx tx = flaw == FORGED_TRANSFER
				  ? forged_transfer(run, chain)
				  : signed_transfer(run, &run->thief, nonce, 1 + variant, 0);
	struct lg_block_plan plan = { (int32_t)turn.view, wall_clock(run) + variant, NULL, &tx, 1 };

	storage->len = 0;
	if (!lg_chain_build(chain, &plan, storage) ||
	    lg_block_decode(lg_buf_span(storage), block) != LG_VALID)
		return false;
	if (flaw != WRONG_STATE_ROOT)
		return true;

	struct lg_buf spoilt = { 0 };

	block->header.state_root.bytes[0] ^= 1;
	lg_put_block(&spoilt, block);
	lg_buf_free(storage);
	*storage = spoilt;
	return lg_block_decode(lg_buf_span(storage), block) == LG_VALID;
}

static bool overheard_message(const struct run *run, size_t index, struct lg_message *message)
{
	const struct lg_blob *blob = run->adversary->overheard[index];

	if (blob == NULL)
		return false;

	struct lg_frame frame = lg_frame_of(lg_blob_span(blob));
	struct lg_packet packet;

	if (frame.type != LG_FRAME_CONSENSUS || lg_packet_decode(&frame, &packet) != LG_VALID)
		return false;
	*message = packet.message;
	return true;
}

/* Fills in the signature of an honest prevote, if it has overheard that one. */
static bool find_prevote(const struct run *run, struct lg_ballot *wanted)
{
	struct lg_message message;
	const struct lg_ballot *ballot = &message.ballot;

	for (size_t i = 0; i < OVERHEARD; i++) {
		if (overheard_message(run, i, &message) && message.kind == LG_BALLOT &&
		    ballot->type == LG_PREVOTE && ballot->height == wanted->height &&
		    ballot->view == wanted->view &&
		    lg_key_equal(&ballot->validator, &wanted->validator) &&
		    lg_hash_equal(&ballot->block_hash, &wanted->block_hash)) {
			*wanted = *ballot;
			return true;
		}
	}
	return false;
}

/* A prevote for every validator, forged where it has no real one. True if the real ones suffice. */
static bool add_proof(struct run *run, struct lg_proposal *proposal, struct lg_buf *proof)
{
	const struct lg_validators *validators =
		lg_chain_validators_at(run->referee, proposal->height);
	size_t authentic = 0;

	proof->len = 0;
	for (size_t i = 0; i < validators->count; i++) {
		const struct validator *validator = validator_of(run, &validators->keys[i]);
		struct lg_ballot ballot = { LG_PREVOTE, proposal->height, proposal->valid_view,
					    proposal->block.hash,
					    .validator = validators->keys[i] };

		if (validator->is_hostile)
			lg_ballot_sign(&ballot, &run->chain_id, &validator->signer);
		authentic += validator->is_hostile || find_prevote(run, &ballot);
		lg_put_ballot(proof, &ballot);
	}
	proposal->proof_count = (uint16_t)validators->count;
	proposal->proof = lg_buf_span(proof);
	return 3 * authentic > 2 * validators->count;
}

static bool reuse_first_block(struct run *run, struct lg_proposal *proposal, struct lg_buf *proof)
{
	struct lg_proposal again = *proposal;
	struct lg_message message;

	for (size_t i = 0; i < OVERHEARD && proposal->view > 1; i++) {
		if (!overheard_message(run, i, &message) || message.kind != LG_PROPOSAL ||
		    message.proposal.height != proposal->height || message.proposal.view != 0)
			continue;
		again.block = message.proposal.block;
		again.valid_view = 0;
		if (!add_proof(run, &again, proof))
			return false;
		count_as_seen(run, SEEN_OLD_PROOF);
		*proposal = again;
		return true;
	}
	return false;
}

static struct offer make_offer(struct run *run, const struct validator *proposer, struct turn turn)
{
	bool in_ambush = is_ambushed(run, turn.height);
	bool invents_proof = turn.view > 0 && uses(run, INVENTED_PROOF, 50);
	bool has_two = !in_ambush && uses(run, TWO_BLOCKS, 80);
	struct offer offer = { .offset = roll(run, 4) };
	struct lg_buf storage = { 0 }, proof = { 0 };

	for (int64_t half = 0; half <= has_two; half++) {
		struct lg_message message = {
			LG_PROPOSAL,
			.proposal = { turn.height, (int32_t)turn.view,
				      .valid_view = invents_proof ? (int32_t)turn.view - 1 : -1 }
		};
		struct lg_proposal *proposal = &message.proposal;
		enum flaw flaw = !in_ambush && uses(run, INVALID_BLOCK, 40)
					 ? (enum flaw)(1 + roll(run, 2))
					 : NO_FLAW;

		if (!(in_ambush && run->adversary->ambush.hides_first_quorum &&
		      reuse_first_block(run, proposal, &proof))) {
			if (!make_block(run,
					(struct turn){ turn.height, turn.view - invents_proof },
					half, flaw, &storage, &proposal->block))
				break;
			if (invents_proof)
				add_proof(run, proposal, &proof);
		}
		lg_proposal_sign(proposal, &run->chain_id, &proposer->signer);
		TELL(run, "adversary", "proposes %s, height %" PRId64 " view %d%s%s",
		     LG_HEX_SHORT(proposal->block.hash), turn.height, proposal->view,
		     proposal->proof_count > 0 ? ", with a proof" : "",
		     flaw != NO_FLAW ? ", invalid" : "");
		offer.frames[half] = frame_of(&message);
		offer.hashes[half] = proposal->block.hash;
		offer.is_forged |= flaw == FORGED_TRANSFER;
	}
	lg_buf_free(&storage);
	lg_buf_free(&proof);
	return offer;
}

static void propose_to(struct node *node, struct turn turn)
{
	struct run *run = node->run;
	const struct validator *proposer = validator_of(
		run, lg_validators_proposer(lg_chain_validators_at(run->referee, turn.height),
					    turn.height, (int32_t)turn.view));

	if (!proposer->is_hostile)
		return;
	if (lg_map_get(&run->adversary->offers, &turn) == NULL)
		*(struct offer *)lg_map_put(&run->adversary->offers, &turn) =
			make_offer(run, proposer, turn);

	const struct offer *offer = lg_map_get(&run->adversary->offers, &turn);
	size_t half = offer->frames[1] == NULL
			      ? 0
			      : ((size_t)(node - run->nodes) + offer->offset) / 2 % 2;

	if (offer->frames[half] == NULL)
		return;
	send_frame(node, offer->frames[half]);
	if (turn.height <= referee_tip(run)->height &&
	    !lg_hash_equal(&offer->hashes[half], &run->decided[turn.height].block.hash))
		count_as_seen(run, SEEN_ATTACK_AFTER_DECISION);
}

static void propose_in_its_turns(struct node *node)
{
	struct run *run = node->run;
	struct turn reached = run->adversary->nodes[node - run->nodes].reached;
	struct turn *offered = &run->adversary->nodes[node - run->nodes].offered;
	int64_t height = node->checked_height + 1;
	int64_t view = reached.height == height ? reached.view : 0;

	if (offered->height != height)
		*offered = (struct turn){ height, -1 };
	/* In the calm it starts no height, or its own blocks would keep the chain busy for ever. */
	while (offered->view < view && (run->is_stormy || view > 0)) {
		offered->view++;
		propose_to(node, *offered);
	}
}

/* Other attacks */

static void forge_decision(struct node *node)
{
	struct run *run = node->run;
	struct turn turn = { node->checked_height + 1, 0 };
	const struct lg_validators *validators = lg_chain_validators_at(run->referee, turn.height);
	struct lg_endorsement entries[MAX_VALIDATORS];
	struct lg_message message = { .kind = LG_DECISION };
	struct lg_buf storage = { 0 };

	for (size_t i = 0; i < validators->count; i++) {
		entries[i].signer = validators->keys[validators->by_key[i]];
		lg_rng_fill(&run->rng, &entries[i].signature, sizeof entries[i].signature);
	}
	if (make_block(run, turn, 2, NO_FLAW, &storage, &message.decision)) {
		TELL(run, "adversary", "sends %s a decision with a forged certificate",
		     name_of(node));
		message.decision.certificate =
			(struct lg_certificate){ 0, (uint16_t)validators->count, entries };
		send_message(node, &message);
	}
	lg_buf_free(&storage);
}

void adversary_send_far_ballots(struct run *run)
{
	int32_t *view = &run->adversary->far_view;

	*view = chance(run, 2) ? INT32_MAX - (int32_t)roll(run, 2)
			       : *view % 1000 + 1 + (int32_t)roll(run, 3);
	FOR_EACH_NODE(node, run)
	send_ballots(node, (struct lg_ballot){ (enum lg_ballot_type)roll(run, 2),
					       node->checked_height + 1, .view = *view });
}

void adversary_act(struct run *run)
{
	struct adversary *adversary = run->adversary;

	FOR_EACH_NODE(node, run)
	if (adversary->has_keys && is_up(node))
		propose_in_its_turns(node);
	if (uses(run, FAR_VIEWS, 5))
		adversary_send_far_ballots(run);
	if (!run->is_stormy)
		return;
	if (uses(run, FORGED_DECISION, 1))
		forge_decision(random_honest_node(run));
	if (adversary->overheard_count > 0 && uses(run, REPLAY, 40))
		send_frame(random_honest_node(run),
			   adversary->overheard[roll(
				   run, LG_MIN(adversary->overheard_count, OVERHEARD))]);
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
	FOR_EACH_NODE(node, run)
	send_message(node, &message);
}

/* Answering ballots */

static void maybe_begin_ambush(struct run *run, int64_t height)
{
	struct ambush *ambush = &run->adversary->ambush;

	if (!run->is_stormy || height <= LG_MAX(ambush->height, referee_tip(run)->height) ||
	    !uses(run, AMBUSH, 100))
		return;
	FOR_EACH_NODE(node, run)
	if (node->checked_height < ambush->height && is_ambushed(run, ambush->height))
		return;
	/* Each height is considered once. */
	*ambush = (struct ambush){ .height = height };

	const struct node *target = random_honest_node(run);

	if (chance(run, 40) ||
	    !lg_validators_has(referee_tip(run)->validators, &target->signer.key))
		return;
	*ambush = (struct ambush){ target, height, run->world->now_ms + AMBUSH_MS,
				   chance(run, 30) || run->options.has_hostile_third };
	TELL(run, "adversary", "will let only %s decide height %" PRId64, name_of(ambush->target),
	     height);
}

static bool is_hidden(const struct ambush *ambush, const struct lg_ballot *ballot)
{
	return ballot->type == LG_PRECOMMIT || (ambush->hides_first_quorum && ballot->view == 0);
}

static void answer_ballot(struct node *node, struct lg_ballot ballot)
{
	struct run *run = node->run;
	const struct ambush *ambush = &run->adversary->ambush;
	const struct offer *offer =
		lg_map_get(&run->adversary->offers, &(struct turn){ ballot.height, ballot.view });
	struct lg_ballot other = ballot;

	if (offer != NULL && offer->is_forged && ballot.type == LG_PREVOTE &&
	    lg_hash_is_zero(&ballot.block_hash))
		count_as_seen(run, SEEN_FORGED_TX_PROPOSED);
	other.block_hash.bytes[0] ^= 1;
	if (is_ambushed(run, ballot.height)) {
		bool is_rival = offer != NULL && ballot.height <= referee_tip(run)->height;
		bool lets_decide = node == ambush->target &&
				   (run->options.has_hostile_third ||
				    !(ambush->hides_first_quorum && ballot.view == 0));

		send_ballots(node, is_rival || lets_decide || !is_hidden(ambush, &ballot) ? ballot
											  : other);
	} else if (uses(run, DOUBLE_BALLOTS, 60)) {
		send_ballots(node, ballot);
		send_ballots(node, other);
		send_ballots(node, ballot);
	} else if (uses(run, ECHO, 70)) {
		send_ballots(node, ballot);
	}
}

void adversary_overhear(struct node *signer, struct lg_blob *frame, const struct lg_packet *packet)
{
	struct run *run = signer->run;
	struct adversary *adversary = run->adversary;
	struct lg_blob **place = &adversary->overheard[adversary->overheard_count++ % OVERHEARD];
	const struct lg_ballot *ballot = &packet->message.ballot;

	lg_blob_release(*place);
	*place = lg_blob_share(frame);
	if (packet->type != LG_FRAME_CONSENSUS)
		return;
	maybe_begin_ambush(run, lg_message_height(&packet->message));
	if (packet->message.kind == LG_PROPOSAL) {
		if (uses(run, ALTERED_RELAY, 60))
			relay_altered(run, packet->message);
		return;
	}
	adversary->nodes[signer - run->nodes].reached =
		(struct turn){ ballot->height,
			       (int64_t)ballot->view + (ballot->type == LG_PRECOMMIT) };
	answer_ballot(signer, *ballot);
}

bool adversary_blocks(const struct node *from, const struct node *to,
		      const struct lg_packet *packet)
{
	const struct ambush *ambush = &from->run->adversary->ambush;
	const struct lg_message *message = &packet->message;
	bool is_ballot = packet->type == LG_FRAME_CONSENSUS && message->kind == LG_BALLOT;
	bool is_proposal = packet->type == LG_FRAME_CONSENSUS && message->kind == LG_PROPOSAL;

	/* A twin would stop signing if it heard of the other. */
	if (to != NULL && to->kind == NODE_TWIN &&
	    (is_ballot || is_proposal || packet->type == LG_FRAME_HEARTBEAT))
		return lg_key_equal(&to->signer.key, is_ballot	   ? &message->ballot.validator
						     : is_proposal ? &message->proposal.sender
								   : &packet->heartbeat.validator);
	if (from != ambush->target || !is_ambushed(from->run, ambush->height))
		return false;
	if (is_ballot)
		return message->ballot.height == ambush->height &&
		       is_hidden(ambush, &message->ballot) &&
		       !lg_hash_is_zero(&message->ballot.block_hash);
	return !is_proposal && packet->type != LG_FRAME_TRANSACTION &&
	       from->checked_height == ambush->height;
}
