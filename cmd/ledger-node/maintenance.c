#include "ledger-node/maintenance.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "client/http_terms.h"
#include "conf/key_file.h"
#include "ledger-node/options.h"
#include "node/node_key.h"
#include "os/disk.h"
#include "os/workers.h"

/* The config */

static const char *role_in_genesis(void)
{
	const struct lg_genesis *genesis = cli_genesis();

	if (settings.node.signer_command != NULL)
		return "a node with a signer, which was not tried,";
	if (cli_signer() == NULL)
		return "an observer";
	for (size_t i = 0; i < genesis->validator_count; i++)
		if (lg_key_equal(&genesis->validators[i], &cli_signer()->key))
			return "a founding validator";
	return "a validator once it is voted in";
}

/* Whether this user could write it, or else make it below the nearest directory that exists. */
static bool is_writable(const char *path, bool is_directory, struct lg_error *error)
{
	struct stat found;

	if (!lg_refuse_dangling_link(path, error))
		return false;
	if (stat(path, &found) != 0 && errno == ENOENT) {
		char *copy = lg_strdup(path);
		bool can_be_made = is_writable(dirname(copy), true, error);

		free(copy);
		return can_be_made;
	}
	if (access(path, W_OK) != 0)
		return lg_fail(error, LG_ECONFIG, "%s cannot be written: %s", path,
			       strerror(errno));
	return S_ISDIR(found.st_mode) == is_directory ||
	       lg_fail(error, LG_ECONFIG, "%s is %s directory", path, is_directory ? "not a" : "a");
}

static const char *in_data(const char *name)
{
	return cli_keep(lg_format("%s/%s", cli_shared.data, name));
}

/* A command that was run as another user may have left a file that the node cannot open. */
static bool can_write_data(struct lg_error *error)
{
	static const char *const replaced[] = { LG_REST_TOKEN_FILE, LG_REST_READ_TOKEN_FILE,
						LG_REST_CERTIFICATE_FILE, LG_REST_KEY_FILE,
						LG_REST_URL_FILE };
	const char *data = cli_shared.data;

	if (!is_writable(data, true, error) || !is_writable(in_data(DATA_LOCK_FILE), false, error))
		return false;
	for (size_t i = 0; i < LG_COUNT(replaced); i++)
		if (!lg_refuse_dangling_link(in_data(replaced[i]), error))
			return false;
	if (settings.no_ledger)
		return true;

	struct lg_directory ledger = lg_directory_of(lg_os_disk(), data, cli_chain_id());
	bool can = is_writable(ledger.path, true, error) &&
		   is_writable(cli_keep(lg_directory_path(&ledger, LG_BLOCKS_FILE)), false, error);

	lg_directory_free(&ledger);
	return can;
}

/* Its directory is not made for it. */
static bool can_write_capture(const char *path, struct lg_error *error)
{
	const char *parent = dirname((char *)cli_keep(lg_strdup(path)));

	if (access(parent, F_OK) != 0)
		return lg_fail(error, LG_ECONFIG, "--capture: %s: %s", parent, strerror(errno));
	return is_writable(path, false, error) || lg_fail_in(error, "--capture");
}

/* A start makes one that is missing. */
static bool can_read_node_key(struct lg_error *error)
{
	struct lg_signer *key = LG_SECRET_NEW(struct lg_signer);
	const char *path = in_data(LG_NODE_KEY_FILE);
	struct stat found;
	bool can =
		(lstat(path, &found) != 0 && errno == ENOENT) || lg_key_file_read(path, key, error);

	lg_secret_free(key);
	return can;
}

/* A start only warns of the sporks that it leaves out. */
static bool can_read_sporks(struct lg_error *error)
{
	struct lg_directory data = { .disk = lg_os_disk(), .path = (char *)cli_shared.data };
	struct lg_sporks *sporks = lg_sporks_new(&settings.board);
	struct lg_buf frames = { 0 };
	bool loaded = lg_directory_load(&data, LG_SPORK_FILE, LG_SPORK_FILE_MAX, &frames, error);

	if (loaded && !lg_sporks_restore_all(sporks, lg_buf_span(&frames), error))
		cli_warn("%s: %s; a start leaves it out. Check --network-keys",
			 in_data(LG_SPORK_FILE), error->text);
	lg_buf_free(&frames);
	lg_sporks_free(sporks);
	return loaded || error->code == LG_EMISSING;
}

int check_config(void)
{
	const char *capture = settings.node.capture.path;
	struct lg_error error;

	if (!lg_api_check(&settings.api, &error) || !can_write_data(&error) ||
	    (settings.board.count > 0 && !can_read_sporks(&error)) || !can_read_node_key(&error) ||
	    (capture != NULL && !can_write_capture(capture, &error)))
		return cli_fail(&error);
	if (settings.no_ledger)
		cli_print("good: a node without a ledger\n");
	else
		cli_print("good: %s on chain %.16s, with %zu peers\n", role_in_genesis(),
			  LG_HEX(*cli_chain_id()), settings.node.peers.count);
	return CLI_DONE;
}

/* The stored chain */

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
