/* The thread that runs a node's spork keeper, and prepares each new policy for the ledger. */
#pragma once

#include "driver/spork_keeper.h"
#include "node/node.h"

struct lg_spork_thread;

/*
 * Loads the sporks of the data directory, and gives their policy to the ledger, which may be NULL.
 * It borrows both. NULL on failure.
 */
struct lg_spork_thread *lg_spork_thread_open(const struct lg_board_keys *founders, const char *data,
					     struct lg_ledger *ledger, struct lg_log *log,
					     struct lg_error *error);

/* The rest take NULL too. */

/* For lg_node_attach. */
struct lg_spork_service *lg_spork_thread_service(struct lg_spork_thread *thread);
/* After that, and before lg_node_start. It adds the sporks to what the API is lent. */
void lg_spork_thread_start(struct lg_spork_thread *thread, struct lg_node *node,
			   struct lg_api_node *for_api);
/* Before the API is closed. */
void lg_spork_thread_stop(struct lg_spork_thread *thread);
/* After the node is freed. */
void lg_spork_thread_free(struct lg_spork_thread *thread);
