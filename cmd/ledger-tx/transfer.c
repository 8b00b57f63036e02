#include "base/text.h"
#include "commands.h"

static struct lg_address recipient;
static int64_t amount, fee, first_nonce;
static uint64_t copies = 1;

const struct cli_option tx_payer_options[] = {
	CLI_KEY_OPTION("the sender's key file", CLI_REQUIRED),
	{ "nonce", &cli_i64, &first_nonce, .flags = CLI_REQUIRED,
	  .help = "how many transfers the sender has made (see ledger-ctl nonce)" },
	{ "fee", &cli_fee, &fee, .help = "for each transfer (default: the policy's minimum)" },
	CLI_POLICY_OPTION("take the fee from this policy", 0),
	{ 0 },
};

static int64_t chosen_fee(void)
{
	const struct lg_policy *policy = cli_policy();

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

struct lg_tx tx_first_transfer(uint64_t count)
{
	if (count - 1 > (uint64_t)(INT64_MAX - first_nonce))
		cli_usage_error("--nonce: %" PRIu64 " transfers would pass the last nonce", count);
	return (struct lg_tx){ .kind = LG_TX_TRANSFER,
			       .transfer = { .fee = chosen_fee(), .nonce = first_nonce } };
}

void tx_pay(struct lg_tx *tx, bool say_it)
{
	lg_transfer_sign(&tx->transfer, cli_chain_id(), cli_signer());
	tx_write(tx);
	if (say_it)
		cli_say_signed(tx, cli_chain_id());
	tx->transfer.nonce += tx->transfer.nonce < INT64_MAX;
}

static int run(struct cli_words operands)
{
	struct lg_tx tx = tx_first_transfer(copies);

	(void)operands;
	if (amount > INT64_MAX - tx.transfer.fee)
		cli_warn("%s: amount and fee come to more than any account can hold",
			 lg_rule_name(LG_RULE_TRANSFER_OVERFLOW));
	cli_warn_if_keyless(&recipient);
	tx.transfer.recipient = recipient;
	tx.transfer.amount = amount;
	for (uint64_t done = 0; done < copies; done++) {
		tx_pay(&tx, copies == 1);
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

static const struct cli_option options[] = {
	{ "to", &cli_address, &recipient, .help = "the recipient", .flags = CLI_REQUIRED },
	{ "amount", &cli_amount, &amount, .help = "what the recipient gets",
	  .flags = CLI_REQUIRED },
	{ "count", &cli_u64, &copies, .help = "sign this many, with rising nonces", .min = 1 },
	{ 0 },
};

const struct cli_command tx_transfer = {
	.name = "transfer",
	.summary = "Signs a payment.",
	.example = "ledger-tx transfer --genesis genesis.json --key alice.key --to $BOB \\\n"
		   "    --amount 1.5 --fee 0.001 --nonce 0 >pay.frames",
	.groups = CLI_GROUPS(options, tx_payer_options),
	.run = run,
};
