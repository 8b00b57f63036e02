/*
 * What a node tells systemd, as sd_notify(3) describes it. Nothing is sent unless $NOTIFY_SOCKET is
 * set, and no call waits.
 */
#pragma once

#include "api/health.h"

/* Such as "READY=1". For any thread, as is the next. */
void lg_systemd_tell(const char *assignment);
/* The line that "systemctl status" shows. The text is escaped. */
void lg_systemd_status(const char *text);

/*
 * For the network thread, once a second. It sets the status line, and feeds the watchdog if the
 * ledger thread has also finished a turn since the last call.
 */
void lg_systemd_report(const struct lg_health *health, bool ledger_has_turned);
