#include "node/node_key.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "conf/key_file.h"
#include "os/disk.h"

/* By way of another name, since a crash that left a part of a key would stop every start. */
static bool create(const char *path, struct lg_error *error)
{
	struct lg_disk *disk = lg_os_disk();
	char *draft = lg_format("%s.tmp", path);
	struct lg_key key;
	bool created = disk->remove(disk, draft, error) && lg_key_file_create(draft, &key, error) &&
		       disk->rename(disk, draft, path, error) &&
		       lg_disk_sync_name(disk, path, error);

	free(draft);
	return created;
}

struct lg_signer *lg_node_key_open(const char *data, struct lg_error *error)
{
	struct lg_signer *key = LG_SECRET_NEW(struct lg_signer);
	char *path = lg_format("%s/" LG_NODE_KEY_FILE, data);
	struct stat status;
	bool is_missing = lstat(path, &status) != 0 && errno == ENOENT;
	bool is_read = (!is_missing || create(path, error)) && lg_key_file_read(path, key, error);

	free(path);
	if (is_read)
		return key;
	lg_secret_free(key);
	return NULL;
}
