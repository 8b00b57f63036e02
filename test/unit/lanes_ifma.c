#define FOR_IFMA
#define PATH LG_CPU_IFMA
#include "unit/lanes.h"
