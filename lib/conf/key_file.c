/* A key file holds a seed as 64 hex digits. Every copy of the seed here is wiped. */
#include "conf/key_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "conf/file.h"
#include "conf/typed.h"
#include "os/disk.h"

#define SEED_SIZE 32
#define KEY_FILE_MAX 128

static bool is_private_file(int fd, const char *path, struct lg_error *error)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
		return lg_fail(error, LG_ECONFIG, "%s: a key must be in a regular file", path);
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return lg_fail(error, LG_ECONFIG,
			       "%s: others have permission to use this key; run: chmod 600 %s",
			       path, path);
	return true;
}

static bool read_seed(int fd, const char *path, uint8_t seed[SEED_SIZE], struct lg_error *error)
{
	uint8_t text[KEY_FILE_MAX + 1];
	ssize_t len = read(fd, text, sizeof text);

	if (len < 0)
		return lg_fail(error, LG_ECONFIG, "%s: cannot read: %s", path, strerror(errno));
	bool valid = len <= KEY_FILE_MAX &&
		     lg_hex_parse(lg_trim((struct lg_span){ text, (size_t)len }), seed, SEED_SIZE);

	sodium_memzero(text, sizeof text);
	return valid ||
	       lg_fail(error, LG_ECONFIG,
		       "%s: a key file holds just 64 hex digits, as ASCII text of at most %d bytes; ledger-keygen makes one",
		       path, KEY_FILE_MAX);
}

bool lg_key_file_read(const char *path, struct lg_signer *signer, struct lg_error *error)
{
	uint8_t seed[SEED_SIZE];
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC); /* a FIFO must not hold us up */

	if (fd < 0)
		return lg_fail_to_open(error, path);
	bool valid = is_private_file(fd, path, error) && read_seed(fd, path, seed, error);

	close(fd);
	if (valid)
		lg_signer_from_seed(signer, seed);
	sodium_memzero(seed, sizeof seed);
	return valid;
}

bool lg_key_file_create(const char *path, struct lg_key *key, struct lg_error *error)
{
	struct {
		uint8_t seed[SEED_SIZE];
		char line[2 * SEED_SIZE + 1];
		struct lg_signer signer;
	} secret;

	randombytes_buf(secret.seed, sizeof secret.seed);
	lg_signer_from_seed(&secret.signer, secret.seed);
	*key = secret.signer.key;
	sodium_bin2hex(secret.line, sizeof secret.line, secret.seed, sizeof secret.seed);
	secret.line[sizeof secret.line - 1] = '\n';
	bool created = lg_file_create(path, S_IRUSR | S_IWUSR, LG_SPAN_OF(secret.line), error);

	sodium_memzero(&secret, sizeof secret);
	return created;
}
