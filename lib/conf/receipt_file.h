/* A receipt as one JSON object, which ledgerkit-receipt(5) describes. */
#pragma once

#include "chain/receipt.h"

/* One line, with its newline. */
void lg_put_receipt(struct lg_buf *out, const struct lg_receipt *receipt);

/*
 * Checks the form, and that the members which are there for people agree with the proof; the proof
 * itself is for lg_receipt_check. "-" is standard input. Bad content is LG_EINVALID.
 */
LG_MUST_USE bool lg_receipt_file_read(const char *path, struct lg_receipt *receipt,
				      struct lg_error *error);
