/* The options that choose frames, blocks and transactions: type, height, peer, account and time. */
#include <ctype.h>

#include "base/memory.h"
#include "decode.h"

static struct cli_words types, peers;
static struct lg_address account;
static bool asks_heights;
static int64_t since_ms = INT64_MIN, until_ms = INT64_MAX;

static bool is_type_name(const char *name)
{
	uint16_t type;

	for (enum lg_tx_kind kind = LG_TX_MINT; kind <= LG_TX_TRANSFER; kind++)
		if (strcmp(name, lg_tx_kind_name(kind)) == 0)
			return true;
	return strcmp(name, "unknown") == 0 || lg_frame_type_of_name(name, &type);
}

static bool parse_types(const struct cli_option *option, const char *text, struct lg_error *error)
{
	for (size_t at = 0; at <= strlen(text); at += strcspn(text + at, ",") + 1) {
		struct lg_span word = lg_trim(
			(struct lg_span){ (const uint8_t *)text + at, strcspn(text + at, ",") });
		char *name = lg_alloc(word.len + 1, 1);

		for (size_t i = 0; i < word.len; i++)
			name[i] = (char)(word.p[i] == '_' ? '-' : tolower(word.p[i]));
		cli_words_add(option->value, name);
		if (!is_type_name(name))
			return lg_fail(
				error, LG_EINVALID,
				"no frame is called \"%s\"; ledger-decode --stats names those "
				"of a file",
				name);
	}
	return true;
}

static const struct cli_type type_list = { "TYPE,...", parse_types, .repeats = true };

const struct cli_option filter_options[] = {
	{ "type", &type_list, &types, .help = "only these, such as status, prevote or transfer" },
	CLI_HEIGHTS_OPTION("only what concerns these heights", 0),
	{ "peer", &cli_texts, &peers, .placeholder = "HOST[:PORT]",
	  .help = "only what a capture marks with this peer" },
	{ "account", &cli_address, &account,
	  .help = "only what this account signed or is named in" },
	{ "since", &cli_time, &since_ms, .help = "only from this time on" },
	{ "until", &cli_time, &until_ms, .help = "only up to this time" },
	{ 0 },
};

void filter_start(bool applies_heights)
{
	asks_heights = applies_heights && cli_given("heights");
}

static bool asks_time(void)
{
	return since_ms > INT64_MIN || until_ms < INT64_MAX;
}

bool filter_is_set(void)
{
	return types.count > 0 || peers.count > 0 || account.type != 0 || asks_heights ||
	       asks_time();
}

static bool takes_type(const char *name)
{
	for (size_t i = 0; i < types.count; i++)
		if (strcmp(types.items[i], name) == 0)
			return true;
	return types.count == 0;
}

bool filter_takes_marks(void)
{
	return takes_type("mark");
}

static bool takes_type_of(const struct decoded *seen)
{
	return takes_type(seen->name) || takes_type(lg_frame_spec(seen->item.frame.type).name);
}

/* A host alone stands for any of its ports. */
static bool is_peer(struct lg_span peer, const char *asked)
{
	const uint8_t *colon = memrchr(peer.p, ':', peer.len);
	struct lg_span host = { peer.p, colon != NULL ? (size_t)(colon - peer.p) : peer.len };
	struct lg_span bare = host.len > 2 && host.p[0] == '['
				      ? (struct lg_span){ host.p + 1, host.len - 2 }
				      : host;

	return lg_span_equal(peer, lg_span_text(asked)) ||
	       lg_span_equal(host, lg_span_text(asked)) || lg_span_equal(bare, lg_span_text(asked));
}

static bool takes_peer(const struct lg_mark *mark)
{
	for (size_t i = 0; i < peers.count && mark != NULL; i++)
		if (is_peer(mark->peer, peers.items[i]))
			return true;
	return peers.count == 0;
}

/* Without a mark, what has a time of its own is judged by that. */
static bool takes_time(const struct lg_mark *mark, const int64_t *own_ms)
{
	if (mark == NULL && own_ms == NULL)
		return !asks_time();
	int64_t ms = mark != NULL ? mark->time_us / 1000 : *own_ms;

	return ms >= since_ms && ms <= until_ms;
}

static bool takes_heights(int64_t first, int64_t last)
{
	return !asks_heights ||
	       (last >= cli_shared.heights.first && first <= cli_shared.heights.last);
}

static bool takes_address(struct lg_address address)
{
	return account.type == 0 || lg_address_compare(&address, &account) == 0;
}

static bool takes_key(const struct lg_key *key)
{
	return takes_address(lg_account_address(key));
}

static bool takes_parties(const struct lg_tx *tx)
{
	switch (tx->kind) {
	case LG_TX_MINT:
		return takes_address(tx->mint.recipient);
	case LG_TX_VOTE:
		return takes_key(&tx->vote.voter) || takes_key(&tx->vote.candidate);
	case LG_TX_CLAIM:
		return takes_key(&tx->claim.recipient) ||
		       takes_address(lg_claim_address(&tx->claim));
	default:
		return takes_key(&tx->transfer.sender) || takes_address(tx->transfer.recipient);
	}
}

static bool takes_place(const struct decoded *seen, const struct lg_block *block)
{
	if (block == NULL)
		return !asks_heights && takes_time(seen->mark, NULL);
	return takes_heights(block->header.height, block->header.height) &&
	       takes_time(seen->mark, &block->header.time);
}

bool filter_takes_tx(const struct decoded *seen, const struct lg_block *block,
		     const struct lg_tx *tx)
{
	return (takes_type_of(seen) || takes_type(lg_tx_kind_name(tx->kind))) &&
	       takes_place(seen, block) && takes_parties(tx);
}

bool filter_takes_block(const struct decoded *seen, const struct lg_block *block)
{
	const struct lg_message *message = &seen->packet.message;
	struct lg_span txs = block->txs;
	struct lg_tx tx;
	bool is_proposal = seen->packet.type == LG_FRAME_CONSENSUS && message->kind == LG_PROPOSAL;

	if (takes_type_of(seen) && takes_place(seen, block) &&
	    takes_key(is_proposal ? &message->proposal.sender : &block->header.proposer))
		return true;
	while (lg_tx_next(&txs, &tx).len > 0)
		if (filter_takes_tx(seen, block, &tx))
			return true;
	return false;
}

size_t blocks_in(const struct lg_packet *packet, const struct lg_block **blocks)
{
	*blocks = packet->batch.blocks;
	if (packet->type == LG_FRAME_BLOCK_BATCH)
		return packet->batch.count;
	if (packet->type != LG_FRAME_CONSENSUS || packet->message.kind == LG_BALLOT)
		return 0;
	*blocks = packet->message.kind == LG_PROPOSAL ? &packet->message.proposal.block
						      : &packet->message.decision;
	return 1;
}

static void cut_batch(struct decoded *seen, size_t first, size_t end)
{
	static struct lg_buf frame;
	struct lg_batch *batch = &seen->packet.batch;

	frame.len = 0;
	size_t begun = lg_batch_frame_begin(&frame, seen->packet.request_id);

	batch->count = (uint16_t)(end - first);
	memmove(batch->blocks, batch->blocks + first, batch->count * sizeof *batch->blocks);
	for (size_t i = 0; i < batch->count; i++)
		lg_batch_frame_add(&frame, begun, batch->blocks[i].bytes);
	seen->item.bytes = lg_buf_span(&frame);
	seen->item.frame = lg_frame_of(seen->item.bytes);
	seen->item.size = (uint32_t)seen->item.frame.body.len;
}

/* A batch may have no gap, so it keeps all from the first block that matches to the last. */
static bool takes_blocks(struct decoded *seen, const struct lg_block *blocks, size_t count)
{
	size_t first = 0, end = count;

	while (first < end && !filter_takes_block(seen, &blocks[first]))
		first++;
	while (first < end && !filter_takes_block(seen, &blocks[end - 1]))
		end--;
	if (first < end && end - first < count)
		cut_batch(seen, first, end);
	return first < end;
}

static bool takes_content(const struct lg_packet *packet)
{
	const struct lg_ballot *ballot = &packet->message.ballot;
	const struct lg_heartbeat *heartbeat = &packet->heartbeat;
	const struct lg_block_request *request = &packet->request;

	switch (packet->type) {
	case LG_FRAME_CONSENSUS:
		return takes_heights(ballot->height, ballot->height) &&
		       takes_key(&ballot->validator);
	case LG_FRAME_HEARTBEAT:
		return takes_heights(heartbeat->height, heartbeat->height) &&
		       takes_key(&heartbeat->validator);
	case LG_FRAME_STATUS:
		return account.type == 0 &&
		       takes_heights(packet->status.height, packet->status.height);
	case LG_FRAME_BLOCK_REQUEST:
		return account.type == 0 &&
		       takes_heights(request->from,
				     request->from +
					     LG_MIN(request->max - 1, INT64_MAX - request->from));
	default:
		return account.type == 0 && !asks_heights;
	}
}

bool filter_takes_frame(struct decoded *seen)
{
	const struct lg_packet *packet = &seen->packet;
	const struct lg_block *blocks;
	size_t count = blocks_in(packet, &blocks);

	if (!filter_is_set())
		return true;
	/* A mark goes with its frame, unless marks are all that is asked for. */
	if (seen->item.frame.type == LG_FRAME_MARK && types.count != 1)
		return false;
	if (!takes_peer(seen->mark))
		return false;
	if (count > 0)
		return takes_blocks(seen, blocks, count);
	if (packet->type == LG_FRAME_TRANSACTION)
		return filter_takes_tx(seen, NULL, &packet->tx);
	return takes_type_of(seen) && takes_content(packet) &&
	       takes_time(seen->mark,
			  packet->type == LG_FRAME_HEARTBEAT ? &packet->heartbeat.time : NULL);
}
