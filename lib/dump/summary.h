/* The ledger's objects in a few words, each after a space. Hashes and keys get 8 digits. */
#pragma once

#include "wire/packet.h"

void lg_put_tx_summary(struct lg_buf *out, const struct lg_tx *tx);
void lg_put_block_summary(struct lg_buf *out, const struct lg_block *block);
void lg_put_packet_summary(struct lg_buf *out, const struct lg_packet *packet);
