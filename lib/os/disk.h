/* The real disk. */
#pragma once

#include "base/disk.h"

/* It has no state: any thread may use it, and nobody frees it. */
struct lg_disk *lg_os_disk(void);
