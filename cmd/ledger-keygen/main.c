/* ledger-keygen: makes, encrypts or reads a key file, and prints its public key. */
#include <sys/stat.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/key.h"

static bool shows, encrypts, decrypts;
static const char *passphrase_path, *new_passphrase_path;
static uint64_t mib = LG_KEY_DEFAULT_MIB;

static const struct cli_option options[] = {
	{ "show", &cli_flag, &shows, .help = "print the public key of an existing FILE" },
	{ "encrypt", &cli_flag, &encrypts,
	  .help = "make or convert FILE under a passphrase, or change its passphrase" },
	{ "decrypt", &cli_flag, &decrypts, .help = "take the passphrase off FILE" },
	{ "passphrase-file", &cli_file, &passphrase_path,
	  .help = "the passphrase, in place of asking" },
	{ "new-passphrase-file", &cli_file, &new_passphrase_path,
	  .help = "the one to change it to" },
	{ "memory", &cli_u64, &mib, .placeholder = "MIB", .min = LG_KEY_MIN_MIB,
	  .max = LG_KEY_MAX_MIB, .help = "what each try of the passphrase takes (256)" },
	{ 0 },
};

static bool set_passphrase(struct lg_key_file *file, struct lg_error *error)
{
	if (file->is_encrypted || new_passphrase_path != NULL)
		return cli_encrypt_key(file, new_passphrase_path, "new-passphrase-file",
				       (uint32_t)mib, error);
	return cli_encrypt_key(file, passphrase_path, "passphrase-file", (uint32_t)mib, error);
}

static bool store(struct lg_key_file *file, bool replaces, struct lg_error *error)
{
	bool was_plain = replaces && !file->is_encrypted;

	if (decrypts)
		file->is_encrypted = false;
	if ((encrypts && !set_passphrase(file, error)) || !lg_key_file_store(file, replaces, error))
		return false;
	if (encrypts && was_plain)
		cli_say("encrypted %s; backups and the disk's free blocks may still hold it plain",
			file->path);
	return true;
}

static void check_usage(const char *path)
{
	if (shows + encrypts + decrypts > 1)
		cli_usage_error("give one of --show, --encrypt and --decrypt");
	/* The user who forgot --encrypt would otherwise believe a plain key to be safe. */
	if (!encrypts && (new_passphrase_path != NULL || cli_given("memory") ||
			  (passphrase_path != NULL && !shows && !decrypts)))
		cli_usage_error("a passphrase is set only with --encrypt");
	if (!shows && strcmp(path, "-") == 0)
		cli_usage_error("a key is written to a file, and never to a pipe");
}

static int run(struct cli_words operands)
{
	const char *path = operands.items[0];
	struct lg_key_file *file;
	struct lg_error error;
	struct stat status;
	bool exists = stat(path, &status) == 0;
	bool replaces = decrypts || (encrypts && exists);

	check_usage(path);
	if (replaces && exists && !S_ISREG(status.st_mode))
		cli_usage_error("%s: only a regular file can be replaced", path);
	if (shows)
		file = lg_key_file_load(path, &lg_ed25519_key, &error);
	else if (replaces)
		file = cli_unlock_key(path, &lg_ed25519_key, passphrase_path);
	else
		file = lg_key_file_new(path, &lg_ed25519_key);

	bool done = file != NULL && (shows || store(file, replaces, &error));

	if (done)
		cli_print(
			"%s\n",
			lg_hex((struct lg_span){ file->public_key, file->kind->public_size }).text);
	lg_secret_free(file);
	return done ? CLI_DONE : cli_fail(&error);
}

static const struct cli_command program = {
	.name = "ledger-keygen",
	.summary = "Makes a key file for an account or a validator, and prints its public key.",
	.example = "ledger-keygen alice.key\n"
		   "ledger-keygen --encrypt alice.key\n"
		   "ledger-keygen --show alice.key",
	.operands = "FILE",
	.min_operands = 1,
	.max_operands = 1,
	.groups = CLI_GROUPS(options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
