/* For lib/link alone: what receive.c, send.c and link.c share. */
#pragma once

#include "link/lanes.h"
#include "link/link.h"
#include "link/splitter.h"

struct lg_link {
	struct lg_link_options options;
	bool settled;
	uint64_t features;

	struct lg_splitter splitter;
	uint64_t heard_ms;
	uint64_t frame_begun_ms;
	uint64_t awaited[LG_LINK_MAX_AWAITED];
	size_t awaited_count;
	uint64_t granted[LG_KINDS];
	uint64_t grants_unsent[LG_KINDS];

	struct lg_lanes lanes;
	uint64_t tokens[LG_KINDS]; /* that the peer granted us */
	bool sent_features;
	bool owes_status_token; /* for the one status that may go before the features are known */
	struct lg_rate mirror_rates[LG_KINDS];
	struct lg_mirror *mirror;
	struct lg_mirror own_mirror;

	uint64_t last_token;
	uint64_t ping_token, ping_ms;
	uint64_t unanswered_since_ms; /* or LG_NEVER */
	uint64_t round_trip_ms;
	enum { LG_UNCONFIRMED, LG_CONFIRM_DUE, LG_CONFIRM_SENT, LG_CONFIRMED } confirmation;
	uint64_t confirm_token;
};

/* The protocol gate, the same both ways. */
bool lg_link_may_carry(const struct lg_link *link, uint16_t type);

/* Queues the frame in `buf`, which it frees. */
void lg_link_send_own(struct lg_link *link, struct lg_buf *buf);

/* Stops awaiting the batch. False if it was not awaited. */
bool lg_link_forget(struct lg_link *link, uint64_t request_id);
