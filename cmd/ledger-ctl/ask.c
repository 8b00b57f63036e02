/* One connection to the node, shared by all commands. */
#include "ledger-ctl/ask.h"

#include <poll.h>
#include <stdarg.h>

#include "cli/rest.h"
#include "conf/tree.h"
#include "os/clock.h"
#include "os/signals.h"

#define PAUSE_MS 100
#define MIN_CALL_MS 1000
/* The longest answer lists links, at about 25 values each. */
#define ANSWER_MAX_VALUES 500000

struct lg_http *node_http(void)
{
	static struct lg_http *http;

	if (http == NULL) {
		struct lg_http_options options = cli_rest_options(NULL);

		http = lg_http_new(&options);
	}
	return http;
}

uint64_t timeout_seconds = 60;
static uint64_t deadline_ms;	  /* 0 while the clock stands */
static uint64_t failing_since_ms; /* 0 if the last call reached the node */

void restart_timeout(void)
{
	deadline_ms =
		(failing_since_ms != 0 ? failing_since_ms : lg_clock_ms()) + timeout_seconds * 1000;
}

void stop_timeout(void)
{
	deadline_ms = 0;
}

bool has_timed_out(void)
{
	return deadline_ms != 0 && lg_clock_ms() >= deadline_ms;
}

uint64_t call_limit_ms(void)
{
	uint64_t now_ms = lg_clock_ms();

	if (deadline_ms != 0)
		return LG_MAX(deadline_ms, now_ms + MIN_CALL_MS) - now_ms;
	return cli_given("timeout") ? timeout_seconds * 1000 : 0;
}

bool try_call(const char *method, const char *path, const char *body, long also_fine,
	      struct answer *answer, struct lg_error *error)
{
	struct lg_http_request request = { method, path, .limit_ms = call_limit_ms() };
	struct lg_http_answer raw = { 0 };
	uint64_t start_ms = failing_since_ms != 0 ? failing_since_ms : lg_clock_ms();

	if (body != NULL) {
		request.content_type = "application/json";
		request.body = lg_span_text(body);
	}

	bool done = lg_http_call(node_http(), &request, &raw, error) &&
		    (raw.status == also_fine || lg_http_succeeded(node_http(), &raw, error));

	failing_since_ms = !done && error->code == LG_EUNREACHABLE ? start_ms : 0;
	answer->status = raw.status;
	if (raw.status == HTTP_TOO_MANY_REQUESTS &&
	    lg_clock_ms() - start_ms > timeout_seconds * 1000)
		answer->status = 0;
	answer->json =
		done ? lg_tree_parse(lg_buf_span(&raw.body), ANSWER_MAX_VALUES, error) : NULL;
	lg_buf_free(&raw.body);
	if (done && answer->json == NULL && raw.status != HTTP_NO_CONTENT &&
	    strcmp(method, "GET") == 0)
		return lg_fail_in(error, "the answer to %s is not JSON that can be read", path);
	return done;
}

struct answer call(const char *method, const char *path, const char *body, long also_fine)
{
	static json_t *kept;
	struct answer answer;
	struct lg_error error;

	if (!try_call(method, path, body, also_fine, &answer, &error))
		cli_exit(&error);
	if (kept == NULL)
		kept = json_array();
	json_array_append_new(kept, answer.json);
	return answer;
}

json_t *get(const char *path_format, ...)
{
	char path[512];
	va_list arguments;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof path, path_format, arguments);
	va_end(arguments);
	return call("GET", path, NULL, 0).json;
}

json_t *get_patiently(const char *path)
{
	struct answer answer;
	struct lg_error error;

	while (!try_call("GET", path, NULL, 0, &answer, &error))
		if (answer.status != HTTP_TOO_MANY_REQUESTS || !pause_briefly())
			cli_exit(&error);
	return answer.json;
}

const char *text_of(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text != NULL ? text : "";
}

int64_t number_of(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

int64_t coins_of(const json_t *object, const char *name)
{
	struct lg_error missing;
	int64_t units;

	return lg_fee_parse(text_of(object, name), &units, &missing) ? units : 0;
}

bool bool_of(const json_t *object, const char *name)
{
	return json_is_true(json_object_get(object, name));
}

bool has_text(const json_t *object, const char *name, const char *text)
{
	return strcmp(text_of(object, name), text) == 0;
}

struct lg_hash id_operand(const char *text)
{
	struct lg_error error;
	struct lg_hash id;

	if (!lg_typed_hex(text, &id, sizeof id, &error))
		cli_usage_error("transaction id %s: %s", text, error.text);
	return id;
}

struct lg_address_text address_operand(const char *text)
{
	struct lg_address address;
	struct lg_error error;

	if (!lg_typed_address(text, &address, &error))
		cli_usage_error("address %s: %s", text, error.text);
	return lg_address_text(&address);
}

bool pause_briefly(void)
{
	cli_flush();
	poll(NULL, 0, PAUSE_MS);
	return lg_signals_caught() == 0;
}
