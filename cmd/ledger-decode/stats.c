/* --stats: counts frames and bytes by type and by peer, and prints the tables at the end. */
#include "base/containers.h"
#include "base/memory.h"
#include "base/text.h"
#include "decode.h"

/* Peers past this many share one row. */
#define MAX_ROWS 4096

struct name {
	uint8_t len, text[LG_MARK_PEER_MAX];
};

struct row {
	struct name name;
	uint64_t frames, bytes;
};

static struct lg_map by_type = { .key_size = sizeof(struct name), sizeof(struct row) };
static struct lg_map by_peer = { .key_size = sizeof(struct name), sizeof(struct row) };
static struct row total;
static uint64_t dropped;

static void add(struct lg_map *table, struct lg_span text, uint64_t bytes)
{
	struct name name = { .len = (uint8_t)text.len };

	memcpy(name.text, text.p, text.len);
	if (table->count >= MAX_ROWS && lg_map_get(table, &name) == NULL)
		name = (struct name){ sizeof "others" - 1, "others" };
	struct row *row = lg_map_put(table, &name);

	*row = (struct row){ name, row->frames + 1, row->bytes + bytes };
}

static void count_frame(const struct decoded *seen)
{
	uint64_t bytes = LG_FRAME_HEADER_SIZE + (uint64_t)seen->item.size;

	if (seen->mark != NULL && seen->item.frame.type != LG_FRAME_MARK)
		dropped += seen->mark->dropped;
	/* Marks and notes of links crossed no link. */
	if (lg_frame_spec(seen->item.frame.type).family == LG_FAMILY_MARK)
		return;
	audit_frame(&seen->packet);
	total.frames++;
	total.bytes += bytes;
	add(&by_type, lg_span_text(seen->name), bytes);
	if (seen->mark != NULL) {
		add(&by_peer, seen->mark->peer, bytes);
		timing_note(seen);
	}
}

static int by_frames(const void *a, const void *b)
{
	const struct row *first = a, *second = b;

	if (first->frames != second->frames)
		return first->frames < second->frames ? 1 : -1;
	return memcmp(first->name.text, second->name.text, sizeof first->name.text);
}

static void put_row(struct lg_json *json, const char *heading, const struct row *row)
{
	struct lg_span name = { row->name.text, row->name.len };

	if (print_form == LG_DISPLAY_JSON) {
		lg_json_object(json, NULL);
		lg_json_text(json, heading, name);
		lg_json_uint(json, "frames", row->frames);
		lg_json_uint(json, "bytes", row->bytes);
		lg_json_object_end(json);
	} else {
		lg_put_format(json->out, "%10" PRIu64 " %14" PRIu64 "  ", row->frames, row->bytes);
		lg_put_escaped(json->out, name);
		lg_put_u8(json->out, '\n');
	}
}

static void put_table(struct lg_json *json, const char *heading, const struct lg_map *table)
{
	struct row *rows = sorted_rows(table, by_frames);

	if (print_form != LG_DISPLAY_JSON)
		lg_put_format(json->out, "%10s %14s  %s\n", "frames", "bytes", heading);
	for (size_t i = 0; i < table->count; i++)
		put_row(json, heading, &rows[i]);
	free(rows);
}

static void put_json(struct lg_json *json)
{
	lg_json_object(json, NULL);
	lg_json_uint(json, "frames", total.frames);
	lg_json_uint(json, "bytes", total.bytes);
	lg_json_uint(json, "dropped", dropped);
	lg_json_array(json, "types");
	put_table(json, "type", &by_type);
	lg_json_array_end(json);
	lg_json_array(json, "peers");
	put_table(json, "peer", &by_peer);
	lg_json_array_end(json);
	timing_put_json(json);
	lg_json_object_end(json);
	lg_json_newline(json);
}

static void put_text(struct lg_json *json)
{
	total.name = (struct name){ sizeof "in all" - 1, "in all" };
	put_table(json, "type", &by_type);
	put_row(json, NULL, &total);
	if (by_peer.count > 0) {
		lg_put_u8(json->out, '\n');
		put_table(json, "peer", &by_peer);
	}
	timing_put_text(json->out);
	if (dropped > 0)
		lg_put_format(json->out, "\nframes dropped by the recorder: %" PRIu64 "\n",
			      dropped);
}

static void print_counts(void)
{
	size_t start = cli_stdout()->buffer.len;

	(print_form == LG_DISPLAY_JSON ? put_json : put_text)(
		&(struct lg_json){ .out = &cli_stdout()->buffer });
	names_apply(start, print_form == LG_DISPLAY_JSON);
	cli_commit();
}

const struct printer count_frames = { count_frame, .finish = print_counts };
