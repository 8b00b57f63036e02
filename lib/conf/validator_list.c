/* Reads validator keys from a command line, a text file or JSON. */
#include "conf/validator_list.h"

#include "base/memory.h"
#include "conf/file.h"
#include "conf/tree.h"
#include "conf/typed.h"

#define LIST_MAX LG_MIB
#define SEPARATORS " \t\r\n,;\""

struct keys {
	size_t count;
	struct lg_key items[LG_MAX_VALIDATORS];
};

static bool add_key(struct keys *keys, const char *text, struct lg_error *error)
{
	struct lg_key key;

	if (keys->count == LG_MAX_VALIDATORS)
		return lg_fail(error, LG_ECONFIG, "more than %d validators", LG_MAX_VALIDATORS);
	if (!lg_typed_hex(text, &key, sizeof key, error))
		return lg_fail_in(error, "key %zu", keys->count + 1);
	for (size_t i = 0; i < keys->count; i++)
		if (lg_key_equal(&keys->items[i], &key))
			return lg_fail(error, LG_ECONFIG, "key %zu repeats key %zu",
				       keys->count + 1, i + 1);
	keys->items[keys->count++] = key;
	return true;
}

static bool read_words(const char *text, struct keys *keys, struct lg_error *error)
{
	bool valid = true;

	while (valid && *(text += strspn(text, SEPARATORS)) != '\0') {
		size_t len = strcspn(text, *text == '#' ? "\r\n" : SEPARATORS "#");
		char *word = lg_format("%.*s", (int)len, text);

		if (*word != '#' && lg_trim(lg_span_text(word)).len > 0)
			valid = add_key(keys, word, error);
		free(word);
		text += len;
	}
	return valid;
}

static bool read_json(struct lg_span text, struct keys *keys, struct lg_error *error)
{
	json_t *file = lg_tree_parse(text, LG_TREE_SMALL, error);

	if (file == NULL)
		return false;
	const json_t *array =
		json_is_array(file) ? file
				    : lg_member_array(file, "validators", LG_MAX_VALIDATORS, error);
	bool valid = array != NULL;

	for (size_t i = 0; valid && i < json_array_size(array); i++) {
		const char *key = json_string_value(json_array_get(array, i));

		valid = add_key(keys, key != NULL ? key : "", error);
	}
	json_decref(file);
	return valid;
}

static bool read_text(struct lg_buf *text, struct keys *keys, struct lg_error *error)
{
	const char *words = lg_buf_text(text);
	struct lg_span trimmed = lg_trim(lg_buf_span(text));
	bool is_json = trimmed.len > 0 && (trimmed.p[0] == '{' || trimmed.p[0] == '[');

	if (!(is_json ? read_json(trimmed, keys, error) : read_words(words, keys, error)))
		return false;
	return keys->count > 0 || lg_fail(error, LG_ECONFIG, "it names no validator");
}

static bool is_spelled_out(const char *list)
{
	return strlen(list) >= 2 * sizeof(struct lg_key) &&
	       list[strspn(list, SEPARATORS "0123456789abcdefABCDEF")] == '\0';
}

struct lg_validators *lg_validator_list_read(const char *list, struct lg_error *error)
{
	struct lg_validators *validators = NULL;
	struct keys *keys = LG_NEW(struct keys);
	struct lg_buf text = { 0 };
	bool spelled_out = is_spelled_out(list);

	if (spelled_out)
		lg_put_text(&text, list);
	if (spelled_out || lg_text_file_read(list, LIST_MAX, &text, error)) {
		if (read_text(&text, keys, error))
			validators = lg_validators_new(keys->items, keys->count);
		else
			lg_error_set(error, LG_ECONFIG, "%s: %s",
				     spelled_out ? "the list of validators" : list, error->text);
	}
	lg_buf_free(&text);
	free(keys);
	return validators;
}
