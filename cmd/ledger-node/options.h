/* What the command line and the config ask of the node. */
#pragma once

#include "cli/sporks.h"
#include "node/services.h"

#define DATA_LOCK_FILE "node.lock"

/* Every option's value lies in here or in cli_shared, so that a reload can parse into copies. */
struct settings {
	struct lg_node_options node; /* main.c adds `log` and `reload` */
	struct lg_api_options api;
	struct lg_feeds_options feeds;
	struct lg_board_keys board; /* the founders; none unless the node reads sporks */
	bool no_ledger, log_json;
	enum lg_level log_level;
	unsigned verbosity; /* any overrides the level */
	bool check_config, check, repair, clear_halt;
	const char *backup; /* where to make one, or NULL */

	/* settings_complete turns these into the above. */
	const char *host;
	uint16_t port;
	struct cli_words peers, allowed_keys, private_keys;
	bool no_extensions, no_discovery, keeps_journal, ignored;
	uint64_t max_incoming, capture_megabytes, pool_capacity, pool_depth;
};

extern struct settings settings;
extern const struct cli_option node_options[], driver_options[], orphan_options[], api_options[],
	feed_options[], maintenance_options[];

/* Before the options are parsed. */
void settings_start(void);
/* After it: fills in what follows from them, and reads each file. A fault ends the program. */
void settings_complete(void);

enum lg_level settings_log_level(const struct settings *chosen);

/* The values of --peer. The caller frees the list's items, whatever the result. */
LG_MUST_USE bool settings_parse_peers(struct cli_words texts, struct lg_peer_list *list,
				      struct lg_error *error);

/* For a node with a ledger. It lacks the log, the cache and the workers. */
struct lg_ledger_options settings_ledger(void);
