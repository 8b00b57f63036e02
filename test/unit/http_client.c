/* The tools' side of the API, against a server that answers "/N" with N bytes. */
#include <microhttpd.h>
#include <netinet/in.h>

#include "api/credentials.h"
#include "base/memory.h"
#include "client/http.h"
#include "support/unit.h"

/* NOLINTBEGIN(readability-non-const-parameter): libmicrohttpd fixes the signature */
static enum MHD_Result answer_with_zeros(void *context, struct MHD_Connection *connection,
					 const char *path, const char *method, const char *version,
					 const char *upload, size_t *upload_len, void **state)
{
	size_t len = strtoul(path + 1, NULL, 10);
	struct MHD_Response *response =
		MHD_create_response_from_buffer(len, lg_alloc(len, 1), MHD_RESPMEM_MUST_FREE);
	enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, response);

	(void)context, (void)method, (void)version, (void)upload, (void)upload_len, (void)state;
	MHD_destroy_response(response);
	return result;
}
/* NOLINTEND(readability-non-const-parameter) */

static struct MHD_Daemon *start_server(struct lg_http_certificate *certificate)
{
	struct sockaddr_in here = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct lg_error error;

	assert_true(lg_http_certificate_make(certificate, "localhost", &error));
	struct MHD_Daemon *server = MHD_start_daemon(
		MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_TLS, 0, NULL, NULL, answer_with_zeros,
		NULL, MHD_OPTION_SOCK_ADDR, &here, MHD_OPTION_HTTPS_MEM_KEY,
		lg_buf_text(&certificate->key), MHD_OPTION_HTTPS_MEM_CERT,
		lg_buf_text(&certificate->chain), MHD_OPTION_END);

	assert_non_null(server);
	return server;
}

TEST(an_answer_has_16_mebibytes)
{
	struct lg_http_certificate certificate = { 0 };
	struct MHD_Daemon *server = start_server(&certificate);
	char *url = lg_rest_url("127.0.0.1",
				MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
	struct lg_http *http = lg_http_new(&(struct lg_http_options){ url, .token = "any" });
	struct lg_http_request request = { "GET", .path = "/16777216" };
	struct lg_http_answer answer = { 0 };
	struct lg_error error;

	assert_true(lg_http_call(http, &request, &answer, &error));
	assert_int_equal(answer.body.len, 16 * LG_MIB);
	request.path = "/16777217";
	assert_false(lg_http_call(http, &request, &answer, &error));
	assert_non_null(strstr(error.text, "its answer is over 16 MiB"));
	assert_true(answer.body.len <= 16 * LG_MIB);

	lg_buf_free(&answer.body);
	lg_http_free(http);
	free(url);
	MHD_stop_daemon(server);
	lg_http_certificate_free(&certificate);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(an_answer_has_16_mebibytes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
