/* Any JSON builds one good frame, or nothing. */
#include "dump/frame_text.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	json_t *object = json_loadb((const char *)data, size, JSON_REJECT_DUPLICATES, NULL);
	struct lg_buf built = { 0 }, stray = { 0 };
	struct lg_error error = { 0 };
	struct lg_frame frame;

	if (object == NULL)
		return 0;
	if (lg_frame_build(&built, object, &stray, &error)) {
		struct lg_span rest = lg_buf_span(&built);

		must(lg_frame_take(&rest, &frame) == LG_VALID && rest.len == 0);
	} else {
		must(built.len == 0 && error.code == LG_EINVALID);
	}
	json_decref(object);
	lg_buf_free(&built);
	lg_buf_free(&stray);
	return 0;
}
