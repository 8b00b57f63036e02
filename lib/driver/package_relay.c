#include "driver/package_relay.h"

#include "base/memory.h"

/* The origin of an orphan whose announcers have left. It is even, so it is no peer's tag. */
#define UNKNOWN_PEER 2

/* Fetching the package of one orphan from one peer. */
struct lg_attempt {
	struct lg_tx orphan; /* a copy, since an unprotected one can be evicted meanwhile */
	struct lg_hash orphan_id;
	uint16_t asked; /* the type of the request that is out */
	uint64_t asked_ms;
	uint64_t unread_ms; /* the stream's total when we asked */
	/* Once the package is listed: its members, and which of them were asked for. */
	size_t count;
	struct lg_hash ids[LG_PACKAGE_MAX_TXS];
	bool wanted[LG_PACKAGE_MAX_TXS];
};

static const struct lg_orphan *find_orphan(const struct lg_package_relay *relay,
					   const struct lg_hash *id)
{
	return lg_orphanage_find(relay->orphanage, id);
}

/* What the peer's id holds, under all its keys. */
static struct lg_orphan_usage usage_of_id(const struct lg_package_relay *relay,
					  const struct lg_contact *peer)
{
	struct lg_orphan_usage sum = { 0 };

	for (struct lg_contact *each = lg_roster_first_of_id(relay->roster, peer); each != NULL;
	     each = lg_roster_next_of_id(relay->roster, each)) {
		struct lg_orphan_usage usage = lg_orphanage_usage_of(relay->orphanage, each->tag);

		sum.count += usage.count;
		sum.bytes += usage.bytes;
		sum.protected_count += usage.protected_count;
		sum.protected_bytes += usage.protected_bytes;
	}
	return sum;
}

/* How many bytes of orphans the peer may protect from eviction: what its id's other keys leave. */
static uint64_t protection_of(const struct lg_package_relay *relay, const struct lg_contact *peer)
{
	uint64_t tokens = peer->view.dialled ? relay->options->outbound_tokens
					     : relay->options->inbound_tokens;
	uint64_t of_others = usage_of_id(relay, peer).protected_bytes -
			     lg_orphanage_usage_of(relay->orphanage, peer->tag).protected_bytes;

	return tokens - LG_MIN(tokens, of_others);
}

static bool protect(const struct lg_package_relay *relay, const struct lg_contact *peer,
		    const struct lg_orphan *orphan)
{
	return lg_orphanage_protect(relay->orphanage, orphan, peer->tag,
				    protection_of(relay, peer));
}

/* How much of the orphanage the peer uses, in hundredths of whichever limit it is nearer to. */
static uint64_t share_of(const struct lg_package_relay *relay, const struct lg_contact *peer)
{
	struct lg_orphan_usage usage = usage_of_id(relay, peer);
	const struct lg_orphanage_limits *limits = &relay->options->orphans;

	return LG_MAX(100 * (usage.count - usage.protected_count) / limits->max,
		      100 * (usage.bytes - usage.protected_bytes) / limits->max_bytes);
}

static void note_announcer(const struct lg_package_relay *relay, const struct lg_contact *peer,
			   const struct lg_orphan *orphan)
{
	const struct lg_driver_options *options = relay->options;
	struct lg_orphanage *orphanage = relay->orphanage;
	uint64_t share = share_of(relay, peer);
	bool can_protect =
		lg_orphanage_can_protect(orphanage, orphan, peer->tag, protection_of(relay, peer));

	if (!lg_orphanage_announce(orphanage, orphan, peer->tag) || !peer->view.has_packages ||
	    share >= options->orphan_drop_percent)
		return;

	/* A later announcer waits too, since the first may well deliver. */
	bool waits =
		share >= options->orphan_delay_percent || !can_protect || orphan->announcers > 1;

	lg_orphanage_queue_request(orphanage, orphan, peer->tag,
				   relay->now->ms + (waits ? options->orphan_delay_ms : 0));
	protect(relay, peer, orphan);
}

static void end_attempt(const struct lg_package_relay *relay, struct lg_contact *peer)
{
	const struct lg_orphan *orphan = find_orphan(relay, &peer->attempt->orphan_id);

	if (orphan != NULL)
		lg_orphanage_end_request(relay->orphanage, orphan, peer->tag);
	free(peer->attempt);
	peer->attempt = NULL;
}

static void send_frame(const struct lg_package_relay *relay, uint64_t stream,
		       const struct lg_package_frame *package)
{
	struct lg_buf buf = { 0 };

	lg_put_package_frame(&buf, package);
	lg_outbound_send_buf(relay->roster->outbound, stream, &buf);
}

static void ask(const struct lg_package_relay *relay, struct lg_contact *peer,
		struct lg_package_frame request)
{
	struct lg_attempt *attempt = peer->attempt;

	request.orphan = attempt->orphan_id;
	attempt->asked = request.type;
	attempt->asked_ms = relay->now->ms;
	attempt->unread_ms = lg_peer_unread_ms(&peer->view, relay->now->ms);
	send_frame(relay, peer->view.stream, &request);
}

static int64_t next_nonce(const struct lg_package_relay *relay, const struct lg_attempt *attempt)
{
	return lg_pool_next_nonce(relay->pool, &attempt->orphan.transfer.sender);
}

static void begin_attempt(const struct lg_package_relay *relay, struct lg_contact *peer)
{
	const struct lg_orphan *orphan = lg_orphanage_begin_request(relay->orphanage, peer->tag);

	protect(relay, peer, orphan);
	peer->attempt = LG_NEW(struct lg_attempt);
	peer->attempt->orphan = orphan->tx;
	peer->attempt->orphan_id = orphan->id;
	ask(relay, peer,
	    (struct lg_package_frame){ LG_FRAME_GETANCPKGINFO,
				       .from_nonce = next_nonce(relay, peer->attempt) });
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

static const struct lg_tx *find_held(const struct lg_package_relay *relay, const struct lg_hash *id)
{
	const struct lg_pool_entry *entry = lg_pool_find(relay->pool, id);
	const struct lg_orphan *orphan = find_orphan(relay, id);

	return entry != NULL ? &entry->tx : orphan != NULL ? &orphan->tx : NULL;
}

/* The second answer: the members of the package */

/* Fills in the members from `first` on. False if the answer is not what was asked for. */
static bool gather(const struct lg_package_relay *relay, const struct lg_attempt *attempt,
		   size_t first, struct lg_span answer, struct lg_tx *txs)
{
	for (size_t i = 0; i < attempt->count; i++) {
		if (attempt->wanted[i]) {
			struct lg_span bytes = lg_tx_next(&answer, &txs[i]);
			struct lg_hash id = lg_hash_of(bytes);

			if (bytes.len == 0 || !lg_hash_equal(&id, &attempt->ids[i]) ||
			    !belongs_at(attempt, i, &txs[i]))
				return false;
		} else if (i >= first) {
			const struct lg_tx *held = find_held(relay, &attempt->ids[i]);

			if (held == NULL)
				return false;
			txs[i] = *held;
		}
	}
	return answer.len == 0;
}

static void validate(const struct lg_package_relay *relay, struct lg_contact *peer,
		     struct lg_span answer)
{
	const struct lg_attempt *attempt = peer->attempt;
	int64_t arrived = next_nonce(relay, attempt) - nonce_at(attempt, 0);
	size_t first = (size_t)LG_MAX(arrived, 0);
	struct lg_tx *txs = lg_alloc(attempt->count, sizeof *txs);

	if (first < attempt->count && gather(relay, attempt, first, answer, txs) &&
	    lg_intake_submit_package(relay->intake, txs + first, attempt->count - first, peer->tag,
				     relay->now->wall_ms)
			    .rule == LG_RULE_TRANSFER_SIGNATURE)
		lg_outbound_charge(relay->roster->outbound, &peer->view.name.id,
				   LG_CHARGE_FORGED_TX, "a forged transaction in a package");
	free(txs);
	end_attempt(relay, peer);
}

/* The first answer: the list of their ids */

static bool has_repeats(const struct lg_hash *ids, size_t count)
{
	struct lg_map seen = LG_MAP(struct lg_hash, bool);

	for (size_t i = 0; i < count; i++)
		lg_map_put(&seen, &ids[i]);

	bool repeats = seen.count < count;

	lg_map_free(&seen);
	return repeats;
}

static bool take_list(const struct lg_package_relay *relay, struct lg_attempt *attempt,
		      const struct lg_package_frame *info)
{
	if (info->count == 0 ||
	    info->count > LG_MIN(relay->options->max_package, LG_PACKAGE_MAX_TXS) ||
	    !lg_hash_equal(&info->ids[info->count - 1], &attempt->orphan_id) ||
	    has_repeats(info->ids, info->count))
		return false;
	attempt->count = info->count;
	memcpy(attempt->ids, info->ids, info->count * sizeof *info->ids);
	for (size_t i = 0; i < attempt->count; i++) {
		const struct lg_tx *held = find_held(relay, &attempt->ids[i]);

		if ((held != NULL && !belongs_at(attempt, i, held)) ||
		    lg_intake_has_rejected(relay->intake, &attempt->ids[i]))
			return false;
	}
	return nonce_at(attempt, 0) >= 0 && nonce_at(attempt, 0) <= next_nonce(relay, attempt);
}

/* Whether we hold that member and can keep it until the rest have come. */
static bool will_be_kept(const struct lg_package_relay *relay, const struct lg_contact *peer,
			 const struct lg_hash *id)
{
	const struct lg_orphan *orphan = find_orphan(relay, id);

	if (orphan == NULL)
		return lg_pool_find(relay->pool, id) != NULL;
	/* A peer that lists an orphan counts as one of its announcers. */
	note_announcer(relay, peer, orphan);
	return protect(relay, peer, orphan);
}

static void ask_for_members(const struct lg_package_relay *relay, struct lg_contact *peer)
{
	struct lg_attempt *attempt = peer->attempt;
	struct lg_hash *wanted = lg_alloc(attempt->count, sizeof *wanted);
	int64_t from_nonce = next_nonce(relay, attempt);
	uint16_t count = 0;

	for (size_t i = attempt->count; i-- > 0;)
		attempt->wanted[i] = nonce_at(attempt, i) >= from_nonce &&
				     !will_be_kept(relay, peer, &attempt->ids[i]);
	for (size_t i = 0; i < attempt->count; i++)
		if (attempt->wanted[i])
			wanted[count++] = attempt->ids[i];
	if (count > 0)
		ask(relay, peer,
		    (struct lg_package_frame){ LG_FRAME_GETPKGTXNS, .count = count,
					       .ids = wanted });
	else
		validate(relay, peer, (struct lg_span){ 0 });
	free(wanted);
}

/* False if it answers no open request. */
static bool take_answer(const struct lg_package_relay *relay, struct lg_contact *peer,
			const struct lg_package_frame *answer)
{
	struct lg_attempt *attempt = peer->attempt;
	uint16_t answers = answer->type == LG_FRAME_ANCPKGINFO ? LG_FRAME_GETANCPKGINFO
			   : answer->type == LG_FRAME_PKGTXNS  ? LG_FRAME_GETPKGTXNS
							       : answer->asked;

	if (attempt == NULL || attempt->asked != answers ||
	    !lg_hash_equal(&answer->orphan, &attempt->orphan_id))
		return false;
	if (answer->type == LG_FRAME_PKGTXNS)
		validate(relay, peer, answer->txs);
	else if (answer->type == LG_FRAME_ANCPKGINFO && take_list(relay, attempt, answer))
		ask_for_members(relay, peer);
	else
		end_attempt(relay, peer);
	return true;
}

/* Answering. Only the pool is used, since orphans are never passed on. */

static bool list_ancestors(const struct lg_package_relay *relay, uint64_t stream,
			   const struct lg_package_frame *request)
{
	const struct lg_pool *pool = relay->pool;
	const struct lg_pool_entry *child = lg_pool_find(pool, &request->orphan);

	if (child == NULL || child->tx.kind != LG_TX_TRANSFER || !child->ready)
		return false;

	const struct lg_transfer *last = &child->tx.transfer;
	int64_t lacking = LG_MAX(last->nonce - request->from_nonce, 0);
	int64_t parents = LG_MIN(lacking, lg_pool_nonce_lead(pool, child));

	if ((uint64_t)parents >= LG_MIN(relay->options->max_package, LG_PACKAGE_MAX_TXS))
		return false;

	struct lg_hash *ids = lg_alloc((size_t)parents + 1, sizeof *ids);

	for (int64_t i = 0; i <= parents; i++)
		ids[i] = lg_pool_transfer(pool, &last->sender, last->nonce - parents + i)->id;
	send_frame(relay, stream,
		   &(struct lg_package_frame){ LG_FRAME_ANCPKGINFO, request->orphan,
					       .count = (uint16_t)(parents + 1), .ids = ids });
	free(ids);
	return true;
}

static bool send_members(const struct lg_package_relay *relay, uint64_t stream,
			 const struct lg_package_frame *request)
{
	struct lg_buf txs = { 0 };
	bool has_all = request->count <= LG_PACKAGE_MAX_TXS;

	for (size_t i = 0; has_all && i < request->count; i++) {
		const struct lg_pool_entry *entry = lg_pool_find(relay->pool, &request->ids[i]);

		has_all = entry != NULL && entry->tx.kind == LG_TX_TRANSFER;
		if (has_all)
			lg_put_tx(&txs, &entry->tx);
	}
	if (has_all)
		send_frame(relay, stream,
			   &(struct lg_package_frame){ LG_FRAME_PKGTXNS, request->orphan,
						       .count = request->count,
						       .txs = lg_buf_span(&txs) });
	lg_buf_free(&txs);
	return has_all;
}

void lg_package_relay_take_frame(const struct lg_package_relay *relay, const struct lg_item *item)
{
	const struct lg_package_frame *frame = &item->package;
	struct lg_contact *peer = lg_roster_sender(relay->roster, item);
	bool is_found = true;

	if (frame->type == LG_FRAME_GETANCPKGINFO)
		is_found = list_ancestors(relay, item->stream, frame);
	else if (frame->type == LG_FRAME_GETPKGTXNS)
		is_found = send_members(relay, item->stream, frame);
	else if (peer == NULL || !take_answer(relay, peer, frame))
		lg_item_log_ignored(relay->log, item, "it answers no open request");
	if (!is_found)
		send_frame(relay, item->stream,
			   &(struct lg_package_frame){ LG_FRAME_NOTFOUND, frame->orphan,
						       .asked = frame->type });
}

/* Single transactions */

/* A package that holds a rejected transfer cannot enter, so we stop fetching it. */
static void end_attempts_with(const struct lg_package_relay *relay, const struct lg_tx *rejected)
{
	struct lg_hash id = lg_tx_id(rejected);

	for (size_t p = 0; p < relay->roster->count; p++) {
		struct lg_contact *peer = &relay->roster->peers[p];

		if (peer->attempt == NULL || !lg_key_equal(&peer->attempt->orphan.transfer.sender,
							   &rejected->transfer.sender))
			continue;
		for (size_t i = 0; peer->attempt != NULL && i < peer->attempt->count; i++)
			if (lg_hash_equal(&peer->attempt->ids[i], &id))
				end_attempt(relay, peer);
	}
}

static void follow_up(const struct lg_package_relay *relay, const struct lg_tx *tx,
		      enum lg_fate fate, uint64_t origin)
{
	lg_intake_follow_up(relay->intake, tx, fate, origin, relay->now->wall_ms);
	if (tx->kind == LG_TX_TRANSFER && lg_fate_is_rejection(fate))
		end_attempts_with(relay, tx);
}

static void log_fate(const struct lg_package_relay *relay, const struct lg_item *item,
		     enum lg_fate fate, struct lg_admission admission)
{
	if (relay->log == NULL || relay->log->max_level < LG_DEBUG)
		return;
	char *why =
		lg_format("%s: %s%s", lg_rule_name(admission.rule), lg_admission_meaning(admission),
			  fate == LG_FATE_ORPHANED ? "; it waits as an orphan" : "");

	lg_item_log_ignored(relay->log, item, why);
	free(why);
}

void lg_package_relay_take_tx(const struct lg_package_relay *relay, const struct lg_item *item)
{
	uint64_t sender = lg_roster_tag(relay->roster, lg_item_sender(item));
	struct lg_admission admission =
		lg_intake_submit(relay->intake, &item->tx, sender, relay->now->wall_ms);
	enum lg_fate fate = lg_intake_fate(relay->intake, &item->tx, admission);

	if (fate != LG_FATE_ENTERED)
		log_fate(relay, item, fate, admission);
	if (fate == LG_FATE_FORGED ||
	    (fate == LG_FATE_FORGED_UNFUNDED && item->ticket.tier == LG_TIER_GRANTS))
		lg_outbound_charge(relay->roster->outbound, &item->ticket.peer, LG_CHARGE_FORGED_TX,
				   "a forged transaction");
	if (fate == LG_FATE_ORPHANED) {
		const struct lg_orphan *orphan =
			lg_orphanage_add(relay->orphanage, &item->tx, relay->now->ms);
		const struct lg_contact *peer = lg_roster_find(relay->roster, sender);

		if (peer != NULL)
			note_announcer(relay, peer, orphan);
	}
	follow_up(relay, &item->tx, fate, sender);
	lg_orphanage_trim(relay->orphanage, relay->now->ms);
}

void lg_package_relay_judge_orphan(const struct lg_package_relay *relay, uint64_t tag)
{
	const struct lg_orphan *orphan = lg_orphanage_usage(relay->orphanage).work > 0
						 ? lg_orphanage_take_work(relay->orphanage, tag)
						 : NULL;

	if (orphan == NULL)
		return;

	struct lg_tx tx = orphan->tx;
	uint64_t origin = tag != 0 ? tag : UNKNOWN_PEER;
	struct lg_admission admission =
		lg_intake_submit(relay->intake, &tx, origin, relay->now->wall_ms);

	follow_up(relay, &tx, lg_intake_fate(relay->intake, &tx, admission), origin);
}

/* Time */

static uint64_t deadline_of(const struct lg_package_relay *relay, const struct lg_contact *peer)
{
	const struct lg_attempt *attempt = peer->attempt;

	if (attempt == NULL)
		return lg_orphanage_request_ms(relay->orphanage, peer->tag);
	return attempt->asked_ms + lg_stretched_ms(relay->options->request_timeout_ms,
						   attempt->unread_ms,
						   lg_peer_unread_ms(&peer->view, relay->now->ms));
}

/* A peer that does not even list the package no longer counts as an announcer of the orphan. */
static void time_out(const struct lg_package_relay *relay, struct lg_contact *peer)
{
	const struct lg_orphan *orphan = find_orphan(relay, &peer->attempt->orphan_id);

	if (orphan != NULL && peer->attempt->asked == LG_FRAME_GETANCPKGINFO)
		lg_orphanage_retract(relay->orphanage, orphan, peer->tag);
	end_attempt(relay, peer);
}

void lg_package_relay_step(const struct lg_package_relay *relay)
{
	for (size_t i = 0; i < relay->roster->count; i++)
		lg_package_relay_judge_orphan(relay, relay->roster->peers[i].tag);
	lg_package_relay_judge_orphan(relay, 0);
	for (size_t i = 0; i < relay->roster->count; i++) {
		struct lg_contact *peer = &relay->roster->peers[i];

		if (peer->attempt != NULL && relay->now->ms >= deadline_of(relay, peer))
			time_out(relay, peer);
		if (peer->attempt == NULL && relay->now->ms >= deadline_of(relay, peer))
			begin_attempt(relay, peer);
	}
}

uint64_t lg_package_relay_deadline(const struct lg_package_relay *relay)
{
	uint64_t soonest = LG_NEVER;

	if (lg_orphanage_usage(relay->orphanage).work > 0)
		return relay->now->ms;
	for (size_t i = 0; i < relay->roster->count; i++) {
		uint64_t deadline = deadline_of(relay, &relay->roster->peers[i]);

		soonest = LG_MIN(soonest, deadline);
	}
	return soonest;
}
