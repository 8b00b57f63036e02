/*
 * A node's HTTP API, as ledgerkit-api(5) describes it. Open it early, to take its ports, and start
 * it once there is a node to answer for. It knows that node only as a struct lg_api_node.
 */
#pragma once

#include "api/health.h"
#include "base/error.h"
#include "gateway/link.h"
#include "os/thread.h"
#include "quic/host.h"

struct lg_api;
struct lg_capture;
struct lg_network;

/* An entry of the peer table, as a plain value. */
struct lg_known_peer {
	struct lg_host host;
	struct lg_key pin;	    /* the node key that it must prove, or zeros */
	struct lg_endpoint address; /* for a name, the one last reached; all zeros before that */
	bool configured;	    /* by the operator, and so never forgotten */
	bool connected;		    /* in either direction */
	uint64_t round_trip_us;	    /* 0 if it is not known */
	uint32_t failed_dials;	    /* in a row */
	char last_failure[128];	    /* why the last dial or link ended; foreign text */
};

enum lg_peer_added {
	LG_PEER_ADDED,
	LG_PEER_WAS_HEARD_OF, /* from another peer; it is now configured */
	LG_PEER_WAS_CONFIGURED,
	LG_PEER_IS_SELF,
	LG_PEER_TABLE_FULL, /* of configured peers */
};

enum lg_disk_figure { LG_FILE_BYTES, LG_DISK_FREE_BYTES, LG_DISK_SIZE_BYTES, LG_DISK_FIGURES };

/* A file and its disk as they were last measured, so that no answer waits for a disk that hangs. */
struct lg_disk_use {
	const char *name; /* NULL ends a list */
	atomic_bool exists;
	_Atomic uint64_t bytes[LG_DISK_FIGURES];
};

/* What a node lends to its API. The functions are those of node/network.h and node/capture.h. */
struct lg_api_node {
	/* For any thread. */
	struct lg_log *log;
	struct lg_gateway *gateway;
	struct lg_index *index; /* like the next, NULL without a ledger */
	const struct lg_disk_use *files;
	const struct lg_snapshot *snapshot; /* the chain's, or NULL */
	struct lg_offered protocols;
	struct lg_published_report *published;
	struct lg_capture *capture;
	uint64_t (*capture_dropped)(const struct lg_capture *capture);
	struct lg_network *network;
	void (*stop)(struct lg_network *network);

	/* For tasks of the ledger thread. Driver and pool are NULL without a ledger. */
	struct lg_task_queue *ledger_thread;
	struct lg_driver *driver;
	struct lg_pool *pool;

	/* For tasks of the spork thread. Both are NULL unless the node reads sporks. */
	struct lg_task_queue *spork_thread;
	struct lg_spork_keeper *sporks;

	/* For tasks of the network thread. */
	struct lg_task_queue *network_thread;
	struct lg_known_peer *(*list_peers)(const struct lg_network *network, size_t *count);
	enum lg_peer_added (*add_peer)(struct lg_network *network,
				       const struct lg_pinned_host *peer);
	bool (*remove_peer)(struct lg_network *network, const struct lg_host *host);
};

/* The texts are borrowed for the API's life, and all but `host` may be NULL. */
struct lg_api_options {
	const char *host;
	uint16_t port;		       /* 0 takes any, which the data directory then names */
	const char *token;	       /* ahead of the environment's */
	const char *certificate, *key; /* PEM files */
	/* Where /health and /metrics are served without token or TLS. Port 0 is nowhere. */
	const char *open_host;
	uint16_t open_port;
	uint64_t requests_per_second; /* on each port */
};

struct lg_api_options lg_api_defaults(void);

/* Whether the token, the certificate, the hosts and the ports would do. Takes no port. */
LG_MUST_USE bool lg_api_check(const struct lg_api_options *options, struct lg_error *error);

/* Checks the same and takes the ports, but writes and answers nothing. NULL on failure. */
struct lg_api *lg_api_open(const struct lg_api_options *options, struct lg_error *error);

/* How far a node that is starting has come. A plain value. */
struct lg_api_progress {
	char text[128];
	int64_t height, stored_height; /* of a replay; the second is 0 outside one */
};

/*
 * Before lg_api_start, and not at the same time. The first call starts the API as that would, but
 * only /health is answered, and other requests wait. A failure is left for lg_api_start to report.
 */
void lg_api_show_progress(struct lg_api *api, const char *data,
			  const struct lg_api_progress *progress);

/*
 * Starts to answer, and leaves token, certificate and URL in `data`, which must exist. Call it
 * before the node's threads run.
 */
LG_MUST_USE bool lg_api_start(struct lg_api *api, const struct lg_api_node *node, const char *data,
			      struct lg_error *error);

/* For the ledger thread, after each step: if blocks have been stored, subscribers hear of them. */
void lg_api_announce_blocks(struct lg_api *api);

/* "https://HOST:PORT". */
const char *lg_api_url(const struct lg_api *api);

/* After the node's threads have ended, and before what it lent is freed. Takes NULL too. */
void lg_api_close(struct lg_api *api);
