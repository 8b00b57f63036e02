#include "os/clock.h"

#include <time.h>

static int64_t read_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

struct lg_now lg_clock_now(void)
{
	return (struct lg_now){ .ms = lg_clock_ms(), .wall_ms = lg_clock_wall_us() / 1000 };
}

uint64_t lg_clock_ms(void)
{
	return lg_clock_ns() / 1000000;
}

uint64_t lg_clock_ns(void)
{
	return (uint64_t)read_ns(CLOCK_MONOTONIC);
}

int64_t lg_clock_wall_us(void)
{
	return read_ns(CLOCK_REALTIME) / 1000;
}
