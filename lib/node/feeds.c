/*
 * Opens the stores of a node, and runs the loop that steps the replicator and now and then writes
 * the journal.
 */
#include <sodium.h>

#include "base/memory.h"
#include "base/text.h"
#include "node/journal.h"
#include "node/services.h"
#include "os/clock.h"

/* Blocks gather for this long, so that the journal's syncs are few beside the block log's. */
#define SYNC_MS 200
/* The wait is short after work, because a token bucket may be holding back more. */
#define BUSY_WAIT_MS 10
#define MAX_RETIRED 16
/* Larger attachments go in pieces, so that a vote never waits behind a large frame. */
#define MAX_INLINE (64 * LG_KIB)

struct feeds {
	struct lg_node_service service; /* the mailboxes wake its thread, and use its mutex */
	struct lg_node *node;
	struct lg_journal *journal;
	struct lg_feed_store *stores[1 + MAX_RETIRED + LG_MAX_MIRRORS]; /* the journal's first */
	struct lg_feed_set served;
	struct lg_feed_mirror mirrors[LG_MAX_MIRRORS];
	struct lg_replicator replicator;
};

/* Returns whether the journal is still behind. */
static bool write_and_sync(struct feeds *feeds)
{
	lg_replicator_sync(&feeds->replicator);
	return feeds->journal != NULL && lg_journal_write(feeds->journal);
}

static void run(void *context)
{
	struct feeds *feeds = context;
	uint64_t sync_ms = 0, worked_ms = 0, wake_ms = 0;

	feeds->replicator.gateway = feeds->node->network.gateway;
	while (lg_task_queue_wait(&feeds->service.thread.queue, wake_ms)) {
		uint64_t now_ms = lg_clock_ms();

		if (now_ms >= sync_ms)
			sync_ms = write_and_sync(feeds) ? 0 : now_ms + SYNC_MS;
		if (lg_replicator_step(&feeds->replicator, lg_clock_ms()))
			wake_ms = worked_ms = now_ms;
		else if (now_ms - worked_ms < SYNC_MS)
			wake_ms = LG_MIN(sync_ms, now_ms + BUSY_WAIT_MS);
		else
			wake_ms = sync_ms;
	}
	write_and_sync(feeds);
	lg_replicator_free(&feeds->replicator);
}

static void wake(void *queue)
{
	lg_task_queue_wake(queue);
}

/* Opening and closing */

static struct lg_feed_store *open_store(struct feeds *feeds, const struct lg_directory *directory,
					const char *path, const struct lg_feed_cap *cap,
					struct lg_error *error)
{
	struct lg_feed_store_setup setup = { directory->disk, randombytes_buf, path, true,
					     .cap = cap };
	struct lg_feed_store *store = lg_feed_store_open(&setup, error);

	if (store != NULL)
		feeds->stores[feeds->served.count++] = store;
	return store;
}

/* Earlier journals are served if they can be read, so that their mirrors can finish. */
static void open_retired(struct feeds *feeds, const struct lg_directory *directory)
{
	struct lg_error ignored;

	for (unsigned number = 1; number <= MAX_RETIRED; number++) {
		char *path = lg_format("%s/" LG_JOURNAL_DIRECTORY ".%u", directory->path, number);

		open_store(feeds, directory, path, NULL, &ignored);
		free(path);
	}
}

static bool open_all(struct feeds *feeds, const struct lg_feeds_options *options,
		     const struct lg_ledger *ledger, struct lg_error *error)
{
	const struct lg_directory *directory = lg_ledger_directory(ledger);
	struct lg_feed_cap cap;

	memcpy(&cap, lg_chain_id(lg_ledger_chain(ledger)), sizeof cap);
	if (options->voucher != NULL) {
		feeds->journal = lg_journal_open(ledger, &cap, options->voucher,
						 feeds->replicator.log, error);
		if (feeds->journal == NULL)
			return false;
		feeds->stores[feeds->served.count++] = lg_journal_store(feeds->journal);
		open_retired(feeds, directory);
		lg_node_watch(feeds->node, lg_journal_watcher(feeds->journal));
	}
	for (size_t i = 0; i < options->mirror_count; i++) {
		const struct lg_feed_key *key = &options->mirrors[i];
		char *path = lg_format("%s/mirrors/%s", directory->path,
				       lg_hex(lg_feed_key_span(key)).text);

		feeds->mirrors[i].author = *key;
		feeds->mirrors[i].store = open_store(feeds, directory, path, &cap, error);
		free(path);
		if (feeds->mirrors[i].store == NULL)
			return false;
	}
	return true;
}

static void free_feeds(void *context)
{
	struct feeds *feeds = context;

	for (size_t i = feeds->journal != NULL; i < feeds->served.count; i++)
		lg_feed_store_close(feeds->stores[i]);
	lg_journal_close(feeds->journal);
	lg_mailboxes_free(feeds->replicator.mailboxes);
	lg_task_thread_free(&feeds->service.thread);
	free(feeds);
}

bool lg_node_add_feeds(struct lg_node *node, const struct lg_feeds_options *options,
		       const struct lg_ledger *ledger, struct lg_error *error)
{
	struct feeds *feeds = LG_NEW(struct feeds);
	struct lg_task_thread *thread = &feeds->service.thread;

	feeds->service = (struct lg_node_service){ "feeds", feeds, run, .free = free_feeds };
	lg_node_add_service(node, &feeds->service, 0);
	feeds->node = node;
	feeds->served = (struct lg_feed_set){ feeds->stores, .max_inline = MAX_INLINE };
	feeds->replicator =
		(struct lg_replicator){ lg_mailboxes_new(&thread->mutex.lock, wake, &thread->queue),
					.log = node->options.log, .served = &feeds->served,
					.mirrors = feeds->mirrors,
					.mirror_count = options->mirror_count };
	node->gateway_setup.feeds = lg_mailboxes_service(feeds->replicator.mailboxes);
	return open_all(feeds, options, ledger, error);
}
