#include "peer_filter.h"

#include "chain/verifier.h"
#include "cli/cli.h"
#include "wire/signing.h"

static const char *const reasons[OMISSIONS] = {
	[OMIT_LINK] = "hellos, pings, grants and peer lists belong to the link that was recorded",
	[OMIT_NOT_LEDGER] = "only the ledger's own frames are sent",
	[OMIT_REQUEST] = "nobody would read the answer to a block request",
	[OMIT_OTHER_CHAIN] = "of another chain than the peer's, or badly signed",
	[OMIT_UNKNOWN_CHAIN] = "the peer sent no status, so they may be of another chain",
	[OMIT_UNSERVABLE] = "a status above the peer's height would have it ask us for blocks",
};

static bool count(struct peer_filter *filter, enum omission omission)
{
	filter->omitted[omission]++;
	return omission == OMIT_NOTHING;
}

bool filter_passes_type(struct peer_filter *filter, uint16_t type)
{
	switch (lg_frame_spec(type).family) {
	case LG_FAMILY_LEDGER:
		return type != LG_FRAME_BLOCK_REQUEST || count(filter, OMIT_REQUEST);
	case LG_FAMILY_COMMON:
	case LG_FAMILY_CONTROL:
		return count(filter, OMIT_LINK);
	default:
		return count(filter, OMIT_NOT_LEDGER);
	}
}

/* A signature covers the chain id, so one good signature tells the chain. */
static struct lg_signed signed_part(const struct lg_message *message,
				    const struct lg_hash *chain_id)
{
	const struct lg_block *block = &message->decision;

	if (message->kind == LG_BALLOT)
		return lg_ballot_signed(&message->ballot, chain_id);
	if (message->kind == LG_PROPOSAL)
		return lg_proposal_signed(&message->proposal, chain_id);
	struct lg_ballot precommit =
		lg_certificate_ballot(&block->certificate, 0, block->header.height, &block->hash);
	return lg_ballot_signed(&precommit, chain_id);
}

static bool is_of_chain(struct peer_filter *filter, const struct lg_packet *packet)
{
	const struct lg_verifier verifier = { .chain_id = filter->status.chain_id };
	struct lg_signed item;

	switch (packet->type) {
	case LG_FRAME_STATUS:
		return lg_hash_equal(&packet->status.chain_id, &verifier.chain_id);
	case LG_FRAME_TRANSACTION:
		/* Checking them all would cost as much as the node's own work. */
		if (packet->tx.kind == LG_TX_MINT)
			return true;
		filter->has_good_tx = filter->has_good_tx || lg_verify_tx(&verifier, &packet->tx);
		return filter->has_good_tx;
	case LG_FRAME_HEARTBEAT:
		item = lg_heartbeat_signed(&packet->heartbeat, &verifier.chain_id);
		return lg_verify(&item);
	default:
		if (packet->message.kind == LG_DECISION &&
		    packet->message.decision.certificate.count == 0)
			return false;
		item = signed_part(&packet->message, &verifier.chain_id);
		return lg_verify(&item);
	}
}

static enum omission judge(struct peer_filter *filter, const struct lg_packet *packet)
{
	if (!filter->has_status)
		return packet->type == LG_FRAME_TRANSACTION ? OMIT_NOTHING : OMIT_UNKNOWN_CHAIN;
	if (!is_of_chain(filter, packet))
		return OMIT_OTHER_CHAIN;
	if (packet->type == LG_FRAME_STATUS && packet->status.height > filter->status.height)
		return OMIT_UNSERVABLE;
	return OMIT_NOTHING;
}

bool filter_passes_packet(struct peer_filter *filter, const struct lg_packet *packet)
{
	return count(filter, judge(filter, packet));
}

void filter_report(const struct peer_filter *filter)
{
	for (enum omission omission = OMIT_NOTHING + 1; omission < OMISSIONS; omission++)
		if (filter->omitted[omission] > 0)
			cli_say("left out %" PRIu64 " frame%s: %s", filter->omitted[omission],
				filter->omitted[omission] == 1 ? "" : "s", reasons[omission]);
}
