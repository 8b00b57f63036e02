/*
 * The record of the one open group: the stretch of the log that is written with a single sync. A
 * power cut may leave holes anywhere in it, which must read as a torn tail and not as damage.
 */
#pragma once

#include "store/directory.h"

#define LG_GROUP_FILE "open.group"

/* Bytes of the log, from `start` up to but not including `end`. */
struct lg_group {
	uint64_t start, end;
};

LG_MUST_USE bool lg_group_save(const struct lg_directory *directory, struct lg_group group,
			       struct lg_error *error);
/* A record that is missing or damaged gives the empty group, which excuses nothing. */
LG_MUST_USE bool lg_group_load(const struct lg_directory *directory, struct lg_group *group,
			       struct lg_error *error);
