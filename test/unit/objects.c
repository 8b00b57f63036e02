/* Each object of the vectors is built from its fields, signed, encoded, framed and decoded. */
#include "base/text.h"
#include "chain/txroot.h"
#include "support/unit.h"
#include "support/vector_chain.h"
#include "wire/packet.h"
#include "wire/signing.h"

static json_t *objects;
static struct lg_hash chain_id;
static struct lg_buf out, scratch;

#define FOR_EACH(item, name)                                                                       \
	for (size_t item##_index = 0;                                                              \
	     ((item) = json_array_get(vector_array(objects, name), item##_index)) != NULL;         \
	     item##_index++)
#define FILL(item, name, field) vector_fill(item, name, &(field), sizeof(field))
#define ASSERT_IS(item, name, value) assert_vector_bytes(item, name, LG_SPAN_OF(value))

/* Valid until the next call. */
static struct lg_span bytes_of(const json_t *item, const char *name)
{
	lg_buf_free(&scratch);
	scratch = vector_bytes(item, name);
	return lg_buf_span(&scratch);
}

static void assert_wrote(const json_t *item, const char *name)
{
	assert_vector_bytes(item, name, lg_buf_span(&out));
	out.len = 0;
}

static struct lg_signer signer_of(const json_t *item)
{
	struct lg_signer signer;
	uint8_t seed[32];

	FILL(item, "seed", seed);
	lg_signer_from_seed(&signer, seed);
	return signer;
}

static void assert_signed(const json_t *item, struct lg_signed what)
{
	ASSERT_IS(item, "signedMessage", what.message);
	ASSERT_IS(item, "signature", what.signature);
	assert_true(lg_verify(&what));
}

static enum lg_rule decode_frame(struct lg_span bytes, struct lg_packet *packet)
{
	struct lg_frame frame;
	enum lg_rule rule = lg_frame_take(&bytes, &frame);

	return rule != LG_VALID ? rule : lg_packet_decode(&frame, packet);
}

static struct lg_packet packet_of(const json_t *item)
{
	struct lg_packet packet = { 0 };

	assert_int_equal(decode_frame(bytes_of(item, "frame"), &packet), LG_VALID);
	assert_vector_bytes(item, "encoding", packet.object);
	return packet;
}

TEST(a_genesis_gives_its_chain_id_and_first_root)
{
	static struct lg_genesis genesis;
	struct lg_error error;
	json_t *item, *key;
	size_t i;

	FOR_EACH (item, "genesis") {
		const json_t *fields = json_object_get(item, "fields");

		genesis.time = vector_int(fields, "time");
		genesis.round_ms = vector_int(fields, "roundMillis");
		genesis.snapshot_total = vector_int(fields, "snapshotTotal");
		FILL(fields, "snapshotHash", genesis.snapshot_hash);
		json_array_foreach (vector_array(fields, "validators"), i, key)
			FILL(key, NULL, genesis.validators[i]);
		genesis.validator_count = i;
		assert_true(lg_genesis_check(&genesis, &error));
		lg_put_genesis(&out, &genesis);
		assert_wrote(item, "encoding");

		struct lg_snapshot snapshot = { genesis.snapshot_hash,
						.total = genesis.snapshot_total };
		struct lg_chain_options options = {
			&genesis, .snapshot = lg_hash_is_zero(&snapshot.hash) ? NULL : &snapshot
		};
		struct lg_chain *chain = lg_chain_new(&options, &error);

		assert_non_null(chain);
		ASSERT_IS(item, "chainId", *lg_chain_id(chain));
		ASSERT_IS(item, "stateRoot", lg_chain_tip(chain)->state_root);
		lg_chain_free(chain);
	}
}

TEST(merkle_roots)
{
	struct lg_hash leaves[64];
	json_t *item, *leaf;
	size_t i;

	FOR_EACH (item, "merkle") {
		json_array_foreach (json_object_get(item, "leaves"), i, leaf)
			leaves[i] = lg_merkle_leaf(bytes_of(leaf, NULL));
		struct lg_hash root = lg_merkle_root(leaves, i);

		ASSERT_IS(item, "root", root);
	}
}

TEST(references)
{
	struct lg_reference reference;
	struct lg_address address;
	struct lg_hash snapshot;
	json_t *item;

	FOR_EACH (item, "references") {
		if (strcmp(vector_text(item, "kind"), "grant") == 0) {
			address = vector_address(item, "recipient");
			reference =
				lg_mint_reference(&address, (uint32_t)vector_int(item, "number"));
		} else {
			address = vector_address(item, "address");
			FILL(item, "snapshotHash", snapshot);
			reference = lg_claim_reference(&snapshot, &address);
		}
		ASSERT_IS(item, "reference", reference);
	}
}

static void build_claim(const json_t *item, struct lg_claim *claim)
{
	uint8_t secret[LG_LEGACY_SECRET_SIZE];

	FILL(item, "recipient", claim->recipient);
	FILL(item, "secret", secret);
	struct lg_claim_text text = lg_claim_text(&chain_id, &claim->recipient);

	assert_string_equal(text.text, vector_text(item, "text"));
	assert_true(lg_legacy_sign(secret, bytes_of(item, "publicKey").len == 33, text.text,
				   claim->signature));
	assert_true(lg_legacy_recover(text.text, claim->signature, claim->legacy_key));
	struct lg_address address = lg_claim_address(claim);

	assert_vector_bytes(item, "address", lg_address_span(&address));
}

static struct lg_tx build_tx(const json_t *item, enum lg_tx_kind kind)
{
	struct lg_tx tx = { .kind = kind };
	struct lg_signer signer;

	assert_string_equal(lg_tx_kind_name(kind), vector_text(item, "kind"));
	if (kind == LG_TX_MINT) {
		tx.mint.recipient = vector_address(item, "recipient");
		tx.mint.amount = vector_int(item, "amount");
		FILL(item, "reference", tx.mint.reference);
	} else if (kind == LG_TX_VOTE) {
		FILL(item, "candidate", tx.vote.candidate);
		tx.vote.action = (enum lg_vote_action)vector_int(item, "action");
		tx.vote.round = vector_int(item, "round");
		signer = signer_of(item);
		lg_vote_sign(&tx.vote, &chain_id, &signer);
		assert_signed(item, lg_vote_signed(&tx.vote, &chain_id));
	} else if (kind == LG_TX_CLAIM) {
		build_claim(item, &tx.claim);
	} else {
		tx.transfer = (struct lg_transfer){ .recipient = vector_address(item, "recipient"),
						    .amount = vector_int(item, "amount"),
						    .fee = vector_int(item, "fee"),
						    .nonce = vector_int(item, "nonce") };
		signer = signer_of(item);
		lg_transfer_sign(&tx.transfer, &chain_id, &signer);
		assert_signed(item, lg_transfer_signed(&tx.transfer, &chain_id));
	}
	return tx;
}

TEST(transactions)
{
	json_t *item;

	FOR_EACH (item, "transactions") {
		struct lg_tx decoded = packet_of(item).tx, built = build_tx(item, decoded.kind);
		struct lg_hash id = lg_tx_id(&decoded);

		ASSERT_IS(item, "id", id);
		lg_put_tx_frame(&out, &built);
		assert_wrote(item, "frame");
	}
}

TEST(heartbeats_statuses_and_requests)
{
	json_t *item;

	FOR_EACH (item, "heartbeats") {
		struct lg_heartbeat heartbeat = { .height = vector_int(item, "height"),
						  .time = vector_int(item, "time") };
		struct lg_packet packet = packet_of(item);
		struct lg_signer signer = signer_of(item);

		FILL(item, "tipHash", heartbeat.tip_hash);
		lg_heartbeat_sign(&heartbeat, &chain_id, &signer);
		assert_signed(item, lg_heartbeat_signed(&packet.heartbeat, &chain_id));
		lg_put_heartbeat_frame(&out, &heartbeat);
		assert_wrote(item, "frame");
	}
	FOR_EACH (item, "statuses") {
		struct lg_status status = packet_of(item).status;

		assert_int_equal(status.height, vector_int(item, "height"));
		ASSERT_IS(item, "chainId", status.chain_id);
		ASSERT_IS(item, "tipHash", status.tip_hash);
		lg_put_status_frame(&out, &status);
		assert_wrote(item, "frame");
	}
	FOR_EACH (item, "requests") {
		struct lg_packet packet = packet_of(item);

		assert_int_equal(packet.request.from, vector_int(item, "from"));
		assert_int_equal(packet.request.max, vector_int(item, "max"));
		assert_int_equal(packet.request_id,
				 strtoull(vector_text(item, "requestId"), NULL, 10));
		lg_put_block_request_frame(&out, packet.request_id, &packet.request);
		assert_wrote(item, "frame");
	}
}

TEST(consensus_messages)
{
	struct lg_message message;
	struct lg_signer signer;
	json_t *item;

	FOR_EACH (item, "ballots") {
		message = packet_of(item).message;
		assert_int_equal(message.ballot.type, vector_int(item, "type"));
		assert_int_equal(message.ballot.height, vector_int(item, "height"));
		assert_int_equal(message.ballot.view, vector_int(item, "view"));
		ASSERT_IS(item, "blockHash", message.ballot.block_hash);
		signer = signer_of(item);
		lg_ballot_sign(&message.ballot, &chain_id, &signer);
		assert_signed(item, lg_ballot_signed(&message.ballot, &chain_id));
		lg_put_message_frame(&out, &message);
		assert_wrote(item, "frame");
	}
	FOR_EACH (item, "proposals") {
		message = packet_of(item).message;
		struct lg_hash digest = lg_proof_digest(&message.proposal);

		assert_int_equal(message.proposal.valid_view, vector_int(item, "validView"));
		ASSERT_IS(item, "blockHash", message.proposal.block.hash);
		ASSERT_IS(item, "proofDigest", digest);
		signer = signer_of(item);
		lg_proposal_sign(&message.proposal, &chain_id, &signer);
		assert_signed(item, lg_proposal_signed(&message.proposal, &chain_id));
		lg_put_message_frame(&out, &message);
		assert_wrote(item, "frame");
	}
	FOR_EACH (item, "decisions") {
		message = packet_of(item).message;
		assert_vector_bytes(item, "block", message.decision.bytes);
		lg_put_message_frame(&out, &message);
		assert_wrote(item, "frame");
	}
}

TEST(certificates)
{
	const struct lg_verifier verifier = { .chain_id = chain_id };
	struct lg_certificate certificate;
	json_t *item;

	FOR_EACH (item, "certificates") {
		assert_int_equal(lg_certificate_decode(bytes_of(item, "encoding"), &certificate),
				 LG_VALID);
		struct lg_hash hash = lg_certificate_hash(&certificate);

		ASSERT_IS(item, "hash", hash);
		assert_int_equal(certificate.view, vector_int(item, "view"));
		if (json_object_get(item, "blockHash") == NULL)
			continue;
		int64_t height = vector_int(item, "height");

		FILL(item, "blockHash", hash);
		assert_true(lg_verify_certificate(&verifier, &certificate, height, &hash));
		assert_false(lg_verify_certificate(&verifier, &certificate, height + 1, &hash));
	}
}

TEST(blocks_and_batches)
{
	struct lg_block block;
	json_t *item;

	FOR_EACH (item, "blocks") {
		assert_int_equal(lg_block_decode(bytes_of(item, "encoding"), &block), LG_VALID);
		assert_int_equal(block.header.time, vector_int(item, "time"));
		ASSERT_IS(item, "hash", block.hash);
		ASSERT_IS(item, "parent", block.header.parent);
		ASSERT_IS(item, "stateRoot", block.header.state_root);
		ASSERT_IS(item, "proposer", block.header.proposer);
		assert_true(lg_block_tx_root_holds(&block));
		lg_put_header(&out, &block.header);
		assert_wrote(item, "header");
		lg_put_block(&out, &block);
		assert_wrote(item, "encoding");
	}
	FOR_EACH (item, "batches") {
		const json_t *hashes = json_object_get(item, "blockHashes");
		struct lg_packet packet = packet_of(item);
		size_t begun = lg_batch_frame_begin(&out, packet.request_id);

		assert_int_equal(packet.batch.count, json_array_size(hashes));
		for (size_t i = 0; i < packet.batch.count; i++) {
			ASSERT_IS(json_array_get(hashes, i), NULL, packet.batch.blocks[i].hash);
			lg_batch_frame_add(&out, begun, packet.batch.blocks[i].bytes);
		}
		assert_wrote(item, "frame");
	}
}

TEST(quorums_and_proposers)
{
	static struct lg_key keys[LG_MAX_VALIDATORS];
	json_t *item;

	FOR_EACH (item, "quorums") {
		struct lg_validators list = { (size_t)vector_int(item, "size"), keys, NULL };
		const struct lg_key *proposer = lg_validators_proposer(
			&list, vector_int(item, "height"), (int32_t)vector_int(item, "view"));

		assert_int_equal(lg_validators_quorum(&list), vector_int(item, "quorum"));
		assert_int_equal(lg_validators_third(&list), vector_int(item, "oneThird"));
		assert_int_equal(proposer - keys, vector_int(item, "proposerIndex"));
	}
}

TEST(claim_signatures)
{
	const struct lg_verifier verifier = { .chain_id = chain_id };
	struct lg_tx tx;
	json_t *item;

	FOR_EACH (item, "claimSignatures") {
		assert_int_equal(lg_tx_decode(bytes_of(item, "transaction"), &tx), LG_VALID);
		if (lg_verify_tx(&verifier, &tx) != json_is_true(json_object_get(item, "valid")))
			fail_msg("%s", vector_text(item, "name"));
	}
}

TEST(addresses_and_amounts_as_text)
{
	struct lg_address address;
	struct lg_error error;
	int64_t units;
	json_t *item;

	FOR_EACH (item, "addressText") {
		bool parses = lg_address_parse(vector_text(item, "text"), &address);

		assert_int_equal(parses, !json_is_null(json_object_get(item, "address")));
		if (parses) {
			assert_vector_bytes(item, "address", lg_address_span(&address));
			assert_string_equal(lg_address_text(&address).text,
					    vector_text(item, "text"));
		}
	}
	FOR_EACH (item, "amountText") {
		bool parses = lg_amount_parse(vector_text(item, "text"), &units, &error);

		assert_int_equal(parses, !json_is_null(json_object_get(item, "units")));
		if (parses) {
			assert_int_equal(units, vector_int(item, "units"));
			assert_string_equal(lg_amount_text(units).text,
					    vector_text(item, "printed"));
		}
	}
}

static enum lg_rule decode_as(const char *kind, struct lg_span bytes)
{
	struct lg_packet packet;

	if (strcmp(kind, "transaction") == 0)
		return lg_tx_decode(bytes, &packet.tx);
	if (strcmp(kind, "certificate") == 0)
		return lg_certificate_decode(bytes, &packet.message.decision.certificate);
	if (strcmp(kind, "block") == 0)
		return lg_block_decode(bytes, &packet.message.decision);
	if (strcmp(kind, "message") == 0)
		return lg_message_decode(bytes, &packet.message);
	if (strcmp(kind, "heartbeat") == 0)
		return lg_heartbeat_decode(bytes, &packet.heartbeat);
	if (strcmp(kind, "status") == 0)
		return lg_status_decode(bytes, &packet.status);
	if (strcmp(kind, "request") == 0)
		return lg_block_request_decode(bytes, &packet.request);
	if (strcmp(kind, "batch") == 0)
		return lg_batch_decode(bytes, &packet.batch);
	assert_string_equal(kind, "frame");
	return decode_frame(bytes, &packet);
}

TEST(malformed_bytes_are_refused_by_the_right_rule)
{
	json_t *item;

	FOR_EACH (item, "malformed") {
		enum lg_rule rule = decode_as(vector_text(item, "as"), bytes_of(item, "bytes"));

		if (strcmp(lg_rule_name(rule), vector_text(item, "rule")) != 0)
			fail_msg("%s: %s", vector_text(item, "name"), lg_rule_name(rule));
	}
}

static int load_objects(void **fixture)
{
	(void)fixture;
	objects = vector_json("ledger/objects.json");
	FILL(objects, "chainId", chain_id);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_genesis_gives_its_chain_id_and_first_root),
		cmocka_unit_test(merkle_roots),
		cmocka_unit_test(references),
		cmocka_unit_test(transactions),
		cmocka_unit_test(heartbeats_statuses_and_requests),
		cmocka_unit_test(consensus_messages),
		cmocka_unit_test(certificates),
		cmocka_unit_test(blocks_and_batches),
		cmocka_unit_test(quorums_and_proposers),
		cmocka_unit_test(claim_signatures),
		cmocka_unit_test(addresses_and_amounts_as_text),
		cmocka_unit_test(malformed_bytes_are_refused_by_the_right_rule),
	};

	return cmocka_run_group_tests(tests, load_objects, NULL);
}
