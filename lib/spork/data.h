/*
 * The types of spork, and the data that each carries. Data is checked and made canonical once, by
 * lg_spork_data_take. Every other function here takes only data that has come out of that.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* In the order of sending. The board's keys go first, because the rest are judged by them. */
enum lg_spork_type {
	LG_SPORK_BOARD_KEYS,
	LG_SPORK_MINTS,
	LG_SPORK_SUPPLY,
	LG_SPORK_VESTINGS,
	LG_SPORK_STORAGE,
	LG_SPORK_BLACKLIST,
	LG_SPORK_FEE,
	LG_SPORK_COMMUNICATION,
	LG_SPORK_WHITELIST,
	LG_SPORK_STATISTICS_KEY,
	LG_SPORK_TYPES,
};

enum lg_spork_shape {
	LG_SHAPE_CHAIN,
	LG_SHAPE_MINTS,
	LG_SHAPE_AMOUNT,
	LG_SHAPE_VESTINGS,
	LG_SHAPE_NUMBERS,
	LG_SHAPE_HASHES,
	LG_SHAPE_TEXT,
};

/* The protocol names under which a type may be sent. An older node cannot skip one that is new. */
enum lg_spork_reach { LG_REACH_LEDGER, LG_REACH_RECENT, LG_REACH_ALL };

/* A field of fixed size. A list of them ends with a NULL name. */
struct lg_spork_number {
	const char *name;
	size_t size;
	int64_t min, max;
	int64_t initial; /* in the empty value */
	bool is_coins;
};

struct lg_spork_spec {
	uint16_t number; /* on the wire */
	const char *name;
	enum lg_spork_shape shape;
	enum lg_spork_reach reach;
	bool is_governed;		       /* its signers set flag 1 */
	const char *member;		       /* the name of its one value in JSON */
	size_t count_size, max_count;	       /* of a list */
	const struct lg_spork_number *numbers; /* the whole data, or those of each vesting */
	size_t reserved; /* bytes after the count or numbers, or before text */
};

extern const struct lg_spork_spec lg_spork_specs[LG_SPORK_TYPES];

/* Each gives LG_SPORK_TYPES if there is none. A name may be in either case, with '-' for '_'. */
enum lg_spork_type lg_spork_type_numbered(uint64_t number);
enum lg_spork_type lg_spork_type_named(const char *name);

/* Takes one value off the reader, and appends its canonical form. Fails with LG_EINVALID. */
LG_MUST_USE bool lg_spork_data_take(enum lg_spork_type type, struct lg_reader *reader,
				    struct lg_buf *out, struct lg_error *error);
/* Appends the value that stands before a first version. */
void lg_put_spork_empty(struct lg_buf *out, enum lg_spork_type type);

int64_t lg_read_spork_number(struct lg_reader *reader, const struct lg_spork_number *number);

/* The units in an amount's text, and 0 if it is negative. False, with INT64_MAX, above that. */
bool lg_spork_units(struct lg_span amount, int64_t *units);

/* Lists: mints, vestings, hashes and changes of the board's keys */

struct lg_spork_list {
	const struct lg_spork_spec *spec;
	size_t left;
	struct lg_reader reader;
};

struct lg_spork_list lg_spork_list_of(enum lg_spork_type type, struct lg_span data);
/* Writes the count that goes before the entries. */
void lg_put_spork_count(struct lg_buf *out, enum lg_spork_type type, size_t count);

/* A mint, a vesting or a hash. It points into the data. */
struct lg_spork_item {
	struct lg_span bytes;
	struct lg_span address; /* foreign text, or the 20 bytes of a hash */
	uint32_t number;	/* of a mint */
	struct lg_span numbers; /* of a vesting */
	struct lg_span amount;
};

bool lg_spork_next_item(struct lg_spork_list *list, struct lg_spork_item *item);
/* In the canonical order. */
int lg_spork_item_compare(const struct lg_spork_item *a, const struct lg_spork_item *b);

#define LG_BOARD_MAX_KEYS 16
#define LG_BOARD_MAX_APPROVALS 32

/* One change of the board's keys. It points into the data, and its keys are not yet checked. */
struct lg_board_change {
	int32_t sequence;
	int64_t time;
	struct lg_span link;
	size_t key_count, approval_count;
	struct lg_span keys[LG_BOARD_MAX_KEYS];
	struct lg_board_approval {
		struct lg_span key, signature;
	} approvals[LG_BOARD_MAX_APPROVALS];
	struct lg_span decision; /* the bytes before the approvals; not used in writing */
};

bool lg_spork_next_change(struct lg_spork_list *list, struct lg_board_change *change);
void lg_put_board_change(struct lg_buf *out, const struct lg_board_change *change);
