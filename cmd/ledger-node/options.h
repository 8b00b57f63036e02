/* What the command line and the config ask of the node. */
#pragma once

#include "cli/sporks.h"
#include "node/feeds.h"
#include "node/node.h"
#include "store/ledger.h"

#define DATA_LOCK_FILE "node.lock"

struct settings {
	struct lg_node_options node; /* main.c adds `log` and `reload` */
	struct lg_api_options api;
	const struct lg_feeds_options *feeds; /* NULL if the node keeps no feed */
	struct lg_board_keys board;	      /* the founders; none unless the node reads sporks */
	bool no_ledger, log_json;
	enum lg_level log_level;
	unsigned verbosity; /* any overrides the level */
	bool check_config, check, repair, clear_halt;
	const char *backup; /* where to make one, or NULL */
};

extern struct settings settings;
extern const struct cli_option node_options[], driver_options[], orphan_options[], api_options[],
	feed_options[], maintenance_options[];

/* Before the options are parsed. */
void settings_start(void);
/* After it: fills in what follows from them, and reads each file. A fault ends the program. */
void settings_complete(void);

/* The values of --peer. The caller frees the list's items, whatever the result. */
LG_MUST_USE bool settings_parse_peers(struct cli_words texts, struct lg_peer_list *list,
				      struct lg_error *error);

/* For a node with a ledger. It lacks the log, the cache and the workers. */
struct lg_ledger_options settings_ledger(void);
