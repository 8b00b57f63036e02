/* In a storm a signer is slow, hangs, answers wrongly, and loses power at any point of a save. */
#include "sim/simulate/signer.h"

#include "base/memory.h"
#include "consensus/sign_record.h"

#define SIGNERS_EVERY 4

struct process {
	struct lg_signer_pipes pipes;
	struct node *node;
	struct lg_sign_record *record; /* NULL while it is stopped */
	uint64_t max_delay_ms, fault_percent;
	struct lg_buf answer;
	uint64_t answer_ms;
};

static struct process *process_of(struct lg_signer_pipes *pipes)
{
	return LG_CONTAINER_OF(pipes, struct process, pipes);
}

static struct lg_sign_record_setup setup_of(const struct run *run, struct lg_sim_disk *disk,
					    const struct lg_signer *signer)
{
	return (struct lg_sign_record_setup){ lg_sim_disk_table(disk), "vault/record",
					      run->chain_id, signer };
}

static bool goes_wrong(const struct process *process)
{
	return process->node->run->is_stormy && chance(process->node->run, process->fault_percent);
}

static void delay_answer(struct process *process)
{
	struct run *run = process->node->run;

	process->answer_ms = run->world->now_ms + roll(run, process->max_delay_ms + 1);
	if (goes_wrong(process))
		process->answer_ms = LG_NEVER;
	else if (goes_wrong(process) &&
		 lg_frame_of(lg_buf_span(&process->answer)).type == LG_FRAME_SIGNATURE)
		process->answer.p[LG_FRAME_HEADER_SIZE] ^= 1;
}

static bool start(struct lg_signer_pipes *pipes, struct lg_error *error)
{
	struct process *process = process_of(pipes);
	struct node *node = process->node;
	struct lg_sign_record_setup setup =
		setup_of(node->run, node->validator->signer_disk, &node->signer);

	process->record = lg_sign_record_open(&setup, error);
	if (process->record == NULL) {
		if (error->code != LG_ELOCKED)
			fail(node->run, "the signer of %s cannot start: %s", name_of(node),
			     error->text);
		return false;
	}
	lg_sign_record_greet(process->record, &process->answer);
	delay_answer(process);
	return true;
}

static void stop(struct lg_signer_pipes *pipes)
{
	struct process *process = process_of(pipes);
	struct run *run = process->node->run;

	if (process->record == NULL)
		return;
	lg_sim_disk_power_cut(process->node->validator->signer_disk,
			      (enum lg_power_cut)roll(run, LG_CUT_SCATTER + 1));
	lg_sign_record_close(process->record);
	process->record = NULL;
	process->answer.len = 0;
}

static bool take_request(struct process *process, struct lg_frame request, struct lg_error *error)
{
	struct run *run = process->node->run;
	struct lg_sim_disk *disk = process->node->validator->signer_disk;

	if (goes_wrong(process))
		lg_sim_disk_die(disk, LG_CALL_ANY, roll(run, 6));
	if (!lg_sign_record_answer(process->record, &request, &process->answer, error)) {
		count_as_seen(run, SEEN_SIGNER_DEATH);
		return false;
	}
	if (lg_frame_of(lg_buf_span(&process->answer)).type == LG_FRAME_SIGN_REFUSAL)
		count_as_seen(run, SEEN_SIGNER_REFUSAL);
	delay_answer(process);
	return true;
}

static bool exchange(struct lg_signer_pipes *pipes, struct lg_buf *out, struct lg_buf *in,
		     struct lg_error *error)
{
	struct process *process = process_of(pipes);
	struct lg_sim_node *sim = &process->node->sim;

	if (out->len > 0) {
		if (!take_request(process, lg_frame_of(lg_buf_span(out)), error))
			return false;
		out->len = 0;
	} else if (sim->party.world->now_ms >= process->answer_ms) {
		lg_put_span(in, lg_buf_span(&process->answer));
		process->answer.len = 0;
	}
	if (process->answer.len > 0)
		sim->step_ms = LG_MIN(sim->step_ms, process->answer_ms);
	return true;
}

void signer_attach(struct node *node)
{
	struct run *run = node->run;

	if (node->validator->signer_disk == NULL)
		return;

	struct process *process = LG_NEW(struct process);

	*process = (struct process){ { start, stop, exchange, LG_SIGNER_DEFAULT_TIMEOUT_MS },
				     node,
				     .max_delay_ms = chance(run, 70) || run->is_long ? 2 : 200 };
	process->fault_percent = chance(run, 30) ? 0 : 1 + roll(run, 4);
	node->sim.setup.signer = NULL;
	node->sim.setup.signer_pipes = &process->pipes;
}

void signers_init(struct run *run)
{
	struct lg_error error;

	if (run->seed % SIGNERS_EVERY != SIGNERS_EVERY - 1)
		return;
	FOR_EACH_NODE(node, run)
	{
		if (node->kind != NODE_HONEST || chance(run, 20))
			continue;

		struct lg_sim_disk *disk = lg_sim_disk_new(lg_rng_next(&run->rng));
		struct lg_sign_record_setup setup = setup_of(run, disk, &node->signer);

		if (!setup.disk->make_directory(setup.disk, "vault", &error) ||
		    !lg_sign_record_create(&setup, &error))
			fail(run, "a signer's record cannot be made: %s", error.text);
		TELL(run, name_of(node), "has its key with a signer");
		count_as_seen(run, SEEN_SIGNER);
		node->validator->signer_disk = disk;
		signer_attach(node);
	}
}

void signers_free(struct run *run)
{
	FOR_EACH_NODE(node, run)
	{
		if (node->sim.setup.signer_pipes == NULL)
			continue;

		struct process *process = process_of(node->sim.setup.signer_pipes);

		lg_sim_node_stop(&node->sim);
		lg_buf_free(&process->answer);
		free(process);
	}
	FOR_EACH_VALIDATOR(validator, run)
	lg_sim_disk_free(validator->signer_disk);
}
