/*
 * A peer is asked over a client on the loop. A URL and a data directory are read by calls that
 * block, so those run on libuv's pool of threads, one job at a time.
 */
#include "client/source.h"

#include "base/memory.h"
#include "client/stored.h"
#include "wire/packet.h"

/* A peer */

/* For a peer with grants. Upstream drops requests while its stream is full, so it gets only one. */
#define PIPELINE_DEPTH 8

struct request {
	uint64_t id;
	int64_t from;
	int32_t count;
};

struct peer {
	struct lg_source source;
	uv_loop_t *loop;
	struct lg_client *client;
	uint32_t timeout_ms;
	bool has_status;

	struct request requests[PIPELINE_DEPTH];
	size_t request_count;
	bool has_repeated;
};

/* A busy upstream node drops requests silently, so one is repeated after 3/4 of the timeout. */
static uint64_t repeat_ms(const struct peer *peer)
{
	return lg_client_progress_ms(peer->client) + peer->timeout_ms - peer->timeout_ms / 4;
}

static uint64_t alarm_of(const struct peer *peer)
{
	if (peer->has_status && peer->request_count == 0)
		return LG_NEVER;
	if (peer->has_status && !peer->has_repeated)
		return repeat_ms(peer);
	return lg_client_progress_ms(peer->client) + peer->timeout_ms;
}

static void send_request(struct peer *peer, const struct request *request)
{
	lg_client_request(peer->client, request->id, request->from, request->count);
}

static void ask_peer(struct lg_source *source, uint64_t id, int64_t from, int64_t to)
{
	struct peer *peer = LG_CONTAINER_OF(source, struct peer, source);
	struct request *request = &peer->requests[peer->request_count++];

	source->room--;
	*request = (struct request){ id, from, (int32_t)(to - from + 1) };
	if (peer->request_count == 1)
		lg_client_begin_wait(peer->client);
	send_request(peer, request);
}

static void close_peer(struct lg_source *source)
{
	struct peer *peer = LG_CONTAINER_OF(source, struct peer, source);

	lg_client_free(peer->client);
	free(peer);
}

static void on_ready(void *context)
{
	struct peer *peer = context;
	bool has_grants = lg_link_has(lg_client_link(peer->client), LG_FEATURE_GRANTS);

	peer->source.room = has_grants ? PIPELINE_DEPTH : 1;
}

static void take_status(struct peer *peer, const struct lg_frame *frame)
{
	struct lg_status status;
	struct lg_error error;

	if (lg_rule_holds(lg_status_decode(frame->body, &status), &error)) {
		peer->has_status = true;
		peer->source.events->status(peer->source.context, &status);
	} else {
		lg_error_locate(&error, "its status is malformed");
		peer->source.events->failed(peer->source.context, &error);
	}
}

static bool close_request(struct peer *peer, uint64_t id)
{
	/* A request that was repeated as its answer arrived has left the link awaiting another. */
	lg_link_cancel(lg_client_link(peer->client), id);
	for (size_t i = 0; i < peer->request_count; i++) {
		if (peer->requests[i].id == id) {
			peer->requests[i] = peer->requests[--peer->request_count];
			peer->source.room++;
			return true;
		}
	}
	return false;
}

static void take_batch(struct peer *peer, const struct lg_link_frame *in)
{
	uint64_t id = lg_batch_frame_id(&in->frame);
	struct lg_buf frames = { 0 };

	if (!close_request(peer, id))
		return;
	lg_client_begin_wait(peer->client);
	if (in->frame.body.len >= LG_HEADER_SIZE)
		lg_put_span(&frames, in->bytes);
	peer->source.events->answered(peer->source.context, id, &frames);
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct peer *peer = context;
	struct lg_source *source = &peer->source;

	if (in->frame.type == LG_FRAME_STATUS)
		take_status(peer, &in->frame);
	else if (in->frame.type == LG_FRAME_BLOCK_BATCH)
		take_batch(peer, in);
	else if (in->frame.type == LG_FRAME_CONSENSUS &&
		 lg_message_frame_outline(&in->frame).kind == LG_DECISION)
		source->events->new_block(source->context);
}

static void repeat_requests(struct peer *peer)
{
	peer->has_repeated = true;
	if (lg_client_protocol(peer->client) == LG_PROTOCOL_LEDGERKIT)
		return;
	lg_link_cancel(lg_client_link(peer->client), peer->requests[0].id);
	send_request(peer, &peer->requests[0]);
}

static void on_turn(void *context)
{
	struct peer *peer = context;
	struct lg_error error;

	if (uv_now(peer->loop) < repeat_ms(peer))
		peer->has_repeated = false;
	bool is_overdue = uv_now(peer->loop) >= alarm_of(peer);
	if (is_overdue && (!peer->has_status || peer->has_repeated)) {
		lg_error_set(&error, LG_EUNREACHABLE,
			     peer->has_status
				     ? "it has not answered a request for blocks in %g s"
				     : "it sent no status in %g s; its ledger may not be running",
			     peer->timeout_ms / 1000.0);
		peer->source.events->failed(peer->source.context, &error);
		return;
	}
	if (is_overdue)
		repeat_requests(peer);
	lg_client_alarm(peer->client, alarm_of(peer));
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	struct peer *peer = context;
	(void)cause;

	peer->source.events->failed(peer->source.context, error);
}

static struct lg_source *open_peer(uv_loop_t *loop, const struct lg_source_spec *spec,
				   const struct lg_source_events *events, void *context)
{
	static const struct lg_client_events client_events = {
		.ready = on_ready, .frame = on_frame, .turn = on_turn, .closed = on_closed
	};
	struct peer *peer = LG_NEW(struct peer);
	struct lg_client_options options = spec->client;

	options.events = &client_events;
	options.context = peer;
	options.features = LG_FEATURE_PEER_LIST;
	options.wants_no_transactions = true;
	peer->source = (struct lg_source){ .ask = ask_peer,
					   .close = close_peer,
					   .max_blocks = LG_BATCH_MAX_BLOCKS,
					   .events = events,
					   .context = context };
	peer->loop = loop;
	peer->timeout_ms = options.timeout_ms;
	peer->client = lg_client_dial(loop, &options);
	return &peer->source;
}

/* A URL or a data directory */

#define READER_MAX_BLOCKS 1024

struct reader {
	struct lg_source source;
	const struct lg_source_spec *spec;
	uv_loop_t *loop;
	uv_work_t job;
	bool is_busy, is_closed;

	/* The loop leaves these alone while a job runs. */
	struct lg_http *http;
	struct lg_stored *stored;
	uint64_t id;
	int64_t from, to; /* 0 for the first job, which asks for the status */
	bool succeeded;
	struct lg_status status;
	struct lg_buf frames;
	struct lg_error error;
};

static bool read_url(struct reader *reader)
{
	struct lg_http_options options = reader->spec->http;

	if (reader->from > 0)
		return lg_http_blocks(reader->http, reader->from, reader->to, &reader->frames,
				      &reader->error);
	options.url = reader->spec->name;
	reader->http = lg_http_new(&options);
	return lg_http_tip(reader->http, &reader->status, &reader->error);
}

static bool read_directory(struct reader *reader)
{
	const struct lg_source_spec *spec = reader->spec;
	struct lg_error *error = &reader->error;
	bool was_read;

	if (reader->from > 0) {
		was_read = lg_stored_blocks(reader->stored, reader->from, reader->to,
					    &reader->frames, error);
	} else {
		reader->stored = lg_stored_open(spec->name, spec->chain_id, error);
		was_read =
			reader->stored != NULL &&
			(!spec->needs_tip || lg_stored_blocks(reader->stored, INT64_MAX, INT64_MAX,
							      &reader->frames, error));
	}
	if (was_read)
		reader->status = lg_stored_status(reader->stored);
	return was_read;
}

static void work(uv_work_t *job)
{
	struct reader *reader = LG_CONTAINER_OF(job, struct reader, job);

	reader->succeeded =
		reader->spec->kind == LG_SOURCE_URL ? read_url(reader) : read_directory(reader);
}

static void free_reader(struct reader *reader)
{
	lg_http_free(reader->http);
	lg_stored_close(reader->stored);
	lg_buf_free(&reader->frames);
	free(reader);
}

static void on_worked(uv_work_t *job, int status)
{
	struct reader *reader = LG_CONTAINER_OF(job, struct reader, job);
	struct lg_source *source = &reader->source;
	struct lg_buf frames = reader->frames;
	(void)status;

	if (!reader->is_closed && reader->succeeded && reader->from > 0 && source->status_lags)
		source->events->status(source->context, &reader->status);
	reader->is_busy = false;
	source->room = 1;
	if (reader->is_closed) {
		free_reader(reader);
	} else if (!reader->succeeded) {
		source->events->failed(source->context, &reader->error);
	} else if (reader->from == 0) {
		source->events->status(source->context, &reader->status);
	} else {
		reader->frames = (struct lg_buf){ 0 };
		source->events->answered(source->context, reader->id, &frames);
	}
}

static void ask_reader(struct lg_source *source, uint64_t id, int64_t from, int64_t to)
{
	struct reader *reader = LG_CONTAINER_OF(source, struct reader, source);

	source->room = 0;
	reader->is_busy = true;
	reader->id = id;
	reader->from = from;
	reader->to = to;
	uv_queue_work(reader->loop, &reader->job, work, on_worked);
}

static void close_reader(struct lg_source *source)
{
	struct reader *reader = LG_CONTAINER_OF(source, struct reader, source);

	reader->is_closed = true;
	if (!reader->is_busy)
		free_reader(reader);
}

static struct lg_source *open_reader(uv_loop_t *loop, const struct lg_source_spec *spec,
				     const struct lg_source_events *events, void *context)
{
	struct reader *reader = LG_NEW(struct reader);

	reader->source = (struct lg_source){ .ask = ask_reader,
					     .close = close_reader,
					     .max_blocks = READER_MAX_BLOCKS,
					     .status_lags = spec->kind == LG_SOURCE_DIRECTORY,
					     .events = events,
					     .context = context };
	reader->spec = spec;
	reader->loop = loop;
	ask_reader(&reader->source, 0, 0, 0);
	return &reader->source;
}

struct lg_source *lg_source_open(uv_loop_t *loop, const struct lg_source_spec *spec,
				 const struct lg_source_events *events, void *context)
{
	return spec->kind == LG_SOURCE_PEER ? open_peer(loop, spec, events, context)
					    : open_reader(loop, spec, events, context);
}
