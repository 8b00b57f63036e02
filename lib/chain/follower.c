/* A follower takes blocks through a chain if it has one, and otherwise checks their links. */
#include "chain/follower.h"

#include "chain/txroot.h"

struct lg_follower lg_follower_verifying(struct lg_chain *chain)
{
	const struct lg_tip *tip = lg_chain_tip(chain);

	return (struct lg_follower){ .chain = chain, .height = tip->height, .hash = tip->hash };
}

struct lg_follower lg_follower_after(int64_t height)
{
	return (struct lg_follower){ .height = height };
}

/* What can be judged of a block without its parent. */
static enum lg_rule check_alone(const struct lg_follower *follower, const struct lg_block *block)
{
	const struct lg_verifier verifier = { .chain_id = follower->signed_for };

	if (!lg_block_tx_root_holds(block))
		return LG_RULE_BLOCK_TX_ROOT;
	if (lg_hash_is_zero(&follower->signed_for))
		return LG_VALID;
	if (block->certificate.count == 0)
		return LG_RULE_CERT_QUORUM;
	return lg_verify_certificate(&verifier, &block->certificate, block->header.height,
				     &block->hash)
		       ? LG_VALID
		       : LG_RULE_CERT_SIGNATURE;
}

static enum lg_rule check_links(const struct lg_follower *follower, const struct lg_block *block)
{
	if (follower->height == INT64_MAX || block->header.height != follower->height + 1)
		return LG_RULE_BLOCK_HEIGHT;
	if (!lg_hash_is_zero(&follower->hash) &&
	    !lg_hash_equal(&follower->hash, &block->header.parent))
		return LG_RULE_BLOCK_PARENT;
	return LG_VALID;
}

static bool take(struct lg_follower *follower, const struct lg_block *block, enum lg_rule alone,
		 struct lg_error *error)
{
	enum lg_rule rule = follower->chain != NULL ? lg_chain_commit(follower->chain, block)
						    : check_links(follower, block);

	if (!lg_rule_holds(rule != LG_VALID ? rule : alone, error))
		return lg_fail_in(error, "height %" PRId64, block->header.height);
	follower->height = block->header.height;
	follower->hash = block->hash;
	return true;
}

bool lg_follower_take(struct lg_follower *follower, const struct lg_block *block,
		      struct lg_error *error)
{
	return take(follower, block,
		    follower->chain != NULL ? LG_VALID : check_alone(follower, block), error);
}

struct batch_check {
	const struct lg_follower *follower;
	const struct lg_block *blocks;
	enum lg_rule verdicts[LG_BATCH_MAX_BLOCKS];
};

static void check_one(void *context, size_t index)
{
	struct batch_check *check = context;

	check->verdicts[index] = check_alone(check->follower, &check->blocks[index]);
}

size_t lg_follower_take_batch(struct lg_follower *follower, const struct lg_batch *batch,
			      struct lg_workers *workers, struct lg_error *error)
{
	struct batch_check check = { .follower = follower, .blocks = batch->blocks };
	size_t taken = 0;

	if (follower->chain != NULL)
		lg_look_ahead(lg_chain_verifier(follower->chain), batch->blocks, batch->count);
	else
		lg_for_each(workers, batch->count, check_one, &check);
	while (taken < batch->count &&
	       take(follower, &batch->blocks[taken], check.verdicts[taken], error))
		taken++;
	return taken;
}
