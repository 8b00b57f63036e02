/* Runs the command of --signer for the driver, over pipes that never hold up the ledger thread. */
#pragma once

#include "driver/remote_signer.h"
#include "os/thread.h"

/* Borrows `command`, which is for the shell, and wakes `ledger_tasks` whenever a pipe is ready. */
struct lg_signer_pipes *lg_signer_process_new(const char *command, uint64_t timeout_ms,
					      struct lg_task_queue *ledger_tasks);
/* After the driver. Takes NULL too. */
void lg_signer_process_free(struct lg_signer_pipes *pipes);
