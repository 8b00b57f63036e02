/*
 * What ledger-signer adds to a commit. Two sole validators, one with its key and one with a signer,
 * are paid in turn. Their files lie in memory, so that a sync costs nothing.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "conf/file.h"
#include "conf/genesis_file.h"
#include "conf/policy_file.h"
#include "forge.h"
#include "os/input.h"
#include "process.h"
#include "wire/packet.h"

#define PAYMENTS 200
/* Long enough for the block that pays out the fee, and for the node to fall idle. */
#define PAUSE_MS 20

struct validator {
	struct node node;
	struct process sender, follower;
	int payments;
	struct lg_input *blocks;
	double ms[PAYMENTS];
};

static char dir[] = "/dev/shm/ledger-bench.XXXXXX";

static const char *in_dir(const char *name)
{
	return text("%s/%s", dir, name);
}

static struct lg_hash write_files(void)
{
	struct lg_genesis genesis = *forge_genesis();
	struct lg_signer signer = forge_signer(0);
	struct lg_error error;

	if (mkdtemp(dir) == NULL)
		give_up("cannot make %s", dir);
	genesis.validator_count = 1;
	must(lg_genesis_file_create(in_dir("genesis.json"), &genesis, &error) &&
		     lg_policy_file_create(in_dir("policy.json"), forge_policy(), &error) &&
		     lg_file_create(in_dir("key"), 0600, lg_span_text(LG_HEX(signer.seed)), &error),
	     &error);
	return lg_genesis_chain_id(&genesis);
}

static void await_transactions(const struct validator *validator)
{
	struct lg_input_item item;
	struct lg_packet packet;
	struct lg_error error;

	for (size_t count = 0; count == 0;) {
		if (lg_input_next(validator->blocks, &item, &error) != LG_INPUT_ITEM)
			give_up("ledger-fetch --follow has ended");
		must(lg_rule_holds(lg_packet_decode(&item.frame, &packet), &error), &error);
		for (size_t i = 0; i < packet.batch.count; i++)
			count += packet.batch.blocks[i].tx_count;
	}
}

static void start_validator(struct validator *validator, unsigned number, const char *option,
			    const char *value)
{
	int payments[2], blocks[2];

	validator->node = start_node(number, in_dir(text("%u", number)), in_dir("genesis.json"),
				     ARGS(option, value, "--policy", in_dir("policy.json"),
					  "--grace-millis", "1", "--tx-rate", "1000"));
	if (pipe2(payments, O_CLOEXEC) != 0 || pipe2(blocks, O_CLOEXEC) != 0)
		give_up("no pipe");
	validator->follower =
		start(ARGS("ledger-fetch", "--follow", validator->node.address), -1, blocks[1]);
	validator->blocks = lg_input_of(blocks[0], "ledger-fetch");
	await_transactions(validator);
	validator->sender =
		start(ARGS("ledger-replay", "--peer", validator->node.address), payments[0], -1);
	validator->payments = payments[1];
}

static double time_payment(const struct validator *validator, struct lg_span frame)
{
	pause_ms(PAUSE_MS);

	double began = seconds_now();

	if (write(validator->payments, frame.p, frame.len) != (ssize_t)frame.len)
		give_up("ledger-replay --peer has ended");
	await_transactions(validator);
	return (seconds_now() - began) * 1000;
}

void bench_signer(void)
{
	static struct validator both[2];
	struct lg_hash chain_id = write_files();
	const char *signer = text("ledger-signer --genesis %s --key %s --state %s",
				  in_dir("genesis.json"), in_dir("key"), in_dir("record"));
	size_t count = PAYMENTS / settings.shrink;
	struct samples plain = { 0 }, added = { 0 }, added_at_best = { 0 };
	struct lg_buf frame = { 0 };

	run_to(NULL, ARGS("sh", "-c", text("%s --init", signer)));
	start_validator(&both[0], 0, "--key", in_dir("key"));
	start_validator(&both[1], 1, "--signer", signer);
	for (uint64_t run = 0; run < settings.runs; run++) {
		for (size_t i = 0; i < count; i++) {
			struct lg_tx tx = forge_payment(&chain_id, run * count + i);

			frame.len = 0;
			lg_put_tx_frame(&frame, &tx);
			for (size_t j = 0; j < LG_COUNT(both); j++)
				both[j].ms[i] = time_payment(&both[j], lg_buf_span(&frame));
		}
		add_sample(&plain, quantile(both[0].ms, count, 0.5));
		add_sample(&added, quantile(both[1].ms, count, 0.5) - plain.values[run]);
		add_sample(&added_at_best,
			   quantile(both[1].ms, count, 0.02) - quantile(both[0].ms, count, 0.02));
	}
	for (size_t j = 0; j < LG_COUNT(both); j++) {
		kill_process(both[j].sender);
		kill_process(both[j].follower);
		stop_node(&both[j].node);
	}
	lg_buf_free(&frame);
	remove_tree(dir);
	report("a sole validator's commit, without syncs", "ms", plain, NO_TARGET, 0);
	report("  what a signer adds to it", "ms", added, AT_MOST, 2);
	/* On a busy machine the medians mostly measure the wait for a core. */
	report("  the same at the 2nd percentile", "ms", added_at_best, NO_TARGET, 0);
}
