/* SIGHUP: what a running node takes from a config that has changed. */
#pragma once

#include "node/node.h"

/* On the network thread. A config with any fault changes nothing, and the log says why. */
void reload_config(struct lg_node *node);
