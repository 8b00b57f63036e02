/*
 * A scripted peer on real QUIC, which tools/mock-peer.c offers to the bats files. It uses none of
 * the product's link code, so it can break any rule of a link and can judge code that keeps them.
 */
#pragma once

#include "base/containers.h"
#include "base/rng.h"
#include "gateway/rates.h"
#include "quic/quic.h"
#include "wire/packet.h"

enum mock_answer {
	MOCK_GOOD,
	MOCK_NONE,
	MOCK_EMPTY,
	MOCK_SINGLE,  /* one block at a time, which is allowed */
	MOCK_SHIFTED, /* from the wrong height */
	MOCK_ALTERED, /* with a changed transaction */
	MOCK_FORGED,  /* with a changed state root, and so another hash */
	MOCK_HALF,    /* half of the frame, and then nothing more on the stream */
	MOCK_TORN,    /* half, and at the next request the rest and a whole answer; then none */
};

enum mock_flood {
	MOCK_NO_FLOOD,
	MOCK_JUNK,
	MOCK_FORGED_TRANSFERS,
	MOCK_FORGED_BALLOTS,
	MOCK_FORGED_HEARTBEATS,
	MOCK_REQUESTS,
	MOCK_STATUSES,
	MOCK_PINGS,
	MOCK_SPORKS,
	MOCK_SENT, /* `to_send`, again and again */
};

/* As mock-peer's options describe them. */
struct mock_script {
	struct lg_hash chain_id, tip_hash; /* zeros if not given */
	int64_t advertised;		   /* -1 for the truth */
	bool no_status, silent, drip, trickle;
	uint64_t features;
	uint16_t hello_port;
	uint64_t read_limit, grant, founders;

	int answer; /* an enum mock_answer */
	int64_t honest_to;
	uint64_t delay_ms;

	int flood; /* an enum mock_flood */
	uint64_t count, rate;
	struct lg_key posing_as;
	struct lg_blob *to_send;
};

struct mock_chain {
	struct lg_blob **blocks;
	size_t count, capacity;
	int64_t height; /* how much of it is shown */
};

/* Over all connections. */
struct mock_tally {
	uint64_t opened, closed, bytes, flooded;
	uint64_t frames[LG_KINDS + 1];
	uint64_t hellos, pings, extensions, batches, blocks;
	uint64_t overruns; /* items that found upstream's bucket empty */
	uint64_t max_requests_waiting;
	int64_t peer_height;
};

struct mock {
	struct mock_script script;
	struct mock_chain chain;
	struct mock_tally tally;
	struct lg_bucket buckets[LG_KINDS];
	struct lg_rng rng;
	struct lg_list peers;
	FILE *record;
};

LG_MUST_USE bool mock_chain_load(struct mock_chain *chain, const char *path,
				 struct lg_error *error);
/* Lets each connection send what has become due, after a new status if `with_status`. */
void mock_wake(struct mock *mock, bool with_status);
/* Frees the chain, and the connections that are left. */
void mock_free(struct mock *mock);

/* One connection. It is the `owner` of the two events of lg_quic_events below. */
struct mock_peer *mock_peer_new(struct mock *mock, struct lg_quic_conn *conn);
void mock_peer_free(struct mock_peer *peer);
size_t mock_peer_read(void *owner, struct lg_span bytes);
struct lg_blob *mock_peer_next(void *owner);
