/* A network of four validators under load, on libuv's default loop. */
#pragma once

#include "bench.h"

#define TX_SIZE 154

struct network {
	/* Returns once it commits. `count` transactions may be submitted. */
	void (*start)(uint64_t count, bool tells_which);
	/* Transaction `index` goes to validator index % 4. */
	void (*submit)(uint64_t index);
	/* Stops the validators, and checks what it can of their work. */
	void (*stop)(void);
};

extern const struct network ledgerkit_network, cometbft_network;

/* How many transfers a second ledger-ctl submit --wait gets committed by such a network. */
struct samples ledgerkit_submit_rates(void);

/* A network calls this as the first validator tells of each commit. */
void live_committed(uint64_t index);
/* Or this, unless it was asked to tell which. */
void live_committed_some(uint64_t count);
