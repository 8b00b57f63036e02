#include "wire/rule.h"

static const struct {
	const char *name, *meaning;
} rules[] = {
	[LG_VALID] = { "valid", "it breaks no rule" },
	[LG_RULE_TRUNCATED] = { "truncated", "it ends too soon" },
	[LG_RULE_TRAILING] = { "trailing", "bytes are left over after it" },
	[LG_RULE_ADDRESS_TYPE] = { "address-type", "the address type is neither 1 nor 2" },
	[LG_RULE_TX_KIND] = { "tx-kind", "the transaction kind is not 1 to 4" },
	[LG_RULE_AMOUNT_RANGE] = { "amount-range", "the amount is below one unit" },
	[LG_RULE_FEE_RANGE] = { "fee-range", "the fee is negative" },
	[LG_RULE_NONCE_RANGE] = { "nonce-range", "the nonce is negative" },
	[LG_RULE_ROUND_RANGE] = { "round-range", "the round is negative" },
	[LG_RULE_VOTE_ACTION] = { "vote-action", "the action is neither add nor remove" },
	[LG_RULE_KEY_PREFIX] = { "key-prefix", "the legacy key does not start with 2, 3 or 4" },
	[LG_RULE_VIEW_RANGE] = { "view-range", "the view is negative" },
	[LG_RULE_COUNT_RANGE] = { "count-range", "a count is outside its limits" },
	[LG_RULE_LAST_COMMIT_HASH] = { "last-commit-hash",
				       "the last commit does not match its hash in the header" },
	[LG_RULE_BLOCK_LENGTH] = { "block-length", "the block's length is outside 1 to 355,322" },
	[LG_RULE_MESSAGE_KIND] = { "message-kind",
				   "the message is no ballot, proposal or decision" },
	[LG_RULE_BALLOT_TYPE] = { "ballot-type",
				  "the ballot is neither a prevote nor a precommit" },
	[LG_RULE_HEIGHT_RANGE] = { "height-range", "the height is too low" },
	[LG_RULE_VALID_VIEW_RANGE] = { "valid-view-range",
				       "the valid view is not from -1 to just below the view" },
	[LG_RULE_PROPOSAL_HEIGHT] = { "proposal-height",
				      "the block is of another height than the proposal" },
	[LG_RULE_PROOF_UNEXPECTED] = { "proof-unexpected", "a new block comes with a proof" },
	[LG_RULE_PROOF_BALLOT] = { "proof-ballot",
				   "the proof holds something other than prevotes for this block" },
	[LG_RULE_TIME_RANGE] = { "time-range", "the time is negative" },
	[LG_RULE_BATCH_ORDER] = { "batch-order", "the blocks are not consecutive" },
	[LG_RULE_FRAME_MAGIC] = { "frame-magic", "the frame does not start with BA BE" },
	[LG_RULE_FRAME_SIZE] = { "frame-size", "the size is outside what this frame type allows" },
	[LG_RULE_FRAME_LENGTH] = { "frame-length",
				   "the inner length does not match the frame's size" },
	[LG_RULE_MINT_REUSED] = { "mint-reused", "the reference has been used" },
	[LG_RULE_MINT_OVERFLOW] = { "mint-overflow", "the supply would overflow" },
	[LG_RULE_TRANSFER_NONCE] = { "transfer-nonce", "the nonce is not the sender's next" },
	[LG_RULE_TRANSFER_OVERFLOW] = { "transfer-overflow", "amount and fee together overflow" },
	[LG_RULE_TRANSFER_FUNDS] = { "transfer-funds", "the sender cannot cover amount and fee" },
	[LG_RULE_TRANSFER_SIGNATURE] = { "transfer-signature",
					 "the signature is not the sender's for this chain" },
	[LG_RULE_CLAIM_REPEAT] = { "claim-repeat", "the address has been claimed" },
	[LG_RULE_CLAIM_NEGATIVE] = { "claim-negative",
				     "the address has a negative balance in the snapshot" },
	[LG_RULE_CLAIM_EXCESS] = { "claim-excess", "the address is owed more than is unclaimed" },
	[LG_RULE_CLAIM_NOTHING] = { "claim-nothing", "the address holds nothing" },
	[LG_RULE_CLAIM_SIGNATURE] = { "claim-signature",
				      "the signature is not the legacy key's for this chain and recipient" },
	[LG_RULE_VOTE_VOTER] = { "vote-voter", "the voter is not a validator" },
	[LG_RULE_VOTE_ROUND] = { "vote-round", "the vote is for another round" },
	[LG_RULE_VOTE_REPEAT] = { "vote-repeat",
				  "the voter has voted on this candidate in this round" },
	[LG_RULE_VOTE_LIMIT] = { "vote-limit", "the voter has cast 64 votes in this round" },
	[LG_RULE_VOTE_KEY] = { "vote-key", "the candidate is not a key that a validator may have" },
	[LG_RULE_VOTE_PRESENT] = { "vote-present", "the candidate is a validator already" },
	[LG_RULE_VOTE_FULL] = { "vote-full", "there are 1000 validators" },
	[LG_RULE_VOTE_ABSENT] = { "vote-absent", "the candidate is not a validator" },
	[LG_RULE_VOTE_FOUNDER] = { "vote-founder", "a founder cannot be removed" },
	[LG_RULE_VOTE_SIGNATURE] = { "vote-signature",
				     "the signature is not the voter's for this chain" },
	[LG_RULE_BLOCK_FUTURE] = { "block-future",
				   "the block is dated more than 30 s ahead of our clock" },
	[LG_RULE_BLOCK_HEIGHT] = { "block-height", "the block is not the next height" },
	[LG_RULE_BLOCK_PARENT] = { "block-parent", "the parent is not the tip" },
	[LG_RULE_BLOCK_PROPOSER] = { "block-proposer", "it was not this proposer's turn" },
	[LG_RULE_BLOCK_TIME] = { "block-time", "the block is dated before its parent" },
	[LG_RULE_BLOCK_EMPTY] = { "block-empty", "the block is empty and none is owed" },
	[LG_RULE_BLOCK_TX_ROOT] = { "block-tx-root", "the transactions do not match their root" },
	[LG_RULE_CERT_VIEW] = { "cert-view", "the certificate is from a view before the block's" },
	[LG_RULE_CERT_QUORUM] = { "cert-quorum", "the certificate has too few signers" },
	[LG_RULE_CERT_SIGNER] = { "cert-signer", "a signer of the certificate is not a validator" },
	[LG_RULE_CERT_ORDER] = { "cert-order",
				 "the certificate's signers are not in ascending order" },
	[LG_RULE_LAST_NOT_EMPTY] = { "last-not-empty", "the first block has a last commit" },
	[LG_RULE_LAST_QUORUM] = { "last-quorum", "the last commit has too few signers" },
	[LG_RULE_LAST_SIGNER] = { "last-signer",
				  "a signer of the last commit was not a validator" },
	[LG_RULE_LAST_ORDER] = { "last-order",
				 "the last commit's signers are not in ascending order" },
	[LG_RULE_CERT_SIGNATURE] = { "cert-signature", "a signature in the certificate is wrong" },
	[LG_RULE_LAST_SIGNATURE] = { "last-signature", "a signature in the last commit is wrong" },
	[LG_RULE_BLOCK_STATE_ROOT] = { "block-state-root",
				       "the block does not lead to the state root in its header" },
	[LG_RULE_POLICY_MINT] = { "policy-mint",
				  "this node's policy has no such grant, or not yet" },
	[LG_RULE_POLICY_FEE] = { "policy-fee", "the fee is below this node's minimum" },
	[LG_RULE_POLICY_NEW_ACCOUNT] = { "policy-new-account",
					 "the amount is below this node's minimum for a new account" },
	[LG_RULE_POLICY_CLAIM] = { "policy-claim", "this node's policy bars the address" },
	[LG_RULE_NOT_QUEUED] = { "not-queued", "the pool has no place for it" },
};

const char *lg_rule_name(enum lg_rule rule)
{
	return rules[rule].name;
}

const char *lg_rule_meaning(enum lg_rule rule)
{
	return rules[rule].meaning;
}

bool lg_rule_holds(enum lg_rule rule, struct lg_error *error)
{
	return rule == LG_VALID ||
	       lg_fail(error, LG_EINVALID, "%s: %s", rules[rule].name, rules[rule].meaning);
}
