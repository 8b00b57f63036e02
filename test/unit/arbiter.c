#include "arbiter/arbiter.h"

#include <malloc.h>

#include "base/memory.h"
#include "base/rng.h"
#include "support/unit.h"
#include "support/vectors.h"

/* Writes reports as "gap(3,2) overrun(1,0) ". */
static void write_report(void *out, enum lg_arbiter_report report, uint64_t first, uint64_t second)
{
	lg_put_format(out, "%s(%" PRIu64 ",%" PRIu64 ") ", lg_arbiter_report_name(report), first,
		      second);
}

static struct lg_arbiter *new_arbiter(struct lg_arbiter_options options,
				      lg_arbiter_listener *listener, void *context)
{
	struct lg_error error;
	struct lg_arbiter *arbiter = lg_arbiter_new(&options, listener, context, &error);

	assert_non_null(arbiter);
	return arbiter;
}

static uint64_t number_at(const json_t *array, size_t index)
{
	return (uint64_t)vector_int(json_array_get(array, index), NULL);
}

static void run_step(struct lg_arbiter *arbiter, const json_t *step, struct lg_buf *reports)
{
	struct lg_buf expected = { 0 };

	reports->len = 0;
	if (json_is_string(step))
		lg_arbiter_reset(arbiter);
	else
		assert_int_equal(lg_arbiter_offer(arbiter, number_at(step, 0), number_at(step, 1)),
				 number_at(step, 2) ? LG_ARBITER_ACCEPTED : LG_ARBITER_REJECTED);
	for (size_t i = 3; i < json_array_size(step); i++) {
		const json_t *report = json_array_get(step, i);

		lg_put_format(&expected, "%s(%" PRIu64 ",%" PRIu64 ") ",
			      vector_text(json_array_get(report, 0), NULL), number_at(report, 1),
			      number_at(report, 2));
	}
	assert_string_equal(lg_buf_text(reports), lg_buf_text(&expected));
	lg_buf_free(&expected);
}

static void run_trace(const json_t *trace)
{
	struct lg_arbiter_options options = {
		.lines = (uint64_t)vector_int(trace, "lines"),
		.first = (uint64_t)vector_int(trace, "first"),
		.depth = (uint64_t)vector_int(trace, "depth"),
		.max_gap = (uint64_t)vector_int(trace, "max_gap"),
	};
	struct lg_buf reports = { 0 };
	struct lg_arbiter *arbiter = new_arbiter(options, write_report, &reports);
	const json_t *steps = vector_array(trace, "steps");

	for (size_t i = 0; i < json_array_size(steps); i++)
		run_step(arbiter, json_array_get(steps, i), &reports);
	lg_arbiter_free(arbiter);
	lg_buf_free(&reports);
}

TEST(every_recorded_trace_gives_the_same_verdicts_and_reports)
{
	struct lg_buf file = vector_file("arbiter/traces.jsonl");
	size_t count = 0;

	lg_buf_text(&file);
	for (char *line = strtok((char *)file.p, "\n"); line != NULL; line = strtok(NULL, "\n")) {
		json_t *trace = json_loads(line, 0, NULL);

		assert_non_null(trace);
		run_trace(trace);
		json_decref(trace);
		count++;
	}
	assert_int_equal(count, 49);
	lg_buf_free(&file);
}

/* Offers such as "AB0-1 A8", which is A0 B0 A1 B1 A8, and what the last of them gives. */
struct story {
	struct lg_arbiter_options options;
	const char *offers;
	const char *result;
};

static void run_story(const struct story *story)
{
	struct lg_buf result = { 0 };
	struct lg_arbiter *arbiter = new_arbiter(story->options, write_report, &result);

	for (const char *lines = story->offers; *lines != '\0';) {
		size_t line_count = strspn(lines, "AB");
		char *end;
		uint64_t first = strtoull(lines + line_count, &end, 10);
		uint64_t last = *end == '-' ? strtoull(end + 1, &end, 10) : first;

		for (uint64_t i = 0; i < (last - first + 1) * line_count; i++) {
			uint64_t line = (uint64_t)(lines[i % line_count] - 'A');

			result.len = 0;
			bool accepted = lg_arbiter_offer(arbiter, line, first + i / line_count) ==
					LG_ARBITER_ACCEPTED;

			lg_put_text(&result, accepted ? "accept" : "reject");
		}
		lines = end + strspn(end, " ");
	}
	assert_string_equal(lg_buf_text(&result), story->result);
	lg_arbiter_free(arbiter);
	lg_buf_free(&result);
}

TEST(the_cases_that_the_original_library_gets_wrong_follow_the_rules)
{
	static const struct story stories[] = {
		{ { 2, 0, 10, 5 }, "AB0 A8 B8", "reject" },
		{ { 2, 0, 10, 5 }, "AB0 A8 B1 A3", "gap_fill(3,1) accept" },
		{ { 1, 0, 10, 2 }, "A0 A2 A9 A1", "gap_fill(1,1) accept" },
		{ { 1, 0, 4, 2 }, "A0 A2-4 A6", "gap(5,1) unrecoverable_gap(1,1) accept" },
		{ { 2, 0, 4, 2 },
		  "AB0-1 A2-4 A7",
		  "gap(5,2) overrun(1,0) unrecoverable_line_gap(1,2) unrecoverable_line_gap(1,3) "
		  "accept" },
		{ { 2, 0, 4, 2 }, "AB0-1 A2-4 A7 A8", "unrecoverable_line_gap(1,4) accept" },
		{ { 2, 0, 4, 2 }, "AB0 A1-2 A4", "gap(3,1) overrun(1,0) accept" },
		{ { 2, 0, 4, 2 }, "AB0-3 A5", "gap(4,1) accept" },
		{ { 1, 1, 4, 2 }, "A1 A0", "reject" },
		{ { 1, 0, 4, 2 }, "A0-20 A1", "reject" },
		{ { 1, UINT64_MAX, 4, 2 }, "A18446744073709551615 A0", "reject" },
	};

	for (size_t i = 0; i < LG_COUNT(stories); i++)
		run_story(&stories[i]);
}

TEST(options_out_of_range_are_refused)
{
	static const struct lg_arbiter_options refused[] = {
		{ 0, 0, 4, 2 },
		{ LG_ARBITER_MAX_LINES + 1, 0, 4, 2 },
		{ 1, 0, 1, 1 },
		{ 1, 0, LG_ARBITER_MAX_DEPTH + 1, 2 },
		{ 65, 0, LG_ARBITER_MAX_DEPTH, 2 },
		{ 1, 0, 4, 0 },
		{ 1, 0, 4, 4 },
	};
	struct lg_error error;

	for (size_t i = 0; i < LG_COUNT(refused); i++) {
		assert_null(lg_arbiter_new(&refused[i], write_report, NULL, &error));
		assert_int_equal(error.code, LG_ECONFIG);
	}
}

TEST(a_line_out_of_range_changes_nothing)
{
	struct lg_buf reports = { 0 };
	struct lg_arbiter *arbiter =
		new_arbiter((struct lg_arbiter_options){ 2, 0, 4, 2 }, write_report, &reports);

	assert_int_equal(lg_arbiter_offer(arbiter, 2, 100), LG_ARBITER_NO_SUCH_LINE);
	assert_int_equal(lg_arbiter_offer(arbiter, 1, 0), LG_ARBITER_ACCEPTED);
	assert_int_equal(reports.len, 0);
	lg_arbiter_free(arbiter);
}

#define NUMBERS 20000

static void count_given_up(void *context, enum lg_arbiter_report report, uint64_t start,
			   uint64_t length)
{
	uint8_t *fates = context;

	for (uint64_t i = 0; report == LG_ARBITER_UNRECOVERABLE_GAP && i < length; i++)
		fates[start + i]++;
}

TEST(each_number_is_accepted_or_given_up_exactly_once_without_allocating)
{
	static uint8_t fates[NUMBERS + 100];
	struct lg_arbiter_options options = { .lines = 70, .depth = 16, .max_gap = 5 };
	struct lg_arbiter *arbiter = new_arbiter(options, count_given_up, fates);
	struct lg_rng rng = { 1 };
	size_t heap_before = mallinfo2().uordblks;

	for (uint64_t base = 0; base < NUMBERS; base += lg_rng_below(&rng, 3)) {
		uint64_t number = base + lg_rng_below(&rng, 24);

		if (lg_arbiter_offer(arbiter, lg_rng_below(&rng, options.lines), number) ==
		    LG_ARBITER_ACCEPTED)
			fates[number]++;
	}
	assert_int_equal(mallinfo2().uordblks, heap_before);
	/* The last numbers may still be open gaps. */
	for (size_t number = 0; number < NUMBERS - 100; number++)
		assert_int_equal(fates[number], 1);
	lg_arbiter_free(arbiter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_recorded_trace_gives_the_same_verdicts_and_reports),
		cmocka_unit_test(the_cases_that_the_original_library_gets_wrong_follow_the_rules),
		cmocka_unit_test(options_out_of_range_are_refused),
		cmocka_unit_test(a_line_out_of_range_changes_nothing),
		cmocka_unit_test(
			each_number_is_accepted_or_given_up_exactly_once_without_allocating),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
