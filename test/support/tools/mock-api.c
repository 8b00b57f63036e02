/*
 * mock-api DATA: stands in for the API of the node in DATA, on loopback. Each answer is a file of
 * the working directory, whose name it prints.
 */
#include <err.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>

#include "api/credentials.h"
#include "api/http.h"
#include "client/http_terms.h"
#include "conf/file.h"
#include "os/signals.h"

#define HOST "127.0.0.1"

static void answer_from(const char *path, unsigned status, struct lg_request *request)
{
	struct lg_error error;

	warnx("%s", path);
	if (!lg_text_file_read(path, LG_MIB, lg_reply(request, status, "application/json"), &error))
		lg_reply_error(request, MHD_HTTP_NOT_FOUND, "%s", error.text);
}

#define ANSWER(file, status)                                                                       \
	static void file(struct lg_request *request)                                               \
	{                                                                                          \
		answer_from(#file, status, request);                                               \
	}

ANSWER(health, MHD_HTTP_OK)
ANSWER(info, MHD_HTTP_OK)
ANSWER(statement, MHD_HTTP_OK)
ANSWER(transaction, MHD_HTTP_OK)
ANSWER(transfers, MHD_HTTP_OK)
ANSWER(verdict, MHD_HTTP_ACCEPTED)

static const struct lg_http_route routes[] = {
	{ "GET", "/health", .steps = { health } },
	{ "GET", "/ledger", .steps = { info } },
	{ "GET", "/ledger/transaction/*", .steps = { transaction } },
	{ "GET", "/ledger/account/*/statement", .steps = { statement } },
	{ "GET", "/ledger/account/*/transfers", .steps = { transfers } },
	{ "POST", "/ledger/transaction", .steps = { verdict } },
	{ "POST", "/ledger/package", .steps = { verdict } },
	{ 0 },
};

int main(int argc, char **argv)
{
	struct pollfd signalled = { .fd = lg_signals_catch(), .events = POLLIN };
	struct lg_api_credentials credentials = { 0 };
	struct lg_addresses local = lg_host_addresses(&(struct lg_host){ .name = HOST });
	struct lg_http_listeners listeners;
	struct lg_error error;

	if (argc != 2 || sodium_init() < 0)
		errx(2, "usage: mock-api DATA");

	bool listens = lg_http_listen(&local, &listeners, &error);
	char *url = lg_rest_url(HOST, local.items[0].port);

	if (!listens || !lg_api_credentials_take(&credentials, NULL, NULL, NULL, &error) ||
	    !lg_api_credentials_publish(&credentials, argv[1], HOST, url, &error))
		errx(1, "%s", error.text);

	struct lg_http_setup setup = { listeners,
				       lg_buf_text(&credentials.certificate.chain),
				       lg_buf_text(&credentials.certificate.key),
				       credentials.token,
				       (const struct lg_http_route *const[]){ routes, NULL },
				       .max_connections = 8,
				       .requests_per_second = 1000 };
	struct lg_http_server *server = lg_http_server_start(&setup, &error);

	if (server == NULL)
		errx(1, "%s", error.text);
	warnx("ready: %s", url);
	poll(&signalled, 1, -1);
	lg_http_server_stop(server);
	lg_api_credentials_free(&credentials);
	free(url);
	return 0;
}
