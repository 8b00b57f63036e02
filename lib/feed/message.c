/* Reads and writes the bodies of feed frames. ledgerkit-feed(5) gives their fields. */
#include "feed/message.h"

#define BY_ID_FLAGS (LG_FEED_NO_CONTENT | LG_FEED_WITH_ATTACHMENTS | LG_FEED_WITH_POOLS)
#define RANGE_FLAGS (BY_ID_FLAGS | LG_FEED_LIVE)

/* The items in a body that starts with a request, and 0 for one that does not. */
static size_t fields_of(uint16_t type)
{
	switch (type) {
	case LG_FRAME_FEED_CANCEL:
		return 1;
	case LG_FRAME_FEED_ENTRY:
		return 2;
	case LG_FRAME_FEED_REQUEST_BY_ID:
	case LG_FRAME_FEED_DONE:
	case LG_FRAME_BLOB_DATA:
		return 3;
	case LG_FRAME_FEED_REQUEST_RANGE:
	case LG_FRAME_BLOB_GET:
		return 5;
	default:
		return 0;
	}
}

static struct lg_digest read_id(struct lg_cbor *reader)
{
	lg_cbor_array(reader, 2, 2, "a hash");
	return lg_digest_read(reader);
}

static void put_id(struct lg_buf *buf, const struct lg_digest *id)
{
	lg_put_cbor_array(buf, 2);
	lg_put_digest(buf, id);
}

static void read_range(struct lg_cbor *reader, struct lg_feed_range *range)
{
	range->author = lg_feed_key_read(reader);
	range->from = lg_cbor_uint(reader, 1, LG_FEED_MAX_SEQNO, "the range's start");
	range->to = lg_cbor_uint(reader, 0, LG_FEED_MAX_SEQNO, "the range's end");
	if (range->to != 0 && range->to < range->from)
		lg_cbor_refuse(reader, "the range ends before it starts");
	range->flags = lg_cbor_uint(reader, 0, RANGE_FLAGS, "the flags");
	if (range->flags & LG_FEED_LIVE && range->to != 0)
		lg_cbor_refuse(reader, "a range with an end cannot stay open");
}

static void read_list(struct lg_cbor *reader, struct lg_feed_message *message)
{
	message->list.count = lg_cbor_array(reader, 1, LG_FEED_MAX_LISTED, "the list of blobs");
	for (size_t i = 0; i < message->list.count; i++)
		message->list.blobs[i] =
			message->type == LG_FRAME_BLOB_HAVE
				? lg_feed_blob_read(reader, 0, LG_FEED_MAX_BLOB)
				: (struct lg_feed_blob){ .digest = read_id(reader) };
}

static void put_list(struct lg_buf *buf, const struct lg_feed_message *message)
{
	lg_put_cbor_array(buf, message->list.count);
	for (size_t i = 0; i < message->list.count; i++) {
		if (message->type == LG_FRAME_BLOB_HAVE)
			lg_put_feed_blob(buf, &message->list.blobs[i]);
		else
			put_id(buf, &message->list.blobs[i].digest);
	}
}

static void read_fields(struct lg_cbor *reader, struct lg_feed_message *message)
{
	switch (message->type) {
	case LG_FRAME_FEED_ENTRY:
		lg_feed_entry_read(reader, &message->entry, &message->payload);
		break;
	case LG_FRAME_FEED_REQUEST_RANGE:
		read_range(reader, &message->range);
		break;
	case LG_FRAME_FEED_REQUEST_BY_ID:
		message->by_id.id = read_id(reader);
		message->by_id.flags = lg_cbor_uint(reader, 0, BY_ID_FLAGS, "the flags");
		break;
	case LG_FRAME_FEED_DONE:
		message->done.code = (enum lg_feed_done_code)lg_cbor_uint(
			reader, 0, LG_FEED_CANCELLED, "the code");
		message->done.head = lg_cbor_uint(reader, 0, LG_FEED_MAX_SEQNO, "the head");
		break;
	case LG_FRAME_FEED_FORK:
		lg_cbor_array(reader, 2, 2, "a fork proof");
		lg_feed_entry_read(reader, &message->fork[0], NULL);
		lg_feed_entry_read(reader, &message->fork[1], NULL);
		break;
	case LG_FRAME_BLOB_WANT:
	case LG_FRAME_BLOB_HAVE:
		read_list(reader, message);
		break;
	case LG_FRAME_BLOB_GET:
		message->get.digest = lg_digest_read(reader);
		message->get.offset = lg_cbor_uint(reader, 0, UINT64_MAX, "the offset");
		message->get.max_size = lg_cbor_uint(reader, 0, UINT64_MAX, "the largest size");
		break;
	case LG_FRAME_BLOB_DATA:
		message->data.offset = lg_cbor_uint(reader, 0, UINT64_MAX, "the offset");
		message->data.bytes = lg_cbor_bytes(reader, 1, LG_FEED_MAX_CHUNK, "the data");
		break;
	default:
		break;
	}
}

bool lg_feed_message_decode(const struct lg_frame *frame, struct lg_feed_message *message,
			    struct lg_error *error)
{
	struct lg_cbor reader = lg_cbor_reader(frame->body, error);
	size_t fields = fields_of(frame->type);

	message->type = frame->type;
	message->request = 0;
	if (fields > 0) {
		lg_cbor_array(&reader, fields, fields, "the body");
		message->request = lg_cbor_uint(&reader, 0, UINT64_MAX, "the request");
	}
	read_fields(&reader, message);
	return lg_cbor_finish(&reader);
}

static void put_fields(struct lg_buf *buf, const struct lg_feed_message *message)
{
	switch (message->type) {
	case LG_FRAME_FEED_ENTRY:
		lg_put_feed_entry(buf, &message->entry, &message->payload);
		break;
	case LG_FRAME_FEED_REQUEST_RANGE:
		lg_put_feed_key(buf, &message->range.author);
		lg_put_cbor_uint(buf, message->range.from);
		lg_put_cbor_uint(buf, message->range.to);
		lg_put_cbor_uint(buf, message->range.flags);
		break;
	case LG_FRAME_FEED_REQUEST_BY_ID:
		put_id(buf, &message->by_id.id);
		lg_put_cbor_uint(buf, message->by_id.flags);
		break;
	case LG_FRAME_FEED_DONE:
		lg_put_cbor_uint(buf, message->done.code);
		lg_put_cbor_uint(buf, message->done.head);
		break;
	case LG_FRAME_FEED_FORK:
		lg_put_cbor_array(buf, 2);
		lg_put_feed_entry(buf, &message->fork[0], NULL);
		lg_put_feed_entry(buf, &message->fork[1], NULL);
		break;
	case LG_FRAME_BLOB_WANT:
	case LG_FRAME_BLOB_HAVE:
		put_list(buf, message);
		break;
	case LG_FRAME_BLOB_GET:
		lg_put_digest(buf, &message->get.digest);
		lg_put_cbor_uint(buf, message->get.offset);
		lg_put_cbor_uint(buf, message->get.max_size);
		break;
	case LG_FRAME_BLOB_DATA:
		lg_put_cbor_uint(buf, message->data.offset);
		lg_put_cbor_bytes(buf, message->data.bytes);
		break;
	default:
		break;
	}
}

void lg_put_feed_frame(struct lg_buf *buf, const struct lg_feed_message *message)
{
	size_t begun = lg_frame_begin(buf, message->type);
	size_t fields = fields_of(message->type);

	if (fields > 0) {
		lg_put_cbor_array(buf, fields);
		lg_put_cbor_uint(buf, message->request);
	}
	put_fields(buf, message);
	lg_length_end(buf, begun);
}

void lg_put_entry_frame(struct lg_buf *buf, uint64_t request, const struct lg_feed_entry *entry,
			const struct lg_feed_payload *payload)
{
	struct lg_feed_message message = { LG_FRAME_FEED_ENTRY, request, .entry = *entry };

	if (payload != NULL)
		message.payload = *payload;
	lg_put_feed_frame(buf, &message);
}

void lg_put_fork_frame(struct lg_buf *buf, const struct lg_feed_entry proof[2])
{
	struct lg_feed_message message = { LG_FRAME_FEED_FORK, .fork = { proof[0], proof[1] } };

	lg_put_feed_frame(buf, &message);
}
