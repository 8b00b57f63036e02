#include "index/checkpoint.h"

#include "index/database.h"

/* SQLite holds a value in memory as a whole, so the state is stored in parts. */
#define PART_SIZE (256 * LG_KIB)

int64_t lg_checkpoint_find(const struct lg_directory *directory, int64_t max_height,
			   struct lg_buf *state)
{
	struct lg_error ignored;
	sqlite3 *database = lg_database_open(directory, LG_DATABASE_READ, &ignored);
	int64_t height = 0;

	if (database == NULL)
		return 0;
	sqlite3_stmt *query = lg_database_prepare(
		database, "SELECT height, bytes FROM checkpoint WHERE height <= ? ORDER BY part",
		&max_height, 1, &ignored);

	while (sqlite3_step(query) == SQLITE_ROW) {
		const void *bytes = sqlite3_column_blob(query, 1);

		height = sqlite3_column_int64(query, 0);
		lg_put(state, bytes, (size_t)sqlite3_column_bytes(query, 1));
	}
	if (!lg_database_finish(query, &ignored))
		height = 0;
	sqlite3_close(database);
	return height;
}

static bool insert_parts(sqlite3 *database, int64_t height, struct lg_span state,
			 struct lg_error *error)
{
	sqlite3_stmt *insert = lg_database_prepare(
		database, "INSERT INTO checkpoint (height, bytes) VALUES (?, ?)", &height, 1,
		error);

	while (insert != NULL && state.len > 0) {
		size_t len = LG_MIN(state.len, PART_SIZE);

		sqlite3_bind_blob(insert, 2, state.p, (int)len, SQLITE_STATIC);
		if (sqlite3_step(insert) != SQLITE_DONE)
			break;
		sqlite3_reset(insert);
		state = lg_span_after(state, len);
	}
	return lg_database_finish(insert, error);
}

bool lg_checkpoint_save(const struct lg_directory *directory, int64_t height, struct lg_span state,
			struct lg_error *error)
{
	sqlite3 *database = lg_database_open(directory, LG_DATABASE_WRITE, error);

	if (database == NULL)
		return false;
	bool inserted =
		lg_database_run(database, "BEGIN IMMEDIATE; DELETE FROM checkpoint", error) &&
		insert_parts(database, height, state, error);
	bool saved = lg_database_conclude(database, inserted, error);

	sqlite3_close(database);
	return saved;
}
