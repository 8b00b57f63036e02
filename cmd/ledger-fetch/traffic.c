/*
 * ledger-fetch --traffic: becomes a peer of each node, and records every frame of those links
 * behind a mark, redialling any that is lost. A large frame waits in a temporary file, and the
 * peers are paused while the reader lags, so memory stays flat.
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
/* A node charges for more than one new stream a second. */
#define REDIAL_MS 1500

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

/* The frame is in `bytes`, or else in `spool`, which this takes over. */
static void backlog_add(const struct lg_mark *mark, struct lg_span bytes, FILE *spool)
{
	struct entry *entry = LG_NEW(struct entry);

	lg_put_mark_frame(&entry->bytes, mark);
	if (spool == NULL)
		lg_put_span(&entry->bytes, bytes);
	entry->spool = spool;
	lg_list_append(&waiting, &entry->node);
	waiting_bytes += spool != NULL ? LG_INPUT_PIECE_SIZE : entry->bytes.capacity;
	write_more();
}

/* Cutting a stream into frames */

/* Zeroed, it is at the start of a stream. */
struct recording {
	struct lg_cutter cutter;
	FILE *spool; /* a large frame, in a file without a name */
};

static bool spool_piece(struct recording *recording, struct lg_span piece, struct lg_error *error)
{
	if (recording->spool == NULL)
		recording->spool = tmpfile();
	return (recording->spool != NULL &&
		fwrite(piece.p, 1, piece.len, recording->spool) == piece.len &&
		fflush(recording->spool) == 0) ||
	       lg_fail_to_write(error, SPOOL_NAME);
}

/* Adds each frame that the bytes finish to the backlog. After a bad header none can be found. */
static bool record(struct recording *recording, const struct lg_mark *mark, struct lg_span in,
		   struct lg_error *error)
{
	struct lg_cutter *cutter = &recording->cutter;
	enum lg_cutter_step step;
	struct lg_span bytes;

	while (cutter->fault == LG_VALID &&
	       (step = lg_cutter_next(cutter, &in, &bytes)) != LG_CUTTER_MORE) {
		bool is_large = cutter->header.size > LG_INPUT_PIECE_SIZE;

		if (step == LG_CUTTER_HEAD && is_large)
			lg_cutter_in_pieces(cutter, SPOOL_PIECE_SIZE);
		if (step == LG_CUTTER_HEAD || step == LG_CUTTER_BROKEN)
			continue;
		if (is_large && !spool_piece(recording, bytes, error))
			return false;
		if (step == LG_CUTTER_FRAME) {
			backlog_add(mark, bytes, recording->spool);
			recording->spool = NULL;
		}
	}
	return true;
}

static void recording_free(struct recording *recording)
{
	lg_cutter_free(&recording->cutter);
	if (recording->spool != NULL)
		fclose(recording->spool);
	*recording = (struct recording){ 0 };
}

/* The peers */

struct tapped {
	struct lg_client_options options;
	struct lg_host_text name;
	struct lg_client *client; /* NULL between two dials */
	struct recording recordings[LG_SENT + 1];
	bool is_open, has_joined;
	bool is_awaited;    /* it was lost in a way that is worth waiting for, even alone */
	bool was_named;	    /* as lost, since it was last open */
	uint64_t redial_ms; /* or LG_NEVER */
};

static struct tapped peers[MAX_SOURCES];
static uv_timer_t time_up, redial;
static bool is_stopping, has_ended;
static struct lg_error failure, last_loss;

static void close_peer(struct tapped *peer)
{
	lg_client_free(peer->client);
	peer->client = NULL;
	peer->is_open = peer->has_joined = false;
	recording_free(&peer->recordings[LG_RECEIVED]);
	recording_free(&peer->recordings[LG_SENT]);
}

static void hang_up(void)
{
	is_stopping = true;
	for (size_t i = 0; i < order.source_count; i++)
		close_peer(&peers[i]);
}

static void end_if_done(void)
{
	if (!is_stopping || is_writing || has_ended)
		return;
	has_ended = true;
	uv_close((uv_handle_t *)&time_up, NULL);
	uv_close((uv_handle_t *)&redial, NULL);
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
	for (size_t i = 0; i < order.source_count; i++)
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

static struct lg_mark mark_of(const struct tapped *peer, enum lg_direction direction)
{
	return (struct lg_mark){ .time_us = lg_clock_wall_us(),
				 .direction = (uint8_t)direction,
				 .peer = lg_span_text(peer->name.text) };
}

static void note_link(const struct tapped *peer, enum lg_direction direction,
		      enum lg_link_event event, const char *detail)
{
	const struct lg_mark mark = mark_of(peer, direction);
	struct lg_buf note = { 0 };

	lg_put_link_frame(&note, event, detail);
	backlog_add(&mark, lg_buf_span(&note), NULL);
	lg_buf_free(&note);
}

/* We speak first, so the first bytes show that the link has opened. */
static void note_opening(struct tapped *peer)
{
	note_link(peer, LG_SENT, LG_LINK_OPENED,
		  lg_protocol_names[lg_client_protocol(peer->client)]);
	if (peer->was_named)
		cli_say("%s: it is back", peer->name.text);
	peer->is_open = true;
	peer->was_named = false;
}

static void on_tap(void *context, enum lg_direction direction, struct lg_span bytes)
{
	struct tapped *peer = context;
	struct lg_error error;

	if (!peer->is_open)
		note_opening(peer);
	const struct lg_mark mark = mark_of(peer, direction);

	if (record(&peer->recordings[direction], &mark, bytes, &error))
		pause_while_full();
	else
		stop(&error);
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
	struct lg_status status;
	struct lg_buf answer = { 0 };

	if (in->frame.type == LG_FRAME_STATUS && !peer->has_joined &&
	    lg_status_decode(in->frame.body, &status) == LG_VALID)
		join(peer, &status);
	if (in->frame.type == LG_FRAME_BLOCK_REQUEST) {
		lg_batch_frame_begin(&answer, lg_batch_frame_id(&in->frame));
		lg_client_send(peer->client, &answer);
	}
}

/* A dial that only repeats an earlier failure does not keep the capture going. */
static bool has_hope(void)
{
	for (const struct tapped *peer = peers; peer < peers + order.source_count; peer++)
		if (peer->is_awaited || (peer->client != NULL && !peer->was_named))
			return true;
	return false;
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	struct tapped *peer = context;
	bool may_return = error->code == LG_EUNREACHABLE && cause != LG_QUIC_NO_PROTOCOL;

	last_loss = *error;
	lg_error_locate(&last_loss, "%s", peer->name.text);
	if (peer->is_open) {
		note_link(peer, LG_RECEIVED, LG_LINK_CLOSED, error->text);
		peer->is_awaited =
			(cause == LG_QUIC_SILENT && peer->has_joined) || order.duration_ms > 0;
	}
	peer->is_awaited = may_return && (peer->is_awaited || order.retry);
	peer->redial_ms = may_return ? uv_now(redial.loop) + REDIAL_MS : LG_NEVER;
	close_peer(peer);
	if (!has_hope())
		stop(&last_loss);
	else if (!peer->was_named)
		cli_warn("%s; the capture goes on %s", last_loss.text,
			 may_return ? "and dials it again" : "without it");
	peer->was_named = true;
}

static void dial_those_due(uv_timer_t *timer)
{
	static const struct lg_client_events events = { .frame = on_frame,
							.tap = on_tap,
							.closed = on_closed };

	for (struct tapped *peer = peers; peer < peers + order.source_count; peer++) {
		if (is_stopping || peer->client != NULL || uv_now(timer->loop) < peer->redial_ms)
			continue;
		peer->options.events = &events;
		peer->client = lg_client_dial(timer->loop, &peer->options);
	}
}

/* A capture that ends with every peer lost has failed. */
static void on_time_up(uv_timer_t *timer)
{
	bool has_link = false;
	(void)timer;

	for (const struct tapped *peer = peers; peer < peers + order.source_count; peer++)
		has_link |= !peer->was_named;
	stop(has_link ? NULL : &last_loss);
}

static void start(uv_loop_t *loop)
{
	for (size_t i = 0; i < order.source_count; i++) {
		peers[i].options = order.sources[i].client;
		peers[i].options.takes_any_protocol = order.sporks;
		peers[i].options.context = &peers[i];
		peers[i].options.features = LG_FEATURE_PEER_LIST;
		peers[i].name = lg_host_text(&peers[i].options.host);
	}
	uv_timer_init(loop, &redial);
	uv_timer_start(&redial, dial_those_due, 0, REDIAL_MS / 3);
	uv_timer_init(loop, &time_up);
	if (order.duration_ms > 0)
		uv_timer_start(&time_up, on_time_up, order.duration_ms, 0);
}

static bool check_resumed(const struct lg_input_item *item, struct lg_error *error)
{
	return item->offset > 0 || item->frame.type == LG_FRAME_MARK ||
	       lg_fail(error, LG_EEXISTS, "it is there, and is no capture; name another file");
}

int fetch_traffic(void)
{
	for (size_t i = 0; i < order.source_count; i++)
		if (order.sources[i].kind != LG_SOURCE_PEER)
			cli_usage_error("%s: --traffic takes only peers", order.sources[i].name);
	output = resume_output(check_resumed);
	network_run(&(struct network_mode){ start, hang_up, output });
	return finish_output(output, &failure);
}
