/*
 * Every check of more than one signature lists them, and hands the list to check_list, the one
 * place that spreads signatures over the cores.
 */
#include "chain/verifier.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "wire/signing.h"

/* A short list is cut finer, so that every core gets a part of it. */
#define MAX_CHECKS_PER_JOB 16
#define MIN_JOBS 32

/* One signature: that of an encoded transaction or, if there is a certificate, of an entry. */
struct check {
	struct lg_span tx;
	const struct lg_certificate *certificate;
	size_t entry;
	int64_t height;
	const struct lg_hash *block_hash;
};

struct list {
	const struct lg_verifier *verifier;
	struct check *checks;
	size_t count, capacity;
	void (*task)(void *context); /* runs on one of the cores meanwhile; may be NULL */
	void *task_context;

	size_t checks_per_job;
	atomic_size_t first_bad; /* `count` while none has failed */
};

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

static void add_txs(struct list *list, const struct lg_block *block)
{
	struct lg_span txs = block->txs;

	LG_GROW(list->checks, list->capacity, list->count + block->tx_count);
	for (size_t i = 0; i < block->tx_count; i++)
		list->checks[list->count++] = (struct check){ .tx = lg_tx_next(&txs, NULL) };
}

static void add_certificate(struct list *list, const struct lg_certificate *certificate,
			    int64_t height, const struct lg_hash *block_hash)
{
	LG_GROW(list->checks, list->capacity, list->count + certificate->count);
	for (size_t i = 0; i < certificate->count; i++)
		list->checks[list->count++] =
			(struct check){ { 0 }, certificate, i, height, block_hash };
}

static bool is_well_signed(const struct lg_verifier *verifier, struct check check)
{
	if (check.certificate == NULL) {
		struct lg_tx tx;

		lg_tx_next(&check.tx, &tx);
		return lg_verify_tx(verifier, &tx);
	}

	struct lg_ballot precommit = lg_certificate_ballot(check.certificate, check.entry,
							   check.height, check.block_hash);
	struct lg_signed item = lg_ballot_signed(&precommit, &verifier->chain_id);

	return lg_sigcache_verify(verifier->cache, &item);
}

/* Nothing behind a bad signature is checked, so that a forged block costs little. */
static void check_from(struct list *list, size_t start)
{
	for (size_t i = start; i < start + list->checks_per_job && i < list->first_bad; i++) {
		if (is_well_signed(list->verifier, list->checks[i]))
			continue;

		size_t known = list->first_bad;

		while (i < known && !atomic_compare_exchange_weak(&list->first_bad, &known, i))
			;
	}
}

/* The task is the first job, since it is the longest. */
static void run_job(void *context, size_t job)
{
	struct list *list = context;

	if (list->task != NULL && job-- == 0)
		list->task(list->task_context);
	else
		check_from(list, job * list->checks_per_job);
}

/* Returns how many signatures are good before the first bad one, and frees the list. */
static size_t check_list(struct list *list)
{
	list->checks_per_job = LG_MIN(list->count / MIN_JOBS + 1, MAX_CHECKS_PER_JOB);
	list->first_bad = list->count;

	size_t jobs = (list->count + list->checks_per_job - 1) / list->checks_per_job;

	lg_for_each(list->verifier->workers, jobs + (list->task != NULL), run_job, list);
	free(list->checks);
	return list->first_bad;
}

size_t lg_verify_txs(const struct lg_verifier *verifier, const struct lg_block *block)
{
	struct list list = { .verifier = verifier };

	add_txs(&list, block);
	return check_list(&list);
}

bool lg_verify_certificate(const struct lg_verifier *verifier,
			   const struct lg_certificate *certificate, int64_t height,
			   const struct lg_hash *block_hash)
{
	struct list list = { .verifier = verifier };

	add_certificate(&list, certificate, height, block_hash);
	return check_list(&list) == certificate->count;
}

void lg_look_ahead_during(const struct lg_verifier *verifier, const struct lg_block *blocks,
			  size_t count, void (*task)(void *context), void *context)
{
	struct list list = { .verifier = verifier, .task = task, .task_context = context };

	for (size_t i = 0; i < count && verifier->cache != NULL; i++) {
		const struct lg_block *block = &blocks[i];
		int64_t height = block->header.height;
		/* Most last commits are the certificate of the block before, which is listed. */
		bool listed = i > 0 &&
			      lg_certificate_equal(&block->last_commit, &blocks[i - 1].certificate);

		add_certificate(&list, &block->certificate, height, &block->hash);
		if (!listed)
			add_certificate(&list, &block->last_commit, height - 1,
					&block->header.parent);
		add_txs(&list, block);
	}
	check_list(&list);
}

void lg_look_ahead(const struct lg_verifier *verifier, const struct lg_block *blocks, size_t count)
{
	lg_look_ahead_during(verifier, blocks, count, NULL, NULL);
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

bool lg_certificate_equal(const struct lg_certificate *a, const struct lg_certificate *b)
{
	return a->view == b->view && a->count == b->count &&
	       (a->count == 0 ||
		memcmp(a->entries, b->entries, a->count * sizeof *a->entries) == 0);
}
