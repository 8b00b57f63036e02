#include "driver/fork_check.h"

#include "base/text.h"

#define MAX_SITES 1024

/* Peers can name any old height, and each costs a read of the log. */
static const struct lg_rate shared_rate = { .capacity = 100, .per_second = 50 };
/* Each site has these too, so that no other can crowd out its proof of a fork. */
static const struct lg_rate own_rate = { .capacity = 4, .per_second = 1 };

struct lg_fork_check lg_fork_check_of(struct lg_ledger *ledger, const struct lg_trusted *trusted,
				      struct lg_evidence_file *evidence, struct lg_log *log)
{
	return (struct lg_fork_check){ ledger, trusted, evidence, log,
				       .own_lookups = LG_LRU(struct lg_peer_id, struct lg_bucket,
							     MAX_SITES) };
}

void lg_fork_check_free(struct lg_fork_check *check)
{
	lg_lru_free(&check->own_lookups);
}

static bool may_look_up(struct lg_fork_check *check, const struct lg_peer_id *prover,
			uint64_t now_ms)
{
	if (lg_bucket_take(&check->lookups, shared_rate, 1, now_ms))
		return true;
	if (prover == NULL)
		return false;

	struct lg_peer_id site = lg_peer_site(prover);

	return lg_bucket_take(lg_lru_put(&check->own_lookups, &site), own_rate, 1, now_ms);
}

static bool load_hash(const struct lg_fork_check *check, int64_t height, struct lg_hash *hash,
		      struct lg_error *error)
{
	struct lg_buf storage = { 0 };
	struct lg_block block;
	bool loaded = lg_ledger_load(check->ledger, height, &storage, &block, error);

	if (loaded)
		*hash = block.hash;
	lg_buf_free(&storage);
	return loaded;
}

static enum lg_fork_finding halt_for_trusted(const struct lg_fork_check *check,
					     struct lg_error *why)
{
	lg_error_set(why, LG_EINVALID,
		     "the chain's block of height %" PRId64 " differs from the trusted block %s",
		     check->trusted->height, LG_HEX(check->trusted->hash));
	return LG_FOUND_FORK;
}

enum lg_fork_finding lg_fork_check_hash(struct lg_fork_check *check, int64_t height,
					const struct lg_hash *hash, const struct lg_peer_id *prover,
					uint64_t now_ms, struct lg_error *why)
{
	const struct lg_chain *chain = lg_ledger_chain(check->ledger);
	const struct lg_tip *tip = lg_chain_tip(chain);
	struct lg_hash held = tip->hash;

	if (height > tip->height)
		return LG_FOUND_NEW;
	if (height <= 0) {
		held = *lg_chain_id(chain);
	} else if (check->recent[height % LG_RECENT_HASHES].height == height) {
		held = check->recent[height % LG_RECENT_HASHES].hash;
	} else if (height < tip->height) {
		if (!may_look_up(check, prover, now_ms))
			return LG_FOUND_HELD;
		if (!load_hash(check, height, &held, why))
			return LG_FOUND_UNREADABLE;
	}
	return lg_hash_equal(&held, hash) ? LG_FOUND_HELD : LG_FOUND_CONFLICT;
}

static void keep_rival(const struct lg_fork_check *check, const struct lg_block *block)
{
	struct lg_error error;

	if (!lg_evidence_wants_rival(check->evidence, block))
		return;
	lg_log(check->log, LG_WARN,
	       "the certified block %s rivals ours of height %" PRId64
	       "; no more than a third of the present validators signed it, so it is only kept as "
	       "evidence",
	       LG_HEX(block->hash), block->header.height);
	if (!lg_evidence_add_rival(check->evidence, block, &error))
		lg_log(check->log, LG_ERROR, "that evidence could not be stored: %s", error.text);
}

/* For a block of the height after the tip. */
static enum lg_fork_finding judge_next(const struct lg_fork_check *check,
				       const struct lg_block *block, struct lg_error *why)
{
	struct lg_chain *chain = lg_ledger_chain(check->ledger);

	if (lg_contradicts(check->trusted, block->header.height, &block->hash) &&
	    lg_chain_check_certified(chain, block) == LG_VALID)
		return halt_for_trusted(check, why);
	if (lg_hash_equal(&block->header.parent, &lg_chain_tip(chain)->hash) ||
	    !lg_chain_shows_fork(chain, block))
		return LG_FOUND_NEW;
	lg_error_set(why, LG_EINVALID,
		     "fork: the chain has diverged; the certified block %s of height %" PRId64
		     " does not follow our tip",
		     LG_HEX(block->hash), block->header.height);
	return LG_FOUND_FORK;
}

enum lg_fork_finding lg_fork_check_block(struct lg_fork_check *check, const struct lg_block *block,
					 const struct lg_peer_id *sender, uint64_t now_ms,
					 struct lg_error *why)
{
	struct lg_chain *chain = lg_ledger_chain(check->ledger);
	int64_t height = block->header.height;

	if (height == lg_chain_tip(chain)->height + 1)
		return judge_next(check, block, why);

	enum lg_fork_finding finding =
		lg_fork_check_hash(check, height, &block->hash, sender, now_ms, why);

	if (finding != LG_FOUND_CONFLICT)
		return finding;
	if (lg_chain_shows_fork(chain, block)) {
		lg_error_set(why, LG_EINVALID,
			     "fork: two certified blocks at height %" PRId64 ", ours and %s",
			     height, LG_HEX(block->hash));
		return LG_FOUND_FORK;
	}
	if (!lg_chain_is_certified(chain, block))
		return LG_FOUND_CONFLICT;
	keep_rival(check, block);
	return LG_FOUND_HELD;
}

enum lg_fork_finding lg_fork_check_start(const struct lg_fork_check *check, struct lg_error *why)
{
	int64_t height = check->trusted->height;
	struct lg_hash held;

	if (height < 1 || height > lg_chain_tip(lg_ledger_chain(check->ledger))->height)
		return LG_FOUND_HELD;
	if (!load_hash(check, height, &held, why))
		return LG_FOUND_UNREADABLE;
	return lg_contradicts(check->trusted, height, &held) ? halt_for_trusted(check, why)
							     : LG_FOUND_HELD;
}

enum lg_fork_finding lg_fork_check_committed(struct lg_fork_check *check,
					     const struct lg_block *block, struct lg_error *why)
{
	int64_t height = block->header.height;

	check->recent[height % LG_RECENT_HASHES].height = height;
	check->recent[height % LG_RECENT_HASHES].hash = block->hash;
	return lg_contradicts(check->trusted, height, &block->hash) ? halt_for_trusted(check, why)
								    : LG_FOUND_HELD;
}
