#include "wire/package.h"

#include "wire/decoder.h"

static void decode_txs(struct lg_decoder *decoder, struct lg_package_frame *out)
{
	struct lg_tx tx;

	out->count = lg_decode_count(decoder, UINT16_MAX);
	out->txs = decoder->in.rest;
	for (size_t i = 0; i < out->count && decoder->fault == LG_VALID; i++)
		lg_decode_tx(decoder, &tx);
}

enum lg_rule lg_package_frame_decode(const struct lg_frame *frame, struct lg_package_frame *out)
{
	struct lg_decoder decoder = { .in.rest = frame->body };

	*out = (struct lg_package_frame){ .type = frame->type };
	LG_DECODE_BYTES(&decoder, out->orphan);
	if (frame->type == LG_FRAME_GETANCPKGINFO) {
		out->from_nonce = lg_decode_i64(&decoder, 0, LG_RULE_NONCE_RANGE);
	} else if (frame->type == LG_FRAME_NOTFOUND) {
		out->asked = lg_read_u16(&decoder.in);
	} else if (frame->type == LG_FRAME_PKGTXNS) {
		decode_txs(&decoder, out);
	} else {
		out->count = lg_decode_count(&decoder, UINT16_MAX);
		out->ids = (const void *)lg_read_span(&decoder.in, out->count * sizeof *out->ids).p;
	}
	return lg_expect_end(&decoder);
}

void lg_put_package_frame(struct lg_buf *buf, const struct lg_package_frame *package)
{
	size_t begun = lg_frame_begin(buf, package->type);

	lg_put_span(buf, LG_SPAN_OF(package->orphan));
	if (package->type == LG_FRAME_GETANCPKGINFO) {
		lg_put_i64(buf, package->from_nonce);
	} else if (package->type == LG_FRAME_NOTFOUND) {
		lg_put_u16(buf, package->asked);
	} else if (package->type == LG_FRAME_PKGTXNS) {
		lg_put_u16(buf, package->count);
		lg_put_span(buf, package->txs);
	} else {
		lg_put_u16(buf, package->count);
		lg_put(buf, package->ids, package->count * sizeof *package->ids);
	}
	lg_length_end(buf, begun);
}
