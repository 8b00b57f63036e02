/* The chain that mock-peer serves, and its lies about it. */
#include "base/memory.h"
#include "os/input.h"
#include "support/mock.h"

#define STATE_ROOT_OFFSET 84

static bool add_batch(struct mock_chain *chain, const struct lg_frame *frame,
		      struct lg_error *error)
{
	struct lg_packet packet;

	if (frame->type != LG_FRAME_BLOCK_BATCH)
		return true;
	if (!lg_rule_holds(lg_packet_decode(frame, &packet), error))
		return false;
	LG_GROW(chain->blocks, chain->capacity, chain->count + packet.batch.count);
	for (size_t i = 0; i < packet.batch.count; i++)
		chain->blocks[chain->count++] = lg_blob_new(packet.batch.blocks[i].bytes);
	return true;
}

bool mock_chain_load(struct mock_chain *chain, const char *path, struct lg_error *error)
{
	struct lg_input *input = lg_input_open(path, error);
	enum lg_input_result result = LG_INPUT_FAILED;
	struct lg_input_item item;

	while (input != NULL && (result = lg_input_next(input, &item, error)) == LG_INPUT_ITEM)
		if (!add_batch(chain, &item.frame, error))
			break;
	lg_input_free(input);
	return result == LG_INPUT_END;
}

void mock_chain_free(struct mock_chain *chain)
{
	for (size_t i = 0; i < chain->count; i++)
		lg_blob_release(chain->blocks[i]);
	free(chain->blocks);
}

static struct lg_block block_at(const struct mock_chain *chain, int64_t height)
{
	struct lg_block block;

	if (lg_block_decode(lg_blob_span(chain->blocks[height - 1]), &block) != LG_VALID)
		abort();
	return block;
}

bool mock_status(const struct mock_peer *peer, struct lg_status *status)
{
	const struct mock_script *script = &peer->mock->script;
	const struct mock_chain *chain = &peer->mock->chain;

	if (!lg_hash_is_zero(&script->chain_id))
		status->chain_id = script->chain_id;
	else if (chain->count > 0)
		status->chain_id = block_at(chain, 1).header.parent;
	else if (peer->has_status)
		status->chain_id = peer->status.chain_id;
	else
		return false;

	status->height = script->claim >= 0 ? script->claim : chain->height;
	if (!lg_hash_is_zero(&script->tip_hash))
		status->tip_hash = script->tip_hash;
	else if (status->height >= 1 && status->height <= (int64_t)chain->count)
		status->tip_hash = block_at(chain, status->height).hash;
	else
		status->tip_hash = status->chain_id;
	return true;
}

/* Returns false if the batch must end with this block. */
static bool put_block(const struct mock *mock, int64_t height, enum mock_answer answer,
		      struct lg_buf *out, size_t begun)
{
	const struct lg_blob *block = mock->chain.blocks[height - 1];

	lg_batch_frame_add(out, begun, lg_blob_span(block));
	if (height <= mock->script.honest_to)
		return true;
	if (answer == MOCK_ALTERED && block_at(&mock->chain, height).tx_count > 0)
		out->p[out->len - 1] ^= 1;
	if (answer == MOCK_FORGED)
		out->p[out->len - block->len + STATE_ROOT_OFFSET] ^= 1;
	return answer != MOCK_SINGLE;
}

enum mock_answer mock_put_answer(const struct mock *mock, const struct lg_packet *request,
				 struct lg_buf *out)
{
	int64_t from = LG_MIN(request->request.from, mock->chain.height + 1);
	int64_t last = from + request->request.max - 1;
	enum mock_answer answer = last <= mock->script.honest_to ? MOCK_GOOD : mock->script.answer;

	if (answer == MOCK_NONE)
		return answer;
	if (answer == MOCK_SHIFTED)
		from++;
	size_t begun = lg_batch_frame_begin(out, request->request_id);
	for (int64_t height = from; height <= LG_MIN(last, mock->chain.height); height++)
		if (answer == MOCK_EMPTY || !put_block(mock, height, answer, out, begun))
			break;
	if (answer == MOCK_HALF)
		out->len /= 2;
	return answer;
}
