/* First every peer's status is awaited. Then each is asked for its block at the others' tips. */
#include "client/probe.h"

#include "base/memory.h"
#include "client/client.h"
#include "wire/packet.h"

struct visit {
	struct round *round;
	struct lg_probe *probe;
	struct lg_client *client; /* NULL once it is over */
	bool is_awaited;	  /* for its status */
};

struct round {
	uv_loop_t loop;
	struct visit *visits;
	size_t count, awaited;
	uint32_t patience_ms;
};

static void leave(struct visit *visit)
{
	lg_client_free(visit->client);
	visit->client = NULL;
}

/* One that has given its status is asked for nothing until the others have too. */
static uint64_t deadline_of(const struct visit *visit)
{
	if (!visit->is_awaited && visit->round->awaited > 0)
		return LG_NEVER;
	return lg_client_headway_ms(visit->client) + visit->round->patience_ms;
}

static void begin_wait(struct visit *visit)
{
	lg_client_begin_wait(visit->client);
	lg_client_alarm(visit->client, deadline_of(visit));
}

/* The highest tip of the same chain that lies below the last sample, or 0. */
static int64_t next_sample_height(const struct visit *visit)
{
	const struct lg_probe *probe = visit->probe;
	int64_t next = 0;

	if (probe->sample_count == LG_PROBE_MAX_SAMPLES)
		return 0;
	for (size_t i = 0; i < visit->round->count; i++) {
		const struct lg_status *other = &visit->round->visits[i].probe->status;

		if (lg_hash_equal(&other->chain_id, &probe->status.chain_id) &&
		    other->height < probe->samples[probe->sample_count - 1].height)
			next = LG_MAX(next, other->height);
	}
	return next;
}

static void ask_for_sample(struct visit *visit)
{
	int64_t height = next_sample_height(visit);

	if (height > 0)
		lg_client_request(visit->client, (uint64_t)height, height, 1);
	else
		leave(visit);
}

static void stop_awaiting(struct visit *visit)
{
	struct round *round = visit->round;

	if (!visit->is_awaited)
		return;
	visit->is_awaited = false;
	if (--round->awaited > 0)
		return;
	for (size_t i = 0; i < round->count; i++) {
		if (round->visits[i].client != NULL) {
			begin_wait(&round->visits[i]);
			ask_for_sample(&round->visits[i]);
		}
	}
}

static void give_up(struct visit *visit)
{
	leave(visit);
	stop_awaiting(visit);
}

static void add_sample(struct lg_probe *probe, int64_t height, const struct lg_hash *hash)
{
	probe->samples[probe->sample_count++] = (struct lg_probe_sample){ height, *hash };
}

static void take_status(struct visit *visit, const struct lg_frame *frame)
{
	struct lg_probe *probe = visit->probe;

	if (!lg_rule_holds(lg_status_decode(frame->body, &probe->status), &probe->survey.error)) {
		lg_error_locate(&probe->survey.error, "its status is malformed");
		give_up(visit);
		return;
	}
	probe->has_status = true;
	add_sample(probe, probe->status.height, &probe->status.tip_hash);
	stop_awaiting(visit);
}

static void take_batch(struct visit *visit, const struct lg_frame *frame)
{
	struct lg_packet packet;

	if (lg_packet_decode(frame, &packet) != LG_VALID || packet.batch.count == 0 ||
	    packet.batch.blocks[0].header.height != (int64_t)packet.request_id) {
		leave(visit);
		return;
	}
	add_sample(visit->probe, (int64_t)packet.request_id, &packet.batch.blocks[0].hash);
	ask_for_sample(visit);
}

static void on_ready(void *context)
{
	begin_wait(context);
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct visit *visit = context;

	if (in->frame.type == LG_FRAME_STATUS && !visit->probe->has_status)
		take_status(visit, &in->frame);
	else if (in->frame.type == LG_FRAME_BLOCK_BATCH)
		take_batch(visit, &in->frame);
}

static void on_turn(void *context)
{
	struct visit *visit = context;

	if (uv_now(&visit->round->loop) >= deadline_of(visit))
		give_up(visit);
	else
		lg_client_alarm(visit->client, deadline_of(visit));
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	struct visit *visit = context;

	if (!visit->probe->has_status && cause != LG_QUIC_NO_PROTOCOL)
		visit->probe->survey.error = *error;
	give_up(visit);
}

static void on_surveyed(void *context, const struct lg_survey_result *result)
{
	struct lg_probe *probe = context;
	struct lg_error earlier = probe->survey.error;

	probe->survey = *result;
	if (earlier.code != LG_OK)
		probe->survey.error = earlier;
}

void lg_probe_all(struct lg_probe *probes, size_t count, const struct lg_hash *chain_id,
		  uint32_t timeout_ms)
{
	static const struct lg_client_events events = {
		.ready = on_ready, .frame = on_frame, .turn = on_turn, .closed = on_closed
	};
	struct round round = { .visits = lg_alloc(count, sizeof *round.visits),
			       .count = count,
			       .awaited = count,
			       .patience_ms = timeout_ms / 2 };

	uv_loop_init(&round.loop);
	for (size_t i = 0; i < count; i++) {
		struct visit *visit = &round.visits[i];
		const struct lg_client_options options = { .host = probes[i].host,
							   .events = &events,
							   .context = visit,
							   .timeout_ms = timeout_ms };

		*visit = (struct visit){ &round, &probes[i], lg_client_dial(&round.loop, &options),
					 .is_awaited = true };
		lg_survey_start(&round.loop, &probes[i].host, timeout_ms, on_surveyed, &probes[i]);
	}
	uv_run(&round.loop, UV_RUN_DEFAULT);
	uv_loop_close(&round.loop);
	free(round.visits);
	lg_probe_compare(probes, count, chain_id);
}
