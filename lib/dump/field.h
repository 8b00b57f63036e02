/*
 * For lib/dump alone. A layout is a table of fields in the order of their bytes, ending in { 0 }.
 * Each type of field can show its bytes and build them from JSON, so one table serves both ways.
 */
#pragma once

#include "conf/tree.h"
#include "dump/display.h"

/* The state of showing bytes, which their decoder must have accepted. */
struct lg_walk {
	struct lg_reader in;
	struct lg_display *display;
	size_t count; /* of the list that comes next */
};

/* The state of building bytes from JSON. */
struct lg_build {
	struct lg_buf *out;
	struct lg_error *error;
	struct lg_buf *stray; /* takes the name of the first member that no field has */
	uint8_t flags;	      /* for the reserved byte that comes next */
	size_t digest_at;
};

struct lg_field {
	const char *name; /* NULL for an item of a list, and for structure */
	const struct lg_field_type *type;
	size_t size;
	int64_t min, max;
	const struct lg_field *fields;
	const char *const *names; /* of the values from `min` to `max` */
	/* For lg_field_derived: shows a value computed from the bytes that follow. */
	void (*derive)(struct lg_display *display, const char *name, struct lg_span rest);
};

struct lg_field_type {
	void (*show)(struct lg_walk *walk, const struct lg_field *field);
	/* Reads the field's member of `object`, or without a name `object` itself. */
	bool (*build)(struct lg_build *build, const struct lg_field *field, json_t *object);
	const char *reader; /* that reads it for Wireshark, in dissector.lua */
};

#define LG_FIELDS(...) ((const struct lg_field[]){ __VA_ARGS__, { 0 } })
#define LG_NAMES(...) ((const char *const[]){ __VA_ARGS__ })

/* Fields that many layouts have. */
/* clang-format off */
#define HEX(name, bytes) { (name), &lg_field_hex, .size = (bytes) }
#define KEY(name) HEX(name, sizeof(struct lg_key))
#define HASH(name) HEX(name, sizeof(struct lg_hash))
#define SIGNATURE HEX("signature", sizeof(struct lg_signature))
#define I64(name, from) { (name), &lg_field_number, .size = 8, (from), INT64_MAX }
#define DERIVED(name, function) { (name), &lg_field_derived, .derive = (function) }
#define GROUP(layout) { NULL, &lg_field_group, .fields = (layout) }
#define OBJECT(name, layout) { (name), &lg_field_object, .fields = (layout) }
#define ITEMS(name, ...) { (name), &lg_field_list, .fields = LG_FIELDS(__VA_ARGS__) }
#define COUNT(name, limit) { (name), &lg_field_count, .max = (limit) }
#define OBJECTS(name, limit, layout) COUNT(name, limit), ITEMS(name, OBJECT(NULL, layout))
/* clang-format on */

/* Values */
extern const struct lg_field_type lg_field_number;   /* `size` bytes, `min` to `max` */
extern const struct lg_field_type lg_field_coins;    /* of at least `min` units */
extern const struct lg_field_type lg_field_named;    /* a byte; a number if it has no name */
extern const struct lg_field_type lg_field_hex;	     /* `size` bytes */
extern const struct lg_field_type lg_field_rest;     /* hex, to the end of the frame */
extern const struct lg_field_type lg_field_counted;  /* hex, after a u16 length */
extern const struct lg_field_type lg_field_address;  /* with its type byte */
extern const struct lg_field_type lg_field_sec1_key; /* whose first byte tells its length */
/* Text is hex, under its name and "Hex", unless it is UTF-8 without a zero. */
extern const struct lg_field_type lg_field_text; /* after a length of `size` bytes, or the rest */
extern const struct lg_field_type lg_field_terminated_text;
/* The bits `max` of the next byte, which belongs to a reserved field. */
extern const struct lg_field_type lg_field_flag;
/* `size` bytes, less the flags `max` of the first. Left out while they are zero. */
extern const struct lg_field_type lg_field_reserved;
extern const struct lg_field_type lg_field_derived; /* of no bytes, and ignored when building */

/* Structure */
extern const struct lg_field_type lg_field_tag;	   /* the byte `min` */
extern const struct lg_field_type lg_field_group;  /* `fields`, as members of the same object */
extern const struct lg_field_type lg_field_sized;  /* the same after a u32 length */
extern const struct lg_field_type lg_field_object; /* `fields`, as an object of their own */
/* A named byte, which chooses one of `fields`. */
extern const struct lg_field_type lg_field_choice;
/* The u16 count, of at most `max`, of a later list of the same name, whose item is `fields`. */
extern const struct lg_field_type lg_field_count, lg_field_list;
/* A hash that building computes, of the object that comes later. */
extern const struct lg_field_type lg_field_digest, lg_field_digested;

void lg_fields_show(struct lg_walk *walk, const struct lg_field *fields);
/* Removes from `object` the members that it has used. */
LG_MUST_USE bool lg_fields_build(struct lg_build *build, const struct lg_field *fields,
				 json_t *object);
/* Fails the build, and names the member. Always false. */
bool lg_build_refuse(struct lg_build *build, const char *name, const char *cause);
/* Notes in `stray` a member that is left in `object` after building. */
void lg_build_note_stray(struct lg_build *build, json_t *object);
/* A name as it was typed, in lower case and trimmed; "" if it is no short string. */
struct lg_word {
	char text[40];
};
struct lg_word lg_word_of(const json_t *value);
/* Appends the bytes of a member of hex of any length. */
LG_MUST_USE bool lg_build_hex(struct lg_build *build, const char *name, const json_t *object);

/* NULL for a frame that is shown as hex. `name` is the one that lg_frame_name gives. */
const struct lg_field *lg_layout_of(uint16_t type, const char *name);
/* Each is NULL if there is no such frame. */
const struct lg_field *lg_ledger_layout_of(const char *name);
const struct lg_field *lg_feed_layout_of(uint16_t type);
extern const struct lg_field lg_tx_layout[], lg_block_layout[];
