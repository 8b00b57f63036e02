/* Many Ed25519 signatures at once, with the verdicts of lg_verify. Any thread may call these. */
#pragma once

#include "crypto/ed25519.h"

/*
 * How many are valid before the first that is not. It takes the fastest way that lg_cpu_path
 * allows, and lg_verify has the last word on every refusal. However many are forged, it costs at
 * most one batch check, one lane check of each, and one lg_verify.
 */
size_t lg_verify_many(const struct lg_signed *items, size_t count);

/* Its two ways, with no second opinion. The path must not be the portable one, nor `count` 0. */

/* Gives each its own verdict. */
void lg_verify_in_lanes(const struct lg_signed *items, size_t count, bool *valid);
/* Whether all are valid. It takes about 600 bytes for each. */
LG_MUST_USE bool lg_verify_as_batch(const struct lg_signed *items, size_t count);
