/* Tells a service manager how the node stands, if $NOTIFY_SOCKET names one. See sd_notify(3). */
#pragma once

void lg_notify(const char *state);
