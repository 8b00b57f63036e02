#include "driver/remote_signer.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "wire/signing.h"

#define START_TIMEOUTS 4
#define MIN_DELAY_MS 250
#define MAX_DELAY_MS 8000
#define REPEAT_REFUSED_MS 1000

enum state {
	STOPPED,
	GREETING, /* its hello is due */
	PROVING,  /* it is asked for a heartbeat of height 0 and time 0, which is never sent on */
	IDLE,
	ASKED,
};

struct lg_remote_signer {
	struct lg_signer_pipes *pipes;
	const struct lg_verifier *verifier;
	struct lg_log *log;

	enum state state;
	uint64_t now_ms, deadline_ms, delay_ms;
	struct lg_buf out, in;
	struct lg_key key;
	bool key_is_proved;

	struct lg_sign_request request; /* the last one */
	struct lg_blob *request_frame;	/* which its message points into */
	struct lg_signer_answer answer;
	struct lg_heartbeat queued_heartbeat;
	bool has_queued_heartbeat;

	struct lg_buf refused; /* the frame of the last request that was refused */
	uint64_t repeat_ms;
	int64_t held_back_height;
	struct lg_error failure, refusal;
	uint64_t failures, refusals;
};

struct lg_remote_signer *lg_remote_signer_new(struct lg_signer_pipes *pipes,
					      const struct lg_verifier *verifier,
					      struct lg_log *log)
{
	struct lg_remote_signer *remote = LG_NEW(struct lg_remote_signer);

	remote->pipes = pipes;
	remote->verifier = verifier;
	remote->log = log;
	lg_error_set(&remote->failure, LG_EUNREACHABLE, "it has not answered yet");
	return remote;
}

void lg_remote_signer_free(struct lg_remote_signer *remote)
{
	if (remote == NULL)
		return;
	if (remote->state != STOPPED)
		remote->pipes->stop(remote->pipes);
	lg_blob_release(remote->request_frame);
	lg_buf_free(&remote->out);
	lg_buf_free(&remote->in);
	lg_buf_free(&remote->refused);
	free(remote);
}

static void stop_after(struct lg_remote_signer *remote, const struct lg_error *failure)
{
	remote->pipes->stop(remote->pipes);
	remote->state = STOPPED;
	remote->out.len = remote->in.len = 0;
	remote->failure = *failure;
	remote->failures++;
	remote->delay_ms = LG_MIN(LG_MAX(2 * remote->delay_ms, MIN_DELAY_MS), MAX_DELAY_MS);
	remote->deadline_ms = remote->now_ms + remote->delay_ms;
	lg_log(remote->log, LG_ERROR,
	       "the signer has failed, and is started again in %" PRIu64 " ms: %s",
	       remote->delay_ms, failure->text);
}

/* Asking */

static bool exchange(struct lg_remote_signer *remote, struct lg_error *error)
{
	return remote->pipes->exchange(remote->pipes, &remote->out, &remote->in, error);
}

/* An answer that comes at once waits for the next step. */
static bool send_request(struct lg_remote_signer *remote, const struct lg_sign_request *request,
			 enum state state, struct lg_error *error)
{
	lg_put_sign_request(&remote->out, request);
	remote->request = *request;
	remote->state = state;
	remote->deadline_ms = remote->now_ms + remote->pipes->timeout_ms;
	return exchange(remote, error);
}

static bool was_refused(const struct lg_remote_signer *remote,
			const struct lg_sign_request *request)
{
	struct lg_buf frame = { 0 };

	lg_put_sign_request(&frame, request);

	bool is_same = lg_span_equal(lg_buf_span(&frame), lg_buf_span(&remote->refused));

	lg_buf_free(&frame);
	return is_same;
}

void lg_remote_signer_queue_heartbeat(struct lg_remote_signer *remote,
				      const struct lg_heartbeat *heartbeat)
{
	remote->queued_heartbeat = *heartbeat;
	remote->has_queued_heartbeat = true;
}

void lg_remote_signer_ask(struct lg_remote_signer *remote, const struct lg_engine *engine,
			  uint64_t now_ms)
{
	struct lg_sign_request request;
	struct lg_error error;

	remote->now_ms = now_ms;
	if (remote->state != IDLE || !lg_engine_signs(engine))
		return;
	if (lg_engine_request(engine, &request) &&
	    (now_ms >= remote->repeat_ms || !was_refused(remote, &request))) {
		/* The engine may be gone when the answer comes. */
		struct lg_framed copy = lg_framed_copy(&request.message);

		lg_blob_release(remote->request_frame);
		remote->request_frame = copy.frame;
		request.message = copy.message;
	} else if (remote->has_queued_heartbeat) {
		remote->has_queued_heartbeat = false;
		request = (struct lg_sign_request){ true, .heartbeat = remote->queued_heartbeat };
	} else {
		return;
	}
	if (!send_request(remote, &request, ASKED, &error))
		stop_after(remote, &error);
}

/* Answers. Each function is false if the signer must be stopped. */

static bool take_hello(struct lg_remote_signer *remote, struct lg_span body, struct lg_error *error)
{
	struct lg_sign_request proof = { .is_heartbeat = true };
	struct lg_signer_hello hello;

	memcpy(&hello, body.p, sizeof hello);
	if (!lg_hash_equal(&hello.chain_id, &remote->verifier->chain_id))
		return lg_fail(error, LG_ECONFIG, "it signs for another chain, %.16s",
			       LG_HEX(hello.chain_id));
	if (remote->key_is_proved && !lg_key_equal(&hello.key, &remote->key))
		return lg_fail(error, LG_ECONFIG,
			       "it now has another key, %s; to use that, restart the node",
			       LG_HEX(hello.key));
	remote->key = hello.key;
	return send_request(remote, &proof, PROVING, error);
}

/* Puts the key and the signature into the request, and says whether they fit it. */
static bool complete(struct lg_remote_signer *remote, const struct lg_signature *signature)
{
	struct lg_heartbeat *heartbeat = &remote->request.heartbeat;
	struct lg_message *message = &remote->request.message;

	if (remote->request.is_heartbeat) {
		heartbeat->validator = remote->key;
		heartbeat->signature = *signature;

		struct lg_signed item = lg_heartbeat_signed(heartbeat, &remote->verifier->chain_id);

		return lg_verify(&item);
	}
	if (message->kind == LG_BALLOT) {
		message->ballot.validator = remote->key;
		message->ballot.signature = *signature;
	} else {
		message->proposal.sender = remote->key;
		message->proposal.signature = *signature;
	}
	return lg_message_is_signed_by(message, &remote->key, remote->verifier);
}

static bool locks(const struct lg_message *message)
{
	return message->kind == LG_BALLOT && message->ballot.type == LG_PRECOMMIT &&
	       !lg_hash_is_zero(&message->ballot.block_hash);
}

static bool take_signature(struct lg_remote_signer *remote, struct lg_span body,
			   struct lg_signer_news *news, struct lg_error *error)
{
	const struct lg_message *message = &remote->request.message;
	struct lg_sign_reply reply;

	if (!lg_sign_reply_decode(body, &reply) || !complete(remote, &reply.signature))
		return lg_fail(error, LG_EINVALID, "it has answered with a wrong signature");
	if (remote->state == PROVING) {
		remote->key_is_proved = true;
		lg_log(remote->log, LG_INFO, "the signer is up, with key %s", LG_HEX(remote->key));
	} else if (remote->request.is_heartbeat) {
		news->heartbeat = &remote->request.heartbeat;
		/* An engine that waits in a view which its key has left asks for nothing else. */
		remote->answer = (struct lg_signer_answer){ reply.height, .view = reply.view };
		if (reply.height == news->heartbeat->height + 1)
			news->answer = &remote->answer;
	} else {
		remote->answer = (struct lg_signer_answer){ lg_message_height(message),
							    lg_message_view(message),
							    { *message },
							    .count = 1 };
		news->answer = &remote->answer;
		if (locks(message))
			remote->held_back_height = 0;
	}
	if (remote->state == ASKED)
		remote->delay_ms = 0;
	remote->state = IDLE;
	return true;
}

static void note_refusal(struct lg_remote_signer *remote, const struct lg_sign_refusal *refusal)
{
	static const char *const reasons[] = {
		[LG_REFUSED_OLDER] = "it has signed something later",
		[LG_REFUSED_CONFLICT] = "it has signed another",
		[LG_REFUSED_LOCKED] = "it has precommitted another block",
	};
	const struct lg_message *message = &remote->request.message;
	int64_t height = lg_message_height(message);

	lg_error_set(&remote->refusal, LG_EINVALID,
		     "a %s of height %" PRId64 ", view %" PRId32
		     ", since %s; its record is at height %" PRId64 ", view %" PRId32,
		     lg_message_name(message), height, lg_message_view(message),
		     reasons[refusal->reason], refusal->height, refusal->view);
	if (!was_refused(remote, &remote->request)) {
		remote->refusals++;
		lg_log(remote->log, LG_WARN, "the signer refuses %s", remote->refusal.text);
	}
	remote->refused.len = 0;
	lg_put_sign_request(&remote->refused, &remote->request);
	remote->repeat_ms = remote->now_ms + REPEAT_REFUSED_MS;
	if (refusal->height > height || refusal->reason == LG_REFUSED_LOCKED)
		remote->held_back_height = height;
	/* The engine sends such a precommit on only if it has the block to lock on. */
	for (size_t i = 0; i < refusal->ballot_count; i++)
		if (locks(&refusal->ballots[i]))
			remote->held_back_height = height;
}

static bool take_refusal(struct lg_remote_signer *remote, struct lg_span body,
			 struct lg_signer_news *news, struct lg_error *error)
{
	struct lg_signer_answer *answer = &remote->answer;
	struct lg_sign_refusal refusal;

	if (!lg_sign_refusal_decode(body, &refusal) || remote->request.is_heartbeat ||
	    refusal.reason == LG_REFUSED_NO_REQUEST)
		return lg_fail(error, LG_EINVALID, "it has refused a request without good reason");
	*answer = (struct lg_signer_answer){ refusal.height, refusal.view,
					     .count = refusal.ballot_count };
	for (size_t i = 0; i < answer->count; i++) {
		answer->messages[i] = refusal.ballots[i];
		if (!lg_message_is_signed_by(&answer->messages[i], &remote->key, remote->verifier))
			return lg_fail(error, LG_EINVALID,
				       "it has answered with a wrong signature");
	}
	answer->refused = &remote->request.message;
	if (refusal.height == lg_message_height(&remote->request.message))
		news->answer = answer;
	note_refusal(remote, &refusal);
	remote->state = IDLE;
	return true;
}

static bool is_awaited(const struct lg_remote_signer *remote, uint16_t type)
{
	if (remote->state == GREETING)
		return type == LG_FRAME_SIGNER_HELLO;
	return remote->state != IDLE && remote->out.len == 0 &&
	       (type == LG_FRAME_SIGNATURE || type == LG_FRAME_SIGN_REFUSAL);
}

/* The header alone is judged first, so that no more is ever held than an answer and one read. */
static bool take_answer(struct lg_remote_signer *remote, struct lg_signer_news *news,
			struct lg_error *error)
{
	struct lg_frame_header header;

	if (remote->in.len < LG_FRAME_HEADER_SIZE)
		return true;
	if (lg_frame_header_decode(remote->in.p, &header) != LG_VALID ||
	    !is_awaited(remote, header.type) || remote->in.len > LG_FRAME_HEADER_SIZE + header.size)
		return lg_fail(error, LG_EINVALID,
			       "it has written something other than the answer that was due");
	if (remote->in.len < LG_FRAME_HEADER_SIZE + header.size)
		return true;

	/* Each function has copied what it needs before more is read. */
	struct lg_span span = { remote->in.p + LG_FRAME_HEADER_SIZE, header.size };

	remote->in.len = 0;
	if (header.type == LG_FRAME_SIGNER_HELLO)
		return take_hello(remote, span, error);
	return header.type == LG_FRAME_SIGNATURE ? take_signature(remote, span, news, error)
						 : take_refusal(remote, span, news, error);
}

static bool is_in_time(const struct lg_remote_signer *remote, struct lg_error *error)
{
	uint64_t timeouts = remote->state == GREETING ? START_TIMEOUTS : 1;

	return remote->state == IDLE || remote->now_ms < remote->deadline_ms ||
	       lg_fail(error, LG_EUNREACHABLE, "it has not answered in %" PRIu64 " ms",
		       timeouts * remote->pipes->timeout_ms);
}

static bool start(struct lg_remote_signer *remote, struct lg_error *error)
{
	remote->state = GREETING;
	remote->deadline_ms = remote->now_ms + START_TIMEOUTS * remote->pipes->timeout_ms;
	return remote->pipes->start(remote->pipes, error);
}

struct lg_signer_news lg_remote_signer_step(struct lg_remote_signer *remote, uint64_t now_ms)
{
	struct lg_signer_news news = { 0 };
	struct lg_error error;

	remote->now_ms = now_ms;
	if (remote->state == STOPPED && now_ms < remote->deadline_ms)
		return news;
	if ((remote->state == STOPPED && !start(remote, &error)) || !exchange(remote, &error) ||
	    !take_answer(remote, &news, &error) || !is_in_time(remote, &error))
		stop_after(remote, &error);
	return news;
}

/* Questions */

uint64_t lg_remote_signer_deadline(const struct lg_remote_signer *remote)
{
	return remote->state == IDLE ? LG_NEVER : remote->deadline_ms;
}

const struct lg_key *lg_remote_signer_key(const struct lg_remote_signer *remote)
{
	return remote->key_is_proved ? &remote->key : NULL;
}

void lg_remote_signer_report(const struct lg_remote_signer *remote, int64_t height,
			     struct lg_signer_report *report)
{
	*report = (struct lg_signer_report){ .is_down = remote->state < IDLE,
					     .holds_back = remote->held_back_height == height,
					     .failures = remote->failures,
					     .refusals = remote->refusals };
	snprintf(report->reason, sizeof report->reason, "%s",
		 report->is_down ? remote->failure.text : remote->refusal.text);
}
