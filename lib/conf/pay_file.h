/* A list of payments: a sheet with a column of recipients and one of amounts. */
#pragma once

#include "base/host.h"
#include "wire/address.h"

#define LG_PAY_FILE_MAX_ROWS 100000

/* Headings. NULL stands for any of the usual ones, and for the fee it means that none is read. */
struct lg_pay_columns {
	const char *to, *amount, *fee;
};

struct lg_payment {
	struct lg_address to;
	int64_t amount, fee;
};

struct lg_pay_sheet {
	struct lg_payment *rows;    /* for the caller to free */
	size_t count;		    /* at least 1 */
	char unused_fee_column[64]; /* the heading of fees that the sheet has and were not read */
};

/*
 * Every bad row goes to `log` as an error and makes it fail with LG_EINVALID. A repeated row is a
 * warning. A row of totals must match the sum, and is no payment.
 */
LG_MUST_USE bool lg_pay_file_read(const char *path, const struct lg_pay_columns *columns,
				  struct lg_log *log, struct lg_pay_sheet *payments,
				  struct lg_error *error);
