#include "consensus/last_commit.h"

#include "base/memory.h"
#include "wire/signing.h"

void lg_last_commit_free(struct lg_last_commit *last)
{
	free(last->entries);
}

/* Where the key is, or would go. */
static size_t place_of(const struct lg_last_commit *last, const struct lg_key *key)
{
	size_t place = 0;

	while (place < last->certificate.count &&
	       lg_key_compare(&last->entries[place].signer, key) < 0)
		place++;
	return place;
}

static bool lacks(const struct lg_last_commit *last, const struct lg_ballot *ballot)
{
	if (ballot->type != LG_PRECOMMIT || ballot->height != last->height ||
	    ballot->view != last->certificate.view ||
	    !lg_hash_equal(&ballot->block_hash, &last->hash))
		return false;

	size_t place = place_of(last, &ballot->validator);

	return place == last->certificate.count ||
	       !lg_key_equal(&last->entries[place].signer, &ballot->validator);
}

static void add(struct lg_last_commit *last, const struct lg_ballot *ballot)
{
	size_t place = place_of(last, &ballot->validator);
	struct lg_endorsement *entry = &last->entries[place];

	memmove(entry + 1, entry, (last->certificate.count - place) * sizeof *entry);
	*entry = (struct lg_endorsement){ ballot->validator, ballot->signature };
	last->certificate.count++;
}

void lg_last_commit_begin(struct lg_last_commit *last, const struct lg_block *tip,
			  const struct lg_validators *validators, const struct lg_engine *engine)
{
	last->validators = validators;
	last->height = tip->header.height;
	last->hash = tip->hash;
	LG_GROW(last->entries, last->capacity, validators->count);
	memcpy(last->entries, tip->certificate.entries,
	       tip->certificate.count * sizeof *last->entries);
	last->certificate = tip->certificate;
	last->certificate.entries = last->entries;
	for (size_t i = 0; i < validators->count; i++) {
		const struct lg_ballot *kept =
			lg_engine_ballot(engine, LG_PRECOMMIT, tip->certificate.view, i);

		if (kept != NULL && lacks(last, kept))
			add(last, kept);
	}
}

bool lg_last_commit_offer(struct lg_last_commit *last, const struct lg_ballot *ballot,
			  const struct lg_verifier *verifier)
{
	if (!lacks(last, ballot) || !lg_validators_has(last->validators, &ballot->validator))
		return true;

	struct lg_signed item = lg_ballot_signed(ballot, &verifier->chain_id);

	if (!lg_sigcache_verify(verifier->cache, &item))
		return false;
	add(last, ballot);
	return true;
}

const struct lg_certificate *lg_last_commit_of(const struct lg_last_commit *last, int64_t height)
{
	return last->validators != NULL && last->height == height ? &last->certificate : NULL;
}
