/*
 * From the command line to a running command: options are taken from the arguments, then from a
 * config, and are listed by --help.
 */
#include "cli/cli.h"

#include <ctype.h>
#include <libgen.h>
#include <ngtcp2/ngtcp2.h>
#include <signal.h>
#include <sodium.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/memory.h"
#include "conf/file.h"
#include "conf/tree.h"
#include "conf/typed.h"
#include "crypto/cpu.h"

#define MAX_QUOTED 140

enum source { UNSET, FROM_CONFIG, FROM_ARGUMENTS };

/* An option of the running command, and where it got its value. */
struct setting {
	const struct cli_option *option;
	enum source source;
	const char *overridden_path; /* the config's, if the command line gave another */
	struct cli_words texts;	     /* as they were given */
};

static struct {
	struct setting *items;
	size_t count, capacity;
	bool only_takes_texts;
} settings;

static struct cli_words kept;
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

static void add_settings(const struct cli_option *const *groups)
{
	for (; groups != NULL && *groups != NULL; groups++) {
		for (const struct cli_option *option = *groups; option->name != NULL; option++) {
			LG_GROW(settings.items, settings.capacity, settings.count + 1);
			settings.items[settings.count++] = (struct setting){ .option = option };
		}
	}
}

static struct setting *setting_named(const char *name)
{
	for (size_t i = 0; i < settings.count; i++) {
		const struct cli_option *option = settings.items[i].option;

		if (strcmp(option->name, name) == 0 ||
		    (option->alias != NULL && strcmp(option->alias, name) == 0))
			return &settings.items[i];
	}
	return NULL;
}

static struct setting *setting_of_letter(char letter)
{
	for (size_t i = 0; i < settings.count; i++)
		if (settings.items[i].option->letter == letter)
			return &settings.items[i];
	return NULL;
}

/* Whether they differ in one place, by a letter added, dropped or changed, or by two swapped. */
static bool is_one_typo_from(const char *typed, const char *name)
{
	while (*typed != '\0' && tolower((uint8_t)*typed) == *name) {
		typed++;
		name++;
	}
	size_t typed_left = strlen(typed), name_left = strlen(name);

	if (typed_left >= 2 && name_left >= 2 && typed[0] == name[1] && typed[1] == name[0] &&
	    strcmp(typed + 2, name + 2) == 0)
		return true;
	while (typed_left > 0 && name_left > 0 && typed[typed_left - 1] == name[name_left - 1]) {
		typed_left--;
		name_left--;
	}
	return typed_left <= 1 && name_left <= 1;
}

/* "; did you mean NAME?" for a name that is one typing error from an option's, or "". */
static const char *suggestion(const char *name, const char *prefix)
{
	for (size_t i = 0; i < settings.count; i++) {
		const char *known = settings.items[i].option->name;

		if (is_one_typo_from(name, known))
			return cli_keep(lg_format("; did you mean %s%s?", prefix, known));
	}
	return "";
}

const char *cli_keep(char *text)
{
	cli_words_add(&kept, text);
	return text;
}

/* Parses a trimmed copy of `text`. The error repeats the text, unless it is secret. */
static bool set_value(struct setting *setting, const char *text, enum source source,
		      struct lg_error *error)
{
	const struct cli_option *option = setting->option;
	const char *tidy = cli_keep(lg_trimmed(text));

	setting->source = source;
	cli_words_add(&setting->texts, tidy);
	if (settings.only_takes_texts || option->type->parse(option, tidy, error))
		return true;
	error->code = LG_ECONFIG;
	if ((option->flags & CLI_SECRET) == 0)
		lg_error_locate(error, "\"%.*s\"", MAX_QUOTED, tidy);
	return false;
}

static enum source source_of(const char *name)
{
	const struct setting *setting = setting_named(name);

	return setting == NULL ? UNSET : setting->source;
}

bool cli_given(const char *name)
{
	return source_of(name) != UNSET;
}

bool cli_typed(const char *name)
{
	return source_of(name) == FROM_ARGUMENTS;
}

void cli_refuse_together(const char *name, const char *other_name)
{
	if (cli_typed(name) && cli_typed(other_name))
		cli_usage_error("--%s and --%s cannot be used together", name, other_name);
}

#define CONFIG_MAX LG_MIB

static bool set_one(struct setting *setting, const char *path, const json_t *value,
		    struct lg_error *error)
{
	char *text = lg_scalar_text(value, error);

	if (text == NULL)
		return false;
	cli_keep(text);
	if (setting->option->type->is_path && text[0] != '\0')
		return set_value(setting, cli_keep(lg_path_beside(path, text)), FROM_CONFIG, error);
	return set_value(setting, text, FROM_CONFIG, error);
}

static bool set_all(struct setting *setting, const char *path, const json_t *value,
		    struct lg_error *error)
{
	if (!json_is_array(value) || !setting->option->type->repeats)
		return set_one(setting, path, value, error);
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!set_one(setting, path, json_array_get(value, i), error))
			return false;
	return true;
}

static bool apply_member(const char *path, bool owns_config, const char *name, const json_t *value,
			 struct lg_error *error)
{
	struct setting *setting = setting_named(name);

	if (!owns_config && (setting == NULL || (setting->option->flags & CLI_CONFIG) == 0))
		return true;
	if (setting == NULL)
		return lg_fail(error, LG_ECONFIG, "is not the long name of an option%s",
			       suggestion(name, ""));
	if (setting->option->flags & CLI_NEVER_CONFIG)
		return lg_fail(error, LG_ECONFIG,
			       "is refused in a config; give --%s on the command line",
			       setting->option->name);
	if (setting->source == FROM_ARGUMENTS && setting->option->type->is_path &&
	    json_is_string(value))
		setting->overridden_path = cli_keep(
			lg_path_beside(path, cli_keep(lg_trimmed(json_string_value(value)))));
	if (setting->source == FROM_ARGUMENTS || json_is_null(value))
		return true;
	if (setting->source == FROM_CONFIG)
		return lg_fail(error, LG_ECONFIG, "\"%s\" and \"%s\" are one option; keep one",
			       setting->option->name, setting->option->alias);
	return set_all(setting, path, value, error);
}

/* A config is a JSON object of long option names. It sets what the command line left unset. */
static bool apply_config(const char *path, bool owns_config, struct lg_error *error)
{
	json_t *config = lg_json_file_read(path, CONFIG_MAX, LG_TREE_SMALL, error);
	const char *name;
	json_t *value;
	bool applied = config != NULL;

	json_object_foreach (config, name, value) {
		if (applied && !apply_member(path, owns_config, name, value, error)) {
			error->code = LG_ECONFIG;
			applied = lg_fail_in(error, "%s: member \"%s\"", path, name);
		}
	}
	json_decref(config);
	return applied;
}

/*
 * Completions and tests read --help, so its layout is fixed: under "Commands:" each line starts
 * with two spaces and a name; under "Options:" with "  -x, --name" or six spaces and "--name".
 */
#define HELP_COLUMN 30
#define COMMAND_COLUMN 16
#define PAGE_WIDTH 100

/* Pads the line that began at `line_start` to `column`, or starts a new one if it is too long. */
static void indent_to(struct lg_buf *out, size_t *line_start, size_t column)
{
	if (out->len - *line_start + 2 > column) {
		lg_put_u8(out, '\n');
		*line_start = out->len;
	}
	lg_put_format(out, "%*s", (int)(column - (out->len - *line_start)), "");
}

static void put_wrapped(struct lg_buf *out, size_t line_start, size_t column, const char *text)
{
	indent_to(out, &line_start, column);
	while (*text != '\0') {
		size_t len = 1 + strcspn(text + 1, " ");

		/* No line but an option's own may start with a dash. */
		if (out->len - line_start + len > PAGE_WIDTH && text[0] == ' ' && text[1] != '-') {
			indent_to(out, &line_start, column);
			text++;
			len--;
		}
		lg_put(out, text, len);
		text += len;
	}
	lg_put_u8(out, '\n');
}

static void put_option(struct lg_buf *out, const struct cli_option *option)
{
	size_t line_start = out->len;
	struct lg_buf help = { 0 };

	if (option->letter != '\0')
		lg_put_format(out, "  -%c, --%s", option->letter, option->name);
	else
		lg_put_format(out, "      --%s", option->name);
	if (option->alias != NULL)
		lg_put_format(out, ", --%s", option->alias);
	if (option->type->placeholder != NULL)
		lg_put_format(out, " %s",
			      option->placeholder ? option->placeholder
						  : option->type->placeholder);
	lg_put_format(&help, "%s%s%s", option->help, option->type->repeats ? " (repeatable)" : "",
		      option->flags & CLI_REQUIRED ? " (required)" : "");
	put_wrapped(out, line_start, HELP_COLUMN, lg_buf_text(&help));
	lg_buf_free(&help);
}

static void put_options(struct lg_buf *out, const struct cli_option *const *groups)
{
	for (; groups != NULL && *groups != NULL; groups++)
		for (const struct cli_option *option = *groups; option->name != NULL; option++)
			put_option(out, option);
}

static void put_commands(struct lg_buf *out, const struct cli_command *const *commands)
{
	lg_put_text(out, "\nCommands:\n");
	for (; *commands != NULL; commands++) {
		size_t line_start = out->len;

		lg_put_format(out, "  %s", (*commands)->name);
		put_wrapped(out, line_start, COMMAND_COLUMN, (*commands)->summary);
	}
}

static void put_example(struct lg_buf *out, const char *lines)
{
	lg_put_text(out, "\nExample:\n");
	while (*lines != '\0') {
		size_t len = strcspn(lines, "\n");

		lg_put_format(out, "  %.*s\n", (int)len, lines);
		lines += len + (lines[len] == '\n');
	}
}

static void print_help(const struct cli_command *program, const struct cli_command *command)
{
	struct lg_buf *out = &cli_stdout()->buffer;
	const char *example = command->example != NULL ? command->example : program->example;

	lg_put_format(out, "Usage: %s", program->name);
	if (program->commands != NULL)
		lg_put_format(out, " %s", command == program ? "COMMAND" : command->name);
	lg_put_text(out, " [OPTION...]");
	if (command->operands != NULL)
		lg_put_format(out, " %s", command->operands);
	lg_put_format(out, "\n%s\n", command->summary);
	if (command->details != NULL)
		lg_put_format(out, "\n%s\n", command->details);
	if (command->commands != NULL)
		put_commands(out, command->commands);
	lg_put_text(out, "\nOptions:\n");
	if (command != program)
		put_options(out, command->groups);
	put_options(out, program->groups);
	put_options(out, CLI_GROUPS(common_options));
	if (example != NULL)
		put_example(out, example);
	if (program->manual != NULL)
		lg_put_format(out, "\nSee %s", program->manual);
	else
		lg_put_format(out, "\nSee %s(1)", program->name);
	cli_print("%s.\n", command->commands != NULL ? ", and --help after a command" : "");
}

struct parser {
	const struct cli_command *program, *command;
	char **rest; /* ends with NULL */
	struct cli_words operands;
};

static void limit_cpu(void)
{
	const char *value = getenv("LEDGER_CPU");
	const char *name = cli_keep(lg_trimmed(value != NULL ? value : ""));
	enum lg_cpu_path path = LG_CPU_PORTABLE;

	while (path < LG_CPU_PATHS && strcasecmp(name, lg_cpu_path_name(path)) != 0)
		path++;
	if (path < LG_CPU_PATHS)
		lg_cpu_limit(path);
	else if (name[0] != '\0')
		cli_die(LG_ECONFIG, "$LEDGER_CPU: must be portable, avx2, avx512 or ifma");
}

static void start_up(void)
{
	uint8_t secret[16];

	if (sodium_init() < 0)
		cli_die(LG_EIO, "libsodium cannot start");
	randombytes_buf(secret, sizeof secret);
	lg_map_set_secret(secret);
	limit_cpu();
	/* A closed pipe or a file size limit then makes the write fail, and does not kill us. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

/* `attached` is the value that came in the option's own word, or NULL. */
static void take_option(struct parser *parser, struct setting *setting, const char *attached)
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
	if (setting->source != UNSET && !option->type->repeats && option->type->placeholder != NULL)
		cli_usage_error("--%s is given twice", option->name);
	if (!set_value(setting, text, FROM_ARGUMENTS, &error)) {
		lg_error_locate(&error, "--%s", option->name);
		cli_exit(&error);
	}
}

static void take_long_option(struct parser *parser, const char *word)
{
	const char *equals = strchr(word, '=');
	const char *name = cli_keep(lg_format("%.*s", (int)strcspn(word, "="), word));
	struct setting *setting = setting_named(name);

	if (setting == NULL)
		cli_usage_error("unknown option --%s%s", name, suggestion(name, "--"));
	take_option(parser, setting, equals == NULL ? NULL : equals + 1);
}

static void take_letters(struct parser *parser, const char *letters)
{
	for (; *letters != '\0'; letters++) {
		struct setting *setting = setting_of_letter(*letters);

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
	add_settings(parser->command->groups);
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

const char *cli_config_path(void)
{
	const char *path = config_path != NULL ? config_path : getenv("LEDGER_CONFIG");

	return path != NULL && path[0] != '\0' ? path : NULL;
}

static void read_config(const struct cli_command *program)
{
	const char *path = cli_config_path();
	struct lg_error error;

	if (path == NULL || apply_config(path, program->owns_config, &error))
		return;
	if (config_path == NULL)
		lg_error_locate(&error, "$LEDGER_CONFIG");
	cli_exit(&error);
}

static bool are_equal(struct cli_words a, struct cli_words b)
{
	for (size_t i = 0; i < a.count && i < b.count; i++)
		if (strcmp(a.items[i], b.items[i]) != 0)
			return false;
	return a.count == b.count;
}

bool cli_reread_config(cli_option_reader *read, void *context, struct lg_error *error)
{
	struct setting *first = settings.items, *again = lg_alloc(settings.count, sizeof *again);
	size_t kept_before = kept.count;

	for (size_t i = 0; i < settings.count; i++) {
		again[i].option = first[i].option;
		again[i].source = first[i].source == FROM_ARGUMENTS ? FROM_ARGUMENTS : UNSET;
	}
	settings.items = again;
	settings.only_takes_texts = true;

	bool good = apply_config(cli_config_path(), true, error);

	settings.items = first;
	for (size_t i = 0; i < settings.count; i++) {
		if (good && first[i].source != FROM_ARGUMENTS &&
		    !read(context, first[i].option, again[i].texts,
			  !are_equal(first[i].texts, again[i].texts), error))
			good = lg_fail_in(error, "%s: member \"%s\"", cli_config_path(),
					  first[i].option->name);
		free(again[i].texts.items);
	}
	free(again);
	while (kept.count > kept_before)
		free((char *)kept.items[--kept.count]);
	return good;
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

	const struct setting *setting = setting_named("data");
	const char *home = setting->overridden_path, *data = *(const char **)setting->option->value;

	/* A config that names no directory may always have been run with this --data. */
	if (home == NULL && default_data != NULL && access(default_data, F_OK) == 0)
		home = default_data;
	if (home != NULL && strcmp(resolved(home), resolved(data)) != 0)
		cli_usage_error(
			"$LEDGER_CONFIG gives the key of the node in %s, and a key that runs "
			"in two directories can sign twice; unset LEDGER_CONFIG, or if %s "
			"is to sign, name its key with --key",
			home, data);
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
	for (size_t i = 0; i < settings.count; i++) {
		const struct setting *setting = &settings.items[i];

		if ((setting->option->flags & CLI_REQUIRED) && setting->source == UNSET)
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
	add_settings(program->groups);
	add_settings(CLI_GROUPS(common_options));
	parse_arguments(&parser);

	if (wants_help) {
		print_help(program, parser.command);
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
