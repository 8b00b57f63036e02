/*
 * A payment sheet is read in two steps. libcsv cuts it into rows below a header, with whichever
 * delimiter gives that header. Then each row must yield one recipient and exactly one amount.
 */
#include "conf/pay_file.h"

#include <csv.h>
#include <ctype.h>
#include <strings.h>

#include "base/containers.h"
#include "base/memory.h"
#include "conf/file.h"
#include "conf/typed.h"

struct row {
	size_t line;  /* where it starts, from 1 */
	size_t count; /* without the empty cells at its end; never 0 */
	size_t width; /* with them */
	char *cells; /* trimmed, each after a byte that tells if it was quoted, and before a zero */
};

/* The headings that a column may have: lists that end with NULL. */
struct headings {
	const char *const *to, *const *amount;
};

struct sheet {
	struct headings headings;
	char delimiter;
	struct row header;
	struct row *rows; /* those below the header that are not empty */
	size_t count, capacity;
};

#define MAX_COLUMNS 256

struct parse {
	struct sheet *sheet;
	size_t line;
	struct row row;
	struct lg_buf cells; /* of that row */
	size_t columns;	     /* that it has so far, empty or not */
	bool is_too_wide;
	bool saw_quote; /* in the piece of text that libcsv is reading */
};

static void free_sheet(struct sheet *sheet)
{
	free(sheet->header.cells);
	for (size_t i = 0; i < sheet->count; i++)
		free(sheet->rows[i].cells);
	free(sheet->rows);
}

/* "" beyond the row's end. */
static const char *cell_at(const struct row *row, size_t column)
{
	const char *cell = row->cells + 1;

	if (column >= row->count)
		return "";
	while (column-- > 0)
		cell += strlen(cell) + 2;
	return cell;
}

/* Moves past what may stand between the words of a heading, or around them. */
static const char *next_letter(const char *text)
{
	return text + strspn(text, " \t\r\n_-:()[]");
}

/* Whether the two are the same but for case and such marks, as "Amount (UGD)" and "amount ugd". */
static bool reads_as(const char *cell, const char *name)
{
	for (;; cell++, name++) {
		cell = next_letter(cell);
		name = next_letter(name);
		if (*cell == '\0' || tolower((uint8_t)*cell) != tolower((uint8_t)*name))
			return *cell == *name;
	}
}

static bool is_one_of(const char *cell, const char *const *names)
{
	while (*names != NULL && !reads_as(cell, *names))
		names++;
	return *names != NULL;
}

static size_t find_cell(const struct row *row, const char *const *names, size_t from)
{
	for (const char *cell = cell_at(row, from); from < row->count && !is_one_of(cell, names);
	     cell += strlen(cell) + 2)
		from++;
	return from;
}

static bool is_quoted(const struct row *row, size_t column)
{
	return column < row->count && cell_at(row, column)[-1];
}

static void end_cell(void *bytes, size_t len, void *context)
{
	struct parse *parse = context;
	struct lg_span text = lg_trim((struct lg_span){ len > 0 ? bytes : "", len });

	if (parse->columns == MAX_COLUMNS) {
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

static bool is_header(const struct row *row, struct headings headings)
{
	return find_cell(row, headings.to, 0) < row->count &&
	       find_cell(row, headings.amount, 0) < row->count;
}

static void end_row(int terminator, void *context)
{
	struct parse *parse = context;
	struct sheet *sheet = parse->sheet;
	struct row *row = &parse->row;

	(void)terminator;
	row->width = parse->columns;
	row->cells = lg_memdup(parse->cells.p, parse->cells.len);
	if (sheet->header.count == 0 && is_header(row, sheet->headings)) {
		sheet->header = *row;
	} else if (sheet->header.count > 0 && row->count > 0) {
		LG_GROW(sheet->rows, sheet->capacity, sheet->count + 1);
		sheet->rows[sheet->count++] = *row;
	} else {
		free(row->cells);
	}
	*row = (struct row){ .line = parse->line + 1 };
	parse->cells.len = parse->columns = 0;
}

/* The length of the first line, with its LF, CR or CRLF. */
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
		       struct lg_error *error)
{
	bool sound = true;

	for (size_t len; sound && text.len > 0; text = lg_span_after(text, len)) {
		len = line_length(text);
		parse->line++;
		sound = read_line(csv, parse, (struct lg_span){ text.p, len });
		if (parse->sheet->count > LG_PAY_FILE_MAX_ROWS || parse->is_too_wide)
			break;
	}
	if (!sound || csv_fini(csv, end_cell, end_row, parse) != 0)
		return lg_fail(error, LG_EINVALID,
			       "line %zu: a quote is misplaced or never closed; "
			       "put the whole cell in quotes, and double any inside it",
			       parse->row.line);
	if (parse->is_too_wide)
		return lg_fail(error, LG_EINVALID, "line %zu: more than %d columns", parse->line,
			       MAX_COLUMNS);
	return parse->sheet->count <= LG_PAY_FILE_MAX_ROWS ||
	       lg_fail(error, LG_EINVALID, "more than %d rows; split the file",
		       LG_PAY_FILE_MAX_ROWS);
}

static bool parse_with(char delimiter, struct lg_span text, struct sheet *sheet,
		       struct lg_error *error)
{
	struct parse parse = { sheet, .row.line = 1 };
	struct csv_parser csv;

	/* Without strict parsing, an open quote could swallow the rows after it unnoticed. */
	csv_init(&csv, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
	csv_set_delim(&csv, (unsigned char)delimiter);
	sheet->delimiter = delimiter;
	bool parsed = read_lines(&csv, &parse, text, error);

	lg_buf_free(&parse.cells);
	csv_free(&csv);
	return parsed;
}

/* The plain "to" and "amount" are tried first, so that a sheet may have the others beside them. */
static const char *const plain_to[] = { "to", NULL }, *const plain_amount[] = { "amount", NULL };
static const char *const usual_to[] = {
	"to",
	"address",
	"recipient",
	"account",
	"wallet",
	"destination",
	"payee",
	"beneficiary",
	"to address",
	"recipient address",
	"wallet address",
	"destination address",
	"payee address",
	"ugd address",
	"pay to",
	"public key",
	NULL,
};
static const char *const usual_amount[] = {
	"amount",	"amount ugd",	   "amount in ugd", "ugd amount", "ugd",
	"amount coins", "amount in coins", "coins",	    "value",	  "value ugd",
	"sum",		"payment",	   "payout",	    NULL,
};

/*
 * The header is the first row that has both headings. `given` is what the user named, if anything.
 * Free the sheet either way.
 */
static bool parse_sheet(struct lg_span text, struct headings given, struct sheet *sheet,
			struct lg_error *error)
{
	const struct headings tries[] = { { plain_to, plain_amount },
					  { plain_to, usual_amount },
					  { usual_to, plain_amount },
					  { usual_to, usual_amount } };

	for (size_t i = 0; i < LG_COUNT(tries); i++) {
		sheet->headings =
			(struct headings){ *given.to ? given.to : tries[i].to,
					   *given.amount ? given.amount : tries[i].amount };
		for (const char *delimiter = ",;\t|"; *delimiter != '\0'; delimiter++) {
			bool parsed = parse_with(*delimiter, text, sheet, error);

			if (sheet->header.count > 0)
				return parsed;
		}
	}
	return lg_fail(error, LG_EINVALID,
		       "no row names the columns \"%.50s\" and \"%.50s\"; add one, with commas, "
		       "semicolons or tabs, or give their headings as --to-column and "
		       "--amount-column",
		       *sheet->headings.to, *sheet->headings.amount);
}

/* The one column that has any of these headings, or else the header's width. */
static bool find_column(const struct sheet *sheet, const char *const *names, const char *option,
			size_t *column, struct lg_error *error)
{
	const struct row *header = &sheet->header;
	size_t other = find_cell(header, names, (*column = find_cell(header, names, 0)) + 1);

	if (other >= header->count)
		return true;
	if (reads_as(cell_at(header, *column), cell_at(header, other)))
		return lg_fail(error, LG_EINVALID, "line %zu: two columns are named \"%.50s\"",
			       header->line, names[1] == NULL ? *names : cell_at(header, other));
	return lg_fail(error, LG_EINVALID,
		       "line %zu: both \"%.50s\" and \"%.50s\" may be meant; choose one with %s",
		       header->line, cell_at(header, *column), cell_at(header, other), option);
}

/* Under "Recipient" beside "Address" stands a name, so the first payment tells which is meant. */
static bool find_recipients(const struct sheet *sheet, size_t *column, struct lg_error *error)
{
	size_t found = 0;

	for (size_t i = 0; sheet->headings.to == usual_to && sheet->count > 0 &&
			   (i = find_cell(&sheet->header, usual_to, i)) < sheet->header.count;
	     i++) {
		struct lg_address address;

		if (lg_typed_address(cell_at(sheet->rows, i), &address, error)) {
			*column = i;
			found++;
		}
	}
	return found == 1 || find_column(sheet, sheet->headings.to, "--to-column", column, error);
}

#define PAY_FILE_MAX (16 * LG_MIB)
#define DECIMALS 8
#define DIGITS "0123456789"

struct sum {
	int64_t of_all, since_totals;
};

struct reader {
	const char *path;
	struct sheet sheet;
	size_t to, amount, fee; /* columns; the last is the header's width if no fee is read */
	struct sum amounts, fees;
	bool is_continental; /* the sheet may come from where a point marks thousands */
	bool is_ragged;	     /* its rows differ in width, so it was typed and not exported */
	struct lg_map seen;  /* the line of each payment */
};

static bool reads_fees(const struct reader *reader)
{
	return reader->fee < reader->sheet.header.count;
}

struct payment_key {
	struct lg_address to;
	uint8_t amount[sizeof(int64_t)];
};

/* Whether the text up to `end` is like 1,234,567 with that mark. */
static bool is_grouped(const char *text, const char *end, const char *mark)
{
	size_t lead = strspn(text, DIGITS);

	if (lead < 1 || lead > 3 || text[0] == '0' || text + lead == end)
		return false;
	for (text += lead; text < end; text += strlen(mark) + 3)
		if (strncmp(text, mark, strlen(mark)) != 0 ||
		    strspn(text + strlen(mark), DIGITS) != 3)
			return false;
	return text == end;
}

/* Writes the amount as it is meant if `point` marks decimals. False if it cannot be meant so. */
static bool put_plain_number(struct lg_buf *out, const char *text, char point)
{
	const char *marks[] = { point == '.' ? "," : ".", " ", "\u00a0", "\u202f", "'", "\u2019" };
	const char *end = strchrnul(text, point);
	bool fits = end > text && text + strspn(text, DIGITS) == end;

	for (size_t i = 0; i < LG_COUNT(marks); i++)
		fits |= is_grouped(text, end, marks[i]);
	if (!fits || (*end != '\0' && end[1 + strspn(end + 1, DIGITS)] != '\0'))
		return false;
	for (; *text != '\0'; text++)
		if (text == end || strchr(DIGITS, *text) != NULL)
			lg_put_u8(out, text == end ? '.' : (uint8_t)*text);
	return true;
}

static bool parse_amount(const struct reader *reader, const char *text, bool may_be_zero,
			 int64_t *units, struct lg_error *error)
{
	struct lg_buf by_point = { 0 }, by_comma = { 0 };
	bool point_fits = put_plain_number(&by_point, text, '.');
	bool comma_fits = put_plain_number(&by_comma, text, ',');
	bool parsed;

	if (point_fits && comma_fits &&
	    strcmp(lg_buf_text(&by_point), lg_buf_text(&by_comma)) != 0 && reader->is_continental) {
		bool comma = strchr(text, ',') != NULL;

		parsed = lg_fail(error, LG_EINVALID,
				 "a %s can mark thousands or decimals here; write %s or %s0",
				 comma ? "comma" : "point",
				 lg_buf_text(comma ? &by_point : &by_comma),
				 lg_buf_text(comma ? &by_comma : &by_point));
	} else if (point_fits || comma_fits) {
		parsed = (may_be_zero ? lg_fee_parse : lg_amount_parse)(
			lg_buf_text(point_fits ? &by_point : &by_comma), units, error);
	} else if (isdigit((uint8_t)*text) && (strstr(text, "E+") || strstr(text, "E-"))) {
		parsed =
			lg_fail(error, LG_EINVALID,
				"a spreadsheet may round what it writes with an exponent; "
				"format the column as a number with 8 decimals, and save it again");
	} else {
		parsed = (may_be_zero ? lg_typed_fee : lg_typed_amount)(text, units, error);
	}
	lg_buf_free(&by_point);
	lg_buf_free(&by_comma);
	return parsed;
}

/* Whether the text has the form of a number in which `point` marks decimals. */
static bool is_number(const char *text, char point)
{
	struct lg_buf plain = { 0 };
	bool fits = put_plain_number(&plain, text, point);

	lg_buf_free(&plain);
	return fits;
}

/* Whether this cell and the next may be one number that was typed with a comma and no quotes. */
static bool may_be_split(const struct row *row, size_t column)
{
	const char *head = cell_at(row, column), *tail = cell_at(row, column + 1);
	size_t digits = strspn(tail, DIGITS), len = strspn(tail, DIGITS ".");
	const char *unit = tail + len + strspn(tail + len, " ");
	bool is_thousand = digits == 3 && strspn(tail, "0") == 3;

	if (digits == 0 || is_quoted(row, column) || is_quoted(row, column + 1))
		return false;
	if (*unit != '\0' && strcasecmp(unit, "UGD") != 0 && strncasecmp(unit, "coin", 4) != 0 &&
	    !is_thousand)
		return false;
	/* 12,0 and 12,00 are 12 either way, but 1.250,00 is not, and 1,00,000 is a lakh. */
	if (digits <= 2 && len == strspn(tail, "0") && strchr(head, '.') == NULL &&
	    (digits == 1 || !isdigit((uint8_t)*cell_at(row, column + 2))))
		return false;

	char *joined = lg_format("%s,%.*s", head, (int)len, tail);
	bool is_one = is_number(joined, '.') || (digits <= DECIMALS && is_number(joined, ','));

	free(joined);
	return is_one;
}

/*
 * A comma inside a number moves every later cell to the right, which goes unseen in a row that
 * leaves out its last cell. A move before the recipient is seen, as that is then no address.
 */
static bool has_one_amount(const struct reader *reader, const struct row *row,
			   struct lg_error *error)
{
	size_t last = reads_fees(reader) ? LG_MAX(reader->amount, reader->fee) : reader->amount;
	const char *next = cell_at(row, last + 1);
	bool next_may_be_amount = reader->is_ragged && *next != '\0' && is_number(next, '.');

	if (row->count > reader->sheet.header.count)
		return lg_fail(error, LG_EINVALID,
			       "it has more cells than the header; a comma can mark thousands, "
			       "decimals or a new cell, so write 1000 or 1.5 without one");
	if (reader->sheet.delimiter != ',')
		return true;
	for (size_t column = reader->to + 1; column <= last; column++)
		if ((column == reader->amount || column == reader->fee || next_may_be_amount) &&
		    may_be_split(row, column))
			return lg_fail(
				error, LG_EINVALID,
				"%.50s,%.50s can be one number or two cells, which changes the "
				"amount; write one number without a comma, or put each cell "
				"in quotes",
				cell_at(row, column), cell_at(row, column + 1));
	return true;
}

static bool parse_row(const struct reader *reader, const struct row *row,
		      struct lg_payment *payment, struct lg_error *error)
{
	const char *to = cell_at(row, reader->to);
	const char *amount = cell_at(row, reader->amount), *fee = cell_at(row, reader->fee);

	if (!has_one_amount(reader, row, error))
		return false;
	if (!lg_typed_address(to, &payment->to, error))
		return lg_fail_in(error, "to \"%.70s\"", to);
	if (!parse_amount(reader, amount, false, &payment->amount, error))
		return lg_fail_in(error, "amount \"%.50s\"", amount);
	return !reads_fees(reader) || parse_amount(reader, fee, true, &payment->fee, error) ||
	       lg_fail_in(error, "fee \"%.50s\"", fee);
}

/* Totals */

static bool is_totals_row(const struct reader *reader, const struct row *row, size_t payments)
{
	static const char *const labels[] = { "total",	     "totals",	 "sum",
					      "grand total", "subtotal", NULL };
	const char *to = cell_at(row, reader->to);
	bool is_last = row == &reader->sheet.rows[reader->sheet.count - 1];
	size_t filled = 0;

	if (*to != '\0')
		return is_one_of(to, labels);
	for (size_t column = 0; column < row->count; column++)
		filled += column != reader->amount && column != reader->fee &&
			  *cell_at(row, column) != '\0';
	/* Without a label, anything else in the row suggests a payment that lacks its recipient. */
	return find_cell(row, labels, 0) < row->count || (is_last && filled == 0 && payments > 1);
}

/* It stops at the highest amount that there is. */
static void add_to(struct sum *sum, int64_t units)
{
	sum->of_all += LG_MIN(units, INT64_MAX - sum->of_all);
	sum->since_totals += LG_MIN(units, INT64_MAX - sum->since_totals);
}

static bool check_total(const struct reader *reader, const char *cell, struct sum sum,
			const char *what, struct lg_error *error)
{
	int64_t total;

	if (!parse_amount(reader, cell, true, &total, error))
		return lg_fail_in(error, "total \"%.50s\"", cell);
	return total == sum.of_all || total == sum.since_totals ||
	       lg_fail(error, LG_EINVALID, "it is a total of %s, but the %s above it come to %s",
		       lg_amount_text(total).text, what, lg_amount_text(sum.of_all).text);
}

static bool check_totals(struct reader *reader, const struct row *row, struct lg_error *error)
{
	const char *fee = reads_fees(reader) ? cell_at(row, reader->fee) : "";

	if (!check_total(reader, cell_at(row, reader->amount), reader->amounts, "amounts", error) ||
	    (*fee != '\0' && !check_total(reader, fee, reader->fees, "fees", error)))
		return false;
	reader->amounts.since_totals = reader->fees.since_totals = 0;
	return true;
}

/* The rows as a whole */

static void note_repeat(struct reader *reader, size_t line, const struct lg_payment *payment,
			struct lg_log *log)
{
	struct payment_key key = { .to = payment->to };

	memcpy(key.amount, &payment->amount, sizeof key.amount);
	size_t *first_line = lg_map_put(&reader->seen, &key);

	if (*first_line == 0)
		*first_line = line;
	else
		lg_log(log, LG_WARN, "%s: line %zu repeats line %zu, and both will be paid",
		       reader->path, line, *first_line);
}

static bool find_columns(struct reader *reader, const char *fee, struct lg_error *error)
{
	const struct sheet *sheet = &reader->sheet;

	reader->fee = sheet->header.count;
	if (!find_recipients(sheet, &reader->to, error) ||
	    !find_column(sheet, sheet->headings.amount, "--amount-column", &reader->amount,
			 error) ||
	    (fee != NULL && !find_column(sheet, (const char *const[]){ fee, NULL }, "--fee-column",
					 &reader->fee, error)))
		return false;
	if (fee != NULL && !reads_fees(reader))
		return lg_fail(error, LG_EINVALID, "line %zu: no column is named \"%.50s\"",
			       sheet->header.line, fee);
	return reader->fee != reader->amount ||
	       lg_fail(error, LG_EINVALID, "line %zu: one column cannot be both amount and fee",
		       sheet->header.line);
}

/* Any heading with the word in it counts, since a warning too many does no harm. */
static void note_unused_fees(const struct reader *reader, struct lg_pay_sheet *payments)
{
	const struct sheet *sheet = &reader->sheet;

	for (size_t column = 0; column < sheet->header.count && !reads_fees(reader); column++) {
		const char *heading = cell_at(&sheet->header, column);
		const char *word = strcasestr(heading, "fee");
		bool has_word = word != NULL &&
				(word == heading || !islower((uint8_t)word[-1]) || *word == 'F') &&
				(!isalpha((uint8_t)word[3]) || tolower((uint8_t)word[3]) == 's');

		for (size_t i = 0; has_word && column != reader->amount && i < sheet->count; i++)
			if (*cell_at(&sheet->rows[i], column) != '\0')
				snprintf(payments->unused_fee_column,
					 sizeof payments->unused_fee_column, "%s", heading);
	}
}

static void learn_habits(struct reader *reader)
{
	const struct sheet *sheet = &reader->sheet;

	reader->is_continental = sheet->delimiter == ';';
	for (size_t i = 0; i < sheet->count; i++) {
		const char *amount = cell_at(&sheet->rows[i], reader->amount);

		reader->is_continental |=
			strchr(amount, ',') != NULL ||
			(is_number(amount, ',') && !is_number(amount, '.')) ||
			(reads_fees(reader) && strchr(cell_at(&sheet->rows[i], reader->fee), ','));
		reader->is_ragged |= sheet->rows[i].width != sheet->header.width;
	}
}

static bool parse_rows(struct reader *reader, struct lg_log *log, struct lg_pay_sheet *payments,
		       struct lg_error *error)
{
	const struct sheet *sheet = &reader->sheet;
	size_t bad = 0;

	payments->rows = lg_alloc(sheet->count + 1, sizeof *payments->rows);
	learn_habits(reader);
	for (const struct row *row = sheet->rows; row != NULL && row < sheet->rows + sheet->count;
	     row++) {
		struct lg_payment *payment = &payments->rows[payments->count];
		bool is_totals = is_totals_row(reader, row, payments->count + bad);

		if (is_totals && bad > 0) /* its sum cannot be known */
			continue;
		if (is_totals && has_one_amount(reader, row, error) &&
		    check_totals(reader, row, error)) {
			lg_log(log, LG_INFO,
			       "%s: line %zu is a total, which adds up and is not paid",
			       reader->path, row->line);
		} else if (!is_totals && parse_row(reader, row, payment, error)) {
			note_repeat(reader, row->line, payment, log);
			add_to(&reader->amounts, payment->amount);
			add_to(&reader->fees, payment->fee);
			payments->count++;
		} else {
			lg_log(log, LG_ERROR, "%s: line %zu: %s", reader->path, row->line,
			       error->text);
			bad++;
		}
	}
	if (bad > 0)
		return lg_fail(error, LG_EINVALID, "%zu of %zu rows are bad, so none is used", bad,
			       sheet->count);
	return payments->count > 0 ||
	       lg_fail(error, LG_EINVALID, "there is no payment below the header");
}

bool lg_pay_file_read(const char *path, const struct lg_pay_columns *columns, struct lg_log *log,
		      struct lg_pay_sheet *payments, struct lg_error *error)
{
	const char *const to[] = { columns->to, NULL }, *const amount[] = { columns->amount, NULL };
	struct reader reader = { path, .seen = LG_MAP(struct payment_key, size_t) };
	struct lg_buf text = { 0 };

	*payments = (struct lg_pay_sheet){ 0 };

	bool is_read = lg_text_file_read(path, PAY_FILE_MAX, &text, error) &&
		       ((parse_sheet(lg_buf_span(&text), (struct headings){ to, amount },
				     &reader.sheet, error) &&
			 find_columns(&reader, columns->fee, error) &&
			 parse_rows(&reader, log, payments, error)) ||
			lg_fail_in(error, "%s", path));

	if (is_read) {
		note_unused_fees(&reader, payments);
	} else {
		free(payments->rows);
		payments->rows = NULL;
	}
	free_sheet(&reader.sheet);
	lg_map_free(&reader.seen);
	lg_buf_free(&text);
	return is_read;
}
