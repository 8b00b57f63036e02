/* The parts of ledger-fetch. */
#pragma once

#include "chain/follower.h"
#include "cli/cli.h"
#include "client/source.h"

struct sources {
	struct lg_source_spec *items;
	size_t count;
};

/* sources.c */

/* Exits if an operand names no source. */
struct sources sources_of(struct cli_words operands);
/* Only the first call speaks. */
void warn_of_shared_address(const struct lg_endpoint *ours);

/* resume.c */

/* False, with the error, refuses the file. */
typedef bool resume_check(const struct lg_input_item *item, struct lg_error *error);

/*
 * Standard output for NULL. Otherwise shows `check` each whole frame that the file has, and then
 * opens it after the last one. Exits, with the file unchanged, if it is anything but cut short.
 */
struct lg_output *resume_output(const char *path, resume_check *check);
/* Closes what resume_output opened, and returns the exit status. `failure` may hold LG_OK. */
int finish_output(struct lg_output *output, const struct lg_error *failure);

/* blocks.c and traffic.c. Each returns the exit status. */

int fetch_blocks(struct sources sources, const char *path, bool follow);
int fetch_traffic(struct sources named, const char *path, uint64_t for_ms);
