/* What a version would change, in lines for the person who is asked to sign it. */
#include "base/memory.h"
#include "cli/brakes.h"
#include "ledger-spork/spork.h"

void say_line(const char *line)
{
	cli_say("%s", line);
}

static void put_value(struct lg_buf *line, const json_t *value)
{
	char *text = json_is_string(value) ? lg_strdup(json_string_value(value))
					   : json_dumps(value, JSON_ENCODE_ANY);

	lg_put_escaped(line, lg_span_text(text));
	free(text);
}

/* Either value may be NULL. The members of a set are true, and are shown by name alone. */
static void say_change(const char *name, const json_t *old, const json_t *new,
		       void (*say)(const char *line))
{
	struct lg_buf line = { 0 };

	lg_put_text(&line, old == NULL ? "  + " : new == NULL ? "  - " : "    ");
	lg_put_escaped(&line, lg_span_text(name));
	if (!json_is_true(old) && !json_is_true(new)) {
		lg_put_text(&line, ": ");
		put_value(&line, old != NULL ? old : new);
	}
	if (old != NULL && new != NULL) {
		lg_put_text(&line, " -> ");
		put_value(&line, new);
	}
	say(lg_buf_text(&line));
	lg_buf_free(&line);
}

/* The data as one flat object, which the caller releases. Of a chain only the last keys matter. */
static json_t *flatten(enum lg_spork_type type, struct lg_span bytes)
{
	const char *member = lg_spork_specs[type].member;
	json_t *data = lg_spork_data_json(type, bytes);
	json_t *inner = member != NULL ? json_object_get(data, member) : NULL;
	json_t *flat = json_is_array(inner) ? json_object()
					    : json_incref(json_is_object(inner) ? inner : data);
	const struct lg_board_keys *founders = lg_sporks_founders(sporks);

	if (type == LG_SPORK_BOARD_KEYS) {
		for (size_t i = 0; json_array_size(inner) == 0 && i < founders->count; i++)
			json_object_set_new(flat, founders->keys[i].text, json_true());
		inner = json_object_get(json_array_get(inner, json_array_size(inner) - 1),
					"active");
	}
	for (size_t i = 0; i < json_array_size(inner); i++)
		json_object_set_new(flat, json_string_value(json_array_get(inner, i)), json_true());
	json_decref(data);
	return flat;
}

/* A mint is named ADDRESS/NUMBER. */
static void check_new_mints(const json_t *old, json_t *new)
{
	size_t doubts = 0;
	const char *name;
	json_t *amount;

	json_object_foreach (new, name, amount) {
		char *text = lg_format("%.*s", (int)strcspn(name, "/"), name);
		struct lg_address recipient;

		if (doubts < CLI_MAX_DOUBTS && !json_equal(amount, json_object_get(old, name)) &&
		    lg_address_parse(text, &recipient))
			doubts += cli_check_recipient(&recipient);
		free(text);
	}
}

void describe_difference(enum lg_spork_type type, struct lg_span data,
			 void (*say)(const char *line))
{
	json_t *old = flatten(type, present_data(type));
	json_t *new = flatten(type, data), *value;
	const char *name;

	if (json_equal(old, new))
		say("    no value changes");
	json_object_foreach (old, name, value)
		if (!json_equal(value, json_object_get(new, name)))
			say_change(name, value, json_object_get(new, name), say);
	json_object_foreach (new, name, value)
		if (json_object_get(old, name) == NULL)
			say_change(name, NULL, value, say);
	if (type == LG_SPORK_MINTS)
		check_new_mints(old, new);
	json_decref(old);
	json_decref(new);
}
