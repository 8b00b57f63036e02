/*
 * Who is paid and how much: addresses and amounts, with their strict text forms. An address is an
 * account, or an address of the legacy chain.
 */
#pragma once

#include "base/error.h"
#include "crypto/ed25519.h"

#define LG_LEGACY_ADDRESS_SIZE 20

enum lg_address_type { LG_ADDRESS_ACCOUNT = 1, LG_ADDRESS_LEGACY = 2 };

/* A legacy body is padded with zeros, so memcmp orders addresses as their encodings. */
struct lg_address {
	uint8_t type;
	struct lg_key body;
};

struct lg_address lg_account_address(const struct lg_key *key);
struct lg_address lg_legacy_address(const uint8_t hash[LG_LEGACY_ADDRESS_SIZE]);

/* The encoding, borrowed from `address`. */
struct lg_span lg_address_span(const struct lg_address *address);

static inline int lg_address_compare(const struct lg_address *a, const struct lg_address *b)
{
	return memcmp(a, b, sizeof *a);
}

/* An account as 64 hex digits, a legacy address as Base58Check. */
struct lg_address_text {
	char text[65];
};
struct lg_address_text lg_address_text(const struct lg_address *address);

/* The strict form: lower-case hex, and nothing around it. */
LG_MUST_USE bool lg_address_parse(const char *text, struct lg_address *address);

/* Amounts are counted in units and written in coins. */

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
