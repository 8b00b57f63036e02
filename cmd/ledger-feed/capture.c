/* seal, verify and unseal, which turn a stream of bytes into a sealed feed and back. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sodium.h>
#include <unistd.h>

#include "base/text.h"
#include "commands.h"
#include "feed/message.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/signals.h"

/* Leaves room in an entry for a box with every slot in use. */
#define PIECE_SIZE (60 * LG_KIB)
/* A signal has probably reached the writer of our pipe too, so it gets this long to finish. */
#define DRAIN_MS 1000

static struct lg_feed_writer writer;

static bool write_entry(struct lg_feed_draft *draft, struct lg_error *error)
{
	struct lg_owned_payload owned;
	struct lg_feed_entry entry;
	bool composed = lg_feed_writer_compose(&writer, draft, &entry, &owned, error);

	if (composed) {
		lg_put_entry_frame(&cli_stdout_for_frames()->buffer, 0, &entry, &owned.payload);
		cli_commit();
	}
	lg_owned_payload_free(&owned);
	return composed;
}

static bool write_voucher(struct lg_error *error)
{
	struct lg_feed_signer older;

	feed_signer_of(cli_signer(), LG_ED25519, &older);
	struct lg_feed_draft draft = {
		.content = lg_same_as_content(&(struct lg_same_as){ .key = older.key }, &older,
					      &writer.signer->key, &writer.cap, feed_timestamp())
	};

	sodium_memzero(&older, sizeof older);
	return write_entry(&draft, error);
}

static bool write_piece(struct lg_span piece, struct lg_error *error)
{
	struct lg_feed_draft draft = { lg_feed_content_begin("capture", feed_timestamp()),
				       .audience = &feed_writing.audience };

	lg_put_cbor_bytes(lg_cbor_map_add(&draft.content, "data"), piece);
	return write_entry(&draft, error);
}

/* False once a signal has ended the capture. */
static bool await_bytes(int fd, int signal_fd)
{
	static uint64_t stop_at_ms;
	struct pollfd fds[] = { { fd, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };

	if (poll(fds, 1, 0) <= 0) {
		cli_flush();
		while (lg_signals_caught() == 0 && poll(fds, LG_COUNT(fds), -1) <= 0)
			continue;
	}
	if (lg_signals_caught() == 0)
		return true;
	uint64_t now_ms = lg_clock_ms();

	if (stop_at_ms == 0)
		stop_at_ms = now_ms + DRAIN_MS;
	return now_ms < stop_at_ms && poll(fds, 1, (int)(stop_at_ms - now_ms)) > 0;
}

static bool seal_stream(int fd, const char *path, struct lg_error *error)
{
	static uint8_t piece[PIECE_SIZE];
	/* A signal seals what came from a pipe. With a file it kills us, so no part is sealed. */
	int signal_fd = lseek(fd, 0, SEEK_CUR) < 0 ? lg_signals_catch() : -1;
	uint64_t total = 0;
	ssize_t len;

	if (!write_voucher(error))
		return false;
	while (await_bytes(fd, signal_fd) && (len = read(fd, piece, sizeof piece)) != 0) {
		if (len < 0 && errno != EINTR && errno != EAGAIN)
			return lg_fail(error, LG_EIO, "%s: %s", path, strerror(errno));
		if (len > 0 && !write_piece((struct lg_span){ piece, (size_t)len }, error))
			return false;
		total += (uint64_t)LG_MAX(len, 0);
		cli_progress("bytes", total, 0);
	}
	struct lg_feed_draft end = { lg_feed_content_begin("capture-end", feed_timestamp()),
				     .status = LG_FEED_END };

	return write_entry(&end, error);
}

static int seal(struct cli_words operands)
{
	const char *path = cli_input_paths(operands).items[0];
	int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	static struct lg_feed_signer signer;
	uint8_t secret[LG_FEED_KEY_MAX_SIZE];
	struct lg_error error;

	cli_refuse_secret_input(path);
	if (fd < 0) {
		lg_error_of_open(&error, path);
		return cli_fail(&error);
	}
	writer = (struct lg_feed_writer){ *feed_needed_cap(), &signer, .alg = feed_writing.alg };
	sodium_mlock(&signer, sizeof signer);
	randombytes_buf(secret, sizeof secret);
	lg_feed_signer_init(&signer, feed_writing.ed448 ? LG_ED448 : LG_ED25519, secret);
	sodium_memzero(secret, sizeof secret);
	bool sealed = seal_stream(fd, path, &error);

	sodium_memzero(&signer, sizeof signer);
	return sealed ? CLI_DONE : cli_fail(&error);
}

const struct cli_command feed_seal = {
	.name = "seal",
	.summary =
		"Turns any stream into a sealed capture, under a fresh key that yours vouches for.",
	.example =
		"ledger-feed seal --genesis genesis.json --key my.key traffic.frames >traffic.sealed",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(feed_writing_options),
	.run = seal,
};

/* Verify */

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

static uint64_t first_bad_entry(const struct lg_verifier_result *found)
{
	return found->bad_entry != 0 ? found->bad_entry : found->head.seqno + 1;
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
			      first_bad_entry(found));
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
	struct lg_json out = cli_json_begin();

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
		lg_json_uint(&out, "badEntry", first_bad_entry(found));
	cli_json_end(&out);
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

/* Unseal */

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
