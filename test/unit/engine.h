/*
 * One engine with no node around it, for the suites engine_*.c. It is validator 0, the test plays
 * the others, and the ledger answers as the test says. Blocks go by letters, and what the engine
 * sends is read as text: "prevote 0 A" is its prevote in view 0 for block A.
 *
 * With four validators the proposers of views 0, 1, 2 and 3 are 1, 2, 3 and we ourselves.
 */
#pragma once

#include <sodium.h>

#include "base/memory.h"
#include "chain/txroot.h"
#include "consensus/engine.h"
#include "support/unit.h"
#include "wire/packet.h"
#include "wire/signing.h"

#define HEIGHT 2
#define MAX_SIGNERS 8
/* The last signer is never a validator. */
#define OUTSIDER (MAX_SIGNERS - 1)
#define NIL NULL

static struct {
	bool has_work;
	bool builds_nothing, builds_rubbish;
	const char *unfit;   /* the letters of blocks that may not be voted for */
	const char *unfinal; /* of those that may not be committed */
	size_t proposed_checks, certified_checks;
	int64_t clock; /* of the last question */
} ledger;

static struct {
	struct lg_signer signers[MAX_SIGNERS];
	struct lg_validators *validators;
	struct lg_verifier verifier;
	struct lg_engine_host host;
	struct lg_outbox outbox;
	const struct lg_signer *signer;
	struct lg_now now;

	struct lg_buf sent, relayed; /* as text, since the test last looked */
	struct lg_framed last_sent, last_relayed;
	struct lg_buf offences; /* as text too */
	struct lg_buf file;	/* the sign state as it was last saved */

	struct lg_buf storage[128];
	size_t storage_count;
	struct lg_block blocks[64];
	size_t block_count;
} rig;

static struct lg_engine *engine;

/* It lasts until the test ends. */
static inline struct lg_buf *new_storage(void)
{
	assert_true(rig.storage_count < LG_COUNT(rig.storage));
	return &rig.storage[rig.storage_count++];
}

/* Block `letter` as the proposer of `view` made it. Its time holds the letter. */
static inline const struct lg_block *block(char letter, int32_t view)
{
	for (size_t i = 0; i < rig.block_count; i++)
		if (rig.blocks[i].header.time == letter && rig.blocks[i].header.view == view)
			return &rig.blocks[i];
	assert_true(rig.block_count < LG_COUNT(rig.blocks));

	struct lg_block *made = &rig.blocks[rig.block_count++];
	struct lg_buf *bytes = new_storage();

	made->header =
		(struct lg_header){ HEIGHT,
				    view,
				    .time = letter,
				    .tx_root = lg_block_tx_root(made),
				    .last_commit_hash = lg_certificate_hash(&made->last_commit),
				    .proposer =
					    *lg_validators_proposer(rig.validators, HEIGHT, view) };
	lg_put_block(bytes, made);
	assert_int_equal(lg_block_decode(lg_buf_span(bytes), made), LG_VALID);
	return made;
}

#define A block('A', 0)
#define B block('B', 1)

/* The ledger */

static inline bool ledger_has_work(struct lg_engine_host *host, int64_t clock)
{
	(void)host;
	ledger.clock = clock;
	return ledger.has_work;
}

/* Our own new block is always N. */
static inline bool ledger_build(struct lg_engine_host *host, int32_t view, int64_t clock,
				struct lg_buf *bytes)
{
	if (!ledger_has_work(host, clock) || ledger.builds_nothing)
		return false;
	lg_put_span(bytes, block('N', view)->bytes);
	bytes->len -= ledger.builds_rubbish;
	return true;
}

static inline bool is_listed(const char *letters, const struct lg_block *block)
{
	return letters != NULL && strchr(letters, (int)block->header.time) != NULL;
}

static inline enum lg_rule ledger_check_proposed(struct lg_engine_host *host,
						 const struct lg_block *block, int64_t clock)
{
	(void)host;
	ledger.clock = clock;
	ledger.proposed_checks++;
	return is_listed(ledger.unfit, block) ? LG_RULE_POLICY_FEE : LG_VALID;
}

static inline enum lg_rule ledger_check_certified(struct lg_engine_host *host,
						  const struct lg_block *block)
{
	(void)host;
	ledger.certified_checks++;
	if (is_listed(ledger.unfinal, block))
		return LG_RULE_BLOCK_STATE_ROOT;
	if (!lg_verify_certificate(&rig.verifier, &block->certificate, HEIGHT, &block->hash))
		return LG_RULE_CERT_SIGNATURE;
	return lg_certificate_check_signers(&block->certificate, rig.validators);
}

/* The caller's part: to save, and then to send */

static inline void describe(struct lg_buf *text, const char *prefix,
			    const struct lg_message *message)
{
	bool is_decision = message->kind == LG_DECISION;
	const struct lg_hash *hash = is_decision		  ? &message->decision.hash
				     : message->kind == LG_BALLOT ? &message->ballot.block_hash
								  : &message->proposal.block.hash;
	char name[] = "nil";

	for (size_t i = 0; i < rig.block_count; i++)
		if (lg_hash_equal(hash, &rig.blocks[i].hash))
			snprintf(name, sizeof name, "%c", (char)rig.blocks[i].header.time);
	lg_put_format(
		text, "%s%s%s %d %s", text->len > 0 ? ", " : "", prefix, lg_message_name(message),
		is_decision ? message->decision.certificate.view : lg_message_view(message), name);
}

/* The caller frees it. Whatever the engine saved must pass the checks of a restart. */
static inline struct lg_sign_state saved(void)
{
	struct lg_sign_state state;
	struct lg_error error;

	if (!lg_sign_state_decode(lg_buf_span(&rig.file), &state, &error) ||
	    !lg_sign_state_check(&state, &rig.signer->key, rig.validators, &rig.verifier, &error))
		fail_msg("%s", error.text);
	return state;
}

static inline void assert_saved(const struct lg_framed *own)
{
	struct lg_sign_state state = saved();
	size_t copies = 0;

	for (size_t i = 0; i < state.message_count; i++) {
		struct lg_blob *frame = lg_message_frame(&state.messages[i]);

		copies += lg_span_equal(lg_blob_span(frame), lg_blob_span(own->frame));
		lg_blob_release(frame);
	}
	lg_sign_state_free(&state);
	assert_int_equal(copies, 1);
}

static inline struct lg_message message_in(const struct lg_blob *blob)
{
	struct lg_frame frame = lg_frame_of(lg_blob_span(blob));
	struct lg_packet packet;

	assert_int_equal(lg_packet_decode(&frame, &packet), LG_VALID);
	return packet.message;
}

/* In every test, nothing that we sign may leave unless the saved state holds it. */
static inline void after_event(void)
{
	if (lg_engine_is_unsaved(engine)) {
		rig.file.len = 0;
		lg_engine_save(engine, &rig.file);
		assert_false(lg_engine_is_unsaved(engine));
	}
	for (size_t i = 0; i < rig.outbox.count; i++) {
		const struct lg_outgoing *item = &rig.outbox.items[i];
		bool is_relayed = item->kind == LG_OUT_RELAYED || item->kind == LG_OUT_RECEIVED;
		struct lg_framed *last = is_relayed ? &rig.last_relayed : &rig.last_sent;

		lg_blob_release(last->frame);
		*last = (struct lg_framed){ message_in(item->frame), lg_blob_share(item->frame) };
		describe(is_relayed ? &rig.relayed : &rig.sent,
			 item->kind == LG_OUT_RESENT ? "again " : "", &last->message);
		if (item->kind == LG_OUT_SIGNED || item->kind == LG_OUT_RESENT)
			assert_saved(last);
	}
	if (rig.outbox.has_offence) {
		describe(&rig.offences, "", &rig.outbox.offence.first);
		describe(&rig.offences, "", &rig.outbox.offence.second);
	}
	lg_outbox_clear(&rig.outbox);
}

/* Each compares all that came since it was last used. */
#define ASSERT_TEXT(buf, expected)                                                                 \
	(assert_string_equal(lg_buf_text(&(buf)), expected), (buf).len = 0)
#define assert_sent(expected) ASSERT_TEXT(rig.sent, expected)
#define assert_relayed(expected) ASSERT_TEXT(rig.relayed, expected)
#define assert_offences(expected) ASSERT_TEXT(rig.offences, expected)

static inline void forget_sent(void)
{
	rig.sent.len = rig.relayed.len = 0;
}

static inline struct lg_position now(void)
{
	struct lg_position position;

	lg_engine_position(engine, &position);
	return position;
}

/* Starting */

static inline void new_engine(void)
{
	struct lg_engine_setup setup = { &rig.host,	 &rig.outbox, &rig.verifier,
					 rig.validators, HEIGHT,      .signer = rig.signer };

	lg_engine_free(engine);
	engine = lg_engine_new(&setup, rig.now.ms);
	forget_sent();
}

/* Before any block is made. */
static inline void use_validators(size_t count)
{
	struct lg_key keys[MAX_SIGNERS];

	for (size_t i = 0; i < count; i++)
		keys[i] = rig.signers[i].key;
	lg_validators_free(rig.validators);
	rig.validators = lg_validators_new(keys, count);
	new_engine();
}

static inline void restore(const struct lg_sign_state *state)
{
	new_engine();
	lg_engine_restore(engine, state, rig.now);
	after_event();
}

static inline void restart(void)
{
	struct lg_sign_state state = saved();

	restore(&state);
	lg_sign_state_free(&state);
}

static inline int set_up_engine(void **fixture)
{
	(void)fixture;
	memset(&ledger, 0, sizeof ledger);
	memset(&rig, 0, sizeof rig);
	for (uint8_t i = 0; i < MAX_SIGNERS; i++)
		lg_signer_from_seed(&rig.signers[i], (uint8_t[32]){ i });
	rig.verifier.cache = lg_sigcache_new(1024);
	rig.host = (struct lg_engine_host){ ledger_has_work, ledger_build, ledger_check_proposed,
					    ledger_check_certified };
	rig.signer = &rig.signers[0];
	rig.now = (struct lg_now){ .ms = 1000, .wall_ms = 5000000 };
	use_validators(4);
	return 0;
}

static inline int tear_down_engine(void **fixture)
{
	(void)fixture;
	lg_engine_free(engine);
	engine = NULL;
	lg_outbox_free(&rig.outbox);
	lg_validators_free(rig.validators);
	lg_sigcache_free(rig.verifier.cache);
	lg_blob_release(rig.last_sent.frame);
	lg_blob_release(rig.last_relayed.frame);
	lg_buf_free(&rig.sent);
	lg_buf_free(&rig.relayed);
	lg_buf_free(&rig.offences);
	lg_buf_free(&rig.file);
	for (size_t i = 0; i < rig.storage_count; i++)
		lg_buf_free(&rig.storage[i]);
	return 0;
}

#define ENGINE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up_engine, tear_down_engine)

/* Messages of the others. `signers` are digits, such as "123". */

static inline struct lg_message ballot(size_t signer, enum lg_ballot_type type, int32_t view,
				       const struct lg_block *block)
{
	struct lg_message message = { LG_BALLOT, .ballot = { type, HEIGHT, .view = view } };

	if (block != NIL)
		message.ballot.block_hash = block->hash;
	lg_ballot_sign(&message.ballot, &rig.verifier.chain_id, &rig.signers[signer]);
	return message;
}

static inline struct lg_message signed_by(size_t signer, struct lg_message proposal)
{
	lg_proposal_sign(&proposal.proposal, &rig.verifier.chain_id, &rig.signers[signer]);
	return proposal;
}

/* With prevotes of `valid_view` as its proof. An x spoils the signature of the one before it. */
static inline struct lg_message proposal_again(int32_t view, const struct lg_block *block,
					       int32_t valid_view, const char *signers)
{
	struct lg_message message = { LG_PROPOSAL,
				      .proposal = { HEIGHT, view, valid_view, .block = *block } };
	struct lg_buf *proof = new_storage();

	for (; *signers != '\0'; signers++) {
		if (*signers == 'x') {
			proof->p[proof->len - 2] ^= 1;
			continue;
		}

		struct lg_message prevote =
			ballot((size_t)(*signers - '0'), LG_PREVOTE, valid_view, block);

		lg_put_ballot(proof, &prevote.ballot);
		message.proposal.proof_count++;
	}
	message.proposal.proof = lg_buf_span(proof);
	return signed_by((HEIGHT - 1 + (size_t)view) % rig.validators->count, message);
}

/* Of a new block, in the view of its header. */
static inline struct lg_message proposal(const struct lg_block *block)
{
	return proposal_again(block->header.view, block, LG_NO_VIEW, "");
}

/* Events */

static inline enum lg_verdict hear(struct lg_message message)
{
	struct lg_blob *frame = lg_message_frame(&message);

	message = message_in(frame);

	enum lg_verdict verdict = lg_engine_message(engine, &message, frame, rig.now);

	after_event();
	lg_blob_release(frame);
	return verdict;
}

static inline void prevotes(const char *signers, int32_t view, const struct lg_block *block)
{
	for (; *signers != '\0'; signers++)
		hear(ballot((size_t)(*signers - '0'), LG_PREVOTE, view, block));
}

static inline void precommits(const char *signers, int32_t view, const struct lg_block *block)
{
	for (; *signers != '\0'; signers++)
		hear(ballot((size_t)(*signers - '0'), LG_PRECOMMIT, view, block));
}

static inline void work(void)
{
	lg_engine_work(engine, rig.now);
	after_event();
}

static inline void tick(void)
{
	lg_engine_tick(engine, rig.now);
	after_event();
}

/* Runs the timers on the way, and no ticks. */
static inline void pass(uint64_t ms)
{
	uint64_t end = rig.now.ms + ms;

	do {
		uint64_t next = LG_MIN(lg_engine_deadline(engine), end);

		rig.now.wall_ms += (int64_t)(next - rig.now.ms);
		rig.now.ms = next;
		lg_engine_timeout(engine, rig.now);
		after_event();
	} while (rig.now.ms < end || lg_engine_deadline(engine) <= end);
}

/* Openings that many tests share. Each forgets what was sent. */

static inline void wake_with_work(void)
{
	ledger.has_work = true;
	work();
}

/* The three others precommit nil, and the timer of the precommits runs out. */
static inline void end_view_in_nil(void)
{
	int32_t view = now().view;

	precommits("123", view, NIL);
	pass(lg_timeout_ms(LG_STEP_PRECOMMIT, view));
}

static inline void lock_on(const struct lg_block *block)
{
	hear(proposal(block));
	prevotes("12", block->header.view, block);
	assert_int_equal(now().locked_view, block->header.view);
	forget_sent();
}

/* At rest in view 0, having voted nil twice. */
static inline void come_to_rest(void)
{
	prevotes("123", 0, NIL);
	pass(3000);
	end_view_in_nil();
	assert_false(now().running);
	assert_sent("prevote 0 nil, precommit 0 nil");
	forget_sent();
}
