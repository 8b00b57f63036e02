#include "conf/pay_file.h"

#include "base/map.h"
#include "base/memory.h"
#include "conf/file.h"
#include "conf/sheet.h"
#include "conf/typed.h"

#define PAY_FILE_MOST (16 * LG_MIB)
#define DIGITS "0123456789"

struct reading {
	const char *path;
	struct lg_sheet sheet;
	size_t to, amount;  /* columns */
	bool has_commas;    /* the sheet may come from where a point marks thousands */
	struct lg_map seen; /* the line of each payment */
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
	    strcmp(lg_buf_text(&by_point), lg_buf_text(&by_comma)) != 0 && reading->has_commas) {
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

static bool parse_row(const struct reading *reading, const struct lg_sheet_row *row,
		      struct lg_payment *payment, struct lg_error *error)
{
	const char *to = lg_sheet_cell(row, reading->to),
		   *amount = lg_sheet_cell(row, reading->amount);
	bool is_split = reading->sheet.delimiter == ',' && strchr(amount, '.') == NULL &&
			strncmp(lg_sheet_cell(row, reading->amount + 1), "000", 3) == 0 &&
			strspn(lg_sheet_cell(row, reading->amount + 1), DIGITS) == 3;

	if (row->count > reading->sheet.header.count || is_split)
		return lg_fail(error, LG_EINVALID,
			       "%s; a comma can mark thousands, decimals or a new cell, so write "
			       "1000 or 1.5 without one",
			       is_split ? "the amount seems to go on in the next cell"
					: "it has more cells than the header");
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
	reading->has_commas = sheet->delimiter == ';';
	for (size_t i = 0; i < sheet->count; i++)
		reading->has_commas |=
			strchr(lg_sheet_cell(&sheet->rows[i], reading->amount), ',') != NULL;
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
