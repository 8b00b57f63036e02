/*
 * A plain key file is the secret in hex. An encrypted one is a line of words:
 *
 *	ledgerkit-encrypted-key 1 KIND PUBLIC PASSES MIB SALT NONCE SEALED CHECKSUM
 *
 * The box authenticates the words before it. The checksum needs no passphrase, so it tells a
 * damaged file from a wrong passphrase, and keeps a damaged public key from being shown.
 */
#include "conf/key_file.h"

#include <ctype.h>
#include <sodium.h>
#include <sys/stat.h>

#include "base/text.h"
#include "conf/file.h"

#define LABEL "ledgerkit-encrypted-key"
#define VERSION 1
#define PASSES 3
#define MAX_PASSES 16
#define TAG_SIZE crypto_aead_xchacha20poly1305_ietf_ABYTES

struct checksum {
	uint8_t bytes[crypto_generichash_BYTES_MIN];
};

static bool ed25519_public_of(const uint8_t *secret, uint8_t *public_key)
{
	struct lg_signer signer;

	lg_signer_from_seed(&signer, secret);
	memcpy(public_key, &signer.key, sizeof signer.key);
	sodium_memzero(&signer, sizeof signer);
	return true;
}

const struct lg_key_kind lg_ed25519_key = { "ed25519", 32, sizeof(struct lg_key), 128,
					    ed25519_public_of };

/* The words of an encrypted file */

static void put_hex_word(struct lg_buf *line, const uint8_t *bytes, size_t len)
{
	lg_put_u8(line, ' ');
	lg_put_hex(line, (struct lg_span){ bytes, len });
}

static struct lg_buf words_before_box(const struct lg_key_file *file)
{
	struct lg_buf line = { 0 };

	lg_put_format(&line, LABEL " %d %s", VERSION, file->kind->name);
	put_hex_word(&line, file->public_key, file->kind->public_size);
	lg_put_format(&line, " %" PRIu32 " %" PRIu32, file->box.passes, file->box.mib);
	put_hex_word(&line, file->box.salt, sizeof file->box.salt);
	put_hex_word(&line, file->box.nonce, sizeof file->box.nonce);
	return line;
}

static struct lg_buf encrypted_line(const struct lg_key_file *file, struct checksum *checksum)
{
	struct lg_buf line = words_before_box(file);

	put_hex_word(&line, file->box.sealed, file->kind->secret_size + TAG_SIZE);
	crypto_generichash(checksum->bytes, sizeof *checksum, line.p, line.len, NULL, 0);
	put_hex_word(&line, checksum->bytes, sizeof *checksum);
	lg_put_u8(&line, '\n');
	return line;
}

static struct lg_span take_word(struct lg_span *text)
{
	struct lg_span word = { text->p, 0 };

	while (word.len < text->len && !isspace(word.p[word.len]))
		word.len++;
	*text = lg_span_after(*text, word.len);
	while (text->len > 0 && isspace(text->p[0]))
		*text = lg_span_after(*text, 1);
	return word;
}

static bool take_number(struct lg_span *text, uint32_t *number)
{
	struct lg_span word = take_word(text);

	*number = 0;
	for (size_t i = 0; i < word.len; i++)
		if (!isdigit(word.p[i]) || __builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, word.p[i] - '0', number))
			return false;
	return word.len > 0;
}

/* `text` begins after the label. */
static bool parse_encrypted(struct lg_key_file *file, struct lg_span text, struct lg_error *error)
{
	const struct lg_key_kind *kind = file->kind;
	struct lg_key_box *box = &file->box;
	struct checksum stated, actual;
	uint32_t version;

	if (!take_number(&text, &version) || version != VERSION)
		return lg_fail(error, LG_ECONFIG, "is damaged, or was written by a later release");
	if (!lg_span_equal(take_word(&text), lg_span_text(kind->name)))
		return lg_fail(error, LG_ECONFIG,
			       "is damaged, or holds another kind of key than %s", kind->name);

	bool is_whole = lg_hex_parse(take_word(&text), file->public_key, kind->public_size) &&
			take_number(&text, &box->passes) && take_number(&text, &box->mib) &&
			lg_hex_parse(take_word(&text), box->salt, sizeof box->salt) &&
			lg_hex_parse(take_word(&text), box->nonce, sizeof box->nonce) &&
			lg_hex_parse(take_word(&text), box->sealed, kind->secret_size + TAG_SIZE) &&
			lg_hex_parse(take_word(&text), &stated, sizeof stated) && text.len == 0;
	struct lg_buf line = encrypted_line(file, &actual);

	lg_buf_free(&line);
	if (!is_whole || memcmp(&stated, &actual, sizeof actual) != 0)
		return lg_fail(error, LG_ECONFIG, "is damaged; restore it from a backup");
	if (box->passes == 0 || box->passes > MAX_PASSES || box->mib < LG_KEY_MIN_MIB ||
	    box->mib > LG_KEY_MAX_MIB)
		return lg_fail(error, LG_ECONFIG,
			       "asks for %" PRIu32 " passes over %" PRIu32
			       " MiB; the limits are 1 to %d passes and %d to %d MiB",
			       box->passes, box->mib, MAX_PASSES, LG_KEY_MIN_MIB, LG_KEY_MAX_MIB);
	return true;
}

static bool parse_plain(struct lg_key_file *file, const struct lg_secret_text *content,
			struct lg_error *error)
{
	const struct lg_key_kind *kind = file->kind;

	if (content->size <= kind->max_plain_size &&
	    lg_hex_parse(content->text, file->secret, kind->secret_size) &&
	    kind->public_of(file->secret, file->public_key))
		return true;
	return lg_fail(error, LG_ECONFIG,
		       "a key file holds just %zu hex digits, as ASCII text of at most %zu bytes, "
		       "or an encrypted key; ledger-keygen makes one",
		       2 * kind->secret_size, kind->max_plain_size);
}

static struct lg_key_file *empty_file(const char *path, const struct lg_key_kind *kind)
{
	struct lg_key_file *file = LG_SECRET_NEW(struct lg_key_file);

	file->kind = kind;
	file->path = path;
	return file;
}

struct lg_key_file *lg_key_file_new(const char *path, const struct lg_key_kind *kind)
{
	struct lg_key_file *file = empty_file(path, kind);

	do
		randombytes_buf(file->secret, kind->secret_size);
	while (!kind->public_of(file->secret, file->public_key));
	return file;
}

struct lg_key_file *lg_key_file_load(const char *path, const struct lg_key_kind *kind,
				     struct lg_error *error)
{
	struct lg_secret_text *content = lg_secret_read(path, error);

	if (content == NULL)
		return NULL;

	struct lg_key_file *file = empty_file(path, kind);
	struct lg_span rest = content->text;

	file->is_encrypted = lg_span_equal(take_word(&rest), lg_span_text(LABEL));

	bool parsed = file->is_encrypted ? parse_encrypted(file, rest, error)
					 : parse_plain(file, content, error);

	lg_secret_free(content);
	if (parsed)
		return file;
	lg_error_locate(error, "%s", path);
	lg_secret_free(file);
	return NULL;
}

/* The box */

/* The key of the box, for lg_secret_free; or NULL. */
static uint8_t *derive_key(const struct lg_key_file *file, struct lg_span passphrase,
			   struct lg_error *error)
{
	const struct lg_key_box *box = &file->box;
	size_t size = crypto_aead_xchacha20poly1305_ietf_KEYBYTES;
	uint8_t *key = lg_secret_alloc(size);

	if (crypto_pwhash(key, size, (const char *)passphrase.p, passphrase.len, box->salt,
			  box->passes, box->mib * LG_MIB, crypto_pwhash_ALG_ARGON2ID13) == 0)
		return key;
	lg_error_set(error, LG_ECONFIG,
		     "%s: its passphrase needs %" PRIu32 " MiB of memory, which the system refuses",
		     file->path, box->mib);
	lg_secret_free(key);
	return NULL;
}

static bool is_ascii(struct lg_span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isascii(text.p[i]))
			return false;
	return true;
}

bool lg_key_file_unlock(struct lg_key_file *file, struct lg_span passphrase, struct lg_error *error)
{
	uint8_t *key = derive_key(file, passphrase, error), public_key[LG_KEY_PUBLIC_MAX];

	if (key == NULL)
		return false;

	struct lg_buf words = words_before_box(file);
	bool opened = crypto_aead_xchacha20poly1305_ietf_decrypt(
			      file->secret, NULL, NULL, file->box.sealed,
			      file->kind->secret_size + TAG_SIZE, words.p, words.len,
			      file->box.nonce, key) == 0;

	lg_secret_free(key);
	lg_buf_free(&words);
	if (!opened)
		return lg_fail(
			error, LG_ECONFIG, "%s: wrong passphrase%s", file->path,
			is_ascii(passphrase)
				? ""
				: ", or its accents are composed in another way (NFC or NFD)");
	return (file->kind->public_of(file->secret, public_key) &&
		memcmp(public_key, file->public_key, file->kind->public_size) == 0) ||
	       lg_fail(error, LG_ECONFIG, "%s: its public key is not that of its secret",
		       file->path);
}

bool lg_key_file_encrypt(struct lg_key_file *file, struct lg_span passphrase, uint32_t mib,
			 struct lg_error *error)
{
	file->box = (struct lg_key_box){ .passes = PASSES, .mib = mib };
	randombytes_buf(file->box.salt, sizeof file->box.salt);
	randombytes_buf(file->box.nonce, sizeof file->box.nonce);

	uint8_t *key = derive_key(file, passphrase, error);

	if (key == NULL)
		return false;

	struct lg_buf words = words_before_box(file);

	crypto_aead_xchacha20poly1305_ietf_encrypt(file->box.sealed, NULL, file->secret,
						   file->kind->secret_size, words.p, words.len,
						   NULL, file->box.nonce, key);
	lg_secret_free(key);
	lg_buf_free(&words);
	file->is_encrypted = true;
	return true;
}

/* Storing */

static bool store_line(const char *path, bool replaces, struct lg_span line, struct lg_error *error)
{
	return replaces ? lg_file_replace_privately(path, line, error)
			: lg_file_create(path, S_IRUSR | S_IWUSR, line, error);
}

bool lg_key_file_store(const struct lg_key_file *file, bool replaces, struct lg_error *error)
{
	bool stored;

	if (file->is_encrypted) {
		struct checksum checksum;
		struct lg_buf line = encrypted_line(file, &checksum);

		stored = store_line(file->path, replaces, lg_buf_span(&line), error);
		lg_buf_free(&line);
	} else {
		size_t len = 2 * file->kind->secret_size + 1;
		uint8_t *line = lg_secret_alloc(len);

		sodium_bin2hex((char *)line, len, file->secret, file->kind->secret_size);
		line[len - 1] = '\n';
		stored = store_line(file->path, replaces, (struct lg_span){ line, len }, error);
		lg_secret_free(line);
	}
	return stored;
}

bool lg_key_file_read(const char *path, struct lg_signer *signer, struct lg_error *error)
{
	struct lg_key_file *file = lg_key_file_load(path, &lg_ed25519_key, error);
	bool is_plain = file != NULL &&
			(!file->is_encrypted ||
			 lg_fail(error, LG_ECONFIG, "%s: this key must not be encrypted", path));

	if (is_plain)
		lg_signer_from_seed(signer, file->secret);
	lg_secret_free(file);
	return is_plain;
}

bool lg_key_file_create(const char *path, struct lg_key *key, struct lg_error *error)
{
	struct lg_key_file *file = lg_key_file_new(path, &lg_ed25519_key);
	bool created = lg_key_file_store(file, false, error);

	memcpy(key, file->public_key, sizeof *key);
	lg_secret_free(file);
	return created;
}
