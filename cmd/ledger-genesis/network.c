#include "network.h"

#include <stdio.h>

#include "base/memory.h"
#include "conf/file.h"
#include "conf/genesis_file.h"
#include "conf/policy_file.h"
#include "os/disk.h"

/* The paths that were made, so that a failure can take them back. */
struct made {
	char *paths[2 * LG_MAX_VALIDATORS + 2];
	size_t count;
};

static bool keep_if(bool created, char *path, struct made *made)
{
	if (created)
		made->paths[made->count++] = path;
	else
		free(path);
	return created;
}

static json_t *config_of(const struct network *network, size_t node)
{
	json_t *peers = json_array();

	for (size_t i = 0; i < network->genesis.validator_count; i++)
		if (i != node)
			json_array_append_new(peers,
					      json_string(lg_host_text(&network->hosts[i]).text));
	json_t *config = json_pack(
		"{ss ss ss* ss ss si so}", "genesis", "../genesis.json", "policy", "../policy.json",
		"snapshot", network->snapshot ? "../bootstrap.dat" : NULL, "data", ".", "key",
		"validator.key", "netport", network->hosts[node].port, "peer", peers);

	if (strchr(network->hosts[node].name, ':') != NULL)
		json_object_set_new(config, "nethost", json_string("::"));
	return config;
}

static bool write_config(const struct network *network, const char *dir, size_t node,
			 struct made *made, struct lg_error *error)
{
	struct lg_disk *disk = lg_os_disk();
	char *path = lg_format("%s/node%zu", dir, node + 1);

	if (!keep_if(disk->make_directory(disk, path, error), path, made))
		return false;
	path = lg_format("%s/node%zu/node.json", dir, node + 1);
	return keep_if(lg_json_file_create(path, config_of(network, node), error), path, made);
}

static bool write_files(const struct network *network, const char *dir, struct made *made,
			struct lg_error *error)
{
	char *path = lg_format("%s/genesis.json", dir);

	if (!keep_if(lg_genesis_file_create(path, &network->genesis, error), path, made))
		return false;
	path = lg_format("%s/policy.json", dir);
	if (!keep_if(lg_policy_file_create(path, &network->policy, error), path, made))
		return false;
	for (size_t node = 0; node < network->genesis.validator_count; node++)
		if (!write_config(network, dir, node, made, error))
			return false;
	return true;
}

bool network_write(const struct network *network, const char *dir, struct lg_error *error)
{
	struct lg_disk *disk = lg_os_disk();
	struct made made = { 0 };
	bool written =
		disk->make_directory(disk, dir, error) && write_files(network, dir, &made, error);

	while (made.count > 0) {
		char *path = made.paths[--made.count];

		if (!written)
			remove(path); /* which leaves a directory that holds something else */
		free(path);
	}
	return written;
}
