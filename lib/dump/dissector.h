/* A dissector for Wireshark, in Lua, made from the layouts that show and build frames. */
#pragma once

#include "base/bytes.h"

/* It takes any TCP stream with this port for frames. No other dissector uses it. */
#define LG_DISSECTOR_TCP_PORT 1

void lg_put_dissector(struct lg_buf *out);
