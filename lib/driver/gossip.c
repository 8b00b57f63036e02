#include "driver/gossip.h"

#include "base/memory.h"
#include "gateway/door.h"

#define EARLY_MAX_BYTES (16 * LG_MIB)
#define EARLY_MAX_ITEMS_PER_PEER 512
#define EARLY_MAX_BYTES_PER_PEER (2 * LG_MIB)
#define DISTRUST_MS 10000
/* A validator sends at most ten of its messages again. */
#define MAX_COPIES ((size_t)10 * LG_MAX_VALIDATORS)

struct lg_gossip lg_gossip_of(struct lg_supervisor *supervisor, struct lg_roster *roster,
			      struct lg_announcer *announcer, struct lg_sync *sync)
{
	return (struct lg_gossip){
		.supervisor = supervisor,
		.roster = roster,
		.announcer = announcer,
		.sync = sync,
		.tip = announcer->tip,
		.heard = LG_LRU(struct lg_key, uint64_t, (size_t)2 * LG_MAX_VALIDATORS),
		.copies = LG_LRU(uint64_t, uint64_t, MAX_COPIES),
	};
}

void lg_gossip_free(struct lg_gossip *gossip)
{
	lg_gossip_drop_early(gossip);
	lg_lru_free(&gossip->heard);
	lg_lru_free(&gossip->copies);
}

/* Always false, for a caller that returns whether the item was used. */
static bool ignore(const struct lg_gossip *gossip, const struct lg_item *item, const char *why)
{
	lg_item_log_ignored(gossip->supervisor->log, item, why);
	return false;
}

static void charge(struct lg_gossip *gossip, const struct lg_item *item, uint32_t amount,
		   const char *cause)
{
	ignore(gossip, item, cause);
	lg_outbound_charge(gossip->roster->outbound, &item->ticket.peer, amount, cause);
}

void lg_gossip_note_heard(struct lg_gossip *gossip, const struct lg_key *validator, uint64_t now_ms)
{
	*(uint64_t *)lg_lru_put(&gossip->heard, validator) = now_ms;
}

uint64_t lg_gossip_heard_ms(const struct lg_gossip *gossip, const struct lg_key *validator)
{
	const uint64_t *heard_ms = lg_lru_get(&gossip->heard, validator);

	return heard_ms != NULL ? *heard_ms : LG_NEVER;
}

/* For an item that has brought news of a validator. */
static void reward(struct lg_gossip *gossip, const struct lg_item *item,
		   const struct lg_key *validator, uint64_t now_ms)
{
	lg_gossip_note_heard(gossip, validator, now_ms);
	lg_outbound_add(gossip->roster->outbound,
			(struct lg_order){ LG_ORDER_REWARD, .peer = item->ticket.peer });
}

static void help(struct lg_gossip *gossip, struct lg_contact *peer, int64_t height, uint64_t now_ms)
{
	const struct lg_engine *engine = lg_replica_engine(gossip->supervisor->replica);
	struct lg_error error;

	if (!lg_announcer_help(gossip->announcer, engine, peer, height, now_ms, &error))
		lg_supervisor_failed(gossip->supervisor, &error, NULL, now_ms);
}

/* Statuses and heartbeats */

bool lg_gossip_take_status(struct lg_gossip *gossip, const struct lg_item *item, struct lg_now now)
{
	const struct lg_status *status = &item->status;
	const struct lg_chain *chain = lg_ledger_chain(gossip->supervisor->setup.ledger);
	struct lg_contact *peer = lg_roster_sender(gossip->roster, item);

	if (!lg_hash_equal(&status->chain_id, lg_chain_id(chain))) {
		charge(gossip, item, LG_CHARGE_OTHER_CHAIN, "a status of another chain");
		return false;
	}

	enum lg_fork_finding finding = lg_supervisor_check_hash(gossip->supervisor, status->height,
								&status->tip_hash, now.ms);

	if ((finding != LG_FOUND_NEW && finding != LG_FOUND_HELD) ||
	    !lg_sync_advertise(gossip->sync, lg_item_sender(item), status->height, now.ms))
		return ignore(gossip, item, "its tip contradicts ours, or its sender is in doubt");
	lg_sync_begin(gossip->sync, gossip->tip->height, LG_SYNC_LEAD, now.ms);
	if (peer != NULL)
		help(gossip, peer, status->height, now.ms);
	return true;
}

void lg_gossip_take_heartbeat(struct lg_gossip *gossip, const struct lg_item *item,
			      struct lg_now now)
{
	lg_replica_see_heartbeat(gossip->supervisor->replica, &item->heartbeat, now);
	if (!lg_pool_take_heartbeat(gossip->supervisor->setup.pool, &item->heartbeat)) {
		ignore(gossip, item, "it is not newer than the last, or not signed by a validator");
		return;
	}
	reward(gossip, item, &item->heartbeat.validator, now.ms);
	lg_roster_relay(gossip->roster, item->frame,
			lg_roster_tag(gossip->roster, lg_item_sender(item)));
}

/* Early messages */

/* Of the early messages that are held. There must be one. */
static int64_t early_height(const struct lg_gossip *gossip)
{
	return lg_message_height(&LG_LIST_ITEM(gossip->early.first, struct lg_item, node)->message);
}

void lg_gossip_drop_early(struct lg_gossip *gossip)
{
	while (gossip->early.count > 0)
		lg_item_free(LG_LIST_ITEM(lg_list_pop(&gossip->early), struct lg_item, node));
	gossip->early_bytes = 0;
}

static void hold_early(struct lg_gossip *gossip, struct lg_contact *sender,
		       const struct lg_item *item)
{
	int64_t height = lg_message_height(&item->message);
	size_t size = lg_item_size(item);

	if (gossip->early.count > 0 && early_height(gossip) != height)
		lg_gossip_drop_early(gossip);
	if (gossip->early.count == 0 || sender->early_height != height) {
		sender->early_height = height;
		sender->early_items = sender->early_bytes = 0;
	}
	if (gossip->early.count >= LG_EARLY_MAX_ITEMS ||
	    gossip->early_bytes + size > EARLY_MAX_BYTES ||
	    sender->early_items >= EARLY_MAX_ITEMS_PER_PEER ||
	    sender->early_bytes + size > EARLY_MAX_BYTES_PER_PEER) {
		ignore(gossip, item, "too many messages wait for that height");
		return;
	}

	struct lg_item *copy = lg_memdup(item, sizeof *item);

	lg_blob_share(copy->frame);
	lg_list_append(&gossip->early, &copy->node);
	gossip->early_bytes += size;
	sender->early_items++;
	sender->early_bytes += size;
}

struct lg_item *lg_gossip_next_early(struct lg_gossip *gossip)
{
	if (gossip->early.count > 0 && early_height(gossip) <= gossip->tip->height)
		lg_gossip_drop_early(gossip);
	if (gossip->early.count == 0 || early_height(gossip) > gossip->tip->height + 1)
		return NULL;

	struct lg_item *item = LG_LIST_ITEM(lg_list_pop(&gossip->early), struct lg_item, node);

	gossip->early_bytes -= lg_item_size(item);
	return item;
}

/* Copies */

/* Whether the two may have no way to each other but through this node. */
static bool joins(const struct lg_contact *from, const struct lg_contact *to)
{
	return to != from &&
	       (from->view.is_private || to->view.is_private || from->place == to->place);
}

/* The copies that gossip makes come close together, and those of a validator a tick apart. */
static bool is_sent_again(struct lg_gossip *gossip, const struct lg_item *item, uint64_t now_ms)
{
	uint64_t hash = lg_roster_hash_frame(gossip->roster, item->frame);
	const uint64_t *last_ms = lg_lru_get(&gossip->copies, &hash);
	bool is_known = last_ms != NULL;

	if (is_known && now_ms <= *last_ms + gossip->supervisor->options->tick_ms / 2)
		return false;
	*(uint64_t *)lg_lru_put(&gossip->copies, &hash) = now_ms;
	return is_known;
}

/*
 * A validator makes up for lost messages by sending its own again, and only new ones are relayed.
 * So one behind a sentry or a NAT would wait for ever for a message that it had once missed.
 */
void lg_gossip_take_copy(struct lg_gossip *gossip, const struct lg_item *item, uint64_t now_ms)
{
	const struct lg_roster *roster = gossip->roster;
	const struct lg_contact *sender = lg_roster_sender(roster, item);
	bool is_due = false;

	for (size_t i = 0; sender != NULL && i < roster->count; i++) {
		if (!joins(sender, &roster->peers[i]))
			continue;
		if (!is_due && !is_sent_again(gossip, item, now_ms))
			return;
		is_due = true;
		lg_outbound_send(roster->outbound, roster->peers[i].view.stream, item->frame);
	}
}

/* Consensus messages */

/* A message tells of its sender's height sooner than the next status would. */
static void learn_height(struct lg_gossip *gossip, struct lg_contact *peer,
			 const struct lg_item *item, uint64_t now_ms)
{
	int64_t shown = lg_door_height_shown(&gossip->announcer->door, item);
	int64_t tip = gossip->tip->height;
	bool is_far_ahead = shown >= tip + 3 || (shown > tip && lg_sync_is_active(gossip->sync));
	bool is_still_voting = shown < tip && item->message.kind == LG_BALLOT;
	/* Upstream throws away whatever we send before it has reached our height. */
	bool dropped_our_messages = shown >= tip && peer->view.speaks_upstream;

	if (is_far_ahead) {
		int64_t advertised = lg_sync_standing(gossip->sync, peer->view.name, now_ms).height;

		if (peer->view.has_grants && advertised >= 0 && advertised < shown &&
		    lg_sync_advertise(gossip->sync, peer->view.name, shown, now_ms))
			lg_sync_begin(gossip->sync, tip, LG_SYNC_LEAD, now_ms);
	} else if (is_still_voting || dropped_our_messages) {
		help(gossip, peer, shown, now_ms);
	}
}

static const char *why_unused(const struct lg_gossip *gossip, const struct lg_message *message,
			      const struct lg_effects *effects)
{
	if (effects->offence != NULL)
		return "its signer has signed another";
	if (lg_message_height(message) <= gossip->tip->height)
		return "that height is decided";
	return lg_message_height(message) > gossip->tip->height + 1
		       ? "that height is too far ahead"
		       : "it is a copy, an altered proposal, or of a view too far ahead";
}

static bool run_message(struct lg_gossip *gossip, const struct lg_item *item, struct lg_now now,
			struct lg_effects *effects)
{
	struct lg_supervisor *supervisor = gossip->supervisor;
	const struct lg_message *message = &item->message;
	struct lg_error error;
	enum lg_fork_finding finding =
		message->kind == LG_DECISION
			? lg_supervisor_check_block(supervisor, &message->decision,
						    &item->ticket.peer, now.ms)
			: LG_FOUND_NEW;

	if (finding == LG_FOUND_CONFLICT)
		charge(gossip, item, LG_CHARGE_FORGED_MESSAGE, "a false decision of a past height");
	else if (finding != LG_FOUND_NEW)
		ignore(gossip, item, "that height is decided");
	if (finding != LG_FOUND_NEW)
		return false;
	if (!lg_replica_message(supervisor->replica, message, item->frame, now, effects, &error)) {
		lg_supervisor_failed(supervisor, &error, &item->ticket.peer, now.ms);
		return false;
	}
	if (effects->verdict == LG_VERDICT_KEPT)
		reward(gossip, item, lg_message_signer(message), now.ms);
	else if (effects->verdict == LG_VERDICT_DECIDED && message->kind == LG_DECISION)
		lg_roster_note_block(gossip->roster, lg_item_sender(item),
				     lg_message_height(message));
	else if (effects->verdict == LG_VERDICT_NOTHING)
		ignore(gossip, item, why_unused(gossip, message, effects));
	return true;
}

/*
 * A message that did not arrive at its own height is never charged, as upstream charges none. To
 * bound the cost, one forgery makes us ignore its sender's other untimely messages for a while.
 */
bool lg_gossip_take_untimely(struct lg_gossip *gossip, const struct lg_item *item,
			     struct lg_now now, struct lg_effects *effects)
{
	struct lg_contact *peer = lg_roster_sender(gossip->roster, item);

	if (peer == NULL)
		return ignore(gossip, item, "it is not of this height, and its sender is no peer");
	peer = lg_roster_first_of_id(gossip->roster, peer);
	if (now.ms < peer->distrusted_until_ms)
		return ignore(gossip, item, "it is not of this height, and its sender forged one");
	if (!run_message(gossip, item, now, effects))
		return false;
	if (effects->verdict == LG_VERDICT_FORGED || effects->verdict == LG_VERDICT_REFUSED) {
		ignore(gossip, item, "it is forged, or does not hold");
		peer->distrusted_until_ms = now.ms + DISTRUST_MS;
	}
	return true;
}

bool lg_gossip_take_message(struct lg_gossip *gossip, const struct lg_item *item, struct lg_now now,
			    struct lg_effects *effects)
{
	struct lg_contact *peer = lg_roster_sender(gossip->roster, item);
	int64_t height = lg_message_height(&item->message);
	bool is_decision = item->message.kind == LG_DECISION;

	if (peer != NULL)
		learn_height(gossip, peer, item, now.ms);
	if (gossip->supervisor->replica == NULL)
		return false;
	if (height == gossip->tip->height + 2) {
		if (peer != NULL &&
		    (is_decision || !lg_door_is_junk(&gossip->announcer->door, item, true)))
			hold_early(gossip, lg_roster_first_of_id(gossip->roster, peer), item);
		else
			ignore(gossip, item, "it is early, and from no peer or by no validator");
		return false;
	}
	if (!is_decision && height != gossip->tip->height + 1)
		return lg_gossip_take_untimely(gossip, item, now, effects);
	if (!run_message(gossip, item, now, effects))
		return false;
	if (effects->verdict == LG_VERDICT_FORGED)
		charge(gossip, item, LG_CHARGE_FORGED_MESSAGE, "a forged ballot or proposal");
	else if (effects->verdict == LG_VERDICT_REFUSED)
		charge(gossip, item, LG_CHARGE_FORGED_MESSAGE, "a decision that does not hold");
	return true;
}
