/* ledger-ctl submit: frames in, and a line on the fate of each transaction out. */
#include "ledger-ctl/commands.h"
#include "ledger-ctl/delivery.h"
#include "os/clock.h"
#include "os/signals.h"
#include "wire/package.h"
#include "wire/packet.h"

/* How many transactions are held at a time, however long the input is. */
#define WINDOW 1000

static bool as_package, dry_run;

static const struct cli_option options[] = {
	{ "package", &cli_flag, &as_package,
	  .help = "send them as one package, in which a child's fee pays for its parents" },
	{ "dry-run", &cli_flag, &dry_run, .help = "say how each stands, and send nothing" },
	{ 0 },
};

struct batch {
	struct parcel window[WINDOW];
	size_t count;
	uint64_t by_fate[FATES], unwell, other_frames;
	int64_t start_ms;
	uint64_t older;	 /* committed before this run began */
	bool has_failed; /* the rest is then only listed */
	struct lg_error failure;
};

/* On a second run its members are waiting or committed, and that is no refusal. */
static bool send_package(struct batch *batch)
{
	struct answer answer;

	if (!post_parcels(batch->window, batch->count, true, &answer, &batch->failure))
		return false;
	if (answer.status == HTTP_CONFLICT) {
		delivery.sends = false;
		for (size_t i = 0; i < batch->count; i++)
			snprintf(batch->window[i].reason, sizeof batch->window[i].reason,
				 "the package was refused: %s", text_of(answer.json, "reason"));
	}
	json_decref(answer.json);
	return true;
}

static void settle(void *context)
{
	struct batch *batch = context;

	if (batch->count > 0 && !batch->has_failed)
		batch->has_failed = (as_package && delivery.sends && !send_package(batch)) ||
				    !deliver(batch->window, batch->count, &batch->failure);
	for (size_t i = 0; i < batch->count; i++) {
		print_parcel(&batch->window[i]);
		batch->by_fate[batch->window[i].fate]++;
		batch->older += was_made_before(&batch->window[i], batch->start_ms);
		batch->unwell += !parcel_is_well(&batch->window[i]);
	}
	batch->count = 0;
	cli_flush();
}

static bool take_frame(struct batch *batch, const struct lg_input_item *item,
		       struct lg_error *error)
{
	struct lg_packet packet;

	if (item->frame.type != LG_FRAME_TRANSACTION) {
		batch->other_frames += item->first && item->frame.type != LG_FRAME_MARK;
		return true;
	}
	if (!lg_rule_holds(lg_packet_decode(&item->frame, &packet), error))
		return false;
	if (as_package && batch->count == LG_PACKAGE_MAX_TXS)
		return lg_fail(error, LG_EINVALID, "a package has at most %d transfers",
			       LG_PACKAGE_MAX_TXS);
	batch->window[batch->count++] = parcel_of(&packet.tx);
	if (batch->count == WINDOW)
		settle(batch);
	return true;
}

static bool read_all(struct batch *batch, struct lg_input *input, struct lg_error *error)
{
	struct lg_input_item item;
	enum lg_input_result result;

	if (!as_package)
		lg_input_before_wait(input, settle, batch);
	while ((result = lg_input_next(input, &item, error)) == LG_INPUT_ITEM) {
		if (!take_frame(batch, &item, error)) {
			lg_input_locate(input, error);
			return false;
		}
	}
	return result == LG_INPUT_END;
}

static void summarise(const struct batch *batch)
{
	struct lg_buf line = { 0 };

	for (enum fate fate = FATES; fate-- > 0;)
		if (batch->by_fate[fate] > 0)
			lg_put_format(&line, "%s%" PRIu64 " %s", line.len > 0 ? ", " : "",
				      batch->by_fate[fate],
				      fate == FATE_TO_SEND ? "still to send" : fate_name(fate));
	cli_say("%s", line.len > 0 ? lg_buf_text(&line) : "the input holds no transaction");
	if (batch->older > 0)
		cli_say("%" PRIu64
			" were committed more than a minute before this run; if they were "
			"meant as new payments, their nonces were used and they were not made",
			batch->older);
	if (batch->other_frames > 0)
		cli_say("left out %" PRIu64 " frames that are not transactions",
			batch->other_frames);
	if (batch->has_failed || batch->by_fate[FATE_TO_SEND] > 0)
		cli_say("submit the same frames again to go on; signing them anew could pay twice");
	lg_buf_free(&line);
}

static int submit(struct cli_words operands)
{
	static struct batch batch;
	struct lg_input *input = cli_open_input(cli_input_paths(operands).items[0]);
	struct lg_error error;

	cli_refuse_together("dry-run", "wait");
	delivery.sends = !dry_run;
	batch.start_ms = lg_clock_now().wall_ms;
	if (lg_input_is_file(input))
		lg_signals_catch();

	bool was_whole = read_all(&batch, input, &error);

	lg_input_free(input);
	if (!was_whole && as_package)
		return cli_fail(&error);
	settle(&batch);
	if (batch.has_failed)
		cli_fail(&batch.failure);
	summarise(&batch);
	if (!was_whole)
		return cli_fail(&error);
	if (batch.has_failed)
		return batch.failure.code == LG_ECONFIG ? CLI_USAGE : CLI_REFUSED;
	return batch.unwell > 0 ? CLI_REFUSED : CLI_DONE;
}

const struct cli_command ctl_submit = {
	.name = "submit",
	.summary = "Sends signed transactions, and says how each stands. It is safe to repeat.",
	.example = "ledger-ctl submit --wait pay.frames",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(options, block_options, timeout_options),
	.run = submit,
};
