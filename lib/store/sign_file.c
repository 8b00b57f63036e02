#include "store/sign_file.h"

#include "base/memory.h"

struct lg_sign_file {
	const struct lg_directory *directory;
	struct lg_file *lock;
	char *path;
};

struct lg_sign_file *lg_sign_file_open(const struct lg_directory *directory, struct lg_error *error)
{
	struct lg_file *lock = lg_directory_take_lock(directory, LG_SIGN_FILE ".lock", error);

	if (lock == NULL)
		return NULL;
	struct lg_sign_file *file = LG_NEW(struct lg_sign_file);

	file->directory = directory;
	file->lock = lock;
	file->path = lg_directory_path(directory, LG_SIGN_FILE);
	return file;
}

void lg_sign_file_close(struct lg_sign_file *file)
{
	if (file == NULL)
		return;
	file->directory->disk->close(file->lock);
	free(file->path);
	free(file);
}

const char *lg_sign_file_path(const struct lg_sign_file *file)
{
	return file->path;
}

bool lg_sign_file_load(struct lg_sign_file *file, uint64_t most, struct lg_buf *out,
		       struct lg_error *error)
{
	const struct lg_directory *directory = file->directory;

	return lg_directory_load(directory, LG_SIGN_FILE, most, out, error) &&
	       directory->disk->sync_directory(directory->disk, directory->path, error);
}

bool lg_sign_file_save(struct lg_sign_file *file, struct lg_span bytes, struct lg_error *error)
{
	return lg_directory_save(file->directory, LG_SIGN_FILE, bytes, error);
}
