/*
 * --stats: counts frames and bytes by type, by peer and over time, measures delays, and prints the
 * tables at the end.
 */
#include "decode.h"
#include "os/date.h"
#include "wire/control.h"

/* Past this many rows, further peers are counted in one, and are not timed. */
#define MAX_ROWS 4096
#define INTERVALS 32
#define MAX_OPEN_QUESTIONS 4096
#define SECOND_US 1000000

/* Tallies */

enum kind { PING, BLOCKS, RELAY, TRAFFIC };

static const char *const kind_names[] = { "ping", "block-request", "relay" };

/* What is tallied, for a type or a peer. It has no padding, and its bytes give its order. */
struct subject {
	uint8_t kind, name[LG_MARK_PEER_MAX], len;
};

struct row {
	struct subject subject;
	uint64_t count, bytes;
	double total_us, max_us;
};

static struct lg_map by_type = { .key_size = sizeof(struct subject), sizeof(struct row) };
static struct lg_map by_peer = { .key_size = sizeof(struct subject), sizeof(struct row) };
static struct lg_map delays = { .key_size = sizeof(struct subject), sizeof(struct row) };
static struct row total;
static uint64_t dropped;

static struct subject subject_of(enum kind kind, struct lg_span name)
{
	struct subject subject = { (uint8_t)kind, .len = (uint8_t)name.len };

	memcpy(subject.name, name.p, name.len);
	return subject;
}

static struct lg_span name_of(const struct row *row)
{
	return (struct lg_span){ row->subject.name, row->subject.len };
}

static bool has_room(const struct lg_map *table, const struct subject *subject)
{
	return table->count < MAX_ROWS || lg_map_get(table, subject) != NULL;
}

static void tally(struct lg_map *table, const struct subject *subject, uint64_t bytes, double us)
{
	struct row *row = lg_map_put(table, subject);

	*row = (struct row){ *subject, row->count + 1, row->bytes + bytes, row->total_us + us,
			     LG_MAX(row->max_us, us) };
}

static void add_traffic(struct lg_map *table, struct lg_span name, uint64_t bytes)
{
	struct subject subject = subject_of(TRAFFIC, name);

	if (!has_room(table, &subject))
		subject = subject_of(TRAFFIC, lg_span_text("others"));
	tally(table, &subject, bytes, 0);
}

static void add_delay(enum kind kind, const struct lg_mark *mark, int64_t since_us)
{
	struct subject subject = subject_of(kind, mark->peer);

	if (has_room(&delays, &subject))
		tally(&delays, &subject, 0, LG_MAX((double)mark->time_us - (double)since_us, 0));
}

/* Rates. An interval starts at one second, and doubles whenever the capture outgrows the table. */

struct interval {
	uint64_t frames, bytes;
};

static struct interval intervals[INTERVALS];
static size_t interval_count;
static unsigned doublings;
static int64_t first_interval; /* counted from the Unix epoch */

/* Moves the counts to a table that begins at `first`, with intervals doubled `more` times. */
static void rescale(int64_t first, unsigned more)
{
	struct interval moved[INTERVALS] = { 0 };

	for (size_t i = 0; i < interval_count; i++) {
		struct interval *to = &moved[((first_interval + (int64_t)i) >> more) - first];

		to->frames += intervals[i].frames;
		to->bytes += intervals[i].bytes;
	}
	memcpy(intervals, moved, sizeof intervals);
	first_interval = first;
	doublings += more;
}

static void add_to_rates(int64_t time_us, uint64_t bytes)
{
	int64_t index = LG_MAX(time_us, 0) / SECOND_US >> doublings;
	int64_t first = interval_count > 0 ? LG_MIN(first_interval, index) : index;
	int64_t last = LG_MAX(first_interval + (int64_t)interval_count - 1, index);
	unsigned more = 0;

	while ((last >> more) - (first >> more) >= INTERVALS)
		more++;
	if (more > 0 || first != first_interval)
		rescale(first >> more, more);
	interval_count = (size_t)((last >> more) - first_interval + 1);
	intervals[(index >> more) - first_interval].frames++;
	intervals[(index >> more) - first_interval].bytes += bytes;
}

static int64_t start_us(size_t interval)
{
	return ((first_interval + (int64_t)interval) << doublings) * SECOND_US;
}

static double per_second(uint64_t count)
{
	return (double)count / (double)(INT64_C(1) << doublings);
}

/* Taking frames */

/* It has no padding. */
struct question {
	uint8_t id[sizeof(uint64_t)];
	struct subject subject;
};

/* Times a question that was sent to the peer, up to the answer that came from it. */
static void time_answer(enum kind kind, uint64_t id, bool is_answer, const struct lg_mark *mark)
{
	static struct lg_lru open;
	struct question question = { .subject = subject_of(kind, mark->peer) };

	memcpy(question.id, &id, sizeof id);
	if (open.limit == 0)
		open = LG_LRU(struct question, int64_t, MAX_OPEN_QUESTIONS);
	const int64_t *asked_us = lg_lru_get(&open, &question);

	if (!is_answer && mark->direction == LG_SENT) {
		*(int64_t *)lg_lru_put(&open, &question) = mark->time_us;
	} else if (is_answer && mark->direction == LG_RECEIVED && asked_us != NULL) {
		add_delay(kind, mark, *asked_us);
		lg_lru_remove(&open, &question);
	}
}

static void time_frame(const struct decoded *seen)
{
	uint16_t type = seen->item.frame.type;

	if (type == LG_FRAME_PING) {
		struct lg_ping ping = lg_ping_decode(seen->item.frame.body);

		time_answer(PING, ping.id, ping.answer, seen->mark);
	} else if (type == LG_FRAME_BLOCK_REQUEST || type == LG_FRAME_BLOCK_BATCH) {
		time_answer(BLOCKS, seen->packet.request_id, type == LG_FRAME_BLOCK_BATCH,
			    seen->mark);
	} else if (is_relayed(seen) && seen->mark->direction == LG_RECEIVED) {
		/* Only a peer's first copy counts: the later ones are repeated on purpose. */
		if (!note_sighting(FOR_PEER, seen).is_copy)
			add_delay(RELAY, seen->mark, note_sighting(FOR_RELAY, seen).first_us);
	}
}

static void count_frame(const struct decoded *seen)
{
	uint64_t bytes = LG_FRAME_HEADER_SIZE + (uint64_t)seen->item.size;

	if (seen->mark != NULL && seen->item.frame.type != LG_FRAME_MARK)
		dropped += seen->mark->dropped;
	/* Marks and notes of links crossed no link. */
	if (lg_frame_spec(seen->item.frame.type).family == LG_FAMILY_MARK)
		return;
	audit_frame(seen);
	total.count++;
	total.bytes += bytes;
	add_traffic(&by_type, lg_span_text(seen->name), bytes);
	if (seen->mark != NULL) {
		add_traffic(&by_peer, seen->mark->peer, bytes);
		add_to_rates(seen->mark->time_us, bytes);
		time_frame(seen);
	}
}

/* Printing */

/* Traffic comes with the most frames first. */
static int compare_rows(const void *a, const void *b)
{
	const struct row *first = a, *second = b;

	if (first->subject.kind == TRAFFIC && first->count != second->count)
		return first->count < second->count ? 1 : -1;
	return memcmp(&first->subject, &second->subject, sizeof first->subject);
}

/* A copy of the table's rows, which lasts until the next call. */
static const struct row *sorted_rows(const struct lg_map *table)
{
	static struct row *rows;

	free(rows);
	rows = lg_alloc(table->count, sizeof *rows);
	for (size_t i = 0, cursor = 0; i < table->count; i++)
		rows[i] = *(const struct row *)lg_map_next(table, &cursor);
	qsort(rows, table->count, sizeof *rows, compare_rows);
	return rows;
}

static void put_json_traffic(struct lg_json *json, const char *name, const char *heading,
			     const struct lg_map *table)
{
	const struct row *rows = sorted_rows(table);

	lg_json_array(json, name);
	for (const struct row *row = rows; row < rows + table->count; row++) {
		lg_json_object(json, NULL);
		lg_json_text(json, heading, name_of(row));
		lg_json_uint(json, "frames", row->count);
		lg_json_uint(json, "bytes", row->bytes);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

static void put_json(struct lg_json *json)
{
	lg_json_object(json, NULL);
	lg_json_uint(json, "frames", total.count);
	lg_json_uint(json, "bytes", total.bytes);
	lg_json_uint(json, "dropped", dropped);
	put_json_traffic(json, "types", "type", &by_type);
	put_json_traffic(json, "peers", "peer", &by_peer);
	lg_json_int(json, "intervalSeconds", INT64_C(1) << doublings);
	lg_json_array(json, "rates");
	for (size_t i = 0; i < interval_count; i++) {
		lg_json_object(json, NULL);
		lg_json_int(json, "timeMicros", start_us(i));
		lg_json_uint(json, "frames", intervals[i].frames);
		lg_json_uint(json, "bytes", intervals[i].bytes);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);

	const struct row *rows = sorted_rows(&delays);

	lg_json_array(json, "delays");
	for (const struct row *row = rows; row < rows + delays.count; row++) {
		lg_json_object(json, NULL);
		lg_json_string(json, "kind", kind_names[row->subject.kind]);
		lg_json_text(json, "peer", name_of(row));
		lg_json_uint(json, "count", row->count);
		lg_json_uint(json, "meanMicros",
			     (uint64_t)LG_MIN(row->total_us / (double)row->count, 1e18));
		lg_json_uint(json, "maxMicros", (uint64_t)LG_MIN(row->max_us, 1e18));
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
	lg_json_object_end(json);
	lg_json_newline(json);
}

static void put_text_traffic(struct lg_buf *out, const char *heading, const struct lg_map *table)
{
	const struct row *rows = sorted_rows(table);

	lg_put_format(out, "%10s %14s  %s\n", "frames", "bytes", heading);
	for (const struct row *row = rows; row < rows + table->count; row++) {
		lg_put_format(out, "%10" PRIu64 " %14" PRIu64 "  ", row->count, row->bytes);
		lg_put_escaped(out, name_of(row));
		lg_put_u8(out, '\n');
	}
}

static void put_text(struct lg_buf *out)
{
	put_text_traffic(out, "type", &by_type);
	lg_put_format(out, "%10" PRIu64 " %14" PRIu64 "  in all\n", total.count, total.bytes);
	if (by_peer.count > 0) {
		lg_put_u8(out, '\n');
		put_text_traffic(out, "peer", &by_peer);
		lg_put_format(out, "\n%10s %14s  in the %" PRId64 " s from\n", "frames/s",
			      "bytes/s", INT64_C(1) << doublings);
	}
	for (size_t i = 0; i < interval_count; i++)
		lg_put_format(out, "%10.1f %14.0f  %s\n", per_second(intervals[i].frames),
			      per_second(intervals[i].bytes),
			      lg_date(start_us(i) / SECOND_US, 0).text);

	const struct row *rows = sorted_rows(&delays);

	if (delays.count > 0)
		lg_put_format(out, "\n%10s %14s %10s  delay\n", "count", "mean ms", "max ms");
	for (const struct row *row = rows; row < rows + delays.count; row++) {
		lg_put_format(out, "%10" PRIu64 " %14.3f %10.3f  ", row->count,
			      row->total_us / (double)row->count / 1000, row->max_us / 1000);
		lg_put_escaped(out, name_of(row));
		lg_put_format(out, " %s\n", kind_names[row->subject.kind]);
	}
	if (dropped > 0)
		lg_put_format(out, "\nframes dropped by the recorder: %" PRIu64 "\n", dropped);
}

static void print_counts(void)
{
	struct lg_buf *out = &cli_stdout()->buffer;
	size_t start = out->len;

	if (print_form == LG_DISPLAY_JSON)
		put_json(&(struct lg_json){ .out = out });
	else
		put_text(out);
	commit_with_names(start);
}

const struct printer count_frames = { count_frame, .finish = print_counts };
