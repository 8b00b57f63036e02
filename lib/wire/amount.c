#include "wire/amount.h"

#include <stdio.h>
#include <string.h>

#define DECIMALS 8
#define LONGEST_TEXT 48

struct lg_amount_text lg_amount_text(int64_t units)
{
	struct lg_amount_text out;
	uint64_t size = units < 0 ? -(uint64_t)units : (uint64_t)units;

	snprintf(out.text, sizeof out.text, "%s%" PRIu64 ".%08" PRIu64, units < 0 ? "-" : "",
		 size / LG_COIN, size % LG_COIN);
	return out;
}

static bool append_digit(int64_t *value, int digit)
{
	return !__builtin_mul_overflow(*value, 10, value) &&
	       !__builtin_add_overflow(*value, digit - '0', value);
}

bool lg_fee_parse(const char *text, int64_t *units, struct lg_error *error)
{
	size_t whole_digits = strspn(text, "0123456789");
	bool has_point = text[whole_digits] == '.';
	const char *fraction = text + whole_digits + has_point;
	size_t fraction_digits = strspn(fraction, "0123456789");
	bool fits = true;

	if (whole_digits == 0 || fraction[fraction_digits] != '\0' ||
	    (has_point && fraction_digits == 0))
		return lg_fail(error, LG_EINVALID,
			       "an amount is digits with at most one point, such as 1200 or 0.5");
	if (strlen(text) > LONGEST_TEXT)
		return lg_fail(error, LG_EINVALID, "an amount has at most 48 characters");
	if (fraction_digits > DECIMALS && fraction[DECIMALS + strspn(fraction + DECIMALS, "0")])
		return lg_fail(error, LG_EINVALID,
			       "an amount has at most 8 decimals, and is never rounded");

	*units = 0;
	for (size_t i = 0; i < whole_digits; i++)
		fits = fits && append_digit(units, text[i]);
	for (size_t i = 0; i < DECIMALS; i++)
		fits = fits && append_digit(units, i < fraction_digits ? fraction[i] : '0');
	return fits || lg_fail(error, LG_EINVALID, "an amount is at most %s",
			       lg_amount_text(INT64_MAX).text);
}

bool lg_amount_parse(const char *text, int64_t *units, struct lg_error *error)
{
	return lg_fee_parse(text, units, error) &&
	       (*units > 0 || lg_fail(error, LG_EINVALID, "an amount must be above zero"));
}
