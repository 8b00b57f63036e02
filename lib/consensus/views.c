/* The ballots and proposals of one height, in a sorted list of the views that have any. */
#include "consensus/views.h"

#include "base/memory.h"

void lg_views_free(struct lg_views *views)
{
	for (size_t i = 0; i < views->count; i++) {
		struct lg_view *view = views->items[i];

		for (size_t type = 0; type < LG_BALLOT_TYPES; type++) {
			free(view->tallies[type].ballots);
			free(view->tallies[type].seats);
			lg_blob_release(view->own[type].frame);
		}
		lg_blob_release(view->proposal.frame);
		free(view);
	}
	free(views->items);
}

/* How many views lie below `number`. Most questions are about the latest few. */
static size_t place_of(const struct lg_views *views, int64_t number)
{
	size_t place = views->count;

	while (place > 0 && views->items[place - 1]->number >= number)
		place--;
	return place;
}

struct lg_view *lg_views_find(const struct lg_views *views, int64_t number)
{
	size_t place = place_of(views, number);

	if (place == views->count || views->items[place]->number != number)
		return NULL;
	return views->items[place];
}

struct lg_view *lg_views_get(struct lg_views *views, int32_t number)
{
	struct lg_view *view = lg_views_find(views, number);

	if (view != NULL)
		return view;
	view = LG_NEW(struct lg_view);
	view->number = number;
	for (size_t type = 0; type < LG_BALLOT_TYPES; type++)
		view->tallies[type].seats =
			lg_alloc(views->validator_count, sizeof(struct lg_seat));

	size_t place = place_of(views, number);

	LG_GROW(views->items, views->capacity, views->count + 1);
	memmove(&views->items[place + 1], &views->items[place],
		(views->count - place) * sizeof *views->items);
	views->items[place] = view;
	views->count++;
	return view;
}

const struct lg_proposal *lg_view_proposal(const struct lg_view *view)
{
	if (view == NULL || view->proposal.frame == NULL)
		return NULL;
	return &view->proposal.message.proposal;
}

struct lg_certificate lg_view_endorsements(const struct lg_view *view, enum lg_ballot_type type,
					   const struct lg_hash *hash,
					   const struct lg_validators *validators,
					   struct lg_endorsement *entries)
{
	struct lg_certificate certificate = { .view = view->number, .entries = entries };

	for (size_t i = 0; i < validators->count; i++) {
		const struct lg_ballot *ballot =
			lg_tally_of(&view->tallies[type], validators->by_key[i]);

		if (ballot != NULL && lg_hash_equal(&ballot->block_hash, hash))
			entries[certificate.count++] =
				(struct lg_endorsement){ ballot->validator, ballot->signature };
	}
	return certificate;
}

const struct lg_ballot *lg_tally_of(const struct lg_tally *tally, size_t validator)
{
	uint16_t place = tally->seats[validator].place;

	return place == 0 ? NULL : &tally->ballots[place - 1];
}

void lg_tally_add(struct lg_tally *tally, size_t validator, const struct lg_ballot *ballot)
{
	LG_GROW(tally->ballots, tally->capacity, tally->count + 1);
	tally->ballots[tally->count++] = *ballot;
	tally->seats[validator].place = (uint16_t)tally->count;
}

bool lg_tally_reaches(const struct lg_tally *tally, const struct lg_hash *hash, size_t needed)
{
	size_t matching = 0;

	if (tally->count < needed)
		return false;
	for (size_t i = 0; i < tally->count; i++)
		matching += lg_hash_equal(&tally->ballots[i].block_hash, hash);
	return matching >= needed;
}
