/* The layouts of the frames that belong neither to the ledger nor to feeds. */
#include "dump/field.h"
#include "wire/control.h"
#include "wire/mark.h"

/* clang-format off */
#define U8(name) { (name), &lg_field_number, .size = 1, 0, UINT8_MAX }
#define U16(name) { (name), &lg_field_number, .size = 2, 0, UINT16_MAX }
#define U32(name) { (name), &lg_field_number, .size = 4, 0, UINT32_MAX }
#define I64(name) { (name), &lg_field_number, .size = 8, INT64_MIN, INT64_MAX }
#define HASH(name) { (name), &lg_field_hex, .size = sizeof(struct lg_hash) }
#define FLAG(name, bit) { (name), &lg_field_flag, .most = (bit) }
#define RESERVED(bytes, flags) { "reserved", &lg_field_reserved, .size = (bytes), .most = (flags) }
/* clang-format on */

static const struct lg_field peer[] = {
	U16("port"),
	RESERVED(6, 0),
	{ "address", .type = &lg_field_terminated_text },
	{ 0 },
};

static const struct lg_field peers[] = {
	{ "peers", &lg_field_count, .most = INT16_MAX },
	RESERVED(6, 0),
	{ "peers", &lg_field_list,
	  .fields = LG_FIELDS({ NULL, &lg_field_object, .fields = peer }) },
	{ 0 },
};

static const struct lg_field spork[] = {
	U16("sporkType"),
	U16("flags"),
	RESERVED(4, 0),
	I64("time"),
	I64("previousTime"),
	{ "reservedAfter", &lg_field_reserved, .size = 8 },
	{ "data", .type = &lg_field_rest },
	{ 0 },
};

static const struct lg_field gridnode[] = {
	U8("status"),
	I64("time"),
	{ "id", &lg_field_text, .size = 2 },
	{ "host", &lg_field_text, .size = 2 },
	{ "signature", .type = &lg_field_counted },
	{ 0 },
};

static const struct lg_field storage[] = {
	{ "requestId", &lg_field_hex, .size = 8 },
	{ "data", .type = &lg_field_rest },
	{ 0 },
};

static const struct lg_field grant[] = {
	{ "kind", &lg_field_named, .most = LG_KINDS - 1,
	  .names = LG_NAMES("transaction", "heartbeat", "consensus", "status", "block-request",
			    "package") },
	U32("tokens"),
	{ 0 },
};

static const struct lg_field package_ids[] = {
	HASH("orphan"),
	{ "ids", &lg_field_count, .most = UINT16_MAX },
	{ "ids", &lg_field_list, .fields = LG_FIELDS(HASH(NULL)) },
	{ 0 },
};

static const struct lg_field package_txs[] = {
	HASH("orphan"),
	{ "transactions", &lg_field_count, .most = UINT16_MAX },
	{ "transactions", &lg_field_list,
	  .fields = LG_FIELDS({ NULL, &lg_field_object, .fields = lg_tx_layout }) },
	{ 0 },
};

static const struct lg_field mark[] = {
	I64("timeMicros"),
	{ "direction", &lg_field_named, .most = LG_SENT, .names = LG_NAMES("received", "sent") },
	U32("dropped"),
	{ "peer", .type = &lg_field_text },
	{ 0 },
};

static const struct {
	uint16_t type;
	const struct lg_field *fields;
} layouts[] = {
	{ LG_FRAME_MARK, mark },
	{ LG_FRAME_HELLO, LG_FIELDS(U16("port"), RESERVED(14, 0)) },
	{ LG_FRAME_PING,
	  LG_FIELDS({ "token", &lg_field_hex, .size = 8 }, FLAG("answer", 1), RESERVED(8, 1)) },
	{ LG_FRAME_ASK_PEERS,
	  LG_FIELDS({ "wanted", &lg_field_number, .size = 2, INT16_MIN, INT16_MAX },
		    RESERVED(6, 0)) },
	{ LG_FRAME_ASK_NODE_DETAILS,
	  LG_FIELDS(FLAG("protocols", 1), FLAG("version", 2), RESERVED(8, 3)) },
	{ LG_FRAME_PUBLISH_PEERS, peers },
	{ LG_FRAME_PUBLISH_SPORK, spork },
	{ LG_FRAME_GRIDNODE, gridnode },
	{ LG_FRAME_FEATURES, LG_FIELDS({ "features", &lg_field_hex, .size = 8 }) },
	{ LG_FRAME_GRANT, grant },
	{ LG_FRAME_PEER_LIST, peers },
	{ LG_FRAME_GETANCPKGINFO, LG_FIELDS(HASH("orphan"), I64("fromNonce")) },
	{ LG_FRAME_ANCPKGINFO, package_ids },
	{ LG_FRAME_GETPKGTXNS, package_ids },
	{ LG_FRAME_PKGTXNS, package_txs },
	{ LG_FRAME_NOTFOUND, LG_FIELDS(HASH("orphan"), U16("asked")) },
};

const struct lg_field *lg_layout_of(uint16_t type, const char *name)
{
	static const struct lg_field nothing[] = { { 0 } };
	struct lg_frame_spec spec = lg_frame_spec(type);

	if (spec.family == LG_FAMILY_LEDGER)
		return lg_ledger_layout_of(name);
	if (spec.family == LG_FAMILY_FEED)
		return lg_feed_layout_of(type);
	for (size_t i = 0; i < LG_COUNT(layouts); i++)
		if (layouts[i].type == type)
			return layouts[i].fields;
	if (spec.most == 0)
		return nothing;
	return spec.family == LG_FAMILY_OPAQUE ? storage : NULL;
}
