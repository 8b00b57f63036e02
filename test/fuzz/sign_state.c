/* A sign state has one encoding. The checksum is made right, so that changes get past it. */
#include "consensus/sign_state.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lg_span body = { data, size - LG_MIN(size, sizeof(struct lg_hash)) };
	struct lg_hash checksum = lg_hash_of(body);
	struct lg_buf file = { 0 }, again = { 0 };
	struct lg_sign_state state;
	struct lg_error error;

	lg_put_span(&file, body);
	lg_put_span(&file, LG_SPAN_OF(checksum));
	if (lg_sign_state_decode(lg_buf_span(&file), &state, &error)) {
		lg_put_sign_state(&again, &state);
		must(lg_span_equal(lg_buf_span(&again), lg_buf_span(&file)));
		lg_sign_state_free(&state);
	}
	lg_buf_free(&file);
	lg_buf_free(&again);
	return 0;
}
