/*
 * Sporks in the simulated world: four validators are handed a board's history late and out of
 * order, through partitions and power cuts, and must end with one policy. SPORK_SEEDS sets how many
 * seeds run.
 */
#include <sodium.h>

#include "base/memory.h"
#include "sim/node.h"
#include "support/unit.h"

#define NODES 4
#define EPOCH_MS INT64_C(1800000000000)
#define LAST_FEE 300
#define ROUND_MS 180000

static struct lg_board_keys founders;
static struct lg_p521_signer members[3];
static struct lg_spork *history[16];
static size_t history_count;
static struct lg_rng rng;

static void draw(void *out, size_t len)
{
	lg_rng_fill(&rng, out, len);
}

static void enact(struct lg_sporks *sporks, enum lg_spork_type type, const struct lg_buf *data,
		  size_t signer)
{
	struct lg_spork_plan plan = { type, lg_sporks_stored(sporks, type), data,
				      EPOCH_MS - 1000 + (int64_t)history_count };
	struct lg_error error;
	struct lg_spork *proposal = lg_spork_propose(&plan, &members[signer], &error);

	history[history_count] = lg_spork_cosign(proposal, &members[signer + 1], &error);
	assert_int_equal(lg_sporks_receive(sporks, history[history_count++], EPOCH_MS, &error),
			 LG_SPORK_STORED);
	lg_spork_release(proposal);
}

static void enact_policy(struct lg_sporks *sporks, enum lg_spork_type type, int64_t fee,
			 size_t signer)
{
	struct lg_mint_grant grant = { { .type = LG_ADDRESS_ACCOUNT }, .amount = LG_COIN };
	struct lg_policy policy = { fee, .maximum_supply = LG_COIN, .grants = &grant,
				    .grant_count = 1 };
	struct lg_buf data = { 0 };
	struct lg_error error;

	assert_true(lg_put_policy_data(&data, type, &policy, &error));
	enact(sporks, type, &data, signer);
	lg_buf_free(&data);
}

/* The three founders become two: the first leaves. */
static void retire_first_member(struct lg_sporks *sporks)
{
	struct lg_board_change change = { .link = LG_SPAN_OF(lg_sporks_board(sporks)->link) },
			       written;
	struct lg_buf data = { 0 }, signatures[2] = { 0 };
	bool is_swapped = strcmp(members[1].key.text, members[2].key.text) > 0;

	for (; change.key_count < 2; change.key_count++)
		change.keys[change.key_count] =
			lg_p521_key_span(&members[1 + (change.key_count ^ is_swapped)].key);
	lg_put_spork_count(&data, LG_SPORK_BOARD_KEYS, 1);
	lg_put_board_change(&data, &change);

	struct lg_spork_list list = lg_spork_list_of(LG_SPORK_BOARD_KEYS, lg_buf_span(&data));

	assert_true(lg_spork_next_change(&list, &written));

	struct lg_hash digest = lg_board_change_digest(&written);

	for (size_t i = 0; i < 2; i++) {
		lg_p521_sign(&signatures[i], &members[1 + (i ^ is_swapped)], &digest);
		change.approvals[change.approval_count++] =
			(struct lg_board_approval){ change.keys[i], lg_buf_span(&signatures[i]) };
	}
	data.len = 1;
	lg_put_board_change(&data, &change);
	enact(sporks, LG_SPORK_BOARD_KEYS, &data, 1);
	lg_buf_free(&data);
	lg_buf_free(&signatures[0]);
	lg_buf_free(&signatures[1]);
}

static int make_history(void **fixture)
{
	static uint8_t secrets[LG_COUNT(members)][LG_P521_SECRET_SIZE];

	(void)fixture;
	for (size_t i = 0; i < LG_COUNT(members); i++) {
		draw(secrets[i], sizeof secrets[i]);
		members[i] = (struct lg_p521_signer){ .secret = secrets[i], .random = draw };
		if (!lg_p521_key_of(secrets[i], &members[i].key) ||
		    !lg_board_keys_add(&founders, &members[i].key))
			return -1;
	}

	struct lg_sporks *sporks = lg_sporks_new(&founders);

	enact_policy(sporks, LG_SPORK_FEE, 100, 0);
	enact_policy(sporks, LG_SPORK_SUPPLY, 0, 0);
	enact_policy(sporks, LG_SPORK_BLACKLIST, 0, 1);
	enact_policy(sporks, LG_SPORK_FEE, 200, 0);
	enact_policy(sporks, LG_SPORK_MINTS, 0, 1);
	retire_first_member(sporks);
	enact(sporks, LG_SPORK_SUPPLY, NULL, 1);
	enact_policy(sporks, LG_SPORK_FEE, LAST_FEE, 1);
	lg_sporks_free(sporks);
	return 0;
}

static void pass(struct lg_world *world, uint64_t ms)
{
	assert_true(lg_world_run(world, world->now_ms + ms));
}

static size_t below(size_t bound)
{
	return lg_rng_next(&rng) % bound;
}

static int64_t stored_fee_time(const struct lg_sim_node *node)
{
	const struct lg_signed_spork *fee =
		lg_sporks_stored(lg_spork_keeper_sporks(node->keeper), LG_SPORK_FEE);

	return fee != NULL ? fee->spork->time : 0;
}

static void cut_power(struct lg_sim_node *node)
{
	int64_t before = stored_fee_time(node);
	struct lg_error error;

	lg_sim_node_kill(node);
	lg_sim_disk_power_cut(node->disk, LG_CUT_LOSE);
	assert_true(lg_sim_node_start(node, &error));
	assert_int_equal(stored_fee_time(node), before);
}

static void run_seed(uint64_t seed)
{
	static struct lg_genesis genesis = { EPOCH_MS, .round_ms = 3600000,
					     .validator_count = NODES };
	struct lg_world *world = lg_world_new(seed, EPOCH_MS);
	struct lg_sigcache *cache = lg_sigcache_new(1024);
	struct lg_sim_node nodes[NODES];
	struct lg_signer signers[NODES];
	struct lg_spork *order[LG_COUNT(history)];
	struct lg_error error;

	rng.state = seed;
	world->network.max_delay_ms = 1 + below(300);
	for (size_t i = 0; i < NODES; i++) {
		struct lg_sim_node_setup setup = { { &genesis, .cache = cache },
						   &signers[i],
						   .options = lg_driver_defaults(),
						   LG_POOL_DEFAULTS,
						   .board = &founders };

		lg_signer_from_seed(&signers[i], (uint8_t[32]){ (uint8_t)i });
		genesis.validators[i] = signers[i].key;
		setup.options.grace_ms = 1000;
		setup.options.extensions = below(3) > 0;
		lg_sim_node_init(&nodes[i], world, "node", &setup);
	}
	for (size_t i = 0; i < NODES; i++) {
		lg_sim_node_add_peer(&nodes[i], &nodes[(i + 1) % NODES].party);
		assert_true(lg_sim_node_start(&nodes[i], &error));
	}
	for (size_t i = 0; i < history_count; i++) {
		size_t place = below(i + 1);

		order[i] = history[i];
		order[i] = order[place];
		order[place] = history[i];
	}
	for (size_t i = 0; i < history_count; i++) {
		struct lg_sim_node *node = &nodes[below(NODES)];

		nodes[below(NODES)].party.island = (uint32_t)below(2);
		lg_world_reroute(world);
		lg_spork_keeper_submit(node->keeper, order[i], lg_sim_node_now(node), &error);
		pass(world, below(4000));
		if (below(4) == 0)
			cut_power(&nodes[below(NODES)]);
	}
	for (size_t i = 0; i < NODES; i++)
		nodes[i].party.island = 0;
	lg_world_reroute(world);
	pass(world, ROUND_MS + 60000);
	for (size_t i = 0; i < NODES; i++) {
		const struct lg_chain *chain = lg_driver_chain(nodes[i].driver);
		const struct lg_policy *policy = lg_chain_policy(chain);

		if (policy->minimum_fee != LAST_FEE || policy->refuses_transfers ||
		    policy->refuses_claims || lg_chain_tip(chain)->supply != LG_COIN)
			fail_msg("seed %" PRIu64 ": node %zu has not followed the board", seed, i);
	}
	for (size_t i = 0; i < NODES; i++)
		lg_sim_node_stop(&nodes[i]);
	for (size_t i = 0; i < NODES; i++)
		lg_sim_node_free(&nodes[i]);
	lg_world_free(world);
	lg_sigcache_free(cache);
}

TEST(nodes_end_with_the_boards_last_word_in_whatever_order_it_came)
{
	const char *seeds = getenv("SPORK_SEEDS");

	for (uint64_t seed = 1; seed <= strtoull(seeds != NULL ? seeds : "4", NULL, 10); seed++)
		run_seed(seed);
}

static void ignore_wake(struct lg_spork_host *host)
{
	(void)host;
}

static void ignore_policy(struct lg_spork_host *host, struct lg_policy policy)
{
	(void)host;
	lg_policy_free(&policy);
}

static size_t failed_checks(const struct lg_spork_keeper *keeper)
{
	return lg_sporks_verifier(lg_spork_keeper_sporks(keeper))->failed.entries.count;
}

TEST(false_signatures_cost_only_their_budget_and_only_so_many_wait)
{
	struct lg_sim_disk *disk = lg_sim_disk_new(1);
	struct lg_spork_host host = { .data = { .disk = lg_sim_disk_table(disk),
						.path = LG_SIM_DATA },
				      .wake = ignore_wake,
				      .set_policy = ignore_policy };
	struct lg_error error;
	struct lg_spork_keeper *keeper = lg_spork_keeper_open(&host, &founders, &error);
	struct lg_spork_service *service = lg_spork_keeper_service(keeper);
	struct lg_buf forged = { 0 };

	lg_put_span(&forged, lg_blob_span(history[0]->frame));
	service->opened(service, 1, &(struct lg_stream_setup){ .dialled = false }, 0);
	for (uint8_t fee = 101; fee < 200; fee++) {
		forged.p[LG_FRAME_HEADER_SIZE + LG_SPORK_HEADER_SIZE + 7] = fee;
		service->receive(service, 1, lg_buf_span(&forged), 0);
	}
	for (uint64_t second = 0; second < 20; second++) {
		lg_spork_keeper_step(keeper, (struct lg_now){ 1000 * second, EPOCH_MS });
		assert_int_equal(failed_checks(keeper),
				 LG_MIN(8 * (second + 1), LG_SPORK_LINK_FRAMES * founders.count));
	}
	lg_buf_free(&forged);
	lg_spork_keeper_free(keeper);
	lg_sim_disk_free(disk);
}

static int free_history(void **fixture)
{
	(void)fixture;
	while (history_count > 0)
		lg_spork_release(history[--history_count]);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nodes_end_with_the_boards_last_word_in_whatever_order_it_came),
		cmocka_unit_test(false_signatures_cost_only_their_budget_and_only_so_many_wait),
	};

	return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, make_history, free_history);
}
