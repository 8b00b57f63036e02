#include "support/scene.h"

#include <sodium.h>

#include "base/memory.h"

#define GENESIS_TIME 1700000000000

struct scene *scene;

static void told(struct lg_world_watcher *watcher, const struct lg_party *party,
		 enum lg_level level, const char *text)
{
	(void)watcher, (void)party, (void)level;
	lg_put_format(&scene->log, "%s\n", text);
}

static void make_keys(struct lg_signer *signers, size_t count)
{
	for (struct lg_signer *signer = signers; signer < signers + count; signer++) {
		lg_rng_fill(&scene->world->rng, signer->seed, sizeof signer->seed);
		lg_signer_from_seed(signer, signer->seed);
	}
}

static void found_chain(void)
{
	struct lg_policy minting = { .maximum_supply = INT64_MAX,
				     .grants = scene->grants,
				     .grant_count = SCENE_PAYERS };
	struct lg_error error;

	make_keys(scene->validators, SCENE_VALIDATORS);
	make_keys(scene->payers, SCENE_PAYERS);
	make_keys(&scene->pauper, 1);
	scene->genesis = (struct lg_genesis){ .time = GENESIS_TIME,
					      .round_ms = LG_ROUND_MIN_MS,
					      .validator_count = SCENE_VALIDATORS };
	for (size_t i = 0; i < SCENE_VALIDATORS; i++)
		scene->genesis.validators[i] = scene->validators[i].key;
	for (size_t i = 0; i < SCENE_PAYERS; i++)
		scene->grants[i] =
			(struct lg_mint_grant){ lg_account_address(&scene->payers[i].key), 1,
						SCENE_FUNDS };
	scene->chain_id = lg_genesis_chain_id(&scene->genesis);
	scene->model = lg_chain_new(
		&(struct lg_chain_options){ &scene->genesis, &minting, .cache = scene->cache },
		&error);
}

int scene_open(void **fixture)
{
	*fixture = scene = LG_NEW(struct scene);
	scene->world = lg_world_new(1, GENESIS_TIME);
	scene->watcher.told = told;
	scene->world->watcher = &scene->watcher;
	scene->cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES);
	if (sodium_init() < 0)
		return -1;
	found_chain();
	lg_sim_node_init(&scene->node, scene->world, "node",
			 &(struct lg_sim_node_setup){ .chain = { &scene->genesis, &scene->policy,
								 .cache = scene->cache },
						      .options = lg_driver_defaults(),
						      .pool = LG_POOL_DEFAULTS });
	return 0;
}

int scene_close(void **fixture)
{
	for (struct actor *actor = scene->actors; actor < scene->actors + scene->actor_count;
	     actor++) {
		lg_party_hang_up_all(&actor->puppet.party, false);
		forget(actor);
		free(actor->heard);
	}
	lg_sim_node_free(&scene->node);
	for (size_t height = 0; height <= SCENE_BLOCKS; height++)
		lg_buf_free(&scene->encodings[height]);
	lg_chain_free(scene->model);
	lg_sigcache_free(scene->cache);
	lg_world_free(scene->world);
	lg_buf_free(&scene->log);
	free(*fixture);
	return 0;
}

void start(void)
{
	struct lg_error error;

	lg_sim_node_stop(&scene->node);
	if (!lg_sim_node_start(&scene->node, &error))
		fail_msg("%s", error.text);
}

void start_at(int64_t height)
{
	start();

	struct actor *courier = stranger(LG_PROTOCOL_LEDGERKIT);

	for (int64_t next = report().height + 1; next <= height; next++)
		say_message(courier, decision(block_at(next)));
	pass(10);
	lg_party_hang_up_all(&courier->puppet.party, true);
	pass(10);
	assert_int_equal(report().height, height);
}

void pass(uint64_t ms)
{
	assert_true(lg_world_run(scene->world, scene->world->now_ms + ms));
}

void give_gateway(struct lg_outbound *outbound)
{
	lg_handover_give(lg_gateway_handover(scene->node.gateway), outbound);
	lg_gateway_exchange(scene->node.gateway, scene->world->now_ms);
	lg_outbound_free(outbound);
}

void close_door(void)
{
	give_gateway(&(struct lg_outbound){ .has_door = true });
}

struct lg_driver_report report(void)
{
	struct lg_driver_report made;

	lg_driver_report(scene->node.driver, scene->world->now_ms, &made);
	return made;
}

bool logged(const char *text)
{
	return strstr(lg_buf_text(&scene->log), text) != NULL;
}
