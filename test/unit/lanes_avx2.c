#define FOR_AVX2
#define PATH LG_CPU_AVX2
#include "unit/lanes.h"
