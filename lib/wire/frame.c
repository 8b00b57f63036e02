#include "wire/frame.h"

#define EXTENSION_MAX 65536
#define FIRST_EXTENSION 61000
#define FIRST_FEED_TYPE 61100
#define FIRST_MARK_TYPE 61200
#define LAST_MARK_TYPE 61299

static const struct lg_frame_spec specs[] = {
	{ LG_FRAME_TRANSACTION, "transaction", LG_FAMILY_LEDGER, 4, 167 },
	{ LG_FRAME_CONSENSUS, "consensus", LG_FAMILY_LEDGER, 4, 528445 },
	{ LG_FRAME_HEARTBEAT, "heartbeat", LG_FAMILY_LEDGER, 176, 176 },
	{ LG_FRAME_STATUS, "status", LG_FAMILY_LEDGER, 136, 136 },
	{ LG_FRAME_BLOCK_REQUEST, "block-request", LG_FAMILY_LEDGER, 20, 20 },
	{ LG_FRAME_BLOCK_BATCH, "block-batch", LG_FAMILY_LEDGER, 12, 8454156 },

	{ LG_FRAME_MARK, "mark", LG_FAMILY_MARK, 13, 13 + LG_MARK_PEER_MAX },
	{ LG_FRAME_LINK, "link", LG_FAMILY_MARK, 1, 1 + LG_MARK_PEER_MAX },

	{ LG_FRAME_FEATURES, "features", LG_FAMILY_CONTROL, 8, 8 },
	{ LG_FRAME_GRANT, "grant", LG_FAMILY_CONTROL, 5, 5 },
	{ LG_FRAME_PEER_LIST, "peer-list", LG_FAMILY_CONTROL, 8, EXTENSION_MAX },
	{ LG_FRAME_NODE_KEY, "node-key", LG_FAMILY_CONTROL, 96, 96 },
	{ LG_FRAME_WISH, "wish", LG_FAMILY_CONTROL, 1, 1 },
	{ LG_FRAME_ASK_DETAILS, "ask-details", LG_FAMILY_CONTROL, 0, 0 },
	{ LG_FRAME_DETAILS, "details", LG_FAMILY_CONTROL, 12, EXTENSION_MAX },
	{ LG_FRAME_POLICY, "policy", LG_FAMILY_CONTROL, 72, 72 },
	{ LG_FRAME_SPORK_PIECE, "spork-piece", LG_FAMILY_CONTROL, 1, EXTENSION_MAX },

	{ LG_FRAME_GETANCPKGINFO, "getancpkginfo", LG_FAMILY_PACKAGE, 0, EXTENSION_MAX },
	{ LG_FRAME_ANCPKGINFO, "ancpkginfo", LG_FAMILY_PACKAGE, 0, EXTENSION_MAX },
	{ LG_FRAME_GETPKGTXNS, "getpkgtxns", LG_FAMILY_PACKAGE, 0, EXTENSION_MAX },
	{ LG_FRAME_PKGTXNS, "pkgtxns", LG_FAMILY_PACKAGE, 0, EXTENSION_MAX },
	{ LG_FRAME_NOTFOUND, "notfound", LG_FAMILY_PACKAGE, 0, EXTENSION_MAX },

	{ LG_FRAME_FEED_ENTRY, "entry", LG_FAMILY_FEED, 0, 655360 },
	{ LG_FRAME_FEED_REQUEST_RANGE, "request-range", LG_FAMILY_FEED, 0, 128 },
	{ LG_FRAME_FEED_REQUEST_BY_ID, "request-by-id", LG_FAMILY_FEED, 0, 128 },
	{ LG_FRAME_FEED_DONE, "done", LG_FAMILY_FEED, 0, 32 },
	{ LG_FRAME_FEED_CANCEL, "cancel", LG_FAMILY_FEED, 0, 16 },
	{ LG_FRAME_FEED_FORK, "fork", LG_FAMILY_FEED, 0, 1024 },
	{ LG_FRAME_BLOB_WANT, "blob-want", LG_FAMILY_FEED, 0, 4096 },
	{ LG_FRAME_BLOB_HAVE, "blob-have", LG_FAMILY_FEED, 0, 4096 },
	{ LG_FRAME_BLOB_GET, "blob-get", LG_FAMILY_FEED, 0, 128 },
	{ LG_FRAME_BLOB_DATA, "blob-data", LG_FAMILY_FEED, 0, 65600 },

	{ LG_FRAME_SIGNER_HELLO, "signer-hello", LG_FAMILY_SIGNER, 96, 96 },
	{ LG_FRAME_SIGN_BALLOT, "sign-ballot", LG_FAMILY_SIGNER, 178, 178 },
	{ LG_FRAME_SIGN_PROPOSAL, "sign-proposal", LG_FAMILY_SIGNER, 1, 528441 },
	{ LG_FRAME_SIGN_HEARTBEAT, "sign-heartbeat", LG_FAMILY_SIGNER, 176, 176 },
	{ LG_FRAME_SIGNATURE, "signature", LG_FAMILY_SIGNER, 76, 76 },
	{ LG_FRAME_SIGN_REFUSAL, "sign-refusal", LG_FAMILY_SIGNER, 15, 711 },

	{ LG_FRAME_HELLO, "hello", LG_FAMILY_COMMON, 16, 16 },
	{ LG_FRAME_PING, "ping", LG_FAMILY_COMMON, 16, 16 },
	{ LG_FRAME_ASK_PEERS, "ask-peers", LG_FAMILY_COMMON, 8, 8 },
	{ LG_FRAME_PUBLISH_PEERS, "publish-peers", LG_FAMILY_COMMON, 8, 2391999 },
	{ LG_FRAME_ASK_NODE_DETAILS, "ask-node-details", LG_FAMILY_COMMON, 8, 8 },
	{ 1110, "publish-node-details", LG_FAMILY_COMMON, 0, 0 },

	{ 2000, "ask-sporks", LG_FAMILY_OPAQUE, 0, 0 },
	{ 2010, "grow-spork", LG_FAMILY_OPAQUE, 0, 0 },
	{ LG_FRAME_PUBLISH_SPORK, "publish-spork", LG_FAMILY_OPAQUE, 2, 16777216 },
	/* Early revisions send 277 to 682 bytes, and late ones 309 to 714. */
	{ LG_FRAME_GRIDNODE, "gridnode", LG_FAMILY_OPAQUE, 277, 714 },
	{ 3000, "store-fragment", LG_FAMILY_OPAQUE, 12, 268435448 },
	{ 3010, "fetch-fragment", LG_FAMILY_OPAQUE, 40, 40 },
	{ 3020, "fragment-reply", LG_FAMILY_OPAQUE, 13, 268435448 },
	{ 3030, "has-fragment", LG_FAMILY_OPAQUE, 10, 131082 },
	{ 3040, "fragment-status", LG_FAMILY_OPAQUE, 10, 565258 },
	{ 3050, "delete-group", LG_FAMILY_OPAQUE, 152, 152 },
	{ 3060, "storage-ack", LG_FAMILY_OPAQUE, 9, 9 },
	/* The proxy service's frames have bodies only on its own stream. */
	{ 5000, "join-chain", LG_FAMILY_OPAQUE, 0, 0 },
	{ 5010, "join-reply", LG_FAMILY_OPAQUE, 0, 0 },
	{ 5020, "chain-entry", LG_FAMILY_OPAQUE, 0, 0 },
	{ 5030, "chain-heads", LG_FAMILY_OPAQUE, 0, 0 },
	{ 5040, "fetch-entries", LG_FAMILY_OPAQUE, 0, 0 },
	{ 5050, "entry-refused", LG_FAMILY_OPAQUE, 0, 0 },
	{ 5060, "leave-chain", LG_FAMILY_OPAQUE, 0, 0 },
	{ 5070, "chain-stem", LG_FAMILY_OPAQUE, 0, 0 },
};

struct lg_frame_spec lg_frame_spec(uint16_t type)
{
	struct lg_frame_spec unknown = { type, "unknown", LG_FAMILY_UNKNOWN, 0, 0 };

	for (size_t i = 0; i < LG_COUNT(specs); i++)
		if (specs[i].type == type)
			return specs[i];

	/* A later release may add link frames and marks, which we skip, but no feed frames. */
	if (type >= FIRST_FEED_TYPE && type < FIRST_MARK_TYPE)
		unknown.min_size = 1;
	else if (type >= FIRST_EXTENSION && type <= LAST_MARK_TYPE)
		unknown.max_size = EXTENSION_MAX;
	return unknown;
}

bool lg_frame_type_named(const char *name, uint16_t *type)
{
	for (size_t i = 0; i < LG_COUNT(specs); i++) {
		if (strcmp(specs[i].name, name) == 0) {
			*type = specs[i].type;
			return true;
		}
	}
	return false;
}

bool lg_frame_is_extension(uint16_t type)
{
	return type >= FIRST_EXTENSION && type < FIRST_MARK_TYPE;
}

enum lg_rule lg_frame_header_decode(const uint8_t bytes[LG_FRAME_HEADER_SIZE],
				    struct lg_frame_header *header)
{
	header->type = (uint16_t)lg_load_be(bytes + 2, 2);
	header->size = (uint32_t)lg_load_be(bytes + 4, 4);
	if (lg_load_be(bytes, 2) != LG_FRAME_MAGIC)
		return LG_RULE_FRAME_MAGIC;

	struct lg_frame_spec spec = lg_frame_spec(header->type);

	return header->size >= spec.min_size && header->size <= spec.max_size ? LG_VALID
									      : LG_RULE_FRAME_SIZE;
}

enum lg_rule lg_frame_take(struct lg_span *in, struct lg_frame *frame)
{
	struct lg_frame_header header;

	if (in->len < LG_FRAME_HEADER_SIZE)
		return LG_RULE_TRUNCATED;
	/* Judged on the header alone, so that a false size takes no memory. */
	enum lg_rule rule = lg_frame_header_decode(in->p, &header);

	if (rule != LG_VALID)
		return rule;
	if (header.size > in->len - LG_FRAME_HEADER_SIZE)
		return LG_RULE_TRUNCATED;
	*frame = (struct lg_frame){ header.type, { in->p + LG_FRAME_HEADER_SIZE, header.size } };
	*in = lg_span_after(*in, LG_FRAME_HEADER_SIZE + header.size);
	return LG_VALID;
}

struct lg_frame lg_frame_of(struct lg_span bytes)
{
	return (struct lg_frame){ (uint16_t)lg_load_be(bytes.p + 2, 2),
				  lg_span_after(bytes, LG_FRAME_HEADER_SIZE) };
}

size_t lg_frame_begin(struct lg_buf *buf, uint16_t type)
{
	lg_put_u16(buf, LG_FRAME_MAGIC);
	lg_put_u16(buf, type);
	return lg_length_begin(buf);
}

void lg_put_frame(struct lg_buf *buf, const struct lg_frame *frame)
{
	size_t begun = lg_frame_begin(buf, frame->type);

	lg_put_span(buf, frame->body);
	lg_length_end(buf, begun);
}

struct lg_mark lg_mark_decode(struct lg_span body)
{
	struct lg_reader reader = { .rest = body };
	struct lg_mark mark;

	mark.time_us = lg_read_i64(&reader);
	mark.direction = lg_read_u8(&reader);
	mark.dropped = lg_read_u32(&reader);
	mark.peer = reader.rest;
	return mark;
}

void lg_put_mark_frame(struct lg_buf *buf, const struct lg_mark *mark)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_MARK);

	lg_put_i64(buf, mark->time_us);
	lg_put_u8(buf, mark->direction);
	lg_put_u32(buf, mark->dropped);
	lg_put(buf, mark->peer.p, LG_MIN(mark->peer.len, LG_MARK_PEER_MAX));
	lg_length_end(buf, frame);
}

void lg_put_link_frame(struct lg_buf *buf, enum lg_link_event event, const char *detail)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_LINK);

	lg_put_u8(buf, (uint8_t)event);
	lg_put(buf, detail, strnlen(detail, LG_MARK_PEER_MAX));
	lg_length_end(buf, frame);
}
