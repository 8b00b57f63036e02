/* For lib/index alone: one connection to index.db. Damage is LG_ECORRUPT; errors name the file. */
#pragma once

#include <sqlite3.h>

#include "store/directory.h"

enum lg_database_use { LG_DATABASE_READ, LG_DATABASE_WRITE };

/* A writer creates the file and its tables. One of another release counts as damaged. */
sqlite3 *lg_database_open(const struct lg_directory *directory, enum lg_database_use use,
			  struct lg_error *error);
/* No connection may be open. */
LG_MUST_USE bool lg_database_delete(const struct lg_directory *directory, struct lg_error *error);

/* Describes the connection's last failure. Always false. */
bool lg_database_failed(sqlite3 *database, struct lg_error *error);

LG_MUST_USE bool lg_database_run(sqlite3 *database, const char *sql, struct lg_error *error);
/* With the `count` numbers bound in order. NULL on failure. */
sqlite3_stmt *lg_database_prepare(sqlite3 *database, const char *sql, const int64_t *numbers,
				  size_t count, struct lg_error *error);
/* Finalizes the statement. False if one of its steps has failed, or if it is NULL. */
LG_MUST_USE bool lg_database_finish(sqlite3_stmt *statement, struct lg_error *error);
/* Commits the open transaction if `sound`, and otherwise takes it back. */
LG_MUST_USE bool lg_database_conclude(sqlite3 *database, bool sound, struct lg_error *error);
