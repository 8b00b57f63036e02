/* ledger-replay --receipt: checks a proof of payment against validators that the user trusts. */
#include "cli/signing.h"
#include "conf/receipt_file.h"
#include "conf/validator_list.h"
#include "dump/objects.h"
#include "replay.h"

static const char *receipt_path, *validator_list;

const struct cli_option replay_receipt_options[] = {
	{ "receipt", &cli_file, &receipt_path, .help = "check this proof of payment" },
	{ "validators", &cli_text, &validator_list, .placeholder = "LIST",
	  .help = "whom you trust for its height: a file, or keys between commas" },
	{ 0 },
};

static void print_json(const struct lg_receipt *receipt, const struct lg_hash *block_hash)
{
	struct lg_json json = cli_json_begin();

	lg_json_bool(&json, "valid", true);
	lg_json_hex(&json, "chainId", LG_SPAN_OF(receipt->chain_id));
	lg_json_int(&json, "height", receipt->header.height);
	lg_json_int(&json, "time", receipt->header.time);
	lg_json_hex(&json, "blockHash", LG_SPAN_OF(*block_hash));
	lg_json_uint(&json, "endorsements", receipt->endorsement_count);
	lg_json_tx_members(&json, &receipt->tx);
	cli_json_end(&json);
}

static void print_text(const struct lg_receipt *receipt, const struct lg_validators *validators)
{
	struct lg_hash id = lg_tx_id(&receipt->tx);

	cli_print("proven  %s\n", cli_tx_words(&receipt->tx).text);
	cli_print("id      %s\n", LG_HEX(id));
	cli_print("height  %" PRId64 ", certified by %u of your %zu validators\n",
		  receipt->header.height, receipt->endorsement_count, validators->count);
	cli_print("chain   %s\n", LG_HEX(receipt->chain_id));
}

static bool prove(const struct lg_validators *validators, struct lg_error *error)
{
	static struct lg_receipt receipt;

	if (!lg_receipt_file_read(receipt_path, &receipt, error))
		return false;
	struct lg_hash block_hash = lg_header_hash(&receipt.header);

	if (cli_chain_id() != NULL && !lg_hash_equal(cli_chain_id(), &receipt.chain_id))
		return lg_fail(error, LG_EINVALID, "%s: is for chain %s, not that of %s",
			       receipt_path, LG_HEX_SHORT(receipt.chain_id), cli_shared.genesis);
	if (lg_contradicts(&cli_shared.trusted, receipt.header.height, &block_hash))
		return lg_fail(error, LG_EINVALID,
			       "%s: its block is not the trusted one of height %" PRId64,
			       receipt_path, receipt.header.height);
	if (!lg_receipt_check(&receipt, validators, error))
		return lg_fail_in(error, "%s", receipt_path);
	if (as_json)
		print_json(&receipt, &block_hash);
	else
		print_text(&receipt, validators);
	return true;
}

int replay_receipt(struct cli_words paths)
{
	struct lg_error error;

	if (paths.count > 0)
		cli_usage_error("--receipt reads no frames, so \"%s\" has no use", paths.items[0]);
	if (validator_list == NULL)
		cli_usage_error(
			"--validators is needed: a receipt cannot vouch for its own signers");
	struct lg_validators *validators = lg_validator_list_read(validator_list, &error);
	bool holds = validators != NULL && prove(validators, &error);

	lg_validators_free(validators);
	return holds ? CLI_DONE : cli_fail(&error);
}
