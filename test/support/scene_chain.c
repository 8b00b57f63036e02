/* A scene's model chain, and the transactions and messages that go with it. */
#include "support/scene.h"
#include "wire/signing.h"

static void reencode(struct lg_block *block, struct lg_buf *storage)
{
	struct lg_buf encoded = { 0 };

	lg_put_block(&encoded, block);
	lg_buf_free(storage);
	*storage = encoded;
	assert_int_equal(lg_block_decode(lg_buf_span(storage), block), LG_VALID);
}

/* By all validators but the absent one. */
static void endorse(struct lg_block *block, struct lg_buf *storage)
{
	const struct lg_validators *validators = lg_chain_tip(scene->model)->validators;
	struct lg_endorsement entries[SCENE_VALIDATORS];
	uint16_t count = 0;

	for (size_t i = 0; i < SCENE_VALIDATORS; i++) {
		struct lg_message precommit =
			ballot(validators->by_key[i], LG_PRECOMMIT, block->header.height, 0, block);

		if (scene->absent != &scene->validators[validators->by_key[i]])
			entries[count++] = (struct lg_endorsement){ precommit.ballot.validator,
								    precommit.ballot.signature };
	}
	block->certificate = (struct lg_certificate){ 0, count, entries };
	reencode(block, storage);
}

const struct lg_block *add_block(const struct lg_tx *txs, size_t count)
{
	int64_t height = lg_chain_tip(scene->model)->height + 1;
	struct lg_block_plan plan = { 0, LG_MAX(scene->genesis.time, scene->block_time), NULL, txs,
				      count };

	assert_in_range(height, 1, SCENE_BLOCKS);

	struct lg_buf *storage = &scene->encodings[height];
	struct lg_block *block = &scene->blocks[height];

	assert_true(lg_chain_build(scene->model, &plan, storage));
	assert_int_equal(lg_block_decode(lg_buf_span(storage), block), LG_VALID);
	endorse(block, storage);
	assert_int_equal(lg_chain_commit(scene->model, block), LG_VALID);
	return block;
}

const struct lg_block *block_at(int64_t height)
{
	const struct lg_signer *filler = &scene->payers[SCENE_PAYERS - 1];
	struct lg_address address = lg_account_address(&filler->key);

	while (lg_chain_tip(scene->model)->height < height) {
		struct lg_tx tx =
			transfer(filler, lg_chain_account(scene->model, &address).nonce, 0);

		add_block(&tx, 1);
	}
	return &scene->blocks[height];
}

struct lg_block endorsed_anew(struct lg_block block, struct lg_buf *storage)
{
	reencode(&block, storage);
	endorse(&block, storage);
	return block;
}

struct lg_block fork_at(int64_t height, bool has_other_parent, struct lg_buf *storage)
{
	struct lg_block block = *block_at(height);

	block.header.time++;
	block.header.parent.bytes[0] ^= has_other_parent;
	return endorsed_anew(block, storage);
}

struct lg_tx transfer(const struct lg_signer *from, int64_t nonce, int64_t fee)
{
	struct lg_tx tx = { LG_TX_TRANSFER, .transfer = { .recipient = scene->grants[0].recipient,
							  .amount = 1,
							  .fee = fee,
							  .nonce = nonce } };

	lg_transfer_sign(&tx.transfer, &scene->chain_id, from);
	return tx;
}

struct lg_message ballot(size_t validator, enum lg_ballot_type type, int64_t height, int32_t view,
			 const struct lg_block *block)
{
	struct lg_message message = { LG_BALLOT, .ballot = { type, height, .view = view } };

	if (block != NULL)
		message.ballot.block_hash = block->hash;
	lg_ballot_sign(&message.ballot, &scene->chain_id, &scene->validators[validator]);
	return message;
}

struct lg_message proposal(const struct lg_block *block)
{
	const struct lg_header *header = &block->header;
	struct lg_message message = { LG_PROPOSAL, .proposal = { header->height, header->view, -1,
								 .block = *block } };

	message.proposal.block.certificate = (struct lg_certificate){ 0 };
	lg_proposal_sign(
		&message.proposal, &scene->chain_id,
		&scene->validators[(header->height - 1 + header->view) % SCENE_VALIDATORS]);
	return message;
}

struct lg_message decision(const struct lg_block *block)
{
	return (struct lg_message){ LG_DECISION, .decision = *block };
}
