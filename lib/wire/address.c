#include "wire/address.h"

#include <nettle/sha2.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define LEGACY_VERSION 40
#define LEGACY_TEXT_LENGTH 34
#define CHECK_SIZE 4

static const char base58[] = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

/* Version, hash and checksum of a legacy address, as one big-endian number. */
struct checked {
	uint8_t bytes[1 + LG_LEGACY_ADDRESS_SIZE + CHECK_SIZE];
};

struct lg_address lg_account_address(const struct lg_key *key)
{
	return (struct lg_address){ LG_ADDRESS_ACCOUNT, *key };
}

struct lg_address lg_legacy_address(const uint8_t hash[LG_LEGACY_ADDRESS_SIZE])
{
	struct lg_address address = { .type = LG_ADDRESS_LEGACY };

	memcpy(address.body.bytes, hash, LG_LEGACY_ADDRESS_SIZE);
	return address;
}

struct lg_span lg_address_span(const struct lg_address *address)
{
	size_t body =
		address->type == LG_ADDRESS_LEGACY ? LG_LEGACY_ADDRESS_SIZE : sizeof address->body;

	return (struct lg_span){ (const uint8_t *)address, 1 + body };
}

static struct checked with_check(const uint8_t hash[LG_LEGACY_ADDRESS_SIZE])
{
	struct checked checked = { { LEGACY_VERSION } };
	uint8_t digest[SHA256_DIGEST_SIZE];
	struct sha256_ctx context;

	memcpy(checked.bytes + 1, hash, LG_LEGACY_ADDRESS_SIZE);
	sha256_init(&context);
	sha256_update(&context, 1 + LG_LEGACY_ADDRESS_SIZE, checked.bytes);
	sha256_digest(&context, sizeof digest, digest);
	sha256_update(&context, sizeof digest, digest);
	sha256_digest(&context, CHECK_SIZE, checked.bytes + 1 + LG_LEGACY_ADDRESS_SIZE);
	return checked;
}

static char take_last_digit(struct checked *number)
{
	uint32_t remainder = 0;

	for (size_t i = 0; i < sizeof number->bytes; i++) {
		remainder = remainder << 8 | number->bytes[i];
		number->bytes[i] = (uint8_t)(remainder / 58);
		remainder %= 58;
	}
	return base58[remainder];
}

/* The 34 digits of an address never overflow the number. */
static void append_digit(struct checked *number, uint32_t digit)
{
	uint32_t carry = digit;

	for (size_t i = sizeof number->bytes; i > 0; i--, carry >>= 8) {
		carry += number->bytes[i - 1] * 58u;
		number->bytes[i - 1] = (uint8_t)carry;
	}
}

struct lg_address_text lg_address_text(const struct lg_address *address)
{
	struct lg_address_text out = { 0 };

	if (address->type == LG_ADDRESS_LEGACY) {
		struct checked number = with_check(address->body.bytes);

		for (size_t i = LEGACY_TEXT_LENGTH; i > 0; i--)
			out.text[i - 1] = take_last_digit(&number);
	} else {
		memcpy(out.text, LG_HEX(address->body), sizeof out.text);
	}
	return out;
}

bool lg_address_parse(const char *text, struct lg_address *address)
{
	struct checked number = { 0 };

	if (strlen(text) == LEGACY_TEXT_LENGTH && strspn(text, base58) == LEGACY_TEXT_LENGTH) {
		for (size_t i = 0; i < LEGACY_TEXT_LENGTH; i++)
			append_digit(&number, (uint32_t)(strchr(base58, text[i]) - base58));
		*address = lg_legacy_address(number.bytes + 1);
	} else if (lg_hex_parse(lg_span_text(text), &address->body, sizeof address->body)) {
		address->type = LG_ADDRESS_ACCOUNT;
	} else {
		return false;
	}
	/* An address has one spelling, so this tests case, version and checksum at once. */
	return strcmp(text, lg_address_text(address).text) == 0;
}

#define DECIMALS 8
#define AMOUNT_MAX_LENGTH 48

struct lg_amount_text lg_amount_text(int64_t units)
{
	struct lg_amount_text out;
	uint64_t size = units < 0 ? -(uint64_t)units : (uint64_t)units;

	snprintf(out.text, sizeof out.text, "%s%" PRIu64 ".%08" PRIu64, units < 0 ? "-" : "",
		 size / LG_COIN, size % LG_COIN);
	return out;
}

static bool append_decimal(int64_t *value, int digit)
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
	if (strlen(text) > AMOUNT_MAX_LENGTH)
		return lg_fail(error, LG_EINVALID, "an amount has at most 48 characters");
	if (fraction_digits > DECIMALS && fraction[DECIMALS + strspn(fraction + DECIMALS, "0")])
		return lg_fail(error, LG_EINVALID,
			       "an amount has at most 8 decimals, and is never rounded");

	*units = 0;
	for (size_t i = 0; i < whole_digits; i++)
		fits = fits && append_decimal(units, text[i]);
	for (size_t i = 0; i < DECIMALS; i++)
		fits = fits && append_decimal(units, i < fraction_digits ? fraction[i] : '0');
	return fits || lg_fail(error, LG_EINVALID, "an amount is at most %s",
			       lg_amount_text(INT64_MAX).text);
}

bool lg_amount_parse(const char *text, int64_t *units, struct lg_error *error)
{
	return lg_fee_parse(text, units, error) &&
	       (*units > 0 || lg_fail(error, LG_EINVALID, "an amount must be above zero"));
}
