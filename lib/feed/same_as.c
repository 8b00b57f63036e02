#include "feed/same_as.h"

#define PURPOSE "feed-same-as-v1"
#define JOURNAL "journal"

static struct lg_buf statement_of(const struct lg_same_as *claim, const struct lg_feed_key *author)
{
	struct lg_buf statement = { 0 };

	lg_put_cbor_array(&statement, 3);
	lg_put_feed_key(&statement, &claim->key);
	lg_put_feed_link(&statement, &claim->last);
	lg_put_feed_key(&statement, author);
	return statement;
}

void lg_put_same_as(struct lg_buf *buf, const struct lg_same_as *claim,
		    const struct lg_feed_signer *older, const struct lg_feed_key *author,
		    const struct lg_feed_cap *cap, uint64_t timestamp)
{
	struct lg_buf statement = statement_of(claim, author);
	struct lg_feed_signature proof = lg_feed_sign(older, cap, PURPOSE, lg_buf_span(&statement));
	struct lg_cbor_map map = lg_feed_content_begin(LG_FEED_SAME_AS, timestamp);

	lg_put_feed_key(lg_cbor_map_add(&map, "key"), &claim->key);
	lg_put_feed_link(lg_cbor_map_add(&map, "last"), &claim->last);
	lg_put_cbor_bytes(lg_cbor_map_add(&map, "proof"),
			  lg_feed_signature_span(&proof, &claim->key));
	if (claim->is_journal)
		lg_put_cbor_text(lg_cbor_map_add(&map, "use"), lg_span_text(JOURNAL));
	lg_put_cbor_map(buf, &map);
	lg_buf_free(&statement);
}

bool lg_same_as_proved(const struct lg_feed_entry *entry, const struct lg_feed_content *content,
		       const struct lg_feed_cap *cap, struct lg_same_as *claim)
{
	if (entry->self.seqno != 1 || !lg_feed_content_is(content, LG_FEED_SAME_AS))
		return false;

	struct lg_cbor key = lg_cbor_member(content->bytes, "key", NULL);
	struct lg_cbor last = lg_cbor_member(content->bytes, "last", NULL);
	struct lg_cbor proof = lg_cbor_member(content->bytes, "proof", NULL);
	struct lg_cbor use = lg_cbor_member(content->bytes, "use", NULL);

	claim->key = lg_feed_key_read(&key);
	claim->last = lg_feed_link_read(&last);
	claim->is_journal = lg_span_equal(lg_cbor_next(&use).bytes, lg_span_text(JOURNAL));

	struct lg_feed_signature signature = lg_feed_signature_read(&proof, &claim->key);

	if (key.failed || last.failed || proof.failed)
		return false;

	struct lg_buf statement = statement_of(claim, &entry->author);
	bool holds = lg_feed_verify(&claim->key, cap, PURPOSE, lg_buf_span(&statement), &signature);

	lg_buf_free(&statement);
	return holds;
}

bool lg_same_as_rivals(const struct lg_same_as *a, const struct lg_same_as *b)
{
	return a->last.seqno != 0 && lg_feed_key_equal(&a->key, &b->key) &&
	       lg_feed_link_equal(&a->last, &b->last);
}
