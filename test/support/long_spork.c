#include "support/long_spork.h"

#include <stdlib.h>

#include "base/rng.h"
#include "spork/spork.h"
#include "wire/frame.h"

/* These have no co-signer, so whatever stands as their co-signature is read as empty. */
#define LONE_ENTRIES 256

static struct lg_rng rng;

static void draw(void *out, size_t len)
{
	lg_rng_fill(&rng, out, len);
}

/* An entry's signatures do not cover its time, so those of one version serve for all. */
static void put_log(struct lg_buf *log, const struct lg_signed_spork *version, size_t padding)
{
	const struct lg_spork *spork = version->spork;

	for (int64_t time = 1; time < LG_SPORK_MAX_LOG; time++) {
		lg_put_i64(log, time);
		lg_put_sized(log, lg_p521_key_span(&version->signer));
		lg_put_span(log, LG_SPAN_OF(spork->digest));
		lg_put_sized(log, spork->signature);
		if (time > LONE_ENTRIES) {
			lg_put_sized(log, lg_p521_key_span(&version->cosigner));
			lg_put_sized(log, spork->cosignature);
			continue;
		}

		uint16_t size = (uint16_t)LG_MIN(padding, UINT16_MAX);

		lg_put_u16(log, 0);
		lg_put_u16(log, size);
		lg_put_zeros(log, size);
		padding -= size;
	}
}

static struct lg_spork *enact(const struct lg_spork_plan *plan, const struct lg_p521_signer *pair)
{
	struct lg_error error;
	struct lg_spork *proposal = lg_spork_propose(plan, &pair[0], &error);
	struct lg_spork *spork = lg_spork_cosign(proposal, &pair[1], &error);

	lg_spork_release(proposal);
	return spork;
}

void put_long_spork(struct lg_buf *frame, bool is_padded, struct lg_board_keys *founders)
{
	uint8_t secrets[2][LG_P521_SECRET_SIZE];
	struct lg_p521_signer pair[2];
	struct lg_buf data = { 0 }, log = { 0 };

	rng.state = 1;
	*founders = (struct lg_board_keys){ 0 };
	for (size_t i = 0; i < LG_COUNT(pair); i++) {
		draw(secrets[i], sizeof secrets[i]);
		pair[i] = (struct lg_p521_signer){ .secret = secrets[i], .random = draw };
		if (!lg_p521_key_of(secrets[i], &pair[i].key) ||
		    !lg_board_keys_add(founders, &pair[i].key))
			abort();
	}
	lg_put_spork_empty(&data, LG_SPORK_VESTINGS);

	struct lg_spork_plan plan = { LG_SPORK_VESTINGS, NULL, &data, LG_SPORK_MAX_LOG };
	struct lg_signed_spork base = { enact(&plan, pair), pair[0].key, pair[1].key };

	put_log(&log, &base, 0);
	base.spork->log = lg_buf_span(&log);
	base.spork->log_count = LG_SPORK_MAX_LOG - 1;
	plan.base = &base;

	struct lg_spork *last = enact(&plan, pair);
	size_t begun = lg_frame_begin(frame, LG_FRAME_PUBLISH_SPORK);

	lg_put(frame, last->body.p, last->body.len - last->log.len);
	put_log(frame, &base, is_padded ? LG_SPORK_MAX_SIZE - last->body.len : 0);
	lg_put_span(frame, lg_span_after(last->log, log.len));
	lg_length_end(frame, begun);
	lg_spork_release(last);
	lg_spork_release(base.spork);
	lg_buf_free(&data);
	lg_buf_free(&log);
}
