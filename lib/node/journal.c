/*
 * Copies blocks from the durable block log into a feed, so that it never delays a commit. Offences
 * and halts are not in that log, and come from the ledger thread as notes.
 */
#include "node/journal.h"

#include <sodium.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "conf/key_file.h"
#include "driver/driver.h"
#include "os/clock.h"
#include "os/thread.h"
#include "store/evidence.h"

#define KEY_FILE "feed.key"
#define CURSOR_FILE "cursor"
#define ENTRIES_PER_CURSOR 1024
#define BATCH_BLOCKS 256
#define BATCH_BYTES (4 * LG_MIB)

/* How many blocks and offences the entries up to `seqno` record. Pruning would lose that count. */
struct cursor {
	uint64_t seqno, height, offences;
};

/* A halt if it has a reason, and otherwise an offence. */
struct note {
	int64_t height;
	size_t offences; /* how many the evidence file holds up to this one */
	char *reason;
	struct lg_buf messages[2];
	struct lg_list_node in_list;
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

	struct lg_mutex mutex; /* for `posted`, to which the ledger thread adds */
	struct lg_list posted;
	struct lg_list notes; /* taken from there, and waiting for the blocks before them */

	/* Only the ledger thread uses these. */
	struct lg_node_watcher watcher;
	size_t offences_noted;
	bool halt_noted;
};

static uint64_t timestamp(void)
{
	return (uint64_t)lg_clock_now().wall_ms;
}

/* Notes from the ledger thread */

static void post_note(struct lg_journal *journal, struct note note)
{
	struct note *kept = lg_memdup(&note, sizeof note);

	lg_mutex_lock(&journal->mutex);
	lg_list_append(&journal->posted, &kept->in_list);
	lg_mutex_unlock(&journal->mutex);
}

static void take_notes(struct lg_journal *journal)
{
	lg_mutex_lock(&journal->mutex);
	while (journal->posted.count > 0)
		lg_list_append(&journal->notes, lg_list_pop(&journal->posted));
	lg_mutex_unlock(&journal->mutex);
}

static void free_notes(struct lg_journal *journal)
{
	LG_LIST_FOR_EACH (struct note, note, &journal->notes, in_list) {
		free(note->reason);
		lg_buf_free(&note->messages[0]);
		lg_buf_free(&note->messages[1]);
		free(note);
	}
	journal->notes = (struct lg_list){ 0 };
}

static void stepped(struct lg_node_watcher *watcher, struct lg_driver *driver, struct lg_now now)
{
	struct lg_journal *journal = LG_CONTAINER_OF(watcher, struct lg_journal, watcher);
	const struct lg_evidence_file *evidence = lg_driver_evidence(driver);
	struct lg_driver_report report;

	/* The file may have lost records since they were noted. */
	journal->offences_noted = LG_MIN(journal->offences_noted, lg_evidence_count(evidence));
	while (journal->offences_noted < lg_evidence_count(evidence)) {
		struct lg_offence offence = lg_evidence_get(evidence, journal->offences_noted++);
		struct note note = { lg_message_height(&offence.first),
				     .offences = journal->offences_noted };

		lg_put_message(&note.messages[0], &offence.first);
		lg_put_message(&note.messages[1], &offence.second);
		post_note(journal, note);
	}
	if (lg_driver_is_ready(driver)) {
		journal->halt_noted = false;
	} else if (!journal->halt_noted) {
		lg_driver_report(driver, now.ms, &report);
		journal->halt_noted = report.halted;
		if (report.halted)
			post_note(journal,
				  (struct note){ report.height,
						 .reason = lg_strdup(report.halt_reason) });
	}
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

static void advance_cursor(struct lg_journal *journal, const struct lg_feed_entry *entry)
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
		advance_cursor(journal, &entry);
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
	journal->cursor.seqno++;
	return lg_feed_store_write(journal->store, &journal->writer, draft, error);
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
	struct lg_journal *journal = LG_SECRET_NEW(struct lg_journal);

	journal->blocks = lg_ledger_blocks(ledger);
	journal->log = log;
	journal->directory.disk = parent->disk;
	journal->directory.path = lg_directory_path(parent, LG_JOURNAL_DIRECTORY);
	journal->writer = (struct lg_feed_writer){ *cap, &journal->signer, .alg = LG_BLAKE2B };
	journal->watcher.stepped = stepped;
	lg_mutex_init(&journal->mutex);
	if (resume_or_begin(journal, node, error)) {
		journal->offences_noted = journal->cursor.offences;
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
	take_notes(journal);
	free_notes(journal);
	lg_mutex_free(&journal->mutex);
	lg_feed_store_close(journal->store);
	lg_directory_free(&journal->directory);
	lg_secret_free(journal);
}

struct lg_feed_store *lg_journal_store(const struct lg_journal *journal)
{
	return journal->store;
}

struct lg_node_watcher *lg_journal_watcher(struct lg_journal *journal)
{
	return &journal->watcher;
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

static bool add_note(struct lg_journal *journal, const struct note *note, struct lg_error *error)
{
	struct lg_feed_draft draft = draft_of(note->reason ? "halt" : "evidence", note->height);

	if (note->reason != NULL) {
		struct lg_buf reason = { 0 };

		lg_put_escaped(&reason, lg_span_text(note->reason));
		lg_put_cbor_text(lg_cbor_map_add(&draft.content, "reason"), lg_buf_span(&reason));
		lg_buf_free(&reason);
	} else {
		journal->cursor.offences = note->offences;
		for (size_t i = 0; i < LG_COUNT(note->messages); i++)
			draft.attached.attachments[draft.attached.attachment_count++] =
				lg_buf_span(&note->messages[i]);
	}
	return add(journal, &draft, error);
}

static bool add_all(struct lg_journal *journal, bool *has_more, struct lg_error *error)
{
	if (lg_feed_store_summary(journal->store)->fork != 0)
		return lg_fail(error, LG_EINVALID, "its key has also signed another history");
	if (!add_blocks(journal, has_more, error))
		return false;
	LG_LIST_FOR_EACH (struct note, note, &journal->notes, in_list)
		if (!*has_more && !add_note(journal, note, error))
			return false;
	return true;
}

bool lg_journal_write(struct lg_journal *journal)
{
	struct lg_error error;
	bool has_more = false;

	/* The notes are taken first, so that every block older than a note is written before it. */
	take_notes(journal);
	if (!journal->has_failed) {
		bool added = add_all(journal, &has_more, &error);

		/* Also after a failure, so that no entry is served before it is durable. */
		journal->has_failed = !lg_feed_store_sync(journal->store, &error) || !added;
		if (journal->has_failed)
			lg_log(journal->log, LG_ERROR, "the journal stops until a restart: %s",
			       error.text);
		else if (journal->cursor.seqno - journal->saved_seqno >= ENTRIES_PER_CURSOR)
			save_cursor(journal);
	}
	if (!has_more)
		free_notes(journal);
	return has_more;
}
