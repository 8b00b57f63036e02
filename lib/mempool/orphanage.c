/* The orphans themselves: how they are found, expired and evicted. */
#include "base/memory.h"
#include "mempool/orphanage_state.h"

struct lg_orphanage *lg_orphanage_new(const struct lg_orphanage_limits *limits, uint64_t seed)
{
	struct lg_orphanage *orphanage = LG_NEW(struct lg_orphanage);

	orphanage->limits = *limits;
	orphanage->rng.state = seed;
	orphanage->by_id = LG_MAP(struct lg_hash, struct lg_ward *);
	orphanage->by_sender = LG_MAP(struct lg_key, struct lg_ward_array);
	orphanage->patrons = LG_MAP(uint64_t, struct lg_patron *);
	return orphanage;
}

void lg_orphanage_free(struct lg_orphanage *orphanage)
{
	if (orphanage == NULL)
		return;
	LG_LIST_FOR_EACH (struct lg_ward, ward, &orphanage->by_age, by_age)
		lg_orphanage_erase(orphanage, &ward->orphan);
	lg_map_free(&orphanage->by_id);
	lg_map_free(&orphanage->by_sender);
	lg_map_free(&orphanage->patrons);
	free(orphanage->exposed.wards);
	free(orphanage);
}

void lg_ward_expose(struct lg_orphanage *orphanage, struct lg_ward *ward)
{
	struct lg_ward_array *exposed = &orphanage->exposed;

	LG_GROW(exposed->wards, exposed->capacity, exposed->count + 1);
	ward->exposed_index = exposed->count;
	exposed->wards[exposed->count++] = ward;
}

void lg_ward_shelter(struct lg_orphanage *orphanage, struct lg_ward *ward)
{
	struct lg_ward *last = orphanage->exposed.wards[--orphanage->exposed.count];

	last->exposed_index = ward->exposed_index;
	orphanage->exposed.wards[ward->exposed_index] = last;
}

static int64_t nonce_of(const struct lg_ward *ward)
{
	return ward->orphan.tx.transfer.nonce;
}

/* How many of the sender's orphans have a lower nonce. */
static size_t count_below(const struct lg_ward_array *family, int64_t nonce)
{
	size_t low = 0, high = family->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (nonce_of(family->wards[middle]) < nonce)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void join_family(struct lg_orphanage *orphanage, struct lg_ward *ward)
{
	struct lg_ward_array *family =
		lg_map_put(&orphanage->by_sender, &ward->orphan.tx.transfer.sender);
	size_t place = nonce_of(ward) == INT64_MAX ? family->count
						   : count_below(family, nonce_of(ward) + 1);

	LG_GROW(family->wards, family->capacity, family->count + 1);
	memmove(&family->wards[place + 1], &family->wards[place],
		(family->count++ - place) * sizeof *family->wards);
	family->wards[place] = ward;
}

static void leave_family(struct lg_orphanage *orphanage, const struct lg_ward *ward)
{
	const struct lg_key *sender = &ward->orphan.tx.transfer.sender;
	struct lg_ward_array *family = lg_map_get(&orphanage->by_sender, sender);
	size_t place = count_below(family, nonce_of(ward));

	while (family->wards[place] != ward)
		place++;
	memmove(&family->wards[place], &family->wards[place + 1],
		(--family->count - place) * sizeof *family->wards);
	if (family->count == 0) {
		free(family->wards);
		lg_map_remove(&orphanage->by_sender, sender);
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
	struct lg_ward **slot = lg_map_put(&orphanage->by_id, &orphan.id);

	if (*slot == NULL) {
		*slot = LG_NEW(struct lg_ward);
		(*slot)->orphan = orphan;
		lg_list_append(&orphanage->by_age, &(*slot)->by_age);
		join_family(orphanage, *slot);
		lg_ward_expose(orphanage, *slot);
		orphanage->usage.count++;
		orphanage->usage.bytes += orphan.size;
	}
	return &(*slot)->orphan;
}

void lg_orphanage_erase(struct lg_orphanage *orphanage, const struct lg_orphan *orphan)
{
	struct lg_ward *ward = lg_ward_of(orphan);

	lg_ward_disown(orphanage, ward);
	lg_ward_shelter(orphanage, ward);
	leave_family(orphanage, ward);
	lg_list_remove(&orphanage->by_age, &ward->by_age);
	lg_map_remove(&orphanage->by_id, &orphan->id);
	orphanage->usage.count--;
	orphanage->usage.bytes -= orphan->size;
	free(ward);
}

void lg_orphanage_trim(struct lg_orphanage *orphanage, uint64_t now_ms)
{
	const struct lg_ward_array *exposed = &orphanage->exposed;
	const struct lg_orphan_usage *usage = &orphanage->usage;

	LG_LIST_FOR_EACH (struct lg_ward, ward, &orphanage->by_age, by_age) {
		if (ward->orphan.expires_ms > now_ms)
			break;
		lg_orphanage_erase(orphanage, &ward->orphan);
	}
	while (exposed->count > orphanage->limits.most ||
	       usage->bytes - usage->protected_bytes > orphanage->limits.most_bytes)
		lg_orphanage_erase(
			orphanage,
			&exposed->wards[lg_rng_below(&orphanage->rng, exposed->count)]->orphan);
}

const struct lg_orphan *lg_orphanage_find(const struct lg_orphanage *orphanage,
					  const struct lg_hash *id)
{
	struct lg_ward **found = lg_map_get(&orphanage->by_id, id);

	return found != NULL ? &(*found)->orphan : NULL;
}

const struct lg_orphan *lg_orphanage_transfer(const struct lg_orphanage *orphanage,
					      const struct lg_key *sender, int64_t nonce)
{
	const struct lg_ward_array *family = lg_map_get(&orphanage->by_sender, sender);
	size_t place = family != NULL ? count_below(family, nonce) : 0;

	if (family == NULL || place == family->count || nonce_of(family->wards[place]) != nonce)
		return NULL;
	return &family->wards[place]->orphan;
}

const struct lg_orphan *lg_orphanage_next(const struct lg_orphanage *orphanage,
					  const struct lg_orphan *orphan)
{
	struct lg_list_node *node =
		orphan == NULL ? orphanage->by_age.first : lg_ward_of(orphan)->by_age.next;

	return node != NULL ? &LG_CONTAINER_OF(node, struct lg_ward, by_age)->orphan : NULL;
}

void lg_orphanage_wake(struct lg_orphanage *orphanage, const struct lg_key *sender, int64_t nonce)
{
	const struct lg_ward_array *family = lg_map_get(&orphanage->by_sender, sender);

	for (size_t i = 0; family != NULL && i < family->count; i++) {
		if (nonce_of(family->wards[i]) > nonce)
			break;
		lg_ward_assign_work(orphanage, family->wards[i]);
	}
}

struct lg_orphan_usage lg_orphanage_usage(const struct lg_orphanage *orphanage)
{
	return orphanage->usage;
}
