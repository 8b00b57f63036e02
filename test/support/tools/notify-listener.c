/* notify-listener PATH: stands in for systemd, and prints each notification as a line. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

int main(int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	char state[256];
	ssize_t len;

	snprintf(address.sun_path, sizeof address.sun_path, "%s", argc == 2 ? argv[1] : "");
	if (argc != 2 || fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0) {
		perror("notify-listener PATH");
		return 2;
	}
	while ((len = recv(fd, state, sizeof state, 0)) >= 0)
		if (printf("%.*s\n", (int)len, state) < 0 || fflush(stdout) != 0)
			break;
	return 1;
}
