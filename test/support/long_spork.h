/* A spork that is as long as one can be, and yet quick to make and to verify. */
#pragma once

#include "spork/board.h"

/*
 * Appends the frame of a valid VESTING_STORAGE spork with a log of 4096 entries, and gives the keys
 * that sign it. It has 3 MB in canonical form. Padded, its body has 16 MiB, which parsing drops.
 */
void put_long_spork(struct lg_buf *frame, bool is_padded, struct lg_board_keys *founders);
