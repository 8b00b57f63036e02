/* Where the fields of a frame are shown: as JSON, or as text for people. */
#pragma once

#include "base/json.h"

enum lg_view_form {
	LG_VIEW_JSON,
	LG_VIEW_LINE,	/* on one line: hex is shortened, and what is nested is left out */
	LG_VIEW_FIELDS, /* a line for each */
	LG_VIEW_BYTES,	/* the same, beside the bytes and with those that only give structure */
};

/* Start one as { form, .json.out = &buf }. */
struct lg_view {
	enum lg_view_form form;
	struct lg_json json;
	uint64_t offset; /* of the next byte, for LG_VIEW_BYTES */
	bool is_partial; /* the last field goes on in lg_view_more */
	unsigned depth;
};

/* `name` is NULL in a list. `bytes` are those that encode the value, and none if it is derived. */
void lg_view_number(struct lg_view *view, const char *name, int64_t value, struct lg_span bytes);
/* `literal` is true, false or null. */
void lg_view_literal(struct lg_view *view, const char *name, const char *literal,
		     struct lg_span bytes);
/* Escaped, so it may be foreign. */
void lg_view_text(struct lg_view *view, const char *name, struct lg_span text,
		  struct lg_span bytes);
void lg_view_hex(struct lg_view *view, const char *name, struct lg_span value,
		 struct lg_span bytes);
/* A length, count or padding, which only LG_VIEW_BYTES shows. */
void lg_view_structure(struct lg_view *view, const char *what, struct lg_span bytes);

/* The bytes to the end of the frame, and any further pieces of them if `is_partial`. */
void lg_view_rest(struct lg_view *view, const char *name, struct lg_span bytes);
void lg_view_more(struct lg_view *view, struct lg_span bytes);

void lg_view_object(struct lg_view *view, const char *name);
void lg_view_object_end(struct lg_view *view);
void lg_view_list(struct lg_view *view, const char *name, size_t count);
void lg_view_list_end(struct lg_view *view);

/* Around the fields of one frame, block or transaction. */
void lg_view_begin(struct lg_view *view, const char *type, struct lg_span header);
void lg_view_end(struct lg_view *view);

#define LG_DERIVED ((struct lg_span){ 0 })
