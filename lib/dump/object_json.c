#include "dump/object_json.h"

#include "wire/amount.h"

void lg_json_coins(struct lg_json *json, const char *name, int64_t units)
{
	lg_json_string(json, name, lg_amount_text(units).text);
}

void lg_json_address(struct lg_json *json, const char *name, const struct lg_address *address)
{
	lg_json_string(json, name, lg_address_text(address).text);
}

void lg_json_tx_members(struct lg_json *json, const struct lg_tx *tx)
{
	struct lg_hash id = lg_tx_id(tx);
	struct lg_address claimed;

	lg_json_hex(json, "id", LG_SPAN_OF(id));
	lg_json_string(json, "kind", lg_tx_kind_name(tx->kind));
	switch (tx->kind) {
	case LG_TX_MINT:
		lg_json_address(json, "recipient", &tx->mint.recipient);
		lg_json_coins(json, "amount", tx->mint.amount);
		break;
	case LG_TX_TRANSFER:
		lg_json_hex(json, "sender", LG_SPAN_OF(tx->transfer.sender));
		lg_json_address(json, "recipient", &tx->transfer.recipient);
		lg_json_coins(json, "amount", tx->transfer.amount);
		lg_json_coins(json, "fee", tx->transfer.fee);
		lg_json_int(json, "nonce", tx->transfer.nonce);
		break;
	case LG_TX_VOTE:
		lg_json_hex(json, "voter", LG_SPAN_OF(tx->vote.voter));
		lg_json_hex(json, "candidate", LG_SPAN_OF(tx->vote.candidate));
		lg_json_string(json, "action", tx->vote.action == LG_VOTE_ADD ? "add" : "remove");
		lg_json_int(json, "round", tx->vote.round);
		break;
	case LG_TX_CLAIM:
		claimed = lg_claim_address(&tx->claim);
		lg_json_hex(json, "recipient", LG_SPAN_OF(tx->claim.recipient));
		lg_json_address(json, "claimedAddress", &claimed);
		break;
	}
}

void lg_json_block(struct lg_json *json, const char *name, const struct lg_block *block)
{
	const struct lg_header *header = &block->header;
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	lg_json_object(json, name);
	lg_json_int(json, "height", header->height);
	lg_json_int(json, "view", header->view);
	lg_json_int(json, "time", header->time);
	lg_json_hex(json, "hash", LG_SPAN_OF(block->hash));
	lg_json_hex(json, "previousHash", LG_SPAN_OF(header->parent));
	lg_json_hex(json, "stateRoot", LG_SPAN_OF(header->state_root));
	lg_json_hex(json, "transactionRoot", LG_SPAN_OF(header->tx_root));
	lg_json_hex(json, "proposer", LG_SPAN_OF(header->proposer));
	lg_json_array(json, "transactions");
	while (lg_tx_next(&txs, &tx).len > 0) {
		lg_json_object(json, NULL);
		lg_json_tx_members(json, &tx);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
	lg_json_array(json, "certifiedBy");
	for (size_t i = 0; i < block->certificate.count; i++)
		lg_json_hex(json, NULL, LG_SPAN_OF(block->certificate.entries[i].signer));
	lg_json_array_end(json);
	lg_json_int(json, "endorsements", block->certificate.count);
	lg_json_object_end(json);
}
