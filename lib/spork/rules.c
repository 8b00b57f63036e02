#include "spork/rules.h"

#include "base/memory.h"

#define MINUTE_MS 60000
#define HOUR_MS 3600000
#define MAX_AHEAD_MS 120000
#define MAX_SEEN_AHEAD_MS 600000
#define MAX_PROPOSALS_A_MINUTE 12

struct slot {
	struct lg_signed_spork stored, proposal; /* `spork` is NULL where there is none */
	bool has_seen;
	int64_t seen_time;	/* the latest of any version that counted */
	int64_t minute;		/* of the clock, for which `proposed` holds */
	struct lg_map proposed; /* from a signer to the number of its proposals that were held */
};

struct lg_sporks {
	struct lg_board_keys founders;
	struct lg_board board;
	struct lg_board_verifier verifier;
	struct slot slots[LG_SPORK_TYPES];
};

const char *lg_spork_outcome_name(enum lg_spork_outcome outcome)
{
	static const char *const names[] = { "stored", "held", "dropped", "undecided" };

	return names[outcome];
}

/* Times come from peers, so their difference may not fit a signed number. */
static bool is_more_than(uint64_t ms, int64_t later, int64_t earlier)
{
	return later > earlier && (uint64_t)later - (uint64_t)earlier > ms;
}

/* Which version wins */

enum kind { FIRST, NEXT, RENEWAL, OTHER };

/* The log must have one. */
static struct lg_spork_entry last_entry(const struct lg_spork *spork)
{
	struct lg_spork_entry entry = { 0 };

	for (struct lg_span log = spork->log; lg_spork_next_entry(&log, &entry);)
		continue;
	return entry;
}

static enum kind kind_of(const struct lg_spork *spork)
{
	if (spork->log_count == 0)
		return spork->previous_time == 0 ? FIRST : OTHER;
	return last_entry(spork).time == spork->previous_time ? NEXT : RENEWAL;
}

static bool names(struct lg_spork_entry entry, const struct lg_spork *spork)
{
	return entry.time == spork->time && lg_hash_equal(&entry.digest, &spork->digest) &&
	       entry.cosigner.len > 0;
}

/* A renewal must not undo a change that was made at about the same time. */
static bool beats(const struct lg_spork *new, const struct lg_spork *old)
{
	if (new->time > old->time)
		return kind_of(new) != RENEWAL || kind_of(old) != NEXT;
	return kind_of(new) == NEXT && kind_of(old) == RENEWAL &&
	       !is_more_than(HOUR_MS, old->time, new->time);
}

static bool have_one_past(const struct lg_spork *a, const struct lg_spork *b)
{
	return a->previous_time == b->previous_time &&
	       lg_span_equal(a->previous_data, b->previous_data);
}

static bool is_in_log(const struct lg_spork *spork, struct lg_span log)
{
	struct lg_spork_entry entry;

	while (lg_spork_next_entry(&log, &entry))
		if (lg_hash_equal(&entry.digest, &spork->digest))
			return true;
	return false;
}

static bool begins_with(struct lg_span log, struct lg_span start)
{
	return log.len >= start.len && lg_span_equal((struct lg_span){ log.p, start.len }, start);
}

static size_t chain_length(const struct lg_spork *spork)
{
	return lg_spork_list_of(LG_SPORK_BOARD_KEYS, spork->data).left;
}

static size_t active_signers(const struct lg_sporks *sporks, const struct lg_signed_spork *version)
{
	const struct lg_board_keys *active = &sporks->board.active;

	return (size_t)lg_board_keys_have(active, lg_p521_key_span(&version->signer)) +
	       lg_board_keys_have(active, lg_p521_key_span(&version->cosigner));
}

static bool replaces_sibling(const struct lg_spork *new, const struct lg_spork *old)
{
	return beats(new, old) && (new->log_count > 0 || have_one_past(new, old)) &&
	       (lg_span_equal(new->data, old->data) || kind_of(new) == FIRST ||
		!is_more_than(HOUR_MS, new->time, old->time));
}

/* Why `new` does not follow the stored version, or NULL if it does. It verifies nothing. */
static const char *why_not_following(const struct lg_sporks *sporks, const struct lg_spork *new)
{
	const struct lg_signed_spork *stored = &sporks->slots[new->type].stored;
	const struct lg_spork *old = stored->spork;
	struct lg_spork_entry entry;

	if (old == NULL)
		return NULL;
	if (lg_hash_equal(&new->digest, &old->digest))
		return "this version is stored already";
	if (new->type == LG_SPORK_BOARD_KEYS) {
		if (!lg_board_chain_extends(new->data, old->data))
			return "its chain of keys does not begin with the stored one";
		return chain_length(new) > chain_length(old) || new->time > old->time
			       ? NULL
			       : "it is no later than the stored version";
	}
	if (active_signers(sporks, stored) == 0)
		return new->time > old->time && !is_in_log(new, old->log)
			       ? NULL
			       : "it is no later than the stored version";
	if (!begins_with(new->log, old->log))
		return "its log does not begin with that of the stored version";

	struct lg_span beyond = lg_span_after(new->log, old->log.len);

	if (lg_spork_next_entry(&beyond, &entry))
		return names(entry, old) ? NULL : "its log does not name the stored version";
	return replaces_sibling(new, old)
		       ? NULL
		       : "it does not beat the stored version, which has its log";
}

static bool builds_on(const struct lg_spork *new, const struct lg_spork *old)
{
	if (old == NULL)
		return kind_of(new) == FIRST;
	return new->log_count > 0 && names(last_entry(new), old) &&
	       ((new->previous_time == old->time &&lg_span_equal(new->previous_data, old->data)) ||
		(have_one_past(new, old) && lg_span_equal(new->data, old->data)));
}

/* Signatures */

/* A version while it is judged. A change of the board is judged by its own chain. */
struct candidate {
	struct lg_signed_spork version;
	struct lg_board own_board;
	const struct lg_board *board;
};

static void find_key(struct lg_sporks *sporks, struct candidate *candidate, bool takes_retired,
		     struct lg_span signature, struct lg_p521_key *found)
{
	const struct lg_spork *spork = candidate->version.spork;
	const struct lg_board *board = candidate->board;
	const struct lg_p521_key *keys = takes_retired ? board->known : board->active.keys;
	size_t count = takes_retired ? board->known_count : board->active.count;

	if (!(spork->flags & LG_SPORK_SIGNS_BYTES) ||
	    (spork->type == LG_SPORK_BOARD_KEYS && !lg_p521_is_low(signature)))
		return;
	for (size_t i = 0; i < count; i++) {
		if (strcmp(keys[i].text, candidate->version.signer.text) != 0 &&
		    lg_board_verify(&sporks->verifier, &keys[i], &spork->digest, signature)) {
			*found = keys[i];
			return;
		}
	}
}

/* False unless it has a signer, and a co-signer for any co-signature. Free `own_board` anyway. */
static bool identify(struct lg_sporks *sporks, struct candidate *candidate, bool takes_retired,
		     struct lg_error *error)
{
	struct lg_signed_spork *version = &candidate->version;
	const struct lg_spork *spork = version->spork;

	candidate->board = &sporks->board;
	if (spork->type == LG_SPORK_BOARD_KEYS) {
		candidate->own_board = lg_board_founded(&sporks->founders);
		candidate->board = &candidate->own_board;
		if (!lg_board_follow(&candidate->own_board, spork->data, &sporks->verifier, error))
			return false;
	}
	find_key(sporks, candidate, takes_retired, spork->signature, &version->signer);
	if (!lg_has_signer(version))
		return lg_fail(error, LG_EINVALID, "no active key of the board signed it");
	find_key(sporks, candidate, takes_retired, spork->cosignature, &version->cosigner);
	return spork->cosignature.len == 0 || lg_has_cosigner(version) ||
	       lg_fail(error, LG_EINVALID, "no second active key of the board co-signed it");
}

static bool entry_verifies(struct lg_sporks *sporks, const struct lg_board *board,
			   const struct lg_spork_entry *entry)
{
	const struct lg_p521_key *signer = lg_board_find(board, entry->signer);
	const struct lg_p521_key *cosigner = lg_board_find(board, entry->cosigner);

	return signer != NULL &&
	       lg_board_verify(&sporks->verifier, signer, &entry->digest, entry->signature) &&
	       (entry->cosigner.len == 0 ||
		(cosigner != NULL && cosigner != signer &&
		 lg_board_verify(&sporks->verifier, cosigner, &entry->digest, entry->cosignature)));
}

static bool has_sound_log(struct lg_sporks *sporks, const struct candidate *candidate,
			  struct lg_error *error)
{
	const struct lg_spork *spork = candidate->version.spork;
	const struct lg_spork *old = sporks->slots[spork->type].stored.spork;
	size_t verified = old != NULL && begins_with(spork->log, old->log) ? old->log_count : 0;
	struct lg_span log = spork->log;
	struct lg_spork_entry entry;
	int64_t last_time = 0;

	for (size_t i = 0; lg_spork_next_entry(&log, &entry); i++) {
		if ((i > 0 && entry.time <= last_time) || entry.time >= spork->time)
			return lg_fail(error, LG_EINVALID, "the times of its log do not ascend");
		if (i >= verified && !entry_verifies(sporks, candidate->board, &entry))
			return lg_fail(error, LG_EINVALID,
				       "entry %zu of its log is not signed by the board", i + 1);
		last_time = entry.time;
	}
	return true;
}

struct lg_signed_spork lg_sporks_signers(struct lg_sporks *sporks, struct lg_spork *spork)
{
	struct candidate candidate = { .version.spork = spork };
	struct lg_error ignored;

	/* To spare checks, `identify` looks for no co-signer where there is no signer. */
	if (!identify(sporks, &candidate, false, &ignored) && !lg_has_signer(&candidate.version) &&
	    spork->type != LG_SPORK_BOARD_KEYS)
		find_key(sporks, &candidate, false, spork->cosignature,
			 &candidate.version.cosigner);
	lg_board_free(&candidate.own_board);
	return candidate.version;
}

/* Receiving */

static void forget(struct lg_signed_spork *version)
{
	lg_spork_release(version->spork);
	*version = (struct lg_signed_spork){ 0 };
}

static void keep(struct lg_signed_spork *place, const struct lg_signed_spork *version)
{
	lg_spork_share(version->spork);
	forget(place);
	*place = *version;
}

static void store(struct lg_sporks *sporks, struct candidate *candidate)
{
	const struct lg_spork *spork = candidate->version.spork;
	struct lg_signed_spork *proposal = &sporks->slots[spork->type].proposal;

	keep(&sporks->slots[spork->type].stored, &candidate->version);
	if (proposal->spork != NULL && (why_not_following(sporks, proposal->spork) != NULL ||
					!builds_on(proposal->spork, spork)))
		forget(proposal);
	if (spork->type != LG_SPORK_BOARD_KEYS)
		return;
	lg_board_free(&sporks->board);
	sporks->board = candidate->own_board;
	candidate->own_board = (struct lg_board){ 0 };
	for (enum lg_spork_type type = LG_SPORK_BOARD_KEYS + 1; type < LG_SPORK_TYPES; type++)
		if (active_signers(sporks, &sporks->slots[type].proposal) == 0)
			forget(&sporks->slots[type].proposal);
}

static bool holds(const char *objection, struct lg_error *reason)
{
	return objection == NULL || lg_fail(reason, LG_EINVALID, "%s", objection);
}

static bool is_due(const struct lg_spork *spork, int64_t clock, struct lg_error *reason)
{
	return !is_more_than(MAX_AHEAD_MS, spork->time, clock) ||
	       holds("it is dated more than 2 minutes ahead of the clock", reason);
}

static void note_seen(struct slot *slot, int64_t time, int64_t clock)
{
	if (is_more_than(MAX_SEEN_AHEAD_MS, time, clock))
		time = clock + MAX_SEEN_AHEAD_MS;
	slot->seen_time = slot->has_seen ? LG_MAX(slot->seen_time, time) : time;
	slot->has_seen = true;
}

static bool take_version(struct lg_sporks *sporks, struct candidate *candidate, int64_t clock,
			 struct lg_error *reason)
{
	const struct lg_spork *new = candidate->version.spork;
	struct slot *slot = &sporks->slots[new->type];
	const struct lg_spork *old = slot->stored.spork;
	bool is_signed_anew = old != NULL && !lg_sporks_counts(sporks, new->type) &&
			      lg_hash_equal(&new->digest, &old->digest);
	const char *objection = is_signed_anew ? NULL : why_not_following(sporks, new);
	bool shows_lag = (old == NULL || new->time > old->time) &&
			 (new->type != LG_SPORK_BOARD_KEYS || objection == NULL);

	/* Most that arrive are copies, and are dropped here with no signature checked. */
	if ((!shows_lag && !holds(objection, reason)) ||
	    !identify(sporks, candidate, false, reason))
		return false;
	if (shows_lag)
		note_seen(slot, new->time, clock);
	if (!is_due(new, clock, reason) || !holds(objection, reason) ||
	    !has_sound_log(sporks, candidate, reason))
		return false;
	store(sporks, candidate);
	return true;
}

static const char *why_not_proposable(const struct lg_sporks *sporks, const struct lg_spork *new,
				      int64_t clock)
{
	const struct slot *slot = &sporks->slots[new->type];
	const struct lg_spork *rival = slot->proposal.spork;
	const char *objection = why_not_following(sporks, new);

	if (is_more_than(LG_PROPOSAL_LIFE_MS, clock, new->time))
		return "the proposal is more than an hour old";
	if (objection != NULL)
		return objection;
	if (!builds_on(new, slot->stored.spork))
		return "the proposal does not build on the stored version";
	if (rival != NULL && lg_hash_equal(&new->digest, &rival->digest))
		return "this proposal is held already";
	if (rival != NULL &&
	    (!beats(new, rival) ||
	     (new->type == LG_SPORK_BOARD_KEYS &&chain_length(new) < chain_length(rival))))
		return "it does not beat the proposal that is held";
	return NULL;
}

static bool take_proposal(struct lg_sporks *sporks, struct candidate *candidate, int64_t clock,
			  struct lg_error *reason)
{
	const struct lg_spork *new = candidate->version.spork;
	struct slot *slot = &sporks->slots[new->type];

	if (!is_due(new, clock, reason) || !holds(why_not_proposable(sporks, new, clock), reason) ||
	    !identify(sporks, candidate, false, reason) ||
	    !has_sound_log(sporks, candidate, reason))
		return false;
	if (slot->minute != clock / MINUTE_MS)
		lg_map_free(&slot->proposed);
	slot->minute = clock / MINUTE_MS;

	size_t *count = lg_map_put(&slot->proposed, &candidate->version.signer);

	if (*count == MAX_PROPOSALS_A_MINUTE)
		return holds("its signer has made 12 proposals of this type in this minute",
			     reason);
	++*count;
	keep(&slot->proposal, &candidate->version);
	return true;
}

enum lg_spork_outcome lg_sporks_receive(struct lg_sporks *sporks, struct lg_spork *spork,
					int64_t clock, struct lg_error *reason)
{
	struct candidate candidate = { .version.spork = spork };
	bool is_proposal = spork->cosignature.len == 0;

	lg_sporks_expire(sporks, clock);
	sporks->verifier.ran_out = false;

	bool is_taken =
		(is_proposal ? take_proposal : take_version)(sporks, &candidate, clock, reason);

	lg_board_free(&candidate.own_board);
	if (is_taken)
		return is_proposal ? LG_SPORK_HELD : LG_SPORK_STORED;
	return sporks->verifier.ran_out ? LG_SPORK_UNDECIDED : LG_SPORK_DROPPED;
}

bool lg_sporks_restore(struct lg_sporks *sporks, struct lg_spork *spork, struct lg_error *error)
{
	struct candidate candidate = { .version.spork = spork };
	bool is_taken =
		holds(spork->cosignature.len == 0 ? "it is only a proposal" : NULL, error) &&
		holds(why_not_following(sporks, spork), error) &&
		identify(sporks, &candidate, spork->type != LG_SPORK_BOARD_KEYS, error) &&
		has_sound_log(sporks, &candidate, error);

	if (is_taken)
		store(sporks, &candidate);
	lg_board_free(&candidate.own_board);
	return is_taken;
}

bool lg_sporks_expire(struct lg_sporks *sporks, int64_t clock)
{
	bool has_forgotten = false;

	for (struct slot *slot = sporks->slots; slot < sporks->slots + LG_SPORK_TYPES; slot++) {
		const struct lg_spork *proposal = slot->proposal.spork;

		if (proposal != NULL &&
		    (is_more_than(LG_PROPOSAL_LIFE_MS, clock, proposal->time) ||
		     is_more_than(LG_PROPOSAL_LIFE_MS, proposal->time, clock))) {
			forget(&slot->proposal);
			has_forgotten = true;
		}
	}
	return has_forgotten;
}

/* Life, and questions */

struct lg_sporks *lg_sporks_new(const struct lg_board_keys *founders)
{
	struct lg_sporks *sporks = LG_NEW(struct lg_sporks);

	sporks->founders = *founders;
	sporks->board = lg_board_founded(founders);
	sporks->verifier = lg_board_verifier_new();
	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++)
		sporks->slots[type].proposed = LG_MAP(struct lg_p521_key, size_t);
	return sporks;
}

void lg_sporks_free(struct lg_sporks *sporks)
{
	if (sporks == NULL)
		return;
	for (struct slot *slot = sporks->slots; slot < sporks->slots + LG_SPORK_TYPES; slot++) {
		forget(&slot->stored);
		forget(&slot->proposal);
		lg_map_free(&slot->proposed);
	}
	lg_board_free(&sporks->board);
	lg_board_verifier_free(&sporks->verifier);
	free(sporks);
}

const struct lg_signed_spork *lg_sporks_stored(const struct lg_sporks *sporks,
					       enum lg_spork_type type)
{
	return sporks->slots[type].stored.spork != NULL ? &sporks->slots[type].stored : NULL;
}

const struct lg_signed_spork *lg_sporks_proposal(const struct lg_sporks *sporks,
						 enum lg_spork_type type)
{
	return sporks->slots[type].proposal.spork != NULL ? &sporks->slots[type].proposal : NULL;
}

bool lg_sporks_counts(const struct lg_sporks *sporks, enum lg_spork_type type)
{
	return active_signers(sporks, &sporks->slots[type].stored) == 2;
}

bool lg_sporks_lags(const struct lg_sporks *sporks, enum lg_spork_type type)
{
	const struct slot *slot = &sporks->slots[type];

	return slot->has_seen &&
	       (slot->stored.spork == NULL || slot->seen_time > slot->stored.spork->time);
}

bool lg_sporks_is_usable(const struct lg_sporks *sporks, enum lg_spork_type type)
{
	return lg_sporks_counts(sporks, type) && !lg_sporks_lags(sporks, type);
}

const struct lg_board_keys *lg_sporks_founders(const struct lg_sporks *sporks)
{
	return &sporks->founders;
}

const struct lg_board *lg_sporks_board(const struct lg_sporks *sporks)
{
	return &sporks->board;
}

struct lg_board_verifier *lg_sporks_verifier(struct lg_sporks *sporks)
{
	return &sporks->verifier;
}
