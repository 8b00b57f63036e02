/* The parsers of the types that option.h lists. */
#include "cli/option.h"

#include <math.h>
#include <strings.h>

#include "base/memory.h"
#include "gateway/options.h"

static bool parse_flag(const struct cli_option *option, const char *text, struct lg_error *error)
{
	bool *flag = option->value;

	*flag = strcasecmp(text, "true") == 0;
	return *flag || strcasecmp(text, "false") == 0 ||
	       lg_fail(error, LG_EINVALID, "must be true or false");
}

static bool parse_bounded(const struct cli_option *option, const char *text, uint64_t type_max,
			  uint64_t *number, struct lg_error *error)
{
	return lg_typed_number(text, option->min, option->max ? option->max : type_max, number,
			       error);
}

/* Each bare use counts one. A config may also give the count. */
static bool parse_counter(const struct cli_option *option, const char *text, struct lg_error *error)
{
	uint64_t count = strcmp(text, "true") == 0;

	if (count == 0 && strcmp(text, "false") != 0 &&
	    !parse_bounded(option, text, UINT8_MAX, &count, error))
		return false;
	*(unsigned *)option->value += (unsigned)count;
	return true;
}

static bool is_not_empty(const char *text, struct lg_error *error)
{
	return text[0] != '\0' || lg_fail(error, LG_EINVALID, "must not be empty");
}

static bool parse_text(const struct cli_option *option, const char *text, struct lg_error *error)
{
	*(const char **)option->value = text;
	return is_not_empty(text, error);
}

static bool parse_texts(const struct cli_option *option, const char *text, struct lg_error *error)
{
	cli_words_add(option->value, text);
	return is_not_empty(text, error);
}

static bool parse_u64(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return parse_bounded(option, text, UINT64_MAX, option->value, error);
}

static bool parse_i64(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return parse_bounded(option, text, INT64_MAX, option->value, error);
}

static bool parse_port(const struct cli_option *option, const char *text, struct lg_error *error)
{
	uint64_t port;

	if (!parse_bounded(option, text, UINT16_MAX, &port, error))
		return false;
	*(uint16_t *)option->value = (uint16_t)port;
	return true;
}

static bool parse_real(const struct cli_option *option, const char *text, struct lg_error *error)
{
	double *real = option->value;
	char *end;

	*real = strtod(text, &end);
	return (*end == '\0' && isfinite(*real) && *real > 0) ||
	       lg_fail(error, LG_EINVALID, "must be a number above 0, such as 2 or 0.5");
}

static bool parse_amount(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return lg_typed_amount(text, option->value, error);
}

static bool parse_fee(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return lg_typed_fee(text, option->value, error);
}

static bool parse_address(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return lg_typed_address(text, option->value, error);
}

static bool parse_account(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return lg_typed_hex(text, option->value, sizeof(struct lg_key), error);
}

static bool parse_hash(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return lg_typed_hex(text, option->value, sizeof(struct lg_hash), error);
}

/* Any number is a time in milliseconds, but one far from today was meant in another form. */
static void warn_of_odd_time(const char *name, const char *digits, int64_t ms)
{
	const int64_t year_1973 = 100000000000, year_5138 = 1000 * year_1973;
	size_t len = strlen(digits);
	bool is_date = (len == 8 || len == 14) && strncmp(digits, "19", 2) >= 0 &&
		       strncmp(digits, "22", 2) < 0;

	if (is_date && len == 8)
		cli_warn("--%s %s is read as Unix milliseconds; for a date write %.4s-%.2s-%.2s",
			 name, digits, digits, digits + 4, digits + 6);
	else if (is_date)
		cli_warn("--%s %s is read as Unix milliseconds; for a date write "
			 "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s",
			 name, digits, digits, digits + 4, digits + 6, digits + 8, digits + 10,
			 digits + 12);
	else if (ms > 0 && ms < year_1973)
		cli_warn("--%s %s is read as Unix milliseconds, and lies before 1974; if it is in "
			 "seconds, write %s000",
			 name, digits, digits);
	else if (ms >= year_5138)
		cli_warn(
			"--%s %s is read as Unix milliseconds, and lies past the year 5000; if it is "
			"in %sseconds, write %.*s",
			name, digits, len < 18 ? "micro" : "nano", (int)len - (len < 18 ? 3 : 6),
			digits);
}

static bool parse_time(const struct cli_option *option, const char *text, struct lg_error *error)
{
	if (!lg_typed_time(text, option->value, error))
		return false;
	if (text[strspn(text, "0123456789")] == '\0')
		warn_of_odd_time(option->name, text, *(int64_t *)option->value);
	return true;
}

static bool parse_heights(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return lg_typed_heights(text, option->value, error);
}

static bool parse_trusted(const struct cli_option *option, const char *text, struct lg_error *error)
{
	struct lg_trusted *trusted = option->value;
	const char *colon = strchr(text, ':');
	uint64_t height = 0;

	if (colon == NULL)
		return lg_fail(error, LG_EINVALID, "must be a height, a colon and a block's hash");
	char *digits = lg_format("%.*s", (int)(colon - text), text);
	bool has_height = lg_typed_number(digits, 1, INT64_MAX, &height, error);

	free(digits);
	trusted->height = (int64_t)height;
	if (!has_height)
		return lg_fail_in(error, "the height");
	return lg_typed_hex(colon + 1, &trusted->hash, sizeof trusted->hash, error) ||
	       lg_fail_in(error, "the hash");
}

const struct cli_type cli_flag = { .parse = parse_flag };
const struct cli_type cli_counter = { .parse = parse_counter, .repeats = true };
const struct cli_type cli_text = { "TEXT", .parse = parse_text };
const struct cli_type cli_texts = { "TEXT", .parse = parse_texts, .repeats = true };
const struct cli_type cli_file = { "FILE", .parse = parse_text, .is_path = true };
const struct cli_type cli_files = { "FILE", parse_texts, .repeats = true, .is_path = true };
const struct cli_type cli_dir = { "DIR", .parse = parse_text, .is_path = true };
const struct cli_type cli_u64 = { "N", .parse = parse_u64 };
const struct cli_type cli_i64 = { "N", .parse = parse_i64 };
const struct cli_type cli_port = { "PORT", .parse = parse_port };
const struct cli_type cli_real = { "X", .parse = parse_real };
const struct cli_type cli_amount = { "COINS", .parse = parse_amount };
const struct cli_type cli_fee = { "COINS", .parse = parse_fee };
const struct cli_type cli_address = { "ADDRESS", .parse = parse_address };
const struct cli_type cli_account = { "ACCOUNT", .parse = parse_account };
const struct cli_type cli_hash = { "HASH", .parse = parse_hash };
const struct cli_type cli_time = { "TIME", .parse = parse_time };
const struct cli_type cli_heights = { "A:B", .parse = parse_heights };
const struct cli_type cli_trusted = { "H:HASH", .parse = parse_trusted };
