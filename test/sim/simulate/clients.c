/* Clients hand their transactions straight to a node's driver, as its API does. */
#include "sim/simulate/clients.h"

#include "base/memory.h"
#include "wire/signing.h"

#define RESUBMIT_EVERY_MS 5000

struct payments {
	struct lg_tx *by_nonce;
	size_t count, capacity;
};

struct clients {
	struct payments of_payer[PAYERS];
	uint64_t payment_percent; /* of the storm's beats */
};

void clients_init(struct run *run)
{
	run->clients = LG_NEW(struct clients);
	run->clients->payment_percent = run->is_long ? 100 : chance(run, 75) ? 5 : 25;
}

void clients_free(struct run *run)
{
	for (size_t i = 0; i < PAYERS; i++)
		free(run->clients->of_payer[i].by_nonce);
	free(run->clients);
}

static bool submit(struct node *node, const struct lg_tx *tx)
{
	if (!is_up(node) || !lg_driver_is_ready(node->sim.driver) || node->usual_minimum_fee != 0)
		return false;
	lg_sim_node_prod(&node->sim);
	return lg_driver_submit(node->sim.driver, tx, lg_sim_node_now(&node->sim)).rule == LG_VALID;
}

static size_t next_nonce(const struct run *run, size_t payer)
{
	return (size_t)lg_chain_account(run->referee, &run->mints[payer].recipient).nonce;
}

static void pay(struct run *run, size_t payer, struct node *node)
{
	struct payments *payments = &run->clients->of_payer[payer];
	uint64_t count = !run->is_long && chance(run, 5) ? 1 + roll(run, 25) : 1;

	TELL(run, name_of(node), "is given %" PRIu64 " of payer %zu's transfers, from nonce %zu",
	     count, payer + 1, payments->count);
	LG_GROW(payments->by_nonce, payments->capacity, payments->count + count);
	for (; count > 0; count--, payments->count++) {
		payments->by_nonce[payments->count] =
			signed_transfer(run, &run->payers[payer], (int64_t)payments->count,
					1 + (int64_t)roll(run, 1000), 1001 * (int64_t)roll(run, 2));
		submit(node, &payments->by_nonce[payments->count]);
	}
}

/* Signs the payer's oldest waiting transfer again, with a higher fee. */
static void raise_fee(struct run *run, size_t payer, struct node *node)
{
	struct payments *payments = &run->clients->of_payer[payer];
	int64_t nonce = (int64_t)next_nonce(run, payer);

	if ((size_t)nonce >= payments->count || !is_up(node))
		return;

	struct lg_tx *tx = &payments->by_nonce[nonce], old = *tx;
	bool was_held = lg_pool_holds(node->sim.pool, &old);

	TELL(run, name_of(node), "is given payer %zu's transfer %" PRId64 " with a higher fee",
	     payer + 1, nonce);
	*tx = signed_transfer(run, &run->payers[payer], nonce, old.transfer.amount,
			      2 * old.transfer.fee % LG_COIN + 1001);
	if (!submit(node, tx) || !was_held)
		return;
	count_as_seen(run, SEEN_FEE_REPLACEMENT);
	if (lg_pool_holds(node->sim.pool, &old))
		fail(run, "%s holds two transfers with one nonce", name_of(node));
}

/* A wallet may be claimed for several recipients at once. The referee sees that it pays once. */
static void claim(struct run *run, struct node *node)
{
	struct lg_tx tx = { LG_TX_CLAIM, .claim.recipient = run->payers[roll(run, PAYERS)].key };
	struct lg_claim_text text = lg_claim_text(&run->chain_id, &tx.claim.recipient);

	if (!lg_legacy_sign(run->legacy_secrets[roll(run, LEGACY_WALLETS)], true, text.text,
			    tx.claim.signature) ||
	    !lg_legacy_recover(text.text, tx.claim.signature, tx.claim.legacy_key))
		abort();
	TELL(run, name_of(node), "is given a claim");
	submit(node, &tx);
}

static void cast_votes(struct run *run)
{
	const struct lg_key *candidate = &run->validators[run->validator_count - 1].signer.key;
	bool is_validator = lg_validators_has(referee_tip(run)->validators, candidate);

	if (run->validator_count == run->founders || run->world->now_ms % 10000 != 3000)
		return;
	/* Rounds are a minute long, which is longer than a storm. */
	if (referee_tip(run)->vote_count > 0) {
		TELL(run, "time", "moves on by a round");
		run->world->epoch_ms += LG_ROUND_MIN_MS;
		return;
	}
	TELL(run, "founders", "vote to %s node%zu", is_validator ? "remove" : "add",
	     run->validator_count);
	for (struct validator *voter = run->validators; voter < run->validators + run->founders;
	     voter++) {
		struct lg_tx tx = { LG_TX_VOTE,
				    .vote = { .candidate = *candidate,
					      .action = is_validator ? LG_VOTE_REMOVE : LG_VOTE_ADD,
					      .round = lg_genesis_round(&run->genesis,
									wall_clock(run)) } };

		lg_vote_sign(&tx.vote, &run->chain_id, &voter->signer);
		submit(random_honest_node(run), &tx);
	}
}

static bool is_held_anywhere(const struct run *run, const struct lg_tx *tx)
{
	FOR_EACH_NODE(node, run)
	if (is_up(node) && lg_pool_holds(node->sim.pool, tx))
		return true;
	return false;
}

/* Without gossip of transactions, only a validator's pool is of any use. */
static struct node *random_founder(struct run *run)
{
	struct node *node;

	do
		node = random_honest_node(run);
	while (node->validator >= run->validators + run->founders);
	return node;
}

static void resubmit(struct run *run)
{
	for (size_t payer = 0; payer < PAYERS; payer++) {
		const struct payments *payments = &run->clients->of_payer[payer];
		struct node *node = random_founder(run);

		for (size_t nonce = next_nonce(run, payer); nonce < payments->count; nonce++)
			if (run->loses_all_transactions ||
			    !is_held_anywhere(run, &payments->by_nonce[nonce]))
				submit(node, &payments->by_nonce[nonce]);
	}
}

void clients_act(struct run *run)
{
	struct node *node = random_honest_node(run);
	size_t payer = roll(run, PAYERS);

	if (chance(run, run->clients->payment_percent))
		pay(run, payer, node);
	if (chance(run, 2))
		raise_fee(run, payer, random_honest_node(run));
	if (referee_tip(run)->unclaimed > 0 && chance(run, 2))
		claim(run, node);
	if (run->is_long && run->world->now_ms % 1000 == 0)
		resubmit(run);
	cast_votes(run);
}

void clients_pay_once(struct run *run)
{
	if (run->clients->of_payer[0].count == 0)
		pay(run, 0, random_honest_node(run));
}

bool clients_are_served(struct run *run)
{
	int64_t minted = lg_chain_report(run->referee, &run->mints[0].recipient).minted;
	bool has_late_mint = run->policy.grant_count == MAX_MINTS;

	if (run->world->now_ms % RESUBMIT_EVERY_MS == 0)
		resubmit(run);
	for (size_t payer = 0; payer < PAYERS; payer++)
		if (next_nonce(run, payer) < run->clients->of_payer[payer].count)
			return false;
	return minted ==
	       run->mints[0].amount + (has_late_mint ? run->mints[MAX_MINTS - 1].amount : 0);
}
