/* Where the fields of a frame are shown: as JSON, or as text for people. */
#pragma once

#include "base/text.h"

enum lg_display_form {
	LG_DISPLAY_JSON,
	LG_DISPLAY_LINE,    /* on one line: hex is shortened, and what is nested is left out */
	LG_DISPLAY_FIELDS,  /* a line for each */
	LG_DISPLAY_BYTES,   /* the same, beside the bytes and with those that only give structure */
	LG_DISPLAY_MEMBERS, /* for code: each name and value with a zero after it; no nesting */
};

/* Stands before a number in LG_DISPLAY_MEMBERS. */
#define LG_NUMBER_MARK '#'

/* Start one as { form, .json.out = &buf }. */
struct lg_display {
	enum lg_display_form form;
	struct lg_json json;
	uint64_t offset; /* of the next byte, for LG_DISPLAY_BYTES */
	bool is_partial; /* the last field goes on in lg_display_more */
	unsigned depth;
};

/* `name` is NULL in a list. `bytes` are those that encode the value, and none if it is derived. */
void lg_display_number(struct lg_display *display, const char *name, int64_t value,
		       struct lg_span bytes);
/* `literal` is true, false or null. */
void lg_display_literal(struct lg_display *display, const char *name, const char *literal,
			struct lg_span bytes);
/* Escaped, so it may be foreign. */
void lg_display_text(struct lg_display *display, const char *name, struct lg_span text,
		     struct lg_span bytes);
void lg_display_hex(struct lg_display *display, const char *name, struct lg_span value,
		    struct lg_span bytes);
/* A length, count or padding, which only LG_DISPLAY_BYTES shows. */
void lg_display_structure(struct lg_display *display, const char *what, struct lg_span bytes);

/* The bytes to the end of the frame, and any further pieces of them if `is_partial`. */
void lg_display_rest(struct lg_display *display, const char *name, struct lg_span bytes);
void lg_display_more(struct lg_display *display, struct lg_span bytes);

void lg_display_object(struct lg_display *display, const char *name);
void lg_display_object_end(struct lg_display *display);
void lg_display_list(struct lg_display *display, const char *name, size_t count);
void lg_display_list_end(struct lg_display *display);

/* Around the fields of one frame, block or transaction. */
void lg_display_begin(struct lg_display *display, const char *type, struct lg_span header);
void lg_display_end(struct lg_display *display);

/* Foreign text, escaped as this form escapes a value but without quotes, for use as a name. */
void lg_put_foreign(struct lg_buf *out, enum lg_display_form form, struct lg_span text);

#define LG_DERIVED ((struct lg_span){ 0 })
