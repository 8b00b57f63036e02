/* The list of peers that is the body of both publish-peers and ledgerkit/1's peer-list. */
#pragma once

#include "wire/endpoint.h"
#include "wire/frame.h"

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
