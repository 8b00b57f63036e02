#include "websocket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <unistd.h>

#include "bench.h"

#define READ_SIZE (256 * LG_KIB)

enum { FINAL = 0x80, MASKED = 0x80, TEXT = 1, CLOSE = 8, PING = 9, PONG = 10 };
enum { LENGTH_IN_16_BITS = 126, LENGTH_IN_64_BITS = 127 };

static void on_event(uv_poll_t *poll, int status, int events);

/* The mask is zeros, which leaves the bytes as they are. */
static void put_frame(struct websocket *socket, uint8_t opcode, struct lg_span body)
{
	lg_put_u8(&socket->out, FINAL | opcode);
	lg_put_u8(&socket->out, MASKED | (uint8_t)LG_MIN(body.len, LENGTH_IN_16_BITS));
	if (body.len >= LENGTH_IN_16_BITS)
		lg_put_u16(&socket->out, (uint16_t)body.len);
	lg_put_u32(&socket->out, 0);
	lg_put_span(&socket->out, body);
	uv_poll_start(&socket->poll, UV_READABLE | UV_WRITABLE, on_event);
}

void websocket_send(struct websocket *socket, const char *message)
{
	put_frame(socket, TEXT, lg_span_text(message));
}

static bool take_frame(struct websocket *socket, struct lg_span *in)
{
	struct lg_reader reader = { .rest = *in };
	uint8_t first = lg_read_u8(&reader), opcode = first & 0x0f;
	uint64_t len = lg_read_u8(&reader);

	if (len >= LENGTH_IN_16_BITS)
		len = len == LENGTH_IN_64_BITS ? lg_read_u64(&reader) : lg_read_u16(&reader);
	struct lg_span body = lg_read_span(&reader, len);

	if (reader.ran_out)
		return false;
	*in = reader.rest;
	if (opcode == PING)
		put_frame(socket, PONG, body);
	if (opcode >= CLOSE)
		return true;
	lg_put_span(&socket->message, body);
	if (first & FINAL) {
		socket->heard(lg_buf_text(&socket->message));
		socket->message.len = 0;
	}
	return true;
}

static void on_event(uv_poll_t *poll, int status, int events)
{
	struct websocket *socket = LG_CONTAINER_OF(poll, struct websocket, poll);
	ssize_t len;

	if (events & UV_WRITABLE && (len = write(socket->fd, socket->out.p, socket->out.len)) > 0)
		lg_buf_drop(&socket->out, (size_t)len);
	if (socket->out.len == 0)
		uv_poll_start(poll, UV_READABLE, on_event);
	len = read(socket->fd, lg_buf_extend(&socket->in, READ_SIZE), READ_SIZE);
	if (status < 0 || len == 0 || (len < 0 && errno != EAGAIN))
		give_up("CometBFT closed its WebSocket");
	socket->in.len -= READ_SIZE - (size_t)LG_MAX(len, 0);

	struct lg_span rest = lg_buf_span(&socket->in);

	while (take_frame(socket, &rest))
		continue;
	lg_buf_drop(&socket->in, socket->in.len - rest.len);
}

static int connect_to(unsigned port)
{
	struct sockaddr_in address = { AF_INET, htons((uint16_t)port),
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };

	for (int tries = 0; tries < 600; tries++) {
		int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0) {
			setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
			return fd;
		}
		close(fd);
		pause_ms(100);
	}
	give_up("nothing listens on port %u", port);
}

void websocket_open(struct websocket *socket, unsigned port, void (*heard)(const char *message))
{
	static const char request[] = "GET /websocket HTTP/1.1\r\nHost: 127.0.0.1\r\n"
				      "Connection: Upgrade\r\nUpgrade: websocket\r\n"
				      "Sec-WebSocket-Version: 13\r\n"
				      "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
	char answer[1024] = "";

	*socket = (struct websocket){ connect_to(port), .heard = heard };
	if (write(socket->fd, request, strlen(request)) < 0 ||
	    read(socket->fd, answer, sizeof answer - 1) < 0 || strstr(answer, " 101 ") == NULL)
		give_up("port %u refused a WebSocket", port);
	uv_poll_init(uv_default_loop(), &socket->poll, socket->fd);
	uv_poll_start(&socket->poll, UV_READABLE, on_event);
}

void websocket_close(struct websocket *socket)
{
	uv_close((uv_handle_t *)&socket->poll, NULL);
	close(socket->fd);
	lg_buf_free(&socket->in);
	lg_buf_free(&socket->out);
	lg_buf_free(&socket->message);
}
