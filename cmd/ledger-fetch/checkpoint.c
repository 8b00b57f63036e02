/*
 * FILE.checkpoint spares a verified fetch the replay of FILE. It holds a height, a digest of the
 * file's blocks up to there, and the ledger's state after them. Whatever does not fit is ignored,
 * so it needs no sync, and removing it only costs time.
 */
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "fetch.h"
#include "os/clock.h"
#include "os/disk.h"
#include "wire/packet.h"

#define DIGEST_SIZE crypto_generichash_BYTES
#define MIN_PAUSE_MS 5000
/* Saving takes at most one part in so many of the time. */
#define PAUSE_FACTOR 20

static const char *path; /* NULL if no checkpoint is kept */
static crypto_generichash_state digester;
static int64_t digested_height, saved_height;
static uint64_t next_save_ms;

static bool read_whole(struct lg_buf *content)
{
	struct lg_disk *disk = lg_os_disk();
	struct lg_error error;
	struct lg_file *file = disk->open(disk, path, LG_OPEN_READ, &error);
	uint64_t size;
	bool was_read = file != NULL && disk->size(file, &size, &error) && size > 0 &&
			disk->read(file, 0, lg_buf_extend(content, size), size, &error);

	if (file != NULL)
		disk->close(file);
	return was_read;
}

/* Digests the file up to the block of `height`, which stays valid until `input` is read again. */
static const struct lg_block *find_block(struct lg_input *input, int64_t height,
					 uint8_t digest[DIGEST_SIZE])
{
	static struct lg_packet packet;
	crypto_generichash_state state;
	struct lg_input_item item;
	struct lg_error error;

	crypto_generichash_init(&state, NULL, 0, DIGEST_SIZE);
	while (lg_input_next(input, &item, &error) == LG_INPUT_ITEM &&
	       item.frame.type == LG_FRAME_BLOCK_BATCH &&
	       lg_packet_decode(&item.frame, &packet) == LG_VALID) {
		for (size_t i = 0; i < packet.batch.count; i++) {
			const struct lg_block *block = &packet.batch.blocks[i];

			crypto_generichash_update(&state, block->bytes.p, block->bytes.len);
			if (block->header.height == height) {
				crypto_generichash_final(&state, digest, DIGEST_SIZE);
				return block;
			}
		}
	}
	return NULL;
}

static struct lg_chain *restore(const struct lg_chain_options *options, struct lg_span content)
{
	struct lg_reader reader = { .rest = content };
	int64_t height = lg_read_i64(&reader);
	struct lg_span chain_id = lg_read_span(&reader, sizeof(struct lg_hash));
	struct lg_span stored = lg_read_span(&reader, DIGEST_SIZE);
	struct lg_error error;
	struct lg_input *input = lg_input_open(order.path, &error);
	uint8_t digest[DIGEST_SIZE];
	const struct lg_block *tip = input != NULL ? find_block(input, height, digest) : NULL;
	struct lg_chain *chain = NULL;

	if (tip != NULL && lg_span_equal(chain_id, LG_SPAN_OF(*cli_chain_id())) &&
	    lg_span_equal(stored, LG_SPAN_OF(digest)))
		chain = lg_chain_restore(options, reader.rest, tip, &error);
	lg_input_free(input);
	return chain;
}

struct lg_chain *checkpoint_open(const struct lg_chain_options *options)
{
	struct lg_buf content = { 0 };
	struct lg_chain *chain = NULL;
	struct stat status;

	if (order.path == NULL || (lstat(order.path, &status) == 0 && !S_ISREG(status.st_mode)))
		return NULL;
	path = cli_keep(lg_format("%s.checkpoint", order.path));
	crypto_generichash_init(&digester, NULL, 0, DIGEST_SIZE);
	next_save_ms = lg_clock_ms() + MIN_PAUSE_MS;
	if (read_whole(&content))
		chain = restore(options, lg_buf_span(&content));
	if (chain != NULL)
		saved_height = lg_chain_tip(chain)->height;
	lg_buf_free(&content);
	return chain;
}

void checkpoint_add(const struct lg_block *block)
{
	if (path != NULL)
		crypto_generichash_update(&digester, block->bytes.p, block->bytes.len);
	digested_height = block->header.height;
}

static bool write_state(const char *temporary, const struct lg_chain *chain, struct lg_error *error)
{
	crypto_generichash_state state = digester;
	struct lg_output *output = lg_output_open(temporary, 0, error);

	if (output == NULL)
		return false;
	lg_put_i64(&output->buffer, digested_height);
	lg_put_span(&output->buffer, LG_SPAN_OF(*cli_chain_id()));
	crypto_generichash_final(&state, lg_buf_extend(&output->buffer, DIGEST_SIZE), DIGEST_SIZE);
	lg_chain_checkpoint(chain, &output->buffer);
	bool is_committed = lg_output_commit(output, error);

	return lg_output_close(output, error) && is_committed &&
	       (rename(temporary, path) == 0 || lg_fail_to_write(error, path));
}

void checkpoint_save(const struct lg_chain *chain, bool is_last)
{
	uint64_t began_ms = lg_clock_ms();
	struct lg_error error;

	if (path == NULL || digested_height == saved_height ||
	    digested_height != lg_chain_tip(chain)->height || (!is_last && began_ms < next_save_ms))
		return;
	char *temporary = lg_format("%s.new", path);

	if (!write_state(temporary, chain, &error)) {
		cli_warn("the blocks are written, but no checkpoint: %s", error.text);
		unlink(temporary);
		path = NULL;
	}
	free(temporary);
	saved_height = digested_height;
	next_save_ms =
		lg_clock_ms() + LG_MAX(MIN_PAUSE_MS, PAUSE_FACTOR * (lg_clock_ms() - began_ms));
}
