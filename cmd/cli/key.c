#include "cli/key.h"

#include "base/text.h"
#include "cli/output.h"

#define MAX_TRIES 3

static struct lg_secret_text *read_or_ask(const char *passphrase_path, const char *question,
					  const char *key_path, const char *option)
{
	struct lg_secret_text *passphrase;
	struct lg_buf prompt = { 0 };
	struct lg_error error;

	lg_put_format(&prompt, "%s for ", question);
	lg_put_escaped(&prompt, lg_span_text(key_path));
	lg_put_text(&prompt, ": ");
	passphrase = passphrase_path != NULL ? lg_passphrase_read(passphrase_path, &error)
					     : lg_passphrase_ask(lg_buf_text(&prompt), &error);
	lg_buf_free(&prompt);
	if (passphrase != NULL)
		return passphrase;
	if (passphrase_path == NULL && error.code == LG_EMISSING)
		cli_die(LG_ECONFIG, "%s: needs a passphrase, and %s; give --%s", key_path,
			error.text, option);
	cli_exit(&error);
}

static bool try_passphrase(struct lg_key_file *file, const char *passphrase_path,
			   struct lg_error *error)
{
	struct lg_secret_text *passphrase =
		read_or_ask(passphrase_path, "Passphrase", file->path, "passphrase-file");
	bool unlocked = lg_key_file_unlock(file, passphrase->text, error);

	lg_secret_free(passphrase);
	return unlocked;
}

struct lg_key_file *cli_unlock_key(const char *path, const struct lg_key_kind *kind,
				   const char *passphrase_path)
{
	struct lg_error error;
	struct lg_key_file *file = lg_key_file_load(path, kind, &error);

	if (file == NULL)
		cli_exit(&error);
	for (int tries = 1; file->is_encrypted && !try_passphrase(file, passphrase_path, &error);
	     tries++) {
		if (passphrase_path != NULL || tries == MAX_TRIES)
			cli_exit(&error);
		cli_say("%s", error.text);
	}
	return file;
}

struct lg_signer *cli_read_signer(const char *path, const char *passphrase_path)
{
	struct lg_key_file *file = cli_unlock_key(path, &lg_ed25519_key, passphrase_path);
	struct lg_signer *signer = LG_SECRET_NEW(struct lg_signer);

	lg_signer_from_seed(signer, file->secret);
	lg_secret_free(file);
	return signer;
}

bool cli_encrypt_key(struct lg_key_file *file, const char *passphrase_path, const char *option,
		     uint32_t mib, struct lg_error *error)
{
	struct lg_secret_text *passphrase =
		read_or_ask(passphrase_path, "New passphrase", file->path, option);
	struct lg_secret_text *again = NULL;
	bool encrypted;

	if (passphrase_path == NULL)
		again = read_or_ask(NULL, "The same again", file->path, option);
	if (again != NULL && !lg_span_equal(passphrase->text, again->text))
		encrypted = lg_fail(error, LG_ECONFIG,
				    "the two passphrases differ; nothing is changed");
	else
		encrypted = lg_key_file_encrypt(file, passphrase->text, mib, error);
	lg_secret_free(again);
	lg_secret_free(passphrase);
	return encrypted;
}
