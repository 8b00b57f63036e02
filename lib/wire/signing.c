#include "wire/signing.h"

#include <stdio.h>

#include "base/text.h"

/* Every preimage starts with its kind's tag and the chain id. */
static struct lg_buf begin_preimage(const char *tag, const struct lg_hash *chain_id)
{
	struct lg_buf preimage = { 0 };

	lg_put_text(&preimage, tag);
	lg_put_span(&preimage, LG_SPAN_OF(*chain_id));
	return preimage;
}

void lg_put_transfer_preimage(struct lg_buf *buf, const struct lg_transfer *transfer,
			      const struct lg_hash *chain_id)
{
	lg_put_text(buf, "Unigrid transfer v1");
	lg_put_span(buf, LG_SPAN_OF(*chain_id));
	lg_put_span(buf, LG_SPAN_OF(transfer->sender));
	lg_put_span(buf, lg_address_span(&transfer->recipient));
	lg_put_i64(buf, transfer->amount);
	lg_put_i64(buf, transfer->fee);
	lg_put_i64(buf, transfer->nonce);
}

struct lg_signed lg_transfer_signed(const struct lg_transfer *transfer,
				    const struct lg_hash *chain_id)
{
	struct lg_buf preimage = { 0 };

	lg_put_transfer_preimage(&preimage, transfer, chain_id);
	return (struct lg_signed){ transfer->sender, lg_hash_take(&preimage), transfer->signature };
}

struct lg_signed lg_vote_signed(const struct lg_vote *vote, const struct lg_hash *chain_id)
{
	struct lg_buf preimage = begin_preimage("Unigrid vote v1", chain_id);

	lg_put_span(&preimage, LG_SPAN_OF(vote->voter));
	lg_put_span(&preimage, LG_SPAN_OF(vote->candidate));
	lg_put_u8(&preimage, (uint8_t)vote->action);
	lg_put_i64(&preimage, vote->round);
	return (struct lg_signed){ vote->voter, lg_hash_take(&preimage), vote->signature };
}

struct lg_signed lg_ballot_signed(const struct lg_ballot *ballot, const struct lg_hash *chain_id)
{
	struct lg_buf preimage = begin_preimage(ballot->type == LG_PREVOTE ? "Unigrid prevote v1"
									   : "Unigrid precommit v1",
						chain_id);

	lg_put_i64(&preimage, ballot->height);
	lg_put_i32(&preimage, ballot->view);
	lg_put_span(&preimage, LG_SPAN_OF(ballot->block_hash));
	return (struct lg_signed){ ballot->validator, lg_hash_take(&preimage), ballot->signature };
}

struct lg_signed lg_proposal_signed(const struct lg_proposal *proposal,
				    const struct lg_hash *chain_id)
{
	struct lg_buf preimage = begin_preimage("Unigrid proposal v2", chain_id);
	struct lg_hash proof_digest = lg_proof_digest(proposal);

	lg_put_i64(&preimage, proposal->height);
	lg_put_i32(&preimage, proposal->view);
	lg_put_i32(&preimage, proposal->valid_view);
	lg_put_span(&preimage, LG_SPAN_OF(proposal->block.hash));
	lg_put_span(&preimage, LG_SPAN_OF(proof_digest));
	return (struct lg_signed){ proposal->sender, lg_hash_take(&preimage), proposal->signature };
}

struct lg_signed lg_heartbeat_signed(const struct lg_heartbeat *heartbeat,
				     const struct lg_hash *chain_id)
{
	struct lg_buf preimage = begin_preimage("Unigrid heartbeat v1", chain_id);

	lg_put_span(&preimage, LG_SPAN_OF(heartbeat->validator));
	lg_put_i64(&preimage, heartbeat->height);
	lg_put_span(&preimage, LG_SPAN_OF(heartbeat->tip_hash));
	lg_put_i64(&preimage, heartbeat->time);
	return (struct lg_signed){ heartbeat->validator, lg_hash_take(&preimage),
				   heartbeat->signature };
}

struct lg_ballot lg_certificate_ballot(const struct lg_certificate *certificate, size_t index,
				       int64_t height, const struct lg_hash *block_hash)
{
	return (struct lg_ballot){ .type = LG_PRECOMMIT,
				   .height = height,
				   .view = certificate->view,
				   .block_hash = *block_hash,
				   .validator = certificate->entries[index].signer,
				   .signature = certificate->entries[index].signature };
}

static struct lg_signature sign(const struct lg_signer *signer, struct lg_signed item)
{
	return lg_sign(signer, &item.message);
}

void lg_transfer_sign(struct lg_transfer *transfer, const struct lg_hash *chain_id,
		      const struct lg_signer *signer)
{
	transfer->sender = signer->key;
	transfer->signature = sign(signer, lg_transfer_signed(transfer, chain_id));
}

void lg_vote_sign(struct lg_vote *vote, const struct lg_hash *chain_id,
		  const struct lg_signer *signer)
{
	vote->voter = signer->key;
	vote->signature = sign(signer, lg_vote_signed(vote, chain_id));
}

void lg_ballot_sign(struct lg_ballot *ballot, const struct lg_hash *chain_id,
		    const struct lg_signer *signer)
{
	ballot->validator = signer->key;
	ballot->signature = sign(signer, lg_ballot_signed(ballot, chain_id));
}

void lg_proposal_sign(struct lg_proposal *proposal, const struct lg_hash *chain_id,
		      const struct lg_signer *signer)
{
	proposal->sender = signer->key;
	proposal->signature = sign(signer, lg_proposal_signed(proposal, chain_id));
}

void lg_heartbeat_sign(struct lg_heartbeat *heartbeat, const struct lg_hash *chain_id,
		       const struct lg_signer *signer)
{
	heartbeat->validator = signer->key;
	heartbeat->signature = sign(signer, lg_heartbeat_signed(heartbeat, chain_id));
}

struct lg_claim_text lg_claim_text(const struct lg_hash *chain_id, const struct lg_key *recipient)
{
	struct lg_claim_text out;

	snprintf(out.text, sizeof out.text, "claim %s %s", LG_HEX(*chain_id), LG_HEX(*recipient));
	return out;
}
