/*
 * The layouts of the six ledger frames and of the signer's. That of a transaction is also what the
 * API and the tools' sentences are made from, in objects.c.
 */
#include "dump/field.h"
#include "wire/packet.h"
#include "wire/signer_frames.h"

/* clang-format off */
#define I32(name, from, to) { (name), &lg_field_number, .size = 4, (from), (to) }
#define VIEW I32("view", 0, INT32_MAX)
#define REQUEST_ID HEX("requestId", 8)
#define SIZED(layout) { NULL, &lg_field_sized, .fields = (layout) }
#define MESSAGE(kind, layout) \
	LG_FIELDS(SIZED(LG_FIELDS({ NULL, &lg_field_tag, .min = (kind) }, GROUP(layout))))
/* clang-format on */

static void display_hash_of(struct lg_display *display, const char *name, struct lg_span bytes)
{
	struct lg_hash hash = lg_hash_of(bytes);

	lg_display_hex(display, name, LG_SPAN_OF(hash), LG_DERIVED);
}

static void derive_tx_id(struct lg_display *display, const char *name, struct lg_span rest)
{
	display_hash_of(display, name, lg_tx_next(&rest, NULL));
}

static void derive_claimed_address(struct lg_display *display, const char *name,
				   struct lg_span rest)
{
	struct lg_claim claim;

	memcpy(claim.legacy_key, rest.p, sizeof claim.legacy_key);
	struct lg_address address = lg_claim_address(&claim);

	lg_display_text(display, name, lg_span_text(lg_address_text(&address).text), LG_DERIVED);
}

static void derive_block_hash(struct lg_display *display, const char *name, struct lg_span rest)
{
	display_hash_of(display, name, (struct lg_span){ rest.p, LG_HEADER_SIZE });
}

/* For this function and the next, `rest` starts with the certificate: view, count, entries. */
static void derive_endorsements(struct lg_display *display, const char *name, struct lg_span rest)
{
	lg_display_number(display, name, (int64_t)lg_load_be(rest.p + 4, 2), LG_DERIVED);
}

static void derive_signers(struct lg_display *display, const char *name, struct lg_span rest)
{
	const struct lg_endorsement *entries = (const struct lg_endorsement *)(rest.p + 6);
	size_t count = lg_load_be(rest.p + 4, 2);

	if (display->form != LG_DISPLAY_JSON)
		return;
	lg_display_list(display, name, count);
	for (size_t i = 0; i < count; i++)
		lg_display_hex(display, NULL, LG_SPAN_OF(entries[i].signer), LG_DERIVED);
	lg_display_list_end(display);
}

/* `rest` starts with the block's length, which its height follows. */
static void derive_height(struct lg_display *display, const char *name, struct lg_span rest)
{
	lg_display_number(display, name, (int64_t)lg_load_be(rest.p + 4, 8), LG_DERIVED);
}

static const struct lg_field mint[] = {
	{ "recipient", .type = &lg_field_address },
	{ "amount", &lg_field_coins, .min = 1 },
	HEX("reference", sizeof(struct lg_reference)),
	{ 0 },
};

static const struct lg_field vote[] = {
	KEY("voter"),
	KEY("candidate"),
	{ "action", &lg_field_named, .min = LG_VOTE_ADD, LG_VOTE_REMOVE,
	  .names = LG_NAMES("add", "remove") },
	I64("round", 0),
	SIGNATURE,
	{ 0 },
};

static const struct lg_field claim[] = {
	DERIVED("claimedAddress", derive_claimed_address),
	{ "legacyKey", .type = &lg_field_sec1_key },
	KEY("recipient"),
	HEX("signature", LG_LEGACY_SIGNATURE_SIZE),
	{ 0 },
};

static const struct lg_field transfer[] = {
	KEY("sender"),
	{ "recipient", .type = &lg_field_address },
	{ "amount", &lg_field_coins, .min = 1 },
	{ "fee", &lg_field_coins, .min = 0 },
	I64("nonce", 0),
	SIGNATURE,
	{ 0 },
};

const struct lg_field lg_tx_layout[] = {
	DERIVED("id", derive_tx_id),
	{ "kind", &lg_field_choice, .min = LG_TX_MINT, LG_TX_TRANSFER,
	  LG_FIELDS(GROUP(mint), GROUP(vote), GROUP(claim), GROUP(transfer)),
	  LG_NAMES("mint", "vote", "claim", "transfer") },
	{ 0 },
};

static const struct lg_field certificate[] = {
	VIEW,
	OBJECTS("entries", LG_MAX_VALIDATORS, LG_FIELDS(KEY("signer"), SIGNATURE)),
	{ 0 },
};

const struct lg_field lg_block_layout[] = {
	DERIVED("hash", derive_block_hash),
	I64("height", INT64_MIN),
	VIEW,
	HASH("previousHash"),
	I64("time", INT64_MIN),
	HASH("stateRoot"),
	HASH("transactionRoot"),
	{ "lastCommitHash", &lg_field_digest, .size = sizeof(struct lg_hash) },
	KEY("proposer"),
	DERIVED("certifiedBy", derive_signers),
	DERIVED("endorsements", derive_endorsements),
	OBJECT("certificate", certificate),
	{ "lastCommit", &lg_field_digested, .fields = certificate },
	OBJECTS("transactions", LG_BLOCK_MAX_TXS, lg_tx_layout),
	{ 0 },
};

static const struct lg_field sized_block[] = { SIZED(lg_block_layout), { 0 } };

static const struct lg_field ballot[] = {
	I64("height", 1), VIEW, HASH("blockHash"), KEY("validator"), SIGNATURE, { 0 },
};

static const struct lg_field prevote[] = {
	{ NULL, &lg_field_tag, .min = LG_PREVOTE },
	GROUP(ballot),
	{ 0 },
};

static const struct lg_field precommit[] = {
	{ NULL, &lg_field_tag, .min = LG_PRECOMMIT },
	GROUP(ballot),
	{ 0 },
};

static const struct lg_field proposal[] = {
	I64("height", 1),
	VIEW,
	I32("validView", -1, INT32_MAX),
	KEY("sender"),
	SIGNATURE,
	OBJECT("block", sized_block),
	OBJECTS("proof", LG_MAX_VALIDATORS, prevote),
	{ 0 },
};

static const struct lg_field decision[] = {
	DERIVED("height", derive_height),
	OBJECT("block", sized_block),
	{ 0 },
};

static const struct lg_field heartbeat[] = {
	KEY("validator"), I64("height", 0), HASH("tipHash"), I64("time", 0), SIGNATURE, { 0 },
};

static const struct lg_field either_ballot[] = {
	{ NULL, &lg_field_tag, .min = LG_BALLOT },
	{ "step", &lg_field_named, .max = LG_PRECOMMIT, .names = LG_NAMES("prevote", "precommit") },
	GROUP(ballot),
	{ 0 },
};

static const struct lg_field sign_refusal[] = {
	{ "reason", &lg_field_named, .max = LG_REFUSED_LOCKED,
	  .names = LG_NAMES("no-request", "older", "conflict", "locked") },
	I64("height", 0),
	VIEW,
	OBJECTS("ballots", LG_REFUSAL_MAX_BALLOTS, either_ballot),
	{ 0 },
};

static const struct {
	const char *name;
	const struct lg_field *fields;
} layouts[] = {
	{ "prevote", MESSAGE(LG_BALLOT, prevote) },
	{ "precommit", MESSAGE(LG_BALLOT, precommit) },
	{ "proposal", MESSAGE(LG_PROPOSAL, proposal) },
	{ "decision", MESSAGE(LG_DECISION, decision) },
	{ "transaction", LG_FIELDS(SIZED(lg_tx_layout)) },
	{ "heartbeat", heartbeat },
	{ "status", LG_FIELDS(HASH("chainId"), I64("height", 0), HASH("tipHash")) },
	{ "block-request",
	  LG_FIELDS(REQUEST_ID, I64("from", 1), I32("max", 1, LG_BATCH_MAX_BLOCKS)) },
	{ "block-batch",
	  LG_FIELDS(REQUEST_ID,
		    SIZED(LG_FIELDS(OBJECTS("blocks", LG_BATCH_MAX_BLOCKS, sized_block)))) },

	{ "signer-hello", LG_FIELDS(HASH("chainId"), KEY("validator")) },
	{ "sign-ballot", LG_FIELDS(GROUP(either_ballot), I32("validView", -1, INT32_MAX)) },
	{ "sign-proposal",
	  LG_FIELDS({ NULL, &lg_field_tag, .min = LG_PROPOSAL }, GROUP(proposal)) },
	{ "sign-heartbeat", heartbeat },
	{ "signature", LG_FIELDS(SIGNATURE, I64("height", 0), VIEW) },
	{ "sign-refusal", sign_refusal },
};

const struct lg_field *lg_ledger_layout_of(const char *name)
{
	for (size_t i = 0; i < LG_COUNT(layouts); i++)
		if (strcmp(layouts[i].name, name) == 0)
			return layouts[i].fields;
	return NULL;
}
