#include "base/memory.h"
#include "base/text.h"
#include "feed/store_parts.h"

#define LOG_NAME "feed.log"
#define INDEX_NAME "feed.index"
#define LOCK_NAME "feed.lock"

/* Together these bound the index's memory, and how much of the log opening must read. */
#define PENDING_KEYS 65536
#define PENDING_BYTES (32 * LG_MIB)

static char *path_of(const struct lg_feed_store *store, const char *name)
{
	return lg_format("%s/%s", store->path, name);
}

bool lg_feed_store_check(const struct lg_feed_store *store, struct lg_error *error)
{
	if (!lg_feed_store_is_sound(store))
		*error = store->failure;
	return lg_feed_store_is_sound(store);
}

uint64_t lg_feed_store_locate(struct lg_feed_store *store, enum lg_feed_index_kind kind,
			      struct lg_span key)
{
	uint64_t offset;

	if (!lg_feed_store_is_sound(store) ||
	    !lg_feed_index_get(&store->index, kind, key, &offset, &store->failure))
		return 0;
	/* A reader may see the index of a writer who has gone on. */
	return offset < store->log.end ? offset : 0;
}

static bool decode_entries(struct lg_feed_store *store, struct lg_span body,
			   struct lg_feed_entry *entries, size_t count)
{
	struct lg_cbor reader = lg_cbor_reader(body, NULL);

	for (size_t i = 0; i < count; i++)
		lg_feed_entry_read(&reader, &entries[i], NULL);
	return lg_cbor_finish(&reader) ||
	       lg_fail(&store->failure, LG_ECORRUPT, "%s: an entry is damaged", store->log.path);
}

bool lg_feed_store_entries_at(struct lg_feed_store *store, uint64_t offset,
			      struct lg_feed_entry *entries, size_t count)
{
	struct lg_feed_record record;

	return offset != 0 && lg_feed_log_read(&store->log, offset, &record, &store->failure) &&
	       decode_entries(store, record.body, entries, count);
}

static void note_entry(struct lg_feed_store *store, const struct lg_feed_entry *entry,
		       uint64_t offset)
{
	struct lg_seqno_key key = lg_seqno_key(entry->self.seqno);

	lg_feed_index_put(&store->index, LG_BY_SEQNO, LG_SPAN_OF(key), offset);
	lg_feed_index_put(&store->index, LG_BY_ID, LG_SPAN_OF(entry->self.id), offset);
	store->summary.author = entry->author;
	if (entry->self.seqno == store->now.whole + 1)
		store->now.whole++;
	if (entry->self.seqno > store->now.head) {
		store->now.head = entry->self.seqno;
		store->summary.head = *entry;
	}
}

static void note_proof(struct lg_feed_store *store, uint64_t offset)
{
	struct lg_feed_summary *summary = &store->summary;

	store->now.fork_offset = offset;
	summary->author = summary->proof[0].author;
	summary->fork = lg_feed_fork_between(&summary->proof[0], &summary->proof[1]);
}

/* Of a blob's body, only the digest need be there. */
static void note_record(struct lg_feed_store *store, enum lg_feed_record_kind kind,
			struct lg_span body, uint64_t offset)
{
	struct lg_feed_entry entry;

	store->summary.revision++;
	if (kind == LG_RECORD_BLOB || kind == LG_RECORD_REMOVAL)
		lg_feed_index_put(&store->index, LG_BY_BLOB,
				  (struct lg_span){ body.p, sizeof(struct lg_digest) }, offset);
	else if (kind == LG_RECORD_ENTRY && decode_entries(store, body, &entry, 1))
		note_entry(store, &entry, offset);
	else if (kind == LG_RECORD_FORK && decode_entries(store, body, store->summary.proof, 2))
		note_proof(store, offset);
}

static bool is_flush_due(const struct lg_feed_store *store)
{
	return store->index.pending.count >= store->pending_keys ||
	       store->now.covered - store->index.checkpoint.covered >= PENDING_BYTES;
}

bool lg_feed_store_sync(struct lg_feed_store *store, struct lg_error *error)
{
	if (!lg_feed_store_check(store, error))
		return false;
	return store->log.durable == store->log.end ||
	       lg_feed_log_sync(&store->log, &store->failure) || lg_feed_store_check(store, error);
}

static bool flush_if_due(struct lg_feed_store *store)
{
	return !is_flush_due(store) ||
	       (lg_feed_store_is_sound(store) &&
		lg_feed_index_flush(&store->index, &store->now, &store->failure));
}

void lg_feed_store_record(struct lg_feed_store *store, enum lg_feed_record_kind kind,
			  struct lg_span first, struct lg_span second)
{
	uint64_t offset = store->log.end;

	if (!lg_feed_store_is_sound(store) ||
	    !lg_feed_log_append(&store->log, kind, first, second, &store->failure))
		return;
	note_record(store, kind, first, offset);
	store->now.covered = store->log.end;
	if (is_flush_due(store) && lg_feed_log_sync(&store->log, &store->failure))
		flush_if_due(store);
}

/* Opening */

/*
 * Finds where the whole records end. After a failed sync the kernel may show bytes that it will
 * never save, so a writer writes those beyond the mark again.
 */
static bool find_end(struct lg_feed_store *store, struct lg_error *error)
{
	struct lg_feed_log *log = &store->log;
	struct lg_feed_record record;
	uint64_t offset = log->durable;

	for (; offset < log->end; offset = record.next_offset) {
		if (!lg_feed_log_read(log, offset, &record, error)) {
			if (error->code != LG_ECORRUPT)
				return false;
			break;
		}
		if (store->lock != NULL &&
		    !store->disk->write(log->file, offset, lg_buf_span(&log->scratch), error))
			return false;
	}
	log->end = offset;
	return true;
}

/* A reader syncs too, lest it pass on an entry that a power cut could take from its author. */
static bool settle_log(struct lg_feed_store *store, struct lg_error *error)
{
	struct lg_feed_log *log = &store->log;

	if (log->end == log->durable)
		return true;
	if (!find_end(store, error))
		return false;
	if (store->lock == NULL)
		return store->disk->sync(log->file, error);
	return store->disk->truncate(log->file, log->end, error) && lg_feed_log_sync(log, error);
}

bool lg_feed_store_salvage(struct lg_feed_store *store, struct lg_error *error)
{
	uint64_t end = store->log.end;

	return lg_feed_log_is_in_place(&store->log, error) && settle_log(store, error) &&
	       (store->log.end == end ||
		lg_fail(error, LG_EIO, "%s: the disk has lost records that it took",
			store->log.path));
}

static bool read_checkpoint(struct lg_feed_store *store)
{
	store->now = store->index.checkpoint;
	if (lg_feed_store_entries_at(store, store->now.fork_offset, store->summary.proof, 2))
		note_proof(store, store->now.fork_offset);
	if (store->now.head == 0)
		return lg_feed_store_is_sound(store);
	if (!lg_feed_store_get(store, store->now.head, &store->summary.head))
		return lg_fail(&store->failure, LG_EIO,
			       "%s does not fit its log; remove it, and it is made again",
			       store->index.path);
	store->summary.author = store->summary.head.author;
	return lg_feed_store_is_sound(store);
}

static void read_rest_of_log(struct lg_feed_store *store)
{
	struct lg_feed_record record;

	while (store->now.covered < store->log.end && lg_feed_store_is_sound(store) &&
	       lg_feed_log_read(&store->log, store->now.covered, &record, &store->failure)) {
		note_record(store, record.kind, record.body, store->now.covered);
		store->now.covered = record.next_offset;
		if (store->lock != NULL)
			flush_if_due(store);
	}
}

static bool load(struct lg_feed_store *store, lg_random_fill *random, struct lg_error *error)
{
	char *path = path_of(store, INDEX_NAME);
	bool opened = settle_log(store, error) &&
		      lg_feed_index_open(&store->index, store->disk, path, store->lock != NULL,
					 store->log.end, random, error);

	free(path);
	store->summary.cap = store->log.cap;
	if (opened && read_checkpoint(store))
		read_rest_of_log(store);
	return opened && lg_feed_store_check(store, error);
}

/* Copies all but the blobs that a later record has taken the place of. */
static bool copy_records(struct lg_feed_store *store, struct lg_feed_log *to,
			 struct lg_error *error)
{
	struct lg_feed_record record;

	for (uint64_t at = LG_FEED_LOG_START; at < store->log.end; at = record.next_offset) {
		if (!lg_feed_log_read(&store->log, at, &record, error))
			return false;

		struct lg_span digest = { record.body.p, sizeof(struct lg_digest) };

		if (record.kind == LG_RECORD_BLOB &&
		    lg_feed_store_locate(store, LG_BY_BLOB, digest) > at)
			continue;
		if (!lg_feed_log_append(to, record.kind, record.body, (struct lg_span){ 0 }, error))
			return false;
	}
	return lg_feed_store_check(store, error);
}

/* The index goes first, since its offsets are those of the old log. */
static bool replace_log(struct lg_feed_store *store, const struct lg_feed_cap *cap,
			struct lg_error *error)
{
	struct lg_disk *disk = store->disk;
	char *link = path_of(store, LOG_NAME), *path = disk->resolve(disk, link, error);

	free(link);
	if (path == NULL)
		return false;
	char *new_path = lg_format("%s.new", path), *index_path = path_of(store, INDEX_NAME);
	struct lg_feed_log log;
	bool replaced = lg_feed_log_create(&log, disk, new_path, cap, error) &&
			copy_records(store, &log, error) && lg_feed_log_sync(&log, error) &&
			lg_disk_discard(disk, index_path, error) &&
			disk->rename(disk, new_path, path, error) &&
			lg_disk_sync_name(disk, path, error);

	lg_feed_log_close(&log);
	free(new_path);
	free(path);
	free(index_path);
	return replaced;
}

bool lg_feed_store_compact(struct lg_feed_store *store, struct lg_error *error)
{
	return lg_feed_store_sync(store, error) && replace_log(store, &store->log.cap, error);
}

static bool take_lock(struct lg_feed_store *store, struct lg_error *error)
{
	char *path = path_of(store, LOCK_NAME);

	store->lock = store->disk->open(store->disk, path, LG_OPEN_UPDATE, error);
	free(path);
	if (store->lock == NULL)
		return false;
	if (store->disk->lock(store->lock, error))
		return true;
	return error->code == LG_ELOCKED &&
	       lg_fail(error, LG_ELOCKED, "%s: another process is writing to this feed",
		       store->path);
}

static bool open_log(struct lg_feed_store *store, struct lg_error *error)
{
	char *path = path_of(store, LOG_NAME);

	lg_feed_log_close(&store->log);

	bool opened = lg_feed_log_open(&store->log, store->disk, path, store->lock != NULL, error);

	free(path);
	return opened;
}

/* The directory is synced each time: whoever made the log may have died before doing so. */
static bool open_for_writing(struct lg_feed_store *store, const struct lg_feed_cap *cap,
			     struct lg_error *error)
{
	struct lg_disk *disk = store->disk;

	if (cap != NULL ? !disk->make_directory(disk, store->path, error) : !open_log(store, error))
		return false;
	if (!take_lock(store, error))
		return false;
	if (open_log(store, error))
		return disk->sync_directory(disk, store->path, error);
	return error->code == LG_EMISSING && cap != NULL && replace_log(store, cap, error) &&
	       open_log(store, error);
}

static bool check_cap(const struct lg_feed_store *store, const struct lg_feed_cap *cap,
		      struct lg_error *error)
{
	return cap == NULL || memcmp(cap, &store->log.cap, sizeof *cap) == 0 ||
	       lg_fail(error, LG_ECONFIG, "%s: wrong cap: this feed is of the network with cap %s",
		       store->path, LG_HEX(store->log.cap));
}

struct lg_feed_store *lg_feed_store_open(const struct lg_feed_store_setup *setup,
					 struct lg_error *error)
{
	struct lg_feed_store *store = LG_NEW(struct lg_feed_store);

	store->disk = setup->disk;
	store->path = lg_strdup(setup->path);
	store->pending_keys = setup->pending_keys != 0 ? setup->pending_keys : PENDING_KEYS;
	if ((setup->writable ? open_for_writing(store, setup->cap, error)
			     : open_log(store, error)) &&
	    check_cap(store, setup->cap, error) && load(store, setup->random, error))
		return store;
	lg_feed_store_close(store);
	return NULL;
}

void lg_feed_store_close(struct lg_feed_store *store)
{
	if (store == NULL)
		return;
	lg_feed_index_close(&store->index);
	lg_feed_log_close(&store->log);
	if (store->lock != NULL)
		store->disk->close(store->lock);
	free(store->path);
	free(store);
}
