#include "os/descriptors.h"

#include <sys/resource.h>
#include <sys/select.h>

#include "base/memory.h"

#define MIN_SHARE 8

size_t lg_descriptor_share(enum lg_descriptor_use use)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);

	/* The HTTP server can select no higher one. */
	size_t usable = LG_MIN(limit.rlim_cur, (size_t)FD_SETSIZE);

	return LG_MAX(usable / (size_t)use, MIN_SHARE);
}
