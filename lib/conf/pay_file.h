/* A list of payments: a sheet with the columns "to" and "amount". */
#pragma once

#include "base/host.h"
#include "wire/address.h"

#define LG_PAY_FILE_MAX_ROWS 100000

struct lg_payment {
	struct lg_address to;
	int64_t amount;
};

/*
 * Returns at least one payment, in an array that the caller frees, or NULL. Every bad row goes to
 * `log` as an error and makes it fail with LG_EINVALID; a repeated row is a warning.
 */
struct lg_payment *lg_pay_file_read(const char *path, struct lg_log *log, size_t *count,
				    struct lg_error *error);
