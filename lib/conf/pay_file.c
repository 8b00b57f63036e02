#include "conf/pay_file.h"

#include <ctype.h>
#include <strings.h>

#include "base/map.h"
#include "base/memory.h"
#include "conf/file.h"
#include "conf/sheet.h"
#include "conf/typed.h"

#define PAY_FILE_MOST (16 * LG_MIB)
#define DECIMALS 8
#define DIGITS "0123456789"

struct reading {
	const char *path;
	struct lg_sheet sheet;
	size_t to, amount;   /* columns */
	bool is_continental; /* the sheet may come from where a point marks thousands */
	bool is_ragged;	     /* its rows differ in width, so it was typed and not exported */
	struct lg_map seen;  /* the line of each payment */
};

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
static bool put_reading(struct lg_buf *out, const char *text, char point)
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

static bool parse_amount(const struct reading *reading, const char *text, int64_t *units,
			 struct lg_error *error)
{
	struct lg_buf by_point = { 0 }, by_comma = { 0 };
	bool point_fits = put_reading(&by_point, text, '.');
	bool comma_fits = put_reading(&by_comma, text, ',');
	bool parsed;

	if (point_fits && comma_fits &&
	    strcmp(lg_buf_text(&by_point), lg_buf_text(&by_comma)) != 0 &&
	    reading->is_continental) {
		bool comma = strchr(text, ',') != NULL;

		parsed = lg_fail(error, LG_EINVALID,
				 "a %s can mark thousands or decimals here; write %s or %s0",
				 comma ? "comma" : "point",
				 lg_buf_text(comma ? &by_point : &by_comma),
				 lg_buf_text(comma ? &by_comma : &by_point));
	} else if (point_fits || comma_fits) {
		parsed = lg_amount_parse(lg_buf_text(point_fits ? &by_point : &by_comma), units,
					 error);
	} else {
		parsed = lg_typed_amount(text, units, error);
	}
	lg_buf_free(&by_point);
	lg_buf_free(&by_comma);
	return parsed;
}

/* Whether the text has the form of a number in which `point` marks decimals. */
static bool is_number(const char *text, char point)
{
	struct lg_buf plain = { 0 };
	bool fits = put_reading(&plain, text, point);

	lg_buf_free(&plain);
	return fits;
}

/* Whether this cell and the next may be one number that was typed with a comma and no quotes. */
static bool may_be_split(const struct lg_sheet_row *row, size_t column)
{
	const char *head = lg_sheet_cell(row, column), *tail = lg_sheet_cell(row, column + 1);
	size_t digits = strspn(tail, DIGITS), len = strspn(tail, DIGITS ".");
	const char *unit = tail + len + strspn(tail + len, " ");
	bool is_thousand = digits == 3 && strspn(tail, "0") == 3;

	if (digits == 0 || lg_sheet_is_quoted(row, column) || lg_sheet_is_quoted(row, column + 1))
		return false;
	if (*unit != '\0' && strcasecmp(unit, "UGD") != 0 && strncasecmp(unit, "coin", 4) != 0 &&
	    !is_thousand)
		return false;
	/* 12,0 and 12,00 are 12 either way, but 1.250,00 is not, and 1,00,000 is a lakh. */
	if (digits <= 2 && len == strspn(tail, "0") && strchr(head, '.') == NULL &&
	    (digits == 1 || !isdigit((uint8_t)*lg_sheet_cell(row, column + 2))))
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
static bool has_one_amount(const struct reading *reading, const struct lg_sheet_row *row,
			   struct lg_error *error)
{
	const char *next = lg_sheet_cell(row, reading->amount + 1);
	bool next_may_be_amount = reading->is_ragged && *next != '\0' && is_number(next, '.');

	if (row->count > reading->sheet.header.count)
		return lg_fail(error, LG_EINVALID,
			       "it has more cells than the header; a comma can mark thousands, "
			       "decimals or a new cell, so write 1000 or 1.5 without one");
	if (reading->sheet.delimiter != ',')
		return true;
	for (size_t column = reading->to + 1; column <= reading->amount; column++)
		if ((column == reading->amount || next_may_be_amount) && may_be_split(row, column))
			return lg_fail(
				error, LG_EINVALID,
				"%.50s,%.50s can be one number or two cells, which changes the "
				"amount; write one number without a comma, or put each cell "
				"in quotes",
				lg_sheet_cell(row, column), lg_sheet_cell(row, column + 1));
	return true;
}

static bool parse_row(const struct reading *reading, const struct lg_sheet_row *row,
		      struct lg_payment *payment, struct lg_error *error)
{
	const char *to = lg_sheet_cell(row, reading->to);
	const char *amount = lg_sheet_cell(row, reading->amount);

	if (!has_one_amount(reading, row, error))
		return false;
	if (!lg_typed_address(to, &payment->to, error))
		return lg_fail_in(error, "to \"%.70s\"", to);
	return parse_amount(reading, amount, &payment->amount, error) ||
	       lg_fail_in(error, "amount \"%.50s\"", amount);
}

static void note_repeat(struct reading *reading, size_t line, const struct lg_payment *payment,
			struct lg_log *log)
{
	struct payment_key key = { .to = payment->to };

	memcpy(key.amount, &payment->amount, sizeof key.amount);
	size_t *first_line = lg_map_put(&reading->seen, &key);

	if (*first_line == 0)
		*first_line = line;
	else
		lg_log(log, LG_WARN, "%s: line %zu repeats line %zu, and both will be paid",
		       reading->path, line, *first_line);
}

static struct lg_payment *parse_rows(struct reading *reading, struct lg_log *log,
				     struct lg_error *error)
{
	const struct lg_sheet *sheet = &reading->sheet;
	struct lg_payment *payments = lg_alloc(sheet->count + 1, sizeof *payments);
	size_t bad = 0;

	reading->to = lg_sheet_column(sheet, "to");
	reading->amount = lg_sheet_column(sheet, "amount");
	reading->is_continental = sheet->delimiter == ';';
	for (size_t i = 0; i < sheet->count; i++) {
		const char *amount = lg_sheet_cell(&sheet->rows[i], reading->amount);

		reading->is_continental |= strchr(amount, ',') != NULL ||
					   (is_number(amount, ',') && !is_number(amount, '.'));
		reading->is_ragged |= sheet->rows[i].width != sheet->header.width;
	}
	for (size_t i = 0; i < sheet->count; i++) {
		size_t line = sheet->rows[i].line;

		if (parse_row(reading, &sheet->rows[i], &payments[i], error)) {
			note_repeat(reading, line, &payments[i], log);
		} else {
			lg_log(log, LG_ERROR, "%s: line %zu: %s", reading->path, line, error->text);
			bad++;
		}
	}
	if (bad == 0 && sheet->count > 0)
		return payments;
	free(payments);
	if (bad == 0)
		lg_error_set(error, LG_EINVALID, "there is no payment below the header");
	else
		lg_error_set(error, LG_EINVALID, "%zu of %zu rows are bad, so none is used", bad,
			     sheet->count);
	return NULL;
}

struct lg_payment *lg_pay_file_read(const char *path, struct lg_log *log, size_t *count,
				    struct lg_error *error)
{
	static const char *const names[] = { "to", "amount", NULL };
	struct reading reading = { path, .seen = LG_MAP(struct payment_key, size_t) };
	struct lg_payment *payments = NULL;
	struct lg_buf text = { 0 };

	if (lg_text_file_read(path, PAY_FILE_MOST, &text, error)) {
		if (lg_sheet_parse(lg_buf_span(&text), names, LG_PAY_FILE_MAX_ROWS, &reading.sheet,
				   error))
			payments = parse_rows(&reading, log, error);
		if (payments == NULL)
			lg_error_locate(error, "%s", path);
	}
	*count = reading.sheet.count;
	lg_sheet_free(&reading.sheet);
	lg_map_free(&reading.seen);
	lg_buf_free(&text);
	return payments;
}
