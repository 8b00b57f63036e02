/* The inside of an orphanage, for its two files. */
#pragma once

#include "base/map.h"
#include "base/rng.h"
#include "mempool/orphanage.h"

/* What one peer has in the orphanage. */
struct lg_patron {
	uint64_t peer;
	struct lg_orphan_usage usage;
	struct lg_list announcements, requests, work;
};

struct lg_ward {
	struct lg_orphan orphan;
	struct lg_list announcements;
	struct lg_patron *worker; /* whose work set it is in, or NULL */
	size_t exposed_index;
	struct lg_list_node by_age, in_work;
};

struct lg_ward_array {
	struct lg_ward **wards;
	size_t count, capacity;
};

struct lg_orphanage {
	struct lg_orphanage_limits limits;
	struct lg_rng rng;
	struct lg_orphan_usage usage;
	struct lg_list by_age;
	struct lg_map by_id;
	struct lg_map by_sender;      /* an lg_ward_array each, by nonce */
	struct lg_ward_array exposed; /* those that no one protects */
	struct lg_map patrons;
	struct lg_patron nobody;
};

static inline struct lg_ward *lg_ward_of(const struct lg_orphan *orphan)
{
	return LG_CONTAINER_OF(orphan, struct lg_ward, orphan);
}

/* orphanage.c */

void lg_ward_expose(struct lg_orphanage *orphanage, struct lg_ward *ward);
void lg_ward_shelter(struct lg_orphanage *orphanage, struct lg_ward *ward);

/* announcers.c */

void lg_ward_assign_work(struct lg_orphanage *orphanage, struct lg_ward *ward);
/* Takes it out of every peer's accounts and lists. */
void lg_ward_disown(struct lg_orphanage *orphanage, struct lg_ward *ward);
