#include "index/database.h"

#include "base/memory.h"
#include "index/index.h"

/* Raise it with any change to the tables, and the next start rebuilds them. */
#define VERSION 1
#define BUSY_MS 2000

#define SPELLED(number) #number
#define TEXT_OF(number) SPELLED(number)

static const char schema[] =
	"BEGIN;"
	"CREATE TABLE reach (height INTEGER, checksum INTEGER, block_hash BLOB, secret BLOB);"
	"CREATE TABLE ids (key INTEGER, height INTEGER, PRIMARY KEY (key, height)) WITHOUT ROWID;"
	"CREATE TABLE named (key INTEGER, height INTEGER, PRIMARY KEY (key, height)) WITHOUT ROWID;"
	"CREATE TABLE sent (key INTEGER, height INTEGER, nonce INTEGER, PRIMARY KEY (key, height))"
	"  WITHOUT ROWID;"
	"CREATE TABLE checkpoint (part INTEGER PRIMARY KEY, height INTEGER, bytes BLOB);"
	"INSERT INTO reach VALUES (0, 0, zeroblob(64), randomblob(16));"
	"PRAGMA user_version = " TEXT_OF(VERSION) ";"
						  "COMMIT";

/* A power cut may lose the last commits, which are then made again from the log. */
static const char writer_settings[] = "PRAGMA journal_mode = WAL;"
				      "PRAGMA synchronous = NORMAL;"
				      "PRAGMA secure_delete = OFF;"
				      "PRAGMA wal_autocheckpoint = 8192;"
				      "PRAGMA journal_size_limit = 67108864";

bool lg_database_failed(sqlite3 *database, struct lg_error *error)
{
	enum lg_err code = LG_EIO;

	switch (sqlite3_errcode(database)) {
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
	case SQLITE_CONSTRAINT:
	case SQLITE_ERROR: /* our statements are right, so the tables are not */
		code = LG_ECORRUPT;
		break;
	case SQLITE_FULL:
		code = LG_ENOSPACE;
		break;
	default:
		break;
	}
	return lg_fail(error, code, LG_INDEX_FILE ": %s", sqlite3_errmsg(database));
}

bool lg_database_run(sqlite3 *database, const char *sql, struct lg_error *error)
{
	return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK ||
	       lg_database_failed(database, error);
}

sqlite3_stmt *lg_database_prepare(sqlite3 *database, const char *sql, const int64_t *numbers,
				  size_t count, struct lg_error *error)
{
	sqlite3_stmt *statement;

	if (sqlite3_prepare_v2(database, sql, -1, &statement, NULL) != SQLITE_OK)
		lg_database_failed(database, error);
	for (size_t i = 0; statement != NULL && i < count; i++)
		sqlite3_bind_int64(statement, (int)i + 1, numbers[i]);
	return statement;
}

bool lg_database_finish(sqlite3_stmt *statement, struct lg_error *error)
{
	sqlite3 *database = sqlite3_db_handle(statement);

	return statement != NULL &&
	       (sqlite3_finalize(statement) == SQLITE_OK || lg_database_failed(database, error));
}

bool lg_database_conclude(sqlite3 *database, bool sound, struct lg_error *error)
{
	if (sound && lg_database_run(database, "COMMIT", error))
		return true;
	sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
	return false;
}

static bool prepare_tables(sqlite3 *database, enum lg_database_use use, struct lg_error *error)
{
	sqlite3_stmt *query = lg_database_prepare(database, "PRAGMA user_version", NULL, 0, error);
	int version = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int(query, 0) : 0;

	if (!lg_database_finish(query, error))
		return false;
	if (version == 0 && use == LG_DATABASE_WRITE)
		return lg_database_run(database, schema, error);
	return version == VERSION ||
	       lg_fail(error, LG_ECORRUPT, LG_INDEX_FILE ": it is of another release");
}

sqlite3 *lg_database_open(const struct lg_directory *directory, enum lg_database_use use,
			  struct lg_error *error)
{
	bool writes = use == LG_DATABASE_WRITE;
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_CREATE : 0);
	char *path = lg_directory_path(directory, LG_INDEX_FILE);
	sqlite3 *database;
	bool opened = sqlite3_open_v2(path, &database, flags, NULL) == SQLITE_OK ||
		      lg_database_failed(database, error);

	free(path);
	if (opened) {
		sqlite3_busy_timeout(database, BUSY_MS);
		opened = (!writes || lg_database_run(database, writer_settings, error)) &&
			 prepare_tables(database, use, error);
	}
	if (opened)
		return database;
	sqlite3_close(database);
	return NULL;
}

bool lg_database_delete(const struct lg_directory *directory, struct lg_error *error)
{
	return lg_directory_remove(directory, LG_INDEX_FILE "-wal", error) &&
	       lg_directory_remove(directory, LG_INDEX_FILE "-shm", error) &&
	       lg_directory_remove(directory, LG_INDEX_FILE, error);
}
