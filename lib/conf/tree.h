/*
 * JSON from outside: parsing it into a tree of bounded size, and reading the tree's members.
 *
 * Three bytes of text can become 300 of tree, so a limit on the text does not bound memory. Every
 * parse therefore first counts the values, by the commas and opening brackets outside strings.
 * Errors are LG_EINVALID, and name the place or the member.
 */
#pragma once

#include <jansson.h>

#include "wire/address.h"

/* Ample for a document whose longest list is of validators or peers. */
#define LG_TREE_SMALL 10000

/*
 * An object or array, with no member repeated and at most `max_values` values, which the caller
 * releases. NULL on failure. The error quotes no value, since that may be a secret.
 */
json_t *lg_tree_parse(struct lg_span text, size_t max_values, struct lg_error *error);

/* For a caller that drives the parser itself. Start one as { max_values }. */
struct lg_tree_count {
	size_t max_values;
	size_t values, depth;
	bool in_string, after_backslash, has_ended;
};

/* Counts the next piece of text, up to the end of the first tree. False past the limit. */
LG_MUST_USE bool lg_tree_count(struct lg_tree_count *count, struct lg_span text,
			       struct lg_error *error);

/* A string, number or boolean as it would be typed, tidied. The caller frees it. Or NULL. */
char *lg_scalar_text(const json_t *value, struct lg_error *error);

/* Refuses anything but an object whose members are all among `names`, which ends with NULL. */
LG_MUST_USE bool lg_members_known(json_t *object, const char *const *names, struct lg_error *error);

/* Each of these needs the member to be there. With NULL for `name` it reads `object` itself. */

/* As lg_scalar_text. */
char *lg_member_text(const json_t *object, const char *name, struct lg_error *error);
/* A number, or digits in quotes. */
LG_MUST_USE bool lg_member_int(const json_t *object, const char *name, int64_t min, int64_t max,
			       int64_t *number, struct lg_error *error);
/* Coins, as units. It may be 0. */
LG_MUST_USE bool lg_member_coins(const json_t *object, const char *name, int64_t *units,
				 struct lg_error *error);
LG_MUST_USE bool lg_member_hex(const json_t *object, const char *name, void *out, size_t len,
			       struct lg_error *error);
LG_MUST_USE bool lg_member_address(const json_t *object, const char *name,
				   struct lg_address *address, struct lg_error *error);
/* Borrowed, or NULL. */
json_t *lg_member_array(const json_t *object, const char *name, size_t max, struct lg_error *error);
/* Of any type. Borrowed, or NULL. */
json_t *lg_member(const json_t *object, const char *name, struct lg_error *error);

/* Puts the member's name before the error, and is false. */
bool lg_fail_in_member(struct lg_error *error, const char *name);
