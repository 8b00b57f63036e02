/*
 * Every check of more than one signature lists them, and hands the list to check_list, the one
 * place that spreads signatures over the cores. Each core checks its part as one batch.
 */
#include "chain/verifier.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "crypto/cpu.h"
#include "wire/signing.h"

/* How a list is cut: into `min_jobs` if each then has `min_checks`, and more past `max_checks`. */
struct cut {
	size_t min_jobs, min_checks, max_checks;
};

/* A batch costs less for each signature the larger it is. Single checks only need spreading. */
static const struct cut into_batches = { 2, 64, 1024 }, for_single_checks = { 32, 1, 16 };

/* One signature: that of a transaction in either form or, with a certificate, of an entry. */
struct check {
	struct lg_span encoded_tx;
	const struct lg_tx *tx;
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

	size_t jobs;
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
		list->checks[list->count++] =
			(struct check){ .encoded_tx = lg_tx_next(&txs, NULL) };
}

static bool has_entry(const struct lg_certificate *certificate, const struct lg_endorsement *entry)
{
	for (size_t i = 0; i < certificate->count; i++)
		if (memcmp(&certificate->entries[i], entry, sizeof *entry) == 0)
			return true;
	return false;
}

/* Leaves out the entries that `listed` has too, unless that is NULL. */
static void add_certificate(struct list *list, const struct lg_certificate *certificate,
			    int64_t height, const struct lg_hash *block_hash,
			    const struct lg_certificate *listed)
{
	LG_GROW(list->checks, list->capacity, list->count + certificate->count);
	for (size_t i = 0; i < certificate->count; i++)
		if (listed == NULL || !has_entry(listed, &certificate->entries[i]))
			list->checks[list->count++] = (struct check){ .certificate = certificate,
								      .entry = i,
								      .height = height,
								      .block_hash = block_hash };
}

/* The transfers and certificate entries of one job. */
struct batch {
	struct lg_signed *items;
	size_t *places; /* of each item in the list */
	size_t count;
	struct lg_hasher hasher;
	struct lg_buf preimage;
	const struct lg_certificate *certificate; /* of the last entry */
	struct lg_hash precommit;		  /* what all its entries sign */
};

static void batch_entry(struct batch *batch, const struct list *list, size_t place)
{
	const struct check *check = &list->checks[place];
	const struct lg_endorsement *entry = &check->certificate->entries[check->entry];

	if (batch->certificate != check->certificate) {
		struct lg_ballot ballot = lg_certificate_ballot(check->certificate, check->entry,
								check->height, check->block_hash);

		batch->precommit = lg_ballot_signed(&ballot, &list->verifier->chain_id).message;
		batch->certificate = check->certificate;
	}
	batch->items[batch->count] = (struct lg_signed){ .key = entry->signer,
							 .message = batch->precommit,
							 .signature = entry->signature };
	batch->places[batch->count++] = place;
}

static void batch_transfer(struct batch *batch, const struct list *list, size_t place,
			   const struct lg_transfer *transfer)
{
	struct lg_signed *item = &batch->items[batch->count];

	item->key = transfer->sender;
	item->signature = transfer->signature;
	batch->preimage.len = 0;
	lg_put_transfer_preimage(&batch->preimage, transfer, &list->verifier->chain_id);
	lg_hasher_add(&batch->hasher, lg_buf_span(&batch->preimage), (struct lg_span){ 0 },
		      &item->message);
	batch->places[batch->count++] = place;
}

/* The other transactions are rare, and are checked on the spot. False if such a one is forged. */
static bool batch_or_check(struct batch *batch, const struct list *list, size_t place)
{
	struct check check = list->checks[place];
	struct lg_tx decoded;

	if (check.certificate != NULL) {
		batch_entry(batch, list, place);
		return true;
	}
	if (check.tx == NULL) {
		lg_tx_next(&check.encoded_tx, &decoded);
		check.tx = &decoded;
	}
	if (check.tx->kind != LG_TX_TRANSFER)
		return lg_verify_tx(list->verifier, check.tx);
	batch_transfer(batch, list, place, &check.tx->transfer);
	return true;
}

static void note_bad(struct list *list, size_t place)
{
	size_t known = list->first_bad;

	while (place < known && !atomic_compare_exchange_weak(&list->first_bad, &known, place))
		;
}

/* No job takes up what lies behind a known bad signature, so that a forged block costs little. */
static void check_part(struct list *list, size_t start, size_t end)
{
	struct batch batch = { .items = lg_realloc(NULL, end - start, sizeof *batch.items),
			       .places = lg_realloc(NULL, end - start, sizeof *batch.places) };

	for (size_t place = start; place < end && place < list->first_bad; place++)
		if (!batch_or_check(&batch, list, place))
			note_bad(list, place);
	lg_hasher_flush(&batch.hasher);

	size_t good = lg_sigcache_verify_many(list->verifier->cache, batch.items, batch.count);

	if (good < batch.count)
		note_bad(list, batch.places[good]);
	lg_buf_free(&batch.preimage);
	free(batch.items);
	free(batch.places);
}

/* The task is the first job, since it is the longest. */
static void run_job(void *context, size_t job)
{
	struct list *list = context;

	if (list->task != NULL && job-- == 0)
		list->task(list->task_context);
	else
		check_part(list, list->count * job / list->jobs,
			   list->count * (job + 1) / list->jobs);
}

/* Returns how many signatures are good before the first bad one, and frees the list. */
static size_t check_list(struct list *list)
{
	struct cut cut = lg_cpu_path() == LG_CPU_PORTABLE ? for_single_checks : into_batches;
	size_t to_spread = LG_MIN(cut.min_jobs, list->count / cut.min_checks);
	size_t to_fit = (list->count + cut.max_checks - 1) / cut.max_checks;

	list->jobs = LG_MAX(to_spread, to_fit);
	list->first_bad = list->count;
	lg_for_each(list->verifier->workers, list->jobs + (list->task != NULL), run_job, list);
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

	add_certificate(&list, certificate, height, block_hash, NULL);
	return check_list(&list) == certificate->count;
}

void lg_look_ahead_during(const struct lg_verifier *verifier, const struct lg_block *blocks,
			  size_t count, void (*task)(void *context), void *context)
{
	struct list list = { .verifier = verifier, .task = task, .task_context = context };

	for (size_t i = 0; i < count && verifier->cache != NULL; i++) {
		const struct lg_block *block = &blocks[i];
		int64_t height = block->header.height;

		add_certificate(&list, &block->certificate, height, &block->hash, NULL);
		/* A last commit mostly repeats the certificate of the block before. */
		add_certificate(&list, &block->last_commit, LG_MAX(height, 0) - 1,
				&block->header.parent, i > 0 ? &blocks[i - 1].certificate : NULL);
		add_txs(&list, block);
	}
	check_list(&list);
}

void lg_look_ahead(const struct lg_verifier *verifier, const struct lg_block *blocks, size_t count)
{
	lg_look_ahead_during(verifier, blocks, count, NULL, NULL);
}

void lg_look_ahead_txs(const struct lg_verifier *verifier, const struct lg_tx *txs, size_t count)
{
	struct list list = { .verifier = verifier };

	if (verifier->cache == NULL)
		return;
	LG_GROW(list.checks, list.capacity, count);
	for (; list.count < count; list.count++)
		list.checks[list.count] = (struct check){ .tx = &txs[list.count] };
	check_list(&list);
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
