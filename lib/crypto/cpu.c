#include "crypto/cpu.h"

#include "crypto/vector_code.h"

static enum lg_cpu_path limit = LG_CPU_IFMA;

void lg_cpu_limit(enum lg_cpu_path best)
{
	limit = best;
}

enum lg_cpu_path lg_cpu_path(void)
{
#ifdef __x86_64__
	if (limit >= LG_CPU_IFMA && __builtin_cpu_supports("avx512ifma"))
		return LG_CPU_IFMA;
	if (limit >= LG_CPU_AVX512 && __builtin_cpu_supports("avx512f"))
		return LG_CPU_AVX512;
	if (limit >= LG_CPU_AVX2 && __builtin_cpu_supports("avx2"))
		return LG_CPU_AVX2;
#endif
	return LG_CPU_PORTABLE;
}

const char *lg_cpu_path_name(enum lg_cpu_path path)
{
	static const char *const names[LG_CPU_PATHS] = { "portable", "avx2", "avx512", "ifma" };

	return names[path];
}

const struct lg_vector_code *lg_vector_code(void)
{
	static const struct lg_vector_code *const by_path[LG_CPU_PATHS] = {
		[LG_CPU_PORTABLE] = NULL,
#ifdef __x86_64__
		[LG_CPU_AVX2] = &lg_vector_avx2,
		[LG_CPU_AVX512] = &lg_vector_avx512,
		[LG_CPU_IFMA] = &lg_vector_ifma,
#endif
	};

	return by_path[lg_cpu_path()];
}
