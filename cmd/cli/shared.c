/* Loads the genesis and the key that the shared options name. */
#include "cli/shared.h"

#include <sodium.h>

#include "base/memory.h"
#include "conf/genesis_file.h"
#include "conf/key_file.h"

struct cli_shared cli_shared = { .heights.last = INT64_MAX };

static struct lg_signer signer;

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

static void wipe_signer(void)
{
	sodium_memzero(&signer, sizeof signer);
}

const struct lg_signer *cli_signer(void)
{
	static bool loaded;
	struct lg_error error;

	if (!loaded && cli_shared.key != NULL) {
		if (!lg_key_file_read(cli_shared.key, &signer, &error))
			cli_exit(&error);
		loaded = true;
		atexit(wipe_signer);
	}
	return loaded ? &signer : NULL;
}
