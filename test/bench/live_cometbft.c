/* Four CometBFT validators with the kvstore application, through their WebSockets. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "forge.h"
#include "live.h"
#include "process.h"
#include "websocket.h"

/* A transaction is its index in this many digits, "=" and padding. They fill base64 groups. */
#define KEY_DIGITS 12
#define NODE_ID_DIGITS 40
#define BASE64 sodium_base64_VARIANT_ORIGINAL

static struct process nodes[VALIDATORS];
static struct websocket doors[VALIDATORS], events;
static bool has_block;

static void check_answer(const char *message)
{
	if (strstr(message, "\"error\":") != NULL ||
	    (strstr(message, "\"code\":") != NULL && strstr(message, "\"code\":0") == NULL))
		give_up("CometBFT refused: %.300s", message);
}

static void take_count(const char *message)
{
	static const char member[] = "\"num_txs\":\"";
	const char *count = strstr(message, member);

	check_answer(message);
	has_block |= count != NULL;
	if (count != NULL && count[strlen(member)] != '0')
		live_committed_some(strtoull(count + strlen(member), NULL, 10));
}

static void take_block(const char *message)
{
	static const char member[] = "\"txs\":[";
	const char *at = strstr(message, member);
	char key[KEY_DIGITS + 1] = "";

	if (at == NULL) {
		check_answer(message);
		return;
	}
	has_block = true;
	for (at += strlen(member); *at == '"'; at += *at == ',') {
		if (sodium_base642bin((uint8_t *)key, KEY_DIGITS, at + 1, KEY_DIGITS / 3 * 4, NULL,
				      NULL, NULL, BASE64) != 0)
			give_up("CometBFT committed a strange transaction");
		live_committed(strtoull(key, NULL, 10));
		at = strchr(at + 1, '"') + 1;
	}
}

static const char *home(unsigned i)
{
	return text("comet/node%u", i);
}

static const char *list_peers(const char *binary)
{
	const char *peers = "";

	for (unsigned i = 0; i < VALIDATORS; i++) {
		run_to("id", ARGS(binary, "show-node-id", "--home", home(i)));
		peers = text("%s%s%.*s@127.0.0.1:%u", peers, i > 0 ? "," : "", NODE_ID_DIGITS,
			     map_file("id").p, settings.port + i);
	}
	return peers;
}

static void start_network(uint64_t count, bool tells_which)
{
	const char *binary = getenv("COMETBFT");

	(void)count;
	remove_tree("comet");
	run_to(NULL, ARGS(binary, "testnet", "--v", "4", "--o", "comet",
			  "--populate-persistent-peers=false"));
	const char *peers = list_peers(binary);

	setenv("CMT_CONSENSUS_TIMEOUT_COMMIT", "0s", true);
	/* A validator that lags holds more than is in flight. */
	setenv("CMT_MEMPOOL_SIZE", "50000", true);
	/* Or it would hang up on a client that sends faster than it answers. */
	setenv("CMT_RPC_EXPERIMENTAL_WEBSOCKET_WRITE_BUFFER_SIZE", "10000", true);
	for (unsigned i = 0; i < VALIDATORS; i++)
		nodes[i] = start(ARGS(binary, "start", "--home", home(i), "--proxy_app", "kvstore",
				      "--log_level", "error", "--p2p.pex=false",
				      "--p2p.persistent_peers", peers, "--p2p.laddr",
				      text("tcp://127.0.0.1:%u", settings.port + i), "--rpc.laddr",
				      text("tcp://127.0.0.1:%u", settings.port + 10 + i)),
				 -1, -1);
	for (unsigned i = 0; i < VALIDATORS; i++)
		websocket_open(&doors[i], settings.port + 10U + i, check_answer);
	websocket_open(&events, settings.port + 10U, tells_which ? take_block : take_count);
	websocket_send(&events, text("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"subscribe\","
				     "\"params\":{\"query\":\"tm.event='%s'\"}}",
				     tells_which ? "NewBlock" : "NewBlockEvents"));
	double began = seconds_now();

	for (has_block = false; !has_block; pause_ms(10)) {
		uv_run(uv_default_loop(), UV_RUN_NOWAIT);
		if (seconds_now() - began > 60)
			give_up("CometBFT makes no block");
	}
}

static void submit(uint64_t index)
{
	char tx[TX_SIZE + 1], encoded[sodium_base64_ENCODED_LEN(TX_SIZE, BASE64)], request[512];

	snprintf(tx, sizeof tx, "%0*" PRIu64 "=%0*d", KEY_DIGITS, index, TX_SIZE - KEY_DIGITS - 1,
		 0);
	sodium_bin2base64(encoded, sizeof encoded, (uint8_t *)tx, TX_SIZE, BASE64);
	snprintf(
		request, sizeof request,
		"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"broadcast_tx_async\",\"params\":{\"tx\":\"%s\"}}",
		encoded);
	websocket_send(&doors[index % VALIDATORS], request);
}

static void stop_network(void)
{
	websocket_close(&events);
	for (size_t i = 0; i < VALIDATORS; i++) {
		websocket_close(&doors[i]);
		kill_process(nodes[i]);
	}
}

const struct network cometbft_network = { start_network, submit, stop_network };
