/* With --genesis: checks every signature, and finds validators that signed twice. */
#include "chain/verifier.h"
#include "decode.h"
#include "wire/signing.h"

#define REMEMBERED 65536
#define PROPOSAL_STEP 2

/* What a validator may sign only once. It has no padding. */
struct turn {
	struct lg_key validator;
	int64_t height;
	int32_t view, step;
};

struct choice {
	struct lg_hash block_hash;
	int32_t valid_view;
	bool was_reported;
};

static struct lg_verifier verifier;
static struct lg_lru choices;
static uint64_t checked, forged, equivocations, foreign;

void audit_start(void)
{
	if (cli_genesis() == NULL)
		return;
	verifier.chain_id = *cli_chain_id();
	verifier.cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES);
	choices = LG_LRU(struct turn, struct choice, REMEMBERED);
}

static bool is_on(void)
{
	return verifier.cache != NULL;
}

static unsigned count(bool is_valid)
{
	checked++;
	forged += !is_valid;
	return is_valid ? 0 : BAD_SIGNATURE;
}

static unsigned audit_signed(struct lg_signed item)
{
	return count(lg_sigcache_verify(verifier.cache, &item));
}

static unsigned audit_turn(struct turn turn, struct choice choice)
{
	static const char *const steps[] = { "prevotes", "precommits", "proposals" };
	struct choice *first = lg_lru_get(&choices, &turn);

	if (first == NULL) {
		*(struct choice *)lg_lru_put(&choices, &turn) = choice;
		return 0;
	}
	if (lg_hash_equal(&first->block_hash, &choice.block_hash) &&
	    first->valid_view == choice.valid_view)
		return 0;
	if (!first->was_reported) {
		first->was_reported = true;
		equivocations++;
		cli_say("equivocation: %s signed two %s at height %" PRId64 ", view %" PRId32
			": for %s and for %s",
			LG_HEX(turn.validator), steps[turn.step], turn.height, turn.view,
			LG_HEX_SHORT(first->block_hash), LG_HEX_SHORT(choice.block_hash));
	}
	return EQUIVOCATION;
}

static unsigned audit_ballot(struct lg_ballot ballot)
{
	if (audit_signed(lg_ballot_signed(&ballot, &verifier.chain_id)) != 0)
		return BAD_SIGNATURE;
	return audit_turn(
		(struct turn){ ballot.validator, ballot.height, ballot.view, (int32_t)ballot.type },
		(struct choice){ .block_hash = ballot.block_hash });
}

static unsigned audit_certificate(const struct lg_certificate *certificate, int64_t height,
				  const struct lg_hash *hash)
{
	unsigned faults = 0;

	for (size_t i = 0; i < certificate->count; i++)
		faults |= audit_ballot(lg_certificate_ballot(certificate, i, height, hash));
	return faults;
}

unsigned audit_tx(const struct lg_tx *tx)
{
	return is_on() && tx->kind != LG_TX_MINT ? count(lg_verify_tx(&verifier, tx)) : 0;
}

unsigned audit_block(const struct lg_block *block)
{
	const struct lg_header *header = &block->header;
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	if (!is_on())
		return 0;
	unsigned faults = audit_certificate(&block->certificate, header->height, &block->hash);

	faults |= audit_certificate(&block->last_commit, LG_MAX(header->height, 1) - 1,
				    &header->parent);
	while (lg_tx_next(&txs, &tx).len > 0)
		faults |= audit_tx(&tx);
	return faults;
}

static unsigned audit_proposal(const struct lg_proposal *proposal)
{
	unsigned faults = audit_signed(lg_proposal_signed(proposal, &verifier.chain_id));

	if (faults == 0)
		faults = audit_turn((struct turn){ proposal->sender, proposal->height,
						   proposal->view, PROPOSAL_STEP },
				    (struct choice){ proposal->block.hash,
						     .valid_view = proposal->valid_view });
	for (size_t i = 0; i < proposal->proof_count; i++)
		faults |= audit_ballot(lg_proof_ballot(proposal, i));
	return faults;
}

unsigned audit_frame(const struct decoded *seen)
{
	const struct lg_packet *packet = &seen->packet;
	const struct lg_block *blocks;
	size_t block_count = blocks_in(seen, &blocks);
	unsigned faults = 0;

	if (!is_on())
		return 0;
	for (size_t i = 0; i < block_count; i++)
		faults |= audit_block(&blocks[i]);
	if (packet->type == LG_FRAME_TRANSACTION)
		return audit_tx(&packet->tx);
	if (packet->type == LG_FRAME_HEARTBEAT)
		return audit_signed(lg_heartbeat_signed(&packet->heartbeat, &verifier.chain_id));
	if (packet->type == LG_FRAME_STATUS &&
	    !lg_hash_equal(&packet->status.chain_id, &verifier.chain_id)) {
		foreign++;
		return OTHER_CHAIN;
	}
	if (packet->type != LG_FRAME_CONSENSUS || packet->message.kind == LG_DECISION)
		return faults;
	return faults |
	       (packet->message.kind == LG_BALLOT ? audit_ballot(packet->message.ballot)
						  : audit_proposal(&packet->message.proposal));
}

bool audit_finish(void)
{
	if (is_on())
		cli_say("signatures checked: %" PRIu64 ", bad: %" PRIu64 "; equivocations: %" PRIu64
			"; statuses of another chain: %" PRIu64,
			checked, forged, equivocations, foreign);
	return forged + equivocations + foreign == 0;
}
