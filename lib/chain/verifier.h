/* Checks the signatures of one chain, through the cache and on all cores. It needs no state. */
#pragma once

#include "chain/validators.h"
#include "crypto/sigcache.h"

/* A plain value. Any thread may use one, if it may use the workers. */
struct lg_verifier {
	struct lg_hash chain_id;
	struct lg_sigcache *cache;  /* borrowed; may be NULL */
	struct lg_workers *workers; /* borrowed; may be NULL */
};

/* A mint has no signature, and passes. */
LG_MUST_USE bool lg_verify_tx(const struct lg_verifier *verifier, const struct lg_tx *tx);
/* How many of the block's transactions are well signed before the first that is not. */
size_t lg_verify_txs(const struct lg_verifier *verifier, const struct lg_block *block);

bool lg_certificate_equal(const struct lg_certificate *a, const struct lg_certificate *b);
/* LG_RULE_CERT_QUORUM, LG_RULE_CERT_SIGNER or LG_RULE_CERT_ORDER. Looks at no signature. */
LG_MUST_USE enum lg_rule lg_certificate_check_signers(const struct lg_certificate *certificate,
						      const struct lg_validators *validators);
/* Whether every entry is a precommit for this height and hash, whoever signed it. */
LG_MUST_USE bool lg_verify_certificate(const struct lg_verifier *verifier,
				       const struct lg_certificate *certificate, int64_t height,
				       const struct lg_hash *block_hash);

/* Warms the cache with every signature of blocks that are about to be checked. Decides nothing. */
void lg_look_ahead(const struct lg_verifier *verifier, const struct lg_block *blocks, size_t count);
/* The same for transactions that are about to be judged. */
void lg_look_ahead_txs(const struct lg_verifier *verifier, const struct lg_tx *txs, size_t count);
/* For blocks, with `task` run on one of the cores meanwhile. It returns when both are done. */
void lg_look_ahead_during(const struct lg_verifier *verifier, const struct lg_block *blocks,
			  size_t count, void (*task)(void *context), void *context);
