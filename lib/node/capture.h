/* Records a node's frames, each after a mark, in files that rotate. A slow disk costs frames. */
#pragma once

#include "base/error.h"
#include "base/host.h"
#include "wire/endpoint.h"
#include "wire/frame.h"

struct lg_capture;

struct lg_capture_options {
	const char *path;    /* borrowed; older files are PATH.1, PATH.2 and so on */
	uint64_t file_bytes; /* a file is closed before it would grow past this */
	uint64_t files;	     /* with the current one */
};

/* An earlier file of that name is rotated, not written over. NULL on failure. */
struct lg_capture *lg_capture_start(const struct lg_capture_options *options, struct lg_log *log,
				    struct lg_error *error);
/* Writes what waits, unless a pipe's reader has stopped. Takes NULL too. */
void lg_capture_stop(struct lg_capture *capture);

/* Never waits for the disk. */
void lg_capture_frame(struct lg_capture *capture, const struct lg_endpoint *peer,
		      enum lg_direction direction, struct lg_span frame);
/* The frames lost so far. 0 for NULL. */
uint64_t lg_capture_dropped(const struct lg_capture *capture);
