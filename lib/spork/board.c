#include "spork/board.h"

#include "base/memory.h"

/* Two full logs pass, and no flood of false signatures can push a true one out. */
#define MAX_PASSED 20000
#define MAX_FAILED 8192
#define MIN_KEYS 2

bool lg_board_keys_have(const struct lg_board_keys *set, struct lg_span key)
{
	for (size_t i = 0; i < set->count; i++)
		if (lg_span_equal(lg_p521_key_span(&set->keys[i]), key))
			return true;
	return false;
}

bool lg_board_keys_add(struct lg_board_keys *set, const struct lg_p521_key *key)
{
	size_t place = set->count;

	if (set->count == LG_BOARD_MAX_KEYS || lg_board_keys_have(set, lg_p521_key_span(key)))
		return false;
	for (; place > 0 && strcmp(set->keys[place - 1].text, key->text) > 0; place--)
		set->keys[place] = set->keys[place - 1];
	set->keys[place] = *key;
	set->count++;
	return true;
}

/* The verifier */

struct lg_board_verifier lg_board_verifier_new(void)
{
	return (struct lg_board_verifier){ UINT64_MAX,
					   .passed = LG_LRU(struct lg_hash, bool, MAX_PASSED),
					   .failed = LG_LRU(struct lg_hash, bool, MAX_FAILED) };
}

void lg_board_verifier_free(struct lg_board_verifier *verifier)
{
	lg_lru_free(&verifier->passed);
	lg_lru_free(&verifier->failed);
}

bool lg_board_verify(struct lg_board_verifier *verifier, const struct lg_p521_key *key,
		     const struct lg_hash *digest, struct lg_span signature)
{
	struct lg_span parts[] = { lg_p521_key_span(key), LG_SPAN_OF(*digest), signature };
	struct lg_hash id = lg_hash_of_parts(parts, LG_COUNT(parts));

	if (lg_lru_get(&verifier->passed, &id) != NULL)
		return true;
	if (signature.len == 0 || lg_lru_get(&verifier->failed, &id) != NULL)
		return false;
	if (verifier->allowance == 0) {
		verifier->ran_out = true;
		return false;
	}
	verifier->allowance--;

	bool passes = lg_p521_verify(key, digest, signature);

	lg_lru_put(passes ? &verifier->passed : &verifier->failed, &id);
	return passes;
}

/* The chain of changes */

const struct lg_p521_key *lg_board_find(const struct lg_board *board, struct lg_span key)
{
	for (size_t i = 0; i < board->known_count; i++)
		if (lg_span_equal(lg_p521_key_span(&board->known[i]), key))
			return &board->known[i];
	return NULL;
}

static void activate(struct lg_board *board, const struct lg_board_keys *keys)
{
	board->active = *keys;
	LG_GROW(board->known, board->known_capacity, board->known_count + keys->count);
	for (size_t i = 0; i < keys->count; i++)
		if (lg_board_find(board, lg_p521_key_span(&keys->keys[i])) == NULL)
			board->known[board->known_count++] = keys->keys[i];
}

struct lg_board lg_board_founded(const struct lg_board_keys *founders)
{
	struct lg_board board = { 0 };
	struct lg_buf root = { 0 };

	lg_put_text(&root, "hedgehog/board-keys/1");
	lg_put_i64(&root, LG_BOARD_EPOCH);
	lg_put_u16(&root, (uint16_t)founders->count);
	for (size_t i = 0; i < founders->count; i++)
		lg_put_sized(&root, lg_p521_key_span(&founders->keys[i]));
	board.link = lg_hash_take(&root);
	activate(&board, founders);
	return board;
}

void lg_board_free(struct lg_board *board)
{
	free(board->known);
	*board = (struct lg_board){ 0 };
}

static struct lg_hash hash_decision(const char *purpose, const struct lg_board_change *change)
{
	return lg_hash_of_parts((struct lg_span[]){ lg_span_text(purpose), change->decision }, 2);
}

struct lg_hash lg_board_change_digest(const struct lg_board_change *change)
{
	return hash_decision("hedgehog/board-keys/change/1", change);
}

static bool read_new_keys(const struct lg_board_change *change, const struct lg_board_keys *before,
			  struct lg_board_keys *after, struct lg_error *error)
{
	size_t kept = 0;

	after->count = change->key_count;
	for (size_t i = 0; i < change->key_count; i++) {
		if (!lg_p521_key_parse(change->keys[i], &after->keys[i]))
			return lg_fail(error, LG_EINVALID, "its key %zu is no public key", i + 1);
		if (i > 0 && lg_span_compare(change->keys[i - 1], change->keys[i]) >= 0)
			return lg_fail(error, LG_EINVALID, "its keys do not ascend");
		kept += lg_board_keys_have(before, change->keys[i]);
	}
	if (after->count < MIN_KEYS)
		return lg_fail(error, LG_EINVALID, "it leaves fewer than %d keys", MIN_KEYS);
	return kept < before->count || kept < after->count ||
	       lg_fail(error, LG_EINVALID, "it changes no key");
}

static bool has_enough_approvals(const struct lg_board_change *change,
				 const struct lg_board_keys *before,
				 const struct lg_board_keys *after, struct lg_error *error)
{
	size_t by_members = 0, by_newcomers = 0, newcomers = 0;
	size_t needed = LG_MAX(before->count / 2 + 1, MIN_KEYS);

	for (size_t i = 0; i < change->approval_count; i++) {
		struct lg_span key = change->approvals[i].key;

		if (i > 0 && lg_span_compare(change->approvals[i - 1].key, key) >= 0)
			return lg_fail(error, LG_EINVALID, "its approvals do not ascend by key");
		if (lg_board_keys_have(before, key))
			by_members++;
		else if (lg_board_keys_have(after, key))
			by_newcomers++;
		else
			return lg_fail(error, LG_EINVALID, "its approval %zu is a stranger's",
				       i + 1);
	}
	for (size_t i = 0; i < after->count; i++)
		newcomers += !lg_board_keys_have(before, change->keys[i]);
	return (by_members >= needed && by_newcomers == newcomers) ||
	       lg_fail(error, LG_EINVALID,
		       "it is approved by %zu of the %zu members that are needed, and by %zu of its "
		       "%zu new keys",
		       by_members, needed, by_newcomers, newcomers);
}

/* The members' go first, so that a stranger cannot fill the verifier with signatures of its own. */
static bool approvals_verify(const struct lg_board_change *change,
			     const struct lg_board_keys *before, struct lg_board_verifier *verifier,
			     struct lg_error *error)
{
	struct lg_hash digest = lg_board_change_digest(change);
	struct lg_p521_key key;

	for (int of_members = 1; of_members >= 0; of_members--) {
		for (size_t i = 0; i < change->approval_count; i++) {
			const struct lg_board_approval *approval = &change->approvals[i];

			if (lg_board_keys_have(before, approval->key) == of_members &&
			    !(lg_p521_key_parse(approval->key, &key) &&
			      lg_p521_is_low(approval->signature) &&
			      lg_board_verify(verifier, &key, &digest, approval->signature)))
				return lg_fail(error, LG_EINVALID,
					       "its approval %zu does not verify in the low form",
					       i + 1);
		}
	}
	return true;
}

static bool apply(struct lg_board *board, const struct lg_board_change *change,
		  struct lg_board_verifier *verifier, struct lg_error *error)
{
	struct lg_board_keys after;

	if (change->sequence != (int32_t)board->changes ||
	    !lg_span_equal(change->link, LG_SPAN_OF(board->link)))
		return lg_fail(error, LG_EINVALID, "it does not follow %s",
			       board->changes > 0 ? "the change before it" : "the founding keys");
	if (!read_new_keys(change, &board->active, &after, error) ||
	    !has_enough_approvals(change, &board->active, &after, error) ||
	    !approvals_verify(change, &board->active, verifier, error))
		return false;
	activate(board, &after);
	board->link = hash_decision("hedgehog/board-keys/link/1", change);
	board->changes++;
	return true;
}

bool lg_board_follow(struct lg_board *board, struct lg_span chain,
		     struct lg_board_verifier *verifier, struct lg_error *error)
{
	struct lg_spork_list list = lg_spork_list_of(LG_SPORK_BOARD_KEYS, chain);
	struct lg_board_change change;

	while (lg_spork_next_change(&list, &change))
		if (!apply(board, &change, verifier, error))
			return lg_fail_in(error, "change %zu of the board's keys", board->changes);
	return true;
}

bool lg_board_chain_extends(struct lg_span chain, struct lg_span start)
{
	struct lg_spork_list longer = lg_spork_list_of(LG_SPORK_BOARD_KEYS, chain);
	struct lg_spork_list shorter = lg_spork_list_of(LG_SPORK_BOARD_KEYS, start);
	struct lg_board_change ours, theirs;

	while (lg_spork_next_change(&shorter, &ours))
		if (!lg_spork_next_change(&longer, &theirs) ||
		    !lg_span_equal(ours.decision, theirs.decision))
			return false;
	return true;
}
