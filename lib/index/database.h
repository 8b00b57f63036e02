/*
 * For lib/index alone: a connection to index.db, and the rows that a block adds to its tables.
 * Damage is LG_ECORRUPT, and errors name the file.
 */
#pragma once

#include <sqlite3.h>

#include "store/directory.h"
#include "wire/block.h"

enum lg_database_use { LG_DATABASE_READ, LG_DATABASE_WRITE };

/* A writer creates the file and its tables. One of a later release counts as damaged. */
sqlite3 *lg_database_open(const struct lg_directory *directory, enum lg_database_use use,
			  struct lg_error *error);
/* Fails as for damage if only its checkpoint is of use, as an earlier release wrote its rows. */
LG_MUST_USE bool lg_database_has_our_rows(sqlite3 *database, struct lg_error *error);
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
 * block however often the block names it. The row also has the sum of what the block paid it.
 */

enum lg_index_table {
	LG_INDEX_IDS,
	LG_INDEX_NAMED, /* in any role but a transfer's sender */
	LG_INDEX_SENT,
	LG_INDEX_EARNED, /* its share of the fees of the block before */
	LG_INDEX_MINTED,
	LG_INDEX_CLAIMS, /* as the legacy address or as the account */
	LG_INDEX_TABLES,
};

struct lg_index_row {
	int64_t key, height;
	int64_t change; /* of the balance, by the address as it was named; 0 for a claim */
	int64_t nonce;	/* in LG_INDEX_SENT, the sender's last in the block; otherwise 0 */
};

/* Keys the hash of addresses, so that nobody can pay into another's rows. */
struct lg_index_secret {
	uint8_t bytes[16];
};

int64_t lg_index_id_key(const struct lg_hash *id);
int64_t lg_index_address_key(const struct lg_index_secret *secret,
			     const struct lg_address *address);

/* What an address is paid over time may pass what a number holds, though its balance cannot. */
static inline int64_t lg_wrapping_sum(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

int64_t lg_block_fees(const struct lg_block *block);
/* What the signer in this seat of a block's last commit gets of the fees of the block before. */
int64_t lg_fee_share(int64_t fees, const struct lg_certificate *last_commit, uint16_t seat);

/* Start one empty, with the fees of the block before its first. */
struct lg_index_batch {
	int64_t fees;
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

/*
 * A scan of the rows from one height to another. It gathers over any number of tables and
 * addresses: their sum if `max_heights` is 0, and otherwise their heights.
 */
struct lg_index_scan {
	int64_t first, last;
	int64_t max_heights; /* for one table and address; reaching it lowers `last` to that row */

	int64_t change, next_nonce;
	int64_t *heights; /* for the caller to free */
	size_t count, capacity;
};

LG_MUST_USE bool lg_database_scan(sqlite3 *database, enum lg_index_table table, int64_t key,
				  struct lg_index_scan *scan, struct lg_error *error);

/* From index.c, for the books. */

struct lg_index;

/* A lookup that would have to read more than this beyond the index is put off. */
#define LG_UNINDEXED_MAX_BYTES (32 * LG_MIB)

/* The same scan, as a lookup. It fails if the index no longer reaches `last`. */
LG_MUST_USE bool lg_index_scan(struct lg_index *index, enum lg_index_table table,
			       const struct lg_address *address, struct lg_index_scan *scan,
			       struct lg_error *error);
/* Says that the index is catching up. Always false. */
bool lg_index_fail_behind(const struct lg_index *index, struct lg_error *error);
