#include "chain/verifier.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "chain/certificate.h"
#include "wire/signing.h"

bool lg_verify_tx(const struct lg_verifier *verifier, const struct lg_tx *tx)
{
	const struct lg_hash *chain_id = &verifier->chain_id;

	if (tx->kind == LG_TX_MINT)
		return true;
	if (tx->kind == LG_TX_CLAIM)
		return lg_sigcache_verify_legacy(verifier->cache, lg_claim_key(&tx->claim),
						 lg_claim_text(chain_id, &tx->claim.recipient).text,
						 tx->claim.signature);

	struct lg_signed item = tx->kind == LG_TX_VOTE
					? lg_vote_signed(&tx->vote, chain_id)
					: lg_transfer_signed(&tx->transfer, chain_id);

	return lg_sigcache_verify(verifier->cache, &item);
}

struct tx_jobs {
	const struct lg_verifier *verifier;
	const struct lg_tx *txs;
	bool *verdicts;
};

static void verify_tx_job(void *context, size_t index)
{
	const struct tx_jobs *jobs = context;

	jobs->verdicts[index] = lg_verify_tx(jobs->verifier, &jobs->txs[index]);
}

void lg_verify_txs(const struct lg_verifier *verifier, const struct lg_tx *txs, size_t count,
		   bool *verdicts)
{
	lg_for_each(verifier->workers, count, verify_tx_job,
		    &(struct tx_jobs){ verifier, txs, verdicts });
}

enum lg_rule lg_certificate_check_signers(const struct lg_certificate *certificate,
					  const struct lg_validators *validators)
{
	const struct lg_endorsement *entries = certificate->entries;

	if (certificate->count < lg_validators_quorum(validators))
		return LG_RULE_CERT_QUORUM;
	for (size_t i = 0; i < certificate->count; i++)
		if (!lg_validators_has(validators, &entries[i].signer))
			return LG_RULE_CERT_SIGNER;
	for (size_t i = 1; i < certificate->count; i++)
		if (lg_key_compare(&entries[i - 1].signer, &entries[i].signer) >= 0)
			return LG_RULE_CERT_ORDER;
	return LG_VALID;
}

struct certificate_jobs {
	const struct lg_verifier *verifier;
	struct lg_signed precommit; /* every entry signs this message */
	const struct lg_endorsement *entries;
	atomic_bool failed;
};

static void verify_entry_job(void *context, size_t index)
{
	struct certificate_jobs *jobs = context;
	struct lg_signed item = { jobs->entries[index].signer, jobs->precommit.message,
				  jobs->entries[index].signature };

	if (!jobs->failed && !lg_sigcache_verify(jobs->verifier->cache, &item))
		jobs->failed = true;
}

bool lg_verify_certificate(const struct lg_verifier *verifier,
			   const struct lg_certificate *certificate, int64_t height,
			   const struct lg_hash *block_hash)
{
	if (certificate->count == 0)
		return true;

	struct lg_ballot ballot = lg_certificate_ballot(certificate, 0, height, block_hash);
	struct certificate_jobs jobs = { .verifier = verifier,
					 .precommit =
						 lg_ballot_signed(&ballot, &verifier->chain_id),
					 .entries = certificate->entries };

	lg_for_each(verifier->workers, certificate->count, verify_entry_job, &jobs);
	return !jobs.failed;
}

/* Few enough that the cores finish together, and enough that handing them out costs nothing. */
#define SLICE_TXS 16

/* A few transactions of a block, or with none its certificates. */
struct slice {
	const struct lg_block *block;
	struct lg_span txs;
};

struct look_ahead {
	struct lg_verifier verifier; /* without workers: the slices already keep them busy */
	const struct lg_block *first;
	struct slice *slices;
	size_t count, capacity;
	atomic_bool failed; /* the rest will never be asked for, so a forger costs us little */
	void (*task)(void *context);
	void *task_context;
};

static bool warm_certificates(const struct look_ahead *ahead, const struct lg_block *block)
{
	const struct lg_header *header = &block->header;
	/* As a rule the last commit is what the block before carries, and that is being checked. */
	bool repeated = block != ahead->first &&
			lg_certificate_equal(&block->last_commit, &block[-1].certificate);

	return lg_verify_certificate(&ahead->verifier, &block->certificate, header->height,
				     &block->hash) &&
	       (repeated || header->height <= 1 ||
		lg_verify_certificate(&ahead->verifier, &block->last_commit, header->height - 1,
				      &header->parent));
}

static void warm_slice(struct look_ahead *ahead, struct slice slice)
{
	struct lg_tx tx;

	if (!ahead->failed && slice.txs.len == 0 && !warm_certificates(ahead, slice.block))
		ahead->failed = true;
	while (!ahead->failed && lg_tx_next(&slice.txs, &tx).len > 0)
		if (!lg_verify_tx(&ahead->verifier, &tx))
			ahead->failed = true;
}

/* The task comes first, so that the slices fill in around it. */
static void run_job(void *context, size_t index)
{
	struct look_ahead *ahead = context;

	if (index > 0)
		warm_slice(ahead, ahead->slices[index - 1]);
	else if (ahead->task != NULL)
		ahead->task(ahead->task_context);
}

/* Takes `count` transactions off the run, or what is left of it. */
static void add_slice(struct look_ahead *ahead, const struct lg_block *block, struct lg_span *run,
		      size_t count)
{
	struct slice slice = { block, { run->p, 0 } };

	for (size_t i = 0; i < count; i++)
		slice.txs.len += lg_tx_next(run, NULL).len;
	LG_GROW(ahead->slices, ahead->capacity, ahead->count + 1);
	ahead->slices[ahead->count++] = slice;
}

void lg_look_ahead_during(const struct lg_verifier *verifier, const struct lg_block *blocks,
			  size_t count, void (*task)(void *context), void *context)
{
	struct look_ahead ahead = { .verifier = { verifier->chain_id, verifier->cache, NULL },
				    .first = blocks,
				    .task = task,
				    .task_context = context };

	for (size_t i = 0; i < count && verifier->cache != NULL; i++) {
		struct lg_span run = blocks[i].txs;

		add_slice(&ahead, &blocks[i], &run, 0);
		while (run.len > 0)
			add_slice(&ahead, &blocks[i], &run, SLICE_TXS);
	}
	lg_for_each(verifier->workers, ahead.count + 1, run_job, &ahead);
	free(ahead.slices);
}

void lg_look_ahead(const struct lg_verifier *verifier, const struct lg_block *blocks, size_t count)
{
	lg_look_ahead_during(verifier, blocks, count, NULL, NULL);
}
