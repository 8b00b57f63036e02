/*
 * The node's side of a signer that holds its key. It asks for one signature at a time, never waits
 * for the answer, and checks each. A signer that ends, is late or answers wrongly is stopped, and
 * started again after a delay that doubles.
 */
#pragma once

#include "base/host.h"
#include "consensus/engine.h"

#define LG_SIGNER_DEFAULT_TIMEOUT_MS 5000

/*
 * The signer's process, which the host lends. Embed it. No call may wait, and the host steps the
 * driver whenever bytes or room have come. After any failure, `stop` is called.
 */
struct lg_signer_pipes {
	bool (*start)(struct lg_signer_pipes *pipes, struct lg_error *error);
	void (*stop)(struct lg_signer_pipes *pipes);
	/*
	 * Removes from `out` what it could write, and appends to `in` a bounded part of what came.
	 * If it appends anything, the host must step the driver again.
	 */
	bool (*exchange)(struct lg_signer_pipes *pipes, struct lg_buf *out, struct lg_buf *in,
			 struct lg_error *error);
	uint64_t timeout_ms; /* for an answer; a start may take four times as long */
};

struct lg_remote_signer;

/* Borrows all three. `log` may be NULL. The first step starts the signer. */
struct lg_remote_signer *lg_remote_signer_new(struct lg_signer_pipes *pipes,
					      const struct lg_verifier *verifier,
					      struct lg_log *log);
/* Stops the signer. Takes NULL too. */
void lg_remote_signer_free(struct lg_remote_signer *remote);

/* At most one is set. Each is borrowed until the next call on the signer. */
struct lg_signer_news {
	const struct lg_signer_answer *answer;
	const struct lg_heartbeat *heartbeat;
};

/* Reads what has come, and does what is due. */
struct lg_signer_news lg_remote_signer_step(struct lg_remote_signer *remote, uint64_t now_ms);
uint64_t lg_remote_signer_deadline(const struct lg_remote_signer *remote);

/* NULL until a signer has proved that it holds a key. From then on no other is accepted. */
const struct lg_key *lg_remote_signer_key(const struct lg_remote_signer *remote);

/* Keeps it for a moment when the engine needs nothing, in place of any earlier one. */
void lg_remote_signer_queue_heartbeat(struct lg_remote_signer *remote,
				      const struct lg_heartbeat *heartbeat);
/* If the signer is up and idle, asks it for what the engine needs. The engine must be saved. */
void lg_remote_signer_ask(struct lg_remote_signer *remote, const struct lg_engine *engine,
			  uint64_t now_ms);

/* A plain value, which is all zeros for a node without a signer. */
struct lg_signer_report {
	bool is_down;
	bool holds_back; /* it has a later height, or a lock that the node may have forgotten */
	uint64_t failures, refusals;
	char reason[768]; /* why it is down, or holds back */
};

void lg_remote_signer_report(const struct lg_remote_signer *remote, int64_t height,
			     struct lg_signer_report *report);
