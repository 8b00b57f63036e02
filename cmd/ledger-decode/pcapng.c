/*
 * --pcapng: writes frames as a packet capture. Each peer's link becomes a made-up TCP connection,
 * because Wireshark limits the size of a packet but joins a stream. The dissector knows our port.
 */
#include "decode.h"
#include "quic/host.h"

#define SECTION_BLOCK 0x0a0d0d0a
#define INTERFACE_BLOCK 1
#define PACKET_BLOCK 6
#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define LINK_TYPE_RAW_IP 101
#define COMMENT_OPTION 1
#define FLAGS_OPTION 2
#define INBOUND 1
#define OUTBOUND 2

#define TCP_HEADER_SIZE 20
#define IPV4_HEADER_SIZE 20
#define TCP_PUSH_AND_ACK 0x18
#define HOPS 64
#define SEGMENT_SIZE 60000
/* Peers past this many share one connection. */
#define MAX_CONNECTIONS 65535

struct name {
	char text[LG_MARK_PEER_MAX + 1];
};

struct connection {
	struct lg_endpoint peer;
	bool is_made_up;	    /* the mark names no IP address */
	uint32_t sent[LG_SENT + 1]; /* bytes so far in each direction */
};

static struct lg_map connections = { .key_size = sizeof(struct name), sizeof(struct connection) };

/* Of the frame in hand. */
static struct connection *connection;
static enum lg_direction direction;
static int64_t time_us;

/* The whole file is big-endian, which its first block declares. */
static size_t begin_block(struct lg_buf *out, uint32_t type)
{
	lg_put_u32(out, type);
	lg_put_u32(out, 0);
	return out->len - 8;
}

static void pad(struct lg_buf *out, size_t block)
{
	lg_put_zeros(out, (4 - (out->len - block) % 4) % 4);
}

static void end_block(struct lg_buf *out, size_t block)
{
	uint32_t size = (uint32_t)(out->len + 4 - block);

	lg_put_u32(out, size);
	lg_store_be(out->p + block + 4, 4, size);
	cli_commit();
}

static void begin_file(void)
{
	static bool has_begun;
	struct lg_buf *out = &cli_stdout()->buffer;

	if (has_begun)
		return;
	has_begun = true;
	size_t block = begin_block(out, SECTION_BLOCK);

	lg_put_u32(out, BYTE_ORDER_MAGIC);
	lg_put_u16(out, 1); /* the version, 1.0 */
	lg_put_u16(out, 0);
	lg_put_i64(out, -1); /* the section's length is not known */
	end_block(out, block);
	block = begin_block(out, INTERFACE_BLOCK);
	lg_put_u16(out, LINK_TYPE_RAW_IP);
	lg_put_zeros(out, 6); /* no limit on a packet's size */
	end_block(out, block);
}

/* A peer without an IP address gets one of 198.18.0.0/16, which is reserved for tests. */
static struct connection *connection_to(struct lg_span peer)
{
	struct name name = { "" };
	struct lg_host host;
	struct lg_error error;

	memcpy(name.text, peer.p, peer.len);
	if (connections.count >= MAX_CONNECTIONS && lg_map_get(&connections, &name) == NULL)
		name = (struct name){ "" };
	struct connection *found = lg_map_put(&connections, &name);

	if (found->peer.port != 0)
		return found;
	bool is_host = lg_host_parse(name.text, LG_DEFAULT_PORT, &host, &error);

	found->is_made_up = !is_host || !lg_host_literal(&host, &found->peer);
	if (found->is_made_up) {
		found->peer = (struct lg_endpoint){ { [10] = 0xff, 0xff, 198, 18 },
						    is_host ? host.port : LG_DEFAULT_PORT };
		lg_store_be(found->peer.ip + 14, 2, connections.count);
	}
	return found;
}

/* A capture does not say where it was made, so our own address is all zeros. */
static void put_headers(struct lg_buf *out, size_t len)
{
	const struct lg_endpoint ours = { .port = LG_DISSECTOR_TCP_PORT };
	const struct lg_endpoint *from = direction == LG_SENT ? &ours : &connection->peer;
	const struct lg_endpoint *to = direction == LG_SENT ? &connection->peer : &ours;
	size_t skipped = lg_endpoint_is_ipv4(&connection->peer) ? 12 : 0;

	if (skipped > 0) {
		lg_put_u16(out, 0x4500);
		lg_put_u16(out, (uint16_t)(IPV4_HEADER_SIZE + TCP_HEADER_SIZE + len));
		lg_put_u32(out, 0);
		lg_put(out, (const uint8_t[]){ HOPS, IPPROTO_TCP, 0, 0 }, 4);
	} else {
		lg_put_u32(out, 0x60000000);
		lg_put_u16(out, (uint16_t)(TCP_HEADER_SIZE + len));
		lg_put(out, (const uint8_t[]){ IPPROTO_TCP, HOPS }, 2);
	}
	lg_put_span(out, lg_span_after(LG_SPAN_OF(from->ip), skipped));
	lg_put_span(out, lg_span_after(LG_SPAN_OF(to->ip), skipped));
	lg_put_u16(out, from->port);
	lg_put_u16(out, to->port);
	lg_put_u32(out, connection->sent[direction] + 1);
	lg_put_u32(out, connection->sent[direction == LG_SENT ? LG_RECEIVED : LG_SENT] + 1);
	lg_put_u8(out, TCP_HEADER_SIZE / 4 << 4);
	lg_put_u8(out, TCP_PUSH_AND_ACK);
	lg_put_u16(out, UINT16_MAX);
	lg_put_u32(out, 0); /* no checksum, and nothing urgent */
}

static void write_packet(struct lg_span segment, struct lg_span comment)
{
	struct lg_buf *out = &cli_stdout()->buffer;
	size_t block = begin_block(out, PACKET_BLOCK);

	lg_put_u32(out, 0); /* the interface */
	lg_put_i64(out, LG_MAX(time_us, 0));
	lg_put_zeros(out, 8);
	size_t packet = out->len;

	put_headers(out, segment.len);
	lg_put_span(out, segment);
	connection->sent[direction] += (uint32_t)segment.len;
	lg_store_be(out->p + packet - 8, 4, out->len - packet); /* as captured */
	lg_store_be(out->p + packet - 4, 4, out->len - packet); /* as sent */
	pad(out, block);
	if (comment.len > 0) {
		lg_put_u16(out, COMMENT_OPTION);
		lg_put_u16(out, (uint16_t)comment.len);
		lg_put_span(out, comment);
		pad(out, block);
	}
	lg_put_u16(out, FLAGS_OPTION);
	lg_put_u16(out, 4);
	lg_put_u32(out, direction == LG_SENT ? OUTBOUND : INBOUND);
	lg_put_u32(out, 0); /* the end of the options */
	end_block(out, block);
}

static void write_bytes(struct lg_span bytes, struct lg_span comment)
{
	for (size_t at = 0; at < bytes.len; at += SEGMENT_SIZE)
		write_packet((struct lg_span){ bytes.p + at, LG_MIN(bytes.len - at, SEGMENT_SIZE) },
			     comment);
}

static void write_piece(const struct lg_input_item *item)
{
	write_bytes(item->bytes, (struct lg_span){ 0 });
}

static void write_frame(const struct decoded *seen)
{
	const struct lg_mark none = { .peer = lg_span_text("") };
	const struct lg_mark *mark = seen->mark != NULL ? seen->mark : &none;
	struct lg_buf comment = { 0 };

	begin_file();
	if (seen->item.frame.type == LG_FRAME_MARK)
		return;
	audit_frame(seen);
	connection = connection_to(mark->peer);
	direction = mark->direction == LG_SENT ? LG_SENT : LG_RECEIVED;
	time_us = mark->time_us;
	if (connection->is_made_up)
		lg_put_escaped(&comment, mark->peer);
	if (mark->dropped > 0)
		lg_put_format(&comment, "%s(after %" PRIu32 " dropped)", comment.len > 0 ? " " : "",
			      mark->dropped);
	write_bytes(seen->item.bytes, lg_buf_span(&comment));
	lg_buf_free(&comment);
}

/* A capture of no frames must still be a file that opens. */
const struct printer write_pcapng = { write_frame, write_piece, .finish = begin_file };
