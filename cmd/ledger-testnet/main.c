/*
 * ledger-testnet: writes the files of a network on this machine, unless they exist, and runs a
 * ledger-node for each validator until a signal. Each logs to node.log and is named in node.pid.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/node_config.h"
#include "cli/sporks.h"
#include "client/http.h"
#include "conf/file.h"
#include "conf/genesis_file.h"
#include "conf/key_file.h"
#include "conf/policy_file.h"
#include "conf/tree.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/signals.h"
#include "spork/policy.h"
#include "store/spork_file.h"

#define FUNDS (1000000 * LG_COIN)
#define BOARD_SIZE 3
#define GRACE_MS 1000
#define HOST "127.0.0.1"
#define HTTP_PORT_OFFSET 100
#define MAX_NODES HTTP_PORT_OFFSET

struct network {
	const char *dir;
	uint64_t validators;
	uint16_t base_port;
	int64_t time, round_ms; /* of the genesis */
	uint64_t tx_rate;	/* 0 if it was not given */
	const char *snapshot;	/* its full path, or NULL */
	bool no_extensions, has_board;
	struct lg_board_keys board;
	struct lg_buf sporks; /* the frames with which each node starts */
};

static struct network network = { "net", .validators = 4, .base_port = 53001, .round_ms = 60000 };
static bool init_only;

static const char *network_path(const char *name)
{
	return cli_keep(lg_format("%s/%s", network.dir, name));
}

/* DIR/nodeNUMBER/NAME, counting from 1. It lasts until the program ends. */
static const char *node_path(size_t number, const char *name)
{
	return cli_keep(lg_format("%s/node%zu/%s", network.dir, number, name));
}

static bool sign_first_version(enum lg_spork_type type, const struct lg_policy *policy,
			       const struct lg_p521_signer signers[2], struct lg_error *error)
{
	struct lg_buf data = { 0 };
	struct lg_spork_plan plan = { type, .data = &data, .time = lg_clock_now().wall_ms };
	struct lg_spork *proposal = lg_put_policy_data(&data, type, policy, error)
					    ? lg_spork_propose(&plan, &signers[0], error)
					    : NULL;
	struct lg_spork *spork =
		proposal != NULL ? lg_spork_cosign(proposal, &signers[1], error) : NULL;
	bool is_signed = spork != NULL;

	if (is_signed)
		lg_put_span(&network.sporks, lg_blob_span(spork->frame));
	lg_spork_release(spork);
	lg_spork_release(proposal);
	lg_buf_free(&data);
	return is_signed;
}

static bool create_board(const struct lg_policy *policy, struct lg_error *error)
{
	struct lg_key_file *files[BOARD_SIZE];
	struct lg_p521_signer signers[BOARD_SIZE];
	bool created = true;

	for (size_t i = 0; i < BOARD_SIZE; i++) {
		files[i] = cli_new_board_key(
			cli_keep(lg_format("%s/board%zu.key", network.dir, i + 1)));
		signers[i] = cli_board_signer(files[i]);
		lg_board_keys_add(&network.board, &signers[i].key);
		created = created && lg_key_file_store(files[i], false, error);
	}
	for (size_t i = 0; created && i < LG_POLICY_SPORKS; i++)
		created = sign_first_version(lg_policy_sporks[i], policy, signers, error);
	for (size_t i = 0; i < BOARD_SIZE; i++)
		lg_secret_free(files[i]);
	return created;
}

static bool create_accounts(int64_t legacy_supply, struct lg_error *error)
{
	static const char *const key_files[] = { "alice.key", "bob.key" };
	struct lg_mint_grant grants[LG_COUNT(key_files)];
	int64_t minted = (int64_t)LG_COUNT(grants) * FUNDS;
	struct lg_policy policy = { .maximum_supply =
					    LG_MIN(legacy_supply, INT64_MAX - minted) + minted,
				    .grants = grants,
				    .grant_count = LG_COUNT(grants) };
	struct lg_key key;

	for (size_t i = 0; i < LG_COUNT(grants); i++) {
		if (!lg_key_file_create(network_path(key_files[i]), &key, error))
			return false;
		grants[i] = (struct lg_mint_grant){ lg_account_address(&key), .amount = FUNDS };
	}
	return lg_policy_file_create(network_path("policy.json"), &policy, error) &&
	       (!network.has_board || create_board(&policy, error));
}

static json_t *config_of(size_t number)
{
	int port = network.base_port + (int)number - 1;
	json_t *peers = json_array();

	for (int other = network.base_port; other < network.base_port + (int)network.validators;
	     other++)
		if (other != port)
			json_array_append_new(peers, json_sprintf(HOST ":%d", other));

	json_t *config = cli_node_config((uint16_t)port, peers, network.snapshot, &network.board);

	json_object_update_new(config, json_pack("{ss ss si si}", "nethost", HOST, "resthost", HOST,
						 "restport", port + HTTP_PORT_OFFSET,
						 "grace-millis", GRACE_MS));
	if (network.no_extensions) {
		json_object_del(config, "tx-rate");
		json_object_del(config, "max-queued-per-peer");
		json_object_set_new(config, "no-extensions", json_true());
	}
	if (network.tx_rate > 0)
		json_object_set_new(config, "tx-rate", json_integer((json_int_t)network.tx_rate));
	return config;
}

static bool take_snapshot(struct lg_genesis *genesis, struct lg_error *error)
{
	genesis->snapshot_hash = cli_snapshot()->hash;
	genesis->snapshot_total = cli_snapshot()->total;
	network.snapshot = realpath(cli_shared.snapshot, NULL);
	if (network.snapshot == NULL)
		return lg_fail_to_open(error, cli_shared.snapshot);
	return lg_utf8_valid(lg_span_text(network.snapshot)) ||
	       lg_fail(error, LG_ECONFIG,
		       "%s: a config cannot hold a path that is not UTF-8; move the snapshot",
		       network.snapshot);
}

static bool create_nodes(struct lg_genesis *genesis, struct lg_error *error)
{
	struct lg_disk *disk = lg_os_disk();

	for (size_t number = 1; number <= network.validators; number++)
		if (!disk->make_directory(disk, node_path(number, ""), error) ||
		    (network.has_board && !lg_file_create(node_path(number, LG_SPORK_FILE), 0644,
							  lg_buf_span(&network.sporks), error)) ||
		    !lg_key_file_create(node_path(number, "validator.key"),
					&genesis->validators[number - 1], error) ||
		    !lg_json_file_create(node_path(number, "node.json"), config_of(number), error))
			return false;
	return true;
}

/* The genesis is written last, so that it marks a whole network. No file is replaced. */
static bool create_files(struct lg_error *error)
{
	struct lg_genesis genesis = { .time = network.time,
				      .round_ms = network.round_ms,
				      .validator_count = network.validators };

	return (cli_shared.snapshot == NULL || take_snapshot(&genesis, error)) &&
	       lg_os_disk()->make_directory(lg_os_disk(), network.dir, error) &&
	       create_accounts(genesis.snapshot_total, error) && create_nodes(&genesis, error) &&
	       lg_genesis_file_create(network_path("genesis.json"), &genesis, error);
}

/* Sets `validators` and `base_port` from a network that was made earlier. */
static bool read_files(struct lg_error *error)
{
	const char *path = node_path(1, "node.json");
	struct lg_genesis genesis;
	int64_t port = 0;

	if (!lg_genesis_file_read(network_path("genesis.json"), &genesis, error))
		return false;
	if (genesis.validator_count > MAX_NODES)
		return lg_fail(error, LG_ECONFIG,
			       "%s has %zu validators, and at most %d are run on one machine",
			       network_path("genesis.json"), genesis.validator_count, MAX_NODES);

	json_t *config = lg_json_file_read(path, LG_MIB, LG_TREE_SMALL, error);
	bool read =
		config != NULL && (lg_member_int(config, "netport", 1, UINT16_MAX, &port, error) ||
				   lg_fail_in(error, "%s", path));

	json_decref(config);
	network.validators = genesis.validator_count;
	network.base_port = (uint16_t)port;
	return read;
}

#define READY_POLL_MS 50
#define WATCH_POLL_MS 500
#define LOG_TAIL_SIZE 512

static pid_t pids[MAX_NODES + 1]; /* by number; 0 for one that is not running */
static bool pids_are_written;

/* The ledger-node beside this program, so that two releases do not mix. */
static const char *node_program(void)
{
	char *self = realpath("/proc/self/exe", NULL);

	return self != NULL ? cli_keep(lg_path_beside(cli_keep(self), "ledger-node"))
			    : "ledger-node";
}

/* Until its exec a child inherits our signal handler, which would swallow a SIGTERM. */
static pid_t fork_without_handler(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);

	pid_t child = fork();

	if (child == 0) {
		signal(SIGTERM, SIG_DFL);
		signal(SIGINT, SIG_DFL);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return child;
}

/* The node gets SIGTERM when this process ends, however that happens. */
static _Noreturn void become_node(const char *config, int log, pid_t parent)
{
	const char *program = node_program();

	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent)
		execlp(program, "ledger-node", "--config", config, NULL);
	cli_say("cannot run %s: %s", program, strerror(errno));
	_exit(CLI_USAGE);
}

static bool start_node(size_t number, struct lg_error *error)
{
	const char *log_path = node_path(number, "node.log");
	int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	pid_t parent = getpid();

	if (log < 0)
		return lg_fail_to_open(error, log_path);

	pid_t child = fork_without_handler();

	if (child == 0)
		become_node(node_path(number, "node.json"), log, parent);
	close(log);
	pids[number] = LG_MAX(child, 0);
	return child > 0 ||
	       lg_fail(error, LG_EIO, "cannot start node %zu: %s", number, strerror(errno));
}

static bool has_ended(size_t number)
{
	if (pids[number] != 0 && waitpid(pids[number], NULL, WNOHANG) > 0)
		pids[number] = 0;
	return pids[number] == 0;
}

static bool fail_with_last_log_line(size_t number, struct lg_error *error)
{
	int log = open(node_path(number, "node.log"), O_RDONLY | O_CLOEXEC);
	char tail[LOG_TAIL_SIZE + 1] = "";
	off_t size = lseek(log, 0, SEEK_END);
	ssize_t len = pread(log, tail, LOG_TAIL_SIZE, LG_MAX(size - LOG_TAIL_SIZE, 0));

	close(log);
	if (len > 0)
		tail[len - 1] = '\0';

	const char *newline = strrchr(tail, '\n');

	return lg_fail(error, LG_ECONFIG, "node %zu has ended: %s", number,
		       newline != NULL ? newline + 1 : tail);
}

/* False if a signal has come. */
static bool pause_for(int ms)
{
	struct pollfd signalled = { .fd = lg_signals_catch(), .events = POLLIN };

	poll(&signalled, 1, ms);
	return lg_signals_caught() == 0;
}

static bool is_ready(struct lg_http *http)
{
	static const struct lg_http_request request = { .method = "GET", .path = "/health" };
	struct lg_http_answer answer = { 0 };
	struct lg_error not_yet;
	const char *role = "";
	json_int_t height = 0;
	bool answered = lg_http_call(http, &request, &answer, &not_yet);
	json_t *health =
		answered ? lg_tree_parse(lg_buf_span(&answer.body), LG_TREE_SMALL, &not_yet) : NULL;
	bool ready = json_unpack(health, "{ss sI}", "role", &role, "height", &height) == 0 &&
		     height > 0 &&
		     (strcmp(role, "voting") == 0 || strcmp(role, "no-validator") == 0);

	json_decref(health);
	lg_buf_free(&answer.body);
	return ready;
}

static bool all_run(struct lg_error *error)
{
	for (size_t number = 1; number <= network.validators; number++)
		if (has_ended(number))
			return fail_with_last_log_line(number, error);
	return true;
}

static bool write_pid(size_t number, struct lg_error *error)
{
	const char *path = node_path(number, "node.pid");

	unlink(path);
	return lg_file_create(path, 0644, lg_span_text(cli_phrase("%d\n", pids[number]).text),
			      error);
}

static bool wait_for_node(size_t number, struct lg_error *error)
{
	char *url =
		lg_rest_url(HOST, (uint16_t)(network.base_port + HTTP_PORT_OFFSET + number - 1));
	struct lg_http_options options = { .data = node_path(number, "."),
					   .fallback_url = cli_keep(url) };
	struct lg_http *http = lg_http_new(&options);
	bool goes_on;

	do
		goes_on =
			(pause_for(READY_POLL_MS) || lg_fail(error, LG_ESTOPPED, "interrupted")) &&
			all_run(error);
	while (goes_on && !is_ready(http));
	lg_http_free(http);
	return goes_on;
}

/* Returns once all have blocks and vote. Fails if one ends first, or on a signal. */
static bool start_nodes(struct lg_error *error)
{
	for (size_t number = 1; number <= network.validators; number++)
		if (!start_node(number, error))
			return false;
	for (size_t number = 1; number <= network.validators; number++)
		if (!wait_for_node(number, error))
			return false;
	/* The answers may have come from another run's nodes, whose locks will end ours. */
	if (!all_run(error))
		return false;
	for (size_t number = 1; number <= network.validators; number++)
		if (!write_pid(number, error))
			return false;
	pids_are_written = true;
	return true;
}

/* Reports the nodes that end, until a signal comes. False if none is left. */
static bool watch_nodes(void)
{
	size_t running = network.validators;

	while (running > 0 && pause_for(WATCH_POLL_MS)) {
		for (size_t number = 1; number <= network.validators; number++) {
			if (pids[number] == 0 || !has_ended(number))
				continue;
			running--;
			unlink(node_path(number, "node.pid"));
			cli_say("node %zu has ended; to start it again: ledger-node --config %s",
				number, node_path(number, "node.json"));
		}
	}
	return running > 0;
}

static void stop_nodes(void)
{
	for (size_t number = 1; number <= network.validators; number++)
		if (pids[number] != 0)
			kill(pids[number], SIGTERM);
	for (size_t number = 1; number <= network.validators; number++) {
		while (pids[number] != 0 && waitpid(pids[number], NULL, 0) < 0 && errno == EINTR)
			continue;
		if (pids_are_written)
			unlink(node_path(number, "node.pid"));
	}
}

static const struct cli_option options[] = {
	{ "dir", &cli_dir, &network.dir, .help = "where the network lies, or is to be made (net)" },
	{ "init-only", &cli_flag, &init_only, .help = "write the files, and start nothing" },
	{ 0 },
};

static const struct cli_option shaping_options[] = {
	{ "validators", &cli_u64, &network.validators, .min = 1, .max = MAX_NODES,
	  .help = "how many (4)" },
	{ "base-port", &cli_port, &network.base_port, .min = 1,
	  .help = "the first node's UDP port; its HTTP port is 100 more (53001)" },
	{ "tx-rate", &cli_u64, &network.tx_rate, .min = 1, .max = LG_DRIVER_OPTION_MAX,
	  .help = "transactions a second that the network may make (20000)" },
	{ "no-extensions", &cli_flag, &network.no_extensions,
	  .help = "have the nodes keep to upstream's protocol" },
	{ "sporks", &cli_flag, &network.has_board,
	  .help = "take policy from the sporks of a board: board1.key, board2.key, board3.key" },
	{ "time", &cli_time, &network.time, .help = "the start of the chain (now)" },
	{ "round-millis", &cli_i64, &network.round_ms, .min = LG_ROUND_MIN_MS,
	  .help = "the length of a round of validator elections (60000)" },
	CLI_SHARED_OPTION(snapshot, cli_file, NULL, "legacy balances that can be claimed", 0),
	{ 0 },
};

/* The command that made a network also starts it again, but cannot change it. */
static bool take_existing(struct lg_error *error)
{
	struct network asked = network;

	if (!read_files(error))
		return false;
	if (init_only || (cli_typed("validators") && asked.validators != network.validators) ||
	    (cli_typed("base-port") && asked.base_port != network.base_port))
		return lg_fail(error, LG_EEXISTS,
			       "%s already holds a network, of %" PRIu64 " from port %u; "
			       "remove it, or choose another --dir",
			       network.dir, network.validators, network.base_port);
	cli_say("starting the network in %s again, as its files describe it", network.dir);
	return true;
}

static bool prepare(struct lg_error *error)
{
	if (access(network_path("genesis.json"), F_OK) == 0)
		return take_existing(error);
	if (network.base_port + HTTP_PORT_OFFSET + network.validators - 1 > UINT16_MAX)
		cli_usage_error("--base-port %u leaves no room for the HTTP ports",
				network.base_port);
	if (!cli_given("time"))
		network.time = lg_clock_now().wall_ms;
	return create_files(error);
}

/* The directory as one word of a command that can be pasted. */
static const char *quoted_dir(void)
{
	struct lg_buf word = { 0 };

	for (struct lg_span rest = lg_span_text(network.dir); rest.len > 0;) {
		uint32_t character;
		size_t len = lg_utf8_next(rest, &character);

		if (len == 0 || lg_is_control(character)) {
			len = 1;
			lg_put_format(&word, "$'\\x%02x'", rest.p[0]);
		} else {
			if (strchr(" !\"#$&'()*;<>?[\\]^`{|}~", rest.p[0]) != NULL)
				lg_put_text(&word, "\\");
			lg_put(&word, rest.p, len);
		}
		rest = lg_span_after(rest, len);
	}
	lg_put_u8(&word, 0);
	return cli_keep((char *)word.p);
}

static void print_things_to_try(void)
{
	const char *dir = quoted_dir();
	unsigned port = network.base_port;

	cli_print("ready: %" PRIu64 " validators from 127.0.0.1:%u, and Alice and Bob are funded\n",
		  network.validators, port);
	cli_print("  ledger-probe 127.0.0.1:%u\n", port);
	cli_print("  ledger-ctl --config %s/node1/node.json transfer --key %s/alice.key"
		  " --to \"$(ledger-keygen --show %s/bob.key)\" --amount 1.5\n",
		  dir, dir, dir);
	cli_print("  ledger-fetch --traffic 127.0.0.1:%u | ledger-decode\n", port);
	cli_print("  ledger-fetch 127.0.0.1:%u | ledger-replay --config %s/node1/node.json\n", port,
		  dir);
	cli_flush();
}

static int run(struct cli_words operands)
{
	struct lg_error error;
	int status = CLI_DONE;

	(void)operands;
	if (!prepare(&error))
		return cli_fail(&error);
	if (init_only) {
		for (size_t number = 1; number <= network.validators; number++)
			cli_print("ledger-node --config %s/node%zu/node.json\n", quoted_dir(),
				  number);
		return CLI_DONE;
	}
	lg_signals_catch();
	if (start_nodes(&error)) {
		print_things_to_try();
		status = watch_nodes() ? CLI_DONE : CLI_REFUSED;
	} else if (lg_signals_caught() == 0) {
		status = cli_fail(&error);
	}
	stop_nodes();
	return status;
}

static const struct cli_command program = {
	.name = "ledger-testnet",
	.summary = "Makes a network on this machine, with two funded accounts, and runs it.",
	.details = "It runs until a signal. The same command starts the same network again.",
	.example = "ledger-testnet --validators 4 --dir net --base-port 53001",
	.groups = CLI_GROUPS(options, shaping_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
