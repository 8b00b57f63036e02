#include "dump/spork_json.h"

#include "base/memory.h"
#include "conf/tree.h"
#include "conf/typed.h"

struct lg_date lg_spork_time(int64_t unix_ms)
{
	return unix_ms % 1000 != 0 ? lg_date(unix_ms, 3) : lg_date(unix_ms / 1000, 0);
}

/* Showing */

void lg_json_spork_names(struct lg_json *json, const char *name, unsigned types)
{
	lg_json_array(json, name);
	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++)
		if (types >> type & 1)
			lg_json_string(json, NULL, lg_spork_specs[type].name);
	lg_json_array_end(json);
}

static void show_text(struct lg_display *display, const char *name, struct lg_span text)
{
	lg_display_text(display, name, text, LG_DERIVED);
}

/* A zero byte follows `amount`. */
static void show_amount(struct lg_display *display, const char *name, struct lg_span amount,
			enum lg_spork_style style)
{
	if (amount.len == 0 || style == LG_SPORK_FOR_API)
		lg_display_literal(display, name, amount.len > 0 ? (const char *)amount.p : "null",
				   LG_DERIVED);
	else
		show_text(display, name, amount);
}

static void show_numbers(struct lg_display *display, const struct lg_spork_number *number,
			 struct lg_span bytes, enum lg_spork_style style)
{
	for (struct lg_reader reader = { .rest = bytes }; number->name != NULL; number++) {
		int64_t value = lg_read_spork_number(&reader, number);

		if (number->is_coins)
			show_amount(display, number->name, lg_span_text(lg_amount_text(value).text),
				    style);
		else
			lg_display_number(display, number->name, value, LG_DERIVED);
	}
}

void lg_spork_item_show(struct lg_display *display, const struct lg_spork_item *vesting,
			enum lg_spork_style style)
{
	show_numbers(display, lg_spork_specs[LG_SPORK_VESTINGS].numbers, vesting->numbers, style);
	show_amount(display, "amount", vesting->amount, style);
}

static void show_entries(struct lg_display *display, struct lg_spork_list list,
			 enum lg_spork_style style)
{
	struct lg_buf name = { 0 };
	struct lg_spork_item item;

	lg_display_object(display, list.spec->member);
	for (; lg_spork_next_item(&list, &item); name.len = 0) {
		lg_put_foreign(&name, display->form, item.address);
		if (list.spec->shape == LG_SHAPE_MINTS) {
			lg_put_format(&name, "/%" PRIu32, item.number);
			show_amount(display, lg_buf_text(&name), item.amount, style);
		} else {
			lg_display_object(display, lg_buf_text(&name));
			lg_spork_item_show(display, &item, style);
			lg_display_object_end(display);
		}
	}
	lg_display_object_end(display);
	lg_buf_free(&name);
}

static void show_hashes(struct lg_display *display, struct lg_spork_list list,
			enum lg_spork_style style)
{
	struct lg_spork_item item;

	lg_display_list(display, list.spec->member, list.left);
	while (lg_spork_next_item(&list, &item)) {
		struct lg_address address = lg_legacy_address(item.address.p);

		if (style == LG_SPORK_FOR_API)
			lg_display_hex(display, NULL, item.address, LG_DERIVED);
		else
			show_text(display, NULL, lg_span_text(lg_address_text(&address).text));
	}
	lg_display_list_end(display);
}

static void show_change(struct lg_display *display, const struct lg_board_change *change,
			enum lg_spork_style style)
{
	lg_display_object(display, NULL);
	lg_display_number(display, "sequence", change->sequence, LG_DERIVED);
	if (style == LG_SPORK_FOR_API)
		show_text(display, "madeAt", lg_span_text(lg_spork_time(change->time).text));
	else
		lg_display_number(display, "madeAt", change->time, LG_DERIVED);
	lg_display_hex(display, "previous", change->link, LG_DERIVED);
	lg_display_list(display, "active", change->key_count);
	for (size_t i = 0; i < change->key_count; i++)
		show_text(display, NULL, change->keys[i]);
	lg_display_list_end(display);
	lg_display_list(display, "approvals", change->approval_count);
	for (size_t i = 0; i < change->approval_count; i++) {
		lg_display_object(display, NULL);
		show_text(display, "key", change->approvals[i].key);
		lg_display_hex(display, "signature", change->approvals[i].signature, LG_DERIVED);
		lg_display_object_end(display);
	}
	lg_display_list_end(display);
	lg_display_object_end(display);
}

void lg_spork_data_show(struct lg_display *display, enum lg_spork_type type, struct lg_span data,
			enum lg_spork_style style)
{
	const struct lg_spork_spec *spec = &lg_spork_specs[type];
	struct lg_spork_list list = lg_spork_list_of(type, data);
	struct lg_board_change change;

	if (spec->shape == LG_SHAPE_AMOUNT) {
		show_amount(display, spec->member, lg_read_terminated(&list.reader), style);
	} else if (spec->shape == LG_SHAPE_TEXT) {
		show_text(display, spec->member, lg_read_terminated(&list.reader));
	} else if (spec->shape == LG_SHAPE_NUMBERS) {
		show_numbers(display, spec->numbers, data, style);
	} else if (spec->shape == LG_SHAPE_HASHES) {
		show_hashes(display, list, style);
	} else if (spec->shape != LG_SHAPE_CHAIN) {
		show_entries(display, list, style);
	} else {
		lg_display_list(display, spec->member, list.left);
		while (lg_spork_next_change(&list, &change))
			show_change(display, &change, style);
		lg_display_list_end(display);
	}
}

static void show_log(struct lg_display *display, const struct lg_spork *spork)
{
	struct lg_spork_entry entry;

	lg_display_list(display, "log", spork->log_count);
	for (struct lg_span log = spork->log; lg_spork_next_entry(&log, &entry);) {
		lg_display_object(display, NULL);
		lg_display_number(display, "time", entry.time, LG_DERIVED);
		show_text(display, "signer", entry.signer);
		lg_display_hex(display, "digest", LG_SPAN_OF(entry.digest), LG_DERIVED);
		lg_display_hex(display, "signature", entry.signature, LG_DERIVED);
		show_text(display, "cosigner", entry.cosigner);
		lg_display_hex(display, "cosignature", entry.cosignature, LG_DERIVED);
		lg_display_object_end(display);
	}
	lg_display_list_end(display);
}

void lg_spork_show(struct lg_display *display, const char *name, struct lg_span body)
{
	struct lg_error ignored;
	struct lg_spork *spork = lg_spork_parse(body, &ignored);

	if (spork == NULL)
		return;
	lg_display_object(display, name);
	show_text(display, "name", lg_span_text(lg_spork_specs[spork->type].name));
	if (spork->flags & LG_SPORK_SIGNS_BYTES)
		lg_display_hex(display, "digest", LG_SPAN_OF(spork->digest), LG_DERIVED);
	lg_display_object(display, "data");
	lg_spork_data_show(display, spork->type, spork->data, LG_SPORK_FOR_TOOLS);
	lg_display_object_end(display);
	lg_display_object(display, "previousData");
	lg_spork_data_show(display, spork->type, spork->previous_data, LG_SPORK_FOR_TOOLS);
	lg_display_object_end(display);
	lg_display_hex(display, "signature", spork->signature, LG_DERIVED);
	lg_display_hex(display, "cosignature", spork->cosignature, LG_DERIVED);
	show_log(display, spork);
	lg_display_object_end(display);
	lg_spork_release(spork);
}

json_t *lg_spork_data_json(enum lg_spork_type type, struct lg_span data)
{
	struct lg_buf text = { 0 };
	struct lg_display display = { LG_DISPLAY_JSON, .json.out = &text };

	lg_display_object(&display, NULL);
	lg_spork_data_show(&display, type, data, LG_SPORK_FOR_TOOLS);
	lg_display_object_end(&display);

	json_t *object = json_loadb((const char *)text.p, text.len, JSON_ALLOW_NUL, NULL);

	lg_buf_free(&text);
	return object;
}

/* Building. It writes the wire form in any order, and lg_spork_data_take then judges that. */

static bool build_text(struct lg_buf *out, const json_t *object, const char *name,
		       struct lg_error *error)
{
	char *text = lg_member_text(object, name, error);
	bool has_text = text != NULL;

	if (has_text)
		lg_put(out, text, strlen(text) + 1);
	free(text);
	return has_text;
}

/* `object` may have one more member than the numbers, `other`. */
static bool build_numbers(struct lg_buf *out, const struct lg_spork_number *number, json_t *object,
			  const char *other, struct lg_error *error)
{
	const char *names[16] = { 0 };
	size_t count = 0;
	int64_t value;

	for (; number[count].name != NULL; count++)
		names[count] = number[count].name;
	names[count] = other;
	if (!lg_members_known(object, names, error))
		return false;
	for (; number->name != NULL; number++) {
		if (number->is_coins ? !lg_member_coins(object, number->name, &value, error)
				     : !lg_member_int(object, number->name, number->min,
						      number->max, &value, error))
			return false;
		lg_put_uint(out, number->size, (uint64_t)value);
	}
	return true;
}

static bool build_entry(struct lg_buf *out, const struct lg_spork_spec *spec, const char *name,
			json_t *value, struct lg_error *error)
{
	const char *slash = strrchr(name, '/');
	uint64_t number;

	if (spec->shape == LG_SHAPE_VESTINGS) {
		lg_put(out, name, strlen(name) + 1);
		if (!build_numbers(out, spec->numbers, value, "amount", error))
			return false;
		if (!json_is_null(json_object_get(value, "amount")))
			return build_text(out, value, "amount", error);
		lg_put_u8(out, 0);
		return true;
	}
	if (slash == NULL || !lg_typed_number(slash + 1, 0, UINT32_MAX, &number, error))
		return lg_fail(error, LG_EINVALID, "a mint is named ADDRESS/NUMBER");
	lg_put(out, name, (size_t)(slash - name));
	lg_put_u8(out, 0);
	lg_put_u32(out, (uint32_t)number);
	return build_text(out, value, NULL, error);
}

static bool build_entries(struct lg_buf *out, enum lg_spork_type type, json_t *entries,
			  struct lg_error *error)
{
	const char *name;
	json_t *value;

	lg_put_spork_count(out, type, json_object_size(entries));
	json_object_foreach (entries, name, value)
		if (!build_entry(out, &lg_spork_specs[type], name, value, error))
			return lg_fail_in_member(error, name);
	return true;
}

static bool build_hash(struct lg_buf *out, const json_t *value, struct lg_error *error)
{
	struct lg_address address = { .type = LG_ADDRESS_LEGACY };
	bool is_read = lg_member_hex(value, NULL, &address.body, LG_LEGACY_ADDRESS_SIZE, error) ||
		       lg_member_address(value, NULL, &address, error);

	lg_put(out, &address.body, LG_LEGACY_ADDRESS_SIZE);
	return (is_read && address.type == LG_ADDRESS_LEGACY) ||
	       lg_fail(error, LG_EINVALID, "must be a legacy address, or its hash in hex");
}

static bool build_key(struct lg_buf *out, const json_t *value, struct lg_error *error)
{
	uint8_t key[LG_P521_KEY_DIGITS / 2];

	if (!lg_member_hex(value, NULL, key, sizeof key, error))
		return lg_fail_in(error, "a key");
	lg_put_u16(out, LG_P521_KEY_DIGITS);
	lg_put_hex(out, LG_SPAN_OF(key));
	return true;
}

static bool build_approval(struct lg_buf *out, const json_t *approval, struct lg_error *error)
{
	size_t len = LG_MIN(json_string_length(json_object_get(approval, "signature")) / 2, 255);

	if (lg_member(approval, "key", error) == NULL ||
	    !build_key(out, json_object_get(approval, "key"), error))
		return false;
	lg_put_u16(out, (uint16_t)len);
	return lg_member_hex(approval, "signature", lg_buf_extend(out, len), len, error);
}

typedef bool item_builder(struct lg_buf *out, const json_t *value, struct lg_error *error);

static bool build_array(struct lg_buf *out, const json_t *object, const char *name,
			size_t count_size, size_t max, item_builder *build, struct lg_error *error)
{
	const json_t *array = lg_member_array(object, name, max, error);

	lg_put_uint(out, count_size, json_array_size(array));
	for (size_t i = 0; i < json_array_size(array); i++)
		if (!build(out, json_array_get(array, i), error))
			return lg_fail_in(error, "member \"%s\": entry %zu", name, i + 1);
	return array != NULL;
}

static bool build_change(struct lg_buf *out, const json_t *change, struct lg_error *error)
{
	int64_t sequence, time;
	struct lg_hash link;

	if (!lg_member_int(change, "sequence", INT32_MIN, INT32_MAX, &sequence, error) ||
	    !lg_member_int(change, "madeAt", INT64_MIN, INT64_MAX, &time, error) ||
	    !lg_member_hex(change, "previous", &link, sizeof link, error))
		return false;
	lg_put_i32(out, (int32_t)sequence);
	lg_put_i64(out, time);
	lg_put_span(out, LG_SPAN_OF(link));
	return build_array(out, change, "active", 1, LG_BOARD_MAX_KEYS, build_key, error) &&
	       build_array(out, change, "approvals", 1, LG_BOARD_MAX_APPROVALS, build_approval,
			   error);
}

static bool build_data(struct lg_buf *out, enum lg_spork_type type, json_t *data,
		       struct lg_error *error)
{
	const struct lg_spork_spec *spec = &lg_spork_specs[type];

	if (spec->shape == LG_SHAPE_NUMBERS) {
		bool built = build_numbers(out, spec->numbers, data, NULL, error);

		lg_put_zeros(out, spec->reserved);
		return built;
	}
	if (!lg_members_known(data, (const char *[]){ spec->member, NULL }, error))
		return false;
	if (spec->shape == LG_SHAPE_MINTS || spec->shape == LG_SHAPE_VESTINGS)
		return build_entries(out, type, json_object_get(data, spec->member), error);
	if (spec->count_size > 0)
		return build_array(out, data, spec->member, spec->count_size, spec->max_count,
				   spec->shape == LG_SHAPE_CHAIN ? build_change : build_hash,
				   error);
	lg_put_zeros(out, spec->reserved);
	return build_text(out, data, spec->member, error);
}

/* The name with its address as the ledger reads it, since capital hex would mint nothing. */
static char *tidy_name(const char *name)
{
	char *typed = lg_format("%.*s", (int)strcspn(name, "/"), name);
	struct lg_address address;
	struct lg_error ignored;
	char *tidy =
		lg_typed_address(typed, &address, &ignored)
			? lg_format("%s%s", lg_address_text(&address).text, name + strlen(typed))
			: lg_strdup(name);

	free(typed);
	return tidy;
}

static bool merge_entries(json_t *entries, json_t *changes, struct lg_error *error)
{
	const char *name;
	json_t *value;

	if (!json_is_object(changes))
		return lg_fail(error, LG_EINVALID, "must be an object");
	json_object_foreach (changes, name, value) {
		char *tidy = json_object_get(entries, name) ? lg_strdup(name) : tidy_name(name);
		int failure = json_is_null(value) ? json_object_del(entries, tidy)
						  : json_object_set(entries, tidy, value);

		free(tidy);
		if (failure != 0)
			return lg_fail(error, LG_EINVALID, "there is no \"%.140s\" to remove",
				       name);
	}
	return true;
}

static bool merge(json_t *data, json_t *changes, struct lg_error *error)
{
	const char *name;
	json_t *value;

	json_object_foreach (changes, name, value) {
		if (!json_is_object(json_object_get(data, name)))
			json_object_set(data, name, value);
		else if (!merge_entries(json_object_get(data, name), value, error))
			return lg_fail_in_member(error, name);
	}
	return true;
}

bool lg_spork_data_merge(struct lg_buf *out, enum lg_spork_type type, struct lg_span base,
			 json_t *changes, struct lg_error *error)
{
	json_t *data = lg_spork_data_json(type, base);
	struct lg_buf raw = { 0 };
	bool merged = merge(data, changes, error) && build_data(&raw, type, data, error) &&
		      lg_spork_data_take(type, &(struct lg_reader){ .rest = lg_buf_span(&raw) },
					 out, error);

	json_decref(data);
	lg_buf_free(&raw);
	return merged;
}
