#include "wire/tx.h"

#include <assert.h>
#include <nettle/ripemd160.h>
#include <nettle/sha2.h>

#include "wire/decoder.h"

#define UNCOMPRESSED_KEY_PREFIX 4
#define COMPRESSED_KEY_SIZE 33
/* Nearly every transaction is such a transfer, so lg_tx_next skips one without decoding it. */
#define TRANSFER_RECIPIENT_AT 33
#define TRANSFER_TO_ACCOUNT_SIZE 154

static struct lg_address decode_address(struct lg_decoder *decoder)
{
	struct lg_address address = { .type = lg_read_u8(&decoder->in) };

	lg_expect(decoder, address.type == LG_ADDRESS_ACCOUNT || address.type == LG_ADDRESS_LEGACY,
		  LG_RULE_ADDRESS_TYPE);
	if (address.type == LG_ADDRESS_ACCOUNT)
		LG_DECODE_BYTES(decoder, address.body);
	else
		lg_read_into(&decoder->in, &address.body, LG_LEGACY_ADDRESS_SIZE);
	return address;
}

static void decode_mint(struct lg_decoder *decoder, struct lg_mint *mint)
{
	mint->recipient = decode_address(decoder);
	mint->amount = lg_decode_i64(decoder, 1, LG_RULE_AMOUNT_RANGE);
	LG_DECODE_BYTES(decoder, mint->reference);
}

static void decode_vote(struct lg_decoder *decoder, struct lg_vote *vote)
{
	LG_DECODE_BYTES(decoder, vote->voter);
	LG_DECODE_BYTES(decoder, vote->candidate);
	vote->action = lg_read_u8(&decoder->in);
	lg_expect(decoder, vote->action == LG_VOTE_ADD || vote->action == LG_VOTE_REMOVE,
		  LG_RULE_VOTE_ACTION);
	vote->round = lg_decode_i64(decoder, 0, LG_RULE_ROUND_RANGE);
	LG_DECODE_BYTES(decoder, vote->signature);
}

static void decode_claim(struct lg_decoder *decoder, struct lg_claim *claim)
{
	uint8_t prefix = claim->legacy_key[0] = lg_read_u8(&decoder->in);

	lg_expect(decoder, prefix >= 2 && prefix <= UNCOMPRESSED_KEY_PREFIX, LG_RULE_KEY_PREFIX);
	lg_read_into(&decoder->in, claim->legacy_key + 1, lg_claim_key(claim).len - 1);
	LG_DECODE_BYTES(decoder, claim->recipient);
	LG_DECODE_BYTES(decoder, claim->signature);
}

static void decode_transfer(struct lg_decoder *decoder, struct lg_transfer *transfer)
{
	LG_DECODE_BYTES(decoder, transfer->sender);
	transfer->recipient = decode_address(decoder);
	transfer->amount = lg_decode_i64(decoder, 1, LG_RULE_AMOUNT_RANGE);
	transfer->fee = lg_decode_i64(decoder, 0, LG_RULE_FEE_RANGE);
	transfer->nonce = lg_decode_i64(decoder, 0, LG_RULE_NONCE_RANGE);
	LG_DECODE_BYTES(decoder, transfer->signature);
}

static void decode_tx(struct lg_decoder *decoder, struct lg_tx *tx)
{
	memset(tx, 0, sizeof *tx);
	tx->kind = lg_read_u8(&decoder->in);
	switch (tx->kind) {
	case LG_TX_MINT:
		decode_mint(decoder, &tx->mint);
		break;
	case LG_TX_VOTE:
		decode_vote(decoder, &tx->vote);
		break;
	case LG_TX_CLAIM:
		decode_claim(decoder, &tx->claim);
		break;
	case LG_TX_TRANSFER:
		decode_transfer(decoder, &tx->transfer);
		break;
	default:
		lg_expect(decoder, false, LG_RULE_TX_KIND);
	}
}

struct lg_span lg_decode_txs(struct lg_decoder *decoder, size_t count)
{
	struct lg_span run = decoder->in.rest;
	struct lg_tx tx;

	for (size_t i = 0; i < count && decoder->fault == LG_VALID; i++)
		decode_tx(decoder, &tx);
	return run;
}

enum lg_rule lg_tx_decode(struct lg_span bytes, struct lg_tx *tx)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	decode_tx(&decoder, tx);
	return lg_expect_end(&decoder);
}

struct lg_span lg_tx_next(struct lg_span *run, struct lg_tx *tx)
{
	struct lg_decoder decoder = { .in.rest = *run };
	struct lg_tx unwanted;

	if (run->len == 0)
		return *run;
	if (tx == NULL && run->p[0] == LG_TX_TRANSFER &&
	    run->p[TRANSFER_RECIPIENT_AT] == LG_ADDRESS_ACCOUNT)
		lg_read_span(&decoder.in, TRANSFER_TO_ACCOUNT_SIZE);
	else
		decode_tx(&decoder, tx != NULL ? tx : &unwanted);
	assert(decoder.fault == LG_VALID && !decoder.in.ran_out);

	struct lg_span bytes = { run->p, run->len - decoder.in.rest.len };

	*run = decoder.in.rest;
	return bytes;
}

size_t lg_tx_encode(const struct lg_tx *tx, uint8_t out[LG_TX_MAX_SIZE])
{
	/* Every transaction fits, so this buffer never grows. */
	struct lg_buf buf = { .p = out, .capacity = LG_TX_MAX_SIZE };

	lg_put_tx(&buf, tx);
	return buf.len;
}

void lg_put_tx(struct lg_buf *buf, const struct lg_tx *tx)
{
	lg_put_u8(buf, (uint8_t)tx->kind);
	switch (tx->kind) {
	case LG_TX_MINT:
		lg_put_span(buf, lg_address_span(&tx->mint.recipient));
		lg_put_i64(buf, tx->mint.amount);
		lg_put_span(buf, LG_SPAN_OF(tx->mint.reference));
		break;
	case LG_TX_VOTE:
		lg_put_span(buf, LG_SPAN_OF(tx->vote.voter));
		lg_put_span(buf, LG_SPAN_OF(tx->vote.candidate));
		lg_put_u8(buf, (uint8_t)tx->vote.action);
		lg_put_i64(buf, tx->vote.round);
		lg_put_span(buf, LG_SPAN_OF(tx->vote.signature));
		break;
	case LG_TX_CLAIM:
		lg_put_span(buf, lg_claim_key(&tx->claim));
		lg_put_span(buf, LG_SPAN_OF(tx->claim.recipient));
		lg_put_span(buf, LG_SPAN_OF(tx->claim.signature));
		break;
	case LG_TX_TRANSFER:
		lg_put_span(buf, LG_SPAN_OF(tx->transfer.sender));
		lg_put_span(buf, lg_address_span(&tx->transfer.recipient));
		lg_put_i64(buf, tx->transfer.amount);
		lg_put_i64(buf, tx->transfer.fee);
		lg_put_i64(buf, tx->transfer.nonce);
		lg_put_span(buf, LG_SPAN_OF(tx->transfer.signature));
		break;
	}
}

struct lg_hash lg_tx_id(const struct lg_tx *tx)
{
	uint8_t bytes[LG_TX_MAX_SIZE];

	return lg_hash_of((struct lg_span){ bytes, lg_tx_encode(tx, bytes) });
}

const char *lg_tx_kind_name(enum lg_tx_kind kind)
{
	static const char *const names[] = { [LG_TX_MINT] = "mint",
					     [LG_TX_VOTE] = "vote",
					     [LG_TX_CLAIM] = "claim",
					     [LG_TX_TRANSFER] = "transfer" };

	return names[kind];
}

struct lg_span lg_claim_key(const struct lg_claim *claim)
{
	bool compressed = claim->legacy_key[0] != UNCOMPRESSED_KEY_PREFIX;

	return (struct lg_span){ claim->legacy_key,
				 compressed ? COMPRESSED_KEY_SIZE : LG_LEGACY_KEY_MAX_SIZE };
}

struct lg_address lg_claim_address(const struct lg_claim *claim)
{
	struct lg_span key = lg_claim_key(claim);
	uint8_t digest[SHA256_DIGEST_SIZE];
	struct sha256_ctx inner;
	struct ripemd160_ctx outer;

	sha256_init(&inner);
	sha256_update(&inner, key.len, key.p);
	sha256_digest(&inner, sizeof digest, digest);
	ripemd160_init(&outer);
	ripemd160_update(&outer, sizeof digest, digest);
	ripemd160_digest(&outer, LG_LEGACY_ADDRESS_SIZE, digest);
	return lg_legacy_address(digest);
}

static struct lg_reference reference_of(const char *tag, struct lg_span first,
					struct lg_span second)
{
	struct lg_span parts[] = { lg_span_text(tag), first, second };
	struct lg_hash hash = lg_hash_of_parts(parts, LG_COUNT(parts));
	struct lg_reference reference;

	memcpy(&reference, &hash, sizeof reference);
	return reference;
}

struct lg_reference lg_mint_reference(const struct lg_address *recipient, uint32_t number)
{
	uint8_t wide_number[8];

	lg_store_be(wide_number, sizeof wide_number, number);
	return reference_of("Unigrid mint v1", lg_address_span(recipient), LG_SPAN_OF(wide_number));
}

struct lg_reference lg_claim_reference(const struct lg_hash *snapshot_hash,
				       const struct lg_address *legacy)
{
	return reference_of("Unigrid claim v1", LG_SPAN_OF(*snapshot_hash),
			    lg_span_after(lg_address_span(legacy), 1));
}
