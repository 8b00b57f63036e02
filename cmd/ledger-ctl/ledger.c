/* The commands that read the ledger. */
#include "base/text.h"
#include "conf/receipt_file.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/delivery.h"
#include "ledger-ctl/print.h"
#include "wire/packet.h"

static int show_info(struct cli_words operands)
{
	(void)operands;
	print_object(get("/ledger"));
	return CLI_DONE;
}

const struct cli_command ctl_info = {
	.name = "info",
	.summary = "Shows the node's chain, tip and validators.",
	.example = "ledger-ctl info",
	.run = show_info,
};

static int64_t past_height;

static const struct cli_option balance_options[] = {
	{ "height", &cli_i64, &past_height, .placeholder = "H",
	  .help = "as it was after this block" },
	{ 0 },
};

static int show_balance(struct cli_words operands)
{
	struct lg_address_text address = address_operand(operands.items[0]);

	if (!cli_given("height")) {
		print_object(get("/ledger/account/%s?height=tip", address.text));
		warn_if_maybe_behind("balance and nonce may be out of date");
		return CLI_DONE;
	}
	json_t *account = get("/ledger/account/%s?height=%" PRId64, address.text, past_height);

	if (json_object_get(account, "height") == NULL)
		refuse("the node gives only present balances; it needs release 0.2.0 or later");
	print_object(account);
	return CLI_DONE;
}

const struct cli_command ctl_balance = {
	.name = "balance",
	.summary = "Shows an account or a legacy address.",
	.example = "ledger-ctl balance \"$(ledger-keygen --show alice.key)\"",
	ONE_OPERAND("ADDRESS"),
	.groups = CLI_GROUPS(balance_options),
	.run = show_balance,
};

static int show_block(struct cli_words operands)
{
	struct lg_error error;
	uint64_t height;

	if (!lg_typed_number(operands.items[0], 0, INT64_MAX, &height, &error))
		cli_usage_error("height %s: %s", operands.items[0], error.text);
	print_object(get("/ledger/block/%" PRIu64, height));
	return CLI_DONE;
}

const struct cli_command ctl_block = {
	.name = "block",
	.summary = "Shows a block.",
	.example = "ledger-ctl block 1",
	ONE_OPERAND("HEIGHT"),
	.run = show_block,
};

static int show_tx(struct cli_words operands)
{
	struct lg_hash id = id_operand(operands.items[0]);

	print_object(get("/ledger/transaction/%s", LG_HEX(id)));
	return CLI_DONE;
}

const struct cli_command ctl_tx = {
	.name = "tx",
	.summary = "Shows a transaction, and what became of it.",
	.example = "ledger-ctl tx $ID",
	ONE_OPERAND("ID"),
	.run = show_tx,
};

static uint64_t max_listed = UINT64_MAX;

static const struct cli_option list_options[] = {
	{ "limit", &cli_u64, &max_listed, .min = 1, .help = "list only this many" },
	{ 0 },
};

static json_t *get_page(const char *route, uint64_t limit, int64_t cursor)
{
	struct cli_phrase path =
		cli_phrase("%s?limit=%" PRIu64, route, LG_MIN(limit, LG_REST_PAGE_MAX));

	if (cursor > 0)
		path = cli_phrase("%s&cursor=%" PRId64, path.text, cursor);
	return get_patiently(path.text);
}

static int list_transactions(const char *route)
{
	uint64_t left = max_listed;
	int64_t cursor = 0;

	do {
		json_t *page = get_page(route, left, cursor);
		const json_t *list = json_object_get(page, "transactions");

		for (size_t i = 0; i < json_array_size(list) && left > 0; i++, left--)
			print_transaction(json_array_get(list, i));
		cursor = number_of(page, "next");
		json_decref(page);
	} while (cursor > 0 && left > 0);
	if (left == max_listed && !as_json)
		cli_say("there are none");
	return CLI_DONE;
}

static int show_history(struct cli_words operands)
{
	struct lg_address_text address = address_operand(operands.items[0]);

	return list_transactions(cli_phrase("/ledger/account/%s/history", address.text).text);
}

const struct cli_command ctl_history = {
	.name = "history",
	.summary = "Lists the committed transactions that name an address, newest first.",
	.example = "ledger-ctl history --limit 10 $ALICE",
	ONE_OPERAND("ADDRESS"),
	.groups = CLI_GROUPS(list_options),
	.run = show_history,
};

static int show_pool(struct cli_words operands)
{
	(void)operands;
	return list_transactions("/ledger/pool");
}

const struct cli_command ctl_pool = {
	.name = "pool",
	.summary = "Lists the transactions that wait for a block.",
	.example = "ledger-ctl pool",
	.groups = CLI_GROUPS(list_options),
	.run = show_pool,
};

static int show_orphans(struct cli_words operands)
{
	(void)operands;
	return list_transactions("/ledger/orphans");
}

const struct cli_command ctl_orphans = {
	.name = "orphans",
	.summary = "Lists the transfers that cannot enter the pool yet, and what each waits for.",
	.example = "ledger-ctl orphans",
	.groups = CLI_GROUPS(list_options),
	.run = show_orphans,
};

static int show_evidence(struct cli_words operands)
{
	const json_t *evidence = get("/ledger/evidence");
	const json_t *offences = json_object_get(evidence, "offences");
	const json_t *rivals = json_object_get(evidence, "rivals");

	(void)operands;
	for (size_t i = 0; i < json_array_size(offences); i++) {
		const json_t *offence = json_array_get(offences, i);

		if (as_json)
			print_json(offence);
		else
			print_line("%s signed two %ss at height %" PRId64 ", view %" PRId64,
				   text_of(offence, "validator"), text_of(offence, "type"),
				   number_of(offence, "height"), number_of(offence, "view"));
	}
	for (size_t i = 0; i < json_array_size(rivals); i++) {
		const json_t *rival = json_array_get(rivals, i);

		if (as_json)
			print_json(rival);
		else
			print_line("the certified block %s rivals the chain's at height %" PRId64,
				   text_of(rival, "hash"), number_of(rival, "height"));
	}
	if (json_array_size(offences) + json_array_size(rivals) == 0 && !as_json)
		cli_say("there is none");
	return CLI_DONE;
}

const struct cli_command ctl_evidence = {
	.name = "evidence",
	.summary = "Lists the validators that were seen to sign twice, and rival blocks.",
	.example = "ledger-ctl evidence",
	.run = show_evidence,
};

static bool make_receipt(struct lg_receipt *receipt, const struct lg_hash *id, int64_t height,
			 struct lg_error *error)
{
	struct lg_buf frames = { 0 };
	struct lg_status tip;
	struct lg_frame frame;
	struct lg_packet packet;

	if (!lg_http_tip(node_http(), &tip, error) ||
	    !lg_http_blocks(node_http(), height, height, &frames, error))
		return false;

	struct lg_span rest = lg_buf_span(&frames);
	bool made = lg_frame_take(&rest, &frame) == LG_VALID &&
		    frame.type == LG_FRAME_BLOCK_BATCH &&
		    lg_packet_decode(&frame, &packet) == LG_VALID && packet.batch.count > 0 &&
		    lg_receipt_make(receipt, &tip.chain_id, &packet.batch.blocks[0], id);

	lg_buf_free(&frames);
	return made ||
	       lg_fail(error, LG_EINVALID,
		       "the node's block %" PRId64 " does not hold the transaction", height);
}

static int write_receipt(struct cli_words operands)
{
	static struct lg_receipt receipt;
	struct lg_hash id = id_operand(operands.items[0]);
	const json_t *tx = get("/ledger/transaction/%s", LG_HEX(id));
	struct lg_error error;

	if (!has_text(tx, "status", "committed"))
		refuse("there is no receipt: the transaction's status is \"%s\"",
		       text_of(tx, "status"));
	if (!make_receipt(&receipt, &id, number_of(tx, "height"), &error))
		return cli_fail(&error);
	lg_put_receipt(&cli_stdout()->buffer, &receipt);
	cli_commit();
	return CLI_DONE;
}

const struct cli_command ctl_receipt = {
	.name = "receipt",
	.summary = "Writes a proof of payment, which ledger-replay --receipt checks offline.",
	.example = "ledger-ctl receipt $ID >paid.json",
	ONE_OPERAND("ID"),
	.run = write_receipt,
};
