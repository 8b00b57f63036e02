#include "dump/summary.h"

#include "base/text.h"
#include "wire/amount.h"

static struct lg_address_text short_address(const struct lg_address *address)
{
	struct lg_address_text text = lg_address_text(address);

	if (address->type == LG_ADDRESS_ACCOUNT)
		text.text[8] = '\0';
	return text;
}

void lg_put_tx_summary(struct lg_buf *out, const struct lg_tx *tx)
{
	const struct lg_transfer *transfer = &tx->transfer;
	struct lg_hash id = lg_tx_id(tx);
	struct lg_address claimed;

	lg_put_format(out, " %s %s ", LG_HEX_SHORT(id), lg_tx_kind_name(tx->kind));
	switch (tx->kind) {
	case LG_TX_MINT:
		lg_put_format(out, "%s to %s", lg_amount_text(tx->mint.amount).text,
			      short_address(&tx->mint.recipient).text);
		break;
	case LG_TX_TRANSFER:
		lg_put_format(out, "%s from %s to %s fee %s nonce %" PRId64,
			      lg_amount_text(transfer->amount).text, LG_HEX_SHORT(transfer->sender),
			      short_address(&transfer->recipient).text,
			      lg_amount_text(transfer->fee).text, transfer->nonce);
		break;
	case LG_TX_VOTE:
		lg_put_format(out, "by %s to %s %s round %" PRId64, LG_HEX_SHORT(tx->vote.voter),
			      tx->vote.action == LG_VOTE_ADD ? "add" : "remove",
			      LG_HEX_SHORT(tx->vote.candidate), tx->vote.round);
		break;
	case LG_TX_CLAIM:
		claimed = lg_claim_address(&tx->claim);
		lg_put_format(out, "of %s to %s", lg_address_text(&claimed).text,
			      LG_HEX_SHORT(tx->claim.recipient));
		break;
	}
}

void lg_put_block_summary(struct lg_buf *out, const struct lg_block *block)
{
	lg_put_format(out, " height %" PRId64 " view %" PRId32 " hash %s proposer %s",
		      block->header.height, block->header.view, LG_HEX_SHORT(block->hash),
		      LG_HEX_SHORT(block->header.proposer));
	lg_put_format(out, " transactions %u endorsements %u", block->tx_count,
		      block->certificate.count);
}

static void put_message(struct lg_buf *out, const struct lg_message *message)
{
	const struct lg_ballot *ballot = &message->ballot;
	const struct lg_proposal *proposal = &message->proposal;

	if (message->kind == LG_DECISION) {
		lg_put_block_summary(out, &message->decision);
	} else if (message->kind == LG_BALLOT) {
		lg_put_format(out, " height %" PRId64 " view %" PRId32 " for %s by %s",
			      ballot->height, ballot->view,
			      lg_hash_is_zero(&ballot->block_hash)
				      ? "nil"
				      : LG_HEX_SHORT(ballot->block_hash),
			      LG_HEX_SHORT(ballot->validator));
	} else {
		lg_put_format(out,
			      " height %" PRId64 " view %" PRId32 " of %s by %s transactions %u",
			      proposal->height, proposal->view, LG_HEX_SHORT(proposal->block.hash),
			      LG_HEX_SHORT(proposal->sender), proposal->block.tx_count);
		if (proposal->valid_view >= 0)
			lg_put_format(out, " again from view %" PRId32, proposal->valid_view);
	}
}

static void put_batch(struct lg_buf *out, const struct lg_batch *batch)
{
	size_t transactions = 0;

	if (batch->count == 0) {
		lg_put_text(out, " empty");
		return;
	}
	for (size_t i = 0; i < batch->count; i++)
		transactions += batch->blocks[i].tx_count;
	lg_put_format(out, " heights %" PRId64 ":%" PRId64 " transactions %zu",
		      batch->blocks[0].header.height, batch->blocks[batch->count - 1].header.height,
		      transactions);
}

void lg_put_packet_summary(struct lg_buf *out, const struct lg_packet *packet)
{
	switch (packet->type) {
	case LG_FRAME_TRANSACTION:
		lg_put_tx_summary(out, &packet->tx);
		break;
	case LG_FRAME_CONSENSUS:
		put_message(out, &packet->message);
		break;
	case LG_FRAME_HEARTBEAT:
		lg_put_format(out, " height %" PRId64 " tip %s by %s", packet->heartbeat.height,
			      LG_HEX_SHORT(packet->heartbeat.tip_hash),
			      LG_HEX_SHORT(packet->heartbeat.validator));
		break;
	case LG_FRAME_STATUS:
		lg_put_format(out, " height %" PRId64 " tip %s chain %s", packet->status.height,
			      LG_HEX_SHORT(packet->status.tip_hash),
			      LG_HEX_SHORT(packet->status.chain_id));
		break;
	case LG_FRAME_BLOCK_REQUEST:
		lg_put_format(out, " id %" PRIx64 " from %" PRId64 " max %" PRId32,
			      packet->request_id, packet->request.from, packet->request.max);
		break;
	default:
		lg_put_format(out, " id %" PRIx64, packet->request_id);
		put_batch(out, &packet->batch);
	}
}
