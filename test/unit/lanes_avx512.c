#define FOR_AVX512
#define PATH LG_CPU_AVX512
#include "unit/lanes.h"
