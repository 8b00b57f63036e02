/* A peer that serves a chain, or misbehaves as it is told. It prints its counts as they change. */
#include "base/memory.h"
#include "base/text.h"
#include "cli/cli.h"
#include "gateway/link.h"
#include "os/signals.h"
#include "support/mock.h"

#define TICK_MS 20

static struct mock mock = {
	.script = { .advertised = -1,
		    .read_limit = UINT64_MAX,
		    .grant = 1000000,
		    .founders = 4,
		    .count = UINT64_MAX },
	.rng = { 1 },
};
static const char *listen_at, *dial_to, *chain_path, *send_path, *record_path;
static struct cli_words protocols;
static int64_t height = -1;
static uint64_t grow_ms, window;
static struct lg_quic *quic;

static bool parse_choice(const struct cli_option *option, const char *text, struct lg_error *error)
{
	const char *word = option->placeholder;

	for (int index = 0; *word != '\0'; index++) {
		size_t len = strcspn(word, "|");

		*(int *)option->value = index;
		if (len == strlen(text) && memcmp(word, text, len) == 0)
			return true;
		word += len + (word[len] == '|');
	}
	return lg_fail(error, LG_EINVALID, "must be one of %s", option->placeholder);
}

static const struct cli_type choice = { "", .parse = parse_choice };

static const struct cli_option options[] = {
	{ "listen", &cli_text, &listen_at, .help = "listen at this IP address, on a free port" },
	{ "dial", &cli_text, &dial_to, .help = "dial HOST:PORT, and end when it closes" },
	{ "protocol", &cli_texts, &protocols, .help = "offer only the names given" },
	{ "window", &cli_u64, &window, .help = "the bytes of credit that it grants" },
	{ "chain", &cli_file, &chain_path, .help = "serve these blocks" },
	{ "height", &cli_i64, &height, .help = "show only so many of them" },
	{ "grow-millis", &cli_u64, &grow_ms, .help = "show one more so often" },
	{ "chain-id", &cli_hash, &mock.script.chain_id, .help = "advertise this chain" },
	{ "tip", &cli_hash, &mock.script.tip_hash, .help = "advertise this tip" },
	{ "claim", &cli_i64, &mock.script.advertised, .help = "advertise this height" },
	{ "no-status", &cli_flag, &mock.script.no_status, .help = "send no status" },
	{ "features", &cli_u64, &mock.script.features, .help = "set these feature bits too" },
	{ "silent", &cli_flag, &mock.script.silent, .help = "send nothing" },
	{ "drip", &cli_flag, &mock.script.drip, .help = "send one byte a second" },
	{ "trickle", &cli_flag, &mock.script.trickle,
	  .help = "after the status, send 20 bytes a second" },
	{ "hello", &cli_port, &mock.script.hello_port, .help = "begin with a hello for this port" },
	{ "read-limit", &cli_u64, &mock.script.read_limit, .help = "stop reading after so much" },
	{ "grant", &cli_u64, &mock.script.grant, .help = "the tokens that it grants, once" },
	{ "founders", &cli_u64, &mock.script.founders, .help = "size the buckets for so many" },
	{ "answer", &choice, &mock.script.answer, .help = "how to answer a block request",
	  .placeholder = "good|none|empty|single|shifted|altered|forged|half|torn" },
	{ "honest-to", &cli_i64, &mock.script.honest_to, .help = "answer well up to this height" },
	{ "delay-millis", &cli_u64, &mock.script.delay_ms, .help = "wait before each answer" },
	{ "flood", &choice, &mock.script.flood, .help = "what to send without end",
	  .placeholder =
		  "none|junk|transfers|ballots|heartbeats|requests|statuses|pings|sporks|sent" },
	{ "count", &cli_u64, &mock.script.count, .help = "end the flood after so many" },
	{ "rate", &cli_u64, &mock.script.rate, .help = "flood so many a second" },
	{ "as", &cli_account, &mock.script.posing_as, .help = "name this key in the flood" },
	{ "send", &cli_file, &send_path, .help = "send these bytes after the status" },
	{ "record", &cli_file, &record_path, .help = "write the frames that it receives here" },
	{ 0 },
};

static void print_tally(void)
{
	static const char *const kinds[LG_KINDS] = { "transaction", "heartbeat",     "consensus",
						     "status",	    "block-request", "package" };
	static struct mock_tally printed = { .opened = UINT64_MAX };
	const struct mock_tally *tally = &mock.tally;
	struct lg_json json = { .out = &cli_stdout()->buffer };

	if (memcmp(&printed, tally, sizeof printed) == 0)
		return;
	printed = *tally;
	lg_json_object(&json, NULL);
	lg_json_uint(&json, "opened", tally->opened);
	lg_json_uint(&json, "closed", tally->closed);
	lg_json_uint(&json, "bytes", tally->bytes);
	lg_json_uint(&json, "flooded", tally->flooded);
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
		lg_json_uint(&json, kinds[kind], tally->frames[kind]);
	lg_json_uint(&json, "hellos", tally->hellos);
	lg_json_uint(&json, "pings", tally->pings);
	lg_json_uint(&json, "extensions", tally->extensions);
	lg_json_uint(&json, "batches", tally->batches);
	lg_json_uint(&json, "blocks", tally->blocks);
	lg_json_uint(&json, "overruns", tally->overruns);
	lg_json_uint(&json, "mostRequestsWaiting", tally->max_requests_waiting);
	lg_json_int(&json, "peerHeight", tally->peer_height);
	lg_json_object_end(&json);
	lg_json_newline(&json);
	cli_commit();
	cli_flush();
}

static void on_opened(void *context, struct lg_quic_conn *conn)
{
	(void)context;
	mock.tally.opened++;
	lg_quic_set_owner(conn, mock_peer_new(&mock, conn));
}

static void on_closed(void *owner, enum lg_quic_cause cause, const char *why)
{
	(void)cause;
	mock.tally.closed++;
	if (owner != NULL)
		mock_peer_free(owner);
	if (dial_to != NULL)
		cli_say("closed: %s", why);
}

static void on_tick(uv_timer_t *timer)
{
	static uint64_t grown_ms;
	bool grows = grow_ms > 0 && mock.peers.count > 0 &&
		     uv_now(timer->loop) >= grown_ms + grow_ms &&
		     mock.chain.height < (int64_t)mock.chain.count;

	if (grows) {
		grown_ms = uv_now(timer->loop);
		mock.chain.height++;
	}
	mock_wake(&mock, grows);
	print_tally();
	if (lg_signals_caught() != 0 || (dial_to != NULL && mock.tally.closed > 0)) {
		lg_quic_free(quic);
		uv_close((uv_handle_t *)timer, NULL);
	}
}

static struct lg_blob *read_whole(const char *path)
{
	FILE *file = fopen(path, "rb");
	struct lg_buf bytes = { 0 };
	uint8_t part[4096];
	size_t len;

	if (file == NULL)
		cli_usage_error("cannot open %s", path);
	while ((len = fread(part, 1, sizeof part, file)) > 0)
		lg_put(&bytes, part, len);
	fclose(file);
	return lg_blob_take(&bytes);
}

static bool connect_as_asked(struct lg_error *error)
{
	struct lg_addresses local = { .count = 1 };
	struct lg_host host;

	if (dial_to != NULL) {
		if (!lg_host_parse(dial_to, LG_DEFAULT_PORT, &host, error))
			return false;
		lg_quic_dial(quic, &host, NULL);
		return true;
	}
	if (listen_at == NULL || !lg_endpoint_parse_ip(lg_span_text(listen_at), &local.items[0]))
		return lg_fail(error, LG_ECONFIG, "give --dial, or --listen with an IP address");
	if (!lg_quic_listen(quic, &local, error))
		return false;
	cli_say("ready: %s", lg_endpoint_text(&local.items[0]).text);
	return true;
}

static int run(struct cli_words operands)
{
	static const struct lg_quic_events events = { on_opened, mock_peer_read, mock_peer_next,
						      on_closed };
	static const char *const usual[] = { "ledgerkit/1", "hedgehog-ledger/0.0.1",
					     "hedgehog/0.0.4", "gridspork/0.0.4" };
	static uv_timer_t tick;
	struct lg_error error;
	(void)operands;

	if (chain_path != NULL && !mock_chain_load(&mock.chain, chain_path, &error))
		return cli_fail(&error);
	mock.chain.height = height >= 0 ? height : (int64_t)mock.chain.count;
	mock.script.to_send = send_path != NULL ? read_whole(send_path) : NULL;
	mock.record = record_path != NULL ? fopen(record_path, "wb") : NULL;
	lg_signals_catch();
	quic = lg_quic_new(
		uv_default_loop(),
		&(struct lg_quic_options){
			.events = &events,
			.protocols = protocols.count > 0 ? protocols.items : usual,
			.protocol_count = protocols.count > 0 ? protocols.count : LG_COUNT(usual),
			.window = window });
	if (!connect_as_asked(&error))
		cli_exit(&error);
	uv_timer_init(uv_default_loop(), &tick);
	uv_timer_start(&tick, on_tick, 0, TICK_MS);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	mock_free(&mock);
	return CLI_DONE;
}

static const struct cli_command program = {
	.name = "mock-peer",
	.summary = "Serves a chain over QUIC, or misbehaves as it is told.",
	.example = "mock-peer --listen 127.0.0.1 --chain chain.frames --answer altered",
	.groups = CLI_GROUPS(options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
