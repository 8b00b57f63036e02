#include "api/credentials.h"

#include <gnutls/x509.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "client/http_terms.h"
#include "conf/file.h"
#include "conf/typed.h"
#include "os/disk.h"
#include "quic/tls.h"
#include "wire/endpoint.h"

#define TOKEN_BYTES 32
#define TOKEN_ALPHABET sodium_base64_VARIANT_URLSAFE_NO_PADDING
#define SECRET 0600
#define PUBLIC 0644
#define IPV4_SIZE 4

/* The certificate */

static gnutls_datum_t datum_of(const struct lg_buf *pem)
{
	return (gnutls_datum_t){ pem->p, (unsigned)pem->len };
}

void lg_http_certificate_free(struct lg_http_certificate *certificate)
{
	if (certificate->key.p != NULL)
		sodium_memzero(certificate->key.p, certificate->key.len);
	lg_buf_free(&certificate->key);
	lg_buf_free(&certificate->chain);
}

/* A code of GnuTLS, which is negative unless they can serve together. */
static int try_pair(const struct lg_http_certificate *certificate)
{
	gnutls_datum_t chain = datum_of(&certificate->chain), key = datum_of(&certificate->key);
	gnutls_certificate_credentials_t credentials;
	int code = gnutls_certificate_allocate_credentials(&credentials);

	if (code < 0)
		return code;
	code = gnutls_certificate_set_x509_key_mem(credentials, &chain, &key, GNUTLS_X509_FMT_PEM);
	gnutls_certificate_free_credentials(credentials);
	return code;
}

/* Fails with LG_ECONFIG or LG_EMISSING, leaving it empty, unless the two belong together. */
static bool read_certificate(struct lg_http_certificate *certificate, const char *chain_path,
			     const char *key_path, struct lg_error *error)
{
	if (lg_text_file_read(chain_path, LG_REST_FILE_MAX, &certificate->chain, error) &&
	    lg_text_file_read(key_path, LG_REST_FILE_MAX, &certificate->key, error)) {
		int code = try_pair(certificate);

		if (code >= 0)
			return true;
		lg_error_set(error, LG_ECONFIG,
			     "%s and %s must be a certificate and its unencrypted key, in PEM: %s",
			     chain_path, key_path, gnutls_strerror(code));
	}
	lg_http_certificate_free(certificate);
	return false;
}

static bool add_name(gnutls_x509_crt_t made, const char *name)
{
	gnutls_x509_subject_alt_name_t type = GNUTLS_SAN_DNSNAME;
	struct lg_span value = lg_span_text(name);
	struct lg_endpoint address;

	if (lg_endpoint_parse_ip(value, &address)) {
		type = GNUTLS_SAN_IPADDRESS;
		value = LG_SPAN_OF(address.ip);
		if (lg_endpoint_is_ipv4(&address))
			value = lg_span_after(value, value.len - IPV4_SIZE);
	}
	return gnutls_x509_crt_set_subject_alt_name(made, type, value.p, (unsigned)value.len,
						    GNUTLS_FSAN_APPEND) >= 0;
}

static bool add_names(gnutls_x509_crt_t made, const char *host)
{
	char machine[HOST_NAME_MAX + 1] = "";

	/* A machine whose name will not go into a certificate is still reached by the others. */
	if (gethostname(machine, sizeof machine) == 0)
		add_name(made, machine);
	return add_name(made, "localhost") && add_name(made, "127.0.0.1") &&
	       add_name(made, "::1") && add_name(made, host);
}

/* Takes over what GnuTLS has exported with that result. */
static bool take_pem(int result, gnutls_datum_t *exported, struct lg_buf *pem)
{
	if (result < 0)
		return false;
	lg_put(pem, exported->data, exported->size);
	sodium_memzero(exported->data, exported->size);
	gnutls_free(exported->data);
	return true;
}

bool lg_http_certificate_make(struct lg_http_certificate *certificate, const char *host,
			      struct lg_error *error)
{
	/* It is random, so that the certificates of several nodes can share one trusted file. */
	char *subject = lg_format("CN=ledger-node %08" PRIx32, randombytes_random());
	gnutls_x509_crt_t made = NULL;
	gnutls_x509_privkey_t key = NULL;
	gnutls_datum_t pem;

	lg_http_certificate_free(certificate);

	bool done = gnutls_x509_crt_init(&made) >= 0 && gnutls_x509_privkey_init(&key) >= 0 &&
		    add_names(made, host) && lg_tls_self_sign(made, key, subject) &&
		    take_pem(gnutls_x509_crt_export2(made, GNUTLS_X509_FMT_PEM, &pem), &pem,
			     &certificate->chain) &&
		    take_pem(gnutls_x509_privkey_export2(key, GNUTLS_X509_FMT_PEM, &pem), &pem,
			     &certificate->key);

	gnutls_x509_crt_deinit(made);
	gnutls_x509_privkey_deinit(key);
	free(subject);
	return done || lg_fail(error, LG_ECONFIG,
			       "GnuTLS cannot make a certificate for %s; give one with --restcert "
			       "and --restkey",
			       host);
}

/* Whether it is self-signed and made out to `host`, as lg_http_certificate_make leaves one. */
static bool is_ours_for(const struct lg_http_certificate *certificate, const char *host)
{
	gnutls_datum_t pem = datum_of(&certificate->chain);
	gnutls_x509_crt_t parsed = NULL;
	bool is_ours = gnutls_x509_crt_init(&parsed) >= 0 &&
		       gnutls_x509_crt_import(parsed, &pem, GNUTLS_X509_FMT_PEM) >= 0 &&
		       gnutls_x509_crt_check_issuer(parsed, parsed) &&
		       gnutls_x509_crt_check_hostname(parsed, host);

	gnutls_x509_crt_deinit(parsed);
	return is_ours;
}

/* The token, and the files in the data directory */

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
	       read_certificate(&credentials->certificate, certificate_path, key_path, error);
}

static void withdraw(const char *data, const char *name)
{
	char *path = lg_format("%s/%s", data, name);
	struct lg_error ignored;

	(void)!lg_disk_discard(lg_os_disk(), path, &ignored);
	free(path);
}

/* By way of a new file, so that no client reads half of it and no old mode is kept. */
static bool publish(const char *data, const char *name, mode_t mode, struct lg_span content,
		    struct lg_error *error)
{
	char *link = lg_format("%s/%s", data, name);
	char *path = lg_os_disk()->resolve(lg_os_disk(), link, error);

	free(link);
	if (path == NULL)
		return false;
	char *draft = lg_format("%s.tmp", path);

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
	char *key_path = lg_format("%s/%s", data, LG_REST_KEY_FILE);
	struct lg_error ignored;
	bool kept = read_certificate(certificate, chain_path, key_path, &ignored) &&
		    is_ours_for(certificate, host);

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
		    !publish(data, LG_REST_KEY_FILE, SECRET, lg_buf_span(&certificate->key), error))
			return false;
	}
	/* Readable by all unless the operator's file holds its key as well. */
	bool holds_key = strstr(lg_buf_text(&certificate->chain), "PRIVATE KEY") != NULL;

	return publish(data, LG_REST_CERTIFICATE_FILE, holds_key ? SECRET : PUBLIC,
		       lg_buf_span(&certificate->chain), error);
}

/* It outlasts a restart, so that a reader on another machine can reconnect with its copy. */
static bool publish_read_token(struct lg_api_credentials *credentials, const char *data,
			       struct lg_error *error)
{
	char *path = lg_format("%s/%s", data, LG_REST_READ_TOKEN_FILE);
	struct lg_buf text = { 0 };

	if (lg_text_file_read(path, LG_REST_FILE_MAX, &text, error))
		credentials->read_token = lg_trimmed(lg_buf_text(&text));
	lg_buf_free(&text);
	free(path);
	if (credentials->read_token != NULL && lg_rest_token_check(credentials->read_token, error))
		return true;
	free(credentials->read_token);
	credentials->read_token = make_token();
	return publish(data, LG_REST_READ_TOKEN_FILE, SECRET, lg_span_text(credentials->read_token),
		       error);
}

bool lg_api_credentials_publish(struct lg_api_credentials *credentials, const char *data,
				const char *host, const char *url, struct lg_error *error)
{
	credentials->data = lg_strdup(data);
	withdraw(data, LG_REST_TOKEN_FILE);
	return publish_certificate(&credentials->certificate, data, host, error) &&
	       publish_read_token(credentials, data, error) &&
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
	free(credentials->read_token);
	lg_http_certificate_free(&credentials->certificate);
	*credentials = (struct lg_api_credentials){ 0 };
}
