#include "ledger-node/care.h"

#include "base/memory.h"
#include "base/text.h"
#include "chain/validators.h"
#include "ledger-node/options.h"
#include "os/disk.h"
#include "os/workers.h"
#include "store/check.h"
#include "store/halt.h"

static const char *role_in_genesis(void)
{
	const struct lg_genesis *genesis = cli_genesis();

	if (cli_signer() == NULL)
		return "an observer";
	for (size_t i = 0; i < genesis->validator_count; i++)
		if (lg_key_equal(&genesis->validators[i], &cli_signer()->key))
			return "a founding validator";
	return "a validator once it is voted in";
}

int check_config(void)
{
	struct lg_error error;

	if (!lg_api_check(&settings.api, &error))
		return cli_fail(&error);
	if (settings.no_ledger)
		cli_print("good: a node without a ledger\n");
	else
		cli_print("good: %s on chain %.16s, with %zu peers\n", role_in_genesis(),
			  LG_HEX(*cli_chain_id()), settings.node.peer_count);
	return CLI_DONE;
}

static bool show_progress(void *context, int64_t height, int64_t last_height)
{
	(void)context;
	cli_progress("blocks", (uint64_t)height, (uint64_t)last_height);
	return true;
}

static int print_report(const struct lg_check_report *report)
{
	if (report->damaged)
		cli_say("%s", report->damage.text);
	if (report->damaged && !settings.repair) {
		cli_say("%" PRId64 " blocks are good; --repair cuts the log after them",
			report->height);
		return CLI_REFUSED;
	}
	if (report->damaged)
		cli_say("cut the log, and kept the original as %s; a sync brings the rest",
			report->kept);
	else if (report->torn_bytes > 0)
		cli_say("the last %" PRIu64 " bytes are an unfinished write, which a start removes",
			report->torn_bytes);
	cli_print("good up to height %" PRId64 ", tip %s\n", report->height,
		  LG_HEX(report->tip_hash));
	return CLI_DONE;
}

int check_or_repair(void)
{
	struct lg_ledger_options options = settings_ledger();
	struct lg_check_report report;
	struct lg_error error;

	options.chain.workers = lg_workers_new(0);
	options.watcher.replayed = show_progress;

	bool done = (settings.repair ? lg_store_repair : lg_store_check)(&options, &report, &error);

	cli_progress_end();
	lg_workers_free(options.chain.workers);
	return done ? print_report(&report) : cli_fail(&error);
}

int clear_halt(void)
{
	struct lg_directory directory =
		lg_directory_of(lg_os_disk(), cli_shared.data, cli_chain_id());
	struct lg_error error;
	char *reason = NULL;
	bool done = lg_halt_load(&directory, &reason, &error) &&
		    (reason == NULL ||
		     (lg_directory_lock(&directory, &error) && lg_halt_clear(&directory, &error)));

	if (done && reason != NULL)
		cli_say("cleared the halt: %s", reason);
	else if (done)
		cli_say("no halt is recorded in %s", directory.path);
	free(reason);
	lg_directory_free(&directory);
	return done ? CLI_DONE : cli_fail(&error);
}
