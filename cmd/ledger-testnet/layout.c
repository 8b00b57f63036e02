#include "ledger-testnet/layout.h"

#include "base/memory.h"
#include "cli/cli.h"
#include "conf/file.h"
#include "conf/genesis_file.h"
#include "conf/key_file.h"
#include "conf/policy_file.h"
#include "conf/tree.h"
#include "os/disk.h"
#include "os/failure.h"

#define FUNDS (1000000 * LG_COIN)
#define GRACE_MS 1000
#define HOST "127.0.0.1"

const char *network_path(const struct layout *layout, const char *name)
{
	return cli_keep(lg_format("%s/%s", layout->dir, name));
}

const char *node_path(const struct layout *layout, size_t number, const char *name)
{
	return cli_keep(lg_format("%s/node%zu/%s", layout->dir, number, name));
}

static bool create_accounts(const struct layout *layout, int64_t legacy_supply,
			    struct lg_error *error)
{
	static const char *const key_files[] = { "alice.key", "bob.key" };
	struct lg_mint_grant grants[LG_COUNT(key_files)];
	int64_t minted = (int64_t)LG_COUNT(grants) * FUNDS;
	struct lg_policy policy = { .maximum_supply =
					    LG_MIN(legacy_supply, INT64_MAX - minted) + minted,
				    .grants = grants,
				    .grant_count = LG_COUNT(grants) };
	struct lg_key key;

	for (size_t i = 0; i < LG_COUNT(grants); i++) {
		if (!lg_key_file_create(network_path(layout, key_files[i]), &key, error))
			return false;
		grants[i] = (struct lg_mint_grant){ lg_account_address(&key), .amount = FUNDS };
	}
	return lg_policy_file_create(network_path(layout, "policy.json"), &policy, error);
}

static json_t *config_of(const struct layout *layout, size_t number, const char *snapshot)
{
	int port = layout->base_port + (int)number - 1;
	json_t *peers = json_array();
	json_t *config =
		json_pack("{ss ss ss* ss ss ss si ss si si}", "genesis", "../genesis.json",
			  "policy", "../policy.json", "snapshot", snapshot, "data", ".", "key",
			  "validator.key", "nethost", HOST, "netport", port, "resthost", HOST,
			  "restport", port + HTTP_PORT_OFFSET, "grace-millis", GRACE_MS);

	if (layout->tx_rate > 0)
		json_object_set_new(config, "tx-rate", json_integer((json_int_t)layout->tx_rate));
	if (layout->no_extensions)
		json_object_set_new(config, "no-extensions", json_true());
	for (int other = 0; other < (int)layout->validators; other++)
		if (layout->base_port + other != port)
			json_array_append_new(peers,
					      json_sprintf(HOST ":%d", layout->base_port + other));
	json_object_set_new(config, "peer", peers);
	return config;
}

static bool create_nodes(const struct layout *layout, struct lg_genesis *genesis,
			 struct lg_error *error)
{
	struct lg_disk *disk = lg_os_disk();
	char *snapshot = NULL;

	if (cli_shared.snapshot != NULL) {
		snapshot = realpath(cli_shared.snapshot, NULL);
		if (snapshot == NULL)
			return lg_fail_to_open(error, cli_shared.snapshot);
		cli_keep(snapshot);
	}
	for (size_t number = 1; number <= layout->validators; number++)
		if (!disk->make_directory(disk, node_path(layout, number, ""), error) ||
		    !lg_key_file_create(node_path(layout, number, "validator.key"),
					&genesis->validators[number - 1], error) ||
		    !lg_json_file_create(node_path(layout, number, "node.json"),
					 config_of(layout, number, snapshot), error))
			return false;
	return true;
}

bool layout_create(const struct layout *layout, struct lg_error *error)
{
	const struct lg_snapshot *snapshot = cli_snapshot();
	struct lg_genesis genesis = { .time = layout->time,
				      .round_ms = layout->round_ms,
				      .validator_count = layout->validators };

	if (snapshot != NULL) {
		genesis.snapshot_hash = snapshot->hash;
		genesis.snapshot_total = snapshot->total;
	}
	return lg_os_disk()->make_directory(lg_os_disk(), layout->dir, error) &&
	       create_accounts(layout, genesis.snapshot_total, error) &&
	       create_nodes(layout, &genesis, error) &&
	       lg_genesis_file_create(network_path(layout, "genesis.json"), &genesis, error);
}

bool layout_read(struct layout *layout, struct lg_error *error)
{
	const char *path = node_path(layout, 1, "node.json");
	struct lg_genesis genesis;
	int64_t port = 0;

	if (!lg_genesis_file_read(network_path(layout, "genesis.json"), &genesis, error))
		return false;
	if (genesis.validator_count > MOST_NODES)
		return lg_fail(error, LG_ECONFIG,
			       "%s has %zu validators, and at most %d are run on one machine",
			       network_path(layout, "genesis.json"), genesis.validator_count,
			       MOST_NODES);

	json_t *config = lg_json_file_read(path, LG_MIB, LG_TREE_SMALL, error);
	bool read =
		config != NULL && (lg_member_int(config, "netport", 1, UINT16_MAX, &port, error) ||
				   lg_fail_in(error, "%s", path));

	json_decref(config);
	layout->validators = genesis.validator_count;
	layout->base_port = (uint16_t)port;
	return read;
}
