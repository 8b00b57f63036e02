#include "cli/node_config.h"

/* The default is upstream's, and would hold our nodes to 100 transfers a second over each link. */
#define TX_RATE 20000
/* A peer's transfers are checked in batches only as far as they may wait in the queue together. */
#define QUEUED_PER_PEER 256

json_t *cli_node_config(uint16_t port, json_t *peers, const char *snapshot,
			const struct lg_board_keys *board)
{
	struct lg_buf keys = { 0 };

	for (size_t i = 0; i < board->count; i++)
		lg_put_format(&keys, "%s%s", i > 0 ? "," : "", board->keys[i].text);

	bool has_board = board->count > 0;
	json_t *config =
		json_pack("{ss ss ss* ss ss si si si so}", "genesis", "../genesis.json",
			  has_board ? "network-keys" : "policy",
			  has_board ? lg_buf_text(&keys) : "../policy.json", "snapshot", snapshot,
			  "data", ".", "key", "validator.key", "netport", port, "tx-rate", TX_RATE,
			  "max-queued-per-peer", QUEUED_PER_PEER, "peer", peers);

	lg_buf_free(&keys);
	return config;
}
