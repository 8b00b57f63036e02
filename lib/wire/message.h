/*
 * What nodes tell each other about the chain: ballots, proposals and decisions, and then
 * heartbeats, statuses and requests for blocks. What is decoded points into its bytes.
 */
#pragma once

#include "crypto/ed25519.h"
#include "wire/block.h"
#include "wire/rule.h"

#define LG_BALLOT_SIZE 173 /* without the kind byte */
#define LG_MESSAGE_MAX_SIZE 528441

enum lg_ballot_type { LG_PREVOTE, LG_PRECOMMIT };

struct lg_ballot {
	enum lg_ballot_type type;
	int64_t height;
	int32_t view;
	struct lg_hash block_hash; /* all zeros is nil */
	struct lg_key validator;
	struct lg_signature signature;
};

struct lg_proposal {
	int64_t height;
	int32_t view;
	int32_t valid_view; /* -1 for a new block */
	struct lg_key sender;
	struct lg_signature signature;
	struct lg_block block;
	uint16_t proof_count;
	struct lg_span proof; /* that many ballots, as lg_put_ballot writes them */
};

enum lg_message_kind { LG_BALLOT = 1, LG_PROPOSAL = 2, LG_DECISION = 3 };

struct lg_message {
	enum lg_message_kind kind;
	union {
		struct lg_ballot ballot;
		struct lg_proposal proposal;
		struct lg_block decision;
	};
};

/* Reads one message, kind byte first, and leaves what follows it. */
LG_MUST_USE enum lg_rule lg_message_read(struct lg_reader *reader, struct lg_message *message);
/* `bytes` must be exactly one message. */
LG_MUST_USE enum lg_rule lg_message_decode(struct lg_span bytes, struct lg_message *message);
void lg_put_message(struct lg_buf *buf, const struct lg_message *message);

int64_t lg_message_height(const struct lg_message *message);
/* These two are for a ballot or a proposal. */
int32_t lg_message_view(const struct lg_message *message);
const struct lg_key *lg_message_signer(const struct lg_message *message);
/* "prevote", "precommit", "proposal" or "decision". */
const char *lg_message_name(const struct lg_message *message);

/* Without the kind byte. */
void lg_put_ballot(struct lg_buf *buf, const struct lg_ballot *ballot);

struct lg_ballot lg_proof_ballot(const struct lg_proposal *proposal, size_t index);
struct lg_hash lg_proof_digest(const struct lg_proposal *proposal);

/* What nodes say of their tips, and how they ask for blocks. */

struct lg_heartbeat {
	struct lg_key validator;
	int64_t height;
	struct lg_hash tip_hash;
	int64_t time;
	struct lg_signature signature;
};

struct lg_status {
	struct lg_hash chain_id;
	int64_t height;
	struct lg_hash tip_hash; /* the chain id at height 0 */
};

struct lg_block_request {
	int64_t from;
	int32_t max;
};

LG_MUST_USE enum lg_rule lg_heartbeat_decode(struct lg_span bytes, struct lg_heartbeat *out);
LG_MUST_USE enum lg_rule lg_status_decode(struct lg_span bytes, struct lg_status *out);
LG_MUST_USE enum lg_rule lg_block_request_decode(struct lg_span bytes,
						 struct lg_block_request *out);

void lg_put_heartbeat(struct lg_buf *buf, const struct lg_heartbeat *heartbeat);
