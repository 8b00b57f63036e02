/* A config is a JSON object of long option names. */
#include "base/memory.h"
#include "cli/settings.h"
#include "conf/file.h"
#include "conf/tree.h"

#define CONFIG_MOST LG_MIB

static bool set_one(struct cli_setting *setting, const char *config_path, const json_t *value,
		    struct lg_error *error)
{
	char *text = lg_scalar_text(value, error);

	if (text == NULL)
		return false;
	cli_keep(text);
	if (setting->option->type->is_path && text[0] != '\0')
		return cli_set(setting, cli_keep(lg_path_beside(config_path, text)),
			       CLI_FROM_CONFIG, error);
	return cli_set(setting, text, CLI_FROM_CONFIG, error);
}

static bool set_all(struct cli_setting *setting, const char *config_path, const json_t *value,
		    struct lg_error *error)
{
	if (!json_is_array(value) || !setting->option->type->repeats)
		return set_one(setting, config_path, value, error);
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!set_one(setting, config_path, json_array_get(value, i), error))
			return false;
	return true;
}

static bool apply_member(const char *path, bool owns_config, const char *name, const json_t *value,
			 struct lg_error *error)
{
	struct cli_setting *setting = cli_setting_named(name);

	if (!owns_config && (setting == NULL || (setting->option->flags & CLI_CONFIG) == 0))
		return true;
	if (setting == NULL)
		return lg_fail(error, LG_ECONFIG, "is not the long name of an option%s",
			       cli_suggestion(name, ""));
	if (setting->option->flags & CLI_NEVER_CONFIG)
		return lg_fail(error, LG_ECONFIG,
			       "is refused in a config; give --%s on the command line",
			       setting->option->name);
	if (setting->source == CLI_FROM_ARGUMENTS && setting->option->type->is_path &&
	    json_is_string(value))
		setting->overridden_path = cli_keep(
			lg_path_beside(path, cli_keep(lg_trimmed(json_string_value(value)))));
	if (setting->source == CLI_FROM_ARGUMENTS || json_is_null(value))
		return true;
	if (setting->source == CLI_FROM_CONFIG)
		return lg_fail(error, LG_ECONFIG, "\"%s\" and \"%s\" are one option; keep one",
			       setting->option->name, setting->option->alias);
	return set_all(setting, path, value, error);
}

bool cli_apply_config(const char *path, bool owns_config, struct lg_error *error)
{
	json_t *config = lg_json_file_read(path, CONFIG_MOST, LG_TREE_SMALL, error);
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
