#include "node/mailbox.h"

enum letter_state { WAITING, STARTED, DONE };

/* It lies on its sender's stack. */
struct letter {
	struct lg_list_node in_mailbox;
	lg_errand *errand;
	void *context;
	enum letter_state state;
};

void lg_mailbox_init(struct lg_mailbox *mailbox, void (*ring)(struct lg_mailbox *mailbox))
{
	*mailbox = (struct lg_mailbox){ .ring = ring };
	lg_mutex_init(&mailbox->mutex);
	lg_condition_init(&mailbox->answered);
}

void lg_mailbox_free(struct lg_mailbox *mailbox)
{
	uv_cond_destroy(&mailbox->answered);
	lg_mutex_free(&mailbox->mutex);
}

static enum lg_query_result post_and_wait(struct lg_mailbox *mailbox, struct letter *letter,
					  uint64_t deadline_ms)
{
	bool in_time = true;

	lg_list_append(&mailbox->letters, &letter->in_mailbox);
	mailbox->ring(mailbox);
	while (letter->state == WAITING && !mailbox->is_closed && in_time)
		in_time = lg_condition_wait(&mailbox->answered, &mailbox->mutex, deadline_ms);
	if (letter->state == WAITING) {
		lg_list_remove(&mailbox->letters, &letter->in_mailbox);
		return mailbox->is_closed ? LG_QUERY_STOPPING : LG_QUERY_TIMED_OUT;
	}
	while (letter->state != DONE)
		lg_condition_wait(&mailbox->answered, &mailbox->mutex, LG_NEVER);
	return LG_QUERY_DONE;
}

enum lg_query_result lg_mailbox_call(struct lg_mailbox *mailbox, lg_errand *errand, void *context,
				     uint64_t deadline_ms)
{
	struct letter letter = { .errand = errand, .context = context };
	enum lg_query_result result;

	lg_mutex_lock(&mailbox->mutex);
	if (mailbox->is_closed)
		result = LG_QUERY_STOPPING;
	else if (mailbox->letters.count >= LG_NODE_MAX_QUERIES)
		result = LG_QUERY_CROWDED;
	else
		result = post_and_wait(mailbox, &letter, deadline_ms);
	lg_mutex_unlock(&mailbox->mutex);
	return result;
}

void lg_mailbox_serve(struct lg_mailbox *mailbox)
{
	size_t served = 0;

	lg_mutex_lock(&mailbox->mutex);
	for (size_t due = mailbox->letters.count; served < due && mailbox->letters.count > 0;
	     served++) {
		struct letter *letter =
			LG_LIST_ITEM(lg_list_pop(&mailbox->letters), struct letter, in_mailbox);

		letter->state = STARTED;
		lg_mutex_unlock(&mailbox->mutex);
		letter->errand(letter->context);
		lg_mutex_lock(&mailbox->mutex);
		letter->state = DONE;
		uv_cond_broadcast(&mailbox->answered);
	}
	lg_mutex_unlock(&mailbox->mutex);
}

void lg_mailbox_close(struct lg_mailbox *mailbox)
{
	lg_mutex_lock(&mailbox->mutex);
	mailbox->is_closed = true;
	uv_cond_broadcast(&mailbox->answered);
	lg_mutex_unlock(&mailbox->mutex);
}
