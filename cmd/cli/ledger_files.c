/* Loads the policy and the snapshot, apart from shared.c so that most programs link less. */
#include "base/memory.h"
#include "cli/shared.h"
#include "conf/policy_file.h"
#include "os/disk.h"

const struct lg_policy *cli_policy(void)
{
	static struct lg_policy *policy;
	struct lg_error error;

	if (policy == NULL && cli_shared.policy != NULL) {
		policy = LG_NEW(struct lg_policy);
		if (!lg_policy_file_read(cli_shared.policy, policy, &error))
			cli_exit(&error);
	}
	return policy;
}

const struct lg_snapshot *cli_snapshot(void)
{
	static struct lg_snapshot *snapshot;
	const struct lg_genesis *genesis = cli_genesis();
	struct lg_error error;

	if (snapshot == NULL && cli_shared.snapshot != NULL) {
		snapshot = lg_snapshot_load(lg_os_disk(), cli_shared.snapshot, &error);
		if (snapshot == NULL)
			cli_exit(&error);
	}
	if (genesis != NULL && !lg_snapshot_matches(snapshot, genesis, &error)) {
		lg_error_locate(&error, "%s", snapshot ? cli_shared.snapshot : cli_shared.genesis);
		cli_exit(&error);
	}
	return snapshot;
}
