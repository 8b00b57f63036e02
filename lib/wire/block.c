#include "wire/block.h"

#include "wire/decoder.h"

_Static_assert(sizeof(struct lg_endorsement) == 96 && _Alignof(struct lg_endorsement) == 1,
	       "entries are read in place");

static void decode_certificate(struct lg_decoder *decoder, struct lg_certificate *certificate)
{
	certificate->view = lg_decode_view(decoder);
	certificate->count = lg_decode_count(decoder, LG_MAX_VALIDATORS);

	struct lg_span entries =
		lg_read_span(&decoder->in, certificate->count * sizeof *certificate->entries);

	certificate->entries = (const struct lg_endorsement *)entries.p;
	certificate->count = (uint16_t)(entries.len / sizeof *certificate->entries);
}

enum lg_rule lg_certificate_decode(struct lg_span bytes, struct lg_certificate *out)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	decode_certificate(&decoder, out);
	return lg_expect_end(&decoder);
}

void lg_put_certificate(struct lg_buf *buf, const struct lg_certificate *certificate)
{
	lg_put_i32(buf, certificate->view);
	lg_put_u16(buf, certificate->count);
	lg_put(buf, certificate->entries, certificate->count * sizeof *certificate->entries);
}

struct lg_hash lg_certificate_hash(const struct lg_certificate *certificate)
{
	struct lg_buf encoding = { 0 };

	lg_put_certificate(&encoding, certificate);
	return lg_hash_take(&encoding);
}

static void decode_header(struct lg_decoder *decoder, struct lg_header *header)
{
	header->height = lg_read_i64(&decoder->in);
	header->view = lg_decode_view(decoder);
	LG_DECODE_BYTES(decoder, header->parent);
	header->time = lg_read_i64(&decoder->in);
	LG_DECODE_BYTES(decoder, header->state_root);
	LG_DECODE_BYTES(decoder, header->tx_root);
	LG_DECODE_BYTES(decoder, header->last_commit_hash);
	LG_DECODE_BYTES(decoder, header->proposer);
}

enum lg_rule lg_header_decode(struct lg_span bytes, struct lg_header *header)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	decode_header(&decoder, header);
	return lg_expect_end(&decoder);
}

void lg_put_header(struct lg_buf *buf, const struct lg_header *header)
{
	lg_put_i64(buf, header->height);
	lg_put_i32(buf, header->view);
	lg_put_span(buf, LG_SPAN_OF(header->parent));
	lg_put_i64(buf, header->time);
	lg_put_span(buf, LG_SPAN_OF(header->state_root));
	lg_put_span(buf, LG_SPAN_OF(header->tx_root));
	lg_put_span(buf, LG_SPAN_OF(header->last_commit_hash));
	lg_put_span(buf, LG_SPAN_OF(header->proposer));
}

struct lg_hash lg_header_hash(const struct lg_header *header)
{
	struct lg_buf encoding = { 0 };

	lg_put_header(&encoding, header);
	return lg_hash_take(&encoding);
}

enum lg_rule lg_block_decode(struct lg_span bytes, struct lg_block *block)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	decode_header(&decoder, &block->header);
	decode_certificate(&decoder, &block->certificate);
	decode_certificate(&decoder, &block->last_commit);

	struct lg_hash last_commit_hash = lg_certificate_hash(&block->last_commit);

	lg_expect(&decoder, lg_hash_equal(&last_commit_hash, &block->header.last_commit_hash),
		  LG_RULE_LAST_COMMIT_HASH);
	block->tx_count = lg_decode_count(&decoder, LG_BLOCK_MAX_TXS);
	block->txs = lg_decode_txs(&decoder, block->tx_count);
	if (lg_expect_end(&decoder) != LG_VALID)
		return decoder.fault;

	block->hash = lg_hash_of((struct lg_span){ bytes.p, LG_HEADER_SIZE });
	block->bytes = bytes;
	return LG_VALID;
}

void lg_put_block(struct lg_buf *buf, const struct lg_block *block)
{
	lg_put_header(buf, &block->header);
	lg_put_certificate(buf, &block->certificate);
	lg_put_certificate(buf, &block->last_commit);
	lg_put_u16(buf, block->tx_count);
	lg_put_span(buf, block->txs);
}

void lg_decode_sized_block(struct lg_decoder *decoder, struct lg_block *block)
{
	uint32_t length = lg_read_u32(&decoder->in);

	*block = (struct lg_block){ 0 };
	lg_expect(decoder, length >= 1 && length <= LG_BLOCK_MAX_SIZE, LG_RULE_BLOCK_LENGTH);
	if (decoder->fault != LG_VALID)
		return;
	enum lg_rule inner = lg_block_decode(lg_read_span(&decoder->in, length), block);

	lg_expect(decoder, inner == LG_VALID, inner);
}

static bool follows(const struct lg_block *block, const struct lg_block *before)
{
	return before->header.height < INT64_MAX &&
	       block->header.height == before->header.height + 1;
}

enum lg_rule lg_batch_decode(struct lg_span bytes, struct lg_batch *batch)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	batch->count = lg_decode_count(&decoder, LG_BATCH_MAX_BLOCKS);
	for (uint16_t i = 0; i < batch->count; i++) {
		lg_decode_sized_block(&decoder, &batch->blocks[i]);
		lg_expect(&decoder, i == 0 || follows(&batch->blocks[i], &batch->blocks[i - 1]),
			  LG_RULE_BATCH_ORDER);
	}
	return lg_expect_end(&decoder);
}
