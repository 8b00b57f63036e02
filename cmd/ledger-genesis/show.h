/* Prints a genesis and its chain id. */
#pragma once

#include "chain/genesis.h"

void show_text(const struct lg_genesis *genesis, bool in_full);
void show_json(const struct lg_genesis *genesis);
