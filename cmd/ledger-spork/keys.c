/*
 * The board's keys: making one, and changing the set. A change is JSON until it has its approvals,
 * and is then proposed like any other data.
 */
#include "cli/key.h"
#include "ledger-spork/spork.h"

static struct lg_board_keys added, removed;

/* Prints the stored chain with one more change. */
static void print_chain(const struct lg_board_change *last)
{
	struct lg_span stored = present_data(LG_SPORK_BOARD_KEYS);
	struct lg_spork_list list = lg_spork_list_of(LG_SPORK_BOARD_KEYS, stored);
	struct lg_display display = { LG_DISPLAY_JSON, .json.out = &cli_stdout()->buffer };
	struct lg_buf data = { 0 };

	lg_put_spork_count(&data, LG_SPORK_BOARD_KEYS, list.left + 1);
	lg_put_span(&data, list.reader.rest);
	lg_put_board_change(&data, last);
	describe_difference(LG_SPORK_BOARD_KEYS, lg_buf_span(&data), say_line);
	lg_display_object(&display, NULL);
	lg_spork_data_show(&display, LG_SPORK_BOARD_KEYS, lg_buf_span(&data), LG_SPORK_FOR_TOOLS);
	lg_display_end(&display);
	cli_commit();
	lg_buf_free(&data);
}

static int change_keys(struct cli_words operands)
{
	(void)operands;
	begin();

	const struct lg_board *board = lg_sporks_board(sporks);
	struct lg_board_change change = { (int32_t)board->changes, clock_ms,
					  .link = LG_SPAN_OF(board->link) };
	struct lg_board_keys after = { 0 };

	for (size_t i = 0; i < board->active.count; i++)
		if (!lg_board_keys_have(&removed, lg_p521_key_span(&board->active.keys[i])))
			lg_board_keys_add(&after, &board->active.keys[i]);
	if (after.count + removed.count != board->active.count)
		cli_usage_error("--remove: a key is not on the board");
	for (size_t i = 0; i < added.count; i++)
		if (lg_board_keys_have(&board->active, lg_p521_key_span(&added.keys[i])) ||
		    !lg_board_keys_add(&after, &added.keys[i]))
			cli_usage_error(
				"--add: a key is on the board already, or the board is full");
	if (added.count + removed.count == 0 || after.count < 2)
		cli_usage_error("give --add or --remove, and leave at least two keys");
	for (; change.key_count < after.count; change.key_count++)
		change.keys[change.key_count] = lg_p521_key_span(&after.keys[change.key_count]);
	print_chain(&change);
	cli_say("%zu of the present members must approve it, and each new key",
		board->active.count / 2 + 1);
	return CLI_DONE;
}

static const struct cli_option change_options[] = {
	{ "add", &cli_board_keys, &added, .help = "public keys that join the board" },
	{ "remove", &cli_board_keys, &removed, .help = "public keys that leave it" },
	{ 0 },
};

const struct cli_command change_command = {
	.name = "change-keys",
	.summary = "Drafts a change of the board's keys, as JSON for the members to approve.",
	.example =
		"ledger-spork change-keys --config node.json --add $NEW --remove $OLD >change.json",
	.groups = CLI_GROUPS(change_options, state_options, data_options),
	.run = change_keys,
};

static bool may_approve(const struct lg_board_change *change, struct lg_error *error)
{
	const struct lg_board *board = lg_sporks_board(sporks);
	struct lg_span key = lg_p521_key_span(&signer.key);
	bool has_say = lg_board_keys_have(&board->active, key);

	if (!lg_span_equal(change->link, LG_SPAN_OF(board->link)))
		return lg_fail(error, LG_EINVALID, "the change does not follow the stored keys");
	for (size_t i = 0; i < change->key_count; i++)
		has_say |= lg_span_equal(change->keys[i], key);
	for (size_t i = 0; i < change->approval_count; i++)
		has_say &= !lg_span_equal(change->approvals[i].key, key);
	return (has_say && change->approval_count < LG_BOARD_MAX_APPROVALS) ||
	       lg_fail(error, LG_EINVALID, "%s has approved it already, or has no say in it",
		       cli_shared.key);
}

static int approve(struct cli_words operands)
{
	const char *path = cli_input_paths(operands).items[0];
	struct lg_board_change change = { 0 };
	struct lg_buf signature = { 0 };
	struct lg_error error;

	cli_refuse_secret_input(path);
	begin();

	struct lg_spork_list list = lg_spork_list_of(
		LG_SPORK_BOARD_KEYS, lg_buf_span(read_data(LG_SPORK_BOARD_KEYS, path)));

	while (lg_spork_next_change(&list, &change))
		continue;
	if (!may_approve(&change, &error))
		return cli_fail(&error);

	struct lg_hash digest = lg_board_change_digest(&change);
	struct lg_span key = lg_p521_key_span(&signer.key);
	size_t place = change.approval_count++;

	lg_p521_sign(&signature, &signer, &digest);
	for (; place > 0 && lg_span_compare(change.approvals[place - 1].key, key) > 0; place--)
		change.approvals[place] = change.approvals[place - 1];
	change.approvals[place] = (struct lg_board_approval){ key, lg_buf_span(&signature) };
	print_chain(&change);
	lg_buf_free(&signature);
	return CLI_DONE;
}

const struct cli_command approve_command = {
	.name = "approve",
	.summary = "Adds a member's or a new key's approval to a drafted change of keys.",
	.example =
		"ledger-spork approve --config node.json --key board1.key change.json >more.json",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(key_options, state_options, data_options),
	.run = approve,
};

static bool shows, encrypts;
static uint64_t mib = LG_KEY_DEFAULT_MIB;

static int keygen(struct cli_words operands)
{
	const char *path = operands.items[0];
	struct lg_error error;

	cli_refuse_together("show", "encrypt");
	if (!encrypts && (cli_shared.passphrase != NULL || cli_given("memory")))
		cli_usage_error("a passphrase is set only with --encrypt");
	if (!shows && strcmp(path, "-") == 0)
		cli_usage_error("a key is written to a file, and never to a pipe");

	struct lg_key_file *file = shows ? lg_key_file_load(path, &cli_board_key_kind, &error)
					 : cli_new_board_key(path);
	bool done = file != NULL &&
		    (!encrypts || cli_encrypt_key(file, cli_shared.passphrase, "passphrase-file",
						  (uint32_t)mib, &error)) &&
		    (shows || lg_key_file_store(file, false, &error));

	if (done)
		cli_print("%s\n", cli_board_signer(file).key.text);
	lg_secret_free(file);
	return done ? CLI_DONE : cli_fail(&error);
}

static const struct cli_option keygen_options[] = {
	{ "show", &cli_flag, &shows, .help = "print the public key of an existing FILE" },
	{ "encrypt", &cli_flag, &encrypts, .help = "keep the new key under a passphrase" },
	CLI_PASSPHRASE_OPTION,
	{ "memory", &cli_u64, &mib, .placeholder = "MIB", .min = LG_KEY_MIN_MIB,
	  .max = LG_KEY_MAX_MIB, .help = "what each try of the passphrase takes (256)" },
	{ 0 },
};

const struct cli_command keygen_command = {
	.name = "keygen",
	.summary = "Makes a key file for a member of the board, and prints its public key.",
	.example = "ledger-spork keygen --encrypt board1.key",
	.operands = "FILE",
	.min_operands = 1,
	.max_operands = 1,
	.groups = CLI_GROUPS(keygen_options),
	.run = keygen,
};
