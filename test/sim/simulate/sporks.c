#include "sim/simulate/sporks.h"

#include "base/memory.h"

#define BOARD_EVERY 16 /* seeds */
#define SEATS 3
#define MAX_CHANGES 2
#define MAX_DRAFTS 16
/* Each version is there as a proposal too. */
#define MAX_HISTORY (2 * (MAX_DRAFTS + LG_POLICY_SPORKS))

struct board {
	struct lg_board_keys founders;
	size_t changes;		 /* so far; each replaces the member who has sat longest */
	struct lg_sporks *final; /* what a node holds that has missed nothing */
	struct lg_hash policy_digest;
	struct lg_spork *history[MAX_HISTORY];
	size_t history_count;
};

/* The board's history */

static struct lg_rng nonces;

static void draw_nonce(void *out, size_t len)
{
	lg_rng_fill(&nonces, out, len);
}

/* All runs have the same members, since a key takes long to make. */
static const struct lg_p521_signer *member(size_t index)
{
	static uint8_t secrets[SEATS + MAX_CHANGES][LG_P521_SECRET_SIZE];
	static struct lg_p521_signer members[SEATS + MAX_CHANGES];

	if (members[index].secret == NULL) {
		lg_rng_fill(&(struct lg_rng){ index }, secrets[index], sizeof secrets[index]);
		members[index] =
			(struct lg_p521_signer){ .secret = secrets[index], .random = draw_nonce };
		if (!lg_p521_key_of(secrets[index], &members[index].key))
			abort();
	}
	return &members[index];
}

static struct lg_board_keys seated_keys(const struct board *board)
{
	struct lg_board_keys keys = { 0 };

	for (size_t seat = 0; seat < SEATS; seat++)
		lg_board_keys_add(&keys, &member(board->changes + seat)->key);
	return keys;
}

/* With no data it is a renewal. */
static void enact(struct run *run, enum lg_spork_type type, const struct lg_buf *data)
{
	struct board *board = run->board;
	struct lg_spork_plan plan = { type, lg_sporks_stored(board->final, type), data,
				      run->genesis.time + (int64_t)board->history_count };
	struct lg_spork **made = &board->history[board->history_count];
	size_t seat = roll(run, SEATS);
	struct lg_error error;

	made[0] = lg_spork_propose(&plan, member(board->changes + seat), &error);
	made[1] = lg_spork_cosign(made[0], member(board->changes + (seat + 1) % SEATS), &error);
	board->history_count += 2;
	if (lg_sporks_receive(board->final, made[1], plan.time, &error) != LG_SPORK_STORED)
		fail(run, "the board's own %s spork is dropped: %s", lg_spork_specs[type].name,
		     error.text);
}

static void enact_policy(struct run *run, enum lg_spork_type type, const struct lg_policy *policy)
{
	struct lg_buf data = { 0 };
	struct lg_error error;

	if (!lg_put_policy_data(&data, type, policy, &error))
		abort();
	enact(run, type, &data);
	lg_buf_free(&data);
}

static struct lg_hash digest_to_approve(const struct lg_board_change *change)
{
	struct lg_board_change written;
	struct lg_buf chain = { 0 };

	lg_put_spork_count(&chain, LG_SPORK_BOARD_KEYS, 1);
	lg_put_board_change(&chain, change);

	struct lg_spork_list list = lg_spork_list_of(LG_SPORK_BOARD_KEYS, lg_buf_span(&chain));

	lg_spork_next_change(&list, &written);

	struct lg_hash digest = lg_board_change_digest(&written);

	lg_buf_free(&chain);
	return digest;
}

/* All of the new board approve. */
static void replace_a_member(struct run *run)
{
	struct board *board = run->board;
	const struct lg_signed_spork *before = lg_sporks_stored(board->final, LG_SPORK_BOARD_KEYS);
	struct lg_board_change change = { (int32_t)board->changes++,
					  .link = LG_SPAN_OF(lg_sporks_board(board->final)->link) };
	struct lg_board_keys keys = seated_keys(board);
	struct lg_buf data = { 0 }, signatures[SEATS] = { 0 };

	for (; change.key_count < SEATS; change.key_count++)
		change.keys[change.key_count] = lg_p521_key_span(&keys.keys[change.key_count]);

	struct lg_hash digest = digest_to_approve(&change);

	for (size_t i = 0; i < SEATS; i++) {
		size_t index = board->changes;

		while (strcmp(member(index)->key.text, keys.keys[i].text) != 0)
			index++;
		lg_p521_sign(&signatures[i], member(index), &digest);
		change.approvals[change.approval_count++] =
			(struct lg_board_approval){ change.keys[i], lg_buf_span(&signatures[i]) };
	}
	lg_put_spork_count(&data, LG_SPORK_BOARD_KEYS, board->changes);
	if (before != NULL)
		lg_put_span(&data, lg_span_after(before->spork->data, data.len));
	lg_put_board_change(&data, &change);
	enact(run, LG_SPORK_BOARD_KEYS, &data);
	lg_buf_free(&data);
	for (size_t i = 0; i < SEATS; i++)
		lg_buf_free(&signatures[i]);
}

/* A draft may refuse some of the clients' transfers and mints, but allows nothing more. */
static void enact_draft(struct run *run)
{
	enum lg_spork_type type =
		chance(run, 40) ? LG_SPORK_FEE : lg_policy_sporks[roll(run, LG_POLICY_SPORKS)];
	struct lg_policy draft = run->policy;

	draft.minimum_fee = (int64_t)roll(run, 2) * 1000;
	draft.maximum_supply = chance(run, 70) ? draft.maximum_supply : 0;
	draft.grant_count = 1 + roll(run, draft.grant_count);
	if (run->board->changes < MAX_CHANGES && chance(run, 10))
		replace_a_member(run);
	else if (lg_sporks_stored(run->board->final, type) != NULL && chance(run, 25))
		enact(run, type, NULL);
	else
		enact_policy(run, type, &draft);
}

void sporks_init(struct run *run)
{
	if (run->seed % BOARD_EVERY != 1 || run->founders > MAX_STORMY_SET)
		return;

	struct board *board = run->board = LG_NEW(struct board);

	nonces.state = run->seed;
	board->founders = seated_keys(board);
	board->final = lg_sporks_new(&board->founders);
	for (uint64_t drafts = roll(run, MAX_DRAFTS + 1); drafts > 0; drafts--)
		enact_draft(run);
	for (size_t i = 0; i < LG_POLICY_SPORKS; i++)
		enact_policy(run, lg_policy_sporks[i], &run->policy);

	struct lg_local_rules rules = lg_chain_prepare_rules(run->referee, &run->policy);

	board->policy_digest = rules.digest;
	lg_local_rules_free(&rules);
	FOR_EACH_NODE(node, run)
	if (node->usual_minimum_fee == 0)
		node->sim.setup.board = &board->founders;
	TELL(run, "board", "has signed %zu versions, and changed its keys %zu times",
	     board->history_count / 2, board->changes);
}

void sporks_free(struct run *run)
{
	if (run->board == NULL)
		return;
	for (size_t i = 0; i < run->board->history_count; i++)
		lg_spork_release(run->board->history[i]);
	lg_sporks_free(run->board->final);
	free(run->board);
}

/* Handing sporks to nodes */

static int64_t stored_time(const struct lg_sporks *sporks, enum lg_spork_type type)
{
	const struct lg_signed_spork *version = lg_sporks_stored(sporks, type);

	return version != NULL ? version->spork->time : 0;
}

/* 0 also while the node is down. */
static int64_t time_at(const struct node *node, enum lg_spork_type type)
{
	return node->sim.keeper != NULL
		       ? stored_time(lg_spork_keeper_sporks(node->sim.keeper), type)
		       : 0;
}

static void hand_in(struct node *node, struct lg_spork *spork)
{
	struct run *run = node->run;
	int64_t time_before = time_at(node, spork->type);
	struct lg_error reason;

	if (node->sim.keeper == NULL || run->world->now_ms < node->sim.frozen_until_ms)
		return;

	enum lg_spork_outcome outcome = lg_spork_keeper_submit(
		node->sim.keeper, spork, lg_sim_node_now(&node->sim), &reason);

	TELL(run, name_of(node), "is handed version %zu of spork %s: %s", spork->log_count + 1,
	     lg_spork_specs[spork->type].name,
	     outcome == LG_SPORK_DROPPED ? reason.text : lg_spork_outcome_name(outcome));
	if (spork->time < time_before)
		count_as_seen(run, SEEN_LATE_SPORK);
	if (outcome == LG_SPORK_STORED && time_before != 0 && spork->previous_time > time_before)
		count_as_seen(run, SEEN_SKIPPED_SPORK);
	if (outcome == LG_SPORK_STORED && spork->type == LG_SPORK_BOARD_KEYS)
		count_as_seen(run, SEEN_BOARD_CHANGE);
	lg_sim_node_prod(&node->sim);
}

/* Only one node is given it, so that the others depend on their peers. */
static void hand_in_if_lost(struct run *run, enum lg_spork_type type)
{
	const struct lg_signed_spork *last = lg_sporks_stored(run->board->final, type);

	if (last == NULL)
		return;
	FOR_EACH_NODE(node, run)
	if (time_at(node, type) == last->spork->time)
		return;
	hand_in(random_honest_node(run), last->spork);
}

void sporks_act(struct run *run)
{
	const struct board *board = run->board;

	if (board == NULL)
		return;
	if (chance(run, run->is_stormy ? 30 : 2)) {
		struct lg_spork *spork = board->history[roll(run, board->history_count)];

		hand_in(random_honest_node(run), spork);
	}
	if (!run->is_stormy)
		hand_in_if_lost(run, (enum lg_spork_type)roll(run, LG_SPORK_TYPES));
}

/* Checks */

void sporks_check(struct run *run)
{
	FOR_EACH_NODE(node, run)
	{
		for (enum lg_spork_type type = 0; node->sim.keeper != NULL && type < LG_SPORK_TYPES;
		     type++) {
			int64_t *saved = &node->saved_spork_times[type];

			if (time_at(node, type) < *saved)
				fail(run,
				     "S9: %s has gone back behind a %s spork that it had saved",
				     name_of(node), lg_spork_specs[type].name);
			if (lg_spork_keeper_unsaved(node->sim.keeper) == NULL)
				*saved = time_at(node, type);
		}
	}
}

static bool follows_board(const struct node *node)
{
	const struct board *board = node->run->board;

	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++)
		if (time_at(node, type) != stored_time(board->final, type))
			return false;
	return lg_hash_equal(lg_chain_policy_digest(lg_ledger_chain(node->sim.ledger)),
			     &board->policy_digest);
}

bool sporks_are_followed(struct run *run)
{
	FOR_EACH_NODE(node, run)
	if (node->sim.setup.board != NULL && !node->is_retired && !follows_board(node))
		return false;
	return true;
}
