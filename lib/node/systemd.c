#include "node/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

void lg_systemd_tell(const char *assignment)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un manager = { .sun_family = AF_UNIX };
	size_t len = path != NULL ? strlen(path) : 0;

	if (len == 0 || len >= sizeof manager.sun_path)
		return;
	memcpy(manager.sun_path, path, len);
	if (path[0] == '@') /* the abstract namespace */
		manager.sun_path[0] = '\0';

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return;
	sendto(fd, assignment, strlen(assignment), 0, (struct sockaddr *)&manager,
	       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len));
	close(fd);
}

void lg_systemd_status(const char *text)
{
	struct lg_buf line = { 0 };

	lg_put_text(&line, "STATUS=");
	lg_put_escaped(&line, lg_span_text(text));
	lg_systemd_tell(lg_buf_text(&line));
	lg_buf_free(&line);
}

void lg_systemd_report(const struct lg_health *health, bool ledger_has_turned)
{
	char *status = lg_format("%s: %s%s%s", lg_health_state_name(health->state), health->reason,
				 health->notice[0] != '\0' ? "; " : "", health->notice);

	if (ledger_has_turned)
		lg_systemd_tell("WATCHDOG=1");
	lg_systemd_status(status);
	free(status);
}
