#include "os/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

static atomic_int caught;
static int caught_fd = -1;

static void note_signal(int number)
{
	int saved_errno = errno;

	caught = number;
	eventfd_write(caught_fd, 1);
	errno = saved_errno;
}

int lg_signals_catch(void)
{
	const struct sigaction action = { .sa_handler = note_signal,
					  .sa_flags = (int)SA_RESETHAND };

	if (caught_fd >= 0)
		return caught_fd;
	caught_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	for (size_t i = 0; i < LG_COUNT(stop_signals); i++) {
		struct sigaction before;

		/* Under nohup, SIGHUP stays ignored. */
		sigaction(stop_signals[i], NULL, &before);
		if (stop_signals[i] != SIGHUP || before.sa_handler != SIG_IGN)
			sigaction(stop_signals[i], &action, NULL);
	}
	return caught_fd;
}

int lg_signals_caught(void)
{
	return caught;
}
