#include "consensus/sign_record.h"

#include "base/memory.h"
#include "base/text.h"
#include "store/directory.h"
#include "wire/signing.h"

#define MAGIC "ledgerkit signer 1\n"
#define MAX_FILE_SIZE LG_KIB

enum step { PROPOSAL, PREVOTE, PRECOMMIT, STEPS };
enum { SLOTS = 2 * STEPS };

struct slot {
	bool is_signed;
	struct lg_hash value; /* a ballot's block, or the digest of a whole proposal */
};

struct position {
	int64_t height;
	int32_t view;		  /* the latest in which something was signed */
	struct slot slots[SLOTS]; /* the steps of the view before it, and then its own */
	int32_t locked_view;	  /* -1 without a lock */
	struct lg_hash locked_block;
};

struct lg_sign_record {
	struct lg_sign_record_setup setup;
	struct lg_directory directory;
	char *name; /* of the file in that directory */
	struct position at;
};

/* The file */

static struct lg_signer_hello owner_of(const struct lg_sign_record *record)
{
	return (struct lg_signer_hello){ record->setup.chain_id, record->setup.signer->key };
}

static struct lg_buf encode(struct lg_signer_hello owner, const struct position *at)
{
	struct lg_buf bytes = { 0 };

	lg_put_text(&bytes, MAGIC);
	lg_put_span(&bytes, LG_SPAN_OF(owner));
	lg_put_i64(&bytes, at->height);
	lg_put_i32(&bytes, at->view);
	for (int i = 0; i < SLOTS; i++) {
		lg_put_u8(&bytes, at->slots[i].is_signed);
		lg_put_span(&bytes, LG_SPAN_OF(at->slots[i].value));
	}
	lg_put_i32(&bytes, at->locked_view);
	lg_put_span(&bytes, LG_SPAN_OF(at->locked_block));

	struct lg_hash checksum = lg_hash_of(lg_buf_span(&bytes));

	lg_put_span(&bytes, LG_SPAN_OF(checksum));
	return bytes;
}

/* Whatever does not encode back to the same bytes is damaged. */
static bool decode(struct lg_span bytes, struct lg_signer_hello *owner, struct position *at)
{
	struct lg_reader reader = { .rest = bytes };

	lg_read_span(&reader, strlen(MAGIC));
	lg_read_into(&reader, owner, sizeof *owner);
	at->height = lg_read_i64(&reader);
	at->view = lg_read_i32(&reader);
	for (int i = 0; i < SLOTS; i++) {
		at->slots[i].is_signed = lg_read_u8(&reader) != 0;
		lg_read_into(&reader, &at->slots[i].value, sizeof at->slots[i].value);
	}
	at->locked_view = lg_read_i32(&reader);
	lg_read_into(&reader, &at->locked_block, sizeof at->locked_block);

	struct lg_buf again = encode(*owner, at);
	bool is_whole = lg_span_equal(lg_buf_span(&again), bytes);

	lg_buf_free(&again);
	return is_whole;
}

/* If the lock file has been removed, a second signer may have locked a new one. */
static bool save(const struct lg_sign_record *record, struct lg_error *error)
{
	struct lg_buf bytes = encode(owner_of(record), &record->at);
	bool saved =
		record->setup.disk->check_name(record->directory.lock, error) &&
		lg_directory_save(&record->directory, record->name, lg_buf_span(&bytes), error);

	lg_buf_free(&bytes);
	return saved;
}

static bool load(struct lg_sign_record *record, struct lg_error *error)
{
	const char *path = record->setup.path;
	struct lg_signer_hello owner, expected = owner_of(record);
	struct lg_buf bytes = { 0 };
	bool is_read =
		lg_directory_load(&record->directory, record->name, MAX_FILE_SIZE, &bytes, error);
	bool is_whole = decode(lg_buf_span(&bytes), &owner, &record->at);

	lg_buf_free(&bytes);
	if (!is_read)
		return false;
	if (!is_whole)
		return lg_fail(error, LG_ECORRUPT, "%s: is damaged, or is no signer's record",
			       path);
	if (!lg_span_equal(LG_SPAN_OF(owner), LG_SPAN_OF(expected)))
		return lg_fail(error, LG_ECONFIG, "%s: is the record of key %s on chain %.16s",
			       path, LG_HEX(owner.key), LG_HEX(owner.chain_id));
	return true;
}

/* The lock lies beside the target of a link, so that two names of one record share it. */
static bool take_lock(struct lg_sign_record *record, struct lg_error *error)
{
	struct lg_disk *disk = record->setup.disk;
	char *path = disk->resolve(disk, record->setup.path, error);

	if (path == NULL)
		return false;

	const char *slash = strrchr(path, '/');
	char *lock_path = lg_format("%s.lock", path);

	record->name = lg_strdup(slash == NULL ? path : slash + 1);
	record->directory = (struct lg_directory){
		disk, slash == NULL ? lg_strdup(".") : lg_format("%.*s", (int)(slash - path), path),
		disk->open(disk, lock_path, LG_OPEN_UPDATE, error)
	};
	free(lock_path);
	free(path);
	return record->directory.lock != NULL && disk->lock(record->directory.lock, error);
}

static struct lg_sign_record *empty_record(const struct lg_sign_record_setup *setup)
{
	struct lg_sign_record *record = LG_NEW(struct lg_sign_record);

	record->setup = *setup;
	record->at.locked_view = -1;
	return record;
}

static bool is_missing(const struct lg_sign_record_setup *setup, struct lg_error *error)
{
	struct lg_file *file = setup->disk->open(setup->disk, setup->path, LG_OPEN_READ, error);

	if (file == NULL)
		return error->code == LG_EMISSING;
	setup->disk->close(file);
	return lg_fail(error, LG_EEXISTS, "%s: exists, and a record is never made anew over a file",
		       setup->path);
}

bool lg_sign_record_create(const struct lg_sign_record_setup *setup, struct lg_error *error)
{
	struct lg_sign_record *record = empty_record(setup);
	bool created = take_lock(record, error) && is_missing(setup, error) && save(record, error);

	lg_sign_record_close(record);
	return created;
}

/* It is saved again, since the signer before us may have died before it was durable. */
struct lg_sign_record *lg_sign_record_open(const struct lg_sign_record_setup *setup,
					   struct lg_error *error)
{
	struct lg_sign_record *record = empty_record(setup);

	if (take_lock(record, error) && load(record, error) && save(record, error))
		return record;
	lg_sign_record_close(record);
	return NULL;
}

void lg_sign_record_close(struct lg_sign_record *record)
{
	if (record == NULL)
		return;
	lg_directory_free(&record->directory);
	free(record->name);
	free(record);
}

/* The rule */

/* A ballot or a proposal, as the rule sees it. */
struct entry {
	int64_t height;
	int32_t view;
	enum step step;
	struct lg_hash value;
	int32_t valid_view;
};

static struct entry entry_of(const struct lg_sign_request *request, const struct lg_hash *chain_id)
{
	const struct lg_ballot *ballot = &request->message.ballot;
	const struct lg_proposal *proposal = &request->message.proposal;

	if (request->message.kind == LG_BALLOT)
		return (struct entry){ ballot->height, ballot->view,
				       ballot->type == LG_PREVOTE ? PREVOTE : PRECOMMIT,
				       ballot->block_hash, request->valid_view };
	return (struct entry){ proposal->height, proposal->view, PROPOSAL,
			       .value = lg_proposal_signed(proposal, chain_id).message };
}

/* NULL unless it is of the last two views. */
static struct slot *slot_of(struct position *at, const struct entry *entry)
{
	if (entry->height != at->height || entry->view > at->view || entry->view < at->view - 1)
		return NULL;
	return &at->slots[(entry->view == at->view ? STEPS : 0) + entry->step];
}

/* Its slot, if it has one, is empty. */
static bool is_older(struct position *at, const struct entry *entry)
{
	const struct slot *slot = slot_of(at, entry);

	if (slot == NULL)
		return entry->height < at->height ||
		       (entry->height == at->height && entry->view < at->view);
	for (; slot < at->slots + LG_COUNT(at->slots); slot++)
		if (slot->is_signed)
			return !lg_hash_is_zero(&entry->value);
	return false;
}

static bool breaks_lock(const struct position *at, const struct entry *entry)
{
	return entry->step == PREVOTE && entry->height == at->height &&
	       entry->valid_view < at->locked_view && !lg_hash_is_zero(&entry->value) &&
	       !lg_hash_equal(&entry->value, &at->locked_block);
}

static void advance(struct position *at, const struct entry *entry)
{
	if (entry->height != at->height)
		*at = (struct position){ entry->height, .locked_view = -1 };
	if (entry->view > at->view) {
		struct position next = { at->height, entry->view, .locked_view = at->locked_view,
					 .locked_block = at->locked_block };

		if (entry->view - 1 == at->view)
			memcpy(next.slots, at->slots + STEPS, STEPS * sizeof *at->slots);
		*at = next;
	}
	*slot_of(at, entry) = (struct slot){ true, entry->value };
	if (entry->step == PRECOMMIT && !lg_hash_is_zero(&entry->value)) {
		at->locked_view = entry->view;
		at->locked_block = entry->value;
	}
}

/* Answers. Ed25519 is deterministic, so to sign a message again is to repeat its signature. */

void lg_sign_record_greet(const struct lg_sign_record *record, struct lg_buf *out)
{
	struct lg_signer_hello hello = owner_of(record);

	lg_put_frame(out, &(struct lg_frame){ LG_FRAME_SIGNER_HELLO, LG_SPAN_OF(hello) });
}

static void sign(const struct lg_sign_record *record, struct lg_sign_request *request,
		 struct lg_buf *out)
{
	const struct lg_sign_record_setup *setup = &record->setup;
	struct lg_signature *signature;

	if (request->is_heartbeat) {
		lg_heartbeat_sign(&request->heartbeat, &setup->chain_id, setup->signer);
		signature = &request->heartbeat.signature;
	} else if (request->message.kind == LG_BALLOT) {
		lg_ballot_sign(&request->message.ballot, &setup->chain_id, setup->signer);
		signature = &request->message.ballot.signature;
	} else {
		lg_proposal_sign(&request->message.proposal, &setup->chain_id, setup->signer);
		signature = &request->message.proposal.signature;
	}
	lg_put_sign_reply(
		out, &(struct lg_sign_reply){ *signature, record->at.height, record->at.view });
}

static void refuse(const struct lg_sign_record *record, enum lg_refusal_reason reason,
		   struct lg_buf *out)
{
	const struct position *at = &record->at;
	struct lg_sign_refusal refusal = { reason, at->height, .view = at->view };

	for (int i = 0; i < SLOTS; i++) {
		struct lg_ballot ballot = { i % STEPS == PREVOTE ? LG_PREVOTE : LG_PRECOMMIT,
					    at->height, at->view - 1 + i / STEPS,
					    .block_hash = at->slots[i].value };

		if (i % STEPS == PROPOSAL || !at->slots[i].is_signed)
			continue;
		lg_ballot_sign(&ballot, &record->setup.chain_id, record->setup.signer);
		refusal.ballots[refusal.ballot_count++] =
			(struct lg_message){ LG_BALLOT, .ballot = ballot };
	}
	lg_put_sign_refusal(out, &refusal);
}

static bool answer_message(struct lg_sign_record *record, struct lg_sign_request *request,
			   struct lg_buf *out, struct lg_error *error)
{
	struct entry entry = entry_of(request, &record->setup.chain_id);
	struct position *at = &record->at;
	const struct slot *slot = slot_of(at, &entry);

	if (slot != NULL && slot->is_signed) {
		if (lg_hash_equal(&slot->value, &entry.value))
			sign(record, request, out);
		else
			refuse(record, LG_REFUSED_CONFLICT, out);
	} else if (is_older(at, &entry)) {
		refuse(record, LG_REFUSED_OLDER, out);
	} else if (breaks_lock(at, &entry)) {
		refuse(record, LG_REFUSED_LOCKED, out);
	} else {
		advance(at, &entry);
		if (!save(record, error))
			return false;
		sign(record, request, out);
	}
	return true;
}

bool lg_sign_record_answer(struct lg_sign_record *record, const struct lg_frame *frame,
			   struct lg_buf *out, struct lg_error *error)
{
	struct lg_sign_request request;

	if (!lg_sign_request_decode(frame, &request))
		refuse(record, LG_REFUSED_NO_REQUEST, out);
	else if (request.is_heartbeat)
		sign(record, &request, out);
	else
		return answer_message(record, &request, out, error);
	return true;
}
