/* A table as spreadsheets save it: CSV with commas, semicolons or tabs, perhaps below a title. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct lg_sheet_row {
	size_t line;  /* where it starts, from 1 */
	size_t count; /* without the empty cells at its end; never 0 */
	size_t width; /* with them */
	char *cells; /* trimmed, each after a byte that tells if it was quoted, and before a zero */
};

struct lg_sheet {
	char delimiter;
	struct lg_sheet_row header;
	struct lg_sheet_row *rows; /* those below the header that are not empty */
	size_t count, capacity;
};

/*
 * The header is the first row that has every one of `names`, which ends with NULL, in any letter
 * case. Fails with LG_EINVALID, naming the line. Free the sheet either way.
 */
LG_MUST_USE bool lg_sheet_parse(struct lg_span text, const char *const *names, size_t most_rows,
				struct lg_sheet *sheet, struct lg_error *error);
void lg_sheet_free(struct lg_sheet *sheet);

/* The place of one of those names. */
size_t lg_sheet_column(const struct lg_sheet *sheet, const char *name);
bool lg_sheet_is_quoted(const struct lg_sheet_row *row, size_t column);
/* "" beyond the row's end. */
const char *lg_sheet_cell(const struct lg_sheet_row *row, size_t column);
