#include <sodium.h>

#include "base/text.h"
#include "feed/content.h"
#include "feed/verifier.h"
#include "support/feeds.h"
#include "support/unit.h"
#include "support/vectors.h"

static struct lg_error error;

TEST(the_example_feeds_match_byte_for_byte)
{
	static const char *const ids[] = { "A1 id", "A2 id", "A3 id", "A4 id" };
	json_t *example = vector_json("feed/example.json");
	struct lg_feed_signer a = test_feed_signer(LG_ED25519, 1),
			      b = test_feed_signer(LG_ED448, 2);
	struct lg_feed_writer writer = { test_cap, &a, .alg = LG_BLAKE2B };
	struct lg_feed_payload payload;
	struct lg_feed_content content;
	struct lg_feed_entry entry;
	struct lg_buf bytes = { 0 };

	for (uint64_t n = 1; n <= 4; n++) {
		writer.alg = n == 4 ? LG_SHA256 : LG_BLAKE2B;
		entry = test_note(&writer, n, n == 4 ? LG_FEED_END : LG_FEED_ORDINARY, &payload);
		assert_vector_bytes(example, ids[n - 1], LG_SPAN_OF(entry.self.id.bytes));
		if (n > 1)
			continue;
		assert_vector_bytes(example, "A1 content", payload.content);
		assert_vector_bytes(example, "A1 signature",
				    lg_feed_signature_span(&entry.signature, &a.key));
	}
	lg_put_entry_frame(&bytes, 0, &entry, &payload);
	assert_vector_bytes(example, "A4 frame", lg_buf_span(&bytes));

	struct lg_same_as proved;

	writer = (struct lg_feed_writer){ test_cap, &b, .alg = LG_SHA256 };
	entry = test_same_as(&writer, &a, entry.self, 5, &payload);
	assert_vector_bytes(example, "B key", LG_SPAN_OF(b.key.bytes));
	assert_vector_bytes(example, "B1 id", LG_SPAN_OF(entry.self.id.bytes));
	assert_vector_bytes(example, "B1 signature", LG_SPAN_OF(entry.signature));
	assert_true(lg_feed_entry_verify(&entry, &test_cap, &error));
	assert_false(lg_feed_entry_verify(&entry, &(struct lg_feed_cap){ 0 }, &error));
	assert_true(lg_feed_content_decode(payload.content, &content, &error));
	assert_true(lg_same_as_proved(&entry, &content, &test_cap, &proved));
	entry.author = a.key;
	assert_false(lg_same_as_proved(&entry, &content, &test_cap, &proved));
	lg_buf_free(&bytes);
	json_decref(example);
}

static void assert_seqnos(const json_t *expected, const struct lg_seqnos *found)
{
	assert_int_equal(found->count, json_array_size(expected));
	for (size_t i = 0; i < found->count; i++)
		assert_int_equal(found->at[i], vector_int(json_array_get(expected, i), NULL));
}

static void assert_lipmaa(const json_t *group)
{
	struct lg_seqnos found;
	json_t *item;
	size_t i;

	json_array_foreach (vector_array(json_object_get(group, "lipmaa"), "values"), i, item)
		assert_int_equal(lg_lipmaa((uint64_t)vector_int(json_array_get(item, 0), NULL)),
				 vector_int(json_array_get(item, 1), NULL));
	json_array_foreach (vector_array(group, "paths"), i, item) {
		lg_lipmaa_path((uint64_t)vector_int(item, "from"), (uint64_t)vector_int(item, "to"),
			       &found);
		assert_seqnos(vector_array(item, "path"), &found);
	}
	json_array_foreach (vector_array(group, "pools"), i, item) {
		lg_lipmaa_pool((uint64_t)vector_int(item, "entry"), &found);
		assert_seqnos(vector_array(item, "pool"), &found);
	}
}

TEST(links_paths_and_pools_are_those_of_the_vectors)
{
	json_t *vectors = vector_json("feed/lipmaa.json");

	assert_lipmaa(json_object_get(vectors, "published"));
	assert_lipmaa(json_object_get(vectors, "computed"));
	json_decref(vectors);
}

static bool is_cbor(const char *hex)
{
	uint8_t bytes[64];
	struct lg_span span = { bytes, strlen(hex) / 2 };

	assert_true(lg_hex_parse(lg_span_text(hex), bytes, span.len));
	struct lg_cbor reader = lg_cbor_reader(span, &error);

	lg_cbor_value(&reader);
	return lg_cbor_finish(&reader);
}

TEST(cbor_that_is_not_canonical_is_refused_with_its_place)
{
	static const char *const good[] = {
		"17",	  "1818",	"3bffffffffffffffff", "f93c00",		 "f90001",
		"f98000", "fa47c35000", "fb3ff199999999999a", "a2616200626161f6"
	};
	static const char *const bad[] = {
		"1817",
		"190018",
		"5800",
		"9fff",
		"5f40ff",
		"c100",
		"f7",
		"f820",
		"f97c00",
		"f97e00",
		"fa3f800000",
		"fb3ff0000000000000",
		"a10000",
		"a2616200616100",
		"a2616100616100",
		"a262616100616200",
		"61ff",
		"63eda080",
		"0000",
		"8200",
		"9bffffffffffffffff",
		"5bffffffffffffffff",
	};
	char nested[2 * LG_CBOR_MAX_DEPTH + 3] = "";

	for (size_t i = 0; i < LG_COUNT(good); i++)
		if (!is_cbor(good[i]))
			fail_msg("%s: %s", good[i], error.text);
	for (size_t i = 0; i < LG_COUNT(bad); i++)
		if (is_cbor(bad[i]) || strstr(error.text, "byte ") == NULL)
			fail_msg("%s", bad[i]);
	for (size_t depth = 1; depth <= LG_CBOR_MAX_DEPTH + 1; depth++) {
		memcpy(nested + 2 * (depth - 1), "80", sizeof "80");
		assert_int_equal(is_cbor(nested), depth <= LG_CBOR_MAX_DEPTH);
		nested[2 * depth - 1] = '1';
	}
}

/* Changes to a small capture */

#define CAPTURE_ENTRIES 6

static struct lg_buf frames[CAPTURE_ENTRIES], whole, original, given;
static struct lg_feed_signer voucher;

static void make_capture(void)
{
	struct lg_feed_signer fresh = test_feed_signer(LG_ED25519, 4);
	struct lg_feed_writer writer = { test_cap, &fresh, .alg = LG_BLAKE2B };
	struct lg_feed_payload payload = { 0 };
	struct lg_feed_entry entry;

	voucher = test_feed_signer(LG_ED25519, 3);
	entry = test_same_as(&writer, &voucher, (struct lg_feed_link){ 0 }, 1, &payload);
	for (size_t i = 0; i < CAPTURE_ENTRIES; i++) {
		if (i > 0)
			entry = test_note(&writer, i, i == CAPTURE_ENTRIES - 1, &payload);
		lg_put_span(&original, payload.content);
		lg_put_entry_frame(&frames[i], 0, &entry, &payload);
		lg_put_span(&whole, lg_buf_span(&frames[i]));
	}
}

static bool gather(void *context, const struct lg_feed_item *item, struct lg_error *unused)
{
	(void)context, (void)unused;
	lg_put_span(&given, item->message.payload.content);
	return true;
}

static bool passes_with(enum lg_feed_signatures signatures, struct lg_span bytes)
{
	struct lg_feed_verifier_options options = { test_cap, signatures, &voucher.key,
						    .deliver = gather };
	struct lg_feed_verifier *verifier = lg_feed_verifier_new(&options);
	const struct lg_verifier_result *result = lg_feed_verifier_result(verifier);
	struct lg_frame frame;
	bool sound = true;

	given.len = 0;
	while (sound && bytes.len > 0)
		sound = lg_frame_take(&bytes, &frame) == LG_VALID &&
			lg_feed_verifier_add(verifier, &frame, 0, &error);
	sound = sound && lg_feed_verifier_finish(verifier, &error) && lg_feed_is_sealed(result) &&
		result->omissions == 0;
	lg_feed_verifier_free(verifier);
	if (sound)
		assert_true(lg_span_equal(lg_buf_span(&given), lg_buf_span(&original)));
	return sound;
}

static bool passes_at_all(struct lg_span bytes)
{
	return passes_with(LG_CHECK_EVERY_SIGNATURE, bytes) ||
	       passes_with(LG_CHECK_LAST_SIGNATURE, bytes);
}

TEST(every_changed_byte_is_caught_or_changes_nothing_and_no_cut_is_sealed)
{
	assert_true(passes_with(LG_CHECK_EVERY_SIGNATURE, lg_buf_span(&whole)));
	assert_true(passes_with(LG_CHECK_LAST_SIGNATURE, lg_buf_span(&whole)));
	for (size_t i = 0; i < whole.len; i++) {
		uint8_t bit = (uint8_t)(1 << i % 8);

		assert_false(passes_at_all((struct lg_span){ whole.p, i }));
		whole.p[i] ^= bit;
		assert_false(passes_with(LG_CHECK_EVERY_SIGNATURE, lg_buf_span(&whole)));
		passes_with(LG_CHECK_LAST_SIGNATURE, lg_buf_span(&whole));
		whole.p[i] ^= bit;
	}
}

TEST(every_dropped_repeated_or_swapped_entry_is_caught)
{
	struct lg_buf dropped = { 0 }, repeated = { 0 }, swapped = { 0 };

	for (size_t a = 0; a < CAPTURE_ENTRIES; a++) {
		for (size_t b = 0; b < CAPTURE_ENTRIES; b++) {
			dropped.len = repeated.len = swapped.len = 0;
			for (size_t i = 0; i < CAPTURE_ENTRIES; i++) {
				if (i != a && i != b)
					lg_put_span(&dropped, lg_buf_span(&frames[i]));
				lg_put_span(&repeated, lg_buf_span(&frames[i]));
				if (i == b)
					lg_put_span(&repeated, lg_buf_span(&frames[a]));
				lg_put_span(&swapped, lg_buf_span(&frames[i == a   ? b
									  : i == b ? a
										   : i]));
			}
			assert_false(passes_at_all(lg_buf_span(&dropped)));
			assert_false(passes_at_all(lg_buf_span(&repeated)));
			assert_int_equal(passes_at_all(lg_buf_span(&swapped)), a == b);
		}
	}
	lg_buf_free(&dropped);
	lg_buf_free(&repeated);
	lg_buf_free(&swapped);
}

/* Private entries */

static bool holds(struct lg_span bytes, const void *part, size_t len)
{
	return memmem(bytes.p, bytes.len, part, len) != NULL;
}

static enum lg_err opening(const struct lg_feed_payload *outer, const struct lg_opener *opener,
			   struct lg_box_place place)
{
	struct lg_feed_content content;
	struct lg_owned_payload inner;
	bool opens = lg_private_open(outer, opener, place, &inner, &content, &error);

	if (opens) {
		assert_true(lg_feed_content_is(&content, "secret"));
		assert_true(lg_span_equal(inner.payload.attachments[0], lg_span_text("attached")));
	}
	lg_owned_payload_free(&inner);
	return opens ? LG_OK : error.code;
}

TEST(a_box_shows_nothing_and_opens_only_for_a_recipient_in_its_own_entry)
{
	struct lg_feed_signer keys[3];
	struct lg_opener openers[3];
	struct lg_audience audience = { .count = 2, .random = test_random };

	for (uint8_t i = 0; i < 3; i++) {
		keys[i] = test_feed_signer(LG_ED25519, i);
		lg_opener_from_signer(&openers[i], &keys[i]);
		assert_true(lg_recipient_parse(lg_feed_key_text(&keys[i].key).text,
					       &audience.recipients[i], &error));
	}
	struct lg_feed_writer writer = { test_cap, &keys[2], .alg = LG_BLAKE2B };
	struct lg_feed_draft draft = { lg_feed_content_begin("secret", 1),
				       { .attachment_count = 1,
					 .attachments = { lg_span_text("attached") } },
				       .audience = &audience };
	struct lg_box_place place = { &keys[2].key, 1 };
	struct lg_owned_payload outer;
	struct lg_feed_entry entry;
	struct lg_buf frame = { 0 };

	assert_true(lg_feed_writer_compose(&writer, &draft, &entry, &outer, &error));
	lg_put_entry_frame(&frame, 0, &entry, &outer.payload);
	assert_false(holds(lg_buf_span(&frame), "secret", 6) ||
		     holds(lg_buf_span(&frame), "attached", 8));
	for (size_t i = 0; i < 2; i++) {
		assert_false(holds(lg_buf_span(&frame), keys[i].key.bytes, 4) ||
			     holds(lg_buf_span(&frame), openers[i].key.bytes, 4));
		assert_int_equal(opening(&outer.payload, &openers[i], place), LG_OK);
	}
	assert_int_equal(opening(&outer.payload, &openers[2], place), LG_ECONFIG);
	assert_int_equal(opening(&outer.payload, openers, (struct lg_box_place){ &keys[2].key, 2 }),
			 LG_EINVALID);
	assert_int_equal(opening(&outer.payload, openers, (struct lg_box_place){ &keys[1].key, 1 }),
			 LG_EINVALID);
	lg_owned_payload_free(&outer);
	lg_buf_free(&frame);
}

static int set_up(void **fixture)
{
	(void)fixture;
	make_capture();
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_example_feeds_match_byte_for_byte),
		cmocka_unit_test(links_paths_and_pools_are_those_of_the_vectors),
		cmocka_unit_test(cbor_that_is_not_canonical_is_refused_with_its_place),
		cmocka_unit_test(
			every_changed_byte_is_caught_or_changes_nothing_and_no_cut_is_sealed),
		cmocka_unit_test(every_dropped_repeated_or_swapped_entry_is_caught),
		cmocka_unit_test(
			a_box_shows_nothing_and_opens_only_for_a_recipient_in_its_own_entry),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, set_up, NULL);
}
