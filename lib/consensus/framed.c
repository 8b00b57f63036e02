#include "consensus/framed.h"

#include <assert.h>

#include "wire/packet.h"

struct lg_blob *lg_message_frame(const struct lg_message *message)
{
	struct lg_buf frame = { 0 };

	lg_put_message_frame(&frame, message);
	return lg_blob_take(&frame);
}

struct lg_framed lg_framed_copy(const struct lg_message *message)
{
	struct lg_blob *blob = lg_message_frame(message);
	struct lg_frame frame = lg_frame_of(lg_blob_span(blob));
	struct lg_packet packet;
	enum lg_rule rule = lg_packet_decode(&frame, &packet);

	assert(rule == LG_VALID);
	(void)rule;
	return (struct lg_framed){ packet.message, blob };
}

struct lg_framed lg_framed_share(const struct lg_message *message, struct lg_blob *frame)
{
	return (struct lg_framed){ *message, lg_blob_share(frame) };
}
