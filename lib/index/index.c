#include "index/index.h"

#include "base/memory.h"
#include "chain/txroot.h"
#include "index/database.h"
#include "os/thread.h"

/* Bounds the memory of a batch to about 13 MiB. */
#define BATCH_SIGNATURES 131072
#define STEPS_BETWEEN_INTERRUPTS 100000

struct lg_index {
	const struct lg_directory *directory;
	const struct lg_block_log *blocks;
	struct lg_log *log;

	/* For the thread that advances the index. */
	sqlite3 *writer; /* NULL until the file has been checked */
	uint64_t checksum;

	_Atomic bool interrupted;
	_Atomic bool damaged; /* as a lookup found */

	struct lg_mutex mutex; /* held for each lookup, and to change what follows */
	sqlite3 *reader;
	struct lg_index_secret secret;
	_Atomic int64_t height; /* 0 while there is no reader */
};

/* Keeping it in step with the log */

/* The one row of the table "reach". */
struct reach {
	int64_t height;
	uint64_t checksum;
	struct lg_hash block_hash;
	struct lg_index_secret secret;
};

struct lg_index *lg_index_new(const struct lg_directory *directory,
			      const struct lg_block_log *blocks, struct lg_log *log)
{
	struct lg_index *index = LG_NEW(struct lg_index);

	index->directory = directory;
	index->blocks = blocks;
	index->log = log;
	lg_mutex_init(&index->mutex);
	return index;
}

static void close_file(struct lg_index *index)
{
	lg_mutex_lock(&index->mutex);
	sqlite3_close(index->reader);
	index->reader = NULL;
	index->height = 0;
	lg_mutex_unlock(&index->mutex);
	sqlite3_close(index->writer);
	index->writer = NULL;
}

void lg_index_free(struct lg_index *index)
{
	if (index == NULL)
		return;
	close_file(index);
	lg_mutex_free(&index->mutex);
	free(index);
}

void lg_index_interrupt(struct lg_index *index)
{
	index->interrupted = true;
}

static int is_interrupted(void *index)
{
	return ((struct lg_index *)index)->interrupted;
}

static bool read_blob(sqlite3_stmt *query, int column, void *out, size_t len)
{
	const void *bytes = sqlite3_column_blob(query, column);

	if ((size_t)sqlite3_column_bytes(query, column) != len)
		return false;
	memcpy(out, bytes, len);
	return true;
}

static bool read_reach(sqlite3 *database, struct reach *reach, struct lg_error *error)
{
	sqlite3_stmt *query = lg_database_prepare(database, "SELECT * FROM reach", NULL, 0, error);
	bool whole = sqlite3_step(query) == SQLITE_ROW &&
		     read_blob(query, 2, &reach->block_hash, sizeof reach->block_hash) &&
		     read_blob(query, 3, &reach->secret, sizeof reach->secret);

	if (whole) {
		reach->height = sqlite3_column_int64(query, 0);
		reach->checksum = (uint64_t)sqlite3_column_int64(query, 1);
	}
	return lg_database_finish(query, error) &&
	       (whole || lg_fail(error, LG_ECORRUPT, LG_INDEX_FILE ": its height is lost"));
}

/* A changed secret would make every account look unknown, so the checksum covers it too. */
static uint64_t seal_of(const struct lg_index_secret *secret, uint64_t rows_checksum)
{
	if (rows_checksum == 0)
		return 0;
	return rows_checksum ^ (uint64_t)lg_index_address_key(secret, &(struct lg_address){ 0 });
}

static bool follows_log(const struct lg_index *index, const struct reach *reach)
{
	struct lg_buf storage = { 0 };
	struct lg_error ignored;
	struct lg_block block;
	bool follows = reach->height == 0 || (lg_block_log_load(index->blocks, reach->height,
								&storage, &block, &ignored) &&
					      lg_hash_equal(&block.hash, &reach->block_hash));

	lg_buf_free(&storage);
	return follows;
}

static bool check_file(struct lg_index *index, struct reach *reach, struct lg_error *error)
{
	if (!lg_database_has_our_rows(index->writer, error) ||
	    !read_reach(index->writer, reach, error))
		return false;
	if (!follows_log(index, reach))
		return lg_fail(error, LG_ECORRUPT, LG_INDEX_FILE ": it is of another block log");
	sqlite3_progress_handler(index->writer, STEPS_BETWEEN_INTERRUPTS, is_interrupted, index);
	if (!lg_index_rows_checksum(index->writer, &index->checksum, error))
		return false;
	sqlite3_progress_handler(index->writer, 0, NULL, NULL);
	return (seal_of(&reach->secret, index->checksum) == reach->checksum &&
		(reach->height > 0 || index->checksum == 0)) ||
	       lg_fail(error, LG_ECORRUPT, LG_INDEX_FILE ": its rows fail their checksum");
}

static bool open_file(struct lg_index *index, struct lg_error *error)
{
	sqlite3 *reader = NULL;
	struct reach reach;

	index->writer = lg_database_open(index->directory, LG_DATABASE_WRITE, error);
	if (index->writer != NULL && check_file(index, &reach, error))
		reader = lg_database_open(index->directory, LG_DATABASE_READ, error);
	if (reader == NULL) {
		close_file(index);
		return false;
	}
	lg_mutex_lock(&index->mutex);
	index->reader = reader;
	index->secret = reach.secret;
	index->height = reach.height;
	lg_mutex_unlock(&index->mutex);
	return true;
}

static bool store_batch(struct lg_index *index, struct lg_index_batch *batch,
			const struct lg_block *last, struct lg_error *error)
{
	sqlite3 *writer = index->writer;
	sqlite3_stmt *update = NULL;
	uint64_t checksum = index->checksum;

	if (!lg_database_run(writer, "BEGIN IMMEDIATE", error))
		return false;
	if (lg_index_batch_store(batch, writer, &checksum, error)) {
		int64_t numbers[] = { last->header.height,
				      (int64_t)seal_of(&index->secret, checksum) };

		update = lg_database_prepare(
			writer, "UPDATE reach SET height = ?, checksum = ?, block_hash = ?",
			numbers, LG_COUNT(numbers), error);
		sqlite3_bind_blob(update, 3, &last->hash, sizeof last->hash, SQLITE_STATIC);
		sqlite3_step(update);
	}
	if (!lg_database_conclude(writer, lg_database_finish(update, error), error))
		return false;
	index->checksum = checksum;
	index->height = last->header.height;
	return true;
}

static bool load_block(const struct lg_index *index, int64_t height, struct lg_buf *storage,
		       struct lg_block *block, struct lg_error *error)
{
	if (lg_block_log_load(index->blocks, height, storage, block, error))
		return true;
	error->code = LG_EIO; /* the log's fault: a new index would fare no better */
	return false;
}

static bool index_next_blocks(struct lg_index *index, struct lg_index_step *step,
			      struct lg_error *error)
{
	int64_t height = index->height, durable = lg_block_log_durable_height(index->blocks);
	struct lg_index_batch batch = { 0 };
	struct lg_buf storage = { 0 };
	struct lg_block block = { 0 };
	bool sound = true;

	if (height == durable)
		return true;
	if (height > 0 && (sound = load_block(index, height, &storage, &block, error)))
		batch.fees = lg_block_fees(&block);
	while (sound && height < durable && step->signatures < BATCH_SIGNATURES) {
		sound = load_block(index, ++height, &storage, &block, error);
		if (sound) {
			lg_index_batch_add(&batch, &index->secret, &block);
			step->signatures += (uint64_t)block.tx_count + block.certificate.count;
		}
	}
	sound = sound && store_batch(index, &batch, &block, error);
	step->has_more = height < durable;
	lg_index_batch_free(&batch);
	lg_buf_free(&storage);
	return sound;
}

static bool advance(struct lg_index *index, struct lg_index_step *step, struct lg_error *error)
{
	*step = (struct lg_index_step){ 0 };
	if (atomic_exchange(&index->damaged, false))
		return lg_fail(error, LG_ECORRUPT, LG_INDEX_FILE ": a lookup met damage");
	return (index->writer != NULL || open_file(index, error)) &&
	       index_next_blocks(index, step, error);
}

bool lg_index_advance(struct lg_index *index, struct lg_index_step *step, struct lg_error *error)
{
	if (advance(index, step, error))
		return true;
	if (error->code != LG_ECORRUPT)
		return false;
	lg_log(index->log, LG_WARN, "%s; rebuilding it from the block log", error->text);
	close_file(index);
	if (!lg_database_delete(index->directory, error) || !advance(index, step, error))
		return false;
	step->began_afresh = true;
	return true;
}

int64_t lg_index_height(const struct lg_index *index)
{
	return index->height;
}

const struct lg_block_log *lg_index_blocks(const struct lg_index *index)
{
	return index->blocks;
}

bool lg_index_fail_behind(const struct lg_index *index, struct lg_error *error)
{
	return lg_fail(error, LG_EMISSING,
		       "the index is catching up, and has reached height %" PRId64, index->height);
}

bool lg_index_scan(struct lg_index *index, enum lg_index_table table,
		   const struct lg_address *address, struct lg_index_scan *scan,
		   struct lg_error *error)
{
	if (scan->first > scan->last)
		return true;
	lg_mutex_lock(&index->mutex);
	bool sound = scan->last <= index->height
			     ? lg_database_scan(index->reader, table,
						lg_index_address_key(&index->secret, address), scan,
						error)
			     : lg_index_fail_behind(index, error);

	if (!sound && error->code == LG_ECORRUPT)
		index->damaged = true;
	lg_mutex_unlock(&index->mutex);
	return sound;
}

/* A lookup reads the blocks not yet indexed, newest first, and then those that rows name. */

struct search {
	struct lg_index *index;
	/* Looks through one block, and sets `done` if it need see no other. */
	void (*visit)(struct search *search, const struct lg_block *block);
	/* Visits the blocks up to `height` that the rows point to. */
	bool (*follow_rows)(struct search *search, int64_t height, struct lg_error *error);
	bool done;
	struct lg_buf storage;

	const struct lg_hash *id;
	struct lg_address sender;
	int64_t nonce;
	size_t count, missing; /* of the nonces from that one on */
	struct lg_committed *found;
	struct lg_history *history;
};

static bool visit_height(struct search *search, int64_t height, struct lg_error *error)
{
	struct lg_block block;

	if (!load_block(search->index, height, &search->storage, &block, error))
		return false;
	search->visit(search, &block);
	return true;
}

/* `sql` takes a key, the last height and perhaps the first, and yields heights. */
static bool visit_rows(struct search *search, const char *sql, int64_t key, int64_t first,
		       int64_t last, struct lg_error *error)
{
	sqlite3_stmt *query =
		lg_database_prepare(search->index->reader, sql, (int64_t[]){ key, last, first },
				    first > 0 ? 3 : 2, error);
	bool sound = true;

	while (sound && !search->done && sqlite3_step(query) == SQLITE_ROW)
		sound = visit_height(search, sqlite3_column_int64(query, 0), error);
	return lg_database_finish(query, error) && sound;
}

static bool visit_blocks(struct search *search, int64_t height, struct lg_error *error)
{
	int64_t indexed = search->index->height;

	for (size_t bytes = 0; height > indexed && !search->done; height--) {
		if (bytes > LG_UNINDEXED_MAX_BYTES)
			return lg_index_fail_behind(search->index, error);
		if (!visit_height(search, height, error))
			return false;
		bytes += search->storage.len;
	}
	return search->done || height == 0 || search->follow_rows(search, height, error);
}

static bool run_search(struct search *search, int64_t height, struct lg_error *error)
{
	struct lg_index *index = search->index;

	lg_mutex_lock(&index->mutex);
	bool sound = visit_blocks(search, height, error);

	if (!sound && error->code == LG_ECORRUPT)
		index->damaged = true;
	lg_mutex_unlock(&index->mutex);
	lg_buf_free(&search->storage);
	return sound;
}

static bool fail_not_durable(struct lg_error *error)
{
	return lg_fail(error, LG_EMISSING, "the newest blocks are still being stored");
}

static enum lg_lookup_result find_one(struct search *search, int64_t tip, struct lg_error *error)
{
	int64_t durable = lg_block_log_durable_height(search->index->blocks);

	if (!run_search(search, LG_MIN(tip, durable), error))
		return LG_LOOKUP_UNAVAILABLE;
	if (search->done)
		return LG_LOOKUP_FOUND;
	return tip <= durable || fail_not_durable(error) ? LG_LOOKUP_ABSENT : LG_LOOKUP_UNAVAILABLE;
}

static struct lg_committed committed(const struct lg_block *block, size_t position,
				     const struct lg_tx *tx)
{
	return (struct lg_committed){
		{ block->header.height, (uint16_t)position }, block->header.time, lg_tx_id(tx), *tx
	};
}

/* By id */

static void visit_for_id(struct search *search, const struct lg_block *block)
{
	struct lg_hash ids[LG_BLOCK_MAX_TXS];
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	lg_block_tx_ids(block, ids);
	for (size_t i = 0; !search->done && lg_tx_next(&txs, &tx).len > 0; i++) {
		search->done = lg_hash_equal(&ids[i], search->id);
		if (search->done)
			*search->found = committed(block, i, &tx);
	}
}

static bool follow_id(struct search *search, int64_t height, struct lg_error *error)
{
	return visit_rows(search, "SELECT height FROM ids WHERE key = ? AND height <= ?",
			  lg_index_id_key(search->id), 0, height, error);
}

enum lg_lookup_result lg_index_find(struct lg_index *index, const struct lg_hash *id, int64_t tip,
				    struct lg_committed *found, struct lg_error *error)
{
	struct search search = { index, visit_for_id, follow_id, .id = id, .found = found };

	return find_one(&search, tip, error);
}

/* By sender and nonce */

static void visit_for_nonces(struct search *search, const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	for (size_t i = 0; !search->done && lg_tx_next(&txs, &tx).len > 0; i++) {
		if (tx.kind != LG_TX_TRANSFER || tx.transfer.nonce < search->nonce ||
		    (uint64_t)(tx.transfer.nonce - search->nonce) >= search->count ||
		    !lg_key_equal(&tx.transfer.sender, &search->sender.body))
			continue;
		search->found[tx.transfer.nonce - search->nonce] = committed(block, i, &tx);
		search->done = --search->missing == 0;
	}
}

/* A sender's nonces rise with the height, so halving finds the first block that reaches ours. */
static bool follow_nonces(struct search *search, int64_t height, struct lg_error *error)
{
	int64_t key = lg_index_address_key(&search->index->secret, &search->sender);
	int64_t low = 1, high = height, reaching = 0;
	sqlite3_stmt *query = lg_database_prepare(
		search->index->reader,
		"SELECT height, nonce FROM sent WHERE key = ? AND height BETWEEN ? AND ? LIMIT 1",
		&key, 1, error);

	while (query != NULL && low <= high) {
		int64_t middle = low + (high - low) / 2;

		sqlite3_bind_int64(query, 2, middle);
		sqlite3_bind_int64(query, 3, high);
		int result = sqlite3_step(query);

		if (result != SQLITE_ROW && result != SQLITE_DONE)
			break;
		if (result == SQLITE_ROW && sqlite3_column_int64(query, 1) < search->nonce) {
			low = LG_MAX(middle, sqlite3_column_int64(query, 0)) + 1;
		} else {
			reaching = result == SQLITE_ROW ? sqlite3_column_int64(query, 0) : reaching;
			high = middle - 1;
		}
		sqlite3_reset(query);
	}
	return lg_database_finish(query, error) &&
	       (reaching == 0 ||
		visit_rows(search,
			   "SELECT height FROM sent WHERE key = ? AND height <= ? AND height >= ? "
			   "ORDER BY height",
			   key, reaching, height, error));
}

enum lg_lookup_result lg_index_find_transfers(struct lg_index *index, const struct lg_key *sender,
					      int64_t nonce, size_t count, int64_t tip,
					      struct lg_committed *found, struct lg_error *error)
{
	struct search search = { index,
				 visit_for_nonces,
				 follow_nonces,
				 .sender = lg_account_address(sender),
				 .nonce = nonce,
				 .count = count,
				 .missing = count,
				 .found = found };

	return count > 0 ? find_one(&search, tip, error) : LG_LOOKUP_FOUND;
}

/* By address */

static bool names(const struct lg_tx *tx, const struct lg_address *address)
{
	struct lg_address addresses[2];

	for (size_t i = lg_tx_addresses(tx, addresses); i > 0; i--)
		if (lg_address_compare(&addresses[i - 1], address) == 0)
			return true;
	return false;
}

static void visit_for_history(struct search *search, const struct lg_block *block)
{
	struct lg_history *history = search->history;
	struct lg_span txs = block->txs, each[LG_BLOCK_MAX_TXS];
	size_t count = block->tx_count;
	struct lg_tx tx;

	if (block->header.height == history->before.height)
		count = LG_MIN(count, history->before.position);
	for (size_t i = 0; i < count; i++)
		each[i] = lg_tx_next(&txs, NULL);
	while (count-- > 0 && !search->done) {
		lg_tx_next(&each[count], &tx);
		if (!names(&tx, &history->address))
			continue;
		search->done = history->count == history->max;
		if (!search->done)
			history->entries[history->count++] = committed(block, count, &tx);
	}
}

static bool follow_history(struct search *search, int64_t height, struct lg_error *error)
{
	return visit_rows(search,
			  "SELECT height FROM named WHERE key = ?1 AND height <= ?2 UNION "
			  "SELECT height FROM sent WHERE key = ?1 AND height <= ?2 ORDER BY 1 DESC",
			  lg_index_address_key(&search->index->secret, &search->history->address),
			  0, height, error);
}

bool lg_index_history(struct lg_index *index, struct lg_history *history, int64_t tip,
		      struct lg_error *error)
{
	struct search search = { index, visit_for_history, follow_history, .history = history };
	int64_t height = history->before.height > 0 ? LG_MIN(tip, history->before.height) : tip;

	history->count = 0;
	if (height > lg_block_log_durable_height(index->blocks))
		return fail_not_durable(error);
	bool sound = run_search(&search, height, error);

	history->has_more = search.done;
	return sound;
}
