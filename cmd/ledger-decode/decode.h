/*
 * The parts of ledger-decode. reader.c reads and checks frames, filter.c chooses among them,
 * audit.c checks signatures, and a printer shows what was chosen.
 */
#pragma once

#include "base/containers.h"
#include "base/memory.h"
#include "cli/cli.h"
#include "dump/frame_text.h"

/* A good frame, or the first piece of one. */
struct decoded {
	struct lg_input_item item;
	struct lg_packet packet;
	const char *name;
	const struct lg_mark *mark; /* NULL if none came before it */
	struct lg_span mark_frame;
};

/* What is done with the frames that match. All functions but `frame` may be NULL. */
struct printer {
	void (*frame)(const struct decoded *seen);
	void (*piece)(const struct lg_input_item *item); /* after the first */
	void (*finish)(void);
	bool reads_all_heights; /* and applies --heights itself */
	bool prints_parts;	/* blocks or transactions, which it filters and counts itself */
};

extern enum lg_display_form print_form;
extern const struct printer print_frames, print_blocks, print_transactions, copy_frames;
extern const struct printer count_frames, draw_timeline, write_pcapng;
/* `bytes` is a frame with a bad body, or the start of what is no whole frame. */
void print_damage(uint64_t offset, struct lg_span bytes);

/* reader.c */
extern const struct cli_option reader_options[];
/* Reads, prints and sums up. Returns the exit status. */
int decode_all(struct cli_words paths, const struct printer *chosen, bool with_progress);

/* filter.c */
extern const struct cli_option filter_options[];
/* The blocks in a batch, a decision or a proposal. */
size_t blocks_in(const struct decoded *seen, const struct lg_block **blocks);
void filter_start(bool applies_heights);
/* Warns of a filter that the input gave nothing to go by. */
void filter_finish(void);
bool filter_is_set(void);
/* Whether --type leaves marks in. */
bool filter_takes_marks(void);
/* Whether --invert --type names them, so that even --frames leaves them out. */
bool filter_strips_marks(void);
/* Calls `take` with the frame if it is chosen, or with each run of a batch's chosen blocks. */
void filter_frame(const struct decoded *seen, void (*take)(const struct decoded *seen));
bool filter_takes_block(const struct decoded *seen, const struct lg_block *block);
/* `block` is NULL for a transaction that came alone. */
bool filter_takes_tx(const struct decoded *seen, const struct lg_block *block,
		     const struct lg_tx *tx);
/* Counts a frame, block or transaction against --count. False if there are enough already. */
bool filter_count(void);
bool filter_has_enough(void);

/* copies.c: what it remembers is bounded, so a copy that comes very late counts as a first. */
struct sighting {
	bool is_copy;
	int64_t first_us; /* the time of the first one's mark, or 0 */
};
/* Each use has its own memory. FOR_PEER counts only copies from the peer of the frame's mark. */
enum sighting_use { FOR_FILTER, FOR_RELAY, FOR_PEER, SIGHTING_USES };
/* Whether nodes relay such a frame, so that several peers send the same bytes. */
bool is_relayed(const struct decoded *seen);
struct sighting note_sighting(enum sighting_use use, const struct decoded *seen);

/* names.c: without --names it knows none. */
extern const struct cli_option name_options[];
void names_load(void);
/* The key or address that has this name, or else `text` itself. */
const char *names_resolve(const char *text);
/* The key's name, escaped, or else its first 8 digits. It lasts until the next call. */
const char *label_of(const struct lg_key *key);
/* Puts names in place of keys and addresses in the output's buffer from `start` on, and commits. */
void commit_with_names(size_t start);

/* audit.c: without --genesis it finds no fault. */
enum fault { BAD_SIGNATURE = 1, EQUIVOCATION = 2, OTHER_CHAIN = 4 };
void audit_start(void);
unsigned audit_frame(const struct decoded *seen);
unsigned audit_block(const struct lg_block *block);
unsigned audit_tx(const struct lg_tx *tx);
/* Says what it checked. False if it found a fault. */
bool audit_finish(void);
