/*
 * The history is a ring with one record for each recent number. A number above all others extends
 * it and evicts the oldest records, whose losses are then reported. Any other is looked up in it.
 */
#include "arbiter/arbiter.h"

#include <string.h>

#include "base/memory.h"

#define LINES_PER_WORD 64

/* A number and the set of lines that delivered it. With no line it is an open gap. */
struct record {
	uint64_t number;
	uint64_t lines[];
};

/*
 * Records are named by their place, which counts every record made since the last reset. The ring
 * has room for a whole jump beyond `depth`, so those that an offer evicts can still be read.
 */
struct lg_arbiter {
	struct lg_arbiter_options options;
	lg_arbiter_listener *listener;
	void *context;

	uint64_t *ring;
	uint64_t ring_mask;
	uint64_t set_words;
	uint64_t oldest, end; /* the history, as places; `end` is one past the newest */
	uint64_t top;	      /* the newest record's number */
	uint64_t *positions;  /* the place that each line has reached */
};

const char *lg_arbiter_report_name(enum lg_arbiter_report report)
{
	static const char *const names[LG_ARBITER_REPORT_KINDS] = {
		[LG_ARBITER_FIRST_OUT_OF_SEQUENCE] = "first_out_of_sequence",
		[LG_ARBITER_DUPLICATE_ON_LINE] = "duplicate_on_line",
		[LG_ARBITER_GAP] = "gap",
		[LG_ARBITER_GAP_FILL] = "gap_fill",
		[LG_ARBITER_OVERRUN] = "overrun",
		[LG_ARBITER_UNRECOVERABLE_GAP] = "unrecoverable_gap",
		[LG_ARBITER_UNRECOVERABLE_LINE_GAP] = "unrecoverable_line_gap",
	};

	return names[report];
}

static uint64_t words_for(uint64_t lines)
{
	return (lines - 1) / LINES_PER_WORD + 1;
}

static bool check_options(const struct lg_arbiter_options *options, struct lg_error *error)
{
	if (options->lines < 1 || options->lines > LG_ARBITER_MAX_LINES)
		return lg_fail(error, LG_ECONFIG, "there must be 1 to %d lines",
			       LG_ARBITER_MAX_LINES);

	uint64_t deepest = LG_ARBITER_MAX_DEPTH / words_for(options->lines);

	if (options->depth < 2 || options->depth > deepest)
		return lg_fail(error, LG_ECONFIG, "the depth must be from 2 to %" PRIu64, deepest);
	if (options->max_gap < 1 || options->max_gap >= options->depth)
		return lg_fail(error, LG_ECONFIG,
			       "the largest gap must be from 1 to %" PRIu64
			       ", which is one less than the depth",
			       options->depth - 1);
	return true;
}

struct lg_arbiter *lg_arbiter_new(const struct lg_arbiter_options *options,
				  lg_arbiter_listener *listener, void *context,
				  struct lg_error *error)
{
	if (!check_options(options, error))
		return NULL;

	struct lg_arbiter *arbiter = LG_NEW(struct lg_arbiter);
	uint64_t slots = 1;

	while (slots <= options->depth + options->max_gap)
		slots *= 2;
	*arbiter = (struct lg_arbiter){
		.options = *options,
		.listener = listener,
		.context = context,
		.ring = lg_alloc(slots * (1 + words_for(options->lines)), sizeof(uint64_t)),
		.ring_mask = slots - 1,
		.set_words = words_for(options->lines),
		.positions = lg_alloc(options->lines, sizeof(uint64_t)),
	};
	return arbiter;
}

void lg_arbiter_free(struct lg_arbiter *arbiter)
{
	if (arbiter == NULL)
		return;
	free(arbiter->ring);
	free(arbiter->positions);
	free(arbiter);
}

void lg_arbiter_reset(struct lg_arbiter *arbiter)
{
	arbiter->oldest = 0;
	arbiter->end = 0;
	memset(arbiter->positions, 0, arbiter->options.lines * sizeof *arbiter->positions);
}

static void report_to_listener(const struct lg_arbiter *arbiter, enum lg_arbiter_report report,
			       uint64_t first, uint64_t second)
{
	arbiter->listener(arbiter->context, report, first, second);
}

static struct record *record_at(const struct lg_arbiter *arbiter, uint64_t place)
{
	return (struct record *)&arbiter
		->ring[(place & arbiter->ring_mask) * (1 + arbiter->set_words)];
}

static bool has_line(const struct record *record, uint64_t line)
{
	return record->lines[line / LINES_PER_WORD] >> line % LINES_PER_WORD & 1;
}

static void add_line(struct record *record, uint64_t line)
{
	record->lines[line / LINES_PER_WORD] |= UINT64_C(1) << line % LINES_PER_WORD;
}

static bool is_open_gap(const struct lg_arbiter *arbiter, const struct record *record)
{
	for (uint64_t word = 0; word < arbiter->set_words; word++)
		if (record->lines[word] != 0)
			return false;
	return true;
}

/* The place of the oldest record whose number is at least `number`, which is at most the top. */
static uint64_t find(const struct lg_arbiter *arbiter, uint64_t number)
{
	uint64_t high = arbiter->end - 1;
	uint64_t low = high - LG_MIN(arbiter->top - number, high - arbiter->oldest);

	/* Counting back from the top is exact unless numbers were given up in between. */
	if (record_at(arbiter, low)->number >= number)
		return low;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (record_at(arbiter, middle)->number < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static enum lg_arbiter_verdict offer_old(struct lg_arbiter *arbiter, uint64_t line, uint64_t number)
{
	uint64_t place = find(arbiter, number);
	struct record *record = record_at(arbiter, place);

	if (record->number != number)
		return LG_ARBITER_REJECTED;
	if (has_line(record, line)) {
		report_to_listener(arbiter, LG_ARBITER_DUPLICATE_ON_LINE, line, number);
		return LG_ARBITER_REJECTED;
	}

	bool fills_gap = is_open_gap(arbiter, record);

	add_line(record, line);
	arbiter->positions[line] = LG_MAX(arbiter->positions[line], place);
	if (!fills_gap)
		return LG_ARBITER_REJECTED;
	report_to_listener(arbiter, LG_ARBITER_GAP_FILL, number, 1);
	return LG_ARBITER_ACCEPTED;
}

static struct record *append(struct lg_arbiter *arbiter, uint64_t number)
{
	struct record *record = record_at(arbiter, arbiter->end++);

	record->number = number;
	record->lines[0] = 0;
	for (uint64_t word = 1; word < arbiter->set_words; word++)
		record->lines[word] = 0;
	return record;
}

static void open_gap(struct lg_arbiter *arbiter, uint64_t expected, uint64_t number)
{
	uint64_t kept = LG_MIN(number - expected, arbiter->options.max_gap);
	uint64_t start = number - kept;

	if (start > expected)
		report_to_listener(arbiter, LG_ARBITER_UNRECOVERABLE_GAP, expected,
				   start - expected);
	report_to_listener(arbiter, LG_ARBITER_GAP, start, kept);
	for (uint64_t missing = start; missing < number; missing++)
		append(arbiter, missing);
}

static void report_losses(const struct lg_arbiter *arbiter, const struct record *record)
{
	if (is_open_gap(arbiter, record)) {
		report_to_listener(arbiter, LG_ARBITER_UNRECOVERABLE_GAP, record->number, 1);
		return;
	}
	for (uint64_t line = 0; line < arbiter->options.lines; line++)
		if (!has_line(record, line))
			report_to_listener(arbiter, LG_ARBITER_UNRECOVERABLE_LINE_GAP, line,
					   record->number);
}

static void evict(struct lg_arbiter *arbiter, uint64_t leader, bool jumped)
{
	uint64_t kept = arbiter->end - arbiter->options.depth;

	for (uint64_t line = 0; line < arbiter->options.lines; line++) {
		if (arbiter->positions[line] < kept) {
			report_to_listener(arbiter, LG_ARBITER_OVERRUN, line, leader);
			arbiter->positions[line] = jumped ? arbiter->end - 1 : kept;
		}
	}
	for (uint64_t place = arbiter->oldest; place < kept; place++)
		report_losses(arbiter, record_at(arbiter, place));
	arbiter->oldest = kept;
}

enum lg_arbiter_verdict lg_arbiter_offer(struct lg_arbiter *arbiter, uint64_t line, uint64_t number)
{
	bool is_empty = arbiter->end == 0;

	if (line >= arbiter->options.lines)
		return LG_ARBITER_NO_SUCH_LINE;
	if (!is_empty && number <= arbiter->top)
		return offer_old(arbiter, line, number);

	uint64_t expected = is_empty ? arbiter->options.first : arbiter->top + 1;

	if (number < expected) {
		report_to_listener(arbiter, LG_ARBITER_FIRST_OUT_OF_SEQUENCE, line, number);
		return LG_ARBITER_REJECTED;
	}
	if (number > expected)
		open_gap(arbiter, expected, number);
	arbiter->positions[line] = arbiter->end;
	arbiter->top = number;
	add_line(append(arbiter, number), line);
	if (arbiter->end - arbiter->oldest > arbiter->options.depth)
		evict(arbiter, line, number > expected);
	return LG_ARBITER_ACCEPTED;
}
