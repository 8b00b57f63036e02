/* The sources whose calls block. One job runs at a time, and the loop leaves its members alone. */
#include "base/memory.h"
#include "client/source.h"
#include "client/stored.h"

#define MOST_BLOCKS 1024

struct reader {
	struct lg_source source;
	const struct lg_source_spec *spec;
	uv_loop_t *loop;
	uv_work_t job;
	bool is_busy;
	atomic_bool is_closed;

	/* The job's. */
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

	if (reader->from == 0)
		reader->stored = lg_stored_open(spec->name, spec->chain_id, &reader->error);
	else if (!lg_stored_blocks(reader->stored, reader->from, reader->to, &reader->frames,
				   &reader->error))
		return false;
	if (reader->stored != NULL)
		reader->status = lg_stored_status(reader->stored);
	return reader->stored != NULL;
}

static void work(uv_work_t *job)
{
	struct reader *reader = LG_CONTAINER_OF(job, struct reader, job);

	reader->succeeded =
		reader->spec->kind == LG_SOURCE_URL ? read_url(reader) : read_directory(reader);
}

static void free_reader(struct reader *reader)
{
	if (reader->http != NULL)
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

	if (!reader->is_closed && reader->succeeded && reader->from > 0 && source->understates)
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

static void ask(struct lg_source *source, uint64_t id, int64_t from, int64_t to)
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

struct lg_source *lg_reader_source_open(uv_loop_t *loop, const struct lg_source_spec *spec,
					const struct lg_source_events *events, void *context)
{
	struct reader *reader = LG_NEW(struct reader);

	reader->source = (struct lg_source){ .ask = ask,
					     .close = close_reader,
					     .most_blocks = MOST_BLOCKS,
					     .understates = spec->kind == LG_SOURCE_DIRECTORY,
					     .events = events,
					     .context = context };
	reader->spec = spec;
	reader->loop = loop;
	ask(&reader->source, 0, 0, 0);
	return &reader->source;
}
