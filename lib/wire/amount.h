/* Amounts are counted in units and written in coins. */
#pragma once

#include "base/error.h"

#define LG_COIN INT64_C(100000000)

/* Always with eight decimals: "12.50000000". */
struct lg_amount_text {
	char text[24];
};
struct lg_amount_text lg_amount_text(int64_t units);

/*
 * The strict form: digits, then perhaps a point and more digits. Nothing is rounded. Fails with
 * LG_EINVALID and the cause, which does not repeat the text.
 */
LG_MUST_USE bool lg_amount_parse(const char *text, int64_t *units, struct lg_error *error);
/* The same, but 0 is allowed. */
LG_MUST_USE bool lg_fee_parse(const char *text, int64_t *units, struct lg_error *error);
