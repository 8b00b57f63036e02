/*
 * ledger-fetch --traffic: becomes a peer of each node, and records every frame of those links
 * behind a mark. A large frame waits in a temporary file, and the peers are paused while the reader
 * lags, so memory stays flat.
 */
#include <stdio.h>

#include "base/containers.h"
#include "base/memory.h"
#include "fetch.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/input.h"
#include "wire/cutter.h"
#include "wire/packet.h"

#define SPOOL_NAME "a temporary file for a large frame"
#define SPOOL_PIECE_SIZE (64 * LG_KIB)
#define FULL_BYTES (4 * LG_MIB)

/* Cutting a stream into frames */

/* Zeroed, it is at the start of a stream. */
struct recording {
	struct lg_cutter cutter;
	struct lg_buf held; /* a whole frame, unless it is large */
	FILE *spool;	    /* a large frame, in a file without a name */
};

enum recorded { RECORDED_PART, RECORDED_FRAME, RECORDED_NOTHING };

static bool spool_piece(struct recording *recording, struct lg_span piece, struct lg_error *error)
{
	if (recording->spool == NULL)
		recording->spool = tmpfile();
	return (recording->spool != NULL &&
		fwrite(piece.p, 1, piece.len, recording->spool) == piece.len &&
		fflush(recording->spool) == 0) ||
	       lg_fail_to_write(error, SPOOL_NAME);
}

/*
 * Takes bytes off the front of *in. After RECORDED_FRAME the caller empties `held`, and takes over
 * any `spool`. RECORDED_NOTHING means that the spool failed, with the error set.
 */
static enum recorded recording_add(struct recording *recording, struct lg_span *in,
				   struct lg_error *error)
{
	struct lg_cutter *cutter = &recording->cutter;
	enum lg_cutter_step step;
	struct lg_span bytes;

	while (cutter->fault == LG_VALID &&
	       (step = lg_cutter_next(cutter, in, &bytes)) != LG_CUTTER_MORE) {
		bool is_large = cutter->header.size > LG_INPUT_PIECE_SIZE;

		if (step == LG_CUTTER_HEAD && is_large)
			lg_cutter_in_pieces(cutter, SPOOL_PIECE_SIZE);
		if (step == LG_CUTTER_HEAD || step == LG_CUTTER_BROKEN)
			continue;
		if (!is_large)
			lg_put_span(&recording->held, bytes);
		else if (!spool_piece(recording, bytes, error))
			return RECORDED_NOTHING;
		if (step == LG_CUTTER_FRAME)
			return RECORDED_FRAME;
	}
	/* After a bad header no later frame can be found. */
	in->len = 0;
	return RECORDED_PART;
}

static void recording_free(struct recording *recording)
{
	lg_cutter_free(&recording->cutter);
	lg_buf_free(&recording->held);
	if (recording->spool != NULL)
		fclose(recording->spool);
	recording->spool = NULL;
}

/* The backlog: what is recorded and not yet written */

/* A mark and its frame. */
struct entry {
	struct lg_list_node node;
	struct lg_buf bytes;
	FILE *spool; /* a large frame, which follows `bytes`; or NULL */
};

static struct lg_list waiting;
static size_t waiting_bytes;
static bool is_writing;

/* The main thread owns these while is_writing. */
static struct lg_output *output;
static struct lg_list being_written;
static struct lg_error write_failure;

static bool copy_spool(FILE *spool)
{
	rewind(spool);
	while (!feof(spool)) {
		if (!lg_output_spill(output, &write_failure))
			return false;
		uint8_t *piece = lg_buf_extend(&output->buffer, LG_INPUT_PIECE_SIZE);

		output->buffer.len -=
			LG_INPUT_PIECE_SIZE - fread(piece, 1, LG_INPUT_PIECE_SIZE, spool);
		if (ferror(spool)) {
			lg_output_abandon(output);
			return lg_fail(&write_failure, LG_EIO,
				       "a temporary file cannot be read back");
		}
	}
	return true;
}

static bool write_entry(const struct entry *entry)
{
	lg_put_span(&output->buffer, lg_buf_span(&entry->bytes));
	return (entry->spool == NULL || copy_spool(entry->spool)) &&
	       lg_output_commit(output, &write_failure) &&
	       (entry->node.next != NULL || lg_output_flush(output, &write_failure));
}

static void write_entries(void)
{
	bool is_well = write_failure.code == LG_OK;

	LG_LIST_FOR_EACH (struct entry, entry, &being_written, node) {
		is_well = is_well && write_entry(entry);
		if (entry->spool != NULL)
			fclose(entry->spool);
		lg_buf_free(&entry->bytes);
		free(entry);
	}
}

static void on_written(void);

static void write_more(void)
{
	if (is_writing || waiting.count == 0)
		return;
	is_writing = true;
	being_written = waiting;
	waiting = (struct lg_list){ 0 };
	waiting_bytes = 0;
	network_hand_over(write_entries, on_written);
}

/* Takes the whole frame out of the recording. */
static void backlog_add(const struct lg_mark *mark, struct recording *recording)
{
	struct entry *entry = LG_NEW(struct entry);

	lg_put_mark_frame(&entry->bytes, mark);
	lg_put_span(&entry->bytes, lg_buf_span(&recording->held));
	entry->spool = recording->spool;
	recording->held.len = 0;
	recording->spool = NULL;
	lg_list_append(&waiting, &entry->node);
	waiting_bytes += entry->spool != NULL ? LG_INPUT_PIECE_SIZE : entry->bytes.capacity;
	write_more();
}

/* The peers */

struct tapped {
	struct lg_host_text name;
	struct lg_client *client; /* NULL once it has closed */
	struct recording recordings[LG_SENT + 1];
	bool has_joined;
};

static struct sources sources;
static struct tapped *peers;
static size_t open_count;
static uint64_t duration_ms;
static uv_timer_t time_up;
static bool has_ended;
static struct lg_error failure;

static void close_peer(struct tapped *peer)
{
	open_count -= peer->client != NULL;
	lg_client_free(peer->client);
	peer->client = NULL;
}

static void hang_up(void)
{
	for (size_t i = 0; i < sources.count; i++)
		close_peer(&peers[i]);
}

static void end_if_done(void)
{
	if (open_count > 0 || is_writing || has_ended)
		return;
	has_ended = true;
	uv_close((uv_handle_t *)&time_up, NULL);
	network_end();
}

static void stop(const struct lg_error *error)
{
	if (error != NULL)
		failure = *error;
	hang_up();
	end_if_done();
}

static void pause_while_full(void)
{
	for (size_t i = 0; i < sources.count; i++)
		if (peers[i].client != NULL)
			lg_client_pause(peers[i].client, waiting_bytes >= FULL_BYTES);
}

static void on_written(void)
{
	struct lg_error error = write_failure;

	is_writing = false;
	write_more();
	if (error.code != LG_OK)
		stop(&error);
	pause_while_full();
	end_if_done();
}

static void on_tap(void *context, enum lg_direction direction, struct lg_span bytes)
{
	struct tapped *peer = context;
	struct recording *recording = &peer->recordings[direction];
	const struct lg_mark mark = { .time_us = lg_clock_wall_us(),
				      .direction = (uint8_t)direction,
				      .peer = lg_span_text(peer->name.text) };
	struct lg_error error;

	while (bytes.len > 0) {
		enum recorded result = recording_add(recording, &bytes, &error);

		if (result == RECORDED_NOTHING) {
			stop(&error);
			return;
		}
		if (result == RECORDED_FRAME)
			backlog_add(&mark, recording);
	}
	pause_while_full();
}

/* A node gossips only to those who have sent a ledger frame. Height 0 promises it nothing. */
static void join(struct tapped *peer, const struct lg_status *theirs)
{
	const struct lg_status ours = { theirs->chain_id, 0, theirs->chain_id };
	struct lg_buf frame = { 0 };

	peer->has_joined = true;
	lg_put_status_frame(&frame, &ours);
	lg_client_send(peer->client, &frame);
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct tapped *peer = context;
	struct lg_endpoint ours = lg_client_local(peer->client);
	struct lg_status status;
	struct lg_buf answer = { 0 };

	if (lg_client_shares_address(peer->client, &in->frame))
		warn_of_shared_address(&ours);
	if (in->frame.type == LG_FRAME_STATUS && !peer->has_joined &&
	    lg_status_decode(in->frame.body, &status) == LG_VALID)
		join(peer, &status);
	if (in->frame.type == LG_FRAME_BLOCK_REQUEST) {
		lg_batch_frame_begin(&answer, lg_batch_frame_id(&in->frame));
		lg_client_send(peer->client, &answer);
	}
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	struct tapped *peer = context;
	struct lg_error named = *error;
	(void)cause;

	lg_error_locate(&named, "%s", peer->name.text);
	close_peer(peer);
	if (open_count > 0)
		cli_warn("%s; the capture goes on without it", named.text);
	else
		stop(&named);
}

static void on_time_up(uv_timer_t *timer)
{
	(void)timer;
	stop(NULL);
}

static void start(uv_loop_t *loop)
{
	static const struct lg_client_events events = { .frame = on_frame,
							.tap = on_tap,
							.closed = on_closed };

	for (; open_count < sources.count; open_count++) {
		struct lg_client_options options = sources.items[open_count].client;
		struct tapped *peer = &peers[open_count];

		options.events = &events;
		options.context = peer;
		options.features = LG_FEATURE_PEER_LIST;
		peer->name = lg_host_text(&options.host);
		peer->client = lg_client_dial(loop, &options);
	}
	uv_timer_init(loop, &time_up);
	if (duration_ms > 0)
		uv_timer_start(&time_up, on_time_up, duration_ms, 0);
}

static bool check_resumed(const struct lg_input_item *item, struct lg_error *error)
{
	return item->offset > 0 || item->frame.type == LG_FRAME_MARK ||
	       lg_fail(error, LG_EEXISTS, "it is there, and is no capture; name another file");
}

int fetch_traffic(struct sources named, const char *path, uint64_t for_ms)
{
	for (size_t i = 0; i < named.count; i++)
		if (named.items[i].kind != LG_SOURCE_PEER)
			cli_usage_error("%s: --traffic takes only peers", named.items[i].name);
	output = resume_output(path, check_resumed);
	sources = named;
	duration_ms = for_ms;
	peers = lg_alloc(sources.count, sizeof *peers);
	network_run(&(struct network_mode){ start, hang_up });
	for (size_t i = 0; i < sources.count; i++) {
		recording_free(&peers[i].recordings[LG_RECEIVED]);
		recording_free(&peers[i].recordings[LG_SENT]);
	}
	free(peers);
	return finish_output(output, &failure);
}
