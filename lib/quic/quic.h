/*
 * QUIC on a libuv loop: a listener and a dialler. To its owner a connection is one stream of bytes
 * each way, the main stream. Upstream's second stream is served inside, unseen by the owner.
 *
 * Everything runs on the loop's thread. Events come only from the loop, never from inside a call
 * of the owner's, and an event may call any function here.
 */
#pragma once

#include <uv.h>

#include "base/bytes.h"
#include "quic/host.h"

#define LG_QUIC_MAX_PROTOCOLS 8

struct lg_quic;
struct lg_quic_conn;

enum lg_quic_cause {
	LG_QUIC_CLOSED_HERE,	/* by lg_quic_close */
	LG_QUIC_CLOSED_BY_PEER, /* it closed, ended the stream, restarted or stopped */
	LG_QUIC_UNREACHABLE,	/* a dial found no address, no listener or no answer */
	LG_QUIC_NO_PROTOCOL,	/* a dial found no protocol name in common */
	LG_QUIC_SILENT,		/* nothing came for idle_ms */
	LG_QUIC_BROKEN,		/* it broke the rules of QUIC or TLS */
};

struct lg_quic_events {
	/*
	 * The handshake is done, and lg_quic_protocol and lg_quic_peer are known. This is the first
	 * that the owner hears of an incoming connection: give it an owner with lg_quic_set_owner.
	 * `next` is asked straight afterwards.
	 */
	void (*opened)(void *context, struct lg_quic_conn *conn);
	/*
	 * Returns how many of the bytes it consumed. If not all, nothing more is offered until
	 * lg_quic_resume, and the peer runs out of credit after one window.
	 */
	size_t (*received)(void *owner, struct lg_span bytes);
	/*
	 * The next bytes to send, of which the connection takes over one share, or NULL to be left
	 * alone until lg_quic_wake. It is asked only when less than a packet is unsent, so what is
	 * urgent waits behind one blob at most.
	 */
	struct lg_blob *(*next)(void *owner);
	/*
	 * The last event, after which the connection is gone. It comes exactly once for each dial
	 * and each incoming connection that opened. `why` is a clause such as "nothing listens
	 * there", and may hold a peer's text.
	 */
	void (*closed)(void *owner, enum lg_quic_cause cause, const char *why);
};

/* A number that is left 0 takes the default beside it. */
struct lg_quic_options {
	const struct lg_quic_events *events; /* borrowed, as are the names */
	void *context;
	const char *const *protocols; /* in order of preference, for both roles */
	size_t protocol_count;

	uint32_t handshake_ms; /* 10 s, for a dial with its name look-up too */
	uint32_t idle_ms;      /* 20 s; a quiet connection is kept alive at a quarter of this */
	size_t window;	       /* 1 MiB: how far a peer may send beyond what was consumed */
	size_t max_incoming;   /* 256 */
};

struct lg_quic *lg_quic_new(uv_loop_t *loop, const struct lg_quic_options *options);
/*
 * A secret of any length that outlasts a restart. With it a restarted listener can prove to its old
 * peers, at their next packet, that their connections are gone. Call it before the loop runs.
 */
void lg_quic_set_reset_secret(struct lg_quic *quic, struct lg_span secret);

/*
 * Closes every connection, with no further event. The memory goes when the loop has run again.
 * Takes NULL too.
 */
void lg_quic_free(struct lg_quic *quic);

/*
 * At most once, on one address or on one of each family, all with the port of the first. The
 * wildcard "::" serves IPv4 too. Dials of the first one's family leave from that address. Port 0 is
 * replaced in *local by the port chosen. LG_ECONFIG if the port is in use or an address is not this
 * machine's.
 */
LG_MUST_USE bool lg_quic_listen(struct lg_quic *quic, struct lg_addresses *local,
				struct lg_error *error);

/*
 * Looks the name up without blocking, and tries its addresses in turn. Every failure comes as the
 * `closed` event. The listener learns of the main stream only when bytes are sent on it.
 */
struct lg_quic_conn *lg_quic_dial(struct lg_quic *quic, const struct lg_host *host, void *owner);

void lg_quic_set_owner(struct lg_quic_conn *conn, void *owner);
/* There is something to send: `next` will be asked when there is room. Cheap to repeat. */
void lg_quic_wake(struct lg_quic_conn *conn);
/* Offers again what `received` left. Cheap to repeat. */
void lg_quic_resume(struct lg_quic_conn *conn);
/*
 * Abrupt: what is not yet acknowledged may be lost. The peer is told `reason`, which may be "".
 * The only event to follow is `closed`.
 */
void lg_quic_close(struct lg_quic_conn *conn, const char *reason);

/* These six are for a connection that has opened. */
bool lg_quic_is_incoming(const struct lg_quic_conn *conn);
/* One of the pointers in the options' list. */
const char *lg_quic_protocol(const struct lg_quic_conn *conn);
struct lg_endpoint lg_quic_peer(const struct lg_quic_conn *conn);
/* The address at which the peer reaches us, unless something on the way translates it. */
struct lg_endpoint lg_quic_local(const struct lg_quic_conn *conn);
/* Smoothed. */
uint64_t lg_quic_rtt_us(const struct lg_quic_conn *conn);
/* A secret that both ends of this connection have, and no other connection. */
struct lg_binding lg_quic_binding(const struct lg_quic_conn *conn);

/* The version of ngtcp2 in use, such as "0.12.1". */
const char *lg_quic_library_version(void);
/* True before ngtcp2 1.4, where a peer that has finished the handshake can abort the process. */
bool lg_quic_library_is_fragile(void);
