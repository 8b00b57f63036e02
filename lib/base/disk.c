#include "base/disk.h"

#include "base/memory.h"

bool lg_disk_sync_name(struct lg_disk *disk, const char *path, struct lg_error *error)
{
	const char *slash = strrchr(path, '/');
	char *parent = slash == NULL ? lg_strdup(".")
				     : lg_format("%.*s", LG_MAX((int)(slash - path), 1), path);
	bool synced = disk->sync_directory(disk, parent, error);

	free(parent);
	return synced;
}

bool lg_disk_discard(struct lg_disk *disk, const char *path, struct lg_error *error)
{
	char *target = disk->resolve(disk, path, error);

	if (target == NULL)
		return false;
	bool is_link = strcmp(target, path) != 0;

	free(target);
	if (!is_link)
		return disk->remove(disk, path, error) && lg_disk_sync_name(disk, path, error);

	struct lg_file *file = disk->open(disk, path, LG_OPEN_EMPTY, error);

	if (file == NULL)
		return false;
	bool emptied = disk->sync(file, error);

	disk->close(file);
	return emptied;
}
