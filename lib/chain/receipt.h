/* Proof that a transaction is in a certified block. For the file, see conf/receipt_file.h. */
#pragma once

#include "chain/validators.h"
#include "crypto/merkle.h"

/* A plain value of about 100 KiB that points to nothing. */
struct lg_receipt {
	struct lg_hash chain_id;
	struct lg_tx tx;
	struct lg_merkle_path path;
	struct lg_header header;
	int32_t view; /* of the certificate */
	uint16_t endorsement_count;
	struct lg_endorsement endorsements[LG_MAX_VALIDATORS];
};

/* False if the block holds no transaction of that id. */
LG_MUST_USE bool lg_receipt_make(struct lg_receipt *receipt, const struct lg_hash *chain_id,
				 const struct lg_block *block, const struct lg_hash *id);

/* It points into the receipt. */
struct lg_certificate lg_receipt_certificate(const struct lg_receipt *receipt);
void lg_receipt_set_certificate(struct lg_receipt *receipt,
				const struct lg_certificate *certificate);

/*
 * Whether the path leads from the transaction to the header, and a quorum of `validators` signed
 * the header for the receipt's chain. Otherwise LG_EINVALID, with the rule's name.
 */
LG_MUST_USE bool lg_receipt_check(const struct lg_receipt *receipt,
				  const struct lg_validators *validators, struct lg_error *error);
