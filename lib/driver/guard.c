#include "driver/guard.h"

#include "base/text.h"

/* Peers can name any old height, and each costs a read of the log. */
static const struct lg_rate lookup_rate = { .capacity = 100, .per_second = 50 };

static bool load_hash(const struct lg_guard *guard, int64_t height, struct lg_hash *hash,
		      struct lg_error *error)
{
	struct lg_buf storage = { 0 };
	struct lg_block block;
	bool loaded = lg_ledger_load(guard->ledger, height, &storage, &block, error);

	if (loaded)
		*hash = block.hash;
	lg_buf_free(&storage);
	return loaded;
}

static enum lg_guard_verdict halt_for_trusted(const struct lg_guard *guard, struct lg_error *why)
{
	lg_error_set(why, LG_EINVALID,
		     "the chain's block of height %" PRId64 " differs from the trusted block %s",
		     guard->trusted->height, LG_HEX(guard->trusted->hash));
	return LG_GUARD_HALT;
}

enum lg_guard_verdict lg_guard_hash(struct lg_guard *guard, int64_t height,
				    const struct lg_hash *hash, uint64_t now_ms,
				    struct lg_error *why)
{
	const struct lg_chain *chain = lg_ledger_chain(guard->ledger);
	const struct lg_tip *tip = lg_chain_tip(chain);
	struct lg_hash held = tip->hash;

	if (height > tip->height)
		return LG_GUARD_NEW;
	if (height <= 0) {
		held = *lg_chain_id(chain);
	} else if (guard->recent[height % LG_RECENT_HASHES].height == height) {
		held = guard->recent[height % LG_RECENT_HASHES].hash;
	} else if (height < tip->height) {
		if (!lg_bucket_take(&guard->lookups, lookup_rate, 1, now_ms))
			return LG_GUARD_HELD;
		if (!load_hash(guard, height, &held, why))
			return LG_GUARD_UNREADABLE;
	}
	return lg_hash_equal(&held, hash) ? LG_GUARD_HELD : LG_GUARD_CONFLICT;
}

static void keep_rival(const struct lg_guard *guard, const struct lg_block *block)
{
	struct lg_error error;

	if (!lg_evidence_wants_rival(guard->evidence, block))
		return;
	lg_log(guard->log, LG_WARN,
	       "the certified block %s rivals ours of height %" PRId64
	       "; no more than a third of the present validators signed it, so it is only kept as "
	       "evidence",
	       LG_HEX(block->hash), block->header.height);
	if (!lg_evidence_add_rival(guard->evidence, block, &error))
		lg_log(guard->log, LG_ERROR, "that evidence could not be stored: %s", error.text);
}

/* For a block of the height after the tip. */
static enum lg_guard_verdict judge_next(const struct lg_guard *guard, const struct lg_block *block,
					struct lg_error *why)
{
	struct lg_chain *chain = lg_ledger_chain(guard->ledger);

	if (lg_contradicts(guard->trusted, block->header.height, &block->hash) &&
	    lg_chain_check_certified(chain, block) == LG_VALID)
		return halt_for_trusted(guard, why);
	if (lg_hash_equal(&block->header.parent, &lg_chain_tip(chain)->hash) ||
	    !lg_chain_shows_fork(chain, block))
		return LG_GUARD_NEW;
	lg_error_set(why, LG_EINVALID,
		     "fork: the chain has diverged; the certified block %s of height %" PRId64
		     " does not follow our tip",
		     LG_HEX(block->hash), block->header.height);
	return LG_GUARD_HALT;
}

enum lg_guard_verdict lg_guard_block(struct lg_guard *guard, const struct lg_block *block,
				     uint64_t now_ms, struct lg_error *why)
{
	struct lg_chain *chain = lg_ledger_chain(guard->ledger);
	int64_t height = block->header.height;

	if (height == lg_chain_tip(chain)->height + 1)
		return judge_next(guard, block, why);

	enum lg_guard_verdict verdict = lg_guard_hash(guard, height, &block->hash, now_ms, why);

	if (verdict != LG_GUARD_CONFLICT)
		return verdict;
	if (lg_chain_shows_fork(chain, block)) {
		lg_error_set(why, LG_EINVALID,
			     "fork: two certified blocks at height %" PRId64 ", ours and %s",
			     height, LG_HEX(block->hash));
		return LG_GUARD_HALT;
	}
	if (!lg_chain_is_certified(chain, block))
		return LG_GUARD_CONFLICT;
	keep_rival(guard, block);
	return LG_GUARD_HELD;
}

enum lg_guard_verdict lg_guard_start(const struct lg_guard *guard, struct lg_error *why)
{
	int64_t height = guard->trusted->height;
	struct lg_hash held;

	if (height < 1 || height > lg_chain_tip(lg_ledger_chain(guard->ledger))->height)
		return LG_GUARD_HELD;
	if (!load_hash(guard, height, &held, why))
		return LG_GUARD_UNREADABLE;
	return lg_contradicts(guard->trusted, height, &held) ? halt_for_trusted(guard, why)
							     : LG_GUARD_HELD;
}

enum lg_guard_verdict lg_guard_committed(struct lg_guard *guard, const struct lg_block *block,
					 struct lg_error *why)
{
	int64_t height = block->header.height;

	guard->recent[height % LG_RECENT_HASHES].height = height;
	guard->recent[height % LG_RECENT_HASHES].hash = block->hash;
	return lg_contradicts(guard->trusted, height, &block->hash) ? halt_for_trusted(guard, why)
								    : LG_GUARD_HELD;
}
