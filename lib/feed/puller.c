#include "feed/puller.h"

#include "base/memory.h"
#include "feed/fetch.h"

enum phase { PROBING, ASKING, FETCHING, FINISHED };

struct lg_feed_puller {
	struct lg_feed_store *store;
	const struct lg_feed_summary *feed;
	struct lg_feed_wish wish;
	struct lg_feed_haul haul;
	uint64_t *last_request;
	enum phase phase;

	/* The one open request for entries, if `request` is not 0. */
	uint64_t request;
	struct lg_feed_range range;
	uint64_t last_seqno; /* that came in answer to it */

	uint64_t probe; /* the entry to compare */
	bool has_probed_lower;
	uint64_t resume; /* entries below it are held, or were not to be had */
	bool is_following;
	uint64_t fork_peer_knows;
	struct lg_feed_fetch fetch;
};

struct lg_feed_puller *lg_feed_puller_new(struct lg_feed_store *store,
					  const struct lg_feed_wish *wish, uint64_t *last_request)
{
	struct lg_feed_puller *puller = LG_NEW(struct lg_feed_puller);
	const struct lg_feed_summary *feed = lg_feed_store_summary(store);

	*puller = (struct lg_feed_puller){
		.store = store,
		.feed = feed,
		.wish = *wish,
		.last_request = last_request,
		.phase = wish->kind == LG_WISH_BLOB ? FETCHING : PROBING,
		.probe = LG_MAX(feed->head.self.seqno, 1),
		.resume = wish->from,
	};
	puller->fetch = (struct lg_feed_fetch){
		.store = store,
		.wish = &puller->wish,
		.haul = &puller->haul,
		.last_request = last_request,
		.seqno = LG_MAX(wish->from, wish->blobs_from),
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
	put_cancel(out, puller->fetch.request);
	lg_buf_free(&puller->fetch.bytes);
	free(puller);
}

const struct lg_feed_haul *lg_feed_puller_haul(const struct lg_feed_puller *puller)
{
	return &puller->haul;
}

static bool is_store_empty(const struct lg_feed_puller *puller)
{
	return puller->feed->author.kind == 0;
}

static const struct lg_feed_key *author_of(const struct lg_feed_puller *puller)
{
	return is_store_empty(puller) ? &puller->wish.author : &puller->feed->author;
}

/* Asking */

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

static uint64_t payload_flags(const struct lg_feed_wish *wish)
{
	if (wish->without_content)
		return LG_FEED_NO_CONTENT;
	/* Attachments that come with their entry cannot be held to a smaller limit. */
	return wish->with_attachments && wish->max_blob >= LG_FEED_MAX_INLINE
		       ? LG_FEED_WITH_ATTACHMENTS
		       : 0;
}

static void ask_entries(struct lg_feed_puller *puller, uint64_t flags, struct lg_buf *out)
{
	const struct lg_feed_wish *wish = &puller->wish;

	flags |= payload_flags(wish);
	if (wish->kind == LG_WISH_ENTRY) {
		puller->range = (struct lg_feed_range){ .from = 1 };
		ask(puller,
		    &(struct lg_feed_message){
			    LG_FRAME_FEED_REQUEST_BY_ID,
			    .by_id = { wish->digest, flags | LG_FEED_WITH_POOLS } },
		    out);
		return;
	}

	uint64_t from = lg_feed_store_first_missing(puller->store, puller->resume);

	if (wish->from > 1 || wish->to != 0)
		flags |= LG_FEED_WITH_POOLS;
	ask_range(puller, LG_MIN(from, wish->to != 0 ? wish->to : LG_FEED_MAX_SEQNO), wish->to,
		  flags, out);
}

static enum lg_pull_state fetch_or_follow(struct lg_feed_puller *puller, struct lg_buf *out)
{
	enum lg_pull_state state = lg_feed_fetch_step(&puller->fetch, out);

	if (state != LG_PULL_FINISHED)
		return state;
	if (puller->wish.live && !puller->is_following && puller->feed->fork == 0) {
		puller->is_following = true;
		ask_entries(puller, LG_FEED_LIVE, out);
	}
	return puller->request != 0 && puller->feed->fork == 0 ? LG_PULL_FOLLOWING
							       : LG_PULL_FINISHED;
}

enum lg_pull_state lg_feed_puller_step(struct lg_feed_puller *puller, struct lg_buf *out)
{
	bool is_answered = puller->request == 0;

	/* A peer that knew of the fork would have said so before it answered. */
	if (puller->haul.peer_has_feed && puller->feed->fork != puller->fork_peer_knows) {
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

static bool is_journal_of(const struct lg_feed_puller *puller,
			  const struct lg_feed_message *message)
{
	struct lg_feed_payload payload = message->payload;
	struct lg_feed_content content;
	struct lg_same_as claim;
	struct lg_error ignored;

	return is_store_empty(puller) &&
	       lg_feed_payload_check(&message->entry, &payload, &content, &ignored) ==
		       LG_PAYLOAD_GOOD &&
	       lg_same_as_proved(&message->entry, &content, &puller->feed->cap, &claim) &&
	       claim.is_journal && lg_feed_key_equal(&claim.key, &puller->wish.author);
}

static bool take_entry(struct lg_feed_puller *puller, const struct lg_feed_message *message,
		       struct lg_error *error)
{
	const struct lg_feed_entry *entry = &message->entry;

	if (entry->self.seqno <= puller->last_seqno ||
	    !was_asked_for(&puller->range, entry->self.seqno))
		return lg_fail(error, LG_EINVALID, "it is out of order, or was not asked for");
	if (!lg_feed_key_equal(&entry->author, author_of(puller)) &&
	    !is_journal_of(puller, message))
		return lg_fail(error, LG_EINVALID, "wrong author: it is by %s",
			       lg_feed_key_text(&entry->author).text);

	enum lg_feed_taken taken = lg_feed_store_take(puller->store, entry, &message->payload,
						      puller->wish.source, error);

	puller->last_seqno = entry->self.seqno;
	puller->haul.entries += taken == LG_ENTRY_NEW;
	return taken != LG_ENTRY_REFUSED && taken != LG_ENTRY_UNLINKED;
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

	puller->haul.peer_has_feed |=
		peer_head > 0 || puller->last_seqno > 0 || puller->fork_peer_knows != 0;
	puller->haul.is_incomplete = !puller->haul.peer_has_feed;
	if (!puller->haul.peer_has_feed) {
		puller->phase = FINISHED;
	} else if (peer_head < puller->probe && !puller->has_probed_lower &&
		   lg_feed_store_get(puller->store, peer_head, &held)) {
		puller->probe = peer_head;
		puller->has_probed_lower = true;
	} else {
		puller->phase = ASKING;
	}
}

/* From here on, a wish for one entry is a wish for its seqno. */
static void end_by_id(struct lg_feed_puller *puller)
{
	struct lg_feed_entry entry;

	if (!lg_feed_store_find(puller->store, &puller->wish.digest, &entry)) {
		puller->haul.is_incomplete = true;
		puller->phase = FINISHED;
		return;
	}
	puller->fetch.seqno = puller->wish.to = entry.self.seqno;
	puller->phase = FETCHING;
}

static void end_range(struct lg_feed_puller *puller, enum lg_feed_outcome code)
{
	bool has_advanced = puller->last_seqno >= puller->range.from;
	uint64_t to = puller->wish.to;

	if (has_advanced)
		puller->resume = puller->last_seqno + 1;
	if (code == LG_FEED_CUT_SHORT && has_advanced && (to == 0 || puller->resume <= to)) {
		puller->is_following = false;
		return;
	}
	puller->phase = FETCHING;
	if (code != LG_FEED_COMPLETE && code != LG_FEED_FORKED)
		puller->haul.is_incomplete |=
			to == 0 ||
			lg_feed_store_first_missing(puller->store, puller->wish.from) <= to;
}

bool lg_feed_puller_receive(struct lg_feed_puller *puller, const struct lg_feed_message *message,
			    struct lg_error *error)
{
	if (message->type == LG_FRAME_FEED_FORK)
		return take_proof(puller, message->fork, error);
	if (puller->request == 0 || message->request != puller->request)
		return lg_feed_fetch_receive(&puller->fetch, message, error);
	if (message->type == LG_FRAME_FEED_ENTRY)
		return take_entry(puller, message, error) ||
		       lg_fail_in(error, "entry %" PRIu64, message->entry.self.seqno);
	if (message->type != LG_FRAME_FEED_DONE)
		return true;
	puller->request = 0;
	if (puller->phase == PROBING)
		end_probe(puller, message->done.head);
	else if (puller->wish.kind == LG_WISH_ENTRY)
		end_by_id(puller);
	else
		end_range(puller, message->done.code);
	return true;
}
