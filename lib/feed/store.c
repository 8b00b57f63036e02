/*
 * A store is a log of records and an index into it. Every change is one appended record, and
 * opening replays the records that the index does not cover yet through the same code.
 */
#include "feed/store.h"

#include "base/memory.h"
#include "base/text.h"
#include "feed/index.h"
#include "feed/log.h"

/* Together these bound the index's memory, and how much of the log opening must read. */
#define PENDING_KEYS 65536
#define PENDING_BYTES (32 * LG_MIB)

struct lg_feed_store {
	struct lg_disk *disk;
	char *path, *log_path, *index_path, *lock_path;
	struct lg_file *lock; /* NULL for a reader */
	size_t pending_keys;
	struct lg_feed_log log;
	struct lg_feed_index index;

	struct lg_feed_checkpoint now; /* what the next flush of the index will record */
	struct lg_feed_summary summary;
	bool has_voucher;
	struct lg_same_as voucher;

	struct lg_error failure; /* its code is LG_OK while all is well */
};

static bool is_sound(const struct lg_feed_store *store)
{
	return store->failure.code == LG_OK;
}

bool lg_feed_store_check(const struct lg_feed_store *store, struct lg_error *error)
{
	if (!is_sound(store))
		*error = store->failure;
	return is_sound(store);
}

/* Records */

/* The offset of the newest record under the key, or 0. */
static uint64_t locate(struct lg_feed_store *store, enum lg_feed_index_kind kind,
		       struct lg_span key)
{
	uint64_t offset;

	if (!is_sound(store) ||
	    !lg_feed_index_get(&store->index, kind, key, &offset, &store->failure))
		return 0;
	/* A reader may find records that a writer has added since the reader opened the log. */
	return offset < store->log.end ? offset : 0;
}

static bool decode_entries(struct lg_feed_store *store, struct lg_span body,
			   struct lg_feed_entry *entries, size_t count)
{
	struct lg_cbor reader = lg_cbor_reader(body, NULL);

	for (size_t i = 0; i < count; i++)
		lg_feed_entry_read(&reader, &entries[i], NULL);
	return lg_cbor_finish(&reader) ||
	       lg_fail(&store->failure, LG_ECORRUPT, "%s: an entry is damaged", store->log_path);
}

/* Reads the `count` entries of the record at `offset`. False for offset 0. */
static bool entries_at(struct lg_feed_store *store, uint64_t offset, struct lg_feed_entry *entries,
		       size_t count)
{
	struct lg_feed_record record;

	return offset != 0 && lg_feed_log_read(&store->log, offset, &record, &store->failure) &&
	       decode_entries(store, record.body, entries, count);
}

static void note_entry(struct lg_feed_store *store, const struct lg_feed_entry *entry,
		       uint64_t offset)
{
	uint8_t key[sizeof entry->self.seqno];

	lg_store_be(key, sizeof key, entry->self.seqno);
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

/* For a blob, `body` may stop after the digest. */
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

bool lg_feed_store_salvage(struct lg_feed_store *store, struct lg_error *error)
{
	return lg_feed_log_salvage(&store->log, error);
}

static bool flush_if_due(struct lg_feed_store *store)
{
	return !is_flush_due(store) ||
	       (is_sound(store) &&
		lg_feed_index_flush(&store->index, &store->now, &store->failure));
}

/* Appends a record, and notes it in the index and the summary. */
static void append_record(struct lg_feed_store *store, enum lg_feed_record_kind kind,
			  struct lg_span first, struct lg_span second)
{
	uint64_t offset = store->log.end;

	if (!is_sound(store) ||
	    !lg_feed_log_append(&store->log, kind, first, second, &store->failure))
		return;
	note_record(store, kind, first, offset);
	store->now.covered = store->log.end;
	if (is_flush_due(store) && lg_feed_log_sync(&store->log, &store->failure))
		flush_if_due(store);
}

/* Reading */

const struct lg_feed_summary *lg_feed_store_summary(const struct lg_feed_store *store)
{
	return &store->summary;
}

static uint64_t locate_seqno(struct lg_feed_store *store, uint64_t seqno)
{
	uint8_t key[sizeof seqno];

	if (seqno == 0 || seqno > store->now.head)
		return 0;
	lg_store_be(key, sizeof key, seqno);
	return locate(store, LG_BY_SEQNO, LG_SPAN_OF(key));
}

bool lg_feed_store_get(struct lg_feed_store *store, uint64_t seqno, struct lg_feed_entry *entry)
{
	return entries_at(store, locate_seqno(store, seqno), entry, 1) &&
	       entry->self.seqno == seqno;
}

bool lg_feed_store_find(struct lg_feed_store *store, const struct lg_digest *id,
			struct lg_feed_entry *entry)
{
	uint64_t offset = locate(store, LG_BY_ID, LG_SPAN_OF(*id));

	return entries_at(store, offset, entry, 1) && lg_digest_equal(&entry->self.id, id);
}

/*
 * An entry is stored only if the one that it skips to is. So the first entry after a gap skips over
 * `from`, and since links never cross, it is in the pool of `from`.
 */
bool lg_feed_store_next(struct lg_feed_store *store, uint64_t from, struct lg_feed_entry *entry)
{
	struct lg_seqnos pool;

	if (from > store->now.head)
		return false;
	if (lg_feed_store_get(store, from, entry))
		return true;
	lg_lipmaa_pool(from, &pool);
	for (size_t i = 0; i < pool.count; i++)
		if (pool.at[i] > from && lg_feed_store_get(store, pool.at[i], entry))
			return true;
	return false;
}

uint64_t lg_feed_store_first_missing(struct lg_feed_store *store, uint64_t from)
{
	uint64_t seqno = LG_MAX(from, store->now.whole + 1);

	for (; locate_seqno(store, seqno) != 0; seqno++)
		if (seqno == store->now.whole + 1)
			store->now.whole++;
	return seqno;
}

void lg_feed_store_trail(struct lg_feed_store *store, struct lg_feed_trail *trail)
{
	struct lg_feed_entry entry;
	struct lg_seqnos path = { 0 };

	*trail = (struct lg_feed_trail){ 0 };
	if (store->now.head > 0)
		lg_lipmaa_path(store->now.head, 1, &path);
	for (size_t i = path.count; i > 0; i--) {
		if (lg_feed_store_get(store, path.at[i - 1], &entry))
			lg_feed_trail_extend(trail, &entry);
		else if (is_sound(store))
			lg_error_set(&store->failure, LG_EIO,
				     "%s lacks entry %" PRIu64 "; remove it, and it is made again",
				     store->index_path, path.at[i - 1]);
	}
}

const struct lg_same_as *lg_feed_store_voucher(struct lg_feed_store *store)
{
	struct lg_feed_entry first;
	struct lg_feed_content content;
	struct lg_owned_payload owned;

	if (!store->has_voucher && lg_feed_store_get(store, 1, &first)) {
		store->has_voucher =
			lg_feed_store_payload(store, &first, 0, &owned, &content) &&
			lg_same_as_proved(&first, &content, &store->summary.cap, &store->voucher);
		lg_owned_payload_free(&owned);
	}
	return store->has_voucher ? &store->voucher : NULL;
}

bool lg_feed_store_is_by(struct lg_feed_store *store, const struct lg_feed_key *key)
{
	const struct lg_same_as *voucher = lg_feed_store_voucher(store);

	return lg_feed_key_equal(&store->summary.author, key) ||
	       (voucher != NULL && lg_feed_key_equal(&voucher->key, key));
}

static enum lg_blob_state peek_blob(struct lg_feed_store *store, const struct lg_digest *digest,
				    uint64_t *offset, struct lg_feed_record *record)
{
	*offset = locate(store, LG_BY_BLOB, LG_SPAN_OF(*digest));
	if (*offset == 0 || !lg_feed_log_peek(&store->log, *offset, record, &store->failure))
		return LG_BLOB_ABSENT;
	return record->kind == LG_RECORD_BLOB ? LG_BLOB_HELD : LG_BLOB_REMOVED;
}

enum lg_blob_state lg_feed_store_blob(struct lg_feed_store *store, const struct lg_digest *digest,
				      uint64_t *size)
{
	struct lg_feed_record record;
	uint64_t offset;
	enum lg_blob_state state = peek_blob(store, digest, &offset, &record);

	if (size != NULL)
		*size = state == LG_BLOB_HELD ? record.body.len - sizeof *digest : 0;
	return state;
}

bool lg_feed_store_slice(struct lg_feed_store *store, const struct lg_digest *digest,
			 uint64_t offset, size_t max, struct lg_buf *out)
{
	struct lg_feed_record record;
	uint64_t record_offset;

	if (peek_blob(store, digest, &record_offset, &record) != LG_BLOB_HELD ||
	    offset >= record.body.len - sizeof *digest)
		return false;

	size_t len = LG_MIN(max, record.body.len - sizeof *digest - offset);

	return store->disk->read(store->log.file, record.body_offset + sizeof *digest + offset,
				 lg_buf_extend(out, len), len, &store->failure);
}

/*
 * Loads a blob into `out`, and returns its bytes or a NULL span. Bytes that match the hash but not
 * the size are the author's fault, and are not delivered.
 */
static struct lg_span load_blob(struct lg_feed_store *store, const struct lg_feed_blob *blob,
				struct lg_buf *out)
{
	struct lg_span digest = LG_SPAN_OF(blob->digest);
	uint64_t offset = locate(store, LG_BY_BLOB, digest);
	struct lg_feed_record record;

	if (offset == 0 || !lg_feed_log_read(&store->log, offset, &record, &store->failure) ||
	    record.kind != LG_RECORD_BLOB || memcmp(record.body.p, digest.p, digest.len) != 0 ||
	    record.body.len - digest.len != blob->size)
		return (struct lg_span){ 0 };
	/* Unlike lg_put, this gives even an empty blob an address, which tells it from none. */
	memcpy(lg_buf_extend(out, blob->size), record.body.p + digest.len, blob->size);
	return lg_buf_span(out);
}

bool lg_feed_store_payload(struct lg_feed_store *store, const struct lg_feed_entry *entry,
			   size_t attachment_bytes, struct lg_owned_payload *owned,
			   struct lg_feed_content *content)
{
	struct lg_feed_payload *payload = &owned->payload;

	*owned = (struct lg_owned_payload){ 0 };

	struct lg_span bytes = load_blob(store, &entry->content_hash, &owned->content);

	if (bytes.p == NULL || !lg_feed_content_decode(bytes, content, NULL))
		return false;
	payload->content = bytes;
	payload->attachment_count = attachment_bytes > 0 ? content->attachment_count : 0;
	for (size_t i = 0; i < payload->attachment_count; i++) {
		if (content->attachments[i].size > attachment_bytes)
			continue;
		payload->attachments[i] =
			load_blob(store, &content->attachments[i], &owned->attachments[i]);
		attachment_bytes -= payload->attachments[i].len;
	}
	return true;
}

/* Changing */

static const struct lg_span nothing;

bool lg_feed_store_wants(struct lg_feed_store *store, const struct lg_digest *digest,
			 enum lg_feed_source source)
{
	enum lg_blob_state state = lg_feed_store_blob(store, digest, NULL);

	return state == LG_BLOB_ABSENT || (state == LG_BLOB_REMOVED && source != LG_FROM_PEER);
}

void lg_feed_store_take_blob(struct lg_feed_store *store, const struct lg_digest *digest,
			     struct lg_span bytes, enum lg_feed_source source)
{
	if (lg_feed_store_wants(store, digest, source))
		append_record(store, LG_RECORD_BLOB, LG_SPAN_OF(*digest), bytes);
}

bool lg_feed_store_remove(struct lg_feed_store *store, const struct lg_digest *digest)
{
	enum lg_blob_state state = lg_feed_store_blob(store, digest, NULL);

	if (state != LG_BLOB_REMOVED)
		append_record(store, LG_RECORD_REMOVAL, LG_SPAN_OF(*digest), nothing);
	return state == LG_BLOB_HELD;
}

static void record_entries(struct lg_feed_store *store, enum lg_feed_record_kind kind,
			   const struct lg_feed_entry *first, const struct lg_feed_entry *second)
{
	struct lg_buf body = { 0 };

	lg_put_feed_entry(&body, first, NULL);
	if (second != NULL)
		lg_put_feed_entry(&body, second, NULL);
	append_record(store, kind, lg_buf_span(&body), nothing);
	lg_buf_free(&body);
}

/* Whether two entries prove a fork. They are stored if it is lower than any fork known so far. */
static bool check_pair(struct lg_feed_store *store, const struct lg_feed_entry *held,
		       const struct lg_feed_entry *entry)
{
	uint64_t fork = lg_feed_fork_between(held, entry);

	if (lg_feed_lower_fork(store->summary.fork, fork) != store->summary.fork)
		record_entries(store, LG_RECORD_FORK, held, entry);
	return fork != 0;
}

/*
 * Finds a held entry that gives the id of entry `seqno`: that entry, or else the next by its
 * backlink. No other can, because skip links lead only to entries that are held.
 */
static bool find_witness(struct lg_feed_store *store, uint64_t seqno, struct lg_feed_entry *witness)
{
	return seqno != 0 && (lg_feed_store_get(store, seqno, witness) ||
			      lg_feed_store_get(store, seqno + 1, witness));
}

/* Compares an authentic entry with every link that is held, and with the end of the feed. */
static bool exposes_fork(struct lg_feed_store *store, const struct lg_feed_entry *entry)
{
	const uint64_t named[] = { entry->lipmaalink.seqno, entry->backlink.seqno,
				   entry->self.seqno };
	struct lg_feed_summary before = store->summary;
	struct lg_feed_entry witness;
	bool exposes = check_pair(store, &before.head, entry);

	for (size_t i = 0; i < LG_COUNT(named); i++)
		if (find_witness(store, named[i], &witness))
			exposes |= check_pair(store, &witness, entry);
	for (size_t i = 0; before.fork != 0 && i < LG_COUNT(before.proof); i++)
		exposes |= check_pair(store, &before.proof[i], entry);
	return exposes;
}

static bool check_author(const struct lg_feed_store *store, const struct lg_feed_entry *entry,
			 struct lg_error *error)
{
	const struct lg_feed_key *author = &store->summary.author;

	return author->kind == 0 || lg_feed_key_equal(author, &entry->author) ||
	       lg_fail(error, LG_EINVALID, "wrong author: it is by %s, and the feed is by %s",
		       lg_feed_key_text(&entry->author).text, lg_feed_key_text(author).text);
}

bool lg_feed_store_take_proof(struct lg_feed_store *store, const struct lg_feed_entry proof[2],
			      struct lg_error *error)
{
	if (lg_feed_fork_between(&proof[0], &proof[1]) == 0)
		return lg_fail(error, LG_EINVALID, "its two entries prove no fork");
	for (size_t i = 0; i < 2; i++)
		if (!check_author(store, &proof[i], error) ||
		    !lg_feed_entry_verify(&proof[i], &store->summary.cap, error))
			return false;
	check_pair(store, &proof[0], &proof[1]);
	exposes_fork(store, &proof[0]);
	exposes_fork(store, &proof[1]);
	return true;
}

static enum lg_entry_verdict judge_new(struct lg_feed_store *store,
				       const struct lg_feed_entry *entry,
				       enum lg_feed_source source, struct lg_error *error)
{
	uint64_t target = lg_feed_entry_skip_link(entry)->seqno;
	struct lg_feed_entry held;

	if (!check_author(store, entry, error) ||
	    (source != LG_FROM_AUTHOR && !lg_feed_entry_verify(entry, &store->summary.cap, error)))
		return LG_ENTRY_REFUSED;
	if (exposes_fork(store, entry) ||
	    (store->summary.fork != 0 && entry->self.seqno >= store->summary.fork)) {
		lg_error_set(error, LG_EINVALID, "the feed forks at entry %" PRIu64,
			     store->summary.fork);
		return LG_ENTRY_DISPUTED;
	}
	if (target != 0 && !lg_feed_store_get(store, target, &held)) {
		lg_error_set(error, LG_EINVALID, "it links to entry %" PRIu64 ", which is missing",
			     target);
		return LG_ENTRY_UNLINKED;
	}
	return LG_ENTRY_NEW;
}

static void take_payload(struct lg_feed_store *store, const struct lg_feed_entry *entry,
			 const struct lg_feed_payload *payload,
			 const struct lg_feed_content *content, enum lg_feed_source source)
{
	lg_feed_store_take_blob(store, &entry->content_hash.digest, payload->content, source);
	if (payload->attachment_count == 0 ||
	    lg_feed_store_blob(store, &entry->content_hash.digest, NULL) != LG_BLOB_HELD)
		return;
	for (size_t i = 0; i < payload->attachment_count; i++)
		if (payload->attachments[i].p != NULL)
			lg_feed_store_take_blob(store, &content->attachments[i].digest,
						payload->attachments[i], source);
}

enum lg_entry_verdict lg_feed_store_take(struct lg_feed_store *store,
					 const struct lg_feed_entry *entry,
					 const struct lg_feed_payload *payload,
					 enum lg_feed_source source, struct lg_error *error)
{
	struct lg_feed_payload checked = *payload;
	struct lg_feed_content content;
	struct lg_feed_entry held;
	enum lg_payload_verdict verdict = lg_feed_payload_check(entry, &checked, &content, error);

	if (verdict == LG_PAYLOAD_FORGED)
		return LG_ENTRY_REFUSED;

	bool is_known = lg_feed_store_get(store, entry->self.seqno, &held) &&
			lg_feed_link_equal(&held.self, &entry->self);
	enum lg_entry_verdict entry_verdict =
		is_known ? LG_ENTRY_KNOWN : judge_new(store, entry, source, error);

	/* The payload goes first, so that a crash never leaves an author's entry without it. */
	if (verdict == LG_PAYLOAD_GOOD &&
	    (entry_verdict == LG_ENTRY_NEW || entry_verdict == LG_ENTRY_KNOWN))
		take_payload(store, entry, &checked, &content, source);
	if (entry_verdict == LG_ENTRY_NEW)
		record_entries(store, LG_RECORD_ENTRY, entry, NULL);
	return entry_verdict;
}

bool lg_feed_store_write(struct lg_feed_store *store, struct lg_feed_writer *writer,
			 struct lg_feed_draft *draft, struct lg_error *error)
{
	struct lg_owned_payload owned;
	struct lg_feed_entry entry;
	bool is_new = lg_feed_writer_compose(writer, draft, &entry, &owned, error) &&
		      lg_feed_store_take(store, &entry, &owned.payload, LG_FROM_AUTHOR, error) ==
			      LG_ENTRY_NEW;

	lg_owned_payload_free(&owned);
	return is_new;
}

/* Opening and compacting */

static bool read_checkpoint(struct lg_feed_store *store)
{
	store->now = store->index.checkpoint;
	if (entries_at(store, store->now.fork_offset, store->summary.proof, 2))
		note_proof(store, store->now.fork_offset);
	if (store->now.head == 0)
		return is_sound(store);
	if (!lg_feed_store_get(store, store->now.head, &store->summary.head))
		return lg_fail(&store->failure, LG_EIO,
			       "%s does not fit its log; remove it, and it is made again",
			       store->index_path);
	store->summary.author = store->summary.head.author;
	return is_sound(store);
}

static void read_rest_of_log(struct lg_feed_store *store)
{
	struct lg_feed_record record;

	while (store->now.covered < store->log.end && is_sound(store) &&
	       lg_feed_log_read(&store->log, store->now.covered, &record, &store->failure)) {
		note_record(store, record.kind, record.body, store->now.covered);
		store->now.covered = record.next_offset;
		if (store->lock != NULL)
			flush_if_due(store);
	}
}

static bool load(struct lg_feed_store *store, lg_random_fill *random, struct lg_error *error)
{
	store->summary.cap = store->log.cap;
	if (!lg_feed_log_recover(&store->log, error) ||
	    !lg_feed_index_open(&store->index, store->disk, store->index_path, store->lock != NULL,
				store->log.end, random, error))
		return false;
	if (read_checkpoint(store))
		read_rest_of_log(store);
	return lg_feed_store_check(store, error);
}

/* Copies all records but the blobs that a later record has replaced or removed. */
static bool copy_records(struct lg_feed_store *store, struct lg_feed_log *to,
			 struct lg_error *error)
{
	struct lg_feed_record record;

	for (uint64_t at = LG_FEED_LOG_START; at < store->log.end; at = record.next_offset) {
		if (!lg_feed_log_read(&store->log, at, &record, error))
			return false;

		struct lg_span digest = { record.body.p, sizeof(struct lg_digest) };

		if (record.kind == LG_RECORD_BLOB && locate(store, LG_BY_BLOB, digest) > at)
			continue;
		if (!lg_feed_log_append(to, record.kind, record.body, (struct lg_span){ 0 }, error))
			return false;
	}
	return lg_feed_store_check(store, error);
}

/* Writes the log anew. The index is dropped first, since its offsets are those of the old log. */
static bool replace_log(struct lg_feed_store *store, const struct lg_feed_cap *cap,
			struct lg_error *error)
{
	struct lg_disk *disk = store->disk;
	char *path = disk->resolve(disk, store->log_path, error);

	if (path == NULL)
		return false;
	char *new_path = lg_format("%s.new", path);
	struct lg_feed_log log;
	bool replaced = lg_feed_log_create(&log, disk, new_path, cap, error) &&
			copy_records(store, &log, error) && lg_feed_log_sync(&log, error) &&
			lg_disk_discard(disk, store->index_path, error) &&
			disk->rename(disk, new_path, path, error) &&
			lg_disk_sync_name(disk, path, error);

	lg_feed_log_close(&log);
	free(new_path);
	free(path);
	return replaced;
}

bool lg_feed_store_compact(struct lg_feed_store *store, struct lg_error *error)
{
	return lg_feed_store_sync(store, error) && replace_log(store, &store->log.cap, error);
}

static bool take_lock(struct lg_feed_store *store, struct lg_error *error)
{
	store->lock = store->disk->open(store->disk, store->lock_path, LG_OPEN_UPDATE, error);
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
	lg_feed_log_close(&store->log);
	return lg_feed_log_open(&store->log, store->disk, store->log_path, store->lock != NULL,
				error);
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
	store->log_path = lg_format("%s/feed.log", setup->path);
	store->index_path = lg_format("%s/feed.index", setup->path);
	store->lock_path = lg_format("%s/feed.lock", setup->path);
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
	free(store->log_path);
	free(store->index_path);
	free(store->lock_path);
	free(store);
}
