#include "feed/store_parts.h"

static const struct lg_span nothing;

void lg_feed_store_take_blob(struct lg_feed_store *store, const struct lg_digest *digest,
			     struct lg_span bytes, enum lg_feed_source source)
{
	uint64_t size;
	enum lg_blob_state state = lg_feed_store_blob(store, digest, &size);

	if (state == LG_BLOB_ABSENT || (state == LG_BLOB_REMOVED && source != LG_FROM_PEER))
		lg_feed_store_record(store, LG_RECORD_BLOB, LG_SPAN_OF(*digest), bytes);
}

bool lg_feed_store_remove(struct lg_feed_store *store, const struct lg_digest *digest)
{
	uint64_t size;
	enum lg_blob_state state = lg_feed_store_blob(store, digest, &size);

	if (state != LG_BLOB_REMOVED)
		lg_feed_store_record(store, LG_RECORD_REMOVAL, LG_SPAN_OF(*digest), nothing);
	return state == LG_BLOB_HELD;
}

static void record_entries(struct lg_feed_store *store, enum lg_feed_record_kind kind,
			   const struct lg_feed_entry *first, const struct lg_feed_entry *second)
{
	struct lg_buf body = { 0 };

	lg_put_feed_entry(&body, first, NULL);
	if (second != NULL)
		lg_put_feed_entry(&body, second, NULL);
	lg_feed_store_record(store, kind, lg_buf_span(&body), nothing);
	lg_buf_free(&body);
}

/* Whether the two prove a fork. The proof is kept if none is known as low. */
static bool confront(struct lg_feed_store *store, const struct lg_feed_entry *held,
		     const struct lg_feed_entry *entry)
{
	uint64_t fork = lg_feed_fork_between(held, entry);

	if (lg_feed_lower_fork(store->summary.fork, fork) != store->summary.fork)
		record_entries(store, LG_RECORD_FORK, held, entry);
	return fork != 0;
}

/* An absent entry is claimed only by the next one's backlink: skip links lead to held ones. */
static bool find_witness(struct lg_feed_store *store, uint64_t seqno, struct lg_feed_entry *witness)
{
	return seqno != 0 && (lg_feed_store_get(store, seqno, witness) ||
			      lg_feed_store_get(store, seqno + 1, witness));
}

/* Compares an authentic entry with every claim that is held, and with the end of the feed. */
static bool exposes_fork(struct lg_feed_store *store, const struct lg_feed_entry *entry)
{
	const uint64_t claimed[] = { entry->lipmaalink.seqno, entry->backlink.seqno,
				     entry->self.seqno };
	struct lg_feed_summary before = store->summary;
	struct lg_feed_entry witness;
	bool exposes = confront(store, &before.head, entry);

	for (size_t i = 0; i < LG_COUNT(claimed); i++)
		if (find_witness(store, claimed[i], &witness))
			exposes |= confront(store, &witness, entry);
	for (size_t i = 0; before.fork != 0 && i < LG_COUNT(before.proof); i++)
		exposes |= confront(store, &before.proof[i], entry);
	return exposes;
}

static bool check_author(const struct lg_feed_store *store, const struct lg_feed_entry *entry,
			 struct lg_error *error)
{
	const struct lg_feed_key *author = &store->summary.author;

	return author->kind == 0 || lg_feed_key_equal(author, &entry->author) ||
	       lg_fail(error, LG_EINVALID, "wrong author: it is by %s, and the feed is by %s",
		       lg_feed_key_text(&entry->author).text, lg_feed_key_text(author).text);
}

bool lg_feed_store_take_proof(struct lg_feed_store *store, const struct lg_feed_entry proof[2],
			      struct lg_error *error)
{
	if (lg_feed_fork_between(&proof[0], &proof[1]) == 0)
		return lg_fail(error, LG_EINVALID, "its two entries prove no fork");
	for (size_t i = 0; i < 2; i++)
		if (!check_author(store, &proof[i], error) ||
		    !lg_feed_entry_verify(&proof[i], &store->summary.cap, error))
			return false;
	confront(store, &proof[0], &proof[1]);
	exposes_fork(store, &proof[0]);
	exposes_fork(store, &proof[1]);
	return true;
}

static enum lg_feed_taken judge_new(struct lg_feed_store *store, const struct lg_feed_entry *entry,
				    enum lg_feed_source source, struct lg_error *error)
{
	uint64_t target = lg_feed_entry_skip_link(entry)->seqno;
	struct lg_feed_entry held;

	if (!check_author(store, entry, error) ||
	    (source != LG_FROM_AUTHOR && !lg_feed_entry_verify(entry, &store->summary.cap, error)))
		return LG_ENTRY_REFUSED;
	if (exposes_fork(store, entry) ||
	    (store->summary.fork != 0 && entry->self.seqno >= store->summary.fork)) {
		lg_error_set(error, LG_EINVALID, "the feed forks at entry %" PRIu64,
			     store->summary.fork);
		return LG_ENTRY_DISPUTED;
	}
	if (target != 0 && !lg_feed_store_get(store, target, &held)) {
		lg_error_set(error, LG_EINVALID, "it links to entry %" PRIu64 ", which is missing",
			     target);
		return LG_ENTRY_UNLINKED;
	}
	return LG_ENTRY_NEW;
}

static void take_payload(struct lg_feed_store *store, const struct lg_feed_entry *entry,
			 const struct lg_feed_payload *payload,
			 const struct lg_feed_content *content, enum lg_feed_source source)
{
	uint64_t size;

	lg_feed_store_take_blob(store, &entry->content_hash.digest, payload->content, source);
	if (payload->attachment_count == 0 ||
	    lg_feed_store_blob(store, &entry->content_hash.digest, &size) != LG_BLOB_HELD)
		return;
	for (size_t i = 0; i < payload->attachment_count; i++)
		if (payload->attachments[i].p != NULL)
			lg_feed_store_take_blob(store, &content->attachments[i].digest,
						payload->attachments[i], source);
}

enum lg_feed_taken lg_feed_store_take(struct lg_feed_store *store,
				      const struct lg_feed_entry *entry,
				      const struct lg_feed_payload *payload,
				      enum lg_feed_source source, struct lg_error *error)
{
	struct lg_feed_payload checked = *payload;
	struct lg_feed_content content;
	struct lg_feed_entry held;
	enum lg_feed_payload_verdict verdict =
		lg_feed_payload_check(entry, &checked, &content, error);

	if (verdict == LG_PAYLOAD_FORGED)
		return LG_ENTRY_REFUSED;

	bool is_known = lg_feed_store_get(store, entry->self.seqno, &held) &&
			lg_feed_link_equal(&held.self, &entry->self);
	enum lg_feed_taken taken =
		is_known ? LG_ENTRY_KNOWN : judge_new(store, entry, source, error);

	/* The payload goes first, so that a crash never leaves an author's entry without it. */
	if (verdict == LG_PAYLOAD_GOOD && (taken == LG_ENTRY_NEW || taken == LG_ENTRY_KNOWN))
		take_payload(store, entry, &checked, &content, source);
	if (taken == LG_ENTRY_NEW)
		record_entries(store, LG_RECORD_ENTRY, entry, NULL);
	return taken;
}
