#include "store/ledger.h"

#include "base/memory.h"
#include "store/replay.h"

struct lg_ledger {
	struct lg_directory directory;
	struct lg_block_log *blocks;
	struct lg_chain *chain;
	int64_t restored_height;
	bool grouping;
	struct lg_buf encoded; /* reused for each commit */
};

static struct lg_chain *chain_of_checkpoint(const struct lg_ledger *ledger,
					    const struct lg_ledger_options *options, int64_t height,
					    struct lg_span state, struct lg_error *error)
{
	struct lg_buf storage = { 0 };
	struct lg_chain *chain = NULL;
	struct lg_block tip;

	if (lg_block_log_load(ledger->blocks, height, &storage, &tip, error))
		chain = lg_chain_restore(&options->chain, state, &tip, error);
	lg_buf_free(&storage);
	return chain;
}

/* A checkpoint only saves time, so one that does not fit is passed over. */
static void restore_checkpoint(struct lg_ledger *ledger, const struct lg_ledger_options *options)
{
	struct lg_buf state = { 0 };
	struct lg_error error;
	int64_t height = options->find_checkpoint(&ledger->directory,
						  lg_ledger_durable_height(ledger), &state);

	if (height > 0) {
		struct lg_chain *chain =
			chain_of_checkpoint(ledger, options, height, lg_buf_span(&state), &error);

		if (chain != NULL) {
			lg_chain_free(ledger->chain);
			ledger->chain = chain;
			ledger->restored_height = height;
		} else {
			lg_log(options->log, LG_WARN,
			       "replaying the whole log, since the checkpoint of height %" PRId64
			       " is of no use: %s",
			       height, error.text);
		}
	}
	lg_buf_free(&state);
}

static bool rebuild_state(struct lg_ledger *ledger, const struct lg_ledger_options *options,
			  struct lg_error *error)
{
	if (options->find_checkpoint != NULL)
		restore_checkpoint(ledger, options);

	struct lg_replay replay = {
		.directory = &ledger->directory,
		.chain = ledger->chain,
		.watcher = options->watcher,
		.last_height = lg_ledger_durable_height(ledger),
	};

	if (ledger->restored_height == replay.last_height)
		return true;
	return lg_block_log_offset(ledger->blocks, ledger->restored_height + 1, &replay.good_bytes,
				   error) &&
	       lg_replay_log(&replay, error);
}

struct lg_ledger *lg_ledger_open(const struct lg_ledger_options *options, struct lg_error *error)
{
	struct lg_chain *chain = lg_chain_new(&options->chain, error);

	if (chain == NULL)
		return NULL;
	struct lg_ledger *ledger = LG_NEW(struct lg_ledger);

	ledger->chain = chain;
	ledger->directory = lg_directory_of(options->disk, options->data, lg_chain_id(chain));
	if (lg_directory_lock(&ledger->directory, error))
		ledger->blocks = lg_block_log_open(&ledger->directory, options->log, error);
	if (ledger->blocks != NULL && rebuild_state(ledger, options, error))
		return ledger;
	lg_ledger_close(ledger);
	return NULL;
}

struct lg_ledger *lg_ledger_new_unlogged(const struct lg_chain_options *options,
					 struct lg_error *error)
{
	struct lg_ledger ledger = { .chain = lg_chain_new(options, error) };

	return ledger.chain == NULL ? NULL : lg_memdup(&ledger, sizeof ledger);
}

void lg_ledger_close(struct lg_ledger *ledger)
{
	if (ledger == NULL)
		return;
	lg_chain_free(ledger->chain);
	lg_block_log_close(ledger->blocks);
	lg_directory_free(&ledger->directory);
	lg_buf_free(&ledger->encoded);
	free(ledger);
}

struct lg_chain *lg_ledger_chain(const struct lg_ledger *ledger)
{
	return ledger->chain;
}

const struct lg_block_log *lg_ledger_blocks(const struct lg_ledger *ledger)
{
	return ledger->blocks;
}

const struct lg_directory *lg_ledger_directory(const struct lg_ledger *ledger)
{
	return &ledger->directory;
}

int64_t lg_ledger_durable_height(const struct lg_ledger *ledger)
{
	return lg_block_log_durable_height(ledger->blocks);
}

int64_t lg_ledger_restored_height(const struct lg_ledger *ledger)
{
	return ledger->restored_height;
}

bool lg_ledger_load(const struct lg_ledger *ledger, int64_t height, struct lg_buf *storage,
		    struct lg_block *block, struct lg_error *error)
{
	return lg_block_log_load_appended(ledger->blocks, height, storage, block, error);
}

bool lg_ledger_commit(struct lg_ledger *ledger, const struct lg_block *block, enum lg_rule *rule,
		      struct lg_error *error)
{
	if (ledger->blocks == NULL) {
		*rule = lg_chain_commit(ledger->chain, block);
		return true;
	}
	*rule = lg_chain_check_certified(ledger->chain, block);
	if (*rule != LG_VALID)
		return true;
	ledger->encoded.len = 0;
	lg_put_block(&ledger->encoded, block);
	if (!lg_block_log_append(ledger->blocks, lg_buf_span(&ledger->encoded), error))
		return false;
	if (!ledger->grouping && !lg_block_log_sync(ledger->blocks, error))
		return false;
	*rule = lg_chain_commit(ledger->chain, block);
	return true;
}

void lg_ledger_begin_group(struct lg_ledger *ledger)
{
	ledger->grouping = true;
	lg_block_log_begin_group(ledger->blocks);
}

bool lg_ledger_sync(struct lg_ledger *ledger, struct lg_error *error)
{
	return lg_block_log_sync(ledger->blocks, error);
}

bool lg_ledger_end_group(struct lg_ledger *ledger, struct lg_error *error)
{
	ledger->grouping = false;
	return ledger->blocks == NULL || lg_block_log_end_group(ledger->blocks, error);
}

bool lg_ledger_reopen(struct lg_ledger *ledger, struct lg_error *error)
{
	return lg_block_log_recover(ledger->blocks, lg_chain_tip(ledger->chain)->height, error) &&
	       lg_ledger_end_group(ledger, error);
}
