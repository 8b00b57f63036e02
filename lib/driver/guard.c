/* Halts the node before it goes on from a fork, or from a chain that lacks the trusted block. */
#include "base/text.h"
#include "driver/core.h"
#include "store/evidence.h"
#include "store/ledger.h"

/* Peers can name any old height, and each costs a read of the log. */
static const struct lg_rate lookup_rate = { .capacity = 100, .per_second = 50 };

static bool load_hash(struct lg_driver *driver, int64_t height, struct lg_hash *hash,
		      struct lg_error *error)
{
	struct lg_buf storage = { 0 };
	struct lg_block block;
	bool loaded = lg_ledger_load(driver->setup.ledger, height, &storage, &block, error);

	if (loaded)
		*hash = block.hash;
	lg_buf_free(&storage);
	return loaded;
}

enum lg_guarded lg_guard_compare(struct lg_driver *driver, int64_t height,
				 const struct lg_hash *hash)
{
	struct lg_guard *guard = &driver->guard;
	struct lg_hash held = driver->tip->hash;
	struct lg_error error;

	if (height > driver->tip->height)
		return LG_GUARD_NEW;
	if (height <= 0) {
		held = *lg_chain_id(driver->chain);
	} else if (guard->recent[height % LG_RECENT_HASHES].height == height) {
		held = guard->recent[height % LG_RECENT_HASHES].hash;
	} else if (height < driver->tip->height) {
		if (!lg_bucket_take(&guard->lookups, lookup_rate, 1, driver->now.ms))
			return LG_GUARD_HELD;
		if (!load_hash(driver, height, &held, &error)) {
			lg_supervisor_failed(driver, &error, NULL);
			return LG_GUARD_STOPPED;
		}
	}
	return lg_hash_equal(&held, hash) ? LG_GUARD_HELD : LG_GUARD_CONFLICT;
}

static bool contradicts_trusted(const struct lg_driver *driver, int64_t height,
				const struct lg_hash *hash)
{
	return lg_contradicts(&driver->options->trusted, height, hash);
}

void lg_guard_halt_for_trusted(struct lg_driver *driver)
{
	const struct lg_trusted *trusted = &driver->options->trusted;

	lg_driver_halt(driver, true,
		       "the chain's block of height %" PRId64 " differs from the trusted block %s",
		       trusted->height, LG_HEX(trusted->hash));
}

static void keep_rival(struct lg_driver *driver, const struct lg_block *block)
{
	struct lg_error error;

	if (!lg_evidence_wants_rival(driver->evidence, block))
		return;
	lg_log(driver->log, LG_WARN,
	       "the certified block %s rivals ours of height %" PRId64
	       "; no more than a third of the present validators signed it, so it is only kept as "
	       "evidence",
	       LG_HEX(block->hash), block->header.height);
	if (!lg_evidence_add_rival(driver->evidence, block, &error))
		lg_log(driver->log, LG_ERROR, "that evidence could not be stored: %s", error.text);
}

enum lg_guarded lg_guard_block(struct lg_driver *driver, const struct lg_block *block)
{
	int64_t height = block->header.height;
	bool is_next = height == driver->tip->height + 1;
	enum lg_guarded guarded = lg_guard_compare(driver, height, &block->hash);

	if (is_next && contradicts_trusted(driver, height, &block->hash) &&
	    lg_chain_check_certified(driver->chain, block) == LG_VALID)
		lg_guard_halt_for_trusted(driver);
	else if (guarded == LG_GUARD_CONFLICT && lg_chain_shows_fork(driver->chain, block))
		lg_driver_halt(driver, true,
			       "fork: two certified blocks at height %" PRId64 ", ours and %s",
			       height, LG_HEX(block->hash));
	else if (is_next && !lg_hash_equal(&block->header.parent, &driver->tip->hash) &&
		 lg_chain_shows_fork(driver->chain, block))
		lg_driver_halt(
			driver, true,
			"fork: the chain has diverged; the certified block %s of height %" PRId64
			" does not follow our tip",
			LG_HEX(block->hash), height);
	if (driver->replica == NULL)
		return LG_GUARD_STOPPED;
	if (guarded != LG_GUARD_CONFLICT || !lg_chain_is_certified(driver->chain, block))
		return guarded;
	keep_rival(driver, block);
	return LG_GUARD_HELD;
}

void lg_guard_committed(struct lg_driver *driver, const struct lg_block *block)
{
	int64_t height = block->header.height;

	driver->guard.recent[height % LG_RECENT_HASHES].height = height;
	driver->guard.recent[height % LG_RECENT_HASHES].hash = block->hash;
	driver->guard.passed_wrong_block |= contradicts_trusted(driver, height, &block->hash);
}

void lg_guard_start(struct lg_driver *driver)
{
	int64_t height = driver->options->trusted.height;
	struct lg_error error;
	struct lg_hash held;

	if (height < 1 || height > driver->tip->height)
		return;
	if (!load_hash(driver, height, &held, &error))
		lg_driver_halt(driver, false, "cannot check the trusted block: %s", error.text);
	else if (contradicts_trusted(driver, height, &held))
		lg_guard_halt_for_trusted(driver);
}
