#include "support/certify.h"

#include "wire/signing.h"

void certify(struct lg_block *block, const struct lg_chain *chain, const struct lg_signer *signers,
	     size_t signer_count, struct lg_endorsement *entries)
{
	const struct lg_validators *validators = lg_chain_tip(chain)->validators;
	struct lg_ballot ballot = { LG_PRECOMMIT, block->header.height, block->header.view,
				    .block_hash = block->hash };
	uint16_t count = 0;

	for (size_t i = 0; i < validators->count && count < lg_validators_quorum(validators); i++) {
		for (size_t j = 0; j < signer_count; j++) {
			if (!lg_key_equal(&signers[j].key,
					  &validators->keys[validators->by_key[i]]))
				continue;
			lg_ballot_sign(&ballot, lg_chain_id(chain), &signers[j]);
			entries[count++] =
				(struct lg_endorsement){ ballot.validator, ballot.signature };
		}
	}
	block->certificate = (struct lg_certificate){ block->header.view, count, entries };
}
