/*
 * submit: sends frames that were signed elsewhere. It gathers what it can read without waiting,
 * puts each sender's transfers in order, checks them as a whole, and then delivers them.
 */
#include <poll.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/brakes.h"
#include "conf/pay_file.h"
#include "ledger-ctl/advice.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/delivery.h"
#include "mempool/pool.h"
#include "os/clock.h"
#include "os/signals.h"
#include "wire/packet.h"

/* How many are held at a time, however long the input is: as many as the longest sheet has. */
#define MAX_GATHERED LG_PAY_FILE_MAX_ROWS
/* How many of those are on their way at a time. */
#define WINDOW 1000
/* Before someone is asked about a batch, the program that writes it gets this long for more. */
#define ATTENDED_WAIT_MS 500

static bool as_package, dry_run;

static const struct cli_option submit_options[] = {
	{ "package", &cli_flag, &as_package,
	  .help = "send them as one package, in which a child's fee pays for its parents" },
	{ "dry-run", &cli_flag, &dry_run, .help = "say how each stands, and send nothing" },
	{ 0 },
};

struct window {
	struct submission items[WINDOW];
	size_t count;
};

struct batch {
	struct lg_input *input;
	struct lg_tx *gathered;
	size_t gathered_count, capacity;
	size_t kept_count; /* of those, how many the last delivery left behind a gap */

	struct window window;
	struct window decided; /* the one before, which is in blocks but not yet listed */
	uint64_t by_status[STATUSES], unpaid, other_frames;
	int64_t start_ms;
	uint64_t older;	 /* committed before this run began */
	bool has_begun;	 /* to deliver */
	bool has_failed; /* the rest is then only listed */
	bool has_sporks;
	struct lg_error failure;
};

/* Putting transfers in order */

static int compare_senders(const struct lg_tx *a, const struct lg_tx *b)
{
	return memcmp(&a->transfer.sender, &b->transfer.sender, sizeof a->transfer.sender);
}

static int by_sender_and_place(const void *left, const void *right)
{
	const struct lg_tx *a = *(struct lg_tx *const *)left, *b = *(struct lg_tx *const *)right;
	int order = compare_senders(a, b);

	return order != 0 ? order : (a > b) - (a < b);
}

static int by_nonce_and_place(const void *left, const void *right)
{
	const struct lg_tx *a = *(struct lg_tx *const *)left, *b = *(struct lg_tx *const *)right;

	if (a->transfer.nonce != b->transfer.nonce)
		return a->transfer.nonce < b->transfer.nonce ? -1 : 1;
	return (a > b) - (a < b);
}

/* One sender's transfers change places only with each other, so what is in order stays so. */
static void order_by_nonce(struct lg_tx *const *places, size_t count)
{
	struct lg_tx **ordered = lg_memdup(places, count * sizeof *places);
	struct lg_tx *copies = lg_alloc(count, sizeof *copies);

	qsort(ordered, count, sizeof *ordered, by_nonce_and_place);
	for (size_t i = 0; i < count; i++)
		copies[i] = *ordered[i];
	for (size_t i = 0; i < count; i++)
		*places[i] = copies[i];
	free(ordered);
	free(copies);
}

/* How many of a sender's ordered transfers can go now. The node would refuse or sit on the rest. */
static size_t count_before_gap(struct lg_tx *const *txs, size_t count, int64_t next_nonce)
{
	int64_t max_gap = delivery.waits ? 0 : LG_POOL_WINDOW - 1;
	size_t passed = 0;

	for (; passed < count && txs[passed]->transfer.nonce - max_gap <= next_nonce; passed++)
		next_nonce += txs[passed]->transfer.nonce == next_nonce && next_nonce < INT64_MAX;
	return passed;
}

/* Orders and checks what is gathered. While input may follow, marks what is behind a gap. */
static void prepare(struct batch *batch, bool may_follow, bool *is_kept)
{
	struct lg_tx **txs = lg_alloc(batch->gathered_count, sizeof *txs);
	struct advice advice = { .can_ask = !batch->has_failed };
	size_t count = 0;

	for (struct lg_tx *tx = batch->gathered; tx < batch->gathered + batch->gathered_count;
	     tx++) {
		struct lg_address claimant = lg_account_address(&tx->claim.recipient);

		if (tx->kind == LG_TX_TRANSFER)
			txs[count++] = tx;
		else if (tx->kind == LG_TX_CLAIM)
			cli_check_recipient(&claimant);
	}
	qsort(txs, count, sizeof *txs, by_sender_and_place);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_senders(txs[first], txs[end]) == 0)
			end++;
		order_by_nonce(txs + first, end - first);

		struct sender sender = look_up_sender(&advice, &txs[first]->transfer.sender);
		size_t due = may_follow && sender.is_known
				     ? count_before_gap(txs + first, end - first, sender.next_nonce)
				     : end - first;

		check_transfers(&advice, &sender, txs + first, due);
		for (size_t i = first + due; i < end; i++)
			is_kept[txs[i] - batch->gathered] = true;
	}
	free(txs);
}

/* Delivering */

/* A refusal is no failure yet: on a second run the members are already waiting or committed. */
static bool send_package(struct window *window, struct lg_error *error)
{
	struct answer answer;

	if (!post_submissions(window->items, window->count, true, &answer, error))
		return false;
	if (answer.status == HTTP_CONFLICT) {
		delivery.sends = false;
		for (size_t i = 0; i < window->count; i++)
			snprintf(window->items[i].reason, sizeof window->items[i].reason,
				 "the package was refused: %s", text_of(answer.json, "reason"));
	}
	json_decref(answer.json);
	return true;
}

/* Delivers the window, lists it, and leaves it empty. */
static void finish_window(struct batch *batch, struct window *window)
{
	if (window->count > 0 && !batch->has_failed)
		batch->has_failed =
			(as_package && delivery.sends && !send_package(window, &batch->failure)) ||
			!deliver(window->items, window->count, &batch->failure);
	for (size_t i = 0; i < window->count; i++) {
		print_submission(&window->items[i]);
		batch->by_status[window->items[i].status]++;
		batch->older += was_made_before(&window->items[i], batch->start_ms);
		batch->unpaid += !is_made_or_waiting(&window->items[i]);
	}
	batch->has_begun |= window->count > 0;
	window->count = 0;
	cli_flush();
}

/* To look up and list a window takes as long as to commit one, so the two go side by side. */
static void pass_full_window(struct batch *batch)
{
	struct window *window = &batch->window;

	if (delivery.waits && !batch->has_failed)
		batch->has_failed = !send_ahead(window->items, window->count, &batch->failure);
	finish_window(batch, &batch->decided);
	if (delivery.waits && !batch->has_failed && is_soon_decided(window->items, window->count)) {
		batch->decided = *window;
		window->count = 0;
	}
	finish_window(batch, window);
}

static void deliver_gathered(struct batch *batch, bool may_follow)
{
	if (batch->gathered_count == 0)
		return;

	struct window *window = &batch->window;
	bool *is_kept = lg_alloc(batch->gathered_count, sizeof *is_kept);

	prepare(batch, may_follow, is_kept);
	if (!dry_run || cli_is_strict())
		cli_settle_doubts(batch->has_begun ? "nothing more was sent" : "nothing was sent");
	if (lg_input_is_file(batch->input))
		lg_signals_catch();
	batch->kept_count = 0;
	for (size_t i = 0; i < batch->gathered_count; i++) {
		if (is_kept[i])
			batch->gathered[batch->kept_count++] = batch->gathered[i];
		else
			window->items[window->count++] = submission_of(&batch->gathered[i]);
		if (window->count == WINDOW)
			pass_full_window(batch);
	}
	finish_window(batch, &batch->decided);
	finish_window(batch, window);
	batch->gathered_count = batch->kept_count;
	free(is_kept);
}

/* Reading */

static void deliver_before_wait(void *context)
{
	struct batch *batch = context;
	struct pollfd input = { lg_input_fd(batch->input), .events = POLLIN };

	if (batch->gathered_count > batch->kept_count &&
	    (!cli_is_attended() || poll(&input, 1, ATTENDED_WAIT_MS) == 0))
		deliver_gathered(batch, true);
}

static bool take_spork(struct batch *batch, const struct lg_input_item *item,
		       struct lg_error *error)
{
	bool is_refused;

	if (!post_spork(item->frame.body, dry_run, &is_refused, error))
		return false;
	batch->has_sporks = true;
	batch->unpaid += is_refused;
	return true;
}

static bool take_frame(void *context, const struct lg_input_item *item, struct lg_error *error)
{
	struct batch *batch = context;
	struct lg_packet packet;

	if (item->frame.type == LG_FRAME_PUBLISH_SPORK)
		return take_spork(batch, item, error);
	if (item->frame.type != LG_FRAME_TRANSACTION) {
		batch->other_frames += item->first && item->frame.type != LG_FRAME_MARK;
		return true;
	}
	if (!lg_rule_holds(lg_packet_decode(&item->frame, &packet), error))
		return false;
	if (as_package && batch->gathered_count == LG_PACKAGE_MAX_TXS)
		return lg_fail(error, LG_EINVALID, "a package has at most %d transfers",
			       LG_PACKAGE_MAX_TXS);
	if (cli_is_strict() && batch->gathered_count == MAX_GATHERED)
		return lg_fail(error, LG_EINVALID,
			       "--strict checks at most %d transactions; nothing was sent",
			       MAX_GATHERED);
	if (batch->gathered_count == MAX_GATHERED)
		deliver_gathered(batch, false);
	LG_GROW(batch->gathered, batch->capacity, batch->gathered_count + 1);
	batch->gathered[batch->gathered_count++] = packet.tx;
	return true;
}

static void summarise(const struct batch *batch)
{
	struct lg_buf line = { 0 };

	for (enum status status = STATUSES; status-- > 0;)
		if (batch->by_status[status] > 0)
			lg_put_format(&line, "%s%" PRIu64 " %s", line.len > 0 ? ", " : "",
				      batch->by_status[status],
				      status == STATUS_TO_SEND ? "still to send"
							       : status_name(status));
	if (line.len > 0 || !batch->has_sporks)
		cli_say("%s", line.len > 0 ? lg_buf_text(&line) : "the input holds no transaction");
	if (batch->older > 0)
		cli_say("%" PRIu64
			" were committed more than a minute before this run; if they were "
			"meant as new payments, their nonces were used and they were not made",
			batch->older);
	if (batch->other_frames > 0)
		cli_say("left out %" PRIu64 " frames that are not transactions",
			batch->other_frames);
	if (batch->has_failed || batch->by_status[STATUS_TO_SEND] > 0)
		cli_say("submit the same frames again to go on; signing them anew could pay twice");
	lg_buf_free(&line);
}

static int submit(struct cli_words operands)
{
	static struct batch batch;
	struct lg_error error;

	cli_refuse_together("dry-run", "wait");
	cli_hold_warnings();
	delivery.sends = !dry_run;
	batch.input = cli_open_input(cli_input_paths(operands).items[0]);
	batch.start_ms = lg_clock_now().wall_ms;

	if (!as_package && !dry_run && !cli_is_strict())
		lg_input_before_wait(batch.input, deliver_before_wait, &batch);
	bool was_whole = cli_read_input(batch.input, take_frame, &batch, &error);

	if (!was_whole && (as_package || cli_is_strict()))
		return cli_fail(&error);
	deliver_gathered(&batch, false);
	if (batch.has_failed)
		cli_fail(&batch.failure);
	summarise(&batch);
	cli_release_warnings();
	if (!was_whole)
		return cli_fail(&error);
	if (batch.has_failed)
		return batch.failure.code == LG_ECONFIG ? CLI_USAGE : CLI_REFUSED;
	return batch.unpaid > 0 ? CLI_REFUSED : CLI_DONE;
}

const struct cli_command ctl_submit = {
	.name = "submit",
	.summary = "Sends signed transactions, and says how each stands. It is safe to repeat.",
	.example = "ledger-ctl submit --strict --wait pay.frames",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(submit_options, cli_brake_options, block_options, timeout_options),
	.run = submit,
};
