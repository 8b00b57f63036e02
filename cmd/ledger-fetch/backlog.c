#include "backlog.h"

#include "base/list.h"
#include "base/memory.h"
#include "os/input.h"
#include "threads.h"

#define FULL_BYTES (4 * LG_MIB)

/* A mark and its frame. */
struct entry {
	struct lg_list_node node;
	struct lg_buf bytes;
	FILE *spool; /* the rest of them, or NULL */
};

static struct lg_list waiting;
static size_t waiting_bytes;
static bool is_writing;
static void (*on_written)(const struct lg_error *error);

/* The main thread's while is_writing. */
static struct lg_output *output;
static struct lg_list being_written;
static struct lg_error failure;

static bool copy_spool(FILE *spool)
{
	rewind(spool);
	while (!feof(spool)) {
		if (!lg_output_spill(output, &failure))
			return false;
		uint8_t *piece = lg_buf_extend(&output->buffer, LG_INPUT_PIECE_SIZE);

		output->buffer.len -=
			LG_INPUT_PIECE_SIZE - fread(piece, 1, LG_INPUT_PIECE_SIZE, spool);
		if (ferror(spool)) {
			lg_output_abandon(output);
			return lg_fail(&failure, LG_EIO, "a temporary file cannot be read back");
		}
	}
	return true;
}

static bool write_entry(const struct entry *entry)
{
	lg_put_span(&output->buffer, lg_buf_span(&entry->bytes));
	return (entry->spool == NULL || copy_spool(entry->spool)) &&
	       lg_output_commit(output, &failure) &&
	       (entry->node.next != NULL || lg_output_flush(output, &failure));
}

static void write_entries(void)
{
	bool is_well = failure.code == LG_OK;

	LG_LIST_FOR_EACH (struct entry, entry, &being_written, node) {
		is_well = is_well && write_entry(entry);
		if (entry->spool != NULL)
			fclose(entry->spool);
		lg_buf_free(&entry->bytes);
		free(entry);
	}
}

static void write_more(void);

static void on_job_done(void)
{
	struct lg_error outcome = failure;

	is_writing = false;
	write_more();
	on_written(outcome.code == LG_OK ? NULL : &outcome);
}

static void write_more(void)
{
	if (is_writing || waiting.count == 0)
		return;
	is_writing = true;
	being_written = waiting;
	waiting = (struct lg_list){ 0 };
	waiting_bytes = 0;
	threads_hand_over(write_entries, on_job_done);
}

void backlog_start(struct lg_output *to, void (*written)(const struct lg_error *error))
{
	output = to;
	on_written = written;
}

void backlog_add(const struct lg_mark *mark, struct recording *recording)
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

bool backlog_is_full(void)
{
	return waiting_bytes >= FULL_BYTES;
}

bool backlog_is_empty(void)
{
	return !is_writing;
}
