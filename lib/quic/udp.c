/* One non-blocking socket, polled by libuv, with Linux's control messages on each send and read. */
#include "quic/udp.h"

#include <errno.h>
#include <linux/errqueue.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "base/memory.h"
#include "quic/host.h"

#define SOCKET_BUFFER_SIZE (4 * 1024 * 1024)
#define MAX_READ (64 * LG_KIB)
/* So much is read before other sockets and the timers have their turn. */
#define READS_PER_TURN 64
#define BYTES_PER_TURN (256 * LG_KIB)

struct lg_udp {
	uv_poll_t poll;
	int fd; /* -1 once closed */
	int family;
	struct lg_endpoint local;
	bool can_segment;
	const struct lg_udp_events *events;
	void *context;
	struct lg_udp *twin; /* or NULL */
};

/* What goes with the bytes in one sendmsg or recvmsg. */
struct message {
	struct msghdr header;
	struct iovec bytes;
	struct lg_sockaddr remote;
	_Alignas(struct cmsghdr) uint8_t control[256];
};

static void message_init(struct message *message, const void *bytes, size_t len)
{
	memset(message, 0, sizeof *message);
	message->bytes = (struct iovec){ (void *)bytes, len };
	message->header = (struct msghdr){ .msg_name = &message->remote,
					   .msg_namelen = sizeof message->remote.v6,
					   .msg_iov = &message->bytes,
					   .msg_iovlen = 1,
					   .msg_control = message->control };
}

static void add_control(struct message *message, int level, int type, struct lg_span value)
{
	struct cmsghdr *item = (void *)(message->control + message->header.msg_controllen);

	item->cmsg_level = level;
	item->cmsg_type = type;
	item->cmsg_len = CMSG_LEN(value.len);
	memcpy(CMSG_DATA(item), value.p, value.len);
	message->header.msg_controllen += CMSG_SPACE(value.len);
}

static bool find_control(struct message *message, int level, int type, void *value, size_t size)
{
	for (struct cmsghdr *item = CMSG_FIRSTHDR(&message->header); item != NULL;
	     item = CMSG_NXTHDR(&message->header, item)) {
		if (item->cmsg_level == level && item->cmsg_type == type) {
			memcpy(value, CMSG_DATA(item), size);
			return true;
		}
	}
	return false;
}

static ssize_t receive(struct lg_udp *udp, struct message *message, uint8_t *buffer, int flags)
{
	message_init(message, buffer, MAX_READ);
	message->header.msg_controllen = sizeof message->control;
	return recvmsg(udp->fd, &message->header, flags);
}

static struct lg_route route_of(const struct lg_udp *udp, struct message *message)
{
	struct lg_route route = { udp->local, lg_sockaddr_endpoint(&message->remote.any) };
	struct lg_sockaddr local = lg_sockaddr_of(&udp->local, udp->family);
	struct in6_pktinfo v6;
	struct in_pktinfo v4;

	if (find_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &v6, sizeof v6))
		local.v6.sin6_addr = v6.ipi6_addr;
	else if (find_control(message, IPPROTO_IP, IP_PKTINFO, &v4, sizeof v4))
		local.v4.sin_addr = v4.ipi_addr;
	route.local = lg_sockaddr_endpoint(&local.any);
	return route;
}

/* With receive offload, one read holds several datagrams of one size. */
static void deliver(struct lg_udp *udp, struct message *message, struct lg_span rest)
{
	struct lg_route route = route_of(udp, message);
	int segment = 0;

	if (!find_control(message, IPPROTO_UDP, UDP_GRO, &segment, sizeof segment) || segment <= 0)
		segment = (int)rest.len;
	while (rest.len > 0 && udp->fd >= 0) {
		struct lg_span datagram = { rest.p, LG_MIN(rest.len, (size_t)segment) };

		udp->events->received(udp->context, &route, datagram);
		rest = lg_span_after(rest, datagram.len);
	}
}

/* Whether nothing is left to read. */
static bool read_datagrams(struct lg_udp *udp, uint8_t *buffer)
{
	size_t bytes = 0;

	for (int reads = 0; reads < READS_PER_TURN && bytes < BYTES_PER_TURN && udp->fd >= 0;
	     reads++) {
		struct message message;
		ssize_t len = receive(udp, &message, buffer, 0);

		if (len < 0 && errno == EAGAIN)
			return true;
		if (len > 0) {
			deliver(udp, &message, (struct lg_span){ buffer, (size_t)len });
			bytes += (size_t)len;
		}
	}
	return false;
}

static void read_bounces(struct lg_udp *udp, uint8_t *buffer)
{
	for (int reads = 0; reads < READS_PER_TURN && udp->fd >= 0; reads++) {
		struct message message;
		struct sock_extended_err report;
		ssize_t len = receive(udp, &message, buffer, MSG_ERRQUEUE);

		if (len < 0)
			return;
		if (find_control(&message, IPPROTO_IP, IP_RECVERR, &report, sizeof report) ||
		    find_control(&message, IPPROTO_IPV6, IPV6_RECVERR, &report, sizeof report)) {
			struct lg_endpoint remote = lg_sockaddr_endpoint(&message.remote.any);

			udp->events->bounced(udp->context, &remote, (int)report.ee_errno,
					     (struct lg_span){ buffer, (size_t)len });
		}
	}
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	struct lg_udp *udp = LG_CONTAINER_OF(poll, struct lg_udp, poll);
	uint8_t buffer[MAX_READ];
	(void)events;

	/* libuv takes a queued bounce for a broken socket, and stops. */
	if (status < 0)
		uv_poll_start(poll, UV_READABLE, on_readable);
	/* Datagrams first: a peer's reason for closing says more than the bounce after it. */
	if (read_datagrams(udp, buffer) && status < 0)
		read_bounces(udp, buffer);
}

static bool set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* The socket works without any of these, only less well. */
static void tune(struct lg_udp *udp)
{
	const char *key_log = getenv("SSLKEYLOGFILE");

	if (udp->family == AF_INET6) {
		set_option(udp->fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
		set_option(udp->fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
		set_option(udp->fd, IPPROTO_IPV6, IPV6_RECVERR, 1);
	} else {
		set_option(udp->fd, IPPROTO_IP, IP_PKTINFO, 1);
	}
	set_option(udp->fd, IPPROTO_IP, IP_RECVERR, 1);
	set_option(udp->fd, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER_SIZE);
	set_option(udp->fd, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_SIZE);
	/* Logged keys are for a packet capture, where joined datagrams cannot be decrypted. */
	if (key_log != NULL && key_log[0] != '\0')
		return;
	set_option(udp->fd, IPPROTO_UDP, UDP_GRO, 1);
	udp->can_segment = set_option(udp->fd, IPPROTO_UDP, UDP_SEGMENT, 0);
}

static bool open_socket(struct lg_udp *udp, const struct lg_endpoint *local,
			const struct lg_endpoint *remote)
{
	const int type = SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
	const struct lg_endpoint *either = remote != NULL ? remote : local;
	struct lg_sockaddr address;

	udp->family = lg_endpoint_family(either);
	udp->fd = socket(udp->family, type, 0);
	if (udp->fd < 0 && errno == EAFNOSUPPORT && lg_endpoint_is_wildcard(either)) {
		udp->family = AF_INET;
		udp->fd = socket(udp->family, type, 0);
	}
	if (udp->fd < 0)
		return false;
	tune(udp);
	if (local != NULL) {
		address = lg_sockaddr_of(local, udp->family);
		if (bind(udp->fd, &address.any, address.len) != 0)
			return false;
	}
	address = lg_sockaddr_of(either, udp->family);
	if (remote != NULL && connect(udp->fd, &address.any, address.len) != 0)
		return false;
	if (getsockname(udp->fd, &address.any, &address.len) != 0)
		return false;
	udp->local = lg_sockaddr_endpoint(&address.any);
	return true;
}

struct lg_udp *lg_udp_open(uv_loop_t *loop, const struct lg_endpoint *local,
			   const struct lg_endpoint *remote, const struct lg_udp_events *events,
			   void *context)
{
	struct lg_udp *udp = LG_NEW(struct lg_udp);

	udp->events = events;
	udp->context = context;
	int cause =
		open_socket(udp, local, remote) ? -uv_poll_init(loop, &udp->poll, udp->fd) : errno;
	if (cause == 0) {
		uv_poll_start(&udp->poll, UV_READABLE, on_readable);
		return udp;
	}
	if (udp->fd >= 0)
		close(udp->fd);
	free(udp);
	errno = cause;
	return NULL;
}

bool lg_udp_add_twin(struct lg_udp *udp, const struct lg_endpoint *local)
{
	udp->twin = lg_udp_open(udp->poll.loop, local, NULL, udp->events, udp->context);
	return udp->twin != NULL;
}

static void on_closed(uv_handle_t *poll)
{
	free(LG_CONTAINER_OF(poll, struct lg_udp, poll));
}

void lg_udp_close(struct lg_udp *udp)
{
	if (udp == NULL)
		return;
	lg_udp_close(udp->twin);
	uv_close((uv_handle_t *)&udp->poll, on_closed);
	close(udp->fd);
	udp->fd = -1;
}

struct lg_endpoint lg_udp_local(const struct lg_udp *udp)
{
	return udp->local;
}

static void add_source(struct message *message, const struct lg_sockaddr *source)
{
	if (source->any.sa_family == AF_INET6) {
		struct in6_pktinfo info = { .ipi6_addr = source->v6.sin6_addr };

		add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, LG_SPAN_OF(info));
	} else {
		struct in_pktinfo info = { .ipi_spec_dst = source->v4.sin_addr };

		add_control(message, IPPROTO_IP, IP_PKTINFO, LG_SPAN_OF(info));
	}
}

static bool send_once(struct lg_udp *udp, const struct lg_route *route, struct lg_span bytes,
		      uint16_t segment)
{
	struct lg_sockaddr source = lg_sockaddr_of(&route->local, udp->family);
	struct message message;

	message_init(&message, bytes.p, bytes.len);
	message.remote = lg_sockaddr_of(&route->remote, udp->family);
	message.header.msg_namelen = message.remote.len;
	add_source(&message, &source);
	if (segment < bytes.len)
		add_control(&message, IPPROTO_UDP, UDP_SEGMENT, LG_SPAN_OF(segment));
	if (sendmsg(udp->fd, &message.header, 0) >= 0)
		return true;
	/* The system reports a bounce through the next send, even one to another peer. */
	return (errno == ECONNREFUSED || errno == EHOSTUNREACH || errno == ENETUNREACH) &&
	       sendmsg(udp->fd, &message.header, 0) >= 0;
}

void lg_udp_send(struct lg_udp *udp, const struct lg_route *route, struct lg_span bytes,
		 size_t segment)
{
	if (udp->twin != NULL && udp->twin->family == lg_endpoint_family(&route->local))
		udp = udp->twin;
	if (udp->can_segment && segment < bytes.len) {
		if (send_once(udp, route, bytes, (uint16_t)segment) || errno == EAGAIN)
			return;
		/* A device without checksum offload refuses segmentation with EIO. */
		udp->can_segment = errno != EIO;
	}
	while (bytes.len > 0) {
		struct lg_span datagram = { bytes.p, LG_MIN(bytes.len, segment) };

		send_once(udp, route, datagram, (uint16_t)segment);
		bytes = lg_span_after(bytes, datagram.len);
	}
}
