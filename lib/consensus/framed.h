/* A consensus message together with the frame that it points into. */
#pragma once

#include "base/blob.h"
#include "wire/message.h"

/* It is an owner of the frame, which is NULL when it holds nothing. */
struct lg_framed {
	struct lg_message message;
	struct lg_blob *frame;
};

/* A new frame, which the caller owns. */
struct lg_blob *lg_message_frame(const struct lg_message *message);

/* A copy of `message`, which must be well formed, that points into a new frame. */
struct lg_framed lg_framed_copy(const struct lg_message *message);
/* The same without copying: `message` was decoded from `frame`. */
struct lg_framed lg_framed_share(const struct lg_message *message, struct lg_blob *frame);
