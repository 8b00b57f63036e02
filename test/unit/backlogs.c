/* What a node holds for a reader or a thread that does not keep up, at each limit and past it. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "node/capture.h"
#include "node/logger.h"
#include "os/thread.h"
#include "support/scratch.h"
#include "support/unit.h"

static const uint8_t zeros[LG_MIB];

/* Returns how many bytes that took. */
static size_t fill_pipe(int fd)
{
	size_t size = (size_t)fcntl(fd, F_GETPIPE_SZ);

	assert_int_equal(write(fd, zeros, size), size);
	return size;
}

static void skip_bytes(FILE *from, size_t count)
{
	static uint8_t skipped[LG_MIB];

	assert_int_equal(fread(skipped, 1, count, from), count);
}

TEST(the_log_holds_256_kib_for_its_reader_and_counts_the_lines_past_that)
{
	int ends[2], real_stderr = dup(STDERR_FILENO);
	char line[2048];

	assert_int_equal(pipe(ends), 0);
	dup2(ends[1], STDERR_FILENO);

	struct lg_log *log = lg_logger_start(LG_INFO, false);
	size_t filler = fill_pipe(ends[1]), kept = 0;
	FILE *reader = fdopen(ends[0], "r");

	/* With its time and level each line has 1 KiB. */
	for (int i = 0; i < 300; i++)
		lg_log(log, LG_INFO, "%0992d", i);
	skip_bytes(reader, filler);
	while (fgets(line, sizeof line, reader) != NULL && strlen(line) == LG_KIB && ++kept < 300)
		continue;
	lg_logger_stop(log);
	dup2(real_stderr, STDERR_FILENO);
	assert_int_equal(kept, 256);
	assert_non_null(strstr(line, " 44 lines were lost"));
	close(real_stderr);
	close(ends[1]);
	fclose(reader);
}

/* Returns the count in the mark before it. */
static uint32_t read_captured_frame(FILE *reader)
{
	uint8_t header[LG_FRAME_HEADER_SIZE], mark[512];

	assert_int_equal(fread(header, sizeof header, 1, reader), 1);

	size_t size = lg_load_be(header + 4, 4);

	assert_in_range(size, 1, sizeof mark);
	assert_int_equal(fread(mark, size, 1, reader), 1);
	assert_int_equal(fread(header, sizeof header, 1, reader), 1);
	skip_bytes(reader, lg_load_be(header + 4, 4));
	return lg_mark_decode((struct lg_span){ mark, size }).dropped;
}

static void capture_bytes(struct lg_capture *capture, size_t size)
{
	struct lg_buf frame = { 0 };

	lg_put_frame(&frame, &(struct lg_frame){ LG_FRAME_BLOCK_BATCH, { zeros, size } });
	lg_capture_frame(capture, &(struct lg_endpoint){ 0 }, LG_SENT, lg_buf_span(&frame));
	lg_buf_free(&frame);
}

TEST(a_capture_holds_16_mib_for_its_reader_and_counts_the_frames_past_that)
{
	char *path = lg_format("%s/pipe", scratch_make());
	struct lg_error error;

	assert_int_equal(mkfifo(path, 0600), 0);

	FILE *reader = fopen(path, "r+");
	size_t filler = fill_pipe(fileno(reader));
	struct lg_capture *capture =
		lg_capture_start(&(struct lg_capture_options){ path, LG_MIB, 2 }, NULL, &error);

	for (size_t i = 0; i < 16; i++)
		capture_bytes(capture, LG_MIB - 64);
	assert_int_equal(lg_capture_dropped(capture), 0);
	capture_bytes(capture, LG_KIB);
	assert_int_equal(lg_capture_dropped(capture), 1);
	capture_bytes(capture, 1);

	skip_bytes(reader, filler);
	for (size_t i = 0; i < 16; i++)
		assert_int_equal(read_captured_frame(reader), 0);
	assert_int_equal(read_captured_frame(reader), 1);
	lg_capture_stop(capture);
	fclose(reader);
	scratch_remove();
	free(path);
}

TEST(every_frame_that_a_capture_cannot_write_is_counted)
{
	struct lg_error error;
	struct lg_capture *capture = lg_capture_start(
		&(struct lg_capture_options){ "/dev/full", LG_MIB, 2 }, NULL, &error);

	for (size_t i = 0; i < 5; i++)
		capture_bytes(capture, 1);
	while (lg_capture_dropped(capture) < 5)
		sched_yield();
	assert_int_equal(lg_capture_dropped(capture), 5);
	lg_capture_stop(capture);
}

static size_t tasks_run;

static void count_task(struct lg_task *task)
{
	(void)task;
	tasks_run++;
}

TEST(sixty_four_queries_may_wait_and_one_that_is_refused_or_late_never_runs)
{
	struct lg_task tasks[64] = { 0 }, extra = { .run = count_task };
	struct lg_task_queue queue;

	lg_task_queue_init(&queue, LG_COUNT(tasks));
	for (size_t i = 0; i < LG_COUNT(tasks); i++) {
		tasks[i].run = count_task;
		assert_int_equal(lg_task_queue_post(&queue, &tasks[i]), LG_POSTED);
	}
	assert_int_equal(lg_task_queue_post(&queue, &extra), LG_QUEUE_FULL);
	assert_true(lg_task_queue_wait(&queue, LG_NEVER));
	lg_task_queue_run(&queue);
	assert_false(lg_task_cancel(&tasks[0]));
	assert_int_equal(lg_task_queue_post(&queue, &extra), LG_POSTED);
	assert_true(lg_task_cancel(&extra));
	lg_task_queue_close(&queue);
	assert_int_equal(lg_task_queue_post(&queue, &extra), LG_QUEUE_CLOSED);
	assert_false(lg_task_queue_wait(&queue, LG_NEVER));
	lg_task_queue_run(&queue);
	assert_int_equal(tasks_run, LG_COUNT(tasks));
	lg_task_queue_free(&queue);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			the_log_holds_256_kib_for_its_reader_and_counts_the_lines_past_that),
		cmocka_unit_test(
			a_capture_holds_16_mib_for_its_reader_and_counts_the_frames_past_that),
		cmocka_unit_test(every_frame_that_a_capture_cannot_write_is_counted),
		cmocka_unit_test(
			sixty_four_queries_may_wait_and_one_that_is_refused_or_late_never_runs),
	};

	alarm(300); /* a test that fails here waits for ever */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
