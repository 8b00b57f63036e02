/*
 * ledger-genesis: makes a genesis, or with --dir the genesis, policy and configs of a network on
 * real machines, and prints its chain id. With --show it reads one instead.
 */
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "chain/genesis.h"
#include "chain/policy.h"
#include "cli/node_config.h"
#include "cli/sporks.h"
#include "conf/file.h"
#include "conf/genesis_file.h"
#include "conf/policy_file.h"
#include "os/clock.h"
#include "os/disk.h"
#include "quic/host.h"

struct network {
	struct lg_genesis genesis;
	struct lg_host hosts[LG_MAX_VALIDATORS]; /* of each validator; zeros if not given */
	struct lg_policy policy;
	struct lg_board_keys board;
};

#define DEFAULT_ROUND_MS 3600000
#define DEFAULT_MINIMUM_FEE (LG_COIN / 1000)

static struct network network = { .genesis.round_ms = DEFAULT_ROUND_MS,
				  .policy.minimum_fee = DEFAULT_MINIMUM_FEE };
static const char *output, *dir, *shown;
static bool as_json;

/* The paths that were made, so that a failure can take them back. */
static struct cli_words made;

static bool note_if(bool created, const char *path)
{
	if (created)
		cli_words_add(&made, path);
	return created;
}

static json_t *config_of(size_t node)
{
	json_t *peers = json_array();

	for (size_t i = 0; i < network.genesis.validator_count; i++)
		if (i != node)
			json_array_append_new(peers,
					      json_string(lg_host_text(&network.hosts[i]).text));
	json_t *config = cli_node_config(network.hosts[node].port, peers,
					 cli_shared.snapshot != NULL ? "../bootstrap.dat" : NULL,
					 &network.board);

	if (strchr(network.hosts[node].name, ':') != NULL)
		json_object_set_new(config, "nethost", json_string("::"));
	return config;
}

static bool write_config(size_t node, struct lg_error *error)
{
	const char *home = cli_keep(lg_format("%s/node%zu", dir, node + 1));
	const char *path = cli_keep(lg_format("%s/node.json", home));

	return note_if(lg_os_disk()->make_directory(lg_os_disk(), home, error), home) &&
	       note_if(lg_json_file_create(path, config_of(node), error), path);
}

/* Writes genesis.json, policy.json and nodeN/node.json. A failure leaves none of them behind. */
static bool write_network(struct lg_error *error)
{
	const char *genesis = cli_keep(lg_format("%s/genesis.json", dir));
	const char *policy = cli_keep(lg_format("%s/policy.json", dir));
	bool written = lg_os_disk()->make_directory(lg_os_disk(), dir, error) &&
		       note_if(lg_genesis_file_create(genesis, &network.genesis, error), genesis) &&
		       note_if(lg_policy_file_create(policy, &network.policy, error), policy);

	for (size_t node = 0; written && node < network.genesis.validator_count; node++)
		written = write_config(node, error);
	while (!written && made.count > 0)
		remove(made.items[--made.count]); /* a directory with other files in it stays */
	return written;
}

/* The first four lines are those of upstream's command, which scripts read. */
static void show_text(const struct lg_genesis *genesis, bool in_full)
{
	struct lg_hash chain_id = lg_genesis_chain_id(genesis);

	cli_print("snapshotHash: %s\nsnapshotTotal: %" PRId64 "\nvalidators: %zu\nchainId: %s\n",
		  LG_HEX(genesis->snapshot_hash), genesis->snapshot_total, genesis->validator_count,
		  LG_HEX(chain_id));
	if (!in_full)
		return;
	cli_print("time: %" PRId64 "\nroundMillis: %" PRId64 "\n", genesis->time,
		  genesis->round_ms);
	for (size_t i = 0; i < genesis->validator_count; i++)
		cli_print("validator: %s\n", LG_HEX(genesis->validators[i]));
}

static void show_json(const struct lg_genesis *genesis)
{
	struct lg_hash chain_id = lg_genesis_chain_id(genesis);
	struct lg_json json = cli_json_begin();

	lg_json_hex(&json, "chainId", LG_SPAN_OF(chain_id));
	lg_json_int(&json, "time", genesis->time);
	lg_json_int(&json, "roundMillis", genesis->round_ms);
	lg_json_array(&json, "validators");
	for (size_t i = 0; i < genesis->validator_count; i++)
		lg_json_hex(&json, NULL, LG_SPAN_OF(genesis->validators[i]));
	lg_json_array_end(&json);
	lg_json_hex(&json, "snapshotHash", LG_SPAN_OF(genesis->snapshot_hash));
	lg_json_int(&json, "snapshotTotal", genesis->snapshot_total);
	cli_json_end(&json);
}

/* The first `len` characters of the text. */
static bool parse_key(const char *text, size_t len, void *key, struct lg_error *error)
{
	return lg_typed_hex(cli_keep(lg_format("%.*s", (int)len, text)), key, sizeof(struct lg_key),
			    error);
}

static bool parse_validator(const struct cli_option *option, const char *text,
			    struct lg_error *error)
{
	size_t index = network.genesis.validator_count, key_len = strcspn(text, "@");

	(void)option;
	if (index == LG_MAX_VALIDATORS)
		return lg_fail(error, LG_ECONFIG, "more than %d validators", LG_MAX_VALIDATORS);
	network.genesis.validator_count++;
	return parse_key(text, key_len, &network.genesis.validators[index], error) &&
	       (text[key_len] == '\0' ||
		lg_host_parse(text + key_len + 1, LG_DEFAULT_PORT, &network.hosts[index], error));
}

static bool parse_fund(const struct cli_option *option, const char *text, struct lg_error *error)
{
	static size_t capacity;
	struct lg_policy *policy = &network.policy;
	struct lg_mint_grant grant = { .recipient.type = LG_ADDRESS_ACCOUNT };
	const char *equals = strchr(text, '=');

	(void)option;
	if (equals == NULL)
		return lg_fail(error, LG_ECONFIG, "must be ACCOUNT=COINS");
	if (!parse_key(text, (size_t)(equals - text), &grant.recipient.body, error) ||
	    !lg_typed_amount(equals + 1, &grant.amount, error))
		return false;
	for (size_t i = 0; i < policy->grant_count; i++)
		if (lg_address_compare(&policy->grants[i].recipient, &grant.recipient) == 0)
			return lg_fail(error, LG_ECONFIG, "that account is funded twice");
	LG_GROW(policy->grants, capacity, policy->grant_count + 1);
	policy->grants[policy->grant_count++] = grant;
	return true;
}

static const struct cli_type validator_type = { "KEY[@HOST:PORT]", parse_validator,
						.repeats = true };
static const struct cli_type fund_type = { "ACCOUNT=COINS", parse_fund, .repeats = true };

static const struct cli_option making_options[] = {
	{ "validator", &validator_type, .help = "a founder, in the order of proposing" },
	{ "time", &cli_time, &network.genesis.time, .help = "the chain's start (default: now)" },
	{ "round-millis", &cli_i64, &network.genesis.round_ms, .placeholder = "MS",
	  .min = LG_ROUND_MIN_MS, .help = "the length of a voting round (default: an hour)" },
	CLI_SHARED_OPTION(snapshot, cli_file, NULL, "the legacy balances to start from", 0),
	{ "output", &cli_file, &output, .help = "write only the genesis, to this new file" },
	{ "dir", &cli_dir, &dir, .help = "write the genesis, a policy and a config per validator" },
	{ 0 },
};

static const struct cli_option policy_options[] = {
	{ "fund", &fund_type, .help = "have the policy mint this much in the first block" },
	{ "board", &cli_board_keys, &network.board,
	  .help = "have the nodes follow the sporks of these keys, and not the policy file" },
	{ "minimum-fee", &cli_fee, &network.policy.minimum_fee,
	  .help = "the policy's least fee (default: 0.001)" },
	{ 0 },
};

static const struct cli_option showing_options[] = {
	{ "show", &cli_file, &shown, .help = "print an existing genesis and its chain id" },
	{ "json", &cli_flag, &as_json, .help = "print JSON" },
	{ 0 },
};

static void refuse_with(const char *name, const struct cli_option *options)
{
	for (; options->name != NULL; options++)
		cli_refuse_together(name, options->name);
}

static void check_usage(struct cli_words operands)
{
	cli_refuse_together("output", "dir");
	refuse_with("output", policy_options);
	if (cli_given("board"))
		cli_need_board("board", &network.board);
	if (operands.count > 0 && cli_shared.snapshot != NULL)
		cli_usage_error("the snapshot is given twice");
	if (network.genesis.validator_count == 0)
		cli_usage_error("--validator is needed to make a genesis, or --show to read one");
	if (output == NULL && dir == NULL)
		cli_usage_error("--output or --dir is needed");
	for (size_t i = 0; dir != NULL && i < network.genesis.validator_count; i++)
		if (network.hosts[i].port == 0)
			cli_usage_error(
				"--dir needs the address of validator %s: write KEY@HOST:PORT",
				LG_HEX_SHORT(network.genesis.validators[i]));
}

/* The maximum supply is what the network starts with, so that any further mint is a decision. */
static bool finish_policy(struct lg_policy *policy, struct lg_error *error)
{
	policy->maximum_supply = network.genesis.snapshot_total;
	for (size_t i = 0; i < policy->grant_count; i++)
		if (__builtin_add_overflow(policy->maximum_supply, policy->grants[i].amount,
					   &policy->maximum_supply))
			return lg_fail(error, LG_ECONFIG, "--fund: the supply would pass %s coins",
				       lg_amount_text(INT64_MAX).text);
	return lg_policy_check(policy, error);
}

static void say_next_steps(void)
{
	cli_say("copy %s to each machine, and there put its key file in place:", dir);
	for (size_t i = 0; i < network.genesis.validator_count; i++)
		cli_say("  %s: key %s as node%zu/validator.key, then ledger-node --config node%zu/node.json",
			lg_host_text(&network.hosts[i]).text,
			LG_HEX_SHORT(network.genesis.validators[i]), i + 1, i + 1);
	if (network.board.count > 0)
		cli_say("nothing is minted or paid until the board signs: ledger-spork propose "
			"--policy %s/policy.json, then cosign and ledger-ctl submit",
			dir);
	if (cli_shared.snapshot != NULL)
		cli_say("each also needs %s as %s/bootstrap.dat", cli_shared.snapshot, dir);
}

static bool make(struct cli_words operands, struct lg_error *error)
{
	check_usage(operands);
	if (operands.count > 0)
		cli_shared.snapshot = operands.items[0];
	if (!cli_given("time"))
		network.genesis.time = lg_clock_now().wall_ms;
	if (cli_snapshot() != NULL) {
		network.genesis.snapshot_hash = cli_snapshot()->hash;
		network.genesis.snapshot_total = cli_snapshot()->total;
	}
	if (!lg_genesis_check(&network.genesis, error))
		return false;
	if (output != NULL)
		return lg_genesis_file_create(output, &network.genesis, error);
	if (!finish_policy(&network.policy, error) || !write_network(error))
		return false;
	say_next_steps();
	return true;
}

static int run(struct cli_words operands)
{
	struct lg_error error;

	refuse_with("show", making_options);
	refuse_with("show", policy_options);
	if (shown != NULL && operands.count > 0)
		cli_usage_error("--show takes no snapshot");
	if (!(shown ? lg_genesis_file_read(shown, &network.genesis, &error)
		    : make(operands, &error)))
		return cli_fail(&error);
	if (as_json)
		show_json(&network.genesis);
	else
		show_text(&network.genesis, shown != NULL);
	return CLI_DONE;
}

static const struct cli_command program = {
	.name = "ledger-genesis",
	.summary = "Makes the genesis of a new chain, or all the files of a network; or shows one.",
	.example = "ledger-genesis --validator $A@a.example --validator $B@b.example:53001 \\\n"
		   "    --fund $ALICE=1000000 --dir net\n"
		   "ledger-genesis --show net/genesis.json",
	.operands = "[SNAPSHOT]",
	.max_operands = 1,
	.groups = CLI_GROUPS(making_options, policy_options, showing_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
