/* Sets the stage from a seed: keys, nodes, who dials whom, and who watches. */
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "sim/simulate/run.h"
#include "store/directory.h"

#define GENESIS_TIME 1700000000000
#define CACHED_SIGNATURES 8192

void tell(struct run *run, const char *who, const char *format, ...)
{
	uint64_t ms = run->world->now_ms;
	char text[900];
	va_list arguments;

	if (!run->is_traced || run->failure[0] != '\0')
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	lg_put_format(&run->trace, "%4" PRIu64 ".%03" PRIu64 "  %-9s %s\n", ms / 1000, ms % 1000,
		      who, text);
}

void fail(struct run *run, const char *format, ...)
{
	char text[sizeof run->failure];
	va_list arguments;

	if (run->failure[0] != '\0')
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	tell(run, "FAILED", "%s", text);
	memcpy(run->failure, text, sizeof text);
}

struct seat *seat_of_key(const struct run *run, const struct lg_key *key)
{
	FOR_EACH_SEAT (seat, run)
		if (lg_key_equal(&seat->signer.key, key))
			return seat;
	return NULL;
}

/* The seats are the world's first parties, and addresses count up from 1. */
struct seat *seat_of_party(const struct run *run, const struct lg_party *party)
{
	size_t index = lg_load_be(party->address.ip + 13, 3) - 1;

	return index < run->seat_count ? &run->seats[index] : NULL;
}

char *path_in_directory(const struct seat *seat, const char *name)
{
	struct lg_directory directory = lg_directory_of(NULL, LG_SIM_DATA, &seat->run->chain_id);
	char *path = lg_directory_path(&directory, name);

	lg_directory_free(&directory);
	return path;
}

struct seat *random_seat(struct run *run)
{
	struct seat *seat;

	do
		seat = &run->seats[roll(run, run->seat_count)];
	while (seat->is_byzantine);
	return seat;
}

static struct run *run_of(struct lg_world_watcher *watcher)
{
	return LG_CONTAINER_OF(watcher, struct run, watcher);
}

static bool sent(struct lg_world_watcher *watcher, struct lg_end *from, struct lg_blob *blob)
{
	struct run *run = run_of(watcher);
	struct seat *sender = seat_of_party(run, from->party);
	struct lg_frame frame = lg_frame_of(lg_blob_span(blob));
	struct lg_packet packet;

	run->digest = lg_rng_next(&(struct lg_rng){ run->digest ^ run->world->now_ms ^
						    lg_load_be(blob->bytes + blob->len - 8, 8) });
	if (sender == NULL)
		return true;
	if (frame.type == LG_FRAME_CONSENSUS) {
		run->last_consensus_ms = run->world->now_ms;
		if (lg_packet_decode(&frame, &packet) == LG_VALID)
			conduct_observe(sender, from, &packet.message);
		else
			fail(run, "%s sent a malformed message", from->party->name);
	}
	return !is_lost(run, frame.type);
}

static void told(struct lg_world_watcher *watcher, const struct lg_party *party,
		 enum lg_level level, const char *text)
{
	(void)level;
	tell(run_of(watcher), party->name, "%s", text);
}

static void make_key(struct run *run, struct lg_signer *signer)
{
	lg_rng_fill(&run->rng, signer->seed, sizeof signer->seed);
	lg_signer_from_seed(signer, signer->seed);
}

static size_t choose_size(struct run *run)
{
	static const size_t common[] = { 1, 2, 3, 4, 4, 4, 4, 4, 4, 4, 4, 5, 6, 7, 7 };

	return chance(run, 2) ? 8 + roll(run, 13) : common[roll(run, LG_COUNT(common))];
}

static void found_chain(struct run *run)
{
	run->genesis = (struct lg_genesis){ .time = GENESIS_TIME,
					    .round_ms = LG_ROUND_MIN_MS,
					    .validator_count = run->founders };
	FOR_EACH_SEAT (seat, run) {
		make_key(run, &seat->signer);
		if (seat < run->seats + run->founders)
			run->genesis.validators[seat - run->seats] = seat->signer.key;
	}
	for (size_t i = 0; i <= PAYERS; i++) {
		struct lg_signer *owner = i < PAYERS ? &run->payers[i].signer : &run->thief;

		make_key(run, owner);
		run->grants[i] = (struct lg_mint_grant){ lg_account_address(&owner->key), 1,
							 1000000 * LG_COIN };
	}
	run->chain_id = lg_genesis_chain_id(&run->genesis);
}

static void seat_node(struct run *run, struct seat *seat, bool stands_in_for_upstream)
{
	char name[16];
	struct lg_sim_node_setup setup = {
		.chain = { &run->genesis, &seat->policy, .cache = run->cache },
		.signer = &seat->signer,
		.options = lg_driver_defaults(),
		.pool = LG_POOL_DEFAULTS,
		.sync_ms = chance(run, 50) ? 0 : roll(run, 8),
		.stepped = referee_stepped,
	};

	setup.options.grace_ms = 1 + roll(run, 3000);
	if (stands_in_for_upstream) {
		setup.options.extensions = false;
		setup.pool.depth = LG_POOL_WINDOW;
		setup.drops_early_messages = true;
	}
	seat->run = run;
	seat->policy = (struct lg_policy){ .maximum_supply = INT64_MAX,
					   .grants = run->grants,
					   .grant_count = LG_COUNT(run->grants) };
	snprintf(name, sizeof name, "node%zu", (size_t)(seat - run->seats) + 1);
	lg_sim_node_init(&seat->node, run->world, name, &setup);
	seat->node.log.most_verbose = run->is_traced ? LG_DEBUG : LG_ERROR;
	tell(run, name, "is at %s%s", lg_endpoint_ip_text(&seat->node.party.address).text,
	     stands_in_for_upstream ? ", and stands in for upstream" : "");
}

/* In a large set each dials the half that follows it, since only 64 may dial one node. */
static void join_nodes(struct run *run)
{
	size_t count = run->seat_count;
	bool both_ways = count <= 7 && chance(run, 50);

	for (size_t i = 0; i < count; i++)
		for (size_t step = 1; step <= (both_ways ? count - 1 : count / 2); step++)
			lg_sim_node_add_peer(&run->seats[i].node,
					     &run->seats[(i + step) % count].node.party);
}

struct run *run_new(uint64_t seed, size_t founders, bool is_traced)
{
	struct run *run = LG_NEW(struct run);
	struct lg_error error;

	run->seed = run->rng.state = seed;
	run->is_traced = is_traced;
	run->world = lg_world_new(lg_rng_next(&run->rng), GENESIS_TIME + 5000);
	run->watcher = (struct lg_world_watcher){ sent, told };
	run->world->watcher = &run->watcher;
	run->cache = lg_sigcache_new(CACHED_SIGNATURES);
	run->founders = founders != 0 ? founders : choose_size(run);
	run->seat_count = run->founders + chance(run, 20);
	run->seats = lg_alloc(run->seat_count, sizeof *run->seats);
	run->partitioned_at = -1;
	found_chain(run);

	uint64_t upstream_percent = chance(run, 50) ? 0 : chance(run, 75) ? 40 : 100;

	FOR_EACH_SEAT (seat, run)
		seat_node(run, seat, chance(run, upstream_percent));
	join_nodes(run);
	lg_puppet_init(&run->adversary, run->world, "adversary",
		       chance(run, 50) ? LG_PROTOCOL_LEDGERKIT : LG_PROTOCOL_LEDGER);
	run->referee = lg_chain_new(&run->seats[0].node.setup.chain, &error);
	conduct_init(run);
	return run;
}

void run_free(struct run *run)
{
	run->world->watcher = NULL;
	lg_party_hang_up_all(&run->adversary.party, false);
	for (size_t i = 0; i < PESTS; i++)
		lg_party_hang_up_all(&run->pests[i].puppet.party, false);
	FOR_EACH_SEAT (seat, run)
		lg_sim_node_free(&seat->node);
	for (size_t i = 0; i < PAYERS; i++)
		free(run->payers[i].payments);
	lg_world_free(run->world);
	lg_chain_free(run->referee);
	lg_sigcache_free(run->cache);
	lg_map_free(&run->signed_slots);
	lg_buf_free(&run->trace);
	free(run->hashes);
	free(run->seats);
	free(run);
}
