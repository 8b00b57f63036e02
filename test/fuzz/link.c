/* A link that is fed any bytes, in pieces of any size, gives whole frames and sends good ones. */
#include "gateway/link.h"
#include "fuzz/fuzz.h"
#include "wire/packet.h"

static void must_be_one_frame(struct lg_span bytes)
{
	struct lg_frame frame;

	must(lg_frame_take(&bytes, &frame) == LG_VALID && bytes.len == 0);
}

static void await_batch(struct lg_link *link)
{
	struct lg_buf frame = { 0 };

	lg_put_block_request_frame(&frame, 1, &(struct lg_block_request){ 1, 1 });
	struct lg_blob *request = lg_blob_take(&frame);

	lg_link_send(link, request);
	lg_blob_release(request);
}

static bool feed(struct lg_link *link, struct lg_span piece, uint64_t now_ms)
{
	struct lg_link_frame in;
	struct lg_error error;
	enum lg_link_read result;

	for (struct lg_blob *out; (out = lg_link_pull(link, now_ms)) != NULL; lg_blob_release(out))
		must_be_one_frame(lg_blob_span(out));
	must(lg_link_wake_ms(link, now_ms) > now_ms);
	while ((result = lg_link_read(link, &piece, now_ms, &in, &error)) == LG_LINK_FRAME)
		must_be_one_frame(in.bytes);
	return result == LG_LINK_MORE && lg_link_tick(link, now_ms, &error);
}

/* The first byte chooses the protocol, the role and the pace; the second the size of a piece. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "ledgerkit/1", "ledgerkit/1", "hedgehog-ledger/0.0.1",
					     "hedgehog/0.0.4" };

	if (size < 2)
		return 0;
	struct lg_signer node_key;
	struct lg_link_options options = { lg_protocol_named(names[data[0] & 3]),
					   .hello_port = data[0] & 4, .features = UINT8_MAX,
					   .owner_grants = (data[0] & 8) != 0 };

	if ((data[0] & 3) == 1) {
		lg_signer_from_seed(&node_key, (const uint8_t[32]){ 1 });
		options.node_key = &node_key;
	}

	struct lg_link *link = lg_link_new(&options, 0);
	struct lg_reader reader = { .rest = { data + 2, size - 2 } };
	size_t piece = 1 + (size_t)data[1] * data[1];
	uint64_t now_ms = 0;

	await_batch(link);
	while (reader.rest.len > 0 &&
	       feed(link, lg_read_span(&reader, LG_MIN(piece, reader.rest.len)), now_ms))
		now_ms += (uint64_t)(data[0] >> 4) * 500;
	lg_link_free(link);
	return 0;
}
