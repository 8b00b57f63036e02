/* The parts of ledger-fetch: main.c calls one of the two modes, and those use the rest. */
#pragma once

#include "chain/follower.h"
#include "cli/cli.h"
#include "client/source.h"

struct sources {
	struct lg_source_spec *items;
	size_t count;
};

/* What the command line asks for. */
struct order {
	struct sources sources;
	const char *path; /* of the output, or NULL */
	bool follow, retry, from_tip;
	uint64_t duration_ms; /* 0 for no limit */
	bool sporks;	      /* --traffic also takes a peer without a ledger */
};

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

/* Only the first call warns. */
void warn_of_shared_address(const struct lg_endpoint *ours);

/* output.c */

/* Returns false, with the error, to refuse the file. */
typedef bool resume_check(const struct lg_input_item *item, struct lg_error *error);

/*
 * Standard output for NULL. Otherwise shows `check` each whole frame that the file has, and then
 * opens it after the last one. Exits, with the file unchanged, if it is anything but cut short.
 */
struct lg_output *resume_output(const char *path, resume_check *check);
/* Closes what resume_output opened, and returns the exit status. `failure` may hold LG_OK. */
int finish_output(struct lg_output *output, const struct lg_error *failure);

/* checkpoint.c: it does nothing unless the output is a regular file. */

/* The chain at the height of the output's checkpoint, or NULL if none fits the file. */
struct lg_chain *checkpoint_open(const char *output_path, const struct lg_chain_options *options);
/* Takes every block of the output in order, those of an earlier run too. */
void checkpoint_add(const struct lg_block *block);
/* Saves one now and then, if the chain stands at the last of those blocks. A failure only warns. */
void checkpoint_save(const struct lg_chain *chain, bool is_last);

/* blocks.c and traffic.c. Each returns the exit status. */

int fetch_blocks(const struct order *order);
int fetch_traffic(const struct order *given);
