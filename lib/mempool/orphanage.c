/*
 * Each orphan is tied to each peer that announced it by an announcement, which holds that peer's
 * request for the parents and its protection. Only unprotected orphans are evicted.
 */
#include "mempool/orphanage.h"

#include "base/memory.h"
#include "base/rng.h"

/* What one peer has in the orphanage. */
struct announcer {
	uint64_t peer;
	struct lg_orphan_usage usage;
	struct lg_list announcements, requests, work;
};

/* An orphan, with its places in the tables. */
struct entry {
	struct lg_orphan orphan;
	struct lg_list announcements;
	struct announcer *worker; /* whose work set it is in, or NULL */
	size_t unprotected_index;
	struct lg_list_node by_age, in_work;
};

struct lg_orphanage {
	struct lg_orphanage_limits limits;
	struct lg_rng rng;
	struct lg_orphan_usage usage;
	struct lg_list by_age;
	struct lg_map by_id;
	struct lg_map by_sender;    /* a struct lg_sorted each, by nonce */
	struct entry **unprotected; /* those that no one protects */
	size_t unprotected_count, unprotected_capacity;
	struct lg_map announcers;
	struct announcer nobody;
};

enum request_state { NOT_ASKED, QUEUED, IN_PROGRESS, ENDED };

/* What ties one orphan to one announcer. */
struct announcement {
	struct entry *entry;
	struct announcer *announcer;
	bool protects;
	enum request_state request;
	uint64_t request_ms;
	struct lg_list_node in_entry, in_announcer, in_requests;
};

static struct entry *entry_of(const struct lg_orphan *orphan)
{
	return LG_CONTAINER_OF(orphan, struct entry, orphan);
}

static const struct lg_orphan *orphan_of(const struct entry *entry)
{
	return entry != NULL ? &entry->orphan : NULL;
}

/* NULL for a peer that has announced nothing. */
static const struct announcer *announcer_of(const struct lg_orphanage *orphanage, uint64_t peer)
{
	return peer == 0 ? &orphanage->nobody : lg_map_pointer(&orphanage->announcers, &peer);
}

static struct announcement *announcement_of(const struct lg_orphan *orphan, uint64_t peer)
{
	LG_LIST_FOR_EACH (struct announcement, each, &entry_of(orphan)->announcements, in_entry)
		if (each->announcer->peer == peer)
			return each;
	return NULL;
}

/* Work sets */

static void assign_work(struct lg_orphanage *orphanage, struct entry *entry)
{
	const struct announcement *first =
		LG_LIST_ITEM(entry->announcements.first, struct announcement, in_entry);

	if (entry->worker != NULL)
		return;
	entry->worker = first != NULL ? first->announcer : &orphanage->nobody;
	lg_list_append(&entry->worker->work, &entry->in_work);
	orphanage->usage.work++;
}

static void leave_work_set(struct lg_orphanage *orphanage, struct entry *entry)
{
	if (entry->worker == NULL)
		return;
	lg_list_remove(&entry->worker->work, &entry->in_work);
	entry->worker = NULL;
	orphanage->usage.work--;
}

const struct lg_orphan *lg_orphanage_take_work(struct lg_orphanage *orphanage, uint64_t peer)
{
	const struct announcer *announcer = announcer_of(orphanage, peer);

	if (announcer == NULL || announcer->work.count == 0)
		return NULL;

	struct entry *entry = LG_CONTAINER_OF(announcer->work.first, struct entry, in_work);

	leave_work_set(orphanage, entry);
	return &entry->orphan;
}

/* Protection */

static void list_unprotected(struct lg_orphanage *orphanage, struct entry *entry)
{
	entry->unprotected_index = orphanage->unprotected_count++;
	LG_GROW(orphanage->unprotected, orphanage->unprotected_capacity,
		orphanage->unprotected_count);
	orphanage->unprotected[entry->unprotected_index] = entry;
}

static void unlist_unprotected(struct lg_orphanage *orphanage, struct entry *entry)
{
	struct entry *last = orphanage->unprotected[--orphanage->unprotected_count];

	last->unprotected_index = entry->unprotected_index;
	orphanage->unprotected[entry->unprotected_index] = last;
}

static void count_protection(struct lg_orphan_usage *usage, size_t size, bool begins)
{
	usage->protected_count += begins ? 1 : -(size_t)1;
	usage->protected_bytes += begins ? size : -size;
}

bool lg_orphanage_can_protect(const struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			      uint64_t peer, uint64_t tokens)
{
	size_t added_to_total = orphan->protectors == 0 ? orphan->size : 0;

	return lg_orphanage_usage_of(orphanage, peer).protected_bytes + orphan->size <= tokens &&
	       orphanage->usage.protected_bytes + added_to_total <=
		       orphanage->limits.max_protected_bytes;
}

bool lg_orphanage_protect(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			  uint64_t peer, uint64_t tokens)
{
	struct announcement *announcement = announcement_of(orphan, peer);
	struct entry *entry = entry_of(orphan);

	if (announcement == NULL || announcement->protects)
		return announcement != NULL;
	if ((announcement->request != QUEUED && announcement->request != IN_PROGRESS) ||
	    !lg_orphanage_can_protect(orphanage, orphan, peer, tokens))
		return false;
	announcement->protects = true;
	count_protection(&announcement->announcer->usage, orphan->size, true);
	if (entry->orphan.protectors++ == 0) {
		count_protection(&orphanage->usage, orphan->size, true);
		unlist_unprotected(orphanage, entry);
	}
	return true;
}

static void end_request(struct lg_orphanage *orphanage, struct announcement *announcement)
{
	struct entry *entry = announcement->entry;

	if (announcement->request == QUEUED)
		lg_list_remove(&announcement->announcer->requests, &announcement->in_requests);
	announcement->request = ENDED;
	if (!announcement->protects)
		return;
	announcement->protects = false;
	count_protection(&announcement->announcer->usage, entry->orphan.size, false);
	if (--entry->orphan.protectors == 0) {
		count_protection(&orphanage->usage, entry->orphan.size, false);
		list_unprotected(orphanage, entry);
	}
}

/* Requests */

static struct announcement *request_at(struct lg_list_node *node)
{
	return LG_LIST_ITEM(node, struct announcement, in_requests);
}

void lg_orphanage_queue_request(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
				uint64_t peer, uint64_t when_ms)
{
	struct announcement *announcement = announcement_of(orphan, peer);
	struct lg_list_node *before = NULL;

	if (announcement == NULL || announcement->request != NOT_ASKED)
		return;

	struct announcer *announcer = lg_map_pointer(&orphanage->announcers, &peer);

	for (struct lg_list_node *node = announcer->requests.last;
	     node != NULL && request_at(node)->request_ms > when_ms; node = node->previous)
		before = node;
	announcement->request = QUEUED;
	announcement->request_ms = when_ms;
	lg_list_insert(&announcer->requests, &announcement->in_requests, before);
}

uint64_t lg_orphanage_request_ms(const struct lg_orphanage *orphanage, uint64_t peer)
{
	const struct announcer *announcer = announcer_of(orphanage, peer);

	return announcer != NULL && announcer->requests.first != NULL
		       ? request_at(announcer->requests.first)->request_ms
		       : LG_NEVER;
}

const struct lg_orphan *lg_orphanage_begin_request(struct lg_orphanage *orphanage, uint64_t peer)
{
	struct announcer *announcer = lg_map_pointer(&orphanage->announcers, &peer);
	struct announcement *first = request_at(lg_list_pop(&announcer->requests));

	first->request = IN_PROGRESS;
	return &first->entry->orphan;
}

void lg_orphanage_end_request(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			      uint64_t peer)
{
	struct announcement *announcement = announcement_of(orphan, peer);

	if (announcement != NULL)
		end_request(orphanage, announcement);
}

/* Announcements */

bool lg_orphanage_announce(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			   uint64_t peer)
{
	if (orphan->announcers == LG_ORPHAN_MAX_ANNOUNCERS || announcement_of(orphan, peer) != NULL)
		return false;

	struct announcer **announcer = lg_map_put(&orphanage->announcers, &peer);
	struct announcement *announcement = LG_NEW(struct announcement);

	if (*announcer == NULL) {
		*announcer = LG_NEW(struct announcer);
		(*announcer)->peer = peer;
	}
	announcement->entry = entry_of(orphan);
	announcement->announcer = *announcer;
	announcement->entry->orphan.announcers++;
	lg_list_append(&announcement->entry->announcements, &announcement->in_entry);
	lg_list_append(&(*announcer)->announcements, &announcement->in_announcer);
	(*announcer)->usage.count++;
	(*announcer)->usage.bytes += orphan->size;
	return true;
}

/* An announcer is freed with its last announcement. */
static void withdraw(struct lg_orphanage *orphanage, struct announcement *announcement)
{
	struct announcer *announcer = announcement->announcer;
	struct entry *entry = announcement->entry;

	end_request(orphanage, announcement);
	lg_list_remove(&entry->announcements, &announcement->in_entry);
	lg_list_remove(&announcer->announcements, &announcement->in_announcer);
	free(announcement);
	entry->orphan.announcers--;
	announcer->usage.count--;
	announcer->usage.bytes -= entry->orphan.size;
	if (entry->worker == announcer) {
		leave_work_set(orphanage, entry);
		assign_work(orphanage, entry);
	}
	if (announcer->announcements.count == 0) {
		lg_map_remove(&orphanage->announcers, &announcer->peer);
		free(announcer);
	}
}

void lg_orphanage_retract(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			  uint64_t peer)
{
	struct announcement *announcement = announcement_of(orphan, peer);

	if (announcement != NULL && orphan->announcers == 1)
		lg_orphanage_erase(orphanage, orphan);
	else if (announcement != NULL)
		withdraw(orphanage, announcement);
}

void lg_orphanage_peer_left(struct lg_orphanage *orphanage, uint64_t peer)
{
	const struct announcer *announcer = announcer_of(orphanage, peer);

	if (announcer == NULL)
		return;
	LG_LIST_FOR_EACH (struct announcement, announcement, &announcer->announcements,
			  in_announcer)
		withdraw(orphanage, announcement);
}

struct lg_orphan_usage lg_orphanage_usage_of(const struct lg_orphanage *orphanage, uint64_t peer)
{
	const struct announcer *announcer = announcer_of(orphanage, peer);
	struct lg_orphan_usage usage = { 0 };

	if (announcer != NULL) {
		usage = announcer->usage;
		usage.work = announcer->work.count;
	}
	return usage;
}

/* The orphans themselves: how they are found, expired and evicted */

struct lg_orphanage *lg_orphanage_new(const struct lg_orphanage_limits *limits, uint64_t seed)
{
	struct lg_orphanage *orphanage = LG_NEW(struct lg_orphanage);

	orphanage->limits = *limits;
	orphanage->rng.state = seed;
	orphanage->by_id = LG_MAP(struct lg_hash, struct entry *);
	orphanage->by_sender = LG_MAP(struct lg_key, struct lg_sorted);
	orphanage->announcers = LG_MAP(uint64_t, struct announcer *);
	return orphanage;
}

void lg_orphanage_free(struct lg_orphanage *orphanage)
{
	if (orphanage == NULL)
		return;
	LG_LIST_FOR_EACH (struct entry, entry, &orphanage->by_age, by_age)
		lg_orphanage_erase(orphanage, &entry->orphan);
	lg_map_free(&orphanage->by_id);
	lg_map_free(&orphanage->by_sender);
	lg_map_free(&orphanage->announcers);
	free(orphanage->unprotected);
	free(orphanage);
}

static void remove_by_sender(struct lg_orphanage *orphanage, const struct entry *entry)
{
	const struct lg_transfer *transfer = &entry->orphan.tx.transfer;
	struct lg_sorted *siblings = lg_map_get(&orphanage->by_sender, &transfer->sender);

	lg_sorted_remove(siblings, transfer->nonce, entry);
	if (siblings->count == 0) {
		lg_sorted_free(siblings);
		lg_map_remove(&orphanage->by_sender, &transfer->sender);
	}
}

const struct lg_orphan *lg_orphanage_add(struct lg_orphanage *orphanage, const struct lg_tx *tx,
					 uint64_t now_ms)
{
	uint8_t bytes[LG_TX_MAX_SIZE];
	struct lg_orphan orphan = { .tx = *tx,
				    .id = lg_tx_id(tx),
				    .size = lg_tx_encode(tx, bytes),
				    .expires_ms = now_ms + orphanage->limits.expiry_ms };
	struct entry **slot = lg_map_put(&orphanage->by_id, &orphan.id);

	if (*slot == NULL) {
		*slot = LG_NEW(struct entry);
		(*slot)->orphan = orphan;
		lg_list_append(&orphanage->by_age, &(*slot)->by_age);
		lg_sorted_insert(lg_map_put(&orphanage->by_sender, &tx->transfer.sender),
				 tx->transfer.nonce, *slot);
		list_unprotected(orphanage, *slot);
		orphanage->usage.count++;
		orphanage->usage.bytes += orphan.size;
	}
	return &(*slot)->orphan;
}

void lg_orphanage_erase(struct lg_orphanage *orphanage, const struct lg_orphan *orphan)
{
	struct entry *entry = entry_of(orphan);

	leave_work_set(orphanage, entry);
	LG_LIST_FOR_EACH (struct announcement, announcement, &entry->announcements, in_entry)
		withdraw(orphanage, announcement);
	unlist_unprotected(orphanage, entry);
	remove_by_sender(orphanage, entry);
	lg_list_remove(&orphanage->by_age, &entry->by_age);
	lg_map_remove(&orphanage->by_id, &orphan->id);
	orphanage->usage.count--;
	orphanage->usage.bytes -= orphan->size;
	free(entry);
}

void lg_orphanage_trim(struct lg_orphanage *orphanage, uint64_t now_ms)
{
	const struct lg_orphan_usage *usage = &orphanage->usage;

	LG_LIST_FOR_EACH (struct entry, entry, &orphanage->by_age, by_age) {
		if (entry->orphan.expires_ms > now_ms)
			break;
		lg_orphanage_erase(orphanage, &entry->orphan);
	}
	while (orphanage->unprotected_count > orphanage->limits.max ||
	       usage->bytes - usage->protected_bytes > orphanage->limits.max_bytes) {
		size_t drawn = lg_rng_below(&orphanage->rng, orphanage->unprotected_count);

		lg_orphanage_erase(orphanage, &orphanage->unprotected[drawn]->orphan);
	}
}

const struct lg_orphan *lg_orphanage_find(const struct lg_orphanage *orphanage,
					  const struct lg_hash *id)
{
	return orphan_of(lg_map_pointer(&orphanage->by_id, id));
}

const struct lg_orphan *lg_orphanage_transfer(const struct lg_orphanage *orphanage,
					      const struct lg_key *sender, int64_t nonce)
{
	const struct lg_sorted *siblings = lg_map_get(&orphanage->by_sender, sender);

	return siblings != NULL ? orphan_of(lg_sorted_get(siblings, nonce)) : NULL;
}

const struct lg_orphan *lg_orphanage_next(const struct lg_orphanage *orphanage,
					  const struct lg_orphan *orphan)
{
	struct lg_list_node *node =
		orphan == NULL ? orphanage->by_age.first : entry_of(orphan)->by_age.next;

	return orphan_of(LG_LIST_ITEM(node, struct entry, by_age));
}

void lg_orphanage_wake(struct lg_orphanage *orphanage, const struct lg_key *sender, int64_t nonce)
{
	const struct lg_sorted *siblings = lg_map_get(&orphanage->by_sender, sender);

	for (size_t i = 0; siblings != NULL && i < siblings->count; i++) {
		if (siblings->slots[i].key > nonce)
			break;
		assign_work(orphanage, siblings->slots[i].item);
	}
}

struct lg_orphan_usage lg_orphanage_usage(const struct lg_orphanage *orphanage)
{
	return orphanage->usage;
}
