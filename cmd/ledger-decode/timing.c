/* The part of --stats that needs the times of a capture: rates over time, and delays. */
#include "base/containers.h"
#include "base/memory.h"
#include "base/text.h"
#include "decode.h"
#include "os/date.h"
#include "wire/control.h"

#define INTERVALS 32
#define MAX_OPEN_QUESTIONS 4096
/* Peers past this many rows are not timed. */
#define MAX_DELAY_ROWS 4096
#define SECOND_US 1000000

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

/* Delays */

enum delay_kind { PING, BLOCKS, RELAY };

static const char *const kind_names[] = { "ping", "block-request", "relay" };

/* These two have no padding. */
struct subject {
	uint8_t kind, peer[LG_MARK_PEER_MAX];
};

struct question {
	uint64_t id;
	struct subject subject;
};

struct delay {
	struct subject subject;
	size_t peer_len;
	uint64_t count;
	double total_us, max_us;
};

static struct lg_map delays = { .key_size = sizeof(struct subject), sizeof(struct delay) };

static struct subject subject_of(enum delay_kind kind, const struct lg_mark *mark)
{
	struct subject subject = { .kind = (uint8_t)kind };

	memcpy(subject.peer, mark->peer.p, mark->peer.len);
	return subject;
}

static void add_delay(enum delay_kind kind, const struct lg_mark *mark, int64_t since_us)
{
	struct subject subject = subject_of(kind, mark);
	double us = LG_MAX((double)mark->time_us - (double)since_us, 0);

	if (delays.count >= MAX_DELAY_ROWS && lg_map_get(&delays, &subject) == NULL)
		return;
	struct delay *delay = lg_map_put(&delays, &subject);

	*delay = (struct delay){ subject, mark->peer.len, delay->count + 1, delay->total_us + us,
				 LG_MAX(delay->max_us, us) };
}

/* Times a question that was sent to the peer, up to the answer that came from it. */
static void time_answer(enum delay_kind kind, uint64_t id, bool is_answer,
			const struct lg_mark *mark)
{
	static struct lg_lru open;
	const struct question question = { id, subject_of(kind, mark) };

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

/* Only a peer's first copy counts: the later ones are repeated on purpose. */
static void time_relay(const struct decoded *seen)
{
	if (!note_sighting(FOR_PEER, seen).is_copy)
		add_delay(RELAY, seen->mark, note_sighting(FOR_RELAY, seen).first_us);
}

void timing_note(const struct decoded *seen)
{
	uint16_t type = seen->item.frame.type;

	add_to_rates(seen->mark->time_us, LG_FRAME_HEADER_SIZE + (uint64_t)seen->item.size);
	if (type == LG_FRAME_PING) {
		struct lg_ping ping = lg_ping_decode(seen->item.frame.body);

		time_answer(PING, ping.id, ping.answer, seen->mark);
	} else if (type == LG_FRAME_BLOCK_REQUEST || type == LG_FRAME_BLOCK_BATCH) {
		time_answer(BLOCKS, seen->packet.request_id, type == LG_FRAME_BLOCK_BATCH,
			    seen->mark);
	} else if (is_relayed(seen) && seen->mark->direction == LG_RECEIVED) {
		time_relay(seen);
	}
}

static int by_subject(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct subject));
}

void *sorted_rows(const struct lg_map *table, int (*compare)(const void *a, const void *b))
{
	uint8_t *rows = lg_alloc(table->count, table->value_size);

	for (size_t i = 0, cursor = 0; i < table->count; i++)
		memcpy(rows + i * table->value_size, lg_map_next(table, &cursor),
		       table->value_size);
	qsort(rows, table->count, table->value_size, compare);
	return rows;
}

void timing_put_json(struct lg_json *json)
{
	struct delay *rows = sorted_rows(&delays, by_subject);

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
	lg_json_array(json, "delays");
	for (const struct delay *row = rows; row < rows + delays.count; row++) {
		lg_json_object(json, NULL);
		lg_json_string(json, "kind", kind_names[row->subject.kind]);
		lg_json_text(json, "peer", (struct lg_span){ row->subject.peer, row->peer_len });
		lg_json_uint(json, "count", row->count);
		lg_json_uint(json, "meanMicros",
			     (uint64_t)LG_MIN(row->total_us / (double)row->count, 1e18));
		lg_json_uint(json, "maxMicros", (uint64_t)LG_MIN(row->max_us, 1e18));
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
	free(rows);
}

void timing_put_text(struct lg_buf *out)
{
	struct delay *rows = sorted_rows(&delays, by_subject);

	if (interval_count > 0)
		lg_put_format(out, "\n%10s %14s  in the %" PRId64 " s from\n", "frames/s",
			      "bytes/s", INT64_C(1) << doublings);
	for (size_t i = 0; i < interval_count; i++)
		lg_put_format(out, "%10.1f %14.0f  %s\n", per_second(intervals[i].frames),
			      per_second(intervals[i].bytes),
			      lg_date(start_us(i) / SECOND_US, 0).text);
	if (delays.count > 0)
		lg_put_format(out, "\n%10s %14s %10s  delay\n", "count", "mean ms", "max ms");
	for (const struct delay *row = rows; row < rows + delays.count; row++) {
		lg_put_format(out, "%10" PRIu64 " %14.3f %10.3f  ", row->count,
			      row->total_us / (double)row->count / 1000, row->max_us / 1000);
		lg_put_escaped(out, (struct lg_span){ row->subject.peer, row->peer_len });
		lg_put_format(out, " %s\n", kind_names[row->subject.kind]);
	}
	free(rows);
}
