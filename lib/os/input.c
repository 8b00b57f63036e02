#include "os/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/disk.h"
#include "store/block_reader.h"
#include "wire/cutter.h"
#include "wire/packet.h"
#include "wire/record.h"

#define READ_SIZE (256 * LG_KIB)

enum format { UNKNOWN_FORMAT, FRAMES, BLOCK_LOG };

struct lg_input {
	int fd;
	char *name;
	bool owns_fd, is_file, follows, ended;
	uint64_t size;
	void (*before_wait)(void *context);
	void *context;

	enum format format;
	char *log_directory; /* where open.group would lie, if the input is named blocks.log */
	struct lg_buf buffer;
	uint64_t buffer_offset; /* of the buffer's first byte in the input */
	size_t used;		/* how much of the buffer has been handed out */
	uint64_t offset;	/* of the present frame or record */

	struct lg_cutter cutter;
	bool between_pieces;
	struct lg_buf batch; /* the frame made of a log's record */
};

struct lg_input *lg_input_of(int fd, const char *name)
{
	struct lg_input *input = LG_NEW(struct lg_input);
	struct stat status;

	input->fd = fd;
	input->cutter.caller_buffers = true;
	input->name = lg_strdup(name);
	input->is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	input->size = input->is_file ? (uint64_t)status.st_size : 0;
	return input;
}

struct lg_input *lg_input_open(const char *path, struct lg_error *error)
{
	if (strcmp(path, "-") == 0)
		return lg_input_of(STDIN_FILENO, "standard input");
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0) {
		lg_error_of_open(error, path);
		return NULL;
	}
	struct lg_input *input = lg_input_of(fd, path);
	const char *slash = strrchr(path, '/');

	input->owns_fd = true;
	if (strcmp(slash != NULL ? slash + 1 : path, LG_BLOCKS_FILE) == 0)
		input->log_directory = slash != NULL ? lg_format("%.*s", (int)(slash - path), path)
						     : lg_strdup(".");
	return input;
}

void lg_input_free(struct lg_input *input)
{
	if (input == NULL)
		return;
	if (input->owns_fd)
		close(input->fd);
	lg_buf_free(&input->buffer);
	lg_buf_free(&input->batch);
	free(input->log_directory);
	free(input->name);
	free(input);
}

void lg_input_before_wait(struct lg_input *input, void (*hook)(void *context), void *context)
{
	input->before_wait = hook;
	input->context = context;
}

void lg_input_follow(struct lg_input *input, bool follows)
{
	input->follows = follows;
}

struct lg_span lg_input_unread(const struct lg_input *input)
{
	return lg_span_after(lg_buf_span(&input->buffer), input->used);
}

static bool is_readable(const struct lg_input *input, int timeout_ms)
{
	struct pollfd readable = { .fd = input->fd, .events = POLLIN };

	return input->is_file || poll(&readable, 1, timeout_ms) > 0;
}

static void wait_for_more(struct lg_input *input)
{
	if (input->before_wait != NULL)
		input->before_wait(input->context);
	is_readable(input, -1);
}

/* Gives LG_INPUT_ITEM if it has read some bytes or found the end of the input. */
static enum lg_input_result read_more(struct lg_input *input, struct lg_error *error)
{
	if (!is_readable(input, 0))
		return LG_INPUT_AGAIN;
	lg_buf_drop(&input->buffer, input->used);
	input->buffer_offset += input->used;
	input->used = 0;

	ssize_t got = read(input->fd, lg_buf_extend(&input->buffer, READ_SIZE), READ_SIZE);

	input->buffer.len -= READ_SIZE - (size_t)LG_MAX(got, 0);
	if (got < 0 ? errno == EAGAIN || errno == EINTR : got == 0 && input->follows)
		return LG_INPUT_AGAIN;
	input->ended = got <= 0;
	if (got >= 0)
		return LG_INPUT_ITEM;
	lg_error_set(error, LG_EIO, "cannot read: %s", strerror(errno));
	return LG_INPUT_FAILED;
}

static enum lg_input_result refuse_header(const struct lg_input *input, enum lg_rule rule,
					  struct lg_error *error)
{
	struct lg_frame_header header = input->cutter.header;

	if (rule == LG_RULE_FRAME_SIZE)
		lg_error_set(error, LG_EINVALID,
			     "%s: a frame of type %u (%s) cannot have a body of %" PRIu32 " bytes",
			     lg_rule_name(rule), header.type, lg_frame_spec(header.type).name,
			     header.size);
	else
		lg_error_set(error, LG_EINVALID, "%s: no frame begins here; %s", lg_rule_name(rule),
			     input->offset == 0 ? "the input must be frames or a block log"
						: "ledger-decode --resync skips damage");
	return LG_INPUT_FAILED;
}

/* So that a stray byte or two at the end is called damage, and not a frame that was cut. */
static bool may_begin_frame(struct lg_span bytes)
{
	return (bytes.len < 1 || bytes.p[0] == LG_FRAME_MAGIC >> 8) &&
	       (bytes.len < 2 || bytes.p[1] == (LG_FRAME_MAGIC & 0xff));
}

static enum lg_input_result cut_short(const struct lg_input *input, struct lg_error *error)
{
	lg_error_set(error, LG_ECUT, "input ends inside a %s",
		     input->format == BLOCK_LOG
			     ? "record of the block log: an unfinished write, and no damage"
			     : "frame");
	return LG_INPUT_FAILED;
}

/* `bytes` is a whole frame, or the next piece of one. */
static struct lg_input_item item_of(const struct lg_input *input, struct lg_frame_header header,
				    struct lg_span bytes, bool last)
{
	bool first = !input->between_pieces;

	return (struct lg_input_item){
		.frame = { header.type, lg_span_after(bytes, first ? LG_FRAME_HEADER_SIZE : 0) },
		.bytes = bytes,
		.offset = input->offset,
		.size = header.size,
		.first = first,
		.last = last,
	};
}

static bool comes_in_pieces(struct lg_frame_header header)
{
	return header.size > LG_INPUT_PIECE_SIZE && header.type != LG_FRAME_PUBLISH_SPORK &&
	       lg_frame_spec(header.type).family == LG_FAMILY_OPAQUE;
}

static bool file_lacks(const struct lg_input *input, uint64_t len)
{
	struct stat status;

	return input->is_file && !input->follows && fstat(input->fd, &status) == 0 &&
	       len > lg_input_unread(input).len +
			       (uint64_t)(status.st_size - lseek(input->fd, 0, SEEK_CUR));
}

/* The take functions work on what is buffered, and give LG_INPUT_AGAIN if that is too little. */
static enum lg_input_result take_frame(struct lg_input *input, struct lg_input_item *item,
				       struct lg_error *error)
{
	struct lg_cutter *cutter = &input->cutter;
	struct lg_span rest = lg_input_unread(input), bytes;

	if (!input->between_pieces && !may_begin_frame(rest))
		return refuse_header(input, LG_RULE_FRAME_MAGIC, error);
	enum lg_cutter_step step = lg_cutter_next(cutter, &rest, &bytes);

	if (step == LG_CUTTER_HEAD && comes_in_pieces(cutter->header)) {
		/* A file's size is known, so no piece of a frame that is cut need be handed out. */
		if (file_lacks(input, LG_FRAME_HEADER_SIZE + (uint64_t)cutter->header.size))
			return cut_short(input, error);
		lg_cutter_in_pieces(cutter, LG_INPUT_PIECE_SIZE);
	}
	if (step == LG_CUTTER_HEAD)
		step = lg_cutter_next(cutter, &rest, &bytes);
	if (step == LG_CUTTER_MORE)
		return LG_INPUT_AGAIN;
	if (step == LG_CUTTER_BROKEN)
		return refuse_header(input, cutter->fault, error);
	*item = item_of(input, cutter->header, bytes, step == LG_CUTTER_FRAME);
	input->used += bytes.len;
	input->between_pieces = !item->last;
	return LG_INPUT_ITEM;
}

static enum lg_input_result refuse_record(const struct lg_input *input,
					  enum lg_record_verdict verdict,
					  const struct lg_record *record, struct lg_error *error)
{
	struct lg_directory directory = { lg_os_disk(), .path = input->log_directory };
	struct lg_group tail = { input->offset,
				 LG_MAX(input->size, input->buffer_offset + input->buffer.len) };
	bool is_torn = false;

	if (verdict == LG_RECORD_BROKEN && directory.path != NULL &&
	    !lg_group_covers(&directory, tail, &is_torn, error))
		return LG_INPUT_FAILED;
	if (is_torn)
		return cut_short(input, error);
	lg_error_set(error, LG_EINVALID, "this record of the block log is damaged: %s",
		     record->fault);
	return LG_INPUT_FAILED;
}

static enum lg_input_result take_record(struct lg_input *input, struct lg_input_item *item,
					struct lg_error *error)
{
	struct lg_record record;
	enum lg_record_verdict verdict = lg_record_judge(lg_input_unread(input), &record);

	if (verdict == LG_RECORD_UNFINISHED)
		return LG_INPUT_AGAIN;
	if (verdict != LG_RECORD_GOOD)
		return refuse_record(input, verdict, &record, error);
	input->used += record.size;
	input->batch.len = 0;
	lg_batch_frame_add(&input->batch, lg_batch_frame_begin(&input->batch, 0), record.block);
	struct lg_frame_header header = { LG_FRAME_BLOCK_BATCH,
					  (uint32_t)(input->batch.len - LG_FRAME_HEADER_SIZE) };

	*item = item_of(input, header, lg_buf_span(&input->batch), true);
	return LG_INPUT_ITEM;
}

/* A record's length is below 2^24, so its first byte is zero, where a frame's never is. */
static enum format format_of(const struct lg_input *input)
{
	struct lg_span bytes = lg_input_unread(input);
	struct lg_record record;

	/* A file that is named as a log is one, even with a hole or damage at its very start. */
	if (bytes.p[0] != 0)
		return input->log_directory == NULL || may_begin_frame(bytes) ? FRAMES : BLOCK_LOG;
	if (bytes.len < LG_RECORD_HEADER_SIZE)
		return input->ended ? BLOCK_LOG : UNKNOWN_FORMAT;
	bytes.len = LG_RECORD_HEADER_SIZE;
	bool begins_record =
		lg_record_judge(bytes, &record) == LG_RECORD_UNFINISHED && record.size > 0;

	return begins_record || input->log_directory != NULL ? BLOCK_LOG : FRAMES;
}

static enum lg_input_result take(struct lg_input *input, struct lg_input_item *item,
				 struct lg_error *error)
{
	if (input->between_pieces)
		return take_frame(input, item, error);
	input->offset = input->buffer_offset + input->used;
	if (lg_input_unread(input).len == 0)
		return input->ended ? LG_INPUT_END : LG_INPUT_AGAIN;
	if (input->format == UNKNOWN_FORMAT)
		input->format = format_of(input);
	if (input->format == UNKNOWN_FORMAT)
		return LG_INPUT_AGAIN;
	return (input->format == FRAMES ? take_frame : take_record)(input, item, error);
}

enum lg_input_result lg_input_try(struct lg_input *input, struct lg_input_item *item,
				  struct lg_error *error)
{
	enum lg_input_result result;

	while ((result = take(input, item, error)) == LG_INPUT_AGAIN) {
		result = input->ended ? cut_short(input, error) : read_more(input, error);
		if (result != LG_INPUT_ITEM)
			break;
	}
	if (result == LG_INPUT_FAILED)
		lg_input_locate(input, error);
	return result;
}

enum lg_input_result lg_input_next(struct lg_input *input, struct lg_input_item *item,
				   struct lg_error *error)
{
	enum lg_input_result result;

	while ((result = lg_input_try(input, item, error)) == LG_INPUT_AGAIN)
		wait_for_more(input);
	return result;
}

bool lg_input_fill(struct lg_input *input, size_t len, struct lg_error *error)
{
	enum lg_input_result result = LG_INPUT_ITEM;

	while (lg_input_unread(input).len < len && !input->ended)
		if ((result = read_more(input, error)) == LG_INPUT_AGAIN)
			wait_for_more(input);
	return result != LG_INPUT_FAILED;
}

void lg_input_skip(struct lg_input *input, size_t len)
{
	input->used += len;
}

/* Waits until `len` bytes are buffered. False if the input ends first. */
static bool wait_for_bytes(struct lg_input *input, size_t len)
{
	struct lg_error error;

	return lg_input_fill(input, len, &error) && lg_input_unread(input).len >= len;
}

static bool good_frame_is_next(struct lg_input *input, lg_frame_judge *is_good)
{
	struct lg_frame_header header;

	if (!may_begin_frame(lg_input_unread(input)) ||
	    !wait_for_bytes(input, LG_FRAME_HEADER_SIZE) ||
	    lg_frame_header_decode(lg_input_unread(input).p, &header) != LG_VALID ||
	    comes_in_pieces(header))
		return false;
	size_t len = LG_FRAME_HEADER_SIZE + (size_t)header.size;

	if (!wait_for_bytes(input, len))
		return false;
	struct lg_frame frame = lg_frame_of((struct lg_span){ lg_input_unread(input).p, len });

	return is_good(&frame);
}

static bool good_record_is_next(struct lg_input *input)
{
	struct lg_record record;

	return wait_for_bytes(input, LG_RECORD_HEADER_SIZE) &&
	       lg_record_judge((struct lg_span){ lg_input_unread(input).p, LG_RECORD_HEADER_SIZE },
			       &record) == LG_RECORD_UNFINISHED &&
	       record.size > 0 && wait_for_bytes(input, record.size) &&
	       lg_record_judge(lg_input_unread(input), &record) == LG_RECORD_GOOD;
}

uint64_t lg_input_resync(struct lg_input *input, lg_frame_judge *is_good)
{
	input->cutter = (struct lg_cutter){ .caller_buffers = true };
	input->between_pieces = false;
	if (input->offset >= input->buffer_offset)
		input->used = (size_t)(input->offset - input->buffer_offset) + 1;
	while (wait_for_bytes(input, 1) &&
	       !(input->format == BLOCK_LOG ? good_record_is_next(input)
					    : good_frame_is_next(input, is_good)))
		input->used++;
	return input->buffer_offset + input->used;
}

void lg_input_locate(const struct lg_input *input, struct lg_error *error)
{
	lg_error_locate(error, "%s: byte %" PRIu64, input->name, input->offset);
}

int lg_input_fd(const struct lg_input *input)
{
	return input->fd;
}

const char *lg_input_name(const struct lg_input *input)
{
	return input->name;
}

uint64_t lg_input_offset(const struct lg_input *input)
{
	return input->offset;
}

bool lg_input_is_file(const struct lg_input *input)
{
	return input->is_file;
}

uint64_t lg_input_size(const struct lg_input *input)
{
	return input->size;
}
