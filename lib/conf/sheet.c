#include "conf/sheet.h"

#include <csv.h>
#include <strings.h>

#include "base/memory.h"
#include "conf/typed.h"

#define MOST_COLUMNS 256

struct parse {
	struct lg_sheet *sheet;
	const char *const *names;
	size_t line;
	struct lg_sheet_row row;
	struct lg_buf cells; /* of that row */
	size_t columns;	     /* that it has so far, empty or not */
	bool is_too_wide;
	bool saw_quote; /* in the piece of text that libcsv is reading */
};

void lg_sheet_free(struct lg_sheet *sheet)
{
	free(sheet->header.cells);
	for (size_t i = 0; i < sheet->count; i++)
		free(sheet->rows[i].cells);
	free(sheet->rows);
	*sheet = (struct lg_sheet){ 0 };
}

static size_t find_cell(const struct lg_sheet_row *row, const char *name, size_t from)
{
	for (const char *cell = lg_sheet_cell(row, from);
	     from < row->count && strcasecmp(cell, name) != 0; cell += strlen(cell) + 2)
		from++;
	return from;
}

size_t lg_sheet_column(const struct lg_sheet *sheet, const char *name)
{
	return find_cell(&sheet->header, name, 0);
}

const char *lg_sheet_cell(const struct lg_sheet_row *row, size_t column)
{
	const char *cell = row->cells + 1;

	if (column >= row->count)
		return "";
	while (column-- > 0)
		cell += strlen(cell) + 2;
	return cell;
}

bool lg_sheet_is_quoted(const struct lg_sheet_row *row, size_t column)
{
	return column < row->count && lg_sheet_cell(row, column)[-1];
}

static void end_cell(void *bytes, size_t len, void *context)
{
	struct parse *parse = context;
	struct lg_span text = lg_trim((struct lg_span){ len > 0 ? bytes : "", len });

	if (parse->columns == MOST_COLUMNS) {
		parse->is_too_wide |= text.len > 0;
		return;
	}
	lg_put_u8(&parse->cells, parse->saw_quote);
	lg_put_span(&parse->cells, text);
	lg_put_u8(&parse->cells, 0);
	parse->columns++;
	if (text.len > 0)
		parse->row.count = parse->columns;
}

static bool has_all(const struct lg_sheet_row *row, const char *const *names)
{
	while (*names != NULL && find_cell(row, *names, 0) < row->count)
		names++;
	return *names == NULL;
}

static void end_row(int terminator, void *context)
{
	struct parse *parse = context;
	struct lg_sheet *sheet = parse->sheet;
	struct lg_sheet_row *row = &parse->row;

	(void)terminator;
	row->width = parse->columns;
	row->cells = lg_memdup(parse->cells.p, parse->cells.len);
	if (sheet->header.count == 0 && has_all(row, parse->names)) {
		sheet->header = *row;
	} else if (sheet->header.count > 0 && row->count > 0) {
		LG_GROW(sheet->rows, sheet->capacity, sheet->count + 1);
		sheet->rows[sheet->count++] = *row;
	} else {
		free(row->cells);
	}
	*row = (struct lg_sheet_row){ .line = parse->line + 1 };
	parse->cells.len = parse->columns = 0;
}

/* Up to and with LF, CR or CRLF. */
static size_t line_length(struct lg_span text)
{
	size_t len = 0;

	while (len < text.len && text.p[len] != '\n' && text.p[len] != '\r')
		len++;
	if (len + 1 < text.len && text.p[len] == '\r' && text.p[len + 1] == '\n')
		len++;
	return LG_MIN(len + 1, text.len);
}

/* libcsv does not tell whether a cell was quoted, so it is fed one cell at a time. */
static bool read_line(struct csv_parser *csv, struct parse *parse, struct lg_span line)
{
	for (size_t len; line.len > 0; line = lg_span_after(line, len)) {
		const uint8_t *delimiter = memchr(line.p, parse->sheet->delimiter, line.len);

		len = delimiter != NULL ? (size_t)(delimiter - line.p) + 1 : line.len;
		parse->saw_quote = memchr(line.p, '"', len) != NULL;
		if (csv_parse(csv, line.p, len, end_cell, end_row, parse) != len)
			return false;
	}
	return true;
}

static bool read_lines(struct csv_parser *csv, struct parse *parse, struct lg_span text,
		       size_t most_rows, struct lg_error *error)
{
	bool sound = true;

	for (size_t len; sound && text.len > 0; text = lg_span_after(text, len)) {
		len = line_length(text);
		parse->line++;
		sound = read_line(csv, parse, (struct lg_span){ text.p, len });
		if (parse->sheet->count > most_rows || parse->is_too_wide)
			break;
	}
	if (!sound || csv_fini(csv, end_cell, end_row, parse) != 0)
		return lg_fail(error, LG_EINVALID,
			       "line %zu: a quote is misplaced or never closed; "
			       "put the whole cell in quotes, and double any inside it",
			       parse->row.line);
	if (parse->is_too_wide)
		return lg_fail(error, LG_EINVALID, "line %zu: more than %d columns", parse->line,
			       MOST_COLUMNS);
	return parse->sheet->count <= most_rows ||
	       lg_fail(error, LG_EINVALID, "more than %zu rows; split the file", most_rows);
}

static bool parse_with(char delimiter, struct lg_span text, const char *const *names,
		       size_t most_rows, struct lg_sheet *sheet, struct lg_error *error)
{
	struct parse parse = { sheet, names, .row.line = 1 };
	struct csv_parser csv;

	/* Strictly, or an open quote could swallow the rows after it unnoticed. */
	csv_init(&csv, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
	csv_set_delim(&csv, (unsigned char)delimiter);
	sheet->delimiter = delimiter;
	bool parsed = read_lines(&csv, &parse, text, most_rows, error);

	lg_buf_free(&parse.cells);
	csv_free(&csv);
	return parsed;
}

static bool names_are_single(const struct lg_sheet *sheet, const char *const *names,
			     struct lg_error *error)
{
	const struct lg_sheet_row *header = &sheet->header;

	for (; *names != NULL; names++)
		if (find_cell(header, *names, lg_sheet_column(sheet, *names) + 1) < header->count)
			return lg_fail(error, LG_EINVALID, "line %zu: two columns are named \"%s\"",
				       header->line, *names);
	return true;
}

bool lg_sheet_parse(struct lg_span text, const char *const *names, size_t most_rows,
		    struct lg_sheet *sheet, struct lg_error *error)
{
	*sheet = (struct lg_sheet){ 0 };
	for (const char *delimiter = ",;\t|"; *delimiter != '\0'; delimiter++) {
		bool parsed = parse_with(*delimiter, text, names, most_rows, sheet, error);

		if (sheet->header.count > 0)
			return parsed && names_are_single(sheet, names, error);
	}
	lg_error_set(error, LG_EINVALID, "no row names the columns \"%s\"", *names);
	while (*++names != NULL)
		lg_error_set(error, LG_EINVALID, "%s and \"%s\"", error->text, *names);
	return lg_fail(error, LG_EINVALID, "%s; add one, with commas, semicolons or tabs",
		       error->text);
}
