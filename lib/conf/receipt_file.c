/* Writes a receipt as JSON, and reads one without trusting it. */
#include "conf/receipt_file.h"

#include "base/memory.h"
#include "base/text.h"
#include "conf/file.h"
#include "conf/tree.h"

#define RECEIPT_MAX LG_MIB
#define RECEIPT_VERSION 1

/* Empties `bytes` for the next member. */
static void put_bytes(struct lg_json *json, const char *name, struct lg_buf *bytes)
{
	lg_json_hex(json, name, lg_buf_span(bytes));
	bytes->len = 0;
}

void lg_put_receipt(struct lg_buf *out, const struct lg_receipt *receipt)
{
	struct lg_certificate certificate = lg_receipt_certificate(receipt);
	struct lg_hash id = lg_tx_id(&receipt->tx);
	struct lg_json json = { .out = out };
	struct lg_buf bytes = { 0 };

	lg_json_object(&json, NULL);
	lg_json_int(&json, "receipt", RECEIPT_VERSION);
	lg_json_hex(&json, "chainId", LG_SPAN_OF(receipt->chain_id));
	lg_json_hex(&json, "id", LG_SPAN_OF(id));
	lg_json_int(&json, "height", receipt->header.height);
	lg_put_tx(&bytes, &receipt->tx);
	put_bytes(&json, "transaction", &bytes);
	lg_json_uint(&json, "index", receipt->path.index);
	lg_json_uint(&json, "count", receipt->path.count);
	lg_json_array(&json, "path");
	for (size_t i = 0; i < receipt->path.length; i++)
		lg_json_hex(&json, NULL, LG_SPAN_OF(receipt->path.siblings[i]));
	lg_json_array_end(&json);
	lg_put_header(&bytes, &receipt->header);
	put_bytes(&json, "header", &bytes);
	lg_put_certificate(&bytes, &certificate);
	put_bytes(&json, "certificate", &bytes);
	lg_json_object_end(&json);
	lg_json_newline(&json);
	lg_buf_free(&bytes);
}

typedef enum lg_rule part_decoder(struct lg_span bytes, struct lg_receipt *receipt);

static enum lg_rule decode_tx(struct lg_span bytes, struct lg_receipt *receipt)
{
	return lg_tx_decode(bytes, &receipt->tx);
}

static enum lg_rule decode_header(struct lg_span bytes, struct lg_receipt *receipt)
{
	return lg_header_decode(bytes, &receipt->header);
}

static enum lg_rule decode_certificate(struct lg_span bytes, struct lg_receipt *receipt)
{
	struct lg_certificate certificate;
	enum lg_rule rule = lg_certificate_decode(bytes, &certificate);

	if (rule == LG_VALID)
		lg_receipt_set_certificate(receipt, &certificate);
	return rule;
}

static bool read_part(const json_t *file, const char *name, part_decoder *decode,
		      struct lg_receipt *receipt, struct lg_error *error)
{
	const json_t *member = lg_member(file, name, error);

	if (member == NULL)
		return false;
	size_t len = json_string_length(member) / 2;
	uint8_t *bytes = lg_alloc(len + 1, 1);
	bool valid = json_is_string(member) && lg_hex_parse(lg_span_text(json_string_value(member)),
							    bytes, len)
			     ? lg_rule_holds(decode((struct lg_span){ bytes, len }, receipt), error)
			     : lg_fail(error, LG_EINVALID, "must be a string of hex digits");

	free(bytes);
	return valid || lg_fail_in_member(error, name);
}

static bool read_path(const json_t *file, struct lg_merkle_path *path, struct lg_error *error)
{
	const json_t *siblings = lg_member_array(file, "path", LG_MERKLE_PATH_MAX, error);
	int64_t index, count;

	if (siblings == NULL || !lg_member_int(file, "count", 1, LG_BLOCK_MAX_TXS, &count, error) ||
	    !lg_member_int(file, "index", 0, count - 1, &index, error))
		return false;
	path->index = (uint64_t)index;
	path->count = (uint64_t)count;
	path->length = json_array_size(siblings);
	for (size_t i = 0; i < path->length; i++)
		if (!lg_member_hex(json_array_get(siblings, i), NULL, &path->siblings[i],
				   sizeof *path->siblings, error))
			return lg_fail_in(error, "member \"path\": entry %zu", i + 1);
	return true;
}

/* People read "id" and "height", so they must agree with what the proof shows. */
static bool labels_agree(const json_t *file, const struct lg_receipt *receipt,
			 struct lg_error *error)
{
	struct lg_hash id, proven_id = lg_tx_id(&receipt->tx);
	int64_t height;

	if (!lg_member_hex(file, "id", &id, sizeof id, error) ||
	    !lg_member_int(file, "height", 1, INT64_MAX, &height, error))
		return false;
	if (!lg_hash_equal(&id, &proven_id))
		return lg_fail(error, LG_EINVALID, "member \"id\": is not that of the transaction");
	return height == receipt->header.height ||
	       lg_fail(error, LG_EINVALID, "member \"height\": is not that of the header");
}

static bool read_members(json_t *file, struct lg_receipt *receipt, struct lg_error *error)
{
	static const char *const names[] = { "receipt",	    "chainId",	   "id",    "height",
					     "transaction", "index",	   "count", "path",
					     "header",	    "certificate", NULL };
	int64_t version;

	if (!lg_member_int(file, "receipt", 1, INT64_MAX, &version, error))
		return false;
	if (version != RECEIPT_VERSION)
		return lg_fail(error, LG_EINVALID,
			       "a receipt of version %" PRId64 " needs a later ledgerkit", version);
	return lg_members_known(file, names, error) &&
	       lg_member_hex(file, "chainId", &receipt->chain_id, sizeof receipt->chain_id,
			     error) &&
	       read_part(file, "transaction", decode_tx, receipt, error) &&
	       read_part(file, "header", decode_header, receipt, error) &&
	       read_part(file, "certificate", decode_certificate, receipt, error) &&
	       read_path(file, &receipt->path, error) && labels_agree(file, receipt, error);
}

bool lg_receipt_file_read(const char *path, struct lg_receipt *receipt, struct lg_error *error)
{
	json_t *file = lg_json_file_read(path, RECEIPT_MAX, LG_TREE_SMALL, error);

	if (file == NULL) {
		if (error->code == LG_ECONFIG)
			error->code = LG_EINVALID;
		return false;
	}
	bool valid = read_members(file, receipt, error);

	json_decref(file);
	return valid || lg_fail_in(error, "%s", path);
}
