/* Has another thread run a function, and waits for it. */
#pragma once

#include "base/list.h"
#include "node/node.h"
#include "os/thread.h"

typedef void lg_errand(void *context);

/* It must not move once it is set up. */
struct lg_mailbox {
	/* Tells the owning thread to call lg_mailbox_serve. It must only signal. */
	void (*ring)(struct lg_mailbox *mailbox);
	struct lg_mutex mutex;
	uv_cond_t answered;
	struct lg_list letters;
	bool is_closed;
};

void lg_mailbox_init(struct lg_mailbox *mailbox, void (*ring)(struct lg_mailbox *mailbox));
void lg_mailbox_free(struct lg_mailbox *mailbox);

/* The deadline is for the errand's start: one that has started is waited for. */
enum lg_query_result lg_mailbox_call(struct lg_mailbox *mailbox, lg_errand *errand, void *context,
				     uint64_t deadline_ms);

/* For the owning thread. Runs the errands that wait now. */
void lg_mailbox_serve(struct lg_mailbox *mailbox);
/* Refuses those that wait, and all later ones. It never rings again. */
void lg_mailbox_close(struct lg_mailbox *mailbox);
