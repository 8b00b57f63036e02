/* The routes that read the block log. */
#include <errno.h>
#include <stdlib.h>

#include "api/routes.h"
#include "client/http_terms.h"
#include "dump/objects.h"
#include "store/ledger.h"
#include "wire/packet.h"

#define FRAMES_PER_ANSWER_BYTES LG_MIB

struct stored_chain {
	int64_t from, to; /* the heights that are asked for */
	lg_http_step *answer;

	const struct lg_block_log *blocks;
	struct lg_status tip;
};

static void read_chain(struct lg_request *request, struct lg_reply *reply)
{
	struct lg_driver *driver = lg_node_of(request)->driver;
	const struct lg_chain *chain = lg_driver_chain(driver);
	const struct lg_tip *tip = lg_chain_tip(chain);
	struct stored_chain *stored = request->state;

	(void)reply;
	stored->blocks = lg_ledger_blocks(lg_driver_ledger(driver));
	stored->tip = (struct lg_status){ *lg_chain_id(chain), tip->height, tip->hash };
	lg_request_continue_in_pool(request, stored->answer);
}

static bool parse_height(const char *text, int64_t *height, struct lg_reply *reply)
{
	const char *digits = text + (text[0] == '-' || text[0] == '+');

	errno = 0;
	*height = strtoll(text, NULL, 10);
	return (digits[0] != '\0' && digits[strspn(digits, "0123456789")] == '\0' && errno == 0) ||
	       lg_reply_error(reply, MHD_HTTP_BAD_REQUEST, "a height is a 64-bit integer");
}

static void answer_block(struct lg_request *request, struct lg_reply *reply)
{
	struct stored_chain *stored = request->state;
	int64_t height = stored->from;
	struct lg_buf storage = { 0 };
	struct lg_block block;
	struct lg_error error;

	if (height < 1 || height > stored->tip.height)
		lg_reply_error(reply, MHD_HTTP_NOT_FOUND,
			       "there is no block %" PRId64 "; the tip is at height %" PRId64,
			       height, stored->tip.height);
	else if (lg_block_log_load(stored->blocks, height, &storage, &block, &error))
		lg_json_block(lg_reply_json(reply, MHD_HTTP_OK), NULL, &block);
	else
		lg_api_unavailable(reply, error.text);
	lg_buf_free(&storage);
}

static void get_block(struct lg_request *request, struct lg_reply *reply)
{
	struct stored_chain *stored = LG_REQUEST_STATE(request, struct stored_chain);

	stored->answer = answer_block;
	if (parse_height(request->argument, &stored->from, reply))
		lg_api_ask_ledger(request, reply, read_chain);
}

/* In a catch-up the tip is not yet on disk, and so could not be fetched. */
static bool lower_to_durable(struct stored_chain *stored, struct lg_reply *reply)
{
	int64_t durable = lg_block_log_durable_height(stored->blocks);
	struct lg_buf storage = { 0 };
	struct lg_block block = { .hash = stored->tip.chain_id };
	struct lg_error error;

	if (durable >= stored->tip.height)
		return true;

	bool loaded = durable == 0 ||
		      lg_block_log_load(stored->blocks, durable, &storage, &block, &error);

	stored->tip.height = durable;
	stored->tip.tip_hash = block.hash;
	lg_buf_free(&storage);
	return loaded || lg_api_unavailable(reply, error.text);
}

static struct lg_buf *reply_with_frames(struct lg_reply *reply)
{
	reply->status = MHD_HTTP_OK;
	reply->content_type = LG_REST_FRAMES_TYPE;
	return &reply->body;
}

static void answer_status_frame(struct lg_request *request, struct lg_reply *reply)
{
	struct stored_chain *stored = request->state;

	if (lower_to_durable(stored, reply))
		lg_put_status_frame(reply_with_frames(reply), &stored->tip);
}

static void get_status_frame(struct lg_request *request, struct lg_reply *reply)
{
	LG_REQUEST_STATE(request, struct stored_chain)->answer = answer_status_frame;
	lg_api_ask_ledger(request, reply, read_chain);
}

static bool put_batches(struct lg_buf *frames, const struct lg_block_log *blocks, int64_t from,
			int64_t to, struct lg_error *error)
{
	struct lg_buf block = { 0 };
	bool readable = true;
	size_t batch = 0;

	for (int64_t height = from; height <= to && frames->len < FRAMES_PER_ANSWER_BYTES;
	     height++) {
		block.len = 0;
		readable = lg_block_log_read(blocks, height, &block, error);
		if (!readable)
			break;
		if ((height - from) % LG_BATCH_MAX_BLOCKS == 0)
			batch = lg_batch_frame_begin(frames, 0);
		lg_batch_frame_add(frames, batch, lg_buf_span(&block));
	}
	lg_buf_free(&block);
	return readable;
}

static void answer_block_frames(struct lg_request *request, struct lg_reply *reply)
{
	const struct stored_chain *stored = request->state;
	int64_t to = LG_MIN(stored->to, lg_block_log_durable_height(stored->blocks));
	struct lg_error error;

	if (!put_batches(reply_with_frames(reply), stored->blocks, stored->from, to, &error))
		lg_api_unavailable(reply, error.text);
}

static void get_block_frames(struct lg_request *request, struct lg_reply *reply)
{
	struct stored_chain *stored = LG_REQUEST_STATE(request, struct stored_chain);

	*stored = (struct stored_chain){ 1, INT64_MAX, .answer = answer_block_frames };
	if (lg_api_number(request, reply, "from", 1, INT64_MAX, &stored->from) &&
	    lg_api_number(request, reply, "to", 0, INT64_MAX, &stored->to))
		lg_api_ask_ledger(request, reply, read_chain);
}

const struct lg_http_route lg_api_block_routes[] = {
	{ "GET", "/ledger/block/*", .handle = get_block },
	{ "GET", "/ledger/frames/status", .handle = get_status_frame },
	{ "GET", "/ledger/frames/blocks", .handle = get_block_frames },
	{ 0 },
};
