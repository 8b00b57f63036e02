/*
 * Errors for people. A function that can fail returns false and fills a struct lg_error; its
 * callers add the place as the error travels up, and only cmd/ prints it.
 */
#pragma once

#include "base/common.h"

enum lg_err {
	LG_OK,
	LG_EINVALID,	 /* data was refused: a bad frame, block or entry */
	LG_ECONFIG,	 /* a bad option, key, genesis, policy or config; a port in use */
	LG_ECUT,	 /* the input ended inside a frame */
	LG_ESTOPPED,	 /* long work was told to stop */
	LG_EMISSING,	 /* no such file or block */
	LG_EEXISTS,	 /* a file that must be new is not */
	LG_ELOCKED,	 /* another process holds the lock */
	LG_ECORRUPT,	 /* one of our own stored files is damaged */
	LG_EIO,		 /* the system failed a read, write or sync */
	LG_ENOSPACE,	 /* the disk is full */
	LG_EUNREACHABLE, /* a peer or server is dead, silent or gone */
	LG_ECLOSED,	 /* the reader of our output has gone */
};

struct lg_error {
	enum lg_err code;
	char text[768]; /* one line, not yet escaped for a terminal */
};

void lg_error_set(struct lg_error *error, enum lg_err code, const char *format, ...) LG_PRINTF(3);

/* Puts "PLACE: " before the text. */
void lg_error_locate(struct lg_error *error, const char *format, ...) LG_PRINTF(2);

/* Not a constant, so that lg_fail can stand alone as a statement without a warning. */
static inline bool lg_failed(void)
{
	return false;
}

/* The same two as expressions that are false, for "return lg_fail(...)". */
#define lg_fail(...) (lg_error_set(__VA_ARGS__), lg_failed())
#define lg_fail_in(...) (lg_error_locate(__VA_ARGS__), lg_failed())
