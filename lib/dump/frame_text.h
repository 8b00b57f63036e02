/* Frames as text and JSON, and back, and a dissector for Wireshark: all from one set of layouts. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "dump/display.h"
#include "wire/packet.h"

/*
 * Judges the body of a frame of any type whose header has passed, or the first piece of one. Fills
 * `packet` for a ledger frame, and otherwise zeroes its type. Fails with LG_EINVALID.
 */
LG_MUST_USE bool lg_frame_check(const struct lg_frame *frame, struct lg_packet *packet,
				struct lg_error *error);

/* These take only what that check has passed, with the packet that it gave. */

/* That of its type, or for a consensus frame that of its message. */
const char *lg_frame_name(const struct lg_frame *frame, const struct lg_packet *packet);
/* Each shows the fields, between the caller's lg_display_begin and lg_display_end. */
void lg_frame_show(struct lg_display *display, const struct lg_frame *frame,
		   const struct lg_packet *packet);
void lg_block_show(struct lg_display *display, const struct lg_block *block);
void lg_tx_show(struct lg_display *display, struct lg_span bytes);

/* The type of frame that has this name, as lg_frame_name or lg_frame_spec gives it. */
LG_MUST_USE bool lg_frame_type_of_name(const char *name, uint16_t *type);

/*
 * Appends the frame that `object` describes, and uses the object up. Fails with LG_EINVALID,
 * naming the member and appending nothing. An empty `stray` takes the name of a member that meant
 * nothing.
 */
LG_MUST_USE bool lg_frame_build(struct lg_buf *out, json_t *object, struct lg_buf *stray,
				struct lg_error *error);

/* The dissector takes any TCP stream with this port for frames. No other one uses the port. */
#define LG_DISSECTOR_TCP_PORT 1

/* It is in Lua. */
void lg_put_dissector(struct lg_buf *out);
