/*
 * Checks a frame, finds its layout, and shows or builds it by that. The layouts here are those of
 * the frames that belong neither to the ledger nor to feeds.
 */
#include "dump/frame_text.h"

#include "dump/field.h"
#include "dump/objects.h"
#include "dump/spork_json.h"
#include "feed/message.h"
#include "wire/control.h"
#include "wire/details.h"
#include "wire/signer_frames.h"

/* clang-format off */
#define U8(name) { (name), &lg_field_number, .size = 1, 0, UINT8_MAX }
#define U16(name) { (name), &lg_field_number, .size = 2, 0, UINT16_MAX }
#define U32(name) { (name), &lg_field_number, .size = 4, 0, UINT32_MAX }
#define FLAG(name, bit) { (name), &lg_field_flag, .max = (bit) }
#define RESERVED(bytes, flags) { "reserved", &lg_field_reserved, .size = (bytes), .max = (flags) }
/* clang-format on */

static const struct lg_field peer[] = {
	U16("port"),
	RESERVED(6, 0),
	{ "address", .type = &lg_field_terminated_text },
	{ 0 },
};

static const struct lg_field peers[] = {
	COUNT("peers", INT16_MAX),
	RESERVED(6, 0),
	ITEMS("peers", OBJECT(NULL, peer)),
	{ 0 },
};

/* `rest` follows the header. A spork that comes in pieces does not parse, and so has no fields. */
static void derive_spork(struct lg_display *display, const char *name, struct lg_span rest)
{
	lg_spork_show(
		display, name,
		(struct lg_span){ rest.p - LG_SPORK_HEADER_SIZE, rest.len + LG_SPORK_HEADER_SIZE });
}

static const struct lg_field spork[] = {
	U16("sporkType"),
	U16("flags"),
	RESERVED(4, 0),
	I64("time", INT64_MIN),
	I64("previousTime", INT64_MIN),
	{ "reservedAfter", &lg_field_reserved, .size = 8 },
	DERIVED("spork", derive_spork),
	{ "data", .type = &lg_field_rest },
	{ 0 },
};

static const struct lg_field gridnode[] = {
	U8("status"),
	I64("time", INT64_MIN),
	{ "id", &lg_field_text, .size = 2 },
	{ "host", &lg_field_text, .size = 2 },
	{ "signature", .type = &lg_field_counted },
	{ 0 },
};

static const struct lg_field storage[] = {
	HEX("requestId", 8),
	{ "data", .type = &lg_field_rest },
	{ 0 },
};

static const struct lg_field grant[] = {
	{ "kind", &lg_field_named, .max = LG_KINDS - 1,
	  .names = LG_NAMES("transaction", "heartbeat", "consensus", "status", "block-request",
			    "package") },
	U32("tokens"),
	{ 0 },
};

static const struct lg_field listed_link[] = {
	KEY("nodeKey"),
	{ "direction", &lg_field_named, .max = LG_SENT, .names = LG_NAMES("in", "out") },
	U16("port"),
	{ "address", &lg_field_text, .size = 2 },
	{ 0 },
};

static const struct lg_field details[] = {
	{ "release", &lg_field_text, .size = 2 },
	I64("stuckMillis", INT64_MIN),
	OBJECTS("links", LG_DETAILS_MAX_LINKS, listed_link),
	{ 0 },
};

static const struct lg_field package_ids[] = {
	HASH("orphan"),
	COUNT("ids", UINT16_MAX),
	ITEMS("ids", HASH(NULL)),
	{ 0 },
};

static const struct lg_field package_txs[] = {
	HASH("orphan"),
	OBJECTS("transactions", UINT16_MAX, lg_tx_layout),
	{ 0 },
};

static const struct lg_field mark[] = {
	I64("timeMicros", INT64_MIN),
	{ "direction", &lg_field_named, .max = LG_SENT, .names = LG_NAMES("received", "sent") },
	U32("dropped"),
	{ "peer", .type = &lg_field_text },
	{ 0 },
};

static const struct lg_field link_event[] = {
	{ "event", &lg_field_named, .max = LG_LINK_CLOSED, .names = LG_NAMES("opened", "closed") },
	{ "detail", .type = &lg_field_text },
	{ 0 },
};

static const struct {
	uint16_t type;
	const struct lg_field *fields;
} layouts[] = {
	{ LG_FRAME_MARK, mark },
	{ LG_FRAME_LINK, link_event },
	{ LG_FRAME_HELLO, LG_FIELDS(U16("port"), RESERVED(14, 0)) },
	{ LG_FRAME_PING, LG_FIELDS(HEX("token", 8), FLAG("answer", 1), RESERVED(8, 1)) },
	{ LG_FRAME_ASK_PEERS,
	  LG_FIELDS({ "wanted", &lg_field_number, .size = 2, INT16_MIN, INT16_MAX },
		    RESERVED(6, 0)) },
	{ LG_FRAME_ASK_NODE_DETAILS,
	  LG_FIELDS(FLAG("protocols", 1), FLAG("version", 2), RESERVED(8, 3)) },
	{ LG_FRAME_PUBLISH_PEERS, peers },
	{ LG_FRAME_PUBLISH_SPORK, spork },
	{ LG_FRAME_GRIDNODE, gridnode },
	{ LG_FRAME_FEATURES, LG_FIELDS(HEX("features", 8)) },
	{ LG_FRAME_GRANT, grant },
	{ LG_FRAME_DETAILS, details },
	{ LG_FRAME_PEER_LIST, peers },
	{ LG_FRAME_NODE_KEY, LG_FIELDS(KEY("nodeKey"), SIGNATURE) },
	{ LG_FRAME_WISH, LG_FIELDS(U8("relay")) },
	{ LG_FRAME_POLICY, LG_FIELDS(HASH("digest"), I64("minimumFeeUnits", INT64_MIN)) },
	{ LG_FRAME_SPORK_PIECE, LG_FIELDS({ "data", .type = &lg_field_rest }) },
	{ LG_FRAME_GETANCPKGINFO, LG_FIELDS(HASH("orphan"), I64("fromNonce", INT64_MIN)) },
	{ LG_FRAME_ANCPKGINFO, package_ids },
	{ LG_FRAME_GETPKGTXNS, package_ids },
	{ LG_FRAME_PKGTXNS, package_txs },
	{ LG_FRAME_NOTFOUND, LG_FIELDS(HASH("orphan"), U16("asked")) },
};

const struct lg_field *lg_layout_of(uint16_t type, const char *name)
{
	static const struct lg_field nothing[] = { { 0 } };
	struct lg_frame_spec spec = lg_frame_spec(type);

	if (spec.family == LG_FAMILY_LEDGER || spec.family == LG_FAMILY_SIGNER)
		return lg_ledger_layout_of(name);
	if (spec.family == LG_FAMILY_FEED)
		return lg_feed_layout_of(type);
	for (size_t i = 0; i < LG_COUNT(layouts); i++)
		if (layouts[i].type == type)
			return layouts[i].fields;
	if (spec.max_size == 0)
		return nothing;
	return spec.family == LG_FAMILY_OPAQUE ? storage : NULL;
}

static const struct lg_field raw_layout[] = { { "body", .type = &lg_field_rest }, { 0 } };

static bool body_holds(const struct lg_frame *frame, struct lg_packet *packet,
		       struct lg_error *error)
{
	enum lg_frame_family family = lg_frame_spec(frame->type).family;
	struct lg_feed_message message;
	struct lg_package_frame package;
	struct lg_endpoint listed[LG_PEERS_MAX];
	struct lg_details told;
	size_t count;

	packet->type = 0;
	if (family == LG_FAMILY_LEDGER)
		return lg_rule_holds(lg_packet_decode(frame, packet), error);
	if (family == LG_FAMILY_PACKAGE)
		return lg_rule_holds(lg_package_frame_decode(frame, &package), error);
	if (family == LG_FAMILY_SIGNER)
		return lg_signer_frame_is_whole(frame) ||
		       lg_fail(error, LG_EINVALID, "its body is malformed");
	if (family == LG_FAMILY_FEED)
		return lg_feed_message_decode(frame, &message, error);
	if (frame->type == LG_FRAME_DETAILS)
		return lg_rule_holds(lg_details_decode(frame->body, &told), error);
	if (frame->type == LG_FRAME_PUBLISH_PEERS || frame->type == LG_FRAME_PEER_LIST)
		return lg_rule_holds(lg_peers_decode(frame->body, listed, &count), error);
	return true;
}

bool lg_frame_check(const struct lg_frame *frame, struct lg_packet *packet, struct lg_error *error)
{
	return body_holds(frame, packet, error) ||
	       lg_fail_in(error, "a bad %s frame", lg_frame_spec(frame->type).name);
}

const char *lg_frame_name(const struct lg_frame *frame, const struct lg_packet *packet)
{
	return frame->type == LG_FRAME_CONSENSUS ? lg_message_name(&packet->message)
						 : lg_frame_spec(frame->type).name;
}

bool lg_frame_type_of_name(const char *name, uint16_t *type)
{
	*type = LG_FRAME_CONSENSUS;
	return lg_frame_type_named(name, type) || lg_ledger_layout_of(name) != NULL;
}

/* Upstream has changed these two, so a body that does not fit their layout is no fault. */
static bool fits_layout(const struct lg_frame *frame)
{
	struct lg_reader reader = { .rest = frame->body };

	if (frame->type != LG_FRAME_GRIDNODE)
		return frame->type != LG_FRAME_PUBLISH_SPORK ||
		       frame->body.len >= LG_SPORK_HEADER_SIZE;
	lg_read_span(&reader, 1 + sizeof(int64_t));
	for (int field = 0; field < 3; field++)
		lg_read_sized(&reader);
	return lg_reader_is_done(&reader);
}

static void show(struct lg_display *display, const struct lg_field *layout, struct lg_span bytes)
{
	lg_fields_show(&(struct lg_walk){ .in.rest = bytes, .display = display }, layout);
}

void lg_frame_show(struct lg_display *display, const struct lg_frame *frame,
		   const struct lg_packet *packet)
{
	const struct lg_field *layout = lg_layout_of(frame->type, lg_frame_name(frame, packet));

	if (lg_frame_spec(frame->type).family == LG_FAMILY_UNKNOWN)
		lg_display_number(display, "number", frame->type, LG_DERIVED);
	if (display->form == LG_DISPLAY_LINE && packet->type != 0)
		lg_put_packet_summary(display->json.out, packet);
	else
		show(display, layout != NULL && fits_layout(frame) ? layout : raw_layout,
		     frame->body);
}

void lg_block_show(struct lg_display *display, const struct lg_block *block)
{
	if (display->form == LG_DISPLAY_LINE)
		lg_put_block_summary(display->json.out, block);
	else
		show(display, lg_block_layout, block->bytes);
}

void lg_tx_show(struct lg_display *display, struct lg_span bytes)
{
	struct lg_tx tx;

	if (display->form != LG_DISPLAY_LINE)
		show(display, lg_tx_layout, bytes);
	else if (lg_tx_next(&bytes, &tx).len > 0)
		lg_put_tx_words(display->json.out, &tx, LG_WORDING_DUMP);
}

static bool find_type(const char *name, json_t *object, uint16_t *type, struct lg_error *error)
{
	int64_t number;

	if (strcmp(name, "unknown") != 0)
		return lg_frame_type_of_name(name, type) ||
		       lg_fail(error, LG_EINVALID, "member \"type\": no frame is called \"%.80s\"",
			       name);
	if (!lg_member_int(object, "number", 0, UINT16_MAX, &number, error))
		return false;
	*type = (uint16_t)number;
	json_object_del(object, "number");
	return true;
}

/* A block by itself becomes a batch of one, with request id 0. */
static bool build_lone_block(struct lg_build *build, json_t *object)
{
	struct lg_buf *out = build->out;
	struct lg_buf block = { 0 };

	build->out = &block;
	bool built = lg_fields_build(build, lg_block_layout, object);

	build->out = out;
	lg_batch_frame_add(out, lg_batch_frame_begin(out, 0), lg_buf_span(&block));
	lg_buf_free(&block);
	return built;
}

static bool build_frame(struct lg_build *build, json_t *object)
{
	struct lg_word word = lg_word_of(json_object_get(object, "type"));
	const char *name = word.text;
	uint16_t type;

	if (*name == '\0')
		return lg_fail(build->error, LG_EINVALID,
			       "each line must be an object whose member \"type\" names a frame");
	if (strcmp(name, "block") == 0)
		return build_lone_block(build, object);
	if (!find_type(name, object, &type, build->error))
		return false;
	const struct lg_field *layout = lg_layout_of(type, name);
	size_t begun = lg_frame_begin(build->out, type);

	if (layout == NULL || json_object_get(object, "body") != NULL)
		layout = raw_layout;
	bool built = lg_fields_build(build, layout, object);

	lg_length_end(build->out, begun);
	return built;
}

static bool is_good_frame(struct lg_span bytes, struct lg_error *error)
{
	struct lg_frame frame = lg_frame_of(bytes);
	struct lg_packet packet;

	if (lg_frame_take(&bytes, &frame) != LG_VALID || bytes.len > 0)
		return lg_fail(error, LG_EINVALID, "%s: a %s frame cannot have a body of %zu bytes",
			       lg_rule_name(LG_RULE_FRAME_SIZE), lg_frame_spec(frame.type).name,
			       frame.body.len);
	return lg_frame_check(&frame, &packet, error);
}

bool lg_frame_build(struct lg_buf *out, json_t *object, struct lg_buf *stray,
		    struct lg_error *error)
{
	struct lg_build build = { out, error, .stray = stray };
	size_t start = out->len;

	if (!build_frame(&build, object) ||
	    !is_good_frame(lg_span_after(lg_buf_span(out), start), error)) {
		out->len = start;
		return false;
	}
	lg_build_note_stray(&build, object);
	return true;
}
