/* The parts of ledger-fetch: main.c calls one of the two modes, and those use the rest. */
#pragma once

#include "chain/follower.h"
#include "cli/cli.h"
#include "client/source.h"

#define MAX_SOURCES 64

/* What the command line asks for. */
struct order {
	struct lg_source_spec sources[MAX_SOURCES];
	size_t source_count;
	const char *path; /* of the output, or NULL for standard output */
	bool follow, retry, from_tip;
	uint64_t duration_ms; /* 0 for no limit */
	bool sporks;	      /* --traffic also takes a peer without a ledger */
};
extern struct order order;

/* network.c */

/* Both functions run on the network thread. */
struct network_mode {
	void (*start)(uv_loop_t *loop);
	/* A signal is about to end the program: say goodbye to the peers. */
	void (*hang_up)(void);
	/* If it is not NULL, the program ends as soon as its reader has gone. */
	const struct lg_output *endless_output;
};

/* Does jobs until the mode calls network_end and closes its handles. Guard the output first. */
void network_run(const struct network_mode *chosen);

/* These are for the network thread. One job at a time: `done` is called when `job` has returned. */
void network_hand_over(void (*job)(void), void (*done)(void));
/* No job may be under way. */
void network_end(void);

/* output.c */

/* Returns false, with the error, to refuse the file. */
typedef bool resume_check(const struct lg_input_item *item, struct lg_error *error);

/*
 * Standard output, unless the order names a file. Then it shows `check` each whole frame that the
 * file has, and opens it after the last one. Exits, with the file unchanged, if it is anything but
 * cut short.
 */
struct lg_output *resume_output(resume_check *check);
/* Closes what resume_output opened, and returns the exit status. `failure` may hold LG_OK. */
int finish_output(struct lg_output *output, const struct lg_error *failure);

/* checkpoint.c: it does nothing unless the output is a regular file. */

/* The chain at the height of the output's checkpoint, or NULL if none fits the file. */
struct lg_chain *checkpoint_open(const struct lg_chain_options *options);
/* Takes every block of the output in order, those of an earlier run too. */
void checkpoint_add(const struct lg_block *block);
/* Saves one now and then, if the chain stands at the last of those blocks. A failure only warns. */
void checkpoint_save(const struct lg_chain *chain, bool is_last);

/* blocks.c and traffic.c. Each returns the exit status. */

int fetch_blocks(void);
int fetch_traffic(void);
