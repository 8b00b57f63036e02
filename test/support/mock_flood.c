/* The frames with which mock-peer floods. No two are alike, and no signature is good. */
#include "support/mock.h"

#define FAR_AHEAD 1000
#define SPORK_SIZE (10 * LG_MIB)
#define YEAR_2100_MS INT64_C(4102444800000)

#define RANDOMISE(mock, field) lg_rng_fill(&(mock)->rng, &(field), sizeof(field))

static struct lg_key signer_of(struct mock *mock)
{
	struct lg_key key = mock->script.posing_as;

	if (lg_span_is_zero(LG_SPAN_OF(key)))
		RANDOMISE(mock, key);
	return key;
}

static void put_ballot(struct mock *mock, int64_t height, struct lg_buf *out)
{
	struct lg_message message = { .kind = LG_BALLOT };

	message.ballot = (struct lg_ballot){ .height = height, .validator = signer_of(mock) };
	RANDOMISE(mock, message.ballot.block_hash);
	RANDOMISE(mock, message.ballot.signature);
	lg_put_message_frame(out, &message);
}

static void put_transfer(struct mock *mock, struct lg_buf *out)
{
	struct lg_tx tx = { .kind = LG_TX_TRANSFER };
	struct lg_key sender = signer_of(mock);

	tx.transfer = (struct lg_transfer){ .sender = sender,
					    .recipient = lg_account_address(&sender),
					    .amount = 100000000,
					    .fee = 100000000 };
	RANDOMISE(mock, tx.transfer.signature);
	lg_put_tx_frame(out, &tx);
}

static void put_heartbeat(struct mock_peer *peer, struct lg_buf *out)
{
	struct lg_heartbeat heartbeat = { .validator = signer_of(peer->mock),
					  .height = peer->status.height,
					  .tip_hash = peer->status.tip_hash,
					  .time = YEAR_2100_MS + (int64_t)peer->flooded };

	RANDOMISE(peer->mock, heartbeat.signature);
	lg_put_heartbeat_frame(out, &heartbeat);
}

static void put_spork(struct lg_buf *out)
{
	size_t begun = lg_frame_begin(out, LG_FRAME_PUBLISH_SPORK);

	lg_put_zeros(out, SPORK_SIZE);
	lg_length_end(out, begun);
}

void mock_put_flood(struct mock_peer *peer, struct lg_buf *out)
{
	const struct lg_block_request request = { .from = 1, .max = LG_BATCH_MAX_BLOCKS };
	struct mock *mock = peer->mock;
	struct lg_status status;

	switch (mock->script.flood) {
	case MOCK_JUNK:
		put_ballot(mock, peer->status.height + FAR_AHEAD, out);
		break;
	case MOCK_FORGED_TRANSFERS:
		put_transfer(mock, out);
		break;
	case MOCK_FORGED_BALLOTS:
		if (peer->has_status)
			put_ballot(mock, peer->status.height + 1, out);
		break;
	case MOCK_FORGED_HEARTBEATS:
		if (peer->has_status)
			put_heartbeat(peer, out);
		break;
	case MOCK_REQUESTS:
		lg_put_block_request_frame(out, peer->flooded, &request);
		break;
	case MOCK_STATUSES:
		if (mock_status(peer, &status))
			lg_put_status_frame(out, &status);
		break;
	case MOCK_PINGS:
		lg_put_ping_frame(out, (struct lg_ping){ .token = peer->flooded });
		break;
	case MOCK_SPORKS:
		put_spork(out);
		break;
	default:
		break;
	}
}
