/* The parts of ledger-decode. main.c reads, filter.c chooses, audit.c checks, and a printer shows.
 */
#pragma once

#include "cli/cli.h"
#include "dump/frame_text.h"
#include "wire/frame.h"

/* A good frame, or the first piece of one. */
struct decoded {
	struct lg_input_item item;
	struct lg_packet packet;
	const char *name;
	const struct lg_mark *mark; /* NULL if none came before it */
	struct lg_span mark_frame;
};

/* The blocks in a batch, a decision or a proposal. */
size_t blocks_in(const struct lg_packet *packet, const struct lg_block **blocks);

/* filter.c */
extern const struct cli_option filter_options[];
void filter_start(bool applies_heights);
bool filter_is_set(void);
/* Whether --type leaves marks in. */
bool filter_takes_marks(void);
/* It may cut a batch down to the blocks that match, in memory that lasts until the next call. */
bool filter_takes_frame(struct decoded *seen);
bool filter_takes_block(const struct decoded *seen, const struct lg_block *block);
/* `block` is NULL for a transaction that came alone. */
bool filter_takes_tx(const struct decoded *seen, const struct lg_block *block,
		     const struct lg_tx *tx);

/* audit.c: without --genesis it finds no fault. */
enum fault { BAD_SIGNATURE = 1, EQUIVOCATION = 2, OTHER_CHAIN = 4 };
unsigned audit_frame(const struct lg_packet *packet);
unsigned audit_block(const struct lg_block *block);
unsigned audit_tx(const struct lg_tx *tx);
/* Says what it checked. False if it found a fault. */
bool audit_finish(void);

/* What is done with the frames that match. All but `frame` may be NULL. */
struct printer {
	void (*frame)(const struct decoded *seen);
	void (*piece)(const struct lg_input_item *item); /* after the first */
	void (*finish)(void);
	bool reads_all_heights; /* and applies --heights itself */
};

extern enum lg_display_form print_form;
extern const struct printer print_frames, print_blocks, print_transactions, copy_frames;
extern const struct printer count_frames, draw_timeline;
