/*
 * A program is a table of options and a function:
 *
 *	static bool json;
 *	static const struct cli_option options[] = {
 *		CLI_GENESIS_OPTION("check signatures for this chain", 0),
 *		{ "json", &cli_flag, &json, .help = "print JSON Lines" },
 *		{ 0 },
 *	};
 *	static const struct cli_command program = {
 *		.name = "ledger-x", .summary = "Does x.", .example = "ledger-x --json chain.frames",
 *		.operands = "[FILE...]", .max_operands = CLI_MANY,
 *		.groups = CLI_GROUPS(options), .run = run,
 *	};
 *	int main(int argc, char **argv) { return cli_main(&program, argc, argv); }
 *
 * --help, --version and --config are added. Options and operands may be mixed, up to "--".
 */
#pragma once

#include "cli/option.h"
#include "cli/shared.h"

#define CLI_MANY SIZE_MAX

/* Tables of options, each ending in { 0 }. They may come from several files. */
#define CLI_GROUPS(...) ((const struct cli_option *const[]){ __VA_ARGS__, NULL })
#define CLI_COMMANDS(...) ((const struct cli_command *const[]){ __VA_ARGS__, NULL })

struct cli_command {
	const char *name;
	const char *summary;  /* one sentence */
	const char *details;  /* more lines for --help, or NULL */
	const char *example;  /* one or more lines */
	const char *operands; /* as the usage line shows them, or NULL */
	const char *manual;   /* the page that --help names, such as "x(7)"; NULL for NAME(1) */
	size_t min_operands, max_operands;
	const struct cli_option *const *groups;
	/* Returns the exit status. */
	int (*run)(struct cli_words operands);

	/* A program has these in place of `run`. Its own options then apply to each of them. */
	const struct cli_command *const *commands;
	/*
	 * For ledger-node: every option without CLI_NEVER_CONFIG can be a member of the config, and
	 * an unknown member is refused. Other programs take only options with CLI_CONFIG.
	 */
	bool owns_config;
};

/*
 * Starts libsodium, keys the hash tables, ignores SIGPIPE, fills in the options, runs the command
 * and flushes standard output. Bad usage exits with status 2.
 */
int cli_main(const struct cli_command *program, int argc, char **argv);

/* The file of --config or of $LEDGER_CONFIG, or NULL. */
const char *cli_config_path(void);
/* Whether the option of this long name was set, on the command line or by the config. */
bool cli_given(const char *name);
/* The same for the command line alone. */
bool cli_typed(const char *name);
/* Exits with a usage error if both were typed. */
void cli_refuse_together(const char *name, const char *other_name);
/*
 * For a node that is about to sign: exits if its key comes from $LEDGER_CONFIG while --data names
 * another directory than that config's. `default_data` may be NULL.
 */
void cli_refuse_borrowed_key(const char *default_data);

/* `texts` are the option's unparsed values, and last for the call. False refuses the config. */
typedef bool cli_option_reader(void *context, const struct cli_option *option,
			       struct cli_words texts, bool has_changed, struct lg_error *error);
/*
 * For the program that owns a config: reads it again, and sets nothing. `read` is called for each
 * option that was not typed, and told whether it differs from what the program started with.
 */
LG_MUST_USE bool cli_reread_config(cli_option_reader *read, void *context, struct lg_error *error);

/* Takes over a string on the heap, and keeps it for the rest of the run. */
const char *cli_keep(char *text);
