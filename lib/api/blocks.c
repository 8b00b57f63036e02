/* The routes that read the block log. */
#include <errno.h>
#include <stdlib.h>

#include "api/routes.h"
#include "client/http_terms.h"
#include "dump/objects.h"
#include "index/index.h"
#include "wire/packet.h"

#define FRAMES_PER_ANSWER_BYTES LG_MIB

struct query {
	int64_t from, to; /* the heights that are asked for */
	struct lg_status tip;
};

static const struct lg_block_log *blocks_of(const struct lg_request *request)
{
	return lg_index_blocks(lg_node_of(request)->index);
}

static void read_tip(struct lg_request *request)
{
	struct query *query = lg_request_state(request, sizeof *query);
	const struct lg_chain *chain = lg_driver_chain(lg_node_of(request)->driver);
	const struct lg_tip *tip = lg_chain_tip(chain);

	query->tip = (struct lg_status){ *lg_chain_id(chain), tip->height, tip->hash };
}

static void parse_height(struct lg_request *request)
{
	struct query *query = lg_request_state(request, sizeof *query);
	const char *text = request->argument, *digits = text + (text[0] == '-' || text[0] == '+');

	errno = 0;
	query->from = strtoll(text, NULL, 10);
	if (digits[0] == '\0' || digits[strspn(digits, "0123456789")] != '\0' || errno != 0)
		lg_reply_error(request, MHD_HTTP_BAD_REQUEST, "a height is a 64-bit integer");
}

static void answer_block(struct lg_request *request)
{
	const struct query *query = request->state;
	struct lg_buf storage = { 0 };
	struct lg_block block;
	struct lg_error error;

	if (query->from < 1 || query->from > query->tip.height)
		lg_reply_error(request, MHD_HTTP_NOT_FOUND,
			       "there is no block %" PRId64 "; the tip is at height %" PRId64,
			       query->from, query->tip.height);
	else if (lg_block_log_load(blocks_of(request), query->from, &storage, &block, &error))
		lg_json_block(lg_reply_json(request, MHD_HTTP_OK), NULL, &block);
	else
		lg_api_unavailable(request, error.text);
	lg_buf_free(&storage);
}

/* In a catch-up the tip is not yet on disk, and so could not be fetched. */
static void lower_to_durable(struct lg_request *request)
{
	struct query *query = request->state;
	int64_t durable = lg_block_log_durable_height(blocks_of(request));
	struct lg_buf storage = { 0 };
	struct lg_block block = { .hash = query->tip.chain_id };
	struct lg_error error;

	if (durable >= query->tip.height)
		return;
	if (durable > 0 &&
	    !lg_block_log_load(blocks_of(request), durable, &storage, &block, &error))
		lg_api_unavailable(request, error.text);
	query->tip.height = durable;
	query->tip.tip_hash = block.hash;
	lg_buf_free(&storage);
}

static void answer_status_frame(struct lg_request *request)
{
	const struct query *query = request->state;

	lg_put_status_frame(lg_reply(request, MHD_HTTP_OK, LG_REST_FRAMES_TYPE), &query->tip);
}

static void parse_heights(struct lg_request *request)
{
	struct query *query = lg_request_state(request, sizeof *query);

	query->from = lg_api_number(request, "from", 1, 1);
	query->to = lg_api_number(request, "to", 0, INT64_MAX);
}

static void answer_block_frames(struct lg_request *request)
{
	const struct query *query = request->state;
	int64_t to = LG_MIN(query->to, lg_block_log_durable_height(blocks_of(request)));
	struct lg_buf *frames = lg_reply(request, MHD_HTTP_OK, LG_REST_FRAMES_TYPE), block = { 0 };
	struct lg_error error;
	size_t batch = 0;

	for (int64_t height = query->from; height <= to && frames->len < FRAMES_PER_ANSWER_BYTES;
	     height++) {
		block.len = 0;
		if (!lg_block_log_read(blocks_of(request), height, &block, &error)) {
			lg_api_unavailable(request, error.text);
			break;
		}
		if ((height - query->from) % LG_BATCH_MAX_BLOCKS == 0)
			batch = lg_batch_frame_begin(frames, 0);
		lg_batch_frame_add(frames, batch, lg_buf_span(&block));
	}
	lg_buf_free(&block);
}

const struct lg_http_route lg_api_block_routes[] = {
	{ "GET", "/ledger/block/*",
	  .steps = { parse_height, lg_to_ledger, read_tip, lg_to_pool, answer_block } },
	{ "GET", "/ledger/frames/status",
	  .steps = { lg_to_ledger, read_tip, lg_to_pool, lower_to_durable, answer_status_frame } },
	{ "GET", "/ledger/frames/blocks",
	  .steps = { parse_heights, lg_to_index, answer_block_frames } },
	{ 0 },
};
