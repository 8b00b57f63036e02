#include "consensus/outcome.h"

const char *lg_step_name(enum lg_step step)
{
	static const char *const names[] = { "propose", "prevote", "precommit" };

	return names[step];
}
