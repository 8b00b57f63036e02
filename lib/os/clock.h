/* The machine's two clocks. */
#pragma once

#include "base/common.h"

struct lg_now lg_clock_now(void);

/* The monotonic clock alone, from the same origin as lg_clock_now and libuv's uv_hrtime. */
uint64_t lg_clock_ms(void);
uint64_t lg_clock_ns(void);

/* Since the Unix epoch. */
int64_t lg_clock_wall_us(void);
