/* What ledger-node does in place of running. Each follows settings_complete and gives a status. */
#pragma once

/* Judges the options and the files that a start would read or write. It takes no port. */
int check_config(void);
/* Makes a copy from which it is safe to start a node. The node may be running. */
int back_up(const char *destination);
int check_or_repair(void);
int clear_halt(void);
