#include <sys/stat.h>

#include "base/memory.h"
#include "cli/peer.h"
#include "cli/rest.h"
#include "fetch.h"

/* A host name is taken for a directory only if that is one of a node's. */
static bool names_directory(const char *name)
{
	char *chains = lg_format("%s/ledger", name);
	struct stat status;
	bool has_chains = stat(chains, &status) == 0;

	free(chains);
	if (stat(name, &status) == 0 && S_ISREG(status.st_mode))
		cli_usage_error("%s is a file; a source is a peer, a URL or a data directory, "
				"and ledger-decode reads files",
				name);
	return has_chains || name[0] == '.' || strchr(name, '/') != NULL;
}

static struct lg_source_spec source_of(const char *name, bool is_directory)
{
	struct lg_source_spec spec = { .name = name, .chain_id = cli_chain_id() };

	if (!is_directory && strstr(name, "://") != NULL) {
		spec.kind = LG_SOURCE_URL;
		spec.http = cli_rest_options(name);
	} else if (is_directory || names_directory(name)) {
		spec.kind = LG_SOURCE_DIRECTORY;
	} else {
		spec.kind = LG_SOURCE_PEER;
		spec.client = cli_client_options(name);
	}
	return spec;
}

struct sources sources_of(struct cli_words operands)
{
	struct sources sources = { lg_alloc(operands.count + 1, sizeof *sources.items), 0 };

	for (size_t i = 0; i < operands.count; i++)
		sources.items[sources.count++] = source_of(operands.items[i], false);
	if (sources.count == 0 && cli_shared.data != NULL)
		sources.items[sources.count++] = source_of(cli_shared.data, true);
	if (sources.count == 0)
		cli_usage_error("name a source: HOST:PORT, a URL or a data directory");
	return sources;
}

void warn_of_shared_address(const struct lg_endpoint *ours)
{
	static bool has_warned;

	if (!has_warned)
		cli_warn(
			"a node runs at this machine's address, %s, and peers cannot tell the two "
			"apart: if it is a validator, this spends its limits and may take its gossip; "
			"fetch from another address, or from that node over loopback",
			lg_endpoint_ip_text(ours).text);
	has_warned = true;
}
