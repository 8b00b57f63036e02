/* Which messages the engine keeps, passes on, reports and refuses. */
#include "unit/engine.h"

static struct lg_message spoiled(struct lg_message message)
{
	(message.kind == LG_BALLOT ? &message.ballot.signature : &message.proposal.signature)
		->bytes[9] ^= 1;
	return message;
}

/* Signed by three validators, in the order of their keys. */
static struct lg_block certified(const struct lg_block *block)
{
	static struct lg_endorsement entries[3];
	struct lg_block copy = *block;

	for (size_t i = 0; i < LG_COUNT(entries); i++) {
		struct lg_ballot precommit =
			ballot(rig.validators->by_key[i], LG_PRECOMMIT, block->header.view, block)
				.ballot;

		entries[i] = (struct lg_endorsement){ precommit.validator, precommit.signature };
	}
	copy.certificate =
		(struct lg_certificate){ block->header.view, LG_COUNT(entries), entries };
	return copy;
}

static struct lg_message decision(struct lg_block block)
{
	return (struct lg_message){ LG_DECISION, .decision = block };
}

static bool holds(struct lg_message message)
{
	struct lg_blob *frame = lg_message_frame(&message);

	message = message_in(frame);

	bool held = lg_engine_holds(engine, &message);

	lg_blob_release(frame);
	return held;
}

TEST(a_new_message_is_kept_and_passed_on_once)
{
	assert_int_equal(hear(ballot(1, LG_PREVOTE, 0, A)), LG_VERDICT_KEPT);
	assert_int_equal(hear(ballot(1, LG_PREVOTE, 0, A)), LG_VERDICT_NOTHING);
	assert_int_equal(hear(proposal(A)), LG_VERDICT_KEPT);
	assert_int_equal(hear(proposal(A)), LG_VERDICT_NOTHING);
	assert_relayed("prevote 0 A, proposal 0 A");
	assert_offences("");
}

TEST(a_copy_costs_no_check_of_its_signature)
{
	lg_sigcache_free(rig.verifier.cache);
	rig.signer = NULL;
	rig.verifier.cache = NULL;
	new_engine();
	hear(proposal(A));
	prevotes("0", 0, A);
	rig.verifier.cache = lg_sigcache_new(16);
	hear(proposal(A));
	prevotes("0", 0, A);
	assert_int_equal(lg_sigcache_misses(rig.verifier.cache), 0);
}

TEST(a_message_of_another_height_is_ignored)
{
	for (int64_t height = HEIGHT - 1; height <= HEIGHT + 1; height += 2) {
		struct lg_message other = ballot(1, LG_PREVOTE, 0, A);

		other.ballot.height = height;
		lg_ballot_sign(&other.ballot, &rig.verifier.chain_id, &rig.signers[1]);
		assert_int_equal(hear(other), LG_VERDICT_NOTHING);
	}
	assert_int_equal(now().kept_ballots, 0);
	assert_false(now().running);
}

TEST(a_ballot_must_bear_a_validators_signature)
{
	assert_int_equal(hear(ballot(OUTSIDER, LG_PREVOTE, 0, A)), LG_VERDICT_FORGED);
	assert_int_equal(hear(spoiled(ballot(1, LG_PREVOTE, 0, A))), LG_VERDICT_FORGED);
	assert_int_equal(now().kept_ballots, 0);
	assert_relayed("");
	assert_false(now().running);
}

TEST(only_the_proposer_of_a_view_may_propose_in_it)
{
	assert_int_equal(hear(signed_by(2, proposal(A))), LG_VERDICT_FORGED);
	assert_int_equal(hear(signed_by(OUTSIDER, proposal(A))), LG_VERDICT_FORGED);
	assert_int_equal(hear(spoiled(proposal(A))), LG_VERDICT_FORGED);
	assert_int_equal(now().kept_proposals, 0);
	assert_sent("");
}

TEST(a_new_block_must_be_of_the_view_in_which_it_is_proposed)
{
	assert_int_equal(hear(proposal_again(1, A, LG_NO_VIEW, "")), LG_VERDICT_NOTHING);
	assert_int_equal(hear(proposal_again(0, B, LG_NO_VIEW, "")), LG_VERDICT_NOTHING);
	assert_int_equal(now().kept_proposals, 0);
}

TEST(a_block_cannot_have_been_valid_before_the_view_of_its_header)
{
	assert_int_equal(hear(proposal_again(2, B, 0, "123")), LG_VERDICT_NOTHING);
	assert_int_equal(hear(proposal_again(2, B, 1, "123")), LG_VERDICT_KEPT);
}

TEST(a_copy_with_other_transactions_does_not_take_the_place_of_a_proposal)
{
	struct lg_message altered = proposal(A);
	struct lg_tx tx = { LG_TX_MINT,
			    .mint = { lg_account_address(&rig.signer->key), .amount = 1 } };
	struct lg_buf *txs = new_storage();

	lg_put_tx(txs, &tx);
	altered.proposal.block.tx_count = 1;
	altered.proposal.block.txs = lg_buf_span(txs);
	assert_int_equal(hear(altered), LG_VERDICT_NOTHING);
	assert_int_equal(hear(proposal(A)), LG_VERDICT_KEPT);
	/* The proposer signed only one thing, so it is not to blame. */
	assert_false(holds(altered));
	assert_int_equal(hear(altered), LG_VERDICT_NOTHING);
	assert_offences("");
}

TEST(whatever_a_relay_put_into_the_certificate_of_a_proposal_is_not_passed_on)
{
	const struct lg_certificate fillings[] = { certified(A).certificate, { .view = 5 } };

	for (size_t i = 0; i < LG_COUNT(fillings); i++) {
		struct lg_message filled = proposal(A);

		new_engine();
		filled.proposal.block.certificate = fillings[i];
		assert_int_equal(hear(filled), LG_VERDICT_KEPT);
		assert_true(lg_span_equal(rig.last_relayed.message.proposal.block.bytes, A->bytes));
	}
}

TEST(only_the_first_ballot_of_a_slot_counts_and_the_second_is_reported_once)
{
	hear(proposal(A));
	prevotes("1", 0, NIL);
	prevotes("2", 0, A);
	forget_sent();
	assert_int_equal(hear(ballot(1, LG_PREVOTE, 0, A)), LG_VERDICT_NOTHING);
	assert_offences("prevote 0 nil, prevote 0 A");
	prevotes("1", 0, B);
	assert_offences("");
	assert_sent("");
	assert_relayed("");
}

TEST(only_the_first_proposal_of_a_view_counts_and_the_second_is_reported_once)
{
	hear(proposal(A));
	forget_sent();
	assert_int_equal(hear(proposal(block('C', 0))), LG_VERDICT_NOTHING);
	assert_offences("proposal 0 A, proposal 0 C");
	hear(proposal(block('D', 0)));
	assert_offences("");
	assert_sent("");
	assert_relayed("");
}

TEST(a_forged_second_message_blames_no_one)
{
	hear(proposal(A));
	prevotes("1", 0, A);
	assert_int_equal(hear(spoiled(ballot(1, LG_PREVOTE, 0, NIL))), LG_VERDICT_FORGED);
	assert_int_equal(hear(spoiled(proposal(block('C', 0)))), LG_VERDICT_FORGED);
	assert_offences("");
}

/* Ed25519 lets the holder of a key choose the nonce, which libsodium derives from the secret. */
static struct lg_signature with_another_nonce(size_t signer, const struct lg_signed *item)
{
	struct lg_hash expanded = lg_hash_of(LG_SPAN_OF(rig.signers[signer].seed));
	struct lg_signature signature;
	uint8_t nonce[32] = { 7 }, secret[32], challenge[32], *s = signature.bytes + 32;
	uint8_t wide[64] = { 0 };

	memcpy(wide, expanded.bytes, 32);
	wide[0] &= 248;
	wide[31] = (uint8_t)((wide[31] & 127) | 64);
	crypto_core_ed25519_scalar_reduce(secret, wide);
	assert_int_equal(crypto_scalarmult_ed25519_base_noclamp(signature.bytes, nonce), 0);

	struct lg_span parts[] = { { signature.bytes, 32 },
				   LG_SPAN_OF(item->key),
				   LG_SPAN_OF(item->message) };

	crypto_core_ed25519_scalar_reduce(challenge,
					  lg_hash_of_parts(parts, LG_COUNT(parts)).bytes);
	crypto_core_ed25519_scalar_mul(s, challenge, secret);
	crypto_core_ed25519_scalar_add(s, s, nonce);
	return signature;
}

TEST(a_second_signature_on_the_same_choice_is_no_offence)
{
	struct lg_message again = ballot(1, LG_PREVOTE, 0, A);
	struct lg_signed item = lg_ballot_signed(&again.ballot, &rig.verifier.chain_id);

	hear(again);
	again.ballot.signature = with_another_nonce(1, &item);
	assert_int_equal(hear(again), LG_VERDICT_NOTHING);
	assert_offences("");
}

TEST(a_ballot_is_held_only_if_every_byte_of_it_is)
{
	struct lg_message kept = ballot(0, LG_PREVOTE, 1, A), other = kept;

	assert_false(holds(kept));
	hear(kept);
	assert_true(holds(kept));
	assert_false(holds(spoiled(kept)));
	other.ballot.block_hash = B->hash;
	assert_false(holds(other));
	other = kept;
	other.ballot.height++;
	assert_false(holds(other));
	other = kept;
	other.ballot.validator = rig.signers[OUTSIDER].key;
	assert_false(holds(other));
}

TEST(a_proposal_is_held_only_if_every_byte_of_it_is)
{
	struct lg_message kept = proposal_again(2, A, 0, ""), other = kept;

	assert_false(holds(kept));
	hear(kept);
	assert_true(holds(kept));
	assert_false(holds(spoiled(kept)));
	other.proposal.valid_view = 1;
	assert_false(holds(other));
	other = kept;
	other.proposal.sender = rig.signers[1].key;
	assert_false(holds(other));
	other = proposal_again(2, A, 0, "123");
	other.proposal.signature = kept.proposal.signature;
	assert_false(holds(other));
	assert_false(holds(decision(certified(A))));
}

TEST(messages_are_kept_up_to_32_views_ahead)
{
	wake_with_work();
	assert_int_equal(hear(ballot(1, LG_PREVOTE, 32, NIL)), LG_VERDICT_KEPT);
	assert_int_equal(hear(proposal(block('C', 32))), LG_VERDICT_KEPT);
	assert_int_equal(hear(ballot(1, LG_PREVOTE, 33, NIL)), LG_VERDICT_NOTHING);
	assert_int_equal(hear(proposal(block('C', 36))), LG_VERDICT_NOTHING);
	assert_relayed("prevote 32 nil, proposal 32 C");
	assert_int_equal(now().kept_ballots, 1);
	assert_int_equal(now().kept_proposals, 1);
}

TEST(a_message_too_far_ahead_to_keep_still_shows_where_its_signer_is)
{
	wake_with_work();
	prevotes("2", 50, NIL);
	hear(proposal(block('C', 40)));
	assert_int_equal(now().view, 40);
	assert_sent("");
	hear(proposal(block('C', 40)));
	assert_sent("prevote 40 C");
}

TEST(a_decision_is_taken_at_rest_and_against_a_lock)
{
	assert_int_equal(hear(decision(certified(B))), LG_VERDICT_DECIDED);
	assert_relayed("decision 1 B");
	new_engine();
	lock_on(A);
	assert_int_equal(hear(decision(certified(B))), LG_VERDICT_DECIDED);
	assert_memory_equal(&lg_engine_decision(engine)->hash, &B->hash, sizeof B->hash);
	assert_sent("");
}

TEST(a_decision_that_the_ledger_refuses_changes_nothing)
{
	assert_int_equal(hear(decision(*A)), LG_VERDICT_REFUSED);
	assert_null(lg_engine_decision(engine));
	assert_relayed("");
}

TEST(the_decision_goes_out_in_place_of_the_message_that_completed_it)
{
	lock_on(A);
	precommits("12", 0, A);
	assert_relayed("precommit 0 A");
	assert_sent("decision 0 A");
}

TEST(a_decision_goes_out_also_when_a_message_that_was_not_kept_led_to_it)
{
	ledger.unfit = ledger.unfinal = "A";
	hear(proposal(A));
	precommits("123", 0, A);
	ledger.unfinal = NULL;
	prevotes("1", 50, NIL);
	forget_sent();
	assert_int_equal(hear(ballot(2, LG_PREVOTE, 50, NIL)), LG_VERDICT_DECIDED);
	assert_sent("decision 0 A");
}

/* Our own key's messages, as a node that lost its sign state hears them */

TEST(our_own_ballot_from_the_network_is_repeated_and_never_contradicted)
{
	prevotes("0", 0, NIL);
	hear(proposal(A));
	assert_sent("prevote 0 nil");
}

TEST(our_own_proposal_from_the_network_is_never_contradicted)
{
	ledger.has_work = true;
	hear(proposal(block('C', 3)));
	prevotes("1", 3, NIL);
	assert_sent("prevote 3 C");
}

TEST(our_own_precommit_from_the_network_is_not_sent_without_its_lock)
{
	precommits("0", 0, A);
	prevotes("123", 0, NIL);
	pass(3000);
	tick();
	assert_sent("prevote 0 nil, again prevote 0 nil");
}

TEST(the_report_shows_the_view_and_who_has_voted_how)
{
	uint64_t created_ms = rig.now.ms;

	pass(10);
	assert_int_equal(now().since_ms, created_ms);
	assert_int_equal(now().view_since_ms, created_ms);
	assert_int_equal(now().refusal, LG_VALID);
	wake_with_work();
	assert_false(now().has_proposal);
	end_view_in_nil();
	hear(proposal(B));
	prevotes("3", 1, NIL);
	precommits("3", 1, B);

	struct lg_position position = now();

	assert_int_equal(position.since_ms, created_ms + 10);
	assert_int_equal(position.view_since_ms, created_ms + 1010);
	assert_true(position.has_proposal);
	assert_true(lg_key_equal(&position.proposer, &rig.signers[2].key));
	assert_memory_equal(position.prevotes, ((uint8_t[]){ LG_CAST_BLOCK, 0, 0, LG_CAST_NIL }),
			    4);
	assert_memory_equal(position.precommits, ((uint8_t[]){ 0, 0, 0, LG_CAST_BLOCK }), 4);
	assert_int_equal(position.kept_ballots, 6);
	assert_int_equal(position.kept_proposals, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENGINE_TEST(a_new_message_is_kept_and_passed_on_once),
		ENGINE_TEST(a_copy_costs_no_check_of_its_signature),
		ENGINE_TEST(a_message_of_another_height_is_ignored),
		ENGINE_TEST(a_ballot_must_bear_a_validators_signature),
		ENGINE_TEST(only_the_proposer_of_a_view_may_propose_in_it),
		ENGINE_TEST(a_new_block_must_be_of_the_view_in_which_it_is_proposed),
		ENGINE_TEST(a_block_cannot_have_been_valid_before_the_view_of_its_header),
		ENGINE_TEST(a_copy_with_other_transactions_does_not_take_the_place_of_a_proposal),
		ENGINE_TEST(
			whatever_a_relay_put_into_the_certificate_of_a_proposal_is_not_passed_on),
		ENGINE_TEST(only_the_first_ballot_of_a_slot_counts_and_the_second_is_reported_once),
		ENGINE_TEST(
			only_the_first_proposal_of_a_view_counts_and_the_second_is_reported_once),
		ENGINE_TEST(a_forged_second_message_blames_no_one),
		ENGINE_TEST(a_second_signature_on_the_same_choice_is_no_offence),
		ENGINE_TEST(a_ballot_is_held_only_if_every_byte_of_it_is),
		ENGINE_TEST(a_proposal_is_held_only_if_every_byte_of_it_is),
		ENGINE_TEST(messages_are_kept_up_to_32_views_ahead),
		ENGINE_TEST(a_message_too_far_ahead_to_keep_still_shows_where_its_signer_is),
		ENGINE_TEST(a_decision_is_taken_at_rest_and_against_a_lock),
		ENGINE_TEST(a_decision_that_the_ledger_refuses_changes_nothing),
		ENGINE_TEST(the_decision_goes_out_in_place_of_the_message_that_completed_it),
		ENGINE_TEST(a_decision_goes_out_also_when_a_message_that_was_not_kept_led_to_it),
		ENGINE_TEST(our_own_ballot_from_the_network_is_repeated_and_never_contradicted),
		ENGINE_TEST(our_own_proposal_from_the_network_is_never_contradicted),
		ENGINE_TEST(our_own_precommit_from_the_network_is_not_sent_without_its_lock),
		ENGINE_TEST(the_report_shows_the_view_and_who_has_voted_how),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
