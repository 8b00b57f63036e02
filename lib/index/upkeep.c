#include "index/upkeep.h"

#include "base/memory.h"
#include "index/state.h"

/* Bounds the memory of a batch to about 10 MiB. */
#define BATCH_SIGNATURES 131072
#define STEPS_BETWEEN_INTERRUPTS 100000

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
	if (!read_reach(index->writer, reach, error))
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

static bool index_stretch(struct lg_index *index, struct lg_index_step *step,
			  struct lg_error *error)
{
	int64_t height = index->height, durable = lg_block_log_durable_height(index->blocks);
	struct lg_index_batch batch = { 0 };
	struct lg_buf storage = { 0 };
	struct lg_block block;
	bool sound = true;

	if (height == durable)
		return true;
	do {
		sound = lg_block_log_load(index->blocks, ++height, &storage, &block, error);
		if (sound) {
			lg_index_batch_add(&batch, &index->secret, &block);
			step->signatures += (uint64_t)block.tx_count + block.certificate.count;
		} else {
			error->code = LG_EIO; /* a new index would fare no better */
		}
	} while (sound && height < durable && step->signatures < BATCH_SIGNATURES);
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
	       index_stretch(index, step, error);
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
