/* Users who pay, and validators who vote one more in and out again. */
#include "base/memory.h"
#include "sim/simulate/run.h"
#include "wire/signing.h"

#define RESUBMIT_EVERY_MS 5000

struct lg_tx signed_transfer(const struct run *run, const struct lg_signer *from, int64_t nonce,
			     int64_t amount)
{
	struct lg_tx tx = { LG_TX_TRANSFER,
			    .transfer = { .recipient = run->grants[nonce % PAYERS].recipient,
					  .amount = amount,
					  .fee = amount % 2 * 1001,
					  .nonce = nonce } };

	lg_transfer_sign(&tx.transfer, &run->chain_id, from);
	return tx;
}

static bool takes_payments(const struct seat *seat)
{
	return is_up(seat) && lg_driver_is_ready(seat->node.driver) &&
	       seat->policy.minimum_fee == 0;
}

static bool submit(struct seat *seat, const struct lg_tx *tx)
{
	if (!takes_payments(seat))
		return false;
	lg_sim_node_prod(&seat->node);
	return lg_driver_submit(seat->node.driver, tx, lg_sim_node_now(&seat->node)).rule ==
	       LG_VALID;
}

void make_payments(struct run *run)
{
	struct payer *payer = &run->payers[roll(run, PAYERS)];
	struct seat *seat = random_seat(run);
	uint64_t count = chance(run, 5) ? 1 + roll(run, 25) : 1;

	if (run->is_stormy ? !chance(run, run->payment_percent) : payer->count > 0)
		return;
	if (payer->payments == NULL)
		payer->payments = lg_alloc(MOST_PAYMENTS, sizeof *payer->payments);
	tell(run, seat->node.party.name,
	     "is given %" PRIu64 " of payer %zu's transfers, from nonce %zu", count,
	     (size_t)(payer - run->payers) + 1, payer->count);
	for (; count > 0 && payer->count < MOST_PAYMENTS; count--, payer->count++) {
		payer->payments[payer->count] = signed_transfer(
			run, &payer->signer, (int64_t)payer->count, 1 + (int64_t)roll(run, 1000));
		submit(seat, &payer->payments[payer->count]);
	}
}

static bool is_held_anywhere(const struct run *run, const struct lg_tx *tx)
{
	FOR_EACH_SEAT (seat, run)
		if (is_up(seat) && lg_pool_holds(seat->node.pool, tx))
			return true;
	return false;
}

/* Without gossip of transactions, only a validator's pool is of any use. */
static struct seat *random_founder(struct run *run)
{
	struct seat *seat;

	do
		seat = random_seat(run);
	while (seat >= run->seats + run->founders);
	return seat;
}

bool payments_are_settled(struct run *run)
{
	bool is_time = run->world->now_ms % RESUBMIT_EVERY_MS == 0;
	bool are_settled = referee_tip(run)->height > 0;

	for (struct payer *payer = run->payers; payer < run->payers + PAYERS; payer++) {
		struct lg_address address = lg_account_address(&payer->signer.key);
		size_t nonce = (size_t)lg_chain_account(run->referee, &address).nonce;
		struct seat *seat = random_founder(run);

		are_settled &= nonce == payer->count;
		for (; is_time && nonce < payer->count; nonce++)
			if (run->loses_all_transactions ||
			    !is_held_anywhere(run, &payer->payments[nonce]))
				submit(seat, &payer->payments[nonce]);
	}
	return are_settled;
}

void cast_votes(struct run *run)
{
	const struct lg_key *candidate = &run->seats[run->seat_count - 1].signer.key;
	bool is_seated = lg_validators_has(referee_tip(run)->validators, candidate);

	if (run->seat_count == run->founders || run->world->now_ms % 10000 != 3000)
		return;
	/* Rounds are a minute long, which is longer than a storm. */
	if (referee_tip(run)->vote_count > 0) {
		tell(run, "time", "moves on by a round");
		run->world->epoch_ms += LG_ROUND_MIN_MS;
		return;
	}
	tell(run, "founders", "vote to %s node%zu", is_seated ? "remove" : "add", run->seat_count);
	for (struct seat *voter = run->seats; voter < run->seats + run->founders; voter++) {
		struct lg_tx tx = { LG_TX_VOTE,
				    .vote = { .candidate = *candidate,
					      .action = is_seated ? LG_VOTE_REMOVE : LG_VOTE_ADD,
					      .round = lg_genesis_round(&run->genesis,
									wall_clock(run)) } };

		lg_vote_sign(&tx.vote, &run->chain_id, &voter->signer);
		submit(voter->is_byzantine ? random_seat(run) : voter, &tx);
	}
}
