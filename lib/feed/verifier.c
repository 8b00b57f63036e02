/*
 * Each frame is checked twice: alone, as a job on any worker, and then in order against the trail
 * and the recent ids.
 */
#include "feed/verifier.h"

#include "base/memory.h"

#define BATCH_FRAMES 512
#define BATCH_BYTES (4 * LG_MIB)
/* The ids of this many entries are kept beside the trail, to find a fork within one file. */
#define RECENT_IDS 65536

struct job {
	uint16_t type;
	size_t start, len; /* of the body, in the batch's bytes */
	uint64_t offset;
	bool passed; /* if not, item.error says why */
	struct lg_feed_item item;
};

struct lg_feed_verifier {
	struct lg_feed_verifier_options options;
	struct lg_verifier_result result;

	struct lg_buf bytes;
	size_t job_count;
	struct job jobs[BATCH_FRAMES];

	struct lg_feed_trail trail;
	struct lg_feed_link recent[RECENT_IDS];

	/* Under LG_CHECK_LAST_SIGNATURE: the newest entry, whose signature is not checked yet. */
	bool has_deferred;
	struct lg_feed_entry deferred;
	uint64_t deferred_offset;

	/* An entry out of order may begin a second branch, so we read on in search of the fork. */
	bool is_disordered;
	struct lg_error disorder;
};

struct lg_feed_verifier *lg_feed_verifier_new(const struct lg_feed_verifier_options *options)
{
	struct lg_feed_verifier *verifier = LG_NEW(struct lg_feed_verifier);

	verifier->options = *options;
	return verifier;
}

void lg_feed_verifier_free(struct lg_feed_verifier *verifier)
{
	lg_buf_free(&verifier->bytes);
	free(verifier);
}

const struct lg_verifier_result *lg_feed_verifier_result(const struct lg_feed_verifier *verifier)
{
	return &verifier->result;
}

/* Checks that need no other entry, and run on any thread */

static bool check_signature(const struct lg_feed_verifier_options *options,
			    const struct lg_feed_entry *entry, struct lg_error *error)
{
	return options->signatures == LG_CHECK_NO_SIGNATURE ||
	       lg_feed_entry_verify(entry, &options->cap, error);
}

static bool check_alone(const struct lg_feed_verifier_options *options,
			const struct lg_frame *frame, struct lg_feed_item *item)
{
	struct lg_feed_message *message = &item->message;
	struct lg_error *error = &item->error;

	message->entry.self.seqno = 0;
	if (frame->type != LG_FRAME_FEED_ENTRY && frame->type != LG_FRAME_FEED_FORK)
		return lg_fail(error, LG_EINVALID, "a %s frame has no place in a feed",
			       lg_frame_spec(frame->type).name);
	if (!lg_feed_message_decode(frame, message, error))
		return false;
	if (frame->type == LG_FRAME_FEED_FORK)
		return check_signature(options, &message->fork[0], error) &&
		       check_signature(options, &message->fork[1], error);
	if (message->request != 0)
		return lg_fail(error, LG_EINVALID, "the request must be 0 in a file");
	if (options->signatures == LG_CHECK_EVERY_SIGNATURE &&
	    !check_signature(options, &message->entry, error))
		return false;
	item->verdict =
		lg_feed_payload_check(&message->entry, &message->payload, &item->content, error);
	return item->verdict != LG_PAYLOAD_FORGED;
}

static void run_job(void *context, size_t index)
{
	struct lg_feed_verifier *verifier = context;
	struct job *job = &verifier->jobs[index];
	struct lg_frame frame = {
		job->type, { lg_span_after(lg_buf_span(&verifier->bytes), job->start).p, job->len }
	};

	job->passed = check_alone(&verifier->options, &frame, &job->item);
}

/* Checks against the entries before, in order */

static bool fail_at(struct lg_feed_verifier *verifier, uint64_t seqno, uint64_t offset,
		    struct lg_error *error)
{
	if (verifier->is_disordered) {
		*error = verifier->disorder;
		return false;
	}
	verifier->result.bad_entry = seqno != 0 ? seqno : verifier->result.head.seqno + 1;
	return lg_fail_in(error, "entry %" PRIu64 " at byte %" PRIu64, verifier->result.bad_entry,
			  offset);
}

static bool report_fork(struct lg_feed_verifier *verifier, uint64_t fork, struct lg_error *error)
{
	verifier->result.fork = fork;
	verifier->result.bad_entry = 0;
	return lg_fail(error, LG_EINVALID,
		       "the feed forks at entry %" PRIu64 ": its key signed two histories", fork);
}

static bool check_deferred(struct lg_feed_verifier *verifier, struct lg_error *error)
{
	if (!verifier->has_deferred)
		return true;
	verifier->has_deferred = false;
	return check_signature(&verifier->options, &verifier->deferred, error) ||
	       fail_at(verifier, verifier->deferred.self.seqno, verifier->deferred_offset, error);
}

static uint64_t fork_by_link(const struct lg_feed_verifier *verifier,
			     const struct lg_feed_link *link)
{
	struct lg_feed_link known = verifier->recent[link->seqno % RECENT_IDS];

	if (known.seqno != link->seqno)
		known = lg_feed_trail_find(&verifier->trail, link->seqno);
	return known.seqno != 0 && !lg_feed_link_equal(&known, link) ? link->seqno : 0;
}

static uint64_t fork_by_entry(const struct lg_feed_verifier *verifier,
			      const struct lg_feed_entry *entry)
{
	uint64_t head = verifier->result.head.seqno, seqno = entry->self.seqno;
	uint64_t fork = lg_feed_lower_fork(fork_by_link(verifier, &entry->lipmaalink),
					   fork_by_link(verifier, &entry->backlink));

	fork = lg_feed_lower_fork(fork, fork_by_link(verifier, &entry->self));
	if (verifier->result.ended && seqno > head)
		return lg_feed_lower_fork(fork, head + 1);
	if (lg_feed_entry_ends(entry) && seqno < head)
		return lg_feed_lower_fork(fork, seqno + 1);
	return fork;
}

static bool check_voucher(const struct lg_feed_verifier_options *options,
			  const struct lg_feed_item *item, struct lg_error *error)
{
	const struct lg_feed_entry *entry = &item->message.entry;
	struct lg_same_as voucher;

	if (options->author == NULL || lg_feed_key_equal(options->author, &entry->author))
		return true;
	if (!check_signature(options, entry, error))
		return false;
	if (item->verdict != LG_PAYLOAD_GOOD ||
	    !lg_same_as_proved(entry, &item->content, &options->cap, &voucher))
		return lg_fail(error, LG_EINVALID,
			       "wrong author: it is by %s, and no key vouches for that",
			       lg_feed_key_text(&entry->author).text);
	return lg_feed_key_equal(options->author, &voucher.key) ||
	       lg_fail(error, LG_EINVALID, "wrong author: it is by %s, for which %s vouches",
		       lg_feed_key_text(&entry->author).text, lg_feed_key_text(&voucher.key).text);
}

static bool check_author(const struct lg_feed_verifier *verifier, const struct lg_feed_item *item,
			 struct lg_error *error)
{
	const struct lg_feed_entry *entry = &item->message.entry;

	if (verifier->result.entries == 0)
		return entry->self.seqno == 1
			       ? check_voucher(&verifier->options, item, error)
			       : lg_fail(error, LG_EINVALID, "a feed must begin with entry 1");
	return lg_feed_key_equal(&verifier->result.author, &entry->author) ||
	       lg_fail(error, LG_EINVALID, "wrong author: it is by %s, and entry 1 is not",
		       lg_feed_key_text(&entry->author).text);
}

static bool note_disorder(struct lg_feed_verifier *verifier, const struct job *job)
{
	struct lg_error error;

	lg_error_set(&error, LG_EINVALID, "it is repeated or out of order, after entry %" PRIu64,
		     verifier->result.head.seqno);
	fail_at(verifier, job->item.message.entry.self.seqno, job->offset, &error);
	verifier->disorder = error;
	verifier->is_disordered = true;
	return true;
}

static bool accept_entry(struct lg_feed_verifier *verifier, const struct lg_feed_item *item,
			 struct lg_error *error)
{
	const struct lg_feed_entry *entry = &item->message.entry;
	struct lg_verifier_result *result = &verifier->result;

	lg_feed_trail_extend(&verifier->trail, entry);
	verifier->recent[entry->backlink.seqno % RECENT_IDS] = entry->backlink;
	verifier->recent[entry->self.seqno % RECENT_IDS] = entry->self;
	result->author = entry->author;
	result->head = entry->self;
	result->ended = lg_feed_entry_ends(entry);
	result->entries++;
	result->omissions += item->verdict != LG_PAYLOAD_GOOD ||
			     !lg_feed_payload_is_complete(&item->message.payload, &item->content);
	return verifier->options.deliver == NULL ||
	       verifier->options.deliver(verifier->options.context, item, error) ||
	       lg_fail_in(error, "entry %" PRIu64, entry->self.seqno);
}

/* A signature covers the unbroken run of entries before it. At a break, both sides are checked. */
static bool defer_signature(struct lg_feed_verifier *verifier, const struct job *job,
			    bool breaks_run, struct lg_error *error)
{
	if (breaks_run && !check_deferred(verifier, error))
		return false;
	verifier->has_deferred = true;
	verifier->deferred = job->item.message.entry;
	verifier->deferred_offset = job->offset;
	return !breaks_run || check_deferred(verifier, error);
}

static bool link_entry(struct lg_feed_verifier *verifier, const struct job *job,
		       struct lg_error *error)
{
	const struct lg_feed_entry *entry = &job->item.message.entry;
	uint64_t seqno = entry->self.seqno, head = verifier->result.head.seqno;
	uint64_t target = lg_feed_entry_skip_link(entry)->seqno;
	uint64_t fork = fork_by_entry(verifier, entry);

	if (!check_author(verifier, &job->item, error))
		return check_deferred(verifier, error) &&
		       fail_at(verifier, seqno, job->offset, error);
	if (verifier->options.signatures == LG_CHECK_LAST_SIGNATURE &&
	    !defer_signature(verifier, job, fork != 0 || seqno != head + 1, error))
		return false;
	if (fork != 0)
		return report_fork(verifier, fork, error);
	if (verifier->is_disordered || seqno <= head)
		return note_disorder(verifier, job);
	if (lg_feed_trail_find(&verifier->trail, target).seqno != target) {
		lg_error_set(error, LG_EINVALID, "it links to entry %" PRIu64 ", which is missing",
			     target);
		return fail_at(verifier, seqno, job->offset, error);
	}
	return accept_entry(verifier, &job->item, error);
}

static bool take_proof(struct lg_feed_verifier *verifier, const struct job *job,
		       struct lg_error *error)
{
	const struct lg_feed_entry *proof = job->item.message.fork;
	const struct lg_feed_key *author =
		verifier->result.entries > 0 ? &verifier->result.author : verifier->options.author;
	uint64_t fork = lg_feed_fork_between(&proof[0], &proof[1]);

	if (fork != 0 && (author == NULL || lg_feed_key_equal(author, &proof[0].author)))
		return report_fork(verifier, fork, error);
	lg_error_set(error, LG_EINVALID, "a fork frame proves no fork of this feed");
	return fail_at(verifier, 0, job->offset, error);
}

static bool take_job(struct lg_feed_verifier *verifier, const struct job *job,
		     struct lg_error *error)
{
	if (job->passed)
		return job->type == LG_FRAME_FEED_FORK ? take_proof(verifier, job, error)
						       : link_entry(verifier, job, error);
	*error = job->item.error;
	return check_deferred(verifier, error) &&
	       fail_at(verifier, job->item.message.entry.self.seqno, job->offset, error);
}

bool lg_feed_verifier_flush(struct lg_feed_verifier *verifier, struct lg_error *error)
{
	lg_for_each(verifier->options.workers, verifier->job_count, run_job, verifier);
	for (size_t i = 0; i < verifier->job_count; i++)
		if (!take_job(verifier, &verifier->jobs[i], error))
			return false;
	verifier->job_count = 0;
	verifier->bytes.len = 0;
	return true;
}

bool lg_feed_verifier_add(struct lg_feed_verifier *verifier, const struct lg_frame *frame,
			  uint64_t offset, struct lg_error *error)
{
	struct job *job = &verifier->jobs[verifier->job_count++];

	job->type = frame->type;
	job->start = verifier->bytes.len;
	job->len = frame->body.len;
	job->offset = offset;
	lg_put_span(&verifier->bytes, frame->body);
	if (verifier->job_count < BATCH_FRAMES && verifier->bytes.len < BATCH_BYTES)
		return true;
	return lg_feed_verifier_flush(verifier, error);
}

bool lg_feed_verifier_finish(struct lg_feed_verifier *verifier, struct lg_error *error)
{
	if (!lg_feed_verifier_flush(verifier, error) || !check_deferred(verifier, error))
		return false;
	*error = verifier->disorder;
	return !verifier->is_disordered;
}
