/* A lookup reads the blocks not yet indexed, newest first, and then those that rows name. */
#include "chain/txroot.h"
#include "index/index.h"
#include "index/state.h"

/* A lookup that would have to read more than this beyond the index is put off. */
#define UNINDEXED_MOST_BYTES (32 * LG_MIB)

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
	struct lg_committed *found;
	struct lg_history *history;
};

static bool visit_height(struct search *search, int64_t height, struct lg_error *error)
{
	struct lg_block block;

	if (!lg_block_log_load(search->index->blocks, height, &search->storage, &block, error)) {
		error->code = LG_EIO; /* the log's fault, not the index's */
		return false;
	}
	search->visit(search, &block);
	return true;
}

/* `sql` takes a key and a height, and yields heights. */
static bool visit_rows(struct search *search, const char *sql, int64_t key, int64_t height,
		       struct lg_error *error)
{
	sqlite3_stmt *query = lg_database_prepare(search->index->reader, sql,
						  (int64_t[]){ key, height }, 2, error);
	bool sound = true;

	while (sound && !search->done && sqlite3_step(query) == SQLITE_ROW)
		sound = visit_height(search, sqlite3_column_int64(query, 0), error);
	return lg_database_finish(query, error) && sound;
}

static bool visit_blocks(struct search *search, int64_t height, struct lg_error *error)
{
	int64_t indexed = search->index->height;

	for (size_t bytes = 0; height > indexed && !search->done; height--) {
		if (bytes > UNINDEXED_MOST_BYTES)
			return lg_fail(error, LG_EMISSING,
				       "the index is catching up, and has reached height %" PRId64,
				       indexed);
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
			  lg_index_id_key(search->id), height, error);
}

enum lg_lookup_result lg_index_find(struct lg_index *index, const struct lg_hash *id, int64_t tip,
				    struct lg_committed *found, struct lg_error *error)
{
	struct search search = { index, visit_for_id, follow_id, .id = id, .found = found };

	return find_one(&search, tip, error);
}

/* By sender and nonce */

static void visit_for_nonce(struct search *search, const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	for (size_t i = 0; !search->done && lg_tx_next(&txs, &tx).len > 0; i++) {
		search->done = tx.kind == LG_TX_TRANSFER && tx.transfer.nonce == search->nonce &&
			       lg_key_equal(&tx.transfer.sender, &search->sender.body);
		if (search->done)
			*search->found = committed(block, i, &tx);
	}
}

/* A sender's nonces rise with the height, so halving finds the first block that reaches ours. */
static bool follow_nonce(struct search *search, int64_t height, struct lg_error *error)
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
	       (reaching == 0 || visit_height(search, reaching, error));
}

enum lg_lookup_result lg_index_find_transfer(struct lg_index *index, const struct lg_key *sender,
					     int64_t nonce, int64_t tip, struct lg_committed *found,
					     struct lg_error *error)
{
	struct search search = { index,		 visit_for_nonce,
				 follow_nonce,	 .sender = lg_account_address(sender),
				 .nonce = nonce, .found = found };

	return find_one(&search, tip, error);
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
		search->done = history->count == history->most;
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
			  height, error);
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
