/* Certificates that are kept beyond the bytes they came in. */
#pragma once

#include "wire/block.h"

bool lg_certificate_equal(const struct lg_certificate *a, const struct lg_certificate *b);

/* Makes *copy, which is zeroed or an earlier copy, hold entries of its own. */
void lg_certificate_copy(struct lg_certificate *copy, const struct lg_certificate *certificate);
void lg_certificate_free(struct lg_certificate *copy);
