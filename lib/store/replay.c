#include "store/replay.h"

#include "store/backlog.h"
#include "store/log_reader.h"
#include "wire/record.h"

static bool commit_backlog(struct lg_replay *replay, struct lg_backlog *backlog,
			   struct lg_error *error)
{
	const struct lg_replay_watcher *watcher = &replay->watcher;
	const struct lg_tip *tip = lg_chain_tip(replay->chain);
	struct lg_error cause;
	size_t count;
	const struct lg_block *blocks =
		lg_backlog_take(backlog, lg_chain_verifier(replay->chain), &count);

	for (size_t i = 0; i < count; i++) {
		if (!lg_rule_holds(lg_chain_commit(replay->chain, &blocks[i]), &cause))
			return lg_log_damaged(replay->directory, replay->good_bytes,
					      tip->height + 1, cause.text, error);
		replay->good_bytes += LG_RECORD_HEADER_SIZE + blocks[i].bytes.len;
	}
	if (count > 0 && watcher->replayed != NULL &&
	    !watcher->replayed(watcher->context, tip->height, replay->last_height))
		return lg_fail(error, LG_ECUT, "stopped at height %" PRId64 " of the block log",
			       tip->height);
	return true;
}

bool lg_replay_log(struct lg_replay *replay, struct lg_error *error)
{
	struct lg_log_reader *reader = lg_log_reader_open(replay->directory, error);
	struct lg_backlog backlog = { 0 };
	enum lg_log_step step = LG_LOG_BLOCK;
	struct lg_block block;

	if (reader == NULL)
		return false;
	lg_log_reader_seek(reader, replay->good_bytes, lg_chain_tip(replay->chain)->height);
	while (step == LG_LOG_BLOCK) {
		step = lg_log_reader_next(reader, &block, error);
		if (step == LG_LOG_BLOCK)
			lg_backlog_add(&backlog, &block);
		if ((step != LG_LOG_BLOCK || lg_backlog_is_full(&backlog)) &&
		    !commit_backlog(replay, &backlog, error))
			step = LG_LOG_FAILED;
	}
	if (step == LG_LOG_END)
		replay->torn_bytes = lg_log_reader_torn_bytes(reader);
	lg_backlog_free(&backlog);
	lg_log_reader_close(reader);
	return step == LG_LOG_END;
}
