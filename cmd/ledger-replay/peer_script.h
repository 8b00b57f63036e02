/* The frames to send to a peer, one at a time, each with the time at which it is due. */
#pragma once

#include "cli/cli.h"
#include "os/input.h"
#include "peer_filter.h"

/* Set the first three members, and leave the rest zeroed. */
struct peer_script {
	struct cli_words paths;
	double speed; /* 0 to ignore the marks */
	uint64_t longest_gap_ms;

	struct peer_filter filter;
	uint64_t capped_gaps;

	size_t opened; /* of the paths */
	struct lg_input *input;
	struct lg_packet
		batch; /* whose blocks go as decisions, since a node takes no batch unasked */
	size_t blocks_done;

	bool has_mark;
	int64_t mark_us;
	double elapsed_us; /* from the first mark to the last, with gaps capped */
	uint64_t origin_ms;
};

/*
 * Never waits: after LG_INPUT_AGAIN poll `input`. With LG_INPUT_ITEM it has appended one frame, to
 * be sent at *due_ms on the clock of `now_ms`.
 */
enum lg_input_result script_next(struct peer_script *script, uint64_t now_ms, struct lg_buf *frame,
				 uint64_t *due_ms, struct lg_error *error);
