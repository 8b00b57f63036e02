#include "store/directory.h"

#include "base/memory.h"
#include "base/text.h"

#define LOCK_FILE "ledger.lock"
#define ID_DIGITS 16

struct lg_directory lg_directory_of(struct lg_disk *disk, const char *data,
				    const struct lg_hash *chain_id)
{
	return (struct lg_directory){
		.disk = disk,
		.path = lg_format("%s/ledger/%.*s", data, ID_DIGITS, LG_HEX(*chain_id)),
	};
}

bool lg_directory_lock(struct lg_directory *directory, struct lg_error *error)
{
	if (!directory->disk->make_directory(directory->disk, directory->path, error))
		return false;
	directory->lock = lg_directory_take_lock(directory, LOCK_FILE, error);
	return directory->lock != NULL;
}

void lg_directory_free(struct lg_directory *directory)
{
	if (directory->lock != NULL)
		directory->disk->close(directory->lock);
	free(directory->path);
	*directory = (struct lg_directory){ 0 };
}

char *lg_directory_path(const struct lg_directory *directory, const char *name)
{
	return lg_format("%s/%s", directory->path, name);
}

struct lg_file *lg_directory_open(const struct lg_directory *directory, const char *name,
				  enum lg_open_mode mode, struct lg_error *error)
{
	char *path = lg_directory_path(directory, name);
	struct lg_file *file = directory->disk->open(directory->disk, path, mode, error);

	free(path);
	return file;
}

bool lg_directory_has(const struct lg_directory *directory, const char *name,
		      struct lg_error *error)
{
	struct lg_file *file = lg_directory_open(directory, name, LG_OPEN_READ, error);

	if (file != NULL)
		directory->disk->close(file);
	return file != NULL;
}

static struct lg_file *take_lock(const struct lg_directory *directory, const char *name,
				 enum lg_open_mode mode, struct lg_error *error)
{
	struct lg_file *file = lg_directory_open(directory, name, mode, error);

	if (file == NULL || directory->disk->lock(file, error))
		return file;
	if (error->code == LG_ELOCKED)
		lg_error_set(error, LG_ELOCKED, "%s; stop it, or use another data directory",
			     error->text);
	directory->disk->close(file);
	return NULL;
}

struct lg_file *lg_directory_take_lock(const struct lg_directory *directory, const char *name,
				       struct lg_error *error)
{
	return take_lock(directory, name, LG_OPEN_UPDATE, error);
}

/* Where there is no lock file, no node is running. */
bool lg_directory_lock_to_read(struct lg_directory *directory, struct lg_error *error)
{
	directory->lock = take_lock(directory, LOCK_FILE, LG_OPEN_READ, error);
	return directory->lock != NULL || error->code == LG_EMISSING;
}

bool lg_directory_load(const struct lg_directory *directory, const char *name, uint64_t max,
		       struct lg_buf *out, struct lg_error *error)
{
	struct lg_disk *disk = directory->disk;
	struct lg_file *file = lg_directory_open(directory, name, LG_OPEN_READ, error);
	uint64_t size = 0;

	if (file == NULL)
		return false;
	bool loaded = disk->size(file, &size, error);

	if (loaded && size > max)
		loaded = lg_fail(error, LG_ECORRUPT,
				 "%s/%s: has %" PRIu64 " bytes, and may have at most %" PRIu64,
				 directory->path, name, size, max);
	if (loaded && size > 0)
		loaded = disk->read(file, 0, lg_buf_extend(out, size), size, error);
	disk->close(file);
	return loaded;
}

static bool write_durably(struct lg_disk *disk, const char *path, struct lg_span bytes,
			  struct lg_error *error)
{
	struct lg_file *file = disk->open(disk, path, LG_OPEN_EMPTY, error);

	if (file == NULL)
		return false;
	bool written = disk->write(file, 0, bytes, error) && disk->sync(file, error);

	disk->close(file);
	return written;
}

bool lg_directory_save(const struct lg_directory *directory, const char *name, struct lg_span bytes,
		       struct lg_error *error)
{
	struct lg_disk *disk = directory->disk;
	char *link = lg_directory_path(directory, name);
	char *path = disk->resolve(disk, link, error);

	free(link);
	if (path == NULL)
		return false;
	char *temporary = lg_format("%s.tmp", path);
	bool saved = write_durably(disk, temporary, bytes, error) &&
		     disk->rename(disk, temporary, path, error) &&
		     lg_disk_sync_name(disk, path, error);

	free(temporary);
	free(path);
	return saved;
}

bool lg_directory_remove(const struct lg_directory *directory, const char *name,
			 struct lg_error *error)
{
	struct lg_disk *disk = directory->disk;
	char *path = lg_directory_path(directory, name);
	bool removed = disk->remove(disk, path, error) &&
		       disk->sync_directory(disk, directory->path, error);

	free(path);
	return removed;
}

char *lg_left_out_name(const char *name, struct lg_span content)
{
	struct lg_hash hash = lg_hash_of(content);

	return lg_format("%s.left-out-%s", name, LG_HEX_SHORT(hash));
}

#define HALT_FILE_MAX (64 * LG_KIB)

bool lg_halt_save(const struct lg_directory *directory, const char *reason, struct lg_error *error)
{
	char *line = lg_format("%s\n", reason);
	bool saved = lg_directory_save(directory, LG_HALT_FILE, lg_span_text(line), error);

	free(line);
	return saved;
}

/* The file halts a node by existing, so even an empty one gives a reason. */
static char *reason_in(const char *text)
{
	int length = (int)strcspn(text, "\r\n");

	return length > 0 ? lg_format("%.*s", length, text) : lg_strdup("no reason is recorded");
}

bool lg_halt_load(const struct lg_directory *directory, char **reason, struct lg_error *error)
{
	struct lg_buf text = { 0 };
	bool found = lg_directory_load(directory, LG_HALT_FILE, HALT_FILE_MAX, &text, error);

	*reason = found ? reason_in(lg_buf_text(&text)) : NULL;
	lg_buf_free(&text);
	return found || error->code == LG_EMISSING;
}

bool lg_halt_clear(const struct lg_directory *directory, struct lg_error *error)
{
	return lg_directory_remove(directory, LG_HALT_FILE, error);
}
