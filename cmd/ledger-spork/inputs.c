/* What the commands start from: the stored sporks, the member's key, and data in a JSON file. */
#include "cli/key.h"
#include "conf/file.h"
#include "ledger-spork/spork.h"
#include "os/clock.h"
#include "os/disk.h"
#include "store/spork_file.h"

#define MAX_JSON_VALUES 100000

struct lg_sporks *sporks;
int64_t clock_ms;
struct lg_p521_signer signer;

static struct lg_board_keys founders;
static struct lg_key_file *key_file;
static const char *stored_path;

const struct cli_option state_options[] = {
	{ "network-keys", &cli_board_keys, &founders, .flags = CLI_CONFIG | CLI_REQUIRED,
	  .help = "the board's founding keys" },
	{ "stored", &cli_file, &stored_path,
	  .help = "the sporks that the network holds, from ledger-ctl sporks --frames" },
	{ "time", &cli_time, &clock_ms, .help = "the time to go by (default: now)" },
	{ 0 },
};

const struct cli_option data_options[] = {
	CLI_DATA_OPTION("in place of --stored: take them from this node's directory", 0),
	{ 0 },
};

const struct cli_option key_options[] = {
	CLI_KEY_OPTION("the member's key file", CLI_REQUIRED),
	{ 0 },
};

static void finish(void)
{
	lg_sporks_free(sporks);
	lg_secret_free(key_file);
}

static bool keep_frame(void *frames, const struct lg_input_item *item, struct lg_error *error)
{
	if (item->frame.type == LG_FRAME_PUBLISH_SPORK)
		lg_put_span(frames, item->bytes);
	return ((struct lg_buf *)frames)->len <= LG_SPORK_FILE_MAX ||
	       lg_fail(error, LG_EINVALID, "it holds more than one version of each spork");
}

void begin(void)
{
	static struct lg_buf frames;
	struct lg_directory data = { .disk = lg_os_disk(), .path = (char *)cli_shared.data };
	struct cli_words path = { &stored_path, .count = 1 };
	struct lg_error error;

	cli_need_board("network-keys", &founders);
	if (!cli_given("time"))
		clock_ms = lg_clock_now().wall_ms;
	sporks = lg_sporks_new(&founders);
	atexit(finish);
	if (stored_path != NULL && !cli_read_frames(path, keep_frame, &frames, &error))
		cli_exit(&error);
	if (stored_path == NULL && data.path != NULL &&
	    !lg_directory_load(&data, LG_SPORK_FILE, LG_SPORK_FILE_MAX, &frames, &error) &&
	    error.code != LG_EMISSING)
		cli_exit(&error);
	if (!lg_sporks_restore_all(sporks, lg_buf_span(&frames), &error)) {
		lg_error_locate(&error, "%s", stored_path != NULL ? stored_path : data.path);
		cli_exit(&error);
	}
	if (cli_shared.key != NULL) {
		key_file =
			cli_unlock_key(cli_shared.key, &cli_board_key_kind, cli_shared.passphrase);
		signer = cli_board_signer(key_file);
	}
}

struct lg_span present_data(enum lg_spork_type type)
{
	static struct lg_buf empty;

	if (lg_sporks_stored(sporks, type) != NULL)
		return lg_sporks_stored(sporks, type)->spork->data;
	empty.len = 0;
	lg_put_spork_empty(&empty, type);
	return lg_buf_span(&empty);
}

const struct lg_buf *read_data(enum lg_spork_type type, const char *path)
{
	static struct lg_buf data;
	struct lg_error error;
	json_t *changes = lg_json_file_read(path, LG_SPORK_MAX_SIZE, MAX_JSON_VALUES, &error);

	if (changes == NULL)
		cli_exit(&error);

	bool is_read = lg_spork_data_merge(&data, type, present_data(type), changes, &error);

	json_decref(changes);
	if (is_read)
		return &data;
	lg_error_locate(&error, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
	error.code = LG_ECONFIG;
	cli_exit(&error);
}
