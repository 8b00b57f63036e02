/* Programs under measurement. They die with the part that started them. */
#pragma once

#include <sys/types.h>

#include "bench.h"
#include "client/http.h"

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

struct node {
	struct process process;
	const char *address;
	struct lg_http *http;
};

/* Node `number` has that offset from the base port. Returns once it serves. */
struct node start_node(unsigned number, const char *data, const char *genesis,
		       const char *const *more);
/* Waits until it has indexed its blocks, and these reach the tip. */
void await_tip(const struct node *node, int64_t height, const struct lg_hash *hash);
struct usage stop_node(struct node *node);
void kill_process(struct process process);
