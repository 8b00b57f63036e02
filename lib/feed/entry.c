#include "feed/entry.h"

#define PURPOSE "feed-entry-v1"
#define ENTRY_FIELDS 7
#define SIGNED_FIELDS 5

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
	const struct lg_feed_link *claims_of_a[] = { &a->self, &a->backlink, &a->lipmaalink };
	const struct lg_feed_link *claims_of_b[] = { &b->self, &b->backlink, &b->lipmaalink };
	uint64_t fork = lg_feed_lower_fork(fork_by_end(a, b), fork_by_end(b, a));

	for (size_t i = 0; i < LG_COUNT(claims_of_a); i++)
		for (size_t j = 0; j < LG_COUNT(claims_of_b); j++)
			if (claims_of_a[i]->seqno == claims_of_b[j]->seqno &&
			    !lg_feed_link_equal(claims_of_a[i], claims_of_b[j]))
				fork = lg_feed_lower_fork(fork, claims_of_a[i]->seqno);
	return lg_feed_key_equal(&a->author, &b->author) ? fork : 0;
}
