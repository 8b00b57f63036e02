/*
 * The rows hold what was paid to each address by name. All that a legacy address was ever paid
 * belongs to the account for which it has been claimed, so a balance is the sum of the account's
 * own rows and of those of its claimed addresses. Blocks beyond the index are gone through one by
 * one, as are those of a statement.
 */
#include "index/books.h"

#include "base/memory.h"
#include "index/database.h"

/* A page of a statement ends after this much of the log, so that no request runs for long. */
#define PAGE_MAX_BYTES (32 * LG_MIB)

struct reader {
	struct lg_index *index;
	struct lg_buf storage;
	struct lg_block block;
	size_t bytes; /* read so far */
	struct lg_error *error;
};

static bool load(struct reader *reader, int64_t height)
{
	bool loaded = lg_block_log_load(lg_index_blocks(reader->index), height, &reader->storage,
					&reader->block, reader->error);

	reader->bytes += reader->storage.len;
	return loaded;
}

static bool load_unindexed(struct reader *reader, int64_t height)
{
	return reader->bytes <= LG_UNINDEXED_MAX_BYTES
		       ? load(reader, height)
		       : lg_index_fail_behind(reader->index, reader->error);
}

/* The recipient that a transfer or mint names, and its amount. NULL for other kinds. */
static const struct lg_address *payee_of(const struct lg_tx *tx, int64_t *amount)
{
	if (tx->kind != LG_TX_MINT && tx->kind != LG_TX_TRANSFER)
		return NULL;
	*amount = tx->kind == LG_TX_MINT ? tx->mint.amount : tx->transfer.amount;
	return tx->kind == LG_TX_MINT ? &tx->mint.recipient : &tx->transfer.recipient;
}

/* Watch lists */

void lg_watch_list_note(struct lg_map *list, const struct lg_tx *tx, struct lg_place place)
{
	if (tx->kind != LG_TX_CLAIM)
		return;

	struct lg_address account = lg_account_address(&tx->claim.recipient);
	struct lg_address legacy = lg_claim_address(&tx->claim);

	if (lg_map_get(list, &account) != NULL)
		*(struct lg_watched *)lg_map_put(list, &legacy) =
			(struct lg_watched){ place, account };
}

const struct lg_address *lg_watch_list_redirect(const struct lg_map *list, const struct lg_tx *tx,
						struct lg_place place)
{
	int64_t amount;
	const struct lg_address *payee = payee_of(tx, &amount);
	const struct lg_watched *watched =
		payee != NULL && payee->type == LG_ADDRESS_LEGACY ? lg_map_get(list, payee) : NULL;

	return watched != NULL && watched->claimed_at.height > 0 &&
			       lg_place_number(watched->claimed_at) < lg_place_number(place)
		       ? &watched->claimed_for
		       : NULL;
}

static void note_claims(struct lg_map *list, const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	for (uint16_t i = 0; lg_tx_next(&txs, &tx).len > 0; i++)
		lg_watch_list_note(list, &tx, (struct lg_place){ block->header.height, i });
}

/* Scans one table for each address of the list. */
static bool scan_list(const struct lg_map *list, struct lg_index *index, enum lg_index_table table,
		      struct lg_index_scan *scan, struct lg_error *error)
{
	const struct lg_watched *watched;

	for (size_t cursor = 0; (watched = lg_map_next(list, &cursor)) != NULL;)
		if (!lg_index_scan(index, table, lg_map_key_of(list, watched), scan, error))
			return false;
	return true;
}

bool lg_watch_list_complete(struct lg_map *list, struct lg_index *index, int64_t height,
			    struct lg_error *error)
{
	int64_t indexed = lg_index_height(index);
	struct lg_index_scan claims = { 1, LG_MIN(height, indexed), .max_heights = INT64_MAX };
	struct reader reader = { index, .error = error };
	bool sound = scan_list(list, index, LG_INDEX_CLAIMS, &claims, error);

	for (size_t i = 0; sound && i < claims.count; i++)
		if ((sound = load(&reader, claims.heights[i])))
			note_claims(list, &reader.block);
	reader.bytes = 0;
	for (int64_t next = claims.last + 1; sound && next <= height; next++)
		if ((sound = load_unindexed(&reader, next)))
			note_claims(list, &reader.block);
	free(claims.heights);
	lg_buf_free(&reader.storage);
	return sound;
}

bool lg_watch_list_skip(const struct lg_map *list, struct lg_index *index, int64_t *height,
			struct lg_error *error)
{
	struct lg_index_scan scan = { *height, lg_index_height(index), .max_heights = 1 };
	bool sound = scan_list(list, index, LG_INDEX_NAMED, &scan, error) &&
		     scan_list(list, index, LG_INDEX_SENT, &scan, error);

	if (sound)
		*height = LG_MAX(*height, scan.last + 1);
	for (size_t i = 0; sound && i < scan.count; i++)
		*height = LG_MIN(*height, scan.heights[i]);
	free(scan.heights);
	return sound;
}

/* Going through a block for one address */

struct books {
	struct reader reader;
	const struct lg_snapshot *snapshot;
	struct lg_address address;
	struct lg_map list; /* that address, and those claimed for it */
	struct lg_account_report report;

	struct lg_statement *statement; /* NULL if the changes are only added up */
	int64_t changes_in_block;
};

static struct books books_of(struct lg_index *index, const struct lg_snapshot *snapshot,
			     const struct lg_address *address, struct lg_error *error)
{
	struct books books = {
		{ index, .error = error }, snapshot, *address, .list = LG_WATCH_LIST
	};

	lg_map_put(&books.list, address);
	return books;
}

static void free_books(struct books *books)
{
	lg_buf_free(&books->reader.storage);
	lg_map_free(&books->list);
}

static bool is_ours(const struct books *books, const struct lg_address *address)
{
	return lg_address_compare(address, &books->address) == 0;
}

/* `tx` is NULL for fee income. */
static void record(struct books *books, const struct lg_tx *tx, struct lg_change change)
{
	struct lg_statement *statement = books->statement;
	int64_t *balance = &books->report.account.balance;

	*balance = lg_wrapping_sum(*balance, change.amount);
	if (statement == NULL || books->changes_in_block++ < statement->cursor.skipped ||
	    statement->count == statement->max)
		return;
	change.height = books->reader.block.header.height;
	change.time = books->reader.block.header.time;
	change.balance = *balance;
	if (tx != NULL)
		change.id = lg_tx_id(tx);
	statement->changes[statement->count++] = change;
	statement->cursor.skipped++;
}

static bool enter_fee_income(struct books *books)
{
	const struct lg_block *block = &books->reader.block;
	const struct lg_certificate *signers = &block->last_commit;
	struct reader previous = { books->reader.index, .error = books->reader.error };
	uint16_t seat = 0;

	while (seat < signers->count &&
	       !lg_key_equal(&signers->entries[seat].signer, &books->address.body))
		seat++;
	if (seat == signers->count || books->address.type != LG_ADDRESS_ACCOUNT)
		return true;

	bool loaded = load(&previous, block->header.height - 1);
	int64_t share = loaded ? lg_fee_share(lg_block_fees(&previous.block), signers, seat) : 0;

	if (share > 0)
		record(books, NULL, (struct lg_change){ LG_CHANGE_FEE_INCOME, .amount = share });
	lg_buf_free(&previous.storage);
	return loaded;
}

static void enter_payment(struct books *books, const struct lg_tx *tx, struct lg_place place)
{
	bool is_mint = tx->kind == LG_TX_MINT;
	struct lg_change change = { .kind = is_mint ? LG_CHANGE_MINT : LG_CHANGE_RECEIVED };
	const struct lg_address *payee = payee_of(tx, &change.amount);

	if (!is_mint)
		change.counterparty = lg_account_address(&tx->transfer.sender);
	if (is_ours(books, &change.counterparty)) {
		books->report.account.nonce++;
		record(books, tx,
		       (struct lg_change){ LG_CHANGE_SENT, .amount = -change.amount,
					   .counterparty = *payee });
		if (tx->transfer.fee > 0)
			record(books, tx,
			       (struct lg_change){ LG_CHANGE_FEE, .amount = -tx->transfer.fee });
	}
	if (is_mint && is_ours(books, payee))
		books->report.minted += change.amount;
	if (lg_watch_list_redirect(&books->list, tx, place) != NULL)
		change.via = *payee;
	if (change.via.type != 0 || (is_ours(books, payee) && !books->report.claimed))
		record(books, tx, change);
}

/* What the legacy address had been paid before the transaction at `position` of the block. */
static bool find_held(const struct books *books, const struct lg_address *legacy, uint16_t position,
		      int64_t *held)
{
	const struct reader *reader = &books->reader;
	struct lg_span txs = reader->block.txs;
	struct lg_account_report before;
	struct lg_tx tx;

	if (!lg_books_report(reader->index, books->snapshot, legacy,
			     reader->block.header.height - 1, &before, reader->error))
		return false;
	*held = before.account.balance;
	while (position-- > 0 && lg_tx_next(&txs, &tx).len > 0) {
		int64_t amount;
		const struct lg_address *payee = payee_of(&tx, &amount);

		if (payee != NULL && lg_address_compare(payee, legacy) == 0)
			*held += amount;
	}
	return true;
}

static bool enter_claim(struct books *books, const struct lg_tx *tx, struct lg_place place)
{
	struct lg_address legacy = lg_claim_address(&tx->claim);
	struct lg_address account = lg_account_address(&tx->claim.recipient);
	struct lg_change change = { .kind = LG_CHANGE_CLAIM };

	if (is_ours(books, &legacy)) {
		books->report.claimed = true;
		books->report.claimed_by = account.body;
		change.amount = -books->report.account.balance;
		change.counterparty = account;
	} else if (!is_ours(books, &account)) {
		return true;
	} else if (find_held(books, &legacy, place.position, &change.amount)) {
		change.amount += lg_snapshot_balance(books->snapshot, &legacy);
		change.counterparty = legacy;
		lg_watch_list_note(&books->list, tx, place);
	} else {
		return false;
	}
	record(books, tx, change);
	return true;
}

/* Enters the block that the reader has loaded. */
static bool enter_block(struct books *books)
{
	struct lg_span txs = books->reader.block.txs;
	struct lg_place place = { books->reader.block.header.height, 0 };
	bool sound = enter_fee_income(books);

	for (struct lg_tx tx; sound && lg_tx_next(&txs, &tx).len > 0; place.position++) {
		if (tx.kind == LG_TX_CLAIM)
			sound = enter_claim(books, &tx, place);
		else if (tx.kind != LG_TX_VOTE)
			enter_payment(books, &tx, place);
	}
	return sound;
}

/* Past balances */

/* For a legacy address: looks for its claim among the indexed blocks up to `height`. */
static bool find_own_claim(struct books *books, int64_t height, int64_t *claim_height)
{
	struct reader *reader = &books->reader;
	struct lg_index_scan claim = { 1, height, .max_heights = 1 };
	bool sound = lg_index_scan(reader->index, LG_INDEX_CLAIMS, &books->address, &claim,
				   reader->error);

	*claim_height = claim.count > 0 ? claim.heights[0] : 0;
	free(claim.heights);
	return sound;
}

/* Sets the report as of an indexed height. */
static bool add_up_rows(struct books *books, int64_t height)
{
	struct lg_index *index = books->reader.index;
	struct lg_error *error = books->reader.error;
	struct lg_index_scan all = { 1, .last = height }, minted = all;
	const struct lg_watched *watched;
	int64_t claim_height = 0;

	if (!(books->address.type == LG_ADDRESS_ACCOUNT
		      ? lg_watch_list_complete(&books->list, index, height, error)
		      : find_own_claim(books, height, &claim_height)))
		return false;
	/* Entering the block of the claim tells whom it was for. */
	if (claim_height > 0 && !(load(&books->reader, claim_height) && enter_block(books)))
		return false;
	if (!scan_list(&books->list, index, LG_INDEX_NAMED, &all, error) ||
	    !lg_index_scan(index, LG_INDEX_EARNED, &books->address, &all, error) ||
	    !lg_index_scan(index, LG_INDEX_SENT, &books->address, &all, error) ||
	    !lg_index_scan(index, LG_INDEX_MINTED, &books->address, &minted, error))
		return false;
	for (size_t cursor = 0; (watched = lg_map_next(&books->list, &cursor)) != NULL;)
		if (watched->claimed_at.height > 0)
			all.change = lg_wrapping_sum(
				all.change,
				lg_snapshot_balance(books->snapshot,
						    lg_map_key_of(&books->list, watched)));
	books->report.account =
		(struct lg_account){ claim_height > 0 ? 0 : all.change, all.next_nonce };
	books->report.minted = minted.change;
	return true;
}

bool lg_books_report(struct lg_index *index, const struct lg_snapshot *snapshot,
		     const struct lg_address *address, int64_t height,
		     struct lg_account_report *report, struct lg_error *error)
{
	struct books books = books_of(index, snapshot, address, error);
	int64_t indexed = lg_index_height(index);
	bool sound = add_up_rows(&books, LG_MIN(height, indexed));

	for (int64_t next = indexed + 1; sound && next <= height; next++)
		sound = load_unindexed(&books.reader, next) && enter_block(&books);
	*report = books.report;
	if (address->type == LG_ADDRESS_LEGACY && !report->claimed)
		report->claimable =
			report->account.balance + lg_snapshot_balance(snapshot, address);
	free_books(&books);
	return sound;
}

bool lg_books_height_at(struct lg_index *index, int64_t time, int64_t tip, int64_t *height,
			struct lg_error *error)
{
	struct reader reader = { index, .error = error };
	int64_t low = 1, high = tip + 1;

	/* No block is dated before its parent. */
	while (low < high && load(&reader, low + (high - low) / 2)) {
		if (reader.block.header.time < time)
			low = reader.block.header.height + 1;
		else
			high = reader.block.header.height;
	}
	lg_buf_free(&reader.storage);
	*height = low;
	return low == high;
}

/* Statements */

const char *lg_change_kind_name(enum lg_change_kind kind)
{
	static const char *const names[] = {
		"sent", "fee", "received", "mint", "claim", "fee-income",
	};

	return names[kind];
}

static int compare_heights(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

/* Fills the scan with the heights of the address's rows, in order, and perhaps with repeats. */
static bool find_heights(struct books *books, struct lg_index_scan *scan)
{
	struct lg_index *index = books->reader.index;
	struct lg_error *error = books->reader.error;
	bool sound = scan_list(&books->list, index, LG_INDEX_NAMED, scan, error) &&
		     lg_index_scan(index, LG_INDEX_SENT, &books->address, scan, error) &&
		     lg_index_scan(index, LG_INDEX_EARNED, &books->address, scan, error);

	if (scan->count > 0)
		qsort(scan->heights, scan->count, sizeof *scan->heights, compare_heights);
	return sound;
}

static bool has_room(const struct books *books)
{
	return books->statement->count < books->statement->max &&
	       books->reader.bytes < PAGE_MAX_BYTES;
}

/* Moves the cursor past the block, unless the page fills up inside it. */
static bool list_block(struct books *books, int64_t height)
{
	struct lg_statement_cursor *cursor = &books->statement->cursor;

	if (height > cursor->height)
		*cursor = (struct lg_statement_cursor){ height, 0, cursor->balance };
	books->changes_in_block = 0;
	if (!load(&books->reader, height) || !enter_block(books))
		return false;
	if (books->changes_in_block <= cursor->skipped)
		*cursor = (struct lg_statement_cursor){ height + 1, 0,
							books->report.account.balance };
	return true;
}

static bool list_changes(struct books *books, struct lg_index_scan *scan)
{
	struct lg_statement_cursor *cursor = &books->statement->cursor;
	bool sound = find_heights(books, scan);

	/* A scan that was cut short has lowered `last` to the height up to which it is whole. */
	for (size_t i = 0; sound && i < scan->count && scan->heights[i] <= scan->last; i++) {
		if (!has_room(books))
			return true;
		if (scan->heights[i] >= cursor->height)
			sound = list_block(books, scan->heights[i]);
	}
	if (sound && has_room(books) && cursor->height <= scan->last)
		*cursor = (struct lg_statement_cursor){ scan->last + 1, 0, cursor->balance };
	return sound;
}

bool lg_books_statement(struct lg_index *index, const struct lg_snapshot *snapshot,
			struct lg_statement *statement, struct lg_error *error)
{
	struct books books = books_of(index, snapshot, &statement->address, error);
	struct lg_statement_cursor *cursor = &statement->cursor;
	int64_t last = statement->last_height, indexed = lg_index_height(index);
	struct lg_index_scan scan = { cursor->height, LG_MIN(last, indexed),
				      .max_heights = (int64_t)statement->max + 1 };
	struct lg_account_report before = { 0 };
	bool sound = statement->address.type == LG_ADDRESS_ACCOUNT
			     ? lg_watch_list_complete(&books.list, index,
						      LG_MAX(scan.last, cursor->height - 1), error)
			     : lg_books_report(index, snapshot, &statement->address,
					       cursor->height - 1, &before, error);

	statement->count = 0;
	books.statement = statement;
	books.report.claimed = before.claimed;
	books.report.account.balance = cursor->balance;
	sound = sound && list_changes(&books, &scan);
	while (sound && has_room(&books) && cursor->height > indexed && cursor->height <= last)
		sound = list_block(&books, cursor->height);
	free(scan.heights);
	free_books(&books);
	return sound;
}
