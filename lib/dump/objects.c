/*
 * The members of a transaction come from its layout, the one description of it. They are written
 * as JSON for the API, or filled into a sentence for people.
 */
#include "dump/objects.h"

#include "base/text.h"
#include "dump/field.h"
#include "wire/address.h"

#define SHORT_DIGITS 8

void lg_json_coins(struct lg_json *json, const char *name, int64_t units)
{
	lg_json_string(json, name, lg_amount_text(units).text);
}

void lg_json_address(struct lg_json *json, const char *name, const struct lg_address *address)
{
	lg_json_string(json, name, lg_address_text(address).text);
}

/* Members as LG_DISPLAY_MEMBERS writes them. The caller frees them. */
static struct lg_buf members_of(const struct lg_tx *tx)
{
	uint8_t bytes[LG_TX_MAX_SIZE];
	struct lg_buf members = { 0 };
	struct lg_display display = { LG_DISPLAY_MEMBERS, .json.out = &members };
	struct lg_walk walk = { .in.rest = { bytes, lg_tx_encode(tx, bytes) },
				.display = &display };

	lg_fields_show(&walk, lg_tx_layout);
	return members;
}

/* From a name to its value, or from a value to the next name. */
static const char *next_text(const char *text)
{
	return text + strlen(text) + 1;
}

/* "" for a member that is missing. */
static const char *value_of(struct lg_buf *members, struct lg_span name)
{
	for (const char *at = lg_buf_text(members); *at != '\0'; at = next_text(next_text(at)))
		if (lg_span_equal(lg_span_text(at), name))
			return next_text(at) + (*next_text(at) == LG_NUMBER_MARK);
	return "";
}

void lg_json_tx_members(struct lg_json *json, const struct lg_tx *tx)
{
	struct lg_buf members = members_of(tx);
	const char *claimed = NULL;

	for (const char *at = lg_buf_text(&members); *at != '\0'; at = next_text(next_text(at))) {
		const char *value = next_text(at);

		if (strcmp(at, "claimedAddress") == 0)
			claimed = value;
		else if (*value == LG_NUMBER_MARK)
			lg_json_raw(json, at, value + 1);
		else if (strcmp(at, "signature") != 0 && strcmp(at, "legacyKey") != 0 &&
			 strcmp(at, "reference") != 0)
			lg_json_string(json, at, value);
	}
	/* Upstream's API has this one last. */
	if (claimed != NULL)
		lg_json_string(json, "claimedAddress", claimed);
	lg_buf_free(&members);
}

/* A member's name in braces stands for its value. Each sentence ends with one. */
static const char *const sentences[][LG_WORDINGS] = {
	[LG_TX_MINT] = { " {id} mint {amount} to {recipient}", "mint {amount} to {recipient}",
			 "a mint of {amount} to {recipient}" },
	[LG_TX_VOTE] = { " {id} vote by {voter} to {action} {candidate} round {round}",
			 "vote by {voter} to {action} {candidate} in round {round}",
			 "a vote by {voter} to {action} {candidate} in round {round}" },
	[LG_TX_CLAIM] = { " {id} claim of {claimedAddress} to {recipient}",
			  "claim of {claimedAddress} for {recipient}",
			  "a claim of {claimedAddress} for {recipient}" },
	[LG_TX_TRANSFER] = {
		" {id} transfer {amount} from {sender} to {recipient} fee {fee} nonce {nonce}",
		"transfer {amount} from {sender} to {recipient}, fee {fee}, nonce {nonce}",
		"a transfer of {amount} from {sender} to {recipient}, fee {fee}, nonce {nonce}",
	},
};

/* Frees `members`. */
static void put_sentence(struct lg_buf *out, struct lg_buf members, enum lg_wording wording)
{
	const char *kind_name = value_of(&members, lg_span_text("kind"));
	enum lg_tx_kind kind = LG_TX_TRANSFER;

	while (kind > LG_TX_MINT && strcmp(lg_tx_kind_name(kind), kind_name) != 0)
		kind--;
	for (const char *at = sentences[kind][wording], *brace; (brace = strchr(at, '{')) != NULL;
	     at = strchr(brace, '}') + 1) {
		struct lg_span name = { (const uint8_t *)brace + 1, strcspn(brace + 1, "}") };
		struct lg_span value = lg_span_text(value_of(&members, name));

		if (wording != LG_WORDING_FULL && value.len >= 2 * sizeof(struct lg_key))
			value.len = SHORT_DIGITS;
		lg_put(out, at, (size_t)(brace - at));
		lg_put_span(out, value);
	}
	lg_buf_free(&members);
}

void lg_put_tx_words(struct lg_buf *out, const struct lg_tx *tx, enum lg_wording wording)
{
	put_sentence(out, members_of(tx), wording);
}

void lg_put_json_tx_words(struct lg_buf *out, const json_t *tx, enum lg_wording wording)
{
	struct lg_buf members = { 0 };
	struct lg_display display = { LG_DISPLAY_MEMBERS, .json.out = &members };
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)tx, name, value) {
		if (json_is_integer(value))
			lg_display_number(&display, name, json_integer_value(value), LG_DERIVED);
		else if (json_is_string(value))
			lg_display_text(&display, name, lg_span_text(json_string_value(value)),
					LG_DERIVED);
	}
	put_sentence(out, members, wording);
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
		lg_put_tx_words(out, &packet->tx, LG_WORDING_DUMP);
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
