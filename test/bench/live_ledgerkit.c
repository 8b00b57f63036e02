/* Transfers go in over QUIC, and commits come back through ledger-fetch --follow. */
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "client/client.h"
#include "conf/file.h"
#include "conf/genesis_file.h"
#include "conf/policy_file.h"
#include "forge.h"
#include "live.h"
#include "os/input.h"
#include "os/workers.h"
#include "process.h"
#include "wire/packet.h"

#define SUBMITTED 10000

/* Every run begins at the genesis, so all send the same transfers. */
static struct {
	struct lg_hash chain_id;
	struct lg_tx *txs;
	size_t count;
} payments;

static struct {
	struct node nodes[VALIDATORS];
	struct door {
		struct lg_client *client;
		uint64_t next, end; /* of the transfers that wait for room on its link */
	} doors[VALIDATORS];
	size_t doors_ready;
	struct process follower;
	struct lg_input *blocks;
	uv_poll_t poll;
	int64_t height;
} net;

static void sign_payment(void *context, size_t index)
{
	(void)context;
	payments.txs[index] = forge_payment(&payments.chain_id, index);
}

static void sign_payments(size_t count)
{
	if (count <= payments.count)
		return;

	struct lg_workers *workers = lg_workers_new(0);

	payments.chain_id = lg_genesis_chain_id(forge_genesis());
	payments.txs = lg_realloc(payments.txs, count, sizeof *payments.txs);
	payments.count = count;
	lg_for_each(workers, count, sign_payment, NULL);
	lg_workers_free(workers);
}

static void write_files(void)
{
	struct lg_error error;

	remove_tree("live");
	run_to("testnet", ARGS("ledger-testnet", "--init-only", "--dir", "live", "--base-port",
			       text("%u", settings.port)));
	must(lg_genesis_file_create("live/our-genesis.json", forge_genesis(), &error) &&
		     lg_policy_file_create("live/our-policy.json", forge_policy(), &error),
	     &error);
	for (unsigned i = 0; i < VALIDATORS; i++) {
		struct lg_signer signer = forge_signer(i);

		must(lg_file_create(text("live/%u.key", i), 0600, lg_span_text(LG_HEX(signer.seed)),
				    &error),
		     &error);
	}
}

static void start_validator(unsigned i)
{
	net.nodes[i] = start_node(i, text("live/%u", i), "live/our-genesis.json",
				  ARGS("--config", text("live/node%u/node.json", i + 1), "--key",
				       text("live/%u.key", i), "--policy", "live/our-policy.json"));
}

static void take_block(const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	net.height = block->header.height;
	while (lg_tx_next(&txs, &tx).len > 0)
		if (tx.kind == LG_TX_TRANSFER)
			live_committed((uint64_t)tx.transfer.amount - 1);
}

static void on_blocks(uv_poll_t *poll, int status, int events)
{
	enum lg_input_result result;
	struct lg_input_item item;
	struct lg_packet packet;
	struct lg_error error;

	(void)poll, (void)status, (void)events;
	while ((result = lg_input_try(net.blocks, &item, &error)) == LG_INPUT_ITEM) {
		must(lg_rule_holds(lg_packet_decode(&item.frame, &packet), &error), &error);
		for (size_t i = 0; i < packet.batch.count; i++)
			take_block(&packet.batch.blocks[i]);
	}
	if (result != LG_INPUT_AGAIN)
		give_up("ledger-fetch --follow has ended");
}

static void send_waiting(void *context)
{
	struct door *door = context;
	struct lg_buf frame = { 0 };

	if (door->next >= door->end)
		return;
	uint64_t room = lg_link_room(lg_client_link(door->client), LG_KIND_TRANSACTION,
				     uv_now(uv_default_loop()));

	for (; room > 0 && door->next < door->end; room--, door->next += VALIDATORS) {
		lg_put_tx_frame(&frame, &payments.txs[door->next]);
		if (!lg_client_send(door->client, &frame))
			break;
	}
}

static void on_ready(void *context)
{
	(void)context;
	net.doors_ready++;
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	(void)context, (void)cause;
	give_up("a validator hung up: %s", error->text);
}

static void connect_all(void)
{
	static const struct lg_client_events events = { on_ready, .turn = send_waiting,
							.closed = on_closed };
	struct lg_client_options options = { .events = &events,
					     .wants_no_transactions = true,
					     .timeout_ms = 30000 };
	struct lg_error error;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		give_up("no pipe");
	net.follower = start(ARGS("ledger-fetch", "--follow", net.nodes[0].address), -1, ends[1]);
	net.blocks = lg_input_of(ends[0], "ledger-fetch");
	uv_update_time(uv_default_loop());
	uv_poll_init(uv_default_loop(), &net.poll, ends[0]);
	uv_poll_start(&net.poll, UV_READABLE, on_blocks);
	for (unsigned i = 0; i < VALIDATORS; i++) {
		must(lg_host_parse(net.nodes[i].address, 0, &options.host, &error), &error);
		options.context = &net.doors[i];
		net.doors[i] = (struct door){ lg_client_dial(uv_default_loop(), &options), i, 0 };
	}
}

/* Whether all four have this tip, which is above height 0. */
static bool agree(struct lg_status *tip)
{
	struct lg_status other;
	struct lg_error error;
	bool same = true;

	for (size_t i = 0; i < VALIDATORS; i++) {
		must(lg_http_tip(net.nodes[i].http, i == 0 ? tip : &other, &error), &error);
		same &= i == 0 ? tip->height > 0 : lg_hash_equal(&other.tip_hash, &tip->tip_hash);
	}
	return same;
}

static void await_agreement(void)
{
	struct lg_status tip;

	for (int tries = 0; !agree(&tip); tries++) {
		if (tries == 600)
			give_up("the validators do not reach one tip");
		pause_ms(100);
	}
}

static void start_validators(void)
{
	memset(&net, 0, sizeof net);
	write_files();
	for (unsigned i = 0; i < VALIDATORS; i++)
		start_validator(i);
	await_agreement();
}

static void start_network(uint64_t count, bool tells_which)
{
	(void)tells_which;
	sign_payments(count);
	start_validators();
	connect_all();
	while (net.doors_ready < VALIDATORS || net.height == 0)
		uv_run(uv_default_loop(), UV_RUN_ONCE);
}

static void submit(uint64_t index)
{
	struct door *door = &net.doors[index % VALIDATORS];

	door->end = index + 1;
	lg_client_wake(door->client);
}

static void stop_network(void)
{
	uv_close((uv_handle_t *)&net.poll, NULL);
	kill_process(net.follower);
	close(lg_input_fd(net.blocks));
	lg_input_free(net.blocks);
	await_agreement();
	for (size_t i = 0; i < VALIDATORS; i++) {
		lg_client_free(net.doors[i].client);
		stop_node(&net.nodes[i]);
	}
	run_to(NULL, ARGS("ledger-node", "--check", "--genesis", "live/our-genesis.json", "--data",
			  "live/0"));
}

const struct network ledgerkit_network = { start_network, submit, stop_network };

/* The transfers of one founding account, as ledger-tx makes them. */
static void write_batch(uint64_t account, uint64_t count)
{
	struct lg_signer payer = forge_signer(VALIDATORS + account);
	struct lg_error error;

	unlink("live/payer.key");
	must(lg_file_create("live/payer.key", 0600, lg_span_text(LG_HEX(payer.seed)), &error),
	     &error);
	run_to("live/batch",
	       ARGS("ledger-tx", "transfer", "--genesis", "live/our-genesis.json", "--key",
		    "live/payer.key", "--to", LG_HEX(forge_genesis()->validators[0]), "--amount",
		    "1", "--fee", "0.001", "--nonce", "0", "--count", text("%" PRIu64, count)));
}

struct samples ledgerkit_submit_rates(void)
{
	uint64_t count = SUBMITTED / settings.shrink;
	struct samples rates = { 0 };

	start_validators();
	for (uint64_t run = 0; run < settings.runs; run++) {
		write_batch(run, count);

		struct usage usage = run_to("submitted", ARGS("ledger-ctl", "--data", "live/0",
							      "-r", text("%u", settings.port + 10),
							      "submit", "--wait", "live/batch"));

		if (count_in_file("submitted", "committed") != count)
			give_up("ledger-ctl submit did not report every transfer as committed");
		add_sample(&rates, (double)count / usage.seconds);
	}
	for (size_t i = 0; i < VALIDATORS; i++)
		stop_node(&net.nodes[i]);
	return rates;
}
