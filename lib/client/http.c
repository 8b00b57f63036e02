/*
 * Finds the node, its token and its certificate from the options and the data directory, and then
 * calls it through libcurl.
 */
#include "client/http.h"

#include <curl/curl.h>
#include <errno.h>
#include <gnutls/abstract.h>
#include <netinet/in.h>
#include <sodium.h>
#include <strings.h>
#include <unistd.h>

#include "base/memory.h"
#include "client/progress.h"
#include "conf/file.h"
#include "conf/tree.h"
#include "conf/typed.h"
#include "os/clock.h"
#include "quic/host.h"
#include "wire/packet.h"

#define CONNECT_TIMEOUT_MS 4000
#define SILENCE_TIMEOUT_MS 15000
#define TICK_MS 1000
#define MAX_QUOTED 200

enum {
	HTTP_OK = 200,
	HTTP_UNAUTHORIZED = 401,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_BAD_GATEWAY = 502,
	HTTP_UNAVAILABLE = 503,
	HTTP_GATEWAY_TIMEOUT = 504,
};

/* Where a node is, and how it and its client know each other. It owns its texts. */
struct target {
	char *url; /* without a final slash */
	bool is_loopback;
	long port;
	char *token, *token_source;
	char *certificate, *pin; /* a path, and its key as libcurl wants it; or both NULL */
};

struct lg_http {
	struct lg_http_options options;
	struct target target;
	bool target_is_good; /* the last call was answered, so there is no need to look again */
	CURLM *connections;
	CURL *curl;
	long dialled_port; /* of the last connection, or 0 */
	char curl_error[CURL_ERROR_SIZE];
};

/* Finding the node */

static void free_target(struct target *target)
{
	free(target->url);
	free(target->token);
	free(target->token_source);
	free(target->certificate);
	free(target->pin);
	*target = (struct target){ 0 };
}

/* The path of one of the node's files, which the caller frees, or NULL if it is not there. */
static char *left_by_node(const struct lg_http_options *options, const char *name)
{
	char *path = options->data != NULL ? lg_format("%s/%s", options->data, name) : NULL;

	if (path != NULL && access(path, F_OK) != 0 && errno == ENOENT) {
		free(path);
		return NULL;
	}
	return path;
}

static bool read_line_file(const char *path, char **line, struct lg_error *error)
{
	struct lg_buf text = { 0 };
	bool done = lg_text_file_read(path, LG_REST_FILE_MAX, &text, error);

	if (done)
		*line = lg_trimmed(lg_buf_text(&text));
	else if (error->code == LG_EMISSING) /* the node has just stopped */
		error->code = LG_EUNREACHABLE;
	lg_buf_free(&text);
	return done;
}

static bool names_loopback(const char *text)
{
	struct lg_endpoint address;
	struct lg_error ignored;
	struct lg_host host;

	return lg_host_parse(text, LG_REST_DEFAULT_PORT, &host, &ignored) &&
	       (strcmp(host.name, "localhost") == 0 ||
		(lg_host_literal(&host, &address) && lg_endpoint_is_loopback(&address)));
}

static bool check_url(struct target *target, struct lg_error *error)
{
	static const char scheme[] = "https://";
	CURLU *parts = curl_url();
	char *host = NULL, *port = NULL;
	bool good = strncasecmp(target->url, scheme, strlen(scheme)) == 0 &&
		    curl_url_set(parts, CURLUPART_URL, target->url, 0) == CURLUE_OK &&
		    curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
		    curl_url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK;

	target->is_loopback = good && names_loopback(host);
	target->port = good ? strtol(port, NULL, 10) : 0;
	curl_free(host);
	curl_free(port);
	curl_url_cleanup(parts);
	if (!good)
		return lg_fail(error, LG_ECONFIG, "%s is not of the form https://HOST:PORT",
			       target->url);
	for (size_t len = strlen(target->url); target->url[len - 1] == '/'; len--)
		target->url[len - 1] = '\0';
	return true;
}

static bool find_url(struct target *target, const struct lg_http_options *options,
		     struct lg_error *error)
{
	char *path = left_by_node(options, LG_REST_URL_FILE);
	bool found = true;

	if (options->url != NULL)
		target->url = lg_trimmed(options->url);
	else if (path != NULL)
		found = read_line_file(path, &target->url, error);
	else if (options->fallback_url != NULL)
		target->url = lg_strdup(options->fallback_url);
	else
		target->url = lg_rest_url(LG_REST_DEFAULT_HOST, LG_REST_DEFAULT_PORT);
	free(path);
	return found && check_url(target, error);
}

static bool find_token(struct target *target, const struct lg_http_options *options,
		       struct lg_error *error)
{
	const char *given = lg_rest_given_token(options->token);

	if (given != NULL) {
		target->token = lg_trimmed(given);
		target->token_source = lg_strdup(
			options->token != NULL ? "--resttoken" : "$" LG_REST_TOKEN_VARIABLE);
	} else if (options->data == NULL) {
		return lg_fail(error, LG_ECONFIG,
			       "the node's token is needed: give --config, --data or --resttoken");
	} else if (access(options->data, F_OK) != 0 && errno == ENOENT) {
		return lg_fail(error, LG_EUNREACHABLE,
			       "%s does not exist: no node is running there", options->data);
	} else if ((target->token_source = left_by_node(options, LG_REST_TOKEN_FILE)) == NULL) {
		return lg_fail(error, LG_EUNREACHABLE,
			       "%s has no %s: no node is running there, or it was started with a "
			       "token, which --resttoken must then repeat",
			       options->data, LG_REST_TOKEN_FILE);
	} else if (!read_line_file(target->token_source, &target->token, error)) {
		return false;
	}
	return lg_rest_token_check(target->token, error) ||
	       lg_fail_in(error, "%s", target->token_source);
}

/* "sha256//" and the hash of the certificate's public key in base64, or NULL. */
static char *pin_of(struct lg_span pem)
{
	gnutls_datum_t text = { (uint8_t *)pem.p, (unsigned)pem.len }, key = { 0 };
	uint8_t hash[crypto_hash_sha256_BYTES];
	char base64[sodium_base64_ENCODED_LEN(sizeof hash, sodium_base64_VARIANT_ORIGINAL)];
	gnutls_pubkey_t public_key;

	if (gnutls_pubkey_init(&public_key) != 0)
		return NULL;
	if (gnutls_pubkey_import_x509_raw(public_key, &text, GNUTLS_X509_FMT_PEM, 0) == 0)
		gnutls_pubkey_export2(public_key, GNUTLS_X509_FMT_DER, &key);
	gnutls_pubkey_deinit(public_key);
	if (key.data == NULL)
		return NULL;

	crypto_hash_sha256(hash, key.data, key.size);
	gnutls_free(key.data);
	sodium_bin2base64(base64, sizeof base64, hash, sizeof hash, sodium_base64_VARIANT_ORIGINAL);
	return lg_format("sha256//%s", base64);
}

static bool find_pin(struct target *target, const struct lg_http_options *options,
		     struct lg_error *error)
{
	struct lg_buf pem = { 0 };

	if (options->insecure)
		return true;
	target->certificate = options->certificate != NULL
				      ? lg_strdup(options->certificate)
				      : left_by_node(options, LG_REST_CERTIFICATE_FILE);
	if (target->certificate == NULL)
		return true;

	if (lg_text_file_read(target->certificate, LG_REST_FILE_MAX, &pem, error) &&
	    (target->pin = pin_of(lg_buf_span(&pem))) == NULL)
		lg_error_set(error, LG_ECONFIG, "%s: holds no certificate in PEM form",
			     target->certificate);
	lg_buf_free(&pem);
	return target->pin != NULL;
}

/*
 * Fills the target afresh from the options, the environment and the data directory. Fails with
 * LG_EUNREACHABLE if the directory shows no running node, and otherwise as for a bad option.
 */
static bool find_target(struct target *target, const struct lg_http_options *options,
			struct lg_error *error)
{
	free_target(target);
	/* The token comes first, as it is the last of its files that a starting node writes. */
	return find_token(target, options, error) && find_url(target, options, error) &&
	       find_pin(target, options, error);
}

/* Calling it */

struct lg_http *lg_http_new(const struct lg_http_options *options)
{
	struct lg_http *http = LG_NEW(struct lg_http);

	http->options = *options;
	curl_global_init(CURL_GLOBAL_DEFAULT);
	http->connections = curl_multi_init();
	http->curl = curl_easy_init();
	return http;
}

void lg_http_free(struct lg_http *http)
{
	if (http == NULL)
		return;
	curl_easy_cleanup(http->curl);
	curl_multi_cleanup(http->connections);
	curl_global_cleanup();
	free_target(&http->target);
	free(http);
}

bool lg_http_is_loopback(const struct lg_http *http)
{
	return http->target.is_loopback;
}

static long info_of(CURL *curl, CURLINFO number)
{
	long value = 0;

	curl_easy_getinfo(curl, number, &value);
	return value;
}

static bool has_type(CURL *curl, const char *part)
{
	char *type = NULL;

	curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
	return type != NULL && strcasestr(type, part) != NULL;
}

/* A node sends neither pages nor redirections. */
static bool is_web_page(CURL *curl)
{
	char *elsewhere = NULL;

	curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &elsewhere);
	return elsewhere != NULL || has_type(curl, "html");
}

struct receiver {
	CURL *curl;
	const struct lg_http_request *request;
	struct lg_http_answer *answer;
	uint64_t received;
	bool has_hung_up;
};

static bool hand_on(struct receiver *receiver, struct lg_span bytes)
{
	receiver->has_hung_up |= !receiver->request->take(receiver->request->context, bytes);
	return !receiver->has_hung_up;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
	struct receiver *receiver = context;
	struct lg_http_answer *answer = receiver->answer;
	struct lg_span piece = { (const uint8_t *)bytes, size * count };

	receiver->received += piece.len;
	if (receiver->request->take != NULL &&
	    info_of(receiver->curl, CURLINFO_RESPONSE_CODE) == HTTP_OK &&
	    !is_web_page(receiver->curl))
		return hand_on(receiver, piece) ? piece.len : 0;
	if (answer->body.len + piece.len > LG_HTTP_ANSWER_MAX)
		return 0;
	lg_put_span(&answer->body, piece);
	return piece.len;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
	struct lg_http *http = context;
	struct sockaddr_in start; /* an IPv6 address has its port at the same place */
	(void)purpose;

	memcpy(&start, &address->addr, sizeof start);
	http->dialled_port = ntohs(start.sin_port);
	return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static long timeout_or(const struct lg_http *http, long usual_ms)
{
	return http->options.timeout_ms > 0 ? (long)http->options.timeout_ms : usual_ms;
}

static void set_connection(struct lg_http *http)
{
	CURL *curl = http->curl;

	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->curl_error);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, timeout_or(http, CONNECT_TIMEOUT_MS));
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* or a timeout waits for the resolver */
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, http);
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

/* libcurl's own limit on speed is an average in whole seconds, which a trickle satisfies. */
static CURLcode transfer(struct lg_http *http, struct receiver *receiver)
{
	bool is_stream = receiver->request->take != NULL;
	uint64_t timeout_ms = (uint64_t)timeout_or(http, SILENCE_TIMEOUT_MS);
	struct lg_progress progress = { .last_ms = lg_clock_ms() };
	curl_off_t sent = 0;
	int left;

	curl_multi_add_handle(http->connections, http->curl);
	while (curl_multi_perform(http->connections, &left) == CURLM_OK && left > 0) {
		uint64_t now_ms = lg_clock_ms();

		curl_easy_getinfo(http->curl, CURLINFO_SIZE_UPLOAD_T, &sent);
		progress.bytes = receiver->received + (uint64_t)sent;
		/* A stream has no end to come nearer to, so any byte will do. */
		if (is_stream && progress.bytes > progress.max_bytes)
			lg_progress_begin(&progress, now_ms);
		lg_progress_update(&progress, now_ms);
		uint64_t due_ms = progress.last_ms + timeout_ms;

		if (now_ms >= due_ms || (is_stream && !hand_on(receiver, (struct lg_span){ 0 })))
			return CURLE_OPERATION_TIMEDOUT;
		curl_multi_poll(http->connections, NULL, 0, (int)LG_MIN(due_ms - now_ms, TICK_MS),
				NULL);
	}

	const CURLMsg *done = curl_multi_info_read(http->connections, &left);

	return done != NULL ? done->data.result : CURLE_FAILED_INIT;
}

static CURLcode perform(struct lg_http *http, const struct lg_http_request *request,
			struct lg_http_answer *answer)
{
	CURL *curl = http->curl;
	struct receiver receiver = { curl, request, .answer = answer };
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
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)LG_MIN(request->limit_ms, INT32_MAX));
	answer->body.len = 0;

	CURLcode code = transfer(http, &receiver);

	answer->status = info_of(curl, CURLINFO_RESPONSE_CODE);
	curl_multi_remove_handle(http->connections, curl);
	curl_slist_free_all(headers);
	free(url);
	return receiver.has_hung_up ? CURLE_OK : code;
}

/* Explaining a failure */

/* The variable that named the proxy of the last call, or NULL. Its value may hold a password. */
static const char *proxy_variable(const struct lg_http *http, CURLcode code)
{
	static const char *const names[] = { "https_proxy", "HTTPS_PROXY", "all_proxy",
					     "ALL_PROXY" };
	/* libcurl tells this only from release 8.7 on. */
	bool was_used = code == CURLE_COULDNT_RESOLVE_PROXY ||
			info_of(http->curl, CURLINFO_HTTP_CONNECTCODE) != 0 ||
			(http->dialled_port != 0 ? http->dialled_port != http->target.port
						 : code == CURLE_COULDNT_CONNECT);

	for (size_t i = 0; i < LG_COUNT(names) && was_used; i++) {
		const char *value = getenv(names[i]);

		if (value != NULL && value[0] != '\0')
			return names[i];
	}
	return NULL;
}

static bool explain_timeout(const struct lg_http *http, struct lg_error *error)
{
	curl_off_t asked_at = 0;

	curl_easy_getinfo(http->curl, CURLINFO_PRETRANSFER_TIME_T, &asked_at);
	return lg_fail(error, LG_EUNREACHABLE, "%s",
		       info_of(http->curl, CURLINFO_RESPONSE_CODE) != 0
			       ? "its answer has stopped, or comes too slowly"
		       : asked_at > 0 ? "the node does not answer in time"
		       : http->dialled_port != 0
			       ? "the connection or its TLS handshake does not finish in time"
			       : "its name is not resolved in time");
}

static bool explain_cause(const struct lg_http *http, CURLcode code, struct lg_error *error)
{
	int cause = (int)info_of(http->curl, CURLINFO_OS_ERRNO);
	const char *words = http->curl_error[0] ? http->curl_error : curl_easy_strerror(code);

	switch (code) {
	case CURLE_COULDNT_CONNECT:
		if (cause != ECONNREFUSED && cause != 0)
			return lg_fail(error, LG_EUNREACHABLE, "cannot connect: %s",
				       strerror(cause));
		return lg_fail(error, LG_EUNREACHABLE,
			       "nothing answers there; is the node running, and on this port?");
	case CURLE_OPERATION_TIMEDOUT:
		return explain_timeout(http, error);
	case CURLE_SSL_CONNECT_ERROR:
		return lg_fail(error, LG_EUNREACHABLE, "%s; is this the port of a node's API?",
			       words);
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
		return lg_fail(error, LG_EUNREACHABLE, "%s", words);
	}
}

static bool explain_failure(const struct lg_http *http, CURLcode code, struct lg_error *error)
{
	const char *proxy = proxy_variable(http, code);
	long tunnel = info_of(http->curl, CURLINFO_HTTP_CONNECTCODE);

	if (proxy == NULL)
		return explain_cause(http, code, error);
	if (tunnel == HTTP_OK)
		explain_cause(http, code, error);
	else if (tunnel != 0)
		lg_error_set(error, LG_EUNREACHABLE,
			     "the proxy refuses to connect, with status %ld", tunnel);
	else
		lg_error_set(error, LG_EUNREACHABLE, "the proxy cannot be used: %s",
			     curl_easy_strerror(code));
	return lg_fail_in(error, "through the proxy in $%s", proxy);
}

static bool is_temporary(long status)
{
	return status == HTTP_TOO_MANY_REQUESTS ||
	       (status >= HTTP_BAD_GATEWAY && status <= HTTP_GATEWAY_TIMEOUT);
}

/* A node that cannot serve a request says why, in one of two members. */
static bool is_from_node(const struct lg_http *http, const struct lg_http_answer *answer,
			 struct lg_error *error)
{
	/* So speaks upstream's daemon without a ledger, but also some proxies. */
	if (answer->status == HTTP_UNAVAILABLE && has_type(http->curl, "text/plain") &&
	    answer->body.len > 0)
		return lg_fail(error, LG_EUNREACHABLE,
			       "the node or a proxy says: %.*s (status 503)",
			       (int)LG_MIN(answer->body.len, MAX_QUOTED), answer->body.p);
	if (answer->status >= HTTP_BAD_GATEWAY && answer->status <= HTTP_GATEWAY_TIMEOUT) {
		json_t *body = lg_tree_parse(lg_buf_span(&answer->body), LG_TREE_SMALL, error);
		bool says_why = json_is_string(json_object_get(body, "error")) ||
				json_is_string(json_object_get(body, "status"));

		json_decref(body);
		return (says_why && answer->status != HTTP_BAD_GATEWAY) ||
		       lg_fail(error, LG_EUNREACHABLE,
			       "a proxy answers in the node's place, and cannot reach it (status %ld)",
			       answer->status);
	}
	return !is_web_page(http->curl) ||
	       lg_fail(error, is_temporary(answer->status) ? LG_EUNREACHABLE : LG_EINVALID,
		       "a proxy or another server answers with a web page, and not a node (status %ld)",
		       answer->status);
}

static bool call_target(struct lg_http *http, const struct lg_http_request *request,
			struct lg_http_answer *answer, struct lg_error *error)
{
	if (!http->target_is_good && !find_target(&http->target, &http->options, error))
		return false;

	CURLcode code = perform(http, request, answer);

	http->target_is_good = (code == CURLE_OK || explain_failure(http, code, error)) &&
			       is_from_node(http, answer, error) &&
			       (answer->status != HTTP_UNAUTHORIZED || request->takes_401 ||
				lg_fail(error, LG_EINVALID, "it refuses the token from %s",
					http->target.token_source));
	return http->target_is_good || lg_fail_in(error, "%s", http->target.url);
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

bool lg_http_succeeded(const struct lg_http *http, const struct lg_http_answer *answer,
		       struct lg_error *error)
{
	if (answer->status / 100 == 2)
		return true;

	json_t *body = lg_tree_parse(lg_buf_span(&answer->body), LG_TREE_SMALL, error);
	const char *words = json_string_value(json_object_get(body, "error"));

	lg_error_set(error, is_temporary(answer->status) ? LG_EUNREACHABLE : LG_EINVALID,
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
