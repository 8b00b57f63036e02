/*
 * Frames from a file or descriptor. A block log is recognised by its first record, and reads as one
 * block-batch frame for each block; an unfinished write at its end counts as a cut. Only headers
 * are judged here, not bodies.
 */
#pragma once

#include "wire/frame.h"

/* A longer body of LG_FAMILY_OPAQUE, other than a spork, comes in pieces of at most this size. */
#define LG_INPUT_PIECE_SIZE LG_MIB

struct lg_input;

/* A frame, or a piece of one. It is valid until the next call on its input. */
struct lg_input_item {
	struct lg_frame frame; /* of a piece, the body is that part alone */
	struct lg_span bytes;  /* what to write to copy the item: with the header, if it is first */
	uint64_t offset;       /* of the frame or record in the input */
	uint32_t size;	       /* of the whole body */
	bool first, last;      /* both, unless it is a piece */
};

enum lg_input_result {
	LG_INPUT_ITEM,
	LG_INPUT_AGAIN, /* only from lg_input_try: wait until the descriptor is readable */
	LG_INPUT_END,
	LG_INPUT_FAILED, /* LG_ECUT, LG_EINVALID or LG_EIO, with name and byte offset */
};

/* "-" is standard input. NULL on failure. A FIFO is opened without waiting for its writer. */
struct lg_input *lg_input_open(const char *path, struct lg_error *error);
/* Borrows the descriptor, and copies the name. */
struct lg_input *lg_input_of(int fd, const char *name);
/* Takes NULL too. */
void lg_input_free(struct lg_input *input);

/* Called before lg_input_next would wait, which is the time to flush output. */
void lg_input_before_wait(struct lg_input *input, void (*hook)(void *context), void *context);

/*
 * While it is set, the end of a regular file is no end: more is awaited, and the hook above must
 * then do the waiting.
 */
void lg_input_follow(struct lg_input *input, bool follows);

/* Waits for the next item. */
enum lg_input_result lg_input_next(struct lg_input *input, struct lg_input_item *item,
				   struct lg_error *error);
/* Never waits. Call it until LG_INPUT_AGAIN before polling, as items may be buffered. */
enum lg_input_result lg_input_try(struct lg_input *input, struct lg_input_item *item,
				  struct lg_error *error);

typedef bool lg_frame_judge(const struct lg_frame *frame);

/*
 * After a failure, or an item whose body proved bad: drops bytes from the start of that frame up to
 * the next one that `is_good` accepts, or to the end. Returns the offset at which reading goes on.
 */
uint64_t lg_input_resync(struct lg_input *input, lg_frame_judge *is_good);

/* Puts "NAME: byte OFFSET: " before the error, for the last item. */
void lg_input_locate(const struct lg_input *input, struct lg_error *error);

/* What has been read but not handed out: after a failure, it begins with the bad bytes. */
struct lg_span lg_input_unread(const struct lg_input *input);
/* For what is not frames: waits until that has `len` bytes or the input has ended, or LG_EIO. */
LG_MUST_USE bool lg_input_fill(struct lg_input *input, size_t len, struct lg_error *error);
/* Hands out its first `len` bytes, which stay in place until the next fill. */
void lg_input_skip(struct lg_input *input, size_t len);

int lg_input_fd(const struct lg_input *input);
const char *lg_input_name(const struct lg_input *input);
/* Where the last item, or the frame that failed, begins. */
uint64_t lg_input_offset(const struct lg_input *input);
/* Whether it is a regular file, which never makes a reader wait. */
bool lg_input_is_file(const struct lg_input *input);
/* The size of a regular file when it was opened, otherwise 0. */
uint64_t lg_input_size(const struct lg_input *input);
