/*
 * Asks an orphan's announcer for its parents. A peer is asked about one orphan at a time, and about
 * each orphan once, so nothing can loop.
 */
#include "base/memory.h"
#include "driver/core.h"
#include "wire/package.h"

struct lg_attempt {
	struct lg_tx orphan; /* a copy, since an unprotected one can be evicted meanwhile */
	struct lg_hash orphan_id;
	uint16_t asked; /* the type of the request that is out */
	struct lg_wait wait;
	/* Once the package is listed: its members, and which of them were asked for. */
	size_t count;
	struct lg_hash ids[LG_PACKAGE_MAX_TXS];
	bool wanted[LG_PACKAGE_MAX_TXS];
};

static const struct lg_orphan *find_orphan(const struct lg_driver *driver, const struct lg_hash *id)
{
	return lg_orphanage_find(driver->reception.orphanage, id);
}

static uint64_t tokens_of(const struct lg_driver *driver, const struct lg_contact *peer)
{
	return peer->view.dialled ? driver->options->outbound_tokens
				  : driver->options->inbound_tokens;
}

static bool protect(struct lg_driver *driver, const struct lg_contact *peer,
		    const struct lg_orphan *orphan)
{
	return lg_orphanage_protect(driver->reception.orphanage, orphan, peer->tag,
				    tokens_of(driver, peer));
}

/* How much of the orphanage the peer uses, in hundredths of whichever limit it is nearer to. */
static uint64_t share_of(const struct lg_driver *driver, const struct lg_contact *peer)
{
	struct lg_orphan_usage usage =
		lg_orphanage_usage_of(driver->reception.orphanage, peer->tag);
	const struct lg_orphanage_limits *limits = &driver->options->orphans;

	return LG_MAX(100 * (usage.count - usage.protected_count) / limits->max,
		      100 * (usage.bytes - usage.protected_bytes) / limits->max_bytes);
}

void lg_packages_announced(struct lg_driver *driver, const struct lg_contact *peer,
			   const struct lg_orphan *orphan)
{
	const struct lg_driver_options *options = driver->options;
	struct lg_orphanage *orphanage = driver->reception.orphanage;
	uint64_t share = share_of(driver, peer);
	bool can_protect =
		lg_orphanage_can_protect(orphanage, orphan, peer->tag, tokens_of(driver, peer));

	if (!lg_orphanage_announce(orphanage, orphan, peer->tag) || !peer->view.packages ||
	    share >= options->orphan_drop_percent)
		return;

	/* A later announcer waits too, since the first may well deliver. */
	bool waits =
		share >= options->orphan_delay_percent || !can_protect || orphan->announcers > 1;

	lg_orphanage_queue_request(orphanage, orphan, peer->tag,
				   driver->now.ms + (waits ? options->orphan_delay_ms : 0));
	protect(driver, peer, orphan);
}

static void end_attempt(struct lg_driver *driver, struct lg_contact *peer)
{
	const struct lg_orphan *orphan = find_orphan(driver, &peer->attempt->orphan_id);

	if (orphan != NULL)
		lg_orphanage_end_request(driver->reception.orphanage, orphan, peer->tag);
	free(peer->attempt);
	peer->attempt = NULL;
}

void lg_packages_send(struct lg_driver *driver, uint64_t stream,
		      const struct lg_package_frame *package)
{
	struct lg_buf buf = { 0 };

	lg_put_package_frame(&buf, package);

	struct lg_blob *frame = lg_blob_take(&buf);

	lg_gateway_send(driver->gateway, stream, &frame, 1);
	lg_blob_release(frame);
}

static void ask(struct lg_driver *driver, struct lg_contact *peer, struct lg_package_frame request)
{
	struct lg_attempt *attempt = peer->attempt;

	request.orphan = attempt->orphan_id;
	attempt->asked = request.type;
	attempt->wait = lg_wait_begin(driver->gateway, peer->view.stream, driver->now.ms);
	lg_packages_send(driver, peer->view.stream, &request);
}

static int64_t next_nonce(const struct lg_driver *driver, const struct lg_attempt *attempt)
{
	return lg_pool_next_nonce(driver->setup.pool, &attempt->orphan.transfer.sender);
}

static void begin_attempt(struct lg_driver *driver, struct lg_contact *peer)
{
	const struct lg_orphan *orphan =
		lg_orphanage_begin_request(driver->reception.orphanage, peer->tag);

	protect(driver, peer, orphan);
	peer->attempt = LG_NEW(struct lg_attempt);
	peer->attempt->orphan = orphan->tx;
	peer->attempt->orphan_id = orphan->id;
	ask(driver, peer,
	    (struct lg_package_frame){ LG_FRAME_GETANCPKGINFO,
				       .from_nonce = next_nonce(driver, peer->attempt) });
}

static int64_t nonce_at(const struct lg_attempt *attempt, size_t index)
{
	return attempt->orphan.transfer.nonce - (int64_t)(attempt->count - 1 - index);
}

static bool belongs_at(const struct lg_attempt *attempt, size_t index, const struct lg_tx *tx)
{
	return tx->kind == LG_TX_TRANSFER && tx->transfer.nonce == nonce_at(attempt, index) &&
	       lg_key_equal(&tx->transfer.sender, &attempt->orphan.transfer.sender);
}

static const struct lg_tx *find_held(const struct lg_driver *driver, const struct lg_hash *id)
{
	const struct lg_pool_entry *entry = lg_pool_find(driver->setup.pool, id);
	const struct lg_orphan *orphan = find_orphan(driver, id);

	return entry != NULL ? &entry->tx : orphan != NULL ? &orphan->tx : NULL;
}

/* The package */

/* Fills in the members from `first` on. False if the answer is not what was asked for. */
static bool gather(const struct lg_driver *driver, const struct lg_attempt *attempt, size_t first,
		   struct lg_span answer, struct lg_tx *txs)
{
	for (size_t i = 0; i < attempt->count; i++) {
		if (attempt->wanted[i]) {
			struct lg_span bytes = lg_tx_next(&answer, &txs[i]);
			struct lg_hash id = lg_hash_of(bytes);

			if (bytes.len == 0 || !lg_hash_equal(&id, &attempt->ids[i]) ||
			    !belongs_at(attempt, i, &txs[i]))
				return false;
		} else if (i >= first) {
			const struct lg_tx *held = find_held(driver, &attempt->ids[i]);

			if (held == NULL)
				return false;
			txs[i] = *held;
		}
	}
	return answer.len == 0;
}

static void validate(struct lg_driver *driver, struct lg_contact *peer, struct lg_span answer)
{
	const struct lg_attempt *attempt = peer->attempt;
	int64_t arrived = next_nonce(driver, attempt) - nonce_at(attempt, 0);
	size_t first = (size_t)LG_MAX(arrived, 0);
	struct lg_tx *txs = lg_alloc(attempt->count, sizeof *txs);

	if (first < attempt->count && gather(driver, attempt, first, answer, txs) &&
	    lg_reception_submit_package(driver, txs + first, attempt->count - first, peer->tag,
					driver->now.wall_ms)
			    .rule == LG_RULE_TRANSFER_SIGNATURE)
		lg_gateway_charge(driver->gateway, &peer->view.id, LG_CHARGE_FORGED_TX,
				  "a forged transaction in a package", driver->now.ms);
	free(txs);
	end_attempt(driver, peer);
}

/* The list */

static bool has_repeats(const struct lg_hash *ids, size_t count)
{
	struct lg_map seen = LG_MAP(struct lg_hash, bool);

	for (size_t i = 0; i < count; i++)
		lg_map_put(&seen, &ids[i]);

	bool repeats = seen.count < count;

	lg_map_free(&seen);
	return repeats;
}

static bool take_list(const struct lg_driver *driver, struct lg_attempt *attempt,
		      const struct lg_package_frame *info)
{
	if (info->count == 0 ||
	    info->count > LG_MIN(driver->options->max_package, LG_PACKAGE_MAX_TXS) ||
	    !lg_hash_equal(&info->ids[info->count - 1], &attempt->orphan_id) ||
	    has_repeats(info->ids, info->count))
		return false;
	attempt->count = info->count;
	memcpy(attempt->ids, info->ids, info->count * sizeof *info->ids);
	for (size_t i = 0; i < attempt->count; i++) {
		const struct lg_tx *held = find_held(driver, &attempt->ids[i]);

		if ((held != NULL && !belongs_at(attempt, i, held)) ||
		    lg_lru_get(&driver->reception.rejected, &attempt->ids[i]) != NULL)
			return false;
	}
	return nonce_at(attempt, 0) >= 0 && nonce_at(attempt, 0) <= next_nonce(driver, attempt);
}

static bool will_be_kept(struct lg_driver *driver, const struct lg_contact *peer,
			 const struct lg_hash *id)
{
	const struct lg_orphan *orphan = find_orphan(driver, id);

	if (orphan == NULL)
		return lg_pool_find(driver->setup.pool, id) != NULL;
	/* To list an orphan is to announce it. */
	lg_packages_announced(driver, peer, orphan);
	return protect(driver, peer, orphan);
}

static void ask_for_members(struct lg_driver *driver, struct lg_contact *peer)
{
	struct lg_attempt *attempt = peer->attempt;
	struct lg_hash *wanted = lg_alloc(attempt->count, sizeof *wanted);
	int64_t from_nonce = next_nonce(driver, attempt);
	uint16_t count = 0;

	for (size_t i = attempt->count; i-- > 0;)
		attempt->wanted[i] = nonce_at(attempt, i) >= from_nonce &&
				     !will_be_kept(driver, peer, &attempt->ids[i]);
	for (size_t i = 0; i < attempt->count; i++)
		if (attempt->wanted[i])
			wanted[count++] = attempt->ids[i];
	if (count > 0)
		ask(driver, peer,
		    (struct lg_package_frame){ LG_FRAME_GETPKGTXNS, .count = count,
					       .ids = wanted });
	else
		validate(driver, peer, (struct lg_span){ 0 });
	free(wanted);
}

void lg_packages_take_answer(struct lg_driver *driver, struct lg_contact *peer,
			     const struct lg_package_frame *answer)
{
	struct lg_attempt *attempt = peer->attempt;
	uint16_t answers = answer->type == LG_FRAME_ANCPKGINFO ? LG_FRAME_GETANCPKGINFO
			   : answer->type == LG_FRAME_PKGTXNS  ? LG_FRAME_GETPKGTXNS
							       : answer->asked;

	if (attempt == NULL || attempt->asked != answers ||
	    !lg_hash_equal(&answer->orphan, &attempt->orphan_id))
		return;
	if (answer->type == LG_FRAME_PKGTXNS)
		validate(driver, peer, answer->txs);
	else if (answer->type == LG_FRAME_ANCPKGINFO && take_list(driver, attempt, answer))
		ask_for_members(driver, peer);
	else
		end_attempt(driver, peer);
}

void lg_packages_member_rejected(struct lg_driver *driver, const struct lg_key *sender,
				 const struct lg_hash *id)
{
	for (size_t p = 0; p < driver->roster.count; p++) {
		struct lg_contact *peer = &driver->roster.peers[p];

		if (peer->attempt == NULL ||
		    !lg_key_equal(&peer->attempt->orphan.transfer.sender, sender))
			continue;
		for (size_t i = 0; peer->attempt != NULL && i < peer->attempt->count; i++)
			if (lg_hash_equal(&peer->attempt->ids[i], id))
				end_attempt(driver, peer);
	}
}

/* Time */

static uint64_t deadline_of(const struct lg_driver *driver, const struct lg_contact *peer)
{
	return peer->attempt != NULL
		       ? lg_wait_deadline(&peer->attempt->wait, driver->gateway, driver->now.ms)
		       : lg_orphanage_request_ms(driver->reception.orphanage, peer->tag);
}

/* One that will not even list the parents no longer counts as an announcer. */
static void time_out(struct lg_driver *driver, struct lg_contact *peer)
{
	const struct lg_orphan *orphan = find_orphan(driver, &peer->attempt->orphan_id);

	if (orphan != NULL && peer->attempt->asked == LG_FRAME_GETANCPKGINFO)
		lg_orphanage_retract(driver->reception.orphanage, orphan, peer->tag);
	end_attempt(driver, peer);
}

void lg_packages_step(struct lg_driver *driver)
{
	for (size_t i = 0; i < driver->roster.count; i++) {
		struct lg_contact *peer = &driver->roster.peers[i];

		if (peer->attempt != NULL && driver->now.ms >= deadline_of(driver, peer))
			time_out(driver, peer);
		if (peer->attempt == NULL && driver->now.ms >= deadline_of(driver, peer))
			begin_attempt(driver, peer);
	}
}

uint64_t lg_packages_deadline(const struct lg_driver *driver)
{
	uint64_t soonest = LG_NEVER;

	if (lg_orphanage_usage(driver->reception.orphanage).work > 0)
		return driver->now.ms;
	for (size_t i = 0; i < driver->roster.count; i++) {
		uint64_t deadline = deadline_of(driver, &driver->roster.peers[i]);

		soonest = LG_MIN(soonest, deadline);
	}
	return soonest;
}
