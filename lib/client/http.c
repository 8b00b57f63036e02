#include "client/http.h"

#include <curl/curl.h>

#include "base/memory.h"
#include "client/http_target.h"
#include "conf/tree.h"
#include "wire/packet.h"

#define CONNECT_TIMEOUT_MS 4000L
#define SILENCE_TIMEOUT_SECONDS 15L

enum {
	HTTP_UNAUTHORIZED = 401,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_UNAVAILABLE = 503,
	HTTP_GATEWAY_TIMEOUT = 504,
};

struct lg_http {
	struct lg_http_options options;
	struct lg_http_target target;
	bool target_is_good; /* the last call was answered, so there is no need to look again */
	CURL *curl;
	char curl_error[CURL_ERROR_SIZE];
};

struct lg_http *lg_http_new(const struct lg_http_options *options)
{
	struct lg_http *http = LG_NEW(struct lg_http);

	http->options = *options;
	curl_global_init(CURL_GLOBAL_DEFAULT);
	http->curl = curl_easy_init();
	return http;
}

void lg_http_free(struct lg_http *http)
{
	if (http == NULL)
		return;
	curl_easy_cleanup(http->curl);
	curl_global_cleanup();
	lg_http_target_free(&http->target);
	free(http);
}

bool lg_http_is_loopback(const struct lg_http *http)
{
	return http->target.is_loopback;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
	struct lg_buf *body = context;

	if (body->len + size * count > LG_HTTP_ANSWER_MAX)
		return 0;
	lg_put(body, bytes, size * count);
	return size * count;
}

static void set_connection(struct lg_http *http)
{
	CURL *curl = http->curl;

	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->curl_error);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENCE_TIMEOUT_SECONDS);
	if (http->target.is_loopback)
		curl_easy_setopt(curl, CURLOPT_PROXY, "");

	/* A pinned key says more than a name or an issuer could, so it stands in for both. */
	if (http->target.pin != NULL || http->target.is_loopback || http->options.insecure) {
		curl_easy_setopt(curl, CURLOPT_PINNEDPUBLICKEY, http->target.pin);
		curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
		curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
		curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *name,
				     const char *value)
{
	char *line = lg_format("%s %s", name, value);

	headers = curl_slist_append(headers, line);
	free(line);
	return headers;
}

static CURLcode perform(struct lg_http *http, const struct lg_http_request *request,
			struct lg_http_answer *answer)
{
	CURL *curl = http->curl;
	char *url = lg_format("%s%s", http->target.url, request->path);
	struct curl_slist *headers = add_header(NULL, "Authorization: Bearer", http->target.token);

	curl_easy_reset(curl);
	set_connection(http);
	if (request->content_type != NULL) {
		headers = add_header(headers, "Content-Type:", request->content_type);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)request->body.len);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.p);
	}
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer->body);
	answer->body.len = 0;

	CURLcode code = curl_easy_perform(curl);

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer->status);
	curl_slist_free_all(headers);
	free(url);
	return code;
}

static bool explain_failure(const struct lg_http *http, CURLcode code, struct lg_error *error)
{
	switch (code) {
	case CURLE_COULDNT_CONNECT:
		return lg_fail(error, LG_EUNREACHABLE,
			       "nothing answers there; is the node running, and on this port?");
	case CURLE_OPERATION_TIMEDOUT:
		return lg_fail(error, LG_EUNREACHABLE, "the node does not answer in time");
	case CURLE_SSL_PINNEDPUBKEYNOTMATCH:
		return lg_fail(error, LG_EINVALID,
			       "its certificate is not the one in %s; is this another node?",
			       http->target.certificate);
	case CURLE_PEER_FAILED_VERIFICATION:
		return lg_fail(error, LG_EINVALID,
			       "its certificate cannot be verified; give a copy of the node's "
			       "%s as --restcert, or its directory as --data",
			       LG_REST_CERTIFICATE_FILE);
	case CURLE_WRITE_ERROR:
		return lg_fail(error, LG_EINVALID, "its answer is over %zu MiB",
			       LG_HTTP_ANSWER_MAX / LG_MIB);
	default:
		return lg_fail(error, LG_EUNREACHABLE, "%s",
			       http->curl_error[0] ? http->curl_error : curl_easy_strerror(code));
	}
}

static bool call_target(struct lg_http *http, const struct lg_http_request *request,
			struct lg_http_answer *answer, struct lg_error *error)
{
	if (!http->target_is_good && !lg_http_target_find(&http->target, &http->options, error))
		return false;

	CURLcode code = perform(http, request, answer);

	http->target_is_good = code == CURLE_OK && answer->status != HTTP_UNAUTHORIZED;
	if (http->target_is_good)
		return true;
	if (code != CURLE_OK)
		explain_failure(http, code, error);
	else
		lg_error_set(error, LG_EINVALID, "it refuses the token from %s",
			     http->target.token_source);
	return lg_fail_in(error, "%s", http->target.url);
}

bool lg_http_call(struct lg_http *http, const struct lg_http_request *request,
		  struct lg_http_answer *answer, struct lg_error *error)
{
	answer->status = 0;
	if (call_target(http, request, answer, error))
		return true;
	/* A node that has restarted since its token was read has written a new token. */
	return answer->status == HTTP_UNAUTHORIZED && call_target(http, request, answer, error);
}

static bool is_passing(long status)
{
	return status == HTTP_TOO_MANY_REQUESTS || status == HTTP_UNAVAILABLE ||
	       status == HTTP_GATEWAY_TIMEOUT;
}

bool lg_http_succeeded(const struct lg_http *http, const struct lg_http_answer *answer,
		       struct lg_error *error)
{
	if (answer->status / 100 == 2)
		return true;

	json_t *body = lg_tree_parse(lg_buf_span(&answer->body), LG_TREE_SMALL, error);
	const char *words = json_string_value(json_object_get(body, "error"));

	lg_error_set(error, is_passing(answer->status) ? LG_EUNREACHABLE : LG_EINVALID,
		     "%s: %s (status %ld)", http->target.url, words != NULL ? words : "refused",
		     answer->status);
	json_decref(body);
	return false;
}

static bool get(struct lg_http *http, const char *path, struct lg_buf *body, struct lg_error *error)
{
	struct lg_http_request request = { .method = "GET", .path = path };
	struct lg_http_answer answer = { .body = *body };
	bool done = lg_http_call(http, &request, &answer, error) &&
		    lg_http_succeeded(http, &answer, error);

	*body = answer.body;
	return done;
}

static bool decode_tip(struct lg_span bytes, struct lg_status *tip)
{
	struct lg_frame frame;

	return lg_frame_take(&bytes, &frame) == LG_VALID && frame.type == LG_FRAME_STATUS &&
	       lg_status_decode(frame.body, tip) == LG_VALID;
}

bool lg_http_tip(struct lg_http *http, struct lg_status *tip, struct lg_error *error)
{
	struct lg_buf body = { 0 };
	bool done = get(http, "/ledger/frames/status", &body, error);

	if (done && !decode_tip(lg_buf_span(&body), tip))
		done = lg_fail(error, LG_EINVALID, "%s: its answer is no status frame",
			       http->target.url);
	lg_buf_free(&body);
	return done;
}

bool lg_http_blocks(struct lg_http *http, int64_t from, int64_t to, struct lg_buf *frames,
		    struct lg_error *error)
{
	char *path = lg_format("/ledger/frames/blocks?from=%" PRId64 "&to=%" PRId64, from, to);
	bool done = get(http, path, frames, error);

	free(path);
	return done;
}
