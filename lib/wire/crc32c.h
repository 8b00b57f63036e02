/* CRC-32C (Castagnoli), which none of our libraries offers. */
#pragma once

#include "base/bytes.h"

uint32_t lg_crc32c(struct lg_span bytes);

/* What lg_crc32c runs on a processor that has no instruction for it. */
uint32_t lg_crc32c_portable(struct lg_span bytes);
