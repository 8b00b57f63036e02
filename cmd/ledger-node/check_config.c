#include "ledger-node/check_config.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "ledger-node/options.h"
#include "os/disk.h"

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

/* A command that was run as another user may have left a file that the node cannot open. */
static bool can_write_data(struct lg_error *error)
{
	const char *data = cli_shared.data;

	if (!is_writable(data, true, error) ||
	    !is_writable(cli_keep(lg_format("%s/" DATA_LOCK_FILE, data)), false, error))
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

int check_config(void)
{
	const char *capture = settings.node.capture.path;
	struct lg_error error;

	if (!lg_api_check(&settings.api, &error) || !can_write_data(&error) ||
	    (capture != NULL && !can_write_capture(capture, &error)))
		return cli_fail(&error);
	if (settings.no_ledger)
		cli_print("good: a node without a ledger\n");
	else
		cli_print("good: %s on chain %.16s, with %zu peers\n", role_in_genesis(),
			  LG_HEX(*cli_chain_id()), settings.node.peers.count);
	return CLI_DONE;
}
