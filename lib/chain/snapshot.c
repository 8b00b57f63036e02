/* Reads the snapshot file of the legacy chain, and looks up its balances. */
#include "chain/snapshot.h"

#include <nettle/sha2.h>

#include "base/memory.h"
#include "base/text.h"

#define HEADER_SIZE 128
#define VERSION 2
#define ADDRESS_RECORD_SIZE 40
#define TIME_RECORD_SIZE 4
#define TX_RECORD_SIZE 32
#define PIECE_RECORDS 1024

struct source {
	struct lg_disk *disk;
	struct lg_file *file;
	const char *path;
	uint64_t address_table, content_size;
};

static bool refuse(const struct source *source, const char *cause, struct lg_error *error)
{
	return lg_fail(error, LG_ECONFIG, "%s: not a usable legacy snapshot: %s", source->path,
		       cause);
}

static bool table_fits(uint64_t offset, uint64_t count, size_t record_size, uint64_t size)
{
	return offset <= size && count <= (size - offset) / record_size;
}

static bool read_header(struct source *source, struct lg_snapshot *snapshot, struct lg_error *error)
{
	uint8_t header[HEADER_SIZE], seconds[TIME_RECORD_SIZE];
	uint64_t size;

	if (!source->disk->size(source->file, &size, error))
		return false;
	if (size < sizeof header)
		return refuse(source, "it is shorter than its header", error);
	if (!source->disk->read(source->file, 0, header, sizeof header, error))
		return false;
	if (memcmp(header, "UGDSNAP1", 8) != 0)
		return refuse(source, "it does not start with UGDSNAP1", error);
	if (lg_load_be(header + 8, 4) != VERSION)
		return refuse(source, "its format is not version 2", error);

	uint64_t tip_height = lg_load_be(header + 48, 4), tx_count = lg_load_be(header + 64, 8);
	uint64_t time_table = lg_load_be(header + 88, 8), tx_table = lg_load_be(header + 104, 8);

	snapshot->count = lg_load_be(header + 52, 4);
	source->address_table = lg_load_be(header + 80, 8);
	if (snapshot->count > LG_SNAPSHOT_MAX_ADDRESSES)
		return refuse(source, "it lists more than 4,000,000 addresses", error);
	if (!table_fits(tx_table, tx_count, TX_RECORD_SIZE, size))
		return refuse(source, "it is cut short; copy it again", error);
	source->content_size = size = tx_table + tx_count * TX_RECORD_SIZE;
	if (size < sizeof header || tip_height > INT32_MAX ||
	    !table_fits(time_table, tip_height + 1, TIME_RECORD_SIZE, size) ||
	    !table_fits(source->address_table, snapshot->count, ADDRESS_RECORD_SIZE, size))
		return refuse(source, "a table lies outside its content", error);
	if (!source->disk->read(source->file, time_table + tip_height * sizeof seconds, seconds,
				sizeof seconds, error))
		return false;
	snapshot->tip_height = (int32_t)tip_height;
	snapshot->tip_time = 1000 * (int64_t)lg_load_be(seconds, sizeof seconds);
	return true;
}

static int compare_addresses(const void *a, const void *b)
{
	return memcmp(a, b, LG_LEGACY_ADDRESS_SIZE);
}

static bool read_balances(const struct source *source, struct lg_snapshot *snapshot,
			  struct lg_error *error)
{
	uint8_t piece[PIECE_RECORDS][ADDRESS_RECORD_SIZE];

	snapshot->balances = lg_alloc(snapshot->count, sizeof *snapshot->balances);
	for (size_t i = 0; i < snapshot->count; i++) {
		struct lg_legacy_balance *entry = &snapshot->balances[i];
		size_t ahead = LG_MIN(snapshot->count - i, PIECE_RECORDS);

		if (i % PIECE_RECORDS == 0 &&
		    !source->disk->read(source->file, source->address_table + i * sizeof *piece,
					piece, ahead * sizeof *piece, error))
			return false;

		struct lg_reader record = { .rest = LG_SPAN_OF(piece[i % PIECE_RECORDS]) };

		lg_read_into(&record, entry->address, sizeof entry->address);
		entry->balance = lg_read_i64(&record);
		if (i > 0 && compare_addresses(entry - 1, entry) >= 0)
			return refuse(source, "its addresses are not in order", error);
		if (__builtin_add_overflow(snapshot->total, entry->balance, &snapshot->total))
			return refuse(source, "its balances add up to more than 63 bits", error);
	}
	return true;
}

static bool hash_content(const struct source *source, struct lg_hash *hash, struct lg_error *error)
{
	uint8_t piece[64 * LG_KIB];
	struct sha512_ctx context;

	sha512_init(&context);
	for (uint64_t at = 0; at < source->content_size; at += sizeof piece) {
		size_t len = LG_MIN(source->content_size - at, sizeof piece);

		if (!source->disk->read(source->file, at, piece, len, error))
			return false;
		sha512_update(&context, len, piece);
	}
	sha512_digest(&context, sizeof hash->bytes, hash->bytes);
	return true;
}

struct lg_snapshot *lg_snapshot_load(struct lg_disk *disk, const char *path, struct lg_error *error)
{
	struct source source = { .disk = disk,
				 .file = disk->open(disk, path, LG_OPEN_READ, error),
				 .path = path };

	if (source.file == NULL)
		return NULL;

	struct lg_snapshot *snapshot = LG_NEW(struct lg_snapshot);
	bool loaded = read_header(&source, snapshot, error) &&
		      read_balances(&source, snapshot, error) &&
		      hash_content(&source, &snapshot->hash, error);

	disk->close(source.file);
	if (loaded)
		return snapshot;
	lg_snapshot_free(snapshot);
	return NULL;
}

void lg_snapshot_free(struct lg_snapshot *snapshot)
{
	if (snapshot == NULL)
		return;
	free(snapshot->balances);
	free(snapshot);
}

bool lg_snapshot_matches(const struct lg_snapshot *snapshot, const struct lg_genesis *genesis,
			 struct lg_error *error)
{
	if (lg_hash_is_zero(&genesis->snapshot_hash))
		return snapshot == NULL ||
		       lg_fail(error, LG_ECONFIG,
			       "the genesis names no legacy snapshot; leave out --snapshot");
	if (snapshot == NULL)
		return lg_fail(error, LG_ECONFIG,
			       "the genesis names the legacy snapshot %s; give it with --snapshot",
			       LG_HEX_SHORT(genesis->snapshot_hash));
	if (!lg_hash_equal(&snapshot->hash, &genesis->snapshot_hash))
		return lg_fail(error, LG_ECONFIG,
			       "the snapshot's hash starts %s, but the genesis names %s; "
			       "give this chain's snapshot",
			       LG_HEX_SHORT(snapshot->hash), LG_HEX_SHORT(genesis->snapshot_hash));
	if (snapshot->total != genesis->snapshot_total)
		return lg_fail(error, LG_ECONFIG,
			       "the snapshot's balances add up to %" PRId64
			       ", but snapshotTotal in the genesis is %" PRId64,
			       snapshot->total, genesis->snapshot_total);
	return true;
}

int64_t lg_snapshot_balance(const struct lg_snapshot *snapshot, const struct lg_address *legacy)
{
	if (snapshot == NULL || snapshot->count == 0)
		return 0;

	const struct lg_legacy_balance *entry =
		bsearch(&legacy->body, snapshot->balances, snapshot->count, sizeof *entry,
			compare_addresses);

	return entry != NULL ? entry->balance : 0;
}
