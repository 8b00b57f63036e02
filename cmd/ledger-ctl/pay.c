/*
 * The commands that sign a transaction and send it: transfer, bump, cancel, vote and claim. They
 * sign here, so that no key reaches the node.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/brakes.h"
#include "cli/signing.h"
#include "ledger-ctl/advice.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/delivery.h"
#include "ledger-ctl/print.h"
#include "os/clock.h"

/* A vote, claim or bump has done its job whenever it was committed. */
#define REPEATABLE 0
#define MAX_NONCE_TRIES 100

static struct lg_hash chain_id;
static struct lg_address recipient;
static int64_t amount, fee, nonce;

static const struct cli_option chain_options[] = {
	{ "chain", &cli_hash, &chain_id, .placeholder = "ID",
	  .help = "sign only for this chain; needed unless the node is on this machine" },
	CLI_GENESIS_OPTION("the same, by the chain's genesis", 0),
	{ 0 },
};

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

/* Ends the program if there is no verdict. The caller releases the answer. */
static struct answer post_signed(const struct lg_tx *tx)
{
	struct submission submission = submission_of(tx);
	struct answer answer;
	struct lg_error error;

	cli_say_signed(tx, &chain_id);
	if (post_submissions(&submission, 1, false, &answer, &error))
		return answer;
	cli_fail(&error);
	refuse("it may have been taken: look up its id before signing another");
}

/* `signed_ms` is when a new payment was signed, or else REPEATABLE. */
static int take_verdict(const struct lg_tx *tx, struct answer answer, int64_t signed_ms)
{
	struct submission submission = submission_of(tx);
	bool accepted = answer.status != HTTP_CONFLICT;

	if (!accepted || !delivery.waits)
		print_object(answer.json);
	if (!accepted)
		cli_say("refused: %s", text_of(answer.json, "reason"));
	json_decref(answer.json);
	if (!accepted)
		return CLI_REFUSED;

	int status = delivery.waits ? wait_for_block(&submission, signed_ms) : CLI_DONE;

	/* The advice that goes with a full disk, to try again, would pay twice. */
	if (status != CLI_DONE || (status = cli_finish(CLI_DONE)) != CLI_REFUSED)
		return status;
	cli_say("the node has taken the transaction all the same, so do not sign it again");
	return status;
}

static int send_signed(const struct lg_tx *tx)
{
	return take_verdict(tx, post_signed(tx), REPEATABLE);
}

/* The node is asked only if its own minimum could excuse the fee. */
static void check_fee(const json_t *info, int64_t paid)
{
	if (cli_fee_is_excessive(paid, fee, coins_of(info, "minimumFee")))
		cli_check_fee(paid, fee, try_required_fee());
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
	.example = "ledger-tx batch --key alice.key --nonce \"$(ledger-ctl nonce $ALICE)\" \\\n"
		   "    --fee 0.001 pay.csv >pay.frames",
	ONE_OPERAND("ACCOUNT"),
	.groups = CLI_GROUPS(timeout_options),
	.run = show_nonce,
};

/* Commands that use one key file take turns from choosing a nonce until the node has it. */
static int lock_key_file(void)
{
	int file = open(cli_shared.key, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (file >= 0)
		flock(file, LOCK_EX);
	return file;
}

/*
 * If another command has taken the nonce meanwhile, this signs again with the next. Only a node on
 * this machine is believed in that: one that lied could have the payment made many times.
 */
static struct answer post_with_free_nonce(struct lg_tx *tx, const struct lg_signer *signer)
{
	int lock = lock_key_file();
	struct answer answer = { 0 };

	delivery.spares_waiting = true;
	nonce = next_nonce(LG_HEX(signer->key));
	for (int tries = 1;; tries++) {
		tx->transfer.nonce = nonce;
		lg_transfer_sign(&tx->transfer, &chain_id, signer);
		answer = post_signed(tx);
		if (answer.status != HTTP_CONFLICT || !lg_http_is_loopback(node_http()) ||
		    tries == MAX_NONCE_TRIES ||
		    (nonce = next_nonce(LG_HEX(signer->key))) <= tx->transfer.nonce)
			break;
		cli_say("another transfer has taken that nonce, so this one takes the next");
		json_decref(answer.json);
	}
	if (lock >= 0)
		close(lock);
	return answer;
}

static int transfer(struct cli_words operands)
{
	const struct lg_signer *signer = cli_signer();
	const json_t *info = get_trusted_info();
	struct lg_tx tx = { .kind = LG_TX_TRANSFER };

	(void)operands;
	if (!cli_given("nonce") || delivery.waits)
		catch_up("nothing was signed");
	if (cli_given("fee"))
		check_fee(info, amount);
	else
		fee = default_fee(ask_fees(info), amount);
	if (amount > INT64_MAX - fee)
		cli_usage_error("%s: amount and fee come to more than any account can hold",
				lg_rule_name(LG_RULE_TRANSFER_OVERFLOW));
	if (!cli_check_recipient(&recipient))
		point_out_if_new(&recipient);
	cli_settle_doubts("nothing was signed");
	tx.transfer = (struct lg_transfer){
		.recipient = recipient, .amount = amount, .fee = fee, .nonce = nonce
	};

	int64_t signed_ms = lg_clock_now().wall_ms;

	if (!cli_given("nonce"))
		return take_verdict(&tx, post_with_free_nonce(&tx, signer), signed_ms);
	lg_transfer_sign(&tx.transfer, &chain_id, signer);
	return take_verdict(&tx, post_signed(&tx), signed_ms);
}

static const struct cli_option transfer_options[] = {
	CLI_KEY_OPTION("the sender's key file", CLI_REQUIRED),
	{ "to", &cli_address, &recipient, .flags = CLI_REQUIRED, .help = "the recipient" },
	{ "amount", &cli_amount, &amount, .flags = CLI_REQUIRED,
	  .help = "what the recipient gets" },
	{ "fee", &cli_fee, &fee, .help = "default: the least that the node and its peers take" },
	{ "nonce", &cli_i64, &nonce,
	  .help = "default: the first that is neither used nor waiting" },
	{ 0 },
};

const struct cli_command ctl_transfer = {
	.name = "transfer",
	.summary = "Signs and sends a payment.",
	.example = "ledger-ctl transfer --key alice.key --to $BOB --amount 1.5 --strict --wait",
	.groups = CLI_GROUPS(transfer_options, cli_brake_options, chain_options, block_options,
			     timeout_options),
	.run = transfer,
};

/* The signer's transfer of that id. *said is what the node says of it. */
static struct lg_tx get_own_transfer(const char *id_text, const json_t **said)
{
	const struct lg_signer *signer = cli_signer();
	struct lg_hash id = id_operand(id_text);
	const json_t *old = *said = get("/ledger/transaction/%s", LG_HEX(id));
	struct lg_tx tx = { LG_TX_TRANSFER, .transfer = { .amount = coins_of(old, "amount"),
							  .fee = coins_of(old, "fee"),
							  .nonce = number_of(old, "nonce") } };

	if (!has_text(old, "sender", LG_HEX(signer->key)))
		refuse("it is not a transfer from the account of %s", cli_shared.key);

	/* Signing the old one again gives its id only if the node has described it truly. */
	bool has_recipient = lg_address_parse(text_of(old, "recipient"), &tx.transfer.recipient);

	if (has_recipient)
		lg_transfer_sign(&tx.transfer, &chain_id, signer);
	if (!has_recipient || memcmp(lg_tx_id(&tx).bytes, id.bytes, sizeof id) != 0)
		refuse("what the node says of the transfer does not match its id");
	return tx;
}

static int bump(struct cli_words operands)
{
	const struct lg_signer *signer = cli_signer();

	id_operand(operands.items[0]);

	const json_t *info = get_trusted_info(), *old;
	struct lg_tx tx = get_own_transfer(operands.items[0], &old);

	if (has_text(old, "status", "committed"))
		refuse("it is committed, at height %" PRId64, number_of(old, "height"));
	if (fee <= tx.transfer.fee)
		refuse("--fee must be above its present %s", lg_amount_text(tx.transfer.fee).text);
	cli_check_recipient(&tx.transfer.recipient);
	check_fee(info, tx.transfer.amount);
	cli_settle_doubts("nothing was signed");
	tx.transfer.fee = fee;
	lg_transfer_sign(&tx.transfer, &chain_id, signer);
	return send_signed(&tx);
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
	.groups = CLI_GROUPS(bump_options, cli_brake_options, chain_options, block_options,
			     timeout_options),
	.run = bump,
};

/* A transfer cannot be of nothing, so a cancellation pays its sender the smallest unit. */
static bool is_cancellation(const json_t *transfer)
{
	return coins_of(transfer, "amount") == 1 &&
	       has_text(transfer, "recipient", text_of(transfer, "sender"));
}

/* What holds the nonce, in a block or in the pool, or NULL. */
static json_t *get_holder(const struct lg_key *sender)
{
	const json_t *page = get("/ledger/account/%s/transfers?from=%" PRId64 "&limit=1",
				 LG_HEX(*sender), nonce);
	json_t *first = json_array_get(json_object_get(page, "transactions"), 0);

	return first != NULL && number_of(first, "nonce") == nonce ? first : NULL;
}

static int report_winner(const json_t *holder)
{
	print_transaction(holder);
	cli_flush();
	cli_say(is_cancellation(holder)
			? "the cancellation was committed, so nonce %" PRId64 " pays nobody"
			: "too late: the payment with nonce %" PRId64 " was committed",
		nonce);
	return is_cancellation(holder) ? CLI_DONE : CLI_REFUSED;
}

static void choose_cancellation_fee(const json_t *info, const json_t *holder)
{
	/* With no payment to compare a fee with, only the brake's fixed limit applies. */
	int64_t stake =
		holder == NULL || is_cancellation(holder) ? INT64_MAX : coins_of(holder, "amount");
	int64_t to_outbid = coins_of(holder, "fee");

	/* A waiting cancellation is signed again as it is, so that the command can be repeated. */
	to_outbid += holder != NULL && !is_cancellation(holder) && to_outbid < INT64_MAX;
	if (!cli_given("fee")) {
		fee = default_fee(ask_fees(info), stake);
		fee = LG_MAX(fee, to_outbid);
	} else if (fee < to_outbid) {
		refuse("--fee must be above its present %s", text_of(holder, "fee"));
	}
	if (fee > to_outbid)
		check_fee(info, stake);
	cli_settle_doubts("nothing was signed");
}

static int cancel(struct cli_words operands)
{
	const struct lg_signer *signer = cli_signer();
	struct lg_error error;

	if ((operands.count == 1) == cli_given("nonce"))
		cli_usage_error("give the transfer's id, or else --nonce");

	const json_t *info = get_trusted_info(), *holder;

	if (operands.count == 1)
		nonce = get_own_transfer(operands.items[0], &holder).transfer.nonce;
	holder = get_holder(&signer->key);
	if (has_text(holder, "status", "committed"))
		return report_winner(holder);
	choose_cancellation_fee(info, holder);

	struct lg_tx tx = { LG_TX_TRANSFER,
			    .transfer = { .recipient = lg_account_address(&signer->key),
					  .amount = 1,
					  .fee = fee,
					  .nonce = nonce } };

	lg_transfer_sign(&tx.transfer, &chain_id, signer);
	cli_say_signed(&tx, &chain_id);

	struct submission submission = submission_of(&tx);

	delivery.waits = true;

	bool delivered = deliver(&submission, 1, &error);

	if (submission.height > 0 && (holder = get_holder(&signer->key)) != NULL)
		return report_winner(holder);
	print_submission(&submission);
	if (!delivered)
		cli_fail(&error);
	refuse("neither is committed yet, so the payment may still be made; run this again");
}

static const struct cli_option cancel_options[] = {
	CLI_KEY_OPTION("the sender's key file", CLI_REQUIRED),
	{ "nonce", &cli_i64, &nonce,
	  .help = "in place of an id; it may also be one that is missing" },
	{ "fee", &cli_fee, &fee, .help = "default: just enough to replace the transfer" },
	{ 0 },
};

const struct cli_command ctl_cancel = {
	.name = "cancel",
	.summary =
		"Uses up the nonce of a waiting transfer, and says which of the two was committed.",
	.example = "ledger-ctl cancel $ID --key alice.key",
	.operands = "[ID]",
	.max_operands = 1,
	.groups = CLI_GROUPS(cancel_options, cli_brake_options, chain_options, timeout_options),
	.run = cancel,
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
	return send_signed(&tx);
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
	return cli_make_claim(&chain_id, &tx) ? send_signed(&tx) : CLI_DONE;
}

const struct cli_command ctl_claim = {
	.name = "claim",
	.summary = "Claims the coins of a legacy address.",
	.example = "ledger-ctl claim --address $LEGACY --to $ALICE",
	.groups = CLI_GROUPS(cli_claim_options, cli_brake_options, chain_options, block_options,
			     timeout_options),
	.run = claim,
};
