/* What ties orphans to peers: announcements, protections, requests and work sets. */
#include "base/memory.h"
#include "mempool/orphanage_state.h"

enum request_state { NOT_ASKED, QUEUED, IN_PROGRESS, ENDED };

struct announcement {
	struct lg_ward *ward;
	struct lg_patron *patron;
	bool protects;
	enum request_state request;
	uint64_t request_ms;
	struct lg_list_node in_ward, in_patron, in_requests;
};

static struct lg_patron *patron_of(const struct lg_orphanage *orphanage, uint64_t peer)
{
	struct lg_patron **found = lg_map_get(&orphanage->patrons, &peer);

	return found != NULL ? *found : NULL;
}

static struct announcement *announcement_of(const struct lg_orphan *orphan, uint64_t peer)
{
	LG_LIST_FOR_EACH (struct announcement, each, &lg_ward_of(orphan)->announcements, in_ward)
		if (each->patron->peer == peer)
			return each;
	return NULL;
}

/* Work sets */

void lg_ward_assign_work(struct lg_orphanage *orphanage, struct lg_ward *ward)
{
	const struct announcement *first =
		LG_LIST_ITEM(ward->announcements.first, struct announcement, in_ward);

	if (ward->worker != NULL)
		return;
	ward->worker = first != NULL ? first->patron : &orphanage->nobody;
	lg_list_append(&ward->worker->work, &ward->in_work);
	orphanage->usage.work++;
}

static void leave_work_set(struct lg_orphanage *orphanage, struct lg_ward *ward)
{
	if (ward->worker == NULL)
		return;
	lg_list_remove(&ward->worker->work, &ward->in_work);
	ward->worker = NULL;
	orphanage->usage.work--;
}

const struct lg_orphan *lg_orphanage_take_work(struct lg_orphanage *orphanage, uint64_t peer)
{
	const struct lg_patron *patron =
		peer == 0 ? &orphanage->nobody : patron_of(orphanage, peer);

	if (patron == NULL || patron->work.count == 0)
		return NULL;

	struct lg_ward *ward = LG_CONTAINER_OF(patron->work.first, struct lg_ward, in_work);

	leave_work_set(orphanage, ward);
	return &ward->orphan;
}

/* Protection */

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
		       orphanage->limits.most_protected_bytes;
}

bool lg_orphanage_protect(struct lg_orphanage *orphanage, const struct lg_orphan *orphan,
			  uint64_t peer, uint64_t tokens)
{
	struct announcement *announcement = announcement_of(orphan, peer);
	struct lg_ward *ward = lg_ward_of(orphan);

	if (announcement == NULL || announcement->protects)
		return announcement != NULL;
	if ((announcement->request != QUEUED && announcement->request != IN_PROGRESS) ||
	    !lg_orphanage_can_protect(orphanage, orphan, peer, tokens))
		return false;
	announcement->protects = true;
	count_protection(&announcement->patron->usage, orphan->size, true);
	if (ward->orphan.protectors++ == 0) {
		count_protection(&orphanage->usage, orphan->size, true);
		lg_ward_shelter(orphanage, ward);
	}
	return true;
}

static void end_request(struct lg_orphanage *orphanage, struct announcement *announcement)
{
	struct lg_ward *ward = announcement->ward;

	if (announcement->request == QUEUED)
		lg_list_remove(&announcement->patron->requests, &announcement->in_requests);
	announcement->request = ENDED;
	if (!announcement->protects)
		return;
	announcement->protects = false;
	count_protection(&announcement->patron->usage, ward->orphan.size, false);
	if (--ward->orphan.protectors == 0) {
		count_protection(&orphanage->usage, ward->orphan.size, false);
		lg_ward_expose(orphanage, ward);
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

	struct lg_list *requests = &patron_of(orphanage, peer)->requests;

	for (struct lg_list_node *node = requests->last;
	     node != NULL && request_at(node)->request_ms > when_ms; node = node->previous)
		before = node;
	announcement->request = QUEUED;
	announcement->request_ms = when_ms;
	lg_list_insert(requests, &announcement->in_requests, before);
}

uint64_t lg_orphanage_request_ms(const struct lg_orphanage *orphanage, uint64_t peer)
{
	const struct lg_patron *patron = patron_of(orphanage, peer);

	return patron != NULL && patron->requests.first != NULL
		       ? request_at(patron->requests.first)->request_ms
		       : LG_NEVER;
}

const struct lg_orphan *lg_orphanage_begin_request(struct lg_orphanage *orphanage, uint64_t peer)
{
	struct announcement *first = request_at(lg_list_pop(&patron_of(orphanage, peer)->requests));

	first->request = IN_PROGRESS;
	return &first->ward->orphan;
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

	struct lg_patron **patron = lg_map_put(&orphanage->patrons, &peer);
	struct announcement *announcement = LG_NEW(struct announcement);

	if (*patron == NULL) {
		*patron = LG_NEW(struct lg_patron);
		(*patron)->peer = peer;
	}
	announcement->ward = lg_ward_of(orphan);
	announcement->patron = *patron;
	announcement->ward->orphan.announcers++;
	lg_list_append(&announcement->ward->announcements, &announcement->in_ward);
	lg_list_append(&(*patron)->announcements, &announcement->in_patron);
	(*patron)->usage.count++;
	(*patron)->usage.bytes += orphan->size;
	return true;
}

/* A patron goes with its last announcement. */
static void withdraw(struct lg_orphanage *orphanage, struct announcement *announcement)
{
	struct lg_patron *patron = announcement->patron;
	struct lg_ward *ward = announcement->ward;

	end_request(orphanage, announcement);
	lg_list_remove(&ward->announcements, &announcement->in_ward);
	lg_list_remove(&patron->announcements, &announcement->in_patron);
	free(announcement);
	ward->orphan.announcers--;
	patron->usage.count--;
	patron->usage.bytes -= ward->orphan.size;
	if (ward->worker == patron) {
		leave_work_set(orphanage, ward);
		lg_ward_assign_work(orphanage, ward);
	}
	if (patron->announcements.count == 0) {
		lg_map_remove(&orphanage->patrons, &patron->peer);
		free(patron);
	}
}

void lg_ward_disown(struct lg_orphanage *orphanage, struct lg_ward *ward)
{
	leave_work_set(orphanage, ward);
	LG_LIST_FOR_EACH (struct announcement, announcement, &ward->announcements, in_ward)
		withdraw(orphanage, announcement);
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
	const struct lg_patron *patron = patron_of(orphanage, peer);

	if (patron == NULL)
		return;
	LG_LIST_FOR_EACH (struct announcement, announcement, &patron->announcements, in_patron)
		withdraw(orphanage, announcement);
}

struct lg_orphan_usage lg_orphanage_usage_of(const struct lg_orphanage *orphanage, uint64_t peer)
{
	const struct lg_patron *patron =
		peer == 0 ? &orphanage->nobody : patron_of(orphanage, peer);
	struct lg_orphan_usage usage = { 0 };

	if (patron != NULL) {
		usage = patron->usage;
		usage.work = patron->work.count;
	}
	return usage;
}
