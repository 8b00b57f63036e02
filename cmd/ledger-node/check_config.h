/* --check-config: what would stop a start, as far as that shows without a port or a write. */
#pragma once

/* After settings_complete. Returns the exit status. */
int check_config(void);
