#include "cli/settings.h"

#include <ctype.h>

#include "base/memory.h"

#define MOST_QUOTED 140

struct cli_settings cli_settings;

void cli_settings_add(const struct cli_option *const *groups)
{
	for (; groups != NULL && *groups != NULL; groups++) {
		for (const struct cli_option *option = *groups; option->name != NULL; option++) {
			LG_GROW(cli_settings.items, cli_settings.capacity, cli_settings.count + 1);
			cli_settings.items[cli_settings.count++] =
				(struct cli_setting){ .option = option };
		}
	}
}

struct cli_setting *cli_setting_named(const char *name)
{
	for (size_t i = 0; i < cli_settings.count; i++) {
		const struct cli_option *option = cli_settings.items[i].option;

		if (strcmp(option->name, name) == 0 ||
		    (option->alias != NULL && strcmp(option->alias, name) == 0))
			return &cli_settings.items[i];
	}
	return NULL;
}

struct cli_setting *cli_setting_of_letter(char letter)
{
	for (size_t i = 0; i < cli_settings.count; i++)
		if (cli_settings.items[i].option->letter == letter)
			return &cli_settings.items[i];
	return NULL;
}

/* Whether they differ in one place, by a letter added, dropped or changed, or by two swapped. */
static bool is_one_slip(const char *typed, const char *name)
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

const char *cli_suggestion(const char *name, const char *prefix)
{
	for (size_t i = 0; i < cli_settings.count; i++) {
		const char *known = cli_settings.items[i].option->name;

		if (is_one_slip(name, known))
			return cli_keep(lg_format("; did you mean %s%s?", prefix, known));
	}
	return "";
}

const char *cli_keep(char *text)
{
	static struct cli_words kept;

	cli_words_add(&kept, text);
	return text;
}

bool cli_set(struct cli_setting *setting, const char *text, enum cli_source source,
	     struct lg_error *error)
{
	const struct cli_option *option = setting->option;
	const char *tidy = cli_keep(lg_trimmed(text));

	setting->source = source;
	if (option->type->parse(option, tidy, error))
		return true;
	error->code = LG_ECONFIG;
	if ((option->flags & CLI_SECRET) == 0)
		lg_error_locate(error, "\"%.*s\"", MOST_QUOTED, tidy);
	return false;
}

static enum cli_source source_of(const char *name)
{
	const struct cli_setting *setting = cli_setting_named(name);

	return setting == NULL ? CLI_UNSET : setting->source;
}

bool cli_given(const char *name)
{
	return source_of(name) != CLI_UNSET;
}

bool cli_typed(const char *name)
{
	return source_of(name) == CLI_FROM_ARGUMENTS;
}

void cli_refuse_together(const char *name, const char *other_name)
{
	if (cli_typed(name) && cli_typed(other_name))
		cli_usage_error("--%s and --%s cannot be used together", name, other_name);
}
