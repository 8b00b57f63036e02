/*
 * For lib/index alone: a connection to index.db, and the rows that a block adds to its tables.
 * Damage is LG_ECORRUPT, and errors name the file.
 */
#pragma once

#include <sqlite3.h>

#include "store/directory.h"
#include "wire/block.h"

enum lg_database_use { LG_DATABASE_READ, LG_DATABASE_WRITE };

/* A writer creates the file and its tables. One of another release counts as damaged. */
sqlite3 *lg_database_open(const struct lg_directory *directory, enum lg_database_use use,
			  struct lg_error *error);
/* No connection may be open. */
LG_MUST_USE bool lg_database_delete(const struct lg_directory *directory, struct lg_error *error);

LG_MUST_USE bool lg_database_run(sqlite3 *database, const char *sql, struct lg_error *error);
/* With the `count` numbers bound in order. NULL on failure. */
sqlite3_stmt *lg_database_prepare(sqlite3 *database, const char *sql, const int64_t *numbers,
				  size_t count, struct lg_error *error);
/* Finalizes the statement. False if one of its steps has failed, or if it is NULL. */
LG_MUST_USE bool lg_database_finish(sqlite3_stmt *statement, struct lg_error *error);
/* Commits the open transaction if `sound`, and otherwise takes it back. */
LG_MUST_USE bool lg_database_conclude(sqlite3 *database, bool sound, struct lg_error *error);

/*
 * A row only says which block to read, so a key can be short, and an account has one row for a
 * block however often the block names it.
 */

enum lg_index_table {
	LG_INDEX_IDS,
	LG_INDEX_NAMED, /* in any role but a transfer's sender */
	LG_INDEX_SENT,
	LG_INDEX_TABLES,
};

struct lg_index_row {
	int64_t key, height;
	int64_t nonce; /* in LG_INDEX_SENT, the sender's last in the block; otherwise 0 */
};

/* Keys the hash of addresses, so that nobody can pay into another's rows. */
struct lg_index_secret {
	uint8_t bytes[16];
};

int64_t lg_index_id_key(const struct lg_hash *id);
int64_t lg_index_address_key(const struct lg_index_secret *secret,
			     const struct lg_address *address);

/* Writes the addresses that a transaction names, a transfer's sender first. Returns how many. */
size_t lg_tx_addresses(const struct lg_tx *tx, struct lg_address addresses[2]);

/* Zeroed, it is empty. */
struct lg_index_batch {
	struct lg_index_rows {
		struct lg_index_row *items;
		size_t count, capacity;
	} tables[LG_INDEX_TABLES];
};

void lg_index_batch_free(struct lg_index_batch *batch);
void lg_index_batch_add(struct lg_index_batch *batch, const struct lg_index_secret *secret,
			const struct lg_block *block);
/* Inserts the rows, and adds them to the checksum. */
LG_MUST_USE bool lg_index_batch_store(struct lg_index_batch *batch, sqlite3 *database,
				      uint64_t *checksum, struct lg_error *error);

/* The checksum of every stored row. SQLite by itself would not notice a changed number. */
LG_MUST_USE bool lg_index_rows_checksum(sqlite3 *database, uint64_t *checksum,
					struct lg_error *error);
