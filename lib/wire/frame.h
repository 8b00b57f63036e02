/*
 * Frames: the header, the sizes that each type may have, and the marks that a capture puts between
 * frames. Most other bodies are in wire/control.h and wire/packet.h.
 */
#pragma once

#include "base/bytes.h"
#include "wire/rule.h"

#define LG_FRAME_MAGIC 0xbabe
#define LG_FRAME_HEADER_SIZE 8

/* The types that some code acts on. The table in frame.c knows the rest. */
enum lg_frame_type {
	LG_FRAME_HELLO = 250,
	LG_FRAME_PING = 500,
	LG_FRAME_ASK_PEERS = 1000,
	LG_FRAME_PUBLISH_PEERS = 1010,
	LG_FRAME_ASK_NODE_DETAILS = 1100,
	LG_FRAME_PUBLISH_SPORK = 2020,
	LG_FRAME_GRIDNODE = 2030,

	LG_FRAME_TRANSACTION = 4000,
	LG_FRAME_CONSENSUS = 4010,
	LG_FRAME_HEARTBEAT = 4020,
	LG_FRAME_STATUS = 4030,
	LG_FRAME_BLOCK_REQUEST = 4040,
	LG_FRAME_BLOCK_BATCH = 4050,

	LG_FRAME_FEATURES = 61000,
	LG_FRAME_GRANT = 61001,
	LG_FRAME_PEER_LIST = 61002,
	LG_FRAME_NODE_KEY = 61003,
	LG_FRAME_WISH = 61004,
	LG_FRAME_ASK_DETAILS = 61020,
	LG_FRAME_DETAILS = 61021,
	LG_FRAME_POLICY = 61030,
	LG_FRAME_SPORK_PIECE = 61031,

	LG_FRAME_GETANCPKGINFO = 61050,
	LG_FRAME_ANCPKGINFO = 61051,
	LG_FRAME_GETPKGTXNS = 61052,
	LG_FRAME_PKGTXNS = 61053,
	LG_FRAME_NOTFOUND = 61054,

	LG_FRAME_FEED_ENTRY = 61100,
	LG_FRAME_FEED_REQUEST_RANGE = 61101,
	LG_FRAME_FEED_REQUEST_BY_ID = 61102,
	LG_FRAME_FEED_DONE = 61103,
	LG_FRAME_FEED_CANCEL = 61104,
	LG_FRAME_FEED_FORK = 61105,
	LG_FRAME_BLOB_WANT = 61110,
	LG_FRAME_BLOB_HAVE = 61111,
	LG_FRAME_BLOB_GET = 61112,
	LG_FRAME_BLOB_DATA = 61113,

	LG_FRAME_MARK = 61200,
	LG_FRAME_LINK = 61201,

	LG_FRAME_SIGNER_HELLO = 61300,
	LG_FRAME_SIGN_BALLOT = 61301,
	LG_FRAME_SIGN_PROPOSAL = 61302,
	LG_FRAME_SIGN_HEARTBEAT = 61303,
	LG_FRAME_SIGNATURE = 61304,
	LG_FRAME_SIGN_REFUSAL = 61305,
};

/* Which part of which protocol a type belongs to, and so which links may carry it. */
enum lg_frame_family {
	LG_FAMILY_UNKNOWN, /* unassigned, and then it must be empty; or from a later release */
	LG_FAMILY_COMMON,  /* hello, ping and peers: under every protocol name */
	LG_FAMILY_OPAQUE,  /* sporks, gridnodes, storage and proxy: a node reads sporks at most */
	LG_FAMILY_LEDGER,
	LG_FAMILY_CONTROL, /* this one and the next two: only under ledgerkit/1 */
	LG_FAMILY_PACKAGE,
	LG_FAMILY_FEED,
	LG_FAMILY_MARK, /* this one and the next: only in pipes and files */
	LG_FAMILY_SIGNER,
};

struct lg_frame_spec {
	uint16_t type;
	const char *name; /* lower case with hyphens; "unknown" for a type that has none */
	enum lg_frame_family family;
	uint32_t min_size, max_size; /* of the body; the first is larger if no size is allowed */
};

struct lg_frame_spec lg_frame_spec(uint16_t type);
LG_MUST_USE bool lg_frame_type_named(const char *name, uint16_t *type);
/* Whether the type is one that only ledgerkit/1 carries, known to this release or not. */
bool lg_frame_is_extension(uint16_t type);

struct lg_frame_header {
	uint16_t type;
	uint32_t size; /* of the body */
};

/* LG_RULE_FRAME_MAGIC or LG_RULE_FRAME_SIZE, with *header filled either way. */
LG_MUST_USE enum lg_rule lg_frame_header_decode(const uint8_t bytes[LG_FRAME_HEADER_SIZE],
						struct lg_frame_header *header);

struct lg_frame {
	uint16_t type;
	struct lg_span body;
};

/*
 * Takes one frame off the front of *in, pointing into it. Changes nothing unless it returns
 * LG_VALID. LG_RULE_TRUNCATED means that more input is needed; after any other refusal the stream
 * cannot be resumed.
 */
LG_MUST_USE enum lg_rule lg_frame_take(struct lg_span *in, struct lg_frame *frame);

/* The frame that `bytes` holds, which is known to be whole and good. */
struct lg_frame lg_frame_of(struct lg_span bytes);

/* Writes a header. Write the body next, and then pass the result to lg_length_end. */
size_t lg_frame_begin(struct lg_buf *buf, uint16_t type);
void lg_put_frame(struct lg_buf *buf, const struct lg_frame *frame);

/*
 * A mark tells when the next frame of a capture crossed which link. Its body is an i64 time, a u8
 * direction, a u32 count of dropped frames, and the peer's name to the end.
 */

#define LG_MARK_PEER_MAX 255

enum lg_direction { LG_RECEIVED, LG_SENT };

struct lg_mark {
	int64_t time_us; /* since the Unix epoch */
	uint8_t direction;
	uint32_t dropped;    /* frames that the recorder lost just before this one */
	struct lg_span peer; /* foreign text: escape it */
};

/* Takes a body whose size the header check has passed. `peer` points into it. */
struct lg_mark lg_mark_decode(struct lg_span body);
/* A longer name than LG_MARK_PEER_MAX is cut. */
void lg_put_mark_frame(struct lg_buf *buf, const struct lg_mark *mark);

/*
 * In a capture a link frame says that the link of its mark has opened or closed. Its body is a u8
 * event and a text: the protocol's name, or the reason for closing, cut to LG_MARK_PEER_MAX.
 */
enum lg_link_event { LG_LINK_OPENED, LG_LINK_CLOSED };

void lg_put_link_frame(struct lg_buf *buf, enum lg_link_event event, const char *detail);
