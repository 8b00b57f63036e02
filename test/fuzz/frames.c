/* Every frame that passes shows in every form, and its JSON builds the same bytes. */
#include "dump/frame_text.h"
#include "fuzz/fuzz.h"

static void show(enum lg_display_form form, const struct lg_frame *frame,
		 const struct lg_packet *packet, struct lg_buf *out)
{
	struct lg_display display = { form, .json.out = out };

	out->len = 0;
	lg_display_begin(&display, lg_frame_name(frame, packet), LG_DERIVED);
	lg_frame_show(&display, frame, packet);
	lg_display_end(&display);
	must(memchr(out->p, '\033', out->len) == NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lg_span rest = { data, size };
	struct lg_buf text = { 0 }, built = { 0 }, stray = { 0 };
	struct lg_frame frame;
	struct lg_packet packet;
	struct lg_error error;

	if (lg_frame_take(&rest, &frame) != LG_VALID || !lg_frame_check(&frame, &packet, &error))
		return 0;
	show(LG_DISPLAY_LINE, &frame, &packet, &text);
	show(LG_DISPLAY_BYTES, &frame, &packet, &text);
	show(LG_DISPLAY_JSON, &frame, &packet, &text);
	json_t *object = json_loadb((const char *)text.p, text.len, JSON_REJECT_DUPLICATES, NULL);

	must(lg_frame_build(&built, object, &stray, &error) && stray.len == 0);
	must(lg_span_equal(lg_buf_span(&built), (struct lg_span){ data, size - rest.len }));
	json_decref(object);
	lg_buf_free(&text);
	lg_buf_free(&built);
	return 0;
}
