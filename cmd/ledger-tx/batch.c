#include <stdlib.h>

#include "base/text.h"
#include "commands.h"
#include "conf/pay_file.h"

#define MOST_WARNINGS 20

static void say_row(struct lg_log *log, enum lg_level level, const char *text)
{
	(void)log;
	(level == LG_ERROR ? cli_say : cli_warn)("%s", text);
}

/* False if amounts and fees together are more than any account can hold. */
static bool add_up(const struct lg_payment *payments, size_t count, int64_t fee, int64_t *total)
{
	int64_t cost = 0;

	*total = 0;
	for (size_t i = 0; i < count; i++) {
		if (__builtin_add_overflow(cost, payments[i].amount, &cost) ||
		    __builtin_add_overflow(cost, fee, &cost))
			return false;
		*total += payments[i].amount;
	}
	return true;
}

static void check_recipients(const struct lg_payment *payments, size_t count)
{
	size_t warnings = 0, checked = 0;

	for (; checked < count && warnings < MOST_WARNINGS; checked++) {
		warnings += cli_warn_if_keyless(&payments[checked].to);
		cli_progress("recipients", checked, count);
	}
	if (checked < count)
		cli_warn("the recipients of the last %zu rows were not checked", count - checked);
}

static int pay_all(const struct lg_payment *payments, size_t count)
{
	struct lg_tx tx = tx_first_transfer(count);
	int64_t first_nonce = tx.transfer.nonce, total;

	if (!add_up(payments, count, tx.transfer.fee, &total)) {
		cli_say("amounts and fees come to more than any account can hold");
		return CLI_REFUSED;
	}
	check_recipients(payments, count);
	for (size_t i = 0; i < count; i++) {
		tx.transfer.recipient = payments[i].to;
		tx.transfer.amount = payments[i].amount;
		tx_pay(&tx, false);
		cli_progress("transfers", i, count);
	}
	int64_t fees = tx.transfer.fee * (int64_t)count;

	cli_say("signed %zu transfers from %s, nonces %" PRId64 " to %" PRId64, count,
		LG_HEX(tx.transfer.sender), first_nonce, first_nonce + (int64_t)(count - 1));
	cli_say("total %s, and %s in fees: %s in all", lg_amount_text(total).text,
		lg_amount_text(fees).text, lg_amount_text(total + fees).text);
	cli_say("for chain %s", LG_HEX(*cli_chain_id()));
	return CLI_DONE;
}

static int run(struct cli_words operands)
{
	struct lg_log log = { say_row, LG_WARN };
	struct lg_error error;
	size_t count;
	struct lg_payment *payments =
		lg_pay_file_read(cli_input_paths(operands).items[0], &log, &count, &error);
	int status = payments != NULL ? pay_all(payments, count) : cli_fail(&error);

	free(payments);
	return status;
}

const struct cli_command tx_batch = {
	.name = "batch",
	.summary = "Signs a payment for each row of a CSV file with the columns to and amount.",
	.example =
		"ledger-tx batch --genesis genesis.json --key alice.key --nonce 0 --fee 0.001 \\\n"
		"    pay.csv >pay.frames",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(tx_payer_options),
	.run = run,
};
