#include "wire/address.h"

#include <nettle/sha2.h>

#include "base/text.h"

#define LEGACY_VERSION 40
#define LEGACY_TEXT_LENGTH 34
#define CHECK_SIZE 4

static const char base58[] = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

/* What Base58Check spells, as one big-endian number. */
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

/* 34 digits always fit. */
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
