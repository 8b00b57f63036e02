/* One temporary directory at a time, for a test that needs the real disk. */
#pragma once

/* Its path, which lasts until it is removed. */
const char *scratch_make(void);
void scratch_remove(void);
