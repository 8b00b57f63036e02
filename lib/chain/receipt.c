/* Makes a receipt from a block, and checks one with nothing but a list of validators. */
#include "chain/receipt.h"

#include "chain/txroot.h"
#include "chain/verifier.h"

bool lg_receipt_make(struct lg_receipt *receipt, const struct lg_hash *chain_id,
		     const struct lg_block *block, const struct lg_hash *id)
{
	struct lg_span txs = block->txs;
	size_t position = 0;

	for (; position < block->tx_count; position++) {
		struct lg_hash found = lg_hash_of(lg_tx_next(&txs, &receipt->tx));

		if (lg_hash_equal(&found, id))
			break;
	}
	if (position == block->tx_count)
		return false;
	lg_block_tx_path(block, position, &receipt->path);
	receipt->chain_id = *chain_id;
	receipt->header = block->header;
	lg_receipt_set_certificate(receipt, &block->certificate);
	return true;
}

struct lg_certificate lg_receipt_certificate(const struct lg_receipt *receipt)
{
	return (struct lg_certificate){ receipt->view, receipt->endorsement_count,
					receipt->endorsements };
}

void lg_receipt_set_certificate(struct lg_receipt *receipt,
				const struct lg_certificate *certificate)
{
	receipt->view = certificate->view;
	receipt->endorsement_count = certificate->count;
	for (size_t i = 0; i < certificate->count; i++)
		receipt->endorsements[i] = certificate->entries[i];
}

static enum lg_rule judge(const struct lg_receipt *receipt, const struct lg_validators *validators)
{
	const struct lg_verifier verifier = { .chain_id = receipt->chain_id };
	struct lg_certificate certificate = lg_receipt_certificate(receipt);
	struct lg_hash id = lg_tx_id(&receipt->tx);
	struct lg_hash leaf = lg_merkle_leaf(LG_SPAN_OF(id));
	struct lg_hash block_hash = lg_header_hash(&receipt->header);
	enum lg_rule rule = lg_certificate_check_signers(&certificate, validators);

	if (!lg_merkle_path_holds(&receipt->path, &leaf, &receipt->header.tx_root))
		return LG_RULE_BLOCK_TX_ROOT;
	if (rule == LG_VALID &&
	    !lg_verify_certificate(&verifier, &certificate, receipt->header.height, &block_hash))
		return LG_RULE_CERT_SIGNATURE;
	return rule;
}

bool lg_receipt_check(const struct lg_receipt *receipt, const struct lg_validators *validators,
		      struct lg_error *error)
{
	enum lg_rule rule = judge(receipt, validators);

	if (rule == LG_RULE_BLOCK_TX_ROOT)
		return lg_fail(error, LG_EINVALID,
			       "%s: the path does not lead from this transaction to the block",
			       lg_rule_name(rule));
	if (rule == LG_RULE_CERT_QUORUM || rule == LG_RULE_CERT_SIGNER)
		return lg_fail(error, LG_EINVALID,
			       "%s: %s; is the list that of height %" PRId64 "?",
			       lg_rule_name(rule), lg_rule_meaning(rule), receipt->header.height);
	return lg_rule_holds(rule, error);
}
