/*
 * Any body is refused, or has a canonical form that is passed on without changing its digest, is
 * shown as good JSON, and can be judged and read as a policy.
 */
#include "dump/spork_json.h"
#include "fuzz/fuzz.h"
#include "spork/policy.h"
#include "wire/frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct lg_board_keys no_keys;
	struct lg_error error;
	struct lg_spork *spork = lg_spork_parse((struct lg_span){ data, size }, &error);

	if (spork == NULL)
		return 0;

	struct lg_spork *again =
		lg_spork_parse(lg_frame_of(lg_blob_span(spork->frame)).body, &error);
	struct lg_sporks *sporks = lg_sporks_new(&no_keys);
	json_t *shown = lg_spork_data_json(spork->type, spork->data);
	struct lg_buf rebuilt = { 0 };

	must(again != NULL && lg_span_equal(again->body, spork->body) && shown != NULL);
	must(lg_sporks_receive(sporks, spork, spork->time, &error) == LG_SPORK_DROPPED);
	must(lg_sporks_check_content(sporks, spork->type, spork->data, &error) ||
	     error.code == LG_EINVALID);
	if (lg_spork_data_merge(&rebuilt, spork->type, spork->data, NULL, &error) &&
	    spork->type != LG_SPORK_BOARD_KEYS && spork->type != LG_SPORK_STATISTICS_KEY)
		must(lg_span_equal(lg_buf_span(&rebuilt), spork->data));
	lg_buf_free(&rebuilt);
	json_decref(shown);
	lg_sporks_free(sporks);
	lg_spork_release(again);
	lg_spork_release(spork);
	return 0;
}
