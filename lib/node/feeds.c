#include "node/feeds.h"

#include <sodium.h>

#include "base/memory.h"
#include "base/text.h"
#include "driver/driver.h"
#include "node/journal.h"
#include "os/clock.h"
#include "os/thread.h"
#include "store/evidence.h"

/* Blocks gather for this long, so that the journal's syncs are few beside the block log's. */
#define SYNC_MS 200
/* After work, the wait is short: more may be held back by a bucket. */
#define BUSY_WAIT_MS 10
#define MAX_RETIRED 16
/* Larger attachments go in pieces, so that a vote never waits behind a large frame. */
#define MAX_INLINE (64 * LG_KIB)

struct lg_feeds {
	struct lg_node_watcher watcher;
	struct lg_journal *journal;
	struct lg_feed_store *stores[1 + MAX_RETIRED + LG_MAX_MIRRORS]; /* the journal's first */
	struct lg_feed_set served;
	struct lg_feed_mirror mirrors[LG_MAX_MIRRORS];
	struct lg_feed_peers peers;
	uv_thread_t thread;
	bool is_started;
	_Atomic bool is_stopping;

	/* The ledger thread's own. */
	size_t offences_noted;
	bool halt_noted;

	struct lg_mutex mutex;
	struct lg_list new_notes;
	struct lg_list notes; /* taken from those, by the feeds' thread */
};

/* The ledger thread's part */

static struct lg_journal_note *new_note(int64_t height)
{
	struct lg_journal_note *note = LG_NEW(struct lg_journal_note);

	note->height = height;
	return note;
}

static void hand_over(struct lg_feeds *feeds, struct lg_journal_note *note)
{
	lg_mutex_lock(&feeds->mutex);
	lg_list_append(&feeds->new_notes, &note->in_list);
	lg_mutex_unlock(&feeds->mutex);
}

static void stepped(struct lg_node_watcher *watcher, struct lg_driver *driver, struct lg_now now)
{
	struct lg_feeds *feeds = LG_CONTAINER_OF(watcher, struct lg_feeds, watcher);
	const struct lg_evidence_file *evidence = lg_driver_evidence(driver);
	struct lg_driver_report report;

	while (feeds->offences_noted < lg_evidence_count(evidence)) {
		struct lg_offence offence = lg_evidence_get(evidence, feeds->offences_noted++);
		struct lg_journal_note *note = new_note(lg_message_height(&offence.first));

		lg_put_message(&note->messages[0], &offence.first);
		lg_put_message(&note->messages[1], &offence.second);
		hand_over(feeds, note);
	}
	if (lg_driver_is_ready(driver)) {
		feeds->halt_noted = false;
	} else if (!feeds->halt_noted) {
		lg_driver_report(driver, now.ms, &report);
		feeds->halt_noted = report.halted;
		if (report.halted) {
			struct lg_journal_note *note = new_note(report.height);

			note->reason = lg_strdup(report.halt_reason);
			hand_over(feeds, note);
		}
	}
}

/* The feeds' thread */

/* Returns whether the journal is still behind. */
static bool write_and_sync(struct lg_feeds *feeds)
{
	bool has_more = false;

	lg_feed_peers_sync(&feeds->peers);
	if (feeds->journal == NULL)
		return false;
	lg_mutex_lock(&feeds->mutex);
	while (feeds->new_notes.count > 0)
		lg_list_append(&feeds->notes, lg_list_pop(&feeds->new_notes));
	lg_mutex_unlock(&feeds->mutex);
	lg_journal_write(feeds->journal, &feeds->notes, &has_more);
	return has_more;
}

static void run(void *context)
{
	struct lg_feeds *feeds = context;
	uint64_t sync_ms = 0, worked_ms = 0;

	while (!feeds->is_stopping) {
		uint64_t now_ms = lg_clock_ms();

		if (now_ms >= sync_ms)
			sync_ms = write_and_sync(feeds) ? 0 : now_ms + SYNC_MS;
		if (lg_feed_peers_step(&feeds->peers, lg_clock_ms()))
			worked_ms = now_ms;
		else
			lg_feed_post_wait(feeds->peers.post,
					  now_ms - worked_ms < SYNC_MS
						  ? LG_MIN(sync_ms, now_ms + BUSY_WAIT_MS)
						  : sync_ms);
	}
	write_and_sync(feeds);
}

/* Opening and closing */

static struct lg_feed_store *open_store(struct lg_feeds *feeds,
					const struct lg_directory *directory, const char *path,
					const struct lg_feed_cap *cap, struct lg_error *error)
{
	struct lg_feed_store_setup setup = { directory->disk, randombytes_buf, path, true,
					     .cap = cap };
	struct lg_feed_store *store = lg_feed_store_open(&setup, error);

	if (store != NULL)
		feeds->stores[feeds->served.count++] = store;
	return store;
}

/* They are served as far as they can be read, so that mirrors hear of their end. */
static void open_retired(struct lg_feeds *feeds, const struct lg_directory *directory)
{
	struct lg_error ignored;

	for (unsigned number = 1; number <= MAX_RETIRED; number++) {
		char *path = lg_format("%s/" LG_JOURNAL_DIRECTORY ".%u", directory->path, number);

		open_store(feeds, directory, path, NULL, &ignored);
		free(path);
	}
}

static bool open_all(struct lg_feeds *feeds, const struct lg_feeds_options *options,
		     const struct lg_ledger *ledger, struct lg_error *error)
{
	const struct lg_directory *directory = lg_ledger_directory(ledger);
	struct lg_feed_cap cap;

	memcpy(&cap, lg_chain_id(lg_ledger_chain(ledger)), sizeof cap);
	if (options->voucher != NULL) {
		feeds->journal =
			lg_journal_open(ledger, &cap, options->voucher, feeds->peers.log, error);
		if (feeds->journal == NULL)
			return false;
		feeds->stores[feeds->served.count++] = lg_journal_store(feeds->journal);
		feeds->offences_noted = lg_journal_offences(feeds->journal);
		open_retired(feeds, directory);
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

struct lg_feeds *lg_feeds_open(const struct lg_feeds_options *options,
			       const struct lg_ledger *ledger, struct lg_log *log,
			       struct lg_error *error)
{
	struct lg_feeds *feeds = LG_NEW(struct lg_feeds);

	feeds->watcher.stepped = stepped;
	feeds->served = (struct lg_feed_set){ feeds->stores, .max_inline = MAX_INLINE };
	feeds->peers = (struct lg_feed_peers){ lg_feed_post_new(), .log = log,
					       .served = &feeds->served, .mirrors = feeds->mirrors,
					       .mirror_count = options->mirror_count };
	lg_mutex_init(&feeds->mutex);
	if (open_all(feeds, options, ledger, error))
		return feeds;
	lg_feeds_close(feeds);
	return NULL;
}

struct lg_feed_service *lg_feeds_service(struct lg_feeds *feeds)
{
	return feeds != NULL ? lg_feed_post_service(feeds->peers.post) : NULL;
}

void lg_feeds_start(struct lg_feeds *feeds, struct lg_node *node)
{
	if (feeds == NULL)
		return;
	if (feeds->journal != NULL)
		lg_node_watch(node, &feeds->watcher);
	feeds->peers.gateway = lg_node_gateway(node);
	feeds->is_started = true;
	lg_thread_start(&feeds->thread, "feeds", run, feeds);
}

void lg_feeds_stop(struct lg_feeds *feeds)
{
	if (feeds == NULL || !feeds->is_started)
		return;
	feeds->is_stopping = true;
	lg_feed_post_wake(feeds->peers.post);
	uv_thread_join(&feeds->thread);
	lg_feed_peers_free(&feeds->peers);
}

void lg_feeds_close(struct lg_feeds *feeds)
{
	if (feeds == NULL)
		return;
	for (size_t i = feeds->journal != NULL; i < feeds->served.count; i++)
		lg_feed_store_close(feeds->stores[i]);
	lg_journal_close(feeds->journal);
	lg_journal_notes_free(&feeds->notes);
	lg_journal_notes_free(&feeds->new_notes);
	lg_feed_post_free(feeds->peers.post);
	lg_mutex_free(&feeds->mutex);
	free(feeds);
}
