/* verify and unseal, which reach their verdict in the same way. */
#include "base/text.h"
#include "os/disk.h"
#include "source.h"

static bool is_open, only_last, json;

static const struct cli_option checking_options[] = {
	{ "open", &cli_flag, &is_open, .help = "accept any valid feed, sealed or not" },
	{ "last", &cli_flag, &only_last, .help = "check every link, but only the last signature" },
	{ 0 },
};

struct verdict {
	struct lg_verifier_result result;
	struct lg_error error; /* LG_OK if the feed is valid */
	const char *name;
	int status;
};

static const char *name_of(const struct lg_verifier_result *result, enum lg_err code)
{
	if (result->fork != 0)
		return "forked";
	if (code != LG_OK)
		return code == LG_ECUT && !result->ended ? "unsealed" : "invalid";
	if (!lg_feed_is_sealed(result))
		return "unsealed";
	return result->omissions > 0 ? "sealed with omissions" : "sealed";
}

static struct verdict judge(struct cli_words operands, source_visitor *deliver)
{
	struct lg_feed_verifier_options options = {
		.signatures = only_last ? LG_CHECK_LAST_SIGNATURE : LG_CHECK_EVERY_SIGNATURE,
		.author = feed_needed_author(),
		.deliver = deliver,
	};
	struct verdict verdict;

	if (source_verify(source_path(operands), options, &verdict.result, &verdict.error))
		verdict.error.code = LG_OK;
	verdict.name = name_of(&verdict.result, verdict.error.code);
	if (verdict.error.code != LG_OK)
		verdict.status = cli_fail(&verdict.error);
	else if (is_open ? verdict.result.entries > 0 : strcmp(verdict.name, "sealed") == 0)
		verdict.status = CLI_DONE;
	else
		verdict.status = CLI_REFUSED;
	return verdict;
}

/* The caller frees it. */
static struct lg_buf in_words(const struct verdict *verdict)
{
	const struct lg_verifier_result *found = &verdict->result;
	struct lg_buf text = { 0 };

	lg_put_format(&text, "%s: ", verdict->name);
	if (found->fork != 0) {
		lg_put_format(&text, "at entry %" PRIu64, found->fork);
	} else if (verdict->error.code == LG_EINVALID) {
		lg_put_format(&text, "entry %" PRIu64 " is the first that is bad",
			      found->bad_entry != 0 ? found->bad_entry : found->head.seqno + 1);
	} else if (found->entries == 0) {
		lg_put_text(&text, "it holds no entry");
	} else {
		lg_put_format(&text, "%" PRIu64 " of entries 1 to %" PRIu64 ", by %s",
			      found->entries, found->head.seqno,
			      lg_feed_key_text(&found->author).text);
		if (found->omissions > 0)
			lg_put_format(&text, "; %" PRIu64 " without content or an attachment",
				      found->omissions);
		if (!found->ended)
			lg_put_text(&text, "; it has no end, so it may have been cut");
	}
	return text;
}

static void print_json(const struct verdict *verdict)
{
	const struct lg_verifier_result *found = &verdict->result;
	struct lg_json out = { .out = &cli_stdout()->buffer };

	lg_json_object(&out, NULL);
	lg_json_string(&out, "verdict", verdict->name);
	if (found->entries > 0)
		lg_json_string(&out, "author", lg_feed_key_text(&found->author).text);
	lg_json_uint(&out, "entries", found->entries);
	lg_json_uint(&out, "head", found->head.seqno);
	lg_json_uint(&out, "omissions", found->omissions);
	lg_json_bool(&out, "ended", found->ended);
	if (found->fork != 0)
		lg_json_uint(&out, "fork", found->fork);
	else if (verdict->error.code == LG_EINVALID)
		lg_json_uint(&out, "badEntry",
			     found->bad_entry != 0 ? found->bad_entry : found->head.seqno + 1);
	lg_json_object_end(&out);
	lg_json_newline(&out);
	cli_commit();
}

static int verify(struct cli_words operands)
{
	struct verdict verdict = judge(operands, NULL);
	struct lg_buf words = in_words(&verdict);

	if (json)
		print_json(&verdict);
	else
		cli_print("%s\n", lg_buf_text(&words));
	lg_buf_free(&words);
	return verdict.status;
}

/* Under --last nothing is authentic before the end, so the bytes wait here. */
static FILE *spool;

static bool give(struct lg_span bytes, struct lg_error *error)
{
	if (bytes.len == 0)
		return true;
	if (spool != NULL)
		return fwrite(bytes.p, bytes.len, 1, spool) == 1 ||
		       lg_fail_to_write(error, "a temporary file");
	lg_put_span(&cli_stdout_for_frames()->buffer, bytes);
	cli_commit();
	return true;
}

static bool pass_gap(const char *what, uint64_t seqno, struct lg_error *error)
{
	if (is_open)
		cli_warn("entry %" PRIu64 ": %s, so bytes may be missing here", seqno, what);
	return is_open || lg_fail(error, LG_EINVALID, "%s; --open gives the rest", what);
}

static bool give_piece(const struct lg_feed_item *item, const struct opened *opened,
		       struct lg_error *error)
{
	const struct lg_feed_payload *payload = &opened->owned.payload;

	if (opened->is_private && !opened->is_readable)
		return lg_fail(error, LG_EINVALID,
			       "it is private, and needs the --key of a recipient");
	if (!opened->is_readable ||
	    !lg_feed_payload_is_complete(&item->message.payload, &item->content))
		return pass_gap("its content or an attachment is omitted",
				item->message.entry.self.seqno, error);
	if (!lg_feed_content_is(&opened->content, "capture"))
		return true;
	struct lg_cbor data = lg_cbor_member(opened->content.bytes, "data", NULL);
	bool given = give(lg_cbor_next(&data).bytes, error);

	for (size_t i = 0; given && i < payload->attachment_count; i++)
		given = give(payload->attachments[i], error);
	return given;
}

static bool deliver_piece(void *context, const struct lg_feed_item *item, struct lg_error *error)
{
	static uint64_t previous;
	uint64_t seqno = item->message.entry.self.seqno;
	struct opened opened;

	(void)context;
	if (seqno != previous + 1 && !pass_gap("the entry before it is missing", seqno, error))
		return false;
	previous = seqno;
	bool given = source_open_item(item, &opened, error) && give_piece(item, &opened, error);

	lg_owned_payload_free(&opened.owned);
	return given;
}

static bool give_spool(FILE *file, struct lg_error *error)
{
	static uint8_t piece[64 * LG_KIB];
	size_t len;

	spool = NULL;
	if (fflush(file) != 0 || fseek(file, 0, SEEK_SET) != 0)
		return lg_fail_to_write(error, "a temporary file");
	while ((len = fread(piece, 1, sizeof piece, file)) > 0)
		give((struct lg_span){ piece, len }, error);
	return !ferror(file) || lg_fail(error, LG_EIO, "a temporary file cannot be read back");
}

static int unseal(struct cli_words operands)
{
	struct lg_error error;

	if (only_last && (spool = tmpfile()) == NULL) {
		lg_error_of_write(&error, "a temporary file");
		return cli_fail(&error);
	}
	struct verdict verdict = judge(operands, deliver_piece);
	struct lg_buf words = in_words(&verdict);

	if (verdict.error.code == LG_OK)
		cli_say("%s", lg_buf_text(&words));
	lg_buf_free(&words);
	if (spool != NULL && verdict.error.code == LG_OK && !give_spool(spool, &error))
		return cli_fail(&error);
	return verdict.status;
}

static const struct cli_option verify_options[] = {
	{ "json", &cli_flag, &json, .help = "print JSON" },
	{ 0 },
};

static const struct cli_option unseal_options[] = {
	CLI_KEY_OPTION("a recipient's key file, for a private capture", 0),
	{ 0 },
};

const struct cli_command feed_verify = {
	.name = "verify",
	.summary =
		"Says sealed, sealed with omissions, unsealed or forked, or names the first bad entry.",
	.example = "ledger-feed verify --genesis genesis.json --author $KEY traffic.sealed",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(feed_author_options, checking_options, verify_options),
	.run = verify,
};

const struct cli_command feed_unseal = {
	.name = "unseal",
	.summary = "Gives back the bytes of a capture, none before it is verified.",
	.example =
		"ledger-feed unseal --genesis genesis.json --author $KEY traffic.sealed | ledger-decode",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(feed_author_options, checking_options, unseal_options),
	.run = unseal,
};
