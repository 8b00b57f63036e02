#include "node/journal.h"

#include <sodium.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "conf/key_file.h"
#include "feed/writer.h"
#include "os/clock.h"

#define KEY_FILE "feed.key"
#define CURSOR_FILE "cursor"
#define ENTRIES_PER_CURSOR 1024
#define BATCH_BLOCKS 256
#define BATCH_BYTES (4 * LG_MIB)

/* What the entries up to `seqno` have recorded. It is saved since their content may be pruned. */
struct cursor {
	uint64_t seqno, height, offences;
};

struct lg_journal {
	const struct lg_block_log *blocks;
	struct lg_log *log;
	struct lg_directory directory;
	struct lg_feed_store *store;
	struct lg_feed_signer signer;
	struct lg_feed_writer writer;
	struct cursor cursor;
	uint64_t saved_seqno;
	bool has_failed;
};

static uint64_t timestamp(void)
{
	return (uint64_t)lg_clock_now().wall_ms;
}

/* The cursor */

static void save_cursor(struct lg_journal *journal)
{
	struct lg_buf bytes = { 0 };
	struct lg_error ignored;

	lg_put_u64(&bytes, journal->cursor.seqno);
	lg_put_u64(&bytes, journal->cursor.height);
	lg_put_u64(&bytes, journal->cursor.offences);
	if (lg_directory_save(&journal->directory, CURSOR_FILE, lg_buf_span(&bytes), &ignored))
		journal->saved_seqno = journal->cursor.seqno;
	lg_buf_free(&bytes);
}

static void pass_entry(struct lg_journal *journal, const struct lg_feed_entry *entry)
{
	struct lg_feed_content content;
	struct lg_owned_payload owned;

	journal->cursor.seqno = entry->self.seqno;
	if (lg_feed_store_payload(journal->store, entry, 0, &owned, &content)) {
		struct lg_cbor height = lg_cbor_member(content.bytes, "height", NULL);

		if (lg_feed_content_is(&content, "block"))
			journal->cursor.height = lg_cbor_next(&height).number;
		journal->cursor.offences += lg_feed_content_is(&content, "evidence");
	}
	lg_owned_payload_free(&owned);
}

static void find_cursor(struct lg_journal *journal)
{
	struct lg_buf bytes = { 0 };
	struct lg_feed_entry entry;
	struct lg_error ignored;

	if (lg_directory_load(&journal->directory, CURSOR_FILE, sizeof(struct cursor), &bytes,
			      &ignored)) {
		struct lg_reader reader = { .rest = lg_buf_span(&bytes) };

		journal->saved_seqno = journal->cursor.seqno = lg_read_u64(&reader);
		journal->cursor.height = lg_read_u64(&reader);
		journal->cursor.offences = lg_read_u64(&reader);
	}
	lg_buf_free(&bytes);
	while (lg_feed_store_next(journal->store, journal->cursor.seqno + 1, &entry))
		pass_entry(journal, &entry);
}

/* Opening */

static bool open_store(struct lg_journal *journal, struct lg_error *error)
{
	struct lg_feed_store_setup setup = { journal->directory.disk, randombytes_buf,
					     journal->directory.path, true,
					     .cap = &journal->writer.cap };

	journal->store = lg_feed_store_open(&setup, error);
	return journal->store != NULL;
}

static bool load_key(struct lg_journal *journal, bool creates, struct lg_error *error)
{
	char *path = lg_directory_path(&journal->directory, KEY_FILE);
	struct lg_signer key;
	bool loaded = (!creates || lg_key_file_create(path, &key.key, error)) &&
		      lg_key_file_read(path, &key, error);

	if (loaded)
		lg_feed_signer_init(&journal->signer, LG_ED25519, key.seed);
	sodium_memzero(&key, sizeof key);
	free(path);
	return loaded;
}

/* Fails with LG_ECORRUPT or LG_EMISSING if its key must not sign again. */
static bool resume(struct lg_journal *journal, const struct lg_signer *node, struct lg_error *error)
{
	if (!open_store(journal, error) || !load_key(journal, false, error))
		return false;
	const struct lg_feed_summary *feed = lg_feed_store_summary(journal->store);
	const struct lg_same_as *voucher = lg_feed_store_voucher(journal->store);
	struct lg_feed_key node_key = lg_feed_key_of(&node->key);

	find_cursor(journal);
	if (!lg_feed_key_equal(&feed->author, &journal->signer.key) ||
	    journal->cursor.seqno > feed->head.self.seqno)
		return lg_fail(error, LG_ECORRUPT, "it has lost entries");
	if (voucher == NULL || !lg_feed_key_equal(&voucher->key, &node_key))
		return lg_fail(error, LG_ECORRUPT, "the node's key has changed");
	if (feed->fork != 0 || lg_feed_entry_ends(&feed->head))
		return lg_fail(error, LG_ECORRUPT, "it has %s", feed->fork ? "forked" : "ended");
	lg_feed_store_trail(journal->store, &journal->writer.trail);
	return true;
}

static bool retire(struct lg_journal *journal, struct lg_error *error)
{
	struct lg_disk *disk = journal->directory.disk;
	char *path = NULL;
	unsigned number = 1;

	lg_feed_store_close(journal->store);
	journal->store = NULL;
	journal->cursor = (struct cursor){ 0 };
	do {
		free(path);
		path = lg_format("%s.%u", journal->directory.path, number++);
	} while (access(path, F_OK) == 0);
	lg_log(journal->log, LG_WARN, "the journal moves to %s, and a new one begins: %s", path,
	       error->text);
	bool moved = disk->rename(disk, journal->directory.path, path, error);

	free(path);
	return moved;
}

static bool add(struct lg_journal *journal, struct lg_feed_draft *draft, struct lg_error *error)
{
	struct lg_owned_payload owned;
	struct lg_feed_entry entry;
	bool added = lg_feed_writer_compose(&journal->writer, draft, &entry, &owned, error) &&
		     lg_feed_store_take(journal->store, &entry, &owned.payload, LG_FROM_AUTHOR,
					error) == LG_ENTRY_NEW;

	journal->cursor.seqno = lg_feed_trail_head(&journal->writer.trail).seqno;
	lg_owned_payload_free(&owned);
	return added;
}

static bool begin(struct lg_journal *journal, const struct lg_signer *node, struct lg_error *error)
{
	struct lg_feed_signer older;

	if (!open_store(journal, error) || !load_key(journal, true, error))
		return false;
	lg_feed_signer_init(&older, LG_ED25519, node->seed);
	struct lg_same_as voucher = { older.key, .is_journal = true };
	struct lg_feed_draft draft = { .content = lg_same_as_content(
					       &voucher, &older, &journal->signer.key,
					       &journal->writer.cap, timestamp()) };

	sodium_memzero(&older, sizeof older);
	journal->saved_seqno = 0;
	return add(journal, &draft, error) && lg_feed_store_sync(journal->store, error);
}

static bool resume_or_begin(struct lg_journal *journal, const struct lg_signer *node,
			    struct lg_error *error)
{
	if (access(journal->directory.path, F_OK) != 0)
		return begin(journal, node, error);
	return resume(journal, node, error) ||
	       ((error->code == LG_ECORRUPT || error->code == LG_EMISSING) &&
		retire(journal, error) && begin(journal, node, error));
}

struct lg_journal *lg_journal_open(const struct lg_ledger *ledger, const struct lg_feed_cap *cap,
				   const struct lg_signer *node, struct lg_log *log,
				   struct lg_error *error)
{
	const struct lg_directory *parent = lg_ledger_directory(ledger);
	struct lg_journal *journal = LG_NEW(struct lg_journal);

	journal->blocks = lg_ledger_blocks(ledger);
	journal->log = log;
	journal->directory.disk = parent->disk;
	journal->directory.path = lg_directory_path(parent, LG_JOURNAL_DIRECTORY);
	journal->writer = (struct lg_feed_writer){ *cap, &journal->signer, .alg = LG_BLAKE2B };
	if (resume_or_begin(journal, node, error)) {
		lg_log(log, LG_INFO, "the journal is the feed of %s",
		       lg_feed_key_text(&journal->signer.key).text);
		return journal;
	}
	journal->has_failed = true;
	lg_journal_close(journal);
	return NULL;
}

void lg_journal_close(struct lg_journal *journal)
{
	if (journal == NULL)
		return;
	if (!journal->has_failed && journal->cursor.seqno != journal->saved_seqno)
		save_cursor(journal);
	lg_feed_store_close(journal->store);
	lg_directory_free(&journal->directory);
	sodium_memzero(&journal->signer, sizeof journal->signer);
	free(journal);
}

struct lg_feed_store *lg_journal_store(const struct lg_journal *journal)
{
	return journal->store;
}

size_t lg_journal_offences(const struct lg_journal *journal)
{
	return journal->cursor.offences;
}

/* Writing */

static struct lg_feed_draft draft_of(const char *type, int64_t height)
{
	struct lg_feed_draft draft = { .content = lg_feed_content_begin(type, timestamp()) };

	lg_put_cbor_int(lg_cbor_map_add(&draft.content, "height"), height);
	return draft;
}

static bool add_blocks(struct lg_journal *journal, bool *has_more, struct lg_error *error)
{
	uint64_t durable = (uint64_t)lg_block_log_durable_height(journal->blocks);
	uint64_t last = LG_MIN(durable, journal->cursor.height + BATCH_BLOCKS);
	struct lg_buf storage = { 0 };
	struct lg_block block;
	bool sound = true;

	for (size_t bytes = 0; sound && journal->cursor.height < last && bytes < BATCH_BYTES;
	     bytes += storage.len) {
		sound = lg_block_log_load(journal->blocks, (int64_t)++journal->cursor.height,
					  &storage, &block, error);
		if (!sound)
			break;
		struct lg_feed_draft draft = draft_of("block", block.header.height);

		lg_put_cbor_bytes(lg_cbor_map_add(&draft.content, "hash"), LG_SPAN_OF(block.hash));
		draft.attached.attachments[draft.attached.attachment_count++] = block.bytes;
		sound = add(journal, &draft, error);
	}
	lg_buf_free(&storage);
	*has_more = sound && journal->cursor.height < durable;
	return sound;
}

static bool add_note(struct lg_journal *journal, const struct lg_journal_note *note,
		     struct lg_error *error)
{
	struct lg_feed_draft draft = draft_of(note->reason ? "halt" : "evidence", note->height);

	if (note->reason != NULL) {
		struct lg_buf reason = { 0 };

		lg_put_escaped(&reason, lg_span_text(note->reason));
		lg_put_cbor_text(lg_cbor_map_add(&draft.content, "reason"), lg_buf_span(&reason));
		lg_buf_free(&reason);
	} else {
		journal->cursor.offences++;
		for (size_t i = 0; i < LG_COUNT(note->messages); i++)
			draft.attached.attachments[draft.attached.attachment_count++] =
				lg_buf_span(&note->messages[i]);
	}
	return add(journal, &draft, error);
}

void lg_journal_notes_free(struct lg_list *notes)
{
	LG_LIST_FOR_EACH (struct lg_journal_note, note, notes, in_list) {
		free(note->reason);
		lg_buf_free(&note->messages[0]);
		lg_buf_free(&note->messages[1]);
		free(note);
	}
	*notes = (struct lg_list){ 0 };
}

static bool add_all(struct lg_journal *journal, const struct lg_list *notes, bool *has_more,
		    struct lg_error *error)
{
	if (lg_feed_store_summary(journal->store)->fork != 0)
		return lg_fail(error, LG_EINVALID, "its key has also signed another history");
	if (!add_blocks(journal, has_more, error))
		return false;
	LG_LIST_FOR_EACH (struct lg_journal_note, note, notes, in_list)
		if (!*has_more && !add_note(journal, note, error))
			return false;
	return true;
}

void lg_journal_write(struct lg_journal *journal, struct lg_list *notes, bool *has_more)
{
	struct lg_error error;

	*has_more = false;
	if (!journal->has_failed) {
		bool added = add_all(journal, notes, has_more, &error);

		/* Also after a failure, so that no entry is served before it is durable. */
		journal->has_failed = !lg_feed_store_sync(journal->store, &error) || !added;
		if (journal->has_failed)
			lg_log(journal->log, LG_ERROR, "the journal stops until a restart: %s",
			       error.text);
		else if (journal->cursor.seqno - journal->saved_seqno >= ENTRIES_PER_CURSOR)
			save_cursor(journal);
	}
	if (!*has_more)
		lg_journal_notes_free(notes);
}
