/* Which frames of a stream may be sent to a peer, so that it never has cause to charge us. */
#pragma once

#include "wire/packet.h"

enum omission {
	OMIT_NOTHING,
	OMIT_LINK,
	OMIT_NOT_LEDGER,
	OMIT_REQUEST,
	OMIT_OTHER_CHAIN,
	OMIT_UNKNOWN_CHAIN,
	OMIT_UNSERVABLE,
	OMISSIONS,
};

/* Zeroed, it knows nothing of the peer. */
struct peer_filter {
	bool has_status;
	struct lg_status status;
	bool has_good_tx; /* in the present input; those after it are not checked */
	uint64_t omitted[OMISSIONS];
};

/* Each counts what it refuses. A frame that passes the first is a ledger frame. */
bool filter_passes_type(struct peer_filter *filter, uint16_t type);
bool filter_passes_packet(struct peer_filter *filter, const struct lg_packet *packet);

/* Says on standard error what was left out, and why. */
void filter_report(const struct peer_filter *filter);
