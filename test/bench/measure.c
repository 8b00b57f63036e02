#include <fcntl.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "base/memory.h"
#include "bench.h"
#include "os/clock.h"

#define V_CHECKS 6400

void give_up(const char *format, ...)
{
	va_list arguments;

	fflush(stdout);
	va_start(arguments, format);
	fputs("FAILED: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	_exit(1);
}

void must(bool holds, const struct lg_error *error)
{
	if (!holds)
		give_up("%s", error->text);
}

const char *text(const char *format, ...)
{
	va_list arguments;
	char *made;

	va_start(arguments, format);
	int len = vasprintf(&made, format, arguments);

	va_end(arguments);
	if (len < 0)
		give_up("out of memory");
	return made;
}

struct lg_span map_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	void *bytes =
		size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;

	if (bytes == MAP_FAILED)
		give_up("%s is missing or empty", path);
	close(fd);
	return (struct lg_span){ bytes, (size_t)size };
}

double seconds_now(void)
{
	return (double)lg_clock_ns() / 1e9;
}

void pause_ms(unsigned ms)
{
	uv_sleep(ms);
}

double own_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/*
 * By processor time, so that other work on the machine cannot lower the yardstick. The signatures
 * all differ, as in a chain.
 */
double measure_v(void)
{
	static uint8_t signatures[V_CHECKS][crypto_sign_BYTES];
	static size_t made;
	uint8_t key[crypto_sign_PUBLICKEYBYTES], secret[crypto_sign_SECRETKEYBYTES];
	uint8_t message[64] = { 0 };
	size_t checks = V_CHECKS / settings.shrink;

	crypto_sign_seed_keypair(key, secret, message);
	for (; made < checks; made++) {
		lg_store_be(message, sizeof made, made);
		crypto_sign_detached(signatures[made], NULL, message, sizeof message, secret);
	}
	double began = own_seconds();

	for (size_t i = 0; i < checks; i++) {
		lg_store_be(message, sizeof i, i);
		if (crypto_sign_verify_detached(signatures[i], message, sizeof message, key) != 0)
			give_up("libsodium refuses its own signature");
	}
	return (double)checks / (own_seconds() - began) * uv_available_parallelism();
}

static void cap(enum lg_cpu_path path)
{
	lg_cpu_limit(path);
	setenv("LEDGER_CPU", lg_cpu_path_name(path), 1);
}

void for_each_path(void (*measure)(enum lg_cpu_path path))
{
	enum lg_cpu_path best = lg_cpu_path(), path = best;

	do {
		cap(path);
		measure(path);
	} while (path-- > LG_CPU_AVX2);
	cap(best);
}

const char *on_path(const char *row)
{
	return text("%s, %s", row, lg_cpu_path_name(lg_cpu_path()));
}

void add_sample(struct samples *samples, double value)
{
	samples->values[samples->count++] = value;
}

struct samples divided(struct samples samples, double divisor)
{
	for (size_t i = 0; i < samples.count; i++)
		samples.values[i] /= divisor;
	return samples;
}

static int compare_values(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double quantile(double *values, size_t count, double share)
{
	double place = share * (double)(count - 1);
	size_t below = (size_t)place, above = LG_MIN(below + 1, count - 1);

	qsort(values, count, sizeof *values, compare_values);
	return values[below] + (values[above] - values[below]) * (place - (double)below);
}

double median(struct samples samples)
{
	return quantile(samples.values, samples.count, 0.5);
}

void report(const char *row, const char *unit, struct samples samples, enum bound bound,
	    double target)
{
	double middle = quantile(samples.values, samples.count, 0.5);
	int digits = middle >= 100 ? 0 : middle >= 10 ? 1 : middle >= 1 ? 2 : 3;
	bool holds = bound == AT_LEAST ? middle >= target : middle <= target;
	char spread[64] = "";

	if (samples.count > 1)
		snprintf(spread, sizeof spread, " %.*f, %.*f", digits, samples.values[0], digits,
			 samples.values[samples.count - 1]);
	printf("%-52s %9.*f %-19s ", row, digits, middle, spread);
	if (bound == NO_TARGET)
		printf("%s\n", unit);
	else
		printf("%s %.3g %s: %s\n", bound == AT_LEAST ? ">=" : "<=", target, unit,
		       holds ? "holds" : "FALLS SHORT");
	fflush(stdout);
}

void report_one(const char *row, const char *unit, double value, enum bound bound, double target)
{
	report(row, unit, (struct samples){ 1, { value } }, bound, target);
}

void report_not_run(const char *row, const char *why)
{
	printf("%-52s   not run: %s\n", row, why);
}
