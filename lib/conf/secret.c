/* Secrets are read straight into guarded memory, so that no buffer of stdio holds a copy. */
#include "conf/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/shortage.h"
#include "base/text.h"
#include "conf/file.h"
#include "conf/typed.h"
#include "os/disk.h"

void *lg_secret_alloc(size_t size)
{
	void *secret = sodium_init() < 0 ? NULL : sodium_malloc(size);

	if (secret == NULL)
		lg_shortage("guarded memory for a key", "out of memory");
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	return memset(secret, 0, size);
}

void lg_secret_free(void *secret)
{
	sodium_free(secret);
}

/* systemd grants its service a credential by an access list, which shows as a group's bit. */
static bool is_credential(const char *path)
{
	const char *credentials = getenv("CREDENTIALS_DIRECTORY");
	char *parent = lg_path_beside(path, ".");
	struct stat theirs, ours;
	bool is_there = credentials != NULL && stat(credentials, &theirs) == 0 &&
			stat(parent, &ours) == 0 && theirs.st_dev == ours.st_dev &&
			theirs.st_ino == ours.st_ino;

	free(parent);
	return is_there;
}

static bool check_source(int fd, const char *path, bool must_be_private, struct lg_error *error)
{
	struct stat status;

	if (fstat(fd, &status) != 0 ||
	    !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
		return lg_fail(error, LG_ECONFIG, "must be a regular file or a pipe");

	bool has_name = status.st_nlink > 0 && !S_ISSOCK(status.st_mode);
	mode_t others = is_credential(path) ? S_IRWXO : S_IRWXG | S_IRWXO;

	if (must_be_private && has_name && (status.st_mode & others) != 0)
		return lg_fail(error, LG_ECONFIG,
			       "others have permission to use this key; run: chmod 600 %s",
			       strcmp(path, "-") == 0 ? "FILE" : path);
	return true;
}

/* The poll waits for the writer of a named pipe, where a read would report the end at once. */
static bool read_to_end(int fd, struct lg_secret_text *secret, struct lg_error *error)
{
	ssize_t got;

	do {
		got = -1;
		if (poll(&(struct pollfd){ fd, .events = POLLIN }, 1, -1) > 0)
			got = read(fd, secret->bytes + secret->size,
				   sizeof secret->bytes - secret->size);
		if (got < 0 && errno != EAGAIN)
			return lg_fail(error, LG_ECONFIG, "cannot read: %s", strerror(errno));
		secret->size += (size_t)LG_MAX(got, 0);
	} while (got != 0 && secret->size < sizeof secret->bytes);
	return true;
}

static bool tidy(struct lg_secret_text *secret, struct lg_error *error)
{
	secret->text = lg_trim((struct lg_span){ secret->bytes, secret->size });
	if (secret->size > LG_SECRET_TEXT_MAX)
		return lg_fail(error, LG_ECONFIG, "is longer than the limit of %d bytes",
			       LG_SECRET_TEXT_MAX);
	if (secret->text.len == 0)
		return lg_fail(error, LG_ECONFIG, "is empty");
	if (memchr(secret->text.p, 0, secret->text.len) != NULL || !lg_utf8_valid(secret->text))
		return lg_fail(error, LG_ECONFIG, "is not UTF-8 text; save it as that");
	return true;
}

static struct lg_secret_text *read_source(const char *path, bool must_be_private,
					  struct lg_error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0) {
		lg_error_of_open(error, path);
		return NULL;
	}
	struct lg_secret_text *secret = LG_SECRET_NEW(struct lg_secret_text);
	bool is_read = check_source(fd, path, must_be_private, error) &&
		       read_to_end(fd, secret, error) && tidy(secret, error);

	if (!is_stdin)
		close(fd);
	if (is_read)
		return secret;
	lg_error_locate(error, "%s", is_stdin ? "standard input" : path);
	lg_secret_free(secret);
	return NULL;
}

struct lg_secret_text *lg_secret_read(const char *path, struct lg_error *error)
{
	return read_source(path, true, error);
}

struct lg_secret_text *lg_passphrase_read(const char *path, struct lg_error *error)
{
	struct lg_secret_text *passphrase = read_source(path, false, error);

	if (passphrase == NULL || (memchr(passphrase->text.p, '\n', passphrase->text.len) == NULL &&
				   memchr(passphrase->text.p, '\r', passphrase->text.len) == NULL))
		return passphrase;
	lg_error_set(error, LG_ECONFIG, "%s: has several lines; keep only the passphrase", path);
	lg_secret_free(passphrase);
	return NULL;
}

/* The interrupt key ends the line and raises its signal only once the echo is on again. */
static void read_unseen(int terminal, const struct termios *usual, const char *prompt,
			struct lg_secret_text *line)
{
	struct termios unseen = *usual;

	unseen.c_lflag = (unseen.c_lflag & ~(tcflag_t)(ECHO | ISIG)) | ICANON;
	unseen.c_cc[VEOL] = usual->c_cc[VINTR];
	tcsetattr(terminal, TCSAFLUSH, &unseen);
	dprintf(terminal, "%s", prompt);

	ssize_t got = read(terminal, line->bytes, sizeof line->bytes);

	dprintf(terminal, "\n");
	tcsetattr(terminal, TCSAFLUSH, usual);
	line->size = (size_t)LG_MAX(got, 0);
	if (got > 0 && line->bytes[got - 1] == usual->c_cc[VINTR]) {
		line->size = 0;
		raise(SIGINT);
	}
}

struct lg_secret_text *lg_passphrase_ask(const char *prompt, struct lg_error *error)
{
	int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
	struct lg_secret_text *passphrase = NULL;
	struct termios usual;

	if (terminal < 0 || tcgetattr(terminal, &usual) != 0) {
		lg_error_set(error, LG_EMISSING, "there is no terminal to ask on");
	} else {
		passphrase = LG_SECRET_NEW(struct lg_secret_text);
		read_unseen(terminal, &usual, prompt, passphrase);
	}
	if (terminal >= 0)
		close(terminal);
	if (passphrase == NULL || tidy(passphrase, error))
		return passphrase;
	lg_error_set(error, LG_ECONFIG, "the passphrase %s", error->text);
	lg_secret_free(passphrase);
	return NULL;
}
