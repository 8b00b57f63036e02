/* Messages signed by wallets of the legacy chain: ECDSA over secp256k1. */
#pragma once

#include "base/bytes.h"

#define LG_LEGACY_KEY_MAX_SIZE 65
#define LG_LEGACY_SIGNATURE_SIZE 65
#define LG_LEGACY_SECRET_SIZE 32

/* Every `text` here is shorter than 253 bytes. Keys are in SEC 1 form, of 33 or 65 bytes. */

/* The header byte must suit the key's form, but its recovery id is not looked at. */
LG_MUST_USE bool lg_legacy_verify(struct lg_span key, const char *text,
				  const uint8_t signature[LG_LEGACY_SIGNATURE_SIZE]);

/*
 * Writes the key under which `signature` is valid for `text`, padded with zeros. Nearly any
 * signature yields some key, so compare its address with the one expected.
 */
LG_MUST_USE bool lg_legacy_recover(const char *text,
				   const uint8_t signature[LG_LEGACY_SIGNATURE_SIZE],
				   uint8_t key[LG_LEGACY_KEY_MAX_SIZE]);

/* A wallet may write s or -s, and the ledger takes only the lower. Leaves anything else alone. */
void lg_legacy_lower_s(uint8_t signature[LG_LEGACY_SIGNATURE_SIZE]);

/* Signs as a wallet does; lg_legacy_recover then gives the key. False if `secret` is no key. */
LG_MUST_USE bool lg_legacy_sign(const uint8_t secret[LG_LEGACY_SECRET_SIZE], bool compressed,
				const char *text, uint8_t signature[LG_LEGACY_SIGNATURE_SIZE]);
