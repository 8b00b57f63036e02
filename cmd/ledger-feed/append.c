/* append and end, which write to a feed of one's own. */
#include <signal.h>
#include <sodium.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "cli/key.h"
#include "commands.h"
#include "conf/file.h"
#include "dump/content_json.h"
#include "os/disk.h"
#include "os/signals.h"

#define INPUT_MAX (64 * LG_MIB)
#define OBJECT_MAX LG_MIB
/* Each value takes a byte of an entry's 64 KiB of content, and counts at most twice. */
#define OBJECT_MAX_VALUES (128 * LG_KIB)
#define REPORT_BYTES_PER_SYNC LG_MIB

static struct cli_words attachment_paths;
static const char *older_key_path, *older_feed_path;
static struct lg_feed_link older_entry;

static struct lg_feed_store *store;
static struct lg_feed_signer signer;
static struct lg_feed_writer writer;
/* A line for each entry, held back until it is durable. */
static struct lg_buf report;

static void begin(void)
{
	const struct lg_signer *key = cli_signer();

	store = feed_open_own();
	/* A signal ends the program only after the ids of what was added are printed. */
	lg_signals_catch();
	const struct lg_feed_summary *feed = lg_feed_store_summary(store);
	bool ed448 = feed_writing.ed448 || feed->author.kind == LG_ED448;

	feed_signer_of(key, ed448 ? LG_ED448 : LG_ED25519, &signer);
	writer = (struct lg_feed_writer){ feed->cap, &signer, .alg = feed_writing.alg };
	lg_feed_store_trail(store, &writer.trail);
	if (feed->author.kind != 0 && !lg_feed_key_equal(&feed->author, &signer.key))
		cli_die(LG_ECONFIG, "%s: wrong author: the feed is by %s, not by %s",
			feed_directory, lg_feed_key_text(&feed->author).text, cli_shared.key);
	if (feed->fork != 0)
		cli_die(LG_EINVALID,
			"%s: the feed forks at entry %" PRIu64 "; start one with another key",
			feed_directory, feed->fork);
}

static void print_report(void)
{
	cli_print("%s", lg_buf_text(&report));
	cli_flush();
	report.len = 0;
}

/*
 * The entries before a failure stand, since a reader may already have passed them on. So their ids
 * are printed, or the user would sign the same content again.
 */
static int finish(bool sound, struct lg_error *error)
{
	struct lg_error salvage_error;

	sound = sound && lg_feed_store_sync(store, error);
	if (sound || lg_feed_store_salvage(store, &salvage_error))
		print_report();
	else if (report.len > 0)
		cli_say("entries %" PRIu64 " to %" PRIu64
			" may or may not be kept (%s); see with ledger-feed read before you add them again",
			(uint64_t)strtoull(lg_buf_text(&report), NULL, 10),
			lg_feed_store_summary(store)->head.self.seqno, salvage_error.text);
	lg_feed_store_close(store);
	lg_buf_free(&report);
	sodium_memzero(&signer, sizeof signer);
	if (lg_signals_caught() != 0)
		raise(lg_signals_caught());
	return sound ? CLI_DONE : cli_fail(error);
}

static bool add_draft(struct lg_feed_draft *draft, struct lg_error *error)
{
	const struct lg_feed_entry *head = &lg_feed_store_summary(store)->head;

	if (!lg_feed_store_write(store, &writer, draft, error))
		return false;
	/* If the disk failed, the entry is in the log only if it has become the head. */
	if (head->self.seqno == lg_feed_trail_head(&writer.trail).seqno) {
		lg_put_format(&report, "%" PRIu64 " %s\n", head->self.seqno,
			      lg_digest_text(&head->self.id).text);
		if (head->self.seqno == 1)
			cli_say("began the feed of %s", lg_feed_key_text(&head->author).text);
	}
	if (report.len < REPORT_BYTES_PER_SYNC)
		return lg_feed_store_check(store, error);
	if (!lg_feed_store_sync(store, error))
		return false;
	print_report();
	return true;
}

static bool find_older(const struct lg_signer *key, struct lg_feed_signer *older,
		       struct lg_same_as *voucher, struct lg_error *error)
{
	struct lg_feed_entry last = { .author.kind = LG_ED25519, .self = older_entry };

	if (older_feed_path != NULL) {
		struct lg_feed_store *older_feed = feed_open(older_feed_path, false);

		last = lg_feed_store_summary(older_feed)->head;
		lg_feed_store_close(older_feed);
	}
	feed_signer_of(key, last.author.kind == LG_ED448 ? LG_ED448 : LG_ED25519, older);
	*voucher = (struct lg_same_as){ older->key, .last = last.self };
	return older_feed_path == NULL || lg_feed_key_equal(&last.author, &older->key) ||
	       lg_fail(error, LG_ECONFIG, "%s is not the feed of %s", older_feed_path,
		       older_key_path);
}

static bool add_same_as(struct lg_error *error)
{
	struct lg_feed_draft draft = { 0 };
	struct lg_same_as voucher;

	if (writer.trail.count > 0)
		return lg_fail(error, LG_ECONFIG,
			       "--same-as counts only in entry 1, and %s has begun",
			       feed_directory);

	struct lg_signer *key = cli_read_signer(older_key_path, cli_shared.passphrase);
	struct lg_feed_signer *older = LG_SECRET_NEW(struct lg_feed_signer);
	bool found = find_older(key, older, &voucher, error);

	if (found)
		draft.content = lg_same_as_content(&voucher, older, &signer.key, &writer.cap,
						   feed_timestamp());
	lg_secret_free(key);
	lg_secret_free(older);
	return found && add_draft(&draft, error);
}

static bool load_attachment(const char *path, struct lg_buf *bytes, struct lg_error *error)
{
	struct lg_disk *disk = lg_os_disk();
	struct stat status;

	if (stat(path, &status) == 0 &&
	    (!S_ISREG(status.st_mode) || (size_t)status.st_size > LG_FEED_MAX_BLOB))
		return lg_fail(error, LG_EINVALID,
			       "%s: an attachment is a regular file of at most 16 MiB", path);
	struct lg_file *file = disk->open(disk, path, LG_OPEN_READ, error);

	if (file == NULL)
		return false;
	size_t size = (size_t)status.st_size;
	bool loaded = disk->read(file, 0, lg_buf_extend(bytes, size), size, error);

	disk->close(file);
	return loaded;
}

static bool load_attachments(struct lg_owned_payload *owned, struct lg_error *error)
{
	if (attachment_paths.count > LG_FEED_MAX_ATTACHMENTS)
		return lg_fail(error, LG_EINVALID, "more than %d attachments",
			       LG_FEED_MAX_ATTACHMENTS);
	for (size_t i = 0; i < attachment_paths.count; i++) {
		if (!load_attachment(attachment_paths.items[i], &owned->attachments[i], error))
			return false;
		owned->payload.attachments[i] = lg_buf_span(&owned->attachments[i]);
	}
	owned->payload.attachment_count = attachment_paths.count;
	return true;
}

static bool add_object(json_t *object, const struct lg_feed_payload *attached,
		       struct lg_error *error)
{
	struct lg_feed_draft draft = { .attached = *attached, .audience = &feed_writing.audience };
	struct lg_buf unused = { 0 };

	if (!json_is_object(object))
		return lg_fail(error, LG_EINVALID, "content must be a JSON object");
	if (json_object_get(object, "attachments") != NULL)
		return lg_fail(error, LG_EINVALID,
			       "leave out \"attachments\", which --attach fills in");
	if (json_object_get(object, "timestamp") == NULL)
		json_object_set_new(object, "timestamp",
				    json_integer((json_int_t)feed_timestamp()));
	if (lg_cbor_map_add_json(&draft.content, object, error))
		return add_draft(&draft, error);
	lg_put_cbor_map(&unused, &draft.content);
	lg_buf_free(&unused);
	return false;
}

static size_t lines_in(const uint8_t *from, const uint8_t *to)
{
	size_t count = 0;

	while (from < to)
		count += *from++ == '\n';
	return count;
}

static bool add_objects(struct lg_span text, const struct lg_feed_payload *attached,
			struct lg_error *error)
{
	const uint8_t *start = text.p;
	json_error_t fault;
	bool added = true;

	if (lg_trim(text).len == 0 && (older_key_path == NULL || attached->attachment_count > 0))
		return lg_fail(error, LG_EINVALID, "it holds no JSON object");
	for (text = lg_trim(text); added && text.len > 0 && lg_signals_caught() == 0;) {
		struct lg_span first = { text.p, LG_MIN(text.len, OBJECT_MAX) };
		struct lg_tree_count count = { .max_values = OBJECT_MAX_VALUES };

		if (!lg_tree_count(&count, first, error))
			return lg_fail_in(error, "line %zu", lines_in(start, text.p) + 1);
		json_t *object = json_loadb(
			(const char *)first.p, first.len,
			JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
		struct lg_span rest = lg_trim(lg_span_after(text, (size_t)fault.position));

		if (object == NULL)
			added = lg_fail(error, LG_EINVALID, "%s",
					(size_t)fault.position < OBJECT_MAX
						? fault.text
						: "an object is over 1 MiB");
		else if (attached->attachment_count > 0 && rest.len > 0)
			added = lg_fail(error, LG_EINVALID,
					"--attach takes one object, and more follow");
		else
			added = add_object(object, attached, error);
		if (!added)
			lg_error_locate(error, "line %zu",
					lines_in(start, text.p) +
						(object != NULL ? 1 : (size_t)fault.line));
		json_decref(object);
		text = rest;
		cli_progress("bytes", (uint64_t)(text.p - start),
			     (uint64_t)(text.p - start) + text.len);
	}
	return added;
}

static int append(struct cli_words operands)
{
	const char *path = cli_input_paths(operands).items[0];
	static struct lg_owned_payload attached;
	static struct lg_buf text;
	struct lg_error error;

	cli_refuse_secret_input(path);
	cli_refuse_together("after", "after-entry");
	if ((older_feed_path != NULL || older_entry.seqno != 0) && older_key_path == NULL)
		cli_usage_error("--after%s needs --same-as, with that feed's key file",
				older_feed_path != NULL ? "" : "-entry");
	if (!load_attachments(&attached, &error) ||
	    !lg_text_file_read(path, INPUT_MAX, &text, &error))
		return cli_fail(&error);
	begin();
	bool sound = (older_key_path == NULL || add_same_as(&error)) &&
		     (add_objects(lg_buf_span(&text), &attached.payload, &error) ||
		      lg_fail_in(&error, "%s", path));

	return finish(sound, &error);
}

static int end(struct cli_words operands)
{
	struct lg_error error;

	(void)operands;
	begin();
	struct lg_feed_draft draft = { lg_feed_content_begin("end", feed_timestamp()),
				       .status = LG_FEED_END };

	return finish(add_draft(&draft, &error), &error);
}

static bool parse_link(const struct cli_option *option, const char *text, struct lg_error *error)
{
	struct lg_feed_link *link = option->value;
	const char *colon = strchrnul(text, ':');
	char *number = lg_format("%.*s", (int)(colon - text), text);
	bool parsed = *colon == ':' && lg_digest_parse(colon + 1, &link->id) &&
		      lg_typed_number(number, 1, LG_FEED_MAX_SEQNO, &link->seqno, error);

	free(number);
	return parsed ||
	       lg_fail(error, LG_ECONFIG,
		       "must be an entry's number and id, as in 7:sha256: and 64 hex digits");
}

static const struct cli_type link_type = { "N:HASH", .parse = parse_link };

static const struct cli_option append_options[] = {
	{ "attach", &cli_files, &attachment_paths, .help = "attach this file to the one entry" },
	{ "same-as", &cli_file, &older_key_path,
	  .help = "begin with the word of this older key file" },
	{ "after", &cli_dir, &older_feed_path, .help = "and go on from the head of its feed" },
	{ "after-entry", &link_type, &older_entry,
	  .help = "or from this last entry of a feed that is kept elsewhere" },
	{ 0 },
};

static const struct cli_option end_options[] = {
	CLI_KEY_OPTION("the feed's key file", CLI_REQUIRED),
	{ 0 },
};

const struct cli_command feed_append = {
	.name = "append",
	.summary = "Durably adds an entry to your own feed for each JSON object.",
	.example = "echo '{\"type\": \"note\", \"text\": \"hello\"}' |\n"
		   "    ledger-feed append --genesis genesis.json --key my.key --feed notes",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(feed_writing_options, append_options),
	.run = append,
};

const struct cli_command feed_end = {
	.name = "end",
	.summary = "Closes your own feed for good.",
	.example = "ledger-feed end --key my.key --feed notes",
	.groups = CLI_GROUPS(end_options),
	.run = end,
};
