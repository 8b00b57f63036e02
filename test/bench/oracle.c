#include "oracle.h"

#include "base/memory.h"
#include "forge.h"

static struct lg_hash *leaves;
static size_t leaf_count, leaf_capacity;

static void add_leaf(char letter, struct lg_span body)
{
	uint8_t head[] = { 0, (uint8_t)letter };

	LG_GROW(leaves, leaf_capacity, leaf_count + 1);
	leaves[leaf_count++] = lg_hash_of_parts((struct lg_span[]){ LG_SPAN_OF(head), body }, 2);
}

static struct lg_hash root_of(const struct lg_hash *hashes, size_t count)
{
	static const uint8_t prefix = 1;
	size_t left = 1;

	if (count == 1)
		return *hashes;
	while (2 * left < count)
		left *= 2;
	struct lg_hash pair[] = { root_of(hashes, left), root_of(hashes + left, count - left) };

	return lg_hash_of_parts((struct lg_span[]){ LG_SPAN_OF(prefix), LG_SPAN_OF(pair) }, 2);
}

static int compare_32_bytes(const void *a, const void *b)
{
	return memcmp(a, b, 32);
}

static void add_accounts(const struct lg_chain *chain, const struct lg_signer *signers,
			 size_t count)
{
	struct lg_key *keys = lg_alloc(count, sizeof *keys);
	struct lg_buf row = { 0 };

	for (size_t i = 0; i < count; i++)
		keys[i] = signers[i].key;
	qsort(keys, count, sizeof *keys, compare_32_bytes);
	for (size_t i = 0; i < count; i++) {
		struct lg_address address = lg_account_address(&keys[i]);
		struct lg_account account = lg_chain_account(chain, &address);

		row.len = 0;
		lg_put_span(&row, lg_address_span(&address));
		lg_put_i64(&row, account.balance);
		lg_put_i64(&row, account.nonce);
		/* A validator that never signed was never paid. */
		if (account.balance > 0)
			add_leaf('A', lg_buf_span(&row));
	}
	lg_buf_free(&row);
	free(keys);
}

struct lg_hash oracle_root(const struct lg_chain *chain, const struct lg_signer *signers,
			   size_t count)
{
	const struct lg_tip *tip = lg_chain_tip(chain);
	const int64_t totals[] = { tip->height, tip->supply, 0, tip->fees };
	const struct lg_policy *policy = forge_policy();
	struct lg_reference references[FOUNDING_ACCOUNTS];
	uint8_t number[sizeof(int64_t)];

	for (size_t i = 0; i < LG_COUNT(totals); i++) {
		lg_store_be(number, sizeof number, (uint64_t)totals[i]);
		add_leaf("HSUP"[i], LG_SPAN_OF(number));
	}
	add_accounts(chain, signers, count);
	for (size_t i = 0; i < FOUNDING_ACCOUNTS; i++)
		references[i] = lg_mint_reference(&policy->grants[i].recipient, 0);
	qsort(references, FOUNDING_ACCOUNTS, sizeof *references, compare_32_bytes);
	for (size_t i = 0; i < FOUNDING_ACCOUNTS; i++)
		add_leaf('M', LG_SPAN_OF(references[i]));
	for (size_t i = 0; i < 2 * VALIDATORS; i++)
		add_leaf("VQ"[i / VALIDATORS], LG_SPAN_OF(signers[i % VALIDATORS].key));
	return root_of(leaves, leaf_count);
}
