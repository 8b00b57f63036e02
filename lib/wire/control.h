/*
 * The frames that are about a link and not about the ledger: hello, ping and lists of peers, and
 * the features, policy advice, wishes and grants of ledgerkit/1.
 */
#pragma once

#include "crypto/hash.h"
#include "wire/endpoint.h"
#include "wire/frame.h"

/* The decoders take a body whose size the header check has passed, and ignore reserved bytes. */

uint16_t lg_hello_decode(struct lg_span body);
void lg_put_hello_frame(struct lg_buf *buf, uint16_t listening_port);

struct lg_ping {
	uint64_t id;
	bool answer;
};

struct lg_ping lg_ping_decode(struct lg_span body);
void lg_put_ping_frame(struct lg_buf *buf, struct lg_ping ping);

/* A features frame is a u64 of these bits. One is used only if both sides set it. */
enum lg_feature {
	LG_FEATURE_GRANTS = 1,
	LG_FEATURE_PEER_LIST = 2,
	LG_FEATURE_PACKAGES = 4,
	LG_FEATURE_FEEDS = 8,
	LG_FEATURE_NODE_KEY = 16,
	LG_FEATURE_DETAILS = 32,
	LG_FEATURE_POLICY = 64,
	LG_FEATURE_WISHES = 128,
	LG_FEATURE_SPORK_PIECES = 256,
};

uint64_t lg_features_decode(struct lg_span body);
void lg_put_features_frame(struct lg_buf *buf, uint64_t features);

/* What a node tells of its policy. It is advice, and decides no vote. */
struct lg_policy_advice {
	struct lg_hash digest; /* zeros stand for no advice */
	int64_t minimum_fee;
};

/* A negative fee reads as 0. */
struct lg_policy_advice lg_policy_advice_decode(struct lg_span body);
void lg_put_policy_frame(struct lg_buf *buf, const struct lg_policy_advice *advice);

/* Which of other nodes' consensus messages a node asks a peer to relay to it. */
enum lg_wish { LG_WISH_SOME, LG_WISH_EVERYTHING, LG_WISH_NOTHING };

/* A wish that is not known reads as LG_WISH_SOME. */
enum lg_wish lg_wish_decode(struct lg_span body);
void lg_put_wish_frame(struct lg_buf *buf, enum lg_wish wish);

/* Each kind of frame has its own token bucket. Grants carry these numbers. */
enum lg_kind {
	LG_KIND_TRANSACTION,
	LG_KIND_HEARTBEAT,
	LG_KIND_CONSENSUS,
	LG_KIND_STATUS,
	LG_KIND_BLOCK_REQUEST,
	LG_KIND_PACKAGE,
	LG_KINDS, /* also stands for a frame that costs no token */
};

enum lg_kind lg_kind_of(uint16_t frame_type);

/* A grant frame is a u8 kind and a u32 number of tokens. A kind that is not known is ignored. */
struct lg_grant {
	uint8_t kind;
	uint32_t tokens;
};

struct lg_grant lg_grant_decode(struct lg_span body);
void lg_put_grant_frame(struct lg_buf *buf, struct lg_grant grant);

/* The list of peers that is the body of both publish-peers and ledgerkit/1's peer-list. */

#define LG_PEERS_MAX 1024

/*
 * Fills `peers` from the first LG_PEERS_MAX entries, skipping those that are no IP literal.
 * LG_RULE_COUNT_RANGE, LG_RULE_TRUNCATED or LG_RULE_TRAILING if the body is malformed.
 */
LG_MUST_USE enum lg_rule lg_peers_decode(struct lg_span body,
					 struct lg_endpoint peers[LG_PEERS_MAX], size_t *count);

/* `type` is LG_FRAME_PUBLISH_PEERS or LG_FRAME_PEER_LIST, and `count` at most LG_PEERS_MAX. */
void lg_put_peers_frame(struct lg_buf *buf, uint16_t type, const struct lg_endpoint *peers,
			size_t count);
