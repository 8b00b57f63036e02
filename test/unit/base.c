/* The containers against plain models, and foreign text on its way out. */
#include <jansson.h>

#include "base/containers.h"
#include "base/rng.h"
#include "base/text.h"
#include "support/unit.h"

#define KEYS 500

TEST(a_map_agrees_with_an_array_through_random_changes)
{
	struct lg_map map = LG_MAP(uint64_t, uint64_t);
	uint64_t model[KEYS] = { 0 };
	struct lg_rng rng = { 1 };
	size_t count = 0, walked = 0;

	for (uint64_t step = 1; step <= 50000; step++) {
		uint64_t key = lg_rng_below(&rng, KEYS);
		const uint64_t *found = lg_map_get(&map, &key);

		assert_int_equal(found != NULL ? *found : 0, model[key]);
		count -= model[key] != 0;
		if (lg_rng_below(&rng, 2) == 0) {
			assert_int_equal(lg_map_remove(&map, &key), model[key] != 0);
			model[key] = 0;
		} else {
			*(uint64_t *)lg_map_put(&map, &key) = model[key] = step;
			count++;
		}
	}
	for (size_t cursor = 0; lg_map_next(&map, &cursor) != NULL;)
		walked++;
	assert_int_equal(walked, count);
	lg_map_free(&map);
}

TEST(a_bounded_table_forgets_what_was_put_longest_ago)
{
	struct lg_lru lru = LG_LRU(char, int, 2);

	lg_lru_put(&lru, "a");
	lg_lru_put(&lru, "b");
	lg_lru_put(&lru, "a");
	assert_non_null(lg_lru_get(&lru, "b"));
	lg_lru_put(&lru, "c");
	assert_null(lg_lru_get(&lru, "b"));
	assert_memory_equal(lg_lru_key_of(&lru, lg_lru_next(&lru, NULL)), "a", 1);
	lg_lru_free(&lru);
}

TEST(a_sorted_array_keeps_items_of_one_key_in_the_order_of_their_arrival)
{
	static const int64_t keys[] = { 5, INT64_MAX, 3, 5, INT64_MAX, INT64_MIN, 5 };
	char items[] = "cfbdgae";
	struct lg_sorted sorted = { 0 };

	assert_null(lg_sorted_get(&sorted, 5));
	for (size_t i = 0; i < LG_COUNT(keys); i++)
		lg_sorted_insert(&sorted, keys[i], &items[i]);
	for (size_t i = 0; i < LG_COUNT(keys); i++)
		assert_int_equal(*(char *)sorted.slots[i].item, 'a' + i);
	assert_null(lg_sorted_get(&sorted, 4));
	assert_int_equal(lg_sorted_below(&sorted, 5), 2);
	assert_int_equal(lg_sorted_below(&sorted, 6), 5);
	lg_sorted_remove(&sorted, 5, strchr(items, 'd'));
	assert_ptr_equal(lg_sorted_get(&sorted, 5), strchr(items, 'c'));
	lg_sorted_remove(&sorted, 5, strchr(items, 'c'));
	assert_ptr_equal(lg_sorted_get(&sorted, 5), strchr(items, 'e'));
	lg_sorted_free(&sorted);
}

TEST(a_sorted_array_counts_the_lower_keys_across_gaps_and_repeats)
{
	struct lg_rng rng = { 3 };

	for (size_t round = 0; round < 2000; round++) {
		struct lg_sorted sorted = { 0 };
		size_t below[12] = { 0 };

		for (size_t left = lg_rng_below(&rng, 10); left > 0; left--) {
			size_t key = 1 + lg_rng_below(&rng, 8);

			lg_sorted_insert(&sorted, (int64_t)key, NULL);
			while (++key < LG_COUNT(below))
				below[key]++;
		}
		for (size_t key = 0; key < LG_COUNT(below); key++)
			assert_int_equal(lg_sorted_below(&sorted, (int64_t)key), below[key]);
		lg_sorted_free(&sorted);
	}
}

TEST(a_sorted_array_that_is_used_as_a_queue_does_not_grow)
{
	struct lg_sorted sorted = { 0 };

	for (int64_t key = 0; key < 1000; key++) {
		lg_sorted_insert(&sorted, key, &sorted);
		if (key >= 10)
			lg_sorted_remove(&sorted, key - 10, &sorted);
		for (size_t i = 0; i < sorted.count; i++)
			assert_int_equal(sorted.slots[i].key, LG_MAX(key - 9, 0) + (int64_t)i);
	}
	assert_in_range(sorted.capacity, 11, 32);
	lg_sorted_free(&sorted);
}

TEST(sized_and_terminated_fields_are_read_only_when_they_are_whole)
{
	static const uint8_t bytes[] = { 0, 2, 'a', 'b', 'c', 0 };

	for (size_t len = 0; len <= sizeof bytes; len++) {
		struct lg_reader reader = { .rest = { len > 0 ? bytes : NULL, len } };

		assert_int_equal(lg_read_sized(&reader).len, len >= 4 ? 2 : 0);
		assert_int_equal(lg_read_terminated(&reader).len, len >= 5);
		assert_int_equal(lg_reader_is_done(&reader), len == sizeof bytes);
	}
}

TEST(control_characters_and_broken_text_never_reach_a_terminal)
{
	struct lg_buf out = { 0 };

	lg_put_escaped(&out, lg_span_text("\xc3\xa5\x1b[2J\n\xc2\x9b\xc0\xaf\xed\xa0\x80"));
	assert_string_equal(lg_buf_text(&out),
			    "\xc3\xa5\\x1b[2J\\x0a\\xc2\\x9b\\xc0\\xaf\\xed\\xa0\\x80");
	lg_buf_free(&out);
}

TEST(any_bytes_become_a_json_string_and_good_text_comes_back_whole)
{
	struct lg_rng rng = { 2 };
	struct lg_buf out = { 0 };

	for (size_t round = 0; round < 20000; round++) {
		uint8_t bytes[6];
		struct lg_span text = { bytes, lg_rng_below(&rng, sizeof bytes + 1) };

		out.len = 0;
		lg_rng_fill(&rng, bytes, sizeof bytes);
		lg_json_text(&(struct lg_json){ .out = &out }, NULL, text);

		json_t *read =
			json_loads(lg_buf_text(&out), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
		struct lg_span back = { (const uint8_t *)json_string_value(read),
					json_string_length(read) };

		assert_true(json_is_string(read));
		assert_int_equal(lg_span_equal(back, text), lg_utf8_valid(text));
		json_decref(read);
	}
	lg_buf_free(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_agrees_with_an_array_through_random_changes),
		cmocka_unit_test(a_bounded_table_forgets_what_was_put_longest_ago),
		cmocka_unit_test(
			a_sorted_array_keeps_items_of_one_key_in_the_order_of_their_arrival),
		cmocka_unit_test(a_sorted_array_counts_the_lower_keys_across_gaps_and_repeats),
		cmocka_unit_test(a_sorted_array_that_is_used_as_a_queue_does_not_grow),
		cmocka_unit_test(sized_and_terminated_fields_are_read_only_when_they_are_whole),
		cmocka_unit_test(control_characters_and_broken_text_never_reach_a_terminal),
		cmocka_unit_test(any_bytes_become_a_json_string_and_good_text_comes_back_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
