/* The ledger's objects in a few words, with hashes and keys cut to 8 digits. Each starts with a
 * space. */
#pragma once

#include "wire/packet.h"

void lg_put_tx_summary(struct lg_buf *out, const struct lg_tx *tx);
void lg_put_block_summary(struct lg_buf *out, const struct lg_block *block);
void lg_put_packet_summary(struct lg_buf *out, const struct lg_packet *packet);
