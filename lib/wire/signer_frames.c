#include "wire/signer_frames.h"

void lg_put_sign_request(struct lg_buf *buf, const struct lg_sign_request *request)
{
	struct lg_message message = request->message;
	size_t begun;

	if (request->is_heartbeat) {
		begun = lg_frame_begin(buf, LG_FRAME_SIGN_HEARTBEAT);
		lg_put_heartbeat(buf, &request->heartbeat);
	} else if (message.kind == LG_BALLOT) {
		begun = lg_frame_begin(buf, LG_FRAME_SIGN_BALLOT);
		lg_put_message(buf, &message);
		lg_put_i32(buf, request->valid_view);
	} else {
		message.proposal.block.tx_count = 0;
		message.proposal.block.txs.len = 0;
		begun = lg_frame_begin(buf, LG_FRAME_SIGN_PROPOSAL);
		lg_put_message(buf, &message);
	}
	lg_length_end(buf, begun);
}

static bool read_ballot(struct lg_reader *reader, struct lg_message *message)
{
	return lg_message_read(reader, message) == LG_VALID && message->kind == LG_BALLOT;
}

bool lg_sign_request_decode(const struct lg_frame *frame, struct lg_sign_request *request)
{
	struct lg_reader reader = { .rest = frame->body };
	struct lg_message *message = &request->message;

	*request =
		(struct lg_sign_request){ .is_heartbeat = frame->type == LG_FRAME_SIGN_HEARTBEAT };
	if (request->is_heartbeat)
		return lg_heartbeat_decode(frame->body, &request->heartbeat) == LG_VALID;
	if (frame->type == LG_FRAME_SIGN_PROPOSAL)
		return lg_message_decode(frame->body, message) == LG_VALID &&
		       message->kind == LG_PROPOSAL;
	if (frame->type != LG_FRAME_SIGN_BALLOT || !read_ballot(&reader, message))
		return false;
	request->valid_view = lg_read_i32(&reader);
	return lg_reader_is_done(&reader) && request->valid_view >= -1 &&
	       request->valid_view < message->ballot.view;
}

void lg_put_sign_reply(struct lg_buf *buf, const struct lg_sign_reply *reply)
{
	size_t begun = lg_frame_begin(buf, LG_FRAME_SIGNATURE);

	lg_put_span(buf, LG_SPAN_OF(reply->signature));
	lg_put_i64(buf, reply->height);
	lg_put_i32(buf, reply->view);
	lg_length_end(buf, begun);
}

bool lg_sign_reply_decode(struct lg_span body, struct lg_sign_reply *reply)
{
	struct lg_reader reader = { .rest = body };

	lg_read_into(&reader, &reply->signature, sizeof reply->signature);
	reply->height = lg_read_i64(&reader);
	reply->view = lg_read_i32(&reader);
	return !reader.ran_out && reply->height >= 0 && reply->view >= 0;
}

void lg_put_sign_refusal(struct lg_buf *buf, const struct lg_sign_refusal *refusal)
{
	size_t begun = lg_frame_begin(buf, LG_FRAME_SIGN_REFUSAL);

	lg_put_u8(buf, (uint8_t)refusal->reason);
	lg_put_i64(buf, refusal->height);
	lg_put_i32(buf, refusal->view);
	lg_put_u16(buf, refusal->ballot_count);
	for (size_t i = 0; i < refusal->ballot_count; i++)
		lg_put_message(buf, &refusal->ballots[i]);
	lg_length_end(buf, begun);
}

bool lg_sign_refusal_decode(struct lg_span body, struct lg_sign_refusal *refusal)
{
	struct lg_reader reader = { .rest = body };

	refusal->reason = lg_read_u8(&reader);
	refusal->height = lg_read_i64(&reader);
	refusal->view = lg_read_i32(&reader);
	refusal->ballot_count = lg_read_u16(&reader);
	if (refusal->reason > LG_REFUSED_LOCKED || refusal->height < 0 || refusal->view < 0 ||
	    refusal->ballot_count > LG_COUNT(refusal->ballots))
		return false;
	for (size_t i = 0; i < refusal->ballot_count; i++) {
		struct lg_message *held = &refusal->ballots[i];

		if (!read_ballot(&reader, held) || held->ballot.height != refusal->height ||
		    held->ballot.view > refusal->view)
			return false;
	}
	return lg_reader_is_done(&reader);
}

bool lg_signer_frame_is_whole(const struct lg_frame *frame)
{
	struct lg_sign_request request;
	struct lg_sign_refusal refusal;
	struct lg_sign_reply reply;

	if (frame->type == LG_FRAME_SIGNATURE)
		return lg_sign_reply_decode(frame->body, &reply);
	if (frame->type == LG_FRAME_SIGN_REFUSAL)
		return lg_sign_refusal_decode(frame->body, &refusal);
	return frame->type == LG_FRAME_SIGNER_HELLO || lg_sign_request_decode(frame, &request);
}
