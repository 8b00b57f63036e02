/* A spork's data as people and the API read it, and data from the JSON that people write. */
#pragma once

#include <jansson.h>

#include "dump/display.h"
#include "os/date.h"
#include "spork/spork.h"

/* The API has amounts as numbers and legacy addresses as hashes. Tools have both as text. */
enum lg_spork_style { LG_SPORK_FOR_TOOLS, LG_SPORK_FOR_API };

/* These two show members of an object that the caller has opened. */
void lg_spork_data_show(struct lg_display *display, enum lg_spork_type type, struct lg_span data,
			enum lg_spork_style style);
void lg_spork_item_show(struct lg_display *display, const struct lg_spork_item *vesting,
			enum lg_spork_style style);
/* Shows a whole body as an object, or nothing if it does not parse. */
void lg_spork_show(struct lg_display *display, const char *name, struct lg_span body);

/* The data as a new object, in the style of the tools. */
json_t *lg_spork_data_json(enum lg_spork_type type, struct lg_span data);
/*
 * Appends the canonical data that results when `changes` is laid over `base`. Objects are merged,
 * an entry that is null is removed, and an array replaces the old one. Fails with LG_EINVALID.
 */
LG_MUST_USE bool lg_spork_data_merge(struct lg_buf *out, enum lg_spork_type type,
				     struct lg_span base, json_t *changes, struct lg_error *error);

/* An array of the names of the types whose bits are set. */
void lg_json_spork_names(struct lg_json *json, const char *name, unsigned types);

/* Without a fraction when it is zero. */
struct lg_date lg_spork_time(int64_t unix_ms);
