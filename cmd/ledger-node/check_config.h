/* --check-config: judges the options, and whether the node could write where they say. */
#pragma once

/* After settings_complete. It takes no port and writes nothing. Returns the exit status. */
int check_config(void);
