/*
 * An open-addressed hash table in a file, kept at most half full. It is not SQLite because it must
 * run over the disk table, where tests tear and lose its writes.
 */
#include "feed/index.h"

#include <sodium.h>

#include "base/memory.h"
#include "feed/log.h"

#define MAGIC "LGFIDX01"
#define HEADER_SIZE 80
#define SLOT_SIZE 16
#define SLOTS_READ_AT_ONCE 256
#define MIN_CAPACITY SLOTS_READ_AT_ONCE

/* A slot is a keyed hash of its key, which is never 0, and an offset. */
struct slot {
	uint64_t tag, offset;
};

static uint64_t tag_of(const struct lg_feed_index *index, enum lg_feed_index_kind kind,
		       struct lg_span key)
{
	uint8_t salt[sizeof index->salt], tag[crypto_shorthash_BYTES];

	memcpy(salt, index->salt, sizeof salt);
	salt[0] ^= (uint8_t)kind;
	crypto_shorthash(tag, key.p, key.len, salt);
	return LG_MAX(lg_load_be(tag, sizeof tag), 1);
}

static uint64_t slot_offset(uint64_t place)
{
	return HEADER_SIZE + place * SLOT_SIZE;
}

static struct slot slot_at(const uint8_t *bytes)
{
	return (struct slot){ lg_load_be(bytes, sizeof(uint64_t)),
			      lg_load_be(bytes + sizeof(uint64_t), sizeof(uint64_t)) };
}

/* Finds the slot that has the tag, or the free one where it belongs. */
static bool probe(const struct lg_feed_index *index, uint64_t tag, uint64_t *place,
		  struct slot *slot, struct lg_error *error)
{
	for (uint64_t step = 0; step < index->capacity; step++) {
		uint8_t bytes[SLOT_SIZE];

		*place = (tag + step) % index->capacity;
		if (!index->disk->read(index->file, slot_offset(*place), bytes, sizeof bytes,
				       error))
			return false;
		*slot = slot_at(bytes);
		if (slot->tag == 0 || slot->tag == tag)
			return true;
	}
	return lg_fail(error, LG_ECORRUPT, "%s is damaged; remove it, and it is made again",
		       index->path);
}

static bool insert(struct lg_feed_index *index, struct slot slot, struct lg_error *error)
{
	uint8_t bytes[SLOT_SIZE];
	struct slot found;
	uint64_t place;

	lg_store_be(bytes, sizeof slot.tag, slot.tag);
	lg_store_be(bytes + sizeof slot.tag, sizeof slot.offset, slot.offset);
	/* A slot that a crash left behind is counted again, which only makes us grow sooner. */
	index->count++;
	return probe(index, slot.tag, &place, &found, error) &&
	       index->disk->write(index->file, slot_offset(place), LG_SPAN_OF(bytes), error);
}

static bool write_header(const struct lg_feed_index *index, struct lg_error *error)
{
	struct lg_buf header = { 0 };

	lg_put_text(&header, MAGIC);
	lg_put(&header, index->salt, sizeof index->salt);
	lg_put_u64(&header, index->capacity);
	lg_put_u64(&header, index->count);
	lg_put_u64(&header, index->checkpoint.covered);
	lg_put_u64(&header, index->checkpoint.head);
	lg_put_u64(&header, index->checkpoint.whole);
	lg_put_u64(&header, index->checkpoint.fork_offset);
	lg_put_u64(&header, lg_feed_checksum(lg_buf_span(&header)));

	bool written = index->disk->write(index->file, 0, lg_buf_span(&header), error);

	lg_buf_free(&header);
	return written;
}

static bool read_header(struct lg_feed_index *index)
{
	uint8_t header[HEADER_SIZE];
	struct lg_reader reader = { .rest = LG_SPAN_OF(header) };
	struct lg_span checked = { header, sizeof header - sizeof(uint64_t) };
	struct lg_error ignored;
	uint64_t size;

	if (!index->disk->size(index->file, &size, &ignored) ||
	    !index->disk->read(index->file, 0, header, sizeof header, &ignored) ||
	    !lg_span_equal(lg_read_span(&reader, strlen(MAGIC)), lg_span_text(MAGIC)))
		return false;
	lg_read_into(&reader, index->salt, sizeof index->salt);
	index->capacity = lg_read_u64(&reader);
	index->count = lg_read_u64(&reader);
	index->checkpoint.covered = lg_read_u64(&reader);
	index->checkpoint.head = lg_read_u64(&reader);
	index->checkpoint.whole = lg_read_u64(&reader);
	index->checkpoint.fork_offset = lg_read_u64(&reader);
	return lg_read_u64(&reader) == lg_feed_checksum(checked) &&
	       size == slot_offset(index->capacity);
}

static void close_file(struct lg_feed_index *index)
{
	if (index->file != NULL)
		index->disk->close(index->file);
	index->file = NULL;
}

bool lg_feed_index_open(struct lg_feed_index *index, struct lg_disk *disk, const char *path,
			bool writable, uint64_t log_size, lg_random_fill *random,
			struct lg_error *error)
{
	struct lg_feed_index empty = {
		.disk = disk,
		.path = path,
		.checkpoint.covered = LG_FEED_LOG_START,
		.pending = LG_MAP(uint64_t, uint64_t),
	};

	random(empty.salt, sizeof empty.salt);
	*index = empty;
	index->file = disk->open(disk, path, writable ? LG_OPEN_UPDATE : LG_OPEN_READ, error);
	if (index->file == NULL)
		return error->code == LG_EMISSING;
	if (!read_header(index) || index->checkpoint.covered > log_size) {
		close_file(index);
		*index = empty;
		return !writable || lg_disk_discard(disk, path, error);
	}
	return true;
}

void lg_feed_index_close(struct lg_feed_index *index)
{
	close_file(index);
	lg_map_free(&index->pending);
	*index = (struct lg_feed_index){ 0 };
}

bool lg_feed_index_get(const struct lg_feed_index *index, enum lg_feed_index_kind kind,
		       struct lg_span key, uint64_t *offset, struct lg_error *error)
{
	uint64_t tag = tag_of(index, kind, key), place;
	const uint64_t *pending = lg_map_get(&index->pending, &tag);
	struct slot slot = { 0 };

	if (pending == NULL && index->file != NULL && !probe(index, tag, &place, &slot, error))
		return false;
	*offset = pending != NULL ? *pending : slot.tag == tag ? slot.offset : 0;
	return true;
}

void lg_feed_index_put(struct lg_feed_index *index, enum lg_feed_index_kind kind,
		       struct lg_span key, uint64_t offset)
{
	uint64_t tag = tag_of(index, kind, key);

	*(uint64_t *)lg_map_put(&index->pending, &tag) = offset;
}

static bool copy_slots(const struct lg_feed_index *from, struct lg_feed_index *to,
		       struct lg_error *error)
{
	for (uint64_t place = 0; place < from->capacity; place += SLOTS_READ_AT_ONCE) {
		uint8_t slots[SLOTS_READ_AT_ONCE][SLOT_SIZE];

		if (!from->disk->read(from->file, slot_offset(place), slots, sizeof slots, error))
			return false;
		for (size_t i = 0; i < LG_COUNT(slots); i++)
			if (slot_at(slots[i]).tag != 0 && !insert(to, slot_at(slots[i]), error))
				return false;
	}
	return true;
}

/* Into a new file, so that a reader in another process keeps a table that holds together. */
static bool grow(struct lg_feed_index *index, uint64_t needed, struct lg_error *error)
{
	struct lg_disk *disk = index->disk;
	struct lg_feed_index larger = *index;
	char *path = disk->resolve(disk, index->path, error);

	if (path == NULL)
		return false;
	char *new_path = lg_format("%s.new", path);

	larger.count = 0;
	larger.capacity = MIN_CAPACITY;
	while (larger.capacity < 2 * needed)
		larger.capacity *= 2;
	larger.file = disk->open(disk, new_path, LG_OPEN_EMPTY, error);

	bool grown = larger.file != NULL &&
		     disk->truncate(larger.file, slot_offset(larger.capacity), error) &&
		     copy_slots(index, &larger, error) && write_header(&larger, error) &&
		     disk->sync(larger.file, error) && disk->rename(disk, new_path, path, error);

	free(path);
	free(new_path);
	close_file(grown ? index : &larger);
	if (grown)
		*index = larger;
	return grown;
}

bool lg_feed_index_flush(struct lg_feed_index *index, const struct lg_feed_checkpoint *checkpoint,
			 struct lg_error *error)
{
	uint64_t needed = index->count + index->pending.count;
	size_t cursor = 0;

	if (2 * needed >= index->capacity && !grow(index, needed + 1, error))
		return false;
	for (const uint64_t *offset; (offset = lg_map_next(&index->pending, &cursor)) != NULL;) {
		const uint64_t *tag = lg_map_key_of(&index->pending, offset);

		if (!insert(index, (struct slot){ *tag, *offset }, error))
			return false;
	}
	lg_map_free(&index->pending);
	index->checkpoint = *checkpoint;
	return index->disk->sync(index->file, error) && write_header(index, error);
}
