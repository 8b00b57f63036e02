#include "client/http_target.h"

#include <curl/curl.h>
#include <errno.h>
#include <gnutls/abstract.h>
#include <sodium.h>
#include <strings.h>
#include <unistd.h>

#include "base/memory.h"
#include "conf/file.h"
#include "conf/typed.h"
#include "quic/host.h"

void lg_http_target_free(struct lg_http_target *target)
{
	free(target->url);
	free(target->token);
	free(target->token_source);
	free(target->certificate);
	free(target->pin);
	*target = (struct lg_http_target){ 0 };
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

static bool check_url(struct lg_http_target *target, struct lg_error *error)
{
	static const char scheme[] = "https://";
	CURLU *parts = curl_url();
	char *host = NULL;
	bool good = strncasecmp(target->url, scheme, strlen(scheme)) == 0 &&
		    curl_url_set(parts, CURLUPART_URL, target->url, 0) == CURLUE_OK &&
		    curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK;

	target->is_loopback = good && names_loopback(host);
	curl_free(host);
	curl_url_cleanup(parts);
	if (!good)
		return lg_fail(error, LG_ECONFIG, "%s is not of the form https://HOST:PORT",
			       target->url);
	for (size_t len = strlen(target->url); target->url[len - 1] == '/'; len--)
		target->url[len - 1] = '\0';
	return true;
}

static bool find_url(struct lg_http_target *target, const struct lg_http_options *options,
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

static bool find_token(struct lg_http_target *target, const struct lg_http_options *options,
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

static bool find_pin(struct lg_http_target *target, const struct lg_http_options *options,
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

bool lg_http_target_find(struct lg_http_target *target, const struct lg_http_options *options,
			 struct lg_error *error)
{
	lg_http_target_free(target);
	/* The token comes first, as it is the last of its files that a starting node writes. */
	return find_token(target, options, error) && find_url(target, options, error) &&
	       find_pin(target, options, error);
}
