#include "store/replay.h"

#include "store/backlog.h"
#include "store/log_reader.h"
#include "wire/record.h"

static bool commit(void *context, const struct lg_block *block, uint64_t offset,
		   struct lg_error *error)
{
	struct lg_replay *replay = context;
	struct lg_error cause;

	(void)offset;
	if (!lg_rule_holds(lg_chain_commit(replay->chain, block), &cause))
		return lg_log_damaged(replay->directory, replay->good_bytes,
				      lg_chain_tip(replay->chain)->height + 1, cause.text, error);
	replay->good_bytes += LG_RECORD_HEADER_SIZE + block->bytes.len;
	return true;
}

/* Tells the watcher, if the tip has moved since `before`. */
static bool may_go_on(const struct lg_replay *replay, int64_t before, struct lg_error *error)
{
	const struct lg_replay_watcher *watcher = &replay->watcher;
	int64_t height = lg_chain_tip(replay->chain)->height;

	return height == before || watcher->replayed == NULL ||
	       watcher->replayed(watcher->context, height, replay->last_height) ||
	       lg_fail(error, LG_ECUT, "stopped at height %" PRId64 " of the block log", height);
}

bool lg_replay_log(struct lg_replay *replay, struct lg_error *error)
{
	struct lg_log_reader *reader = lg_log_reader_open(replay->directory, error);
	struct lg_backlog backlog = { lg_chain_verifier(replay->chain), commit, .context = replay };
	enum lg_log_step step = LG_LOG_BLOCK;
	struct lg_block block;

	if (reader == NULL)
		return false;
	lg_log_reader_seek(reader, replay->good_bytes, lg_chain_tip(replay->chain)->height);
	while (step == LG_LOG_BLOCK) {
		int64_t before = lg_chain_tip(replay->chain)->height;

		step = lg_log_reader_next(reader, &block, error);
		if (!(step == LG_LOG_BLOCK ? lg_backlog_add(&backlog, &block, 0, error)
					   : lg_backlog_drain(&backlog, error)) ||
		    !may_go_on(replay, before, error))
			step = LG_LOG_FAILED;
	}
	if (step == LG_LOG_END)
		replay->torn_bytes = lg_log_reader_torn_bytes(reader);
	lg_backlog_free(&backlog);
	lg_log_reader_close(reader);
	return step == LG_LOG_END;
}
