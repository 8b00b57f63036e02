/* What an author can sign though our writer never would, and what a store makes of it. */
#include <sodium.h>

#include "base/text.h"
#include "feed/message.h"
#include "sim/disk.h"
#include "support/feeds.h"
#include "support/unit.h"

#define NOTE "a26474797065646e6f74656974696d657374616d7001"

static struct lg_sim_disk *disk;
static struct lg_feed_store *store;
static struct lg_feed_signer signer;
static struct lg_feed_trail trail;
static struct lg_error error;

static int set_up(void **fixture)
{
	(void)fixture;
	signer = test_feed_signer(LG_ED25519, 1);
	trail = (struct lg_feed_trail){ 0 };
	disk = lg_sim_disk_new(1);
	store = test_feed_store(lg_sim_disk_table(disk), "feed");
	return 0;
}

static int tear_down(void **fixture)
{
	(void)fixture;
	lg_feed_store_close(store);
	lg_sim_disk_free(disk);
	return 0;
}

/* It lasts until the next call. */
static struct lg_span bytes_of(const char *hex)
{
	static uint8_t bytes[128];

	assert_true(lg_hex_parse(lg_span_text(hex), bytes, strlen(hex) / 2));
	return (struct lg_span){ bytes, strlen(hex) / 2 };
}

static struct lg_feed_entry sign_next(struct lg_feed_blob content_hash, uint8_t status)
{
	struct lg_feed_entry entry = { lg_feed_trail_head(&trail), .content_hash = content_hash,
				       .status = status };
	uint64_t target = lg_lipmaa(entry.backlink.seqno + 1);

	if (target != entry.backlink.seqno)
		entry.lipmaalink = lg_feed_trail_find(&trail, target);
	lg_feed_entry_sign(&entry, &test_cap, &signer);
	lg_feed_trail_extend(&trail, &entry);
	return entry;
}

static struct lg_feed_entry sign_note(uint8_t status)
{
	return sign_next(lg_feed_blob_of(LG_BLAKE2B, bytes_of(NOTE)), status);
}

static enum lg_entry_verdict take(const struct lg_feed_entry *entry, struct lg_span content)
{
	return lg_feed_store_take(store, entry, &(struct lg_feed_payload){ .content = content },
				  LG_FROM_PEER, &error);
}

static bool is_held(const struct lg_digest *digest)
{
	uint64_t size;

	return lg_feed_store_blob(store, digest, &size) == LG_BLOB_HELD;
}

static void assert_refused(const struct lg_feed_entry *entry, const char *cause)
{
	struct lg_feed_message message;
	struct lg_buf bytes = { 0 };

	lg_put_entry_frame(&bytes, 0, entry, NULL);
	struct lg_frame frame = lg_frame_of(lg_buf_span(&bytes));

	assert_false(lg_feed_message_decode(&frame, &message, &error));
	assert_non_null(strstr(error.text, cause));
	lg_buf_free(&bytes);
}

TEST(a_reserved_status_is_kept_and_an_odd_one_ends_the_feed)
{
	static const uint8_t statuses[] = { 2, 254, 255 };
	struct lg_feed_entry entry, held;

	for (size_t i = 0; i < LG_COUNT(statuses); i++) {
		entry = sign_note(statuses[i]);
		assert_int_equal(take(&entry, bytes_of(NOTE)), LG_ENTRY_NEW);
		assert_true(lg_feed_store_get(store, i + 1, &held));
		assert_int_equal(held.status, statuses[i]);
	}
	entry = sign_note(LG_FEED_ORDINARY);
	assert_int_equal(take(&entry, bytes_of(NOTE)), LG_ENTRY_DISPUTED);
	assert_int_equal(lg_feed_store_summary(store)->fork, 4);
}

TEST(an_unknown_hash_or_key_and_a_wrong_link_or_size_are_refused_by_name)
{
	struct lg_feed_entry first = sign_note(0), second = sign_note(0), third = sign_note(0);
	struct lg_feed_entry fourth = sign_note(0), bad = first;

	bad.content_hash.digest.alg = 3;
	assert_refused(&bad, "hash algorithm 3 is unsupported");
	bad = first;
	bad.author.kind = 3;
	assert_refused(&bad, "key kind 3 is unsupported");
	bad = first;
	bad.content_hash.size = LG_FEED_MAX_CONTENT + 1;
	assert_refused(&bad, "must be 1 to 65536");
	third.lipmaalink = second.self;
	assert_refused(&third, "the lipmaalink must be null");
	fourth.lipmaalink = second.self;
	assert_refused(&fourth, "the lipmaalink must lead to entry 1");
	fourth.lipmaalink.seqno = 0;
	assert_refused(&fourth, "the lipmaalink must lead to entry 1");
}

TEST(bad_content_that_was_signed_is_withheld_and_its_entry_stands)
{
	static const char *const bad[] = {
		"80",						 /* no map */
		"a16474797065646e6f7465",			 /* no timestamp */
		"a16974696d657374616d7001",			 /* no type */
		"a26474797065606974696d657374616d7001",		 /* an empty type */
		"a26974696d657374616d70016474797065646e6f7465",	 /* keys out of order */
		"a26474797065646e6f74656974696d657374616d7020",	 /* a time before 1970 */
		"a26474797065646e6f74656974696d657374616d700100" /* a byte after the map */
	};
	struct lg_feed_blob misnamed = lg_feed_blob_of(LG_BLAKE2B, bytes_of(NOTE));
	struct lg_feed_entry entry;

	for (size_t i = 0; i < LG_COUNT(bad); i++) {
		entry = sign_next(lg_feed_blob_of(LG_BLAKE2B, bytes_of(bad[i])), 0);
		assert_int_equal(take(&entry, bytes_of(bad[i])), LG_ENTRY_NEW);
		assert_false(is_held(&entry.content_hash.digest));
	}
	misnamed.size++;
	entry = sign_next(misnamed, 0);
	assert_int_equal(take(&entry, bytes_of(NOTE)), LG_ENTRY_NEW);
	assert_false(is_held(&misnamed.digest));
}

TEST(a_bad_copy_does_not_block_the_good_one)
{
	struct lg_feed_entry entry = sign_note(0), forged = entry;

	forged.signature.bytes[0] ^= 1;
	assert_int_equal(take(&forged, bytes_of(NOTE)), LG_ENTRY_REFUSED);
	assert_int_equal(take(&entry, bytes_of("a0")), LG_ENTRY_REFUSED);
	assert_int_equal(take(&entry, bytes_of(NOTE)), LG_ENTRY_NEW);
	assert_true(is_held(&entry.content_hash.digest));
}

TEST(same_as_counts_only_in_entry_1_and_under_its_own_cap)
{
	struct lg_feed_signer older = test_feed_signer(LG_ED25519, 2);
	struct lg_same_as voucher = { .key = older.key };
	struct lg_feed_content content;
	struct lg_cbor_map map = lg_same_as_content(&voucher, &older, &signer.key, &test_cap, 1);
	struct lg_buf bytes = { 0 };

	lg_put_cbor_map(&bytes, &map);
	assert_true(lg_feed_content_decode(lg_buf_span(&bytes), &content, &error));
	struct lg_feed_entry first = sign_next(lg_feed_blob_of(LG_BLAKE2B, content.bytes), 0);
	struct lg_feed_entry second = sign_next(first.content_hash, 0);

	assert_true(lg_same_as_proved(&first, &content, &test_cap, &voucher));
	assert_false(lg_same_as_proved(&first, &content, &(struct lg_feed_cap){ 0 }, &voucher));
	assert_false(lg_same_as_proved(&second, &content, &test_cap, &voucher));
	lg_buf_free(&bytes);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_STORE(a_reserved_status_is_kept_and_an_odd_one_ends_the_feed),
		WITH_STORE(an_unknown_hash_or_key_and_a_wrong_link_or_size_are_refused_by_name),
		WITH_STORE(bad_content_that_was_signed_is_withheld_and_its_entry_stands),
		WITH_STORE(a_bad_copy_does_not_block_the_good_one),
		WITH_STORE(same_as_counts_only_in_entry_1_and_under_its_own_cap),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
