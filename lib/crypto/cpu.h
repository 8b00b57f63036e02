/* Which vector instructions hashes and signature checks use. Every path gives the same results. */
#pragma once

#include "base/common.h"

enum lg_cpu_path { LG_CPU_PORTABLE, LG_CPU_AVX2, LG_CPU_AVX512, LG_CPU_IFMA, LG_CPU_PATHS };

/* The path in use: the best that the processor has, within the limit. */
enum lg_cpu_path lg_cpu_path(void);
/* Keeps to `best` and the paths before it. No other thread may be hashing or verifying. */
void lg_cpu_limit(enum lg_cpu_path best);
/* As LEDGER_CPU spells it: "portable", "avx2", "avx512" or "ifma". */
const char *lg_cpu_path_name(enum lg_cpu_path path);
