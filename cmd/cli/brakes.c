#include "cli/brakes.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdarg.h>
#include <strings.h>
#include <unistd.h>

#include "base/containers.h"

/* A fee of this much is never worth a question, even on a smaller payment. */
#define SMALL_FEE (LG_COIN / 100)
#define MAX_REMEMBERED_RECIPIENTS 10000

#define MAX_HELD_BYTES (64 * LG_KIB)

static bool is_strict, has_doubts, holds_warnings;
static struct lg_buf held; /* each with its terminator */

const struct cli_option cli_brake_options[] = {
	{ "strict", &cli_flag, &is_strict, .help = "refuse a payment that looks wrong" },
	{ 0 },
};

bool cli_is_strict(void)
{
	return is_strict;
}

/* A job in the background would be stopped for reading the answer. */
bool cli_is_attended(void)
{
	return isatty(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

bool cli_can_stop(void)
{
	return is_strict || cli_is_attended();
}

bool cli_has_doubts(void)
{
	return has_doubts;
}

void cli_hold_warnings(void)
{
	holds_warnings = !cli_can_stop();
}

void cli_release_warnings(void)
{
	for (size_t at = 0; at < held.len; at += strlen((const char *)held.p + at) + 1)
		cli_warn("%s", (const char *)held.p + at);
	lg_buf_free(&held);
}

void cli_doubt(const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	lg_put(&held, text, strlen(text) + 1);
	if (!holds_warnings || held.len > MAX_HELD_BYTES)
		cli_release_warnings();
	has_doubts = true;
}

bool cli_check_recipient(const struct lg_address *recipient)
{
	/* The check costs as much as a signature's, so a batch makes it once for each recipient. */
	static struct lg_map sound = { .key_size = sizeof *recipient, .value_size = sizeof(bool) };

	if (recipient->type != LG_ADDRESS_ACCOUNT || lg_map_get(&sound, recipient) != NULL)
		return false;
	/* An account has no checksum, but only one string in 16 is a point that a seed can give. */
	if (crypto_core_ed25519_is_valid_point(recipient->body.bytes)) {
		if (sound.count < MAX_REMEMBERED_RECIPIENTS)
			lg_map_put(&sound, recipient);
		return false;
	}
	cli_doubt("%s is no key file's public key, so coins sent there are lost; "
		  "look for a typing error",
		  lg_address_text(recipient).text);
	return true;
}

bool cli_fee_is_excessive(int64_t amount, int64_t fee, int64_t asked)
{
	return fee > LG_MAX(asked, SMALL_FEE) && fee > LG_MIN(amount, LG_POLICY_MAX_FEE);
}

bool cli_check_fee(int64_t amount, int64_t fee, int64_t asked)
{
	if (!cli_fee_is_excessive(amount, fee, asked))
		return false;
	cli_doubt("a fee of %s on a payment of %s is %s", lg_amount_text(fee).text,
		  lg_amount_text(amount).text,
		  fee > amount ? "more than the payment; are the two swapped?"
			       : "more than any network can require");
	return true;
}

/* Standard input may be the data, so the answer comes from the terminal itself. */
static bool user_agrees(void)
{
	int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
	char answer[16] = "";

	if (terminal < 0)
		return false;
	cli_progress_end();
	dprintf(terminal, "Go on all the same? [y/N] ");

	bool has_answer = read(terminal, answer, sizeof answer - 1) > 0;

	close(terminal);
	return has_answer && (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0);
}

bool cli_pass_doubts(const char *consequence, struct lg_error *error)
{
	bool passes = !has_doubts || !cli_can_stop() || (!is_strict && user_agrees());

	has_doubts = false;
	return passes ||
	       lg_fail(error, LG_EINVALID, "%s; %s",
		       is_strict ? "--strict refuses a payment that looks wrong" : "stopped",
		       consequence);
}

void cli_settle_doubts(const char *consequence)
{
	struct lg_error error;

	if (!cli_pass_doubts(consequence, &error))
		cli_exit(&error);
}
