/* ledger-node --backup: a copy of a data directory from which it is safe to start a node. */
#pragma once

/* After settings_complete. The node may be running. Returns the exit status. */
int back_up(const char *destination);
