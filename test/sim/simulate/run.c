/* Makes a run from its seed: keys, genesis, nodes and who dials whom. It also keeps the story. */
#include "sim/simulate/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "wire/signing.h"

#define GENESIS_TIME 1700000000000
#define CACHED_SIGNATURES 2048
#define LONG_RUN_EVERY 200

void tell(struct run *run, const char *who, const char *format, ...)
{
	uint64_t ms = run->world->now_ms;
	char text[900];
	va_list arguments;

	if (run->is_over)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	lg_put_format(&run->trace, "%4" PRIu64 ".%03" PRIu64 "  %-9s %s\n", ms / 1000, ms % 1000,
		      who, text);
}

void fail(struct run *run, const char *format, ...)
{
	va_list arguments;

	if (run->is_over ||
	    (run->options.checks_only_forks && strncmp(format, FORK, strlen(FORK)) != 0))
		return;
	va_start(arguments, format);
	vsnprintf(run->failure, sizeof run->failure, format, arguments);
	va_end(arguments);
	TELL(run, "FAILED", "%s", run->failure);
	run->is_over = true;
}

/* Lookups */

struct validator *validator_of(const struct run *run, const struct lg_key *key)
{
	FOR_EACH_VALIDATOR(validator, run)
	if (lg_key_equal(&validator->signer.key, key))
		return validator;
	return NULL;
}

struct node *node_of_party(const struct run *run, const struct lg_party *party)
{
	bool is_node = party->calls == run->nodes[0].sim.party.calls;

	return is_node ? LG_CONTAINER_OF(party, struct node, sim.party) : NULL;
}

struct node *random_honest_node(struct run *run)
{
	struct node *node;

	do
		node = &run->nodes[roll(run, run->node_count)];
	while (node->kind != NODE_HONEST);
	return node;
}

struct lg_driver_report report_of(const struct node *node)
{
	struct lg_driver_report report;

	lg_driver_report(node->sim.driver, node->run->world->now_ms, &report);
	return report;
}

/* Files */

static struct lg_directory directory_of(const struct node *node)
{
	return lg_directory_of(lg_sim_disk_table(node->sim.disk), LG_SIM_DATA,
			       &node->run->chain_id);
}

bool read_file(const struct node *node, const char *name, struct lg_buf *out)
{
	struct lg_directory directory = directory_of(node);
	struct lg_error error;

	out->len = 0;

	bool was_read = lg_directory_load(&directory, name, UINT32_MAX, out, &error);

	lg_directory_free(&directory);
	return was_read || error.code == LG_EMISSING;
}

bool replace_file(const struct node *node, const char *name, struct lg_span bytes)
{
	struct lg_directory directory = directory_of(node);
	struct lg_error error;
	bool is_done = bytes.len > 0 ? lg_directory_save(&directory, name, bytes, &error)
				     : lg_directory_remove(&directory, name, &error);

	lg_directory_free(&directory);
	return is_done;
}

bool durable_file(const struct node *node, const char *name, struct lg_span *bytes)
{
	char path[256];

	snprintf(path, sizeof path, "%s/%s", node->run->directory.path, name);
	return lg_sim_disk_durable(node->sim.disk, path, bytes);
}

/* Transactions */

struct lg_tx signed_transfer(const struct run *run, const struct lg_signer *from, int64_t nonce,
			     int64_t amount, int64_t fee)
{
	struct lg_tx tx = { LG_TX_TRANSFER,
			    .transfer = { .recipient = run->mints[nonce % PAYERS].recipient,
					  .amount = amount,
					  .fee = fee,
					  .nonce = nonce } };

	lg_transfer_sign(&tx.transfer, &run->chain_id, from);
	return tx;
}

struct lg_tx forged_transfer(struct run *run, const struct lg_chain *chain)
{
	size_t payer = roll(run, PAYERS);
	struct lg_tx tx =
		signed_transfer(run, &run->payers[payer],
				lg_chain_account(chain, &run->mints[payer].recipient).nonce,
				1 + (int64_t)roll(run, 1000), 5000);

	tx.transfer.recipient = lg_account_address(&run->thief.key);
	return tx;
}

/* Setting up */

static void make_key(struct run *run, struct lg_signer *signer)
{
	lg_rng_fill(&run->rng, signer->seed, sizeof signer->seed);
	lg_signer_from_seed(signer, signer->seed);
}

static size_t choose_founders(struct run *run)
{
	static const size_t common[] = {
		1, 1, 1, 2, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 5, 6, 7
	};

	if (run->options.founders != 0)
		return run->options.founders;
	/* With other sizes, two quorums overlap in more than a third and one. */
	if (run->options.has_hostile_third)
		return chance(run, 70) ? 4 : 7;
	if (run->is_long)
		return chance(run, 70) ? 4 : 1 + roll(run, 3);
	return roll(run, 300) == 0 ? 8 + roll(run, 13) : common[roll(run, LG_COUNT(common))];
}

static int compare_legacy_addresses(const void *a, const void *b)
{
	return memcmp(a, b, LG_LEGACY_ADDRESS_SIZE);
}

static void make_snapshot(struct run *run)
{
	run->snapshot =
		(struct lg_snapshot){ .count = LEGACY_WALLETS, .balances = run->legacy_balances };
	lg_rng_fill(&run->rng, &run->snapshot.hash, sizeof run->snapshot.hash);
	lg_rng_fill(&run->rng, run->legacy_secrets, sizeof run->legacy_secrets);
	for (size_t i = 0; i < LEGACY_WALLETS; i++) {
		struct lg_claim claim;

		if (!lg_legacy_sign(run->legacy_secrets[i], true, "", claim.signature) ||
		    !lg_legacy_recover("", claim.signature, claim.legacy_key))
			abort();

		struct lg_address address = lg_claim_address(&claim);

		memcpy(run->legacy_balances[i].address, &address.body, LG_LEGACY_ADDRESS_SIZE);
		run->snapshot.total += run->legacy_balances[i].balance = (int64_t)(i + 1) * LG_COIN;
	}
	qsort(run->legacy_balances, LEGACY_WALLETS, sizeof *run->legacy_balances,
	      compare_legacy_addresses);
	run->genesis.snapshot_hash = run->snapshot.hash;
	run->genesis.snapshot_total = run->snapshot.total;
	run->chain_options.snapshot = &run->snapshot;
}

static void make_genesis(struct run *run)
{
	run->genesis.time = GENESIS_TIME;
	run->genesis.round_ms = LG_ROUND_MIN_MS;
	run->genesis.validator_count = run->founders;
	for (size_t i = 0; i < run->validator_count; i++) {
		make_key(run, &run->validators[i].signer);
		if (i < run->founders)
			run->genesis.validators[i] = run->validators[i].signer.key;
	}
	for (size_t i = 0; i <= PAYERS; i++) {
		struct lg_signer *owner = i < PAYERS ? &run->payers[i] : &run->thief;

		make_key(run, owner);
		run->mints[i] = (struct lg_mint_grant){ lg_account_address(&owner->key), 1,
							1000000 * LG_COIN };
	}
	run->mints[MAX_MINTS - 1] = (struct lg_mint_grant){ run->mints[0].recipient, 2, LG_COIN };
	run->policy = (struct lg_policy){ .maximum_supply = INT64_MAX,
					  .grants = run->mints,
					  .grant_count = MAX_MINTS - 1 };
	run->chain_options =
		(struct lg_chain_options){ &run->genesis, &run->policy, .cache = run->cache };
	if (chance(run, 15))
		make_snapshot(run);
	run->chain_id = lg_genesis_chain_id(&run->genesis);
	run->directory = lg_directory_of(NULL, LG_SIM_DATA, &run->chain_id);
}

struct node *add_node(struct run *run, struct validator *validator, enum node_kind kind)
{
	struct node *node = &run->nodes[run->node_count++];
	bool is_second =
		kind == NODE_COPY || (node > run->nodes && node[-1].validator == validator);
	bool stands_in_for_upstream = chance(run, run->upstream_percent);
	struct lg_sim_node_setup setup = {
		.chain = run->chain_options,
		.signer = &node->signer,
		.options = lg_driver_defaults(),
		.pool = LG_POOL_DEFAULTS,
		.sync_ms = chance(run, 50) ? 0 : roll(run, 8),
	};
	char name[16];

	*node = (struct node){ .run = run,
			       .kind = kind,
			       .validator = validator,
			       .signer = validator->signer,
			       .policy = run->policy };
	node->memory.bit = 1U << validator->memories++;
	setup.chain.policy = &node->policy;
	setup.options.grace_ms =
		kind == NODE_TWIN ? 1 : 1 + roll(run, kind == NODE_COPY ? 15000 : 3000);
	if (run->relays_little)
		setup.options.relay_fanout = 1;
	if (stands_in_for_upstream) {
		setup.options.extensions = false;
		setup.pool.depth = LG_POOL_WINDOW;
		setup.drops_early_messages = true;
	}
	snprintf(name, sizeof name, "node%zu%s", (size_t)(validator - run->validators) + 1,
		 is_second ? "b" : "");
	lg_sim_node_init(&node->sim, run->world, name, &setup);
	node->sim.log.max_level = run->options.is_traced ? LG_DEBUG : LG_ERROR;
	TELL(run, name, "is at %s%s%s", lg_endpoint_ip_text(&node->sim.party.address).text,
	     kind == NODE_TWIN ? ", is a twin" : "",
	     stands_in_for_upstream ? ", and stands in for upstream" : "");
	return node;
}

/* Keys may be hostile, gone for good or of another policy, as long as a quorum of others remains.
 */
static void make_nodes(struct run *run)
{
	size_t spare = run->founders - (2 * run->founders / 3 + 1) + run->options.has_hostile_third;
	size_t first = roll(run, run->founders);
	bool is_spare[MAX_VALIDATORS] = { false };
	bool has_hostile_keys = run->options.has_hostile_third || chance(run, 60);

	if (run->founders > MAX_STORMY_SET)
		spare = 0;
	run->has_twins = has_hostile_keys && spare > 0 && chance(run, 35);
	for (size_t i = 0; i < spare; i++)
		is_spare[(first + 2 * i) % run->founders] = true;
	for (size_t i = 0; i < run->validator_count; i++) {
		struct validator *validator = &run->validators[i];

		validator->is_hostile = is_spare[i] && has_hostile_keys;
		if (validator->is_hostile) {
			for (int twin = 0; run->has_twins && twin < 2; twin++)
				add_node(run, validator, NODE_TWIN)->retires_with_storm = true;
			TELL(run, "adversary", "has key %zu", i + 1);
			continue;
		}

		struct node *node = add_node(run, validator, NODE_HONEST);

		if (is_spare[i] && chance(run, 40)) {
			node->retires_with_storm = true;
			TELL(run, name_of(node), "will be gone for good");
		} else if (is_spare[i] && chance(run, 25)) {
			node->policy.minimum_fee = node->usual_minimum_fee = LG_COIN;
			TELL(run, name_of(node), "asks for a higher fee than the others");
		}
	}
}

/* Not beside upstream, which would gossip to only one of the two. */
static void share_an_address(struct run *run)
{
	struct node *first = &run->nodes[0], *last = &run->nodes[run->node_count - 1];

	for (size_t i = 0; i < run->node_count; i++)
		if (!run->nodes[i].sim.setup.options.extensions)
			return;
	if (first->kind != NODE_HONEST || last->kind != NODE_HONEST || !chance(run, 30))
		return;
	last->sim.party.address = first->sim.party.address;
	TELL(run, name_of(last), "moves to the address of %s", name_of(first));
}

/* In a large set each dials the half that follows it, since only 64 may dial one node. */
static void connect_nodes(struct run *run)
{
	size_t count = run->node_count;
	bool both_ways = count <= 7 && chance(run, 50);

	for (size_t i = 0; i < count; i++) {
		for (size_t step = 1; step <= (both_ways ? count - 1 : count / 2); step++) {
			struct node *peer = &run->nodes[(i + step) % count];

			if (peer->validator != run->nodes[i].validator)
				lg_sim_node_add_peer(&run->nodes[i].sim, &peer->sim.party);
		}
	}
}

struct run *run_new(uint64_t seed, struct run_options options)
{
	struct run *run = LG_NEW(struct run);
	struct lg_error error;

	run->seed = run->rng.state = seed;
	run->options = options;
	run->is_long = seed % LONG_RUN_EVERY == 0;
	run->world = lg_world_new(lg_rng_next(&run->rng), GENESIS_TIME + 5000);
	run->cache = lg_sigcache_new(CACHED_SIGNATURES);
	run->founders = choose_founders(run);
	run->validator_count = run->founders + chance(run, run->founders == 1 ? 50 : 20);
	run->validators = lg_alloc(run->validator_count, sizeof *run->validators);
	run->nodes = lg_alloc(2 * run->validator_count + 1, sizeof *run->nodes);
	run->upstream_percent = chance(run, 50) ? 0 : chance(run, 75) ? 40 : 100;
	run->relays_little = chance(run, 60);
	run->partitioned_at = -1;
	make_genesis(run);
	make_nodes(run);
	share_an_address(run);
	connect_nodes(run);
	run->referee = lg_chain_new(&run->chain_options, &error);
	return run;
}

void run_free(struct run *run)
{
	FOR_EACH_NODE(node, run)
	lg_sim_node_stop(&node->sim);
	FOR_EACH_NODE(node, run)
	{
		lg_sim_node_free(&node->sim);
		lg_buf_free(&node->checkpoint);
		lg_buf_free(&node->replaced_state);
		lg_buf_free(&node->backup.log);
		lg_buf_free(&node->backup.sign_state);
		lg_buf_free(&node->backup.sign_history);
	}
	FOR_EACH_VALIDATOR(validator, run)
	free(validator->signatures);
	for (int64_t height = 1; height <= referee_tip(run)->height; height++)
		lg_blob_release(run->decided[height].bytes);
	lg_world_free(run->world);
	lg_chain_free(run->referee);
	lg_sigcache_free(run->cache);
	lg_directory_free(&run->directory);
	lg_map_free(&run->sent_slots);
	lg_map_free(&run->excused);
	lg_buf_free(&run->trace);
	free(run->decided);
	free(run->nodes);
	free(run->validators);
	free(run);
}
