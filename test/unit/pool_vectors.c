/* The scenarios of mempool.json, which were made with upstream's depth. */
#include <sodium.h>

#include "base/text.h"
#include "mempool/pool.h"
#include "support/unit.h"
#include "support/vector_chain.h"

#define ALIVE_WINDOW_MS 30000

static void assert_next(const json_t *names, size_t index, const struct lg_hash *id)
{
	assert_true(index < json_array_size(names));
	assert_string_equal(LG_HEX_SHORT(*id), vector_text(json_array_get(names, index), NULL));
}

static void submit(struct lg_pool *pool, const json_t *step, struct lg_span bytes, int64_t clock)
{
	struct lg_tx tx;

	assert_int_equal(lg_tx_decode(bytes, &tx), LG_VALID);
	assert_string_equal(lg_rule_name(lg_pool_submit(pool, &tx, 0, clock).rule),
			    vector_verdict(step, "refusal"));
}

static void propose(struct lg_pool *pool, const json_t *step, struct lg_buf *bytes, int64_t clock)
{
	const json_t *holds = json_object_get(step, "holds");
	bool built =
		lg_pool_propose(pool, (int32_t)vector_int(step, "propose"), clock, NULL, bytes);
	struct lg_block block;
	struct lg_tx tx;

	assert_int_equal(built, !json_is_null(json_object_get(step, "hash")));
	if (!built)
		return;
	assert_int_equal(lg_block_decode(lg_buf_span(bytes), &block), LG_VALID);
	assert_int_equal(block.tx_count, json_array_size(holds));
	for (size_t i = 0; lg_tx_next(&block.txs, &tx).len > 0; i++) {
		struct lg_hash id = lg_tx_id(&tx);

		assert_next(holds, i, &id);
	}
	assert_vector_bytes(step, "hash", LG_SPAN_OF(block.hash));
}

/* Whether a quorum of the heartbeats that the pool has kept is recent. */
static bool is_alive(const struct lg_chain *chain, const struct lg_pool *pool, int64_t clock)
{
	const struct lg_validators *validators = lg_chain_tip(chain)->validators;
	size_t recent = 0;

	for (size_t i = 0; i < validators->count; i++) {
		const struct lg_heartbeat *kept = lg_pool_heartbeat_of(pool, &validators->keys[i]);

		recent += kept != NULL && llabs(kept->time - clock) <= ALIVE_WINDOW_MS;
	}
	return recent >= lg_validators_quorum(validators);
}

static void take_heartbeat(const struct lg_chain *chain, struct lg_pool *pool, const json_t *step,
			   struct lg_span bytes, int64_t clock)
{
	struct lg_heartbeat heartbeat;

	assert_int_equal(lg_heartbeat_decode(bytes, &heartbeat), LG_VALID);
	assert_int_equal(lg_pool_take_heartbeat(pool, &heartbeat),
			 json_is_true(json_object_get(step, "accepted")));
	assert_int_equal(is_alive(chain, pool, clock),
			 json_is_true(json_object_get(step, "alive")));
}

/* The names are in the order of the entries' places. */
static void assert_waiting(const struct lg_pool *pool, const json_t *names)
{
	const struct lg_pool_entry *each, *other;

	for (uint64_t number = 0; (each = lg_pool_after(pool, number)) != NULL;
	     number = each->number) {
		size_t ahead = 0;

		for (uint64_t n = 0; (other = lg_pool_after(pool, n)) != NULL; n = other->number)
			ahead += other->place < each->place;
		assert_next(names, ahead, &each->id);
	}
	assert_int_equal(lg_pool_count(pool), json_array_size(names));
}

static void run_step(struct lg_chain *chain, struct lg_pool *pool, const json_t *step)
{
	const json_t *waiting = json_object_get(step, "waiting");
	int64_t clock = vector_int(step, "clock");
	struct lg_buf bytes = { 0 };
	struct lg_block block;

	if (json_object_get(step, "submit") != NULL) {
		bytes = vector_bytes(step, "submit");
		submit(pool, step, lg_buf_span(&bytes), clock);
	} else if (json_object_get(step, "propose") != NULL) {
		propose(pool, step, &bytes, clock);
	} else if (json_object_get(step, "heartbeat") != NULL) {
		bytes = vector_bytes(step, "heartbeat");
		take_heartbeat(chain, pool, step, lg_buf_span(&bytes), clock);
	} else if (json_object_get(step, "commit") != NULL) {
		bytes = vector_bytes(step, "commit");
		assert_int_equal(lg_block_decode(lg_buf_span(&bytes), &block), LG_VALID);
		assert_int_equal(lg_chain_commit(chain, &block), LG_VALID);
		lg_pool_committed(pool, &block, clock);
	}
	lg_buf_free(&bytes);
	assert_int_equal(lg_pool_has_work(pool, clock), json_is_true(json_object_get(step, "due")));
	assert_waiting(pool, waiting);
}

TEST(every_scenario_plays_out_step_by_step)
{
	json_t *vectors = vector_json("ledger/mempool.json"), *scenario, *step;
	size_t i, j;

	json_array_foreach (vector_array(vectors, "scenarios"), i, scenario) {
		struct lg_pool_options options = { .capacity =
							   (size_t)vector_int(scenario, "capacity"),
						   .depth = LG_POOL_WINDOW };
		struct lg_chain *chain =
			vector_chain_after(vector_chain(vector_text(scenario, "chain")),
					   vector_int(scenario, "after"));
		struct lg_pool *pool = lg_pool_new(chain, options);

		json_array_foreach (vector_array(scenario, "steps"), j, step)
			run_step(chain, pool, step);
		lg_pool_free(pool);
		lg_chain_free(chain);
	}
	json_decref(vectors);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_scenario_plays_out_step_by_step),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
