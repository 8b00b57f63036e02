/* Loads the genesis and the key that the shared options name. */
#include "cli/shared.h"

#include "base/memory.h"
#include "cli/key.h"
#include "conf/genesis_file.h"

struct cli_shared cli_shared = { .heights.last = INT64_MAX };

static struct lg_signer *signer;

const struct lg_genesis *cli_genesis(void)
{
	static struct lg_genesis *genesis;
	struct lg_error error;

	if (genesis == NULL && cli_shared.genesis != NULL) {
		genesis = LG_NEW(struct lg_genesis);
		if (!lg_genesis_file_read(cli_shared.genesis, genesis, &error))
			cli_exit(&error);
	}
	return genesis;
}

const struct lg_hash *cli_chain_id(void)
{
	static struct lg_hash chain_id;

	if (cli_genesis() == NULL)
		return NULL;
	if (lg_hash_is_zero(&chain_id))
		chain_id = lg_genesis_chain_id(cli_genesis());
	return &chain_id;
}

static bool is_stdin(const char *path)
{
	return path != NULL && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0);
}

void cli_refuse_secret_input(const char *path)
{
	if (is_stdin(path) && (is_stdin(cli_shared.key) || is_stdin(cli_shared.passphrase)))
		cli_usage_error("standard input cannot carry both a secret and the data; "
				"give one as <(COMMAND)");
}

static void wipe_signer(void)
{
	lg_secret_free(signer);
}

const struct lg_signer *cli_signer(void)
{
	if (signer == NULL && cli_shared.key != NULL) {
		if (is_stdin(cli_shared.key) && is_stdin(cli_shared.passphrase))
			cli_usage_error(
				"standard input cannot carry both the key and its passphrase");
		signer = cli_read_signer(cli_shared.key, cli_shared.passphrase);
		atexit(wipe_signer);
	}
	return signer;
}
