/* What the parts of the benchmark share. Each runs in its own process, in the work directory. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "crypto/cpu.h"

#define MOST_SAMPLES 32

struct settings {
	uint64_t runs;
	uint64_t shrink; /* divides every size and duration, for a check that the benchmark works */
	uint16_t port;
};

extern struct settings settings;

void bench_batch(void);
void bench_replay(void);
void bench_million(void);
void bench_sync(void);
void bench_streams(void);
void bench_books(void);
void bench_live(void);
void bench_scaling(void);
void bench_signer(void);
void bench_traffic(void);

/* A wrong result, or anything else that makes the figures worthless. */
_Noreturn void give_up(const char *format, ...) LG_PRINTF(1);
void must(bool holds, const struct lg_error *error);

/* Text that lasts until the part ends. */
const char *text(const char *format, ...) LG_PRINTF(1);
/* A whole file, mapped until the part ends. */
struct lg_span map_file(const char *path);

double seconds_now(void);
/* The processor time of this thread. */
double own_seconds(void);
void pause_ms(unsigned ms);

/* V: libsodium's verifications a second on one core, times the cores. */
double measure_v(void);

/*
 * Measures each vector path from the best down, or else the portable one. It caps this process and
 * the programs that it starts meanwhile.
 */
void for_each_path(void (*measure)(enum lg_cpu_path path));
/* The row's name, and that of the path in use. */
const char *on_path(const char *row);

struct samples {
	size_t count;
	double values[MOST_SAMPLES];
};

void add_sample(struct samples *samples, double value);
struct samples divided(struct samples samples, double divisor);
/* Sorts the values. */
double quantile(double *values, size_t count, double share);
double median(struct samples samples);

enum bound { AT_LEAST, AT_MOST, NO_TARGET };

void report(const char *row, const char *unit, struct samples samples, enum bound bound,
	    double target);
void report_one(const char *row, const char *unit, double value, enum bound bound, double target);
void report_not_run(const char *row, const char *why);
