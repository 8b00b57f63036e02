#include "node/api_credentials.h"

#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "client/http_terms.h"
#include "conf/file.h"
#include "conf/typed.h"
#include "os/failure.h"

#define KEY_FILE "rest.key"
#define TOKEN_BYTES 32
#define TOKEN_ALPHABET sodium_base64_VARIANT_URLSAFE_NO_PADDING
#define SECRET 0600
#define PUBLIC 0644

static char *make_token(void)
{
	size_t size = sodium_base64_ENCODED_LEN(TOKEN_BYTES, TOKEN_ALPHABET);
	uint8_t random[TOKEN_BYTES];

	randombytes_buf(random, sizeof random);
	return sodium_bin2base64(lg_alloc(size, 1), size, random, sizeof random, TOKEN_ALPHABET);
}

bool lg_api_credentials_take(struct lg_api_credentials *credentials, const char *token,
			     const char *certificate_path, const char *key_path,
			     struct lg_error *error)
{
	const char *given = lg_rest_given_token(token);

	credentials->token_is_ours = given == NULL;
	credentials->token = given == NULL ? make_token() : lg_trimmed(given);
	if (!lg_rest_token_check(credentials->token, error))
		return lg_fail_in(error,
				  token != NULL ? "--resttoken" : "$" LG_REST_TOKEN_VARIABLE);
	if ((certificate_path == NULL) != (key_path == NULL))
		return lg_fail(error, LG_ECONFIG, "--restcert and --restkey need each other");
	return certificate_path == NULL ||
	       lg_http_certificate_read(&credentials->certificate, certificate_path, key_path,
					error);
}

static void withdraw(const char *data, const char *name)
{
	char *path = lg_format("%s/%s", data, name);

	unlink(path);
	free(path);
}

/* By way of a new file, so that no client reads half of it and no old mode is kept. */
static bool publish(const char *data, const char *name, mode_t mode, struct lg_span content,
		    struct lg_error *error)
{
	char *path = lg_format("%s/%s", data, name), *draft = lg_format("%s.tmp", path);

	unlink(draft);

	bool done = lg_file_create(draft, mode, content, error) &&
		    (rename(draft, path) == 0 || lg_fail_to_write(error, path));

	free(draft);
	free(path);
	return done;
}

/* Keeping it spares clients on other machines a new copy after each restart. */
static bool keep_earlier_certificate(struct lg_http_certificate *certificate, const char *data,
				     const char *host)
{
	char *chain_path = lg_format("%s/%s", data, LG_REST_CERTIFICATE_FILE);
	char *key_path = lg_format("%s/%s", data, KEY_FILE);
	struct lg_error ignored;
	bool kept = lg_http_certificate_read(certificate, chain_path, key_path, &ignored) &&
		    lg_http_certificate_is_ours_for(certificate, host);

	free(chain_path);
	free(key_path);
	return kept;
}

static bool publish_certificate(struct lg_http_certificate *certificate, const char *data,
				const char *host, struct lg_error *error)
{
	if (certificate->chain.len == 0) {
		if (keep_earlier_certificate(certificate, data, host))
			return true;
		if (!lg_http_certificate_make(certificate, host, error) ||
		    !publish(data, KEY_FILE, SECRET, lg_buf_span(&certificate->key), error))
			return false;
	}
	/* Readable by all unless the operator's file holds its key as well. */
	bool holds_key = strstr(lg_buf_text(&certificate->chain), "PRIVATE KEY") != NULL;

	return publish(data, LG_REST_CERTIFICATE_FILE, holds_key ? SECRET : PUBLIC,
		       lg_buf_span(&certificate->chain), error);
}

bool lg_api_credentials_publish(struct lg_api_credentials *credentials, const char *data,
				const char *host, const char *url, struct lg_error *error)
{
	credentials->data = lg_strdup(data);
	withdraw(data, LG_REST_TOKEN_FILE);
	return publish_certificate(&credentials->certificate, data, host, error) &&
	       publish(data, LG_REST_URL_FILE, PUBLIC, lg_span_text(url), error) &&
	       (!credentials->token_is_ours ||
		publish(data, LG_REST_TOKEN_FILE, SECRET, lg_span_text(credentials->token), error));
}

void lg_api_credentials_free(struct lg_api_credentials *credentials)
{
	if (credentials->data != NULL) {
		withdraw(credentials->data, LG_REST_TOKEN_FILE);
		withdraw(credentials->data, LG_REST_URL_FILE);
	}
	free(credentials->data);
	free(credentials->token);
	lg_http_certificate_free(&credentials->certificate);
	*credentials = (struct lg_api_credentials){ 0 };
}
