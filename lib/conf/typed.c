/* Parsers of single values: numbers, amounts, hex, addresses, times and heights. */
#include "conf/typed.h"

#include <ctype.h>
#include <time.h>

#include "base/memory.h"
#include "base/text.h"

#define ACCOUNT_DIGITS (2 * sizeof(struct lg_key))
#define LEGACY_ADDRESS_LENGTH 34

/* The last four are a no-break space, a narrow one, a zero-width one and a byte order mark. */
static const char *const spaces[] = { " ",  "\t",     "\r",	"\n",	  "\v",
				      "\f", "\u00a0", "\u202f", "\u200b", "\ufeff" };

static size_t space_at(struct lg_span text, bool at_end)
{
	for (size_t i = 0; i < LG_COUNT(spaces); i++) {
		size_t len = strlen(spaces[i]);

		if (len <= text.len &&
		    memcmp(text.p + (at_end ? text.len - len : 0), spaces[i], len) == 0)
			return len;
	}
	return 0;
}

struct lg_span lg_trim(struct lg_span text)
{
	size_t len;

	while ((len = space_at(text, false)) > 0)
		text = lg_span_after(text, len);
	while ((len = space_at(text, true)) > 0)
		text.len -= len;
	return text;
}

char *lg_trimmed(const char *text)
{
	struct lg_span kept = lg_trim(lg_span_text(text));

	return lg_format("%.*s", (int)kept.len, kept.p);
}

static bool parse_digits(struct lg_span text, uint64_t *number)
{
	*number = 0;
	for (size_t i = 0; i < text.len; i++)
		if (!isdigit(text.p[i]) || __builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, text.p[i] - '0', number))
			return false;
	return text.len > 0;
}

bool lg_typed_number(const char *text, uint64_t min, uint64_t max, uint64_t *number,
		     struct lg_error *error)
{
	if (parse_digits(lg_trim(lg_span_text(text)), number) && *number >= min && *number <= max)
		return true;
	return lg_fail(error, LG_EINVALID, "must be a whole number from %" PRIu64 " to %" PRIu64,
		       min, max);
}

typedef bool strict_amount_parser(const char *text, int64_t *units, struct lg_error *error);

static bool parse_coins(const char *text, strict_amount_parser *parse, int64_t *units,
			struct lg_error *error)
{
	char *tidy = lg_trimmed(text);
	bool parsed;

	if (strchr(tidy, ',') != NULL)
		parsed = lg_fail(
			error, LG_EINVALID,
			"a comma can mark decimals or thousands; write 1000 or 1.5, without one");
	else if (tidy[0] == '-')
		parsed = lg_fail(error, LG_EINVALID, "an amount cannot be negative");
	else
		parsed = parse(tidy, units, error);
	free(tidy);
	return parsed;
}

bool lg_typed_amount(const char *text, int64_t *units, struct lg_error *error)
{
	return parse_coins(text, lg_amount_parse, units, error);
}

bool lg_typed_fee(const char *text, int64_t *units, struct lg_error *error)
{
	return parse_coins(text, lg_fee_parse, units, error);
}

bool lg_typed_hex(const char *text, void *out, size_t len, struct lg_error *error)
{
	struct lg_span digits = lg_trim(lg_span_text(text));

	if (digits.len != 2 * len)
		return lg_fail(error, LG_EINVALID, "must be %zu hex digits, not %zu characters",
			       2 * len, digits.len);
	return lg_hex_parse(digits, out, len) ||
	       lg_fail(error, LG_EINVALID, "must be hex digits, 0 to 9 and a to f");
}

bool lg_typed_address(const char *text, struct lg_address *address, struct lg_error *error)
{
	char *tidy = lg_trimmed(text);
	size_t len = strlen(tidy);
	bool parsed;

	if (len == ACCOUNT_DIGITS) {
		address->type = LG_ADDRESS_ACCOUNT;
		parsed = lg_typed_hex(tidy, &address->body, sizeof address->body, error);
	} else if (len == LEGACY_ADDRESS_LENGTH && tidy[0] == 'H') {
		parsed = lg_address_parse(tidy, address) ||
			 lg_fail(error, LG_EINVALID,
				 "the legacy address fails its checksum; look for a typing error");
	} else {
		parsed = lg_fail(
			error, LG_EINVALID,
			"must be an account (64 hex digits) or a legacy address (34 characters from H), not %zu characters",
			len);
	}
	free(tidy);
	return parsed;
}

/* Reads ".250" or the like, if it is there, and returns what follows. */
static const char *take_milliseconds(const char *text, int64_t *ms)
{
	*ms = 0;
	if (*text != '.')
		return text;
	for (int64_t weight = 100; isdigit((uint8_t) * ++text); weight /= 10)
		*ms += weight * (*text - '0');
	return text;
}

static bool parse_date(const char *text, int64_t *unix_ms)
{
	static const char *const forms[] = { "%FT%T", "%F %T", "%FT%R", "%F %R", "%F" };
	struct tm date, zone = { 0 };
	const char *rest = NULL;
	int64_t ms;

	for (size_t i = 0; i < LG_COUNT(forms) && rest == NULL; i++) {
		date = (struct tm){ 0 };
		rest = strptime(text, forms[i], &date);
	}
	if (rest == NULL)
		return false;
	rest = take_milliseconds(rest, &ms);
	if (*rest != '\0')
		rest = strptime(rest, "%z", &zone);

	int day = date.tm_mday;

	*unix_ms = ((int64_t)timegm(&date) - zone.tm_gmtoff) * 1000 + ms;
	/* timegm turns the 30th of February into a day of March. */
	return rest != NULL && *rest == '\0' && date.tm_mday == day && *unix_ms >= 0;
}

bool lg_typed_time(const char *text, int64_t *unix_ms, struct lg_error *error)
{
	char *tidy = lg_trimmed(text);
	uint64_t number;
	bool parsed = parse_digits(lg_span_text(tidy), &number) && number <= INT64_MAX;

	if (parsed)
		*unix_ms = (int64_t)number;
	else
		parsed = parse_date(tidy, unix_ms);
	free(tidy);
	return parsed ||
	       lg_fail(error, LG_EINVALID,
		       "must be Unix milliseconds, or a UTC time such as 2031-05-17T09:30:00");
}

static bool parse_height(struct lg_span text, int64_t if_absent, int64_t *height)
{
	uint64_t number = (uint64_t)if_absent;

	text = lg_trim(text);
	if (text.len > 0 && (!parse_digits(text, &number) || number > INT64_MAX))
		return false;
	*height = (int64_t)number;
	return true;
}

bool lg_typed_heights(const char *text, struct lg_heights *heights, struct lg_error *error)
{
	struct lg_span first = { (const uint8_t *)text, strcspn(text, ":") };
	struct lg_span last = text[first.len] == ':' ? lg_span_text(text + first.len + 1) : first;

	if (text[0] == '\0' || !parse_height(first, 0, &heights->first) ||
	    !parse_height(last, INT64_MAX, &heights->last))
		return lg_fail(error, LG_EINVALID,
			       "must be FIRST:LAST, where either height may be left out");
	return heights->first <= heights->last ||
	       lg_fail(error, LG_EINVALID, "the first height is above the last");
}
