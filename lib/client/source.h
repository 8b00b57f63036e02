/* Where blocks come from: a peer, a node's HTTP API or a data directory, behind one interface. */
#pragma once

#include "client/client.h"
#include "client/http.h"

enum lg_source_kind { LG_SOURCE_PEER, LG_SOURCE_URL, LG_SOURCE_DIRECTORY };

/* What it points to is borrowed for as long as the source lives. */
struct lg_source_spec {
	enum lg_source_kind kind;
	const char *name;		 /* as typed; also the URL or the path */
	struct lg_client_options client; /* a peer's: all but events and context */
	struct lg_http_options http;	 /* a URL's: all but the URL */
	const struct lg_hash *chain_id;	 /* which chain of a directory; NULL if it has only one */
	bool needs_tip; /* a directory is read to its end before its first status */
};

/* Events come only from the loop, and each may close the source. Errors do not name the source. */
struct lg_source_events {
	/* The source holds at least these blocks. Ask it for nothing before its first status. */
	void (*status)(void *context, const struct lg_status *status);
	/* The source may have a new block, so it is worth asking now. */
	void (*new_block)(void *context);
	/* Takes over `frames`: unchecked block-batch frames, or none if the block is lacking. */
	void (*answered)(void *context, uint64_t id, struct lg_buf *frames);
	/* The last event; the owner still closes it. Only LG_EUNREACHABLE is worth another try. */
	void (*failed)(void *context, const struct lg_error *error);
};

struct lg_source {
	/* Gives any number of blocks from `from` on, but none past `to`. Needs `room`. */
	void (*ask)(struct lg_source *source, uint64_t id, int64_t from, int64_t to);
	/* No event follows. The memory goes when the loop has run again. */
	void (*close)(struct lg_source *source);

	size_t room;	    /* how many more requests it takes now */
	int64_t max_blocks; /* in one request */
	bool status_lags;   /* it may hold more blocks than its status says */

	const struct lg_source_events *events;
	void *context;
};

/* Every failure comes as an event. */
struct lg_source *lg_source_open(uv_loop_t *loop, const struct lg_source_spec *spec,
				 const struct lg_source_events *events, void *context);
