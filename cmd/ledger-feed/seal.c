#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sodium.h>
#include <unistd.h>

#include "commands.h"
#include "feed/message.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/signals.h"

/* Leaves room in an entry for a box with every slot in use. */
#define PIECE_SIZE (60 * LG_KIB)
/* After a signal, which the writer of a pipe has probably had too, it gets this long to finish. */
#define DRAIN_MS 1000

static struct lg_feed_writer writer;

static bool write_entry(struct lg_feed_draft *draft, struct lg_error *error)
{
	struct lg_owned_payload owned;
	struct lg_feed_entry entry;
	bool composed = lg_feed_writer_compose(&writer, draft, &entry, &owned, error);

	if (composed) {
		lg_put_entry_frame(&cli_stdout_for_frames()->buffer, 0, &entry, &owned.payload);
		cli_commit();
	}
	lg_owned_payload_free(&owned);
	return composed;
}

static bool write_voucher(struct lg_error *error)
{
	struct lg_feed_signer older;

	feed_signer_of(cli_signer(), LG_ED25519, &older);
	struct lg_feed_draft draft = {
		.content = lg_same_as_content(&(struct lg_same_as){ .key = older.key }, &older,
					      &writer.signer->key, &writer.cap, feed_timestamp())
	};

	sodium_memzero(&older, sizeof older);
	return write_entry(&draft, error);
}

static bool write_piece(struct lg_span piece, struct lg_error *error)
{
	struct lg_feed_draft draft = { lg_feed_content_begin("capture", feed_timestamp()),
				       .audience = &feed_writing.audience };

	lg_put_cbor_bytes(lg_cbor_map_add(&draft.content, "data"), piece);
	return write_entry(&draft, error);
}

/* False once a signal has ended the capture. */
static bool await_bytes(int fd, int signal_fd)
{
	static uint64_t stop_at_ms;
	struct pollfd fds[] = { { fd, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };

	if (poll(fds, 1, 0) <= 0) {
		cli_flush();
		while (lg_signals_caught() == 0 && poll(fds, LG_COUNT(fds), -1) <= 0)
			continue;
	}
	if (lg_signals_caught() == 0)
		return true;
	uint64_t now_ms = lg_clock_ms();

	if (stop_at_ms == 0)
		stop_at_ms = now_ms + DRAIN_MS;
	return now_ms < stop_at_ms && poll(fds, 1, (int)(stop_at_ms - now_ms)) > 0;
}

static bool seal(int fd, const char *path, struct lg_error *error)
{
	static uint8_t piece[PIECE_SIZE];
	/* Part of a stored file must not pass for all of it, so there a signal just kills. */
	int signal_fd = lseek(fd, 0, SEEK_CUR) < 0 ? lg_signals_catch() : -1;
	uint64_t total = 0;
	ssize_t len;

	if (!write_voucher(error))
		return false;
	while (await_bytes(fd, signal_fd) && (len = read(fd, piece, sizeof piece)) != 0) {
		if (len < 0 && errno != EINTR && errno != EAGAIN)
			return lg_fail(error, LG_EIO, "%s: %s", path, strerror(errno));
		if (len > 0 && !write_piece((struct lg_span){ piece, (size_t)len }, error))
			return false;
		total += (uint64_t)LG_MAX(len, 0);
		cli_progress("bytes", total, 0);
	}
	struct lg_feed_draft end = { lg_feed_content_begin("capture-end", feed_timestamp()),
				     .status = LG_FEED_END };

	return write_entry(&end, error);
}

static int run(struct cli_words operands)
{
	const char *path = cli_input_paths(operands).items[0];
	int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	static struct lg_feed_signer signer;
	uint8_t secret[LG_FEED_KEY_MAX_SIZE];
	struct lg_error error;

	if (fd < 0) {
		lg_error_of_open(&error, path);
		return cli_fail(&error);
	}
	writer = (struct lg_feed_writer){ *feed_needed_cap(), &signer, .alg = feed_writing.alg };
	randombytes_buf(secret, sizeof secret);
	lg_feed_signer_init(&signer, feed_writing.ed448 ? LG_ED448 : LG_ED25519, secret);
	sodium_memzero(secret, sizeof secret);
	bool sealed = seal(fd, path, &error);

	sodium_memzero(&signer, sizeof signer);
	return sealed ? CLI_DONE : cli_fail(&error);
}

const struct cli_command feed_seal = {
	.name = "seal",
	.summary =
		"Turns any stream into a sealed capture, under a fresh key that yours vouches for.",
	.example =
		"ledger-feed seal --genesis genesis.json --key my.key traffic.frames >traffic.sealed",
	.operands = "[FILE]",
	.max_operands = 1,
	.groups = CLI_GROUPS(feed_writing_options),
	.run = run,
};
