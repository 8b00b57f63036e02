/*
 * ledger-tx: signs transfers, one or a sheet of them, votes and claims, and writes them as frames.
 * It contacts nobody.
 */
#include <stdlib.h>

#include "base/text.h"
#include "cli/brakes.h"
#include "cli/cli.h"
#include "cli/signing.h"
#include "conf/pay_file.h"
#include "os/clock.h"
#include "wire/packet.h"

static struct lg_address recipient;
static int64_t amount, fee, first_nonce;
static uint64_t copies = 1;

static void write_frame(const struct lg_tx *tx)
{
	lg_put_tx_frame(&cli_stdout_for_frames()->buffer, tx);
	cli_commit();
}

static const struct cli_option payer_options[] = {
	CLI_KEY_OPTION("the sender's key file", CLI_REQUIRED),
	{ "nonce", &cli_i64, &first_nonce, .flags = CLI_REQUIRED,
	  .help = "how many transfers the sender has made (see ledger-ctl nonce)" },
	{ "fee", &cli_fee, &fee, .help = "for each transfer (default: the policy's minimum)" },
	CLI_POLICY_OPTION("take the fee from this policy", 0),
	{ 0 },
};

static struct lg_pay_columns columns;

static int64_t required_fee(void)
{
	return cli_policy() != NULL ? cli_policy()->minimum_fee : 0;
}

static int64_t chosen_fee(void)
{
	const struct lg_policy *policy = cli_policy();

	if (columns.fee != NULL)
		return 0;
	if (!cli_given("fee")) {
		if (policy == NULL)
			cli_usage_error("--fee is needed, since no config or policy tells one");
		return policy->minimum_fee;
	}
	if (policy != NULL && fee < policy->minimum_fee)
		cli_warn("the fee is below the %s that %s asks for",
			 lg_amount_text(policy->minimum_fee).text, cli_shared.policy);
	return fee;
}

/* The first of `count` transfers, with its fee and nonce. Exits if either cannot be had. */
static struct lg_tx first_transfer(uint64_t count)
{
	if (count - 1 > (uint64_t)(INT64_MAX - first_nonce))
		cli_usage_error("--nonce: %" PRIu64 " transfers would pass the last nonce", count);
	return (struct lg_tx){ .kind = LG_TX_TRANSFER,
			       .transfer = { .fee = chosen_fee(), .nonce = first_nonce } };
}

/* Signs and writes a transfer, and moves it on to the next nonce. */
static void sign_next(struct lg_tx *tx, bool say_it)
{
	lg_transfer_sign(&tx->transfer, cli_chain_id(), cli_signer());
	write_frame(tx);
	if (say_it)
		cli_say_signed(tx, cli_chain_id());
	tx->transfer.nonce += tx->transfer.nonce < INT64_MAX;
}

static int transfer(struct cli_words operands)
{
	struct lg_tx tx = first_transfer(copies);

	(void)operands;
	if (amount > INT64_MAX - tx.transfer.fee)
		cli_warn("%s: amount and fee come to more than any account can hold",
			 lg_rule_name(LG_RULE_TRANSFER_OVERFLOW));
	cli_check_recipient(&recipient);
	cli_check_fee(amount, tx.transfer.fee, required_fee());
	cli_settle_doubts("nothing was signed");
	tx.transfer.recipient = recipient;
	tx.transfer.amount = amount;
	for (uint64_t done = 0; done < copies; done++) {
		sign_next(&tx, copies == 1);
		cli_progress("transfers", done, copies);
	}
	if (copies > 1) {
		cli_say("signed %" PRIu64
			" transfers of %s from %s to %s, fee %s each, nonces %" PRId64
			" to %" PRId64,
			copies, lg_amount_text(amount).text, LG_HEX(tx.transfer.sender),
			lg_address_text(&recipient).text, lg_amount_text(tx.transfer.fee).text,
			first_nonce, first_nonce + (int64_t)(copies - 1));
		cli_say("for chain %s", LG_HEX(*cli_chain_id()));
	}
	return CLI_DONE;
}

static const struct cli_option transfer_options[] = {
	{ "to", &cli_address, &recipient, .help = "the recipient", .flags = CLI_REQUIRED },
	{ "amount", &cli_amount, &amount, .help = "what the recipient gets",
	  .flags = CLI_REQUIRED },
	{ "count", &cli_u64, &copies, .help = "sign this many, with rising nonces", .min = 1 },
	{ 0 },
};

static const struct cli_command transfer_command = {
	.name = "transfer",
	.summary = "Signs a payment.",
	.example = "ledger-tx transfer --genesis genesis.json --key alice.key --to $BOB \\\n"
		   "    --amount 1.5 --fee 0.001 --nonce 0 >pay.frames",
	.groups = CLI_GROUPS(transfer_options, payer_options, cli_brake_options),
	.run = transfer,
};

static void say_row(struct lg_log *log, enum lg_level level, const char *text)
{
	(void)log;
	(level == LG_WARN ? cli_warn : cli_say)("%s", text);
}

/* False if amounts and fees together are more than any account can hold. */
static bool add_up(const struct lg_pay_sheet *sheet, int64_t *total, int64_t *fees)
{
	int64_t cost = 0;

	*total = *fees = 0;
	for (const struct lg_payment *row = sheet->rows; row < sheet->rows + sheet->count; row++) {
		if (__builtin_add_overflow(cost, row->amount, &cost) ||
		    __builtin_add_overflow(cost, row->fee, &cost))
			return false;
		*total += row->amount;
		*fees += row->fee;
	}
	return true;
}

static void check_rows(const struct lg_pay_sheet *sheet)
{
	size_t doubts = 0, checked = 0;

	for (; checked < sheet->count && doubts < CLI_MAX_DOUBTS; checked++) {
		const struct lg_payment *row = &sheet->rows[checked];

		doubts += cli_check_recipient(&row->to);
		doubts += cli_check_fee(row->amount, row->fee, required_fee());
		cli_progress("rows", checked, sheet->count);
	}
	if (checked < sheet->count)
		cli_warn("the recipients and fees of the last %zu rows were not checked",
			 sheet->count - checked);
}

static void settle_fees(struct lg_pay_sheet *sheet, int64_t fee_each)
{
	size_t too_cheap = 0;

	if (sheet->unused_fee_column[0] != '\0')
		cli_doubt("the column \"%s\" is not used, and every row pays a fee of %s; "
			  "to use it, give --fee-column",
			  sheet->unused_fee_column, lg_amount_text(fee_each).text);
	for (size_t i = 0; i < sheet->count; i++) {
		if (columns.fee == NULL)
			sheet->rows[i].fee = fee_each;
		else
			too_cheap += sheet->rows[i].fee < required_fee();
	}
	if (too_cheap > 0)
		cli_warn("%zu of the fees are below the %s that %s asks for", too_cheap,
			 lg_amount_text(required_fee()).text, cli_shared.policy);
}

static int pay_all(struct lg_pay_sheet *sheet)
{
	size_t count = sheet->count;
	struct lg_tx tx = first_transfer(count);
	int64_t total, fees;

	settle_fees(sheet, tx.transfer.fee);
	if (!add_up(sheet, &total, &fees))
		cli_die(LG_EINVALID, "amounts and fees come to more than any account can hold");
	check_rows(sheet);
	cli_settle_doubts("nothing was signed");
	for (size_t i = 0; i < count; i++) {
		tx.transfer.recipient = sheet->rows[i].to;
		tx.transfer.amount = sheet->rows[i].amount;
		tx.transfer.fee = sheet->rows[i].fee;
		sign_next(&tx, false);
		cli_progress("transfers", i, count);
	}
	cli_say("signed %zu transfers from %s, nonces %" PRId64 " to %" PRId64, count,
		LG_HEX(tx.transfer.sender), first_nonce, first_nonce + (int64_t)(count - 1));
	cli_say("total %s, and %s in fees: %s in all", lg_amount_text(total).text,
		lg_amount_text(fees).text, lg_amount_text(total + fees).text);
	cli_say("for chain %s", LG_HEX(*cli_chain_id()));
	return CLI_DONE;
}

static int batch(struct cli_words operands)
{
	const char *path = cli_input_paths(operands).items[0];
	struct lg_log log = { say_row, LG_INFO };
	static struct lg_pay_sheet sheet;
	struct lg_error error;

	cli_refuse_together("fee", "fee-column");
	cli_refuse_secret_input(path);
	return lg_pay_file_read(path, &columns, &log, &sheet, &error) ? pay_all(&sheet)
								      : cli_fail(&error);
}

static const struct cli_option column_options[] = {
	{ "to-column", &cli_text, &columns.to, .placeholder = "NAME",
	  .help = "the heading of the recipients, if it is none of the usual ones" },
	{ "amount-column", &cli_text, &columns.amount, .placeholder = "NAME",
	  .help = "the same for the amounts" },
	{ "fee-column", &cli_text, &columns.fee, .placeholder = "NAME",
	  .help = "take each row's fee from this column, in place of --fee" },
	{ 0 },
};

static const struct cli_command batch_command = {
	.name = "batch",
	.summary = "Signs a payment for each row of a CSV file of recipients and amounts.",
	.example =
		"ledger-tx batch --genesis genesis.json --key alice.key --nonce 0 --fee 0.001 \\\n"
		"    --strict pay.csv >pay.frames",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(payer_options, column_options, cli_brake_options),
	.run = batch,
};

static int64_t vote_round;

static const struct cli_option round_options[] = {
	{ "round", &cli_i64, &vote_round, .help = "the round (default: the present one)" },
	{ 0 },
};

/* The rules that can be checked from the genesis alone, since founders never leave. */
static enum lg_rule check_vote(const struct lg_vote *vote, const struct lg_genesis *genesis)
{
	bool adds = vote->action == LG_VOTE_ADD;

	for (size_t i = 0; i < genesis->validator_count; i++)
		if (lg_key_equal(&genesis->validators[i], &vote->candidate))
			return adds ? LG_RULE_VOTE_PRESENT : LG_RULE_VOTE_FOUNDER;
	return adds && !lg_key_is_eligible(&vote->candidate) ? LG_RULE_VOTE_KEY : LG_VALID;
}

static int vote(struct cli_words operands)
{
	const struct lg_genesis *genesis = cli_genesis();
	int64_t now = LG_MAX(lg_clock_now().wall_ms, genesis->time);
	struct lg_tx tx = cli_unsigned_vote();
	struct lg_error error;

	(void)operands;
	if (!lg_rule_holds(check_vote(&tx.vote, genesis), &error))
		return cli_fail(&error);
	tx.vote.round = cli_given("round") ? vote_round : lg_genesis_round(genesis, now);
	lg_vote_sign(&tx.vote, cli_chain_id(), cli_signer());
	write_frame(&tx);
	cli_say_signed(&tx, cli_chain_id());
	return CLI_DONE;
}

static const struct cli_command vote_command = {
	.name = "vote",
	.summary = "Signs a validator's vote to add or remove another.",
	.example =
		"ledger-tx vote --genesis genesis.json --key validator.key --candidate $KEY --add \\\n"
		"    >vote.frames",
	.groups = CLI_GROUPS(cli_vote_options, round_options),
	.run = vote,
};

static int claim(struct cli_words operands)
{
	struct lg_tx tx;

	(void)operands;
	if (!cli_make_claim(cli_chain_id(), &tx))
		return CLI_DONE;
	write_frame(&tx);
	cli_say_signed(&tx, cli_chain_id());
	return CLI_DONE;
}

static const struct cli_command claim_command = {
	.name = "claim",
	.summary = "Moves a legacy address's coins to an account, by its wallet's signature.",
	.example = "ledger-tx claim --genesis genesis.json --address $LEGACY --to $BOB\n"
		   "ledger-tx claim --genesis genesis.json --address $LEGACY --to $BOB \\\n"
		   "    --signature $SIGNATURE >claim.frames",
	.groups = CLI_GROUPS(cli_claim_options, cli_brake_options),
	.run = claim,
};

static const struct cli_option options[] = {
	CLI_GENESIS_OPTION("the chain to sign for", CLI_REQUIRED),
	{ 0 },
};

static const struct cli_command program = {
	.name = "ledger-tx",
	.summary = "Signs transfers, votes and claims offline, and writes them as frames.",
	.example = "ledger-tx transfer --genesis genesis.json --key alice.key --to $BOB \\\n"
		   "    --amount 1.5 --fee 0.001 --nonce 0 | ledger-replay --peer 127.0.0.1:53001",
	.groups = CLI_GROUPS(options),
	.commands = CLI_COMMANDS(&transfer_command, &batch_command, &vote_command, &claim_command),
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
