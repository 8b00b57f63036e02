/*
 * What a node and its signer say over their pipes. The signer begins with a hello, and then answers
 * each request with a signature or a refusal. What is decoded points into its frame.
 */
#pragma once

#include "wire/frame.h"
#include "wire/message.h"

/* This is also the body of its frame. */
struct lg_signer_hello {
	struct lg_hash chain_id;
	struct lg_key key;
};

/* The key and the signature in a request are ignored. */
struct lg_sign_request {
	bool is_heartbeat;
	struct lg_heartbeat heartbeat;
	struct lg_message message; /* otherwise: a ballot or a proposal */
	/* Of a prevote for a block: the view in which a quorum has prevoted that block, or -1. */
	int32_t valid_view;
};

/* A proposal goes without its transactions, for which its header stands. */
void lg_put_sign_request(struct lg_buf *buf, const struct lg_sign_request *request);
/* False for a malformed request, and for a frame of any other type. */
LG_MUST_USE bool lg_sign_request_decode(const struct lg_frame *frame,
					struct lg_sign_request *request);

/* It also tells where the signer stands, which may be a view that its node has forgotten. */
struct lg_sign_reply {
	struct lg_signature signature;
	int64_t height; /* of the last ballot or proposal, or 0 */
	int32_t view;
};

void lg_put_sign_reply(struct lg_buf *buf, const struct lg_sign_reply *reply);
LG_MUST_USE bool lg_sign_reply_decode(struct lg_span body, struct lg_sign_reply *reply);

enum lg_refusal_reason {
	LG_REFUSED_NO_REQUEST,
	LG_REFUSED_OLDER,    /* than the last height, view or step that was signed */
	LG_REFUSED_CONFLICT, /* another message was signed in its place */
	LG_REFUSED_LOCKED,   /* a prevote against a block that was precommitted */
};

#define LG_REFUSAL_MAX_BALLOTS 4

/* It tells where the signer stands, so that a node which has forgotten can go on from there. */
struct lg_sign_refusal {
	enum lg_refusal_reason reason;
	int64_t height; /* of the last signature, or 0 */
	int32_t view;
	uint16_t ballot_count;
	struct lg_message ballots[LG_REFUSAL_MAX_BALLOTS]; /* of that view and the one before */
};

void lg_put_sign_refusal(struct lg_buf *buf, const struct lg_sign_refusal *refusal);
LG_MUST_USE bool lg_sign_refusal_decode(struct lg_span body, struct lg_sign_refusal *refusal);

/* Whether a frame of LG_FAMILY_SIGNER is well formed. */
bool lg_signer_frame_is_whole(const struct lg_frame *frame);
