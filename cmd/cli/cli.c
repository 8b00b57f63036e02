/* From the command line to a running command. */
#include "cli/cli.h"

#include <libgen.h>
#include <ngtcp2/ngtcp2.h>
#include <signal.h>
#include <sodium.h>
#include <unistd.h>

#include "base/map.h"
#include "base/memory.h"
#include "cli/settings.h"

static const char *config_path;
static bool wants_help, wants_version;

static const struct cli_option common_options[] = {
	{ "config", &cli_file, &config_path, .flags = CLI_NEVER_CONFIG,
	  .help = "take options from this JSON file (default: $LEDGER_CONFIG)" },
	{ "help", &cli_flag, &wants_help, .letter = 'h', .flags = CLI_NEVER_CONFIG,
	  .help = "print this help" },
	{ "version", &cli_flag, &wants_version, .flags = CLI_NEVER_CONFIG,
	  .help = "print the version" },
	{ 0 },
};

struct parser {
	const struct cli_command *program, *command;
	char **rest; /* ends with NULL */
	struct cli_words operands;
};

static void start_up(void)
{
	uint8_t secret[16];

	if (sodium_init() < 0) {
		cli_say("libsodium cannot start");
		exit(CLI_REFUSED);
	}
	randombytes_buf(secret, sizeof secret);
	lg_map_set_secret(secret);
	/* Both then come back as errors of the write that caused them. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

/* `attached` is the value that came in the option's own word, or NULL. */
static void take_option(struct parser *parser, struct cli_setting *setting, const char *attached)
{
	const struct cli_option *option = setting->option;
	const char *text = attached;
	struct lg_error error;

	if (text == NULL && option->type->placeholder == NULL)
		text = "true";
	if (text == NULL && *parser->rest != NULL && strncmp(*parser->rest, "--", 2) != 0)
		text = *parser->rest++;
	if (text == NULL)
		cli_usage_error("--%s needs a value", option->name);
	/* Which of two amounts or recipients was meant is not ours to guess. */
	if (setting->source != CLI_UNSET && !option->type->repeats &&
	    option->type->placeholder != NULL)
		cli_usage_error("--%s is given twice", option->name);
	if (!cli_set(setting, text, CLI_FROM_ARGUMENTS, &error)) {
		lg_error_locate(&error, "--%s", option->name);
		cli_exit(&error);
	}
}

static void take_long_option(struct parser *parser, const char *word)
{
	const char *equals = strchr(word, '=');
	const char *name = cli_keep(lg_format("%.*s", (int)strcspn(word, "="), word));
	struct cli_setting *setting = cli_setting_named(name);

	if (setting == NULL)
		cli_usage_error("unknown option --%s%s", name, cli_suggestion(name, "--"));
	take_option(parser, setting, equals == NULL ? NULL : equals + 1);
}

static void take_letters(struct parser *parser, const char *letters)
{
	for (; *letters != '\0'; letters++) {
		struct cli_setting *setting = cli_setting_of_letter(*letters);

		if (setting == NULL)
			cli_usage_error("unknown option -%c", *letters);
		if (setting->option->type->placeholder != NULL && letters[1] != '\0') {
			take_option(parser, setting, letters + 1);
			return;
		}
		take_option(parser, setting, NULL);
	}
}

static void take_operand(struct parser *parser, const char *word)
{
	const struct cli_command *const *command = parser->command->commands;

	if (command == NULL) {
		cli_words_add(&parser->operands, word);
		return;
	}
	while (*command != NULL && strcmp((*command)->name, word) != 0)
		command++;
	if (*command == NULL)
		cli_usage_error("unknown command \"%s\"", word);
	parser->command = *command;
	cli_name_program(parser->program->name, word);
	cli_settings_add(parser->command->groups);
}

static void parse_arguments(struct parser *parser)
{
	bool options_ended = false;

	while (*parser->rest != NULL) {
		const char *word = *parser->rest++;

		if (options_ended || word[0] != '-' || word[1] == '\0')
			take_operand(parser, word);
		else if (strcmp(word, "--") == 0)
			options_ended = true;
		else if (word[1] == '-')
			take_long_option(parser, word + 2);
		else
			take_letters(parser, word + 1);
	}
}

static void read_config(const struct cli_command *program)
{
	const char *path = config_path != NULL ? config_path : getenv("LEDGER_CONFIG");
	struct lg_error error;

	if (path == NULL || path[0] == '\0' || cli_apply_config(path, program->owns_config, &error))
		return;
	if (config_path == NULL)
		lg_error_locate(&error, "$LEDGER_CONFIG");
	cli_exit(&error);
}

/* Links and dots are resolved as far as the path exists. */
static const char *resolved(const char *path)
{
	char *real = realpath(path, NULL), *copy = lg_strdup(path), *other_copy = lg_strdup(path);
	const char *parent = dirname(copy), *name = basename(other_copy);

	if (real == NULL && strcmp(parent, path) != 0)
		real = lg_format("%s/%s", resolved(parent), name);
	free(copy);
	free(other_copy);
	return real != NULL ? cli_keep(real) : path;
}

void cli_refuse_borrowed_key(const char *default_data)
{
	if (config_path != NULL || !cli_given("key") || cli_typed("key") || !cli_typed("data"))
		return;

	const char *home = cli_setting_named("data")->overridden_path;

	/* A config that names no directory may always have been run with this --data. */
	if (home == NULL && default_data != NULL && access(default_data, F_OK) == 0)
		home = default_data;
	if (home != NULL && strcmp(resolved(home), resolved(cli_shared.data)) != 0)
		cli_usage_error(
			"$LEDGER_CONFIG gives the key of the node in %s, and a key that runs "
			"in two directories can sign twice; unset LEDGER_CONFIG, or if %s "
			"is to sign, name its key with --key",
			home, cli_shared.data);
}

static void check_usage(const struct cli_command *command, struct cli_words operands)
{
	if (command->run == NULL)
		cli_usage_error("a command is needed, such as %s", command->commands[0]->name);
	if (operands.count < command->min_operands)
		cli_usage_error("missing %s", command->operands);
	if (operands.count > command->max_operands)
		cli_usage_error("unexpected argument \"%s\"",
				operands.items[command->max_operands]);
	for (size_t i = 0; i < cli_settings.count; i++) {
		const struct cli_setting *setting = &cli_settings.items[i];

		if ((setting->option->flags & CLI_REQUIRED) && setting->source == CLI_UNSET)
			cli_usage_error("--%s is needed: %s", setting->option->name,
					setting->option->help);
	}
}

int cli_main(const struct cli_command *program, int argc, char **argv)
{
	static struct parser parser;
	int status = CLI_DONE;

	parser = (struct parser){ program, program, .rest = argv + (argc > 0) };
	cli_name_program(program->name, NULL);
	start_up();
	cli_settings_add(program->groups);
	cli_settings_add(CLI_GROUPS(common_options));
	parse_arguments(&parser);

	if (wants_help) {
		cli_print_help(program, parser.command);
	} else if (wants_version) {
		cli_print("%s (ledgerkit) %s\n", program->name, LG_VERSION);
		cli_print("ngtcp2 %s\n", ngtcp2_version(0)->version_str);
	} else {
		read_config(program);
		check_usage(parser.command, parser.operands);
		status = parser.command->run(parser.operands);
	}
	return cli_finish(status);
}
