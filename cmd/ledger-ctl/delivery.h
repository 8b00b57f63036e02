/*
 * Gets transactions committed through a node, in a way that can be repeated after any failure. A
 * transfer is judged by what holds its sender's nonce, and is never signed anew.
 */
#pragma once

#include "ledger-ctl/ask.h"
#include "wire/tx.h"

enum status {
	STATUS_UNKNOWN, /* the node could not be asked */
	STATUS_TO_SEND,
	STATUS_REFUSED,
	STATUS_WAITING,
	STATUS_COMMITTED,
	STATUS_REPLACED, /* another transfer has its nonce, in a block or in the pool */
	STATUSES,
};

/* Such as "to-send". */
const char *status_name(enum status status);

/* A transaction, and what the node last said of it. */
struct submission {
	struct lg_tx tx;
	struct lg_hash id;
	enum status status;
	int64_t height; /* of it or its replacement; 0 while there is none */
	int64_t time;	/* of the block at that height */
	struct lg_hash replacement;
	bool replacement_pays_the_same; /* the recipient and the amount, as after a bump */
	char reason[256];		/* of its last refusal, or why it waits */
	unsigned refusals;
};

struct submission submission_of(const struct lg_tx *tx);
/* Whether the payment is made, or on its way. */
bool is_made_or_waiting(const struct submission *submission);
/* Whether it is in a block that is older than `wall_ms` by more than clocks can differ. */
bool was_made_before(const struct submission *submission, int64_t wall_ms);

struct delivery_options {
	bool sends;	     /* otherwise it only looks */
	bool waits;	     /* until each is in a block, or never will be */
	bool spares_waiting; /* what is posted may not replace a transfer in the pool */
};

extern struct delivery_options delivery;
/* --wait, and --timeout. */
extern const struct cli_option block_options[], timeout_options[];

/* Warns, with that consequence, if the node may lack blocks that the network has. */
void warn_if_maybe_behind(const char *consequence);
/* Waits until the node has every block that its peers had. Gives up as deliver does. */
LG_MUST_USE bool wait_until_caught_up(struct lg_error *error);

/* The submissions have their latest statuses, whatever the result. A refusal is no failure. */
LG_MUST_USE bool deliver(struct submission *submissions, size_t count, struct lg_error *error);
/* The first half of a delivery that waits: it returns once they are in the pool. */
LG_MUST_USE bool send_ahead(struct submission *submissions, size_t count, struct lg_error *error);
/* After that, whether blocks settle them all within a moment. Only deliver updates the statuses. */
bool is_soon_decided(const struct submission *submissions, size_t count);

/* Posts one transaction, or else a package. The answer is 202 or 409, and has the right id. */
LG_MUST_USE bool post_submissions(const struct submission *submissions, size_t count,
				  bool as_package, struct answer *answer, struct lg_error *error);

void print_submission(const struct submission *submission);
