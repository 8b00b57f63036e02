/*
 * The commands that send transactions. transfer, bump, vote and claim sign here, so that no key
 * reaches the node. submit sends frames that were signed elsewhere.
 */
#include <stdarg.h>

#include "base/text.h"
#include "chain/policy.h"
#include "cli/signing.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/delivery.h"
#include "ledger-ctl/print.h"
#include "os/clock.h"
#include "os/signals.h"
#include "wire/packet.h"

/* A vote, claim or bump has done its job whenever it was committed. */
#define REPEATABLE 0

static struct lg_hash chain_id;
static struct lg_address recipient;
static int64_t amount, fee, nonce;

static const struct cli_option chain_options[] = {
	{ "chain", &cli_hash, &chain_id, .placeholder = "ID",
	  .help = "sign only for this chain; needed unless the node is on this machine" },
	CLI_GENESIS_OPTION("the same, by the chain's genesis", 0),
	{ 0 },
};

LG_PRINTF(1) static _Noreturn void refuse(const char *format, ...)
{
	struct lg_error error = { .code = LG_EINVALID };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error.text, sizeof error.text, format, arguments);
	va_end(arguments);
	cli_exit(&error);
}

/* Sets chain_id. A distant node is not believed about which chain we are signing for. */
static const json_t *get_trusted_info(void)
{
	const struct lg_hash *expected = cli_given("chain") ? &chain_id : cli_chain_id();
	const json_t *info = get("/ledger");
	struct lg_hash theirs;

	if (expected == NULL && !lg_http_is_loopback(node_http()))
		cli_usage_error(
			"--chain or --genesis is needed, as the node is on another machine");
	if (!lg_hex_parse(lg_span_text(text_of(info, "chainId")), &theirs, sizeof theirs))
		refuse("the node runs no ledger; nothing was signed");
	if (expected != NULL && !lg_hash_equal(expected, &theirs))
		refuse("the node is on chain %s, and not on %s; nothing was signed", LG_HEX(theirs),
		       LG_HEX(*expected));
	chain_id = theirs;
	return info;
}

/*
 * Two equal payments with one nonce have one id. So if the node was behind without knowing it, the
 * block that it finds holds an earlier payment, and only the block's time tells the two apart.
 */
static void reject_older_block(struct submission *submission, int64_t signed_ms)
{
	if (!was_made_before(submission, signed_ms))
		return;
	snprintf(submission->reason, sizeof submission->reason,
		 "an equal payment has its nonce in block %" PRId64 ", dated %" PRId64
		 " s before this was signed; unless a clock is wrong, this one was not made",
		 submission->height, (signed_ms - LG_MAX(submission->time, 0)) / 1000);
	submission->status = STATUS_UNKNOWN;
	submission->height = 0;
}

static int wait_for_block(struct submission *submission, int64_t signed_ms)
{
	struct lg_error error;
	bool delivered = deliver(submission, 1, &error);

	if (signed_ms != REPEATABLE)
		reject_older_block(submission, signed_ms);
	print_submission(submission);
	if (!delivered)
		return cli_fail(&error);
	return is_made_or_waiting(submission) ? CLI_DONE : CLI_REFUSED;
}

/* `signed_ms` is when a new payment was signed, or else REPEATABLE. */
static int send_signed(const struct lg_tx *tx, int64_t signed_ms)
{
	struct submission submission = submission_of(tx);
	struct answer answer;
	struct lg_error error;

	cli_say_signed(tx, &chain_id);
	if (!post_submissions(&submission, 1, false, &answer, &error)) {
		cli_fail(&error);
		cli_say("it may have been taken: look up its id before signing another");
		return CLI_REFUSED;
	}

	bool accepted = answer.status != HTTP_CONFLICT;

	if (!accepted || !delivery.waits)
		print_object(answer.json);
	if (!accepted)
		cli_say("refused: %s", text_of(answer.json, "reason"));
	json_decref(answer.json);
	if (!accepted)
		return CLI_REFUSED;
	return delivery.waits ? wait_for_block(&submission, signed_ms) : CLI_DONE;
}

static int64_t default_fee(const json_t *info)
{
	int64_t minimum = coins_of(info, "minimumFee");
	int64_t floor = coins_of(get("/ledger/pool?limit=1"), "relayFloor");
	int64_t asked = LG_MAX(minimum, floor);

	if (asked > LG_POLICY_MAX_FEE)
		refuse("the node asks for a fee of %s; to pay that much, give it as --fee",
		       lg_amount_text(asked).text);
	return asked;
}

static void catch_up(const char *consequence)
{
	struct lg_error error;

	if (!wait_until_caught_up(&error))
		refuse("%s; %s (see ledger-ctl why)", error.text, consequence);
}

/* Only for a node that has caught up. */
static int64_t next_nonce(const char *account)
{
	return number_of(get("/ledger/account/%s/transfers?from=%" PRId64, account, INT64_MAX),
			 "nextNonce");
}

static int show_nonce(struct cli_words operands)
{
	struct lg_address_text account = address_operand(operands.items[0]);

	catch_up("its nonces cannot be trusted");
	cli_print(as_json ? "{\"nextNonce\":%" PRId64 "}\n" : "%" PRId64 "\n",
		  next_nonce(account.text));
	return CLI_DONE;
}

const struct cli_command ctl_nonce = {
	.name = "nonce",
	.summary = "Prints an account's next free nonce, once the node has caught up.",
	.example = "ledger-tx batch --key alice.key --nonce \"$(ledger-ctl nonce $ALICE)\" pay.csv",
	ONE_OPERAND("ACCOUNT"),
	.groups = CLI_GROUPS(timeout_options),
	.run = show_nonce,
};

static int transfer(struct cli_words operands)
{
	const struct lg_signer *signer = cli_signer();
	const json_t *info = get_trusted_info();
	struct lg_tx tx = { .kind = LG_TX_TRANSFER };

	(void)operands;
	if (!cli_given("nonce") || delivery.waits)
		catch_up("nothing was signed");
	if (!cli_given("fee"))
		fee = default_fee(info);
	if (!cli_given("nonce"))
		nonce = next_nonce(LG_HEX(signer->key));
	if (amount > INT64_MAX - fee)
		cli_usage_error("%s: amount and fee come to more than any account can hold",
				lg_rule_name(LG_RULE_TRANSFER_OVERFLOW));
	cli_warn_if_keyless(&recipient);
	tx.transfer = (struct lg_transfer){
		.recipient = recipient, .amount = amount, .fee = fee, .nonce = nonce
	};
	lg_transfer_sign(&tx.transfer, &chain_id, signer);
	return send_signed(&tx, lg_clock_now().wall_ms);
}

static const struct cli_option transfer_options[] = {
	CLI_KEY_OPTION("the sender's key file", CLI_REQUIRED),
	{ "to", &cli_address, &recipient, .flags = CLI_REQUIRED, .help = "the recipient" },
	{ "amount", &cli_amount, &amount, .flags = CLI_REQUIRED,
	  .help = "what the recipient gets" },
	{ "fee", &cli_fee, &fee, .help = "default: the least that the node takes, up to 1 coin" },
	{ "nonce", &cli_i64, &nonce,
	  .help = "default: the first that is neither used nor waiting" },
	{ 0 },
};

const struct cli_command ctl_transfer = {
	.name = "transfer",
	.summary = "Signs and sends a payment.",
	.example = "ledger-ctl transfer --key alice.key --to $BOB --amount 1.5 --wait",
	.groups = CLI_GROUPS(transfer_options, chain_options, block_options, timeout_options),
	.run = transfer,
};

static int bump(struct cli_words operands)
{
	const struct lg_signer *signer = cli_signer();
	struct lg_hash id = id_operand(operands.items[0]);

	get_trusted_info();

	const json_t *old = get("/ledger/transaction/%s", LG_HEX(id));
	struct lg_tx tx = { LG_TX_TRANSFER, .transfer = { .amount = coins_of(old, "amount"),
							  .fee = coins_of(old, "fee"),
							  .nonce = number_of(old, "nonce") } };

	if (has_text(old, "status", "committed"))
		refuse("it is committed, at height %" PRId64, number_of(old, "height"));
	if (!has_text(old, "sender", LG_HEX(signer->key)))
		refuse("it is not a transfer from the account of %s", cli_shared.key);
	if (fee <= tx.transfer.fee)
		refuse("--fee must be above its present %s", lg_amount_text(tx.transfer.fee).text);

	/* Signing the old one again gives its id only if the node has described it truly. */
	bool has_recipient = lg_address_parse(text_of(old, "recipient"), &tx.transfer.recipient);

	if (has_recipient)
		lg_transfer_sign(&tx.transfer, &chain_id, signer);
	if (!has_recipient || memcmp(lg_tx_id(&tx).bytes, id.bytes, sizeof id) != 0)
		refuse("what the node says of the transfer does not match its id");
	tx.transfer.fee = fee;
	lg_transfer_sign(&tx.transfer, &chain_id, signer);
	return send_signed(&tx, REPEATABLE);
}

static const struct cli_option bump_options[] = {
	CLI_KEY_OPTION("the sender's key file", CLI_REQUIRED),
	{ "fee", &cli_amount, &fee, .flags = CLI_REQUIRED, .help = "the new fee" },
	{ 0 },
};

const struct cli_command ctl_bump = {
	.name = "bump",
	.summary = "Replaces a waiting transfer by the same payment with a higher fee.",
	.example = "ledger-ctl bump $ID --key alice.key --fee 0.01",
	ONE_OPERAND("ID"),
	.groups = CLI_GROUPS(bump_options, chain_options, block_options, timeout_options),
	.run = bump,
};

static bool is_validator(const json_t *info, const struct lg_key *key)
{
	const json_t *validators = json_object_get(info, "validators");

	for (size_t i = 0; i < json_array_size(validators); i++) {
		const char *listed = json_string_value(json_array_get(validators, i));

		if (listed != NULL && strcmp(listed, LG_HEX(*key)) == 0)
			return true;
	}
	return false;
}

static int vote(struct cli_words operands)
{
	struct lg_tx tx = cli_unsigned_vote();
	bool adds = tx.vote.action == LG_VOTE_ADD;
	const struct lg_signer *signer = cli_signer();
	const json_t *info = get_trusted_info();

	(void)operands;
	tx.vote.round = number_of(info, "round");
	if (!is_validator(info, &signer->key))
		refuse("%s: %s is not a validator's key", lg_rule_name(LG_RULE_VOTE_VOTER),
		       cli_shared.key);
	if (is_validator(info, &tx.vote.candidate) == adds)
		refuse("%s: the vote would change nothing, as the candidate is %s",
		       lg_rule_name(adds ? LG_RULE_VOTE_PRESENT : LG_RULE_VOTE_ABSENT),
		       adds ? "a validator already" : "no validator");
	lg_vote_sign(&tx.vote, &chain_id, signer);
	return send_signed(&tx, REPEATABLE);
}

const struct cli_command ctl_vote = {
	.name = "vote",
	.summary = "Signs and sends a validator's vote, for the present round.",
	.example = "ledger-ctl vote --key validator.key --candidate $KEY --add",
	.groups = CLI_GROUPS(cli_vote_options, chain_options, block_options, timeout_options),
	.run = vote,
};

static int claim(struct cli_words operands)
{
	struct lg_tx tx;

	(void)operands;
	get_trusted_info();
	return cli_make_claim(&chain_id, &tx) ? send_signed(&tx, REPEATABLE) : CLI_DONE;
}

const struct cli_command ctl_claim = {
	.name = "claim",
	.summary = "Claims the coins of a legacy address.",
	.example = "ledger-ctl claim --address $LEGACY --to $ALICE",
	.groups = CLI_GROUPS(cli_claim_options, chain_options, block_options, timeout_options),
	.run = claim,
};

/* How many transactions are held at a time, however long the input is. */
#define WINDOW 1000

static bool as_package, dry_run;

static const struct cli_option submit_options[] = {
	{ "package", &cli_flag, &as_package,
	  .help = "send them as one package, in which a child's fee pays for its parents" },
	{ "dry-run", &cli_flag, &dry_run, .help = "say how each stands, and send nothing" },
	{ 0 },
};

struct batch {
	struct submission window[WINDOW];
	size_t count;
	uint64_t by_status[STATUSES], unpaid, other_frames;
	int64_t start_ms;
	uint64_t older;	 /* committed before this run began */
	bool has_failed; /* the rest is then only listed */
	struct lg_error failure;
};

/* A refusal is no failure yet: on a second run the members are already waiting or committed. */
static bool send_package(struct batch *batch)
{
	struct answer answer;

	if (!post_submissions(batch->window, batch->count, true, &answer, &batch->failure))
		return false;
	if (answer.status == HTTP_CONFLICT) {
		delivery.sends = false;
		for (size_t i = 0; i < batch->count; i++)
			snprintf(batch->window[i].reason, sizeof batch->window[i].reason,
				 "the package was refused: %s", text_of(answer.json, "reason"));
	}
	json_decref(answer.json);
	return true;
}

static void deliver_window(void *context)
{
	struct batch *batch = context;

	if (batch->count > 0 && !batch->has_failed)
		batch->has_failed = (as_package && delivery.sends && !send_package(batch)) ||
				    !deliver(batch->window, batch->count, &batch->failure);
	for (size_t i = 0; i < batch->count; i++) {
		print_submission(&batch->window[i]);
		batch->by_status[batch->window[i].status]++;
		batch->older += was_made_before(&batch->window[i], batch->start_ms);
		batch->unpaid += !is_made_or_waiting(&batch->window[i]);
	}
	batch->count = 0;
	cli_flush();
}

static bool take_frame(struct batch *batch, const struct lg_input_item *item,
		       struct lg_error *error)
{
	struct lg_packet packet;

	if (item->frame.type != LG_FRAME_TRANSACTION) {
		batch->other_frames += item->first && item->frame.type != LG_FRAME_MARK;
		return true;
	}
	if (!lg_rule_holds(lg_packet_decode(&item->frame, &packet), error))
		return false;
	if (as_package && batch->count == LG_PACKAGE_MAX_TXS)
		return lg_fail(error, LG_EINVALID, "a package has at most %d transfers",
			       LG_PACKAGE_MAX_TXS);
	batch->window[batch->count++] = submission_of(&packet.tx);
	if (batch->count == WINDOW)
		deliver_window(batch);
	return true;
}

static bool read_all(struct batch *batch, struct lg_input *input, struct lg_error *error)
{
	struct lg_input_item item;
	enum lg_input_result result;

	if (!as_package)
		lg_input_before_wait(input, deliver_window, batch);
	while ((result = lg_input_next(input, &item, error)) == LG_INPUT_ITEM) {
		if (!take_frame(batch, &item, error)) {
			lg_input_locate(input, error);
			return false;
		}
	}
	return result == LG_INPUT_END;
}

static void summarise(const struct batch *batch)
{
	struct lg_buf line = { 0 };

	for (enum status status = STATUSES; status-- > 0;)
		if (batch->by_status[status] > 0)
			lg_put_format(&line, "%s%" PRIu64 " %s", line.len > 0 ? ", " : "",
				      batch->by_status[status],
				      status == STATUS_TO_SEND ? "still to send"
							       : status_name(status));
	cli_say("%s", line.len > 0 ? lg_buf_text(&line) : "the input holds no transaction");
	if (batch->older > 0)
		cli_say("%" PRIu64
			" were committed more than a minute before this run; if they were "
			"meant as new payments, their nonces were used and they were not made",
			batch->older);
	if (batch->other_frames > 0)
		cli_say("left out %" PRIu64 " frames that are not transactions",
			batch->other_frames);
	if (batch->has_failed || batch->by_status[STATUS_TO_SEND] > 0)
		cli_say("submit the same frames again to go on; signing them anew could pay twice");
	lg_buf_free(&line);
}

static int submit(struct cli_words operands)
{
	static struct batch batch;
	struct lg_input *input = cli_open_input(cli_input_paths(operands).items[0]);
	struct lg_error error;

	cli_refuse_together("dry-run", "wait");
	delivery.sends = !dry_run;
	batch.start_ms = lg_clock_now().wall_ms;
	if (lg_input_is_file(input))
		lg_signals_catch();

	bool was_whole = read_all(&batch, input, &error);

	lg_input_free(input);
	if (!was_whole && as_package)
		return cli_fail(&error);
	deliver_window(&batch);
	if (batch.has_failed)
		cli_fail(&batch.failure);
	summarise(&batch);
	if (!was_whole)
		return cli_fail(&error);
	if (batch.has_failed)
		return batch.failure.code == LG_ECONFIG ? CLI_USAGE : CLI_REFUSED;
	return batch.unpaid > 0 ? CLI_REFUSED : CLI_DONE;
}

const struct cli_command ctl_submit = {
	.name = "submit",
	.summary = "Sends signed transactions, and says how each stands. It is safe to repeat.",
	.example = "ledger-ctl submit --wait pay.frames",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(submit_options, block_options, timeout_options),
	.run = submit,
};
