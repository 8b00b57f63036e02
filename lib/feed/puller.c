/*
 * A pull goes through its phases in order, with at most one request for entries and one for a blob
 * open at a time.
 */
#include "feed/puller.h"

#include "base/memory.h"

#define PARTS_PER_STEP 256

enum phase { PROBING, ASKING, FETCHING, FINISHED };

/* The search through the held entries for content and attachments that are missing. */
struct search {
	uint64_t seqno;
	size_t part; /* of that entry: 0 is its content, and the attachments follow */

	/* A live pull sends a blob-want for what the peer lacks, and restarts after a blob-have. */
	bool owes_want, must_restart, has_restarted;
	uint64_t wanted_from; /* the lowest entry with such a blob, or 0 */
};

struct lg_feed_puller {
	struct lg_feed_store *store;
	const struct lg_feed_summary *feed;
	struct lg_feed_selection selection;
	struct lg_pull_result result;
	uint64_t *last_request;
	enum phase phase;
	bool has_progress;

	uint64_t probe; /* the entry that is compared with the peer's */
	bool has_probed_lower;
	uint64_t resume; /* entries below it are held, or the peer lacks them */
	bool is_following;
	uint64_t fork_peer_knows;

	/* The one open request for entries, if `request` is not 0. */
	uint64_t request;
	struct lg_feed_range range;
	uint64_t last_seqno; /* of the entries that have answered it */

	struct search search;
	/* The one open request for a blob, if `blob_request` is not 0. */
	uint64_t blob_request;
	struct lg_feed_blob blob;
	bool is_content;
	struct lg_buf bytes;
	size_t most_chunks; /* that any request has brought since a blob was last stored */
};

struct lg_feed_puller *lg_feed_puller_new(struct lg_feed_store *store,
					  const struct lg_feed_selection *selection,
					  uint64_t *last_request)
{
	struct lg_feed_puller *puller = LG_NEW(struct lg_feed_puller);
	const struct lg_feed_summary *feed = lg_feed_store_summary(store);

	*puller = (struct lg_feed_puller){
		.store = store,
		.feed = feed,
		.selection = *selection,
		.last_request = last_request,
		.phase = selection->kind == LG_SELECT_BLOB ? FETCHING : PROBING,
		.probe = LG_MAX(feed->head.self.seqno, 1),
		.resume = selection->from,
		.search.seqno = LG_MAX(selection->from, selection->blobs_from),
	};
	return puller;
}

static void put_cancel(struct lg_buf *out, uint64_t request)
{
	if (out != NULL && request != 0)
		lg_put_feed_frame(out, &(struct lg_feed_message){ .type = LG_FRAME_FEED_CANCEL,
								  .request = request });
}

void lg_feed_puller_free(struct lg_feed_puller *puller, struct lg_buf *out)
{
	if (puller == NULL)
		return;
	put_cancel(out, puller->request);
	put_cancel(out, puller->blob_request);
	lg_buf_free(&puller->bytes);
	free(puller);
}

const struct lg_pull_result *lg_feed_puller_result(const struct lg_feed_puller *puller)
{
	return &puller->result;
}

bool lg_feed_puller_take_progress(struct lg_feed_puller *puller)
{
	bool had_progress = puller->has_progress;

	puller->has_progress = false;
	return had_progress;
}

static bool is_store_empty(const struct lg_feed_puller *puller)
{
	return puller->feed->author.kind == 0;
}

static const struct lg_feed_key *author_of(const struct lg_feed_puller *puller)
{
	return is_store_empty(puller) ? &puller->selection.author : &puller->feed->author;
}

/* Fetching blobs by hash */

static enum lg_pull_state ask_blob(struct lg_feed_puller *puller, struct lg_buf *out)
{
	struct lg_feed_message get = { LG_FRAME_BLOB_GET, ++*puller->last_request,
				       .get = { puller->blob.digest, 0, puller->blob.size } };

	puller->blob_request = get.request;
	lg_put_feed_frame(out, &get);
	return LG_PULL_WAITING;
}

static bool find_attachment(struct lg_feed_puller *puller, const struct lg_feed_entry *entry)
{
	struct lg_owned_payload owned;
	struct lg_feed_content content;
	bool exists = lg_feed_store_payload(puller->store, entry, 0, &owned, &content) &&
		      puller->search.part <= content.attachment_count;

	if (exists)
		puller->blob = content.attachments[puller->search.part - 1];
	lg_owned_payload_free(&owned);
	return exists;
}

/* Moves the search on by one part, and returns whether that part must be fetched. */
static bool visit_part(struct lg_feed_puller *puller, const struct lg_feed_entry *entry)
{
	puller->has_progress |= !puller->search.has_restarted;
	puller->search.seqno = entry->self.seqno;
	puller->is_content = puller->search.part == 0;
	if (puller->is_content) {
		puller->blob = entry->content_hash;
	} else if (!puller->selection.with_attachments || !find_attachment(puller, entry)) {
		puller->search.seqno++;
		puller->search.part = 0;
		return false;
	}
	puller->search.part++;
	if (!lg_feed_store_wants(puller->store, &puller->blob.digest, puller->selection.source))
		return false;
	if (puller->is_content || puller->blob.size <= puller->selection.max_blob)
		return true;
	puller->result.oversized_blobs++;
	return false;
}

static enum lg_pull_state search_on(struct lg_feed_puller *puller, struct lg_buf *out)
{
	const struct lg_feed_selection *selection = &puller->selection;
	struct lg_feed_entry entry;

	for (size_t step = 0; step < PARTS_PER_STEP; step++) {
		if (selection->without_content ||
		    !lg_feed_store_next(puller->store, puller->search.seqno, &entry) ||
		    (selection->to != 0 && entry.self.seqno > selection->to))
			return LG_PULL_FINISHED;
		if (visit_part(puller, &entry))
			return ask_blob(puller, out);
	}
	return LG_PULL_WORKING;
}

static enum lg_pull_state ask_for_named_blob(struct lg_feed_puller *puller, struct lg_buf *out)
{
	if (puller->search.part++ > 0 ||
	    !lg_feed_store_wants(puller->store, &puller->selection.digest,
				 puller->selection.source))
		return LG_PULL_FINISHED;
	puller->blob =
		(struct lg_feed_blob){ puller->selection.digest, puller->selection.max_blob };
	return ask_blob(puller, out);
}

/* LG_PULL_FINISHED holds until more entries or a blob-have arrive. */
static enum lg_pull_state step_blobs(struct lg_feed_puller *puller, struct lg_buf *out)
{
	if (puller->blob_request != 0)
		return LG_PULL_WAITING;
	if (puller->selection.kind == LG_SELECT_BLOB)
		return ask_for_named_blob(puller, out);
	if (puller->search.owes_want) {
		puller->search.owes_want = false;
		lg_put_feed_frame(out,
				  &(struct lg_feed_message){ LG_FRAME_BLOB_WANT,
							     .list = { 1, { puller->blob } } });
		return LG_PULL_WORKING;
	}
	if (puller->search.must_restart) {
		puller->search.must_restart = false;
		puller->search.has_restarted = true;
		puller->search.seqno = puller->search.wanted_from;
		puller->search.part = 0;
		puller->search.wanted_from = 0;
	}
	return search_on(puller, out);
}

static void note_missing(struct lg_feed_puller *puller, enum lg_feed_done_code code)
{
	if (code == LG_FEED_REFUSED && puller->selection.kind == LG_SELECT_BLOB)
		puller->result.oversized_blobs++;
	else
		puller->result.missing_blobs++;
	puller->search.owes_want = puller->selection.live && code == LG_FEED_NOT_HELD;
	if (puller->search.owes_want && puller->search.wanted_from == 0)
		puller->search.wanted_from = puller->search.seqno;
}

/* An author may have signed the hash of bytes that have another size, or are not valid content. */
static bool is_valid_blob(const struct lg_feed_puller *puller, struct lg_span bytes)
{
	struct lg_feed_content content;

	return puller->selection.kind == LG_SELECT_BLOB ||
	       (bytes.len == puller->blob.size &&
		(!puller->is_content || lg_feed_content_decode(bytes, &content, NULL)));
}

static bool end_blob(struct lg_feed_puller *puller, enum lg_feed_done_code code,
		     struct lg_error *error)
{
	struct lg_span bytes = lg_buf_span(&puller->bytes);

	if (code == LG_FEED_COMPLETE && !lg_digest_matches(&puller->blob.digest, bytes))
		return lg_fail(error, LG_EINVALID, "its bytes do not match the hash");
	if (code == LG_FEED_COMPLETE && is_valid_blob(puller, bytes)) {
		lg_feed_store_take_blob(puller->store, &puller->blob.digest, bytes,
					puller->selection.source);
		puller->result.blobs++;
		puller->has_progress = true;
		puller->most_chunks = 0;
	} else {
		note_missing(puller, code);
	}
	puller->blob_request = 0;
	lg_buf_free(&puller->bytes);
	return true;
}

static bool take_data(struct lg_feed_puller *puller, const struct lg_feed_message *message,
		      struct lg_error *error)
{
	if (message->data.offset != puller->bytes.len)
		return lg_fail(error, LG_EINVALID, "its pieces are out of order");
	if (message->data.bytes.len > puller->blob.size - puller->bytes.len)
		return lg_fail(error, LG_EINVALID, "it runs past the limit of %" PRIu64 " bytes",
			       puller->blob.size);
	lg_put_span(&puller->bytes, message->data.bytes);
	if (puller->bytes.len / LG_FEED_MAX_CHUNK > puller->most_chunks) {
		puller->most_chunks++;
		puller->has_progress = true;
	}
	return true;
}

static bool receive_for_blob(struct lg_feed_puller *puller, const struct lg_feed_message *message,
			     struct lg_error *error)
{
	bool is_good = true;

	if (message->type == LG_FRAME_BLOB_HAVE)
		puller->search.must_restart = puller->search.wanted_from != 0;
	if (puller->blob_request == 0 || message->request != puller->blob_request)
		return true;
	if (message->type == LG_FRAME_BLOB_DATA)
		is_good = take_data(puller, message, error);
	if (message->type == LG_FRAME_FEED_DONE)
		is_good = end_blob(puller, message->done.code, error);
	return is_good || lg_fail_in(error, "blob %s", lg_digest_text(&puller->blob.digest).text);
}

/* Asking for entries */

static void ask(struct lg_feed_puller *puller, struct lg_feed_message *message, struct lg_buf *out)
{
	puller->request = message->request = ++*puller->last_request;
	puller->last_seqno = 0;
	lg_put_feed_frame(out, message);
}

static void ask_range(struct lg_feed_puller *puller, uint64_t from, uint64_t to, uint64_t flags,
		      struct lg_buf *out)
{
	puller->range = (struct lg_feed_range){ *author_of(puller), from, to, flags };
	ask(puller,
	    &(struct lg_feed_message){ LG_FRAME_FEED_REQUEST_RANGE, .range = puller->range }, out);
}

static uint64_t payload_flags(const struct lg_feed_selection *selection)
{
	if (selection->without_content)
		return LG_FEED_NO_CONTENT;
	/* Attachments that come with their entry cannot be held to a smaller limit. */
	return selection->with_attachments && selection->max_blob >= LG_FEED_MAX_INLINE
		       ? LG_FEED_WITH_ATTACHMENTS
		       : 0;
}

static void ask_entries(struct lg_feed_puller *puller, uint64_t flags, struct lg_buf *out)
{
	const struct lg_feed_selection *selection = &puller->selection;

	flags |= payload_flags(selection);
	if (selection->kind == LG_SELECT_ENTRY) {
		puller->range = (struct lg_feed_range){ .from = 1 };
		ask(puller,
		    &(struct lg_feed_message){
			    LG_FRAME_FEED_REQUEST_BY_ID,
			    .by_id = { selection->digest, flags | LG_FEED_WITH_POOLS } },
		    out);
		return;
	}

	uint64_t from = lg_feed_store_first_missing(puller->store, puller->resume);

	if (selection->from > 1 || selection->to != 0)
		flags |= LG_FEED_WITH_POOLS;
	ask_range(puller, LG_MIN(from, selection->to != 0 ? selection->to : LG_FEED_MAX_SEQNO),
		  selection->to, flags, out);
}

static enum lg_pull_state fetch_or_follow(struct lg_feed_puller *puller, struct lg_buf *out)
{
	enum lg_pull_state state = step_blobs(puller, out);

	if (state != LG_PULL_FINISHED)
		return state;
	if (puller->selection.live && !puller->is_following && puller->feed->fork == 0) {
		puller->is_following = true;
		ask_entries(puller, LG_FEED_LIVE, out);
	}
	return puller->request != 0 && puller->feed->fork == 0 ? LG_PULL_FOLLOWING
							       : LG_PULL_FINISHED;
}

enum lg_pull_state lg_feed_puller_step(struct lg_feed_puller *puller, struct lg_buf *out)
{
	bool is_answered = puller->request == 0;

	/* A peer sends its proof before it answers. If it has sent none as low, it needs ours. */
	if (puller->result.peer_has_feed && puller->feed->fork != puller->fork_peer_knows) {
		puller->fork_peer_knows = puller->feed->fork;
		lg_put_fork_frame(out, puller->feed->proof);
		return LG_PULL_WORKING;
	}
	if (puller->phase == PROBING && is_answered)
		ask_range(puller, puller->probe, puller->probe,
			  is_store_empty(puller) ? 0 : LG_FEED_NO_CONTENT, out);
	if (puller->phase == ASKING && is_answered)
		ask_entries(puller, 0, out);
	if (puller->phase == FETCHING)
		return fetch_or_follow(puller, out);
	return puller->phase == FINISHED ? LG_PULL_FINISHED : LG_PULL_WAITING;
}

/* Replies */

static bool was_asked_for(const struct lg_feed_range *range, uint64_t seqno)
{
	if (seqno >= range->from && (range->to == 0 || seqno <= range->to))
		return true;
	return range->flags & LG_FEED_WITH_POOLS &&
	       lg_lipmaa_pool_from(seqno < range->from ? range->from : range->to, seqno) == seqno;
}

static bool begins_journal(const struct lg_feed_puller *puller,
			   const struct lg_feed_message *message)
{
	struct lg_same_as voucher;

	return is_store_empty(puller) &&
	       lg_payload_proves_same_as(&message->entry, message->payload, &puller->feed->cap,
					 &voucher) &&
	       voucher.is_journal && lg_feed_key_equal(&voucher.key, &puller->selection.author);
}

static bool take_entry(struct lg_feed_puller *puller, const struct lg_feed_message *message,
		       struct lg_error *error)
{
	const struct lg_feed_entry *entry = &message->entry;

	if (entry->self.seqno <= puller->last_seqno ||
	    !was_asked_for(&puller->range, entry->self.seqno))
		return lg_fail(error, LG_EINVALID, "it is out of order, or was not asked for");
	if (!lg_feed_key_equal(&entry->author, author_of(puller)) &&
	    !begins_journal(puller, message))
		return lg_fail(error, LG_EINVALID, "wrong author: it is by %s",
			       lg_feed_key_text(&entry->author).text);

	enum lg_entry_verdict entry_verdict = lg_feed_store_take(
		puller->store, entry, &message->payload, puller->selection.source, error);

	puller->last_seqno = entry->self.seqno;
	puller->has_progress = true;
	puller->result.entries += entry_verdict == LG_ENTRY_NEW;
	return entry_verdict != LG_ENTRY_REFUSED && entry_verdict != LG_ENTRY_UNLINKED;
}

static bool take_proof(struct lg_feed_puller *puller, const struct lg_feed_entry proof[2],
		       struct lg_error *error)
{
	if (!lg_feed_key_equal(&proof[0].author, author_of(puller)))
		return true;
	puller->fork_peer_knows = lg_feed_lower_fork(puller->fork_peer_knows,
						     lg_feed_fork_between(&proof[0], &proof[1]));
	return lg_feed_store_take_proof(puller->store, proof, error) ||
	       lg_fail_in(error, "its fork proof");
}

static void end_probe(struct lg_feed_puller *puller, uint64_t peer_head)
{
	struct lg_feed_entry held;

	puller->result.peer_has_feed |=
		peer_head > 0 || puller->last_seqno > 0 || puller->fork_peer_knows != 0;
	puller->result.is_incomplete = !puller->result.peer_has_feed;
	if (!puller->result.peer_has_feed) {
		puller->phase = FINISHED;
	} else if (peer_head < puller->probe && !puller->has_probed_lower &&
		   lg_feed_store_get(puller->store, peer_head, &held)) {
		puller->probe = peer_head;
		puller->has_probed_lower = true;
	} else {
		puller->phase = ASKING;
	}
}

/* Once the entry is held, its blobs are fetched as those of a range of one. */
static void end_by_id(struct lg_feed_puller *puller)
{
	struct lg_feed_entry entry;

	if (!lg_feed_store_find(puller->store, &puller->selection.digest, &entry)) {
		puller->result.is_incomplete = true;
		puller->phase = FINISHED;
		return;
	}
	puller->search.seqno = puller->selection.to = entry.self.seqno;
	puller->phase = FETCHING;
}

static void end_range(struct lg_feed_puller *puller, enum lg_feed_done_code code)
{
	bool has_advanced = puller->last_seqno >= puller->range.from;
	uint64_t to = puller->selection.to;

	if (has_advanced)
		puller->resume = puller->last_seqno + 1;
	if (code == LG_FEED_CUT_SHORT && has_advanced && (to == 0 || puller->resume <= to)) {
		puller->is_following = false;
		return;
	}
	puller->phase = FETCHING;
	if (code != LG_FEED_COMPLETE && code != LG_FEED_FORKED)
		puller->result.is_incomplete |=
			to == 0 ||
			lg_feed_store_first_missing(puller->store, puller->selection.from) <= to;
}

bool lg_feed_puller_receive(struct lg_feed_puller *puller, const struct lg_feed_message *message,
			    struct lg_error *error)
{
	if (message->type == LG_FRAME_FEED_FORK)
		return take_proof(puller, message->fork, error);
	if (puller->request == 0 || message->request != puller->request)
		return receive_for_blob(puller, message, error);
	if (message->type == LG_FRAME_FEED_ENTRY)
		return take_entry(puller, message, error) ||
		       lg_fail_in(error, "entry %" PRIu64, message->entry.self.seqno);
	if (message->type != LG_FRAME_FEED_DONE)
		return true;
	puller->request = 0;
	if (puller->phase == PROBING)
		end_probe(puller, message->done.head);
	else if (puller->selection.kind == LG_SELECT_ENTRY)
		end_by_id(puller);
	else
		end_range(puller, message->done.code);
	return true;
}
