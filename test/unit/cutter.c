/* The cutter gives the same frames however their bytes arrive. */
#include "wire/cutter.h"

#include "base/rng.h"
#include "support/unit.h"

#define PIECE_SIZE 100
#define SKIPPED_TYPE LG_FRAME_PKGTXNS
#define PIECED_TYPE LG_FRAME_ANCPKGINFO

static struct lg_buf stream, wanted;

/* Each of three types, with bodies around the size of a head and of a piece. */
static int make_stream(void **fixture)
{
	static const uint16_t types[] = { LG_FRAME_NOTFOUND, SKIPPED_TYPE, PIECED_TYPE };
	static const size_t sizes[] = { 0, 1, 7, 8, 9, 99, 100, 101, 200, 5000 };
	struct lg_rng rng = { 1 };
	uint8_t body[5000];

	(void)fixture;
	for (size_t i = 0; i < LG_COUNT(types) * LG_COUNT(sizes); i++) {
		struct lg_frame frame = { types[i % LG_COUNT(types)],
					  { body, sizes[i / LG_COUNT(types)] } };

		lg_rng_fill(&rng, body, frame.body.len);
		lg_put_frame(&stream, &frame);
		if (frame.type != SKIPPED_TYPE)
			lg_put_frame(&wanted, &frame);
	}
	return 0;
}

static int free_stream(void **fixture)
{
	(void)fixture;
	lg_buf_free(&stream);
	lg_buf_free(&wanted);
	return 0;
}

static void cut_all(struct lg_cutter *cutter, struct lg_span *in, struct lg_buf *out)
{
	enum lg_cutter_step step;
	struct lg_span bytes;

	while ((step = lg_cutter_next(cutter, in, &bytes)) != LG_CUTTER_MORE) {
		uint16_t type = cutter->header.type;

		assert_int_not_equal(step, LG_CUTTER_BROKEN);
		if (step != LG_CUTTER_HEAD) {
			assert_true(type == PIECED_TYPE
					    ? bytes.len <= LG_FRAME_HEADER_SIZE + PIECE_SIZE
					    : step == LG_CUTTER_FRAME);
			lg_put_span(out, bytes);
		} else if (type == SKIPPED_TYPE) {
			lg_cutter_skip(cutter);
		} else if (type == PIECED_TYPE) {
			lg_cutter_in_pieces(cutter, PIECE_SIZE);
		}
	}
}

TEST(frames_come_whole_in_pieces_or_not_at_all_wherever_the_stream_is_split)
{
	for (size_t trial = 0; trial < 600; trial++) {
		struct lg_cutter cutter = { .caller_buffers = trial % 2 == 0 };
		struct lg_span in = { stream.p, 0 };
		struct lg_buf out = { 0 };

		for (size_t sent = 0; sent < stream.len;) {
			size_t more = LG_MIN(1 + trial / 2, stream.len - sent);

			sent += more;
			in.len += more;
			cut_all(&cutter, &in, &out);
			assert_int_equal(cutter.caller_buffers ? lg_cutter_held(&cutter) : in.len,
					 0);
			if (cutter.header.type != LG_FRAME_NOTFOUND)
				assert_true(lg_cutter_held(&cutter) <
					    LG_FRAME_HEADER_SIZE + PIECE_SIZE);
		}
		assert_false(lg_cutter_is_inside_frame(&cutter));
		assert_true(lg_span_equal(lg_buf_span(&out), lg_buf_span(&wanted)));
		lg_cutter_free(&cutter);
		lg_buf_free(&out);
	}
}

TEST(a_frame_of_a_wrong_size_can_be_skipped_and_a_wrong_magic_is_named)
{
	static const uint8_t bytes[] = { 0xba, 0xbe, 0x01, 0xf4, 0, 0, 0, 1, 9,
					 0xba, 0xbf, 0,	   0,	 0, 0, 0, 0 };
	struct lg_span in = LG_SPAN_OF(bytes), shown;
	struct lg_cutter cutter = { 0 };
	struct lg_error error;

	assert_int_equal(lg_cutter_next(&cutter, &in, &shown), LG_CUTTER_BROKEN);
	assert_false(lg_cutter_fail(&cutter, &error));
	assert_non_null(strstr(error.text, "frame of type 500 and 1 bytes: frame-size"));
	lg_cutter_skip(&cutter);
	assert_int_equal(lg_cutter_next(&cutter, &in, &shown), LG_CUTTER_BROKEN);
	assert_int_equal(cutter.fault, LG_RULE_FRAME_MAGIC);
	assert_int_equal(in.len, LG_FRAME_HEADER_SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			frames_come_whole_in_pieces_or_not_at_all_wherever_the_stream_is_split),
		cmocka_unit_test(a_frame_of_a_wrong_size_can_be_skipped_and_a_wrong_magic_is_named),
	};

	return cmocka_run_group_tests(tests, make_stream, free_stream);
}
