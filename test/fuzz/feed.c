/* Any bytes as an entry's content, and as a feed file whose signatures are taken on trust. */
#include "feed/verifier.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lg_feed_verifier *verifier = lg_feed_verifier_new(
		&(struct lg_feed_verifier_options){ .signatures = LG_CHECK_NO_SIGNATURE });
	struct lg_span rest = { data, size };
	struct lg_feed_content content;
	struct lg_frame frame;
	struct lg_error error;
	bool holds = true;

	if (lg_feed_content_decode(rest, &content, &error))
		must(content.type.len <= LG_FEED_MAX_TYPE);
	while (holds && lg_frame_take(&rest, &frame) == LG_VALID)
		holds = lg_feed_verifier_add(verifier, &frame, size - rest.len, &error);
	must((holds && lg_feed_verifier_finish(verifier, &error)) || error.code == LG_EINVALID);
	lg_feed_verifier_free(verifier);
	return 0;
}
