/* Opens the output, and finds where a file that an earlier run left should go on. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fetch.h"
#include "os/disk.h"

/* Without this check a file of notes would be cut as a broken frame, and a block log resumed. */
static bool starts_as_frames(int fd, const char *path, struct lg_error *error)
{
	uint8_t magic[sizeof(uint16_t)];
	uint8_t start[sizeof magic];
	ssize_t len = pread(fd, start, sizeof start, 0);

	lg_store_be(magic, sizeof magic, LG_FRAME_MAGIC);
	return (len >= 0 && memcmp(start, magic, (size_t)len) == 0) ||
	       lg_fail(error, LG_EEXISTS, "%s: it is there, and holds no frames; name another file",
		       path);
}

static bool find_end(int fd, const char *path, resume_check *check, uint64_t *end,
		     struct lg_error *error)
{
	struct lg_input *input = lg_input_of(fd, path);
	struct lg_input_item item;
	enum lg_input_result result;

	while ((result = lg_input_next(input, &item, error)) == LG_INPUT_ITEM) {
		if (!check(&item, error)) {
			lg_input_locate(input, error);
			break;
		}
		if (item.last)
			*end = item.offset + LG_FRAME_HEADER_SIZE + item.size;
		cli_progress("bytes to resume from", *end, lg_input_size(input));
	}
	lg_input_free(input);
	cli_progress_end();
	return result == LG_INPUT_END || (result == LG_INPUT_FAILED && error->code == LG_ECUT);
}

/* The descriptor stays open, since it holds the lock. */
static bool measure(const char *path, resume_check *check, uint64_t *end, struct lg_error *error)
{
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return true;
	if (!lg_refuse_dangling_link(path, error))
		return false;
	int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0666);

	if (fd < 0)
		return lg_fail_to_open(error, path);
	if (flock(fd, LOCK_EX | LOCK_NB) != 0)
		return lg_fail(error, LG_ELOCKED, "%s: another program is writing it", path);
	return starts_as_frames(fd, path, error) && find_end(fd, path, check, end, error);
}

struct lg_output *resume_output(resume_check *check)
{
	struct lg_output *output = NULL;
	struct lg_error error;
	uint64_t end = 0;

	if (order.path == NULL)
		output = cli_stdout_for_frames();
	else if (measure(order.path, check, &end, &error))
		output = lg_output_open(order.path, end, &error);
	if (output == NULL || !lg_output_takes_frames(output, &error))
		cli_exit(&error);
	lg_output_guard(output);
	return output;
}

int finish_output(struct lg_output *output, const struct lg_error *failure)
{
	struct lg_error error;
	bool closed = output == cli_stdout() || lg_output_close(output, &error);

	if (failure->code != LG_OK)
		return cli_fail(failure);
	return closed ? CLI_DONE : cli_fail(&error);
}
