/* Blocks and transactions with the members of the HTTP API, which leaves out their signatures. */
#pragma once

#include "base/json.h"
#include "wire/block.h"

void lg_json_coins(struct lg_json *json, const char *name, int64_t units);
void lg_json_address(struct lg_json *json, const char *name, const struct lg_address *address);

/* Into an object that the caller has opened. */
void lg_json_tx_members(struct lg_json *json, const struct lg_tx *tx);
void lg_json_block(struct lg_json *json, const char *name, const struct lg_block *block);
