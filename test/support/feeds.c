#include "support/feeds.h"

#include "base/rng.h"
#include "support/unit.h"

const struct lg_feed_cap test_cap = { { 0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10,
					11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					22, 23, 24, 25, 26, 27, 28, 29, 30, 31 } };

struct lg_feed_signer test_feed_signer(enum lg_feed_key_kind kind, uint8_t byte)
{
	uint8_t secret[LG_FEED_KEY_MAX_SIZE];
	struct lg_feed_signer signer;

	memset(secret, byte, sizeof secret);
	lg_feed_signer_init(&signer, kind, secret);
	return signer;
}

void test_random(void *out, size_t len)
{
	static struct lg_rng rng = { 1 };

	lg_rng_fill(&rng, out, len);
}

static struct lg_feed_entry compose(struct lg_feed_writer *writer, struct lg_feed_draft draft,
				    struct lg_feed_payload *payload)
{
	static struct lg_owned_payload owned;
	struct lg_feed_entry entry;
	struct lg_error error;

	lg_owned_payload_free(&owned);
	assert_true(lg_feed_writer_compose(writer, &draft, &entry, &owned, &error));
	*payload = owned.payload;
	return entry;
}

struct lg_feed_entry test_note(struct lg_feed_writer *writer, uint64_t timestamp,
			       enum lg_feed_status status, struct lg_feed_payload *payload)
{
	return compose(writer,
		       (struct lg_feed_draft){ lg_feed_content_begin("note", timestamp),
					       .status = status },
		       payload);
}

struct lg_feed_entry test_same_as(struct lg_feed_writer *writer, const struct lg_feed_signer *older,
				  struct lg_feed_link last, uint64_t timestamp,
				  struct lg_feed_payload *payload)
{
	struct lg_cbor_map content =
		lg_same_as_content(&(struct lg_same_as){ older->key, .last = last }, older,
				   &writer->signer->key, &writer->cap, timestamp);

	return compose(writer, (struct lg_feed_draft){ .content = content }, payload);
}

struct lg_feed_store *test_feed_store(struct lg_disk *disk, const char *path)
{
	struct lg_feed_store_setup setup = { disk, test_random, path, true, &test_cap, 16 };
	struct lg_error error;

	return lg_feed_store_open(&setup, &error);
}

void test_attach(struct lg_feed_store *store, const struct lg_feed_signer *signer,
		 struct lg_span attachment, bool is_held)
{
	struct lg_feed_writer writer = { test_cap, signer, .alg = LG_BLAKE2B };
	struct lg_feed_draft draft = { lg_feed_content_begin("note", 1),
				       .attached = { .attachment_count = 1,
						     .attachments = { attachment } } };
	struct lg_owned_payload owned;
	struct lg_feed_entry entry;
	struct lg_error error;

	lg_feed_store_trail(store, &writer.trail);
	assert_true(lg_feed_writer_compose(&writer, &draft, &entry, &owned, &error));
	owned.payload.attachment_count = is_held;
	assert_int_equal(lg_feed_store_take(store, &entry, &owned.payload, LG_FROM_AUTHOR, &error),
			 LG_ENTRY_NEW);
	lg_owned_payload_free(&owned);
}
