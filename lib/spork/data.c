#include "spork/data.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "chain/policy.h"
#include "crypto/p521.h"

#define MAX_ADDRESS_SIZE 128
#define MAX_AMOUNT_SIZE 48
#define MAX_APPROVAL_SIZE 255
#define VESTING_NUMBERS_SIZE 40
#define COIN_DECIMALS 8
#define NANOS_PER_SECOND 1000000000
/* The first and last second of the years -10^9 and 10^9. */
#define MIN_START INT64_C(-31557014167219200)
#define MAX_START INT64_C(31556889864403199)

/* clang-format off */
#define U8(name, initial) { (name), 1, 0, UINT8_MAX, (initial), false }
#define U16(name, initial) { (name), 2, 0, UINT16_MAX, (initial), false }
#define U32(name, initial) { (name), 4, 0, UINT32_MAX, (initial), false }
#define I32(name, initial) { (name), 4, INT32_MIN, INT32_MAX, (initial), false }
#define I64(name, initial) { (name), 8, INT64_MIN, INT64_MAX, (initial), false }
#define COINS(name, max) { (name), 8, 0, (max), 0, true }

static const struct lg_spork_number vesting[] = {
	I64("startSeconds", 0), I32("startNanos", 0),
	I64("durationSeconds", 0), I32("durationNanos", 0),
	I32("parts", 0), I32("cliff", 0), I32("percent", 0), I32("block", 0),
	{ 0 },
};

static const struct lg_spork_number storage[] = {
	I64("maxBytesPerNode", INT64_C(10) << 30), I32("chunkSize", 1 << 20),
	I32("fragmentSize", 1 << 16), U16("outerParityPercent", 50), U16("maxOuterDataChunks", 32),
	U16("innerParityPercent", 50), U16("maxParityPercent", 100),
	I32("repairIntervalMinutes", 60), U16("tombstoneDays", 30), U8("manifestCopies", 3),
	U8("placementSlack", 8), U8("repairThresholdPercent", 50), U8("extraPoolPercent", 20),
	{ 0 },
};

static const struct lg_spork_number fee[] = {
	COINS("minimumTransferFee", LG_POLICY_MAX_FEE),
	COINS("minimumNewAccountAmount", LG_POLICY_MAX_NEW_ACCOUNT),
	{ 0 },
};

static const struct lg_spork_number communication[] = {
	U16("groupSize", 8), U32("reorganizePeriodSeconds", 3600), U16("chainsPerGroup", 4),
	U16("clientsPerChain", 16), U32("chainCapacityBytes", 32 << 20),
	U16("retentionSeconds", 30), U32("maxEntryBytes", 16384), U16("sessionIdleSeconds", 300),
	U16("communicationFlags", 3),
	{ 0 },
};

const struct lg_spork_spec lg_spork_specs[LG_SPORK_TYPES] = {
	{ 3000, "BOARD_KEYS", LG_SHAPE_CHAIN, LG_REACH_RECENT, true, "chain", 1, 64, NULL, 0 },
	{ 1000, "MINT_STORAGE", LG_SHAPE_MINTS, LG_REACH_ALL, false, "mints", 3, 16384, NULL, 5 },
	{ 1010, "MINT_SUPPLY", LG_SHAPE_AMOUNT, LG_REACH_ALL, true, .member = "maxSupply" },
	{ 1020, "VESTING_STORAGE", LG_SHAPE_VESTINGS, LG_REACH_ALL, false, "vestingAddresses",
	  3, 4096, vesting, 5 },
	{ 1030, "STORAGE", LG_SHAPE_NUMBERS, LG_REACH_ALL, false, .numbers = storage, 6 },
	{ 1040, "LEDGER_BLACKLIST", LG_SHAPE_HASHES, LG_REACH_LEDGER, true, "legacyAddresses",
	  2, 4096, NULL, 0 },
	{ 1050, "LEDGER_FEE", LG_SHAPE_NUMBERS, LG_REACH_LEDGER, true, .numbers = fee },
	{ 1060, "COMMUNICATION", LG_SHAPE_NUMBERS, LG_REACH_LEDGER, false,
	  .numbers = communication, 8 },
	{ 1070, "LEGACY_WHITELIST", LG_SHAPE_HASHES, LG_REACH_RECENT, true,
	  "approvedLegacyAddresses", 2, 4096, NULL, 0 },
	{ 2001, "STATISTICS_PUBKEY", LG_SHAPE_TEXT, LG_REACH_ALL, false, "publicKey",
	  .reserved = 8 },
};
/* clang-format on */

enum lg_spork_type lg_spork_type_numbered(uint64_t number)
{
	enum lg_spork_type type = 0;

	while (type < LG_SPORK_TYPES && lg_spork_specs[type].number != number)
		type++;
	return type;
}

enum lg_spork_type lg_spork_type_named(const char *name)
{
	char *tidy = lg_strdup(name);
	enum lg_spork_type type = 0;

	for (char *hyphen = tidy; (hyphen = strchr(hyphen, '-')) != NULL;)
		*hyphen = '_';
	while (type < LG_SPORK_TYPES && strcasecmp(tidy, lg_spork_specs[type].name) != 0)
		type++;
	free(tidy);
	return type;
}

/* Fields */

int64_t lg_read_spork_number(struct lg_reader *reader, const struct lg_spork_number *number)
{
	uint64_t sign = number->min < 0 ? UINT64_C(1) << (8 * number->size - 1) : 0;

	return (int64_t)((lg_read_uint(reader, number->size) ^ sign) - sign);
}

static bool put_text(struct lg_buf *out, struct lg_span text, size_t max, struct lg_error *error)
{
	if (text.len > max || !lg_utf8_valid(text))
		return lg_fail(error, LG_EINVALID, "a text is not UTF-8 of at most %zu bytes", max);
	lg_put_span(out, text);
	lg_put_u8(out, 0);
	return true;
}

/* Amounts */

/* Its value is `digits` divided by 10 to the power of `scale`. Zero has no digits. */
struct decimal {
	bool is_negative;
	char digits[MAX_AMOUNT_SIZE + 1];
	int count, scale;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static const char *skip_sign(const char *at)
{
	return at + (*at == '-' || *at == '+');
}

static bool parse_decimal(const char *text, struct decimal *number)
{
	const char *at = skip_sign(text);
	bool has_point = false, has_digit = false;
	int exponent = 0;

	*number = (struct decimal){ .is_negative = *text == '-' };
	for (; is_digit(*at) || (*at == '.' && !has_point); at++) {
		number->scale += has_point;
		has_point |= *at == '.';
		has_digit |= *at != '.';
		if (*at != '.' && (*at != '0' || number->count > 0))
			number->digits[number->count++] = *at;
	}
	if (*at == 'e' || *at == 'E') {
		bool is_negative = at[1] == '-';

		at = skip_sign(at + 1);
		has_digit &= is_digit(*at);
		for (; is_digit(*at); at++) /* any exponent near the cap is out of range */
			exponent = LG_MIN(10 * exponent + *at - '0', 1000);
		number->scale += is_negative ? exponent : -exponent;
	}
	return has_digit && *at == '\0';
}

/* The digit that counts 10 to this power. */
static char digit_at(const struct decimal *number, int power)
{
	int index = number->count - 1 - (power + number->scale);

	return (char)(index >= 0 && index < number->count ? number->digits[index] : '0');
}

static bool is_in_range(const struct decimal *number)
{
	if (number->scale < -12 || number->scale > 48 ||
	    (number->count > 0 && number->count - number->scale > 12))
		return false;
	for (int power = -number->scale; power < -COIN_DECIMALS; power++)
		if (digit_at(number, power) != '0')
			return false;
	return true;
}

/* Appends the plain form, which keeps every decimal: 1.5 and 1.50 are different data. */
static bool put_amount(struct lg_buf *out, struct lg_span amount, struct lg_error *error)
{
	char text[MAX_AMOUNT_SIZE + 1] = "";
	struct decimal number;

	if (amount.len > 0 && amount.len <= MAX_AMOUNT_SIZE)
		memcpy(text, amount.p, amount.len);
	if (!parse_decimal(text, &number))
		return lg_fail(error, LG_EINVALID, "an amount is not a number of at most %d bytes",
			       MAX_AMOUNT_SIZE);
	if (!is_in_range(&number))
		return lg_fail(error, LG_EINVALID,
			       "the amount %s is out of range, or finer than 8 decimals", text);

	int highest = number.count > 0 ? LG_MAX(number.count - number.scale - 1, 0) : 0;

	if (number.is_negative && number.count > 0)
		lg_put_u8(out, '-');
	for (int power = highest; power >= LG_MIN(-number.scale, 0); power--) {
		if (power == -1)
			lg_put_u8(out, '.');
		lg_put_u8(out, (uint8_t)digit_at(&number, power));
	}
	lg_put_u8(out, 0);
	return true;
}

bool lg_spork_units(struct lg_span amount, int64_t *units)
{
	char text[32]; /* only zeros, past the eighth decimal, can be cut off */
	struct lg_error ignored;

	*units = 0;
	if (amount.len == 0 || amount.p[0] == '-')
		return true;
	snprintf(text, sizeof text, "%.*s", (int)amount.len, (const char *)amount.p);
	if (lg_fee_parse(text, units, &ignored))
		return true;
	*units = INT64_MAX;
	return false;
}

/* Lists */

static struct lg_spork_list open_list(enum lg_spork_type type, struct lg_reader reader)
{
	struct lg_spork_list list = { &lg_spork_specs[type], .reader = reader };

	list.left = lg_read_uint(&list.reader, list.spec->count_size);
	lg_read_span(&list.reader, list.spec->reserved);
	return list;
}

struct lg_spork_list lg_spork_list_of(enum lg_spork_type type, struct lg_span data)
{
	return open_list(type, (struct lg_reader){ .rest = data });
}

void lg_put_spork_count(struct lg_buf *out, enum lg_spork_type type, size_t count)
{
	const struct lg_spork_spec *spec = &lg_spork_specs[type];

	lg_put_uint(out, spec->count_size, count);
	lg_put_zeros(out, spec->reserved);
}

static struct lg_span read_since(const struct lg_reader *reader, struct lg_span start)
{
	return (struct lg_span){ start.p, start.len - reader->rest.len };
}

bool lg_spork_next_item(struct lg_spork_list *list, struct lg_spork_item *item)
{
	struct lg_reader *reader = &list->reader;
	struct lg_span start = reader->rest;

	if (list->left == 0)
		return false;
	list->left--;
	*item = (struct lg_spork_item){ 0 };
	if (list->spec->shape == LG_SHAPE_HASHES) {
		item->address = lg_read_span(reader, LG_LEGACY_ADDRESS_SIZE);
	} else {
		item->address = lg_read_terminated(reader);
		if (list->spec->shape == LG_SHAPE_MINTS)
			item->number = lg_read_u32(reader);
		else
			item->numbers = lg_read_span(reader, VESTING_NUMBERS_SIZE);
		item->amount = lg_read_terminated(reader);
	}
	item->bytes = read_since(reader, start);
	return !reader->ran_out;
}

/* Upstream sorts the numbers as signed. */
int lg_spork_item_compare(const struct lg_spork_item *a, const struct lg_spork_item *b)
{
	int order = lg_span_compare(a->address, b->address);
	int32_t first = (int32_t)a->number, second = (int32_t)b->number;

	return order != 0 ? order : (first > second) - (first < second);
}

static int compare_items(const void *a, const void *b)
{
	return lg_spork_item_compare(a, b);
}

/* Carries whole seconds out of the nanoseconds. False if they leave the range. */
static bool put_seconds(struct lg_buf *out, struct lg_reader *reader, int64_t min, int64_t max)
{
	int64_t seconds = lg_read_i64(reader), nanos = lg_read_i32(reader);
	int64_t carry = nanos / NANOS_PER_SECOND - (nanos % NANOS_PER_SECOND < 0);
	bool overflows = __builtin_add_overflow(seconds, carry, &seconds);

	lg_put_i64(out, seconds);
	lg_put_i32(out, (int32_t)(nanos - carry * NANOS_PER_SECOND));
	return !overflows && seconds >= min && seconds <= max;
}

static bool put_item(struct lg_buf *out, enum lg_spork_shape shape,
		     const struct lg_spork_item *item, struct lg_error *error)
{
	struct lg_reader numbers = { .rest = item->numbers };

	if (shape == LG_SHAPE_HASHES) {
		lg_put_span(out, item->address);
		return true;
	}
	if (!put_text(out, item->address, MAX_ADDRESS_SIZE, error))
		return false;
	if (shape == LG_SHAPE_MINTS) {
		lg_put_u32(out, item->number);
		return put_amount(out, item->amount, error);
	}
	if (!put_seconds(out, &numbers, MIN_START, MAX_START) ||
	    !put_seconds(out, &numbers, INT64_MIN, INT64_MAX))
		return lg_fail(error, LG_EINVALID, "a vesting's start or duration is out of range");
	lg_put_span(out, numbers.rest);
	return item->amount.len == 0 ? put_text(out, item->amount, 0, error)
				     : put_amount(out, item->amount, error);
}

static bool take_items(enum lg_spork_type type, struct lg_spork_list *list, struct lg_buf *out,
		       struct lg_error *error)
{
	struct lg_spork_item *items = lg_alloc(list->left + 1, sizeof *items);
	size_t count = 0, distinct = 0;

	while (lg_spork_next_item(list, &items[count]))
		count++;
	qsort(items, count, sizeof *items, compare_items);
	for (size_t i = 0; i < count; i++)
		if (distinct == 0 || lg_spork_item_compare(&items[distinct - 1], &items[i]) != 0)
			items[distinct++] = items[i];

	bool holds = distinct == count || list->spec->shape == LG_SHAPE_HASHES ||
		     lg_fail(error, LG_EINVALID, "an entry is listed twice");

	lg_put_spork_count(out, type, distinct);
	for (size_t i = 0; holds && i < distinct; i++)
		holds = put_item(out, list->spec->shape, &items[i], error);
	free(items);
	return holds;
}

static bool read_bounded(struct lg_reader *reader, struct lg_span *bytes, size_t max)
{
	*bytes = lg_read_sized(reader);
	return bytes->len <= max;
}

/* Also false if the change breaks a limit. */
bool lg_spork_next_change(struct lg_spork_list *list, struct lg_board_change *change)
{
	struct lg_reader *reader = &list->reader;
	struct lg_span start = reader->rest;

	if (list->left == 0)
		return false;
	change->sequence = lg_read_i32(reader);
	change->time = lg_read_i64(reader);
	change->link = lg_read_span(reader, sizeof(struct lg_hash));
	change->key_count = lg_read_u8(reader);

	bool fits = change->key_count <= LG_BOARD_MAX_KEYS;

	for (size_t i = 0; fits && i < change->key_count; i++)
		fits = read_bounded(reader, &change->keys[i], LG_P521_KEY_DIGITS);
	change->decision = read_since(reader, start);
	change->approval_count = lg_read_u8(reader);
	fits &= change->approval_count <= LG_BOARD_MAX_APPROVALS;
	for (size_t i = 0; fits && i < change->approval_count; i++)
		fits = read_bounded(reader, &change->approvals[i].key, LG_P521_KEY_DIGITS) &&
		       read_bounded(reader, &change->approvals[i].signature, MAX_APPROVAL_SIZE);
	list->left -= fits;
	return fits && !reader->ran_out;
}

void lg_put_board_change(struct lg_buf *out, const struct lg_board_change *change)
{
	lg_put_i32(out, change->sequence);
	lg_put_i64(out, change->time);
	lg_put_span(out, change->link);
	lg_put_u8(out, (uint8_t)change->key_count);
	for (size_t i = 0; i < change->key_count; i++)
		lg_put_sized(out, change->keys[i]);
	lg_put_u8(out, (uint8_t)change->approval_count);
	for (size_t i = 0; i < change->approval_count; i++) {
		lg_put_sized(out, change->approvals[i].key);
		lg_put_sized(out, change->approvals[i].signature);
	}
}

static bool take_changes(struct lg_spork_list *list, struct lg_buf *out, struct lg_error *error)
{
	struct lg_board_change change;

	lg_put_spork_count(out, LG_SPORK_BOARD_KEYS, list->left);
	while (lg_spork_next_change(list, &change))
		lg_put_board_change(out, &change);
	return list->left == 0 ||
	       lg_fail(error, LG_EINVALID,
		       "a change has too many keys or approvals, or one too long");
}

/* Whole values */

static bool take_list(enum lg_spork_type type, struct lg_reader *reader, struct lg_buf *out,
		      struct lg_error *error)
{
	struct lg_spork_list list = open_list(type, *reader);

	if (list.left > list.spec->max_count)
		return lg_fail(error, LG_EINVALID, "%zu entries are more than the %zu allowed",
			       list.left, list.spec->max_count);

	bool holds = list.spec->shape == LG_SHAPE_CHAIN ? take_changes(&list, out, error)
							: take_items(type, &list, out, error);

	*reader = list.reader;
	return holds;
}

static bool take_numbers(const struct lg_spork_spec *spec, struct lg_reader *reader,
			 struct lg_buf *out, struct lg_error *error)
{
	for (const struct lg_spork_number *number = spec->numbers; number->name != NULL; number++) {
		int64_t value = lg_read_spork_number(reader, number);

		if (value < number->min || value > number->max)
			return lg_fail(error, LG_EINVALID, "%s is above %s coins", number->name,
				       lg_amount_text(number->max).text);
		lg_put_uint(out, number->size, (uint64_t)value);
	}
	lg_read_span(reader, spec->reserved);
	lg_put_zeros(out, spec->reserved);
	return true;
}

bool lg_spork_data_take(enum lg_spork_type type, struct lg_reader *reader, struct lg_buf *out,
			struct lg_error *error)
{
	const struct lg_spork_spec *spec = &lg_spork_specs[type];
	bool holds;

	if (spec->shape == LG_SHAPE_AMOUNT) {
		holds = put_amount(out, lg_read_terminated(reader), error);
	} else if (spec->shape == LG_SHAPE_NUMBERS) {
		holds = take_numbers(spec, reader, out, error);
	} else if (spec->shape == LG_SHAPE_TEXT) {
		lg_read_span(reader, spec->reserved);
		lg_put_zeros(out, spec->reserved);
		holds = put_text(out, lg_read_terminated(reader), LG_P521_KEY_DIGITS, error);
	} else {
		holds = take_list(type, reader, out, error);
	}
	return reader->ran_out ? lg_fail(error, LG_EINVALID, "it ends early") : holds;
}

void lg_put_spork_empty(struct lg_buf *out, enum lg_spork_type type)
{
	const struct lg_spork_spec *spec = &lg_spork_specs[type];

	if (spec->shape == LG_SHAPE_AMOUNT)
		lg_put(out, "0", 2);
	for (const struct lg_spork_number *number = spec->numbers;
	     spec->shape == LG_SHAPE_NUMBERS && number->name != NULL; number++)
		lg_put_uint(out, number->size, (uint64_t)number->initial);
	lg_put_zeros(out, spec->count_size + spec->reserved + (spec->shape == LG_SHAPE_TEXT));
}
