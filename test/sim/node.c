/* Plays a node's network thread and its ledger thread in turn, as one party of the world. */
#include "sim/node.h"

#include "base/memory.h"
#include "store/ledger.h"
#include "wire/packet.h"

#define DIAL_EVERY_MS 1000
#define FIRST_EPHEMERAL_PORT 32768

static struct lg_sim_node *node_of(struct lg_party *party)
{
	return LG_CONTAINER_OF(party, struct lg_sim_node, party);
}

struct lg_now lg_sim_node_now(const struct lg_sim_node *node)
{
	const struct lg_world *world = node->party.world;

	return (struct lg_now){ world->now_ms,
				world->epoch_ms + (int64_t)world->now_ms + node->clock_error_ms };
}

static bool is_frozen(const struct lg_sim_node *node)
{
	return node->party.world->now_ms < node->frozen_until_ms;
}

/* The gateway's host */

void lg_sim_node_prod(struct lg_sim_node *node)
{
	node->step_ms = 0;
	lg_party_wake(&node->party, 0);
}

static void wake_ledger(struct lg_gateway_host *host)
{
	lg_sim_node_prod(LG_CONTAINER_OF(host, struct lg_sim_node, host));
}

static void wake_network(struct lg_gateway_host *host)
{
	lg_party_wake(&LG_CONTAINER_OF(host, struct lg_sim_node, host)->party, 0);
}

static void write_log(struct lg_log *log, enum lg_level level, const char *text)
{
	const struct lg_party *party = &LG_CONTAINER_OF(log, struct lg_sim_node, log)->party;
	struct lg_world_watcher *watcher = party->world->watcher;

	if (watcher != NULL && watcher->told != NULL)
		watcher->told(watcher, party, level, text);
}

/* The spork keeper's host */

static void wake_keeper(struct lg_spork_host *host)
{
	lg_party_wake(&LG_CONTAINER_OF(host, struct lg_sim_node, spork_host)->party, 0);
}

static void set_policy(struct lg_spork_host *host, struct lg_policy policy)
{
	struct lg_sim_node *node = LG_CONTAINER_OF(host, struct lg_sim_node, spork_host);

	if (node->driver != NULL)
		lg_driver_set_policy(node->driver, &policy);
	else
		lg_chain_set_policy(lg_ledger_chain(node->ledger), &policy);
	lg_policy_free(&policy);
	lg_sim_node_prod(node);
}

/* NULL without a board, or if the disk fails. */
static struct lg_spork_service *open_sporks(struct lg_sim_node *node, struct lg_error *error)
{
	node->spork_host = (struct lg_spork_host){ .data = { .disk = lg_sim_disk_table(node->disk),
							     .path = LG_SIM_DATA },
						   .log = &node->log,
						   .wake = wake_keeper,
						   .set_policy = set_policy };
	if (node->setup.board != NULL)
		node->keeper = lg_spork_keeper_open(&node->spork_host, node->setup.board, error);
	return node->keeper != NULL ? lg_spork_keeper_service(node->keeper) : NULL;
}

/* The world's party */

static void opened(struct lg_party *party, struct lg_end *end)
{
	struct lg_stream_setup setup = { end,		end->other->party->address,
					 end->protocol, end->dialled,
					 end->dialled,	.binding = end->binding };

	if (end->dialled) {
		setup.pin = node_of(party)->setup.pin;
		setup.asks_for = end->asks_for;
	} else {
		setup.remote.port = FIRST_EPHEMERAL_PORT;
	}
	end->state = lg_gateway_open(node_of(party)->gateway, &setup, party->world->now_ms);
}

static void closed(struct lg_party *party, struct lg_end *end)
{
	lg_gateway_closed(node_of(party)->gateway, end->state, party->world->now_ms);
}

/* The world delivers one frame at a time. */
static bool is_early_message(const struct lg_sim_node *node, struct lg_span bytes)
{
	if (bytes.len < LG_FRAME_HEADER_SIZE)
		return false;

	struct lg_frame frame = lg_frame_of(bytes);

	return frame.type == LG_FRAME_CONSENSUS &&
	       lg_message_frame_outline(&frame).height ==
		       lg_chain_tip(lg_ledger_chain(node->ledger))->height + 2;
}

static size_t receive(struct lg_party *party, struct lg_end *end, struct lg_span bytes)
{
	struct lg_sim_node *node = node_of(party);

	if (is_frozen(node))
		return 0;
	if (node->setup.drops_early_messages && is_early_message(node, bytes))
		return bytes.len;
	return lg_gateway_receive(node->gateway, end->state, bytes, party->world->now_ms);
}

static struct lg_blob *pull(struct lg_party *party, struct lg_end *end)
{
	struct lg_sim_node *node = node_of(party);

	return is_frozen(node) ? NULL
			       : lg_gateway_pull(node->gateway, end->state, party->world->now_ms);
}

static void dial_peers(struct lg_sim_node *node)
{
	uint64_t now_ms = node->party.world->now_ms;

	node->dial_ms = now_ms + DIAL_EVERY_MS;
	for (struct lg_sim_peer *peer = node->peers; peer < node->peers + node->peer_count; peer++)
		if ((peer->end == NULL || peer->end->is_closed) &&
		    lg_gateway_penalty_ms(node->gateway, &peer->party->address, now_ms) == 0)
			peer->end = lg_party_dial(&node->party, peer->party);
}

static void do_tasks(struct lg_sim_node *node)
{
	struct lg_stream_task task;

	while (lg_gateway_next_task(node->gateway, node->party.world->now_ms, &task)) {
		struct lg_end *end = task.owner;

		if (task.close_reason != NULL) {
			lg_log(&node->log, LG_INFO, "hangs up on %s: %s", end->other->party->name,
			       task.close_reason);
			lg_end_close(end, true);
			continue;
		}
		if (task.asks_for != 0)
			lg_party_dial_for(&node->party, end->other->party, task.asks_for);
		if (task.resume)
			lg_end_resume(end);
		lg_end_flush(end);
	}
}

static void step(struct lg_sim_node *node)
{
	const unsigned syncs = LG_CALL_SYNC | LG_CALL_SYNC_DIRECTORY;
	uint64_t synced = lg_sim_disk_count(node->disk, syncs);
	struct lg_now now = lg_sim_node_now(node);

	node->step_ms = LG_NEVER;

	uint64_t next_ms = lg_driver_step(node->driver, now);

	node->step_ms = LG_MIN(node->step_ms, next_ms);
	node->busy_until_ms =
		now.ms + (lg_sim_disk_count(node->disk, syncs) - synced) * node->setup.sync_ms;
	if (node->setup.stepped != NULL)
		node->setup.stepped(node);
}

static void thaw(struct lg_sim_node *node)
{
	node->frozen_until_ms = 0;
	LG_LIST_FOR_EACH (struct lg_end, end, &node->party.ends, in_party) {
		lg_end_resume(end);
		lg_end_flush(end);
	}
}

static void run(struct lg_party *party)
{
	struct lg_sim_node *node = node_of(party);
	uint64_t now_ms = party->world->now_ms;

	if (node->driver == NULL || is_frozen(node)) {
		lg_party_wake(party, node->driver == NULL ? LG_NEVER : node->frozen_until_ms);
		return;
	}
	if (node->frozen_until_ms != 0)
		thaw(node);
	if (now_ms >= node->dial_ms)
		dial_peers(node);
	if (node->keeper != NULL)
		lg_party_wake(party, lg_spork_keeper_step(node->keeper, lg_sim_node_now(node)));
	if (now_ms >= node->step_ms && now_ms >= node->busy_until_ms)
		step(node);
	/* The network thread may get out what the last step queued, before the process dies. */
	do_tasks(node);
	if (lg_sim_disk_is_dead(node->disk)) {
		lg_log(&node->log, LG_INFO, "dies in a call to its disk");
		lg_sim_node_kill(node);
		return;
	}
	lg_party_wake(party, LG_MAX(node->step_ms, node->busy_until_ms));
	lg_party_wake(party, lg_gateway_wake_ms(node->gateway));
	lg_party_wake(party, node->dial_ms);
}

/* Life */

void lg_sim_node_init(struct lg_sim_node *node, struct lg_world *world, const char *name,
		      const struct lg_sim_node_setup *setup)
{
	static const struct lg_party_calls calls = { opened, closed, receive, pull, run };

	*node = (struct lg_sim_node){
		.setup = *setup,
		.disk = lg_sim_disk_new(lg_rng_next(&world->rng)),
		.host = { .log = &node->log,
			  .wake_network = wake_network,
			  .wake_ledger = wake_ledger },
		.log = { write_log, LG_INFO },
	};
	lg_world_add(world, &node->party, &calls, name);
}

void lg_sim_node_free(struct lg_sim_node *node)
{
	lg_sim_node_stop(node);
	lg_sim_disk_free(node->disk);
	free(node->peers);
}

void lg_sim_node_add_peer(struct lg_sim_node *node, struct lg_party *peer)
{
	LG_GROW(node->peers, node->peer_capacity, node->peer_count + 1);
	node->peers[node->peer_count++] = (struct lg_sim_peer){ .party = peer };
}

static void tear_down(struct lg_sim_node *node, bool tells_peers)
{
	node->party.is_listening = false;
	lg_party_hang_up_all(&node->party, tells_peers);
	lg_driver_free(node->driver);
	lg_gateway_free(node->gateway);
	lg_spork_keeper_free(node->keeper);
	node->keeper = NULL;
	lg_pool_free(node->pool);
	lg_ledger_close(node->ledger);
	node->driver = NULL;
	node->gateway = NULL;
	node->pool = NULL;
	node->ledger = NULL;
}

bool lg_sim_node_start(struct lg_sim_node *node, struct lg_error *error)
{
	const struct lg_sim_node_setup *setup = &node->setup;
	struct lg_ledger_options storage = { lg_sim_disk_table(node->disk), LG_SIM_DATA,
					     setup->chain, .log = &node->log,
					     .find_checkpoint = setup->find_checkpoint };

	node->ledger = lg_ledger_open(&storage, error);
	if (node->ledger == NULL)
		return false;
	node->pool = lg_pool_new(lg_ledger_chain(node->ledger), setup->pool);
	node->gateway = lg_gateway_new(&(struct lg_gateway_setup){
		.host = &node->host,
		.sporks = open_sporks(node, error),
		.options = setup->options,
		.founders = (uint32_t)setup->chain.genesis->validator_count,
		.listening_port = node->party.address.port,
		.node_key = &node->party.node_key,
		.access = setup->access });
	node->spork_host.gateway = node->gateway;
	node->driver = lg_driver_new(
		&(struct lg_driver_setup){ .gateway = node->gateway,
					   .ledger = node->ledger,
					   .pool = node->pool,
					   .signer = setup->signer,
					   .signer_pipes = setup->signer_pipes,
					   .salt = lg_rng_next(&node->party.world->rng) },
		lg_sim_node_now(node), error);
	if (node->driver == NULL || (setup->board != NULL && node->keeper == NULL)) {
		tear_down(node, false);
		return false;
	}
	node->party.best_protocol =
		setup->options.extensions ? LG_PROTOCOL_LEDGERKIT : LG_PROTOCOL_LEDGER;
	node->party.is_listening = true;
	node->dial_ms = node->busy_until_ms = node->frozen_until_ms = 0;
	lg_sim_node_prod(node);
	return true;
}

void lg_sim_node_stop(struct lg_sim_node *node)
{
	tear_down(node, true);
}

void lg_sim_node_kill(struct lg_sim_node *node)
{
	enum lg_level max_level = node->log.max_level;

	if (!lg_sim_disk_is_dead(node->disk))
		lg_sim_disk_die(node->disk, LG_CALL_ANY, 0);
	node->log.max_level = LG_ERROR;
	tear_down(node, false);
	node->log.max_level = max_level;
}
