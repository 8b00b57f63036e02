#include "support/rig.h"

#include "support/certify.h"

struct rig rig;

static void stop(void)
{
	lg_replica_free(rig.replica);
	lg_sign_guard_free(rig.guard);
	lg_pool_free(rig.pool);
	lg_ledger_close(rig.ledger);
	rig.guard = NULL;
}

int rig_close(void **fixture)
{
	stop();
	rig = (struct rig){ 0 };
	return scene_close(fixture);
}

void rig_found(size_t count)
{
	scene->genesis.validator_count = count;
	scene->chain_id = lg_genesis_chain_id(&scene->genesis);
	scene->policy = (struct lg_policy){ .maximum_supply = INT64_MAX,
					    .grants = scene->grants,
					    .grant_count = SCENE_PAYERS };
}

static void make_replica(void)
{
	rig.replica = lg_replica_new(&(struct lg_replica_setup){ rig.ledger, rig.pool, rig.guard });
}

void rig_start(const struct lg_signer *signer)
{
	struct lg_ledger_options options = { lg_sim_disk_table(scene->node.disk), LG_SIM_DATA,
					     .chain = scene->node.setup.chain };

	stop();
	rig_pass(1000);
	rig.ledger = lg_ledger_open(&options, &rig.error);
	assert_non_null(rig.ledger);
	rig.tip = lg_chain_tip(lg_ledger_chain(rig.ledger));
	rig.directory = lg_ledger_directory(rig.ledger);
	rig.pool = lg_pool_new(lg_ledger_chain(rig.ledger), LG_POOL_DEFAULTS);
	if (signer != NULL)
		rig.guard = lg_sign_guard_new(
			&(struct lg_sign_guard_setup){ rig.ledger, signer, &scene->node.log,
						       .sign_now = rig.sign_now },
			rig.now);
	rig.sign_now = false;
	make_replica();
	rig_run(lg_replica_start);
}

void rig_promote(void)
{
	lg_sign_guard_close(rig.guard);
	assert_true(lg_sign_guard_open(rig.guard, &rig.error));
	rig_run(lg_replica_start);
}

void rig_start_voter(const struct lg_signer *signer)
{
	rig_start(signer);
	rig_promote();
}

void rig_pass(uint64_t ms)
{
	rig.now.ms += ms;
	rig.now.wall_ms = scene->genesis.time + (int64_t)rig.now.ms;
}

bool rig_try(lg_replica_event *event)
{
	return event(rig.replica, rig.now, &rig.effects, &rig.error);
}

bool rig_try_hearing(struct lg_message message)
{
	struct lg_framed framed = lg_framed_copy(&message);
	bool held = lg_replica_message(rig.replica, &framed.message, framed.frame, rig.now,
				       &rig.effects, &rig.error);

	lg_blob_release(framed.frame);
	return held;
}

void rig_run(lg_replica_event *event)
{
	assert_true(rig_try(event));
}

enum lg_verdict rig_hear(struct lg_message message)
{
	assert_true(rig_try_hearing(message));
	return rig.effects.verdict;
}

enum lg_rule rig_catch_up(const struct lg_block *block)
{
	enum lg_rule rule = LG_VALID;

	assert_true(lg_replica_catch_up(rig.replica, block, rig.now, &rule, &rig.error));
	return rule;
}

void rig_submit(struct lg_tx tx)
{
	assert_int_equal(lg_pool_submit(rig.pool, &tx, 0, rig.now.wall_ms).rule, LG_VALID);
}

void rig_extend(size_t count)
{
	struct lg_endorsement entries[SCENE_VALIDATORS];
	struct lg_buf bytes = { 0 };
	struct lg_block block;

	assert_true(lg_pool_propose(rig.pool, 0, rig.now.wall_ms, rig.last_commit, &bytes));
	assert_int_equal(lg_block_decode(lg_buf_span(&bytes), &block), LG_VALID);
	certify(&block, lg_ledger_chain(rig.ledger), scene->validators, count, entries);
	assert_int_equal(rig_hear(decision(&block)), LG_VERDICT_DECIDED);
	lg_buf_free(&bytes);
}

void rig_empty_log(void)
{
	struct lg_file *log =
		lg_directory_open(rig.directory, LG_BLOCKS_FILE, LG_OPEN_UPDATE, &rig.error);

	assert_true(rig.directory->disk->truncate(log, 0, &rig.error));
	rig.directory->disk->close(log);
}

const struct lg_message *rig_sent(enum lg_message_kind kind)
{
	static struct lg_packet packet;

	for (size_t i = 0; i < rig.effects.send_count; i++) {
		struct lg_frame frame = lg_frame_of(lg_blob_span(rig.effects.sends[i].frame));

		assert_int_equal(lg_packet_decode(&frame, &packet), LG_VALID);
		if (packet.message.kind == kind && rig.effects.sends[i].kind != LG_OUT_RELAYED)
			return &packet.message;
	}
	return NULL;
}

struct lg_buf copy_of(const struct lg_directory *directory, const char *name)
{
	struct lg_buf bytes = { 0 };
	struct lg_error error;

	assert_true(lg_directory_load(directory, name, LG_MIB, &bytes, &error));
	return bytes;
}

void put_back(const struct lg_directory *directory, const char *name, struct lg_buf copy)
{
	struct lg_error error;

	assert_true(lg_directory_save(directory, name, lg_buf_span(&copy), &error));
	lg_buf_free(&copy);
}

void lose(const struct lg_directory *directory, const char *name)
{
	struct lg_error error;

	assert_true(lg_directory_remove(directory, name, &error));
}
