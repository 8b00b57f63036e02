/* For cmd/cli alone: the options of the running command, and where each got its value. */
#pragma once

#include "cli/cli.h"

enum cli_source { CLI_UNSET, CLI_FROM_CONFIG, CLI_FROM_ARGUMENTS };

struct cli_setting {
	const struct cli_option *option;
	enum cli_source source;
	const char *overridden_path; /* the config's, if the command line gave another */
};

struct cli_settings {
	struct cli_setting *items;
	size_t count, capacity;
};

extern struct cli_settings cli_settings;

void cli_settings_add(const struct cli_option *const *groups);
/* By long name or alias; NULL if there is none. */
struct cli_setting *cli_setting_named(const char *name);
struct cli_setting *cli_setting_of_letter(char letter);
/* "; did you mean NAME?" for a name that is one slip from an option's, or "". */
const char *cli_suggestion(const char *name, const char *prefix);

/* Parses a tidied copy of `text`. The error repeats the text, unless it is secret. */
LG_MUST_USE bool cli_set(struct cli_setting *setting, const char *text, enum cli_source source,
			 struct lg_error *error);

/* Sets what the command line left unset. */
LG_MUST_USE bool cli_apply_config(const char *path, bool owns_config, struct lg_error *error);

/* `command` is `program`, or one of its commands. */
void cli_print_help(const struct cli_command *program, const struct cli_command *command);

/* Names the program in messages, and the command in the pointer to --help. */
void cli_name_program(const char *program, const char *command);
/* Flushes standard output, and returns the status to exit with. */
int cli_finish(int status);
