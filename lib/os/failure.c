#include "os/failure.h"

#include <errno.h>
#include <string.h>

static bool is_full(int cause)
{
	return cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
}

void lg_error_of_open(struct lg_error *error, const char *path)
{
	if (errno == ENOENT)
		lg_error_set(error, LG_EMISSING, "%s: no such file or directory; check the path",
			     path);
	else if (errno == EEXIST)
		lg_error_set(error, LG_EEXISTS,
			     "%s: already exists, and is never replaced; choose another name",
			     path);
	else if (is_full(errno))
		lg_error_of_write(error, path);
	else
		lg_error_set(error, LG_ECONFIG, "%s: cannot open: %s", path, strerror(errno));
}

void lg_error_of_write(struct lg_error *error, const char *path)
{
	if (is_full(errno))
		lg_error_set(error, LG_ENOSPACE, "%s: cannot write: %s; make room and try again",
			     path, strerror(errno));
	else
		lg_error_set(error, errno == EPIPE ? LG_ECLOSED : LG_EIO, "%s: cannot write: %s",
			     path, strerror(errno));
}
