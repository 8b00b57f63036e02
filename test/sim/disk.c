/* The disk table, and the faults that can be set on it. names.c and content.c hold the files. */
#include "sim/disk.h"

#include "base/memory.h"
#include "sim/names.h"

#define CALL_KINDS 4

struct lg_sim_disk {
	struct lg_disk table;
	struct lg_names names;
	struct lg_rng rng;
	uint64_t power_cuts;
	uint64_t capacity;
	uint64_t counts[CALL_KINDS];
	struct {
		unsigned calls;
		uint64_t skip;
		bool fatal;
	} fault;
	bool dead;
};

struct lg_file {
	struct lg_sim_disk *disk;
	struct lg_content *content;
	char *path;
	uint64_t power_cuts; /* when it was opened */
};

static struct lg_sim_disk *disk_of(struct lg_disk *table)
{
	return LG_CONTAINER_OF(table, struct lg_sim_disk, table);
}

static bool is_powered(const struct lg_sim_disk *disk, const char *path, struct lg_error *error)
{
	return !disk->dead || lg_fail(error, LG_EIO, "%s: the process has died", path);
}

static bool is_usable(const struct lg_file *file, struct lg_error *error)
{
	if (file->power_cuts != file->disk->power_cuts)
		return lg_fail(error, LG_EIO, "%s: the power was cut", file->path);
	return is_powered(file->disk, file->path, error);
}

/* Counts the call, and fails it if the fault has come. */
static bool passes(struct lg_sim_disk *disk, enum lg_disk_call call, const char *path,
		   struct lg_error *error)
{
	disk->counts[__builtin_ctz(call)]++;
	if ((disk->fault.calls & call) == 0 || disk->fault.skip-- > 0)
		return true;
	disk->fault.calls = 0;
	disk->dead = disk->fault.fatal;
	return lg_fail(error, LG_EIO, "%s: Input/output error", path);
}

static bool may_change(struct lg_sim_disk *disk, enum lg_disk_call call, const char *path,
		       struct lg_error *error)
{
	return is_powered(disk, path, error) && passes(disk, call, path, error);
}

static bool is_missing(const char *path, struct lg_error *error)
{
	return lg_fail(error, LG_EMISSING, "%s: No such file or directory", path);
}

static bool prepare(struct lg_sim_disk *disk, const char *path, enum lg_open_mode mode,
		    struct lg_error *error)
{
	struct lg_content *content = lg_names_present(&disk->names, path);

	if (content != NULL) {
		if (mode == LG_OPEN_EMPTY)
			lg_content_resize(content, 0);
		return true;
	}
	if (mode == LG_OPEN_READ)
		return is_missing(path, error);
	if (!passes(disk, LG_CALL_NAME, path, error))
		return false;
	content = lg_content_new();
	lg_names_move(&disk->names, NULL, path, content);
	lg_content_release(content);
	return true;
}

static struct lg_file *open_file(struct lg_disk *table, const char *path, enum lg_open_mode mode,
				 struct lg_error *error)
{
	struct lg_sim_disk *disk = disk_of(table);

	if (!is_powered(disk, path, error) || !prepare(disk, path, mode, error))
		return NULL;

	struct lg_file *file = LG_NEW(struct lg_file);

	file->disk = disk;
	file->content = lg_content_share(lg_names_present(&disk->names, path));
	file->path = lg_strdup(path);
	file->power_cuts = disk->power_cuts;
	return file;
}

static void close_file(struct lg_file *file)
{
	if (file->content->locked_by == file)
		file->content->locked_by = NULL;
	lg_content_release(file->content);
	free(file->path);
	free(file);
}

static bool lock_file(struct lg_file *file, struct lg_error *error)
{
	if (!is_usable(file, error))
		return false;
	if (file->content->locked_by != NULL && file->content->locked_by != file)
		return lg_fail(error, LG_ELOCKED, "%s: another process holds the lock", file->path);
	file->content->locked_by = file;
	return true;
}

static bool file_size(struct lg_file *file, uint64_t *size, struct lg_error *error)
{
	*size = file->content->present.len;
	return is_usable(file, error);
}

static bool read_file(struct lg_file *file, uint64_t offset, void *out, size_t len,
		      struct lg_error *error)
{
	const struct lg_buf *bytes = &file->content->present;

	if (!is_usable(file, error))
		return false;
	if (offset > bytes->len || len > bytes->len - offset)
		return lg_fail(error, LG_EIO, "%s: the file ends too soon", file->path);
	if (len > 0)
		memcpy(out, bytes->p + offset, len);
	return true;
}

/* How many bytes can be written at `offset` before the disk is full. */
static uint64_t room_at(const struct lg_file *file, uint64_t offset)
{
	if (file->disk->capacity == UINT64_MAX)
		return UINT64_MAX;

	uint64_t used = LG_MIN(lg_names_bytes(&file->disk->names), file->disk->capacity);
	uint64_t end = file->content->present.len + file->disk->capacity - used;

	return end > offset ? end - offset : 0;
}

static bool write_file(struct lg_file *file, uint64_t offset, struct lg_span bytes,
		       struct lg_error *error)
{
	if (!is_usable(file, error))
		return false;

	bool passed = passes(file->disk, LG_CALL_WRITE, file->path, error);
	uint64_t wanted = passed ? bytes.len : lg_rng_below(&file->disk->rng, bytes.len + 1);
	uint64_t room = room_at(file, offset);

	lg_content_write(file->content, (size_t)offset,
			 (struct lg_span){ bytes.p, (size_t)LG_MIN(wanted, room) });
	if (passed && room < wanted)
		return lg_fail(error, LG_ENOSPACE, "%s: No space left on device", file->path);
	return passed;
}

static bool truncate_file(struct lg_file *file, uint64_t size, struct lg_error *error)
{
	if (!is_usable(file, error) || !passes(file->disk, LG_CALL_WRITE, file->path, error))
		return false;
	lg_content_resize(file->content, (size_t)size);
	return true;
}

static bool check_name(struct lg_file *file, struct lg_error *error)
{
	return is_usable(file, error) &&
	       (lg_names_present(&file->disk->names, file->path) == file->content ||
		lg_fail(error, LG_EMISSING, "%s: was deleted or replaced while in use",
			file->path));
}

static bool sync_file(struct lg_file *file, struct lg_error *error)
{
	if (!is_usable(file, error))
		return false;
	if (passes(file->disk, LG_CALL_SYNC, file->path, error)) {
		lg_content_sync(file->content);
		return true;
	}
	if (!file->disk->dead)
		lg_content_fail_sync(file->content);
	return false;
}

/* There are no links. */
static char *resolve(struct lg_disk *table, const char *path, struct lg_error *error)
{
	return is_powered(disk_of(table), path, error) ? lg_strdup(path) : NULL;
}

static bool rename_file(struct lg_disk *table, const char *from, const char *to,
			struct lg_error *error)
{
	struct lg_sim_disk *disk = disk_of(table);
	struct lg_content *content = lg_names_present(&disk->names, from);

	if (!may_change(disk, LG_CALL_NAME, from, error))
		return false;
	if (content == NULL)
		return is_missing(from, error);
	lg_names_move(&disk->names, from, to, content);
	return true;
}

static bool remove_file(struct lg_disk *table, const char *path, struct lg_error *error)
{
	struct lg_sim_disk *disk = disk_of(table);

	if (!may_change(disk, LG_CALL_NAME, path, error))
		return false;
	if (lg_names_present(&disk->names, path) != NULL)
		lg_names_move(&disk->names, path, NULL, NULL);
	return true;
}

/* Every directory exists. */
static bool make_directory(struct lg_disk *table, const char *path, struct lg_error *error)
{
	return is_powered(disk_of(table), path, error);
}

static bool sync_directory(struct lg_disk *table, const char *path, struct lg_error *error)
{
	struct lg_sim_disk *disk = disk_of(table);

	if (!may_change(disk, LG_CALL_SYNC_DIRECTORY, path, error))
		return false;
	lg_names_sync(&disk->names, path);
	return true;
}

struct lg_sim_disk *lg_sim_disk_new(uint64_t seed)
{
	struct lg_sim_disk *disk = LG_NEW(struct lg_sim_disk);

	disk->table = (struct lg_disk){
		.open = open_file,
		.close = close_file,
		.lock = lock_file,
		.size = file_size,
		.read = read_file,
		.write = write_file,
		.truncate = truncate_file,
		.check_name = check_name,
		.sync = sync_file,
		.resolve = resolve,
		.rename = rename_file,
		.remove = remove_file,
		.make_directory = make_directory,
		.sync_directory = sync_directory,
	};
	disk->rng = (struct lg_rng){ seed };
	lg_sim_disk_mend(disk);
	return disk;
}

void lg_sim_disk_free(struct lg_sim_disk *disk)
{
	if (disk == NULL)
		return;
	lg_names_free(&disk->names);
	free(disk);
}

struct lg_disk *lg_sim_disk_table(struct lg_sim_disk *disk)
{
	return &disk->table;
}

void lg_sim_disk_fail(struct lg_sim_disk *disk, unsigned calls, uint64_t skip)
{
	disk->fault.calls = calls;
	disk->fault.skip = skip;
	disk->fault.fatal = false;
}

void lg_sim_disk_die(struct lg_sim_disk *disk, unsigned calls, uint64_t skip)
{
	lg_sim_disk_fail(disk, calls, skip);
	disk->fault.fatal = true;
}

bool lg_sim_disk_is_dead(const struct lg_sim_disk *disk)
{
	return disk->dead;
}

void lg_sim_disk_limit(struct lg_sim_disk *disk, uint64_t free_bytes)
{
	disk->capacity = lg_names_bytes(&disk->names) + free_bytes;
}

void lg_sim_disk_mend(struct lg_sim_disk *disk)
{
	disk->fault.calls = 0;
	disk->dead = false;
	disk->capacity = UINT64_MAX;
}

void lg_sim_disk_power_cut(struct lg_sim_disk *disk, enum lg_power_cut cut)
{
	disk->power_cuts++;
	lg_names_cut(&disk->names, cut, &disk->rng);
	lg_sim_disk_mend(disk);
}

bool lg_sim_disk_durable(const struct lg_sim_disk *disk, const char *path, struct lg_span *bytes)
{
	const struct lg_content *content = lg_names_durable(&disk->names, path);

	*bytes = content == NULL ? (struct lg_span){ 0 } : lg_buf_span(&content->durable);
	return content != NULL;
}

uint64_t lg_sim_disk_count(const struct lg_sim_disk *disk, unsigned calls)
{
	uint64_t count = 0;

	for (unsigned kind = 0; kind < CALL_KINDS; kind++)
		if ((calls >> kind & 1) != 0)
			count += disk->counts[kind];
	return count;
}
