/* The checks of signatures by themselves, on one core and in turns with libsodium. */
#include "crypto/batch.h"

#include <uv.h>

#include "base/rng.h"
#include "forge.h"

#define SIGNATURES 1000
#define ROUNDS 40

static struct lg_signed items[SIGNATURES];

static bool check_as_batch(void)
{
	return lg_verify_many(items, SIGNATURES) == SIGNATURES;
}

static bool check_in_lanes(void)
{
	bool valid[SIGNATURES];

	lg_verify_in_lanes(items, SIGNATURES, valid);
	return memchr(valid, false, sizeof valid) == NULL;
}

static struct samples times_libsodium(bool (*check)(void))
{
	uint64_t rounds = LG_MAX(ROUNDS / settings.shrink, 1);
	struct samples ratios = { 0 };

	for (uint64_t run = 0; run < settings.runs; run++) {
		double one_core = measure_v() / uv_available_parallelism(), began = own_seconds();

		for (uint64_t round = 0; round < rounds; round++)
			if (!check())
				give_up("a valid signature was refused");
		add_sample(&ratios,
			   (double)(rounds * SIGNATURES) / (own_seconds() - began) / one_core);
	}
	return ratios;
}

static void measure(enum lg_cpu_path path)
{
	static const double targets[LG_CPU_PATHS] = { 0.9, 4.2, 9, 16 };

	report(on_path("a batch of 1,000 with distinct keys"), "times libsodium",
	       times_libsodium(check_as_batch), AT_LEAST, targets[path]);
	if (path != LG_CPU_PORTABLE)
		report(on_path("the same, one in each lane"), "times libsodium",
		       times_libsodium(check_in_lanes), NO_TARGET, 0);
}

void bench_batch(void)
{
	struct lg_rng rng = { 1 };

	for (size_t i = 0; i < SIGNATURES; i++) {
		struct lg_signer signer = forge_signer(i);

		items[i].key = signer.key;
		lg_rng_fill(&rng, &items[i].message, sizeof items->message);
		items[i].signature = lg_sign(&signer, &items[i].message);
	}
	for_each_path(measure);
}
