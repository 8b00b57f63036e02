/* One pull of a feed from one peer, over QUIC. */
#pragma once

#include "client/client.h"
#include "feed/puller.h"

struct lg_feed_pull {
	struct lg_client_options peer; /* its events, context and features are filled in */
	struct lg_feed_store *store;
	const struct lg_feed_selection *selection;
	int stop_fd; /* once it is readable, the pull ends as if it were done */
	void (*progress)(const struct lg_pull_result *result);

	struct lg_pull_result result; /* the result */
};

/* Runs its own loop, and syncs the store now and then. The error does not name the peer. */
LG_MUST_USE bool lg_feed_pull_run(struct lg_feed_pull *pull, struct lg_error *error);
