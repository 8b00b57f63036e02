/* The thread that keeps the index and the checkpoint, checks old blocks and measures the disk. */
#include <malloc.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/memory.h"
#include "driver/driver.h"
#include "index/checkpoint.h"
#include "index/index.h"
#include "node/services.h"
#include "os/clock.h"

/* Resting lets many blocks share a commit. Lookups read them from the log meanwhile. */
#define MIN_REST_MS 250
#define MAX_REST_MS 2000
#define REST_PER_WORK 8
#define RETRY_MS 5000

/* A checkpoint is due when a replay would check this many signatures, plus one per 4 accounts. */
#define CHECKPOINT_SIGNATURES 50000
#define ACCOUNTS_PER_SIGNATURE 4

/*
 * Most of the time of a large copy goes to the first touch of each page. Past this size the
 * background thread does that beforehand.
 */
#define MAX_UNPREPARED_BYTES LG_MIB

/* The blocks that the start did not check are read in pieces, with a pause before each. */
#define CHECKED_AT_ONCE (4 * LG_MIB)
#define CHECK_PAUSE_MS 200

struct checkpoint {
	int64_t height; /* 0 for none */
	struct lg_buf state;
};

struct indexer {
	struct lg_node_service service;
	struct lg_node_watcher watcher;
	const struct lg_ledger *ledger;
	struct lg_log *log;
	struct lg_index *index;
	struct lg_disk_use files[3];
	int64_t checked_height; /* of the blocks that the start took on trust */
	uint64_t next_check_ms;

	/* A sync outruns the index, which then rests only briefly. */
	atomic_bool is_syncing;
	int64_t height_before_sync; /* the ledger thread's */

	/* Indexed since the last checkpoint was taken. */
	_Atomic uint64_t signatures;
	/* Of the checkpoint that is stored or on its way; 0 asks for one. */
	_Atomic int64_t checkpoint_height;

	/* The size of the buffer that the ledger thread has asked for, or 0. */
	_Atomic size_t wanted_bytes;
	atomic_bool has_buffer; /* while set, `buffer` is the ledger thread's */
	struct lg_buf buffer;

	struct checkpoint waiting; /* under the mutex of the service's thread */
};

/* The ledger thread's part: a copy of the state. */

static void take_checkpoint(struct indexer *indexer, const struct lg_chain *chain)
{
	struct checkpoint taken = { .height = lg_chain_tip(chain)->height };

	if (taken.height == indexer->checkpoint_height)
		return;
	indexer->checkpoint_height = taken.height;
	indexer->signatures = 0;
	if (indexer->has_buffer) {
		taken.state = indexer->buffer;
		indexer->buffer = (struct lg_buf){ 0 };
		indexer->wanted_bytes = 0;
		indexer->has_buffer = false;
	}
	lg_chain_checkpoint(chain, &taken.state);
	lg_mutex_lock(&indexer->service.thread.mutex);
	lg_buf_free(&indexer->waiting.state);
	indexer->waiting = taken;
	lg_mutex_unlock(&indexer->service.thread.mutex);
}

static void follow_sync(struct indexer *indexer, bool is_syncing, int64_t height)
{
	if (!is_syncing) {
		if (indexer->is_syncing &&
		    height > indexer->height_before_sync + LG_BATCH_MAX_BLOCKS)
			lg_task_queue_wake(&indexer->service.thread.queue);
		indexer->height_before_sync = height;
	}
	indexer->is_syncing = is_syncing;
}

static void stepped(struct lg_node_watcher *watcher, struct lg_driver *driver, struct lg_now now)
{
	struct indexer *indexer = LG_CONTAINER_OF(watcher, struct indexer, watcher);
	const struct lg_chain *chain = lg_driver_chain(driver);
	size_t accounts = lg_chain_tip(chain)->account_count;

	(void)now;
	follow_sync(indexer, lg_driver_is_syncing(driver), lg_chain_tip(chain)->height);
	if (indexer->checkpoint_height > 0 &&
	    indexer->signatures < CHECKPOINT_SIGNATURES + accounts / ACCOUNTS_PER_SIGNATURE)
		return;

	size_t size = lg_chain_checkpoint_size(chain);

	if (size <= MAX_UNPREPARED_BYTES || indexer->has_buffer)
		take_checkpoint(indexer, chain);
	else if (atomic_exchange(&indexer->wanted_bytes, size) == 0)
		lg_task_queue_wake(&indexer->service.thread.queue);
}

static void stopping(struct lg_node_watcher *watcher, struct lg_driver *driver)
{
	struct indexer *indexer = LG_CONTAINER_OF(watcher, struct indexer, watcher);

	lg_task_queue_close(&indexer->service.thread.queue);
	lg_index_interrupt(indexer->index);
	take_checkpoint(indexer, lg_driver_chain(driver));
}

/* The background thread's part */

static void prepare_buffer(struct indexer *indexer)
{
	size_t size = indexer->has_buffer ? 0 : indexer->wanted_bytes;

	if (size == 0)
		return;
	/* This is the peak of the node's memory, so what has been freed is given back first. */
	malloc_trim(0);
	/* The state may grow meanwhile. Room that is not touched takes no memory. */
	memset(lg_buf_extend(&indexer->buffer, size + size / 10), 0, size);
	indexer->buffer.len = 0;
	indexer->has_buffer = true;
}

static void store_checkpoint(struct indexer *indexer)
{
	struct checkpoint taken = { 0 };
	struct lg_error error;

	lg_mutex_lock(&indexer->service.thread.mutex);
	if (indexer->waiting.height <= lg_ledger_durable_height(indexer->ledger)) {
		taken = indexer->waiting;
		indexer->waiting = (struct checkpoint){ 0 };
	}
	lg_mutex_unlock(&indexer->service.thread.mutex);
	if (taken.height > 0 &&
	    !lg_checkpoint_save(lg_ledger_directory(indexer->ledger), taken.height,
				lg_buf_span(&taken.state), &error))
		lg_log(indexer->log, LG_WARN,
		       "the next start will be slow, for want of a checkpoint: %s", error.text);
	lg_buf_free(&taken.state);
}

/* The log remembers any damage, and the node halts for it at its next tick. */
static void check_old_blocks(struct indexer *indexer)
{
	const struct lg_block_log *blocks = lg_ledger_blocks(indexer->ledger);
	int64_t last = lg_block_log_unchecked_height(blocks);
	struct lg_buf storage = { 0 };
	struct lg_block block;
	struct lg_error error;

	for (size_t bytes = 0; indexer->checked_height < last && bytes < CHECKED_AT_ONCE;
	     bytes += storage.len) {
		if (!lg_block_log_load(blocks, ++indexer->checked_height, &storage, &block,
				       &error)) {
			lg_log(indexer->log, LG_ERROR, "the check of the older blocks failed: %s",
			       error.text);
			indexer->checked_height = last;
		} else if (indexer->checked_height == last) {
			lg_log(indexer->log, LG_INFO,
			       "the older blocks, up to height %" PRId64
			       ", have passed their check",
			       last);
		}
	}
	lg_buf_free(&storage);
	indexer->next_check_ms = lg_clock_ms() + CHECK_PAUSE_MS;
}

/* Each file may be a link to a disk of its own. */
static void measure_files(struct indexer *indexer)
{
	for (struct lg_disk_use *use = indexer->files; use->name != NULL; use++) {
		char *path = lg_directory_path(lg_ledger_directory(indexer->ledger), use->name);
		struct statvfs disk;
		struct stat file;
		bool exists = stat(path, &file) == 0 && statvfs(path, &disk) == 0;

		if (exists) {
			use->bytes[LG_FILE_BYTES] = (uint64_t)file.st_size;
			use->bytes[LG_DISK_FREE_BYTES] = disk.f_bavail * disk.f_frsize;
			use->bytes[LG_DISK_SIZE_BYTES] = disk.f_blocks * disk.f_frsize;
		}
		use->exists = exists;
		free(path);
	}
}

/* Returns how long to rest. */
static uint64_t work(struct indexer *indexer)
{
	uint64_t began_ms = lg_clock_ms();
	struct lg_index_step step;
	struct lg_error error;

	if (!lg_index_advance(indexer->index, &step, &error)) {
		if (!indexer->service.thread.queue.is_closed)
			lg_log(indexer->log, LG_WARN, "the index is falling behind: %s",
			       error.text);
		return RETRY_MS;
	}
	uint64_t rest_ms = MIN_REST_MS + REST_PER_WORK * (lg_clock_ms() - began_ms);

	indexer->signatures += step.signatures;
	if (step.began_afresh)
		indexer->checkpoint_height = 0;
	store_checkpoint(indexer);
	prepare_buffer(indexer);
	return step.has_more ? 0 : LG_MIN(rest_ms, indexer->is_syncing ? MIN_REST_MS : MAX_REST_MS);
}

static void run(void *context)
{
	struct indexer *indexer = context;

	for (uint64_t rest_ms = 0;
	     lg_task_queue_wait(&indexer->service.thread.queue, lg_clock_ms() + rest_ms);) {
		if (lg_clock_ms() >= indexer->next_check_ms)
			check_old_blocks(indexer);
		rest_ms = work(indexer);
		measure_files(indexer);
	}
}

static void free_indexer(void *context)
{
	struct indexer *indexer = context;

	store_checkpoint(indexer);
	lg_index_free(indexer->index);
	lg_buf_free(&indexer->waiting.state);
	lg_task_thread_free(&indexer->service.thread);
	lg_buf_free(&indexer->buffer);
	free(indexer);
}

void lg_node_add_indexer(struct lg_node *node, const struct lg_ledger *ledger)
{
	struct indexer *indexer = LG_NEW(struct indexer);
	struct lg_log *log = node->options.log;
	int64_t restored_height = lg_ledger_restored_height(ledger);

	*indexer = (struct indexer){
		.service = { "index", indexer, run, .free = free_indexer },
		.watcher = { .stepped = stepped, .stopping = stopping },
		.ledger = ledger,
		.log = log,
		.index = lg_index_new(lg_ledger_directory(ledger), lg_ledger_blocks(ledger), log),
		.files = { { .name = LG_BLOCKS_FILE }, { .name = LG_INDEX_FILE } },
		.next_check_ms = lg_clock_ms() + CHECK_PAUSE_MS,
	};
	if (restored_height == lg_ledger_durable_height(ledger))
		indexer->checkpoint_height = restored_height;
	measure_files(indexer);
	lg_node_add_service(node, &indexer->service, 0);
	lg_node_watch(node, &indexer->watcher);
	node->for_api.index = indexer->index;
	node->for_api.files = indexer->files;
}
