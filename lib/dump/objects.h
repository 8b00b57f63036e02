/* Transactions, blocks and ledger frames in brief: as the HTTP API's JSON, and as one line. */
#pragma once

#include <jansson.h>

#include "base/text.h"
#include "wire/packet.h"

void lg_json_coins(struct lg_json *json, const char *name, int64_t units);
void lg_json_address(struct lg_json *json, const char *name, const struct lg_address *address);

/* Into an object that the caller has opened. The API leaves out signatures. */
void lg_json_tx_members(struct lg_json *json, const struct lg_tx *tx);
void lg_json_block(struct lg_json *json, const char *name, const struct lg_block *block);

enum lg_wording {
	LG_WORDING_DUMP, /* of ledger-decode: after a space and the id */
	LG_WORDING_LIST, /* of ledger-ctl */
	LG_WORDING_FULL, /* the only one that does not cut keys and ids to 8 digits */
	LG_WORDINGS,
};

void lg_put_tx_words(struct lg_buf *out, const struct lg_tx *tx, enum lg_wording wording);
/* The same for a transaction as a node's API gave it. Its text is escaped. */
void lg_put_json_tx_words(struct lg_buf *out, const json_t *tx, enum lg_wording wording);

/* A few words, each after a space. Hashes and keys are cut to 8 digits. */
void lg_put_block_summary(struct lg_buf *out, const struct lg_block *block);
void lg_put_packet_summary(struct lg_buf *out, const struct lg_packet *packet);
