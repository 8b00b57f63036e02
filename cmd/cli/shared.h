/*
 * The options that mean the same in every program. Put those you need in your own table, with your
 * own help and any more flags; then ask for what they name. A file that is bad ends the program.
 */
#pragma once

#include "chain/policy.h"
#include "chain/snapshot.h"
#include "cli/option.h"
#include "gateway/options.h"

struct cli_shared {
	const char *genesis, *snapshot, *key, *passphrase, *policy, *data; /* paths, or NULL */
	struct lg_trusted trusted;
	struct lg_heights heights; /* 0 to INT64_MAX unless given */
};

extern struct cli_shared cli_shared;

#define CLI_SHARED_OPTION(member, value_type, other_name, text, all_flags)                         \
	{                                                                                          \
		.name = #member, .type = &(value_type), .value = &cli_shared.member,               \
		.alias = (other_name), .help = (text), .flags = (all_flags)                        \
	}

#define CLI_GENESIS_OPTION(help, flags)                                                            \
	CLI_SHARED_OPTION(genesis, cli_file, "ledger-genesis", help, CLI_CONFIG | (flags))
#define CLI_SNAPSHOT_OPTION(help, flags)                                                           \
	CLI_SHARED_OPTION(snapshot, cli_file, NULL, help, CLI_CONFIG | (flags))
#define CLI_POLICY_OPTION(help, flags)                                                             \
	CLI_SHARED_OPTION(policy, cli_file, NULL, help, CLI_CONFIG | (flags))
#define CLI_TRUSTED_OPTION(help, flags)                                                            \
	CLI_SHARED_OPTION(trusted, cli_trusted, "ledger-trusted", help, CLI_CONFIG | (flags))
#define CLI_DATA_OPTION(help, flags)                                                               \
	CLI_SHARED_OPTION(data, cli_dir, NULL, help, CLI_CONFIG | (flags))
/* Only ledger-node takes these two from a config. */
#define CLI_KEY_OPTION(text, flags)                                                                \
	CLI_SHARED_OPTION(key, cli_file, "ledger-key", text, flags), CLI_PASSPHRASE_OPTION
#define CLI_PASSPHRASE_OPTION                                                                      \
	{                                                                                          \
		"passphrase-file", &cli_file, &cli_shared.passphrase,                              \
			.help = "the passphrase of an encrypted key, in place of asking"           \
	}
#define CLI_HEIGHTS_OPTION(help, flags) CLI_SHARED_OPTION(heights, cli_heights, NULL, help, flags)

/* Each is loaded once and lasts until the program ends. NULL if its option was not given. */
const struct lg_genesis *cli_genesis(void);
const struct lg_hash *cli_chain_id(void);
const struct lg_policy *cli_policy(void);
/* In guarded memory, and wiped at exit. It may ask for a passphrase. */
const struct lg_signer *cli_signer(void);
/* It is checked against the genesis, so one that is needed and not given ends the program too. */
const struct lg_snapshot *cli_snapshot(void);

/*
 * Call it before reading data from `path`. It exits with a usage error if that is standard input
 * and so is the key or its passphrase, which must never be taken for data.
 */
void cli_refuse_secret_input(const char *path);
