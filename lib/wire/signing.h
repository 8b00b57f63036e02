/* What each kind of signature covers. Pass a result to lg_verify, or to the signature cache. */
#pragma once

#include "wire/message.h"

struct lg_signed lg_transfer_signed(const struct lg_transfer *transfer,
				    const struct lg_hash *chain_id);
/* The bytes whose hash is that message, for a caller that hashes many at once. */
void lg_put_transfer_preimage(struct lg_buf *buf, const struct lg_transfer *transfer,
			      const struct lg_hash *chain_id);
struct lg_signed lg_vote_signed(const struct lg_vote *vote, const struct lg_hash *chain_id);
struct lg_signed lg_ballot_signed(const struct lg_ballot *ballot, const struct lg_hash *chain_id);
/* The proposal's block must have its hash. */
struct lg_signed lg_proposal_signed(const struct lg_proposal *proposal,
				    const struct lg_hash *chain_id);
struct lg_signed lg_heartbeat_signed(const struct lg_heartbeat *heartbeat,
				     const struct lg_hash *chain_id);

/* The precommit that entry `index` stands for, if the certificate is for this height and hash. */
struct lg_ballot lg_certificate_ballot(const struct lg_certificate *certificate, size_t index,
				       int64_t height, const struct lg_hash *block_hash);

/* Each fills in the signer's key and the signature. */
void lg_transfer_sign(struct lg_transfer *transfer, const struct lg_hash *chain_id,
		      const struct lg_signer *signer);
void lg_vote_sign(struct lg_vote *vote, const struct lg_hash *chain_id,
		  const struct lg_signer *signer);
void lg_ballot_sign(struct lg_ballot *ballot, const struct lg_hash *chain_id,
		    const struct lg_signer *signer);
void lg_proposal_sign(struct lg_proposal *proposal, const struct lg_hash *chain_id,
		      const struct lg_signer *signer);
void lg_heartbeat_sign(struct lg_heartbeat *heartbeat, const struct lg_hash *chain_id,
		       const struct lg_signer *signer);

/* The text that a legacy wallet signs to claim its coins for `recipient`. */
struct lg_claim_text {
	char text[200];
};
struct lg_claim_text lg_claim_text(const struct lg_hash *chain_id, const struct lg_key *recipient);
