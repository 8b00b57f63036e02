#include "index/database.h"

#include <sodium.h>

#include "base/memory.h"
#include "base/rng.h"
#include "chain/txroot.h"
#include "index/index.h"
#include "os/disk.h"

/* Raise it with any change to the rows, and the next start rebuilds them. */
#define VERSION 2
#define BUSY_MS 2000

#define SPELLED(number) #number
#define TEXT_OF(number) SPELLED(number)

#define ADDRESS_COLUMNS                                                                            \
	"(key INTEGER, height INTEGER, change INTEGER, nonce INTEGER, PRIMARY KEY (key, height))"  \
	" WITHOUT ROWID"

static const char schema[] =
	"BEGIN;"
	"CREATE TABLE reach (height INTEGER, checksum INTEGER, block_hash BLOB, secret BLOB);"
	"CREATE TABLE ids (key INTEGER, height INTEGER, PRIMARY KEY (key, height)) WITHOUT ROWID;"
	"CREATE TABLE named " ADDRESS_COLUMNS ";"
	"CREATE TABLE sent " ADDRESS_COLUMNS ";"
	"CREATE TABLE earned " ADDRESS_COLUMNS ";"
	"CREATE TABLE minted " ADDRESS_COLUMNS ";"
	"CREATE TABLE claims " ADDRESS_COLUMNS ";"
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

/* Describes the connection's last failure. Always false. */
static bool describe_failure(sqlite3 *database, struct lg_error *error)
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
	       describe_failure(database, error);
}

sqlite3_stmt *lg_database_prepare(sqlite3 *database, const char *sql, const int64_t *numbers,
				  size_t count, struct lg_error *error)
{
	sqlite3_stmt *statement;

	if (sqlite3_prepare_v2(database, sql, -1, &statement, NULL) != SQLITE_OK)
		describe_failure(database, error);
	for (size_t i = 0; statement != NULL && i < count; i++)
		sqlite3_bind_int64(statement, (int)i + 1, numbers[i]);
	return statement;
}

bool lg_database_finish(sqlite3_stmt *statement, struct lg_error *error)
{
	sqlite3 *database = sqlite3_db_handle(statement);

	return statement != NULL &&
	       (sqlite3_finalize(statement) == SQLITE_OK || describe_failure(database, error));
}

bool lg_database_conclude(sqlite3 *database, bool sound, struct lg_error *error)
{
	if (sound && lg_database_run(database, "COMMIT", error))
		return true;
	sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
	return false;
}

static bool read_version(sqlite3 *database, int *version, struct lg_error *error)
{
	sqlite3_stmt *query = lg_database_prepare(database, "PRAGMA user_version", NULL, 0, error);

	*version = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int(query, 0) : 0;
	return lg_database_finish(query, error);
}

/* Every version has the same table for the checkpoint, so an upgrade need not replay the log. */
static bool prepare_tables(sqlite3 *database, enum lg_database_use use, struct lg_error *error)
{
	int version;

	if (!read_version(database, &version, error))
		return false;
	if (version == 0 && use == LG_DATABASE_WRITE)
		return lg_database_run(database, schema, error);
	return (version > 0 && version <= VERSION) ||
	       lg_fail(error, LG_ECORRUPT, LG_INDEX_FILE ": it is of another release");
}

bool lg_database_has_our_rows(sqlite3 *database, struct lg_error *error)
{
	int version;

	return read_version(database, &version, error) &&
	       (version == VERSION ||
		lg_fail(error, LG_ECORRUPT, LG_INDEX_FILE ": it is of an earlier release"));
}

sqlite3 *lg_database_open(const struct lg_directory *directory, enum lg_database_use use,
			  struct lg_error *error)
{
	bool writes = use == LG_DATABASE_WRITE;
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_CREATE : 0);
	char *path = lg_directory_path(directory, LG_INDEX_FILE);
	sqlite3 *database = NULL;
	bool opened = lg_refuse_dangling_link(path, error) &&
		      (sqlite3_open_v2(path, &database, flags, NULL) == SQLITE_OK ||
		       describe_failure(database, error));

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
	struct lg_disk *disk = directory->disk;
	char *link = lg_directory_path(directory, LG_INDEX_FILE);
	char *path = disk->resolve(disk, link, error);
	bool deleted = path != NULL;

	/* SQLite keeps its other two files beside the target of a link. */
	for (size_t i = 0; deleted && i < 2; i++) {
		char *other = lg_format("%s-%s", path, i == 0 ? "wal" : "shm");

		deleted = disk->remove(disk, other, error);
		free(other);
	}
	deleted = deleted && lg_disk_sync_name(disk, path, error) &&
		  lg_disk_discard(disk, link, error);
	free(path);
	free(link);
	return deleted;
}

/* Rows */

#define ID_KEY_SIZE 5

/* Starting a statement costs SQLite more than adding a row does. */
#define ROWS_PER_INSERT 64

#define ADDRESS_STATEMENTS(table)                                                                  \
	{                                                                                          \
		table, "SELECT * FROM " table,                                                     \
			"SELECT * FROM " table                                                     \
			" WHERE key = ? AND height BETWEEN ? AND ? ORDER BY height"                \
	}

static const struct {
	const char *name, *scan, *range;
} statements[LG_INDEX_TABLES] = {
	{ "ids", "SELECT key, height, 0, 0 FROM ids", NULL },
	ADDRESS_STATEMENTS("named"),
	ADDRESS_STATEMENTS("sent"),
	ADDRESS_STATEMENTS("earned"),
	ADDRESS_STATEMENTS("minted"),
	ADDRESS_STATEMENTS("claims"),
};

int64_t lg_index_id_key(const struct lg_hash *id)
{
	return (int64_t)lg_load_be(id->bytes, ID_KEY_SIZE);
}

int64_t lg_index_address_key(const struct lg_index_secret *secret, const struct lg_address *address)
{
	uint8_t hash[crypto_shorthash_BYTES];

	crypto_shorthash(hash, &address->type, sizeof *address, secret->bytes);
	return (int64_t)lg_load_be(hash, sizeof hash);
}

size_t lg_tx_addresses(const struct lg_tx *tx, struct lg_address addresses[2])
{
	switch (tx->kind) {
	case LG_TX_MINT:
		addresses[0] = tx->mint.recipient;
		return 1;
	case LG_TX_VOTE:
		addresses[0] = lg_account_address(&tx->vote.voter);
		addresses[1] = lg_account_address(&tx->vote.candidate);
		return 2;
	case LG_TX_CLAIM:
		addresses[0] = lg_claim_address(&tx->claim);
		addresses[1] = lg_account_address(&tx->claim.recipient);
		return 2;
	case LG_TX_TRANSFER:
		addresses[0] = lg_account_address(&tx->transfer.sender);
		addresses[1] = tx->transfer.recipient;
		return 2;
	}
	return 0;
}

void lg_index_batch_free(struct lg_index_batch *batch)
{
	for (size_t table = 0; table < LG_INDEX_TABLES; table++)
		free(batch->tables[table].items);
}

static void add_row(struct lg_index_rows *rows, struct lg_index_row row)
{
	LG_GROW(rows->items, rows->capacity, rows->count + 1);
	rows->items[rows->count++] = row;
}

int64_t lg_block_fees(const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	int64_t fees = 0;

	for (struct lg_tx tx; lg_tx_next(&txs, &tx).len > 0;)
		fees += tx.kind == LG_TX_TRANSFER ? tx.transfer.fee : 0;
	return fees;
}

int64_t lg_fee_share(int64_t fees, const struct lg_certificate *last_commit, uint16_t seat)
{
	return fees / last_commit->count + (seat < fees % last_commit->count);
}

static void add_address_rows(struct lg_index_batch *batch, const struct lg_index_secret *secret,
			     const struct lg_tx *tx, int64_t height)
{
	struct lg_address addresses[2];
	size_t count = lg_tx_addresses(tx, addresses);

	for (size_t role = 0; role < count; role++) {
		struct lg_index_row row = { lg_index_address_key(secret, &addresses[role]),
					    .height = height };
		bool sends = role == 0 && tx->kind == LG_TX_TRANSFER;

		if (sends) {
			row.change = -(tx->transfer.amount + tx->transfer.fee);
			row.nonce = tx->transfer.nonce;
			batch->fees += tx->transfer.fee;
		} else if (tx->kind == LG_TX_TRANSFER) {
			row.change = tx->transfer.amount;
		} else if (tx->kind == LG_TX_MINT) {
			row.change = tx->mint.amount;
			add_row(&batch->tables[LG_INDEX_MINTED], row);
		} else if (tx->kind == LG_TX_CLAIM) {
			add_row(&batch->tables[LG_INDEX_CLAIMS], row);
		}
		add_row(&batch->tables[sends ? LG_INDEX_SENT : LG_INDEX_NAMED], row);
	}
}

void lg_index_batch_add(struct lg_index_batch *batch, const struct lg_index_secret *secret,
			const struct lg_block *block)
{
	const struct lg_certificate *signers = &block->last_commit;
	int64_t height = block->header.height;
	struct lg_hash ids[LG_BLOCK_MAX_TXS];
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	for (uint16_t seat = 0; seat < signers->count && batch->fees > seat; seat++) {
		struct lg_address signer = lg_account_address(&signers->entries[seat].signer);

		add_row(&batch->tables[LG_INDEX_EARNED],
			(struct lg_index_row){ lg_index_address_key(secret, &signer), height,
					       .change =
						       lg_fee_share(batch->fees, signers, seat) });
	}
	batch->fees = 0;
	lg_block_tx_ids(block, ids);
	for (size_t i = 0; lg_tx_next(&txs, &tx).len > 0; i++) {
		add_row(&batch->tables[LG_INDEX_IDS],
			(struct lg_index_row){ lg_index_id_key(&ids[i]), .height = height });
		add_address_rows(batch, secret, &tx, height);
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct lg_index_row *a = left, *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return (a->height > b->height) - (a->height < b->height);
}

static uint64_t mixed(uint64_t so_far, int64_t number)
{
	return lg_rng_next(&(struct lg_rng){ so_far ^ (uint64_t)number });
}

static uint64_t row_checksum(size_t table, const struct lg_index_row *row)
{
	return mixed(mixed(mixed(mixed(table, row->key), row->height), row->change), row->nonce);
}

/* The sign bit is turned, so that negative keys come first. */
static uint8_t digit_of(const struct lg_index_row *row, int shift)
{
	return (uint8_t)((uint64_t)(row->key ^ INT64_MIN) >> shift);
}

/* A radix sort by key. It is stable, so each key's rows stay in order of height. */
static void sort_rows(struct lg_index_rows *rows)
{
	struct lg_index_row *from = rows->items, *to = lg_realloc(NULL, rows->count, sizeof *to);

	for (int shift = 0; shift < 64; shift += 8) {
		struct lg_index_row *emptied = from;
		size_t starts[257] = { 0 };

		for (size_t i = 0; i < rows->count; i++)
			starts[digit_of(&from[i], shift) + 1]++;
		for (size_t digit = 1; digit < LG_COUNT(starts); digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < rows->count; i++)
			to[starts[digit_of(&from[i], shift)]++] = from[i];
		from = to;
		to = emptied;
	}
	free(to);
}

/* Leaves one row for each key and height. */
static void merge_rows(struct lg_index_rows *rows)
{
	struct lg_index_row *last = rows->items;

	for (const struct lg_index_row *row = last + 1; row < rows->items + rows->count; row++) {
		if (compare_rows(last, row) != 0) {
			*++last = *row;
			continue;
		}
		last->change = lg_wrapping_sum(last->change, row->change);
		last->nonce = LG_MAX(last->nonce, row->nonce);
	}
	rows->count = (size_t)(last + 1 - rows->items);
}

/* `count` is a multiple of `at_once`. */
static bool insert_rows(const struct lg_index_row *rows, size_t count, size_t at_once, size_t table,
			sqlite3 *database, struct lg_error *error)
{
	size_t columns = table == LG_INDEX_IDS ? 2 : 4;
	struct lg_buf sql = { 0 };

	if (count == 0)
		return true;
	/* The whole batch is rolled back after a failure, so a statement needs no journal. */
	lg_put_format(&sql, "INSERT OR FAIL INTO %s VALUES ", statements[table].name);
	for (size_t i = 0; i < at_once; i++)
		lg_put_format(&sql, "%s(?, ?%s)", i > 0 ? ", " : "", columns > 2 ? ", ?, ?" : "");

	sqlite3_stmt *insert = lg_database_prepare(database, lg_buf_text(&sql), NULL, 0, error);

	lg_buf_free(&sql);
	for (size_t i = 0; insert != NULL && i < count; i++) {
		int64_t values[] = { rows[i].key, rows[i].height, rows[i].change, rows[i].nonce };

		for (size_t column = 0; column < columns; column++)
			sqlite3_bind_int64(insert, (int)(i % at_once * columns + column + 1),
					   values[column]);
		if ((i + 1) % at_once != 0)
			continue;
		if (sqlite3_step(insert) != SQLITE_DONE)
			break;
		sqlite3_reset(insert);
	}
	return lg_database_finish(insert, error);
}

static bool store_rows(struct lg_index_rows *rows, size_t table, sqlite3 *database,
		       uint64_t *checksum, struct lg_error *error)
{
	if (rows->count == 0)
		return true;
	/* In key order, each page is visited once. */
	sort_rows(rows);
	merge_rows(rows);
	for (size_t i = 0; i < rows->count; i++)
		*checksum += row_checksum(table, &rows->items[i]);

	size_t rest = rows->count % ROWS_PER_INSERT, bulk = rows->count - rest;

	return insert_rows(rows->items, bulk, ROWS_PER_INSERT, table, database, error) &&
	       insert_rows(rows->items + bulk, rest, 1, table, database, error);
}

bool lg_index_batch_store(struct lg_index_batch *batch, sqlite3 *database, uint64_t *checksum,
			  struct lg_error *error)
{
	for (size_t table = 0; table < LG_INDEX_TABLES; table++)
		if (!store_rows(&batch->tables[table], table, database, checksum, error))
			return false;
	return true;
}

bool lg_index_rows_checksum(sqlite3 *database, uint64_t *checksum, struct lg_error *error)
{
	*checksum = 0;
	for (size_t table = 0; table < LG_INDEX_TABLES; table++) {
		sqlite3_stmt *scan =
			lg_database_prepare(database, statements[table].scan, NULL, 0, error);
		struct lg_index_row previous = { .key = INT64_MIN };

		while (sqlite3_step(scan) == SQLITE_ROW) {
			struct lg_index_row row = { sqlite3_column_int64(scan, 0),
						    sqlite3_column_int64(scan, 1),
						    sqlite3_column_int64(scan, 2),
						    sqlite3_column_int64(scan, 3) };

			/* A search would miss a row that is out of order, so it does not count. */
			if (compare_rows(&previous, &row) < 0)
				*checksum += row_checksum(table, &row);
			previous = row;
		}
		if (!lg_database_finish(scan, error))
			return false;
	}
	return true;
}

bool lg_database_scan(sqlite3 *database, enum lg_index_table table, int64_t key,
		      struct lg_index_scan *scan, struct lg_error *error)
{
	sqlite3_stmt *query =
		lg_database_prepare(database, statements[table].range,
				    (int64_t[]){ key, scan->first, scan->last }, 3, error);

	for (int64_t rows = 1; sqlite3_step(query) == SQLITE_ROW; rows++) {
		if (scan->max_heights == 0) {
			scan->change =
				lg_wrapping_sum(scan->change, sqlite3_column_int64(query, 2));
			if (table == LG_INDEX_SENT)
				scan->next_nonce =
					lg_wrapping_sum(sqlite3_column_int64(query, 3), 1);
			continue;
		}
		LG_GROW(scan->heights, scan->capacity, scan->count + 1);
		scan->heights[scan->count++] = sqlite3_column_int64(query, 1);
		if (rows == scan->max_heights) {
			scan->last = scan->heights[scan->count - 1];
			break;
		}
	}
	return lg_database_finish(query, error);
}
