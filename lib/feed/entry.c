/* The link structure of a feed, and the encoding and signature of one entry. */
#include "feed/entry.h"

#include <assert.h>

#define PURPOSE "feed-entry-v1"
#define ENTRY_FIELDS 7
#define SIGNED_FIELDS 5

/* Links */

/* The smallest number of the spine that is at least `seqno`. A third of it is the one before. */
static uint64_t spine_from(uint64_t seqno)
{
	uint64_t spine = 1;

	while (spine < seqno)
		spine = 3 * spine + 1;
	return spine;
}

uint64_t lg_lipmaa(uint64_t seqno)
{
	uint64_t spine = spine_from(seqno);
	uint64_t rest = seqno;

	if (seqno == spine)
		return spine / 3;
	while (rest != spine) {
		if (rest > spine)
			rest -= spine;
		else
			spine /= 3;
	}
	return seqno - rest;
}

/* Adds all of the path but `older`. */
static void descend(uint64_t newer, uint64_t older, struct lg_seqnos *path)
{
	while (newer > older) {
		uint64_t target = lg_lipmaa(newer);

		assert(path->count < LG_FEED_MAX_PATH - 1);
		path->at[path->count++] = newer;
		newer = target >= older ? target : newer - 1;
	}
}

void lg_lipmaa_path(uint64_t newer, uint64_t older, struct lg_seqnos *path)
{
	path->count = 0;
	descend(newer, older, path);
	path->at[path->count++] = older;
}

void lg_lipmaa_pool(uint64_t seqno, struct lg_seqnos *pool)
{
	struct lg_seqnos falling = { 0 };

	descend(spine_from(seqno), seqno, &falling);
	descend(seqno, 0, &falling);
	for (pool->count = 0; pool->count < falling.count; pool->count++)
		pool->at[pool->count] = falling.at[falling.count - 1 - pool->count];
}

uint64_t lg_lipmaa_pool_from(uint64_t seqno, uint64_t min)
{
	struct lg_seqnos pool;

	lg_lipmaa_pool(seqno, &pool);
	for (size_t i = 0; i < pool.count; i++)
		if (pool.at[i] >= min)
			return pool.at[i];
	return 0;
}

bool lg_feed_link_equal(const struct lg_feed_link *a, const struct lg_feed_link *b)
{
	return a->seqno == b->seqno && lg_digest_equal(&a->id, &b->id);
}

struct lg_feed_link lg_feed_link_read(struct lg_cbor *reader)
{
	struct lg_feed_link link = { 0 };

	if (lg_cbor_null(reader))
		return link;
	lg_cbor_array(reader, 3, 3, "a link");
	link.id = lg_digest_read(reader);
	link.seqno = lg_cbor_uint(reader, 1, LG_FEED_MAX_SEQNO, "a link's seqno");
	return link;
}

void lg_put_feed_link(struct lg_buf *buf, const struct lg_feed_link *link)
{
	if (link->seqno == 0) {
		lg_put_cbor_null(buf);
		return;
	}
	lg_put_cbor_array(buf, 3);
	lg_put_digest(buf, &link->id);
	lg_put_cbor_uint(buf, link->seqno);
}

/* Entries */

static void read_links(struct lg_cbor *reader, struct lg_feed_entry *entry)
{
	uint64_t seqno = entry->self.seqno;

	entry->backlink = lg_feed_link_read(reader);
	if (entry->backlink.seqno + 1 != seqno)
		lg_cbor_refuse(reader, "the seqno does not follow that of the backlink");
	entry->lipmaalink = lg_feed_link_read(reader);
	if (reader->failed)
		return;

	uint64_t target = lg_lipmaa(seqno);

	if (target == seqno - 1 && entry->lipmaalink.seqno != 0)
		lg_cbor_refuse(reader, "the lipmaalink must be null at this seqno");
	if (target != seqno - 1 && entry->lipmaalink.seqno != target)
		lg_cbor_refuse(reader, "the lipmaalink must lead to entry %" PRIu64, target);
}

static void read_signed(struct lg_cbor *reader, struct lg_feed_entry *entry, uint64_t size)
{
	struct lg_span encoding = reader->rest;

	lg_cbor_array(reader, SIGNED_FIELDS, SIGNED_FIELDS, "the signed part");
	read_links(reader, entry);
	entry->content_hash = lg_feed_blob_read(reader, 1, LG_FEED_MAX_CONTENT);
	if (entry->content_hash.size != size)
		lg_cbor_refuse(reader, "the size is not the one that was signed");
	entry->status = (uint8_t)lg_cbor_uint(reader, 0, UINT8_MAX, "the status");
	entry->author = lg_feed_key_read(reader);
	encoding.len -= reader->rest.len;
	if (!reader->failed)
		entry->self.id = lg_digest_of(entry->content_hash.digest.alg, encoding);
}

static struct lg_span read_optional(struct lg_cbor *reader, const char *what)
{
	return lg_cbor_null(reader) ? (struct lg_span){ 0 }
				    : lg_cbor_bytes(reader, 0, SIZE_MAX, what);
}

static void read_payload(struct lg_cbor *reader, struct lg_feed_payload *payload)
{
	size_t inline_size = 0;

	*payload = (struct lg_feed_payload){ .content = read_optional(reader, "the content") };
	payload->attachment_count =
		lg_cbor_array(reader, 0, LG_FEED_MAX_ATTACHMENTS, "the list of attachments");
	for (size_t i = 0; i < payload->attachment_count; i++) {
		payload->attachments[i] = read_optional(reader, "an attachment");
		inline_size += payload->attachments[i].len;
		if (inline_size > LG_FEED_MAX_INLINE)
			lg_cbor_refuse(reader,
				       "one frame may carry at most %zu bytes of attachments",
				       LG_FEED_MAX_INLINE);
	}
}

void lg_feed_entry_read(struct lg_cbor *reader, struct lg_feed_entry *entry,
			struct lg_feed_payload *payload)
{
	/* The version comes first, since another may have other fields. */
	size_t fields = lg_cbor_array(reader, 1, SIZE_MAX, "an entry");
	uint64_t version = lg_cbor_uint(reader, 0, UINT64_MAX, "the version");

	if (version != LG_FEED_VERSION)
		lg_cbor_refuse(reader, "version %" PRIu64 " is unsupported; this release reads %d",
			       version, LG_FEED_VERSION);
	if (fields != ENTRY_FIELDS)
		lg_cbor_refuse(reader, "an entry has %d fields, not %zu", ENTRY_FIELDS, fields);

	*entry = (struct lg_feed_entry){
		.self.seqno = lg_cbor_uint(reader, 1, LG_FEED_MAX_SEQNO, "the seqno"),
	};
	read_signed(reader, entry, lg_cbor_uint(reader, 1, LG_FEED_MAX_CONTENT, "the size"));
	entry->signature = lg_feed_signature_read(reader, &entry->author);
	if (payload != NULL)
		read_payload(reader, payload);
	else if (lg_cbor_null(reader))
		lg_cbor_array(reader, 0, 0, "the list of attachments");
	else
		lg_cbor_refuse(reader, "the content must be left out here");
}

static void put_signed(struct lg_buf *buf, const struct lg_feed_entry *entry)
{
	lg_put_cbor_array(buf, SIGNED_FIELDS);
	lg_put_feed_link(buf, &entry->backlink);
	lg_put_feed_link(buf, &entry->lipmaalink);
	lg_put_feed_blob(buf, &entry->content_hash);
	lg_put_cbor_uint(buf, entry->status);
	lg_put_feed_key(buf, &entry->author);
}

static void put_optional(struct lg_buf *buf, struct lg_span bytes)
{
	if (bytes.p == NULL)
		lg_put_cbor_null(buf);
	else
		lg_put_cbor_bytes(buf, bytes);
}

void lg_put_feed_entry(struct lg_buf *buf, const struct lg_feed_entry *entry,
		       const struct lg_feed_payload *payload)
{
	static const struct lg_feed_payload nothing;

	if (payload == NULL)
		payload = &nothing;
	lg_put_cbor_array(buf, ENTRY_FIELDS);
	lg_put_cbor_uint(buf, LG_FEED_VERSION);
	lg_put_cbor_uint(buf, entry->backlink.seqno + 1);
	lg_put_cbor_uint(buf, entry->content_hash.size);
	put_signed(buf, entry);
	lg_put_cbor_bytes(buf, lg_feed_signature_span(&entry->signature, &entry->author));
	put_optional(buf, payload->content);
	lg_put_cbor_array(buf, payload->attachment_count);
	for (size_t i = 0; i < payload->attachment_count; i++)
		put_optional(buf, payload->attachments[i]);
}

void lg_feed_entry_sign(struct lg_feed_entry *entry, const struct lg_feed_cap *cap,
			const struct lg_feed_signer *signer)
{
	struct lg_buf encoding = { 0 };

	entry->author = signer->key;
	put_signed(&encoding, entry);
	entry->signature = lg_feed_sign(signer, cap, PURPOSE, lg_buf_span(&encoding));
	entry->self.id = lg_digest_of(entry->content_hash.digest.alg, lg_buf_span(&encoding));
	entry->self.seqno = entry->backlink.seqno + 1;
	lg_buf_free(&encoding);
}

bool lg_feed_entry_verify(const struct lg_feed_entry *entry, const struct lg_feed_cap *cap,
			  struct lg_error *error)
{
	struct lg_buf encoding = { 0 };

	put_signed(&encoding, entry);

	bool holds = lg_feed_verify(&entry->author, cap, PURPOSE, lg_buf_span(&encoding),
				    &entry->signature);

	lg_buf_free(&encoding);
	return holds || lg_fail(error, LG_EINVALID,
				"the signature does not verify: the entry was altered, or was "
				"signed under another cap, for another network");
}

static uint64_t fork_by_end(const struct lg_feed_entry *ender, const struct lg_feed_entry *other)
{
	bool goes_on = lg_feed_entry_ends(ender) && other->self.seqno > ender->self.seqno;

	return goes_on ? ender->self.seqno + 1 : 0;
}

uint64_t lg_feed_fork_between(const struct lg_feed_entry *a, const struct lg_feed_entry *b)
{
	const struct lg_feed_link *links_of_a[] = { &a->self, &a->backlink, &a->lipmaalink };
	const struct lg_feed_link *links_of_b[] = { &b->self, &b->backlink, &b->lipmaalink };
	uint64_t fork = lg_feed_lower_fork(fork_by_end(a, b), fork_by_end(b, a));

	for (size_t i = 0; i < LG_COUNT(links_of_a); i++)
		for (size_t j = 0; j < LG_COUNT(links_of_b); j++)
			if (links_of_a[i]->seqno == links_of_b[j]->seqno &&
			    !lg_feed_link_equal(links_of_a[i], links_of_b[j]))
				fork = lg_feed_lower_fork(fork, links_of_a[i]->seqno);
	return lg_feed_key_equal(&a->author, &b->author) ? fork : 0;
}

/* Trails */

struct lg_feed_link lg_feed_trail_head(const struct lg_feed_trail *trail)
{
	return trail->count > 0 ? trail->steps[trail->count - 1] : (struct lg_feed_link){ 0 };
}

struct lg_feed_link lg_feed_trail_find(const struct lg_feed_trail *trail, uint64_t seqno)
{
	for (size_t i = trail->count; i > 0 && trail->steps[i - 1].seqno >= seqno; i--)
		if (trail->steps[i - 1].seqno == seqno)
			return trail->steps[i - 1];
	return (struct lg_feed_link){ 0 };
}

void lg_feed_trail_extend(struct lg_feed_trail *trail, const struct lg_feed_entry *entry)
{
	while (lg_feed_trail_head(trail).seqno > lg_feed_entry_skip_link(entry)->seqno)
		trail->count--;
	trail->steps[trail->count++] = entry->self;
	trail->ended = lg_feed_entry_ends(entry);
}
