/*
 * A backup takes only files that it knows. Anything else may be a record of what a key has signed,
 * which must never come back in an old state, or the passphrase of that key.
 */
#include <ftw.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "client/http_terms.h"
#include "conf/file.h"
#include "index/checkpoint.h"
#include "ledger-node/maintenance.h"
#include "ledger-node/options.h"
#include "node/node_key.h"
#include "os/disk.h"
#include "os/signals.h"
#include "store/block_reader.h"
#include "store/evidence.h"
#include "store/spork_file.h"

/* For the files that options name outside the data directory. */
#define OUTSIDE "outside"
#define WALK_DESCRIPTORS 8

/* Small files */

static const char *directory_of(const char *path)
{
	return cli_keep(lg_path_beside(path, "."));
}

static const char *joined(const char *directory, const char *name)
{
	return cli_keep(lg_format("%s/%s", directory, name));
}

/* A node replaces these files whole, or only appends to them. One that is missing is no failure. */
static bool copy_file(const char *from, const char *to, struct lg_error *error)
{
	struct lg_disk *disk = lg_os_disk();
	struct lg_directory source = { disk, .path = (char *)directory_of(from) };
	struct lg_buf content = { 0 };
	struct stat status;

	if (!lg_directory_load(&source, basename(from), UINT64_MAX, &content, error)) {
		lg_buf_free(&content);
		return error->code == LG_EMISSING;
	}
	bool copied =
		(stat(from, &status) == 0 || lg_fail_to_open(error, from)) &&
		disk->make_directory(disk, directory_of(to), error) &&
		lg_file_create(to, status.st_mode & ACCESSPERMS, lg_buf_span(&content), error);

	if (content.len > 0)
		sodium_memzero(content.p, content.len);
	lg_buf_free(&content);
	return copied;
}

static bool copy_files(const char *from, const char *to, const char *const *names,
		       struct lg_error *error)
{
	for (; *names != NULL; names++)
		if (!copy_file(joined(from, *names), joined(to, *names), error))
			return false;
	return true;
}

static bool is_data_directory(const char *path)
{
	struct stat data, other;

	return stat(cli_shared.data, &data) == 0 && stat(path, &other) == 0 &&
	       data.st_dev == other.st_dev && data.st_ino == other.st_ino;
}

/* The end of `path` that leads down from the data directory, or NULL if it lies outside. */
static const char *within_data(const char *path)
{
	for (const char *rest = basename(path); strncmp(rest, "../", 3) != 0; rest--) {
		if ((rest == path || rest[-1] == '/') &&
		    is_data_directory(cli_keep(lg_format("%.*s.", (int)(rest - path), path))))
			return rest;
		if (rest == path)
			break;
	}
	return NULL;
}

static bool copy_named(const char *option, const char *path, const char *draft,
		       struct lg_error *error)
{
	struct stat status;

	if (path == NULL)
		return true;
	if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
		cli_warn("--%s %s is no file, and is left out", option, path);
		return true;
	}
	if (access(path, R_OK) != 0)
		return lg_refuse_dangling_link(path, error) && lg_fail_to_open(error, path);

	const char *name = within_data(path);

	if (name == NULL) {
		name = joined(OUTSIDE, basename(path));
		if (access(joined(draft, name), F_OK) == 0)
			name = cli_keep(lg_format("%s.%s", name, option));
		cli_say("%s lies outside the data directory; its copy is %s", path, name);
	}
	return access(joined(draft, name), F_OK) == 0 ||
	       copy_file(path, joined(draft, name), error);
}

static bool copy_settings(const char *draft, struct lg_error *error)
{
	static const char *const own[] = { LG_NODE_KEY_FILE, LG_REST_CERTIFICATE_FILE,
					   LG_REST_KEY_FILE, LG_REST_READ_TOKEN_FILE,
					   LG_SPORK_FILE,    NULL };

	return copy_files(cli_shared.data, draft, own, error) &&
	       copy_named("config", cli_config_path(), draft, error) &&
	       copy_named("genesis", cli_shared.genesis, draft, error) &&
	       copy_named("snapshot", cli_shared.snapshot, draft, error) &&
	       copy_named("policy", cli_shared.policy, draft, error) &&
	       copy_named("key", cli_shared.key, draft, error) &&
	       copy_named("restcert", settings.api.certificate, draft, error) &&
	       copy_named("restkey", settings.api.key, draft, error);
}

/* The chain */

/* Record by record, so that the copy has no damage and does not end in an unfinished write. */
static bool copy_blocks(struct lg_block_reader *reader, struct lg_block_log *copy,
			struct lg_hash *tip_hash, struct lg_error *error)
{
	enum lg_block_reader_step step;
	struct lg_block block;

	lg_block_log_begin_group(copy);
	while ((step = lg_block_reader_next(reader, &block, error)) == LG_READER_BLOCK) {
		if (lg_signals_caught() != 0)
			return lg_fail(error, LG_EIO, "interrupted; no backup was made");
		if (!lg_block_log_append(copy, block.bytes, error))
			return false;
		*tip_hash = block.hash;
		cli_progress("blocks", (uint64_t)block.header.height, 0);
	}
	return step == LG_READER_END && lg_block_log_end_group(copy, error);
}

/* Of the index only the checkpoint is kept. It is read first, so that the blocks reach it. */
static bool copy_chain(const char *draft, struct lg_status *tip, struct lg_error *error)
{
	static const char *const records[] = { LG_EVIDENCE_FILE, LG_RIVALS_FILE, LG_HALT_FILE,
					       NULL };
	struct lg_directory from = lg_directory_of(lg_os_disk(), cli_shared.data, &tip->chain_id);
	struct lg_directory to = lg_directory_of(lg_os_disk(), draft, &tip->chain_id);
	struct lg_buf state = { 0 };
	int64_t state_height = lg_checkpoint_find(&from, INT64_MAX, &state);
	struct lg_block_reader *reader = lg_block_reader_open(&from, error);
	struct lg_block_log *copy = NULL;

	if (reader != NULL && lg_directory_lock(&to, error))
		copy = lg_block_log_open(&to, NULL, NULL, error);
	bool copied = copy != NULL && copy_blocks(reader, copy, &tip->tip_hash, error) &&
		      copy_files(from.path, to.path, records, error);

	tip->height = copied ? lg_block_log_height(copy) : 0;
	if (state_height > 0 && state_height <= tip->height)
		copied = lg_checkpoint_save(&to, state_height, lg_buf_span(&state), error) &&
			 to.disk->sync_directory(to.disk, to.path, error);
	else if (tip->height > 0)
		cli_say("found no checkpoint, so a start from this backup replays every block");
	lg_block_log_close(copy);
	lg_block_reader_close(reader);
	lg_buf_free(&state);
	lg_directory_free(&to);
	lg_directory_free(&from);
	return copied;
}

/* The whole */

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

/* It is made under another name, so that whatever bears `path` is whole. */
static bool make_backup(const char *path, struct lg_status *tip, struct lg_error *error)
{
	struct lg_disk *disk = lg_os_disk();
	struct stat status;

	if (lstat(path, &status) == 0)
		return lg_fail(error, LG_EEXISTS,
			       "%s: already exists, and is never replaced; choose another name",
			       path);

	char *draft = lg_format("%s.unfinished-XXXXXX", path);
	bool begun = mkdtemp(draft) != NULL || lg_fail_to_open(error, directory_of(path));
	bool made = begun && copy_settings(draft, error) && copy_chain(draft, tip, error) &&
		    disk->rename(disk, draft, path, error);

	if (begun && !made)
		nftw(draft, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
	free(draft);
	return made && lg_disk_sync_name(disk, path, error);
}

int back_up(const char *destination)
{
	struct lg_status tip = { *cli_chain_id(), .tip_hash = *cli_chain_id() };
	int len = (int)strlen(destination);
	struct lg_error error;

	while (len > 1 && destination[len - 1] == '/')
		len--;
	lg_signals_catch();
	if (!make_backup(cli_keep(lg_format("%.*s", len, destination)), &tip, &error))
		return cli_fail(&error);
	cli_progress_end();
	cli_print("backed up to height %" PRId64 ", tip %s\n", tip.height, LG_HEX(tip.tip_hash));
	return CLI_DONE;
}
