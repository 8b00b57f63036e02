/* Reads the block log forwards, and starts again if it is asked for an earlier block. */
#include "client/stored.h"

#include <dirent.h>
#include <errno.h>

#include "base/memory.h"
#include "base/text.h"
#include "os/disk.h"
#include "store/block_reader.h"
#include "wire/packet.h"

#define MAX_ANSWER_BYTES (2 * LG_MIB)

struct lg_stored {
	struct lg_directory directory;
	struct lg_block_reader *reader;
	struct lg_status status;
	struct lg_error damage;
};

/* A directory's name holds only the first eight bytes of its chain's id; the rest stay zero. */
static bool find_only_chain(const char *data, struct lg_hash *chain_id, struct lg_error *error)
{
	char *path = lg_format("%s/ledger", data);
	DIR *chains = opendir(path);
	int cause = chains == NULL ? errno : 0;
	size_t count = 0;

	free(path);
	if (cause != 0 && cause != ENOENT && cause != ENOTDIR)
		return lg_fail(error, LG_ECONFIG, "cannot open its directory ledger: %s",
			       strerror(cause));
	if (chains != NULL) {
		for (const struct dirent *entry; (entry = readdir(chains)) != NULL;) {
			struct lg_hash id = { 0 };

			if (lg_hex_parse(lg_span_text(entry->d_name), &id, sizeof(uint64_t)) &&
			    count++ == 0)
				*chain_id = id;
		}
		closedir(chains);
	}
	if (count == 0)
		return lg_fail(error, LG_EMISSING,
			       "it is no data directory: it has no ledger/ID that can be read");
	return count == 1 ||
	       lg_fail(error, LG_ECONFIG, "it holds %zu chains; choose one with --genesis", count);
}

static bool rewind_log(struct lg_stored *stored, struct lg_error *error)
{
	lg_block_reader_close(stored->reader);
	stored->reader = lg_block_reader_open(&stored->directory, error);
	stored->status.height = 0;
	stored->status.tip_hash = stored->status.chain_id;
	stored->damage.code = LG_OK;
	return stored->reader != NULL;
}

static bool learn_chain_id(struct lg_stored *stored, struct lg_error *error)
{
	struct lg_block first;

	lg_error_set(error, LG_ECONFIG, "it holds no block yet; name its chain with --genesis");
	if (lg_block_reader_next(stored->reader, &first, error) != LG_READER_BLOCK)
		return false;
	stored->status.chain_id = first.header.parent;
	return rewind_log(stored, error);
}

struct lg_stored *lg_stored_open(const char *data, const struct lg_hash *chain_id,
				 struct lg_error *error)
{
	struct lg_hash found;

	if (chain_id == NULL && !find_only_chain(data, &found, error))
		return NULL;
	struct lg_stored *stored = LG_NEW(struct lg_stored);

	stored->status.chain_id = chain_id != NULL ? *chain_id : found;
	stored->directory = lg_directory_of(lg_os_disk(), data, &stored->status.chain_id);
	if (rewind_log(stored, error) && (chain_id != NULL || learn_chain_id(stored, error)))
		return stored;
	lg_stored_close(stored);
	return NULL;
}

void lg_stored_close(struct lg_stored *stored)
{
	if (stored == NULL)
		return;
	lg_block_reader_close(stored->reader);
	lg_directory_free(&stored->directory);
	free(stored);
}

struct lg_status lg_stored_status(const struct lg_stored *stored)
{
	return stored->status;
}

bool lg_stored_blocks(struct lg_stored *stored, int64_t from, int64_t to, struct lg_buf *frames,
		      struct lg_error *error)
{
	struct lg_block block;
	size_t begun = 0;

	if (from <= stored->status.height && !rewind_log(stored, error))
		return false;
	while (stored->status.height < to && frames->len < MAX_ANSWER_BYTES &&
	       stored->damage.code == LG_OK &&
	       lg_block_reader_next(stored->reader, &block, &stored->damage) == LG_READER_BLOCK) {
		stored->status.height++;
		stored->status.tip_hash = block.hash;
		if (stored->status.height < from)
			continue;
		if ((stored->status.height - from) % LG_BATCH_MAX_BLOCKS == 0)
			begun = lg_batch_frame_begin(frames, 0);
		lg_batch_frame_add(frames, begun, block.bytes);
	}
	if (frames->len > 0 || stored->damage.code == LG_OK)
		return true;
	*error = stored->damage;
	return false;
}
