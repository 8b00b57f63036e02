#include "cli/sporks.h"

#include <sodium.h>

#include "base/text.h"

#define KEY_SIZE (LG_P521_KEY_DIGITS / 2)
#define MAX_PLAIN_SIZE 256
#define SEPARATORS ", \t\r\n"

static struct lg_p521_key key_of_bytes(const uint8_t *bytes)
{
	struct lg_p521_key key;

	sodium_bin2hex(key.text, sizeof key.text, bytes, KEY_SIZE);
	return key;
}

static bool parse_keys(const struct cli_option *option, const char *text, struct lg_error *error)
{
	struct lg_board_keys *set = option->value;
	uint8_t bytes[KEY_SIZE];
	struct lg_p521_key key;

	for (size_t len; *(text += strspn(text, SEPARATORS)) != '\0'; text += len) {
		len = strcspn(text, SEPARATORS);
		if (!lg_hex_parse((struct lg_span){ (const uint8_t *)text, len }, bytes,
				  KEY_SIZE) ||
		    !lg_p521_key_parse(lg_span_text(key_of_bytes(bytes).text), &key))
			return lg_fail(error, LG_EINVALID,
				       "key %zu is not a board's public key: %d hex digits, as "
				       "ledger-spork keygen prints them",
				       set->count + 1, LG_P521_KEY_DIGITS);
		if (!lg_board_keys_add(set, &key))
			return lg_fail(error, LG_EINVALID,
				       "a key is given twice, or more than %d are",
				       LG_BOARD_MAX_KEYS);
	}
	return true;
}

const struct cli_type cli_board_keys = { "KEY,...", parse_keys, .repeats = true };

void cli_need_board(const char *option, const struct lg_board_keys *keys)
{
	if (keys->count < 2)
		cli_usage_error("--%s needs at least two keys, since two sign each spork", option);
}

static bool public_of(const uint8_t *secret, uint8_t *public_key)
{
	struct lg_p521_key key;

	return lg_p521_key_of(secret, &key) &&
	       lg_hex_parse(lg_p521_key_span(&key), public_key, KEY_SIZE);
}

const struct lg_key_kind cli_board_key_kind = { "p521", LG_P521_SECRET_SIZE, KEY_SIZE,
						MAX_PLAIN_SIZE, public_of };

/* Upstream prints numbers without padding, so it can use only keys whose top bits are set. */
struct lg_key_file *cli_new_board_key(const char *path)
{
	for (;;) {
		struct lg_key_file *file = lg_key_file_new(path, &cli_board_key_kind);
		struct lg_p521_key key = key_of_bytes(file->public_key);

		if (file->secret[0] > INT8_MAX && key.text[0] == '1' && key.text[KEY_SIZE] == '1')
			return file;
		lg_secret_free(file);
	}
}

struct lg_p521_signer cli_board_signer(const struct lg_key_file *file)
{
	return (struct lg_p521_signer){ key_of_bytes(file->public_key), file->secret,
					randombytes_buf };
}
