/* Programs under measurement. They die with the part that started them. */
#pragma once

#include <sys/types.h>

#include "bench.h"
#include "client/http.h"

#define PATIENCE_SECONDS 600
#define ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct process {
	pid_t pid;
	const char *log; /* its standard error */
	double began;
};

struct usage {
	double seconds, peak_mb;
};

/* Takes over the two descriptors; -1 stands for /dev/null. */
struct process start(const char *const *argv, int input, int output);
/* Gives up unless it exits with 0. */
struct usage finish(struct process process);
/* With its output in a file, or nowhere for NULL. */
struct usage run_to(const char *path, const char *const *argv);
int create_file(const char *path);
void remove_tree(const char *path);
/* How many lines of the file hold that text. */
size_t count_in_file(const char *path, const char *wanted);
/* Pauses briefly. Gives up if the process has ended, or has run for very long. */
void wait_a_little(struct process process);

struct node {
	struct process process;
	const char *address;
	struct lg_http *http;
};

/* Node `number` has that offset from the base port. Returns once it serves. */
struct node start_node(unsigned number, const char *data, const char *genesis,
		       const char *const *more);
/* A client of the API on that offset from the base port. The caller frees it. */
struct lg_http *api_of(unsigned port_offset, const char *data);
double read_metric(struct lg_http *http, const char *name);
/* Waits until it has indexed its blocks, and these reach the tip. */
void await_tip(const struct node *node, int64_t height, const struct lg_hash *hash);
struct usage stop_node(struct node *node);
void kill_process(struct process process);
