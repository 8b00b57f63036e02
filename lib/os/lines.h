/* Lines that end in LF, CRLF or CR, each handed out in parts so that none need be held. */
#pragma once

#include "os/input.h"

/* Start one as { input, .max_length = N }. It borrows the input; take no frame from that. */
struct lg_lines {
	struct lg_input *input;
	size_t max_length;

	/* The rest is private. */
	size_t length;
	uint64_t number;
	bool is_in_line, is_after_cr;
};

/*
 * Moves on to the next line, past a UTF-8 byte order mark. False at the end, leaving the error
 * alone, and on failure.
 */
LG_MUST_USE bool lg_lines_begin(struct lg_lines *lines, struct lg_error *error);
/*
 * Up to `max` more bytes of the line, valid until the next call, and none at its end. Fails with
 * LG_EINVALID once the line is longer than `max_length`, or with LG_EIO.
 */
LG_MUST_USE bool lg_lines_part(struct lg_lines *lines, size_t max, struct lg_span *part,
			       struct lg_error *error);

/* Puts "NAME: line NUMBER: " before the error. */
void lg_lines_locate(const struct lg_lines *lines, struct lg_error *error);
