/* --journal and --mirror. */
#pragma once

#include "cli/cli.h"
#include "node/feeds.h"

extern const struct cli_option feed_options[];

/* NULL if the node keeps no feed. Exits if they do not go with the other options. */
const struct lg_feeds_options *settings_feeds(void);
