#include "ledger-node/reload.h"

#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "ledger-node/options.h"

/* What the config now says, gathered whole before any of it is put to use. */
struct reading {
	enum lg_level log_level;
	unsigned verbosity;
	struct lg_peer_list peers;
	struct lg_buf for_restart; /* the names of other options that have changed */
};

static bool parse_into(void *value, struct cli_option option, struct cli_words texts,
		       struct lg_error *error)
{
	option.value = value;
	for (size_t i = 0; i < texts.count; i++)
		if (!option.type->parse(&option, texts.items[i], error))
			return false;
	return true;
}

static void needs_restart(struct reading *reading, const char *name)
{
	lg_put_format(&reading->for_restart, "%s%s", reading->for_restart.len > 0 ? ", " : "",
		      name);
}

static bool read_option(void *context, const struct cli_option *option, struct cli_words texts,
			bool has_changed, struct lg_error *error)
{
	struct reading *reading = context;
	/* Room for the value of any option, so that a bad one is found now and not at a restart. */
	union {
		struct lg_feeds_options feeds;
		struct lg_board_keys board;
	} unused;

	if (strcmp(option->name, "peer") == 0)
		return settings_parse_peers(texts, &reading->peers, error);
	if (option->value == &settings.log_level)
		return parse_into(&reading->log_level, *option, texts, error);
	if (option->value == &settings.verbosity)
		return parse_into(&reading->verbosity, *option, texts, error);
	if (has_changed)
		needs_restart(reading, option->name);
	memset(&unused, 0, sizeof unused);
	return option->type == &cli_texts || parse_into(&unused, *option, texts, error);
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

	log->max_level = reading->verbosity > 0 ? LG_DEBUG : reading->log_level;
	if (!cli_typed("peer")) {
		/* That list took in the pinned keys at the start, and does not follow them. */
		if (settings.node.access.allowed.count > 0 &&
		    !(has_pins_of(before, reading->peers) && has_pins_of(reading->peers, before)))
			needs_restart(reading, "allow (for the keys of peer)");
		lg_node_change_peers(node, before, reading->peers);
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
		.log_level = cli_typed("log-level") ? settings.log_level : LG_INFO,
		.verbosity = cli_typed("verbose") ? settings.verbosity : 0,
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
