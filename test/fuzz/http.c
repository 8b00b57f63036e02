/*
 * Any bytes, as one client's requests, go through libmicrohttpd into the routes of a running node.
 * The answer is HTTP, its JSON is JSON, and without the token it is never a success. The node runs
 * the vector chain on its real threads. Only /stop and changes to its peers are caught on the way,
 * so that no input ends it or makes it dial anyone.
 */
#include <jansson.h>
#include <signal.h>
#include <sodium.h>
#include <sys/un.h>
#include <unistd.h>

#include "api/routes.h"
#include "conf/genesis_file.h"
#include "fuzz/fuzz.h"
#include "index/index.h"
#include "node/node.h"
#include "os/disk.h"
#include "os/input.h"
#include "store/ledger.h"
#include "support/scratch.h"
#include "wire/packet.h"

#define CHAIN "test/data/ledger/chain-full/"
#define TOKEN "sesame"
#define STREAM_TYPE "Content-Type: text/event-stream"

static struct lg_node *node;
static uv_thread_t network_thread;
static struct lg_api_context context;
/* A local socket, since TCP would run out of ports at this pace. */
static struct sockaddr_un address = { .sun_family = AF_UNIX };
static socklen_t address_len = sizeof address;

static struct lg_ledger *open_ledger(void)
{
	static struct lg_genesis genesis;
	static struct lg_policy policy;
	struct lg_error error;
	struct lg_ledger_options options = {
		.disk = lg_os_disk(),
		.data = scratch_make(),
		.chain = { &genesis, &policy,
			   .snapshot = lg_snapshot_load(lg_os_disk(), CHAIN "snapshot.bin", &error),
			   .cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES) },
	};
	struct lg_input *log = lg_input_open(CHAIN "blocks.log", &error);
	struct lg_input_item item;
	struct lg_packet packet;
	enum lg_rule rule;

	must(log != NULL && lg_genesis_file_read(CHAIN "genesis.json", &genesis, &error));

	struct lg_ledger *ledger = lg_ledger_open(&options, &error);

	must(ledger != NULL);
	while (lg_input_next(log, &item, &error) == LG_INPUT_ITEM)
		must(lg_packet_decode(&item.frame, &packet) == LG_VALID &&
		     lg_ledger_commit(ledger, packet.batch.blocks, &rule, &error) &&
		     rule == LG_VALID);
	lg_input_free(log);
	return ledger;
}

/* A table of one peer, the last that was added. */
static struct lg_known_peer only_peer;

static struct lg_known_peer *list_peers(const struct lg_network *network, size_t *count)
{
	(void)network;
	*count = only_peer.configured;
	return lg_memdup(&only_peer, sizeof only_peer);
}

static enum lg_peer_added add_peer(struct lg_network *network, const struct lg_pinned_host *peer)
{
	(void)network;
	only_peer = (struct lg_known_peer){ peer->host, .configured = true };
	return (enum lg_peer_added)(peer->host.port % (LG_PEER_TABLE_FULL + 1));
}

static bool remove_peer(struct lg_network *network, const struct lg_host *host)
{
	(void)network;
	only_peer.configured = memcmp(&only_peer.host, host, sizeof *host) != 0;
	return !only_peer.configured;
}

static void ignore_stop(struct lg_network *network)
{
	(void)network;
}

static void run_node(void *unused)
{
	struct lg_error error;

	(void)unused;
	must(lg_node_run(node, &error));
}

static void stop_node(void)
{
	lg_network_stop(&node->network);
	uv_thread_join(&network_thread);
	scratch_remove();
}

static void start_node(void)
{
	static const struct lg_disk_use files[2] = { { LG_BLOCKS_FILE, .exists = true } };
	static struct lg_signer node_key;
	struct lg_node_options options = {
		.protocols = lg_protocols_offered(LG_PROTOCOL_LEDGERKIT, false),
		.addresses = lg_host_addresses(&(struct lg_host){ .name = "127.0.0.1" }),
		.max_incoming = 8,
		.driver = lg_driver_defaults(),
		.pool = { .capacity = LG_POOL_DEFAULT_CAPACITY, .depth = LG_POOL_DEFAULT_DEPTH },
	};
	struct lg_ledger *ledger = open_ledger();
	struct lg_index *index =
		lg_index_new(lg_ledger_directory(ledger), lg_ledger_blocks(ledger), NULL);
	struct lg_index_step step;
	struct lg_error error;

	must(lg_index_advance(index, &step, &error));
	lg_signer_from_seed(&node_key, (const uint8_t[32]){ 1 });
	node = lg_node_open(&options, &error);
	must(node != NULL && lg_node_attach(node, &node_key, ledger, &error));
	/* The node has taken these, but they are to end the fuzzer. */
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);

	node->for_api.index = index;
	node->for_api.files = files;
	lg_api_context_init(&context, &node->for_api);
	context.node.stop = ignore_stop;
	context.node.list_peers = list_peers;
	context.node.add_peer = add_peer;
	context.node.remove_peer = remove_peer;
	lg_node_start(node);
	lg_thread_start(&network_thread, "network", run_node, NULL);
	atexit(stop_node);
}

static void start_server(void)
{
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct lg_http_setup setup = {
		{ { listener }, 1 },	       .token = TOKEN,	  .tables = lg_api_routes,
		.context = &context,	       .pool_threads = 2, .max_connections = 8,
		.requests_per_second = 1000000
	};
	struct lg_error error;

	/* Bound without a name, it is given an unused one. */
	must(bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) == 0 &&
	     getsockname(listener, (struct sockaddr *)&address, &address_len) == 0 &&
	     listen(listener, 8) == 0 && lg_http_server_start(&setup, &error) != NULL);
}

static void exchange(struct lg_span requests, struct lg_buf *answers)
{
	int client = socket(AF_UNIX, SOCK_STREAM, 0);
	char piece[16 * LG_KIB];

	must(connect(client, (struct sockaddr *)&address, address_len) == 0);
	send(client, requests.p, requests.len, MSG_NOSIGNAL);
	shutdown(client, SHUT_WR);
	for (ssize_t got; (got = read(client, piece, sizeof piece)) > 0;) {
		lg_put(answers, piece, (size_t)got);
		/* A stream of events has no end. */
		if (memmem(answers->p, answers->len, STREAM_TYPE, strlen(STREAM_TYPE)) != NULL)
			break;
	}
	close(client);
}

static void check_first_answer(const char *answer, bool may_succeed)
{
	const char *body = strstr(answer, "\r\n\r\n");
	const char *type = strstr(answer, "Content-Type: application/json");

	must(strncmp(answer, "HTTP/1.", strlen("HTTP/1.")) == 0 && body != NULL);

	long status = strtol(answer + strlen("HTTP/1.1 "), NULL, 10);

	must(status != MHD_HTTP_INTERNAL_SERVER_ERROR && (may_succeed || status >= 400));
	body += strlen("\r\n\r\n");
	/* The answer to a HEAD has no body. */
	if (type != NULL && type < body && body[0] != '\0' && body[0] != 'H') {
		json_t *parsed = json_loads(body, JSON_DISABLE_EOF_CHECK, NULL);

		must(parsed != NULL);
		json_decref(parsed);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lg_buf answers = { 0 };

	if (node == NULL) {
		must(sodium_init() >= 0);
		start_node();
		start_server();
	}
	exchange((struct lg_span){ data, size }, &answers);
	if (answers.len > 0)
		check_first_answer(lg_buf_text(&answers),
				   memmem(data, size, TOKEN, strlen(TOKEN)) != NULL);
	lg_buf_free(&answers);
	return 0;
}
