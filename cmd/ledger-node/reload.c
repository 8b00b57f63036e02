#include "ledger-node/reload.h"

#include <assert.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "ledger-node/options.h"

/* What the config now says, gathered whole before any of it is put to use. */
struct reading {
	struct settings settings;
	struct cli_shared shared;
	struct lg_peer_list peers;
	struct lg_buf for_restart; /* the names of other options that have changed */
};

/* Where the reading keeps the value that the running node has at `value`. */
static void *copy_of(struct reading *reading, const void *value)
{
	size_t in_settings = (uintptr_t)value - (uintptr_t)&settings;
	size_t in_shared = (uintptr_t)value - (uintptr_t)&cli_shared;

	if (in_settings < sizeof settings)
		return (char *)&reading->settings + in_settings;
	assert(in_shared < sizeof cli_shared);
	return (char *)&reading->shared + in_shared;
}

static void needs_restart(struct reading *reading, const char *name)
{
	lg_put_format(&reading->for_restart, "%s%s", reading->for_restart.len > 0 ? ", " : "",
		      name);
}

/* Every value is parsed, so that a bad one is found now and not at a restart. */
static bool read_option(void *context, const struct cli_option *option, struct cli_words texts,
			bool has_changed, struct lg_error *error)
{
	struct reading *reading = context;
	struct cli_option copy = *option;

	if (option->value == &settings.peers)
		return settings_parse_peers(texts, &reading->peers, error);
	if (has_changed && option->value != &settings.log_level &&
	    option->value != &settings.verbosity)
		needs_restart(reading, option->name);
	for (size_t i = 0; i < texts.count && option->type != &cli_texts; i++) {
		copy.value = copy_of(reading, option->value);
		if (!option->type->parse(&copy, texts.items[i], error))
			return false;
	}
	return true;
}

static bool has_pins_of(struct lg_peer_list list, struct lg_peer_list other)
{
	for (size_t i = 0; i < other.count; i++) {
		bool is_there = !lg_is_node_key(&other.items[i].pin);

		for (size_t j = 0; j < list.count && !is_there; j++)
			is_there = lg_key_equal(&list.items[j].pin, &other.items[i].pin);
		if (!is_there)
			return false;
	}
	return true;
}

static void apply(struct reading *reading, struct lg_node *node)
{
	struct lg_log *log = settings.node.log;
	struct lg_peer_list before = settings.node.peers;

	log->max_level = settings_log_level(&reading->settings);
	if (!cli_typed("peer")) {
		/* That list took in the pinned keys at the start, and does not follow them. */
		if (settings.node.access.allowed.count > 0 &&
		    !(has_pins_of(before, reading->peers) && has_pins_of(reading->peers, before)))
			needs_restart(reading, "allow (for the keys of peer)");
		lg_network_change_peers(&node->network, before, reading->peers);
		settings.node.peers = reading->peers;
		reading->peers = before;
	}
	lg_log(log, LG_INFO, "read the config again from %s", cli_config_path());
	if (reading->for_restart.len > 0)
		lg_log(log, LG_WARN, "only a restart applies the change of: %s",
		       lg_buf_text(&reading->for_restart));
}

void reload_config(struct lg_node *node)
{
	struct reading reading = {
		.settings.log_level = cli_typed("log-level") ? settings.log_level : LG_INFO,
		.settings.verbosity = cli_typed("verbose") ? settings.verbosity : 0,
	};
	const char *path = cli_config_path();
	struct lg_error error;
	struct stat file;

	/* A pipe has been read to its end, or would hold up the network. */
	if (strcmp(path, "-") == 0 || (stat(path, &file) == 0 && !S_ISREG(file.st_mode)))
		lg_log(settings.node.log, LG_WARN, "keeping the old config: %s is not a plain file",
		       path);
	else if (cli_reread_config(read_option, &reading, &error))
		apply(&reading, node);
	else
		lg_log(settings.node.log, LG_ERROR, "keeping the old config: %s", error.text);
	free(reading.peers.items);
	lg_buf_free(&reading.for_restart);
}
