#include "store/ledger.h"

#include "base/memory.h"
#include "store/backlog.h"
#include "store/block_reader.h"
#include "wire/record.h"

struct lg_ledger {
	struct lg_directory directory;
	struct lg_block_log *blocks;
	struct lg_chain *chain;
	int64_t restored_height;
	bool grouping;
	struct lg_buf encoded; /* reused for each commit */
};

/* Replaying the log */

struct replay {
	const struct lg_directory *directory;
	struct lg_chain *chain;
	struct lg_replay_watcher watcher;
	int64_t last_height; /* only for the watcher; 0 if it is not known */
	uint64_t good_bytes; /* where the record of the chain's tip ends; kept current */
	uint64_t torn_bytes; /* set by the replay */
};

static bool commit_replayed(void *context, const struct lg_block *block, uint64_t offset,
			    struct lg_error *error)
{
	struct replay *replay = context;
	struct lg_error cause;

	(void)offset;
	if (!lg_rule_holds(lg_chain_commit(replay->chain, block), &cause))
		return lg_block_log_damaged(replay->directory, replay->good_bytes,
					    lg_chain_tip(replay->chain)->height + 1, cause.text,
					    error);
	replay->good_bytes += LG_RECORD_HEADER_SIZE + block->bytes.len;
	return true;
}

/* Tells the watcher if the tip has moved since `before`. False if the watcher stops the replay. */
static bool may_go_on(const struct replay *replay, int64_t before, struct lg_error *error)
{
	int64_t height = lg_chain_tip(replay->chain)->height;

	return height == before ||
	       lg_replay_goes_on(&replay->watcher, height, replay->last_height, error);
}

/*
 * Commits the log's blocks beyond the chain's tip. LG_ECORRUPT for damage or a broken rule, with
 * every block before it committed; LG_ESTOPPED if the watcher gave up.
 */
static bool replay_log(struct replay *replay, struct lg_error *error)
{
	struct lg_block_reader *reader = lg_block_reader_open(replay->directory, error);
	struct lg_backlog backlog = { lg_chain_verifier(replay->chain), commit_replayed,
				      .context = replay };
	enum lg_block_reader_step step = LG_READER_BLOCK;
	struct lg_block block;

	if (reader == NULL)
		return false;
	lg_block_reader_seek(reader, replay->good_bytes, lg_chain_tip(replay->chain)->height);
	while (step == LG_READER_BLOCK) {
		int64_t before = lg_chain_tip(replay->chain)->height;

		step = lg_block_reader_next(reader, &block, error);
		if (!(step == LG_READER_BLOCK ? lg_backlog_add(&backlog, &block, 0, error)
					      : lg_backlog_drain(&backlog, error)) ||
		    !may_go_on(replay, before, error))
			step = LG_READER_FAILED;
	}
	if (step == LG_READER_END)
		replay->torn_bytes = lg_block_reader_torn_bytes(reader);
	lg_backlog_free(&backlog);
	lg_block_reader_close(reader);
	return step == LG_READER_END;
}

/* Opening */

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

/* A checkpoint only saves time, so one that does not fit the log is ignored. */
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

	struct replay replay = {
		.directory = &ledger->directory,
		.chain = ledger->chain,
		.watcher = options->watcher,
		.last_height = lg_ledger_durable_height(ledger),
	};

	if (ledger->restored_height == replay.last_height)
		return true;
	return lg_block_log_offset(ledger->blocks, ledger->restored_height + 1, &replay.good_bytes,
				   error) &&
	       replay_log(&replay, error);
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
		ledger->blocks = lg_block_log_open(&ledger->directory, options->log,
						   &options->watcher, error);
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

/* Committing */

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

bool lg_ledger_check(const struct lg_ledger *ledger, struct lg_error *error)
{
	return lg_block_log_check(ledger->blocks, error);
}

bool lg_ledger_reopen(struct lg_ledger *ledger, struct lg_error *error)
{
	return lg_block_log_recover(ledger->blocks, lg_chain_tip(ledger->chain)->height, error) &&
	       lg_ledger_end_group(ledger, error);
}

/* Checking and repairing */

#define COPY_SIZE LG_MIB

/* What is done to a directory that is locked and has been checked. */
typedef bool follow_up(const struct lg_directory *directory, struct lg_check_report *report,
		       struct lg_error *error);

static bool check_log(struct replay *replay, struct lg_check_report *report, struct lg_error *error)
{
	bool whole = replay_log(replay, error);

	*report = (struct lg_check_report){
		.height = lg_chain_tip(replay->chain)->height,
		.tip_hash = lg_chain_tip(replay->chain)->hash,
		.good_bytes = replay->good_bytes,
		.torn_bytes = replay->torn_bytes,
		.damaged = !whole && error->code == LG_ECORRUPT,
	};
	if (report->damaged)
		report->damage = *error;
	return whole || report->damaged;
}

static bool check_then(follow_up *then, const struct lg_ledger_options *options,
		       struct lg_check_report *report, struct lg_error *error)
{
	struct lg_chain *chain = lg_chain_new(&options->chain, error);

	if (chain == NULL)
		return false;
	struct lg_directory directory =
		lg_directory_of(options->disk, options->data, lg_chain_id(chain));
	struct replay replay = { &directory, chain, .watcher = options->watcher };
	bool done =
		lg_directory_has(&directory, LG_BLOCKS_FILE, error) &&
		(then != NULL ? lg_directory_lock : lg_directory_lock_to_read)(&directory, error) &&
		check_log(&replay, report, error) &&
		(then == NULL || then(&directory, report, error));

	lg_directory_free(&directory);
	lg_chain_free(chain);
	return done;
}

bool lg_store_check(const struct lg_ledger_options *options, struct lg_check_report *report,
		    struct lg_error *error)
{
	return check_then(NULL, options, report, error);
}

static bool copy_content(struct lg_disk *disk, struct lg_file *from, struct lg_file *to,
			 struct lg_error *error)
{
	struct lg_buf piece = { 0 };
	uint64_t size = 0;
	bool copied = disk->size(from, &size, error);

	for (uint64_t done = 0; copied && done < size; done += piece.len) {
		size_t len = LG_MIN(COPY_SIZE, size - done);

		piece.len = 0;
		copied = disk->read(from, done, lg_buf_extend(&piece, len), len, error) &&
			 disk->write(to, done, lg_buf_span(&piece), error);
	}
	lg_buf_free(&piece);
	return copied && disk->sync(to, error);
}

static bool keep_copy(const struct lg_directory *directory, struct lg_file *log, const char *name,
		      struct lg_error *error)
{
	struct lg_disk *disk = directory->disk;
	struct lg_file *copy = lg_directory_open(directory, name, LG_OPEN_EMPTY, error);
	struct lg_error ignored;

	if (copy == NULL)
		return false;
	bool kept = copy_content(disk, log, copy, error) &&
		    disk->sync_directory(disk, directory->path, error);

	disk->close(copy);
	if (!kept && !lg_directory_remove(directory, name, &ignored))
		lg_error_locate(error, "%s is only a part of the log", name);
	return kept;
}

static bool cut_damage(const struct lg_directory *directory, struct lg_check_report *report,
		       struct lg_error *error)
{
	struct lg_disk *disk = directory->disk;
	unsigned number = 1;

	if (!report->damaged)
		return true;
	do
		memcpy(report->kept, lg_damaged_log_name(number++).text, sizeof report->kept);
	while (lg_directory_has(directory, report->kept, error));
	if (error->code != LG_EMISSING)
		return false;

	struct lg_file *log = lg_directory_open(directory, LG_BLOCKS_FILE, LG_OPEN_UPDATE, error);

	if (log == NULL)
		return false;
	bool cut = keep_copy(directory, log, report->kept, error) &&
		   disk->truncate(log, report->good_bytes, error) && disk->sync(log, error);

	disk->close(log);
	return cut;
}

bool lg_store_repair(const struct lg_ledger_options *options, struct lg_check_report *report,
		     struct lg_error *error)
{
	return check_then(cut_damage, options, report, error);
}
