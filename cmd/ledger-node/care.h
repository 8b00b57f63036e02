/* What ledger-node does in place of running. Each returns the exit status. */
#pragma once

int check_config(void);
int check_or_repair(void);
int clear_halt(void);
