/*
 * Values as people type them: space around them and the case of hex do not matter. Each parser
 * fails with LG_EINVALID and the cause, which does not repeat the text.
 */
#pragma once

#include "wire/address.h"

/* Without white space, no-break spaces or a byte order mark at either end. */
struct lg_span lg_trim(struct lg_span text);
/* The same as a string, which the caller frees. */
char *lg_trimmed(const char *text);

LG_MUST_USE bool lg_typed_number(const char *text, uint64_t min, uint64_t max, uint64_t *number,
				 struct lg_error *error);
/* Coins, as units. What could be read two ways, such as 1,000, is refused. */
LG_MUST_USE bool lg_typed_amount(const char *text, int64_t *units, struct lg_error *error);
/* The same, or 0. */
LG_MUST_USE bool lg_typed_fee(const char *text, int64_t *units, struct lg_error *error);
/* Exactly `len` bytes. */
LG_MUST_USE bool lg_typed_hex(const char *text, void *out, size_t len, struct lg_error *error);
/* An account or a legacy address. */
LG_MUST_USE bool lg_typed_address(const char *text, struct lg_address *address,
				  struct lg_error *error);
/* Unix milliseconds, or a date such as 2031-05-17, 2031-05-17T09:30:00.250Z or ...+02:00. */
LG_MUST_USE bool lg_typed_time(const char *text, int64_t *unix_ms, struct lg_error *error);

/* Both ends are included. */
struct lg_heights {
	int64_t first, last;
};

/* "A:B", "A:", ":B" or "A". An end that is left out is 0, or INT64_MAX. */
LG_MUST_USE bool lg_typed_heights(const char *text, struct lg_heights *heights,
				  struct lg_error *error);
