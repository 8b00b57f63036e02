/* The bounded parse of JSON, and readers that take a member as a person would type it. */
#include "conf/tree.h"

#include <errno.h>
#include <math.h>

#include "base/memory.h"
#include "conf/typed.h"

/* Below these a double holds every whole number, and every number of eight decimals. */
#define EXACT_WHOLE 9007199254740992.0
#define EXACT_DECIMALS 1e7

bool lg_tree_count(struct lg_tree_count *count, struct lg_span text, struct lg_error *error)
{
	for (size_t i = 0; i < text.len && !count->has_ended; i++) {
		uint8_t byte = text.p[i];

		if (count->after_backslash) {
			count->after_backslash = false;
		} else if (byte == '"') {
			count->in_string = !count->in_string;
		} else if (count->in_string) {
			count->after_backslash = byte == '\\';
		} else if (byte == ',') {
			count->values++;
		} else if (byte == '[' || byte == '{') {
			count->values += count->depth++ > 0; /* the tree itself is not counted */
		} else if (byte == ']' || byte == '}') {
			count->has_ended = count->depth-- <= 1;
		}
	}
	return count->values <= count->max_values ||
	       lg_fail(error, LG_EINVALID, "it has more than %zu values", count->max_values);
}

json_t *lg_tree_parse(struct lg_span text, size_t max_values, struct lg_error *error)
{
	struct lg_tree_count count = { .max_values = max_values };
	json_error_t fault;

	if (!lg_tree_count(&count, text, error))
		return NULL;
	json_t *tree = json_loadb(text.len > 0 ? (const char *)text.p : "", text.len,
				  JSON_REJECT_DUPLICATES, &fault);

	if (tree != NULL)
		return tree;
	/* jansson names no line when an allocation has failed. */
	if (fault.line < 0) {
		lg_error_set(error, LG_EINVALID, "there is not enough memory to parse it");
		return NULL;
	}

	char *quote = strstr(fault.text, " near '");

	if (quote != NULL && json_error_code(&fault) != json_error_duplicate_key)
		*quote = '\0';
	lg_error_set(error, LG_EINVALID,
		     "line %d, column %d: %s; it must be one JSON object, with no comments or "
		     "trailing commas",
		     fault.line, fault.column, fault.text);
	return NULL;
}

static char *real_text(double real, struct lg_error *error)
{
	if (fabs(real) < EXACT_WHOLE && real == floor(real))
		return lg_format("%.0f", real);
	char *text = lg_format("%.8f", real);

	if (fabs(real) < EXACT_DECIMALS && strtod(text, NULL) == real)
		return text;
	free(text);
	lg_error_set(error, LG_EINVALID,
		     "has too many digits to be exact as a JSON number; write it in quotes");
	return NULL;
}

char *lg_scalar_text(const json_t *value, struct lg_error *error)
{
	if (json_is_string(value))
		return lg_trimmed(json_string_value(value));
	if (json_is_integer(value))
		return lg_format("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	if (json_is_real(value))
		return real_text(json_real_value(value), error);
	if (json_is_boolean(value))
		return lg_strdup(json_is_true(value) ? "true" : "false");
	lg_error_set(error, LG_EINVALID, "must be a single value, not %s",
		     json_is_null(value) ? "null" : "an array or an object");
	return NULL;
}

bool lg_fail_in_member(struct lg_error *error, const char *name)
{
	return name != NULL && lg_fail_in(error, "member \"%s\"", name);
}

static bool is_among(const char *name, const char *const *names)
{
	while (*names != NULL && strcmp(*names, name) != 0)
		names++;
	return *names != NULL;
}

bool lg_members_known(json_t *object, const char *const *names, struct lg_error *error)
{
	const char *name;
	json_t *value;

	if (!json_is_object(object))
		return lg_fail(error, LG_EINVALID, "must be an object");
	json_object_foreach (object, name, value) {
		if (is_among(name, names))
			continue;
		lg_error_set(error, LG_EINVALID, "member \"%.80s\" is unknown; the members are %s",
			     name, *names);
		while (*++names != NULL)
			lg_error_set(error, LG_EINVALID, "%s, %s", error->text, *names);
		return false;
	}
	return true;
}

json_t *lg_member(const json_t *object, const char *name, struct lg_error *error)
{
	json_t *value = name == NULL ? (json_t *)object : json_object_get(object, name);

	if (value == NULL)
		lg_error_set(error, LG_EINVALID, "member \"%s\" is missing", name);
	return value;
}

char *lg_member_text(const json_t *object, const char *name, struct lg_error *error)
{
	const json_t *value = lg_member(object, name, error);
	char *text = value == NULL ? NULL : lg_scalar_text(value, error);

	if (value != NULL && text == NULL)
		lg_fail_in_member(error, name);
	return text;
}

/* Frees the text, and names the member if it was not `parsed`. */
static bool done_with(char *text, bool parsed, const char *name, struct lg_error *error)
{
	free(text);
	return parsed || lg_fail_in_member(error, name);
}

static bool parse_int(const char *text, int64_t min, int64_t max, int64_t *number,
		      struct lg_error *error)
{
	char *end;

	errno = 0;
	*number = strtoll(text, &end, 10);
	if (errno == 0 && end != text && *end == '\0' && *number >= min && *number <= max)
		return true;
	return lg_fail(error, LG_EINVALID, "must be a whole number from %" PRId64 " to %" PRId64,
		       min, max);
}

bool lg_member_int(const json_t *object, const char *name, int64_t min, int64_t max,
		   int64_t *number, struct lg_error *error)
{
	char *text = lg_member_text(object, name, error);

	return text && done_with(text, parse_int(text, min, max, number, error), name, error);
}

bool lg_member_coins(const json_t *object, const char *name, int64_t *units, struct lg_error *error)
{
	char *text = lg_member_text(object, name, error);

	return text && done_with(text, lg_typed_fee(text, units, error), name, error);
}

bool lg_member_hex(const json_t *object, const char *name, void *out, size_t len,
		   struct lg_error *error)
{
	char *text = lg_member_text(object, name, error);

	return text && done_with(text, lg_typed_hex(text, out, len, error), name, error);
}

bool lg_member_address(const json_t *object, const char *name, struct lg_address *address,
		       struct lg_error *error)
{
	char *text = lg_member_text(object, name, error);

	return text && done_with(text, lg_typed_address(text, address, error), name, error);
}

json_t *lg_member_array(const json_t *object, const char *name, size_t max, struct lg_error *error)
{
	json_t *array = lg_member(object, name, error);

	if (array == NULL || (json_is_array(array) && json_array_size(array) <= max))
		return array;
	lg_error_set(error, LG_EINVALID, "must be an array of at most %zu entries", max);
	lg_fail_in_member(error, name);
	return NULL;
}
