#include "wire/message.h"

#include "wire/decoder.h"

static struct lg_ballot decode_ballot(struct lg_decoder *decoder)
{
	struct lg_ballot ballot = { .type = lg_read_u8(&decoder->in) };

	lg_expect(decoder, ballot.type <= LG_PRECOMMIT, LG_RULE_BALLOT_TYPE);
	ballot.height = lg_decode_i64(decoder, 1, LG_RULE_HEIGHT_RANGE);
	ballot.view = lg_decode_view(decoder);
	LG_DECODE_BYTES(decoder, ballot.block_hash);
	LG_DECODE_BYTES(decoder, ballot.validator);
	LG_DECODE_BYTES(decoder, ballot.signature);
	return ballot;
}

static bool supports(const struct lg_ballot *ballot, const struct lg_proposal *proposal)
{
	return ballot->type == LG_PREVOTE && ballot->height == proposal->height &&
	       ballot->view == proposal->valid_view &&
	       lg_hash_equal(&ballot->block_hash, &proposal->block.hash);
}

static void decode_proposal(struct lg_decoder *decoder, struct lg_proposal *proposal)
{
	proposal->height = lg_decode_i64(decoder, 1, LG_RULE_HEIGHT_RANGE);
	proposal->view = lg_decode_view(decoder);
	proposal->valid_view = lg_read_i32(&decoder->in);
	lg_expect(decoder, proposal->valid_view >= -1 && proposal->valid_view < proposal->view,
		  LG_RULE_VALID_VIEW_RANGE);
	LG_DECODE_BYTES(decoder, proposal->sender);
	LG_DECODE_BYTES(decoder, proposal->signature);
	lg_decode_sized_block(decoder, &proposal->block);
	lg_expect(decoder, proposal->block.header.height == proposal->height,
		  LG_RULE_PROPOSAL_HEIGHT);

	proposal->proof_count = lg_decode_count(decoder, LG_MAX_VALIDATORS);
	lg_expect(decoder, proposal->proof_count == 0 || proposal->valid_view >= 0,
		  LG_RULE_PROOF_UNEXPECTED);
	proposal->proof = (struct lg_span){ decoder->in.rest.p,
					    (size_t)proposal->proof_count * LG_BALLOT_SIZE };
	for (uint16_t i = 0; i < proposal->proof_count && decoder->fault == LG_VALID; i++) {
		struct lg_ballot ballot = decode_ballot(decoder);

		lg_expect(decoder, supports(&ballot, proposal), LG_RULE_PROOF_BALLOT);
	}
}

enum lg_rule lg_message_read(struct lg_reader *reader, struct lg_message *message)
{
	struct lg_decoder decoder = { .in = *reader };

	message->kind = lg_read_u8(&decoder.in);
	if (message->kind == LG_BALLOT)
		message->ballot = decode_ballot(&decoder);
	else if (message->kind == LG_PROPOSAL)
		decode_proposal(&decoder, &message->proposal);
	else if (message->kind == LG_DECISION)
		lg_decode_sized_block(&decoder, &message->decision);
	lg_expect(&decoder, message->kind >= LG_BALLOT && message->kind <= LG_DECISION,
		  LG_RULE_MESSAGE_KIND);
	*reader = decoder.in;
	return decoder.fault;
}

enum lg_rule lg_message_decode(struct lg_span bytes, struct lg_message *message)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	decoder.fault = lg_message_read(&decoder.in, message);
	return lg_expect_end(&decoder);
}

void lg_put_ballot(struct lg_buf *buf, const struct lg_ballot *ballot)
{
	lg_put_u8(buf, (uint8_t)ballot->type);
	lg_put_i64(buf, ballot->height);
	lg_put_i32(buf, ballot->view);
	lg_put_span(buf, LG_SPAN_OF(ballot->block_hash));
	lg_put_span(buf, LG_SPAN_OF(ballot->validator));
	lg_put_span(buf, LG_SPAN_OF(ballot->signature));
}

static void put_sized_block(struct lg_buf *buf, const struct lg_block *block)
{
	size_t begun = lg_length_begin(buf);

	lg_put_block(buf, block);
	lg_length_end(buf, begun);
}

static void put_proposal(struct lg_buf *buf, const struct lg_proposal *proposal)
{
	lg_put_i64(buf, proposal->height);
	lg_put_i32(buf, proposal->view);
	lg_put_i32(buf, proposal->valid_view);
	lg_put_span(buf, LG_SPAN_OF(proposal->sender));
	lg_put_span(buf, LG_SPAN_OF(proposal->signature));
	put_sized_block(buf, &proposal->block);
	lg_put_u16(buf, proposal->proof_count);
	lg_put_span(buf, proposal->proof);
}

void lg_put_message(struct lg_buf *buf, const struct lg_message *message)
{
	lg_put_u8(buf, (uint8_t)message->kind);
	if (message->kind == LG_BALLOT)
		lg_put_ballot(buf, &message->ballot);
	else if (message->kind == LG_PROPOSAL)
		put_proposal(buf, &message->proposal);
	else
		put_sized_block(buf, &message->decision);
}

int64_t lg_message_height(const struct lg_message *message)
{
	if (message->kind == LG_BALLOT)
		return message->ballot.height;
	return message->kind == LG_PROPOSAL ? message->proposal.height
					    : message->decision.header.height;
}

int32_t lg_message_view(const struct lg_message *message)
{
	return message->kind == LG_BALLOT ? message->ballot.view : message->proposal.view;
}

const struct lg_key *lg_message_signer(const struct lg_message *message)
{
	return message->kind == LG_BALLOT ? &message->ballot.validator : &message->proposal.sender;
}

const char *lg_message_name(const struct lg_message *message)
{
	if (message->kind == LG_BALLOT)
		return message->ballot.type == LG_PREVOTE ? "prevote" : "precommit";
	return message->kind == LG_PROPOSAL ? "proposal" : "decision";
}

struct lg_ballot lg_proof_ballot(const struct lg_proposal *proposal, size_t index)
{
	struct lg_decoder decoder = { .in.rest = lg_span_after(proposal->proof,
							       index * LG_BALLOT_SIZE) };

	return decode_ballot(&decoder);
}

struct lg_hash lg_proof_digest(const struct lg_proposal *proposal)
{
	struct lg_buf signers = { 0 };

	for (size_t i = 0; i < proposal->proof_count; i++) {
		struct lg_ballot ballot = lg_proof_ballot(proposal, i);

		lg_put_span(&signers, LG_SPAN_OF(ballot.validator));
		lg_put_span(&signers, LG_SPAN_OF(ballot.signature));
	}
	return lg_hash_take(&signers);
}

enum lg_rule lg_heartbeat_decode(struct lg_span bytes, struct lg_heartbeat *out)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	LG_DECODE_BYTES(&decoder, out->validator);
	out->height = lg_decode_i64(&decoder, 0, LG_RULE_HEIGHT_RANGE);
	LG_DECODE_BYTES(&decoder, out->tip_hash);
	out->time = lg_decode_i64(&decoder, 0, LG_RULE_TIME_RANGE);
	LG_DECODE_BYTES(&decoder, out->signature);
	return lg_expect_end(&decoder);
}

enum lg_rule lg_status_decode(struct lg_span bytes, struct lg_status *out)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	LG_DECODE_BYTES(&decoder, out->chain_id);
	out->height = lg_decode_i64(&decoder, 0, LG_RULE_HEIGHT_RANGE);
	LG_DECODE_BYTES(&decoder, out->tip_hash);
	return lg_expect_end(&decoder);
}

enum lg_rule lg_block_request_decode(struct lg_span bytes, struct lg_block_request *out)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	out->from = lg_decode_i64(&decoder, 1, LG_RULE_HEIGHT_RANGE);
	out->max = lg_read_i32(&decoder.in);
	lg_expect(&decoder, out->max >= 1 && out->max <= LG_BATCH_MAX_BLOCKS, LG_RULE_COUNT_RANGE);
	return lg_expect_end(&decoder);
}

void lg_put_heartbeat(struct lg_buf *buf, const struct lg_heartbeat *heartbeat)
{
	lg_put_span(buf, LG_SPAN_OF(heartbeat->validator));
	lg_put_i64(buf, heartbeat->height);
	lg_put_span(buf, LG_SPAN_OF(heartbeat->tip_hash));
	lg_put_i64(buf, heartbeat->time);
	lg_put_span(buf, LG_SPAN_OF(heartbeat->signature));
}
