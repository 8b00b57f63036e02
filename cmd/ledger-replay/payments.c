/*
 * The brakes of ledger-replay --peer. A peer tells no balances, so each payment is judged by
 * itself: those of files before the peer is dialled, and those of a pipe as they come.
 */
#include <sys/stat.h>
#include <unistd.h>

#include "cli/brakes.h"
#include "replay.h"
#include "wire/packet.h"

static size_t doubted; /* payments, since the user last agreed to go on */

/* A policy that only the config names is not read for a mere warning, as reading can fail. */
static int64_t required_fee(void)
{
	bool is_wanted = cli_typed("policy") || cli_can_stop();

	return is_wanted && cli_policy() != NULL ? cli_policy()->minimum_fee : 0;
}

static bool looks_wrong(const struct lg_transfer *transfer)
{
	static struct lg_transfer last_doubted;

	/* A capture has a copy from each peer, and ledger-tx --count repeats one payment. */
	if (transfer->amount == last_doubted.amount && transfer->fee == last_doubted.fee &&
	    lg_address_compare(&transfer->recipient, &last_doubted.recipient) == 0)
		return false;

	bool is_wrong = cli_check_recipient(&transfer->recipient);

	if (cli_fee_is_excessive(transfer->amount, transfer->fee, 0))
		is_wrong |= cli_check_fee(transfer->amount, transfer->fee, required_fee());
	if (is_wrong)
		last_doubted = *transfer;
	return is_wrong;
}

void replay_check_payment(const struct lg_tx *tx)
{
	if (doubted == CLI_MAX_DOUBTS)
		return;
	if (tx->kind == LG_TX_TRANSFER) {
		doubted += looks_wrong(&tx->transfer);
	} else if (tx->kind == LG_TX_CLAIM) {
		struct lg_address recipient = lg_account_address(&tx->claim.recipient);

		doubted += cli_check_recipient(&recipient);
	}
	if (doubted == CLI_MAX_DOUBTS)
		cli_doubt("the recipients and fees of any further transfers were not checked");
}

bool replay_pass_doubts(bool has_sent, struct lg_error *error)
{
	doubted = 0;
	return cli_pass_doubts(has_sent ? "nothing more was sent" : "nothing was sent", error);
}

static bool check_frame(void *context, const struct lg_input_item *item, struct lg_error *error)
{
	struct lg_packet packet;
	(void)context;

	if (item->frame.type != LG_FRAME_TRANSACTION)
		return true;
	if (!lg_rule_holds(lg_packet_decode(&item->frame, &packet), error))
		return false;
	replay_check_payment(&packet.tx);
	return true;
}

/* A pipe is not even opened, since its writer would lose its reader. */
static bool check_file(const char *path, struct lg_error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	off_t start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	struct stat status;
	bool exists = (is_stdin ? fstat(STDIN_FILENO, &status) : stat(path, &status)) == 0;

	if (exists ? !S_ISREG(status.st_mode) : !cli_is_strict())
		return true;

	bool is_whole =
		cli_read_frames((struct cli_words){ &path, .count = 1 }, check_frame, NULL, error);

	if (is_stdin)
		lseek(STDIN_FILENO, start, SEEK_SET);
	return is_whole;
}

bool replay_check_files(struct cli_words paths, struct lg_error *error)
{
	struct lg_error flaw;

	if (cli_typed("policy"))
		cli_policy();
	if (!cli_can_stop())
		return true;
	/* Without --strict, what comes before a flaw is sent, and the flaw is reported then. */
	for (size_t i = 0; i < paths.count; i++)
		if (!check_file(paths.items[i], &flaw) && cli_is_strict())
			return lg_fail(error, flaw.code, "%s; nothing was sent", flaw.text);
	return replay_pass_doubts(false, error);
}
